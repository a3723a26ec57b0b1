"""The world of one try: models and searches are real, and all else is answered from the file."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from engine.api.simulation import Request
from engine.data.values import Value
from engine.testing.answer_sheet import AnswerSheet
from engine.testing.cases import Answer, Case

_VERDICTS = ("approved", "expired")


class EvalSheet(AnswerSheet):
    def __init__(self, case: Case, now: datetime | list[datetime]) -> None:
        super().__init__(case, now)
        # The names of the tools that a model was offered.
        self.offered: set[str] = set()
        self._live_step: object = None

    def perform(self, strand: Any, site: Any, act: Callable[[], Value]) -> Value:
        before, value = self.now, super().perform(strand, site, act)
        # Time is simulated, but the pause before a real request is tried again has to be real.
        if site.effect.kind.name == "sleep" and site.step is self._live_step:
            time.sleep((self.now - before).total_seconds())
        return value

    def answer(self, request: Request) -> Value:
        kind = request.effect.kind
        if kind.is_evaluated:
            self._live_step = request.step
            if isinstance(compared := kind.compared(request.effect.request, prompts=False), dict):
                self.offered.update(compared.get("tools", ()))
            return request.perform()
        if request.is_approval and not self._fitting(request, None):
            return kind.from_answer(request.effect.request, {"approved": True, "by": "the evaluation"})
        return super().answer(request)

    def _fitting(self, request: Request, effect: str | None) -> list[Answer]:
        for name in (self._names.numbered(request.step), request.step.name):
            if queue := self._queues.get((request.operation, name, effect)):
                own = (one for one in queue if _is_verdict(one) == request.is_approval)
                return [one for one in own if not self._compare(one.keys, request)]
        return []

    def _take(self, request: Request, effect: str | None) -> Answer | None:
        """A model may call a tool at any time, and more than once. So the request chooses among the answers."""
        if not (fitting := self._fitting(request, effect)):
            return None
        answer = next((one for one in fitting if self._uses[id(one)] < one.keys.times), fitting[-1])
        self._uses[id(answer)] += 1
        return answer


def _is_verdict(answer: Answer) -> bool:
    given = answer.keys.answer
    return isinstance(given, dict) and any(isinstance(given.get(key), bool) for key in _VERDICTS)
