"""Writes a parameter's value as its style says. All but the style's own signs is encoded."""

from __future__ import annotations

from collections.abc import Callable
from urllib.parse import quote

from engine import Value, as_text, to_json
from operations.http.addresses import encoded, nested_fields
from operations.http.openapi.operations import Style, is_json
from operations.http.uploads import without_files

_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C", "tabDelimited": "%09"}
PLAIN_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
# `allowReserved` lets these stand. "&", "#" and "+" would end or change the value, so they are always encoded.
_RESERVED = ":/?@!$'()*,;=[]"


def as_typed(value: Value, style: Style) -> Value:
    """A value with a media type in place of a style is one text."""
    if "type" not in style or (isinstance(value, str) and not is_json(style["type"])):
        return value
    return to_json(without_files(value))


def _pieces(value: Value, explode: bool, escape: Callable[[str], str]) -> list[str]:
    if isinstance(value, dict):
        pairs = [(escape(name), escape(as_text(item))) for name, item in value.items() if item is not None]
        return [f"{name}={item}" for name, item in pairs] if explode else [part for pair in pairs for part in pair]
    return [escape(as_text(item)) for item in (value if isinstance(value, list) else [value]) if item is not None]


def in_path(name: str, value: Value, style: Style) -> str:
    explode, pieces = style["explode"], _pieces(as_typed(value, style), style["explode"], encoded)
    if style["style"] == "label":
        return "." + ("." if explode else ",").join(pieces)
    if style["style"] != "matrix":
        return _DELIMITERS.get(style["style"], ",").join(pieces)
    if not explode:
        return f";{encoded(name)}={','.join(pieces)}"
    return "".join(f";{piece}" if isinstance(value, dict) else f";{encoded(name)}={piece}" for piece in pieces)


def in_header(value: Value, style: Style) -> str:
    return PLAIN_DELIMITERS.get(style["style"], ",").join(_pieces(as_typed(value, style), style["explode"], str))


def as_fields(name: str, value: Value, style: Style) -> list[str]:
    """For a query, a form or cookies: each `name=value`."""
    value, explode = as_typed(value, style), style["explode"]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if style["style"] == "deepObject" or any(isinstance(item, dict | list) for item in inner):
        return nested_fields(encoded(name), value)

    def escape(text: str) -> str:
        return quote(text.encode(errors="replace"), _RESERVED) if style.get("allows_reserved") else encoded(text)

    pieces = _pieces(value, explode, escape)
    if explode:
        return pieces if isinstance(value, dict) else [f"{encoded(name)}={piece}" for piece in pieces]
    return [f"{encoded(name)}={_DELIMITERS.get(style['style'], ',').join(pieces)}"] if pieces else []
