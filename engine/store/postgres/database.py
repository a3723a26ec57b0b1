"""The store in PostgreSQL, in a schema of its own. A run's owner holds a lease, which ends unless it is renewed."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import LifoQueue
from typing import Any

from engine.errors import StoreError
from engine.store.database import Row, Terms, lease_seconds
from engine.store.migrations import MIGRATIONS, OLD_CLAIM, OLD_INSERT, OLD_PROCESS, QUEUED_ON, check_version, migrate
from engine.store.postgres.address import Address
from engine.store.postgres.connection import SCHEMA, DurableConnection, Transaction
from engine.store.postgres.copies import CREATE_WHEREABOUTS, ServerCopyDetector, dump
from engine.store.postgres.leases import Lease, Leases
from engine.store.tables.restores import notice_restore

_TYPES = {
    "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "bytes": "BYTEA",
    "float": "DOUBLE PRECISION",
    # A language's collation may sort "aa" after "z", which breaks the search for an id by its start.
    "id": 'TEXT COLLATE "C"',
}
_EXTRA_STATEMENTS = {
    1: [
        "CREATE TABLE leases (run TEXT PRIMARY KEY, holder TEXT NOT NULL, renewed TIMESTAMPTZ NOT NULL,"
        " length INTERVAL NOT NULL)",
        "CREATE TABLE receipts (line TEXT PRIMARY KEY, number BIGINT NOT NULL, written TIMESTAMPTZ NOT NULL)",
    ],
    2: [
        CREATE_WHEREABOUTS,
        f"CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '{OLD_PROCESS}'; END $$",
        f"CREATE TRIGGER old_insert BEFORE INSERT ON runs FOR EACH ROW WHEN ({OLD_INSERT}) EXECUTE FUNCTION refuse()",
        f"CREATE TRIGGER old_claim BEFORE UPDATE OF status ON runs FOR EACH ROW WHEN ({OLD_CLAIM})"
        " EXECUTE FUNCTION refuse()",
    ],
    3: [
        'CREATE TABLE search_terms (block BIGINT PRIMARY KEY, terms TEXT[] COLLATE "C" NOT NULL)',
        "CREATE INDEX search_terms_by_term ON search_terms USING GIN (terms) WITH (fastupdate = off)",
        # The planner takes the table for small, because its long arrays are stored outside it.
        "CREATE FUNCTION blocks_with(TEXT[], TEXT[]) RETURNS SETOF BIGINT LANGUAGE sql STABLE SET enable_seqscan = off"
        f" SET jit = off AS $$ SELECT block FROM {SCHEMA}.search_terms WHERE terms @> $1 OR terms @> $2 $$",
        f"CREATE FUNCTION queue() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO {SCHEMA}.index_queue"
        " VALUES (COALESCE(NEW.number, OLD.number)) ON CONFLICT DO NOTHING; RETURN NULL; END $$",
        *(
            f"CREATE TRIGGER queue_{name} AFTER {event} ON runs FOR EACH ROW EXECUTE FUNCTION queue()"
            for name, (event, _) in QUEUED_ON.items()
        ),
    ],
}
# No transaction lasts across a step, so a few connections serve hundreds of runs.
_POOL_SIZE = 8


class PostgresDatabase:
    for_update = " FOR UPDATE"
    copy_detector = ServerCopyDetector()
    is_backup = False

    def __init__(self, url: str) -> None:
        address, lease = Address(url), lease_seconds()
        self.location = address.location
        self._url, self._address = url, address
        self._closed = threading.Event()
        # The connection used last is used next, so a quiet process opens one connection.
        self._free: LifoQueue[DurableConnection] = LifoQueue()
        for _ in range(_POOL_SIZE):
            self._free.put(connection := DurableConnection(address, lease, self._closed))
        # Renewals have their own connection, so that a busy pool cannot delay them.
        self._leases = Leases(self.query, DurableConnection(address, lease, self._closed), lease)
        try:
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise

    def _prepare(self, connection: DurableConnection) -> None:
        """No retries here: a server that has never answered is more likely a wrong address than a restart."""
        ((encoding,),) = connection.query("SHOW server_encoding", patience=0)
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(f"the store {self.location} has the encoding {encoding}; create the database with UTF8")
        if self._version(connection) < len(MIGRATIONS):
            try:
                self._migrate(connection)
            except StoreError:
                # A commit may have happened and got no answer.
                if self._version(connection) < len(MIGRATIONS):
                    raise
            notice_restore(self)

    def _migrate(self, connection: DurableConnection) -> None:
        with connection.transaction(receipt=False) as statements:
            statements.lock("migrations", shared=False)
            # An administrator may have made the schema for a user who may not create one.
            if not list(statements.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", (SCHEMA,))):
                statements.execute(f"CREATE SCHEMA {SCHEMA}")
            migrate(statements, _TYPES, _EXTRA_STATEMENTS, self.location)

    def _version(self, connection: DurableConnection) -> int:
        if not connection.query("SELECT to_regclass('studiolo_migrations')", patience=0)[0][0]:
            return 0
        version: int = connection.query("SELECT COALESCE(MAX(number), 0) FROM studiolo_migrations")[0][0]
        check_version(version, self.location)
        return version

    @contextmanager
    def _borrow(self) -> Iterator[DurableConnection]:
        connection = self._free.get()
        try:
            yield connection
        finally:
            if self._closed.is_set():
                connection.close()
            self._free.put(connection)

    def query(self, sql: str, parameters: Sequence[Any] = (), **options: float) -> list[Row]:
        with self._borrow() as connection:
            return connection.query(sql, parameters, **options)

    @contextmanager
    def transaction(self, *, synced: bool = False) -> Iterator[Transaction]:
        """Every commit is synced: owners outlive a crash of the server, and build on what it has confirmed."""
        with self._borrow() as connection, connection.transaction() as statements:
            yield statements

    @property
    def terms(self) -> Terms:
        from engine.store.postgres.terms import PostgresTerms

        return PostgresTerms(self)

    def own(self, run_id: str) -> Lease | None:
        return self._leases.take(run_id)

    def is_owned(self, run_id: str) -> bool:
        return bool(self._leases.held_among([run_id]))

    def owned_among(self, run_ids: list[str]) -> set[str]:
        return self._leases.held_among(run_ids)

    def held_by_dead_owner(self, run_id: str) -> list[str]:
        return self._leases.lapsed_with(run_id)

    def copy_to(self, file: Path) -> None:
        dump(self._address, file)

    def shrink(self) -> None:
        """Autovacuum frees the space. This only removes the rows that dead processes have left."""
        self.query("DELETE FROM receipts WHERE written < now() - INTERVAL '1 day'")
        self.query("DELETE FROM leases WHERE renewed + length < now() - INTERVAL '1 day'")

    def reopened(self) -> PostgresDatabase | None:
        return PostgresDatabase(self._url) if self._closed.is_set() else None

    def close(self) -> None:
        self._closed.set()
        idle = [self._free.get() for _ in range(self._free.qsize())]
        if used := [one for one in idle if one.receipts]:
            with suppress(StoreError):
                used[0].query("DELETE FROM receipts WHERE line = ANY(?)", ([one.name for one in used],), patience=0)
        for connection in idle:
            connection.close()
            self._free.put(connection)
