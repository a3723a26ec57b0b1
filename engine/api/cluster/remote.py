"""Waits for a run that works on another machine, and follows its log. It reads both from the store."""

import logging
import threading
import time
from pathlib import Path
from typing import Any

from engine.errors import StoreError, UsageError
from engine.runtime.log import Observer
from engine.runtime.runs.execution import Execution, Run
from engine.store.blobs.sources import source_in
from engine.store.database import Database
from engine.store.logs import logs
from engine.store.records import UNFINISHED, Entry, RunRecord
from engine.store.tables import runs
from engine.store.tables.handovers import Handover, read_handover, read_news

log = logging.getLogger(__name__)

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.25
_UNCLAIMED_SECONDS = 5


class RemoteExecution(Execution):
    """`interrupt` ends only the waiting. The run goes on, and `run` gives it as running."""

    def __init__(
        self,
        database: Database,
        run: RunRecord,
        folder: str,
        observer: Observer | None,
        *,
        is_new: bool = True,
        caller: Any = None,
    ) -> None:
        self.id = run.id
        self.operation = run.operation
        self.folder = Path(folder)
        self.secrets = {}
        self._database = database
        self._observer = observer
        self._follower = observer and _Follower(database, run, observer, is_new)
        self._caller, self._has_responded = caller, False
        self._detached = threading.Event()

    def interrupt(self) -> None:
        self._detached.set()

    def abandon(self) -> None:
        """This process holds nothing of the run."""

    def run(self) -> Run:
        run = Run(self.id, "running")
        try:
            run = self._wait() or run
            return run
        except StoreError as error:
            error.during_run = True
            error.add_note(f"The run is with the workers. For how it goes: studiolo logs {self.id}")
            raise
        finally:
            if self._observer:
                self._observer.ended(run.status)

    def _wait(self) -> Run | None:
        began, has_hinted = time.monotonic(), self._observer is None
        while True:
            handover = read_handover(self._database, self.id, source_in(self._database))
            if handover is None:
                raise UsageError(f"the run {self.id} has ended, and was pruned before its result could be read")
            if self._follower:
                self._follower.catch_up()
            if self._caller and handover.note.response and not self._has_responded:
                self._has_responded = True
                self._caller.respond(*handover.note.response)
            for draft in handover.note.drafts or () if self._caller else ():
                self._caller.draft(*draft)
            if stopped := self._stopped(handover):
                return self._outcome(stopped)
            waited = time.monotonic() - began
            if not has_hinted and waited > _UNCLAIMED_SECONDS:
                has_hinted = True
                if not self._database.is_owned(self.id):
                    hint = 'The run %s waits for a free `studiolo worker` on the queue "%s".'
                    log.warning(hint, self.id, handover.queue)
            if self._detached.wait(min(max(waited / 10, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)):
                return None

    def _stopped(self, handover: Handover) -> RunRecord | None:
        run, queue, note = handover
        if note.problem:
            error = UsageError(note.problem)
            error.add_note(f"When that is put right: studiolo resume {self.id}")
            raise error
        if run.status not in ("running", "interrupted"):
            return run
        # Without a queue, some process has taken the run over to work on it itself.
        if queue is None and (run := runs.find_run(self._database, self.id)).status == "interrupted":
            return run
        return None

    def _outcome(self, run: RunRecord) -> Run:
        outcome = runs.read_outcome(self._database, run, source_in(self._database))
        ended = outcome if run.status not in UNFINISHED else {}
        waiting = [logs.describe_wait(wait) for wait in logs.open_waits(self._database, run)]
        return Run(
            run.id, run.status, ended.get("result"), ended.get("error"), waiting, lambda: outcome.get("globals", {})
        )


class _Follower:
    """Tells an observer what it would hear from a run in this process, apart from streamed text and progress."""

    def __init__(self, database: Database, run: RunRecord, observer: Observer, is_new: bool) -> None:
        self._database = database
        self._run = run
        self._observer = observer
        self._earlier = [] if is_new else read_news(database, run, 0, ())
        # Branches commit their rows in any order. All up to this id have been seen, and of the later ones `_ahead`.
        self._complete = self._earlier[-1].id if self._earlier else 0
        self._ahead: set[int] = set()
        # The rows that may still change. Observers hold on to them, so they are changed in place.
        self._open = {entry.id: entry for entry in self._earlier if _may_change(entry)}

    def catch_up(self) -> None:
        earlier, self._earlier = self._earlier, []
        for entry in earlier:
            self._observer.known(entry)
        for row in read_news(self._database, self._run, self._complete, self._open):
            if row.id in self._open:
                entry = self._open[row.id]
                if (entry.status, entry.ended) == (row.status, row.ended):
                    continue
                entry.status, entry.ended, entry.text, entry.detail = row.status, row.ended, row.text, row.detail
            elif row.id in self._ahead:
                continue
            else:
                entry = self._open[row.id] = row
                self._ahead.add(row.id)
            if not _may_change(entry):
                del self._open[entry.id]
            self._observer.entry(entry)
        while self._complete + 1 in self._ahead:
            self._complete += 1
            self._ahead.remove(self._complete)


def _may_change(entry: Entry) -> bool:
    return entry.type != "message" and not entry.status.startswith("success")
