"""Without the two settings, or without the extra."""

import subprocess
import sys

import pytest

PROJECT = "operations: {Main: {steps: [approval: Go]}}"
CLUSTER = (
    "temporalio",
    "psycopg",
    "engine.cluster",
    "engine.api.cluster",
    "engine.store.postgres.database",
    "engine.store.postgres.leases",
    "asyncio",
)


@pytest.mark.slow
def test_the_embedded_default_imports_nothing_of_the_cluster(workspace):
    program = (
        "import sys, engine, engine.cli.commands.run, engine.cli.commands.resume; project = engine.load(sys.argv[1]);"
        "project.store.approve(project.run().id); project.store.cancel(project.run().id);"
        "from engine.api.serving.schedules import hand_over_schedules;"
        "assert not hand_over_schedules(project); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program, workspace.write(PROJECT)], text=True).split()
    assert "engine.store.sqlite.database" in modules
    assert [name for name in modules if name.startswith(CLUSTER)] == []


def test_what_needs_a_cluster_says_so_and_nothing_runs(workspace):
    project, half = workspace.write(PROJECT), {"STUDIOLO_TEMPORAL": "temporal.invalid:1"}
    assert "STUDIOLO_TEMPORAL" in workspace.cli("run", project, "--detach", exit=2).stderr
    assert "needs a Temporal server" in workspace.cli("worker", exit=2).stderr
    for command in (["run", project], ["worker"]):
        assert "cannot share a SQLite store" in workspace.cli(*command, env=half, exit=2).stderr
    assert workspace.store.runs() == []


@pytest.mark.slow
@pytest.mark.parametrize("command", [["worker"], ["logs", "--store", "postgresql://postgres.invalid:1/runs"]])
def test_a_missing_extra_gives_the_install_command(command):
    hidden = "import sys; sys.modules.update(temporalio=None, psycopg=None); from engine.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", hidden, *command], capture_output=True, text=True)
    assert (done.returncode, 'needs the "cluster" extra. To add it, run `' in done.stderr) == (2, True)
