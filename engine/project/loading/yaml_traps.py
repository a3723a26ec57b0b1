"""Reports text that YAML silently changes: " #" starts a comment, and a backslash in double quotes an escape."""

from __future__ import annotations

import re
from typing import Any

from engine.errors import Position
from engine.project.loading.context import Loading
from engine.project.source.yaml_nodes import Document, Text, YamlDict, YamlList

# A real comment has a second space before its "#", or one after it. These match what was likely meant as text.
_NUMBER_OR_TEMPLATE = r" #(?:[0-9$\[{]| \{\{)"
# After such a word, even "# 5" is a number.
_NUMBERED = r"(?i)\b(?:order|invoice|ticket|issue|item|case|customer|line|row)\Z"
_WORD = r" #(?!(?i:todo|fixme|note|xxx|noqa)\b)\w"
# The control characters that come of "C:\temp" and "\bword". Elsewhere, a tab or a line break is meant.
_CONTROL = r"\A[A-Za-z]:[\t\n\r](?=\w[^ ]*\Z)|[\a\f\v](?=\w)|\x08"
# Outside templates, these keys hold free text that a run uses.
_TEXT_KEYS = ("description", "default", "enum", "const", "examples")


def check_text(text: Text, loading: Loading, *, is_free: bool = True) -> None:
    """Without `is_free`, the setting is one of a few words, or a number, so no "#" can belong to it."""
    if text.style == '"' and not text.isprintable():
        _check_escapes(text, loading)
    if not is_free or not (comment := text.comment_after()):
        return
    # A name, an address or a path ends at its first space.
    is_prose = " " in text or text.isalpha()
    is_numbered = re.match(r" # [0-9]", comment) and re.search(_NUMBERED, text)
    if is_numbered or re.match(_NUMBER_OR_TEMPLATE, comment) or (is_prose and re.match(_WORD, comment)):
        _report(text.position, "the text ends there", loading)


def _check_escapes(text: Text, loading: Loading) -> None:
    for match in re.finditer(_CONTROL, text):
        position = text.locate(match.end() - 1)
        written = text.document.text[text.document.offset(position) :][:2]
        if re.fullmatch(r"\\[abfnrtv]", written):
            advice = f"use single quotes, or write \\x{ord(match[0][-1]):02x} if it is meant"
            loading.mistake(position, f"in double quotes, YAML reads {written} as a control character; {advice}")
            return


def check_document(top: Any, document: Document, loading: Loading) -> None:
    """Check the text of a file, apart from its templates, which are checked as they load."""
    if not isinstance(top, YamlDict) or not re.search(r"\S #(?:\S| \{\{)|\\", document.text):
        return
    if document.file != loading.files.main:
        _check(top, document, loading, is_text=False)
        return
    for key in ("connections", "operations", "globals"):
        _check(top.get(key), document, loading, is_text=key == "globals")
    variables = top.get("variables") or {}
    for name, variable in variables.items() if isinstance(variables, YamlDict) else ():
        owner, key = (variable, "default") if isinstance(variable, YamlDict) else (variables, name)
        if key in owner:
            _check_entry(owner, key, document, loading, is_text=True)


def _check(node: Any, document: Document, loading: Loading, *, is_text: bool) -> None:
    if isinstance(node, Text) and is_text:
        check_text(node, loading)
    elif isinstance(node, YamlDict | YamlList):
        for key in node if isinstance(node, YamlDict) else range(len(node)):
            _check_entry(node, key, document, loading, is_text=is_text or key in _TEXT_KEYS)


def _check_entry(owner: Any, key: str | int, document: Document, loading: Loading, *, is_text: bool) -> None:
    if owner[key] is None:
        _check_empty(owner.places[key], document, loading)
    _check(owner[key], document, loading, is_text=is_text)


def _check_empty(position: Position, document: Document, loading: Loading) -> None:
    """Report a value that is all comment, as in `channel: #general`. Several words after "#" are a real comment."""
    start = document.offset(position)
    rest = document.text[start : start + 500].partition("\n")[0].rstrip()
    if re.match(_NUMBER_OR_TEMPLATE, rest) or re.fullmatch(rf"{_WORD}\S*", rest):
        _report(position, "the value is empty", loading)


def _report(position: Position, effect: str, loading: Loading) -> None:
    advice = 'put the whole value in quotes, or a space after the "#" if it is a comment'
    loading.mistake(position, f'YAML reads " #" as the start of a comment, so {effect}; {advice}')
