"""What an effect is, and where it happens."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from engine.data.values import Value
from engine.errors import Cause, StepError
from engine.project.model.steps import Step
from engine.runtime.journal.digest import digest_of
from engine.runtime.journal.strand import Strand
from engine.store.records import Entry


class EffectKind:
    """A kind of effect, and how its requests and outcomes read in messages and in project tests.

    `reach` is "world" for what is committed before and after it runs, "store" for a change made in the journal's
    own commit, "process" for a look at something at hand, such as the clock, and "wait" for the engine's own waits.
    """

    # An answer for a project test, shown when one is missing.
    example: Value = {}  # noqa: RUF012
    # False if `perform` is harmless in a project test, which then calls it.
    needs_answer = True
    # True if an evaluation really performs it, as it does a model call.
    is_evaluated = False

    def __init__(self, name: str, reach: Literal["world", "store", "process", "wait"] = "world") -> None:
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
        """The request in a form for comparing, in which formatting, as of a JSON body, makes no difference."""
        return request

    def takes_old_answer(self, request: Value) -> bool:
        """Whether the answer that a fork has kept still stands, although edited files now word the request otherwise.

        That is so for a model call, because a fork is how a prompt is changed in the middle of a conversation.
        """
        return False

    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The part of a request that a project test records and compares. `prompts` asks for their wording too."""
        return request

    def background(self, request: Value) -> dict[str, Value]:
        """Further parts of a request, which a project test compares only if its `request_has` names them."""
        return {}

    def to_answer(self, request: Value, outcome: Value) -> Value:
        """An outcome as a project test writes it."""
        return outcome

    def from_answer(self, request: Value, answer: Value) -> Value:
        """The outcome for an answer in a project test. Raises ValueError if the answer has the wrong shape."""
        return answer

    def from_value(self, request: Value, value: Value) -> Value:
        """The outcome for the value that a person gives to a write in doubt. Raises ValueError like `from_answer`."""
        return self.from_answer(request, value)


# Whether `retry` makes a finished write again: "afresh" always, "unchanged" without a question only if it is equal.
# With "kept if equal", an effect that is no write keeps its outcome as one does, and another request is just made.
OnRetry = Literal["afresh", "unchanged", "kept if equal"]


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
    prepare: Callable[[], None] | None = None

    @property
    def is_remembered(self) -> bool:
        """Whether the run keeps track of this write, to notice when a later one repeats it."""
        return self.on_retry != "afresh" if self.writes else self.on_retry == "kept if equal"

    @property
    def summary(self) -> str:
        return self.kind.summary(self.request)

    @property
    def whole_content(self) -> Value:
        return self.kind.content(self.request) if self.content is None else self.content

    @property
    def identity(self) -> bytes:
        return digest_of([self.kind.name, self.summary, self.whole_content])

    def has_data_of(self, request: Value) -> bool:
        """Whether `request` differs from this one at most in its formatting."""
        return digest_of(self.kind.as_data(request)) == digest_of(self.kind.as_data(self.request))


class Site(NamedTuple):
    """An effect, and the step that asks for it."""

    effect: Effect
    step: Step
    entry: Entry
    operation: str
    # False inside a branch of the step, such as a tool call, whose value is not the step's.
    gives_value: bool

    @property
    def is_saved(self) -> bool:
        return self.gives_value and self.step.options.save is not None


class Gap(NamedTuple):
    """The missing value of a write that a person has marked as already done. Reading it is an error."""

    write: str
    cause: Cause

    def error(self, reader: str) -> StepError:
        advice = "`studiolo resume` asks about it again; then answer with --already-done --value JSON"
        message = f"{reader} is not known, because {self.write} was marked as already done without a value. {advice}"
        error = StepError(message, retryable=False)
        error.causes = [self.cause]
        return error


class AlreadyDone(Exception):
    """A World raises this for a write that a person says has happened."""

    # If false, the write gives null and not a Gap. Tests recorded from a store of format 1 expect that.
    is_unknown = True


class World:
    """Where effects happen. A project test puts its answers here instead."""

    # If false, nobody is asked about a write in doubt, and `perform` gets it like any other effect.
    has_people = True

    def perform(self, strand: Strand, site: Site, act: Callable[[], Value]) -> Value:
        return act()
