"""One operation of an API: checks the values of a call, and puts each where the document says."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from engine import (
    File,
    Schema,
    StepError,
    Value,
    as_text,
    from_json,
    is_number,
    suggest,
    to_json,
    whole,
    without_absent,
)
from operations.http import addresses, bodies
from operations.http.openapi import styles
from operations.http.openapi.operations import BODY, FORM, ApiOperation, Parameter, Style, is_json
from operations.http.openapi.schemas import Json
from operations.http.uploads import form_parts, without_files

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# What a connection or a step sends in any case, as pairs of a place and a name. A header's name is in lower case.
Supplied = Collection[tuple[str, str]]


class Placed(NamedTuple):
    """`path` is encoded, and has its query."""

    path: str
    headers: dict[str, str]
    body: Value


class Endpoint:
    def __init__(self, operation: ApiOperation) -> None:
        self.operation = operation
        self.name, self.method, self.schema = operation["name"], operation["method"], operation["schema"]
        self.names: list[str] = list(self.schema["properties"])
        self._members: dict[str, Schema] = {}

    def required(self, supplied: Supplied) -> list[str]:
        return [name for name in self.schema["required"] if name not in self.among(supplied)]

    def among(self, supplied: Supplied) -> set[str]:
        """The names in `with` of those parameters."""
        return {
            key
            for key, one in self.operation["parameters"].items()
            if (one["place"], one["name"].lower() if one["place"] == "header" else one["name"]) in supplied
        }

    def unknown(self, name: str) -> str:
        advice = suggest(name, self.names) or ("" if self.names else "; it takes none")
        in_body = name in self.resolved(self.schema["properties"].get(BODY, {})).get("properties", {})
        return f'"{self.name}" has no parameter "{name}"' + ('; it goes under "body"' if in_body else advice)

    def resolved(self, schema: Json) -> Json:
        return self.schema["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def validator(self, schema: Json) -> Schema:
        """For a part of its schema."""
        return Schema(schema | {"$defs": self._definitions})

    @cached_property
    def _definitions(self) -> Json:
        return dict(self.schema.get("$defs", {}))

    def member(self, name: str) -> Schema:
        if name not in self._members:
            self._members[name] = self.validator(self.schema["properties"][name])
        return self._members[name]

    def checked(self, given: Mapping[str, Value], supplied: Supplied) -> tuple[dict[str, Value], list[str]]:
        """The values to send, and their faults. A parameter that is null is left out."""
        values = {name: one for name, one in without_absent(whole(dict(given), deep=True)).items() if one is not None}
        faults = [self.unknown(name) for name in given if name not in self.names]
        faults += [f'"{name}" is required' for name in self.required(supplied) if name not in values]
        for name in filter(values.__contains__, self.names):
            wrong = self.member(name).faults(_as_checked(values[name]), name)
            # An address or a header has only text, so there 7 and "7" are the same.
            if wrong and (name not in self.operation["parameters"] or not self._fits_as_text(name, values[name])):
                faults += wrong
        return values, faults

    def _fits_as_text(self, name: str, value: Value) -> bool:
        member, items = self.member(name), value if isinstance(value, list) else [value]
        if "type" in self.operation["parameters"][name] or any(isinstance(item, dict | list) for item in items):
            return False
        forms = [[as_text(item) if is_number(item) else item for item in items], [_as_data(item) for item in items]]
        forms += [] if isinstance(value, list) else [form[0] for form in forms]
        return any(not member.faults(form) for form in forms)

    def placed(self, values: Mapping[str, Value]) -> Placed:
        """Raises StepError."""
        operation, by_place = self.operation, dict[str, list[tuple[Parameter, Value]]]()
        for key, parameter in operation["parameters"].items():
            if key in values:
                by_place.setdefault(parameter["place"], []).append((parameter, values[key]))

        def fields(place: str) -> list[str]:
            return [
                field for one, value in by_place.get(place, ()) for field in styles.as_fields(one["name"], value, one)
            ]

        headers = {"accept": operation["accept"]} if operation["accept"] else {}
        headers |= {one["name"]: styles.in_header(value, one) for one, value in by_place.get("header", ())}
        headers |= {"cookie": "; ".join(fields("cookie"))} if "cookie" in by_place else {}
        query = [*fields("query"), *(_whole_query(value, one) for one, value in by_place.get("querystring", ()))]
        path = addresses.with_query(self._path(by_place.get("path", [])), "&".join(query))
        if (body := operation["body"]) is None or not (
            "formData" in by_place or BODY in values.keys() - operation["parameters"].keys()
        ):
            return Placed(path, headers, None)
        form = by_place.get("formData", ())
        content = {one["name"]: value for one, value in form} if form else values[BODY]
        sent, media_type = _body(content, body["type"], body["fields"] | {one["name"]: one for one, _ in form})
        return Placed(path, headers | {"content-type": media_type}, sent)

    def _path(self, given: list[tuple[Parameter, Value]]) -> str:
        texts = {one["name"]: styles.in_path(one["name"], value, one) for one, value in given}
        segments = []
        for segment in self.operation["path"].split("/"):
            filled = _PLACEHOLDER.sub(lambda name: texts[name[1]], segment)
            if filled != segment:
                addresses.refuse_segment(filled)
            segments.append(filled)
        return "/".join(segments)


def _as_checked(value: Value) -> Value:
    """To a schema, a file is a text of the format "binary"."""
    if isinstance(value, dict):
        return {name: _as_checked(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_as_checked(item) for item in value]
    return "file" if isinstance(value, File | bytes) else value


def _as_data(item: Value) -> Value:
    try:
        return from_json(item) if isinstance(item, str) and item[:1] not in ("[", "{", '"') else item
    except ValueError:
        return item


def _whole_query(value: Value, style: Style) -> str:
    if isinstance(value, dict) and not is_json(style.get("type", "")):
        return addresses.encode_form(value)
    return addresses.encoded(as_text(styles.as_typed(value, style)))


def _body(content: Value, media_type: str, fields: Mapping[str, Style]) -> tuple[Value, str]:
    """The body as a request holds it, and its Content-Type."""
    if media_type.startswith((FORM, "multipart/")) and not isinstance(content, dict):
        raise StepError(f'"body" should be a mapping of fields, as it is sent as {media_type}', retryable=False)
    if media_type.startswith("multipart/"):
        parts = {name: _part(value, fields.get(name)) for name, value in content.items()}
        return form_parts(parts), media_type.partition(";")[0]
    if media_type.startswith(FORM):
        written = (
            "&".join(styles.as_fields(name, value, fields[name]))
            if name in fields
            else addresses.encode_form({name: value})
            for name, value in content.items()
            if value is not None
        )
        return "&".join(filter(None, written)), media_type
    if isinstance(content, File):
        return content, media_type or content.type
    if is_json(media_type) or not isinstance(content, str | bytes):
        return to_json(without_files(content)), media_type or "application/json"
    return content, media_type or (
        bodies.text_type(content) if isinstance(content, str) else "application/octet-stream"
    )


def _part(value: Value, style: Style | None) -> Value:
    if style is None or value is None or isinstance(value, File):
        return value
    is_joined = isinstance(value, list) and not style["explode"] and "type" not in style
    return (
        styles.in_header(value, style) if is_joined and _as_checked(value) == value else styles.as_typed(value, style)
    )
