"""Makes this process the owner of a new run or of a stored one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from engine.data.values import Value
from engine.project.model.definition import Definition
from engine.runtime import tracing
from engine.runtime.connections import Connections
from engine.runtime.journal.clock import CancellingClock, Clock
from engine.runtime.journal.strand import Amendment
from engine.runtime.journal.threads import Threads
from engine.runtime.journal.world import World
from engine.runtime.log import EarlierRows, Observer
from engine.runtime.runs.assembly import History, assemble
from engine.runtime.runs.homes import home_of
from engine.runtime.runs.local import LocalExecution
from engine.runtime.runs.start import Plan, Start
from engine.store.database import Database, Ownership
from engine.store.logs.logs import each_entry, last_entry, read_entries
from engine.store.records import UNFINISHED, RunRecord, Undo, Wait, split_key
from engine.store.secrets.secrets import Secrets
from engine.store.tables import runs, waits
from engine.store.tables.writer import RunWriter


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
) -> LocalExecution:
    stored = start.stored(secrets)
    home = home_of(definition)
    record, ownership = runs.create_run(
        database, home.project, start.operation, snapshot, stored, event, home=home.path
    )
    writer, plan = RunWriter(database, record, ownership), Plan(definition, start, secrets)
    return _as_owner(writer, plan, connections, _traced(observer, record), History(), handed_down, is_new=True)


def begin_fork(
    database: Database,
    connections: Connections,
    record: RunRecord,
    ownership: Ownership,
    plan: Plan,
    observer: Observer | None,
) -> LocalExecution:
    """For a run that `create_fork` has just made."""
    try:
        writer, observer = RunWriter(database, record, ownership), _traced(observer, record)
        return _as_owner(writer, plan, connections, observer, _journal(database, record), None)
    except BaseException:
        ownership.release()
        raise


def reopen(
    database: Database,
    connections: Connections,
    found: RunRecord,
    answers: Sequence[Wait],
    *,
    latest: bool,
    force: bool,
    given: Mapping[str, Value],
    amendment: Amendment | None,
    observer: Observer | None,
) -> LocalExecution:
    from engine.runtime.runs.reload import reload

    plan = reload(database, found, latest=latest, given=given)
    retry = found.status not in UNFINISHED
    return take_over(
        database, connections, found, plan, answers, retry=retry, force=force, amendment=amendment, observer=observer
    )


def take_over(
    database: Database,
    connections: Connections,
    found: RunRecord,
    plan: Plan,
    answers: Sequence[Wait],
    *,
    retry: bool,
    force: bool,
    amendment: Amendment | None = None,
    observer: Observer | None = None,
    handed_down: Mapping[str, object] | None = None,
    queue: str | None = None,
) -> LocalExecution:
    """`retry` goes back to the failure that ended the run. `amendment` has new values. A worker names its `queue`."""
    from engine.runtime.runs.reload import rewind_failure

    # Only an owner changes these, and the claim below fails if there has been one since `found` was read.
    effects = runs.read_effects(database, found)
    changed = rewind_failure(database, found, effects, force) if retry else []
    answers = [waits.without_secrets(answer, plan.secrets) for answer in answers]
    withdrawn: list[Wait] = []
    known_late, plan = len(plan.start.late_secrets), plan.noting_late_secrets()
    if retry or plan.new_snapshot:
        plan = plan._replace(start=plan.start.completed(plan.definition))
    if amendment or (plan.start.amendments and (retry or plan.new_snapshot)):
        from engine.runtime.runs import amending

        history = History(effects, waits.read_waits(database, found), read_entries(database, found))
        if amendment:
            released, withdrawn = amending.release_started(effects, history.waits)
            changed += released
        plan = amending.amend(database, found, plan, history, amendment, retry=retry)
    record, ownership = runs.claim_run(database, found, answers, queue)
    try:
        writer, observer = RunWriter(database, record, ownership), _traced(observer, record)
        writer.defers_rows, writer.new_snapshot = bool(effects), plan.new_snapshot
        if retry or plan.new_snapshot or amendment:
            writer.new_start = plan.start.stored(plan.secrets)
        elif len(plan.start.late_secrets) > known_late:
            writer.new_start = plan.start.with_late_secrets(runs.read_start(database, found)[0])
        for effect in changed:
            writer.save_effect(effect)
        history = History(effects, waits.read_waits(database, record))
        if amendment:
            history = history._replace(entries=read_entries(database, record))
            history = amending.record(writer, plan, history, amendment, withdrawn)
        execution = _as_owner(writer, plan, connections, observer, history, handed_down)
        execution.taken_over = found, answers
        return execution
    except BaseException:
        ownership.release()
        raise


def _as_owner(
    writer: RunWriter,
    plan: Plan,
    connections: Connections,
    observer: Observer,
    history: History,
    handed_down: Mapping[str, object] | None,
    *,
    is_new: bool = False,
) -> LocalExecution:
    """Unless the `history` has the log, that is read from the store as the replay goes."""

    def again(writer: RunWriter) -> LocalExecution:
        stored = _journal(writer.database, writer.run)
        return _as_owner(writer, plan.for_another_replay(), connections, observer, stored, handed_down)

    clock = CancellingClock if writer.run.undo == Undo.CANCELLING else Clock
    parts = writer, World(), clock, Threads(), plan, connections, observer
    rows = None
    if not (is_new or history.entries):
        last = last_entry(writer.database, writer.run)
        rows = EarlierRows(each_entry(writer.database, writer.run, last), last)
    execution = assemble(*parts, history=history, handed_down=handed_down, earlier_rows=rows)
    execution.again = again
    return execution


def _journal(database: Database, run: RunRecord) -> History:
    return History(runs.read_effects(database, run), waits.read_waits(database, run))


def _traced(observer: Observer | None, run: RunRecord) -> Observer:
    observer = observer or Observer()
    if not tracing.is_requested():
        return observer
    return tracing.traced(observer, run_id=run.id, project=split_key(run.project)[0], operation=run.operation)
