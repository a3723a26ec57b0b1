"""The Jinja environment: an immutable sandbox in which names are the run's globals and members are data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import jinja2
from jinja2 import nodes, pass_context
from jinja2.compiler import CodeGenerator, Frame
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from engine.data.absent import absent_name
from engine.data.elements import as_item, is_element
from engine.data.failure_text import HAS_CAUGHT, made_from
from engine.data.rows import key_for
from engine.data.stored import File, Records, Stored, whole
from engine.data.values import describe, is_decimal
from engine.errors import nearest
from engine.pace import spend
from engine.project.templates.builders import Filter, add_texts, call_method, operate, repeat, text_of
from engine.project.templates.filters import TAKE_RECORDS, filters_for
from engine.project.templates.lists import EmptyElement, as_items, is_element_text, two_readings
from engine.project.templates.lookup import (
    COMMENT_START,
    Unresolved,
    inserted,
    is_absent,
    is_empty_element,
    no_member,
    resolve,
)
from engine.project.templates.numbers import ARITHMETIC, calculate, is_number, require_numbers
from engine.project.templates.order import COMPARISONS, TESTS, key_in
from engine.project.templates.sizes import BULK, Output, weigh

# Keys in Jinja's context. The spaces keep templates from naming them.
HOST = "the host"
BUDGET = "the budget"
_COMMENT = "{\udc23"
_CALL_UNITS = 20
# The methods of lists and of `loop` that compare their argument.
_COMPARING_METHODS = ("changed", "count", "index")


class _Generator(CodeGenerator):
    """Applies the budget to the text that Jinja buffers: macros, `filter` and `call` blocks, recursive loops."""

    def buffer(self, frame: Frame) -> None:
        super().buffer(frame)
        self.writeline(f"{frame.buffer} = environment.filters['_output'](context)")

    def start_write(self, frame: Frame, node: nodes.Node | None = None) -> None:
        super().start_write(frame, node)
        self.write("environment.filters['_inserted'](context, ")

    def end_write(self, frame: Frame) -> None:
        self.write(")")
        super().end_write(frame)


class _Comments(Extension):
    """Jinja starts a comment at fixed text, not a pattern. So real comments get _COMMENT, which YAML cannot hold."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(COMMENT_START, _COMMENT, source)

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            is_text = token.type in ("data", "string")
            yield token._replace(value=token.value.replace(_COMMENT, "{#")) if is_text else token


class _Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _Generator
    intercepted_binops = frozenset(ARITHMETIC)
    intercepted_unops = frozenset("+-")

    def getattr(self, obj: Any, attribute: str, owner: str = "the value") -> Any:
        """`x.items` reads data. Only a call, `x.items()`, reaches a method."""
        if isinstance(obj, dict):
            key = key_for(obj, attribute)
            if (key := key_in(obj, attribute) if key is None else key) in obj:
                return obj[key]
        if isinstance(obj, File) and attribute in obj.members:
            return obj.members[attribute]
        if obj is None or isinstance(obj, dict | list | str | bytes | Stored) or is_number(obj):
            failure = EmptyElement if is_empty_element(obj) else jinja2.UndefinedError
            return self.undefined(no_member(owner, obj, attribute), exc=failure)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(argument, str):
            return self.getattr(obj, argument)
        if is_element(obj) and isinstance(argument, int):
            if is_element_text(obj) and len(obj) > 1:
                raise two_readings(f"[{argument}]", f"(value | list)[{argument}]", f"(value | string)[{argument}]")
            obj = [obj]
        if isinstance(obj, list | Records) and isinstance(argument, int):
            if -len(obj) <= argument < len(obj):
                return as_item(obj[argument])
            return self.undefined(f"the list has {len(obj)} items, so there is no item {argument}")
        if isinstance(obj, dict) and is_number(argument) and argument not in obj:
            return self.getattr(obj, key_in(obj, argument))
        return super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *given: Any, **named: Any) -> Any:
        """Counts as work, because a recursive macro passes no loop's checkpoint."""
        spend(_CALL_UNITS)
        return super().call(context, function, *given, **named)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return _made(context, operate(context[BUDGET], operator, whole(left), whole(right)), left, right)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        require_numbers(f'"{operator}"', arg)
        return calculate(operator, 0, arg)


def _made(context: Context, value: Any, *ingredients: Any) -> Any:
    """Text that is computed from the message of a caught failure tells of that failure too."""
    return made_from(value, ingredients) if isinstance(value, str) and HAS_CAUGHT in context[HOST].marks else value


def _global(context: Context, path: tuple[str, ...], is_optional: bool) -> Any:
    """With `is_optional`, as under `default` and `defined`, an input that was not given is undefined."""
    try:
        value, length = resolve(context[HOST], path)
    except Unresolved as missing:
        return ENVIRONMENT.undefined(str(missing))
    if is_optional and value is None and is_absent(context[HOST], ".".join(path)):
        return ENVIRONMENT.undefined()
    for index in range(length, len(path)):
        value = ENVIRONMENT.getattr(value, path[index], f'"{".".join(path[:index])}"')
        if isinstance(value, jinja2.Undefined):
            break
    return value


