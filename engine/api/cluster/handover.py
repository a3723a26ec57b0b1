"""Hands runs to the workers. It needs neither their secrets nor, after a run's start, the project's folder."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol

from engine.api.cluster.remote import RemoteExecution
from engine.api.cluster.schedules import save_schedules
from engine.errors import StoreError
from engine.project.model.definition import Definition
from engine.project.model.schedule import cron_lines
from engine.runtime.journal.strand import Amendment
from engine.runtime.log import Observer
from engine.runtime.runs import reload
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.homes import home_of
from engine.runtime.runs.start import Start
from engine.store.codec import encode
from engine.store.database import Database, Ownership, lease_seconds
from engine.store.records import UNFINISHED, RunRecord, Wait, split_key
from engine.store.secrets.secrets import Secrets
from engine.store.tables import runs, schedules, waits
from engine.store.tables.handovers import Note, hand_over, journal_mark, read_handover, take_back


class DispatchError(StoreError):
    """The dispatcher cannot be reached, or refuses."""


class Dispatcher(Protocol):
    """The plug-in that gets a worker to look at a run or a schedule. It sees only ids, and raises DispatchError."""

    # The queue for new runs and for schedules.
    queue: str

    def connect(self) -> object:
        """Also raises UsageError, for wrong settings."""

    def wake(self, run_id: str, queue: str, lease_seconds: float) -> None:
        """Have a worker look at the run, and another one if that is silent for `lease_seconds`."""

    def tell_cancelled(self, run_id: str) -> None:
        """Never raises."""

    def put_schedule(
        self, queue: str, schedule_id: str, lines: list[str], timezone: str, missed: datetime | None
    ) -> None:
        """Create or update a schedule. A new one also fires for the due time `missed`."""

    def delete_schedule(self, schedule_id: str) -> None: ...

    def close(self) -> None: ...


def queue_for(queue: str, environment: str | None) -> str:
    """Each environment has workers of its own, because a worker's secrets are those of its process."""
    return f"{queue}-{environment}" if environment else queue


class Workers:
    """The workers as a `Store` sees them. The executions that it gives are handed over already, and only wait."""

    def __init__(self, database: Database, dispatcher: Dispatcher) -> None:
        self._database = database
        self.dispatcher = dispatcher

    def begin(
        self,
        definition: Definition,
        start: Start,
        secrets: Secrets,
        snapshot: runs.Snapshot,
        *,
        event: str | None,
        observer: Observer | None,
        handed_down: Mapping[str, object] | None,
    ) -> RemoteExecution:
        _refuse_given_secrets(definition, secrets)
        self.dispatcher.connect()
        stored, caller = start.stored(secrets), (handed_down or {}).get("caller")
        home = home_of(definition)
        run, ownership = runs.create_run(
            self._database, home.project, start.operation, snapshot, stored, event, home=home.path
        )
        self._hand_over(
            run, ownership, queue_for(self.dispatcher.queue, home.environment), Note(has_caller=caller is not None)
        )
        return RemoteExecution(self._database, run, start.folder, observer, caller=caller)

    def begin_fork(
        self, parent: RunRecord, run: RunRecord, ownership: Ownership, folder: str, observer: Observer | None
    ) -> RemoteExecution:
        """For a run that `create_fork` has just made."""
        execution = RemoteExecution(self._database, run, folder, observer, is_new=False)
        self._hand_over(run, ownership, self._queue_of(parent), Note())
        return execution

    def reopen(
        self,
        found: RunRecord,
        answers: Sequence[Wait],
        *,
        latest: bool,
        force: bool,
        amendment: Amendment | None,
        observer: Observer | None,
    ) -> RemoteExecution:
        database = self._database
        start = reload.masked_start(database, found)
        todays = reload.todays_snapshot(start, runs.read_start(database, found)[1]) if latest else None
        note = Note(files=todays.files, version=todays.version) if todays else Note()
        if found.status not in UNFINISHED:
            effects = runs.read_effects(database, found)
            note = note._replace(retry=journal_mark(effects))
            # This only raises here if the run needs --force. The worker does the rewind that is stored.
            reload.rewind_failure(database, found, effects, force)
        secrets = reload.secrets_at_hand(start)
        answers = [waits.without_secrets(answer, secrets) for answer in answers]
        if amendment:
            note = note._replace(amendment=encode(amendment, secrets, sealed=True))
        self.dispatcher.connect()
        execution = RemoteExecution(database, found, start.folder, observer, is_new=False)
        queue = self._queue_of(found)
        self._hand_over(*runs.claim_run(database, found, answers), queue, note)
        return execution

    def _queue_of(self, run: RunRecord) -> str:
        """The workers of another queue may have other secrets or code, so a run and its forks stay with its queue."""
        handover = read_handover(self._database, run.id)
        return (handover and handover.queue) or queue_for(self.dispatcher.queue, split_key(run.project)[1])

    def rejoin(self, found: RunRecord, observer: Observer | None) -> RemoteExecution | None:
        """Remind the workers of a running run, and follow it. None if it has not been handed to them."""
        handover = read_handover(self._database, found.id)
        if handover is None or handover.queue is None:
            return None
        self.dispatcher.wake(found.id, handover.queue, lease_seconds())
        folder = reload.masked_start(self._database, found).folder
        return RemoteExecution(self._database, found, folder, observer, is_new=False)

    def _hand_over(self, run: RunRecord, ownership: Ownership, queue: str, note: Note) -> None:
        """The run stays owned until the dispatcher confirms, so it shows as interrupted if this process dies first."""
        try:
            self.dispatcher.wake(run.id, queue, lease_seconds())
            hand_over(self._database, run, queue, note)
        except (DispatchError, KeyboardInterrupt) as error:
            take_back(self._database, run, "error" if note.retry else "interrupted")
            if isinstance(error, DispatchError):
                error.during_run = True
                error.add_note(f"The run is saved, but no worker has it. To hand it over: studiolo resume {run.id}")
            raise
        finally:
            ownership.release()

    def schedule(self, definition: Definition) -> None:
        """Replace the schedules that the workers have under the project's name.

        Each is stored before the dispatcher gets it, and removed only after, so the store knows all that may fire.
        """
        _refuse_given_secrets(definition, secrets_of(definition, {}))
        saved, queue = set(), queue_for(self.dispatcher.queue, definition.environment)
        for record, missed in save_schedules(self._database, definition, queue):
            self.dispatcher.put_schedule(queue, record.id, cron_lines(record.cron), record.timezone, missed)
            saved.add(record.id)
        for schedule_id in schedules.schedule_ids(self._database, home_of(definition).project) - saved:
            self.dispatcher.delete_schedule(schedule_id)
            schedules.delete_schedule(self._database, schedule_id)


def _refuse_given_secrets(definition: Definition, secrets: Secrets) -> None:
    # The project's own values take the place of those that `serve --set` gives.
    for name, _ in secrets.values.items() - secrets_of(definition, definition.values).values.items():
        raise reload.cannot_travel(name)
