"""The manual is true: generated pages are fresh, links lead somewhere, and examples work."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.references import pages
from tests.harness import ROOT

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("projects/*/README.md")])
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


def test_generated_pages_are_fresh():
    for name, text in pages().items():
        if os.environ.get("UPDATE_DOCS"):
            (ROOT / name).write_text(text, "utf-8")
        assert (ROOT / name).read_text("utf-8") == text, "run: UPDATE_DOCS=1 uv run pytest tests/docs"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    pages = [page.relative_to(index.parent) for page in index.parent.rglob("*.md") if page != index]
    assert [page for page in pages if f"({page})" not in index.read_text("utf-8")] == []


def test_every_path_that_the_architecture_names_exists():
    prose = BLOCK.sub("", (ROOT / "docs/architecture.md").read_text("utf-8"))
    paths = re.findall(r"`([\w.-]+/[\w./-]*|\w+\.(?:pyi?|js|toml))`", prose)
    assert "engine/runtime/journal" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


PROJECTS = [
    pytest.param(text, id=f"{page.name}-{number}")
    for page in PAGES
    for number, (language, words, text) in enumerate(BLOCK.findall(page.read_text("utf-8")))
    if language == "yaml" and not words and re.search(r"^operations:", text, re.MULTILINE)
]


@pytest.mark.parametrize("text", PROJECTS)
def test_a_project_in_the_docs_has_no_error(workspace, text):
    assert [problem for problem in workspace.problems(text) if ": error: " in problem] == []


def follow(page, folder, env):
    """Do what a page says: write each `file=` block, and run each `python run` and `console` block.

    Of a command's output, the lines that the page shows must be there, unless the block is marked `varies`.
    """
    commands = 0
    for language, words, text in BLOCK.findall((ROOT / page).read_text("utf-8")):
        if file := re.search(r"file=(\S+)", words):
            (folder / file[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / file[1]).write_text(text, "utf-8")
        elif (language, words) == ("python", " run"):
            subprocess.run([sys.executable, "-c", text], cwd=folder, env=env, check=True)
            commands += 1
        elif language == "console":
            for command, *shown in (part.splitlines() for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]):
                streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
                done = subprocess.run(["bash", "-c", command], cwd=folder, env=env, text=True, check=False, **streams)
                code = re.search(r"# exit code (\d+)", command)
                assert done.returncode == (int(code[1]) if code else 0), f"{command}\n{done.stdout}"
                assert "varies" in words or set(shown) <= set(done.stdout.splitlines()), f"{command}\n{done.stdout}"
                commands += 1
    assert commands


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        *(
            f"docs/{name}.md"
            for name in ("python-api", "users", "logs", "inspecting", "processes", "apis", "assistants", "teams")
        ),
        pytest.param("docs/tutorial.md", marks=pytest.mark.model),
    ],
)
def test_following_a_page_works(tmp_path, page):
    follow(page, tmp_path, os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"})


@pytest.mark.model
def test_the_wheel_works_in_an_empty_folder_and_takes_a_step_kind_from_another_package(tmp_path):
    env = os.environ | {"VIRTUAL_ENV": f"{tmp_path}/venv", "PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}"}
    subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([ROOT / "tests/docs/try_install.sh", sys.executable, wheel.as_uri()], cwd=tmp_path, check=True)
    follow("docs/extending.md", tmp_path, env)
