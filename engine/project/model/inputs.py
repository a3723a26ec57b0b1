"""An operation's typed inputs, and JSON Schema validation with messages for people and models."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Self

from engine.data.absent import NOT_GIVEN
from engine.data.elements import is_element
from engine.data.stored import File, Records, Stored, replace_stored
from engine.data.values import Value, describe, from_json, is_decimal, to_json, to_value
from engine.errors import suggest
from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.loading.settings import FieldType, known_keys
from engine.project.source.yaml_nodes import part_of, place_of, plain

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null", "file")
_FOREIGN_TYPES = {"text": "string", "float": "number", "list": "array", "dict": "object", "dictionary": "object"}
_KEYWORDS = """type description title default examples enum const required format pattern minLength maxLength minimum
maximum exclusiveMinimum exclusiveMaximum multipleOf items prefixItems minItems maxItems uniqueItems contains
minContains maxContains properties additionalProperties patternProperties propertyNames minProperties maxProperties
dependentRequired dependentSchemas unevaluatedItems unevaluatedProperties allOf anyOf oneOf not if then else
deprecated readOnly writeOnly contentEncoding contentMediaType $ref $defs $schema $id $comment definitions""".split()  # noqa: SIM905
_HINTS = {
    "optional": 'an input is optional with "required: false" or a "default"',
    "nullable": 'add null to the type, as in "type: [string, null]"',
    **dict.fromkeys(("options", "choices"), 'list the allowed values under "enum"'),
}
_HOLD_DATA = ("default", "examples", "enum", "const")
_HOLD_NAMES = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_MAX_FAULTS = 5
_SAYS_NOTHING_OF_ITEMS = {"type", "description", "title", "default"}
# The validator sees this in place of a file. No caller can guess it.
_FILE_MARK = {"file": os.urandom(8).hex()}
_AS_FILE = {"const": _FILE_MARK}
FILE_IN_OPENAPI = {"type": "string", "format": "binary"}
_WRITTEN_NUMBER = r"([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?([eE][+-]?[0-9]+)?"
_DATE_FORMATS = {
    "date": "date, such as 2026-02-28",
    "time": "time with an offset, such as 09:30:00Z",
    "date-time": "date and time with an offset, such as 2026-02-28T09:30:00Z",
}


def _with_null_types(schema: Any) -> Any:
    """JSON Schema wants the text "null" where YAML has read null."""
    if isinstance(schema, list):
        return [_with_null_types(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    repaired = dict(schema)
    for key, part in schema.items():
        if key == "type" and isinstance(part, list):
            repaired[key] = ["null" if name is None else name for name in part]
        elif key in _HOLD_NAMES and isinstance(part, dict):
            repaired[key] = {name: _with_null_types(member) for name, member in part.items()}
        elif key in ("anyOf", "oneOf") and isinstance(part, list):
            repaired[key] = [{"type": "null"} if one == {"type": None} else _with_null_types(one) for one in part]
        elif key not in _HOLD_DATA:
            repaired[key] = _with_null_types(part)
    return repaired


def with_file_type(schema: Any, instead: dict[str, Any]) -> Any:
    """The schema with other keywords in place of each `type: file`, which is ours and not JSON Schema's."""
    if isinstance(schema, list):
        return [with_file_type(part, instead) for part in schema]
    if not isinstance(schema, dict):
        return schema
    parts = {key: part if key in _HOLD_DATA else with_file_type(part, instead) for key, part in schema.items()}
    kinds = parts.get("type")
    if kinds == "file":
        return {key: part for key, part in parts.items() if key != "type"} | instead
    if isinstance(kinds, list) and "file" in kinds:
        others = [{"type": kind} for kind in kinds if kind != "file"]
        return {key: part for key, part in parts.items() if key != "type"} | {"anyOf": [instead, *others]}
    return parts


def types_of(schema: Mapping[str, Any]) -> list[Any]:
    kind = schema.get("type", [])
    return kind if isinstance(kind, list) else [kind]


