"""The rows of the store, as objects. `migrations` says what the columns mean."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import NamedTuple

from engine.data.values import Value
from engine.store.delta import Delta

# Goes up with each release that changes the bytes of a request.
RELEASE = 5
FIRST_RELEASE = 1
UNFINISHED = ("running", "waiting", "interrupted")
RUN_STATUSES = ("success", "error", "cancelled", *UNFINISHED)
# The kinds of wait that are questions to a person, and those that are not.
QUESTIONS = ("approval", "in_doubt")
WAIT_KINDS = (*QUESTIONS, "timer", "event", "queue")
_IN_ENVIRONMENT = " [environment "


class Undo(IntEnum):
    """The column `runs.undo`."""

    NONE = 0
    # The run has begun a step with an `undo`.
    POSSIBLE = 1
    # It has been cancelled, and does nothing more but undo its steps.
    CANCELLING = 2


class Cancel(IntEnum):
    """The column `runs.cancel_requested`."""

    NO = 0
    WITH_UNDO = 1
    WITHOUT_UNDO = 2


def project_key(name: str, environment: str | None) -> str:
    """What the `project` columns hold. To the store each environment is another project, so they share nothing."""
    return f"{name}{_IN_ENVIRONMENT}{environment}]" if environment else name


def split_key(key: str) -> tuple[str, str | None]:
    """The project's name, and the environment."""
    name, found, environment = key.rpartition(_IN_ENVIRONMENT)
    return (name, environment[:-1]) if found and key.endswith("]") else (key, None)


def describe_key(key: str) -> dict[str, Value]:
    return dict(zip(("project", "environment"), split_key(key), strict=True))


class RunRecord(NamedTuple):
    number: int
    id: str
    project: str
    operation: str
    status: str
    started: float
    ended: float | None
    epoch: int
    event: str | None
    restored: int = 0
    version: str | None = None
    undo: int = 0


class Wait(NamedTuple):
    """What a run waits for. `question` says that in words, and the run is due when the wait `expires`."""

    id: str
    kind: str
    question: str
    asked: float
    expires: float | None = None
    answer: str | None = None
    answered_by: str | None = None
    reason: str | None = None
    answered: float | None = None
    value: bytes | None = None
    needs_value: int = 0
    strand: str = ""
    detail: bytes | None = None
    key: str | None = None

    @property
    def is_question(self) -> bool:
        return self.kind in QUESTIONS


def in_item_order(waits: Iterable[Wait]) -> list[Wait]:
    """Sorts by strand first, because the ids of waits from parallel branches depend on timing."""

    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)]

    return sorted(waits, key=lambda wait: (numbers(wait.strand), numbers(wait.id)))


# An encoded outcome, or a function that reads a large one from the store.
Held = bytes | Callable[[], bytes | None] | None


class EffectRecord:
    COLUMNS = (
        *("id", "strand", "slot", "entry", "kind", "fingerprint", "repeatable", "writes", "state", "question"),
        *("started", "ended", "clock", "outcome", "release"),
    )
    __slots__ = (*(name for name in COLUMNS if name != "outcome"), "held", "base", "request")

    id: int
    strand: str
    slot: int
    entry: int
    kind: str
    fingerprint: str
    repeatable: int
    writes: int
    state: str
    question: str | None
    started: float
    ended: float | None
    clock: float
    held: Held
    release: int
    base: int | None
    # None once it is stored.
    request: Delta | None

    def __init__(self, *columns: Value) -> None:
        self.id, self.strand, self.slot, self.entry, self.kind, self.fingerprint = columns[:6]
        self.repeatable, self.writes, self.state, self.question = columns[6:10]
        self.started, self.ended, self.clock, self.held = columns[10:14]
        self.release = columns[14] if len(columns) > 14 else RELEASE
        self.base = self.request = None

    @property
    def outcome(self) -> bytes | None:
        held = self.held
        return held() if callable(held) else held

    @outcome.setter
    def outcome(self, outcome: bytes | None) -> None:
        self.held = outcome

    @property
    def has_place(self) -> bool:
        """Whether a replay should find this record at its strand and slot."""
        return self.state not in ("discarded", "set_aside")


ENTRY_COLUMNS = ("id", "parent", "strand", "type", "name", "status", "started", "ended", "text")


class Entry:
    """A row of the operation log. Secrets are masked in all its parts."""

    __slots__ = (*ENTRY_COLUMNS, "detail")

    id: int
    parent: int | None
    strand: str
    type: str
    name: str
    status: str
    started: float
    ended: float | None
    text: str | None

    def __init__(self, *columns: Value, detail: dict[str, Value]) -> None:
        self.id, self.parent, self.strand, self.type, self.name = columns[:5]
        self.status, self.started, self.ended, self.text = columns[5:]
        self.detail = detail
