"""Mathematics"""

from __future__ import annotations

import math

from engine.errors import ScriptError
from engine.script.operators import as_decimal, power
from engine.script.signature import script_function
from engine.script.values import LARGEST_DIGITS, Number, tidy, to_text


def _finite(number: Number) -> Number:
    if number != number:
        raise ScriptError("NaN cannot be rounded")
    return tidy(number)


@script_function("Ceiling")
def ceiling(number: Number) -> int:
    """Rounds up to a whole number.

    {Ceiling(4.2), Ceiling(-4.2)}  // [5, -4]
    """
    return math.ceil(_finite(number))


@script_function("Floor")
def floor(number: Number) -> int:
    """Rounds down to a whole number.

    {Floor(4.8), Floor(-4.2)}  // [4, -5]
    """
    return math.floor(_finite(number))


@script_function("Round")
def round_(number: Number, places: int = 0) -> str:
    """Rounds to so many decimal places, and gives **text** with exactly that many. Halves go away from zero.

    {Round(19.995, 2), Round(2.5), Round(1250, -2)}  // ["20.00", "3", "1300"]
    """
    from decimal import ROUND_HALF_UP, Context, Decimal

    if abs(places) > LARGEST_DIGITS:
        raise ScriptError(f"cannot round to {places} places; the most is {LARGEST_DIGITS}")
    context = Context(prec=3 * LARGEST_DIGITS, rounding=ROUND_HALF_UP)
    return f"{context.quantize(as_decimal(_finite(number)), Decimal(1).scaleb(-places)):zf}"


@script_function("RoundToInt")
def round_to_int(number: Number) -> int:
    """The nearest whole number. Halves go away from zero.

    {RoundToInt(0.5), RoundToInt(-1.5)}  // [1, -2]
    """
    return int(round_.run(number))


@script_function("Mod")
def mod(dividend: int, divisor: int) -> int:
    """The remainder, with the sign of the dividend. Both are cut to whole numbers, and a divisor of 0 divides nothing.

    {Mod(-7, 3), Mod(7, 0)}  // [-1, 7]
    """
    remainder = abs(dividend) % abs(divisor) if divisor else abs(dividend)
    return -remainder if dividend < 0 else remainder


@script_function("Pow")
def pow_(base: Number, exponent: Number) -> Number:
    """`base ^ exponent`, converting text to numbers first.

    Pow("10", -2)  // 0.01
    """
    return tidy(power(base, exponent))


@script_function("Sqrt")
def square_root(number: float) -> Number:
    """The square root. That of a negative number is NaN, which JSON writes as null.

    {Sqrt(81), String(Sqrt(-1))}  // [9, "NaN"]
    """
    return math.nan if number < 0 else tidy(math.sqrt(number))


@script_function("Exp")
def exp(exponent: float) -> Number:
    """The constant e to a power.

    Round(Exp(1), 3)  // "2.718"
    """
    return tidy(math.exp(exponent))


def _positive(number: float) -> float:
    if number <= 0:
        raise ScriptError(f"{to_text(number)} has no logarithm; the number must be above 0")
    return number


@script_function("Log")
def log(number: float) -> Number:
    """The natural logarithm of a number above 0.

    Round(Log(2), 3)  // "0.693"
    """
    return tidy(math.log(_positive(number)))


@script_function("Log10")
def log10(number: float) -> Number:
    """The base-10 logarithm of a number above 0.

    Log10(0.01)  // -2
    """
    return tidy(math.log10(_positive(number)))
