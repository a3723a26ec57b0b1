"""A short secret, such as "1234" or "admin", may also be an ordinary word in other text, which must stay as it is.

Until the same text has arrived in data from outside, every occurrence must come from the project, and is the secret.
From then on, an occurrence counts only if it follows a word that precedes the variable in the project's files.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from engine.limits import MIN_SECRET_LENGTH
from engine.store.secrets.forms import forms_of
from engine.store.secrets.places import Learned, Place

# From this length on, text is unlikely to be part of another word by chance.
UNLIKELY_CHARS = 6
# Most runs need none of these patterns, so `re` compiles each on its first use.
_ESCAPE = r"\\+[nrt]|%[0-9A-F]{2}"
_WORD_BEFORE = r"(\w+)\W*$"
_BEFORE_PASSWORD = r"://[^\s/:@]*:$"
# Such as "postgres", "password" or "not-needed".
_WORD = r"(?=.{,10}$)[A-Z]?[a-z]+(?:-[a-z]+)?"
_NEAR_CHARS = 40
# The parts of a secret that are all of it.
_WHOLE = ("", "trimmed")


class ShortSecret:
    def __init__(self, variable: str, secret: str, part: str, *, is_read: bool, project: Iterable[str]) -> None:
        """`is_read` is false if only connections read the variable. Its Base64 and hex forms are then left out."""
        self.variable = variable
        self._secret = secret
        self._is_placed = is_read and part in _WHOLE
        self.forms: dict[str, str] = {}
        for name, form in forms_of(secret, part, () if is_read else ("base64", "hex")).items():
            if "wrapped" not in name and (len(form) >= UNLIKELY_CHARS or not re.search("base64|hex", name)):
                self.forms.setdefault(form, name)
        self._pattern = re.compile("|".join(map(_standing_alone, sorted(self.forms, key=len, reverse=True))))
        self._outside = Learned()
        # The words that come just before a use of the variable, and its own name.
        self._introductions = {re.split(r"[.]", variable)[-1].lower()}
        use = re.compile(rf"(?:\{{\{{\W*|\$){re.escape(variable)}\b", re.IGNORECASE)
        for text in project:
            self._introductions.update(_before(text, found.start()) for found in use.finditer(text))
        self._introductions.discard("")
        self._is_in_project = any(self._is_other_text(text, "") for text in project)

    def for_run(self) -> ShortSecret:
        """A copy that has met no data yet."""
        fresh = object.__new__(ShortSecret)
        fresh.__dict__ = self.__dict__ | {"_outside": Learned()}
        return fresh

    def note(self, text: str, key: str, place: Place) -> bool:
        """Note text from outside, the value of the member `key`. True if it has the secret as an ordinary word."""
        if is_there := self._is_other_text(text, key):
            self._outside.add("", place)
        return is_there

    def _is_other_text(self, text: str, key: str) -> bool:
        return not all(self._is_introduced(text, found, key) for found in self._pattern.finditer(text))

    def find(self, text: str, key: str, viewer: Place | None) -> Iterator[tuple[int, int, str]]:
        """The start, end and form name of each occurrence that counts as the secret."""
        for found in self._pattern.finditer(text):
            if self._is_ours(text, found, key, viewer):
                yield found.start(), found.end(), self.forms[found[0]]

    def _is_ours(self, text: str, found: re.Match[str], key: str, viewer: Place | None) -> bool:
        if text is self._secret or self._is_introduced(text, found, key):
            return True
        return self._is_placed and not self._is_in_project and not self._outside.has("", viewer)

    def _is_introduced(self, text: str, found: re.Match[str], key: str) -> bool:
        start, end = found.span()
        if text[end : end + 1] == "@" and re.search(_BEFORE_PASSWORD, text[max(start - _NEAR_CHARS, 0) : start]):
            return True
        return (_before(text, start) or _before(key, len(key))) in self._introductions


def is_short(text: str, part: str, *, is_inferred: bool) -> bool:
    """A plain word is mostly a placeholder, so it counts as short too, unless it is the whole of a declared secret."""
    return len(text) < MIN_SECRET_LENGTH or ((is_inferred or part not in _WHOLE) and bool(re.fullmatch(_WORD, text)))


def _standing_alone(form: str) -> str:
    if len(form) >= UNLIKELY_CHARS and not re.fullmatch(_WORD, form):
        return re.escape(form)
    first, last = (
        "[0-9]" if end.isdigit() else r"[^\W\d_]" if end.isalpha() else "(?!)" for end in (form[0], form[-1])
    )
    return rf"(?:(?<!{first})|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}})){re.escape(form)}(?!{last})"


def _before(text: str, at: int) -> str:
    found = re.search(_WORD_BEFORE, re.sub(_ESCAPE, " ", text[max(at - _NEAR_CHARS, 0) : at]))
    return found[1].lower() if found else ""
