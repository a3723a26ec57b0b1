"""Evaluates an expression for a whole batch of records at once, column by column.

Only an expression without any effect is compiled so, and it calls the same functions as the closures do. If it fails
for any record, its caller goes through that batch record by record, which finds the first failure and its place.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import TypeAlias

from engine.data.batches import Batch
from engine.data.rows import key_for
from engine.data.stored import Stored
from engine.data.values import Value
from engine.script.closures import operator_for
from engine.script.frame import FAILURES
from engine.script.functions import find_function
from engine.script.host import Host
from engine.script.operators import UNARY, Binary, counts_as_true
from engine.script.signature import CONVERSIONS, Parameter
from engine.script.syntax import Block, Call, Chain, Constant, Element, Name, Node, Unary
from engine.script.values import to_bool

Column: TypeAlias = Sequence[Value]
ColumnCode: TypeAlias = Callable[[Host, Batch], Column]

_TEXT, _SAME_FOR_TEXTS = {str}, {"==": operator.eq, "!=": operator.ne}
_NUMBERS, _SAME_FOR_ASCII = {int, float}, {"ToLower": str.lower, "ToUpper": str.upper}
# Any number of digits up to this is a whole number that needs no check.
_DIGITS = 15


class _NotByColumn(Exception):
    """The expression, or this batch, has to be evaluated record by record."""


def by_column(script: Node, item: str) -> Callable[[Host, Batch], Column | None] | None:
    """`item` is the local that holds the record. None stands for a script or a batch that needs the closures."""
    try:
        code = _compile(script, item)
    except _NotByColumn:
        return None

    def run(host: Host, batch: Batch) -> Column | None:
        try:
            return code(host, batch)
        except (_NotByColumn, *FAILURES):
            return None

    return run


def _compile(node: Node, item: str) -> ColumnCode:
    match node:
        case Block(_, [only]):
            return _compile(only, item)
        case Constant(_, value):
            return lambda host, batch: [value] * batch.length
        case Name(_, name, True) if not name.lower().startswith("jitterbit."):
            return lambda host, batch: [_plain(host.globals.get(name))] * batch.length
        case Name(_, name, False) if name == item:
            return lambda host, batch: batch.items
        case Element(_, Name(_, name, False), [Constant(_, str() as key)]) if name == item:
            return lambda host, batch: _member(batch, key)
        case Unary(_, symbol, operand):
            code = _compile(operand, item)
            return lambda host, batch: list(map(UNARY[symbol], code(host, batch)))
        case Chain():
            return _chain(node, [_compile(operand, item) for operand in node.operands])
        case Call(_, name, arguments):
            return _call(name, [_compile(argument, item) for argument in arguments])
    raise _NotByColumn


def selected(batch: Batch, keeps: Sequence[bool]) -> Batch:
    """The records for which `keeps` is true."""
    length = sum(keeps)
    if length == batch.length:
        return batch
    if batch.names is None:
        return Batch(length, None, lambda _: list(compress(batch.items, keeps)))
    return Batch(length, batch.names, lambda index: list(compress(batch.column(index), keeps)))


def _plain(value: Value) -> Value:
    if isinstance(value, Stored):
        raise _NotByColumn
    return value


def _member(batch: Batch, key: str) -> Column:
    found = key_for(dict.fromkeys(batch.names), key) if batch.names else None
    if found is None or batch.names is None:
        raise _NotByColumn
    return batch.column(batch.names.index(found))


def _are_texts(column: Column) -> bool:
    return set(map(type, column)) == _TEXT


def _chain(chain: Chain, operands: list[ColumnCode]) -> ColumnCode:
    symbols = [token.kind for token in chain.operators]
    if symbols[0][0] in "&|":
        return _logical(operands, stop_at=symbols[0][0] == "|")
    steps = [(symbol, operator_for(symbol, chain.operands)) for symbol in symbols]

    def run(host: Host, batch: Batch) -> Column:
        left = operands[0](host, batch)
        for (symbol, apply), operand in zip(steps, operands[1:], strict=True):
            left = _applied(symbol, apply, left, operand(host, batch))
        return left

    is_plain_join = all(symbol == "+" for symbol in symbols) and steps[0][1] is operator_for("+", [Constant(0, "")])
    return _joined(operands, run) if is_plain_join else run


def _joined(operands: list[ColumnCode], otherwise: ColumnCode) -> ColumnCode:
    def run(host: Host, batch: Batch) -> Column:
        columns = [operand(host, batch) for operand in operands]
        if all(map(_are_texts, columns)):
            return list(map("".join, zip(*columns, strict=True)))
        return otherwise(host, batch)

    return run


def _applied(symbol: str, apply: Binary, left: Column, right: Column) -> Column:
    if symbol in _SAME_FOR_TEXTS and _are_texts(left) and _are_texts(right):
        apply = _SAME_FOR_TEXTS[symbol]
    elif symbol == "*" and _NUMBERS.issuperset(map(type, left)) and _NUMBERS.issuperset(map(type, right)):
        products = list(map(operator.mul, left, right))
        if max(map(abs, products)) < 10**_DIGITS:
            return _tidy(products)
    return list(map(apply, left, right))


def _tidy(numbers: Iterable[float]) -> Column:
    """For numbers that are exact as floats."""
    return [one if one % 1 else int(one) for one in numbers]


def _either(takes_first: Sequence[bool], first: Column, second: Column) -> Column:
    """Merges the results for the records that took one way with those for the others."""
    sides = iter(second), iter(first)
    return [next(sides[side]) for side in takes_first]


def _for_some(code: ColumnCode, host: Host, batch: Batch, keeps: Sequence[bool]) -> Column:
    return code(host, selected(batch, keeps)) if any(keeps) else ()


def _logical(operands: list[ColumnCode], stop_at: bool) -> ColumnCode:
    rest = _logical(operands[1:], stop_at) if operands[1:] else None

    def run(host: Host, batch: Batch) -> Column:
        truths = list(map(counts_as_true, operands[0](host, batch)))
        if rest is None:
            return truths
        goes_on = [truth is not stop_at for truth in truths]
        return _either(goes_on, _for_some(rest, host, batch, goes_on), [stop_at] * batch.length)

    return run


def _null(host: Host, batch: Batch) -> Column:
    return [None] * batch.length


def _case(arguments: list[ColumnCode]) -> ColumnCode:
    """Tests and values in turn, and then perhaps the value for all other records."""
    if len(arguments) < 2:
        return arguments[0] if arguments else _null
    test, value, otherwise = arguments[0], arguments[1], _case(arguments[2:])

    def run(host: Host, batch: Batch) -> Column:
        holds = list(map(to_bool, test(host, batch)))
        others = list(map(operator.not_, holds))
        return _either(holds, _for_some(value, host, batch, holds), _for_some(otherwise, host, batch, others))

    return run


def _fallback(value: ColumnCode, fallback: ColumnCode, blanks: tuple[Value, ...]) -> ColumnCode:
    def run(host: Host, batch: Batch) -> Column:
        values = value(host, batch)
        lacks = [one in blanks for one in values]
        kept = list(compress(values, map(operator.not_, lacks)))
        return _either(lacks, _for_some(fallback, host, batch, lacks), kept)

    return run


def _call(name: str, arguments: list[ColumnCode]) -> ColumnCode:
    function = find_function(name)
    parameters = function.parameters_for(len(arguments)) if function else None
    if function is None or parameters is None:
        raise _NotByColumn
    if function.name in ("If", "Case"):
        return _case(arguments)
    if function.name in ("IfNull", "IfEmpty"):
        return _fallback(arguments[0], arguments[1], (None,) if function.name == "IfNull" else (None, ""))
    is_pure = function.context is None and function.run.__module__.startswith("engine.")
    if not is_pure or not all(one.type in (*CONVERSIONS, "Value") for one in parameters):
        raise _NotByColumn

    def run(host: Host, batch: Batch) -> Column:
        columns = [_converted(code(host, batch), one) for code, one in zip(arguments, parameters, strict=True)]
        if function.name in ("Int", "Double") and (numbers := _plain_numbers(columns[0], function.name)):
            return numbers
        if function.name in _SAME_FOR_ASCII and "".join(columns[0]).isascii():
            return list(map(_SAME_FOR_ASCII[function.name], columns[0]))
        return list(map(function.run, *columns)) if columns else [function.run()] * batch.length

    return run


def _converted(column: Column, parameter: Parameter) -> Column:
    convert = CONVERSIONS.get(parameter.type)
    if convert is None or (parameter.type == "str" and _are_texts(column)):
        return column
    return (
        [None if one is None else convert(one) for one in column] if parameter.nullable else list(map(convert, column))
    )


def _plain_numbers(column: Column, function: str) -> Column | None:
    """What `Int` or `Double` gives for short texts of digits, which is what most columns of numbers are."""
    if not (_are_texts(column) and all(column)) or max(map(len, column)) > _DIGITS:
        return None
    if not (text := "".join(column)).isascii():
        return None
    if text.isdigit():
        return list(map(int, column))
    if function == "Double" and text.replace(".", "").isdigit():
        # Text such as 1.2.3 raises ValueError here, which sends the batch the other way.
        return _tidy(map(float, column))
    return None
