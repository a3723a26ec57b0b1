"""What each operator does with each pair of types."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from datetime import date
from typing import TypeAlias

from engine.data.values import Value, is_decimal
from engine.errors import ScriptError
from engine.pace import paced
from engine.script.strict import IS_STRICT, is_word_and_number, refuse_date_and_text, refuse_misleading_order
from engine.script.values import (
    CONTAINERS,
    LARGEST_DIGITS,
    Number,
    in_utc,
    is_number,
    kind_of,
    moved_by,
    number_in,
    tidy,
    to_bool,
    to_int,
    to_number,
    to_text,
    too_large,
)

Binary: TypeAlias = Callable[[Value, Value], Value]

_PLAIN_NUMBERS = frozenset({int, float})
# Sums and products of database decimals fit in the first; a quotient may never end.
_EXACT_DIGITS, _QUOTIENT_DIGITS = 2 * LARGEST_DIGITS, 34


def as_decimal(number: Value) -> Value:
    """A float counts as the digits that it shows, so that 0.1 is a tenth."""
    from decimal import Decimal

    return Decimal(repr(number) if isinstance(number, float) else number)


def _calculate(apply: Binary, left: Value, right: Value, digits: int = _EXACT_DIGITS) -> Number:
    if not (is_decimal(left) or is_decimal(right)):
        return tidy(apply(left, right))
    from decimal import localcontext

    with localcontext(prec=digits):
        return tidy(apply(as_decimal(left), as_decimal(right)))


def _each(apply: Binary, left: Value, right: Value) -> list[Value]:
    if not isinstance(right, list):
        return [apply(element, right) for element in paced(left)]
    if not isinstance(left, list):
        return [apply(left, element) for element in paced(right)]
    if len(left) != len(right):
        raise ScriptError(f"the arrays have {len(left)} and {len(right)} elements; an operator needs equal sizes")
    return list(map(apply, paced(left), right))


def _each_or_refuse(apply: Binary, symbol: str, left: Value, right: Value) -> list[Value]:
    if isinstance(left, list) or isinstance(right, list):
        return _each(apply, left, right)
    if isinstance(left, dict) or isinstance(right, dict):
        advice = "pick a member, or make text of it with JSONStringify(x)"
    elif isinstance(left, bytes) or isinstance(right, bytes):
        advice = "make text of it with String(x)"
    elif left is None or right is None:
        advice = "give it a value with IfNull(x, 0)"
    else:
        advice = "convert with Double(x) or Int(x) first"
    raise ScriptError(f'"{symbol}" does not work on {kind_of(left)} and {kind_of(right)}; {advice}')


def joins_text(value: Value) -> bool:
    """Whether `text + value` is text."""
    return type(value) not in CONTAINERS and type(value) is not bytes


def add(left: Value, right: Value) -> Value:
    if type(left) is str and type(right) is str:
        return left + right
    if type(left) in _PLAIN_NUMBERS and type(right) in _PLAIN_NUMBERS:
        return tidy(left + right)
    if joins_text(left) and joins_text(right):
        if isinstance(left, str) or isinstance(right, str):
            return to_text(left) + to_text(right)
        if left is None or right is None:
            return right if left is None else left
        if is_number(left) and is_number(right):
            return _calculate(operator.add, left, right)
        for moment, seconds in ((left, right), (right, left)):
            if isinstance(moment, date) and is_number(seconds):
                return moved_by(moment, to_int(seconds))
    return _each_or_refuse(add, "+", left, right)


def subtract(left: Value, right: Value) -> Value:
    if type(left) in _PLAIN_NUMBERS and type(right) in _PLAIN_NUMBERS:
        return tidy(left - right)
    if left is None and right is None:
        return None
    if (left is None or is_number(left)) and (right is None or is_number(right)):
        return _calculate(operator.sub, to_number(left), to_number(right))
    if isinstance(left, date) and is_number(right):
        return moved_by(left, -to_int(right))
    if isinstance(left, date) and isinstance(right, date):
        return tidy((in_utc(left) - in_utc(right)).total_seconds())
    return _each_or_refuse(subtract, "-", left, right)


def multiply(left: Value, right: Value) -> Value:
    if type(left) in _PLAIN_NUMBERS and type(right) in _PLAIN_NUMBERS:
        return tidy(left * right)
    if is_number(left) and is_number(right):
        return _calculate(operator.mul, left, right)
    if (left is None and is_number(right)) or (right is None and is_number(left)):
        return 0
    return _each_or_refuse(multiply, "*", left, right)


def divide(left: Value, right: Value) -> Value:
    if not is_number(right) or not (left is None or is_number(left)):
        return _each_or_refuse(divide, "/", left, right)
    if right == 0:
        raise ScriptError("division by zero; test the divisor first")
    if type(left) is int and type(right) is int and left % right == 0:
        return left // right
    return _calculate(operator.truediv, to_number(left), right, _QUOTIENT_DIGITS)


def power(base: Value, exponent: Value) -> Value:
    if not (is_number(base) and is_number(exponent)):
        return _each_or_refuse(power, "^", base, exponent)
    base, exponent = tidy(base), tidy(exponent)
    if base == 0:
        if exponent < 0:
            raise ScriptError("division by zero: 0 has no negative power")
        return int(exponent == 0)
    # Python would go on for hours over a whole number of a billion digits.
    if math.log10(abs(base)) * float(exponent) > LARGEST_DIGITS + 1:
        raise too_large()
    if base < 0 and exponent % 1:
        return math.nan
    return _calculate(operator.pow, base, exponent, _EXACT_DIGITS if isinstance(exponent, int) else _QUOTIENT_DIGITS)


def comparable(left: Value, right: Value) -> tuple[Value, Value]:
    """Two single values in the one type in which they are put in order."""
    if isinstance(left, str) and isinstance(right, str):
        return left, right
    if isinstance(left, date) and isinstance(right, date):
        return in_utc(left), in_utc(right)
    if not (joins_text(left) and joins_text(right)):
        raise ScriptError(f"cannot compare {kind_of(left)} with {kind_of(right)}; use Equal(a, b) to test for equality")
    if IS_STRICT.get():
        refuse_date_and_text(left, right)
    left, right = to_number(left), to_number(right)
    if (is_decimal(left) or is_decimal(right)) and left == left and right == right:
        return as_decimal(left), as_decimal(right)
    return left, right


def _same(left: Value, right: Value) -> bool:
    if isinstance(left, bytes) and isinstance(right, bytes):
        return left == right
    for flag, other in ((left, right), (right, left)):
        if isinstance(flag, bool) and (isinstance(other, bool | str) or is_number(other)):
            return flag == to_bool(other)
    if IS_STRICT.get() and is_word_and_number(left, right):
        return False
    left, right = comparable(left, right)
    return bool(left == right)


def _equality(when_same: bool) -> Binary:
    def compare(left: Value, right: Value) -> Value:
        if type(left) is type(right) and type(left) in (str, int, bool):
            return (left == right) is when_same
        if isinstance(left, list) or isinstance(right, list):
            return _each(compare, left, right)
        return (left is not None and right is not None and _same(left, right)) is when_same

    return compare


def _ordering(holds: Binary) -> Binary:
    def compare(left: Value, right: Value) -> Value:
        if type(left) in _PLAIN_NUMBERS and type(right) in _PLAIN_NUMBERS:
            return holds(left, right)
        if isinstance(left, list) or isinstance(right, list):
            return _each(compare, left, right)
        if left is None or right is None:
            return False
        if isinstance(left, bool) and isinstance(right, bool):
            raise ScriptError('true and false have no order; compare them with "==" or "!="')
        if isinstance(left, str) and isinstance(right, str) and IS_STRICT.get():
            refuse_misleading_order((left, right))
        left, right = comparable(left, right)
        return left == left and right == right and holds(left, right)

    return compare


def equal(left: Value, right: Value) -> bool:
    """One answer for values of any shape. Single values convert as for `==`, but null equals null."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(equal, paced(left), right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(map(equal, paced(left.values()), map(right.get, left)))
    if left is None or right is None:
        return left is right
    if not (joins_text(left) and joins_text(right)):
        return bool(left == right)
    return _same(left, right)


