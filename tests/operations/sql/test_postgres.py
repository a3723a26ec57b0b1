from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from tests.fakes.postgres import PASSWORD
from tests.fakes.service import eventually

pytestmark = pytest.mark.postgres

VALUES = {
    "numeric": ("12345678901234567890.1234567890", Decimal("12345678901234567890.1234567890")),
    "date": ("2026-01-02", date(2026, 1, 2)),
    "time": ("03:04:05.000006", time(3, 4, 5, 6)),
    "timestamp": ("2026-01-02 03:04:05", datetime(2026, 1, 2, 3, 4, 5)),
    "timestamptz": ("2026-01-02 03:04:05+02", datetime(2026, 1, 2, 1, 4, 5, tzinfo=UTC)),
    "date[]": ("{infinity,2026-01-02}", ["infinity", date(2026, 1, 2)]),
    "bytea": ("\\x00ff", b"\0\xff"),
    "uuid": ("00000000-0000-4000-8000-00000000002a", "00000000-0000-4000-8000-00000000002a"),
    "interval": ("1 month 2 days 3 hours", "1 mon 2 days 03:00:00"),
    "jsonb": ('{"a": [1, null, "é"]}', {"a": [1, None, "é"]}),
    "numeric[]": ("{1.10,NULL}", [Decimal("1.10"), None]),
    "int4range": ("[1,5)", "[1,5)"),
    "boolean": ("t", True),
}
SLEEPERS = "select pid from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"


def test_values_are_plain_survive_the_journal_and_go_back_in(postgres, workspace):
    columns = ", ".join(f"'{text}'::{kind} as c{n}" for n, (kind, (text, _)) in enumerate(VALUES.items()))
    postgres.query(f"create table kinds as select {columns}")
    insert = f"insert into kinds values ({', '.join(f':c{n}' for n in range(len(VALUES)))})"
    waiting = postgres.run(
        postgres.step("select * from kinds", save="rows"), {"approval": "Go on?"}, postgres.step(insert, "{{ rows }}")
    )
    resumed = workspace.store.reopen(waiting.id, answer="approved").run()
    expected = repr([value for _, value in VALUES.values()])
    assert [repr(list(run.globals["rows"][0].values())) for run in (waiting, resumed)] == [expected, expected]
    assert (resumed.error, postgres.query("select count(*), count(distinct kinds) from kinds")) == (None, [(2, 1)])


def test_casts_arrays_and_dollar_quotes(postgres):
    query = "select :n::int + 1 as n, $$:a$$ as a, (array[1,2,3])[1:2] as s, 2 = any(:ids) as b, :n is null as u"
    assert postgres.sql(query, {"n": "4", "ids": [2]}).result == [
        {"n": 5, "a": ":a", "s": [1, 2], "b": True, "u": False}
    ]


def test_a_time_without_a_zone_is_utc_whatever_the_server_thinks(postgres):
    postgres.query("alter database postgres set timezone = 'Asia/Tokyo'")
    run = postgres.sql("select :at::timestamptz as at", {"at": datetime(2026, 1, 2)})
    assert run.result == [{"at": datetime(2026, 1, 2, tzinfo=UTC)}]


def test_the_time_limit_reaches_the_database(postgres):
    run = postgres.run(
        postgres.step("select setting::int from pg_settings where name = 'statement_timeout'", timeout=50)
    )
    assert 0 < run.result[0]["setting"] <= 51_000


def test_the_password_may_stand_apart_and_a_wrong_one_is_not_shown(postgres):
    wrong = postgres.url.replace(PASSWORD, "another-password")
    assert postgres.run(postgres.step("select 1 as n"), url=wrong, password=PASSWORD).result == [{"n": 1}]
    message = postgres.run(postgres.step("select 1"), url=wrong).error["message"]
    assert "password authentication failed" in message
    assert "another-password" not in message
    assert '"***"' in postgres.sql("select :text::int", {"text": PASSWORD}).error["message"]


def test_a_restart_of_the_server(postgres, postgres_server, workspace):
    project = workspace.load(postgres.project(postgres.step("select 1 as n")))
    assert project.run().status == "success"
    postgres_server.stop()
    try:
        assert "cannot connect" in project.run().error["message"]
    finally:
        postgres_server.start()
    assert project.run().status == "success"


def cut_off_while_sleeping(postgres, step):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(postgres.run, step)
        ((backend,),) = eventually(lambda: postgres.query(SLEEPERS))
        postgres.query(f"select pg_terminate_backend({backend})")
        return running.result()


def test_a_connection_lost_before_the_commit_has_changed_nothing(postgres):
    run = cut_off_while_sleeping(postgres, postgres.step("delete from people; select pg_sleep(60)"))
    assert run.error["message"].endswith("nothing was committed")
    assert len(postgres.names()) == 2


def test_a_connection_lost_at_the_commit_is_in_doubt(postgres, workspace):
    postgres.query("""
        create function nap() returns trigger language plpgsql as 'begin perform pg_sleep(60); return null; end';
        create constraint trigger slow after delete on people initially deferred for each row execute function nap()
    """)
    run = cut_off_while_sleeping(postgres, postgres.step("delete from people", retry=3))
    assert run.error["message"].endswith("the outcome is unknown")
    assert workspace.store.reopen(run.id).run().waiting[0]["kind"] == "in_doubt"


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ({"sql": {"connection": "Crm", "query": "select * from slow"}}, "waiting"),
        ({"sql": {"connection": "Crm", "query": "select * from slow"}, "idempotent": True}, "success"),
        ({"script": 'DBLookup("<TAG>Sources/Crm</TAG>", "select count(*) from slow")'}, "success"),
        ({"script": 'DBLookup("<TAG>Sources/Crm</TAG>", "select md5(nap) from slow")'}, "waiting"),
    ],
)
def test_after_a_kill_only_what_is_harmless_is_repeated(postgres, workspace, step, status):
    postgres.query("create view slow as select pg_sleep(60)::text as nap")
    process = workspace.start("run", workspace.write(postgres.project(step)))
    ((backend,),) = eventually(lambda: postgres.query(SLEEPERS))
    process.kill()
    process.wait()
    postgres.query(f"select pg_terminate_backend({backend}); create or replace view slow as select '' as nap")
    assert workspace.store.reopen("last").run().status == status
