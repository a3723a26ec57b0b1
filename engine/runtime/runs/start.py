"""What a run starts with. All of it but the secrets is stored, so that a replay starts the same way."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from engine.data.absent import with_nulls
from engine.data.stored import File
from engine.data.values import Value, as_text, from_json, json_or_text, to_value
from engine.errors import InputError, UsageError, suggest
from engine.project.credentials import credentials_of
from engine.project.loading.facts import Node
from engine.project.model.definition import Definition
from engine.project.model.inputs import bind_inputs
from engine.project.model.project_file import FORMAT
from engine.project.model.variables import Unset, like, value_of
from engine.project.source.files import ProjectFiles
from engine.runtime.interpreter.variables import Variables, learn_used
from engine.runtime.journal.strand import Amendment
from engine.runtime.runs.credentials import secrets_of
from engine.store.codec import dump, encode, tagged
from engine.store.secrets.places import START
from engine.store.secrets.secrets import Secrets
from engine.store.tables.runs import Snapshot

_LATE_SECRETS = re.compile(rb',"late_secrets":\[[^\]]*\](?=\}$)')


class SecretSource(TypedDict):
    env: str | None
    # The caller gave the value, in place of the one that the project has.
    was_given: bool
    was_empty: bool
    # The variable's value is not text, so the secret is its JSON.
    is_data: NotRequired[bool]
    # The environment gave a value other than the default, so the default must not stand in for it later.
    overrides_default: NotRequired[bool]
    # It is from `serve --set`, so a server may give it again.
    is_from_server: NotRequired[bool]


class Start(NamedTuple):
    format: int
    folder: str
    main: str
    operation: str
    inputs: dict[str, Value]
    # The plain variables and globals whose values the project's files alone do not give.
    values: dict[str, Value]
    # The plain variables that the environment gave nothing for. They stay so, whatever a later owner's has.
    not_in_environment: list[str]
    # The secrets that had a value, and so need one again.
    secrets: dict[str, SecretSource]
    seed: str
    amendments: Sequence[Amendment] = ()
    # The one step of the operation that runs, if not all do.
    step: str | None = None
    # The variables in `values` that have an `env`, and that the caller gave in its place.
    given: Sequence[str] = ()
    environment: str | None = None
    # The secrets that it began without, and that a later owner has had, as a worker does. It is stored last.
    late_secrets: Sequence[str] = ()

    def all_values(self, definition: Definition, secrets: Secrets) -> dict[str, Value]:
        """Of the variables and globals, with those of included projects."""
        fallbacks = {name: value for name, value in _fallbacks(definition).items() if name in self.not_in_environment}
        own = {name: self.typed(name, text) for name, text in secrets.values.items() if name in definition.variables}
        return definition.globals | definition.values | fallbacks | self.values | own

    def variables(self, definition: Definition, secrets: Secrets) -> Variables:
        values = self.all_values(definition, secrets)
        for name in definition.included_variables:
            del values[name]
        self.show_data_to(secrets)
        if paths := credentials_of(definition).all_paths:
            learn_used(paths, Variables.starting_with(values | self.inputs), None, secrets, START)
        return Variables.starting_with(values)

    def files(self, snapshot: dict[str, str]) -> ProjectFiles:
        return ProjectFiles(Path(self.folder), self.main, self.environment, snapshot=snapshot)

    def todays_files(self) -> ProjectFiles:
        return ProjectFiles.find(Path(self.folder, self.main), self.environment)

    def typed(self, name: str, text: str) -> Value:
        """The value of the secret variable `name`, from its text."""
        try:
            return from_json(text) if name in self.secrets and self.secrets[name].get("is_data") else text
        except ValueError:
            return text

    def show_data_to(self, secrets: Secrets) -> None:
        """Lets `secrets` search the start's data for tokens. An input that took a secret's value is no data."""
        own = {(name.lower(), text) for name, text in secrets.values.items()}
        for values in filter(None, (self.values, self.inputs, *(one["values"] for one in self.amendments))):
            secrets.receive({k: v for k, v in values.items() if not isinstance(v, str) or (k.lower(), v) not in own})

    def stored(self, secrets: Secrets) -> bytes:
        """Only the data is searched for secrets. The folder's name, for one, must be read without them."""
        fields = {name: one for name, one in self._asdict().items() if one or name not in self._field_defaults}
        inputs, values = (encode(fields.pop(name), secrets, sealed=True) for name in ("inputs", "values"))
        if amendments := self.amendments:
            fields["amendments"] = [one | {"values": tagged(one["values"], secrets, sealed=True)} for one in amendments]
        return b'{"inputs":%s,"values":%s,%s' % (inputs, values, dump(fields)[1:])

    def with_late_secrets(self, stored: bytes) -> bytes:
        """The rest stays byte for byte: a reference to a late secret would make every further owner need that."""
        return _LATE_SECRETS.sub(b"", stored)[:-1] + b',"late_secrets":%s}' % dump(self.late_secrets)

    def detached(
        self, definition: Definition, operation: str, inputs: dict[str, Value], amended: Sequence[Mapping[str, Value]]
    ) -> Start:
        """For a run that this one starts. It has the same variables and secrets, and none of the globals."""
        values = {name: value for part in (self.values, *amended) for name, value in part.items()}
        values = {name: value for name, value in values.items() if name in definition.variables}
        own = self._replace(operation=operation, inputs=inputs, values=values, seed=os.urandom(16).hex())
        return own._replace(amendments=(), step=None, late_secrets=())

    def completed(self, definition: Definition) -> Start:
        """With today's environment for the variables that are new or have had no value. The others stay."""
        values, absent = dict(self.values), []
        for name, fallback in _fallbacks(definition).items():
            if name in values or name in self.secrets:
                continue
            is_kept = name in self.not_in_environment and not isinstance(fallback, Unset)
            if is_kept or definition.values[name] == fallback:
                absent.append(name)
            else:
                values[name] = definition.values[name]
        return self._replace(values=values, not_in_environment=absent)


