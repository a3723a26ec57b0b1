import sqlite3
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import pytest

from operations.sql.effect import SQL_EFFECT

INSERT = "insert into people values (:id, :name)"
ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select {} from n"


def test_parameters_stay_text_and_rows_are_dictionaries(database):
    name = "O'Neil'); -- :id 100% {{ x }}"
    run = database.sql(INSERT, {"id": 3, "name": name})
    assert (run.result, run.globals["jitterbit.scripting.db.rows_affected"]) == ([], 1)
    assert database.sql("select * from people where name = :name", {"name": name}).result == [{"id": 3, "name": name}]


def test_colons_and_percent_signs_in_the_sql_are_its_own(database):
    query = (
        """select '{"a":b} 12:30 :x' as ":y", name /* :z */ from people where name like 'A%' and id = :id -- it's :w"""
    )
    assert database.sql(query, {"id": 1}).result == [{":y": '{"a":b} 12:30 :x', "name": "Ada"}]
    assert database.sql("select '5%' as a").result == [{"a": "5%"}]


@pytest.mark.parametrize(
    ("test", "ids", "found"),
    [("in :ids", [2, 9], [2]), ("IN ( :ids )", [], []), ("not in (:ids)", [], [1, 2]), ("in (:ids)", 1, [1])],
)
def test_a_list_after_in(database, test, ids, found):
    run = database.sql(f"select id from people where id {test} order by id", {"ids": ids})
    assert [row["id"] for row in run.result] == found


@pytest.mark.slow
def test_a_list_of_params_is_one_transaction_and_its_error_names_the_row(database):
    rows = [{"id": number, "name": "n", "unused": 0} for number in range(3, 5003)]
    for index in (0, 1, 2001, 4321):
        run = database.sql(INSERT, [*rows[:index], {"id": 1, "name": "again"}, *rows[index:]])
        assert f'the database "Crm": row {index + 1:,} of "params": ' in run.error["message"]
        assert "unique constraint" in run.error["message"].lower()
    assert database.names() == ["Ada", "Zoë"]
    assert database.sql(INSERT, rows).globals["jitterbit.scripting.db.rows_affected"] == 5000
    assert len(database.names()) == 5002
    assert database.sql(INSERT, []).result == []


@pytest.mark.parametrize(("params", "count"), [({"id": 3}, 1), ([{"id": 3}, {"id": 4}, {"id": 5}], 3)])
def test_a_write_that_starts_with_with_is_counted(database, params, count):
    run = database.sql("with new (id) as (select :id + 0) insert into people select id, 'n' from new", params)
    assert (run.error, run.globals["jitterbit.scripting.db.rows_affected"]) == (None, count)


def test_a_list_of_params_gives_the_rows_of_each(database):
    rows = [{"id": 3, "name": "a"}, {"id": 4, "name": "b"}]
    assert database.sql(f"{INSERT} returning id", rows).result == [{"id": 3}, {"id": 4}]
    found = database.sql("select name from people where id = :id", [{"id": 9}, {"id": 2}, {"id": 1}])
    assert found.result == [{"name": "Zoë"}, {"name": "Ada"}]


def test_several_statements_are_one_transaction(database):
    assert database.sql("create table notes (text text); delete from people; select nope").status == "error"
    run = database.sql("create table notes (text text); insert into notes values (';'); select * from notes; -- end")
    assert (run.result, database.names()) == ([{"text": ";"}], ["Ada", "Zoë"])


def test_a_statement_that_no_transaction_may_hold(database):
    run = database.run(database.step("vacuum"), database.step("delete from people; select nope"))
    assert "nope" in run.error["message"]
    assert database.names() == ["Ada", "Zoë"]


def test_a_database_in_memory_lasts_from_step_to_step(sqlite):
    steps = map(sqlite.step, ["create table t as select 1 as n", "vacuum", "select * from t"])
    assert sqlite.run(*steps, url="sqlite://").result == [{"n": 1}]


def test_columns_of_the_same_name_are_all_kept(database, workspace):
    run = database.sql("select a.id, b.id, 7 as id_2 from people a join people b on b.id > a.id")
    assert run.result == [{"id": 1, "id_3": 2, "id_2": 7}]
    assert 'so it is "id_3" here' in workspace.messages()[0]


def test_too_many_rows_are_refused_and_their_write_is_undone(database):
    assert "more than 5 rows" in database.run(database.step(ENDLESS.format("i")), max_rows=5).error["message"]
    assert database.run(database.step("delete from people returning id"), max_rows=1).status == "error"
    assert len(database.run(database.step("select * from people"), max_rows=2).result) == 2


@pytest.mark.slow
def test_the_timeout_stops_the_statement_and_frees_its_locks(database):
    slow = database.step(f"delete from people; {ENDLESS.format('count(*)')}", timeout=0.5, on_error="continue")
    run = database.run(slow, database.step("update people set name = 'new' where id = 1", timeout=30))
    expected = """the database "Crm": timed out after 0.5 s (the step's timeout); nothing was committed"""
    assert (run.globals["error"]["message"], database.names()) == (expected, ["new", "Zoë"])