def _checked_loop(context: Context, items: Iterable[Any]) -> Iterator[Any]:
    for item in as_items(items, "the loop"):
        context[HOST].checkpoint()
        yield item


def _member_name(context: Context, name: Any, subject: str) -> Any:
    return absent_name(name) if isinstance(name, str) and is_absent(context[HOST], subject) else name


def _get(dictionary: dict[Any, Any], key: Any, default: Any = None) -> Any:
    found = key_for(dictionary, key) if isinstance(key, str) else None
    return dictionary.get(key_in(dictionary, key) if found is None else found, default)


def _method(context: Context, owner: Any, name: str) -> Any:
    owner = whole(owner)
    if isinstance(owner, File) or (isinstance(owner, str | list | dict | None) and not hasattr(owner, name)):
        meant = nearest(name, [known for known in ENVIRONMENT.filters if not known.startswith("_")])
        hint = f'; did you mean the filter "{meant}"?' if meant else ""
        return ENVIRONMENT.undefined(f'{describe(owner)} has no method "{name}"{hint}')
    if isinstance(owner, dict) and name == "get":
        return partial(_get, owner)
    method = ImmutableSandboxedEnvironment.getattr(ENVIRONMENT, owner, name)
    if name in _COMPARING_METHODS and not isinstance(owner, str | bytes) and not isinstance(method, jinja2.Undefined):
        return partial(_call_comparing, owner, method)
    if isinstance(method, jinja2.Undefined) or not isinstance(owner, str | bytes | int):
        return method
    call = partial(call_method, ENVIRONMENT, context[BUDGET], owner, name, method)
    return lambda *given, **named: _made(context, call(*given, **named), owner, given, named)


def _call_comparing(owner: Any, method: Callable[..., Any], /, *given: Any) -> Any:
    if any(isinstance(value, list | tuple | dict) for value in given):
        weigh([owner, *given])
    return method(*given)


def _tuple(context: Context, members: tuple[Any, ...]) -> tuple[Any, ...]:
    """A tuple may become a key, and hashing it goes through all the tuples in it."""
    if any(isinstance(member, tuple) for member in members):
        weigh(members)
    return members


def _remainder(test: str, value: Any, divisor: Any) -> Any:
    require_numbers(test, value, divisor)
    return calculate("%", value, divisor)


def _in_budget(name: str, own: Filter) -> Filter:
    def apply(context: Context, /, *given: Any, **named: Any) -> Any:
        def call_builtin(value: Any, /, *given: Any, **named: Any) -> Any:
            return _BUILTIN.call_filter(name, value, given, named, context)

        spend(1 + len(given[0]) // BULK if given and type(given[0]) in (str, list, dict) else 1)
        if given and name not in TAKE_RECORDS:
            given = (whole(given[0]), *given[1:])
        return _made(context, own(context[BUDGET], call_builtin, *given, **named), *given, named)

    return apply


ENVIRONMENT = _Sandbox(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    optimized=False,
    comment_start_string=_COMMENT,
    extensions=[_Comments],
)
# A second sandbox keeps Jinja's own filters, for ours to call.
_BUILTIN = _Sandbox(undefined=jinja2.StrictUndefined)
_OWN: dict[str, Callable[..., Any]] = {
    **{name: _in_budget(name, own) for name, own in filters_for(ENVIRONMENT).items()},
    "_global": _global,
    "_member_name": _member_name,
    "_method": _method,
    "_checked_loop": _checked_loop,
    "_tuple": _tuple,
    "_inserted": lambda context, value: inserted(_made(context, text_of(value, context[BUDGET]), value)),
    "_compare": lambda context, left, how, right: COMPARISONS[how](whole(left), whole(right)),
    "_add_texts": lambda context, left, right: _made(context, add_texts(context[BUDGET], left, right), left, right),
    "_repeat": lambda context, text, times: repeat(context[BUDGET], text, times),
    "_kept": lambda context, value, name: context[BUDGET].keep(name, value),
    "_output": lambda context: Output(context[BUDGET]),
}
del ENVIRONMENT.globals["lipsum"], ENVIRONMENT.filters["random"]
# Taking the context also keeps Jinja from evaluating a filter while it compiles.
ENVIRONMENT.filters |= {name: pass_context(own) for name, own in _OWN.items()}
ENVIRONMENT.tests |= TESTS | {
    "divisibleby": lambda value, num: _remainder("divisibleby", value, num) == 0,
    "even": lambda value: _remainder("even", value, 2) == 0,
    "float": lambda value: isinstance(value, float) or is_decimal(value),
    "null": ENVIRONMENT.tests["none"],
    "odd": lambda value: _remainder("odd", value, 2) == 1,
}
# Jinja would let the text be five characters longer than was asked.
_BUILTIN.policies["truncate.leeway"] = 0
