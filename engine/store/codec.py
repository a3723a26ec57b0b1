"""Values as the store keeps them: JSON, in which an object with the key TAG stands for what JSON lacks.

A secret is such an object too, and names its variable. Data that has the key itself is written as a list of pairs,
so no data can pass for a reference.

A reference is decoded as the secret's current value. That is wrong for data that held the same text by chance, so a
reference in data also has a seal: a hash that tells whether the secret has changed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from engine.data.elements import ElementText, as_element, holds_elements, is_element
from engine.data.stored import File, Records, Source
from engine.data.value_types import VALUE_TYPES, type_of
from engine.data.values import NotPlainJson, Value, json_writer, refuse_other_types
from engine.errors import UsageError
from engine.store.secrets.forms import ESCAPING_FORMS, form_of
from engine.store.secrets.places import START, Located, Place
from engine.store.secrets.secrets import MASK, Secrets, masking

TAG = "$studiolo"
_TAG_BYTES = f'"{TAG}"'.encode()
_FORM_NAME = rf'(?<="),"(?:{ESCAPING_FORMS})"(?=\],")'.encode()
# The start of an encoded value that comes with a list of tokens.
WITH_TOKENS = f'{{"{TAG}":"tokens","tokens":'.encode()


class SecretChanged(UsageError):
    def __init__(self, variable: str) -> None:
        super().__init__(
            f'stored data held the same text as the secret "{variable}", which has changed since, so that text is lost'
        )
        self.variable = variable


_dump = json_writer(refuse_other_types)


def has_tag(data: bytes) -> bool:
    # One byte is found many times faster than a word.
    return b"$" in data and _TAG_BYTES in data


def encode(value: Value, secrets: Secrets, *, sealed: bool = False) -> bytes:
    try:
        data = _dump(value).encode(errors="surrogatepass")
        if not has_tag(data) and not secrets.occur_in_json(data) and not holds_elements(value):
            return data
    except NotPlainJson:
        pass
    return dump(tagged(value, secrets, sealed=sealed))


def dump(with_tags: Any) -> bytes:
    return _dump(with_tags).encode(errors="surrogatepass")


def keep(value: Value, secrets: Secrets, strand: Located, *, in_journal: bool = False) -> bytes:
    """Encode what a run will read again, with `recall`, together with a list of the tokens in it.

    With `in_journal`, the list also has the run's tokens that no earlier row of the journal lists.
    """
    secrets = secrets.at(strand)
    data = encode(value, secrets, sealed=True)
    if not secrets.tokens.longest:
        return data
    tokens = secrets.tokens_in(value)
    tokens.update(secrets.tokens.take_unsaved(Place(strand.key, strand.slot)) if in_journal else ())
    return b'%s%s,"value":%s}' % (WITH_TOKENS, dump(sorted(tokens)), data) if tokens else data


def recall(data: bytes, secrets: Secrets, strand: Located = START, source: Source | None = None) -> Value:
    """Decode what `keep` wrote, and tell `secrets` of it as of new data from outside. Raises UsageError."""
    data = bytes(data)
    value = decode(data, secrets, source=source)
    for token in listed_tokens(data):
        secrets.learn(token, strand)
    # References stay masked here, because `decode` has seen by their seals which of them came from outside.
    secrets.receive(_decode(data, None, masks_tokens=False) if has_tag(data) else value, strand)
    if secrets.listener and (secrets.tokens.longest or has_tag(data)):
        secrets.listener(value)
    return value


def listed_tokens(data: bytes) -> list[str]:
    if not data.startswith(WITH_TOKENS):
        return []
    return json.JSONDecoder().raw_decode(data.decode(errors="surrogatepass"), len(WITH_TOKENS))[0]  # type: ignore[no-any-return]


def without_forms(data: bytes) -> bytes:
    """Drops the names of escaping forms, so that requests compare equal after a secret changes to one with escapes."""
    return re.sub(_FORM_NAME, b"", data) if has_tag(data) else data


def holds_stand_in(data: bytes, secrets: Secrets) -> bool:
    """Whether encoded data refers to a secret whose value is made up."""
    return any(b"[%s," % dump(name) in data for name in secrets.stand_ins)


def tagged(value: Value, secrets: Secrets, *, sealed: bool) -> Any:
    """The value as plain JSON data."""

    def reference(variable: str, form: str) -> tuple[str, ...]:
        if not sealed or secrets.follows_rotation(variable):
            return variable, form
        return variable, form, seal(form_of(secrets.values[variable], form), secrets.usage.salt)

    def convert(value: Value, key: str | None = "") -> Any:
        if type(value) is ElementText:
            return {TAG: "element", "value": convert(str(value), key)}
        if isinstance(value, dict) and is_element(value):
            return {TAG: "element", "value": convert({str(name): item for name, item in value.items()})}
        if isinstance(value, str):
            pieces = [piece if isinstance(piece, str) else reference(*piece) for piece in secrets.split(value, key)]
            return value if len(pieces) == 1 else {TAG: "text", "value": pieces}
        if isinstance(value, list | tuple):
            return [convert(item) for item in value]
        if isinstance(value, dict):
            pairs = [(convert(name, None), convert(item, str(name))) for name, item in value.items()]
            is_plain = all(isinstance(name, str) and name != TAG for name, _ in pairs)
            return dict(pairs) if is_plain else {TAG: "pairs", "value": pairs}
        if type(value) is int and secrets.mask(value) == MASK:
            return {TAG: "integer", "value": convert(str(value))}
        if value is None or isinstance(value, int | float):
            return value
        if type(value) is File:
            return {TAG: "file", "value": {"blobs": [value.blob], **convert(value.members)}}
        if type(value) is Records:
            return {
                TAG: "records",
                "value": {"blobs": [value.blob, *value.holds], "records": len(value), "size": value.size},
            }
        if (value_type := type_of(value)) is None:
            raise TypeError(f"a {type(value).__name__} cannot be stored")
        text = value_type.write(value)
        return {TAG: value_type.tag, "value": convert(text) if value_type.may_hold_secrets else text}

    return convert(value)


@lru_cache(maxsize=256)
def seal(text: str, salt: str) -> str:
    """Slow to compute, so that whoever reads the store cannot try many guesses at a weak secret."""
    from hashlib import scrypt

    digest = scrypt(text.encode(errors="surrogatepass"), salt=salt.encode(), n=2**14, r=8, p=1, dklen=4)
    return f"{salt}:{digest.hex()}"


def decode(
    data: bytes, secrets: Secrets | None = None, *, ignore_seals: bool = False, source: Source | None = None
) -> Value:
    """The value with its secrets filled in, or masked if none are given. Raises UsageError.

    Without a `source` to read them from, a file is its members and a long list is `{records: its length}`.
    """
    return _decode(bytes(data), secrets, masks_tokens=secrets is None, ignore_seals=ignore_seals, source=source)


def _decode(
    data: bytes,
    secrets: Secrets | None,
    *,
    masks_tokens: bool,
    ignore_seals: bool = False,
    source: Source | None = None,
) -> Value:
    text = data.decode(errors="surrogatepass")
    if not has_tag(data):
        return json.loads(text)

    def piece(part: str | list[str]) -> str:
        return part if isinstance(part, str) else _secret(secrets, *part[: 2 if ignore_seals else 3])

    readers: dict[str, Callable[[Any], Value]] = {
        "text": lambda pieces: "".join(map(piece, pieces)),
        "tokens": lambda value: masking(listed_tokens(data)).mask(value) if masks_tokens else value,
        "pairs": dict,
        "file": partial(_file, source),
        "records": partial(_records, source),
        "element": as_element,
        "integer": lambda text: int(text) if text.lstrip("-").isdecimal() else text,
        **{value_type.tag: value_type.read for value_type in VALUE_TYPES},
    }
    return json.loads(text, object_hook=lambda entry: readers[entry[TAG]](entry["value"]) if TAG in entry else entry)


def _file(source: Source | None, parts: dict[str, Value]) -> Value:
    (blob,) = parts.pop("blobs")
    return File(**parts, blob=blob, source=source) if source else parts


def _records(source: Source | None, parts: dict[str, Value]) -> Value:
    blob, *holds = parts["blobs"]
    return Records(parts["records"], parts["size"], blob, holds, source) if source else {"records": parts["records"]}


def _secret(secrets: Secrets | None, variable: str, form: str, sealed: str | None = None) -> str:
    if secrets is None:
        return MASK
    if variable not in secrets.values:
        raise UsageError(f'a stored value holds the secret "{variable}", which has no value now; set it again')
    text = form_of(secrets.values[variable], form)
    if variable in secrets.stand_ins:
        # A stand-in may lack the part that the form names, such as an address's password.
        return text or secrets.values[variable]
    if sealed:
        if seal(text, sealed.partition(":")[0]) != sealed:
            raise SecretChanged(variable)
        secrets.in_data.add(variable)
    return text


def storable(text: str) -> str:
    """Text for a text column, which takes neither NUL nor half a surrogate pair."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")
