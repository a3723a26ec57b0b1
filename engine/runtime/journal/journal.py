"""A run's effects by strand and slot: those of earlier owners to replay, and new ones to write."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable
from hashlib import sha256
from typing import TYPE_CHECKING

from engine.data.values import Value
from engine.errors import Cause, StepError, UsageError
from engine.runtime.journal.rewind import rewind
from engine.runtime.journal.signals import UNREADABLE, DamagedRun, ReplayMismatch
from engine.runtime.journal.strand import Stop, Strand, fork_of
from engine.store.codec import decode, encode, holds_stand_in, keep, recall, without_forms
from engine.store.delta import Delta, difference
from engine.store.records import FIRST_RELEASE, RELEASE, EffectRecord, Entry, Wait
from engine.store.secrets.secrets import Secrets
from engine.store.tables.requests import StoredRequests
from engine.store.tables.writer import RunWriter

if TYPE_CHECKING:
    from engine.data.stored import Source
    from engine.runtime.journal.set_aside import SetAside

TIMEOUT = "timeout"
# An approval is two effects: one puts the question, and a later one takes the answer.
QUESTION = "question"
APPROVAL = "approval"
_SMALL_REQUEST = 400
# Releases before this one did not journal that a script or a pattern had reached its own limit.
_JOURNALS_EVERY_STOP = 2
# Those before these told an `on_failure` operation nothing, and passed a failure on by its words.
_TELLS_HANDLERS, _MARKS_FAILURES = 4, 5
_ERROR_FIELDS = ("status", "retryable", "retry_after", "outcome_unknown")


class Journal:
    # Where the files and long lists in its outcomes are read from.
    source: Source

    def __init__(
        self, writer: RunWriter, secrets: Secrets, effects: Iterable[EffectRecord], waits: Iterable[Wait]
    ) -> None:
        self._writer = writer
        self._secrets = secrets
        effects = list(effects)
        self._unreplayed = {(row.strand, row.slot): row for row in effects if row.has_place}
        # The slots whose records a resume has discarded or set aside.
        self._vacated = {(row.strand, row.slot) for row in effects if not row.has_place}
        self.set_aside: SetAside | None = None
        self._set_aside(effects)
        # Up to this row, a model call may be worded otherwise than its record. See `Amendment`.
        self.reworded = 0
        oldest = min((row.release for row in effects), default=RELEASE)
        self.has_older_release = oldest < RELEASE
        self.has_every_stop = oldest >= _JOURNALS_EVERY_STOP
        self.tells_handlers = oldest >= _TELLS_HANDLERS
        self.marks_failures = oldest >= _MARKS_FAILURES
        self._requests = StoredRequests(writer.database, writer.run)
        self._branches: dict[tuple[str, int], int] = {}
        for key in {strand for strand, _ in self._unreplayed} - {""}:
            parent, slot, index = fork_of(key)
            self._branches[parent, slot] = max(self._branches.get((parent, slot), 0), index + 1)
        self._ids = itertools.count(max((row.id for row in effects), default=0) + 1)
        self.waits = {wait.id: wait for wait in waits}
        self._wait_numbers = itertools.count(max((int(one[1:]) for one in self.waits), default=0) + 1)
        # The latest request of each step, from which its next is stored as a delta.
        self._bases: dict[object, tuple[int, bytes]] = {}

    def _set_aside(self, effects: list[EffectRecord]) -> None:
        if any(row.state == "set_aside" for row in effects):
            from engine.runtime.journal.set_aside import SetAside

            self.set_aside = self.set_aside or SetAside(self._writer, self._secrets, self.request, self.discard)
            self.set_aside.add(effects)

    def branches_started(self, strand: Strand) -> int:
        """How many branches earlier owners are known to have started at the strand's next slot."""
        return self._branches.get((strand.key, strand.slot), 0)

    def first_unreplayed(self) -> EffectRecord | None:
        return next(iter(self._unreplayed.values()), None)

    def peek(self, strand: Strand) -> EffectRecord | None:
        return self._unreplayed.get((strand.key, strand.slot)) if self._unreplayed else None

    def got_further(self, strand: Strand) -> bool:
        """Whether an earlier owner is known to have got past where the strand is, and no resume has gone back."""
        if strand.has_ended_before or self.peek(strand):
            return True
        return strand.was_followed and (strand.key, strand.slot) not in self._vacated

    def goes_on_in_older_release(self, strand: Strand) -> bool:
        coming = self.peek(strand)
        return strand.took_older_outcome and (coming.release == FIRST_RELEASE if coming else strand.has_ended_before)

    def take_slot(self, strand: Strand) -> EffectRecord | None:
        """Move the strand on by one slot. Gives what an earlier owner recorded in the slot that it leaves."""
        recorded = self._unreplayed.pop((strand.key, strand.slot), None) if self._unreplayed else None
        if recorded is not None and recorded.clock and recorded.ended:
            strand.catch_up(recorded.clock - max(recorded.ended - recorded.started, 0), recorded.clock)
        strand.slot += 1
        strand.ticks = 0
        strand.replayed = recorded
        if recorded is None or recorded.state == "started":
            strand.replayed, strand.was_followed = None, False
        strand.took_older_outcome = (
            recorded is not None and recorded.release == FIRST_RELEASE and recorded.state != "started"
        )
        if recorded is not None:
            self.look_ahead(strand)
        return recorded

    def look_ahead(self, strand: Strand) -> None:
        """Tell the strand of a time-out in its next slot, which has to fire before it gets to another effect."""
        coming = self.peek(strand)
        stop = strand.coming_stop = Stop(**self.value(coming)) if coming and coming.kind == TIMEOUT else None
        strand.timeout_tick = stop.ticks if stop and stop.error is None else -1

    def open(
        self, strand: Strand, entry: Entry, kind: str, request: bytes, series: object, *, repeatable: bool, writes: bool
    ) -> tuple[EffectRecord | None, EffectRecord | None]:
        """For the strand's next slot: what an earlier owner recorded, or else a new record. Raises ReplayMismatch.

        It gives both if an older release, or the run that this one is a fork of, recorded another request of this
        kind. The caller then chooses.
        Requests with the same `series` are stored as deltas from one another.
        """
        compared = without_forms(request)
        slot, mark = strand.slot, sha256(compared).hexdigest()[:24]
        recorded = self.take_slot(strand)
        if recorded is None:
            if strand.has_ended_before:
                raise ReplayMismatch(f"asks for a {kind} effect where its journal holds the end of the branch")
        elif (recorded.kind, recorded.fingerprint) == (kind, mark):
            # With a secret in it, the stored request may differ from this one.
            if compared is request:
                self._bases[series] = (recorded.id, request)
            return recorded, None
        elif recorded.kind == kind and holds_stand_in(request, self._secrets):
            # Only a look into the run has stand-ins, and one may be shaped otherwise than its secret, as an address is.
            return recorded, None
        elif recorded.kind != kind or (recorded.release >= RELEASE and recorded.id > self.reworded):
            raise mismatch(kind, recorded)
        key = (next(self._ids), strand.key, slot, entry.id, kind, mark, int(repeatable), int(writes))
        record = EffectRecord(*key, "started", None, time.time(), None, 0.0, None)
        base = self._bases.get(series) if len(request) > _SMALL_REQUEST else None
        record.request = difference(base[1], request) if base else Delta(0, 0, request)
        record.base = base[0] if base and len(record.request.middle) < len(request) else None
        return recorded, record

    def request(self, record: EffectRecord) -> Value:
        """What an earlier owner asked for."""
        try:
            return self._decode(self._requests.read(record.id))
        except UNREADABLE:
            raise DamagedRun(self._writer.run.id, f"row {record.id} of its journal has no readable request") from None

    def holds_later(self, record: EffectRecord, kind: str) -> bool:
        """Whether the record's strand went on to an effect of this kind with the same request."""
        wanted = (record.strand, kind, record.fingerprint)
        return any((row.strand, row.kind, row.fingerprint) == wanted for row in list(self._unreplayed.values()))

    def discard(self, record: EffectRecord) -> None:
        record.state = "discarded"
        self._withdraw_question(record)
        self._writer.save_effect(record)

    def leave_after(self, strand: Strand) -> None:
        """The strand departs from its journal here. The later records are discarded, or set aside if they wrote."""
        if self.peek(strand) is None and not strand.key:
            return
        later = rewind(list(self._unreplayed.values()), [Cause(strand.key, strand.slot, strand.slot)], force=True)
        for record in later:
            if not record.has_place:
                self._unreplayed.pop((record.strand, record.slot), None)
                self._withdraw_question(record)
                self._writer.save_effect(record)
        self._set_aside(later)
        strand.has_ended_before = strand.was_followed = False
        self.look_ahead(strand)

    def _withdraw_question(self, record: EffectRecord) -> None:
        self.end_wait(self.value(record) if record.kind == QUESTION else record.question, "withdrawn")

    def end_wait(self, id: str | None, answer: str = "expired") -> None:
        wait = self.waits.get(id or "")
        if wait and wait.answer is None:
            self.waits[wait.id] = wait._replace(answer=answer, answered=time.time())
            self._writer.save_wait(self.waits[wait.id])

    def save_start(self, record: EffectRecord, request: bytes, series: object) -> None:
        if record.repeatable:
            # An older release may have begun it, but the outcome will be this one's.
            record.release = RELEASE
        is_new = record.request is not None
        # Saved before it enters `_bases`, because another branch may then commit a delta that refers to it.
        self._writer.save_effect(record)
        if is_new:
            self._bases[series] = (record.id, request)

    def close(self, record: EffectRecord, strand: Strand, value: Value, error: StepError | None = None) -> None:
        outcome = {"value": value}
        if error:
            outcome["error"] = {"message": error.message} | {name: getattr(error, name) for name in _ERROR_FIELDS}
            if error.kind not in ("error", "http", "unknown_outcome"):
                outcome["error"]["kind"] = error.kind
        self.end(record, strand, outcome)

    def end(self, record: EffectRecord, strand: Strand, outcome: dict[str, Value]) -> None:
        record.outcome = keep(outcome, self._secrets, strand, in_journal=True)
        record.state = "failed" if "error" in outcome else "finished"
        record.ended, record.clock = time.time(), strand.clock()
        self._writer.save_effect(record)

    def note(self, strand: Strand, entry: Entry, kind: str, value: Value, request: Value = None) -> Value:
        """Journal a decision of the runtime itself. Gives the recorded one, if there is one."""
        encoded = encode(request, self._secrets)
        recorded, new = self.open(strand, entry, kind, encoded, None, repeatable=True, writes=False)
        # No step gets this record's outcome, so it cannot be the reason why a step breaks.
        strand.replayed = None
        if recorded and new:
            raise mismatch(kind, recorded)
        if recorded:
            return self.value(recorded)
        assert new is not None
        self.close(new, strand, value)
        return value

    def recall(self, outcome: bytes | None, strand: Strand) -> dict[str, Value]:
        """A stored outcome, for a step to use again. The strand learns its tokens and secrets from it again."""
        try:
            return recall(outcome or b"{}", self._secrets, strand, self.source)  # type: ignore[no-any-return]
        except UsageError as changed_secret:
            raise ReplayMismatch(str(changed_secret)) from None

    def value(self, record: EffectRecord) -> Value:
        return self._decode(record.outcome or b"{}").get("value")

    def _decode(self, stored: bytes) -> Value:
        try:
            return decode(stored, self._secrets)
        except UsageError as missing_secret:
            raise ReplayMismatch(str(missing_secret)) from None

    def add_wait(
        self,
        kind: str,
        text: str,
        strand: Strand,
        expires: float | None = None,
        *,
        needs_value: bool = False,
        detail: bytes | None = None,
        key: str | None = None,
    ) -> str:
        """Gives its id."""
        asked = (f"q{next(self._wait_numbers)}", kind, self._secrets.mask_text(text), time.time(), expires)
        wait = Wait(*asked, needs_value=int(needs_value), strand=strand.key, detail=detail, key=key)
        self.waits[wait.id] = wait
        self._writer.save_wait(wait)
        return wait.id


def mismatch(kind: str, recorded: EffectRecord) -> ReplayMismatch:
    other = f"another {kind} request" if recorded.kind == kind else f"a {recorded.kind} effect"
    return ReplayMismatch(f"asks for a {kind} effect where its journal holds {other} (row {recorded.id})")
