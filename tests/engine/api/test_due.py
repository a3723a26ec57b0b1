"""When a stored run is due."""

import math
import sqlite3
from contextlib import closing

import pytest

from engine.api.due import due, due_waiting_runs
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


def test_waiting_runs_are_due_if_a_question_has_expired_or_is_damaged(workspace):
    project = workspace.load(PROJECT)
    backend = backend_of(project.store)
    soon, later, _ = (project.run(name).id for name in project.operations)

    def found():
        return set(due_waiting_runs(backend.database, backend.scope(project.name)))

    eventually(lambda: found() == {soon})
    with closing(sqlite3.connect(backend.database.location)) as connection, connection:
        connection.execute("UPDATE questions SET asked = 'x' WHERE expires IS NOT NULL")
    assert found() == {soon, later}
