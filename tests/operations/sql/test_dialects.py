"""Each database's own comments, quotes and times."""

import json
from datetime import time

import pytest

from operations.sql.statement import Statement

CRM = '"<TAG>Sources/Crm</TAG>"'
MARIADB = [
    ("select 1 as a, # it's :not\n :b as b", 1),
    ("select 1 as a, -- it's :not\n :b as b", 1),
    ("select /* it's /* :not */ 1 as a, :b as b", 1),
    ("select 1--:b as a, :b as b", 3),
    ("select 1 /*! + :b */ as a, :b as b", 3),
    (r"select 'it\'s :not' as a, :b as b", "it's :not"),
    (r"select concat('\'', :b, '\'') as a, :b as b", "'2'"),
    (r'select "a \" :not" as a, :b as b', 'a " :not'),
    (r"select 'c:\\' as a, :b as b", "c:\\"),
    ("select `it's :not` as a, :b as b from (select 1 as `it's :not`) as t", 1),
    ("select (select 1 as $a$) as a, :b as b", 1),
    ("select date_format('2026-03-04', '%Y-%m') as a, :b as b", "2026-03"),
]
POSTGRES = [
    ("select /* a /* it's */ :not ' */ 1 as a, :b as b", 1),
    ("select 1 # :b as a, :b as b", 3),
    ("select 1 as a, --it's :not\n :b as b", 1),
    (r"select E'it\'s :not' as a, :b as b", "it's :not"),
    (r"select 'c:\' as a, :b as b", "c:\\"),
    ("select $x$it's $$ :not 5%$x$ as a, :b as b", "it's $$ :not 5%"),
]
SQLITE = [
    ("select [it's :not] as a, :b as b from (select 1 as [it's :not])", 1),
    ("select `it's` as a, :b as b from (select 1 as `it's`)", 1),
    ("select /* it's /* :not */ 1 as a, --it's\n :b as b", 1),
    (r"select 'c:\' as a, :b as b", "c:\\"),
    ("select strftime('%Y-%m', '2026-03-04') as a, :b as b", "2026-03"),
]


@pytest.mark.parametrize("from_variable", [False, True])
def test_comments_and_quotes_hide_no_parameter(any_database, from_variable):
    cases = {"m": MARIADB, "p": POSTGRES, "s": SQLITE}[any_database.url[0]]
    steps = [any_database.step(query, {"b": 2}, save=f"r{number}") for number, (query, _) in enumerate(cases)]
    project = json.loads(any_database.project(*steps, **({"url": "{{ url }}"} if from_variable else {})))
    run = any_database.workspace.run(json.dumps(project | {"variables": {"url": {"default": any_database.url}}}))
    assert run.error is None
    assert [run.globals[f"r{number}"] for number in range(len(cases))] == [[{"a": a, "b": 2}] for _, a in cases]


@pytest.mark.parametrize(
    ("url", "query"),
    [
        ("mysql+pymysql://db/crm", "select 1 # it's\n, :b"),
        ("mysql+pymysql://db/crm", r"select 'it\'s', :b"),
        ("postgresql://db/crm", "select 1 # :b"),
    ],
)
def test_check_reads_a_query_as_its_database_does(sqlite, url, query):
    assert "the query uses :b" in str(sqlite.workspace.problems(sqlite.project(sqlite.step(query), url=url)))


@pytest.mark.mariadb
def test_a_session_without_backslash_escapes_is_read_so(mariadb):
    step = mariadb.step(r"select 'c:\' as a, :b as b, 'd:\' as c", {"b": "it's"})
    run = mariadb.run(step, url=mariadb.url + "?sql_mode=NO_BACKSLASH_ESCAPES")
    assert run.result == [{"a": "c:\\", "b": "it's", "c": "d:\\"}]


