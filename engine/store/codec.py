"""Values as the store keeps them: JSON, in which an object with the key TAG stands for what JSON lacks.

A secret is such an object too, and names its variable. Data that has the key itself is written as a list of pairs,
so no data can pass for a reference.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any, NoReturn

from engine.data import Value, is_decimal
from engine.errors import UsageError
from engine.store.secrets import MASK, Secrets, forms_of

TAG = "$studiolo"
_TAG_BYTES = f'"{TAG}"'.encode()
_FORM_NAME = re.compile(rb'(?<="),"(?:raw|csv|xml|url[-a-z]*|json[-a-z]*)"(?=\],")')


class _NotPlainJson(Exception):
    pass


def _give_up(value: Value) -> NoReturn:
    raise _NotPlainJson


_dump = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False, default=_give_up).encode


def encode(value: Value, secrets: Secrets) -> bytes:
    try:
        data = _dump(value).encode(errors="surrogatepass")
        if _TAG_BYTES not in data and not secrets.occur_in_json(data):
            return data
    except _NotPlainJson:
        pass
    return _dump(_tagged(value, secrets)).encode(errors="surrogatepass")


def without_forms(data: bytes) -> bytes:
    """For comparing. A secret that needs no escaping is stored as raw, and its successor may need some."""
    return _FORM_NAME.sub(b"", data) if _TAG_BYTES in data else data


def _tagged(value: Value, secrets: Secrets) -> Any:
    if isinstance(value, str):
        pieces = list(secrets.split(value))
        return value if len(pieces) == 1 else {TAG: "text", "value": pieces}
    if isinstance(value, list | tuple):
        return [_tagged(item, secrets) for item in value]
    if isinstance(value, dict):
        pairs = [(_tagged(key, secrets), _tagged(item, secrets)) for key, item in value.items()]
        is_plain = all(isinstance(key, str) and key != TAG for key, _ in pairs)
        return dict(pairs) if is_plain else {TAG: "pairs", "value": pairs}
    if type(value) is int and secrets.mask(value) == MASK:
        return {TAG: "integer", "value": _tagged(str(value), secrets)}
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, bytes):
        return {TAG: "bytes", "value": _tagged(value.decode(errors="surrogateescape"), secrets)}
    if is_decimal(value):
        return {TAG: "decimal", "value": str(value)}
    from datetime import date, datetime, time

    for kind in (datetime, date, time):
        if isinstance(value, kind):
            return {TAG: kind.__name__, "value": value.isoformat()}
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def decode(data: bytes, secrets: Secrets | None = None) -> Value:
    """The value with its secrets filled in, or masked if none are given."""
    data = bytes(data)
    text = data.decode(errors="surrogatepass")
    if _TAG_BYTES not in data:
        return json.loads(text)
    return json.loads(text, object_hook=lambda entry: _untagged(entry, secrets) if TAG in entry else entry)


def _untagged(entry: dict[str, Any], secrets: Secrets | None) -> Value:
    import datetime
    import decimal

    readers: dict[str, Callable[[Any], Value]] = {
        "text": lambda pieces: "".join(part if isinstance(part, str) else _secret(*part, secrets) for part in pieces),  # type: ignore[call-arg]
        "pairs": dict,
        "integer": lambda text: int(text) if text.lstrip("-").isdecimal() else text,
        "bytes": lambda text: text.encode(errors="surrogateescape"),
        "decimal": decimal.Decimal,
        "datetime": datetime.datetime.fromisoformat,
        "date": datetime.date.fromisoformat,
        "time": datetime.time.fromisoformat,
    }
    return readers[entry[TAG]](entry["value"])


def _secret(variable: str, form: str, secrets: Secrets | None) -> str:
    if secrets is None:
        return MASK
    if variable not in secrets.values:
        raise UsageError(f'a stored value holds the secret "{variable}", which has no value now; set it again')
    return forms_of(secrets.values[variable])[form]


def storable(text: str) -> str:
    """Text for a text column, which takes neither NUL nor half a surrogate pair."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")
