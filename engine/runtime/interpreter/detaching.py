"""Starts a run of its own. It is added in the commit that journals this, so exactly once."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from engine.data.absent import with_nulls
from engine.data.stored import replace_stored
from engine.data.values import Value
from engine.errors import StepError
from engine.project.model.inputs import bind_inputs
from engine.runtime.interpreter.frames import Frame, find
from engine.runtime.journal.world import EffectKind
from engine.store.codec import encode
from engine.store.database import Statements
from engine.store.tables.runs import create_detached

_ID_CHARS = 12


class _Detach(EffectKind):
    def summary(self, request: Value) -> str:
        return f'start a run of "{request["operation"]}"'

    def content(self, request: Value) -> Value:
        return request["inputs"]


DETACH = _Detach("detach", "store")


def detach(frame: Frame, effect: Callable[..., Value], name: str, given: Mapping[str, Value]) -> str:
    run, strand = frame.run, frame.strand
    bound, faults = bind_inputs(find("operation", name, frame.project.operations).inputs, given, frame.variables.offer)
    name = frame.project.prefix + name
    if faults:
        raise StepError(f'the inputs of "{name}" are wrong: {"; ".join(faults)}', retryable=False, kind="data")
    # An input that was not given is left out, so that the new run can tell it from a null that was.
    inputs = {str(key): value for key, value in with_nulls(bound).items() if value is not None or bound[key] is None}
    request = {"operation": name, "inputs": replace_stored(inputs, run.blobs.writer.adopted)}
    # Like an idempotency key, the id is the same in every replay and in a project test.
    run_id = strand.name_write(encode(request, run.secrets.at(strand)))[:_ID_CHARS]

    def perform(statements: Statements) -> str:
        start = run.start_of(name, request["inputs"], frame.amended)
        create_detached(statements, run.writer.run, run_id, name, start, run.writer.new_snapshot)
        return run_id

    return str(effect(DETACH, request, perform, repeatable=False) or run_id)
