"""Large lists and dictionaries stay in this process. A script gets proxies (`proxies.js`), and sends back its edits."""

from bisect import insort
from collections.abc import Sequence
from itertools import islice, pairwise

from engine.data.stored import whole
from engine.data.values import Value
from engine.limits import Limits
from engine.script.globals import Globals
from engine.script.javascript.conversion import Converter
from engine.script.sharing import own
from engine.script.sizes import ELEMENT_WEIGHT, KEY_WEIGHT, stored_weight, weigh
from engine.script.values import CONTAINERS

_LARGE = 100
_NO_INDEX = 2**32 - 1

# The keys that lead to a part, and its new value.
Edit = tuple[list[int | str], Value]


def _is_large(value: Value) -> bool:
    """Whether it has many members, or holds something that has."""
    if type(value) not in CONTAINERS:
        return False
    members = value.values() if type(value) is dict else value
    return len(value) >= _LARGE or any(_is_large(member) for member in members if type(member) in CONTAINERS)


class Proxies:
    def __init__(self, converter: Converter, allows_proxies: bool) -> None:
        self._converter = converter
        self._allows_proxies = allows_proxies
        # Each value with the name of the member that it is in.
        self._proxied: list[tuple[Value, str | None]] = []

    def show(self, value: Value, member: str | None = None) -> str:
        """The value as JSON, or for a large one "*" and the proxy's [number, length, is_array]."""
        if not (self._allows_proxies and _is_large(value := whole(value))):
            return self._converter.show(value, member)
        self._proxied.append((value, member))
        return f"*[{len(self._proxied) - 1},{len(value)},{type(value) is list:d}]"

    def whole(self, number: int) -> str:
        return self._converter.show(*self._proxied[number])

    def member(self, number: int, key: int | str) -> str:
        value, member = self._proxied[number]
        if isinstance(key, int):
            return self.show(value[key], member)
        return self.show(value[key], key) if key in value else "?"

    def end(self) -> None:
        """Drops the references, which would make `own` copy each value before `apply` changes it."""
        self._proxied.clear()

    def apply(self, variables: Globals, name: str, edits: list[Edit], limits: Limits) -> None:
        # The keys that the edits add, by the path of their dictionary.
        new_keys: dict[tuple[int | str, ...], list[str]] = {}
        for path, value in edits:
            if not path:
                variables.set(name, self._converter.restore(value, variables.get(name)))
                continue
            *outer, key = path
            container = _open(variables, name, outer)
            is_new = key == len(container) if isinstance(key, int) else key not in container
            before = None if is_new else container[key]
            member = next((step for step in reversed(path) if isinstance(step, str)), None)
            value = self._converter.restore(value, before, member)
            room = ELEMENT_WEIGHT + (KEY_WEIGHT + len(key) if isinstance(key, str) else 0)
            if variables.tally.is_due(name.lower(), room + stored_weight(value, len(path), limits), limits):
                change = weigh(value, 0, limits) - weigh(before, 0, limits)
                variables.tally.settle(name.lower(), weigh(variables.get(name), 0, limits) + change, limits)
            if is_new and isinstance(key, int):
                container.append(value)
            else:
                container[key] = value
            if is_new and isinstance(key, str):
                new_keys.setdefault(tuple(outer), []).append(key)
            del container, before
        for steps, keys in new_keys.items():
            _put_in_order(_open(variables, name, steps), keys)


def _open(variables: Globals, name: str, path: Sequence[int | str]) -> Value:
    container = variables.edit(name)
    for step in path:
        container = own(container, step)
    return container


def _rank(key: str) -> int:
    """JavaScript keeps the keys that are whole numbers first, and in order."""
    is_whole = key.isascii() and key.isdigit() and len(key) <= 10 and str(int(key)) == key
    return min(int(key), _NO_INDEX) if is_whole else _NO_INDEX


def _put_in_order(dictionary: dict[str, Value], new_keys: list[str]) -> None:
    """Moves the keys that were just added to where JavaScript has them. The others keep their order."""
    if min(map(_rank, new_keys)) == _NO_INDEX:
        return
    last_keys = list(islice(reversed(dictionary), len(new_keys) + 1))
    if all(_rank(later) >= _rank(earlier) for later, earlier in pairwise(last_keys)):
        return
    keys = list(islice(dictionary, len(dictionary) - len(new_keys)))
    for key in new_keys:
        insort(keys, key, key=_rank)
    values = list(map(dictionary.__getitem__, keys))
    dictionary.clear()
    dictionary.update(zip(keys, values, strict=True))
