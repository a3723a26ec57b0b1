"""Continues runs that nobody else would: interrupted ones, and those whose questions have expired."""

from __future__ import annotations

import logging
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from engine.server.pool import Busy
from engine.server.reporting import explain
from engine.store.runs import RunBusy

if TYPE_CHECKING:
    from engine import Project
    from engine.server.pool import RunPool

log = logging.getLogger(__name__)


class Recovery:
    """Each method does what the pool has room for, and the rest when it is called again."""

    def __init__(self, project: Project, pool: RunPool) -> None:
        self._project = project
        self._pool = pool
        found = project.store.runs(project=project.name, status="interrupted", limit=sys.maxsize)
        # Oldest first.
        self.backlog = dict.fromkeys(run["run"] for run in reversed(found))
        self._given_up: set[str] = set()

    def resume_interrupted(self) -> None:
        while self.backlog:
            run = next(iter(self.backlog))
            if not self._continue(run, "interrupted"):
                return
            del self.backlog[run]

    def expire_questions(self) -> None:
        now, questions = datetime.now(UTC), self._project.store.questions(project=self._project.name)
        expired = (one["run"] for one in questions if one["expires"] and datetime.fromisoformat(one["expires"]) < now)
        for run in dict.fromkeys(expired):
            if run not in self._given_up and not self._continue(run, "waiting"):
                return

    def _continue(self, run: str, status: str) -> bool:
        """False if the pool is full."""
        try:
            self._pool.submit(lambda: self._project.store.reopen(run, only_if=status))
        except Busy:
            return False
        except RunBusy:
            # Another process has it.
            pass
        except Exception as error:
            # One damaged run must not hold up the others.
            self._given_up.add(run)
            log.error("the run %s cannot be continued, and stays %s: %s", run, status, explain(error))
        return True
