"""Gives a stored run new values from where it goes on, as `resume --set` does."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from engine.data.stored import File
from engine.data.values import Value, to_json, to_value
from engine.errors import Cause, InputError, UsageError, suggest
from engine.project.model.definition import Definition
from engine.project.model.inputs import bind_inputs
from engine.runtime.journal.in_doubt import excerpt
from engine.runtime.journal.rewind import may_have_happened
from engine.runtime.journal.strand import Amendment
from engine.runtime.runs.assembly import History
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.rehearsal import Rehearsal
from engine.runtime.runs.start import Plan
from engine.store.codec import storable
from engine.store.database import Database
from engine.store.records import EffectRecord, Entry, RunRecord, Wait
from engine.store.tables.runs import read_outcome
from engine.store.tables.writer import RunWriter


def checked_values(
    definition: Definition, operation: str, given: Mapping[str, object], as_file: Callable[[object], File]
) -> dict[str, Value]:
    """Inputs, variables and declared globals, under the names that the project spells. Raises UsageError."""
    declared = definition.operations[operation].inputs
    spellings = {name.lower(): str(name) for name in (*definition.globals, *definition.variables, *declared)}
    values = {}
    for name, raw in given.items():
        if name.lower() not in spellings:
            hint = suggest(name, spellings.values()) or '; declare it under "globals", and add --latest'
            raise UsageError(f'"{name}" is no input of "{operation}", no variable and no declared global{hint}')
        try:
            values[spellings[name.lower()]] = to_value(raw, as_file)
        except ValueError as error:
            raise InputError(f'the value for "{name}" cannot be used: {error}', [f"{name}: {error}"], [name]) from None
    inputs, faults = bind_inputs({name: one for name, one in declared.items() if name in values}, values)
    if faults:
        names = [fault.input_name for fault in faults]
        raise InputError(f'the inputs of "{operation}" are wrong: {"; ".join(faults)}', list(faults), names)
    for name in values.keys() & secrets_of(definition, values).values.keys():
        advice = "Give it to a new run, or through an environment variable"
        raise UsageError(f'"{name}" would be a secret that the run did not begin with, and none is stored. {advice}')
    return values | {name: to_value(value) for name, value in inputs.items() if values[name] is not None}


def new_amendment(values: Mapping[str, Value], id: str | None = None) -> Amendment:
    return Amendment(id=id or os.urandom(6).hex(), values=dict(values), points={}, branches={})


def amend(
    database: Database, run: RunRecord, plan: Plan, history: History, new: Amendment | None, *, retry: bool
) -> Plan:
    """The plan with the `new` amendment. All that the run does from now on has that, and the earlier ones too.

    An earlier one's points have to move if a resume has gone back past them, or if edited files no longer have them.
    """
    amendments = [*plan.start.amendments, *([new] if new else [])]
    ending = read_outcome(database, run) if retry else {}
    causes = [Cause(*cause) for cause in ending.get("causes") or ()]
    # An idempotent write that may have happened is sent again under the key that it had.
    pinned = () if new else [(one.strand, one.slot) for one in history.effects if _is_unsettled(one)]
    rehearsal = Rehearsal(plan, history, [cause.strand for cause in causes], causes, pinned)
    rehearsal.run(database, run)
    amendments = [rehearsal.anchored(amendment, index) for index, amendment in enumerate(amendments)]
    if new and not amendments[-1]["points"]:
        rehearsal.add_point(amendments[-1], "", rehearsal.latest(""))
    return plan._replace(start=plan.start._replace(amendments=amendments))


def _is_unsettled(effect: EffectRecord) -> bool:
    is_idempotent = effect.state == "discarded" and effect.repeatable and effect.writes
    return bool(is_idempotent and may_have_happened(effect))


def release_started(
    effects: Iterable[EffectRecord], questions: Sequence[Wait]
) -> tuple[list[EffectRecord], list[Wait]]:
    """Takes the effects that were under way out of their slots, since new values may change their requests.

    A write that is not repeatable is set aside, so that it still becomes a question. A timer or a wait for an event
    stays as it began. Gives the rows that have changed.
    """
    asked, released, withdrawn = {question.id: question for question in questions}, [], []
    for effect in effects:
        question = asked.get(effect.question or "")
        # With an outcome, it is a question about another request, which was made and which only this record knows of.
        is_settled = question and (question.answer or not question.is_question)
        if effect.state == "started" and effect.outcome is None and not is_settled:
            effect.state, effect.question = "discarded" if effect.repeatable else "set_aside", None
            released.append(effect)
            withdrawn += [question._replace(answer="withdrawn", answered=time.time())] if question else []
    return released, withdrawn


def record(writer: RunWriter, plan: Plan, history: History, new: Amendment, withdrawn: Sequence[Wait]) -> History:
    """Logs the amendment and withdraws the questions, with the run's next commit. Gives the history with both."""
    notes = [note(plan, history.entries, "Resumed", new["values"])] if history.entries else []
    for entry in notes:
        writer.save_entry(entry)
    for question in withdrawn:
        writer.save_wait(question)
    questions = {question.id: question for question in (*history.waits, *withdrawn)}
    return History(history.effects, list(questions.values()), [*history.entries, *notes])


def note(plan: Plan, entries: Sequence[Entry], text: str, values: Mapping[str, Value], level: str = "info") -> Entry:
    """A message for the log's first operation. It names the values, with their secrets and tokens masked."""
    plan.start.show_data_to(plan.secrets)
    shown = ", ".join(
        f"{name} = {excerpt(to_json(plan.secrets.mask(one)), plan.secrets)}" for name, one in values.items()
    )
    text = storable(f"{text}, with {shown}" if shown else text)
    return Entry(entries[-1].id + 1, entries[0].id, "", "message", level, "", time.time(), None, text, detail={})
