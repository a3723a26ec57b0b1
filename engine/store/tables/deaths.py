"""Finds runs whose owner has died, and counts those deaths, because a run may be what kills its process.

A death counts against each run that the process held. The count restarts if a run has got further since the last one.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from engine.store.database import Database
from engine.store.tables.homes import Scope

# After this many deaths, a run is resumed apart from other suspects, to find out which of them is the cause.
SUSPECT_DEATHS = 2
# The deaths after which a run is set aside: if the process held only this run, and if it held others too.
_MOST_DEATHS_ALONE = 3
_MOST_DEATHS_WITH_OTHERS = 5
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
    """Also counts an uncounted death of the run's owner. Call it before a takeover, which removes the evidence."""
    sql = f"SELECT number, deaths, set_aside, {_UNCOUNTED} FROM runs WHERE id = ?"
    rows = database.query(sql, (run_id,))
    if rows and rows[0][3] and (held := database.held_by_dead_owner(run_id)):
        _count(database, run_id, held)
        rows = database.query(sql, (run_id,))
    return Standing(rows[0][0], rows[0][1], bool(rows[0][2])) if rows else Standing()


def _count(database: Database, run_id: str, held: list[str]) -> None:
    sql = f"SELECT id, epoch, deaths, progress, ({_PROGRESS}) FROM runs WHERE id = ? AND {_UNCOUNTED}"
    rows = [row for one in sorted(held) for row in database.query(sql, (one,))]
    # Asked again, because an epoch that was just read could belong to a new owner.
    still_held = set(database.held_by_dead_owner(run_id))
    rows = [row for row in rows if row[0] in still_held]
    most, changes = _MOST_DEATHS_WITH_OTHERS if rows[1:] else _MOST_DEATHS_ALONE, []
    for one, epoch, deaths, before, progress in rows:
        count = 1 if progress > before else deaths + 1
        changes.append((count, progress, int(count >= most), one, epoch))
    with database.transaction() as statements:
        statements.executemany(
            "UPDATE runs SET deaths = ?, progress = ?, set_aside = ?, counted_epoch = epoch"
            f" WHERE id = ? AND epoch = ? AND {_UNCOUNTED}",
            changes,
        )


def excuse(database: Database, run_ids: Iterable[str]) -> None:
    """For an owner that was told to stop: its end does not count against these runs, and a server may resume them."""
    if rows := [(run_id,) for run_id in sorted(run_ids)]:
        with database.transaction() as statements:
            statements.executemany("UPDATE runs SET counted_epoch = epoch WHERE id = ?", rows)


def left_behind(database: Database, scope: Scope | None, *, also_stopped: bool) -> list[str]:
    """The ids of interrupted runs, oldest first. `also_stopped` adds those that a person or a worker has stopped."""
    its, values = scope.condition() if scope else ("TRUE", [])
    left = "TRUE" if also_stopped else "queue IS NULL AND counted_epoch = epoch"
    states = f"(status = 'running' AND queue IS NULL) OR (status = 'interrupted' AND {left})"
    sql = f"SELECT id, epoch FROM runs WHERE status IN ('running', 'interrupted') AND ({states}) AND {its}"
    rows = database.query(f"{sql} ORDER BY number", values)
    owned = database.owned_among([run_id for run_id, _ in rows]) if rows else set()
    if owned:
        owned |= _dying_with(database, owned, [run_id for run_id, _ in rows if run_id not in owned])
    unowned = [row for row in rows if row[0] not in owned]
    # An owner may have ended its run between the two queries.
    unchanged = set(database.query(sql, values)) if unowned else set()
    return [row[0] for row in unowned if row in unchanged]


def _dying_with(database: Database, owned: set[str], unowned: list[str]) -> set[str]:
    """The runs of a dead process that still seems to own others, because its leases end at slightly different times.

    They wait for those, because a server can tell which run kills it only if it ranks them all together.
    """
    seen, dying = set[str](), set[str]()
    for run_id in unowned:
        if run_id not in seen:
            held = set(database.held_by_dead_owner(run_id))
            seen |= held
            if held & owned:
                dying |= held
    return dying
