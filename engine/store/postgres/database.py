"""The store in PostgreSQL, in a schema of its own. A run's owner holds a lease, which ends unless it is renewed."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import LifoQueue
from typing import Any

from engine.errors import StoreError
from engine.store.database import Row, lease_seconds
from engine.store.migrations import MIGRATIONS, OLD_CLAIM, OLD_INSERT, OLD_PROCESS, check_version, migrate
from engine.store.postgres.address import Address
from engine.store.postgres.connection import SCHEMA, Line, Transaction
from engine.store.postgres.copies import WHEREABOUTS, ServerWitness, dump
from engine.store.postgres.leases import Lease, Leases
from engine.store.tables.restores import notice_restore

_TYPES = {
    "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "bytes": "BYTEA",
    "float": "DOUBLE PRECISION",
    # A language's collation may sort "aa" after "z", which breaks the search for an id by its start.
    "id": 'TEXT COLLATE "C"',
}
_OWN = {
    1: [
        "CREATE TABLE leases (run TEXT PRIMARY KEY, holder TEXT NOT NULL, renewed TIMESTAMPTZ NOT NULL,"
        " length INTERVAL NOT NULL)",
        "CREATE TABLE receipts (line TEXT PRIMARY KEY, number BIGINT NOT NULL, written TIMESTAMPTZ NOT NULL)",
    ],
    2: [
        WHEREABOUTS,
        f"CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '{OLD_PROCESS}'; END $$",
        f"CREATE TRIGGER old_insert BEFORE INSERT ON runs FOR EACH ROW WHEN ({OLD_INSERT}) EXECUTE FUNCTION refuse()",
        f"CREATE TRIGGER old_claim BEFORE UPDATE OF status ON runs FOR EACH ROW WHEN ({OLD_CLAIM})"
        " EXECUTE FUNCTION refuse()",
    ],
}
# No transaction lasts across a step, so a few connections serve hundreds of runs.
_LINES = 8


class PostgresDatabase:
    for_update = " FOR UPDATE"
    witness = ServerWitness()

    def __init__(self, url: str) -> None:
        address, lease = Address(url), lease_seconds()
        self.location = address.location
        self._address = address
        self._closed = threading.Event()
        self._lines = [Line(address, lease, self._closed) for _ in range(_LINES)]
        # The line used last is used next, so a quiet process opens one connection.
        self._free: LifoQueue[Line] = LifoQueue()
        for line in self._lines:
            self._free.put(line)
        # With a line of their own, leases are renewed however busy the others are.
        self._leases = Leases(self.query, Line(address, lease, self._closed), lease)
        try:
            self._prepare(self._lines[-1])
        except BaseException:
            self._lines[-1].close()
            raise

    def _prepare(self, line: Line) -> None:
        """Without patience: a server that has never answered is more likely a wrong address than a restart."""
        ((encoding,),) = line.query("SHOW server_encoding", patience=0)
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(f"the store {self.location} has the encoding {encoding}; create the database with UTF8")
        if self._version(line) < len(MIGRATIONS):
            try:
                self._migrate(line)
            except StoreError:
                # A commit may have happened and got no answer.
                if self._version(line) < len(MIGRATIONS):
                    raise
            notice_restore(self)

    def _migrate(self, line: Line) -> None:
        with line.transaction(receipt=False) as statements:
            statements.lock("migrations", shared=False)
            # An administrator may have made the schema for a user who may not.
            if not list(statements.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", (SCHEMA,))):
                statements.execute(f"CREATE SCHEMA {SCHEMA}")
            migrate(statements, _TYPES, _OWN, self.location)

    def _version(self, line: Line) -> int:
        if not line.query("SELECT to_regclass('studiolo_migrations')", patience=0)[0][0]:
            return 0
        version: int = line.query("SELECT COALESCE(MAX(number), 0) FROM studiolo_migrations")[0][0]
        check_version(version, self.location)
        return version

    @contextmanager
    def _line(self) -> Iterator[Line]:
        line = self._free.get()
        try:
            yield line
        finally:
            if self._closed.is_set():
                line.close()
            self._free.put(line)

    def query(self, sql: str, parameters: Sequence[Any] = (), **options: float) -> list[Row]:
        with self._line() as line:
            return line.query(sql, parameters, **options)

    @contextmanager
    def transaction(self, *, synced: bool = False) -> Iterator[Transaction]:
        """Every commit is synced: owners outlive a crash of the server, and build on what it has confirmed."""
        with self._line() as line, line.transaction() as statements:
            yield statements

    def own(self, run_id: str) -> Lease | None:
        return self._leases.take(run_id)

    def is_owned(self, run_id: str) -> bool:
        return self._leases.is_held(run_id)

    def owned_among(self, run_ids: list[str]) -> set[str]:
        return self._leases.held_among(run_ids)

    def held_by_dead_owner(self, run_id: str) -> list[str]:
        return self._leases.lapsed_with(run_id)

    def copy_to(self, file: Path) -> None:
        dump(self._address, file)

    def shrink(self) -> None:
        """Autovacuum sees to the space. This removes what dead processes have left."""
        self.query("DELETE FROM receipts WHERE written < now() - INTERVAL '1 day'")
        self.query("DELETE FROM leases WHERE renewed + length < now() - INTERVAL '1 day'")

    def close(self) -> None:
        self._closed.set()
        self._leases.close()
        idle = [self._free.get() for _ in range(self._free.qsize())]
        if used := [line for line in idle if line.has_receipt]:
            with suppress(StoreError):
                used[0].query("DELETE FROM receipts WHERE line = ANY(?)", ([line.name for line in used],), patience=0)
        for line in idle:
            line.close()
            self._free.put(line)
