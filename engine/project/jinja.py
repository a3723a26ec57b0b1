"""Templates that need Jinja: an immutable sandbox in which names are the run's globals and members are data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import jinja2
from jinja2 import nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from engine.data import Value, as_text, describe, from_json, is_decimal, to_json
from engine.errors import Position, StepError, StudioloError, suggest
from engine.project.loading import Loading, Read
from engine.project.templates import Inserted, Unresolved, no_member, resolve

if TYPE_CHECKING:
    from engine.script.host import Host

# A template cannot spell this name.
_HOST = "the host"
_MAX_EXPONENT = 10_000


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        """`x.items` reads data. Only a call, `x.items()`, reaches a method."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if obj is None or isinstance(obj, dict | list | str | int | float):
            return self.undefined(no_member("the value", obj, attribute))
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(argument, str):
            return self.getattr(obj, argument)
        if isinstance(obj, list) and isinstance(argument, int) and not -len(obj) <= argument < len(obj):
            return self.undefined(f"the list has {len(obj)} items, so there is no item {argument}")
        return super().getitem(obj, argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        limit = context[_HOST].limits.value_size
        if operator == "**" and (abs(right) > _MAX_EXPONENT or abs(left) > 1e300):
            raise OverflowError("the power is too large")
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, str | list) and isinstance(times, int) and len(repeated) * times > limit:
                raise OverflowError(f"the value would be larger than {limit:,} (limits.value_size)")
        return super().call_binop(context, operator, left, right)


def _data(value: Any) -> Value:
    """What an expression gave, as a plain value."""
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, str):
        return value if type(value) is str else "".join([value, ""])[:]
    if isinstance(value, dict):
        return {as_text(key): _data(item) for key, item in value.items()}
    if value is None or isinstance(value, int | float | bytes) or hasattr(value, "isoformat") or is_decimal(value):
        return value
    if isinstance(value, Iterable):
        return [_data(item) for item in value]
    raise TypeError("this is a function, not a value; call it with ()" if callable(value) else "this is not data")


def _text(value: Any) -> str:
    return as_text(_data(value))


def _from_json(text: Any) -> Value:
    if not isinstance(text := _data(text), str):
        raise TypeError(f"fromjson reads text, but this is already {describe(text)}")
    try:
        return from_json(text)
    except ValueError as error:
        raise ValueError(f"fromjson got text that is not JSON: {error}") from None


@pass_context
def _global(context: Context, path: tuple[str, ...]) -> Any:
    try:
        value, length = resolve(context[_HOST], path)
    except Unresolved as missing:
        return _ENVIRONMENT.undefined(str(missing))
    for index in range(length, len(path)):
        owner, value = value, _ENVIRONMENT.getattr(value, path[index])
        if isinstance(value, jinja2.Undefined):
            return _ENVIRONMENT.undefined(no_member(f'"{".".join(path[:index])}"', owner, path[index]))
    return value


