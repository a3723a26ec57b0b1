"""Optional inputs that were not given. They read as null, but a JSON body leaves them out."""

from collections.abc import Mapping
from enum import Enum, auto

from engine.data.values import Value

# Set by the first `absent_name`. Until then, `without_absent` need not search.
_in_use = False


class Blank(Enum):
    """A marker for a value that nobody gave. A global or an input that holds one reads as null."""

    NOT_GIVEN = auto()
    # A global that the project declares as null, and has not set since.
    DECLARED = auto()


NOT_GIVEN = Blank.NOT_GIVEN


def with_nulls(inputs: Mapping[str, Value]) -> dict[str, Value]:
    return {name: None if value is NOT_GIVEN else value for name, value in inputs.items()}


class _AbsentName(str):
    __slots__ = ()


def absent_name(name: str) -> str:
    """The key of a member that stands for an input which was not given. Copies of the data keep the mark."""
    global _in_use
    _in_use = True
    return _AbsentName(name)


def is_absent_name(name: str) -> bool:
    return type(name) is _AbsentName


def without_absent(value: Value) -> Value:
    """The data without the members that stand for inputs which were not given, unless they have been set since."""
    if _in_use and isinstance(value, list):
        return [without_absent(item) for item in value]
    if _in_use and isinstance(value, dict):
        kept = (pair for pair in value.items() if type(pair[0]) is not _AbsentName or pair[1] not in (None, ""))
        return {name: without_absent(item) for name, item in kept}
    return value
