"""A run with a damaged row is refused by name, and left as it was."""

import sqlite3
from contextlib import closing

import pytest

import engine
from engine.store.delta import difference
from engine.store.records import ENTRY_COLUMNS, EffectRecord, Wait
from tests.engine.runtime.posts import counts, post
from tests.harness import API

STEPS = f"- {post('/first')}\n- {post('/second')}\n- approval: Go\n- {post('/third')}"
JUNK = ("'junk'", "x'ff00'", "CAST(x'ff' AS TEXT)", "-7", "9e999", "CAST('[1]' AS BLOB)", "CAST('{\"value\"' AS BLOB)")
ROWS = {
    "effects": ("id = 1", "row 1", (*EffectRecord.COLUMNS[1:], "base", "head", "tail", "request")),
    "entries": ("id = 1", "row 1 of its log", (*ENTRY_COLUMNS[1:], "detail")),
    "questions": ("id = 'q1'", "question q1", Wait._fields[1:]),
    "runs": ("TRUE", "its row|snapshot", ("status", "started", "ended", "epoch", "snapshot", "start", "outcome")),
    "snapshots": ("TRUE", "snapshot", ("digest", "files")),
}


@pytest.fixture
def database(workspace, service):
    workspace.run_steps(STEPS, API)
    with closing(sqlite3.connect(workspace.store_path, isolation_level=None)) as opened:
        opened.text_factory = bytes
        yield opened


def contents(database):
    tables = {table: f"SELECT * FROM {table}" for table in ROWS} | {"runs": "SELECT status, ended, outcome FROM runs"}
    return {table: database.execute(query).fetchall() for table, query in tables.items()}


def refusal(workspace, database, run):
    before = contents(database)
    with pytest.raises(engine.UsageError, match=f"the run {run} ") as refused:
        workspace.store.approve(run)
    assert contents(database) == before
    return refused


@pytest.mark.slow
@pytest.mark.parametrize("table", ROWS)
def test_any_junk_in_any_column_is_named_or_does_no_harm(workspace, service, database, table):
    (where, words, columns), run = ROWS[table], workspace.store.runs()[0]["run"]
    with closing(sqlite3.connect(":memory:")) as whole:
        database.backup(whole)
        for column, junk in ((column, junk) for column in columns for junk in JUNK):
            for name in ROWS:
                rows = whole.execute(f"SELECT * FROM {name}").fetchall()
                database.execute(f"DELETE FROM {name}")
                database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
            database.execute(f"UPDATE {table} SET {column} = {junk} WHERE {where}")
            before = contents(database)
            try:
                assert workspace.store.approve(run).status == "success", (column, junk)
            except engine.UsageError as error:
                assert run in str(error) and any(word in str(error) for word in words.split("|")), (column, junk)
                assert contents(database) == before, (column, junk)
            except engine.StoreError:
                # The run cannot even be looked up.
                assert (table, junk, contents(database)) == ("runs", JUNK[2], before)
    assert (counts(service)["/first"], counts(service)["/second"]) == (1, 1)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("DELETE FROM effects WHERE id = 1", "missing or out of place before row 2"),
        ("UPDATE effects SET slot = 0 WHERE id = 2", "row 2 of its journal stands in the place of another"),
        ("UPDATE effects SET slot = 9 WHERE id = 2", "missing or out of place"),
        ("UPDATE effects SET state = 'discarded' WHERE id = 2", "missing or out of place"),
        ("UPDATE effects SET state = 'started' WHERE id = 2", "row 2 of its journal has ended"),
        ("UPDATE effects SET state = 'failed' WHERE id = 2", "row 2 of its journal is marked as failed"),
        ("UPDATE effects SET outcome = NULL WHERE id = 2", "row 2 of its journal is marked as finished"),
        ("UPDATE effects SET outcome = CAST('{\"value\":5}' AS BLOB) WHERE id = 2", "cannot use row 2"),
        ("UPDATE effects SET kind = 'timeout' WHERE id = 2", 'row 2 of its journal has an unreadable "outcome"'),
        ("DELETE FROM questions", 'names the question "q1", which is missing'),
        ("DELETE FROM snapshots", "snapshot of the project is missing"),
    ],
)
def test_a_row_that_does_not_fit_is_named(workspace, service, database, damage, words):
    database.execute(damage)
    refusal(workspace, database, workspace.store.runs()[0]["run"]).match(words)
    assert counts(service) == {"/first": 1, "/second": 1}


def test_the_command_gives_a_message_and_the_run_can_be_cancelled(workspace, database):
    database.execute("UPDATE effects SET outcome = x'7b' WHERE id = 2")
    run = workspace.store.runs()[0]["run"]
    assert f"the run {run} is damaged, and cannot continue: row 2 " in workspace.cli("resume", run, exit=2).stderr
    assert workspace.store.cancel(run).status == "cancelled"


def test_a_request_is_read_whatever_the_id_of_its_base(workspace, service, database):
    """Parallel branches take their ids before they store their requests, so a base may have the higher one."""
    first, second = (request for (request,) in database.execute("SELECT request FROM effects WHERE id < 3 ORDER BY id"))
    # A replay reads the request of an older release's row if today's differs.
    changed = f"base = 2, head = ?, tail = ?, request = ?, release = 1, fingerprint = '{'0' * 24}'"
    database.execute(f"UPDATE effects SET {changed} WHERE id = 1", difference(second, first))
    assert workspace.store.approve("last").status == "success"
    assert counts(service) == {"/first": 1, "/second": 1, "/third": 1}


@pytest.mark.parametrize("damage", ["base = 99", "request = x'ff'", "head = 'junk'"])
def test_a_request_that_is_needed_and_unreadable_is_named(workspace, database, damage):
    database.execute(f"UPDATE effects SET {damage}, release = 1, fingerprint = '{'0' * 24}' WHERE id = 1")
    refusal(workspace, database, workspace.store.runs()[0]["run"]).match("row 1 of its journal has no readable request")
