"""Keeps the export's credentials out of the project. Each becomes a variable to fill in."""

from __future__ import annotations

import re
from collections.abc import Iterator

from engine.project.credentials import is_certain, is_likely
from importer.draft import Draft

# Shorter text would be found by chance.
_SHORTEST_SEARCHED = 6
_HARMLESS = re.compile(
    r"(?i)(host|server|port|path|folder|directory|dir|file_?name|enabled|disabled|debug|sandbox|size|count|limit|timeout"
    r"|format|subject|recipients?|display_?name|project_?name|content.type|cache.control|accept|charset|language|version)$"
)
_VALUE = r"""[^\s"'&;,<>\[\]{}\\$]"""
# In each, the last group is the credential. A group before it is the name that it is given under.
_IN_TEXT = [
    re.compile(rf"(?i)\b(?:bearer|basic) +(?=[a-z]*[\d_.~+/=-]|[a-z]{{20}})({_VALUE}{{6,}})"),
    re.compile(r"""://[^\s/:@"']*:([^\s/@"'\[]+)@"""),
    re.compile(
        rf"""(?<![\w.-])([\w.-]{{1,60}})\\?["']? {{0,3}}[=:] {{0,3}}(?:\\?["'])?"""
        rf"""(?!(?i:bearer|basic)\b)({_VALUE}{{3,}})(?![\w(])"""
    ),
    re.compile(r"<(?:\w+:)?(\w+)>([^<>\[\s]{3,})</"),
]


def is_harmless(name: str) -> bool:
    """Whether a variable or a header plainly holds no secret."""
    return bool(_HARMLESS.search(name)) and not re.search(r"(?i)pass|pwd|secret|token|key|auth|credential", name)


def is_credential(name: str, value: str) -> bool:
    """A name such as `key` is mostly that of data, so its value has to look random too."""
    is_random = len(value) >= 16 and " " not in value and bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
    return bool(value.strip()) and (
        is_certain(name) or (is_likely(name) and (is_random or name.lower().endswith("token")))
    )


def remember(draft: Draft, value: str, variable: str) -> None:
    """`variable` is empty if the credential has none yet."""
    if len(value := value.strip()) >= _SHORTEST_SEARCHED and not draft.known_secrets.get(value):
        draft.known_secrets[value] = variable


def variable_for(draft: Draft, value: str, name: str, owner: object) -> str:
    """The one that takes the place of a credential which is written into a script or a setting."""
    if not draft.known_secrets.get(value):
        variable = draft.new_variable(
            f"{name or 'written'}_secret", f"The credential that was written into {owner}", secret=True
        )
        draft.note(owner, "A credential that was written into it has become a variable.")
        remember(draft, value, variable)
        return variable
    return draft.known_secrets[value]


def _spans(text: str, draft: Draft) -> Iterator[tuple[int, int, str]]:
    for value in draft.known_secrets:
        yield from ((*found.span(), "") for found in re.finditer(re.escape(value), text)) if value in text else ()
    for pattern in _IN_TEXT:
        for found in pattern.finditer(text):
            name = found[1] if pattern.groups > 1 else "password"
            if is_credential(name, found[pattern.groups]):
                yield *found.span(pattern.groups), name


def split(text: str, draft: Draft, owner: object) -> Iterator[tuple[str, str | None]]:
    """The text in pieces, each with the variable for the credential that follows it."""
    done = 0
    for start, end, name in sorted(_spans(text, draft), key=lambda span: (span[0], -span[1])):
        if start >= done:
            yield text[done:start], variable_for(draft, text[start:end], name, owner)
        done = max(done, end)
    yield text[done:], None


def masked(text: str, draft: Draft) -> str:
    """For text that nothing runs, such as a comment."""
    for start, end, _ in sorted(_spans(text, draft), reverse=True):
        text = text[:start] + "*" * (end - start) + text[end:]
    return re.sub(r"(?<![/*])\*{4,}(?![/*])", "***", text)