def test_many_branches_share_few_connections(database):
    steps = [database.step(INSERT, {"id": "{{ item }}", "name": "n"})]
    run = database.run(
        {"for_each": {"items": list(range(3, 43)), "concurrency": 20, "steps": steps}}, max_connections=3
    )
    assert (run.error, len(database.names())) == (None, 42)


def test_wrong_sql_is_not_retried(database, workspace):
    run = database.run(database.step("select nope from people", retry={"attempts": 2, "delay": 600}))
    assert "nope" in run.error["message"]


def test_a_locked_sqlite_file_is_waited_for_and_then_reported(sqlite, workspace):
    with closing(sqlite3.connect(workspace.project / "crm.db", isolation_level=None)) as other:
        other.execute("begin exclusive")
        assert "database is locked" in sqlite.run(sqlite.step("delete from people"), timeout=0.05).error["message"]


def test_what_sqlite_has_no_type_for_goes_in_as_text(sqlite):
    values = {
        "a": Decimal("1.10"),
        "b": date(2026, 1, 2),
        "c": datetime(2026, 1, 2, 3, 4),
        "d": {"k": [1]},
        "e": b"\xff",
    }
    run = sqlite.sql("select :a a, :b b, :c c, :d d, :e e", values)
    assert run.result == [{"a": "1.10", "b": "2026-01-02", "c": "2026-01-02 03:04:00", "d": '{"k":[1]}', "e": b"\xff"}]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"id": 3, "Name": "x"}, 'the query uses :name, but "params" has no "name"; did you mean "Name"?'),
        ([{"id": 3, "name": "x"}, {"id": 4}], 'row 2 of "params" has no "name"'),
        ([[3, "x"]], 'row 1 of "params" should be a mapping'),
        ("text", "should be a mapping or a list of mappings, not text"),
        ({"id": 10**30, "name": "x"}, "too large"),
        ({"id": 3, "name": "\ud800"}, "surrogates not allowed"),
    ],
)
def test_bad_params_change_nothing(sqlite, params, message):
    assert message in sqlite.sql(INSERT, params).error["message"]
    assert sqlite.names() == ["Ada", "Zoë"]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("crm.db", 'its "url" is not like "sqlite:///data.db"'),
        ("sqlite://crm.db", "three slashes"),
        ("sqlite:///missing/crm.db", "cannot open missing/crm.db: its folder does not exist"),
        ("sqlite:///notes.txt", "not a database"),
        ("postgre://ada:hidden-word@127.0.0.1/crm", 'unknown database "postgre"'),
        ("postgresql://ada:hidden-word/crm", 'its "url" is not like'),
        ("postgresql://ada:x@hidden-word@127.0.0.1/crm", "write it as %40"),
        ("firebird+fdb://ada:hidden-word@127.0.0.1/crm", "unknown database"),
    ],
)
def test_a_bad_url_is_explained_and_not_quoted(sqlite, url, message):
    (sqlite.workspace.project / "notes.txt").write_text("Not a database, but text.")
    error = sqlite.run(sqlite.step("select * from people"), url=url).error["message"]
    assert message in error
    assert "hidden" not in error


def test_a_missing_extra_gives_the_install_command(sqlite, monkeypatch):
    monkeypatch.setattr("operations.sql.connection.find_spec", lambda name: None)
    assert 'needs the "sql" extra. To add it, run `' in sqlite.sql("select 1").error["message"]


@pytest.mark.parametrize(
    ("query", "params", "message"),
    [
        ("select * from people where id = {{ given }}", {}, "is SQL, not a template"),
        ("select * from people where name = '{{given}}'", {}, "is SQL, not a template"),
        ("select :id", {"idd": "{{ given }}"}, 'has no "id"; did you mean "idd"?'),
        ("select ':id'", {"id": 1}, 'error: the query does not use "id"'),
        ("select :address.city", "{{ given }}", "a parameter has no members; write :address_city"),
        ("select ':a.b', :id", {"id": 1}, None),
        ("BEGIN", {}, "cannot begin or end a transaction"),
        ("delete from people; commit;", {}, "cannot begin or end a transaction"),
        ("-- later", {}, "holds no statement"),
        ("select '{{1,2},{3,4}}', :id::int", {"id": 1}, None),
        ("create trigger t after insert on people begin delete from people; end", {}, None),
    ],
)
def test_check(sqlite, workspace, query, params, message):
    problems = workspace.problems(sqlite.project(sqlite.step(query, params)))
    assert [message in problem for problem in problems] == ([True] if message else []), problems


def test_a_project_test_answers_without_a_database(sqlite, workspace):
    test = """
        answers: {Main: {sql: {request: {query: "select :id", params: {id: 1}}, rows: [{name: Ada}]}}}
        expect: {result: [{name: Ada}]}
    """
    project = sqlite.project(sqlite.step("select\n  :id", {"id": 1}), url="no url")
    workspace.cli("test", workspace.write(project, files={"tests/lookup.yaml": test}))
    with pytest.raises(ValueError, match='should have "rows"'):
        SQL_EFFECT.from_answer({}, {"name": "Ada"})
