"""What a model call costs by its provider's published prices. They come from genai-prices, offline."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from engine.data.cache import cache_folder

_PROVIDER_IDS = {"gcp.gemini": "google"}


def published_cost(row: Mapping[str, Any], at: float) -> float | None:
    """In dollars, or None if the price is not known. `row` is that of a model's round, and `at` its Unix time."""
    tokens, model = row["totals"], str(row.get("model"))
    if (provider := _pricing_provider(model, str(row.get("provider")), str(row.get("host", "")))) is None:
        return None
    from genai_prices import Usage, calc_price

    try:
        usage = Usage(
            input_tokens=tokens.get("input_tokens", 0),
            output_tokens=tokens.get("output_tokens", 0),
            cache_read_tokens=tokens.get("cached_tokens", 0),
            cache_write_tokens=tokens.get("cache_write_tokens", 0),
        )
        price = calc_price(usage, model, provider_id=provider, genai_request_timestamp=datetime.fromtimestamp(at, UTC))
    except (LookupError, ValueError):
        return None
    return float(price.total_price)


@cache
def _pricing_provider(model: str, provider: str, host: str) -> str | None:
    """The host decides. For one that is not known, such as a gateway, the type of the connection does."""
    if not (package := find_spec("genai_prices")):
        return None
    # Loading the prices takes half a second, which a model without a price should not cost each time.
    key = ascii([model, provider, host, Path(str(package.origin)).stat().st_mtime_ns])
    unpriced = cache_folder() / "unpriced" / sha256(key.encode()).hexdigest()[:24]
    if unpriced.exists():
        return None
    from genai_prices.data_snapshot import get_snapshot

    prices = get_snapshot()
    chosen = _PROVIDER_IDS.get(provider, provider)
    with suppress(LookupError):
        chosen = prices.find_provider(None, None, f"https://{host}/v1").id
    with suppress(LookupError):
        return str(prices.find_provider_model(model, None, chosen, None)[0].id)
    with suppress(OSError):
        unpriced.parent.mkdir(parents=True, exist_ok=True)
        unpriced.touch()
    return None


def with_cost(row: Mapping[str, Any], at: float) -> dict[str, Any]:
    """The row's totals. A run works out a published price only if it needs one, so readers do it here."""
    totals = dict(row["totals"])
    if "cost" not in totals and row.get("role") == "model":
        totals["cost"] = published_cost(row, at)
    return totals


def added_up(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Of two totals. A sum with a part that is not known is None."""
    pairs = {name: (first.get(name, 0), second.get(name, 0)) for name in {**first, **second}}
    return {name: None if None in pair else round(sum(pair), 12) for name, pair in pairs.items()}
