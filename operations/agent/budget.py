"""Counts an agent's tokens, with those of the agents that it calls."""

from __future__ import annotations

import math
import threading
from typing import NamedTuple

from engine import StepContext, to_json
from operations.models.providers.messages import Json, Usage

_CALLER = "agent.caller"
# About right for English and for JSON. Counting bytes makes up for scripts whose characters cost more.
_BYTES_PER_TOKEN = 4


def with_estimates(usage: Usage, request: str, reply: list[Json]) -> Usage:
    """Estimates each count that the server has left out, from the request's body and the reply's parts."""
    return Usage(usage.input_tokens or _tokens_in(request), usage.output_tokens or _tokens_in(to_json(reply)))


def _tokens_in(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)


class _Caller(NamedTuple):
    budget: Budget
    # Fixed before the turn's calls start. Agents that run side by side never see each other's spending, so a replay,
    # whose timing differs, stops each of them at the same call.
    tokens_left: float


class Budget:
    def __init__(self, max_total_tokens: int | None, step: StepContext) -> None:
        self.usage = Usage()
        self._lock = threading.Lock()
        self.set_limit(max_total_tokens, step)

    def set_limit(self, max_total_tokens: int | None, step: StepContext) -> None:
        self._most: float = max_total_tokens or math.inf
        self._limit = "max_total_tokens"
        caller = step.handed_down.get(_CALLER)
        self._caller = caller.budget if isinstance(caller, _Caller) else None
        if isinstance(caller, _Caller) and caller.tokens_left < self._most:
            self._most, self._limit = caller.tokens_left, "what the calling agent's max_total_tokens leaves"

    def spend(self, usage: Usage) -> None:
        with self._lock:
            before = self.usage
            self.usage = Usage(before.input_tokens + usage.input_tokens, before.output_tokens + usage.output_tokens)
        if self._caller:
            self._caller.spend(usage)

    @property
    def is_limited(self) -> bool:
        return self._most < math.inf

    @property
    def tokens_left(self) -> float:
        return self._most - sum(self.usage)

    def for_tools(self) -> dict[str, object]:
        """What a turn's calls hand down to the agents inside them."""
        return {_CALLER: _Caller(self, self.tokens_left)}

    def used_up(self) -> str:
        return f"the agent has used {sum(self.usage):,} tokens, and may use {self._most:,.0f} ({self._limit})"
