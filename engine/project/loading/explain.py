"""Words for a value that fails validation."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import ErrorDetails

from engine.data.values import describe

LONGEST_SHOWN = 80
_WANTED = {
    "string_type": "text",
    "list_type": 'a list (each item starts with "- ")',
    "dict_type": 'a mapping of "key: value" pairs',
    "model_type": 'a mapping of "key: value" pairs',
    "dataclass_type": 'a mapping of "key: value" pairs',
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "a number"),
}


def explain(error: ErrorDetails, subject: str) -> str:
    """A pydantic error in the words of someone who writes YAML."""
    keys = [f'"{part}"' for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    name, value = keys[-1] if keys else subject, error["input"]
    if error["type"] == "missing":
        return f"{keys[-2] if len(keys) > 1 else subject} needs the key {name}"
    if error["type"] == "value_error":
        return f"{name} " + str(error["ctx"]["error"])
    if error["type"] == "too_short":
        return f"{name} is empty; give it at least one entry"
    wanted = _WANTED.get(error["type"]) or error["msg"].removeprefix("Input should be ").replace("'", '"')
    return f"{name} should be {wanted}, not {show(value)}"


def as_written(error: ErrorDetails, node: Any) -> ErrorDetails:
    """Without the key that a lone value stands for, as `retry: 3` does for `attempts`."""
    return error if error["type"] == "missing" else error | {"loc": tuple(_written_keys(error["loc"], node))}


def _written_keys(path: tuple[int | str, ...], node: Any) -> Iterator[int | str]:
    for part in path:
        if isinstance(node, dict):
            node = node.get(part, {})
        elif isinstance(part, int) and isinstance(node, list) and part < len(node):
            node = node[part]
        else:
            continue
        yield part


def show(value: Any) -> str:
    """A wrong value for a message. Long text is left out, because cutting it could expose part of a secret."""
    if isinstance(value, str):
        return f'"{value}"' if len(value) <= LONGEST_SHOWN else "a long text"
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return "empty" if value is None else describe(value)