@pass_context
def _checked_loop(context: Context, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        context[_HOST].checkpoint()
        yield item


def _method(owner: Any, name: str) -> Any:
    return ImmutableSandboxedEnvironment.getattr(_ENVIRONMENT, owner, name)


_ENVIRONMENT = _Sandbox(undefined=jinja2.StrictUndefined, keep_trailing_newline=True, optimized=False)
del _ENVIRONMENT.globals["lipsum"], _ENVIRONMENT.filters["random"]
_ENVIRONMENT.filters |= {
    "fromjson": _from_json,
    "tojson": lambda value, indent=None: to_json(_data(value), indent),
    "string": _text,
    "_global": _global,
    "_method": _method,
    "_checked_loop": _checked_loop,
    "_inserted": lambda value: Inserted(_text(value)),
}


def _filtered(node: nodes.Expr, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)


class _Rewriter(NodeTransformer):
    """Routes names to the run's globals, and notes them for `check`."""

    def __init__(self, tree: nodes.Template) -> None:
        self.assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
        self._own = self.assigned | {macro.name for macro in tree.find_all(nodes.Macro)} | {"caller"}
        self._own |= {"loop"} if tree.find(nodes.For) else set()
        self.paths: list[str] = []
        self.optional: set[str] = set()

    def _path(self, node: nodes.Node) -> tuple[str, ...] | None:
        if isinstance(node, nodes.Name):
            return None if node.name in self._own else (node.name,)
        start = self._path(node.node) if isinstance(node, nodes.Getattr) else None
        return (*start, node.attr) if start and isinstance(node, nodes.Getattr) else None

    def visit_Name(self, node: nodes.Expr) -> nodes.Node:  # noqa: N802
        path = self._path(node)
        if path is None:
            return self.generic_visit(node)
        self.paths.append(".".join(path))
        return _filtered(nodes.Const(path, lineno=node.lineno), "_global")

    visit_Getattr = visit_Name  # noqa: N815

    def visit_Call(self, node: nodes.Call) -> nodes.Node:  # noqa: N802
        callee, node.node = node.node, nodes.Const(None)
        self.generic_visit(node)
        if isinstance(callee, nodes.Getattr):
            node.node = _filtered(self.visit(callee.node), "_method", nodes.Const(callee.attr))
        elif isinstance(callee, nodes.Name) and callee.name not in self._own | _ENVIRONMENT.globals.keys():
            message = f'there is no function "{callee.name}" in templates; use a filter, or a script step'
            raise jinja2.TemplateSyntaxError(message, callee.lineno)
        else:
            node.node = callee if isinstance(callee, nodes.Name) else self.visit(callee)
        return node

    def visit_Filter(self, node: nodes.Filter | nodes.Test) -> nodes.Node:  # noqa: N802
        word, known = ("test", _ENVIRONMENT.tests) if type(node) is nodes.Test else ("filter", _ENVIRONMENT.filters)
        offered = [name for name in known if not name.startswith("_")]
        if node.name not in offered:
            raise jinja2.TemplateSyntaxError(f'unknown {word} "{node.name}"{suggest(node.name, offered)}', node.lineno)
        if node.name in ("default", "d", "defined", "undefined") and node.node:
            self.optional.add(".".join(self._path(node.node) or ()))
        return self.generic_visit(node)

    visit_Test = visit_Filter  # noqa: N815

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:  # noqa: N802
        node.nodes = [_filtered(self.visit(part), "string") for part in node.nodes]
        return node

    def visit_CondExpr(self, node: nodes.CondExpr) -> nodes.Node:  # noqa: N802
        node.expr2 = node.expr2 or nodes.Const(None)
        return self.generic_visit(node)

    def visit_For(self, node: nodes.For) -> nodes.Node:  # noqa: N802
        self.generic_visit(node)
        node.iter = _filtered(node.iter, "_checked_loop")  # type: ignore[arg-type]
        return node

    def visit_Output(self, node: nodes.Output) -> nodes.Node:  # noqa: N802
        node.nodes = [
            part if isinstance(part, nodes.TemplateData) else _filtered(self.visit(part), "_inserted")
            for part in node.nodes
        ]
        return node

    def visit_Include(self, node: nodes.Node) -> nodes.Node:  # noqa: N802
        raise jinja2.TemplateSyntaxError("a template cannot load others; use a variable with `file`", node.lineno)

    visit_Import = visit_FromImport = visit_Extends = visit_Include  # noqa: N815


def _lone_expression(tree: nodes.Template) -> nodes.Expr | None:
    if len(tree.body) != 1 or not isinstance(output := tree.body[0], nodes.Output):
        return None
    first, *rest = output.nodes
    inserted = isinstance(first, nodes.Filter) and rest in ([], [nodes.TemplateData("\n")])
    return first.node if inserted else None  # type: ignore[attr-defined]


class JinjaText:
    def __init__(self, text: str, locate: Callable[[int], Position], loading: Loading) -> None:
        self._locate = partial(locate, max(text.find("{"), 0))
        self._lone: jinja2.Template | None = None
        try:
            self._compile(text, locate, loading)
        except jinja2.TemplateSyntaxError as error:
            line_start = sum(len(line) + 1 for line in text.split("\n")[: error.lineno - 1])
            advice = '; in a template a global has no "$"' if "'$'" in str(error.message) else ""
            loading.error(locate(line_start), f"invalid template: {str(error.message).rstrip('.')}{advice}")
        except (RecursionError, SyntaxError):
            loading.error(self._locate(), "invalid template: it nests too deeply; split it with a `set` step")

    def _compile(self, text: str, locate: Callable[[int], Position], loading: Loading) -> None:
        tree = _ENVIRONMENT.parse(text)
        rewriter = _Rewriter(tree)
        rewriter.visit(tree).set_environment(_ENVIRONMENT)
        for path in rewriter.paths:
            if path not in rewriter.optional:
                found = re.search(rf"\{{[{{%][^}}]*?\b({re.escape(path)})\b", text)
                loading.reads.append(Read(path, partial(locate, found.start(1) if found else 0)))
        self._assigned = rewriter.assigned
        if expression := _lone_expression(tree):
            assignment = nodes.Assign(nodes.Name("value", "store"), expression, lineno=1)
            self._lone = _ENVIRONMENT.from_string(nodes.Template([assignment], lineno=1).set_environment(_ENVIRONMENT))  # type: ignore[arg-type]
        self._whole = _ENVIRONMENT.from_string(tree)

    @contextmanager
    def _rendering(self, host: Host) -> Iterator[dict[str, Any]]:
        try:
            # A name that the template assigns starts as the global of that name.
            yield {name: host.globals.get(name) for name in self._assigned if host.globals.has(name)} | {_HOST: host}
        except StudioloError:
            raise
        except Exception as error:  # Filters and operators fail in Python's many ways on the user's data.
            message = str(error) if isinstance(error, jinja2.UndefinedError) else f"the template failed: {error}"
            raise StepError(message, position=self._locate(), retryable=False) from None

    def value(self, host: Host) -> Value:
        if self._lone is None:
            return "".join([*self.pieces(host), ""])
        with self._rendering(host) as names:
            return _data(self._lone.make_module(names).value)  # type: ignore[attr-defined]

    def pieces(self, host: Host) -> list[str]:
        with self._rendering(host) as names:
            return list(self._whole.generate(names))
