"""Simulated runs, as engine.testing sees them: a `Setting` and `Answers` go in, and a `Trace` comes out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple, NoReturn, Protocol

from engine.data.stored import replace_stored
from engine.data.values import Value
from engine.errors import StepError
from engine.project.model.definition import Definition
from engine.runtime.interpreter.approvals import ANSWER, QUESTION
from engine.runtime.interpreter.context import CLOCK
from engine.runtime.interpreter.variables import OTHER_MODEL as OTHER_MODEL
from engine.runtime.interpreter.waits import EVENT, no_event
from engine.runtime.journal.signals import Signal
from engine.runtime.journal.strand import Strand
from engine.runtime.journal.world import AlreadyDone, Site
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.execution import Run
from engine.runtime.runs.simulation import STOPS, SimulatedWorld, run_simulated, scratch_store
from engine.runtime.runs.start import Plan, Start, from_text, plan_start
from engine.store.blobs.sources import blobs_in
from engine.store.secrets.forms import forms_of, parts_of
from engine.store.secrets.secrets import Secrets

# A strand's key, its next slot, and the checkpoints that it has passed since its last one.
Checkpoint = tuple[str, int, int]


class KnownSecrets(Protocol):
    """The part of a run's `Secrets` that reading and writing a test file needs."""

    values: dict[str, str]

    def mask(self, value: Value) -> Value: ...

    def mask_text(self, text: str) -> str: ...

    def split(self, text: str) -> Iterator[str | tuple[str, str]]: ...


def known_secrets(definition: Definition) -> KnownSecrets:
    return secrets_of(definition, {})


def typed_values(definition: Definition, operation: str, texts: Mapping[str, str]) -> dict[str, Value]:
    return from_text(definition, operation, texts)


def secret_forms(secret: str) -> dict[str, str]:
    """The ways in which a secret may be written, such as in Base64, by name."""
    return {name: text for part in parts_of(secret) or [""] for name, text in forms_of(secret, part).items()}


class Setting(NamedTuple):
    """All that a simulated run starts with. The definition holds the test's values for the variables."""

    definition: Definition
    start: Start
    secrets: Secrets
    run_id: str
    state: Mapping[str, Value]

    @property
    def plan(self) -> Plan:
        return Plan(self.definition, self.start, self.secrets)

    def anew(self, seed: str) -> Setting:
        """For another run, which may work beside this one."""
        return self._replace(start=self.start._replace(seed=seed), secrets=self.plan.for_another_replay().secrets)

    @classmethod
    def planned(
        cls,
        definition: Definition,
        operation: str,
        inputs: Mapping[str, Value],
        *,
        globals: Mapping[str, Value],
        seed: str,
        run_id: str,
        step: str | None = None,
    ) -> Setting:
        """With an empty state. Raises UsageError if the inputs are wrong."""
        start, secrets = plan_start(definition, operation, inputs, from_globals=True, extra_globals=globals, step=step)
        return cls(definition, start._replace(seed=seed), secrets, run_id, {})


class Trace(NamedTuple):
    """What a simulated run did. `calls` has each operation that started, with its inputs."""

    run: Run
    calls: list[tuple[str, dict[str, Value]]]
    messages: list[str]
    state: dict[str, Value]
    # The details of the rows for rounds and tool calls, each with the time at which it began.
    sections: list[tuple[dict[str, Value], float]]


class Abandoned(Signal):
    """The run has left the path that its answers describe. As a signal, it passes all handlers of the project."""


class Request:
    """An effect that wants an answer. The methods are the answers that are neither a value nor a StepError."""

    def __init__(self, strand: Strand, site: Site, act: Callable[[], Value]) -> None:
        self.effect, self.step, self.operation = site.effect, site.step, site.operation
        self.is_approval = site.effect.kind is ANSWER
        self.is_event = site.effect.kind is EVENT
        self._act = act
        self.place = (strand.key, strand.slot - 1)
        self._strand = strand

    def perform(self) -> Value:
        """Really do it."""
        return self._act()

    def stop_run(self, status: str) -> NoReturn:
        raise STOPS[status]

    def wait(self) -> Value:
        """For an approval or an event without an answer. The run may have sent that event itself."""
        return self._act() if self.is_event else self.stop_run("waiting")

    def skip_as_done(self, *, is_unknown: bool) -> NoReturn:
        """As if a person had said that the write has happened. Its value is null, or not known."""
        done = AlreadyDone()
        done.is_unknown = is_unknown
        raise done

    def time_out(self) -> NoReturn:
        effect, strand = self.effect, self._strand
        if self.is_event:
            raise no_event(effect.request) if effect.request["timeout"] else ValueError('needs a "timeout" in the step')
        strand.set_clock(strand.clock() + strand.seconds_left())
        unknown = "" if effect.repeatable else ", so its outcome is unknown"
        message = f"{effect.kind.summary(effect.request)} {strand.timed_out()}{unknown}"
        raise StepError(message, outcome_unknown=not effect.repeatable, kind="timeout")


class Answers(SimulatedWorld):
    """Gives the outcome of each effect. A subclass says where the answers come from."""

    def __init__(self, now: datetime | list[datetime]) -> None:
        """A list has the time for each look at the clock."""
        self._coming = now[::-1] if isinstance(now, list) else []
        self.now = now[0] if isinstance(now, list) else now
        # Copies the files of an answer into the run's store, where a retry looks for them.
        self.adopt: Callable[[Value], Value] = lambda value: value

    @abstractmethod
    def answer(self, request: Request) -> Value:
        """For an effect that must not happen."""

    @abstractmethod
    def amend(self, request: Request, value: Value, error: StepError | None) -> Value:
        """For a harmless effect, which has just been performed with this outcome."""

    def look_at_clock(self, request: Request) -> datetime:
        if self._coming:
            self.now = self._coming.pop()
        return self.now

    def perform(self, strand: Strand, site: Site, act: Callable[[], Value]) -> Value:
        request, kind = Request(strand, site, act), site.effect.kind
        if kind is QUESTION:
            return act()
        if kind is CLOCK:
            return self.look_at_clock(request)
        if kind is EVENT:
            return self._event(request)
        if kind is ANSWER or (kind.reach == "world" and kind.needs_answer):
            return replace_stored(self.answer(request), self.adopt)
        try:
            value, error = act(), None
        except StepError as failure:
            value, error = None, failure
        return self.amend(request, value, error)

    def _event(self, request: Request) -> Value:
        try:
            return replace_stored(self.answer(request), self.adopt)
        except StepError as error:
            if error.kind == "timeout":
                self.now += timedelta(seconds=request.effect.request["timeout"] or 0)
            raise


def simulations(first: Setting) -> Callable[[Setting, Answers], Trace]:
    """Gives a function like `simulate`. Each of its runs finds the state and the sessions that the last one left."""
    database = scratch_store(first.plan, first.run_id, first.state)

    def simulate_next(setting: Setting, answers: Answers) -> Trace:
        answers.adopt = lambda value: blobs_in(database, setting.secrets, setting.definition.limits).adopted(value)
        run, notes, state = run_simulated(setting.plan, setting.run_id, database, answers)
        return Trace(run, notes.calls, notes.messages, state, [(row.detail, row.started) for row in notes.sections])

    return simulate_next


def simulate(setting: Setting, answers: Answers) -> Trace:
    return simulations(setting)(setting, answers)
