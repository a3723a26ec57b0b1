"""The public face of a store: its runs, their logs, and all that can be done to a run after it has begun."""

from __future__ import annotations

import copy
import getpass
import os
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from engine.api.last import Which, find_last, find_scope, look_for_home
from engine.data.values import Value, to_value
from engine.errors import UsageError, suggest
from engine.runtime.connections import Connections
from engine.runtime.runs.workers import Workers, are_configured, find_workers, require_shared
from engine.store.codec import decode, encode
from engine.store.database import Database, open_database
from engine.store.logs import logs
from engine.store.logs.exchanges import Exchanges, timestamp
from engine.store.records import RUN_STATUSES, UNFINISHED, Question, RunRecord
from engine.store.secrets.secrets import Secrets
from engine.store.tables import memory, retention, runs
from engine.store.tables.homes import Home, Scope, is_a_namesake
from engine.store.tables.sessions import SESSION, move_sessions, operations_with_sessions

if TYPE_CHECKING:
    from engine.runtime.log import Observer
    from engine.runtime.runs.execution import Execution, Run

Location = str | os.PathLike[str]

_CANCEL_WAIT_SECONDS = 5


class _Opened:
    """What a store shares with the views of it that its projects have."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.database: Database | None = None
        self.workers: Workers | None = None


class Store:
    """`location` is a SQLite path or a PostgreSQL URL: by default STUDIOLO_STORE, or a file in the user's data folder.

    With STUDIOLO_TEMPORAL set, the store `has_workers`, and its runs work there instead of in this process.
    A `run` argument is an id, a unique prefix or "last": the newest of `project` (a name or a path), or else of the
    project whose folder is the working directory. Every method is safe from many threads.
    """

    def __init__(self, location: Location | None = None, *, project: Location | None = None) -> None:
        self._location = location
        self._project: Which | None = project
        self._opened = _Opened()
        self._connections = Connections()
        self.has_workers = are_configured()

    def _for_home(self, home: Home) -> Store:
        """The same store, as this project sees it."""
        view = copy.copy(self)
        view._project = home
        return view

    @property
    def _database(self) -> Database:
        return self._opened.database or self._open(create=True)

    def _open(self, *, create: bool) -> Database:
        opened = self._opened
        with opened.lock:
            opened.database = opened.database or open_database(self._location, create=create)
            return opened.database

    @property
    def _workers(self) -> Workers | None:
        opened = self._opened
        if self.has_workers and opened.workers is None:
            require_shared(self._location)
            database = self._database
            with opened.lock:
                opened.workers = opened.workers or find_workers(database)
        return opened.workers

    def runs(
        self,
        *,
        status: str | None = None,
        project: Location | None = None,
        operation: str | None = None,
        text: str | None = None,
        before: str | None = None,
        limit: int = 100,
    ) -> list[dict[str, Any]]:
        """Newest first. `operation` matches any operation of a run, `text` any message or error, `before` is a run."""
        if status is not None and status not in RUN_STATUSES:
            raise UsageError(f'a run has no status "{status}"{suggest(status, RUN_STATUSES)}')
        number = self._find(before).number if before else None
        scope = self._scope(project)
        found = runs.list_runs(
            self._database, limit=limit, status=status, project=scope, operation=operation, text=text, before=number
        )
        return [logs.describe_run(run) for run in found]

    def log(self, run: str, *, full: bool = False, lazy: bool = False) -> dict[str, Any]:
        """The shape of `logs RUN --json`. `full` adds each request and response.

        With `lazy`, those stay in the store: each of a row's "effects" has a `kind`, and its `read()` gives all of it.
        """
        return logs.read_log(self._database, self._find(run), full=full, lazy=lazy)

    def describe(self, run: str, *, project: Location | None = None) -> dict[str, Any]:
        """One run, as `runs` lists it. With `project`, another's is refused."""
        return logs.describe_run(self._within(self._find(run), project))

    def effects(self, run: str, row: int, *, lazy: bool = False) -> list[Any]:
        """The requests and responses of the operation or step with this id in the run's log."""
        found = Exchanges(self._database, self._find(run)).find(row)
        return [effect if lazy else effect.read() for _, effect in found]

    def questions(self, *, project: Location | None = None) -> list[dict[str, Any]]:
        """The open questions of all waiting runs, oldest first, each with its run, project and operation."""
        scope = self._scope(project)
        questions = logs.read_inbox(self._database, scope.project if scope else None)
        if not (questions and scope):
            return questions
        waiting = runs.waiting_ids(self._database, scope)
        return [question for question in questions if question["run"] in waiting]

    def resume(self, run: str, *, latest: bool = False, force: bool = False, **options: Any) -> Run:
        """Continue an interrupted run, or try the failure that ended a failed one again."""
        return self.reopen(run, latest=latest, force=force, **options).run()

    def approve(
        self,
        run: str,
        question: str | None = None,
        *,
        already_done: bool = False,
        value: object = ...,
        by: str | None = None,
        **options: Any,
    ) -> Run:
        """Answer a question with yes, and continue the run. `value` is what a write that is `already_done` gave."""
        answer = "already_done" if already_done else "approved"
        return self.reopen(run, answer=answer, question=question, value=value, by=by, **options).run()

    def reject(
        self, run: str, question: str | None = None, *, reason: str | None = None, by: str | None = None, **options: Any
    ) -> Run:
        """Answer a question with no, which fails its step, and continue the run."""
        return self.reopen(run, answer="rejected", question=question, reason=reason, by=by, **options).run()

    def reopen(
        self,
        run: str,
        *,
        answer: str | None = None,
        question: str | None = None,
        reason: str | None = None,
        value: object = ...,
        by: str | None = None,
        latest: bool = False,
        force: bool = False,
        only_if: str | None = None,
        secrets: Mapping[str, Value] | None = None,
        observer: Observer | None = None,
    ) -> Execution:
        """What `resume`, `approve` and `reject` begin with: take the run over and record the answer, if any.

        `answer` is approved, already_done or rejected. `secrets` gives values that the environment does not.
        `only_if` is a status: if the run has another by now, this raises RunBusy.
        """
        from engine.runtime.runs.damage import refuse_damage
        from engine.runtime.runs.launch import reopen
        from engine.runtime.runs.reload import cannot_travel

        stored_value = _stored_value(value, answer)
        record = self._find(run, to_change=True)
        if only_if not in (None, record.status):
            raise runs.RunBusy(f"the run {record.id} is no longer {only_if}")
        workers = self._workers
        if workers and secrets:
            raise cannot_travel(next(iter(secrets)))
        # If Temporal has lost a run, resuming it is the way to tell it again.
        is_reminder = record.status == "running" and not (answer or latest)
        if workers and is_reminder and (rejoined := workers.rejoin(record, observer)):
            return rejoined
        if record.status in ("success", "cancelled", "running") or (answer and record.status == "error"):
            raise _cannot_continue(record)
        refuse_damage(self._database, record)
        look_for_home(self._database, record, self._project)
        waiting = logs.open_questions(self._database, record)
        now, answers = time.time(), {one.id: one for one in runs.expired(waiting)}
        if answer and not waiting and self._find(record.id).epoch != record.epoch:
            raise runs.RunBusy(f"another process has just answered the run {record.id}")
        if answer:
            chosen = _choose(record, waiting, question, answer)
            if answer == "already_done" and chosen.needs_value and stored_value is None:
                advice = "give what the write returned with --value JSON (--value null if it returned nothing)"
                raise UsageError(f"the run {record.id} saves the value of this step; {advice}")
            given = chosen._replace(answer=answer, answered_by=by or _user_name(), reason=reason, answered=now)
            answers.setdefault(chosen.id, given._replace(value=stored_value))
        if workers:
            return workers.reopen(record, list(answers.values()), latest=latest, force=force, observer=observer)
        return reopen(
            self._database,
            self._connections,
            record,
            list(answers.values()),
            latest=latest,
            force=force,
            given=secrets or {},
            observer=observer,
        )

    def cancel(self, run: str) -> Run:
        """End an unfinished run. A running one stops at its next checkpoint, and is given a few seconds for that."""
        from engine.runtime.runs.execution import Run

        workers, record = self._workers, self._find(run, to_change=True)
        if record.status not in UNFINISHED:
            raise _cannot_continue(record)
        give_up = time.monotonic() + _CANCEL_WAIT_SECONDS
        while record.status in UNFINISHED and time.monotonic() < give_up:
            runs.cancel_run(self._database, record)
            record = self._find(record.id)
            time.sleep(0.05 if record.status in UNFINISHED else 0)
        if workers:
            workers.tell_cancelled(record.id)
        stored = runs.read_outcome(self._database, record) if record.status in ("success", "error") else None
        outcome = decode(stored) if stored else {}
        return Run(record.id, record.status, outcome.get("result"), outcome.get("error"))

    def prune(self, *, keep: int | None = None, days: float | None = None, project: Location | None = None) -> int:
        """Remove finished runs, and give their number: those beyond the `keep` newest, and older than `days`.

        With neither, `days` is 30. Unfinished runs, state and sessions always stay.
        """
        if keep is None and days is None:
            days = retention.DEFAULT_AGE_DAYS
        age_seconds = None if days is None else days * 86_400
        return retention.prune(self._database, keep=keep, age_seconds=age_seconds, project=self._scope(project))

    def backup(self, file: Location) -> None:
        """Write a consistent copy to a new, private file: a store for SQLite, and an archive for pg_restore."""
        from engine.store.backup import write_backup

        write_backup(self._open(create=False), Path(file).expanduser())

    def sessions(self, *, project: Location | None = None) -> list[dict[str, Any]]:
        """The stored conversations, latest first, each with project, operation, key, exchanges and updated."""
        scope = self._scope(project)
        if scope and is_a_namesake(self._database, scope):
            return []
        return [
            {"project": key.project, "operation": key.space.removeprefix(SESSION), "key": key.key}
            | {"exchanges": exchanges, "updated": timestamp(written)}
            for key, exchanges, written in memory.list_keys(self._database, SESSION)
            if scope is None or scope.project == key.project
        ]

    def session(self, project: str, operation: str, key: str) -> list[Value]:
        """A conversation's exchanges, oldest first, with secrets masked."""
        with self._database.transaction() as statements:
            stored = memory.read_values(statements, memory.Key(project, SESSION + operation, key))
        return [decode(exchange) for exchange in stored]

    def delete_session(self, project: str, operation: str, key: str) -> bool:
        """Gives whether there was one. The logs of its runs stay until they are pruned."""
        with self._database.transaction() as statements:
            return memory.delete_values(statements, memory.Key(project, SESSION + operation, key)) > 0

    def move_sessions(self, project: str, old: str, new: str) -> int:
        """Give the conversations of the operation `old` to `new`, and give their number."""
        if not new.strip() or new == old:
            raise UsageError(f'the sessions of "{old}" need the name of another operation to move to')
        moved = move_sessions(self._database, project, old, new)
        if not moved:
            hint = suggest(old, operations_with_sessions(self._database.query, project))
            raise UsageError(f'the project "{project}" has no sessions of an operation "{old}"{hint}')
        return moved

    def close(self) -> None:
        self._connections.close()
        shared = self._opened
        with shared.lock:
            opened, workers, shared.database, shared.workers = shared.database, shared.workers, None, None
        if workers:
            workers.close()
        if opened:
            opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _find(self, run: str, *, to_change: bool = False) -> RunRecord:
        project = self._project
        if run == "last":
            return find_last(self._database, project, to_change=to_change)
        return self._within(runs.find_run(self._database, run), None if isinstance(project, Home) else project)

    def _within(self, run: RunRecord, project: Location | None) -> RunRecord:
        if (scope := self._scope(project)) and not runs.is_in(self._database, run, scope):
            other = "another project called" if run.project == scope.project else "the project"
            raise UsageError(f'the run {run.id} belongs to {other} "{run.project}", not to "{project}"')
        return run

    def _scope(self, project: Location | None) -> Scope | None:
        """In a project's own view, its name means that project, and not a namesake."""
        own = self._project
        is_own = isinstance(own, Home) and project == own.project
        return find_scope(self._database, own if own and is_own else project) if project else None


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
        return runs.RunBusy(f"the run {run.id} is running in another process; try again when it waits or has ended")
    ended = {"success": "has already succeeded", "cancelled": "was cancelled", "error": "has already failed"}
    advice = "`studiolo resume` tries it again" if run.status == "error" else "start a new run instead"
    return UsageError(f"the run {run.id} {ended[run.status]}; {advice}")


def _choose(run: RunRecord, waiting: Sequence[Question], wanted: str | None, answer: str) -> Question:
    if not waiting:
        raise UsageError(f"the run {run.id} has no open question; `studiolo resume {run.id}` continues it")
    matches = [question for question in waiting if wanted in (None, question.id)]
    if len(matches) != 1:
        problem = "has several open questions, so name one" if wanted is None else f'has no open question "{wanted}"'
        listed = "".join(f"\n  {question.id}  {question.question}" for question in waiting)
        raise UsageError(f"the run {run.id} {problem}:{listed}")
    if answer == "already_done" and matches[0].kind != "in_doubt":
        raise UsageError("--already-done answers only a question about a write in doubt, and this is an approval")
    return matches[0]
