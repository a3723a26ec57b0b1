"""The tokens and the cost of the stored runs' model calls."""

from __future__ import annotations

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from engine.api.backend import Backend, Location
from engine.data.prices import added_up, with_cost
from engine.errors import UsageError, suggest
from engine.store.codec import decode
from engine.store.database import Database

GROUPS = ("model", "operation", "day")
_NOTHING = {"input_tokens": 0, "output_tokens": 0, "cached_tokens": 0}
_RUNS_AT_A_TIME = 200


class _Round(NamedTuple):
    run: int
    operation: str
    started: float
    row: dict[str, Any]


def _rounds(database: Database, condition: str, values: list[Any], since: float = 0) -> Iterator[_Round]:
    """Without those that a fork has copied, which its parent has paid for."""
    numbers = [one for (one,) in database.query(f"SELECT number FROM runs WHERE {condition}", values)]
    for first in range(0, len(numbers), _RUNS_AT_A_TIME):
        sql = (
            "SELECT number, operation, entries.started, runs.started, detail FROM runs JOIN entries ON run = number"
            f" WHERE number IN ({', '.join(map(str, numbers[first : first + _RUNS_AT_A_TIME]))})"
            " AND (parent IS NULL OR (type = 'section' AND name LIKE ? AND entries.started >= ?))"
            " ORDER BY number, entries.id"
        )
        forks = set[int]()
        for run, operation, started, run_started, detail in database.query(sql, ("round %", since)):
            row = decode(detail) if detail else {}
            if "forked_from" in row:
                forks.add(run)
            # In another run, a worker's clock may merely be behind.
            if "totals" in row and not (run in forks and started < run_started):
                yield _Round(run, operation, started, row)


def tokens_of(backend: Backend, run_id: str) -> dict[str, int]:
    rounds = [one.row["totals"] for one in _rounds(backend.database, "id = ?", [run_id])]
    return {name: sum(totals.get(name, 0) for totals in rounds) for name in _NOTHING}


def usage(backend: Backend, by: str, days: float | None, project: Location | None) -> list[dict[str, Any]]:
    if by not in GROUPS:
        raise UsageError(f'usage cannot be grouped by "{by}"{suggest(by, GROUPS)}')
    scope, since = backend.scope(project), time.time() - days * 86_400 if days else 0
    its, values = scope.condition() if scope else ("TRUE", [])
    totals, runs = dict[str, dict[str, Any]](), dict[str, set[int]]()
    for one in _rounds(backend.database, f"{its} AND (ended IS NULL OR ended >= ?)", [*values, since], since):
        day = datetime.fromtimestamp(one.started).astimezone().date()
        name = str({"model": one.row.get("model"), "operation": one.operation, "day": day}[by])
        totals[name] = added_up(totals.get(name, _NOTHING), with_cost(one.row, one.started))
        runs.setdefault(name, set()).add(one.run)
    shown = (*_NOTHING, "cost")
    return [
        {"name": name, "runs": len(runs[name])} | {k: totals[name].get(k) for k in shown} for name in sorted(totals)
    ]
