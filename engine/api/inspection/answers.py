"""What `Store.inspect` gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from engine.api.inspection.evaluation import compile_to_evaluate, evaluate
from engine.api.inspection.looking import Look, looking
from engine.api.inspection.moments import Moment, MomentFinder
from engine.api.inspection.watching import Watcher
from engine.data.values import Json, Value
from engine.errors import UsageError, suggest
from engine.script.program import Script
from engine.store.database import Database
from engine.store.records import RunRecord
from engine.store.tables.runs import read_outcome

Choose = Callable[[Look], int | None]


def inspect(
    database: Database, run: RunRecord, row: int | None, text: str | None, watch: str | None, given: Mapping[str, Value]
) -> Json:
    if text is not None and watch is not None:
        raise UsageError("either evaluate a script or watch a variable, not both")

    def chosen(look: Look) -> int | None:
        if row is not None:
            return look.rows.step_for(row) if type(row) is int else look.rows.refuse_name(str(row))
        if watch is not None:
            return None
        return look.rows.default_step(read_outcome(database, run))

    if watch is not None:
        return _changes(database, run, chosen, watch.strip().removeprefix("$"), given)
    script = None if text is None else compile_to_evaluate(text)
    find = partial(MomentFinder, to_its_end=script is None)
    with looking(database, run, partial(find, chosen), given) as finder:
        look = finder.look
        if finder.moment or (finder.row is None and not look.departure):
            return _answer(finder, script)
        if row is not None or not look.departure or look.last_row is None:
            raise _not_reached(look, finder.row)
    # The last step that can be replayed is the nearest to the one that was meant.
    with looking(database, run, partial(MomentFinder, lambda _: look.last_row, to_its_end=False), given) as finder:
        answer = _answer(finder, script)
    answer["notes"].append(f"The replay ends at this step: {look.departure}.")
    return answer


def _answer(finder: MomentFinder, script: Script | None) -> Json:
    look, row = finder.look, finder.row
    moment = finder.moment or Moment(look, look.last_frame)
    operation = look.last_frame.operation.name if look.last_frame else look.run.operation
    end = {"row": None, "operation": operation, "step": None, "file": None, "line": None}
    answer = {"run": look.run.id} | (look.rows.describe(row) if row else end)
    if script:
        evaluated = evaluate(script, moment, look, row)
        return answer | evaluated | {"notes": _notes(look) + evaluated["notes"]}
    answer |= {"globals": moment.globals, "source": moment.source} | ({"item": moment.item[0]} if moment.item else {})
    notes = _notes(look) + [f"${name} is not known: {_NO_VALUE}." for name in moment.unknown]
    notes += [f"Source is not known: {_NO_VALUE}."] * bool(moment.source_gap)
    if look.wanted:
        notes.append(f"What this step changed is not shown, because {look.refusal()}.")
    return answer | ({"changed": finder.changed or {}} if row else {}) | {"notes": notes}


_NO_VALUE = "its write was marked as already done without a value"


def _changes(database: Database, run: RunRecord, choose: Choose, name: str, given: Mapping[str, Value]) -> Json:
    with looking(database, run, partial(Watcher, name, choose), given) as watcher:
        look = watcher.look
        if watcher.row and not watcher.has_reached_row:
            raise _not_reached(look, watcher.row)
        watcher.begin(look.variables)
        if not watcher.was_ever_set:
            raise UsageError(f'the run {run.id} has no variable "{name}"{suggest(name, sorted(watcher.names))}')
        notes = _notes(look) + [f"The replay ends at row {look.last_row}: {look.departure}."] * bool(look.departure)
        initial = {"initial": watcher.initial[0]} if watcher.initial else {}
        about = {"run": run.id, "row": watcher.row, "name": name}
        return about | initial | {"changes": watcher.changes, "notes": notes}


def _notes(look: Look) -> list[str]:
    if look.difference is None:
        return []
    reason = "as it does after some upgrades, so these values may not be those that the run had"
    return [f"From row {look.difference} on, the replay differs from the log, {reason}."]


def _not_reached(look: Look, row: int | None) -> UsageError:
    run, step = look.run.id, f'row {row} ("{look.rows.by_id[row].name}")' if row else "its end"
    if look.departure:
        last = f". The last step that can be shown is row {look.last_row}" if look.last_row else ""
        return UsageError(f"the run {run} cannot be replayed as far as {step}: {look.departure}{last}")
    reason = "a resume went back to before it, and took another way, so the journal no longer holds that moment"
    return UsageError(f"{step} is no longer on the path of the run {run}: {reason}")
