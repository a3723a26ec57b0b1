"""No step or function reaches credentials or the store, or changes the project."""

import os

import pytest

import engine

PROJECT = """
    variables:
      key: {file: keys/api.txt, secret: true}
      token: {file: keys/token.txt}
      prompt: {file: prompt.txt}
    folders: [.., .git]
    connections:
      Api: {type: http, base_url: "http://127.0.0.1:9", auth: {bearer: "{{ token }}"}}
      Here: {type: folder, path: ., file: "{{ name }}"}
      Out: {type: folder, path: out, file: copy.txt}
      Notes: {type: folder, path: ., file: notes.txt}
      Tools: {type: mcp, command: node server/main.js data.json}
    scripts:
      Helper: {file: scripts/helper.js}
    operations:
      Unused: {steps: [python: "lib/tools.py:look"]}
"""
READS = {
    "read": 'file: {read: "{{ name }}", format: text}',
    "ReadFile": """script: 'ReadFile("<TAG>Sources/Here</TAG>")'""",
    "Base64EncodeFile": """script: 'Base64EncodeFile("<TAG>Sources/Here</TAG>")'""",
    "copy": """script: 'ArchiveFile("<TAG>Sources/Here</TAG>", "<TAG>Targets/Out</TAG>")'""",
}
WRITES = {
    "write": 'file: {write: "{{ name }}", content: gone, format: text}',
    "append": 'file: {append: "{{ name }}", content: gone, format: text}',
    "WriteFile": """script: 'WriteFile("<TAG>Targets/Here</TAG>", "gone")'""",
    "copy to": """script: 'ArchiveFile("<TAG>Sources/Notes</TAG>", "<TAG>Targets/Here</TAG>")'""",
}
REMOVALS = {
    "DeleteFile": """script: 'DeleteFile("<TAG>Sources/Here</TAG>")'""",
    "DeleteFiles": """script: 'DeleteFiles("<TAG>Sources/Here</TAG>")'""",
    "move": """script: 'ArchiveFile("<TAG>Sources/Here</TAG>", "<TAG>Targets/Out</TAG>", true)'""",
}
ACTIONS = READS | WRITES | REMOVALS
FILES = {
    **dict.fromkeys([".env.prod", ".envrc", "sub/.env", ".git/config", "keys/api.txt", "vault.txt"], "private-Zq81xT"),
    **dict.fromkeys([".env.example", "prompt.txt", "scripts/helper.js", "server/main.js", "lib/other.py"], "1"),
    "lib/tools.py": "def look(): pass",
    "keys/token.txt": "token-Zq81xT",
    "notes.txt": "notes",
    "tests/case.yaml": "{}",
    "operations/more.yaml": "".join(
        f"{name}: {{inputs: {{name: {{type: string}}}}, steps: [{step}]}}\n" for name, step in ACTIONS.items()
    ),
}
PRIVATE = [
    "keys/token.txt",
    *(".env.prod", ".ENV.Prod", ".envrc", "sub/.env", ".git/config", "keys/api.txt", "keys/API.txt"),
    *(".env.link", "vault.txt", "soft.txt", "hard.txt", "runs.db", "runs.db-wal", "runs.db-shm", "runs.db-locks/a"),
]
OWN = [
    *("project.yaml", "operations/more.yaml", "tests/case.yaml", "prompt.txt", "scripts/helper.js", "server/main.js"),
    *("lib/tools.py", "lib/other.py", "main.txt", "twin.txt"),
]
NEW = ["Project.YAML", "project.yaml.", "operations/new.yml", "operations/a/b.yaml", "ops/c.yaml", "json.py", "a/b.py"]


@pytest.fixture
def project(workspace):
    folder = workspace.write(PROJECT, files=FILES)
    for link, target in {".env.link": "vault.txt", "soft.txt": ".env.prod", "main.txt": "project.yaml"}.items():
        (folder / link).symlink_to(target)
    (folder / "ops").symlink_to("operations")
    os.link(folder / ".env.prod", folder / "hard.txt")
    os.link(folder / "project.yaml", folder / "twin.txt")
    with engine.Store(folder / "runs.db") as store:
        yield engine.load(folder, store)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "runs.db" not in str(path)}


@pytest.mark.slow
@pytest.mark.parametrize("action", ACTIONS)
def test_guarded_files_are_refused(workspace, project, action):
    before = contents(workspace.project)
    names = PRIVATE + OWN * (action not in READS) + NEW * (action in WRITES)
    for name in names:
        assert "so no step can" in (project.run(action, {"name": name}).error or {}).get("message", ""), name
    assert contents(workspace.project) == before


def test_other_files_stay_usable(project):
    for name in (
        "out/report.yaml",
        "report.yaml",
        "operations/a.csv",
        "data.json",
        "scripts/new.js",
        "a.env",
        "../b.py",
    ):
        assert project.run("write", {"name": name}).error is None, name
    for name in (".env.example", "project.yaml", "lib/tools.py"):
        assert project.run("read", {"name": name}).error is None, name


def test_a_wildcard_skips_what_is_private_and_deletes_nothing_if_it_meets_the_project(workspace, project):
    before = contents(workspace.project)
    assert project.run("ReadFile", {"name": ".env*"}).result == "1"
    assert "no file matches" in project.run("ReadFile", {"name": "runs.*"}).error["message"]
    assert '"main.txt" matches, but' in project.run("DeleteFiles", {"name": "*"}).error["message"]
    assert contents(workspace.project) == before


def test_a_project_without_python_may_write_it_into_a_subfolder(workspace):
    assert workspace.run_steps("- file: {write: out/made.py, content: pass}").error is None


def test_a_project_may_live_in_a_folder_with_a_private_name(workspace):
    workspace.project = workspace.folder / ".envs" / "shop"
    assert workspace.run_steps("- file: a.txt", files={"a.txt": "a"}).result == "a"


def test_a_write_does_not_bring_back_the_folder_of_a_project_that_has_moved(workspace):
    waiting = workspace.run_steps("- approval: Go on?\n- file: {write: out/a.txt, content: a}")
    workspace.project.rename(workspace.folder / "moved")
    assert "is gone; move it back" in workspace.store.approve(waiting.id).error["message"]
    assert not workspace.project.exists()
