"""Builds addresses in which a value is always just text."""

import re
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import quote, unquote_plus, urljoin, urlsplit

from engine import StepError, Value, as_text, is_encoded_query, unencoded, without_absent

Pieces = Iterable[tuple[str, bool]]

_DEFAULT_PORTS = {"http": 80, "https": 443}
_PAST_THE_HOST = re.compile(r"[?#]|(?<![:/])/|^/")
_SCHEME = re.compile(r"https?://", re.IGNORECASE)


def encoded(text: str) -> str:
    """Percent-encodes the text exactly once, even if the project has used `urlencode` or `URLEncode` on it."""
    plain = unencoded(text)
    return quote(plain if isinstance(plain, bytes) else plain.encode(errors="replace"), safe="")


def fill_path(pieces: Pieces, start: str = "") -> str:
    """Join the pieces, percent-encoding those that come from values."""
    text, filled = start, set()
    for piece, is_value in pieces:
        if is_value and "?" not in text:
            filled.add(text.count("/"))
        stands = not is_value or ("?" in text and text.endswith(("?", "&")) and is_encoded_query(piece))
        text += piece if stands else encoded(piece)
    segments = text.partition("?")[0].split("/")
    for index in filled:
        refuse_segment(segments[index])
    return text


def refuse_segment(segment: str) -> None:
    """For a part of a path that a value has filled."""
    if segment in ("", ".", ".."):
        what = f'"{segment}"' if segment else "empty"
        raise StepError(f"a value in the path is {what}, which would address something else", retryable=False)


def fill_url(pieces: Pieces) -> str:
    """Values stand as they are until the project's own text has begun the path. After that they are encoded."""
    remaining, start, written = iter(pieces), "", ""
    for piece, is_value in remaining:
        start += piece
        written += "x" if is_value else piece
        if _PAST_THE_HOST.search(written):
            break
    return fill_path(remaining, start.lstrip())


def join(base_url: str, path: str) -> str:
    base, _, base_query = base_url.partition("?")
    path, _, query = path.partition("?")
    url = f"{base.rstrip('/')}/{path.lstrip('/')}" if path else base
    return with_query(with_query(url, base_query), query)


def with_query(url: str, query: str) -> str:
    return f"{url.partition('#')[0]}{'&' if '?' in url else '?'}{query}" if query else url


def with_fields(url: str, query: str) -> str:
    """As `with_query`, but the fields take the place of those with the same names."""
    if not query or "?" not in url:
        return with_query(url, query)
    names = {_decoded(field)[0] for field in query.split("&")}
    return with_query(_keeping(url, lambda field: _decoded(field)[0] not in names), query)


def without_field(url: str, unwanted: str) -> str:
    """The address without this name and value, however they are encoded there."""
    return _keeping(url, lambda field: _decoded(field) != _decoded(unwanted)) if unwanted else url


def _keeping(url: str, is_kept: Callable[[str], bool]) -> str:
    """The fields that stay are left as they are written, because a signature may cover them."""
    start, _, query = url.partition("#")[0].partition("?")
    return with_query(start, "&".join(filter(is_kept, query.split("&"))))


def _decoded(field: str) -> tuple[str, str]:
    name, _, value = field.partition("=")
    # Services differ on whether they escape a plus sign, so it counts as a space either way.
    return unquote_plus(name), unquote_plus(value).replace("+", " ")


def resolved(base: str, link: str) -> str:
    try:
        return urljoin(base, link)
    except ValueError as error:
        raise StepError(f'"{link}" is not a valid address: {error}', retryable=False) from None


def encode_fields(fields: Mapping[str, Value]) -> str:
    """For a query. A list repeats its name, and null is left out."""
    return "&".join(
        f"{encoded(name)}={encoded(as_text(item))}"
        for name, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    )


def encode_form(fields: Mapping[str, Value]) -> str:
    """As `encode_fields`, but nested data has names such as `metadata[order]` and `lines[0][sku]`."""
    written = []
    for name, value in fields.items():
        is_nested = any(isinstance(one, dict | list) for one in (value if isinstance(value, list) else [value]))
        written += nested_fields(encoded(name), without_absent(value)) if is_nested else [encode_fields({name: value})]
    return "&".join(filter(None, written))


def nested_fields(name: str, value: Value) -> list[str]:
    """`name` is encoded already."""
    if not isinstance(value, dict | list):
        return [] if value is None else [f"{name}={encoded(as_text(value))}"]
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return [field for key, member in members for field in nested_fields(f"{name}[{encoded(str(key))}]", member)]


def is_whole_address(text: str) -> bool:
    return _SCHEME.match(text) is not None


def origin_of(url: str) -> tuple[str, str, int]:
    """Raises StepError unless it is an HTTP address."""
    try:
        parts = urlsplit(url)
        if not is_whole_address(url) or not parts.hostname:
            raise ValueError("it should start with https:// or http:// and a host")
        if parts.username is not None:
            raise StepError('an address cannot hold a user or password; use "auth: {basic: ...}"', retryable=False)
        return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme]
    except ValueError as error:
        raise StepError(f'"{url}" is not a valid address: {error}', retryable=False) from None