class Plan(NamedTuple):
    """All that a new or a reloaded run needs to work."""

    definition: Definition
    start: Start
    secrets: Secrets
    # Set if these files are to replace those that the run has stored.
    new_snapshot: Snapshot | None = None

    def noting_late_secrets(self) -> Plan:
        late = (self.secrets.values.keys() & self.definition.variables.keys()) - self.start.secrets.keys()
        return self._replace(start=self.start._replace(late_secrets=sorted({*self.start.late_secrets, *late})))

    def for_another_replay(self) -> Plan:
        """With secrets that have not yet learned of the run's tokens, as a replay expects."""
        secrets = Secrets(self.secrets.values, self.secrets.usage)
        secrets.stand_ins = self.secrets.stand_ins
        for literal in credentials_of(self.definition).literals.values():
            secrets.learn(literal.text)
        return self._replace(secrets=secrets)


def _fallbacks(definition: Definition) -> dict[str, Value]:
    """For each plain variable with an `env`, the value that it has in an empty environment."""
    files = definition.files
    return {
        name: value_of(name, variable, {}, files.texts.get(variable.file or ""), files.dotenv)
        for name, variable in definition.variables.items()
        if variable.env and not variable.secret
    }


def sources_of(definition: Definition, secrets: Secrets, given: Mapping[str, Value]) -> dict[str, SecretSource]:
    """Where each secret came from. Those that are members of a variable are left out, as they follow from it."""
    values, literals, sources = definition.values | dict(given), credentials_of(definition).literals, {}
    for name, text in secrets.values.items():
        if variable := definition.variables.get(name):
            own = definition.values[name]
            was_given = isinstance(own, Unset) or text != as_text(own)
            source = sources[name] = SecretSource(env=variable.env, was_given=was_given, was_empty=not text)
            if not variable.secret and not isinstance(values[name], str):
                source["is_data"] = True
            if variable.has_default and own != variable.default_value:
                source["overrides_default"] = True
            if name in definition.given and text == as_text(definition.given[name]):
                source["is_from_server"] = True
        elif name in literals:
            sources[name] = SecretSource(env=None, was_given=False, was_empty=False)
    return sources


