"""Step settings with `{{ ... }}` in them. Only text written in the project is rendered, and only once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, get_args, get_origin

from pydantic import BaseModel, GetCoreSchemaHandler, GetJsonSchemaHandler, ValidationError
from pydantic_core import ErrorDetails, core_schema

from engine.data.absent import NOT_GIVEN, absent_name
from engine.data.elements import as_item, is_element
from engine.data.failure_text import HAS_CAUGHT, made_from
from engine.data.rows import key_for
from engine.data.stored import File, Records
from engine.data.values import Value, as_text, describe
from engine.errors import Position, StepError
from engine.project.loading.context import Loading, adapter_for, wrapper_of
from engine.project.loading.explain import explain, show
from engine.project.loading.facts import TemplateText
from engine.project.loading.yaml_traps import check_text
from engine.project.source.yaml_nodes import Fraction, Text, plain
from engine.project.templates.lookup import (
    COMMENT_START,
    Inserted,
    NoElements,
    Unresolved,
    inserted,
    is_absent,
    is_empty_element,
    no_member,
    resolve,
    text_in,
    whole_text,
)
from engine.project.templates.sizes import Budget, TooLarge, too_large
from engine.script.host import Host

if TYPE_CHECKING:
    from engine.project.templates.jinja import JinjaText

T = TypeVar("T")
Renderer = Callable[[Host], Value]
CompiledText: TypeAlias = "_PathsOnly | JinjaText"

_LISTS = (list, Sequence)
_MARKUP = re.compile(rf"\{{[{{%]|{COMMENT_START}")
_PATH = re.compile(r"\{\{ *(?!(?i:true|false|none|null|not)\b)([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*) *\}\}")
_NAME = r"(?:\$\{?)?([A-Za-z_]\w*(?:\.\w+)*)\}?"
# Beside a query in GraphQL, Cypher or the like, these keys give the values of its own `$names`.
_QUERY_VALUES = ("variables", "parameters", "params", "vars", "args", "arguments")
_ODATA_OPTIONS = ("$filter", "$search", "$top", "$skiptoken", "$expand", "$select", "$orderby")


class _PathsOnly:
    """Text whose expressions are all plain names. Most are, and this spares a run the import of Jinja."""

    def __init__(self, text: str, locate: Callable[[int], Position], loading: Loading) -> None:
        self._parts: list[str | tuple[tuple[str, ...], int]] = []
        self._locate = locate
        self._limit = loading.limits.value_size
        end = 0
        for match in _PATH.finditer(text):
            self._parts += [text[end : match.start()], (tuple(match[1].split(".")), match.start(1))]
            loading.facts.note_template_read(match[1], partial(locate, match.start(1)))
            end = match.end()
        self._parts = [part for part in (*self._parts, text[end:]) if part]
        first = self._parts[0]
        self._lone = first if isinstance(first, tuple) and self._parts[1:] in ([], ["\n"]) else None
        # The global whose value is the whole of the text.
        self.subject = ".".join(self._lone[0]) if self._lone else None

    def _read(self, host: Host, path: tuple[str, ...], offset: int) -> Value:
        try:
            value, length = resolve(host, path)
            for index in range(length, len(path)):
                member = path[index]
                if isinstance(value, dict) and (key := key_for(value, member)) is not None:
                    value = value[key]
                elif isinstance(value, File) and member in value.members:
                    value = value.members[member]
                elif hasattr(value, "isoformat") and isinstance(getattr(value, member, None), int):
                    value = getattr(value, member)
                else:
                    message = no_member(f'"{".".join(path[:index])}"', value, member)
                    kind = NoElements if is_empty_element(value) else StepError
                    raise kind(message, position=self._locate(offset), retryable=False, kind="data")
        except Unresolved as missing:
            raise StepError(str(missing), position=self._locate(offset), retryable=False) from None
        return value

    def _text(self, host: Host, path: tuple[str, ...], offset: int) -> str:
        text = as_text(value := self._read(host, path, offset))
        return made_from(text, [value]) if text is not value and HAS_CAUGHT in host.marks else text

    def value(self, host: Host) -> Value:
        return self._read(host, *self._lone) if self._lone else whole_text(self.pieces(host))

    def pieces(self, host: Host) -> list[str]:
        pieces = [part if isinstance(part, str) else inserted(self._text(host, *part)) for part in self._parts]
        if len(pieces) > 1 and sum(map(len, pieces)) > self._limit:
            raise StepError(str(too_large(self._limit)), position=self._locate(0), retryable=False, kind="limit")
        return pieces


def _compile_text(raw: Any, loading: Loading) -> CompiledText | None:
    if not isinstance(raw, str) or not _MARKUP.search(raw):
        return None
    position = loading.where(raw)
    locate = raw.locate if isinstance(raw, Text) else lambda offset: position
    text: CompiledText
    first = len(loading.facts.reads)
    if not _MARKUP.search(_PATH.sub(" ", raw)) and "{{{" not in raw:
        text = _PathsOnly(str(raw), locate, loading)
    else:
        from engine.project.templates.jinja import JinjaText

        text = JinjaText(str(raw), locate, loading)
    loading.facts.templates.append((raw, locate, loading.facts.reads[first:]))
    return wrapper.template(text, str(raw), loading.facts.owner) if (wrapper := wrapper_of(loading)) else text


def _in_place_of_absent(text: CompiledText, host: Host) -> Value:
    """The value for an input that was not given: what the filters make of null, or null if one such as `int` fails."""
    try:
        return text.value(host)
    except StepError:
        return None


def _compile(raw: Any, loading: Loading) -> Renderer | None:
    """How to render `raw`, or None if there is nothing in it to render."""
    if isinstance(raw, dict):
        return _compile_dictionary(raw, loading)
    if not isinstance(raw, list):
        text = _compile_text(raw, loading)
        return text.value if text else None
    compiled = [_compile(node, loading) for node in raw]
    if not any(compiled):
        return None
    parts = [renderer or partial(_constant, plain(node)) for renderer, node in zip(compiled, raw, strict=True)]
    return lambda host: [part(host) for part in parts]


def _compile_dictionary(raw: dict[Any, Any], loading: Loading) -> Renderer | None:
    members: list[tuple[Renderer, Renderer, CompiledText | None]] = []
    is_constant, position = True, loading.where(raw)
    for name, node in raw.items():
        key, text = _compile(name, loading), _compile_text(node, loading)
        value = text.value if text else _compile(node, loading)
        is_constant = is_constant and not key and not value
        members.append((key or partial(_constant, plain(name)), value or partial(_constant, plain(node)), text))

    def render(host: Host) -> Value:
        rendered = {}
        for key, value, text in members:
            if (name := as_text(key(host))) in rendered:
                raise StepError(f"two keys are both {show(name)}; make them differ", position=position, retryable=False)
            if text and is_absent(host, text.subject):
                rendered[absent_name(name)] = _in_place_of_absent(text, host)
            else:
                rendered[name] = value(host)
        return rendered

    return None if is_constant else render


def _compile_data(raw: Any, loading: Loading) -> Renderer | None:
    """As `_compile`. Data that reads one global twice could double on each pass of a loop, so it is measured."""
    first, limit, position = len(loading.facts.reads), loading.limits.value_size, loading.where(raw)
    render = _compile(raw, loading)
    names = [read.name.lower() for read in loading.facts.reads[first:]]
    if render is None or len(set(names)) == len(names):
        return render

    def measured(host: Host) -> Value:
        value = render(host)
        try:
            Budget(limit).measure(value)
        except TooLarge as error:
            raise StepError(str(error), position=position, retryable=False, kind="limit") from None
        return value

    return measured


def _note_texts(raw: Any, loading: Loading, foreign: frozenset[str] | None = frozenset(), is_free: bool = True) -> None:
    """Check for YAML's traps, and note the texts that may hold a foreign placeholder (see `TemplateText`)."""
    if isinstance(raw, list):
        for part in raw:
            _note_texts(part, loading, foreign)
    elif isinstance(raw, dict):
        if foreign is not None:
            foreign = foreign.union(*(raw[key] for key in _QUERY_VALUES if isinstance(raw.get(key), dict)))
        for key, part in raw.items():
            if part == [key] and isinstance(part[0], Text) and not part[0].style:
                loading.facts.bracketed_names.append(part[0])
            # Under an operator of MongoDB's, "$amount" is a field.
            _note_texts(part, loading, None if key.startswith("$") and key not in _ODATA_OPTIONS else foreign)
    elif isinstance(raw, Text):
        check_text(raw, loading, is_free=is_free)
        if "$" in raw or "[" in raw or "/:" in raw or raw.count("{") > 2 * raw.count("{{"):
            loading.facts.template_texts.append(TemplateText(raw, foreign))


