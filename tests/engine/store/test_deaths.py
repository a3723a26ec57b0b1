"""Which runs a dead process has left behind."""

from contextlib import closing

import pytest

from engine.api.store import backend_of
from engine.store.tables.deaths import left_behind
from tests.harness import Workspace


@pytest.mark.slow
@pytest.mark.parametrize("either_store", ["postgres"], indirect=True)
def test_the_runs_of_a_dead_process_are_found_together(either_store, tmp_path):
    with closing(Workspace(tmp_path, either_store)) as workspace:
        project = workspace.load("operations: {Main: {steps: [log: a]}}")
        database = backend_of(project.store).database
        executions = [project.start() for _ in range(3)]
        scope = backend_of(project.store).scope(project.name)
        first, second, of_another = (execution.id for execution in executions)

        def set_lease(run, process, length):
            sql = "UPDATE leases SET holder = ?, renewed = '2020-01-01', length = ?::interval WHERE run = ?"
            database.query(sql, (process * 8 + run, length, run))

        set_lease(first, "a", "1 ms")
        set_lease(second, "a", "100 years")
        set_lease(of_another, "b", "1 ms")
        assert left_behind(database, scope, also_stopped=False) == [of_another]
        set_lease(second, "a", "1 ms")
        assert left_behind(database, scope, also_stopped=False) == [first, second, of_another]
