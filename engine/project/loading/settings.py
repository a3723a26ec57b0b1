"""The base of every model in a project file, and of the field types that compile or refer to something."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    PlainValidator,
    ValidationInfo,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import core_schema

from engine.errors import nearest, suggest
from engine.project.loading.context import Loading, note_guess
from engine.project.loading.explain import show

# In the JSON Schema, this says what kind of name or code a text is, so that an editor can complete it.
HOLDS = "x-holds"
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_LONGEST_SECONDS = 10 * 365 * 86_400


def known_keys(
    raw: Any, keys: Collection[str], loading: Loading, advice: str = "", hints: Mapping[str, str] | None = None
) -> Any:
    """Report and drop unknown keys. A misspelt key is corrected instead, so that one typo gives one message."""
    if not isinstance(raw, dict) or all(key in keys for key in raw):
        return raw
    kept = {}
    for key, value in raw.items():
        if key in keys:
            kept[key] = value
            continue
        if hints and key in hints:
            loading.error(loading.where(key), f'unknown key "{key}"; {hints[key]}')
            continue
        hint, meant = suggest(key, keys), nearest(key, keys)
        if meant and meant not in raw:
            kept[meant] = value
            note_guess(loading, value)
        elif value is None and ":" in key:
            hint = "; put a space after the colon"
        elif value is None and not meant:
            hint = '; if this is part of the value before the ",", put that whole value in quotes'
        loading.error(loading.where(key), f'unknown key "{key}"' + hint + ("" if meant else advice))
    return kept


def _in_seconds(raw: Any) -> float:
    written = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhd]?)", raw) if isinstance(raw, str) else None
    seconds = float(written[1]) * _UNIT_SECONDS[written[2]] if written else raw
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds <= _LONGEST_SECONDS:
        raise ValueError(f'should be seconds above 0, or a time such as "30m", "12h" or "3d", not {show(raw)}')
    return float(seconds)


Duration = Annotated[float, PlainValidator(_in_seconds, json_schema_input_type=float | str)]


def _empty_value(field: FieldInfo) -> Any:
    """What a key without a value stands for."""
    if field.default == {}:
        return {}
    return next((shape._if_empty for shape in get_args(field.annotation) if hasattr(shape, "_if_empty")), None)


class Settings(BaseModel):
    """A mapping in a project file. Unknown keys are errors, and `shorthand` names the key that a lone value sets.

    `hints` has advice for keys that people expect here, and that belong elsewhere.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)
    shorthand: ClassVar[str | None] = None
    hints: ClassVar[Mapping[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, raw: Any, info: ValidationInfo) -> Any:
        if cls.shorthand and not isinstance(raw, dict):
            return {cls.shorthand: raw}
        if not isinstance(info.context, Loading):
            return raw
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        entries = known_keys(raw, fields, info.context, hints=cls.hints)
        if not isinstance(entries, dict) or None not in entries.values():
            return entries
        return {key: _empty_value(fields[key]) if value is None else value for key, value in entries.items()}

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        described = handler(schema)
        mapping = handler.resolve_ref_schema(described)
        if cls.shorthand and "properties" in mapping:
            full = dict(mapping)
            mapping.clear()
            mapping["anyOf"] = [full["properties"][cls.shorthand], full]
        return described


class FieldType:
    """A value that is compiled as the project loads. `read` raises ValueError with a message that follows the key."""

    json_schema: ClassVar[dict[str, Any]] = {}
    # What an optional key without a value is read as. With None, it counts as left out.
    _if_empty: ClassVar[Any] = None

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        raise NotImplementedError

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(lambda raw, info: cls.read(raw, info.context))

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return dict(cls.json_schema)
