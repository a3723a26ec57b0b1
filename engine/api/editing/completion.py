"""What can be written at a point."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from engine.api.editing.context import Context
from engine.api.editing.describing import about, about_function, about_input, plain
from engine.api.editing.shapes import Shape
from engine.data.values import as_text, to_json
from engine.project.checks.system_names import SYSTEM_NAMES
from engine.project.model.definition import Definition
from engine.project.source.yaml_reader import implicit_value
from engine.script.functions import all_functions
from engine.script.lexer import without_texts

_IN_TAG = re.compile(r"<TAG>(?:(operation|email|script|endpoint|activity):(?:\w+/)?)?([^<>]*)$", re.IGNORECASE)
_KINDS = {"email": "operation", "endpoint": "connection", "activity": "connection"}
_PREFIXES = {"operation": "operation:", "script": "script:", "connection": "endpoint:"}


class Choice(NamedTuple):
    label: str
    # "key", "value", "operation", "script", "connection", "variable", "function" or "filter".
    kind: str
    detail: str = ""
    about: str = ""
    # What is inserted, if that is not the label.
    text: str | None = None


class Completion(NamedTuple):
    """A choice replaces so many characters `before` the point and `after` it."""

    choices: list[Choice]
    before: int = 0
    after: int = 0


def complete(context: Context) -> Completion:
    if context.language in ("script", "javascript"):
        return _in_script(context)
    if context.language == "template":
        if re.search(r"\|\s*\w*$", context.head):
            return _for_word(context, r"\w", _filters())
        return _for_word(context, r"[\w.]", [*_variables(context.project), Choice("Source", "variable")])
    if (cursor := context.cursor) is None:
        return Completion([])
    before, after = cursor.before.rpartition("\n")[2], cursor.after
    is_quoted = context.head.removesuffix(before).endswith(("'", '"'))
    choices = [
        _as_yaml(one, is_quoted) for one in _values(context, context.shape) if not cursor.is_key or cursor.is_bare
    ]
    if cursor.is_key:
        colon = "" if context.tail.removeprefix(after).lstrip("\"' ").startswith(":") else ": "
        keys = (one for one in _keys(context) if one.label == before + after or one.label not in cursor.holders[-1])
        choices += [one._replace(text=one.label + colon) for one in keys]
    return Completion(choices, len(before) * context.head.endswith(before), len(after) * context.tail.startswith(after))


def _as_yaml(choice: Choice, is_quoted: bool) -> Choice:
    is_plain = re.fullmatch(r"\w[\w ./-]*", choice.label) and isinstance(implicit_value(choice.label), str)
    return choice if is_quoted or is_plain or choice.kind == "value" else choice._replace(text=to_json(choice.label))


def _for_word(context: Context, letter: str, choices: Iterable[Choice]) -> Completion:
    before, after = re.search(f"{letter}*$", context.head[-200:]), re.match(r"\w*", context.tail)
    return Completion(list(choices), len(before[0]) if before else 0, len(after[0]) if after else 0)


def _in_script(context: Context) -> Completion:
    project, head = context.project, context.head
    if tag := _IN_TAG.search(head):
        kinds = [_KINDS.get(tag[1].lower(), tag[1].lower())] if tag[1] else list(_PREFIXES)
        rest = re.match(r"[^<>\"']*(?=</TAG>)", context.tail, re.IGNORECASE)
        choices = [
            one._replace(text=("" if tag[1] else _PREFIXES[kind]) + one.label + ("" if rest else "</TAG>"))
            for kind in kinds
            for one in _nodes(project, kind)
        ]
        return Completion(choices, len(tag[2]), len(rest[0]) if rest else 0)
    if re.search(r"""(\$|\b[GS]et(Var)?\(\s*["'])[\w.]*$""", head):
        return _for_word(context, r"[\w.]", _variables(project))
    # In a text or a comment, nothing is offered.
    code = context.cursor.before if context.cursor else head
    is_code = context.language == "script" and without_texts(f'{code}x"').endswith('x"')
    return _for_word(context, r"\w", _functions() if is_code else ())


@cache
def _functions() -> list[Choice]:
    return [Choice(one.name, "function", one.signature, about_function(one)) for one in all_functions()]


@cache
def _filters() -> list[Choice]:
    from engine.project.templates.sandbox import ENVIRONMENT

    return [Choice(name, "filter") for name in sorted(ENVIRONMENT.filters) if not name.startswith("_")]


def _variables(project: Definition | None, *, only_declared: bool = False) -> Iterator[Choice]:
    if project is None:
        return
    declared = [name for name in project.variables if name not in project.included_variables]
    others = [] if only_declared else [*project.globals, *project.facts.writes, *sorted(SYSTEM_NAMES)]
    for name in {name.lower(): str(name) for name in reversed([*declared, *others])}.values():
        yield Choice(name, "variable", about=about(project, "variable", name) if name in project.variables else "")


def _nodes(project: Definition | None, kind: str) -> list[Choice]:
    return [Choice(name, kind, about=about(project, kind, name)) for name in project.names(kind)] if project else []


def _values(context: Context, shape: Shape) -> Iterator[Choice]:
    project, holds = context.project, shape.holds
    yield from (Choice(as_text(value), "value") for value in dict.fromkeys(map(as_text, shape.constants)))
    if "operation" in holds:
        yield from _nodes(project, "operation")
    if "named script" in holds:
        yield from _nodes(project, "script")
    if "global" in holds:
        yield from _variables(project)
    if "connection" in holds and project:
        purposes = {purpose for schema in shape.schemas for purpose in schema.get("x-purposes", ())}
        fitting = {name for name, one in project.connections.items() if not purposes.isdisjoint(one.type.serves)}
        yield from (one for one in _nodes(project, "connection") if one.label in fitting or not purposes)
    if "service operation" in holds:
        for name, one in context.service_operations.items():
            yield Choice(name, "operation", one.address, plain(one.summary))


def _keys(context: Context) -> Iterator[Choice]:
    assert context.cursor
    project, path = context.project, context.cursor.path
    yield from (Choice(key, "key", about=description) for key, description in context.shape.keys.items())
    if project is None:
        return
    if path[:1] == ["environments"] and path[2:] == ["variables"]:
        yield from _variables(project, only_declared=True)
    elif path[:1] == ["include"] and path[2:] == ["variables"] and path[1] in project.includes:
        yield from _variables(project.includes[str(path[1])].definition, only_declared=True)
    elif path[-1:] == ["with"] and (called := project.operations.get(context.named("operation", len(path) - 1) or "")):
        yield from (Choice(name, "variable", about=about_input(one)) for name, one in called.inputs.items())
    elif "global" in context.shape.names.holds and path[-1:] != ["inputs"]:
        yield from _variables(project)
