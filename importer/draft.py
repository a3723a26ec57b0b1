"""The project as it is being put together, and all that a person has to be told about it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from importer.export import Entity, Export
from importer.names import Names, identifier, words_of

Json = dict[str, Any]


@dataclass
class Part:
    """An operation or a script. It needs work if it has `problems`, or `always` runs a part that does."""

    name: str
    problems: list[str] = field(default_factory=list)
    always: list[str] = field(default_factory=list)
    # The ids of all that its scripts refer to, and of the targets among them that they write.
    mentions: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    # As the project will have it.
    body: Any = None
    file: str = "project.yaml"

    def fail(self, reason: str) -> str:
        """Notes the problem, and gives a script that fails with it."""
        if reason not in self.problems:
            self.problems.append(reason)
        # `check` would find fault with a placeholder that the reason quotes.
        plain = reason.translate(str.maketrans("{}[]<>", "()()()"))
        return f"RaiseError({quoted(f'Not imported: {plain}. See IMPORT.md')})"


class Draft:
    def __init__(self, export: Export) -> None:
        self.export = export
        self.variables: dict[str, Json] = {}
        self.folders: list[str] = []
        self.connections: dict[str, Json] = {}
        # By the ids of their entities. An operation that the importer adds has a key of its own.
        self.operations: dict[str, Part] = {}
        self.scripts: dict[str, Part] = {}
        # Further files, and for a script among them the part that it belongs to.
        self.files: dict[str, str] = {}
        self.owners: dict[str, Part] = {}
        # What was assumed or left out, each with what that concerns.
        self.notes: dict[str, dict[str, None]] = defaultdict(dict)
        self.used: set[str] = set()
        # The files that keep what no operation has.
        self.unused: dict[str, str] = {}
        # The globals that something reads or sets, by their names in lower case.
        self.reads: dict[str, str] = {}
        self.sets: set[str] = set()
        # Each credential that the export has as plain text, with the variable that takes its place.
        self.known_secrets: dict[str, str] = {}
        self.operation_names, self.connection_names = Names("{} ({})"), Names("{} ({})")
        self.global_names = Names("{}_{}", ("source", "error", "item", "true", "false", "none", "null", "range"))
        self._env_names = Names("{}_{}")
        self._namesakes = Counter(one.name.casefold() for one in export.entities if one.location)
        self._file_names = Names("{}-{}")
        self._own_globals: dict[str, str] = {}
        self._names: dict[str, str] = {}
        script_names = Names("{} ({})")
        for kind, names in (("Operation", self.operation_names), ("Script", script_names)):
            for entity in export.of(kind):
                self._names[entity.id] = names.new(fit_for_tag(entity.name))
        for entity in export.entities:
            for name in re.findall(r"(?<![\w?])\$([\w.]+)", " ".join(entity.element.itertext())):
                self.global_names.keep(name)
                self.global_names.keep(name.partition(".")[0])

    @cached_property
    def sql_names(self) -> list[str]:
        """What may be the names of tables and columns: those in quotes anywhere, and those of relations and filters."""
        names = []
        for entity in self.export.entities:
            names += re.findall(r'(?<=\.)"([^"\n]{1,128})"', " ".join(entity.element.itertext()))
            for element in entity.element.iter("Relation", "Entry"):
                names += filter(None, map(element.get, ("parentField", "childField", "column")))
        return list(dict.fromkeys(names))

    def name_of(self, entity: Entity) -> str:
        """Of an operation or a script."""
        return self._names[entity.id]

    def note(self, subject: object, text: str) -> None:
        self.notes[text][str(subject)] = None

    def declare(self, name: str, about: str, *, secret: bool = False, default: object = None) -> str:
        """A variable that is read from the environment. Without a `default`, a person has to fill it in."""
        words = identifier(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
        # A single word, such as PATH or DEBUG, may well be set already.
        env = self._env_names.new((words if "_" in words else f"project_{words}").upper())
        keys: Json = {"env": env, "secret": secret or None, "default": default, "description": about or None}
        self.variables[name] = {key: value for key, value in keys.items() if value is not None}
        self.global_names.keep(name)
        self.sets.add(name.lower())
        return name

    def new_variable(self, wanted: str, about: str, *, secret: bool = False, default: object = None) -> str:
        name = self.global_names.new(identifier(wanted))
        return self.declare(name, about[:1].upper() + about[1:], secret=secret, default=default)

    def variable_of(self, entity: Entity, what: str, *, secret: bool = False, default: object = None) -> str:
        """A new one for a setting of the entity, as a template."""
        kind = entity.kind if entity.location and self._namesakes[entity.name.casefold()] > 1 else ""
        wanted = f"{words_of(entity.name, ' ')[:40]} {kind} {what.partition(',')[0]}"
        about = f"The {what.partition(',')[0]} of {entity}" + "".join(what.partition(",")[1:])
        return f"{{{{ {self.new_variable(wanted, about, secret=secret, default=default)} }}}}"

    def own_global(self, wanted: str) -> str:
        """The name of a global that the importer's own steps use, which no script of the export has."""
        if wanted not in self._own_globals:
            self._own_globals[wanted] = self.global_names.new(wanted)
        return self._own_globals[wanted]

    def add_file(self, folder: str, name: str, suffix: str, text: str) -> str:
        path = self._file_names.new(f"{folder}/{words_of(name, '-')}") + suffix
        self.files[path] = text.rstrip("\n") + "\n"
        return path


def fit_for_tag(name: str) -> str:
    """A key that starts with "x-" is no operation, and a name must not end the <TAG> that it stands in."""
    return re.sub(r"^x-", "X-", re.sub(r"(?i)<(/?TAG)>", r"(\1)", name))[:200].strip()


def quoted(text: str) -> str:
    """As text in a script."""
    escapes = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
    quote = "'" if '"' in text and "'" not in text else '"'
    return quote + "".join(escapes.get(one, "\\" * (one == quote) + one) for one in text) + quote
