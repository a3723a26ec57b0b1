"""Tells what differs between any two runs, such as their ids and times, from what makes them part."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import product
from time import time

from engine.store.records import RunRecord

_DAY = 86_400
_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
_HTTP_DATE = r"\w{3}, \d\d? \w{3} \d{4} \d\d:\d\d:\d\d (?:GMT|[+-]\d{4})"
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# What providers begin the ids of their replies and tool calls with.
_PREFIXED = r"(?:chatcmpl|call|toolu|msg|resp|req|fc|rs)[-_](?=\w*\d|\w{16})\w+"
_RANDOM = r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,64}"
_WORD = re.compile(rf"({_DATE}|{_HTTP_DATE}|{_UUID}|{_PREFIXED}|\d+\.\d+|[^\W_]+)")
_ID = re.compile(f"{_UUID}|{_PREFIXED}|{_RANDOM}")
# Its pieces look like ids.
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{100}")


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text))


class Incidentals:
    """`changed` has each run's words in the inputs, variables and lines that differ, and `written` all that they share.

    `pairs` holds each word of the first run that was let pass, with the second run's word for it.
    """

    def __init__(
        self,
        runs: tuple[RunRecord, RunRecord],
        ids: Collection[str],
        changed: tuple[set[str], set[str]],
        written: set[str],
    ) -> None:
        self.pairs: dict[tuple[str, str], None] = {}
        self._ids = ids
        self._changed, self._written = changed, written
        self._periods = [(run.started, run.ended or time()) for run in runs]
        self._partners: tuple[dict[str, str], dict[str, str]] = ({}, {})

    def explain(self, first: str, second: str, *, may_vary: bool) -> bool:
        """`may_vary` says that the texts may have been computed from the clock or from random numbers."""
        ours, theirs = _WORD.split(first), _WORD.split(second)
        if ours[::2] != theirs[::2] or _BASE64.findall(first) != _BASE64.findall(second):
            return False
        pairs = {(one, other): None for one, other in zip(ours[1::2], theirs[1::2], strict=True) if one != other}
        if not all(self._is_incidental(*pair, may_vary=may_vary) for pair in pairs):
            return False
        self.pairs |= pairs
        return True

    def _is_incidental(self, one: str, other: str, *, may_vary: bool) -> bool:
        if (one, other) in self.pairs or (one in self._ids and other in self._ids):
            return True
        if one in self._changed[0] and other in self._changed[1]:
            return False
        if _ID.fullmatch(one) and _ID.fullmatch(other):
            # An id that has been met before must stand for the same thing each time.
            is_same = self._partners[0].setdefault(one, other) == other
            return is_same and self._partners[1].setdefault(other, one) == one and not self._are_written(one, other)
        if self._are_times(one, other):
            return True
        return may_vary and (any(map(str.isdigit, one + other)) or not self._are_written(one, other))

    def _are_written(self, one: str, other: str) -> bool:
        return one in self._written and other in self._written

    def _are_times(self, one: str, other: str) -> bool:
        """Whether they lie as far apart as the runs do. That holds in any time zone, and for "in three days" too."""
        (first_began, first_ended), (second_began, second_ended) = self._periods
        first, second = _moment(one, first_began), _moment(other, second_began)
        if first is None or second is None:
            return False
        if len(one) == len("2026-01-31") and "-" in one:
            days = {
                (datetime.fromtimestamp(ours, zone).date() - datetime.fromtimestamp(theirs, zone).date()).days
                for zone in (UTC, None)
                for ours, theirs in product(*self._periods)
            }
            return round((first - second) / _DAY) in days
        slack = 60 if len(one) == len("2026-01-31 12:00") else 1
        return first_began - second_ended - slack <= first - second <= first_ended - second_began + slack


def _moment(word: str, near: float) -> float | None:
    """A number counts as a time only within a day of the run."""
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"[\d.]+", word):
            moments = [float(word), float(word) / 1000]
            if re.fullmatch(r"\d{14}", word):
                moments.append(datetime.strptime(word + "Z", "%Y%m%d%H%M%S%z").timestamp())
            return next((moment for moment in moments if abs(moment - near) < _DAY), None)
        if not re.fullmatch(f"{_DATE}|{_HTTP_DATE}", word):
            return None
        moment = datetime.fromisoformat(word) if word[0].isdigit() else parsedate_to_datetime(word)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
