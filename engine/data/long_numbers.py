"""Carries numbers through a library that would round them to floats, such as the MCP SDK, as marked JSON strings."""

import os
import re
from contextlib import suppress

from engine.data.values import read_number

# It is random, so that no data can pass for a number.
_MARK = f"number-{os.urandom(12).hex()}:"
_QUOTED = re.compile(f'"{_MARK}([-+.0-9eE]+)"')
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(-?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)')


def quote_long_numbers(json: str) -> str:
    """JSON text, or whole lines of it, with a marked string in place of each number that a float would round."""
    return _STRING_OR_NUMBER.sub(_quoted, json)


def unquote_long_numbers(json: str) -> str:
    """The reverse of `quote_long_numbers`, within the same process."""
    return _QUOTED.sub(r"\1", json)


def _quoted(token: re.Match[str]) -> str:
    if token[1] and not token[1].lstrip("-").isdecimal():
        # A number that is out of range is left for the library to judge.
        with suppress(ValueError):
            if not isinstance(read_number(token[1]), float):
                return f'"{_MARK}{token[1]}"'
    return token[0]
