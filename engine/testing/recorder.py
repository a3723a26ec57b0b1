"""Answers a simulated run from the journal of a stored one, and notes each answer as a test file would give it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from engine.data.values import Value
from engine.runtime.interpreter.approvals import ANSWER
from engine.runtime.journal.journal import TIMEOUT
from engine.store.codec import decode
from engine.store.records import EffectRecord
from engine.testing.answer_sheet import Abandoned, as_written
from engine.testing.shapes import AnswerKeys, Failure, TimeLimit
from engine.testing.simulation import AnsweringWorld, Request, play
from engine.testing.step_names import TIME_LIMIT, StepNames
from engine.testing.tags import with_tags

if TYPE_CHECKING:
    from engine.runtime.interpreter.branches import Outcome
    from engine.runtime.journal.strand import Strand
    from engine.testing.cases import Setting

# A run that was stopped in a loop has left no mark of where, and its loop may never end.
_CHECKPOINTS_PAST_THE_END = 1000


class _Noted(NamedTuple):
    written: dict[str, Any]
    # False if the test would go the same way without it, and it has no write to compare.
    is_needed: bool = True


class Recorder(AnsweringWorld):
    def __init__(
        self,
        setting: Setting,
        effects: Iterable[EffectRecord],
        status: str,
        read: Callable[[bytes], Value],
        *,
        prompts: bool,
    ) -> None:
        """`read` gives a stored outcome with stand-ins in it."""
        super().__init__(setting.now)
        self.times: list[datetime] = []
        self.hides_prompts = False
        # Where the run did something that the stored one did not.
        self.strayed: str | None = None
        self._secrets = setting.secrets
        self._read = read
        self._status = status
        self._was_stopped = status in ("cancelled", "interrupted")
        self._prompts = prompts
        self._names = StepNames(setting.definition)
        self._records = {(row.strand, row.slot): row for row in effects if row.has_place and not _is_kept(row)}
        self._timeouts = {at: self._outcome(row)["value"] for at, row in self._records.items() if row.kind == TIMEOUT}
        self._checkpoints = Counter[str]()
        self._noted: dict[tuple[str, str], list[_Noted]] = {}

    def _outcome(self, record: EffectRecord) -> dict[str, Value]:
        return self._read(record.outcome or b"{}")  # type: ignore[no-any-return]

    def _recorded(self, request: Request) -> dict[str, Value] | None:
        """None if the stored run did not get to the end of this effect."""
        strand = request.strand
        record = self._records.pop((strand.key, strand.slot - 1), None)
        if record and record.kind != request.effect.kind.name:
            self._stray(request)
        is_open = (record is None and request.effect.kind is ANSWER) or (record and record.state == "started")
        if record and not is_open:
            return self._outcome(record)
        if not self._was_stopped and not (is_open and self._status == "waiting"):
            self._stray(request)
        return None

    def _stray(self, request: Request) -> NoReturn:
        self.strayed = self.strayed or f'the step "{request.step.name}" ({request.step.position})'
        raise Abandoned

    def look_at_clock(self, request: Request) -> datetime:
        if outcome := self._recorded(request):
            self.now = outcome["value"]
        self.times.append(self.now)
        return self.now

    def answer(self, request: Request) -> Value:
        outcome = self._recorded(request)
        return self._give(request, self._keys(request, outcome) if outcome else {"stop": self._status})

    def amend(self, request: Request, own: Outcome) -> Value:
        effect = request.effect
        outcome = self._recorded(request)
        if outcome is None:
            return self._give(request, {"effect": effect.kind.name, "stop": self._status})
        is_same = outcome["value"] == own.value and ("error" in outcome) == (own.error is not None)
        # What the process sees, such as the host name, would be different on the next machine.
        varies = effect.kind.reach == "process" and own.value is not None
        keys = {"effect": effect.kind.name} | self._keys(request, outcome)
        return self._give(request, keys, is_needed=not is_same or varies or effect.writes)

    def _keys(self, request: Request, outcome: dict[str, Value]) -> dict[str, Value]:
        if outcome.get("already_done"):
            return {"already_done": "unknown" if outcome.get("is_unknown") else True}
        effect, value, error = request.effect, outcome["value"], outcome.get("error")
        answer = None if error and value is None else effect.kind.to_answer(effect.request, value)
        # An answer that the step itself rejected, such as a status of 500, makes it fail again.
        return {"error": Failure(**error)} if error and answer is None else {"answer": answer}

    def _give(self, request: Request, keys: dict[str, Value], *, is_needed: bool = True) -> Value:
        kind, sent = request.effect.kind, request.effect.request
        compared = kind.compared(sent, prompts=self._prompts)
        self.hides_prompts |= kind is not ANSWER and compared != kind.compared(sent, prompts=True)
        common = ({"request": compared} if compared else {}) | {key: keys[key] for key in keys if key != "answer"}
        if "error" in keys:
            failure = keys["error"].model_dump(exclude_defaults=True)
            common["error"] = failure if len(failure) > 1 or self._has_tags(failure["message"]) else failure["message"]
        written = with_tags(common, self._secrets)
        if "answer" in keys:
            written = as_written(with_tags(keys["answer"], self._secrets), written)
        self._note(request.operation, self._names.shortest(request.step), _Noted(written, is_needed))
        return play(AnswerKeys.model_construct(**keys), request)

    def _has_tags(self, text: str) -> bool:
        return not isinstance(with_tags(text, self._secrets), str)

    def _note(self, operation: str, step: str, noted: _Noted) -> None:
        self._noted.setdefault((operation, step), []).append(noted)

    def time_limit(self, strand: Strand, operation: str) -> TimeLimit | None:
        place = (strand.key, strand.slot)
        if self._was_stopped and strand.ticks >= _CHECKPOINTS_PAST_THE_END and place not in self._records:
            return TimeLimit.model_validate({"after": self._checkpoints[operation], "stop": self._status})
        coming = self._timeouts.get(place)
        if coming is None or coming["ticks"] > strand.ticks + 1:
            return None
        return TimeLimit(after=self._checkpoints[operation], **{key: coming[key] for key in coming if key != "ticks"})

    def pass_checkpoint(self, strand: Strand, operation: str) -> None:
        if self.strayed:
            raise Abandoned
        if limit := self.time_limit(strand, operation):
            self._note(operation, TIME_LIMIT, _Noted(limit.model_dump(exclude_unset=True)))
            self._timeouts.pop((strand.key, strand.slot), None)
            self._checkpoints[operation] = 0
        else:
            self._checkpoints[operation] += 1

    def keeps_time(self) -> bool:
        return bool(self._timeouts)

    @property
    def unreached(self) -> int:
        """How many effects of the stored run this one has not come to."""
        return len(self._records)

    def answers(self) -> dict[str, dict[str, list[Any]]]:
        """The `answers` of the test file."""
        answers: dict[str, dict[str, list[Any]]] = {}
        for (operation, step), noted in self._noted.items():
            # Answers go out in order, so those for one kind of effect are kept or left out together.
            needed = {one.written.get("effect") for one in noted if one.is_needed}
            kept = [one.written for one in noted if one.written.get("effect") in needed]
            if kept:
                answers.setdefault(operation, {})[step] = kept if step == TIME_LIMIT else _without_repeats(kept)
        return answers


def _is_kept(record: EffectRecord) -> bool:
    """A test also keeps an earlier attempt's answer by itself."""
    return not record.writes and bool(decode(record.outcome or b"{}").get("is_kept"))


def _without_repeats(answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    # To `==`, 1 and true are the same, so the texts are compared.
    groups = [list(group) for _, group in groupby(answers, repr)]
    return [group[0] | ({"times": len(group)} if len(group) > 1 else {}) for group in groups]
