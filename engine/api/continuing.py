"""The methods of `Store` that continue a run, answer its questions or cancel it."""

from __future__ import annotations

import getpass
import os
import time
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from engine.api.backend import Backend, Location
from engine.data.values import Value, to_value
from engine.errors import ProjectError, RunBusy, UsageError, suggest
from engine.runtime.runs.execution import Execution, Run
from engine.store.codec import encode
from engine.store.logs import logs
from engine.store.records import UNFINISHED, RunRecord
from engine.store.secrets.secrets import Secrets
from engine.store.tables import runs, waits
from engine.store.tables.endings import cancel_run

if TYPE_CHECKING:
    from engine.runtime.log import Observer

_ANSWERS = ("approved", "already_done", "rejected")
_CANCEL_WAIT_SECONDS = 5


class ContinuingMethods:
    _backend: Backend

    def resume(
        self,
        run: str,
        *,
        latest: bool = False,
        force: bool = False,
        values: Mapping[str, object] | None = None,
        secrets: Mapping[str, Value] | None = None,
        observer: Observer | None = None,
    ) -> Run:
        """Continue an interrupted run, or try the failure that ended a failed one again.

        `values` are for inputs, variables and declared globals, and apply from where the run goes on.
        """
        return self.reopen(run, latest=latest, force=force, values=values, secrets=secrets, observer=observer).run()

    def resume_due(self, *, project: Location | None = None) -> list[Run]:
        """Continue every run that is due, as `serve` would: its wait is over, or its process has died.

        One that cannot be continued stays as it is, and is listed with the reason as its `error`.
        """
        from engine.api.waking import Waker

        waker = Waker(self._backend, lambda run, status: self.reopen(run, only_if=status))
        return waker.wake_due(self._backend.scope(project))

    def approve(
        self,
        run: str,
        question: str | None = None,
        *,
        inputs: Mapping[str, object] | None = None,
        already_done: bool = False,
        value: object = ...,
        by: str | None = None,
        latest: bool = False,
        secrets: Mapping[str, Value] | None = None,
        observer: Observer | None = None,
    ) -> Run:
        """Answer a question with yes, and continue the run.

        `inputs` are the values that an approval asks for or lets you change. `value` is what a write that is
        `already_done` gave.
        """
        reopen = partial(self.reopen, run, latest=latest, secrets=secrets, observer=observer)
        answer = "already_done" if already_done else "approved"
        return reopen(answer=answer, question=question, inputs=inputs, value=value, by=by).run()

    def reject(
        self,
        run: str,
        question: str | None = None,
        *,
        reason: str | None = None,
        by: str | None = None,
        latest: bool = False,
        secrets: Mapping[str, Value] | None = None,
        observer: Observer | None = None,
    ) -> Run:
        """Answer a question with no, which fails its step, and continue the run."""
        reopen = partial(self.reopen, run, latest=latest, secrets=secrets, observer=observer)
        return reopen(answer="rejected", question=question, reason=reason, by=by).run()

    def reopen(
        self,
        run: str,
        *,
        answer: str | None = None,
        question: str | None = None,
        reason: str | None = None,
        inputs: Mapping[str, object] | None = None,
        value: object = ...,
        by: str | None = None,
        latest: bool = False,
        force: bool = False,
        only_if: str | None = None,
        values: Mapping[str, object] | None = None,
        secrets: Mapping[str, Value] | None = None,
        observer: Observer | None = None,
    ) -> Execution:
        """What `resume`, `approve` and `reject` begin with: take the run over and record the answer, if any.

        `answer` is approved, already_done or rejected. `secrets` gives values that the environment does not.
        `only_if` is a status: if the run has another by now, this raises RunBusy.
        """
        from engine.api.last import follow_moved_project
        from engine.api.questions import checked_inputs, choose, refuse_closed
        from engine.api.values import Typed
        from engine.runtime.runs.damage import refuse_damage
        from engine.runtime.runs.launch import reopen
        from engine.runtime.runs.reload import cannot_travel, has_failed_undos

        if answer is not None and answer not in _ANSWERS:
            raise UsageError(f'there is no answer "{answer}"{suggest(answer, _ANSWERS)}')
        if answer and values:
            raise UsageError("an answer takes no new values, since they would change what it is an answer to")
        if inputs and answer != "approved":
            raise UsageError("--with gives values to an approval, so it goes only with a plain yes")
        stored_value = _stored_value(value, answer)
        record = self._backend.find_run(run, to_change=True)
        if only_if not in (None, record.status):
            raise RunBusy(f"the run {record.id} is no longer {only_if}")
        workers, database = self._backend.workers, self._backend.database
        if workers and secrets:
            raise cannot_travel(next(iter(secrets)))
        # On a cluster, resuming a running run sends it to the workers again, in case Temporal has lost it.
        is_reminder = record.status == "running" and not (answer or latest or values)
        if workers and is_reminder and (rejoined := workers.rejoin(record, observer)):
            return rejoined
        has_ended = record.status == "success" or (
            record.status == "cancelled" and not has_failed_undos(database, record)
        )
        if has_ended or record.status == "running" or (answer and record.status in ("error", "cancelled")):
            if answer:
                refuse_closed(database, record, question)
            raise _cannot_continue(record)
        refuse_damage(database, record)
        follow_moved_project(database, record, self._backend.project)
        amendment = None
        if values:
            from engine.api.values import sort_values
            from engine.runtime.runs.amending import new_amendment

            also, plain = sort_values(database, record, values, latest=latest)
            if workers and also:
                raise cannot_travel(next(iter(also)))
            secrets, amendment = {**(secrets or {}), **also}, new_amendment(plain) if plain else None
        waiting = logs.open_waits(database, record)
        now, answers = time.time(), {one.id: one for one in waits.expired(waiting)}
        if answer:
            chosen = choose(database, record, waiting, question, answer)
            if answer == "already_done" and chosen.needs_value and stored_value is None:
                advice = "give what the write returned with --value JSON (--value null if it returned nothing)"
                raise UsageError(f"the run {record.id} saves the value of this step; {advice}")
            if answer == "approved":
                stored_value = checked_inputs(chosen, inputs or {}, is_typed=isinstance(inputs, Typed))
            given = chosen._replace(answer=answer, answered_by=by or _user_name(), reason=reason, answered=now)
            answers[chosen.id] = given._replace(value=stored_value)
        decided = list(answers.values())
        try:
            locally = partial(
                reopen, database, self._backend.connections, given=self._backend.given_to(record) | dict(secrets or {})
            )
            begin = workers.reopen if workers else locally
            return begin(record, decided, latest=latest, force=force, amendment=amendment, observer=observer)
        except RunBusy:
            if answer:
                refuse_closed(database, record, chosen.id)
            raise

    def cancel(
        self,
        run: str,
        *,
        undo: bool = True,
        by: str | None = None,
        secrets: Mapping[str, Value] | None = None,
        observer: Observer | None = None,
    ) -> Run:
        """End an unfinished run, and undo its steps.

        A running one stops at its next checkpoint, and is given a few seconds for that.
        """
        cancelled = begin_cancel(self, run, undo=undo, by=by, secrets=secrets, observer=observer)
        return cancelled if isinstance(cancelled, Run) else cancelled.run()


