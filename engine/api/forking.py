"""The methods of `Store` that make a new run from the beginning of a stored one."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from engine.api.backend import Backend
from engine.data.values import Value
from engine.errors import UsageError

if TYPE_CHECKING:
    from engine.runtime.log import Observer
    from engine.runtime.runs.execution import Execution, Run
    from engine.runtime.runs.start import Plan


class ForkingMethods:
    _backend: Backend

    def fork(
        self,
        run: str,
        row: int,
        values: Mapping[str, object] | None = None,
        *,
        latest: bool = False,
        force: bool = False,
        observer: Observer | None = None,
    ) -> Run:
        """Make a new run that keeps all before this row of the log, and goes on from there with these values.

        `latest` takes today's files. Without `force`, this raises WouldRepeat if the run wrote at or after the row.
        """
        return self.start_fork(run, row, values, latest=latest, force=force, observer=observer).run()

    def start_fork(
        self,
        run: str,
        row: int,
        values: Mapping[str, object] | None = None,
        *,
        latest: bool = False,
        force: bool = False,
        observer: Observer | None = None,
    ) -> Execution:
        """What `fork` begins with: check it, and journal the new run without doing any of its work yet."""
        return begin_fork(self._backend, run, row, values or {}, latest=latest, force=force, observer=observer)


def begin_fork(
    backend: Backend,
    run: str,
    row: int,
    values: Mapping[str, object],
    *,
    latest: bool,
    force: bool,
    observer: Observer | None = None,
    run_id: str | None = None,
) -> Execution:
    from engine.api.last import follow_moved_project
    from engine.api.values import sort_values
    from engine.runtime.runs import launch, reload
    from engine.runtime.runs.fork import create_fork
    from engine.runtime.runs.homes import admit
    from engine.runtime.runs.replay import refuse_if_damaged

    if type(row) is not int:
        raise UsageError(f"the row should be a whole number, the id of a step in the log, not {row!r}")
    workers, database, parent = backend.workers, backend.database, backend.find_run(run)
    refuse_if_damaged(database, parent)
    follow_moved_project(database, parent, backend.project)
    secrets, plain = sort_values(database, parent, values, latest=latest)
    if workers and secrets:
        raise reload.cannot_travel(next(iter(secrets)))
    load = partial(
        reload.reload, database, parent, given=backend.given_to(parent) | secrets, to_rehearse=workers is not None
    )
    old = load()
    new = _noting_given(load(latest=True) if latest else old, secrets)
    if latest:
        admit(database, new.definition, uses_events=False)
    if workers:
        workers.dispatcher.connect()
    fork = create_fork(database, parent, row, old, new, plain, force=force, run_id=run_id)
    if workers:
        return workers.begin_fork(parent, fork.run, fork.ownership, fork.plan.start.folder, observer)
    return launch.begin_fork(database, backend.connections, *fork, observer)


def _noting_given(plan: Plan, given: Mapping[str, Value]) -> Plan:
    """After a wait, the environment's value must not replace a secret that the fork was given."""
    from engine.runtime.runs.start import sources_of

    names, start = {name.lower() for name in given}, plan.start
    today = sources_of(plan.definition, plan.secrets, {})
    changed = {name: start.secrets[name] | one for name, one in today.items() if name.lower() in names}
    return plan._replace(start=start._replace(secrets=start.secrets | changed))


def fork_warning(backend: Backend, run: str) -> str | None:
    """What whoever forks this run should know, if anything."""
    from engine.runtime.runs.fork import warning_about

    return warning_about(backend.find_run(run))
