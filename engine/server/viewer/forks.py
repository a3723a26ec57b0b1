"""The viewer's "Fork from here"."""

import threading
from functools import partial
from hashlib import sha256

from starlette.responses import Response

from engine import Project, WouldRepeat, to_json
from engine.api.forking import begin_fork, fork_warning
from engine.api.store import backend_of
from engine.api.values import Typed
from engine.data.values import Json
from engine.server.pool import RunPool
from engine.server.triggers.bodies import json_response
from engine.server.viewer.fields import check_fields
from engine.server.viewer.own_runs import find_own, own_run


class Forks:
    def __init__(self, project: Project, pool: RunPool) -> None:
        self._project = project
        self._pool = pool
        # A request that is sent again may arrive while the first is still being checked.
        self._lock = threading.Lock()

    def fork(self, body: Json, run: str) -> Json | Response:
        """Text in `values` is converted as for `--set`. The same body with the same `key` gives the same fork."""
        check_fields({"row": None} | body, row=int, values=dict, latest=bool, force=bool, key=str)
        store, parent = self._project.store, own_run(self._project, run)
        run_id = sha256(to_json([parent, body]).encode(errors="replace")).hexdigest()[:12] if body.get("key") else None
        options = {"latest": body.get("latest", False), "force": body.get("force", False), "run_id": run_id}
        begin = partial(begin_fork, backend_of(store), parent, body["row"], Typed(body.get("values", {})), **options)
        with self._lock:
            try:
                run_id = (run_id and find_own(self._project, run_id)) or self._pool.submit(begin).id
            except WouldRepeat as refusal:
                return json_response({"error": str(refusal), "writes": refusal.writes}, 409)
        warning = fork_warning(backend_of(store), parent)
        return {"run": run_id} | ({"warning": warning} if warning else {})
