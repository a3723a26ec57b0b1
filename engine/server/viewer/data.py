"""What the viewer reads and does, for one project. Every method blocks, and gives plain data or a lazy log."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from engine import InputError, Project, Run, RunBusy, suggest
from engine.api.continuing import begin_cancel
from engine.api.project import definition_of, values_from_text
from engine.api.serving.changes import Changes
from engine.api.serving.deliveries import start_event
from engine.api.serving.inbox import inbox, problem_of, questions_of
from engine.api.users import User
from engine.api.values import Typed
from engine.data.values import Json
from engine.errors import DuplicateEvent
from engine.server.pool import Busy, RunPool
from engine.server.triggers.bodies import json_response
from engine.server.viewer.fields import check_fields
from engine.server.viewer.files import Files
from engine.server.viewer.own_runs import own_run


class ProjectData:
    """With `serve --reload`, `reloads` has their `count` and whether the latest `has_failed`."""

    def __init__(self, project: Project, pool: RunPool, reloads: Json | None = None) -> None:
        self._reloads = reloads
        self._as_loaded = {"reloads": dict(reloads)} if reloads else {}
        self._project = project
        self._store = project.store
        self._pool = pool
        self._changes = Changes(definition_of(project).files)

    def project(self, query: Mapping[str, str]) -> Json:
        return self._description

    @cached_property
    def _description(self) -> Json:
        operations = [
            {
                "name": name,
                "description": operation.description,
                "inputs": [
                    {"name": input_name, "required": declared.required, "schema": declared.schema}
                    for input_name, declared in operation.inputs.items()
                ],
            }
            for name, operation in self._project.operations.items()
        ]
        named = {"name": self._project.name, "environment": self._project.environment}
        return named | {"operations": operations, "graph": self._project.graph()} | self._as_loaded

    def log(self, query: Mapping[str, str], run: str) -> Json:
        full = query.get("full", "false").lower() not in ("false", "0")
        log = self._store.log(own_run(self._project, run), full=full, lazy=True)
        problem = problem_of(self._store, log["run"])
        return log | {"problem": problem} if problem else log

    def effects(self, query: Mapping[str, str], run: str, row: int) -> Json:
        """The requests of one row, because those of a whole run can be too much for a browser."""
        return {"effects": self._store.effects(own_run(self._project, run), row, lazy=True)}

    def matches(self, query: Mapping[str, str], run: str) -> Json:
        return {"matches": self._store.matches(own_run(self._project, run), query.get("text", ""))}

    def questions(self, query: Mapping[str, str]) -> Json:
        if "run" in query:
            return questions_of(self._store, own_run(self._project, query["run"]))
        return {"questions": inbox(self._store, self._project.name)}

    def changes(self, query: Mapping[str, str]) -> Json:
        return {"files": self._changes.files()} | ({"reloads": self._reloads} if self._reloads else {})

    def start(self, body: Json) -> Json | Response:
        check_fields(body, operation=str, inputs=dict, key=str, only_current=bool)
        if body.pop("only_current", False) and (changed := self._changes.files()):
            advice = "see its log, or wait until it reads" if self._reloads else "restart it, so that it reads"
            error = f"the server has older files; {advice} {', '.join(changed)} again"
            return json_response({"error": error, "changed_files": changed}, 409)
        project, name = self._project, body.get("operation", "")
        inputs, event = self._inputs(name, body.get("inputs", {})), start_event(body)
        try:
            return {"run": self._pool.submit(lambda: project.start(name, inputs, from_globals=False, event=event)).id}
        except DuplicateEvent as earlier:
            return {"run": earlier.run_id}

    def _inputs(self, operation: str, given: Json) -> Json:
        operations = self._project.operations
        if operation not in operations:
            raise HTTPException(422, f'the project has no operation "{operation}"{suggest(operation, operations)}')
        declared = operations[operation].inputs
        # `Project.start` would also take variables and globals, which a form must not set.
        for unknown in given.keys() - declared.keys():
            raise HTTPException(422, f'"{unknown}" is no input of "{operation}"{suggest(unknown, declared)}')
        texts = {key: text for key, text in given.items() if isinstance(text, str)}
        inputs = Files(self._project).uploaded(operation, given | values_from_text(self._project, operation, texts))
        if faults := [fault for name, value in inputs.items() for fault in declared[name].date_faults(value, name)]:
            names = [fault.input_name for fault in faults]
            raise InputError(f'the inputs of "{operation}" are wrong: {"; ".join(faults)}', list(faults), names)
        return inputs

    def approve(self, body: Json, run: str, user: User) -> Json | Response:
        check_fields(body, question=str, by=str, already_done=bool, value=object, **{"with": dict})
        return self._answer(run, "already_done" if body.get("already_done") else "approved", body, user)

    def reject(self, body: Json, run: str, user: User) -> Json | Response:
        check_fields(body, question=str, by=str, reason=str)
        return self._answer(run, "rejected", body, user)

    def resume(self, body: Json, run: str) -> Json | Response:
        check_fields(body, latest=bool, force=bool, values=dict)
        return self._reopen(run, **body | {"values": Typed(body.get("values", {}))})

    def cancel(self, body: Json, run: str, user: User) -> Json:
        check_fields(body, undo=bool)
        run_id = own_run(self._project, run)
        cancelled = begin_cancel(self._store, run_id, undo=body.get("undo", True), by=user.logged_as())
        if not isinstance(cancelled, Run):
            try:
                self._pool.submit(lambda: cancelled)
            except Busy:
                cancelled.run()
        return {"run": run_id}

    def _answer(self, run: str, answer: str, body: Json, user: User) -> Json | Response:
        by = user.logged_as(body.get("by", ""))
        question, reason, value = body.get("question"), body.get("reason") or None, body.get("value", ...)
        inputs = Typed(body.get("with", {}))
        return self._reopen(run, answer=answer, by=by, question=question, reason=reason, inputs=inputs, value=value)

    def _reopen(self, run: str, **options: Any) -> Json | Response:
        """A failure that comes after the answer is noted with the run, as its `problem`."""
        run_id = own_run(self._project, run)
        try:
            return {"run": self._pool.submit(lambda: self._store.reopen(run_id, **options)).id}
        except RunBusy:
            error = f"the run {run_id} is at work, so this had no effect; try again when it waits or has ended"
            return json_response({"error": error, "busy": True}, 409)
