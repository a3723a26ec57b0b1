"""Finds what a project uses as credentials, by the names of the settings that it gives them to."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import BaseModel

from engine.data.values import Value, as_text
from engine.project.model.definition import Definition, Included
from engine.project.templates.template import Template

Path = tuple[str, ...]

# The patterns are compiled on first use, as most projects need few of them.
# The first three match a name in lower case, with "_" between its words.
_CERTAIN = (
    r"(^|_)(authorization|bearer|pass(word|wd|phrase)|pwd|secret|apikey|(access|refresh|id|api|auth|bot)_?token"
    r"|(api|access|secret|private|subscription|auth|license)_key)$"
)
_LIKELY = r"(^|_)(token|key|auth|cookie|jwt|pat|pass|pw|credentials?|session)$"
_HARMLESS = (
    r"(page|next|continuation|cursor|sync|idempotency|partition|routing|cache|sort|row|project|issue|space|public"
    r"|object|primary|request|host)_(token|key)$"
)
_MARKUP = r"(?s)\{\{.*?\}\}|\{%.*?%\}"
_QUOTED = r"""\[\s*["'](\w+)["']\s*\]|"[^"]*"|'[^']*'|\|\s*\w+"""
# An index or a condition only chooses among credentials, so the names in it are not credentials.
_INDEX = r"(?<=[\w\]])\[[^\]]*\]"
_CONDITION = r"(?s)\b(?:el)?if\b.*?(?:\belse\b|[%}]\})"
_NAME = r"(?<![\w.])[A-Za-z_]\w*(?:\.[A-Za-z_]\w*\b(?!\())*"
_PIECE = r"(?:\{\{.*?\}\}|[^\s%s])"
_IN_ADDRESS = rf"(://{_PIECE % '/:@'}*:)({_PIECE % '/'}+)@|((?:^--?|[?&; ]-*)([\w-]+)=)({_PIECE % '&;#'}+)"
_SCHEME = r"(?i:bearer|basic|token|bot|apikey) +"
_ASSIGNMENT = r"\$([\w.]+)\s*=(?!=)([^;\n]*)"


class Literal(NamedTuple):
    """A credential written in the project. It follows the text `before`, or is the whole value at the path `keys`."""

    text: str
    before: str
    keys: Path


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", name).lower()


def is_certain(name: str) -> bool:
    return bool(re.search(_CERTAIN, _words(name)))


def is_likely(name: str) -> bool:
    return is_certain(name) or bool(re.search(_LIKELY, _words(name)) and not re.search(_HARMLESS, _words(name)))


def _is_vague(name: str) -> bool:
    return is_likely(name) and not is_certain(name) and bool(re.search(r"_key$|(^|_)session$", _words(name)))


def _in_address(address: str) -> Iterable[re.Match[str]]:
    """Each password (groups 1 and 2) and each named value (groups 3 to 5)."""
    return re.finditer(_IN_ADDRESS, address) if "@" in address or "=" in address else ()


def holds_credential(address: str) -> bool:
    return any(not found[4] or is_likely(found[4]) for found in _in_address(address))


def _paths_in(text: str) -> list[Path]:
    if not (markup := re.findall(_MARKUP, text)):
        return []
    code = re.sub(_QUOTED, lambda found: f".{found[1]}" if found[1] else " ", " ".join(markup))
    names = re.findall(_NAME, re.sub(_CONDITION, " ", re.sub(_INDEX, "", code)))
    return [tuple(name.split(".")) for name in names if name not in ("if", "else", "endif", "or", "and", "not")]


class Credentials:
    def __init__(self, definition: Definition) -> None:
        # The variables that are used as credentials, each with the paths of the members that are.
        self.variables: dict[str, set[Path]] = {}
        # The variables used in addresses. They are credentials if their value holds one.
        self.addresses: set[str] = set()
        self.literals: dict[str, Literal] = {}
        # The dotted names that each template reads as credentials, by the template's id.
        self.paths: dict[int, list[Path]] = {}
        self.all_paths: set[Path] = set()
        self._definition = definition
        self._declared = {name.lower(): name for name in (*definition.variables, *definition.globals)}
        self._owner, self._template = "", 0
        for self._owner, connection in definition.connections.items():
            self._walk(connection.settings, (), guarded=True)
        for self._owner, operation in definition.operations.items():
            for auth in (offer.auth for offer in (operation.api, operation.chat) if offer and offer.auth):
                self._template = 0
                self._credential(auth.key.written, ("slack", "hmac", "bearer", "secret", "auth"))
        for step in definition.steps:
            if getattr(step.settings, "connection", None) or getattr(step.settings, "url", None):
                self._owner = step.owner.name if step.owner else ""
                self._walk(step.settings, (), guarded=False)
            self._template = 0
            for key, written in _given(getattr(step.settings, "with_", None)):
                if is_certain(key) and isinstance(written, str):
                    self._credential(written, (key,), literal=False)
        for self._owner, included in definition.includes.items():
            self._include(included)
        self._template = 0
        self._follow_copies()

    @property
    def member_names(self) -> set[str]:
        """The member names under which a run's data holds credentials."""
        own = {path[-1] for path in self.all_paths if is_likely(path[-1]) and path[-1].lower() != "key"}
        return own.union(*(credentials_of(one.definition).member_names for one in self._definition.includes.values()))

    def _include(self, included: Included) -> None:
        """What an included project uses as a credential is one here too, and so is what gives it its value."""
        inner, prefix = credentials_of(included.definition), f"{self._owner}."
        self.paths |= {template: [*paths] for template, paths in inner.paths.items()}
        self.literals |= {prefix + name: literal for name, literal in inner.literals.items()}
        self.variables |= {prefix + name: members for name, members in inner.variables.items()}
        self.addresses |= {prefix + name for name in inner.addresses}
        for name, template in included.given.items():
            self._template, written = id(template), template.written
            if isinstance(written, dict | list):
                self._walk(written, (name,), guarded=True)
            elif included.definition.variables[name].secret or name in inner.variables:
                self._credential(written, (name,))
            elif name in inner.addresses:
                self._inside(as_text(written), name, ("url",), guarded=True)

    def _walk(self, node: Any, keys: Path, *, guarded: bool) -> None:
        """In `guarded` settings (connections, headers) a likely name is enough. Elsewhere it must be certain."""
        guarded = guarded or keys[-1:] == ("headers",)
        if isinstance(node, Template):
            self._template = id(node)
            self._walk(node.written, keys, guarded=guarded)
        elif isinstance(node, BaseModel):
            fields = dict(node)
            for name, part in fields.items():
                if isinstance(part, Template | BaseModel | dict | list):
                    self._walk(part, (*keys, name), guarded=guarded)
            if isinstance(user := fields.get("username"), Template) and "password" not in node.model_fields_set:
                # Some services take their key as the user, and no password.
                self._template = id(user)
                self._credential(user.written, (*keys, "username"), literal=False)
        elif isinstance(node, dict):
            for name, part in node.items():
                self._walk(part, (*keys, str(name)), guarded=guarded)
        elif isinstance(node, list):
            option = ""
            for part in node:
                self._walk(part, (*keys, option.lstrip("-")) if option.startswith("--") else keys, guarded=guarded)
                option = str(part.written) if isinstance(part, Template) else ""
        elif keys and node is not None and not isinstance(node, bool):
            self._setting(node, keys, guarded=guarded)

    def _setting(self, written: Value, keys: Path, *, guarded: bool) -> None:
        name = keys[-2] if keys[-1] == "value" and len(keys) > 1 else keys[-1]
        if guarded and _is_vague(name):
            self._vague(written, keys)
        # In a body, an "authorization" is more often a payment's.
        elif is_likely(name) if guarded else is_certain(name) and name.lower() != "authorization":
            self._credential(written, keys)
        elif isinstance(written, str):
            self._inside(written, name, keys, guarded=guarded)

    def _inside(self, written: str, name: str, keys: Path, *, guarded: bool) -> None:
        """A setting that is no credential may hold one: in an address, or from a variable."""
        is_address = guarded or keys[0] in ("url", "path")
        for found in _in_address(written) if is_address else ():
            if not found[4]:
                self._credential(found[2], (*keys, "password"), found[1])
            elif is_certain(found[4]) or (guarded and is_likely(found[4])):
                self._credential(found[5], (*keys, found[4]), found[3])
        for path in _paths_in(written):
            variable, members = self._split(path)
            if variable is None or (declared := self._definition.variables.get(variable)) is None:
                continue
            value, last = self._definition.values.get(variable), _words(path[-1])
            is_key = keys[0] == "query" and name == "key" and last.endswith("_key") and (declared.env or declared.file)
            is_named_so = is_certain(last) or (is_likely(last) and (is_key or last.endswith("token")))
            if is_named_so and (is_address or is_likely(name)):
                self._use(path)
            elif guarded and isinstance(value, dict) and not members:
                for member in filter(is_likely, value):
                    self._use((*path, member))
            elif is_address:
                self.addresses.add(variable)

    def _vague(self, written: Value, keys: Path) -> None:
        """A header such as `X-Tenant-Key` may as well carry data. Its value tells which it is."""
        if not (paths := _paths_in(as_text(written))) and re.search(r"\d", as_text(written)):
            self._credential(written, keys)
        for path in paths:
            variable = self._definition.variables.get(self._split(path)[0] or "")
            if (variable and (variable.env or variable.file)) or (is_likely(path[-1]) and not _is_vague(path[-1])):
                self._use(path)

    def _credential(self, written: Value, keys: Path, before: str = "", *, literal: bool = True) -> None:
        text = getattr(written, "written", None) or as_text(written)
        if re.search(_MARKUP, text):
            paths = _paths_in(text)
            # If some names look like credentials, the others, such as a user's name, are not.
            named = [path for path in paths if any(map(is_likely, path))]
            # Otherwise a lone name counts, and a declared one. Data that is only a part, such as a year, does not.
            for path in named or [one for one in paths if len(paths) == 1 or self._split(one)[0]]:
                self._use(path)
        elif literal and text.strip() and text != "***":
            if not before and (scheme := re.match(_SCHEME, text)):
                before, text = scheme[0], text[scheme.end() :]
            self._add_literal(Literal(str(text), before, keys))

    def _add_literal(self, literal: Literal) -> None:
        name = stem = f"{self._owner}.{literal.keys[-1]}"
        number = 1
        while name in self.literals and self.literals[name] != literal:
            number += 1
            name = f"{stem}.{number}"
        if literal.text.strip():
            self.literals[name] = literal

    def _split(self, path: Path) -> tuple[str | None, Path]:
        """The declared name that the path starts with, and the members after it."""
        for length in range(len(path), 0, -1):
            if name := self._declared.get(".".join(path[:length]).lower()):
                return name, path[length:]
        return None, path

    def _use(self, path: Path) -> None:
        self.all_paths.add(path)
        self.paths.setdefault(self._template, []).append(path)
        name, members = self._split(path)
        if name in self._definition.variables:
            self.variables.setdefault(str(name), set()).add(members)
        elif name:
            owner, self._owner = self._owner, "globals"
            for keys, text in texts_at(self._definition.globals[name], members):
                self._credential(text, (name, *keys))
            self._owner = owner

    def _follow_copies(self) -> None:
        """A value that `set`, `with` or a script assigns to a credential's name is a credential too."""
        followed: set[str] = set()
        while names := {".".join(path).lower() for path in self.all_paths} - followed:
            followed |= names
            for step in self._definition.steps:
                self._owner = step.owner.name if step.owner else ""
                for key, written in _given(step.settings):
                    if key.lower() in names and isinstance(written, str):
                        self._credential(written, (key,), literal=is_likely(key))
            for text in self._definition.files.texts.values():
                for target, expression in re.findall(_ASSIGNMENT, text):
                    sources = re.findall(r"\$([\w.]+)", expression) if target.lower() in names else []
                    for source in filter(is_likely, sources):
                        self._use(tuple(source.split(".")))


@lru_cache(maxsize=32)
def credentials_of(definition: Definition) -> Credentials:
    return Credentials(definition)


def secret_variables(definition: Definition) -> set[str]:
    """Those that any environment declares as secret, and those that are used as credentials."""
    declared = {one.name for one in definition.declarations if one.variable.secret}
    return declared | credentials_of(definition).variables.keys()


def _given(settings: Any) -> Iterator[tuple[str, Value]]:
    """The names that a step gives values to, each with its value as written."""
    if isinstance(settings, Template):
        yield from settings.written.items() if isinstance(settings.written, dict) else ()
    elif isinstance(settings, BaseModel):
        yield from _given(getattr(settings, "with_", None))
    elif isinstance(settings, Mapping):
        yield from ((str(name), part.written) for name, part in settings.items() if isinstance(part, Template))


def texts_at(value: Value, members: Path) -> Iterator[tuple[Path, str]]:
    """The text at the path `members`, with its path. If that is a dictionary, the credentials in it."""
    if isinstance(value, dict):
        meant = members[:1] or [name for name in value if is_likely(name)] or list(value)
        for name in meant:
            yield from (((name, *keys), text) for keys, text in texts_at(value.get(name), members[1:]))
    elif isinstance(value, list):
        for item in value:
            yield from texts_at(item, members)
    elif isinstance(value, str | int) and not isinstance(value, bool) and not members and value != "":
        yield (), str(value)
