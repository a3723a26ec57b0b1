"""Text, numbers, times and JSON arrive in each database as they were given."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from engine import from_json

CRM = '"<TAG>endpoint:database/Crm</TAG>"'
TEXTS = ["O'Neil", "C:\\new\\table\\", "\\", "\\'", "\\\\server\\share", "\\'), (9, 0x41) -- ", '100% \\% \\0 "é" :a\n']
AMOUNT = "2345678901.1234567891"
postgres_only = pytest.mark.postgres


def insert(text, number=3):
    return f"""DBExecute({CRM}, "insert into people values (" + {number} + ", '" + {text} + "')");"""


@pytest.mark.parametrize("opening", ["", "$jitterbit.scripting.db.transaction = true;"])
def test_escaped_text_stays_inside_its_quotes(any_database, opening):
    find = f"""DBLookup({CRM}, "select name from people where name = '" + SQLEscape($item) + "'")"""
    add = f"{opening} $id += 1; {insert('SQLEscape($item)', '$id')} $added = $jitterbit.scripting.db.rows_affected;"
    each = {"for_each": {"items": "{{ given }}", "steps": [{"script": add + find}]}}
    run = any_database.run({"script": "$id = 2"}, each, given=TEXTS)
    assert (run.error, run.result, any_database.names()[2:], run.globals["added"]) == (None, TEXTS, TEXTS, 1)


@postgres_only
def test_escaped_text_on_a_server_that_reads_backslashes(postgres):
    postgres.query("alter database postgres set standard_conforming_strings = off")
    assert postgres.run({"script": insert("SQLEscape($given)")}, given="a\\'b\\").error is None
    assert postgres.names()[2:] == ["a\\'b\\"]


@pytest.mark.mariadb
def test_backslashes_that_a_script_doubled_for_mysql(mariadb):
    escape = {"script": "$text = SQLEscape($given, true)"}
    assert mariadb.run(escape, {"script": insert("$text")}, given="a\\'b\\\\").error is None
    both = mariadb.run(escape, {"script": insert("$text + SQLEscape($given)", 4)}, given="\\")
    assert "leave out the second argument" in both.error["message"]
    assert mariadb.names()[2:] == ["a\\'b\\\\"]


@pytest.mark.mariadb
def test_a_scripts_own_backslashes_keep_their_meaning_in_mysql(mariadb):
    lookup = {"script": f"DBLookup({CRM}, $given)"}
    assert mariadb.run(lookup, given=r"select concat(length('a\nb'), 'O\'Neil')").result == "3O'Neil"


@postgres_only
@pytest.mark.parametrize("value", [5, 1.5, True])
def test_a_number_or_boolean_goes_into_jsonb(postgres, value):
    postgres.query("create table docs (a jsonb)")
    add = postgres.step("insert into docs values (:a) returning a", {"a": "{{ given }}"})
    assert postgres.run(add, given=value).result == [{"a": value}]


@pytest.mark.mariadb
def test_a_step_keeps_the_dialect_of_mysql_after_a_script(mariadb):
    script = {"script": insert("SQLEscape($given)", 1), "on_error": "continue"}
    step = mariadb.step("select 'a\\tb' as tab, :text as text", {"text": "{{ given }}"})
    assert mariadb.run(script, step, given="\\'", max_connections=1).result == [{"tab": "a\tb", "text": "\\'"}]


@pytest.mark.mariadb
def test_a_statement_that_would_commit_the_transaction_is_refused(mariadb):
    script = (
        f"""$jitterbit.scripting.db.transaction = true; {insert('"new"')} DBExecute({CRM}, "create table t (a int)")"""
    )
    assert "would commit the open transaction" in mariadb.run({"script": script}).error["message"]
    assert mariadb.names() == ["Ada", "Zoë"]


@pytest.mark.parametrize("number", [AMOUNT, "1234567890.123456", "0.00000001"])
def test_a_number_from_json_keeps_its_digits(any_database, number):
    any_database.query(f"create table t (a {'text' if 'sqlite' in any_database.url else 'numeric(30, 10)'})")
    number = AMOUNT if "sqlite" in any_database.url else number
    assert any_database.sql("insert into t values (:a)", from_json(f'{{"a": {number}}}')).error is None
    assert Decimal(any_database.query("select a from t")[0][0]) == Decimal(number)


def test_a_decimal_is_compared_as_a_number(any_database):
    query = "select name from people where id * 2 > :least and :least < id * 2 and id + 0 between :a and :least"
    assert any_database.sql(query, {"least": Decimal("2.50"), "a": Decimal("0.5")}).result == [{"name": "Zoë"}]


def test_a_time_with_a_zone_is_the_same_instant(any_database):
    any_database.query(f"create table t (a {'timestamptz' if 'postgres' in any_database.url else 'timestamp'})")
    steps = [
        {"script": '$at = Date("2026-07-04T18:30:00+02:00")'},
        any_database.step("insert into t values (:a)", {"a": "{{ at }}"}),
    ]
    assert any_database.run(*steps).error is None
    seconds = {"sq": "strftime('%s', a)", "po": "extract(epoch from a)", "my": "unix_timestamp(a)"}[
        any_database.url[:2]
    ]
    assert (
        int(any_database.query(f"select {seconds} from t")[0][0])
        == datetime(2026, 7, 4, 16, 30, tzinfo=UTC).timestamp()
    )


@postgres_only
@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("jsonb", [None, [], ["a"], [1, "a", None], [[1, 2], [3, 4]], [{"a": Decimal(AMOUNT)}], {}, 5, True]),
        ("json", [[], ["a"]]),
        ("tags", [["a"], []]),
        ("jsonb[]", [[{"a": 1}], [], ["a", [1], None, 2]]),
        ("text[]", [[], ["a"]]),
        ("numeric[]", [[Decimal("1234567890.123456")], [1, Decimal("2.5")]]),
    ],
)
def test_a_list_is_stored_as_its_column_wants(postgres, kind, values):
    postgres.query(f"create domain tags as jsonb; create table t (id serial, n int, a {kind})")
    query, read = "insert into t (n, a) values (:n + :n, :a)", "select a from t order by id"
    assert postgres.sql(query, [{"n": 1, "a": value} for value in values]).error is None
    lists = [value for value in values if isinstance(value, list)]
    for value in lists:
        assert postgres.sql(query, {"n": 1, "a": value}).error is None
    assert [row["a"] for row in postgres.sql(read).result] == values + lists


@postgres_only
def test_a_list_in_an_expression(postgres):
    query = """select '["a", "b"]'::jsonb @> :tags as has, 1 in :ids as is_in, cast(:empty as jsonb) as empty"""
    assert postgres.sql(query, {"tags": ["a"], "ids": [1], "empty": []}).result == [
        {"has": True, "is_in": True, "empty": []}
    ]
    assert postgres.sql("select unnest(:ids) as id", {"ids": [7]}).result == [{"id": 7}]


@postgres_only
def test_a_setting_stays_within_its_step(postgres, workspace):
    postgres.query("create schema other; create table other.people as select 'Lin' as name")
    query, setting = "select name from people limit 1", "set search_path = other"
    both = postgres.step(f"{setting}; {query}", save="other")
    run = postgres.run(both, postgres.step(query), max_connections=1)
    assert (run.globals["other"], run.result) == ([{"name": "Lin"}], [{"name": "Ada"}])
    script = f'DBExecute({CRM}, "{setting}"); DBLookup({CRM}, "{query}")'
    assert "would end with its statement" in postgres.run({"script": script}).error["message"]
    assert postgres.run({"script": f"$jitterbit.scripting.db.transaction = true; {script}"}).result == "Lin"
    assert "error: this setting ends with its step" in workspace.problems(postgres.project(postgres.step(setting)))[0]


def test_sqlite_enforces_foreign_keys(sqlite):
    sqlite.query("create table pets (owner integer references people)")
    orphan = sqlite.step("insert into pets values (9)")
    assert '"foreign_keys: false"' in sqlite.run(orphan).error["message"]
    assert sqlite.query("select * from pets") == []
    assert sqlite.run(orphan, foreign_keys=False).error is None
    assert sqlite.query("select * from pets") == [(9,)]


def test_sqlite_leaves_the_store_alone(sqlite, workspace):
    store = workspace.store_path
    for url in (f"sqlite:///{store}", f"sqlite:///file:{store}?uri=true"):
        assert "belongs to the store" in sqlite.run(sqlite.step("select 1"), url=url).error["message"]
    assert "belongs to the store" in sqlite.sql(f"attach '{store}' as runs").error["message"]
    assert "part of the project" in sqlite.sql(f"vacuum into '{workspace.project}/tests/a.yaml'").error["message"]
    assert sqlite.sql(f"vacuum into '{workspace.project}/copy.db'").error is None
