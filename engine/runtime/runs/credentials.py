"""Gathers a run's secrets: the variables that are declared or used so, and the credentials written in the project."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import lru_cache
from hashlib import sha256

from engine.data.values import Value, as_text
from engine.project.credentials import credentials_of, holds_credential, texts_at
from engine.project.model.definition import Definition
from engine.project.model.variables import Unset
from engine.runtime.runs.snapshot import Holes
from engine.store.secrets.forms import forms_not_made
from engine.store.secrets.secrets import Secrets, Usage
from engine.store.secrets.tokens import key_of


def secrets_of(
    definition: Definition, given: Mapping[str, Value], but: Collection[str] = (), also: Mapping[str, str] | None = None
) -> Secrets:
    """`but` names plain values and `also` adds secrets, so that a stored run keeps the secrets it began with."""
    credentials, values = credentials_of(definition), definition.values | definition.given | dict(given)
    found = {
        name: as_text(values[name])
        for name, variable in definition.variables.items()
        if variable.secret and not isinstance(values[name], Unset)
    }
    for name in definition.variables:
        value = values[name]
        if name in but or isinstance(value, Unset | bool | None):
            continue
        if name in credentials.variables or (name in credentials.addresses and holds_credential(as_text(value))):
            found[name] = as_text(value)
            for members in sorted(credentials.variables.get(name, ())):
                for keys, text in texts_at(value, members) if isinstance(value, dict | list) else ():
                    stem = ".".join((name, *keys))
                    found[stem if stem not in found else f"{stem}.{len(found)}"] = text
    found |= {name: literal.text for name, literal in credentials.literals.items() if name not in but}
    found |= also or {}
    secrets = Secrets(found, _usage(definition, tuple(found)))
    for name in credentials.literals.keys() - found.keys():
        secrets.learn(credentials.literals[name].text)
    return secrets


@lru_cache(maxsize=32)
def _usage(definition: Definition, names: tuple[str, ...]) -> Usage:
    reads = {
        f"{project.prefix}{use.target}.".lower()
        for project in definition.with_includes()
        for node, uses in project.facts.uses_by_node.items()
        for use in uses
        if use.kind == "read" and node.kind != "connection"
    }
    reads |= {f"{name}.".lower() for operation in definition.operations.values() for name in operation.inputs}
    for project in definition.with_includes() if definition.includes else ():
        # Where an included project puts what it is given is not followed, so that counts as anywhere.
        reads |= {f"{project.prefix}{name}.".lower() for one in project.includes.values() for name in one.reads}
    placed = {name for name in names if any(read.startswith(f"{name}.".lower()) for read in reads)}
    keys = {key_of(name) for name in credentials_of(definition).member_names}
    salt = sha256(bytes(definition.files.folder)).hexdigest()[:16]
    texts = Holes(definition, names).as_templates()
    declared = {name for name, variable in definition.variables.items() if variable.secret}
    undeclared = frozenset(names) - declared
    return Usage(frozenset(placed), tuple(texts), frozenset(keys), salt, forms_not_made(texts), undeclared)
