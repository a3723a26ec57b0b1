"""Counts an agent's tokens and their cost, with those of the agents that it calls."""

from __future__ import annotations

import math
import threading
from typing import NamedTuple

from engine import StepContext, to_json
from operations.agent.settings import AgentSettings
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
    cost_left: float


class Budget:
    def __init__(self, settings: AgentSettings, step: StepContext) -> None:
        self.usage, self._cached_tokens = Usage(), 0
        # None once a price is not known.
        self._cost: float | None = 0
        self._read = settings.usage_read
        self._lock = threading.Lock()
        self.read_limits(settings, step)

    def read_limits(self, settings: AgentSettings, step: StepContext) -> None:
        self._most: float = step.render(settings.max_total_tokens) if settings.max_total_tokens else math.inf
        self._most_cost = step.render(settings.max_cost) if settings.max_cost else math.inf
        self._limit, self._cost_limit = "max_total_tokens", "max_cost"
        caller = step.handed_down.get(_CALLER)
        self._caller = caller.budget if isinstance(caller, _Caller) else None
        if isinstance(caller, _Caller) and caller.tokens_left < self._most:
            self._most, self._limit = caller.tokens_left, "what the calling agent's max_total_tokens leaves"
        if isinstance(caller, _Caller) and caller.cost_left < self._most_cost:
            self._most_cost, self._cost_limit = caller.cost_left, "what the calling agent's max_cost leaves"
        self.limits_cost = self._most_cost < math.inf
        self.is_limited = self.limits_cost or self._most < math.inf
        # Published prices take half a second to load.
        self.needs_cost = self.limits_cost or "cost" in self._read

    def spend(self, usage: Usage, cached_tokens: int, cost: float | None) -> None:
        with self._lock:
            before = self.usage
            self.usage = Usage(before.input_tokens + usage.input_tokens, before.output_tokens + usage.output_tokens)
            self._cached_tokens += cached_tokens
            self._cost = None if cost is None or self._cost is None else round(self._cost + cost, 12)
        if self._caller:
            self._caller.spend(usage, cached_tokens, cost)

    @property
    def tokens_left(self) -> float:
        return self._most - sum(self.usage)

    @property
    def _cost_left(self) -> float:
        return self._most_cost - (self._cost or 0)

    @property
    def left(self) -> float:
        """Only its sign counts: it is zero at a limit, and negative past one."""
        return min(self.tokens_left, self._cost_left) if self.is_limited else 1

    def for_tools(self) -> dict[str, object]:
        """What a turn's calls hand down to the agents inside them."""
        return {_CALLER: _Caller(self, self.tokens_left, self._cost_left)}

    def as_global(self) -> dict[str, float | None]:
        """Stored runs and their tests have only the two counts, so the others appear where they say something."""
        usage: dict[str, float | None] = self.usage._asdict()
        if "cached_tokens" in self._read:
            usage["cached_tokens"] = self._cached_tokens
        if self.needs_cost or self._cost:
            usage["cost"] = self._cost
        return usage

    def used_up(self) -> str:
        if self._cost_left < self.tokens_left:
            return f"the agent has cost ${self._cost:.4g}, and may cost ${self._most_cost:.4g} ({self._cost_limit})"
        return f"the agent has used {sum(self.usage):,} tokens, and may use {self._most:,.0f} ({self._limit})"
