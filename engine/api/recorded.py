"""A stored run with stand-ins for its secrets and tokens, as the answers of a simulated run.

Unlike `replay`, this finds an answer by its place and kind alone, because a request that is computed from a stand-in,
such as a signature, differs from the stored one.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import NoReturn

from engine.api.last import find_last
from engine.api.simulation import Abandoned, Answers, Checkpoint, Request, Setting
from engine.api.store import Store, backend_of
from engine.data.stored import Source, shown
from engine.data.values import Value, from_json, to_json
from engine.errors import UsageError
from engine.project.credentials import credentials_of
from engine.project.loader import load_definition
from engine.project.model.definition import Definition
from engine.runtime.journal.clock import CHECKPOINTS_PAST_THE_END
from engine.runtime.journal.journal import TIMEOUT
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.homes import home_of
from engine.runtime.runs.start import Start
from engine.store.blobs.sources import source_in
from engine.store.codec import decode, listed_tokens
from engine.store.database import Database
from engine.store.records import EffectRecord, split_key
from engine.store.secrets.forms import form_of
from engine.store.secrets.secrets import MASK, Secrets
from engine.store.secrets.tokens import Tokens
from engine.store.tables import runs


class RecordedRun:
    """`definition` is the project as the run had it, and `start` has what the run began with."""

    def __init__(
        self, store: Store, name: str, today: Definition, stand_in: Callable[[str, str | None, Iterable[str]], str]
    ) -> None:
        """`stand_in` makes up a secret from its name, its environment variable and the project's texts."""
        database = self._database = backend_of(store).database
        if name == "last":
            run = find_last(database, Path(home_of(today).path), backend_of(store).environment, to_change=False)
        else:
            run = runs.find_run(database, name)
        if (project := split_key(run.project)[0]) != today.name:
            raise UsageError(f'the run {run.id} belongs to the project "{project}", not to "{today.name}"')
        if run.status == "running":
            raise UsageError(f"the run {run.id} is still running; try again when it waits or has ended")
        self._run, self.id, self.status = run, run.id, run.status
        self.effects = runs.read_effects(database, run)
        stored, snapshot = runs.read_start(database, run)
        masked, texts = Start(**decode(stored)), decode(snapshot.files).values()
        secrets = Secrets({name: stand_in(name, source["env"], texts) for name, source in masked.secrets.items()})
        self._stand_ins = secrets.values
        texts_with_stand_ins = decode(snapshot.files, secrets, ignore_seals=True)
        here = masked._replace(folder=str(today.files.folder))
        self.definition = load_definition(here.files(texts_with_stand_ins), environ={})
        self.definition.name = project
        # A test runs in any environment, so it has to give the variables that the run's environment has changed.
        self.varying = {
            one.prefix + name
            for one in self.definition.with_includes()
            for names in one.environments.values()
            for name in names
        }
        start = Start(**decode(stored, secrets, ignore_seals=True, source=_source(database, secrets)))
        tokens = self._tokens = _TokenStandIns(self._find_tokens(start))
        amendments = [one | {"values": tokens.replace(one["values"])} for one in start.amendments]
        inputs, values = tokens.replace(start.inputs), tokens.replace(start.values)
        self.start = start._replace(inputs=inputs, values=values, amendments=amendments)

    def _find_tokens(self, start: Start) -> Tokens:
        """A journal of format 1 does not list its tokens, so they are looked for as a run would."""
        credentials = credentials_of(self.definition)
        plain = {*credentials.variables, *credentials.addresses} - start.secrets.keys()
        found = secrets_of(self.definition, {}, but=plain, also=self._stand_ins)
        start.variables(self.definition, found)
        for effect in self.effects:
            for token in listed_tokens(bytes(effect.outcome or b"")):
                found.learn(token)
            found.receive(decode(effect.outcome or b"{}"))
        return found.tokens

    def undeclared_secrets(self) -> dict[str, Value]:
        """Stand-ins for the variables that only their use makes secrets. A test would else take their real defaults."""
        values = {}
        for name, variable in self.definition.variables.items():
            if (source := self.start.secrets.get(name)) and not variable.secret:
                text, default = "" if source["was_empty"] else self._stand_ins[name], variable.default_value
                has_members = isinstance(default, dict | list)
                values[name] = from_json(to_json(default).replace(MASK, text)) if has_members else text
        return values

    def setting(self, definition: Definition) -> Setting:
        """The run's start on `definition`, which has the values for all that the project declares."""
        declared = self.definition.globals | self.definition.values
        undeclared = {name: value for name, value in self.start.values.items() if name not in declared}
        start = self.start._replace(values=undeclared, not_in_environment=[])
        return Setting(definition, start, secrets_of(definition, {}), self.id, {})

    def outcome_of(self, effect: EffectRecord, setting: Setting) -> dict[str, Value]:
        secrets = Secrets(self._stand_ins | setting.secrets.values)
        source = _source(self._database, secrets)
        return self._tokens.replace(decode(effect.outcome or b"{}", secrets, ignore_seals=True, source=source))  # type: ignore[no-any-return]

    def ending(self) -> dict[str, Value]:
        """The stored `result` and `error`, if the run has ended."""
        has_ended = self.status in ("success", "error")
        return runs.read_outcome(self._database, self._run, source_in(self._database)) if has_ended else {}


