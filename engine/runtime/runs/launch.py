"""Makes this process the owner of a new run or of a stored one, and puts together what it needs to work."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from engine.data.values import Value
from engine.runtime import tracing
from engine.runtime.journal.clock import Clock
from engine.runtime.journal.journal import Journal
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.threads import Threads
from engine.runtime.journal.world import World
from engine.runtime.log import Observer, RunLog
from engine.runtime.runs.execution import Execution
from engine.runtime.runs.homes import home_of
from engine.store.logs.logs import read_entries
from engine.store.tables import runs
from engine.store.tables.writer import RunWriter

if TYPE_CHECKING:
    from engine.project.model.definition import Definition
    from engine.runtime.connections import Connections
    from engine.runtime.runs.reload import Reloaded
    from engine.runtime.runs.start import Start
    from engine.store.database import Database
    from engine.store.records import Question, RunRecord
    from engine.store.secrets.secrets import Secrets


def begin(
    database: Database,
    connections: Connections,
    definition: Definition,
    start: Start,
    secrets: Secrets,
    snapshot: runs.Snapshot,
    *,
    event: str | None = None,
    observer: Observer | None = None,
    handed_down: Mapping[str, object] | None = None,
) -> Execution:
    stored = start.stored(secrets)
    home = home_of(definition).path
    record, ownership = runs.create_run(database, definition.name, start.operation, snapshot, stored, event, home=home)
    writer = RunWriter(database, record, ownership)
    observer = _traced(observer, record)
    journal, log = Journal(writer, secrets, (), ()), RunLog(writer, secrets, observer, ())
    state = RunState(
        definition,
        home_of(definition),
        writer,
        secrets,
        journal,
        log,
        observer,
        connections,
        World(),
        Clock(writer, journal, definition.limits),
        Threads(),
    )
    return Execution(state, start, handed_down or {}, None)


def reopen(
    database: Database,
    connections: Connections,
    found: RunRecord,
    answers: Sequence[Question],
    *,
    latest: bool,
    force: bool,
    given: Mapping[str, Value],
    observer: Observer | None,
) -> Execution:
    from engine.runtime.runs.reload import reload

    loaded = reload(database, found, latest=latest, given=given)
    retry = found.status == "error"
    return take_over(database, connections, found, loaded, answers, retry=retry, force=force, observer=observer)


def take_over(
    database: Database,
    connections: Connections,
    found: RunRecord,
    loaded: Reloaded,
    answers: Sequence[Question],
    *,
    retry: bool,
    force: bool,
    observer: Observer | None = None,
    handed_down: Mapping[str, object] | None = None,
    queue: str | None = None,
) -> Execution:
    """`retry` goes back to the failure that ended the run. `queue` is for a worker to give."""
    from engine.runtime.runs.reload import rewind_failure

    definition, start, secrets, new_snapshot = loaded
    # Only an owner changes these, and the claim below fails if there has been one since `found` was read.
    effects = runs.read_effects(database, found)
    changed = rewind_failure(database, found, effects, force) if retry else []
    answers = [runs.without_secrets(answer, secrets) for answer in answers]
    record, ownership = runs.claim_run(database, found, answers, queue)
    try:
        writer, observer = RunWriter(database, record, ownership), _traced(observer, record)
        writer.defers_rows, writer.new_snapshot = bool(effects), new_snapshot
        if retry or new_snapshot:
            start = start.completed(definition)
            writer.new_start = start.stored(secrets)
        for effect in changed:
            writer.save_effect(effect)
        journal = Journal(writer, secrets, effects, runs.read_questions(database, record))
        log = RunLog(writer, secrets, observer, read_entries(database, record))
        state = RunState(
            definition,
            home_of(definition),
            writer,
            secrets,
            journal,
            log,
            observer,
            connections,
            World(),
            Clock(writer, journal, definition.limits),
            Threads(),
        )
        return Execution(state, start, handed_down or {}, found, answers)
    except BaseException:
        ownership.release()
        raise


def _traced(observer: Observer | None, run: RunRecord) -> Observer:
    observer = observer or Observer()
    if not tracing.is_requested():
        return observer
    return tracing.traced(observer, run_id=run.id, project=run.project, operation=run.operation)
