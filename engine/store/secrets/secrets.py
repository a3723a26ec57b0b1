"""Finds a run's secrets in text: the values of its secret variables, and the tokens that it has been given."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from engine.data.stored import File, Stored
from engine.data.value_types import type_of
from engine.data.values import Value, json_writer
from engine.limits import MIN_SECRET_LENGTH
from engine.store.secrets.forms import forms_of, hints_of, parts_of
from engine.store.secrets.places import START, Located, Place
from engine.store.secrets.short_secrets import ShortSecret, is_short
from engine.store.secrets.tokens import TELLING_CHARS, Tokens, find_tokens, may_hold_tokens, places_of

MASK = "***"
_roughly_as_json = json_writer(str)


class Usage(NamedTuple):
    """What a project says about its secrets."""

    # The secret variables that steps read. Only connections read the others.
    placed: frozenset[str] = frozenset()
    # The texts of its files, without the credentials that are written in them.
    texts: tuple[str, ...] = ()
    # The members of data that it uses as credentials.
    token_keys: frozenset[str] = frozenset()
    salt: str = ""
    forms_not_made: tuple[str, ...] = ()
    # The variables that are not declared secret, but are used as credentials.
    inferred: frozenset[str] = frozenset()


class Secrets:
    """The secrets of one run. Any thread may use it."""

    # The variables whose values are made up. Their seals are not checked.
    stand_ins: Collection[str] = ()
    # Is given each stored value that a replay takes up again, if that may hold a secret or a token.
    listener: Callable[[Value], None] | None = None

    def __init__(self, values: Mapping[str, str], usage: Usage = Usage()) -> None:  # noqa: B008
        self.values = dict(values)
        self.usage = usage
        self.tokens = Tokens()
        # The variables whose values have also arrived in data, where the same text may occur by chance.
        self.in_data: set[str] = set()
        index = _index(tuple(values.items()), usage)
        self._references, self._long_hints, self._hints = index.references, index.long_hints, index.hints
        self._hints_in_json, self._hints_show_in_repr = index.hints_in_json, index.hints_show_in_repr
        self._short = [one.for_run() for one in index.short]
        self._viewer: Place | None = None
        # The short secrets whose text has come from outside. Until one has, all strands know the same.
        self._came_from_outside: set[str] = set()

    def at(self, strand: Located) -> Secrets:
        """A view with only what was learned before the strand's position. Use it for all that a replay must repeat."""
        if not self.tokens.longest and not self._came_from_outside:
            return self
        view = object.__new__(Secrets)
        view.__dict__ = self.__dict__ | {"_viewer": Place(strand.key, strand.slot)}
        return view

    def without_tokens(self) -> Secrets:
        """A view that masks no tokens, for output that the project sends on purpose."""
        view = object.__new__(Secrets)
        view.__dict__ = self.__dict__ | {"tokens": Tokens()}
        return view

    def receive(self, value: Value, strand: Located = START) -> None:
        """Note the tokens and secrets in data from outside, before anything is done with it."""
        if not isinstance(value, str | list | dict | int) and _searched_text(value) is None:
            return
        text = _roughly_as_json(value)
        if self.usage.placed:
            # A step may change the letter case of data, or join it to other text, before it keeps it.
            lower = text.lower()
            self.in_data.update(name for name in self.usage.placed if self.values[name].strip().lower() in lower)
        if may_hold_tokens(text, self.usage.token_keys):
            for token in find_tokens(value, self.usage.token_keys):
                self.learn(token, strand)
        if self._hints_in_json and self.occur_in_json(text.encode(errors="surrogatepass")):
            place = Place(strand.key, strand.slot)
            for key, part in _texts_in(value, ""):
                for short in self._short:
                    if short.note(part, key, place):
                        self._came_from_outside.add(short.variable)
                self.in_data.update(variable for _, _, (variable, _) in self._find(part, key))

    def learn(self, token: str, strand: Located = START) -> None:
        # A variable's value must not be written down as a token.
        if token.strip() not in map(str.strip, self.values.values()) and not self._find_long(token):
            self.tokens.learn(token, Place(strand.key, strand.slot))

    def follows_rotation(self, variable: str) -> bool:
        """Whether only the project can have put the variable's value into stored data, which then needs no seal."""
        if variable in self.in_data or variable not in self.usage.placed:
            return False
        return not any(found == variable for text in self.usage.texts for _, _, (found, _) in self._find_long(text))

    def occur_in_json(self, data: bytes) -> bool:
        """A quick test. False means that the JSON holds no variable's value."""
        for hint in self._hints_in_json:  # noqa: SIM110
            if hint in data:
                return True
        return False

    def may_occur_in_bytes(self, data: bytes) -> bool:
        """A quick test. False means that the bytes hold no variable's value."""
        return any(hint.encode(errors="surrogatepass") in data for hint in self._long_hints)

    def split(self, text: str, key: str | None = "") -> Iterator[str | tuple[str, str]]:
        """The text in pieces, with a (variable, form) pair in place of each variable's value.

        `key` is that of the member whose value the text is, or None if the text is itself a key.
        """
        done = 0
        for start, end, reference in self._find(text, key):
            if start >= done:
                yield text[done:start]
                yield reference
                done = end
        yield text[done:]

    def _find_long(self, text: str) -> list[tuple[int, int, tuple[str, str]]]:
        if not any(map(text.__contains__, self._long_hints)):
            return []
        forms = self._references.items()
        return [(at, at + len(form), origin) for form, origin in forms if form in text for at in places_of(form, text)]

    def _find(self, text: str, key: str | None) -> list[tuple[int, int, tuple[str, str]]]:
        found = self._find_long(text)
        for short in () if key is None else self._short:
            found += [(*span, (short.variable, form)) for *span, form in short.find(text, key or "", self._viewer)]  # type: ignore[misc]
        return sorted(found, key=lambda one: (one[0], -one[1])) if len(found) > 1 else found

    def _spans(self, text: str, key: str | None = "") -> list[tuple[int, int]]:
        spans = [(start, end) for start, end, _ in self._find(text, key)]
        if self.tokens.longest:
            spans += [(start, end) for start, end, _, _ in self.tokens.find(text, self._viewer, key or "")]
        return sorted(spans)

    def tokens_in(self, value: Value) -> set[str]:
        return {one[2] for key, text in _texts_in(value, "") for one in self.tokens.find(text, self._viewer, key)}

    @property
    def are_none(self) -> bool:
        return not self._hints_in_json and not self.tokens.longest

    def may_occur_in(self, value: Value) -> bool:
        """A quick look at data, so that most values need not go through `mask` and `receive`."""
        if self.tokens.longest or not self._hints:
            return bool(self.tokens.longest)
        return not self._hints_show_in_repr or self._is_hinted(repr(value))

    def _is_hinted(self, text: str) -> bool:
        for hint in self._hints:  # noqa: SIM110 (this runs for each row of the log, and takes half the time of `any`)
            if hint in text:
                return True
        return False

    def mask_text(self, text: str, key: str | None = "") -> str:
        if not self.tokens.longest and not self._is_hinted(text):
            return text
        pieces, done = [], 0
        for start, end in self._spans(text, key):
            pieces += [text[done:start], MASK] if start >= done else []
            done = max(done, end)
        return "".join([*pieces, text[done:]]) if pieces else text

    def mask_error(self, text: str) -> str:
        """Also masks the start of a secret, because other programs cut long values in their messages."""
        text = self.mask_text(text)
        for secret in self.values.values():
            while len(secret) > TELLING_CHARS and (at := text.find(secret[:TELLING_CHARS])) >= 0:
                length = next(n for n in range(len(secret), 0, -1) if text.startswith(secret[:n], at))
                text = text[:at] + MASK + text[at + length :]
        return text

    def mask(self, value: Value, key: str = "") -> Value:
        """A copy of the value that is safe to show."""
        if isinstance(value, str):
            return self.mask_text(value, key)
        if isinstance(value, dict):
            return {self.mask_text(name, None): self.mask(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.mask(item) for item in value]
        if type(value) is int:
            return MASK if self._long_hints and str(value) in self._references else value
        if (value_type := type_of(value)) and value_type.may_hold_secrets:
            return value_type.read(self.mask_text(value_type.write(value)))
        if isinstance(value, Stored):
            value = value.read_from(value.source.masked(self._mask_records))
            if isinstance(value, File):
                value.name = self.mask_text(value.name)
        return value

    def _mask_records(self, records: Value) -> Value:
        """The run has not learned the tokens in all parts of a long list."""
        own = Secrets({})
        own.receive(records)
        records = records if own.are_none else own.mask(records)
        return records if self.are_none else self.mask(records)

    def cut(self, text: str, length: int) -> str:
        """At most `length` characters. A secret is kept whole or not at all, so that masking still finds it."""
        if len(text) <= length or not (self.tokens.longest or self._is_hinted(text)):
            return text[:length]
        longest = max(self.tokens.longest, MIN_SECRET_LENGTH * 4, *map(len, self._references))
        spans = self._spans(text[: length + longest])
        return text[: next((start for start, end in spans if start < length < end), length)]

    def split_stream(self, text: str) -> tuple[str, str]:
        """What can be shown of unfinished text, masked, and the rest, which may be the start of a secret."""
        forms = [*self._references, *self.tokens.forms(), *(form for short in self._short for form in short.forms)]
        starts = range(max(0, len(text) - max(map(len, forms), default=0) + 1), len(text))
        held = next((at for at in starts if any(form.startswith(text[at:]) for form in forms)), len(text))
        shown = self.cut(text, held)
        return self.mask_text(shown), text[len(shown) :]


def masking(tokens: Collection[str]) -> Secrets:
    """Secrets that mask only these tokens, for a reader of the store."""
    secrets = Secrets({})
    for token in tokens:
        secrets.learn(token)
    return secrets


def _texts_in(value: Value, key: str) -> Iterator[tuple[str, str]]:
    """All texts in the value, each with the key of the member that holds it."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield "", str(name)
            yield from _texts_in(member, str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item, "")
    elif isinstance(value, str | int):
        yield key, str(value)
    elif (text := _searched_text(value)) is not None:
        yield key, text


def _searched_text(value: Value) -> str | None:
    """The text in which to look for secrets, if the value is of a type that JSON lacks and may hold any."""
    return value_type.write(value) if (value_type := type_of(value)) and value_type.may_hold_secrets else None


class _Index:
    """What to search for. It is costly to build, so runs with the same secrets share one."""

    def __init__(self, secrets: tuple[tuple[str, str], ...], usage: Usage) -> None:
        # Each form of a long secret, with its variable and the name of the form.
        self.references: dict[str, tuple[str, str]] = {}
        self.short: list[ShortSecret] = []
        hints, without = [], usage.forms_not_made
        for variable, value in secrets:
            for part, text in parts_of(value).items():
                if is_short(text, part, is_inferred=variable in usage.inferred):
                    is_read = variable in usage.placed
                    self.short.append(ShortSecret(variable, value, part, is_read=is_read, project=usage.texts))
                    continue
                # No escape touches letters and digits, so one run of them stands for many forms.
                hints += sorted(re.findall("[A-Za-z0-9]{6,}", text), key=len)[-1:]
                hints += [] if part.startswith("line") else hints_of(text, without)
                for name, form in forms_of(value, part, without).items():
                    if len(form) >= MIN_SECRET_LENGTH:
                        self.references.setdefault(form, (variable, name))
        # Substrings for quick tests: a text that has none of them has no form of a long secret, or of any secret.
        self.long_hints = _shortest([*hints, *self.references])
        self.hints = hints = _shortest([*self.long_hints, *(form for one in self.short for form in one.forms)])
        self.hints_in_json = [json.dumps(one, ensure_ascii=False)[1:-1].encode(errors="surrogatepass") for one in hints]
        self.hints_show_in_repr = all(
            one.isascii() and one.isprintable() and set(one).isdisjoint("'\"\\") for one in hints
        )


_index = lru_cache(maxsize=64)(_Index)


def _shortest(forms: list[str]) -> list[str]:
    """The forms that contain no other form."""
    kept: list[str] = []
    for form in sorted(forms, key=len):
        kept += [] if any(other in form for other in kept) else [form]
    return kept
