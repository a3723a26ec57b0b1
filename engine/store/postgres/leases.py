"""Who is at work on a run in PostgreSQL. A lease only tells of life: the run's epoch is what keeps owners apart.

All times are the server's, so the clocks of the machines do not matter.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from engine.errors import StoreError
from engine.store.database import Row
from engine.store.postgres.connection import DurableConnection

# Nobody could renew while the server was down, so its start counts as a renewal.
_IS_HELD = "GREATEST(leases.renewed, pg_postmaster_start_time()) + leases.length > clock_timestamp()"
_RELEASE_PATIENCE_SECONDS = 3
_RENEWALS_PER_LEASE = 5
# The first characters of a holder's name identify its process.
_PROCESS_CHARS = 8


class Lease(NamedTuple):
    leases: Leases
    run_id: str
    holder: str

    def release(self) -> None:
        self.leases.release(self)


class Leases:
    """One thread renews all the leases of this process, until the store is closed."""

    def __init__(self, query: Callable[..., list[Row]], renewing: DurableConnection, seconds: float) -> None:
        self._query = query
        self._renewing = renewing
        self._seconds = seconds
        self._process = os.urandom(_PROCESS_CHARS // 2).hex()
        self._lock = threading.Lock()
        self._holders: set[str] = set()
        self._thread: threading.Thread | None = None

    def take(self, run_id: str) -> Lease | None:
        holder = self._process + os.urandom(8).hex()
        taken = self._query(
            "INSERT INTO leases VALUES (?, ?, clock_timestamp(), make_interval(secs => ?)) ON CONFLICT (run) DO UPDATE"
            " SET holder = excluded.holder, renewed = excluded.renewed, length = excluded.length"
            f" WHERE leases.holder = excluded.holder OR NOT {_IS_HELD} RETURNING run",
            (run_id, holder, self._seconds),
        )
        if not taken:
            return None
        with self._lock:
            self._holders.add(holder)
            if self._thread is None:
                self._thread = threading.Thread(target=self._renew, name="leases", daemon=True)
                self._thread.start()
        return Lease(self, run_id, holder)

    def held_among(self, run_ids: list[str]) -> set[str]:
        return {run for (run,) in self._query(f"SELECT run FROM leases WHERE run = ANY(?) AND {_IS_HELD}", (run_ids,))}

    def lapsed_with(self, run_id: str) -> list[str]:
        """If this run's lease has expired, the runs whose leases the same process stopped renewing at that time."""
        rows = self._query(
            "SELECT others.run FROM leases JOIN leases AS others"
            f" ON LEFT(others.holder, {_PROCESS_CHARS}) = LEFT(leases.holder, {_PROCESS_CHARS})"
            f" WHERE leases.run = ? AND NOT {_IS_HELD} AND others.renewed < leases.renewed + leases.length / 2",
            (run_id,),
        )
        return [run for (run,) in rows]

    def release(self, lease: Lease) -> None:
        with self._lock:
            self._holders.discard(lease.holder)
        # If the server is away, the lease ends by itself.
        with suppress(StoreError):
            sql = "DELETE FROM leases WHERE run = ? AND holder = ?"
            self._query(sql, (lease.run_id, lease.holder), patience=_RELEASE_PATIENCE_SECONDS)

    def _renew(self) -> None:
        while not self._renewing.closed.wait(self._seconds / _RENEWALS_PER_LEASE):
            with self._lock:
                holders = list(self._holders)
            if holders:
                with suppress(StoreError):
                    sql = "UPDATE leases SET renewed = clock_timestamp() WHERE holder = ANY(?)"
                    self._renewing.query(sql, (holders,))
        self._renewing.close()
