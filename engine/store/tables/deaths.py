"""Runs whose owner is gone, and how often that has happened to them, which may be their own doing.

A death counts against each run that the process held. A run that has got further since the last one begins anew.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from engine.store.database import Database
    from engine.store.tables.homes import Scope

# From here on, a run is tried apart from others of its kind, to see which of them it is.
SUSPECT_DEATHS = 2
_TRIES_ALONE = 3
# On a busy server no run is ever alone.
_TRIES_IN_COMPANY = 5
_UNCOUNTED = "status = 'running' AND counted_epoch != epoch"
_PROGRESS = "SELECT COUNT(*) FROM effects WHERE run = number AND state IN ('finished', 'failed')"


class Standing(NamedTuple):
    number: int = 0
    deaths: int = 0
    is_set_aside: bool = False

    @property
    def is_suspect(self) -> bool:
        return self.deaths >= SUSPECT_DEATHS

    @property
    def reason(self) -> str:
        cause = "so it may be the cause, as by using up the memory"
        return f"its process has died {self.deaths} times at the same place in it, {cause}"


def standing_of(database: Database, run_id: str) -> Standing:
    """Counts the death of the run's last owner, if need be. It comes before a takeover, which removes the traces."""
    sql = f"SELECT number, deaths, set_aside, {_UNCOUNTED} FROM runs WHERE id = ?"
    rows = database.query(sql, (run_id,))
    if rows and rows[0][3] and (held := database.held_by_dead_owner(run_id)):
        _count(database, run_id, held)
        rows = database.query(sql, (run_id,))
    return Standing(rows[0][0], rows[0][1], bool(rows[0][2])) if rows else Standing()


def _count(database: Database, run_id: str, held: list[str]) -> None:
    sql = f"SELECT id, epoch, deaths, progress, ({_PROGRESS}) FROM runs WHERE id = ? AND {_UNCOUNTED}"
    rows = [row for one in sorted(held) for row in database.query(sql, (one,))]
    # Otherwise an epoch could be that of an owner who has just taken over.
    still_held = set(database.held_by_dead_owner(run_id))
    rows = [row for row in rows if row[0] in still_held]
    tries, changes = _TRIES_IN_COMPANY if rows[1:] else _TRIES_ALONE, []
    for one, epoch, deaths, before, progress in rows:
        count = 1 if progress > before else deaths + 1
        changes.append((count, progress, int(count >= tries), one, epoch))
    with database.transaction() as statements:
        statements.executemany(
            "UPDATE runs SET deaths = ?, progress = ?, set_aside = ?, counted_epoch = epoch"
            f" WHERE id = ? AND epoch = ? AND {_UNCOUNTED}",
            changes,
        )


def excuse(database: Database, run_ids: Iterable[str]) -> None:
    """For an owner that has been told to stop: its end is not the doing of these runs, and another may go on."""
    if rows := [(run_id,) for run_id in sorted(run_ids)]:
        with database.transaction() as statements:
            statements.executemany("UPDATE runs SET counted_epoch = epoch WHERE id = ?", rows)


def left_behind(database: Database, scope: Scope, *, also_stopped: bool) -> list[str]:
    """The interrupted runs, oldest first. Those that a person or a worker has stopped count only `also_stopped`."""
    its, values = scope.condition()
    left = "TRUE" if also_stopped else "queue IS NULL AND counted_epoch = epoch"
    states = f"(status = 'running' AND queue IS NULL) OR (status = 'interrupted' AND {left})"
    sql = f"SELECT id, epoch FROM runs WHERE status IN ('running', 'interrupted') AND ({states}) AND {its}"
    rows = database.query(f"{sql} ORDER BY number", values)
    owned = database.owned_among([run_id for run_id, _ in rows]) if rows else set()
    unowned = [row for row in rows if row[0] not in owned]
    # An owner may have ended its run between the two looks.
    unchanged = set(database.query(sql, values)) if unowned else set()
    return [row[0] for row in unowned if row in unchanged]
