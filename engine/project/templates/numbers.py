"""Numbers in templates: decimal arithmetic, and no guess at a number in text."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal, localcontext
from typing import Any

import jinja2

from engine.data.values import describe, read_number
from engine.project.loading.explain import LONGEST_SHOWN, show
from engine.project.templates.sizes import TooLarge
from engine.script.operators import as_decimal
from engine.script.strict import is_amount

MOST_DIGITS = 308
_MOST_BITS = 1024
# The same precision as in scripts.
_EXACT_DIGITS, _QUOTIENT_DIGITS = 2 * MOST_DIGITS, 34
_FLOAT_DIGITS = 15

_NUMBER = re.compile(r"\s*[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?\s*")
READ_AMOUNT = (
    'remove thousands separators and signs first, as in | replace(",", "") | float, and make a decimal comma a point; '
    "or use ParseNumber in a script"
)
_ROUNDINGS = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}
_NO_DEFAULT: Any = object()


def too_many_digits() -> TooLarge:
    return TooLarge(f"the number would be too large: the limit is about 1e{MOST_DIGITS}")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal)


def number_in(text: str) -> Decimal | None:
    """The number, if all of the text is one."""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def looks_like_number(value: Any) -> bool:
    return isinstance(value, str) and is_amount(value)


def require_defined(*values: Any) -> None:
    for value in values:
        if isinstance(value, jinja2.Undefined):
            value._fail_with_undefined_error()


def named(value: Any) -> str:
    """The value for a message, as in 'the text "12a"' or "a list"."""
    if not isinstance(value, str):
        return describe(value)
    return f"the text {show(value)}" if len(value) <= LONGEST_SHOWN else show(value)


def require_numbers(what: str, *values: Any, cure: str = '"| int" or "| float"') -> None:
    require_defined(*values)
    for value in values:
        if not is_number(value):
            advice = f"; make it a number with {cure}" if isinstance(value, str) else ""
            advice = '; test for it first, or write "(value or 0)"' if value is None else advice
            raise TypeError(f"{what} needs a number, but got {named(value)}{advice}")


def _floor_division(left: Any, right: Any) -> Any:
    quotient, rest = divmod(left, right)
    # A Decimal's quotient goes towards zero.
    return quotient - 1 if rest and (rest < 0) != (right < 0) else quotient


def _remainder(left: Any, right: Any) -> Any:
    rest = left % right
    return rest + right if rest and (rest < 0) != (right < 0) else rest


ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": _floor_division,
    "%": _remainder,
    "**": operator.pow,
}


def calculate(symbol: str, left: Any, right: Any) -> Any:
    """`left symbol right`, for two numbers."""
    if (not right and symbol in ("/", "//", "%")) or (symbol == "**" and not left and right < 0):
        raise ZeroDivisionError("division by zero; test the divisor first")
    if symbol == "**" and left < 0 and _remainder(right, 1):
        raise ValueError("a negative number has no fractional power")
    try:
        if symbol == "**" and left and math.log2(abs(left)) * float(right) > _MOST_BITS:
            raise too_many_digits()
        result = _apply(symbol, left, right)
        if math.isinf(result):
            raise too_many_digits()
    except ArithmeticError:
        raise too_many_digits() from None
    return result


def _apply(symbol: str, left: Any, right: Any) -> Any:
    apply = ARITHMETIC[symbol]
    if isinstance(left, int) and isinstance(right, int):
        return apply(left, right)
    has_decimal = isinstance(left, Decimal) or isinstance(right, Decimal)
    # In binary, 19.99 * 100 is just under 1999. A float with more digits, such as a third, has been rounded already.
    if not has_decimal and (symbol == "**" or not (_is_short(left) and _is_short(right))):
        return apply(left, right)
    never_ends = symbol == "/" or (symbol == "**" and not isinstance(right, int))
    with localcontext(prec=_QUOTIENT_DIGITS if never_ends else _EXACT_DIGITS):
        result = apply(as_decimal(left), as_decimal(right)) if left or right or symbol != "**" else Decimal(1)
    return result if has_decimal else float(result)


def _is_short(number: float) -> bool:
    return isinstance(number, int) or (math.isfinite(number) and float(f"{number:.{_FLOAT_DIGITS}g}") == number)


def rounded(number: Any, places: int, rounding: str = ROUND_HALF_UP) -> Decimal:
    """As `Round` does in scripts: by the digits that the number shows, and halves away from zero."""
    exact: Decimal = as_decimal(number)
    if abs(places) > MOST_DIGITS or not exact.is_finite() or exact.adjusted() > MOST_DIGITS:
        raise too_many_digits()
    result = Context(prec=3 * MOST_DIGITS, rounding=rounding).quantize(exact, Decimal(1).scaleb(-places))
    return result or result.copy_abs()


def round_(value: Any, precision: int = 0, method: str = "common") -> Any:
    require_numbers("round", value, precision)
    if method not in _ROUNDINGS:
        raise ValueError(f'the method of round is "common", "ceil" or "floor", not {show(method)}')
    result = rounded(value, precision, _ROUNDINGS[method])
    if precision <= 0 or isinstance(value, int):
        return int(result)
    return result if isinstance(value, Decimal) else float(result)


def _read(value: Any) -> Decimal | None:
    require_defined(value)
    number = number_in(value) if isinstance(value, str) else as_decimal(value) if is_number(value) else None
    if number is not None and number.adjusted() > MOST_DIGITS:
        raise too_many_digits()
    return number if number is not None and number.is_finite() else None


def _default_or_fail(name: str, value: Any, default: Any) -> Any:
    if default is not _NO_DEFAULT:
        return default
    advice = READ_AMOUNT if looks_like_number(value) else f'if that may happen, give a default, as in "| {name}(0)"'
    raise ValueError(f"{name} got {named(value)}, which is not a plain number; {advice}")


def to_int(value: Any, default: Any = _NO_DEFAULT, base: int = 10) -> Any:
    if isinstance(value, str) and base != 10:
        try:
            return int(value, base)
        except ValueError:
            return _default_or_fail("int", value, default)
    if (number := _read(value)) is None:
        return _default_or_fail("int", value, default)
    if isinstance(value, str) and number != int(number):
        advice = 'write "| float | round", or "| float | int" to drop the fraction'
        raise ValueError(f"int got {named(value)}, which is not a whole number; {advice}")
    return int(number)


def to_float(value: Any, default: Any = _NO_DEFAULT) -> Any:
    """A number that a float would round keeps its digits."""
    number = _read(value)
    return _default_or_fail("float", value, default) if number is None else read_number(str(number))
