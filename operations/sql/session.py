"""One database transaction, under the step's time limit.

The driver works on a side thread, so even a database that has gone silent cannot hold a step past its limit. Work
that the step has given up on is never committed.
"""

from __future__ import annotations

import threading
from contextlib import closing, suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

from engine import ErrorKind, StepContext, StepError, StoreError
from operations.deadline import Worker
from operations.sql.connection import Database, file_of
from operations.sql.drivers.base import RowFailed, TooLarge
from operations.sql.effect import Result
from operations.sql.execution import Execution, Job

if TYPE_CHECKING:
    from sqlalchemy import PoolProxiedConnection

_MESSAGE_CHARS = 1000
# How long interrupted work gets to roll back and free its locks, before the run goes on.
_GRACE_SECONDS = 0.5
# How long a server gets to heed an interruption, before its connection is cut.
_PATIENCE_SECONDS = 2


class Session:
    """Use it inside an effect. After a failure it is rolled back and closed."""

    def __init__(self, name: str, database: Database, step: StepContext) -> None:
        self._name = name
        self._database = database
        self._step = step
        self._lock = threading.Lock()
        self._connection: PoolProxiedConnection | None = None
        self._execution: Execution | None = None
        self._is_working = False
        self._abandoned = False
        self._committing = False
        # A setting or a temporary table must not reach the next user of the connection, who may be another run.
        self._is_changed = False
        self._refused: str | None = None

    def run(self, job: Job, *, commit: bool, repeatable: bool) -> Result:
        try:
            self._database.start()
        except StepError as error:
            raise StepError(f'the connection "{self._name}": {error.message}', retryable=False) from None
        if (path := self._database.path) and (reason := self._step.refusal(path, changes=True)):
            raise self._failure(f"cannot open {self._database.file}: {reason}", retryable=False)
        seconds, self._is_working = self._step.seconds_left(), True
        worker = Worker(lambda: self._work(job, seconds, commit))
        try:
            in_time = worker.ends_in_time(self._step, repeatable=repeatable)
        finally:
            if worker.thread.is_alive():
                self._abandon(worker.thread)
        if in_time or not self._abandoned:
            return worker.result()
        if self._committing and not worker.thread.is_alive():
            with suppress(StepError):
                return worker.result()
        raise self._failure(self._step.waits.timed_out(), job, unknown=self._committing, kind="timeout")

    def close(self) -> None:
        """Rolls back what has not been committed. Abandoned work that is still going on does so itself when it ends."""
        if self._is_working:
            # `_is_working` is read without the lock, which is held while a silent server is being interrupted.
            return
        with self._lock:
            connection, self._connection = self._connection, None
        if connection:
            # The interruption may still be on its way, and would hit the next user of the connection.
            is_spent = self._abandoned or self._is_changed or self._database.is_closed
            connection.invalidate() if is_spent and connection.is_valid else connection.close()
            self._database.permits.release()

    def _abandon(self, work: threading.Thread) -> None:
        with self._lock:
            self._abandoned = True
            if self._execution:
                self._execution.abandoned = True
        Worker(lambda: self._interrupt(work))
        work.join(_GRACE_SECONDS)

    def _interrupt(self, work: threading.Thread) -> None:
        """Interrupts until the work has ended, because an interruption between two statements is lost."""
        driver, pause, end = self._database.driver, 0.05, monotonic() + _PATIENCE_SECONDS
        while work.is_alive():
            with self._lock, suppress(Exception):
                if self._connection and monotonic() > end:
                    driver.hang_up(self._connection.driver_connection)
                if self._connection:
                    driver.interrupt(self._connection.driver_connection)
            work.join(pause := pause * 2)

    def _work(self, job: Job, seconds: float, commit: bool) -> Result:
        driver, stays_open = self._database.driver, False
        try:
            if not self._connection and self._database.lacks_file and (result := self._without_file(job)):
                return result
            connection = self._connection or self._connect(job)
            if not job.autocommit:
                driver.restrict(connection.driver_connection, seconds, read_only=job.read_only)
            # SQLite keeps its locks for as long as a cursor is open, even after the connection is closed.
            with closing(driver.open_cursor(connection)) as cursor:
                execution = self._begin_execution(job, cursor)
                self._check_not_abandoned(committing=job.autocommit)
                job.run(execution)
            self._check_not_abandoned(committing=commit and not job.read_only)
            if self._committing:
                connection.commit()
            stays_open = not commit
            return execution.result
        except (StepError, StoreError):
            raise
        except Exception as error:
            raise self._translate(error, job) from None
        finally:
            if self._execution and not self._database.holds_data:
                self._is_changed |= self._execution.has_changed_session
            if job.autocommit and self._connection and not self._database.holds_data:
                self._connection.detach()
            with self._lock:
                self._is_working = False
            if not stays_open or self._abandoned:
                self.close()

    def _begin_execution(self, job: Job, cursor: Any) -> Execution:
        self._execution = Execution(self._database.driver, cursor, job, self._step.limits.value_size)
        return self._execution

    def _without_file(self, job: Job) -> Result | None:
        """The result of a job that has no need to create the missing SQLite file."""
        from operations.sql.missing_file import needs_file

        database = self._database

        def prepare(connection: Any) -> None:
            database.driver.prepare(connection)
            if not job.autocommit:
                database.driver.begin(connection)

        try:
            if needs_file(lambda cursor: job.run(self._begin_execution(job, cursor)), lambda: self._abandoned, prepare):
                return None
        except Exception as raised:
            cause = str(raised.__cause__ if isinstance(raised, RowFailed) else raised)
            if not cause.startswith("no such table"):
                raise
            advice = 'correct the path in its "url", or create the tables first'
            message = f"the file {database.file} does not exist ({cause}); {advice}"
            raise self._failure(message, retryable=False) from None
        return self._execution.result if self._execution else None

    def _check_not_abandoned(self, *, committing: bool) -> None:
        with self._lock:
            if self._abandoned:
                raise StepError("abandoned")
            self._committing = committing

    def _connect(self, job: Job) -> PoolProxiedConnection:
        database = self._database
        while not database.permits.acquire(timeout=_GRACE_SECONDS):
            self._check_not_abandoned(committing=False)
        try:
            self._connection = connection = database.engine.raw_connection()
        except Exception as error:
            database.permits.release()
            what = f"cannot open {database.file}" if database.file else "cannot connect"
            cause = database.driver.explain(getattr(error, "orig", error))
            cause = "its folder does not exist; create it first" if database.lacks_folder else cause
            raise self._failure(f"{what}: {cause}", kind="connection") from None
        if database.engine.dialect.name == "sqlite":
            connection.driver_connection.set_authorizer(self._authorize)  # type: ignore[union-attr]
        if job.autocommit:
            database.engine.dialect.set_isolation_level(connection.dbapi_connection, "AUTOCOMMIT")  # type: ignore[arg-type]
        else:
            database.driver.begin(connection.driver_connection)
        return connection

    def _authorize(self, action: int, name: str | None, *details: object) -> int:
        """ATTACH and VACUUM INTO open files too. SQLite gives no name for one that a parameter holds."""
        import sqlite3

        if action != sqlite3.SQLITE_ATTACH or name in ("", ":memory:"):
            return sqlite3.SQLITE_OK
        self._refused = "write the name of the file to attach in the SQL itself"
        if name:
            reason = self._step.refusal(file_of(name).absolute(), changes=True)
            self._refused = reason and f"cannot open {name}: {reason}"
        return sqlite3.SQLITE_DENY if self._refused else sqlite3.SQLITE_OK

    def _translate(self, raised: Exception, job: Job) -> StepError:
        error: Any = raised.__cause__ if isinstance(raised, RowFailed) else raised
        if self._refused:
            return self._failure(self._refused, retryable=False)
        if isinstance(error, TooLarge | MemoryError):
            most = f"is larger than {self._step.limits.value_size:,} characters (limits.value_size)"
            fault = most if isinstance(error, TooLarge) else "does not fit into memory"
            return self._failure(
                f"the result {fault}; select fewer columns, or read it in pages", job, retryable=False, kind="limit"
            )
        dialect, connection = self._database.engine.dialect, self._connection
        is_lost = connection is not None and dialect.is_disconnect(error, connection.dbapi_connection, None)
        message = self._database.driver.explain(error) or type(error).__name__
        if is_lost and connection:
            connection.invalidate()
            return self._failure(
                f"the connection was lost: {message}", job, unknown=self._committing, kind="connection"
            )
        if isinstance(raised, RowFailed):
            message = f"{job.name_set(raised.index)}: {message}"
        if self._database.driver.is_bad_data(error):
            return self._failure(message, retryable=False, kind="data")
        # Wrong SQL stays wrong. SQLite files its syntax errors with the failures that may pass.
        may_pass = isinstance(error, dialect.loaded_dbapi.OperationalError)
        may_pass &= getattr(error, "sqlite_errorname", "") != "SQLITE_ERROR"
        return self._failure(message, retryable=may_pass)

    def _failure(
        self,
        cause: str,
        job: Job | None = None,
        *,
        unknown: bool = False,
        retryable: bool = True,
        kind: ErrorKind | None = None,
    ) -> StepError:
        for password in self._database.passwords:
            cause = self._step.output.mask(cause, password)
        cause = " ".join(self._step.cut(self._step.output.mask(cause), _MESSAGE_CHARS).split())
        if unknown:
            cause += "; that was while committing, so the outcome is unknown"
        elif job and not job.read_only:
            cause += "; nothing was committed"
        return StepError(
            f'the database "{self._name}": {cause}', retryable=retryable, outcome_unknown=unknown, kind=kind
        )