def find_operation(definition: Definition, name: str | None) -> str:
    if name is None:
        return next(iter(definition.operations))
    if name not in definition.operations:
        raise UsageError(f'the project has no operation "{name}"{suggest(name, definition.operations)}')
    return name


def from_text(definition: Definition, operation: str | None, texts: Mapping[str, str]) -> dict[str, Value]:
    """Text from a command line, converted to the declared types. That of an undeclared name may be JSON."""
    own = definition.operations[operation].inputs if operation else {}
    inputs = {name.lower(): declared for name, declared in own.items()}
    examples = {name: variable.default_value for name, variable in definition.variables.items()} | definition.globals
    examples = {name.lower(): example for name, example in examples.items()}
    values = {}
    for name, text in texts.items():
        try:
            if declared := inputs.get(name.lower()):
                values[name] = declared.from_text(text)
            else:
                values[name] = like(examples[name.lower()], text) if name.lower() in examples else json_or_text(text)
        except ValueError as error:
            place = definition.global_places[name.lower()]
            raise UsageError(f'the value for "{name}" {error} ({place})') from None
    return values


def plan_start(
    definition: Definition,
    operation: str,
    given: Mapping[str, object],
    *,
    from_globals: bool,
    extra_globals: Mapping[str, Value],
    step: str | None = None,
    as_file: Callable[[object], File] | None = None,
) -> tuple[Start, Secrets]:
    """Sort the given values into inputs and overrides, and check them. Raises UsageError.

    A `step` that runs alone takes any global, and need not be given the inputs that only other steps use.
    """
    declared, extra_globals = definition.operations[operation].inputs, dict(extra_globals)
    if step is not None:
        from engine.project.model.step_names import find_step

        find_step(definition, operation, step)
    spellings = {name.lower(): name for name in (*definition.globals, *definition.variables)}
    input_names = {name.lower() for name in declared}
    inputs, overrides = {}, dict(definition.given)
    for name, raw in given.items():
        try:
            value = to_value(raw, as_file)
        except ValueError as error:
            raise InputError(f'the value for "{name}" cannot be used: {error}', [f"{name}: {error}"], [name]) from None
        if name.lower() in input_names:
            inputs[name] = value
        if name.lower() in spellings and (from_globals or name.lower() not in input_names):
            overrides[spellings[name.lower()]] = value
        elif name.lower() not in input_names and step is not None:
            extra_globals[name] = value
        elif name.lower() not in input_names:
            hint = suggest(name, [*declared, *spellings.values()]) or '; declare it under its "inputs"'
            raise UsageError(f'"{name}" is no input of "{operation}", no variable and no declared global{hint}')
    secrets = secrets_of(definition, overrides)
    values = {name: value for name, value in (overrides | extra_globals).items() if name not in secrets.values}
    sources = sources_of(definition, secrets, overrides)
    files, seed = definition.files, os.urandom(16).hex()
    chosen = [name for name, variable in definition.variables.items() if variable.env and name in values]
    start = Start(FORMAT, str(files.folder), files.main, operation, {}, values, [], sources, seed, (), step, chosen)
    start = start._replace(environment=definition.environment).completed(definition)
    start._replace(inputs=inputs).show_data_to(secrets)
    fallback = start.variables(definition, secrets).keep if from_globals and len(inputs) < len(declared) else None
    named = {name.lower() for name in inputs}
    inputs, faults = bind_inputs(declared, inputs, fallback)
    if faults := [one for one in faults if step is None or one.input_name.lower() in named]:
        names, faults = [fault.input_name for fault in faults], secrets.mask(faults)
        place = definition.nodes[Node("operation", operation)]
        raise InputError(f'the inputs of "{operation}" ({place}) are wrong: {"; ".join(faults)}', faults, names)
    # An input that was not given is left out, so that the run can tell it from a null that was.
    inputs = {name: value for name, value in with_nulls(inputs).items() if value is not None or name.lower() in named}
    # So is a default such as 2.10, as the store would not keep how it is written.
    stored = {
        name: to_value(value)
        for name, value in inputs.items()
        if not (hasattr(value, "written") and value is declared[name].default)
    }
    return start._replace(inputs=stored), secrets
