"""Every run in the stores of earlier releases replays, and that changes nothing."""

import json
from contextlib import nullcontext

import pytest

from engine.api.store import backend_of
from engine.runtime.journal.signals import ReplayMismatch
from engine.runtime.runs.reload import reload
from engine.runtime.runs.replay import replay
from tests.releases import archive

CASES = [
    pytest.param(*key, marks=[pytest.mark.postgres] * ("postgres" in key), id="-".join(key))
    for file in sorted(archive.FOLDER.glob("*/*.json"))
    for key in ((file.parent.name, *file.stem.split("."), case) for case in json.loads(file.read_text()))
]
# Today's code goes another way in these, so it refuses to resume them too.
REFUSED = ("other-target", "other-read-target", "other-order", "now-an-error")


@pytest.mark.parametrize(("release", "group", "backend", "case"), CASES)
def test_a_stored_run_replays(release, group, backend, case, open_stage):
    stage, rows = open_stage(release, group, backend, case), []
    log, store = stage.log(full=True), backend_of(stage.store)
    record = store.find_run(stage.id)
    with pytest.raises(ReplayMismatch) if case in REFUSED else nullcontext():
        run = replay(store.database, record, reload(store.database, record), lambda frame, step, row: rows.append(row))
    assert (stage.log(full=True), stage.outside.seen) == (log, [])
    logged = [step for operation in log["operations"] for step in operation["steps"] if "line" in step]
    logged = [step for step in logged if step.get("role") != "undo"]
    if case == "forced":
        # The resume has gone back past the failure, so its handler is no longer on the run's path.
        logged = [step for step in logged if step["id"] != 5]
    ids = sorted(step["id"] for step in logged)
    if group == "changed":
        # The replay ends at a request that today's code words otherwise, unless the old answer stands for it.
        assert rows
        assert set(rows) <= set(ids)
    else:
        # Errors have had a kind since 0.3.0.
        error = run.error and {key: run.error[key] for key in run.error if key != "kind" or key in log["error"]}
        assert (run.status, error, sorted(rows)) == (log["status"], log["error"], ids)
