"""Takes from a stored run what a new run of today's files needs to start as that one did."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from engine.api.backend import Backend
from engine.api.sessions import CHAT_SESSION
from engine.data.values import Value
from engine.errors import UsageError
from engine.project.model.definition import Definition
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.reload import masked_start
from engine.runtime.runs.start import Start, find_operation
from engine.store.blobs.sources import source_in
from engine.store.codec import decode
from engine.store.tables.runs import read_start


class Rerun:
    def __init__(self, definition: Definition, backend: Backend, run: str) -> None:
        self._definition = definition
        self._database = backend.open(create=False)
        self._run = backend.find_run(run)
        self._masked = masked_start(self._database, self._run)
        self.id, self.step = self._run.id, self._masked.step
        self.operation = find_operation(definition, self._masked.operation)

    def arguments(self, given: Mapping[str, object], step: str | None = None) -> tuple[dict[str, Any], list[str]]:
        """For `Project.start`, and notes on what will differ from the stored run. `given` overrides its values."""
        definition, start = self._definition, self._start(given)
        declared = {name.lower() for name in definition.operations[self.operation].inputs}
        gone = [name for name in start.inputs if name.lower() not in declared]
        notes = [f'"{self.operation}" no longer has the input "{name}"' for name in gone]
        inputs, others = {name: value for name, value in start.inputs.items() if name not in gone}, {}
        for name, value in start.values.items():
            variable = definition.variables.get(name)
            if variable and variable.env and name not in start.given:
                if value != definition.values[name] and not _has(given, name):
                    notes.append(f'the variable "{name}" takes today\'s value, which is not the one that the run had')
            elif name != CHAT_SESSION:
                others[name] = value
        for name, value in (pair for amendment in start.amendments for pair in amendment["values"].items()):
            (inputs if name.lower() in declared else others)[name] = value
        # An outside caller's input did not set the variable of its name, and must not do so now.
        from_globals = not any(name.lower() in definition.global_places for name in inputs)
        places = definition.global_places.keys() - declared
        inputs |= {name: others.pop(name) for name in list(others) if name.lower() in places}
        return {
            "operation": self.operation,
            "step": step or self.step,
            "values": {name: value for name, value in inputs.items() if not _has(given, name)} | dict(given),
            "globals": {name: value for name, value in others.items() if not _has(given, name)},
            "from_globals": from_globals,
        }, notes

    def _start(self, given: Mapping[str, object]) -> Start:
        """Secrets are today's. One that the run was given has no value today, and the project's own may be wrong."""
        spellings = {name.lower(): name for name in self._definition.variables}
        overrides: dict[str, Value] = {
            spellings[key.lower()]: one for key, one in given.items() if key.lower() in spellings
        }
        for name, source in self._masked.secrets.items():
            if source["was_given"] and name.lower() in spellings and spellings[name.lower()] not in overrides:
                advice = f"give it again with --set {name}=..."
                raise UsageError(f'the run {self.id} was given the secret "{name}", which is not stored; {advice}')
        stored = read_start(self._database, self._run)[0]
        secrets = secrets_of(self._definition, overrides)
        return Start(**decode(stored, secrets, ignore_seals=True, source=source_in(self._database, secrets)))


def _has(given: Mapping[str, object], name: str) -> bool:
    return any(key.lower() == name.lower() for key in given)