def negate(value: Value) -> Value:
    if isinstance(value, list):
        return list(map(negate, paced(value)))
    if not is_number(value):
        raise ScriptError(f'"-" needs a number but got {kind_of(value)}; convert with Double(x) first')
    return subtract(0, value)


def invert(value: Value) -> Value:
    return list(map(invert, paced(value))) if isinstance(value, list) else not to_bool(value)


def counts_as_true(value: Value) -> bool:
    """An operand of `&&` or `||`, where a value that is no condition counts as false."""
    return (isinstance(value, bool | str) or is_number(value)) and to_bool(value)


def count_on(value: Value, step: int) -> Value:
    """`++` and `--`"""
    if type(value) is int:
        return value + step
    if isinstance(value, str):
        return to_text(add(number_in(value), step))
    if not is_number(value):
        symbol = "++" if step > 0 else "--"
        raise ScriptError(f'"{symbol}" needs a number but got {kind_of(value)}; set the variable to 0 first')
    return add(value, step)


UNARY = {"-": negate, "!": invert}
BINARY: dict[str, Binary] = {
    "+": add,
    "-": subtract,
    "*": multiply,
    "/": divide,
    "^": power,
    "==": _equality(True),
    "!=": _equality(False),
    "<": _ordering(operator.lt),
    ">": _ordering(operator.gt),
    "<=": _ordering(operator.le),
    ">=": _ordering(operator.ge),
}
