"""Text"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from engine.data.failure_text import FailureText, made_from
from engine.data.values import Value
from engine.errors import ScriptError
from engine.script.host import Host
from engine.script.signature import script_function
from engine.script.values import check_size, to_text

_LONG_TEXT = 1000
_SPACE = " \t\r\n\f\v"


@script_function("Left")
def left(text: str, count: int) -> str:
    """The first characters of the text. A negative count gives none.

    Left("invoice", 3)  // "inv"
    """
    return text[: max(count, 0)]


@script_function("Right")
def right(text: str, count: int) -> str:
    """The last characters of the text. A negative count gives none.

    Right("invoice", 3)  // "ice"
    """
    return text[-count:] if count > 0 else ""


@script_function("Mid")
def mid(text: str, start: int, count: int) -> str:
    """Up to `count` characters from `start`, which counts from 0. A negative start or count gives none.

    Mid("invoice", 2, 99)  // "voice"
    """
    return text[start : start + count] if start >= 0 and count > 0 else ""


@script_function("Truncate")
def truncate(text: str, from_start: int, from_end: int) -> str:
    """Removes so many characters from each end.

    Truncate("(draft).", 1, 2)  // "draft"
    """
    return text[max(from_start, 0) : max(len(text) - max(from_end, 0), 0)]


def _occurrences(text: str, part: str, backwards: bool = False) -> Iterator[int]:
    position = text.rfind(part) if backwards else text.find(part)
    while position >= 0:
        yield position
        position = text.rfind(part, 0, position + len(part) - 1) if backwards else text.find(part, position + 1)


@script_function("Index")
def index(text: str, part: str, occurrence: int = 1) -> int:
    """The position, from 0, of an occurrence of the part, or -1. A negative occurrence counts from the end.

    Index("a/b/c", "/", 2)  // 3
    Index("report.tar.gz", ".", -1)  // 10
    """
    if not part:
        return len(text) if occurrence < 0 else 0
    skipped = min(max(abs(occurrence) - 1, 0), len(text))
    return next(islice(_occurrences(text, part, occurrence < 0), skipped, None), -1)


@script_function("CountSubString")
def count_sub_string(text: str, part: str) -> int:
    """How often the part occurs, counting overlaps.

    CountSubString("banana", "ana")  // 2
    """
    return sum(1 for _ in _occurrences(text, part)) if part else 0


@script_function("Replace")
def replace(host: Host, text: str, old: str, new: str) -> str:
    """Replaces every occurrence of `old`, minding letter case.

    Replace("1 000 000", " ", "")  // "1000000"
    """
    if not old:
        return text
    if len(new) > len(old):
        check_size(len(text) + text.count(old) * (len(new) - len(old)), host.limits)
    return text.replace(old, new)


@script_function("Split")
def split(host: Host, text: str, delimiter: str) -> list[str]:
    """The pieces between delimiters. One empty piece at the end is dropped, so empty text has no pieces.

    Split("x;;y;", ";")  // ["x", "", "y"]
    """
    if len(text) < _LONG_TEXT:
        return _pieces(text, delimiter)
    # A loop may split the same text again for each of its lines.
    latest = host.globals.documents.parsed(text, _no_split_yet)
    key = delimiter, text.failure.order if type(text) is FailureText else None
    if (pieces := latest.get(key)) is None:
        latest.clear()
        pieces = latest[key] = _pieces(text, delimiter)
    return pieces


def _no_split_yet(text: str) -> dict[tuple[str, int | None], list[str]]:
    return {}


def _pieces(text: str, delimiter: str) -> list[str]:
    pieces = text.split(delimiter) if delimiter else [text]
    if type(text) is FailureText:
        pieces = [made_from(piece, [text]) for piece in pieces]
    return pieces if pieces[-1] else pieces[:-1]


@script_function("Trim")
def trim(text: str) -> str:
    r"""Removes spaces, tabs and line breaks from both ends.

    Trim("\t ok\r\n")  // "ok"
    """
    return text.strip(_SPACE)


@script_function("LTrim")
def left_trim(text: str) -> str:
    """`Trim` for the start only.

    LTrim("  ok  ")  // "ok  "
    """
    return text.lstrip(_SPACE)


@script_function("RTrim")
def right_trim(text: str) -> str:
    """`Trim` for the end only.

    RTrim("  ok  ")  // "  ok"
    """
    return text.rstrip(_SPACE)


@script_function("TrimChars")
def trim_chars(text: str, characters: str) -> str:
    """Removes any of the characters from both ends.

    TrimChars("<[id]>", "<>[]")  // "id"
    """
    return text.strip(characters)


@script_function("LTrimChars")
def left_trim_chars(text: str, characters: str) -> str:
    """`TrimChars` for the start only.

    LTrimChars("//a/", "/")  // "a/"
    """
    return text.lstrip(characters)


@script_function("RTrimChars")
def right_trim_chars(text: str, characters: str) -> str:
    """`TrimChars` for the end only.

    RTrimChars("/a//", "/")  // "/a"
    """
    return text.rstrip(characters)


def _pad(host: Host, text: str, padding: str, width: int, on_left: bool) -> str:
    if not padding:
        raise ScriptError("the padding is empty; give the character to pad with")
    size = abs(width)
    check_size(size, host.limits)
    return (text.rjust if on_left == (width >= 0) else text.ljust)(size, padding[0])[:size]


@script_function("LPad")
def left_pad(host: Host, text: str, width: int) -> str:
    """Pads with spaces on the left. Longer text is cut at its end, and a negative width pads the other side.

    {LPad("42", 4), LPad("overlong", 4)}  // ["  42", "over"]
    """
    return _pad(host, text, " ", width, on_left=True)


@script_function("RPad")
def right_pad(host: Host, text: str, width: int) -> str:
    """`LPad` for the right side.

    {RPad("42", 4), RPad("overlong", 4)}  // ["42  ", "over"]
    """
    return _pad(host, text, " ", width, on_left=False)


@script_function("LPadChar")
def left_pad_char(host: Host, text: str, padding: str, width: int) -> str:
    """`LPad` with the first character of `padding`.

    LPadChar(42, "0", 6)  // "000042"
    """
    return _pad(host, text, padding, width, on_left=True)


@script_function("RPadChar")
def right_pad_char(host: Host, text: str, padding: str, width: int) -> str:
    """`RPad` with the first character of `padding`.

    RPadChar("Total", "_", 8)  // "Total___"
    """
    return _pad(host, text, padding, width, on_left=False)


def _through_bytes(text: str) -> bytes:
    """The methods of `bytes` change the case of ASCII letters only, as these functions must."""
    return text.encode(errors="surrogatepass")


@script_function("ToLower")
def to_lower(text: str) -> str:
    """Lowers the letters A to Z, and no others.

    ToLower("CAFÉ")  // "cafÉ"
    """
    return text.lower() if text.isascii() else _through_bytes(text).lower().decode(errors="surrogatepass")


@script_function("ToUpper")
def to_upper(text: str) -> str:
    """Raises the letters a to z, and no others.

    ToUpper("café")  // "CAFé"
    """
    return text.upper() if text.isascii() else _through_bytes(text).upper().decode(errors="surrogatepass")


@script_function("ToProper")
def to_proper(text: str) -> str:
    """Raises the first letter after white space, and lowers the rest. Only A to Z change.

    ToProper("ada KING's note")  // "Ada King's Note"
    """
    return re.sub(rb"\S+", lambda word: word[0].capitalize(), _through_bytes(text)).decode(errors="surrogatepass")


@script_function("Quote")
def quote(text: str) -> str:
    """Puts single quotes around the text, escaping nothing.

    Quote("on")  // "'on'"
    """
    return f"'{text}'"


@script_function("DQuote")
def double_quote(text: str) -> str:
    r"""Puts double quotes around the text, escaping nothing. For JSON, use `JSONStringify`.

    DQuote("on")  // "\"on\""
    """
    return f'"{text}"'


@script_function("SQLEscape")
def sql_escape(host: Host, text: str, escape_backslash: bool = False) -> str:
    """Doubles each single quote, for text between single quotes in `DBExecute` and the other database functions.

    It doubles each backslash if asked, which none of them needs.

    SQLEscape("O'Neil")  // "O''Neil"
    """
    if "\\" in text:
        # The driver for MySQL has to know which of the two the SQL may hold.
        host.marks.add("SQLEscape doubled a backslash" if escape_backslash else "SQLEscape left a backslash")
    return (text.replace("\\", "\\\\") if escape_backslash else text).replace("'", "''")


@script_function("StringLength")
def string_length(text: Value) -> Value:
    """The number of characters in the text, or in each element of an array.

    StringLength({"one", "three"})  // [3, 5]
    """
    return list(map(string_length.run, text)) if isinstance(text, list) else len(to_text(text))


@script_function("IsValidString")
def is_valid_string(text: str) -> bool:
    """Whether the text holds only printable ASCII, tabs and line breaks.

    {IsValidString("plain"), IsValidString("naïve")}  // [true, false]
    """
    return re.search(r"[^ -~\t\r\n]", text) is None
