"""Answers a simulated run from the journal of a stored one, and notes each answer as a test file would give it."""

from __future__ import annotations

from collections import Counter, defaultdict
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from engine.api.recorded import RecordedAnswers, RecordedRun
from engine.api.simulation import Abandoned, Checkpoint, Request, Setting
from engine.data.values import Value
from engine.errors import StepError
from engine.project.model.step_names import TIME_LIMIT, StepNames
from engine.testing.answer_sheet import as_written, play
from engine.testing.attachments import Attachments
from engine.testing.shapes import DEFAULT_NOW, AnswerKeys, Failure, TimeLimit
from engine.testing.tags import with_tags


class _Noted(NamedTuple):
    written: dict[str, Any]
    # False if the test would go the same way without it, and it has no write to compare.
    is_needed: bool = True
    is_evaluated: bool = False


class Recorder(RecordedAnswers):
    def __init__(self, run: RecordedRun, setting: Setting, *, prompts: bool) -> None:
        super().__init__(run, setting, DEFAULT_NOW)
        self.times: list[datetime] = []
        self.hides_prompts = False
        self.attached = Attachments()
        self._secrets = setting.secrets
        self._prompts = prompts
        self._names = StepNames(setting.definition)
        self._checkpoints = Counter[str]()
        self._noted: dict[tuple[str, str], list[_Noted]] = defaultdict(list)

    def look_at_clock(self, request: Request) -> datetime:
        if outcome := self.take_outcome(request):
            self.now = outcome["value"]
        self.times.append(self.now)
        return self.now

    def answer(self, request: Request) -> Value:
        outcome = self.take_outcome(request)
        return self._give(request, self._keys(request, outcome) if outcome else {"stop": self.status})

    def amend(self, request: Request, value: Value, error: StepError | None) -> Value:
        effect = request.effect
        outcome = self.take_outcome(request)
        if outcome is None:
            return self._give(request, {"effect": effect.kind.name, "stop": self.status})
        is_same = outcome["value"] == value and ("error" in outcome) == (error is not None)
        # What the process sees, such as the host name, would be different on the next machine.
        varies = effect.kind.reach == "process" and value is not None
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
        self.hides_prompts |= not request.is_approval and compared != kind.compared(sent, prompts=True)
        common = ({"request": compared} if compared else {}) | {key: keys[key] for key in keys if key != "answer"}
        if "error" in keys:
            failure = keys["error"].model_dump(exclude_defaults=True)
            is_plain = len(failure) == 1 and isinstance(with_tags(failure["message"], self._secrets), str)
            common["error"] = failure["message"] if is_plain else failure
        written = with_tags(common, self._secrets, self.attached)
        if "answer" in keys:
            written = as_written(with_tags(keys["answer"], self._secrets, self.attached), written)
        self._noted[request.operation, self._names.shortest(request.step)].append(
            _Noted(written, is_needed, kind.is_evaluated)
        )
        return play(AnswerKeys.model_construct(**keys), request)

    def time_limit(self, operation: str, at: Checkpoint) -> TimeLimit | None:
        stop = self.stop_after(at)
        return None if stop is None else TimeLimit(after=self._checkpoints[operation], **stop)

    def pass_checkpoint(self, operation: str, at: Checkpoint) -> None:
        if self.strayed:
            raise Abandoned
        if limit := self.time_limit(operation, at):
            self._noted[operation, TIME_LIMIT].append(_Noted(limit.model_dump(exclude_unset=True)))
            self.pass_stop(at)
            self._checkpoints[operation] = 0
        else:
            self._checkpoints[operation] += 1

    def answers(self, *, for_evaluation: bool = False) -> dict[str, dict[str, list[Any]]]:
        """The `answers` of the test file. In an evaluation, the model words the requests anew."""
        answers: dict[str, dict[str, list[Any]]] = {}
        for (operation, step), noted in self._noted.items():
            # Answers go out in order, so those for one kind of effect are kept or left out together.
            needed = {one.written.get("effect") for one in noted if one.is_needed}
            kept = [one.written for one in noted if one.written.get("effect") in needed]
            if for_evaluation:
                outside = (one.written for one in noted if not one.is_evaluated and step != TIME_LIMIT)
                own = (one for one in outside if "effect" not in one and "stop" not in one)
                kept = [{key: part for key, part in one.items() if key != "request"} for one in own]
            if kept:
                answers.setdefault(operation, {})[step] = kept if step == TIME_LIMIT else _without_repeats(kept)
        return answers


def _without_repeats(answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    # To `==`, 1 and true are the same, so the texts are compared.
    groups = [list(group) for _, group in groupby(answers, repr)]
    return [group[0] | ({"times": len(group)} if len(group) > 1 else {}) for group in groups]
