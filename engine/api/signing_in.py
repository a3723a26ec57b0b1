"""Lets a person sign in to a connection. It uses a step's context, but makes no run."""

from __future__ import annotations

import os
from collections.abc import Callable

from engine.api.backend import Backend
from engine.errors import StepError, UsageError, suggest
from engine.project.loading.facts import Node
from engine.project.model.definition import Definition
from engine.project.model.project_file import FORMAT
from engine.project.model.steps import stand_in_step
from engine.runtime.interpreter.frames import Activation, Frame
from engine.runtime.interpreter.interpreter import Interpreter
from engine.runtime.interpreter.script_host import ScriptHost
from engine.runtime.journal.clock import Clock, time_limit
from engine.runtime.journal.strand import Strand
from engine.runtime.journal.threads import NoThreads
from engine.runtime.journal.world import World
from engine.runtime.log import Observer
from engine.runtime.runs.assembly import assemble
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.replay import DiscardingWriter
from engine.runtime.runs.start import Plan, Start, find_operation
from engine.store.records import RunRecord


def sign_in(backend: Backend, definition: Definition, name: str, show: Callable[[str], None]) -> None:
    """Raises UsageError."""
    known = {one.prefix + own: (one, own) for one in definition.with_includes() for own in one.connections}
    if name not in known:
        raise UsageError(f'the project has no connection "{name}"{suggest(name, known)}')
    project, own = known[name]
    connection = project.connections[own]
    if connection.type.sign_in is None:
        raise UsageError(f'nobody signs in to a connection of the type "{connection.type_name}"')
    files, secrets, operation = definition.files, secrets_of(definition, {}), find_operation(definition, None)
    start = Start(FORMAT, str(files.folder), files.main, operation, {}, {}, [], {}, os.urandom(16).hex())
    writer = DiscardingWriter(
        backend.database, RunRecord(0, "", definition.name, operation, "running", 0, None, 1, None)
    )
    plan = Plan(definition, start, secrets)
    state = assemble(writer, World(), Clock, NoThreads(), plan, backend.connections, Observer()).state
    strand = Strand("", start.seed, start.seed, 0.0)
    frame = Frame(state, strand, start.variables(definition, secrets), Activation(operation, None), 0, {})
    frame, step = frame.inside(project), stand_in_step("login", project.nodes[Node("connection", own)])
    host = ScriptHost(Interpreter(state, {}), frame, step, state.log.begin(None, "", "operation", operation, {}))
    try:
        with time_limit(strand, definition.limits.operation_seconds, "limits.operation_seconds"), host:
            connection.type.sign_in(connection.settings, host, show)
    except StepError as error:
        raise UsageError(f'cannot sign in to "{name}": {secrets.mask_error(error.message)}') from None
