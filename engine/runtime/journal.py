"""A run's effects by strand and slot: those of earlier owners to replay, and new ones to write."""

from __future__ import annotations

import itertools
import threading
import time
from collections import deque
from collections.abc import Iterable
from hashlib import sha256

from engine.data import Value
from engine.errors import StepError, UsageError
from engine.runtime.signals import ReplayMismatch
from engine.runtime.strand import Strand, fork_of
from engine.store.codec import decode, encode, without_forms
from engine.store.delta import Delta, difference
from engine.store.records import EffectRecord, Entry, Question
from engine.store.secrets import Secrets
from engine.store.writer import RunWriter

TIMEOUT = "timeout"
_SMALL_REQUEST = 400
_ERROR_FIELDS = ("status", "retryable", "retry_after", "outcome_unknown")


class Journal:
    def __init__(
        self, writer: RunWriter, secrets: Secrets, effects: Iterable[EffectRecord], questions: Iterable[Question]
    ) -> None:
        self._writer = writer
        self._secrets = secrets
        effects = list(effects)
        self._unreplayed = {(row.strand, row.slot): row for row in effects if row.has_place}
        self._set_aside: dict[tuple[str, str], deque[EffectRecord]] = {}
        for row in effects:
            if row.state == "set_aside":
                self._set_aside.setdefault((row.kind, row.fingerprint), deque()).append(row)
        self._set_aside_lock = threading.Lock()
        self._branches: dict[tuple[str, int], int] = {}
        for key in {strand for strand, _ in self._unreplayed} - {""}:
            parent, slot, index = fork_of(key)
            self._branches[parent, slot] = max(self._branches.get((parent, slot), 0), index + 1)
        self._ids = itertools.count(max((row.id for row in effects), default=0) + 1)
        self.questions = {question.id: question for question in questions}
        self._question_numbers = itertools.count(len(self.questions) + 1)
        # The latest request of each step, from which its next is stored as a delta.
        self._bases: dict[object, tuple[int, bytes]] = {}

    def branches_started(self, strand: Strand) -> int:
        """How many branches earlier owners are known to have started at the strand's next slot."""
        return self._branches.get((strand.key, strand.slot), 0)

    def first_unreplayed(self) -> EffectRecord | None:
        return next(iter(self._unreplayed.values()), None)

    def peek(self, strand: Strand) -> EffectRecord | None:
        return self._unreplayed.get((strand.key, strand.slot)) if self._unreplayed else None

    def take_slot(self, strand: Strand) -> EffectRecord | None:
        """Move the strand on by one slot. Gives what an earlier owner recorded in the slot that it leaves."""
        recorded = self._unreplayed.pop((strand.key, strand.slot), None) if self._unreplayed else None
        if recorded is not None and recorded.clock and recorded.ended:
            strand.catch_up(recorded.clock - max(recorded.ended - recorded.started, 0), recorded.clock)
        strand.slot += 1
        strand.ticks = 0
        if recorded is not None:
            self.look_ahead(strand)
        return recorded

    def look_ahead(self, strand: Strand) -> None:
        coming = self.peek(strand)
        strand.timeout_tick = self.value(coming)["ticks"] if coming and coming.kind == TIMEOUT else -1

    def open(
        self, strand: Strand, entry: Entry, kind: str, request: bytes, series: object, *, repeatable: bool, writes: bool
    ) -> tuple[EffectRecord, bool]:
        """The record for the strand's next slot, and whether it is new. Raises ReplayMismatch."""
        compared = without_forms(request)
        slot, mark = strand.slot, sha256(compared).hexdigest()[:24]
        record = self.take_slot(strand)
        if record is not None:
            if (record.kind, record.fingerprint) != (kind, mark):
                other = f"another {kind} request" if record.kind == kind else f"a {record.kind} effect"
                raise ReplayMismatch(f"asks for a {kind} effect where its journal holds {other}")
            # With a secret in it, the stored request may differ from this one.
            if compared is request:
                self._bases[series] = (record.id, request)
            return record, False
        if strand.has_ended_before:
            raise ReplayMismatch(f"asks for a {kind} effect where its journal holds the end of the branch")
        key = (next(self._ids), strand.key, slot, entry.id, kind, mark, int(repeatable), int(writes))
        record = EffectRecord(*key, "started", None, time.time(), None, 0.0, None)
        base = self._bases.get(series) if len(request) > _SMALL_REQUEST else None
        record.request = difference(base[1], request) if base else Delta(0, 0, request)
        record.base = base[0] if base and len(record.request.middle) < len(request) else None
        return record, True

    def done_before(self, new: EffectRecord) -> EffectRecord | None:
        """The same write, if a resume has set it aside. It then takes the place of the new record."""
        if not self._set_aside:
            return None
        with self._set_aside_lock:
            equal = self._set_aside.get((new.kind, new.fingerprint))
            record = equal.popleft() if equal else None
        if record:
            record.strand, record.slot, record.entry = new.strand, new.slot, new.entry
            record.state = "finished" if record.outcome else "started"
            self._writer.save_effect(record)
        return record

    def save_start(self, record: EffectRecord, request: bytes, series: object) -> None:
        if record.request is not None:
            self._bases[series] = (record.id, request)
        self._writer.save_effect(record)

    def close(self, record: EffectRecord, strand: Strand, value: Value, error: StepError | None = None) -> None:
        outcome = {"value": value}
        if error:
            outcome["error"] = {"message": error.message} | {name: getattr(error, name) for name in _ERROR_FIELDS}
        record.outcome = encode(outcome, self._secrets)
        record.state, record.ended, record.clock = "failed" if error else "finished", time.time(), strand.clock()
        self._writer.save_effect(record)

    def note(self, strand: Strand, entry: Entry, kind: str, value: Value, request: Value = None) -> Value:
        """Journal a decision of the runtime itself. Gives the recorded one, if there is one."""
        encoded = encode(request, self._secrets)
        record, is_new = self.open(strand, entry, kind, encoded, None, repeatable=True, writes=False)
        if not is_new:
            return self.value(record)
        self.close(record, strand, value)
        return value

    def outcome(self, record: EffectRecord) -> dict[str, Value]:
        try:
            return decode(record.outcome or b"{}", self._secrets)  # type: ignore[no-any-return]
        except UsageError as missing_secret:
            raise ReplayMismatch(str(missing_secret)) from None

    def value(self, record: EffectRecord) -> Value:
        return self.outcome(record).get("value")

    def ask(self, kind: str, text: str, lifetime: float | None = None) -> str:
        """Record a question for a person. Gives its id."""
        now = time.time()
        question_id = f"q{next(self._question_numbers)}"
        question = Question(question_id, kind, self._secrets.mask_text(text), now, lifetime and now + lifetime)
        self.questions[question_id] = question
        self._writer.save_question(question)
        return question_id
