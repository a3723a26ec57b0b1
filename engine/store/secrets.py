"""Finds a run's secrets in text, in each of the forms that they take on the way to a service and back."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus

from engine.data import Value
from engine.limits import MIN_SECRET_LENGTH

MASK = "***"
# Longer than what keys of one vendor have in common.
_TELLING_CHARS = 24


@lru_cache(maxsize=256)
def forms_of(secret: str) -> dict[str, str]:
    """Stored references use these names, so a released name keeps its meaning."""
    data = secret.encode(errors="surrogatepass")
    in_url, in_json = quote(data, safe=""), json.dumps(secret)[1:-1]
    forms = {
        "raw": secret,
        "url": in_url,
        "url-lower": re.sub("%..", lambda escape: escape[0].lower(), in_url),
        "url-twice": quote(in_url, safe=""),
        "url-path": quote(data),
        "url-form": quote_plus(data),
        "url-script": quote(data, safe="$+!*'(),").replace("~", "%7E"),
        "url-javascript": quote(data, safe="!*'()"),
        "json": in_json,
        "json-unicode": json.dumps(secret, ensure_ascii=False)[1:-1],
        "json-slash": in_json.replace("/", "\\/"),
        "json-html": re.sub("[<>&+']", lambda character: f"\\u{ord(character[0]):04x}", in_json),
        "json-twice": json.dumps(in_json)[1:-1],
        "csv": secret.replace('"', '""'),
        "xml": secret.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
        "hex": data.hex(),
    }
    encoded = {"base64": b64encode(data).decode()}
    # Inside longer Base64, such as "user:secret", only the characters that its neighbours do not touch are fixed.
    for shift in range(3):
        first, end = (shift * 8 + 5) // 6, (shift + len(data)) * 8 // 6
        encoded[f"base64-{shift}"] = b64encode(bytes(shift) + data).decode()[first:end]
    for name, text in encoded.items():
        forms[name] = text
        forms[f"{name}-url"] = text.replace("+", "-").replace("/", "_")
    forms["base64-query"] = quote(encoded["base64"], safe="")
    forms["base64-lines"] = "\n".join(re.findall(".{1,64}", encoded["base64"]))
    return forms


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = dict(values)
        self._references, self._texts, self._needles = _index(tuple(values.items()))

    def occur_in_json(self, data: bytes) -> bool:
        return any(needle in data for needle in self._needles)

    def split(self, text: str) -> Iterator[str | tuple[str, str]]:
        """The text in pieces, with a (variable, form) pair in place of each secret."""
        end = 0
        for match in self._find(text):
            yield text[end : match.start()]
            yield self._references[match[0]]
            end = match.end()
        yield text[end:]

    def _find(self, text: str) -> Iterator[re.Match[str]]:
        found = any(form in text for form in self._texts)
        return _pattern(tuple(self._references)).finditer(text) if found else iter(())

    def mask_text(self, text: str) -> str:
        if not self._texts:
            return text
        return "".join([piece if isinstance(piece, str) else MASK for piece in self.split(text)])

    def mask_error(self, text: str) -> str:
        """Also masks the start of a secret, because other programs cut long values in their messages."""
        text = self.mask_text(text)
        for secret in self.values.values():
            while len(secret) > _TELLING_CHARS and (at := text.find(secret[:_TELLING_CHARS])) >= 0:
                length = next(n for n in range(len(secret), 0, -1) if text.startswith(secret[:n], at))
                text = text[:at] + MASK + text[at + length :]
        return text

    def mask(self, value: Value) -> Value:
        """A copy of the value that is safe to show."""
        if isinstance(value, str):
            return self.mask_text(value)
        if isinstance(value, dict):
            return {self.mask_text(key): self.mask(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.mask(item) for item in value]
        if isinstance(value, bytes):
            return self.mask_text(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        return MASK if type(value) is int and self._texts and str(value) in self._references else value

    def cut(self, text: str, length: int) -> str:
        """At most `length` characters. A secret is kept whole or not at all, so that masking still finds it."""
        if len(text) <= length:
            return text
        for match in self._find(text[: length + max(map(len, self._references), default=0)]):
            if match.start() < length < match.end():
                return text[: match.start()]
        return text[:length]

    def split_stream(self, text: str) -> tuple[str, str]:
        """What can be shown of unfinished text, masked, and the rest, which may be the start of a secret."""
        longest = max(map(len, self._references), default=0)
        starts = range(max(0, len(text) - longest + 1), len(text))
        held = next((at for at in starts if any(form.startswith(text[at:]) for form in self._references)), len(text))
        shown = self.cut(text, held)
        return self.mask_text(shown), text[len(shown) :]


@lru_cache(maxsize=64)
def _index(secrets: tuple[tuple[str, str], ...]) -> tuple[dict[str, tuple[str, str]], list[str], list[bytes]]:
    """Each form's variable and name. Then the forms that hold no other, which are enough to tell that a text has
    none: as they are, and as they stand inside JSON."""
    references: dict[str, tuple[str, str]] = {}
    for variable, value in secrets:
        for form, text in forms_of(value).items() if len(value) >= MIN_SECRET_LENGTH else ():
            references.setdefault(text, (variable, form))
    texts = [text for text in references if not any(other in text for other in references if other != text)]
    needles = [json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="surrogatepass") for text in texts]
    return references, texts, needles


@lru_cache(maxsize=64)
def _pattern(forms: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))))
