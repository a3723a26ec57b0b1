"""Checks that each name of an operation, script or connection is declared, and fits its use."""

from functools import cache

from engine.errors import suggest
from engine.project.model.definition import Definition


def check_references(definition: Definition) -> None:
    names_of_kind = cache(lambda kind: tuple(definition.names(kind)))
    kinds = {node.name: node.kind for node in reversed(definition.nodes)}
    for reference in definition.facts.references:
        kind, name = reference.target
        if reference.target not in definition.nodes:
            other = kinds.get(name)
            hint = f"; that is the name of {'an' if other == 'operation' else 'a'} {other}" if other else ""
            hint = hint or suggest(name, names_of_kind(kind)) or f'; declare it under "{kind}s"'
            definition.loading.error(reference.locate(), f'unknown {kind} "{name}"' + hint)
            continue
        connection, purposes = definition.connections.get(name), reference.purposes
        if purposes and connection and not set(purposes) & set(connection.type.serves):
            message = f'the connection "{name}" has the type {connection.type_name}, but this needs one for '
            definition.loading.error(reference.locate(), message + " or ".join(purposes))
