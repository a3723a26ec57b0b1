"""Regular expressions"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import regex

from engine.data.values import quoted
from engine.errors import ScriptError
from engine.script.host import Host
from engine.script.members import assign
from engine.script.replacement import expand, read_replacement
from engine.script.signature import OutputGlobal, script_function
from engine.script.values import check_size

_MOST_REPEATS = 100_000
_PATTERN_PART = re.compile(r"\\[xpPNgk]\{\w*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{([0-9]{1,18})[0-9,]*\}|.", re.DOTALL)
_BOOST_ONLY = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\x\{([0-9a-fA-F]{1,6})\}|\\k<(\w+)>|\\(.)", re.DOTALL)
_BOOST_ESCAPES = {"<": r"\m", ">": r"\M", "z": r"\Z", "Z": r"(?=\n*\Z)", "`": r"\A", "'": r"\Z"}


def _from_boost(escape: re.Match[str]) -> str:
    literal, code, name, letter = escape.groups()
    if letter:
        return _BOOST_ESCAPES.get(letter, escape[0])
    return f"\\U{code:0>8}" if code else f"(?P={name})" if name else regex.escape(literal)


def _unrolled_size(pattern: str) -> int:
    """The library writes out each counted repeat as it compiles, which no time limit covers."""
    groups, last = [0], 0
    for part in _PATTERN_PART.finditer(pattern):
        if part[0] == "(":
            groups.append(0)
        elif part[1]:
            groups[-1] += last * max(int(part[1]) - 1, 0)
        else:
            last = groups.pop() if part[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


@lru_cache(maxsize=256)
def _compile(pattern: str) -> regex.Pattern[str]:
    if _unrolled_size(pattern) > _MOST_REPEATS:
        raise ScriptError(f"the pattern comes to more than {_MOST_REPEATS:,} parts; use + or * for long repeats")
    try:
        return regex.compile(_BOOST_ONLY.sub(_from_boost, pattern), regex.MULTILINE | regex.DOTALL)
    except Exception as error:  # Besides its own error, the library raises several built-in ones for odd patterns.
        raise ScriptError(f"{quoted(pattern)} is not a regular expression: {error}") from None


@contextmanager
def _time_limit(host: Host) -> Iterator[float]:
    allowed = host.begin_work(host.limits.regex_seconds)
    try:
        yield max(min(host.seconds_left(), allowed), 0.001)
    except TimeoutError:
        limit = f"limits.regex_seconds is {host.limits.regex_seconds:g}"
        host.stop_work(f"the pattern ran out of time ({limit}); avoid nested repeats such as (a+)+")
    except RuntimeError as error:
        raise ScriptError(f"the pattern cannot be matched: {error}") from None


@script_function("RegExMatch")
def regex_match(host: Host, text: str, pattern: str, *globals: OutputGlobal) -> int:
    r"""Matches the **whole** text against a Perl-style pattern. Gives the number of groups, or -1 for no match.

    The groups go, in order, to the globals that are named. `.` matches line breaks too, and `^` and `$` match at
    each line. `limits.regex_seconds` bounds the time that matching may take.

    RegExMatch("INV-0042", "(\w+)-(\d+)", "kind", "number"); $number  // "0042"
    RegExMatch("see INV-0042", "INV-\d+")  // -1
    """
    compiled = _compile(pattern)
    with _time_limit(host) as seconds:
        match = compiled.fullmatch(text, timeout=seconds)
    if match is None:
        return -1
    for name, group in zip(globals, match.groups(""), strict=False):
        assign(host.globals, name, group, host.limits)
    return compiled.groups


@script_function("RegExReplace")
def regex_replace(host: Host, text: str, pattern: str, replacement: str) -> str:
    r"""Replaces every match. In the replacement, `$1` or `\1` is a group, `${name}` a named one, and `$&` the match.

    `?1yes:no` chooses by whether group 1 matched, and parentheses only group, so write `\(`, `\)` and `\?` for the
    characters. `\U` and `\L` change letter case until `\E`, and `\u` and `\l` for one character.

    RegExReplace("Lee, Kim", "(\w+), (\w+)", "$2 \U$1")  // "Kim LEE"
    RegExReplace("a<b>", "(<)|(>)", "(?1&lt;:&gt;)")  // "a&lt;b&gt;"
    """
    compiled, parts, limits = _compile(pattern), read_replacement(replacement), host.limits
    size = 0

    def replace(match: regex.Match[str]) -> str:
        nonlocal size
        piece = expand(parts, match)
        size += len(piece)
        check_size(size, limits)
        return piece

    with _time_limit(host) as seconds:
        return compiled.sub(replace, text, timeout=seconds)
