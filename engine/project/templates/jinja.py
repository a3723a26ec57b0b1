"""Templates that need Jinja: rewritten for the sandbox, compiled, and rendered."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from engine.data.values import Value
from engine.errors import ErrorKind, Position, StepError, StudioloError, Suggestion, suggest
from engine.pace import PACE, Pace
from engine.project.loading.context import Loading
from engine.project.loading.hints import TEMPLATE_FUNCTIONS, TEMPLATE_SIGNS
from engine.project.templates.builders import plain_data
from engine.project.templates.lists import EmptyElement
from engine.project.templates.lookup import NoElements, whole_text
from engine.project.templates.numbers import looks_like_number
from engine.project.templates.sandbox import BUDGET, ENVIRONMENT, HOST
from engine.project.templates.scopes import lost_assignments
from engine.project.templates.sizes import Budget, Output, TooLarge
from engine.script.host import Host


def _filtered(node: nodes.Expr, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)


def _joins_text(node: nodes.Node) -> bool:
    """Whether the template itself shows that a `+` joins text, as `a + "." + b` does."""
    if isinstance(node, nodes.Add):
        return _joins_text(node.left) or _joins_text(node.right)
    text = node.value if isinstance(node, nodes.Const) else None
    # Nobody writes zeros, or a sign before a number, in quotes to calculate with them.
    return isinstance(text, str) and (not looks_like_number(text) or not text.strip("0") or text.startswith("+"))


class _Rewriter(NodeTransformer):
    """Routes names to the run's globals, and notes them for `check`."""

    def __init__(self, tree: nodes.Template) -> None:
        # Names that the template binds itself are not globals.
        self.assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
        self._own = self.assigned | {macro.name for macro in tree.find_all(nodes.Macro)} | {"caller"}
        self._own |= {"loop"} if tree.find(nodes.For) else set()
        self.paths: list[str] = []
        self.optional: set[str] = set()
        self._optional_node: nodes.Node | None = None

    def _path(self, node: nodes.Node) -> tuple[str, ...] | None:
        if isinstance(node, nodes.Name):
            return None if node.name in self._own else (node.name,)
        start = self._path(node.node) if isinstance(node, nodes.Getattr) else None
        return (*start, node.attr) if start and isinstance(node, nodes.Getattr) else None

    def subject(self, node: nodes.Node | None) -> str | None:
        """The name whose value an expression passes on, through any filters but `default`."""
        while isinstance(node, nodes.Filter) and node.name not in ("default", "d"):
            node = node.node
        path = self._path(node) if node else None
        return ".".join(path) if path and path[0] not in ("Source", "null") else None

    def visit_Name(self, node: nodes.Expr) -> nodes.Node:  # noqa: N802
        path = self._path(node)
        if path is None:
            return self.generic_visit(node)
        if path == ("null",):
            return nodes.Const(None, lineno=node.lineno)
        self.paths.append(".".join(path))
        return _filtered(nodes.Const(path, lineno=node.lineno), "_global", nodes.Const(node is self._optional_node))

    visit_Getattr = visit_Name  # noqa: N815

    def visit_Call(self, node: nodes.Call) -> nodes.Node:  # noqa: N802
        callee, node.node = node.node, nodes.Const(None)
        self.generic_visit(node)
        if isinstance(callee, nodes.Name) and callee.name == "loop":
            node.args = [_filtered(items, "_checked_loop") for items in node.args]
        if isinstance(callee, nodes.Getattr):
            node.node = _filtered(self.visit(callee.node), "_method", nodes.Const(callee.attr))
        elif isinstance(callee, nodes.Name) and callee.name not in self._own | ENVIRONMENT.globals.keys():
            instead = TEMPLATE_FUNCTIONS.get(callee.name.lower())
            advice = f'write "value | {instead}"' if instead else "use a filter, or a script step"
            message = f'there is no function "{callee.name}" in templates; {advice}'
            raise jinja2.TemplateSyntaxError(message, callee.lineno)
        else:
            node.node = callee if isinstance(callee, nodes.Name) else self.visit(callee)
        return node

    def visit_Filter(self, node: nodes.Filter | nodes.Test) -> nodes.Node:  # noqa: N802
        word, known = ("test", ENVIRONMENT.tests) if type(node) is nodes.Test else ("filter", ENVIRONMENT.filters)
        offered = [name for name in known if not name.startswith("_")]
        if node.name not in offered:
            raise jinja2.TemplateSyntaxError(f'unknown {word} "{node.name}"' + suggest(node.name, offered), node.lineno)
        if node.name in ("default", "d", "defined", "undefined") and node.node:
            self._optional_node = tested = node.node
            while not self._path(tested) and isinstance(tested, nodes.Getitem | nodes.Getattr):
                tested = tested.node
            self.optional.add(".".join(self._path(tested) or ()))
        return self.generic_visit(node)

    visit_Test = visit_Filter  # noqa: N815

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:  # noqa: N802
        return _filtered(nodes.List([self.visit(part) for part in node.nodes], lineno=node.lineno), "join")

    def visit_Pair(self, node: nodes.Pair) -> nodes.Node:  # noqa: N802
        subject = self.subject(node.value)
        self.generic_visit(node)
        node.key = _filtered(node.key, "_member_name", nodes.Const(subject)) if subject else node.key
        return node

    def visit_Tuple(self, node: nodes.Tuple) -> nodes.Node:  # noqa: N802
        self.generic_visit(node)
        return _filtered(node, "_tuple") if node.ctx == "load" else node

    def visit_Add(self, node: nodes.Add) -> nodes.Node:  # noqa: N802
        joins_text = _joins_text(node)
        self.generic_visit(node)
        return _filtered(node.left, "_add_texts", node.right) if joins_text else node

    def visit_Mul(self, node: nodes.Mul) -> nodes.Node:  # noqa: N802
        self.generic_visit(node)
        for text, times in ((node.left, node.right), (node.right, node.left)):
            if isinstance(text, nodes.Const) and _joins_text(text):
                return _filtered(text, "_repeat", times)
        return node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:  # noqa: N802
        self.generic_visit(node)
        lefts = [node.expr, *(operand.expr for operand in node.ops)]
        tests: list[nodes.Expr] = [
            _filtered(left, "_compare", nodes.Const(operand.op), operand.expr)
            for left, operand in zip(lefts, node.ops, strict=False)
        ]
        return reduce(lambda left, right: nodes.And(left, right, lineno=node.lineno), tests)

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:  # noqa: N802
        self.generic_visit(node)
        if isinstance(node.target, nodes.NSRef):
            node.node = _filtered(node.node, "_kept", nodes.Const(f"{node.target.name}.{node.target.attr}"))  # type: ignore[arg-type]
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

    def visit_ScopedEvalContextModifier(self, node: nodes.Node) -> nodes.Node:  # noqa: N802
        raise jinja2.TemplateSyntaxError("there is no autoescape; use the filter escape on each value", node.lineno)

    visit_Import = visit_FromImport = visit_Extends = visit_Include  # noqa: N815


