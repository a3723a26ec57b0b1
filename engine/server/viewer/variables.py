"""The variables at a step of a run, and a script's value there."""

import threading
from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException

from engine import Project, StepError, UsageError, suggest
from engine.data.values import Json, to_json
from engine.errors import DamagedRow
from engine.server.viewer.own_runs import own_run

LARGE_CHARS = 10_000
# A replay takes a thread and its share of the processor, which the triggers need too.
_AT_ONCE = 2
_PATIENCE_SECONDS = 20


class RunVariables:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._turns = threading.BoundedSemaphore(_AT_ONCE)

    def variables(self, query: Mapping[str, str], run: str) -> Json:
        """Large values are left out, and `large` has their lengths. `name` asks for one of them, and `full` for all."""
        row = query.get("row") or None
        if row is not None and not (row.isascii() and row.isdecimal() and len(row) < 19):
            raise HTTPException(400, '"row" should be the id of a row of the log')
        answer = self._inspect(run, row and int(row))
        if query.get("full", "false").lower() not in ("false", "0"):
            return answer | {"large": {}}
        wanted, large = query.get("name"), dict[str, Any]()
        for group in ("globals", "changed"):
            lengths = {name: len(to_json(value)) for name, value in answer.get(group, {}).items() if name != wanted}
            large[group] = {name: length for name, length in lengths.items() if length > LARGE_CHARS}
            for name in large[group]:
                del answer[group][name]
        for key, name in (("source", "Source"), ("item", None)):
            if (length := len(to_json(answer.get(key)))) > LARGE_CHARS and (name is None or name != wanted):
                answer[key], large[key] = None, length
        return answer | {"large": large}

    def evaluate(self, body: Json, run: str) -> Json:
        for unknown in body.keys() - {"row", "script"}:
            raise HTTPException(422, f'the body has the unknown field "{unknown}"{suggest(unknown, ("row", "script"))}')
        if not isinstance(body.get("script"), str):
            raise HTTPException(422, '"script" should be text')
        if body.get("row") is not None and type(body["row"]) is not int:
            raise HTTPException(422, '"row" should be the id of a row of the log')
        return self._inspect(run, body.get("row"), body["script"])

    def _inspect(self, run: str, row: Any, script: str | None = None) -> Json:
        run = own_run(self._project, run)
        if not self._turns.acquire(timeout=_PATIENCE_SECONDS):
            raise HTTPException(429, "the server is busy with looking into other runs; try again")
        try:
            return self._project.store.inspect(run, row, script=script)
        except StepError as error:
            raise HTTPException(422, str(error)) from None
        except (UsageError, DamagedRow) as error:
            raise HTTPException(409, str(error)) from None
        finally:
            self._turns.release()