class RecordedAnswers(Answers):
    """Looks up what the journal holds for a request or a checkpoint. A subclass answers with that."""

    def __init__(self, run: RecordedRun, setting: Setting, now: datetime) -> None:
        super().__init__(now)
        # The first step at which the simulated run did something that the stored one did not.
        self.strayed: str | None = None
        self.status = run.status
        self._run, self._setting = run, setting
        self._was_stopped = run.status in ("cancelled", "interrupted")
        self._records = {(row.strand, row.slot): row for row in run.effects if row.has_place and not _is_kept(row)}
        self._timeouts = {
            at: run.outcome_of(row, setting)["value"] for at, row in self._records.items() if row.kind == TIMEOUT
        }

    @property
    def unreached(self) -> int:
        """How many effects of the stored run the simulated one has not come to."""
        return len(self._records)

    def take_outcome(self, request: Request) -> dict[str, Value] | None:
        """None if the stored run did not get to the end of this effect."""
        record = self._records.pop(request.place, None)
        if record and record.kind != request.effect.kind.name:
            self._stray(request)
        is_open = (record is None and request.is_approval) or (record and record.state == "started")
        if record and not is_open:
            return self._run.outcome_of(record, self._setting)
        if not self._was_stopped and not (is_open and self.status == "waiting"):
            self._stray(request)
        return None

    def _stray(self, request: Request) -> NoReturn:
        self.strayed = self.strayed or f'the step "{request.step.name}" ({request.step.position})'
        raise Abandoned

    def stop_after(self, at: Checkpoint) -> dict[str, Value] | None:
        """The fields of the time limit that the stored run reached at the next checkpoint, if it did."""
        place, ticks = at[:2], at[2]
        if self._was_stopped and ticks >= CHECKPOINTS_PAST_THE_END and place not in self._records:
            return {"stop": self.status}
        coming = self._timeouts.get(place)
        if coming is None or coming["ticks"] > ticks + 1:
            return None
        return {key: value for key, value in coming.items() if key != "ticks"}

    def pass_stop(self, at: Checkpoint) -> None:
        self._timeouts.pop(at[:2], None)

    def has_time_limits(self) -> bool:
        return bool(self._timeouts)


def _is_kept(record: EffectRecord) -> bool:
    """Whether it only copies the outcome of an earlier attempt. A simulated `retry` does that too, without asking."""
    return not record.writes and bool(decode(record.outcome or b"{}").get("is_kept"))


def _source(database: Database, stand_ins: Secrets) -> Source:
    stand_ins.stand_ins = stand_ins.values
    return source_in(database, stand_ins)


class _TokenStandIns:
    """Puts a made-up token in place of each real one, the same one wherever it occurs."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._given: dict[str, str] = {}

    def replace(self, value: Value, key: str = "") -> Value:
        if not self._tokens.longest:
            return value
        if isinstance(value, dict):
            return {self.replace(name): self.replace(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.replace(item) for item in value]
        if isinstance(value, bytes):
            return self.replace(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if not isinstance(value, str):
            return value
        pieces, done = [], 0
        for start, end, token, form in sorted(self._tokens.find(value, None, key), key=lambda one: (one[0], -one[1])):
            if start >= done:
                pieces += [value[done:start], form_of(self._stand_in(token), form)]
            done = max(done, end)
        return "".join([*pieces, value[done:]]) if pieces else value

    def _stand_in(self, token: str) -> str:
        # The token of a cookie with a short value includes the cookie's name, which has to stay.
        cookie = re.match(r'[\w.-]{1,32}="?(?=[^=]{1,15}$)', token)
        return self._given.setdefault(token, f"{cookie[0] if cookie else ''}stand-in-{len(self._given) + 1}-token")


def without_tokens(value: Value) -> Value:
    """Masks real tokens, which a result of format 1 may hold, and stand-ins for them, so that the two compare equal."""
    secrets = Secrets({})
    secrets.receive(value)
    for token in re.findall(r"stand-in-[0-9]+-token", to_json(shown(value))):
        secrets.learn(token)
    return secrets.mask(value)
