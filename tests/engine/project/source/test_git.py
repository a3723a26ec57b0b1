"""The log names the commit that real git names, and whether the project's files differed from it."""

import os
import subprocess

import pytest

import engine

MAIN = "operations:\n  Main: {steps: [script: '%s']}\n" + "".join(f"# line {number}\n" for number in range(200))
OTHER = {"operations/other.yaml": "Other: {steps: [log: hello]}"}


def git(folder, *words):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.test", *map(str, words)]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, text=True).stdout.strip()


def commit(workspace, script):
    workspace.write(MAIN % script, files=OTHER)
    git(workspace.folder, "init")
    git(workspace.folder, "add", "project")
    git(workspace.folder, "commit", "-m", script)
    return git(workspace.folder, "rev-parse", "HEAD")


def version(workspace, project=None):
    return workspace.store.log(engine.load(project or workspace.project, workspace.store).run("Main").id)["version"]


def test_there_is_none_before_the_first_commit(workspace):
    git(workspace.write(MAIN % 1).parent, "init")
    assert version(workspace) is None


@pytest.mark.slow
@pytest.mark.parametrize("packing", ["status", "gc", "-c repack.useDeltaBaseOffset=false gc"])
def test_loose_and_packed_commits_and_worktrees(workspace, packing):
    first, _, last = (commit(workspace, str(number)) for number in range(3))
    git(workspace.folder, *packing.split())
    assert version(workspace) == {"commit": last, "modified": False}
    git(workspace.folder, "worktree", "add", "--detach", "older", first)
    assert version(workspace, workspace.folder / "older/project") == {"commit": first, "modified": False}


def test_only_the_projects_own_files_count_as_changes(workspace):
    commit(workspace, "1")
    other, added = workspace.project / "operations/other.yaml", workspace.project / "operations/new.yaml"
    workspace.write(MAIN.replace("\n", "\r\n") % 1, files={"notes.txt": "not loaded"})
    assert version(workspace)["modified"] is False
    added.write_text("New: {steps: [log: hello]}")
    assert version(workspace)["modified"] is True
    added.unlink()
    other.unlink()
    assert version(workspace)["modified"] is True
    workspace.write(MAIN % 2, files=OTHER)
    assert version(workspace)["modified"] is True


def test_a_damaged_repository_does_not_stop_a_run(workspace):
    name = commit(workspace, "1")
    (workspace.folder / ".git/objects" / name[:2] / name[2:]).unlink()
    assert version(workspace) == {"commit": name, "modified": None}
    (workspace.folder / ".git/HEAD").write_text("nonsense")
    assert version(workspace) is None


@pytest.mark.parametrize("place", ["workspace", pytest.param("pool", marks=pytest.mark.cluster)])
def test_a_resume_keeps_the_commit_unless_it_takes_todays_files(request, place):
    workspace = request.getfixturevalue(place)
    if place == "pool":
        workspace.worker()
    broken = commit(workspace, "1 / 0")
    run, store = engine.load(workspace.project, workspace.store).run("Main").id, workspace.store
    mended = commit(workspace, "1")
    assert (store.resume(run).status, store.log(run)["version"]["commit"]) == ("error", broken)
    assert (store.resume(run, latest=True).status, store.log(run)["version"]["commit"]) == ("success", mended)