@pytest.mark.mariadb
def test_a_comment_hides_no_write_from_a_script(mariadb):
    mariadb.query("create function one() returns int begin delete from people where id = 1; return 1; end")
    run = mariadb.run({"script": f"DBLookup({CRM}, $given)"}, given="select # it's\n one() # it's")
    assert (run.result, mariadb.names()) == ("1", ["Zoë"])


@pytest.mark.mariadb
@pytest.mark.parametrize(
    ("change", "names"),
    [
        (":name", ["a%s", "b", "c"]),
        ("values(name)", ["a%s", "b", "c"]),
        ("date_format('2026-03-04', '%Y-%m')", ["2026-03", "2026-03", "c"]),
        ("concat(:name, '%')", ["a%s%", "b%", "c"]),
    ],
)
def test_a_list_is_upserted(mariadb, change, names):
    rows = [{"id": 3, "name": "c"}, {"id": 1, "name": "a%s"}, {"id": 2, "name": "b"}]
    run = mariadb.sql(f"insert into people values (:id, :name) on duplicate key update name = {change}", rows)
    assert (run.error, mariadb.names()) == (None, names)


def test_a_percent_sign_is_itself(any_database):
    query = "select '5%' as a, '%%s' as b from people where name like 'A%'"
    row = {"a": "5%", "b": "%%s"}
    assert any_database.sql(query).result == [row]
    assert any_database.sql(query, [{}, {}]).result == [row, row]
    assert any_database.sql(query + " and id in (:ids)", {"ids": [1, 2]}).result == [row]
    assert any_database.sql(query + " and id = :id", [{"id": 2}, {"id": 1}]).result == [row]
    assert any_database.run({"script": f"DBExecute({CRM}, $given)"}, given=query).result == [["5%", "%%s"]]
    assert any_database.sql("insert into people values (:id, '%s 5%')", [{"id": 3}, {"id": 4}]).error is None
    assert any_database.names()[2:] == ["%s 5%", "%s 5%"]


@pytest.mark.mariadb
def test_a_mysql_time_is_text_that_goes_back_in(mariadb):
    times = ["-838:59:59", "-00:00:00.500000", "00:00:00", "03:04:05", "25:00:00", "100:00:01.000250"]
    mariadb.query("create table spans (span time(6))")
    assert mariadb.sql("insert into spans values (:span)", [{"span": one} for one in times]).error is None
    assert [row["span"] for row in mariadb.sql("select span from spans order by span").result] == times
    assert mariadb.run({"script": f'DBLookup({CRM}, "select min(span) from spans")'}).result == times[0]


@pytest.mark.postgres
def test_times_that_python_lacks_are_text(postgres):
    values = {
        "time '24:00'": "24:00:00",
        "timetz '24:00+02'": "24:00:00+02",
        "'{24:00,01:02}'::time[]": ["24:00:00", time(1, 2)],
        "date '-infinity'": "-infinity",
        "date '0044-03-15 BC'": "0044-03-15 BC",
        "timestamp '10000-01-01'": "10000-01-01 00:00:00",
        "timestamptz 'infinity'": "infinity",
        "interval '-25 hours 0.5 seconds'": "-24:59:59.5",
    }
    run = postgres.sql("select " + ", ".join(f"{value} as c{number}" for number, value in enumerate(values)))
    assert list(run.result[0].values()) == list(values.values())


@pytest.mark.parametrize(
    ("sql", "gives_rows"),
    [
        ("select 1; -- done;", True),
        ("set x = ';'; select * from t for update", True),
        ("with d as (delete from t returning *) select * from d", True),
        ("update t set a = 1 returning a", True),
        ("with d as (delete from t returning *) insert into u select * from d", False),
        ("select * into u from t", False),
        ("select 1; delete from t", False),
        ("create rule r as on insert to t do (select 1; select 2)", False),
    ],
)
def test_which_statements_give_rows(sql, gives_rows):
    assert Statement(sql, "postgresql").gives_rows is gives_rows
