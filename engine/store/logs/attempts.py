"""Works out the attempts of each step or model call that was tried again.

The log stores only a row for each wait between two attempts, and a resume that goes back to the first attempt uses
those rows again. The journal keeps every request and wait in order, so the attempts are read from there.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from engine.store.database import Database
from engine.store.logs.exchanges import Exchanges, reading
from engine.store.records import Entry, RunRecord

# An attempt that has no stored row has a multiple of this in its id, so that no later row of a live run can get it.
DERIVED_IDS = 1_000_000_000
# A replay finds a row by its name, so this name is part of the stored format.
_WAIT = re.compile(r"attempt (\d+) of (\d+)")


class _Effect(NamedTuple):
    id: int
    entry: int
    strand: str
    slot: int
    started: float
    ended: float | None


class Attempt:
    """`entry` is its row, and `effects` are those that it made itself and not through the steps inside it."""

    def __init__(self, step: Entry, number: int, started: float) -> None:
        self.number = number
        self.entry = Entry(0, step.id, step.strand, "section", "", "error", started, None, None, detail={})
        self.effects: list[int] = []
        # The latest effect, whichever row made it.
        self.last: _Effect | None = None


def read_attempts(
    database: Database, run: RunRecord, entries: list[Entry], exchanges: Exchanges
) -> dict[int, list[Attempt]]:
    """The attempts of each step that took several, by the id of the last row that the log stores for their waits."""
    waits: dict[int | None, dict[int, Entry]] = {}
    for entry in filter(is_wait, entries):
        waits.setdefault(entry.parent, {})[entry.id] = entry
    if not waits:
        return {}
    by_id, children = {entry.id: entry for entry in entries}, dict[int | None, list[Entry]]()
    # For each row, the steps with attempts that it is, or is inside of.
    around: dict[int | None, tuple[int, ...]] = {}
    for entry in entries:
        around[entry.id] = around.get(entry.parent, ()) + ((entry.id,) if entry.id in waits else ())
        if entry.parent in waits:
            children.setdefault(entry.parent, []).append(entry)
    effects: dict[int, list[_Effect]] = {step: [] for step in waits if step in by_id}
    sql = f"SELECT {', '.join(_Effect._fields)} FROM effects WHERE run = ? ORDER BY id"
    for effect in map(_Effect._make, database.query(sql, (run.number,))):
        for step in around.get(effect.entry, ()):
            if effect.strand == by_id[step].strand:
                effects[step].append(effect)
    found = {}
    for step, made in effects.items():
        with reading(run, step, "entries"):
            found[max(waits[step])] = _Series(by_id[step], waits[step], exchanges.failure).read(made, children[step])
    return found


def rows_with_attempts(database: Database, run: RunRecord, row: int) -> set[int]:
    """If a row is an attempt or has any, the stored rows that their effects belong to."""
    sql = "SELECT id, parent FROM entries WHERE run = ? AND type = 'section' AND SUBSTR(name, 1, 8) = 'attempt '"
    steps = {one[0]: one[1] for one in database.query(sql, (run.number,))}
    step = steps.get(row % DERIVED_IDS, row)
    return {one for pair in steps.items() if pair[1] == step for one in pair}


def is_wait(entry: Entry) -> bool:
    return entry.type == "section" and "failure" in entry.detail and bool(_WAIT.fullmatch(entry.name))


def wait_before(number: int, step: int, entries: Iterable[Entry]) -> Entry | None:
    """The stored row of the wait before a step's attempt. The first attempt has none."""
    waits = (one for one in entries if one.parent == step and is_wait(one))
    return next((one for one in waits if _numbers(one)[0] == number - 1), None)


def _numbers(wait: Entry) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", wait.name)]


class _Series:
    def __init__(self, step: Entry, waits: dict[int, Entry], failure: Callable[[int], str | None]) -> None:
        self._step = step
        self._failure = failure
        self._waits = waits
        self._unused = dict(waits)
        self._ended: list[Attempt] = []
        self._current = Attempt(step, 1, step.started)

    def read(self, effects: list[_Effect], children: list[Entry]) -> list[Attempt]:
        sleeps, has_begun = list[_Effect](), True
        for effect in effects:
            if sleeps and effect.slot <= sleeps[-1].slot:
                sleeps = [sleep for sleep in sleeps if sleep.slot < effect.slot]
                self._go_back(_numbers(self._waits[sleeps[-1].entry])[0] + 1 if sleeps else 1, effect)
            if wait := self._waits.get(effect.entry):
                sleeps.append(effect)
                self._wait(wait, effect)
                has_begun = bool(effect.ended) and wait.status == "success"
            else:
                has_begun, self._current.last = True, effect
                self._current.effects += [effect.id] if effect.entry == self._step.id else []
        # A time-out or a request to stop may come between a wait's row and its sleep.
        for wait in list(self._unused.values()):
            self._wait(wait, None)
            has_begun = False
        if has_begun:
            self._end_as_the_step(children)
        return self._named()

    def _wait(self, wait: Entry, sleep: _Effect | None) -> None:
        number, is_first_use = _numbers(wait)[0], self._unused.pop(wait.id, None) is not None
        if number < self._current.number and (last := self._current.last):
            # A model's reply may take several requests, and each has attempts of its own.
            self._current.effects.pop()
            self._end("success", None, last.started)
            self._current = Attempt(self._step, number, last.started)
            self._current.effects, self._current.last = [last.id], last
        ended = wait.started if is_first_use or sleep is None else sleep.started
        attempt, failure = self._current, None if is_first_use else self._last_failure()
        self._end("error", failure or wait.detail["failure"], ended)
        if is_first_use:
            attempt.entry.id, attempt.entry.detail = wait.id, {"delay": wait.detail["delay"]}
        elif sleep and sleep.ended:
            attempt.entry.detail = {"delay": round(sleep.ended - sleep.started, 3)}
        attempt.effects += [sleep.id] if sleep else []
        self._current = Attempt(self._step, number + 1, (sleep and sleep.ended) or ended)

    def _go_back(self, number: int, effect: _Effect) -> None:
        """The run failed, and a resume took it back to an earlier attempt."""
        if last := self._current.last:
            self._end("error", self._last_failure(), last.ended)
        self._current = Attempt(self._step, number, effect.started)

    def _end_as_the_step(self, children: list[Entry]) -> None:
        step, last = self._step, self._current.last
        # The row of a step that has handled its failure keeps the error.
        if not step.text:
            self._end(step.status, None, step.ended)
            return
        # The step's error may also be that of its handler, or say more than the attempt's.
        own = self._failure(self._current.effects[-1]) if self._current.effects else None
        if own and (own in step.text or any(child.text == step.text for child in children)):
            self._end("error", own, last.ended if last and last.entry == step.id else step.ended)
        else:
            self._end("error", step.text, step.ended)

    def _last_failure(self) -> str | None:
        return self._failure(self._current.last.id) if self._current.last else None

    def _end(self, status: str, error: str | None, ended: float | None) -> None:
        entry = self._current.entry
        entry.status, entry.text, entry.ended = status, error, ended
        self._ended.append(self._current)

    def _named(self) -> list[Attempt]:
        first = self._waits[min(self._waits)]
        for place, attempt in enumerate(self._ended, 1):
            entry = attempt.entry
            entry.id = entry.id or place * DERIVED_IDS + first.id
            entry.name = f"attempt {attempt.number} of {max(_numbers(first)[1], attempt.number)}"
            entry.detail = {"role": "attempt", "attempt": attempt.number} | entry.detail
        return self._ended
