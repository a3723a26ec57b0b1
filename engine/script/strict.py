"""The rule for numbers in a mapping: text counts as a number only if all of it is one.

Studio's rule takes whatever number a text starts with, or 0, and scripts keep that. The checks here are reached only
where the two rules could differ, so clean data does not pay for them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise

from engine.data.values import Value, is_decimal, quoted
from engine.errors import ScriptError

IS_STRICT = ContextVar("strict numbers", default=False)

_NUMBER = re.compile(r"\s*[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\s*")
# As people write amounts: 1,234.50, 1 234,50, $5, 12 %.
_AMOUNT = r"\s*[-+]?[$€£¥]? ?-?(?:[0-9]{1,3}(?:[.,'\s][0-9]{3})+|[0-9]+)(?:[.,][0-9]+)?\s?[$€£¥%]?\s*"


@contextmanager
def strict_numbers(is_strict: bool = True) -> Iterator[None]:
    """For the scripts that run in the block, but not for the scripts and operations that those call."""
    token = IS_STRICT.set(is_strict)
    try:
        yield
    finally:
        IS_STRICT.reset(token)


def _shown(value: Value) -> str:
    return quoted(value) if isinstance(value, str) else str(value)


def _is_number(value: Value) -> bool:
    if isinstance(value, str):
        return _NUMBER.fullmatch(value) is not None
    return type(value) in (int, float) or is_decimal(value)


def is_amount(value: Value) -> bool:
    """Whether it is a number, or text that a person would read as one."""
    return _is_number(value) or (isinstance(value, str) and re.fullmatch(_AMOUNT, value) is not None)


def require_number(text: str) -> None:
    """Blank text passes, as it is how CSV and XML write null."""
    if not text.strip() or _NUMBER.fullmatch(text):
        return
    if re.fullmatch(r"\s*[-+]?[0-9][0-9.,'\s]*", text):
        advice = 'read separators with ParseNumber(text), or with ParseNumber(text, ",") if the comma marks decimals'
    else:
        advice = 'correct it, drop the record with "where", or test it first with IsValid(Double(x))'
    raise ScriptError(f"{_shown(text)} is not a number; {advice}", retryable=False)


def require_boolean(text: str) -> None:
    if text.strip() and text.lower() not in ("true", "t", "false", "f") and not _NUMBER.fullmatch(text):
        advice = 'compare it, as in text == "yes" or Length(text) > 0'
        raise ScriptError(f"{_shown(text)} is neither true nor false; {advice}", retryable=False)


def is_word_and_number(left: Value, right: Value) -> bool:
    """Text without a digit equals no number, however that is written."""
    text, other = (left, right) if isinstance(left, str) else (right, left)
    if not isinstance(text, str) or isinstance(other, str) or not _is_number(other):
        return False
    return bool(text.strip()) and not any(map(str.isdigit, text))


def refuse_joined_numbers(left: Value, right: Value) -> None:
    """For a `+` of which one side is text."""
    if is_amount(left) and is_amount(right):
        reader = "Double(x)" if _is_number(left) and _is_number(right) else "ParseNumber(x)"
        advice = f'to add them, convert text with {reader}; to join them, start with "" + ...'
        raise ScriptError(f"{_shown(left)} + {_shown(right)} would join their digits; {advice}", retryable=False)


def refuse_misleading_order(values: Sequence[Value]) -> None:
    """As text, "10" comes before "9". Numbers in text pass if they have the same order either way."""
    if not all(isinstance(value, str) and (not value or _NUMBER.fullmatch(value)) for value in values):
        return
    for first, second in pairwise(sorted(filter(None, values))):
        if float(first) > float(second):
            fault = f"{_shown(first)} and {_shown(second)} are text, in which the larger number would come first"
            raise ScriptError(f"{fault}; convert them with Double(x)", retryable=False)


def check_order(values: Sequence[Value]) -> None:
    """Call this before sorting. It raises ScriptError if numbers are strict, and the values would sort misleadingly."""
    if IS_STRICT.get():
        refuse_misleading_order(values)


def refuse_date_and_text(left: Value, right: Value) -> None:
    for moment, text in ((left, right), (right, left)):
        if isinstance(text, str) and hasattr(moment, "isoformat") and not _is_number(text):
            raise ScriptError(f"a date is compared with the text {_shown(text)}; convert that with Date(x)")
