"""The bound on arrays and dictionaries that a script puts together."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import partial
from operator import is_not

from engine.data.values import MAX_DEPTH, Value
from engine.errors import ScriptError
from engine.limits import Limits
from engine.script.values import CONTAINERS, check_size, too_deep

# A weight is a size in characters. These are about what each thing takes in memory.
ELEMENT_WEIGHT = 8
KEY_WEIGHT = 24
CONTAINER_WEIGHT = 64
# The keys of a dictionary weigh nothing up to this total length, because many rows probably share them.
_SHARED_KEYS = 1000
# An empty array takes the memory of about this many elements.
_CONTAINER_ELEMENTS = 16
_LONG = 1000


def _present(array: list[Value]) -> Iterable[Value]:
    """Passes over the unset elements of a sparse array quickly."""
    return filter(partial(is_not, None), array) if len(array) > _LONG else array


def weigh(value: Value, depth: int, limits: Limits) -> int:
    """The weight of a value. Fails if it has too many elements, or is too deep to go `depth` levels inside another."""
    if type(value) not in CONTAINERS:
        return len(value) if isinstance(value, (str, bytes)) else 0
    weight, elements, level = 0, -_CONTAINER_ELEMENTS, [value]
    while level:
        if (depth := depth + 1) > MAX_DEPTH:
            raise too_deep()
        inner: list[Value] = []
        for part in level:
            elements += len(part) + _CONTAINER_ELEMENTS
            check_size(elements + _CONTAINER_ELEMENTS * len(inner), limits)
            weight += CONTAINER_WEIGHT + ELEMENT_WEIGHT * len(part)
            if type(part) is dict and (keys := sum(map(len, part))) > _SHARED_KEYS:
                weight += keys + KEY_WEIGHT * len(part)
            for item in part.values() if type(part) is dict else _present(part):
                if type(item) in CONTAINERS:
                    inner.append(item)
                elif isinstance(item, (str, bytes)):
                    weight += len(item)
        level = inner
    return weight


class Tally(dict[Hashable, int]):
    """The weight added to each variable. Removals are not subtracted, so it only tells when to `weigh` a variable."""

    def is_due(self, variable: Hashable, weight: int, limits: Limits) -> bool:
        self[variable] = total = self.get(variable, 0) + weight
        return total > limits.value_size

    def settle(self, variable: Hashable, weight: int, limits: Limits) -> None:
        """Replace the estimate with the variable's true weight. Raises ScriptError if that is over the limit."""
        most = limits.value_size
        if weight > most:
            raise ScriptError(
                f"the variable would hold more than {most:,} characters or elements, where an element counts as "
                f"{ELEMENT_WEIGHT}, also an unset one below the index; keep less in it, use a Dict() for large "
                "numbers such as ids, or raise limits.value_size",
                kind="limit",
            )
        # Without some room, a variable that stays near the limit would be weighed at each change.
        self[variable] = min(weight, most - most // 8)


def stored_weight(value: Value, depth: int, limits: Limits) -> int:
    """What storing a value adds to a tally. It is capped, so that one large value alone never fails."""
    return min(weigh(value, depth, limits), limits.value_size // 2)
