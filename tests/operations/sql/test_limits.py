"""Results that are too large, servers that stall, and files that are missing."""

import json
import tracemalloc
from urllib.parse import urlsplit

import pytest

from tests.fakes.service import eventually
from tests.fakes.stalling import Stalling

CRM = '"<TAG>Sources/Crm</TAG>"'
# Each gives 100 GB.
WIDE = {
    "s": "with recursive n(i) as (select 1 union all select i + 1 from n limit 1000000) select zeroblob(100000) from n",
    "p": "select repeat('x', 100000), generate_series(1, 1000000)",
    "m": "select repeat('x', 100000) from seq_1_to_1000000",
}
REFUSAL = "the result is larger than 1,000,000 characters (limits.value_size)"


def run_limited(database, *steps):
    project = json.loads(database.project(*steps)) | {"limits": {"value_size": 1_000_000}}
    return database.workspace.run(json.dumps(project))


@pytest.mark.parametrize("form", ["step", "script"])
def test_wide_rows_are_refused_before_memory_grows(any_database, form):
    query = WIDE[any_database.url[0]]
    wide = any_database.step(query) if form == "step" else {"script": f'DBExecute({CRM}, "{query}")'}
    after = any_database.step("select count(*) as n from people")
    assert run_limited(any_database, after).error is None
    tracemalloc.start()
    try:
        run = run_limited(any_database, wide | {"on_error": "continue", "timeout": 30}, after)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert REFUSAL in run.globals["error"]["message"]
    assert (run.result, peak < 20_000_000) == ([{"n": 2}], True)


def test_the_first_of_wide_rows_can_be_looked_up(any_database):
    any_database.query(f"create view wide as {WIDE[any_database.url[0]]}")
    script = f'Length(DBLookup({CRM}, "select * from wide"))'
    assert run_limited(any_database, {"script": script, "timeout": 30}).result in (100_000, 200_000)


def test_a_huge_cell_is_refused_and_its_write_undone(any_database):
    cell = "zeroblob(2000000)" if any_database.url[0] == "s" else "repeat('x', 2000000)"
    for query in (f"select {cell}", f"delete from people returning {cell}"):
        assert REFUSAL in run_limited(any_database, any_database.step(query)).error["message"]
    assert any_database.names() == ["Ada", "Zoë"]


@pytest.mark.parametrize("cell", ["zeroblob(900000000)", "printf('%.*c', 17000000, 'x')"])
def test_sqlite_refuses_a_huge_cell(sqlite, cell):
    assert REFUSAL in run_limited(sqlite, sqlite.step(f"select {cell}")).error["message"]


@pytest.mark.postgres
@pytest.mark.parametrize(
    "query",
    [
        "set local work_mem = '8MB'; " + WIDE["p"],
        "with gone as (delete from people) select repeat('x', 100000), generate_series(1, 50)",
        "select json_build_object('a', array[repeat('x', 100000)]), generate_series(1, 1000000)",
    ],
)
def test_postgres_streams_whatever_gives_rows(postgres, query):
    assert REFUSAL in run_limited(postgres, postgres.step(query, timeout=5)).error["message"]
    assert postgres.names() == ["Ada", "Zoë"]


@pytest.fixture(params=[pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("postgres", "mariadb")])
def served(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("drips", [False, True])
def test_a_server_that_stalls_is_left_at_the_timeout(served, drips, recwarn):
    port = urlsplit(served.url).port
    # Each is also the start of a long message.
    drip = {"p": b"D\0\0\x7f", "m": b"\x01"}[served.url[0]] * drips
    with Stalling(drip, port, b"stall_here") as server:
        step = served.step("select 1 as stall_here", timeout=1)
        run = served.run(step, url=served.url.replace(f":{port}", f":{server.port}"))
        assert "timed out after 1 s (the step's timeout)" in run.error["message"]
        assert server.hung_up.wait(30)
    assert not [one for one in recwarn if "invalidate" in str(one.message)]


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["postgresql", "mysql+pymysql"])
def test_a_server_that_never_greets_is_left(sqlite, scheme):
    with Stalling() as server:
        url = f"{scheme}://ada@127.0.0.1:{server.port}/crm"
        run = sqlite.run(sqlite.step("select 1", timeout=0.5), url=url, timeout=2)
        assert "timed out after 0.5 s (the step's timeout)" in run.error["message"]
        assert server.hung_up.wait(30)


@pytest.mark.postgres
def test_an_evicted_database_closes_its_connections(postgres):
    count = postgres.step("select count(*) as n from pg_stat_activity where application_name like 'tenant%'")
    loop = {"for_each": {"items": list(range(80)), "steps": [{"script": "$given = $item"}, count]}}
    run = postgres.run(loop, url=postgres.url + "?application_name=tenant{{ given }}")
    assert 10 < run.result[-1][0]["n"] < 70


@pytest.mark.mariadb
def test_the_timeout_stops_a_mysql_statement(mariadb):
    assert mariadb.run(mariadb.step("select sleep(1.2) as a"), timeout=1).result == [{"a": 0}]
    run = mariadb.run(mariadb.step("update people set name = sleep(600)", timeout=0.5))
    assert "timed out" in run.error["message"]
    eventually(lambda: not mariadb.query("select 1 from information_schema.processlist where state = 'User sleep'"))
    assert mariadb.names() == ["Ada", "Zoë"]


@pytest.mark.parametrize(
    "step",
    [
        {"sql": {"connection": "Crm", "query": "select * from people"}},
        {"sql": {"connection": "Crm", "query": "insert into people values (:id)", "params": [{"id": 1}]}},
        {"sql": {"connection": "Crm", "query": "create index by_name on people (name)"}},
        {"script": f'$jitterbit.scripting.db.transaction = true; DBExecute({CRM}, "delete from people")'},
    ],
)
@pytest.mark.parametrize("url", ["sqlite:///cmr.db", "sqlite:///file:cmr.db?uri=true"])
def test_a_mistyped_sqlite_path_is_named_and_leaves_no_file(sqlite, step, url):
    assert "cmr.db does not exist" in sqlite.run(step, url=url).error["message"]
    assert not list(sqlite.workspace.project.glob("cmr*"))


@pytest.mark.parametrize(
    "first", ["select name from sqlite_master", "drop table if exists t", "pragma journal_mode = wal", "vacuum"]
)
def test_a_project_creates_its_own_sqlite_file(sqlite, first):
    queries = [first, "create table t (a); insert into t values (1)", "select a from t"]
    assert sqlite.run(*map(sqlite.step, queries), url="sqlite:///new.db").result == [{"a": 1}]


def test_the_step_that_creates_a_sqlite_file_is_one_transaction(sqlite):
    query = """
        create table a (id integer primary key);
        create table b (a references a deferrable initially deferred);
        insert into b values (1); insert into a values (1); select a from b
    """
    assert sqlite.run(sqlite.step(query), url="sqlite:///new.db").result == [{"a": 1}]