def begin_cancel(store: ContinuingMethods, run: str, *, undo: bool, by: str | None, **options: Any) -> Run | Execution:
    """Gives the run as it stands afterwards, or the execution that undoes its steps. `options` are for `reopen`."""
    from engine.store.tables import actions

    backend = store._backend
    workers, database, record = backend.workers, backend.database, backend.find_run(run, to_change=True)
    if record.status not in UNFINISHED:
        raise _cannot_continue(record)
    actions.record(database, record, "cancelled", by or _user_name())
    give_up = time.monotonic() + _CANCEL_WAIT_SECONDS
    while record.status in UNFINISHED and time.monotonic() < give_up:
        try:
            if cancel_run(database, record, undo=undo):
                return store.reopen(record.id, **options)
        except RunBusy:
            # A server or a worker has begun to undo it.
            pass
        except (UsageError, ProjectError) as error:
            again = (
                f"The run does nothing more, but its steps are not undone yet. For that: studiolo cancel {record.id}"
            )
            error.add_note(f"{again}\nTo end it without: studiolo cancel {record.id} --no-undo")
            raise
        record = backend.find_run(record.id)
        time.sleep(0.05 if record.status in UNFINISHED else 0)
    if workers:
        workers.dispatcher.tell_cancelled(record.id)
    outcome = runs.read_ending(database, record)
    return Run(record.id, record.status, outcome.get("result"), outcome.get("error"))


def _stored_value(value: object, answer: str | None) -> bytes | None:
    if value is ...:
        return None
    if answer != "already_done":
        raise UsageError("--value is what a write that has happened returned, so it needs --already-done")
    try:
        return encode(to_value(value), Secrets({}))
    except ValueError as error:
        raise UsageError(f"the value cannot be used: {error}") from None


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return f"user {os.getuid()}"


def _cannot_continue(run: RunRecord) -> UsageError:
    if run.status == "running":
        return RunBusy(f"the run {run.id} is running in another process; try again when it waits or has ended")
    ended = {"success": "has already succeeded", "cancelled": "was cancelled", "error": "has already failed"}
    advice = "`studiolo resume` tries it again" if run.status == "error" else "start a new run instead"
    return UsageError(f"the run {run.id} {ended[run.status]}; {advice}")
