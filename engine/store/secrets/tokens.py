"""Tokens: the credentials that reach a run as data, such as those of a login. No variable could give them again, so
the journal holds them as they are, and everything that is shown masks them."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from urllib.parse import unquote_plus

from engine.data.values import Value
from engine.limits import MIN_SECRET_LENGTH
from engine.store.secrets.forms import forms_of_token
from engine.store.secrets.places import Learned, Place
from engine.store.secrets.short_secrets import UNLIKELY_CHARS

_KEYS = frozenset(("accesstoken", "refreshtoken", "idtoken", "clientsecret", "setcookie", "cookie", "authorization"))
# Most runs need none of these patterns, so `re` compiles each on its first use.
_FIELD = r"(?:^|[?&#])([\w-]+)=([^&#]+)"
_ELEMENT = r"<(?:\w+:)?([\w-]+)[^<>]*>(?:<!\[CDATA\[)?([^<>]+?)(?:\]\]>)?<"
_SET_COOKIE = r'(?:^|[,\n])\s*([^=;,\s]+)=("?)([^;,\s"]+)'
_COOKIE = r'(?:^|;)\s*([^=;,\s]+)=("?)([^;\s"]+)'
_CREDENTIAL_COOKIE = r"(?i)sess|sid|auth|token|jwt|srf|login|remember|key|secret"
_RANDOM = r"[A-Za-z][0-9]+[A-Za-z]|[a-z][A-Z][a-z]*[A-Z]|\w{20}"
_INTRODUCTION = r"(?i)(?:token|secret|bearer|session|key|password)[\\\"':= ]+$"
# Up to this many prefixes, searching the text for each is quicker than looking up every offset of the text.
_FEW = 200
# A prefix of this length identifies a secret: it is longer than what the keys of one vendor have in common.
TELLING_CHARS = 24
_CUT_SHORT = r"(?<!\S)\S{24,300}(?=… \()"


def key_of(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def may_hold_tokens(text: str, more_keys: Collection[str]) -> bool:
    lower = text.lower()
    if more_keys and any(map(key_of(lower).__contains__, more_keys)):
        return True
    if "secret" in lower or "cookie" in lower or "authorization" in lower:
        return True
    # A model's answer reports its usage in "tokens", which are not credentials.
    return lower.count("token") > lower.count("tokens")


def find_tokens(value: Value, more_keys: Collection[str] = ()) -> Iterator[str]:
    """Searches data, and text that is wholly JSON, XML, a form or a URL. Prose only mentions tokens, and is skipped."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _named(str(name), member, more_keys)
    elif isinstance(value, list):
        for item in value:
            yield from find_tokens(item, more_keys)
    elif isinstance(value, str) and len(value) > MIN_SECRET_LENGTH and may_hold_tokens(value, more_keys):
        text = value.lstrip("\ufeff").strip()
        if text[:1] in ("{", "["):
            with suppress(ValueError, RecursionError):
                yield from find_tokens(json.loads(text), more_keys)
        elif text[:1] == "<":
            from html import unescape

            for name, content in re.findall(_ELEMENT, text):
                yield from _named(name, unescape(content), more_keys)
        elif " " not in text and "\n" not in text:
            for name, content in re.findall(_FIELD, text):
                if key_of(name) in _KEYS or key_of(name) in more_keys:
                    yield from (content, unquote_plus(content))


