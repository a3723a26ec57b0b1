"""Puts a run together. A real run, a replay and a project test differ only in the parts that they pass in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from engine.limits import Limits
from engine.runtime.connections import Connections
from engine.runtime.interpreter.interpreter import StepHook
from engine.runtime.journal.clock import Clock
from engine.runtime.journal.journal import Journal
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.threads import Threads
from engine.runtime.journal.world import World
from engine.runtime.log import EarlierRows, Observer, RunLog
from engine.runtime.runs.homes import home_of
from engine.runtime.runs.local import LocalExecution
from engine.runtime.runs.start import Plan
from engine.store.records import EffectRecord, Entry, Wait
from engine.store.tables.writer import RunWriter

if TYPE_CHECKING:
    from engine.runtime.journal.amendments import Amendments


class History(NamedTuple):
    """The journal, the waits and the log that a run's earlier owners have stored."""

    effects: Sequence[EffectRecord] = ()
    waits: Sequence[Wait] = ()
    entries: Sequence[Entry] = ()


def assemble(
    writer: RunWriter,
    world: World,
    clock: Callable[[RunWriter, Journal, Limits], Clock],
    threads: Threads,
    plan: Plan,
    connections: Connections,
    observer: Observer,
    *,
    history: History = History(),  # noqa: B008
    handed_down: Mapping[str, object] | None = None,
    hook: StepHook | None = None,
    previews: bool = True,
    amendments: Amendments | None = None,
    earlier_rows: EarlierRows | None = None,
) -> LocalExecution:
    """`clock` makes the clock, which needs the journal that is built here. For `previews`, see `RunLog`.

    `amendments` takes the place of what applies those of the plan's start, and `earlier_rows` that of the history's
    entries.
    """
    if amendments is None and plan.start.amendments:
        from engine.runtime.journal.amendments import Amendments

        amendments = Amendments(plan.start.amendments)
    definition, secrets = plan.definition, plan.secrets
    journal = Journal(writer, secrets, history.effects, history.waits)
    journal.reworded = amendments.reworded if amendments else 0
    earlier_rows = earlier_rows or EarlierRows(history.entries, history.entries[-1].id if history.entries else 0)
    log = RunLog(writer, secrets, observer, earlier_rows, previews=previews)
    home, timing = home_of(definition), clock(writer, journal, definition.limits)
    parts = writer, secrets, journal, log, observer, connections, world, timing, threads, amendments
    state = RunState(definition, home, *parts)
    return LocalExecution(state, plan.start, handed_down or {}, hook)
