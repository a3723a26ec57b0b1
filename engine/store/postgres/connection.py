"""A connection to PostgreSQL that outlives restarts of the server and of the network.

A transaction that is cut off is sent again on a new connection, and goes on only if it reads what it read before.
Each transaction also writes its number into the table `receipts`, which shows whether an unanswered commit succeeded.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.errors import DeadlockDetected

from engine.errors import StoreError
from engine.store.database import Row
from engine.store.postgres.address import Address

T = TypeVar("T")
Connection = psycopg.Connection[Row]
Statement = Callable[[Connection], list[Row]]

SCHEMA = "studiolo"
# How long a lost server is awaited. Until then, a run keeps the outcomes that it could not write.
PATIENCE_SECONDS = 120.0
_LONGEST_PAUSE_SECONDS = 0.5


def _statement(sql: str, parameters: Sequence[Any]) -> Statement:
    def send(connection: Connection) -> list[Row]:
        cursor = connection.execute(sql.replace("?", "%s"), parameters or None)
        return cursor.fetchall() if cursor.description else []

    return send


class DurableConnection:
    """Connects on first use, and again after a loss. For one thread at a time."""

    def __init__(self, address: Address, lease_seconds: float, closed: threading.Event) -> None:
        self.name = os.urandom(8).hex()
        self.location = address.location
        self._address = address
        self.closed = closed
        self._connection: Connection | None = None
        self.receipts = 0
        # A process that freezes inside a transaction must lose its locks together with its leases.
        self._settings = (
            f"SET search_path = {SCHEMA}; SET default_transaction_isolation = 'read committed';"
            f" SET idle_in_transaction_session_timeout = {int(lease_seconds * 1000)}"
        )

    def query(self, sql: str, parameters: Sequence[Any] = (), patience: float = PATIENCE_SECONDS) -> list[Row]:
        """Only for a statement that is safe to send twice."""
        return self.retrying(_statement(sql, parameters), patience)

    @contextmanager
    def transaction(self, *, receipt: bool = True) -> Iterator[Transaction]:
        """`receipt` is false before that table exists. The transaction's reads must then reveal an earlier commit."""
        self.receipts += receipt
        transaction = Transaction(self, self.receipts if receipt else None)
        try:
            yield transaction
            transaction.commit()
        except BaseException as error:
            # Ctrl-C may have come in the middle of an exchange, so the connection is not used again after it either.
            if isinstance(error, StoreError) or not isinstance(error, Exception):
                self.close()
            elif self._connection:
                try:
                    self._connection.rollback()
                except psycopg.Error:
                    self.close()
            raise

    def retrying(self, work: Callable[[Connection], T], patience: float = PATIENCE_SECONDS) -> T:
        """Call `work`, and after a lost connection or a deadlock call it again, for up to `patience` seconds."""
        give_up, pause = None, 0.0
        while True:
            try:
                return work(self._connection or self._connect())
            except psycopg.Error as error:
                is_lost = self._connection is None or self._connection.closed or isinstance(error, DeadlockDetected)
                self.close()
                give_up = give_up or time.monotonic() + patience
                if not is_lost or time.monotonic() >= give_up or self.closed.wait(pause):
                    raise self._address.failure(error) from None
                pause = min(pause * 2 + 0.02, _LONGEST_PAUSE_SECONDS)

    def _connect(self) -> Connection:
        self._connection = psycopg.connect(autocommit=True, **self._address.options)
        self._connection.execute(self._settings)
        return self._connection

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(psycopg.Error):
                connection.close()


class Transaction:
    def __init__(self, durable: DurableConnection, receipt: int | None) -> None:
        self._durable = durable
        self._receipt = receipt
        self._begun_on: Connection | None = None
        self._sent: list[tuple[Statement, list[Row]]] = []

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> list[Row]:
        return self._send(_statement(sql, parameters))

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        listed = list(rows)

        def send(connection: Connection) -> list[Row]:
            connection.cursor().executemany(sql.replace("?", "%s"), listed)
            return []

        if listed:
            self._send(send if len(listed) > 1 else _statement(sql, listed[0]))

    def lock(self, name: str, *, shared: bool) -> None:
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        self.execute(f"SELECT {function}(hashtextextended(?, 0))", (f"{SCHEMA} {name}",))

    def _send(self, statement: Statement) -> list[Row]:
        def work(connection: Connection) -> list[Row]:
            self._catch_up(connection)
            return statement(connection)

        rows = self._durable.retrying(work)
        self._sent.append((statement, rows))
        return rows

    def commit(self) -> None:
        def work(connection: Connection) -> None:
            if self._catch_up(connection):
                connection.commit()
            else:
                connection.rollback()

        self._durable.retrying(work)

    def _catch_up(self, connection: Connection) -> bool:
        """On a new connection, send the statements so far again. False if the transaction is committed already."""
        if connection is self._begun_on:
            return True
        if not self._begin(connection):
            return False
        for statement, rows in self._sent:
            if statement(connection) != rows:
                lost = f"the connection to the store {self._durable.location} was lost, and meanwhile"
                raise StoreError(f"{lost} another process has taken over or changed what this one was writing")
        self._begun_on = connection
        return True

    def _begin(self, connection: Connection) -> bool:
        if self._receipt is None:
            connection.execute("BEGIN")
            return True
        # If the server still has the earlier attempt open, this waits for the end of it.
        cursor = connection.execute(
            f"BEGIN; INSERT INTO receipts VALUES ('{self._durable.name}', {self._receipt}, now()) ON CONFLICT (line)"
            " DO UPDATE SET number = excluded.number, written = now() WHERE receipts.number < excluded.number",
            prepare=False,
        )
        cursor.nextset()
        return cursor.rowcount == 1