def _named(name: str, value: Value, more_keys: Collection[str]) -> Iterator[str]:
    key = key_of(name)
    if isinstance(value, dict) and key in _KEYS:
        value = value.get("value", value)
    if isinstance(value, list) and key == "setcookie":
        for item in value:
            yield from _named(name, item, more_keys)
    elif not isinstance(value, str) or (key not in _KEYS and key not in more_keys):
        yield from find_tokens(value, more_keys)
    elif key in ("setcookie", "cookie"):
        for cookie, quote, text in re.findall(_COOKIE if key == "cookie" else _SET_COOKIE, value):
            # A setting such as a language, a date or a customer's number must not be masked wherever it occurs.
            if len(text) >= MIN_SECRET_LENGTH and (re.search(_CREDENTIAL_COOKIE, cookie) or re.search(_RANDOM, text)):
                yield text
            elif re.search(_CREDENTIAL_COOKIE, cookie):
                yield f"{cookie}={quote}{text}"
    elif len(words := value.split()) == 2 and words[0].lower() in ("bearer", "basic", "token"):
        yield words[1]
    elif len(words) == 1 and key != "authorization":
        yield words[0]


class Tokens:
    """The tokens that one run has learned. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known = Learned()
        # Each form, with its token and the name of the form.
        self._forms: dict[str, tuple[str, str]] = {}
        # The lengths of the forms that start with each prefix.
        self._lengths: dict[str, set[int]] = {}
        self._short: set[str] = set()
        self._by_start: dict[str, str] = {}
        self._unsaved: dict[str, Place] = {}
        self.longest = 0

    def learn(self, token: str, place: Place) -> None:
        if not token.strip("* ") or "***" in token:
            return
        with self._lock:
            if not self._known.has(token, None):
                self._add(token)
                self._unsaved[token] = place
            self._known.add(token, place)

    def _add(self, token: str) -> None:
        if len(token) < MIN_SECRET_LENGTH:
            self._short = self._short | {token}
            self.longest = max(self.longest, len(token))
            return
        self._by_start[token[:TELLING_CHARS]] = token
        for name, form in forms_of_token(token).items():
            self._forms.setdefault(form, (token, name))
            self._lengths.setdefault(form[:MIN_SECRET_LENGTH], set()).add(len(form))
            self.longest = max(self.longest, len(form))

    def take_unsaved(self, viewer: Place) -> list[str]:
        with self._lock:
            taken = [token for token, place in self._unsaved.items() if place.precedes(viewer)]
            for token in taken:
                del self._unsaved[token]
            return taken

    def find(self, text: str, viewer: Place | None, key: str = "") -> Iterator[tuple[int, int, str, str]]:
        """Start, end, token and form. `key` is that of the member whose value the text is."""
        for start, form, (token, name) in self._find_forms(text):
            if self._known.has(token, viewer):
                yield start, start + len(form), token, name
        # The log may have cut a token short before it was known to be one.
        for cut in re.finditer(_CUT_SHORT, text) if "… (" in text else ():
            for at in range(cut.start(), cut.end() - TELLING_CHARS + 1):
                token = self._by_start.get(text[at : at + TELLING_CHARS], "")
                if token and self._known.has(token, viewer):
                    yield at, cut.end(), token, "raw"
        for token in self._short:
            # A very short token counts only after a word such as "token" or "bearer".
            for found in re.finditer(rf"(?<!\w){re.escape(token)}(?!\w)", text) if token in text else ():
                before = text[max(found.start() - 20, 0) : found.start()] or f"{key}:"
                is_telling = "=" in token or len(token) >= UNLIKELY_CHARS or re.search(_INTRODUCTION, before)
                if is_telling and self._known.has(token, viewer):
                    yield found.start(), found.end(), token, "raw"

    def _find_forms(self, text: str) -> Iterator[tuple[int, str, tuple[str, str]]]:
        index = self._lengths
        if len(index) <= _FEW:
            starts = [at for head in tuple(index) for at in places_of(head, text)]
        else:
            starts = [at for at in range(len(text)) if text[at : at + MIN_SECRET_LENGTH] in index]
        for at in starts:
            for length in tuple(index[text[at : at + MIN_SECRET_LENGTH]]):
                if origin := self._forms.get(form := text[at : at + length]):
                    yield at, form, origin

    def forms(self) -> tuple[str, ...]:
        return tuple(self._forms)


def places_of(part: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at
