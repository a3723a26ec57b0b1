"""A store of the first format is upgraded whole, whatever happens to the processes that open it."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import psycopg
import pytest

from engine import Store
from engine.store.migrations import MIGRATIONS
from engine.store.postgres.connection import DurableConnection
from tests.releases import archive

_FORKED = multiprocessing.get_context("fork")
TABLES = ("snapshots", "runs", "effects", "entries", "questions", "memory", "schedules")


class OldStore:
    """`sql` goes past the engine, as a process of the first release would."""

    def __init__(self, location):
        self.location = str(location)
        self.is_file = "://" not in self.location

    def _connect(self):
        if self.is_file:
            return sqlite3.connect(self.location, isolation_level=None)
        return psycopg.connect(self.location, autocommit=True, options="-csearch_path=studiolo")

    def sql(self, sql):
        with closing(self._connect()) as database:
            return database.execute(sql).fetchall()

    def rows(self):
        with closing(self._connect()) as database:
            found = {table: database.execute(f"SELECT * FROM {table}").fetchall() for table in TABLES}
        return {table: sorted(rows, key=lambda row: row[:2]) for table, rows in found.items()}

    def format(self):
        return self.sql("SELECT MAX(number) FROM studiolo_migrations")[0][0]

    def assert_holds(self, before):
        """New columns come after the old ones."""
        for table, rows in self.rows().items():
            assert [row[: len(old)] for row, old in zip(rows, before[table], strict=True)] == before[table]


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def old(request, tmp_path):
    if request.param == "sqlite":
        return OldStore(shutil.copy(archive.FOLDER / "format-1.db", tmp_path / "runs.db"))
    smallest = min((archive.FOLDER / "2c3da57").glob("*.postgres.tar.xz"), key=lambda path: path.stat().st_size)
    return OldStore(archive.unpack(smallest, tmp_path, request.getfixturevalue("postgres_server").fresh_database()))


def open_store(location, kill_at=None, together=None):
    """One process, which dies before the statement of this number."""
    count, connect, send = itertools.count(1), sqlite3.connect, DurableConnection.retrying

    def moment(*_):
        if next(count) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(moment)
        return connection

    sqlite3.connect = traced
    DurableConnection.retrying = lambda *arguments: moment() or send(*arguments)
    if together:
        together.wait()
    with Store(location) as store:
        assert store.runs()


def start(*arguments, **options):
    process = _FORKED.Process(target=open_store, args=arguments, kwargs=options)
    process.start()
    return process


def assert_upgraded(old, before):
    with Store(old.location) as store:
        assert all(store.log(run["run"], full=True)["operations"] for run in store.runs())
    old.assert_holds(before)
    assert old.format() == len(MIGRATIONS)
    assert old.sql("SELECT id FROM runs WHERE restored = 1 OR lineage IS NULL") == []


def without_threads(work, *arguments):
    """Forking is quick, but only safe in a process that has no other thread."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def kill_everywhere(old):
    before, formats = old.rows(), []
    for kill_at in itertools.count(1):
        process = start(old.location, kill_at)
        process.join()
        assert process.exitcode == -signal.SIGKILL
        old.assert_holds(before)
        formats.append(old.format())
        if formats[-1] == len(MIGRATIONS):
            break
    # What follows the commit is cut short in each of its places too.
    for kill_at in range(1, 8):
        start(old.location, kill_at).join()
    return formats


def open_at_once(old):
    together = _FORKED.Barrier(4)
    processes = [start(old.location, together=together) for _ in range(4)]
    return [process.join() or process.exitcode for process in processes]


@pytest.mark.slow
def test_a_kill_before_any_statement_loses_nothing(old):
    before = old.rows()
    assert without_threads(kill_everywhere, old).count(1) > 15
    assert_upgraded(old, before)
    assert not old.is_file or old.sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.slow
def test_several_processes_upgrade_it_at_once(old):
    before = old.rows()
    assert without_threads(open_at_once, old) == [0] * 4
    assert_upgraded(old, before)
    assert len(old.sql("SELECT * FROM continuity")) == 1


def test_a_process_of_the_first_release_may_end_its_runs_and_take_no_more(old):
    with Store(old.location) as store:
        store.runs()
    for sql in (
        "UPDATE runs SET epoch = epoch + 1, status = 'running', ended = NULL",
        "INSERT INTO runs (project, operation, id, status, started, epoch, snapshot, start)"
        " VALUES ('a', 'b', 'c', 'running', 0, 1, '', '')",
    ):
        with pytest.raises((sqlite3.Error, psycopg.Error), match="a newer Studiolo has upgraded it, so restart"):
            old.sql(sql)
    assert old.sql("UPDATE runs SET status = 'success', ended = 1, cancel_requested = 0 RETURNING id")


def test_a_damaged_run_does_not_stop_the_upgrade(old):
    old.sql("UPDATE runs SET start = snapshots.files FROM snapshots WHERE number = 1 RETURNING number")
    with Store(old.location) as store:
        assert len(store.runs()) == len(old.rows()["runs"])
    assert old.sql("SELECT number FROM runs WHERE lineage IS NULL") == [(1,)]
