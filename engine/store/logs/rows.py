"""Turns a run's stored rows into those of `logs --json`, and adds what can be worked out from them."""

from __future__ import annotations

from engine.data.prices import added_up, with_cost
from engine.data.values import Json, Value
from engine.errors import UsageError
from engine.store.logs.attempts import Attempt, is_wait
from engine.store.logs.exchanges import Exchange, reading, times
from engine.store.logs.previews import cut_keys
from engine.store.records import UNFINISHED, Entry, RunRecord
from engine.store.secrets.secrets import Secrets


class Rows:
    """`attempts` is what `read_attempts` gives. `tokens` masks what the run is known to have received."""

    def __init__(
        self, run: RunRecord, entries: list[Entry], attempts: dict[int, list[Attempt]], tokens: Secrets
    ) -> None:
        self.operations: list[Json] = []
        self.by_id: dict[int | None, Json] = {}
        self.totals: Json = {}
        self._sums: dict[int | None, Json] = {}
        self.tokens = tokens
        # By row: its stored form, the operation that it belongs to, and the tool calls that it is or is inside of.
        self.entries: dict[int | None, Entry] = {}
        self.owners: dict[int | None, Json] = {}
        self._calls: dict[int | None, tuple[Json, ...]] = {}
        self._run = run
        # By loop and strand, the item of the latest step.
        self._items: dict[tuple[int | None, str], Value] = {}
        every = [attempt for series in attempts.values() for attempt in series]
        self._attempt_of = {effect: attempt for attempt in every for effect in attempt.effects}
        # The early attempts take the places of their waits, and the others follow the last wait.
        placed = {attempt.entry.id: attempt.entry for attempt in every}
        for entry in entries:
            with reading(run, entry.id, "entries"):
                if entry.id in attempts:
                    for attempt in attempts[entry.id]:
                        if attempt.entry.id not in self.by_id:
                            self._add(attempt.entry)
                else:
                    self._add(placed.get(entry.id, entry) if is_wait(entry) else entry)

    def _add(self, entry: Entry) -> None:
        self.entries[entry.id] = entry
        owner = self.owners.get(entry.parent)
        within = entry.parent if owner and entry.parent != owner["id"] else None
        if entry.type == "message" and owner:
            owner["messages"].append(entry.text)
            message = {"id": entry.id, "level": entry.name, "text": entry.text}
            self.by_id[entry.parent].setdefault("log", []).append(message)
            return
        status = _status(entry, self._run)
        row: Json = {"id": entry.id, "parent": within, "name": entry.name, "status": status, "error": entry.text}
        row = self.by_id[entry.id] = row | times(entry.started, entry.ended) | entry.detail
        if tool := row.pop("not_run", None):
            row |= {"name": f"tool {tool}", "status": "not_run", "role": "tool", "tool": tool}
        if cut := cut_keys(entry):
            row["cut"] = cut
        self._add_item(entry, row)
        self._add_totals(entry, row)
        if entry.type == "operation":
            self.owners[entry.id] = row
            row |= {"parent": owner and owner["id"], "step": within, "messages": [], "steps": []}
            self.operations.append(row)
        elif owner:
            self.owners[entry.id] = owner
            owner["steps"].append(row)

    def _add_item(self, entry: Entry, row: Json) -> None:
        """Only the first step of a pass stores its item. See `RunLog.begin_pass`."""
        item, place = None, (entry.parent, entry.strand)
        if entry.type == "step":
            if "item" in row:
                self._items[place] = row.pop("item")
            item = self._items.get(place)
        if item := item or self.by_id.get(entry.parent, {}).get("item"):
            row.setdefault("item", item)

    def _add_totals(self, entry: Entry, row: Json) -> None:
        """A tool call has the totals of the agents inside it."""
        calls = self._calls.get(entry.parent, ())
        if entry.detail.get("totals"):
            totals = with_cost(entry.detail, entry.started)
            self.totals = self._add_to(None, totals)
            for one in (row, *calls):
                one["totals"] = self._add_to(one["id"], totals)
        if calls := (*calls, row) if row.get("role") == "tool" else calls:
            self._calls[entry.id] = calls

    def _add_to(self, row: int | None, totals: Json) -> Json:
        """Gives the sums, without a cost that is not known."""
        sums = self._sums[row] = added_up(self._sums.get(row, {}), totals)
        return {name: number for name, number in sums.items() if number is not None}

    def add_effect(self, entry: int, effect: Exchange) -> None:
        """A step keeps the requests of all its attempts. An attempt's own row has only the wait after it."""
        if attempt := self._attempt_of.get(effect.id):
            effect.attempt, effect.attempt_row = attempt.number, attempt.entry.id
            entry = entry if entry == attempt.entry.parent else attempt.entry.id
        self.by_id.get(entry, {}).setdefault("effects", []).append(effect)

    def effects_of(self, row: int) -> list[Exchange]:
        """For an attempt, these are also the requests that it made for its step."""
        own = self.by_id.get(row, {}).get("effects", [])
        if self.by_id.get(row, {}).get("role") != "attempt":
            return own  # type: ignore[no-any-return]
        made = self.by_id[self.entries[row].parent].get("effects", [])
        return [one for one in made if one.attempt_row == row] + own  # type: ignore[no-any-return]

    def find(self, row: int) -> Json:
        if row in self.by_id:
            return self.by_id[row]
        nearest = min(filter(None, self.by_id), key=lambda known: abs(known - row), default=None)
        hint = f'; the nearest is {nearest} ("{self.by_id[nearest]["name"]}")' if nearest else ""
        raise UsageError(f"the run {self._run.id} has no row {row}{hint}")


def _status(entry: Entry, run: RunRecord) -> str:
    """A row that was unfinished when the run's owner stopped takes its status from the run."""
    if entry.status not in UNFINISHED or run.status == "running":
        return entry.status
    if run.status == "cancelled" or run.status == entry.status:
        return run.status
    return "interrupted"
