"""What the database functions of one step share: its open transactions, and the answers of `CacheLookup`.

A statement in a transaction is a repeatable effect, because it changes nothing until the commit, which is the write.
When a run is resumed in the middle of one, the database has rolled it back while the journal still answers for its
statements. So they are sent again before the next, and have to give what they gave: the script has acted on that.
"""

from __future__ import annotations

from typing import Self

from engine import StepContext, StepError, Value, to_json, to_text
from operations.sql.connection import find_database
from operations.sql.effect import DIVERGED, SQL_EFFECT, Result, no_result
from operations.sql.execution import Job
from operations.sql.session import Session

_SETTINGS = "jitterbit.scripting.db."
_ENDED_WITH_STEP = "the end of a step committed the transaction on "
_ON, _OFF = ("1", "true", "t"), ("0", "false", "f")
_CANNOT_GO_ON = (
    "its transaction was interrupted and rolled back, and cannot go on because a statement now gives another result."
    " Nothing was committed; `studiolo resume` starts the transaction anew"
)


class Transaction:
    def __init__(self, name: str, step: StepContext) -> None:
        self._name = name
        self._step = step
        self._start = step.place
        self._session = Session(name, find_database(name, step), step)
        self._statements: list[tuple[Job, Result]] = []
        # The requests of the statements that write. They distinguish this commit from another transaction's.
        self._requests: list[Value] = []
        self._sent = 0
        self._has_diverged = False
        self.has_failed = False

    @property
    def has_written(self) -> bool:
        return bool(self._requests)

    def run(self, request: dict[str, Value], job: Job) -> Result:
        writes = not job.read_only
        # Only a whole transaction can be read-only.
        job = job._replace(read_only=False, autocommit=False)
        result = self._effect(request, job, commit=False)
        self._statements.append((job, result))
        self._requests += [request] if writes else []
        return result

    def commit(self) -> None:
        if self.has_failed or self.has_written:
            self._effect({"connection": self._name, "query": "COMMIT"}, Job(lambda execution: None), commit=True)
        self.close()

    def close(self) -> None:
        self._session.close()

    def lost(self) -> StepError:
        """The error for a script that went on after a statement had failed, as if the earlier ones still stood."""
        what = f'the transaction on "{self._name}" lost its earlier writes when a statement failed'
        error = StepError(f"{what}; if that is intended, call DBRollbackTransaction", retryable=False)
        error.causes = [self._step.place._replace(slot=self._start.slot)]
        return error

    def _effect(self, request: dict[str, Value], job: Job, *, commit: bool) -> Result:
        if self.has_failed:
            message = f'the transaction on "{self._name}" was rolled back when a statement failed'
            raise StepError(f"{message}; call DBRollbackTransaction to go on", retryable=False)
        repeatable = self._step.idempotent or not commit

        def perform() -> Value:
            if not self._catch_up():
                return DIVERGED
            self._sent += 1
            return self._session.run(job, commit=commit, repeatable=repeatable)

        content = self._requests if commit else None
        try:
            result = self._step.effect(
                SQL_EFFECT, request, perform, repeatable=repeatable, read=self._read, content=content
            )
        except StepError as error:
            self.has_failed = True
            self.close()
            if self._has_diverged:
                error.causes = [self._start]
            raise
        return result or no_result()

    def _catch_up(self) -> bool:
        """Sends again the statements that the journal has answered. False if one now gives another result."""
        for job, recorded in self._statements[self._sent :]:
            self._sent += 1
            if to_json(self._session.run(job, commit=False, repeatable=True)) != to_json(recorded):
                return False
        return True

    def _read(self, outcome: Value) -> Value:
        if outcome == DIVERGED:
            # Noted here and not on the error, which a replay builds anew from the journal.
            self._has_diverged = True
            raise StepError(f'the database "{self._name}": {_CANNOT_GO_ON}')
        return outcome


class Databases:
    def __init__(self, step: StepContext) -> None:
        self._step = step
        self._transactions: dict[str, Transaction] = {}
        # The databases that this step has written to outside a transaction.
        self._written: set[str] = set()
        self.answers: dict[tuple[str, str], Value] = {}

    @classmethod
    def of(cls, step: StepContext) -> Databases:
        return step.resource(cls, lambda: cls(step))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        try:
            for name in () if failure else list(self._transactions):
                transaction = self._transactions[name]
                if not transaction.has_failed:
                    self.commit(name)
                    if transaction.has_written:
                        self._step.marks.add(_ENDED_WITH_STEP + name)
                elif transaction.has_written:
                    raise transaction.lost()
        finally:
            for transaction in self._transactions.values():
                transaction.close()

    def setting(self, name: str) -> str:
        return to_text(self._step.globals.get(_SETTINGS + name)).strip().lower()

    def run(self, request: dict[str, Value], job: Job) -> Result:
        name, step = request["connection"], self._step
        is_asked = self.setting("transaction") in _ON or self.setting("auto_commit") in _OFF
        if is_asked and name not in self._transactions:
            self._transactions[name] = Transaction(name, step)
            step.marks.discard(_ENDED_WITH_STEP + name)
        if name in self._transactions:
            return self._transactions[name].run(request, job)
        session, repeatable = Session(name, find_database(name, step), step), job.read_only or step.idempotent

        def perform() -> Result:
            return session.run(job, commit=True, repeatable=repeatable)

        result: Result = step.effect(SQL_EFFECT, request, perform, repeatable=repeatable) or no_result()
        if result["rows_affected"]:
            self._written.add(name)
        return result

    def is_open(self, name: str) -> bool:
        return name in self._transactions

    def commit(self, name: str) -> None:
        self._written.discard(name)
        self._step.marks.discard(_ENDED_WITH_STEP + name)
        if name in self._transactions:
            self._transactions[name].commit()
            del self._transactions[name]

    def roll_back(self, name: str) -> None:
        if transaction := self._transactions.pop(name, None):
            transaction.close()
            self._written.discard(name)
        elif name in self._written or _ENDED_WITH_STEP + name in self._step.marks:
            reason = "a transaction needs $jitterbit.scripting.db.transaction, and ends with its step"
            message = f'DBRollbackTransaction cannot undo the writes to "{name}", which are committed: {reason}'
            raise StepError(message, retryable=False)
