"""The rows of a table, from CSV or SQL. All have the same columns, so to read another one is a mistake.

A row is a plain dictionary whose keys are of the class `Column`, so a copy of it is a row too. A step makes its rows
from an effect's outcome, and not inside the effect, so that a replay gives rows too.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from engine.data.values import Value, quoted

_MOST_NAMES_SHOWN = 40


class Column(str):
    __slots__ = ()


def as_columns(names: Iterable[str]) -> list[str]:
    """A dictionary with these as its keys is a row."""
    return [Column(name) for name in names]


def is_row(value: Value) -> bool:
    return type(value) is dict and type(next(iter(value), None)) is Column


def key_for(record: dict[str, Value], name: str) -> str | None:
    """The key that the name reads. In a row that is also the only one to differ just in case, spaces, `-` or `_`."""
    if name in record:
        return name
    fitting = _fitting(tuple(record), name) if is_row(record) else ()
    return fitting[0] if len(fitting) == 1 else None


def no_column(row: dict[str, Value], name: str) -> str:
    """The error message for when `key_for` has found nothing in a row."""
    if fitting := _fitting(tuple(row), name):
        return f"{quoted(name)} could be the column {' or '.join(map(quoted, fitting))}; write one of them exactly"
    names = [quoted(column) for column in list(row)[:_MOST_NAMES_SHOWN]]
    more = f" and {len(row) - len(names):,} more" if len(row) > len(names) else ""
    return f"the row has no column {quoted(name)}; its columns are {', '.join(names)}{more}"


@lru_cache(maxsize=256)
def _fitting(columns: tuple[str, ...], name: str) -> tuple[str, ...]:
    letters = _letters(name)
    # An underscore may also stand for one sign, so that `Price__net_` reads "Price (net)".
    with_signs = re.compile(re.escape(name).replace("_", r"[\W_]"), re.IGNORECASE)
    alike = tuple(column for column in columns if _letters(column) == letters)
    return alike or tuple(filter(with_signs.fullmatch, columns))


def _letters(name: str) -> str:
    from unicodedata import normalize

    return "".join(normalize("NFC", name.casefold()).replace("-", " ").replace("_", " ").split())
