"""When a stored run is due."""

import math

import pytest

from engine.api.due import due, due_now
from engine.api.store import backend_of
from engine.store.records import Wait
from tests.fakes.service import eventually

PROJECT = """
    operations:
      Soon: {steps: [approval: {question: Sure, expires: 0.001}]}
      Later: {steps: [approval: {question: Sure, expires: 1h}]}
      Never: {steps: [approval: Sure]}
"""


@pytest.mark.parametrize(
    ("status", "expiries", "expected"),
    [
        ("running", [], 0),
        ("interrupted", [50], 0),
        ("waiting", [70, None, 50], 50),
        ("waiting", [None], math.inf),
        ("error", [], None),
        ("cancelled", [50], None),
    ],
)
def test_a_run_is_due_at_once_at_its_first_expiry_or_never(status, expiries, expected):
    assert due(status, [Wait("q", "approval", "Sure", 1, expires) for expires in expiries]) == expected


def test_a_waiting_run_is_due_once_one_of_its_waits_has_expired(workspace, either_store):
    project = workspace.load(PROJECT)
    backend = backend_of(project.store)
    soon, _, _ = (project.run(name).id for name in project.operations)
    eventually(lambda: due_now(backend.database, backend.scope(project.name)) == {soon: "waiting"})


def test_the_look_for_due_runs_reads_an_index_and_not_the_waiting_runs(workspace):
    project = workspace.load(PROJECT)
    backend, steps = backend_of(project.store), []

    def cost():
        steps.clear()
        backend.database._connection.set_progress_handler(lambda: steps.append(1), 1)
        assert due_now(backend.database, backend.scope(project.name)) == {}
        backend.database._connection.set_progress_handler(None, 1)
        return len(steps)

    project.run("Later")
    few = min(cost(), cost())
    for name in ["Later", "Never"] * 30:
        project.run(name)
    assert cost() <= few + 10
