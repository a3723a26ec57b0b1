"""The code for each kind of expression. A closure holds no state of a run, so threads can share it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from engine.data.failure_text import HAS_CAUGHT, LONGEST_MARKED, MAY_HOLD_MARK, made_from
from engine.data.stored import Records
from engine.data.values import Value
from engine.script.access import (
    NamedGlobal,
    Root,
    Temporary,
    Variable,
    element,
    global_name,
    put_back_text,
    release_text,
)
from engine.script.frame import FAILURES, Code, Frame, Site
from engine.script.host import outside_project
from engine.script.operators import BINARY, Binary, add, count_on, counts_as_true, joins_text
from engine.script.signature import Place, ScriptFunction
from engine.script.sizes import weigh
from engine.script.strict import IS_STRICT, refuse_joined_numbers, strict_numbers
from engine.script.syntax import Call, Chain, Node, literal_text
from engine.script.values import CONTAINERS, check_size, text_size, to_text

# An operator, its right operand, and where the operator stands.
Step: TypeAlias = tuple[Binary, Code, Site]

_GIVE_NUMBERS = frozenset(
    "int long double float parsenumber round roundtoint ceiling floor mod pow sum count length ifnull ifempty".split()  # noqa: SIM905
)
_RUN_OTHER_CODE = ("RunOperation", "ReRunOperation", "RunScript", "SendEmailMessage")
# Stands for a missing member, and is a container so that one test finds both.
_MISSING: Value = {}
_NOT_PLAIN = CONTAINERS | {Records}


def operator_for(symbol: str, operands: list[Node]) -> Binary:
    """A `+` is taken to mean a sum, unless one of its operands is plainly meant as text."""
    return _sum if symbol == "+" and not any(map(_is_meant_as_text, operands)) else BINARY[symbol]


def _is_meant_as_text(node: Node) -> bool:
    if isinstance(node, Chain):
        return any(map(_is_meant_as_text, node.operands))
    if isinstance(node, Call):
        name = node.name.lower()
        return name not in _GIVE_NUMBERS or (name.startswith("if") and any(map(_is_meant_as_text, node.arguments)))
    return literal_text(node) is not None


def _sum(left: Value, right: Value) -> Value:
    total = add(left, right)
    if isinstance(total, str) and IS_STRICT.get():
        refuse_joined_numbers(left, right)
    return total


def read(site: Site, root: Root, keeps_stored: bool) -> Code:
    get = root.get

    def run(frame: Frame) -> Value:
        try:
            value = get(frame)
            return value if type(value) is not Records or keeps_stored else value.whole()
        except FAILURES as error:
            raise site.failure(error) from None

    return run


def read_element(site: Site, base: Code, keys: list[Code], keeps_stored: bool) -> Code:
    def run(frame: Frame) -> Value:
        try:
            value = base(frame)
            for code in keys:
                key = code(frame)
                is_plain = type(value) is dict and type(key) is str and key in value
                value = value[key] if is_plain else element(frame, value, key)
            return value if type(value) is not Records or keeps_stored else value.whole()
        except FAILURES as error:
            raise site.failure(error) from None

    return run


def read_member(local: str, key: str, otherwise: Code) -> Code:
    """A short cut for `row.name`, which is most of what a mapping does. It takes only the plain case."""

    def run(frame: Frame) -> Value:
        record = frame.locals.get(local)
        if type(record) is dict and type(value := record.get(key, _MISSING)) not in _NOT_PLAIN:
            return value
        return otherwise(frame)

    return run


def array(site: Site, elements: list[Code]) -> Code:
    def run(frame: Frame) -> Value:
        try:
            values = []
            for code in elements:
                value = code(frame)
                if type(value) in CONTAINERS:
                    weigh(value, 1, frame.host.limits)
                values.append(value)
            return values
        except FAILURES as error:
            raise site.failure(error) from None

    return run


def converted(site: Site, operand: Code, convert: Callable[[Value], Value]) -> Code:
    def run(frame: Frame) -> Value:
        try:
            value = convert(given := operand(frame))
            if value is not given and type(given) in MAY_HOLD_MARK and HAS_CAUGHT in frame.host.marks:
                return made_from(value, [given])
            return value
        except FAILURES as error:
            raise site.failure(error) from None

    return run


def chain(first: Code, steps: list[Step]) -> Code:
    def run(frame: Frame) -> Value:
        value = first(frame)
        for apply, operand, site in steps:
            try:
                value = apply(value, operand(frame))
                if isinstance(value, str):
                    if len(value) > frame.host.limits.value_size:
                        check_size(len(value), frame.host.limits)
                elif type(value) is list:
                    check_size(text_size(value), frame.host.limits)
            except FAILURES as error:
                raise site.failure(error) from None
        return value

    return run


def logical(operands: list[Code], stop_at: bool) -> Code:
    def run(frame: Frame) -> Value:
        for operand in operands:
            value = operand(frame)
            if (value if type(value) is bool else counts_as_true(value)) is stop_at:
                return stop_at
        return not stop_at

    return run


def block(leading: list[Code], last: Code) -> Code:
    def run(frame: Frame) -> Value:
        for statement in leading:
            statement(frame)
        return last(frame)

    return run if leading else last


def place(root: Root, keys: list[Code]) -> Place:
    if not keys:
        return lambda frame: Variable(frame, root)
    return lambda frame: Variable(frame, root, [key(frame) for key in keys])


def named_place(expression: Code) -> Place:
    def run(frame: Frame) -> Variable:
        value = expression(frame)
        is_name = isinstance(value, str) and value.strip("$")
        return Variable(frame, NamedGlobal(global_name(value)) if is_name else Temporary(value))

    return run


def temporary_place(expression: Code) -> Place:
    return lambda frame: Variable(frame, Temporary(expression(frame)))


def assign(root: Root, source: Code) -> Code:
    def run(frame: Frame) -> Value:
        value = source(frame)
        root.set(frame, value)
        return value

    return run


def assign_element(site: Site, target: Place, source: Code) -> Code:
    def run(frame: Frame) -> Value:
        try:
            variable, value = target(frame), source(frame)
            variable.set(value)
            return value
        except FAILURES as error:
            raise site.failure(error) from None

    return run


def update(start: Site, target: Place, steps: list[Step]) -> Code:
    """`x += a`, `x -= a` and `x = x + a + b`, which extend text without copying it."""

    def run(frame: Frame) -> Value:
        site = start
        try:
            variable = target(frame)
            value = variable.get()
            tail = ""
            for apply, operand, site in steps:  # noqa: B007
                right = operand(frame)
                if type(value) is str and (apply is add or apply is _sum) and joins_text(right):
                    tail += to_text(right)
                    check_size(len(value) + len(tail), frame.host.limits)
                else:
                    value, tail = apply(value + tail if tail else value, right), ""
                    if isinstance(value, str | list):
                        check_size(text_size([value]), frame.host.limits)
            if tail:
                # CPython grows a string in place when this name is the only one left that holds it, and
                # neither part is a `FailureText`.
                release_text(variable, len(tail))
                value += tail if len(value) < LONGEST_MARKED else str(tail)
                put_back_text(variable, value)
            else:
                variable.set(value)
            return value
        except FAILURES as error:
            raise site.failure(error) from None

    return run


def increment(site: Site, target: Place, step: int, gives_old_value: bool) -> Code:
    def run(frame: Frame) -> Value:
        try:
            variable = target(frame)
            old = variable.get()
            new = count_on(old, step)
            variable.set(new)
            return old if gives_old_value else new
        except FAILURES as error:
            raise site.failure(error) from None

    return run


def _step_for(function: str, frame: Frame) -> Value:
    if not hasattr(frame.host, "effect"):
        refuse = getattr(frame.host, "refuse", None)
        raise refuse(f"call {function}") if refuse else outside_project(f"call {function}")
    return frame.host


def _without_strict_numbers(apply: Callable[..., Value], *arguments: Value) -> Value:
    if not IS_STRICT.get():
        return apply(*arguments)
    with strict_numbers(False):
        return apply(*arguments)


def call(site: Site, function: ScriptFunction, arguments: list[Code]) -> Code:
    apply = partial(_without_strict_numbers, function.run) if function.name in _RUN_OTHER_CODE else function.run
    if function.needs_project:
        arguments = [partial(_step_for, function.name), *arguments]
    elif function.context == "host":
        arguments = [lambda frame: frame.host, *arguments]
    elif function.context == "frame":
        arguments = [lambda frame: frame, *arguments]

    # The others give what a service or another script has made.
    computes = not (function.needs_project or function.name in _RUN_OTHER_CODE)

    def run_one(frame: Frame) -> Value:
        try:
            value = apply(given := only(frame))
            if isinstance(value, str):
                check_size(len(value), frame.host.limits)
                if type(given) in MAY_HOLD_MARK and computes and HAS_CAUGHT in frame.host.marks:
                    return made_from(value, [given])
            return value
        except FAILURES as error:
            raise site.failure(error) from None

    def run(frame: Frame) -> Value:
        try:
            value = apply(*(given := [argument(frame) for argument in arguments]))
            if isinstance(value, str):
                check_size(len(value), frame.host.limits)
                if computes and HAS_CAUGHT in frame.host.marks:
                    return made_from(value, given)
            return value
        except FAILURES as error:
            raise site.failure(error) from None

    if len(arguments) == 1:
        (only,) = arguments
        return run_one
    return run
