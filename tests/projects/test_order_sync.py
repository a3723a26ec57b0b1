import runpy
import shutil
import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

import engine
from tests.fakes.postgres import Postgres
from tests.fakes.service import eventually
from tests.harness import ROOT

PROJECT = ROOT / "projects" / "order-sync"


@pytest.fixture
def example(workspace, monkeypatch):
    """A copy of the project, set up as its README says, with the stand-ins on free ports."""
    shutil.copytree(PROJECT, workspace.project, ignore=shutil.ignore_patterns(".env", "orders.db*"))
    shutil.copy(PROJECT / ".env.example", workspace.project / ".env")
    stand_ins = runpy.run_path(str(PROJECT / "shop.py"))
    with stand_ins["Shop"](0, seconds_per_order=1e9) as shop, stand_ins["Mailbox"](0) as mailbox:
        orders = shop.orders()
        shop.orders = lambda: orders
        for server in (shop, mailbox):
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SHOP_URL", f"http://127.0.0.1:{shop.server_port}")
        monkeypatch.setenv("MAIL_HOST", "127.0.0.1")
        monkeypatch.setenv("MAIL_PORT", str(mailbox.server_address[1]))
        monkeypatch.delenv("DATABASE_URL", raising=False)

        def query(sql):
            with closing(sqlite3.connect(workspace.project / "orders.db")) as database:
                return database.execute(sql).fetchall()

        yield SimpleNamespace(
            orders=orders, query=query, run=lambda name=None: engine.load(workspace.project, workspace.store).run(name)
        )
        shop.shutdown()
        mailbox.shutdown()


def test_check_finds_nothing():
    assert engine.check(PROJECT) == []


def test_each_run_copies_what_has_changed(example):
    assert example.run().result["synced"] == 245
    first = (1001, "Zoë O'Sample", "customer1@example.com", "shipped", 701, "2026-01-05T00:01:00Z")
    assert example.query("select * from orders order by id limit 1") == [first]

    example.orders.append(example.orders.pop(0) | {"status": "returned", "updated_at": "2026-02-01T00:00:00Z"})
    assert example.run().result == {"synced": 2, "since": "2026-01-05T04:10:00Z"}
    assert example.query("select count(*), sum(status = 'returned') from orders") == [(245, 1)]

    example.run("Start Over")
    assert example.run().result["synced"] == 245


def test_a_failure_is_mailed_and_the_next_run_goes_on_from_the_last_page(example, capsys):
    example.orders[120]["status"] = None
    assert example.run().status == "error"
    mail = eventually(lambda: capsys.readouterr().out)
    assert "Mail to ops@example.com: The order sync has failed" in mail
    assert "NOT NULL constraint failed: orders.status" in mail
    assert "98 orders were stored" in mail

    example.orders[120]["status"] = "open"
    assert example.run().result["since"] == example.orders[99]["updated_at"]
    assert example.query("select count(*) from orders") == [(245,)]


@pytest.mark.postgres
def test_it_works_on_postgresql(example, monkeypatch):
    with Postgres() as server:
        monkeypatch.setenv("DATABASE_URL", url := server.fresh_database())
        assert (example.run().result["synced"], example.run().result["synced"]) == (245, 1)
        assert server.query(url, "select count(*) from orders") == [(245,)]
