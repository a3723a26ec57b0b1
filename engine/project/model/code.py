"""Field types for scripts and conditions, compiled while the project loads."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

from engine.data.stored import Stored
from engine.data.values import Value, as_text, describe
from engine.errors import Position, ScriptError
from engine.mistakes import fatal
from engine.project.loading.context import Loading, wrapper_of
from engine.project.loading.explain import LONGEST_SHOWN, show
from engine.project.loading.facts import Mention, Node, ScriptText, Use
from engine.project.loading.settings import HOLDS, FieldType, known_keys
from engine.project.source.yaml_nodes import Document, Text
from engine.script import compile_script, to_bool
from engine.script.host import Host
from engine.script.lexer import is_blank

if TYPE_CHECKING:
    from engine.data.batches import Batch

Language = Literal["jitterbit", "javascript"]
_SCALAR = {"type": ["string", "number", "boolean"], HOLDS: "script"}
_SOURCES = {"file": {"type": "string"}, "name": {"type": "string", HOLDS: "named script"}}
_FILE_OR_NAME = {"type": "object", "properties": _SOURCES, "additionalProperties": False, "maxProperties": 1}


class Program(Protocol):
    def run(self, host: Host, arguments: Sequence[Value] = (), bound: Mapping[str, Value] | None = None) -> Value: ...


def compile_text(
    raw: Any,
    loading: Loading,
    language: Language,
    *,
    value_used: bool,
    bound: Collection[str] = (),
    is_condition: bool = False,
) -> Program:
    """Compile a script written in the YAML itself."""
    if not isinstance(raw, str | int | float):
        quotes = "; put it in quotes, or write it as a block after |" if raw else ""
        raise ValueError(f"should be a script, not {show(raw)}{quotes}")
    position, problems, first = loading.where(raw), loading.problems, len(loading.problems)
    locate = raw.locate if isinstance(raw, Text) else lambda offset: position
    text = str(as_text(raw))
    source = ScriptText(text, locate, _is_javascript(text, language), bound)
    program = _compile(source, loading, value_used, is_condition)
    errors = [index for index in range(first, len(problems)) if fatal([problems[index]])]
    if errors and isinstance(raw, Text) and raw.comment_after():
        # What YAML has cut off is the likely cause of the last error.
        last = problems[errors[-1]]
        advice = 'YAML reads " #" as the start of a comment, so the script ends there; write it as a block after |'
        problems[errors[-1]] = last._replace(message=last.message + f". {advice}")
    return program


def compile_file(name: Any, loading: Loading, language: Language, *, value_used: bool) -> Program:
    if not isinstance(name, str):
        raise ValueError(f'needs a file name after "file", not {show(name)}')
    try:
        text = loading.files.read(name)
    except ValueError as error:
        loading.error(loading.where(name), f'the file "{name}" ' + str(error))
        text = "0"
    is_javascript = name.lower().endswith(".js") or _is_javascript(text, language)
    return _compile(
        ScriptText(text, Document(loading.files.name_of(name), text).locate, is_javascript, ()), loading, value_used
    )


def _is_javascript(text: str, language: Language) -> bool:
    return language == "javascript" or text.lstrip().startswith("<javascript>")


def _compile(source: ScriptText, loading: Loading, value_used: bool, is_condition: bool = False) -> Program:
    """Compile the script, and note its problems and facts."""
    text, locate, is_javascript, bound = source
    facts = loading.facts
    facts.scripts.append(source)
    script: Any
    if is_javascript:
        from engine.script.javascript import compile_javascript

        script = compile_javascript(text, locate, limits=loading.limits)
        facts.computed_writes.update([("", "")] if script.writes_any else [])
    else:
        script = compile_script(
            text, locate, limits=loading.limits, bound=bound, value_used=value_used, is_condition=is_condition
        )
        facts.computed_references += [(facts.owner, Node(kind, start)) for kind, start in script.computed]
        facts.computed_writes |= script.computed_writes
        facts.optional_reads += script.optional
        facts.set_in_conditions += [Mention(name, partial(locate, at)) for name, at in script.kept_in_tests.items()]
    loading.problems += script.problems
    facts.uses += [*(Use("read", name) for name in script.needs), *(Use("set", name) for name in script.changes)]
    for reference in script.references:
        facts.refer(Node(reference.kind, reference.name), partial(locate, reference.offset))
    facts.reads += [Mention(name, partial(locate, offset)) for name, offset in script.reads.items()]
    facts.writes += script.writes
    for name in script.writes & script.needs:
        facts.updates.append(Mention(name, partial(locate, script.reads.get(name, 0))))
    for name in script.writes:
        if "." in name:
            facts.dotted_writes.append(Mention(name, partial(locate, max(text.find(name) - 1, 0))))
    return wrapper.script(script, source) if (wrapper := wrapper_of(loading)) else script  # type: ignore[no-any-return]


class _NamedScriptCall:
    def __init__(self, name: str) -> None:
        self._name = name

    def run(self, host: Host, arguments: Sequence[Value] = (), bound: Mapping[str, Value] | None = None) -> Value:
        return host.run_script(self._name, list(arguments))


class Script(FieldType):
    """Jitterbit Script text, `{file}`, or `{name}` of a named script."""

    json_schema: ClassVar[dict[str, Any]] = {"anyOf": [_SCALAR, _FILE_OR_NAME]}
    _language: ClassVar[Language] = "jitterbit"

    def __init__(self, program: Program) -> None:
        self.program = program

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        if not isinstance(raw, dict) or all(value is None for value in raw.values()):
            return cls(compile_text(raw, loading, cls._language, value_used=loading.value_is_saved))
        raw = known_keys(raw, _SOURCES, loading)
        if len(raw) != 1:
            raise ValueError('takes the script itself, or one of "file" and "name"')
        if "file" in raw:
            return cls(compile_file(raw["file"], loading, cls._language, value_used=loading.value_is_saved))
        position = loading.where(raw["name"])
        loading.facts.refer(Node("script", str(raw["name"])), lambda: position)
        return cls(_NamedScriptCall(str(raw["name"])))


class JavaScript(Script):
    """JavaScript text, `{file}`, or `{name}` of a named script."""

    json_schema: ClassVar[dict[str, Any]] = {"anyOf": [_SCALAR | {HOLDS: "javascript"}, _FILE_OR_NAME]}
    _language = "javascript"


class Expression(Script):
    """Jitterbit Script text whose value is used. `bound` names locals that the step kind gives it."""

    json_schema: ClassVar[dict[str, Any]] = _SCALAR

    @classmethod
    def read(cls, raw: Any, loading: Loading, bound: Collection[str] = ()) -> Self:
        return cls(compile_text(raw, loading, "jitterbit", value_used=True, bound=bound))

    def by_column(self, item: str) -> Callable[[Any, Batch], Sequence[Value] | None] | None:
        """Gives a function of a step and a `Batch`, for the values with each of its records as the local `item`.

        That is None if the script may have an effect. The function gives None if the batch needs `step.evaluate`.
        """
        return _by_column(self.program, item)


def _by_column(program: Program, item: str) -> Callable[[Any, Batch], Sequence[Value] | None] | None:
    from engine.script.columns import by_column

    tree = getattr(program, "tree", None)
    return by_column(tree, item) if tree else None


class Condition(FieldType):
    """Jitterbit Script that gives true or false."""

    json_schema: ClassVar[dict[str, Any]] = {"type": ["string", "boolean"], HOLDS: "script"}
    _if_empty = ""

    def __init__(self, program: Program, position: Position) -> None:
        self._program = program
        self._position = position

    @classmethod
    def read(cls, raw: Any, loading: Loading, bound: Collection[str] = ()) -> Self:
        if isinstance(raw, str) and raw.lstrip().startswith("{{"):
            raise ValueError('is Jitterbit Script, not a template; write a global as "$name", without {{ }}')
        if raw is None or (isinstance(raw, str) and is_blank(raw)):
            raise ValueError("is empty; write a condition such as $count > 0, or remove the key")
        program = compile_text(raw, loading, "jitterbit", value_used=True, bound=bound, is_condition=True)
        return cls(program, loading.where(raw))

    def by_column(self, item: str) -> Callable[[Any, Batch], Batch | None] | None:
        """As `Expression.by_column`, but the function gives the records for which the condition holds."""
        from engine.script.columns import selected

        if (code := _by_column(self._program, item)) is None:
            return None

        def keep(host: Host, batch: Batch) -> Batch | None:
            truths = code(host, batch)
            return selected(batch, truths) if truths is not None and set(map(type, truths)) == {bool} else None

        return keep

    def holds(self, host: Host, bound: Mapping[str, Value] | None = None) -> bool:
        value = self._program.run(host, (), bound)
        if value is True or value is False:
            return value
        # The language reads ordinary text as false, which would silently skip the step.
        if isinstance(value, str) and value.lower() not in ("true", "false"):
            advice = 'compare it, as in $name == "yes" or Length($name) > 0'
        elif isinstance(value, list | dict | bytes | Stored) or hasattr(value, "isoformat"):
            advice = "test it, as in Length($name) > 0"
        else:
            return bool(to_bool(value))
        got = f"the text {show(value)}" if isinstance(value, str) and len(value) <= LONGEST_SHOWN else describe(value)
        message = f"the condition gave {got}, not true or false; {advice}"
        raise ScriptError(message, position=self._position, retryable=False)
