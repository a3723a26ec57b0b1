"""Hands out the answers of a test file, and notices a request that has none or is not the one expected."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from engine.api.simulation import Abandoned, Answers, Checkpoint, Request
from engine.data.values import Value
from engine.errors import Position, ProjectError, StepError
from engine.project.model.step_names import StepNames
from engine.project.source.files import file_error
from engine.testing.cases import Answer, Case
from engine.testing.differences import differences
from engine.testing.shapes import AnswerKeys, TimeLimit
from engine.testing.tags import with_tags
from engine.testing.yaml_writer import write_yaml

_PASTED_REQUEST_LINES = 40


class Finding(NamedTuple):
    """One reason why a test fails. In `details`, "-" marks what the test expects and "+" what happened."""

    position: Position
    message: str
    details: list[str]

    def __str__(self) -> str:
        return "\n".join([f"{self.position}: {self.message}", *(f"  {line}" for line in self.details)])


def play(keys: AnswerKeys, request: Request) -> Value:
    """The outcome that an answer stands for. Raises ValueError if it has the wrong shape for the effect."""
    if keys.stop:
        request.stop_run(keys.stop)
    if keys.already_done:
        request.skip_as_done(is_unknown=keys.already_done == "unknown")
    if keys.error:
        raise StepError(**dict(keys.error))
    if keys.timeout:
        request.time_out()
    return request.effect.kind.from_answer(request.effect.request, keys.answer)


def as_written(answer: Value, common: dict[str, Value]) -> dict[str, Value]:
    """Joins a tagged answer with `common`, its `AnswerKeys`. It goes under "answer" if its own keys could clash."""
    is_flat = isinstance(answer, dict) and not any(key in AnswerKeys.model_fields or key[:1] == "$" for key in answer)
    return common | (answer if answer and is_flat else {} if answer is None else {"answer": answer})


class AnswerSheet(Answers):
    def __init__(self, case: Case, now: datetime | list[datetime], *, notes_changes: bool = False) -> None:
        """With `notes_changes`, a request that differs from its `request` goes into `changes`, and is answered."""
        super().__init__(now)
        self.changes: dict[Position, Value] = {}
        self._notes_changes = notes_changes
        # What ended the run: a reason to fail, or an answer that is malformed.
        self.stopped_by: Finding | ProjectError | None = None
        self.open_waits: list[Request] = []
        self._case = case
        self._secrets = case.setting.secrets
        self._names = StepNames(case.setting.definition)
        self._queues: dict[tuple[str, str, str | None], deque[Answer]] = {}
        for (operation, step), answers in case.answers.items():
            for answer in answers:
                self._queues.setdefault((operation, step, answer.keys.effect), deque()).append(answer)
        self._uses = Counter[int]()
        self._asked = Counter[tuple[str, int]]()
        # By operation and step: the kind of a harmless effect that ran without an answer.
        self._ran_unasked: dict[tuple[str, str], str] = {}
        self._time_limits = {operation: deque(limits) for operation, limits in case.time_limits.items()}
        self._checkpoints = Counter[str]()

    def answer(self, request: Request) -> Value:
        self._asked[request.operation, id(request.step)] += 1
        if answer := self._take(request, None):
            return self._play(answer, request)
        if request.is_approval or request.is_event:
            self.open_waits.append(request)
            value = request.wait()
            self.open_waits.pop()
            return value
        raise self._abandoned(self._missing(request))

    def amend(self, request: Request, value: Value, error: StepError | None) -> Value:
        if answer := self._take(request, request.effect.kind.name):
            return self._play(answer, request)
        for step in (request.step.name, self._names.numbered(request.step)):
            self._ran_unasked[request.operation, step] = request.effect.kind.name
        if error:
            raise error
        return value

    def _take(self, request: Request, effect: str | None) -> Answer | None:
        operation, step = request.operation, request.step
        for name in (self._names.numbered(step), step.name):
            if queue := self._queues.get((operation, name, effect)):
                answer = queue[0]
                self._uses[id(answer)] += 1
                return queue.popleft() if self._uses[id(answer)] == answer.keys.times else answer
        return None

    def _play(self, answer: Answer, request: Request) -> Value:
        keys = answer.keys
        if self._notes_changes and self._compare(keys.model_copy(update={"request_has": None}), request):
            sent = request.effect.kind.compared(request.effect.request, prompts=self._case.prompts)
            self.changes[answer.request_position] = sent
            keys = keys.model_copy(update={"request": None})
        if lines := self._compare(keys, request):
            message = f"{self._subject(request)} sent another request than the test expects"
            raise self._abandoned(Finding(answer.position, message, lines))
        try:
            return play(answer.keys, request)
        except ValueError as error:
            message = f"the answer for {self._subject(request)} {error}"
            if isinstance(request.effect.kind.example, list):
                message += '. A list under a step is a list of answers, so write "answer: [...]" for one that is a list'
            raise self._abandoned(file_error(answer.position, message)) from None

    def _compare(self, keys: AnswerKeys, request: Request) -> list[str]:
        kind, sent, lines = request.effect.kind, request.effect.request, []
        if keys.request is not None:
            expected, actual = keys.request, kind.compared(sent, prompts=self._case.prompts)
            if not self._case.prompts and isinstance(expected, dict):
                wording = (_keys_of(kind.compared(sent, prompts=True)) - _keys_of(actual)) & expected.keys()
                expected = {key: part for key, part in expected.items() if key not in wording}
                actual = {} if actual is None else actual
            lines += differences(expected, actual, "request", self._secrets)
            # A model gets a tool's result with its tokens masked.
            if lines and isinstance(expected, dict) and isinstance(actual, dict) and "results" in expected:
                expected = expected | {"results": self._secrets.mask(expected["results"])}
                lines = differences(expected, actual, "request", self._secrets)
            if lines and not differences(expected, actual, "request", self._secrets, partly=True):
                lines.append('To compare only the parts that the test names, write "request_has" for "request".')
        if keys.request_has is not None:
            # Naming a part of the prompt is a request to compare it.
            views = [kind.compared(sent, prompts=prompts) for prompts in (True, False)]
            views = [view | kind.background(sent) if isinstance(view, dict) else view for view in views]
            found = (differences(keys.request_has, view, "request", self._secrets, partly=True) for view in views)
            lines += min(found, key=bool)
        return lines

    def _abandoned(self, reason: Finding | ProjectError) -> Abandoned:
        self.stopped_by = self.stopped_by or reason
        return Abandoned()

    def _subject(self, request: Request) -> str:
        name, (file, line, _) = self._names.shortest(request.step), request.step.position
        return f'the step "{name}" of "{request.operation}" ({file}:{line})'

    def _missing(self, request: Request) -> Finding:
        operation, effect = request.operation, request.effect
        number = self._asked[operation, id(request.step)]
        which = "its request" if number == 1 else f"its request number {number}"
        summary = self._secrets.mask_text(effect.kind.summary(effect.request))
        advice = "Add one to the test:" if number == 1 else 'Add one to its list, or repeat the last with "times":'
        position = self._case.place("answers", operation, self._names.shortest(request.step))
        message = f"{self._subject(request)} has no answer for {which}: {summary}"
        return Finding(position, message, [advice, *self.to_paste(request)])

    def to_paste(self, request: Request) -> list[str]:
        kind = request.effect.kind
        compared = with_tags(kind.compared(request.effect.request, prompts=self._case.prompts), self._secrets)
        is_shown = compared and write_yaml(compared).count("\n") <= _PASTED_REQUEST_LINES
        answer = as_written(
            {"some": "data"} if request.is_event else kind.example or None, {"request": compared} if is_shown else {}
        )
        answers = {"answers": {request.operation: {self._names.shortest(request.step): [answer]}}}
        return write_yaml(answers, open_levels=5).splitlines()

    def time_limit(self, operation: str, at: Checkpoint) -> TimeLimit | None:
        coming = self._time_limits.get(operation)
        return coming[0][0] if coming and coming[0][0].after == self._checkpoints[operation] else None

    def pass_checkpoint(self, operation: str, at: Checkpoint) -> None:
        if self.stopped_by:
            raise Abandoned
        if self.time_limit(operation, at):
            self._time_limits[operation].popleft()
            self._checkpoints[operation] = 0
        else:
            self._checkpoints[operation] += 1

    def has_time_limits(self) -> bool:
        return any(self._time_limits.values())

    def unused(self) -> Iterator[Finding]:
        for (operation, step, effect), queue in self._queues.items():
            if not queue:
                continue
            number = sum(answer.keys.times - self._uses[id(answer)] for answer in queue)
            what = "1 answer was" if number == 1 else f"{number:,} answers were"
            unasked = None if effect else self._ran_unasked.get((operation, step))
            advice = [f'Its "{unasked}" effects need none. To answer one all the same, add "effect: {unasked}".']
            message = f'{what} not used: the step "{step}" of "{operation}" made fewer requests'
            yield Finding(queue[0].position, message, advice if unasked else [])
        for operation, limits in self._time_limits.items():
            if limits:
                yield Finding(limits[0][1], f'"{operation}" ended before this time limit', [])


def _keys_of(request: Value) -> set[str]:
    return set(request) if isinstance(request, dict) else set()
