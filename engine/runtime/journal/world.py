"""What an effect is, and where it happens."""

from __future__ import annotations

from collections.abc import Callable
from hashlib import sha256
from typing import TYPE_CHECKING, Literal, NamedTuple

from engine.data.values import Value, to_json

if TYPE_CHECKING:
    from engine.project.model.steps import Step
    from engine.runtime.interpreter.frames import Frame
    from engine.store.records import Entry


class EffectKind:
    """A kind of effect, and how its requests and outcomes read in messages and in project tests.

    `reach` is "world" for what is committed before and after it runs, "store" for a change made in the journal's
    own commit, and "process" for a look at something at hand, such as the clock.
    """

    # An answer for a project test, shown when one is missing.
    example: Value = {}  # noqa: RUF012
    # False if `perform` is harmless in a project test, which then calls it.
    needs_answer = True

    def __init__(self, name: str, reach: Literal["world", "store", "process"] = "world") -> None:
        self.name = name
        self.reach = reach

    def summary(self, request: Value) -> str:
        """One line for a person, such as the method and address."""
        return self.name

    def target(self, request: Value) -> Value:
        """Where the request goes, without the data that it takes there."""
        return self.summary(request)

    def resource(self, request: Value) -> Value:
        """The service, database or file that a write changes. Writes to one may build on or undo each other."""
        return self.target(request)

    def content(self, request: Value) -> Value:
        """What the summary leaves out. Two writes with the same summary and content are the same write."""
        return request

    def as_data(self, request: Value) -> Value:
        """The whole request, without what is only a matter of how it is written."""
        return request

    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The part of a request that a project test records and compares. `prompts` asks for their wording too."""
        return request

    def to_answer(self, request: Value, outcome: Value) -> Value:
        """An outcome as a project test writes it."""
        return outcome

    def from_answer(self, request: Value, answer: Value) -> Value:
        """The outcome for an answer in a project test. Raises ValueError if the answer has the wrong shape."""
        return answer

    def from_value(self, request: Value, value: Value) -> Value:
        """The outcome for the value that a person gives to a write in doubt. Raises ValueError like `from_answer`."""
        return self.from_answer(request, value)


# How `retry` treats an effect that an earlier attempt has finished, if `repeatable` does not say it all.
OnRetry = Literal["afresh", "unchanged"]


class Effect(NamedTuple):
    kind: EffectKind
    request: Value
    # Takes the open transaction if the kind's reach is "store", and nothing otherwise.
    perform: Callable[..., Value]
    repeatable: bool
    writes: bool
    read: Callable[[Value], Value] | None
    content: Value = None
    on_retry: OnRetry | None = None

    @property
    def is_remembered(self) -> bool:
        """Whether the run has to know it again, should it ask for it a second time."""
        return self.writes and self.on_retry != "afresh"

    @property
    def whole_content(self) -> Value:
        return self.kind.content(self.request) if self.content is None else self.content

    @property
    def identity(self) -> bytes:
        return digest_of([self.kind.name, self.kind.summary(self.request), self.whole_content])


class Site(NamedTuple):
    """An effect at its place in a run."""

    effect: Effect
    frame: Frame
    step: Step
    entry: Entry
    # False inside a branch of the step, such as a tool call, whose value is not the step's.
    gives_value: bool


class AlreadyDone(Exception):
    """A World raises this for a write that a person says has happened."""

    # Otherwise its value is null, as in the tests that were recorded from a store of format 1.
    is_unknown = True


class World:
    """Where effects happen. A project test puts its answers here instead."""

    # Without people, `perform` also decides what becomes of a write that they would be asked about.
    has_people = True

    def perform(self, effect: Effect, frame: Frame, step: Step, act: Callable[[], Value]) -> Value:
        return act()


def digest_of(value: Value) -> bytes:
    """The same for two values that differ at most in the order of their keys."""
    return sha256(to_json(_with_sorted_keys(value)).encode(errors="surrogatepass")).digest()


def _with_sorted_keys(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _with_sorted_keys(value[key]) for key in sorted(value, key=str)}
    return [_with_sorted_keys(item) for item in value] if isinstance(value, list | tuple) else value
