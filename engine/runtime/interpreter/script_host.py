"""The step context as scripts see it: it adds what `engine.script.host.Host` asks for."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from engine.data.values import Value
from engine.errors import StepError, UsageError
from engine.runtime.interpreter.context import StepContext
from engine.runtime.interpreter.frames import find
from engine.runtime.journal.world import EffectKind
from engine.store.tables import runs
from engine.store.tables.endings import cancel_run

if TYPE_CHECKING:
    from datetime import datetime


CANCEL = EffectKind("cancel")
CANCEL.needs_answer = False


class ScriptHost(StepContext):
    @property
    def last_error(self) -> str:
        self._frame.look_at(self._frame.unseen)
        return self._frame.last_error

    def set_last_error(self, error: StepError | str) -> None:
        if isinstance(error, StepError):
            self._frame.note_failure(error)
        else:
            self._frame.last_error, self._frame.unseen = error, None

    def begin_loop(self) -> None:
        self.passes.begin_loop()

    def begin_work(self, seconds: float) -> float:
        return self._run.clock.begin_work(self._frame.strand, self._entry, seconds)

    def stop_work(self, message: str, draws: int = 0) -> NoReturn:
        self._run.clock.stop_work(self._frame.strand, self._entry, message, draws)

    def keep_time(self) -> None:
        self._run.clock.keep_time(self._frame.strand, self._entry)

    def run_operation(self, name: str | None, wait: bool) -> bool:
        name = self.operation if name is None else name
        if not wait:
            self.start(name)
            return True
        frame = self._frame
        outcome = self._interpreter.call(frame, self._entry, name, {}, True, {})
        if outcome.error:
            frame.note_failure(outcome.error)
        self._result_failure = None
        if outcome.unhandled:
            self.give_failure(outcome.unhandled)
            frame.unseen = outcome.unhandled
        return outcome.error is None

    def settle_result(self, *, is_used: bool) -> None:
        if is_used:
            self._frame.look_at(self._result_failure)
        self._result_failure = None

    def connection_settings(self) -> str:
        return " ".join(connection.written for connection in self._frame.project.connections.values())

    def run_script(self, name: str, arguments: list[Value]) -> Value:
        frame = self._frame
        script = find("script", name, self._frame.project.scripts)
        frame.check_depth()
        frame.depth += 1
        self._result_failure = None
        try:
            return script.program.run(self, arguments)
        finally:
            frame.depth -= 1

    def cancel_chain(self, message: str) -> None:
        self._frame.operation.ends_chain = True
        if message:
            self.log(message, "warning")

    def cancel_operation(self, instance: str) -> None:
        """Jitterbit's operation instance is a run here, and its GUID is the run's id."""
        database = self._run.writer.database
        # A fork may have read its id while that was still its parent's.
        instance = self._run.id if instance in self._run.ids else instance

        def cancel() -> None:
            try:
                run = runs.find_run(database, instance)
            except UsageError:
                run = None
            if run is None or (run.id, run.project) != (instance, self._run.writer.run.project):
                raise StepError(f'this project has no run "{instance}"', retryable=False)
            cancel_run(database, run)

        self.effect(CANCEL, {"run": "this" if instance == self._run.id else instance}, cancel, repeatable=True)
        self._run.clock.check_stop(self._frame.strand)

    def last_start(self, operation: str) -> datetime | None:
        from datetime import UTC, datetime

        writer = self._run.writer
        find("operation", operation, self._frame.project.operations)
        operation = self._frame.project.prefix + operation
        started = self.observe(f"start of {operation}", lambda: runs.last_start(writer.database, writer.run, operation))
        return None if started is None else datetime.fromtimestamp(started, UTC)