def _lone_expression(tree: nodes.Template) -> nodes.Expr | None:
    if len(tree.body) != 1 or not isinstance(output := tree.body[0], nodes.Output):
        return None
    first, *rest = output.nodes
    is_lone = not isinstance(first, nodes.TemplateData) and rest in ([], [nodes.TemplateData("\n")])
    return first if is_lone else None


class JinjaText:
    def __init__(self, text: str, locate: Callable[[int], Position], loading: Loading) -> None:
        self._locate = partial(locate, max(text.find("{"), 0))
        # The global whose value, perhaps filtered, is the whole of the text.
        self.subject: str | None = None
        self._lone: jinja2.Template | None = None
        self._limit = loading.limits.value_size
        try:
            self._compile(text, locate, loading)
        except jinja2.TemplateSyntaxError as error:
            line_start = sum(len(line) + 1 for line in text.split("\n")[: error.lineno - 1])
            message = str(error.message)
            signs = (f"; {words}" for sign, words in TEMPLATE_SIGNS.items() if f"char '{sign}'" in message)
            advice = '; write "or" in a template' if "||" in text and "got '|'" in message else next(signs, "")
            message = message if isinstance(message, Suggestion) else message.rstrip(".")
            loading.error(locate(line_start), "invalid template: " + message + advice)
        except ValueError:
            loading.error(self._locate(), "invalid template: a number has too many digits; put it in quotes")
        except (RecursionError, SyntaxError):
            loading.error(self._locate(), "invalid template: it nests too deeply; split it with a `set` step")

    def _compile(self, text: str, locate: Callable[[int], Position], loading: Loading) -> None:
        tree = ENVIRONMENT.parse(text)
        rewriter = _Rewriter(tree)
        self.subject = rewriter.subject(_lone_expression(tree))
        for name in lost_assignments(tree):
            found = re.search(rf"\bfor\b.*?\bset\s+({name.name})\b", text, re.DOTALL)
            fault = f'"{name.name}" is set in a loop, and would lose that value at the end of each pass'
            advice = f"write {{% set ns = namespace({name.name}=...) %}} before the loop, and use ns.{name.name}"
            loading.mistake(locate(found.start(1) if found else 0), f"{fault}; {advice}")
        rewriter.visit(tree).set_environment(ENVIRONMENT)
        for path in rewriter.paths:
            found = re.search(rf"\{{[{{%][^}}]*?\b({re.escape(path)})\b", text)
            loading.facts.note_template_read(path, partial(locate, found.start(1) if found else 0))
        loading.facts.optional_reads += rewriter.optional.intersection(rewriter.paths)
        self._assigned = rewriter.assigned
        if isinstance(inserted := _lone_expression(tree), nodes.Filter):
            assignment = nodes.Assign(nodes.Name("value", "store"), inserted.node, lineno=1)
            self._lone = ENVIRONMENT.from_string(nodes.Template([assignment], lineno=1).set_environment(ENVIRONMENT))  # type: ignore[arg-type]
        self._whole = ENVIRONMENT.from_string(tree)

    @contextmanager
    def _rendering(self, host: Host) -> Iterator[dict[str, Any]]:
        outer = PACE.set(Pace(host))
        try:
            # A name that the template assigns starts as the global of that name.
            names = {name: host.globals.get(name) for name in self._assigned if host.globals.has(name)}
            yield names | {HOST: host, BUDGET: Budget(self._limit)}
        except StudioloError:
            raise
        except Exception as error:  # Filters and operators fail in Python's many ways on the user's data.
            kind = NoElements if isinstance(error, EmptyElement) else StepError
            cause: ErrorKind = "limit" if isinstance(error, TooLarge | MemoryError) else "data"
            raise kind(_explain(error), position=self._locate(), retryable=False, kind=cause) from None
        finally:
            PACE.reset(outer)

    def value(self, host: Host) -> Value:
        if self._lone is None:
            return whole_text(self.pieces(host))
        with self._rendering(host) as names:
            return plain_data(self._lone.make_module(names).value, names[BUDGET])  # type: ignore[attr-defined]

    def pieces(self, host: Host) -> list[str]:
        with self._rendering(host) as names:
            output = Output(names[BUDGET])
            output.extend(self._whole.generate(names))
            return output


def _explain(error: Exception) -> str:
    if isinstance(error, jinja2.UndefinedError | TooLarge):
        return str(error)
    if isinstance(error, MemoryError):
        return "the template ran out of memory; build the value in parts, and lower limits.value_size to stop sooner"
    if isinstance(error, RecursionError):
        return "the template nests too deeply; check that a macro which calls itself has an end"
    if isinstance(error, TypeError) and "not supported between instances" in str(error):
        return f'the template failed: {error}; make text a number with "| int" or "| float", and test for null first'
    if isinstance(error, KeyError):
        return f"the template failed: there is no value named {error}"
    return f"the template failed: {str(error) or type(error).__name__}"
