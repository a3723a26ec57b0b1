"""The HTTP response that a run asks for, with a `respond` step or with Studio's variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from engine.data.charsets import charset_of, encode_text, media_type_of
from engine.data.json_stream import json_chunks
from engine.data.stored import File, Records, whole
from engine.data.values import Value, as_text, to_json
from engine.errors import StepError
from engine.project.model.api import HEADER_NAME
from engine.store.tables.triggers import API_RESPONSE

FORM = "application/x-www-form-urlencoded"
_HEADERS = f"{API_RESPONSE}.headers."
_NOT_FOR_DATA = ("/form-data", "/xml", "+xml", "/csv")

# Names are in lower case. A list has a value for each line of a repeated header.
Headers = Mapping[str, str | list[str]]


class Content(NamedTuple):
    data: bytes
    # For a response that names no Content-Type.
    media_type: str | None = None
    # In place of `data`, for a file or a long list.
    chunks: Iterable[bytes] | None = None
    file: File | None = None


def response_content(body: Value, headers: Headers, *, as_json: bool = False) -> Content:
    """The bytes of a response's body, in the form and charset of its Content-Type. Raises ValueError.

    A file is unchanged. So are text and bytes, and null is nothing, unless it is `as_json` and no other type is
    named.
    """
    content_type = headers.get("content-type", "")
    if not isinstance(content_type, str):
        raise ValueError("a response has one Content-Type, so give text for it and not a list")
    kind = media_type_of(content_type)
    as_json = as_json and (not kind or kind.endswith(("/json", "+json")))
    if isinstance(body, File):
        return Content(b"", body.type, body.chunks(), body)
    if isinstance(body, Records) and content_type in ("", "application/json"):
        return Content(b"", "application/json", (one.encode(errors="backslashreplace") for one in json_chunks(body)))
    try:
        body = whole(body, deep=True)
    except StepError as too_large:
        raise ValueError(too_large.message) from None
    if body is None and not as_json:
        return Content(b"")
    if isinstance(body, bytes) and not as_json:
        return Content(body, "application/octet-stream")
    if kind == FORM and isinstance(body, dict | list):
        return Content(_form(body, charset_of(content_type)))
    if kind.endswith(_NOT_FOR_DATA) and isinstance(body, dict | list):
        raise ValueError(f"data cannot be sent as {kind}; give the body as text, or remove that Content-Type for JSON")
    if isinstance(body, str) and not as_json:
        data, media_type = body.encode(errors="replace"), "text/plain"
    else:
        # A lone surrogate becomes its JSON escape.
        data, media_type = to_json(body).encode(errors="backslashreplace"), "application/json"
    if data and (label := charset_of(content_type, text := data.decode())):
        return Content(_encoded(text, label), f"{media_type}; charset={label}")
    return Content(data, media_type)


def _form(fields: Value, label: str | None) -> bytes:
    if not isinstance(fields, dict):
        raise ValueError("a form is a dictionary of fields, and this body is a list")
    pairs = []
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, dict | list):
                raise ValueError(f'a form has no nested data, as in its field "{name}"; give that as text')
            pairs.append((_encoded(str(name), label), _encoded(as_text(value), label)))
    return urlencode(pairs).encode()


def _encoded(text: str, label: str | None) -> bytes:
    try:
        return encode_text(text, label)
    except ValueError as error:
        raise ValueError(f'{error}; name a charset that fits in the Content-Type, such as "charset=utf-8"') from None


class Asked(NamedTuple):
    """What the variables under `$jitterbit.api.response` ask for."""

    status: int
    headers: Headers
    body: Value

    @classmethod
    def of(cls, variables: Mapping[str, Value]) -> Asked:
        """Raises ValueError."""
        given = {name.lower(): value for name, value in variables.items() if value is not None}
        headers = dict(_header(name, value) for name, value in given.items() if name.startswith(_HEADERS))
        return cls(_status(given.get(f"{API_RESPONSE}.status_code", 200)), headers, given.get(API_RESPONSE))

    def content(self, result: Value, *, as_json: bool) -> Content:
        """The run's result stands in for a body that is not set. Raises ValueError."""
        if self.body is None:
            return response_content(result, self.headers, as_json=as_json)
        return response_content(self.body, self.headers)


def response_fault(variables: Mapping[str, Value], result: Value) -> str | None:
    """Why a run that ends with these could not answer its caller."""
    try:
        asked = Asked.of(variables)
        if asked.body is not None or "content-type" in asked.headers:
            asked.content(result, as_json=True)
    except ValueError as error:
        return f"the response cannot be sent: {error}"
    return None


def _status(value: Value) -> int:
    text = as_text(value).strip().removesuffix(".0")
    if not (text.isdecimal() and len(text) == 3 and 200 <= int(text) <= 599):
        raise ValueError(f"${API_RESPONSE}.status_code should be a number from 200 to 599")
    return int(text)


def _header(variable: str, value: Value) -> tuple[str, str | list[str]]:
    name = variable.removeprefix(_HEADERS).replace("_", "-")
    lines = [as_text(one).strip() for one in (value if isinstance(value, list) else [value]) if one is not None]
    if not HEADER_NAME.fullmatch(name) or not all(line.isprintable() for line in lines):
        raise ValueError(f"${variable} is no valid header; its value cannot have a line break or a control character")
    return name, lines if isinstance(value, list) else lines[0]
