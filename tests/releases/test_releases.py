"""Stores of earlier releases open whole, and their runs go on."""

import json
import shutil

import pytest

import engine
from tests.crash.drill import model
from tests.harness import SECRET
from tests.releases import archive
from tests.releases.cases import SETS

# By release, set, backend and case: how the release itself continued the run.
OUTCOMES = {
    (file.parent.name, *file.stem.split("."), case): outcome
    for file in sorted(archive.FOLDER.glob("*/*.json"))
    for case, outcome in json.loads(file.read_text()).items()
}


def each(keys):
    """Without the runs that are meant to go on otherwise, which `test_changed_requests.py` continues."""
    return [
        pytest.param(*key, marks=[pytest.mark.postgres] * ("postgres" in key), id="-".join(key))
        for key in keys
        if "changed" not in key
    ]


def test_every_case_is_frozen_on_both_backends():
    wanted = {(group, backend, case) for group in SETS for case in SETS[group] for backend in ("sqlite", "postgres")}
    assert {key[1:] for key in OUTCOMES} == wanted


@pytest.mark.parametrize(("release", "group", "backend", "case"), each(OUTCOMES))
def test_a_stored_run_goes_on_as_under_its_release(release, group, backend, case, open_stage):
    stage = open_stage(release, group, backend, case)
    assert stage.log(full=True)["operations"]
    SETS[group][case].go_on(stage)
    assert stage.outcome() == OUTCOMES[release, group, backend, case]


RECORDED = [key for key in OUTCOMES if "sqlite" in key and SETS[key[1]][key[3]].is_recorded]


@pytest.mark.parametrize(("release", "group", "backend", "case"), each(RECORDED))
def test_the_tests_that_a_release_recorded_pass(release, group, backend, case, thaw):
    verdicts = engine.run_tests(thaw(release, group, backend)[1] / case)
    assert [[str(failure) for failure in verdict.failures] for verdict in verdicts] == [[], []]


@pytest.fixture
def store(workspace, service):
    """Three runs of one project, whose service has its address in a secret."""
    workspace.store_path.parent.mkdir()
    shutil.copy(archive.FOLDER / "format-1.db", workspace.store_path)
    service.handlers = {"/chat/completions": model}
    return workspace.store


def test_runs_logs_and_sessions_are_all_there(store):
    waiting, failed, finished = store.runs()
    assert [run["status"] for run in (waiting, failed, finished)] == ["waiting", "error", "success"]
    log = store.log(finished["run"], full=True)
    assert (log["result"]["count"], len(log["operations"])) == (1, 10)
    requests = [effect["request"] for step in log["operations"][0]["steps"] for effect in step.get("effects", ())]
    assert "refunded 30" in str(requests)
    (session,) = store.sessions()
    assert "refunded 30" in str(store.session("release", "Main", session["key"]))


def test_the_failed_run_goes_on(store, service):
    assert store.resume(store.runs(status="error")[0]["run"]).status == "success"
    assert {path: [hit.text for hit in hits] for path, hits in service.hits.items()} == {
        "/ship": [f"label for {SECRET}"]
    }


def test_the_waiting_run_goes_on_with_the_state_that_was_kept(store, service):
    run = store.approve("last")
    assert (run.status, run.result["count"]) == ("success", 2)
    assert sorted(service.hits) == ["/chat/completions", "/keys/b", "/refund"]
    assert len(store.log(run.id)["operations"]) == 10


@pytest.mark.parametrize(
    ("release", "group", "backend", "case"), each(key for key in OUTCOMES if "fork-in-turn" in key)
)
def test_a_stored_fork_parts_from_its_parent_at_its_new_value(release, group, backend, case, open_stage):
    stage = open_stage(release, group, backend, case)
    parting = stage.store.diff(stage.log()["forked_from"]["run"], stage.id)["step"]
    assert (parting["what"], parting["run"]["name"]) == ("request", "http")