def _explain_rendered(error: ErrorDetails, key: str) -> str:
    """As `explain`, for a rendered value. Advice on how to write YAML would mislead here."""
    if error["loc"] or error["type"] not in ("list_type", "dict_type"):
        return explain(error, key)
    wanted, value = "a list" if error["type"] == "list_type" else "a dictionary", error["input"]
    advice: dict[type, str] = {
        str: "; read JSON text with the filter fromjson",
        dict: "; name the list in it, or use .values()",
    }
    return f"{key} should be {wanted}, but its template gave {describe(value)}{advice.get(type(value), '')}"


def _as_list(shape: Any) -> Any:
    """A `Sequence` is a list that may also be `Records`."""
    return list[Any] if get_origin(shape) is Sequence else shape


def _constant(value: Value, host: Host) -> Value:
    return value


class Template(Generic[T]):
    """A setting that is rendered when its step runs, and is then a `T`. Any value can be a `Template[str]`."""

    def __init__(self, value: T) -> None:
        """A constant, such as a field's default."""
        self.written: Value = value
        self.position: Position | None = None
        self._value = value
        self._shape: Any = Any
        self._key = "this setting"
        self._text: CompiledText | None = None
        self._render: Renderer | None = None

    @property
    def is_constant(self) -> bool:
        return self._render is None

    @property
    def constant(self) -> T:
        """The value, if `is_constant`."""
        return self._value

    @classmethod
    def read(cls, shape: Any, raw: Any, loading: Loading, key: str | None = None) -> Template[Any]:
        if shape is str and (raw is None or isinstance(raw, list | dict)):
            raise ValueError(f"should be text, not {show(raw)}" + ("; put the whole value in quotes" if raw else ""))
        template: Template[Any] = Template(raw)
        template.position, template._shape = loading.where(raw), shape
        template._key = f'"{key.rstrip("_")}"' if key else template._key
        template._text = _compile_text(raw, loading)
        template._render = template._text.value if template._text else _compile_data(raw, loading)
        _note_texts(raw, loading, is_free=shape in (str, Any) or not isinstance(raw, Text))
        if template.is_constant:
            template._value = template._read_constant(raw)
        return template

    def _read_constant(self, raw: Any) -> Any:
        try:
            return self._convert(raw.written if self._shape is str and type(raw) is Fraction else plain(raw))
        except ValidationError as failure:
            name = re.fullmatch(_NAME, raw) if isinstance(raw, str) else None
            if name and (raw[0] == "$" or failure.errors()[0]["type"] in ("list_type", "dict_type")):
                fault = explain(failure.errors()[0], "").lstrip()
                raise ValueError(f'{fault}; to use the global, write "{{{{ {name[1]} }}}}"') from None
            raise

    def _convert(self, value: Value) -> Any:
        if self._shape is Any:
            return value
        if self._shape is str:
            return as_text(value)
        if type(value) is Records:
            if get_origin(self._shape) is Sequence:
                return value
            value = value.whole()
        if get_origin(self._shape) in _LISTS and (isinstance(value, list) or is_element(value)):
            value = list(map(as_item, value if isinstance(value, list) else [value]))
        return adapter_for(_as_list(self._shape)).validate_python(value)

    def render(self, host: Host) -> T:
        if self._render is None:
            return self._value
        try:
            return self._convert(self._render(host))  # type: ignore[no-any-return]
        except NoElements:
            if get_origin(self._shape) not in _LISTS:
                raise
            return []  # type: ignore[return-value]
        except ValidationError as failure:
            message = _explain_rendered(failure.errors()[0], self._key)
            raise StepError(message, position=self.position, retryable=False, kind="data") from None

    def pass_on(self, host: Host) -> Value:
        """As `render`, but NOT_GIVEN if this is an optional input that was not given."""
        if self._text is None or not is_absent(host, self._text.subject):
            return self.render(host)
        value = _in_place_of_absent(self._text, host)
        return NOT_GIVEN if value is None else value

    def pieces(self, host: Host) -> list[tuple[str, bool]]:
        """The rendered text in pieces, each with whether it came from a value, for callers that escape those."""
        if self._text is None:
            return [(as_text(self._value), False)]
        return [(text_in(piece), isinstance(piece, Inserted)) for piece in self._text.pieces(host)]

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        (shape,) = get_args(source) or (Any,)
        return core_schema.with_info_plain_validator_function(
            lambda raw, info: cls.read(shape, raw, info.context, info.field_name), metadata={"shape": shape}
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        shape = schema["metadata"]["shape"]
        if shape in (Any, str):
            return {} if shape is Any else {"type": ["string", "number", "boolean"]}
        return {"anyOf": [adapter_for(_as_list(shape)).json_schema(), {"type": "string", "pattern": r"\{[{%]"}]}


def templates_in(settings: Any) -> Iterator[Template[Any]]:
    """The templates in a settings model that are not constants."""
    if isinstance(settings, Template):
        yield from () if settings.is_constant else (settings,)
    elif isinstance(settings, BaseModel | dict | list):
        for part in settings if isinstance(settings, list) else dict(settings).values():
            yield from templates_in(part)