class Schema(FieldType):
    """A JSON Schema. It never follows a reference to a file or an address."""

    json_schema: ClassVar[dict[str, Any]] = {
        "type": "object",
        "properties": {"type": {"anyOf": [{"enum": list(_TYPES)}, {"type": "array"}]}, "description": {}},
    }

    def __init__(self, schema: dict[str, Any]) -> None:
        """Raises ValueError if it is no valid schema."""
        import jsonschema_rs

        self.schema = schema
        self._checked = with_file_type(to_value(schema), _AS_FILE)
        self.takes_files = self._checked != schema
        self._validator = jsonschema_rs.validator_for(self._checked, offline=True)

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        if not isinstance(raw, dict):
            example = raw if raw in _TYPES else "string"
            raise ValueError(f"should be a JSON Schema, such as {{type: {example}}}, not {show(raw)}")
        extensions = [key for key in raw if key.startswith("x-")]
        schema = _with_null_types(plain(known_keys(raw, _KEYWORDS + extensions, loading, hints=_HINTS)))
        for name in types_of(schema):
            if not isinstance(name, str):
                raise ValueError(f'should have one of {", ".join(_TYPES)} as its "type", not {show(name)}')
            if name not in _TYPES:
                meant = _FOREIGN_TYPES.get(name.lower(), name)
                raise ValueError(f'has the unknown type "{name}"' + suggest(meant, _TYPES))
        try:
            return cls(schema)
        except ValueError as error:
            position = place_of(raw, getattr(error, "instance_path", ()), loading.where(raw))
            loading.error(position, f"invalid JSON Schema: {getattr(error, 'message', error)}")
            return cls({})

    def _errors(self, value: Value) -> list[Any]:
        value = replace_stored(value, self._to_check)
        try:
            return [] if self._validator.is_valid(value) else list(self._validator.iter_errors(value))
        except ValueError:
            # Dates, bytes and broken characters are checked in their JSON form.
            return list(self._validator.iter_errors(from_json(to_json(value).encode(errors="replace").decode())))

    def _to_check(self, stored: Stored) -> Value:
        """A schema that says nothing about a list's items does not need them."""
        if isinstance(stored, File):
            return _FILE_MARK
        if isinstance(stored, Records) and self.schema.keys() - _SAYS_NOTHING_OF_ITEMS:
            return replace_stored(stored.whole(), self._to_check)
        return []

    def mended(self, value: Value) -> Value:
        """A copy of a model's value, without null members that do not fit and with JSON text parsed where needed."""
        from engine.project.model.mending import mended

        return mended(value, self._errors)

    def faults(self, value: Value, name: str = "") -> list[str]:
        """What is wrong with the value, each fault with the path to its field."""
        if type(value) is Records and self.schema.keys() - _SAYS_NOTHING_OF_ITEMS == {"items"}:
            return self._faults_by_batch(value, name)
        errors = [cause for error in self._errors(value) for cause in _causes(error)]
        return [_fault(name, error) for error in errors[:_MAX_FAULTS]]

    def _faults_by_batch(self, records: Records, name: str) -> list[str]:
        first = 0
        for batch in records.batches():
            if errors := self._errors(list(batch.items)):
                return [_fault(name, error, first) for error in errors[:_MAX_FAULTS]]
            first += batch.length
        return []


class Input(Schema):
    """A JSON Schema for one input. It is required unless it has a `default` or `required: false`."""

    def __init__(self, schema: dict[str, Any]) -> None:
        # As a boolean, `required` is ours; as a list it is JSON Schema's own.
        flag = schema.pop("required") if isinstance(schema.get("required"), bool) else True
        super().__init__(schema)
        self.required = flag and "default" not in schema
        self.default: Value = schema.get("default")

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        if isinstance(raw, dict) and not isinstance(flag := raw.get("required", True), bool | list):
            loading.error(loading.place(raw, "required"), f'"required" should be true or false, not {show(flag)}')
            raw = part_of(raw, raw, without=["required"])
        declared = super().read({} if raw is None else raw, loading)
        if declared.default is not None and (faults := declared.faults(declared.default)):
            quotes = "; put it in quotes" if declared.wants_quotes(declared.default) else ""
            loading.error(loading.place(raw, "default"), f"the default does not fit: {faults[0]}{quotes}")
        return declared

    def wants_quotes(self, value: Value) -> bool:
        """Whether YAML has read a number or a boolean where text is wanted."""
        return self.schema.get("type") == "string" and (isinstance(value, int | float) or is_decimal(value))

    def fitted(self, value: Value) -> Value:
        """The value as the declared type where nothing is lost: 2.0 as an integer, an XML element as a list."""
        kind = self.schema.get("type")
        if kind == "integer" and (isinstance(value, float) or is_decimal(value)):
            return int(value) if math.isfinite(value) and value == int(value) else value
        return [value] if kind == "array" and (is_element(value) or type(value) is File) else value

    def from_text(self, text: str) -> Value:
        """Text from a command line or a query as the declared type. Text that cannot be parsed stays text."""
        if not (kinds := types_of(self.schema)):
            return text if not self.faults(text) else text_as_data(text)
        if "string" in kinds or "file" in kinds:
            return text
        # People write .5 and +5, which JSON does not allow.
        if {"number", "integer"}.intersection(kinds) and (parts := re.fullmatch(_WRITTEN_NUMBER, text.strip())):
            sign, whole, fraction, exponent = parts.groups("")
            text = f"{sign.strip('+')}{whole.lstrip('0') or 0}{fraction and '.'}{fraction}{exponent}"
        return text_as_data(text)

    def date_faults(self, value: Value, name: str) -> list[InputFault]:
        """The dates and times in the value that do not exist. A run itself takes `format` only as a description."""
        import jsonschema_rs

        validator = jsonschema_rs.validator_for(self._checked, offline=True, validate_formats=True)
        errors = validator.iter_errors(from_json(to_json(value).encode(errors="replace").decode()))
        return [
            InputFault.of(name, f"{_path(name, error)}: {show(error.instance)} is not a real {kind}")
            for error in errors
            if (kind := _DATE_FORMATS.get(getattr(error.kind, "format", "")))
        ][:_MAX_FAULTS]


