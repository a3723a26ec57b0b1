"""What a round costs: by the connection's own prices, or else by the published ones."""

from __future__ import annotations

from importlib.util import find_spec

from engine import needs_extra
from operations.models.providers.base import Reading


def totals_of(reading: Reading) -> dict[str, int]:
    """Input includes what was read from the cache and what was written to it."""
    totals = reading.usage._asdict()
    if reading.cached_tokens:
        totals["cached_tokens"] = reading.cached_tokens
    if reading.cache_write_tokens:
        totals["cache_write_tokens"] = reading.cache_write_tokens
    return totals


def no_price(model: str, connection: str) -> str:
    advice = f'give "{connection}" its own, as in "prices: {{{model}: {{input: 2.5, output: 10}}}}"'
    published = "" if find_spec("genai_prices") else f". A published price {needs_extra('prices')}"
    return f'"max_cost" cannot be kept, because the price of "{model}" is not known; {advice}{published}'
