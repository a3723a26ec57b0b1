"""`Project`, and the functions on one that only the fronts need."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from engine.api.backend import Location
from engine.api.files import Intake
from engine.api.store import Store, backend_of, for_project
from engine.collector import collector_paused
from engine.data.values import Value
from engine.project.loader import load_definition
from engine.project.model.definition import Definition
from engine.project.model.project_file import Operation
from engine.project.source.files import ProjectFiles, chosen_environment
from engine.runtime.log import Observer
from engine.runtime.runs import launch
from engine.runtime.runs.execution import Execution, Run
from engine.runtime.runs.homes import admit, forgotten_sessions, home_of
from engine.runtime.runs.snapshot import snapshot_of
from engine.runtime.runs.start import find_operation, from_text, plan_start
from engine.store.database import Database
from engine.store.tables.runs import Snapshot
from engine.store.tables.triggers import KEYED_START


def load(path: Location, store: Location | Store | None = None, *, environment: str | None = None) -> Project:
    """Read and check a project, given as a folder or a file. Raises ProjectError with all its errors.

    `environment` is one of the project's: by default that of STUDIOLO_ENV, and "" for none.
    """
    with collector_paused():
        definition = load_definition(ProjectFiles.find(path, chosen_environment(environment)))
    return Project(definition, store if isinstance(store, Store) else Store(store))


class Project:
    """A checked project, and the store that its runs go to. It is safe to use from many threads."""

    def __init__(self, definition: Definition, store: Store) -> None:
        self._definition = definition
        # The secrets of the latest run, and the snapshot of the files in which they are masked.
        self._snapshot: tuple[dict[str, str], Snapshot] | None = None
        self.name = definition.name
        self.environment = definition.environment
        self.folder = definition.files.folder
        self.operations: Mapping[str, Operation] = definition.operations
        self.store = for_project(store, home_of(definition), definition.given)
        self._admitted: set[tuple[Database, bool]] = set()

    def run(
        self,
        operation: str | None = None,
        values: Mapping[str, object] | None = None,
        *,
        observer: Observer | None = None,
        event: str | None = None,
        step: str | None = None,
    ) -> Run:
        """Run an operation (by default the first) with these inputs, variables and declared globals.

        A failed run is returned, not raised. Wrong values raise UsageError, and nothing runs.
        A `Path` among them is read as a file. With `step`, only that step runs, and `values` may also name
        undeclared globals and `Source`.
        """
        return self.start(operation, values, observer=observer, event=event, step=step).run()

    def rerun(self, run: str, values: Mapping[str, object] | None = None, *, observer: Observer | None = None) -> Run:
        """Make a new run with the operation and the inputs of a stored one. `values` override those."""
        from engine.api.rerunning import Rerun

        rerun = Rerun(self._definition, backend_of(self.store), run)
        return self.start(**rerun.arguments(values or {})[0], observer=observer).run()

    def start(
        self,
        operation: str | None = None,
        values: Mapping[str, object] | None = None,
        *,
        observer: Observer | None = None,
        from_globals: bool = True,
        globals: Mapping[str, Value] | None = None,
        event: str | None = None,
        handed_down: Mapping[str, object] | None = None,
        step: str | None = None,
    ) -> Execution:
        """Journal a new run without doing any of its work yet.

        Without `from_globals`, an input neither comes from nor sets a global of its name, as an outside caller needs.
        `globals` adds undeclared ones. `event` names what triggered the run: a second start for it raises
        DuplicateEvent. `handed_down` is for steps to read, and is not there after a resume.

        On a cluster the run goes to the workers at once, and the execution only waits for it.
        """
        definition, backend = self._definition, backend_of(self.store)
        name = find_operation(definition, operation)
        intake = intake_of(self, values)
        start, secrets = plan_start(
            definition,
            name,
            values or {},
            from_globals=from_globals,
            extra_globals=globals or {},
            step=step,
            as_file=intake.file_from,
        )
        start = start._replace(inputs=intake.adopted(start.inputs), values=intake.adopted(start.values))
        # A caller's random key cannot be mistaken for an event of another project with the same name.
        admit_project(self, uses_events=event is not None and not event.startswith(KEYED_START))
        known = self._snapshot
        if known is None or known[0] != secrets.values:
            known = self._snapshot = (secrets.values, snapshot_of(definition, secrets))
        workers = backend.workers
        begin = workers.begin if workers else partial(launch.begin, backend.database, backend.connections)
        return begin(definition, start, secrets, known[1], event=event, observer=observer, handed_down=handed_down)

    def emit(self, event: str, key: object = None, data: object = None, *, id: object = None) -> list[Run]:
        """Send an event, and continue the run that waited for it. The list is empty if the event is kept or dropped.

        `key` and `id` count as text. A second event with the same name, key and `id` is dropped.
        """
        return send(self, event, key, data, id)[1]

    def login(self, connection: str, show: Callable[[str], None] = print) -> None:
        """Sign in to a connection. `show` gets the address that a person has to open in a browser on this machine."""
        from engine.api.signing_in import sign_in

        sign_in(backend_of(self.store), self._definition, connection, show)

    def describe(self, operation: str | None = None) -> dict[str, list[dict[str, Any]]]:
        """The shape of `describe --json`, for one operation or for all."""
        from engine.api.describing import describe_operations

        return describe_operations(self._definition, operation)

    def graph(self) -> dict[str, list[dict[str, Any]]]:
        """The shape of `graph --json`."""
        from engine.project.checks.graph import describe_graph

        return describe_graph(self._definition)


def definition_of(project: Project) -> Definition:
    return project._definition


def key_of(project: Project) -> str:
    """What the store calls the project in its environment."""
    return home_of(project._definition).project


def send(project: Project, event: str, key: object, data: object, id: object) -> tuple[bool, list[Run]]:
    """As `Project.emit`, after whether the event was a duplicate."""
    from engine.api.waking import Waker, emit

    admit_project(project)
    backend = backend_of(project.store)
    is_duplicate, waited = emit(backend, project._definition, event, key, data, id)
    waker = Waker(backend, lambda run, status: project.store.reopen(run, only_if=status))
    return is_duplicate, [waker.wake(waited, "waiting")] if waited else []


def event_fault(project: Project, event: str, *, has_key: bool) -> str | None:
    return project._definition.facts.event_fault(event, has_key=has_key)


def intake_of(project: Project, values: Mapping[str, object] | None = None) -> Intake:
    return Intake(lambda: backend_of(project.store).database, project._definition, values or {})


def admit_project(project: Project, *, uses_events: bool = False) -> None:
    """Open the store, and raise UsageError if the project would use the wrong data there. `start` does this itself."""
    backend = backend_of(project.store)
    # The workers come first: they refuse a store that cannot be shared, before it is created.
    _, database = backend.workers, backend.database
    if (database, uses_events) not in project._admitted:
        admit(database, project._definition, uses_events=uses_events)
        project._admitted.add((database, uses_events))


def refuse_lost_session(project: Project, operation: str, key: str) -> None:
    """Raise UsageError if only operations that the project no longer has hold the session `key`.

    `admit_project` cannot see this renaming, because an agent that only `chat --session` gives a key declares none.
    """
    holders = [one["operation"] for one in project.store.sessions(project=project.name) if one["key"] == key]
    if holders and project.operations.keys().isdisjoint(holders):
        raise forgotten_sessions(home_of(project._definition), holders[0], operation)


def values_from_text(project: Project, operation: str | None, texts: Mapping[str, str]) -> dict[str, Value]:
    """Values typed as text, such as those of `--set`, converted to their declared types."""
    return from_text(project._definition, find_operation(project._definition, operation), texts)
