"""Finds the step that a row of a run's log stands for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NoReturn

from engine.data.values import Value
from engine.errors import UsageError
from engine.spelling import names_of
from engine.store.records import UNFINISHED, Entry, RunRecord

# An attempt that has no stored row has the id of a stored one, plus a multiple of this.
_DERIVED_IDS = 1_000_000_000
_LISTED = 10


class Rows:
    """A copy of the stored log, which a replay does not change."""

    def __init__(self, run: RunRecord, entries: Sequence[Entry]) -> None:
        self._run = run
        self.by_id = {one.id: _copy(one) for one in entries}
        self.steps = [one for one in self.by_id.values() if one.type == "step"]
        # For each step, the one before it in the same list of steps.
        self.step_before: dict[int, int | None] = {}
        latest: dict[tuple[int | None, str], int] = {}
        for step in self.steps:
            self.step_before[step.id] = latest.get((step.parent, step.strand))
            latest[step.parent, step.strand] = step.id

    def _around(self, entry: Entry) -> Iterator[Entry]:
        """The rows that hold this one, from the inside out."""
        while outer := self.by_id.get(entry.parent or 0):
            yield (entry := outer)

    def step_around(self, row: int) -> int | None:
        outer = self.by_id.get(self.by_id[row].parent or 0)
        if outer is None:
            return None
        return outer.id if outer.type == "step" else self.step_around(outer.id)

    def describe(self, row: int) -> dict[str, Value]:
        step = self.by_id[row]
        operation = next((one.name for one in self._around(step) if one.type == "operation"), self._run.operation)
        place = {"file": step.detail.get("file"), "line": step.detail.get("line")}
        return {"row": row, "operation": operation, "step": step.name} | place

    def step_for(self, row: int) -> int | None:
        """For an operation or a tool call its first step, and for any other row the step around it.

        None stands for the end of a run that has no step.
        """
        entry = self.by_id.get(row % _DERIVED_IDS) if row > 0 else None
        if entry is None:
            nearest = min(self.steps, key=lambda step: abs(step.id - row), default=None)
            hint = f'; the nearest step is row {nearest.id} ("{nearest.name}")' if nearest else ""
            raise UsageError(f"the run {self._run.id} has no row {row}{hint}")
        if entry.type == "message":
            entry = self.by_id[entry.parent or 0]
        if entry.type == "operation" or entry.detail.get("role") == "tool":
            first = next((step.id for step in self.steps if entry in self._around(step)), None)
            return first or self.step_around(entry.id)
        return entry.id if entry.type == "step" else self.step_around(entry.id)

    def refuse_name(self, name: str) -> NoReturn:
        """A step may run many times, so its name is not enough."""
        nearest = names_of(tuple(step.name for step in self.steps)).closest(name)
        ids = [str(step.id) for step in self.steps if step.name == nearest]
        rows = f"rows {', '.join(ids[:_LISTED])}{', …' * (len(ids) > _LISTED)}" if ids[1:] else f"row {''.join(ids)}"
        hint = f'; the step "{nearest}" has {rows}' if ids else ""
        raise UsageError(f"a row is the number that `studiolo logs {self._run.id} --full` shows beside a step{hint}")

    def default_step(self, outcome: dict[str, Value]) -> int | None:
        """The innermost step that failed the run, or at which it waits or stopped. `outcome` is the stored one."""
        if self._run.status == "error":
            return self._failed_step(outcome)
        if self._run.status == "success":
            return None
        stopped = self._innermost([step for step in self.steps if step.status in (*UNFINISHED, "cancelled")])
        waiting = [step for step in stopped if step.status == "waiting"]
        first = min(waiting or stopped, key=lambda step: (len(step.strand), step.strand), default=None)
        return first.id if first else None

    def _failed_step(self, outcome: dict[str, Value]) -> int | None:
        """Without a stored row, it is the last failure in the error's operation that no step around it has handled."""
        if (row := outcome.get("row")) in self.by_id:
            return row if self.by_id[row].type == "step" else self.step_around(row)
        operation, strands = (outcome.get("error") or {}).get("operation"), outcome.get("causes") or [[""]]
        failed = [step for step in self.steps if step.status == "error"]
        own = [step for step in failed if self.describe(step.id)["operation"] == operation] or failed
        causes = [
            step for step in own if all(one.status == "error" for one in self._around(step) if one.type == "step")
        ] or own

        def rank(step: Entry) -> tuple[bool, float, int]:
            return step.strand == strands[0][0], step.ended or 0, step.id

        return max(self._innermost(causes), key=rank).id if causes else None

    def _innermost(self, steps: list[Entry]) -> list[Entry]:
        outer = {one for step in steps for one in self._around(step)}
        return [step for step in steps if step not in outer]


def _copy(entry: Entry) -> Entry:
    columns = entry.id, entry.parent, entry.strand, entry.type, entry.name, entry.status, entry.started, entry.ended
    return Entry(*columns, entry.text, detail=entry.detail)
