"""Long lists, bad records and files, on each database."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

INSERT = "insert into people values (:id, :name)"


def load(database, rows, **settings):
    step = database.step(INSERT, "{{ Source }}")
    step["sql"] |= settings
    write = {"file": {"write": "in.jsonl", "content": "{{ given }}"}}
    return database.run(write, {"file": "in.jsonl"}, step, given=rows)


def people(count):
    return [{"id": number, "name": f"person {number}"} for number in range(3, 3 + count)]


@pytest.mark.parametrize("count", [9, 400])
def test_bad_rows_are_set_aside_and_all_others_are_written_once(any_database, short_lists, count):
    rows = people(count)
    rows[0]["id"], rows[4]["name"], rows[-2]["id"], rows[-1]["id"] = 1, None, "x", 2**70
    run = load(any_database, rows, rejects="bad")
    assert run.error is None
    assert [(one["number"], one["record"]) for one in run.globals["bad"]] == [
        (at + 1, rows[at]) for at in (0, 4, count - 2, count - 1)
    ]
    assert any_database.names()[2:] == [row["name"] for row in rows[1:4] + rows[5:-2]]
    assert run.globals["jitterbit.scripting.db.rows_affected"] == count - 4


@pytest.mark.parametrize(("settings", "words"), [({}, ""), ({"rejects": "bad", "max_rejects": 1}, "max_rejects")])
def test_a_load_that_fails_late_writes_nothing(any_database, short_lists, settings, words):
    run = load(any_database, [*people(400), *people(2)], **settings)
    assert words in run.error["message"] and any_database.names() == ["Ada", "Zoë"]
    assert settings or (
        run.error["kind"] == "data" and ("mysql" in any_database.url or "row 401" in run.error["message"])
    )


@pytest.mark.parametrize("kind", [int, str])
def test_a_late_row_that_lacks_a_parameter_is_named(database, short_lists, kind):
    rows = [row | {"id": kind(row["id"])} for row in [*people(400), {"id": 999, "nam": "x"}]]
    run = load(database, rows, rejects="bad")
    assert 'row 401 of "params" has no "name"' in run.error["message"] and database.names() == ["Ada", "Zoë"]


def test_wrong_sql_is_no_bad_record(any_database):
    step = any_database.step("insert into nobody values (:id)", [{"id": 1}])
    step["sql"]["rejects"] = "bad"
    assert any_database.run(step).error["kind"] == "error"


@pytest.mark.slow
def test_a_lock_is_no_bad_record(sqlite):
    step = sqlite.step(INSERT, people(2), timeout=0.2)
    step["sql"]["rejects"] = "bad"
    with closing(sqlite3.connect(sqlite.workspace.project / "crm.db")) as other:
        other.execute("begin exclusive")
        assert sqlite.run(step).status == "error"


def test_a_long_result_is_kept_as_it_was_read(any_database, short_lists):
    assert load(any_database, people(400)).error is None
    read = any_database.step("select id, name from people order by id", save="rows")
    seen = {"set": {"seen": "{{ [rows | length, rows[-1].NAME, rows[:1]] }}"}}
    run = any_database.run(read, {"approval": "Go?"}, seen)
    assert any_database.workspace.store.inspect(run.id)["globals"]["rows"][-1] == "… 399 more records"
    any_database.query("delete from people")
    assert any_database.workspace.store.approve(run.id).globals["seen"] == [
        402,
        "person 402",
        [{"id": 1, "name": "Ada"}],
    ]


def test_max_rows_still_bounds_a_long_result(sqlite, short_lists):
    load(sqlite, people(400))
    assert "max_rows" in sqlite.run(sqlite.step("select * from people"), max_rows=401).error["message"]


def test_a_file_is_a_blob(any_database):
    any_database.query(f"create table scans (data {'bytea' if 'postgres' in any_database.url else 'blob'})")
    run = any_database.run(
        any_database.step("insert into scans values (:doc)", {"doc": "{{ given }}"}),
        given=Path(__file__).parent / "conftest.py",
    )
    assert (run.error, any_database.query("select data from scans")) == (
        None,
        [((Path(__file__).parent / "conftest.py").read_bytes(),)],
    )