def _causes(error: Any) -> list[Any]:
    """For a choice between null and one schema, what that schema finds."""
    branches = getattr(error.kind, "context", None) if error.schema_path[-1:] == ["anyOf"] else None
    meant = [errors for errors in branches or () if getattr(errors[0].kind, "types", None) != ["null"]]
    return [cause for inner in meant[0] for cause in _causes(inner)] if len(meant) == 1 else [error]


def _fault(name: str, error: Any, first: int = 0) -> str:
    if getattr(error.kind, "expected_value", None) == _FILE_MARK:
        message = f"should be a file, not {describe(error.instance)}"
    elif error.instance == _FILE_MARK:
        message = "a file does not fit here"
    elif len(message := error.message.replace(to_json(_FILE_MARK), "(a file)")) >= 400:
        message = f'the value breaks "{error.schema_path[-1]}"'
    return f"{path}: {message}" if (path := _path(name, error, first)) else message


def _path(name: str, error: Any, first: int = 0) -> str:
    """`first` is the index at which the checked part of a list starts."""
    path = list(error.instance_path)
    path[:1] = [part + first for part in path[:1]] if first else path[:1]
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return (name + "".join(parts)).lstrip(".")


def text_as_data(text: str) -> Value:
    try:
        return from_json(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return int(text) if text.isascii() and text.isdigit() and len(text) < 100 else text


def object_schema(inputs: Mapping[str, Input], without: Collection[str] = ()) -> dict[str, Any]:
    """The JSON Schema of an object with these inputs as its members."""
    hidden = {name.lower() for name in without}
    shown = {str(name): declared for name, declared in inputs.items() if name.lower() not in hidden}
    properties = {
        name: _rebased(with_file_type(declared.schema, FILE_IN_OPENAPI), f"#/properties/{name}")
        for name, declared in shown.items()
    }
    return {"type": "object", "properties": properties, "required": [name for name in shown if shown[name].required]}


def _rebased(schema: Any, root: str) -> Any:
    """The schema with each local `$ref` pointing under `root`, where it now stands."""
    if isinstance(schema, list):
        return [_rebased(part, root) for part in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {key: _rebased(part, root) for key, part in schema.items()}
    reference = schema.get("$ref")
    return moved | {"$ref": root + reference[1:]} if isinstance(reference, str) and reference[:1] == "#" else moved


class InputFault(str):
    """A message about a missing or wrong input, with that input's declared name."""

    input_name: str

    @classmethod
    def of(cls, input_name: str, message: str) -> Self:
        fault = cls(message)
        fault.input_name = input_name
        return fault


def bind_inputs(
    inputs: Mapping[str, Input], given: Mapping[str, Value], fallback: Callable[[str], Value] | None = None
) -> tuple[dict[str, Value], list[InputFault]]:
    """A value for each input, and the faults. An optional input without a value is NOT_GIVEN.

    `fallback` offers a value, or NOT_GIVEN, for an input that `given` does not name.
    """
    by_lower = {name.lower(): value for name, value in given.items()}
    values, faults = {}, []
    for name, declared in inputs.items():
        key = name.lower()
        value = by_lower[key] if key in by_lower else fallback(name) if fallback else NOT_GIVEN
        if value is NOT_GIVEN or (value is None and (key not in by_lower or declared.faults(None))):
            value = value if declared.default is None else declared.default
            if declared.required:
                kind = declared.schema.get("type")
                of_type = f" (of type {kind})" if isinstance(kind, str) else ""
                faults.append(InputFault.of(name, f"{name}: a value is required{of_type}"))
        else:
            value = declared.fitted(value)
            for message in declared.faults(value, name):
                faults.append(InputFault.of(name, message))
        values[str(name)] = value
    return values, faults
