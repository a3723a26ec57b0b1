"""Stores of earlier releases open whole, and their runs go on."""

import shutil
from pathlib import Path

import pytest

from tests.crash.drill import model
from tests.harness import SECRET

STORES = sorted(Path(__file__).with_name("releases").glob("*.db"))


@pytest.fixture(params=STORES, ids=lambda path: path.name)
def store(request, workspace, service):
    workspace.store_path.parent.mkdir()
    shutil.copy(request.param, workspace.store_path)
    service.handlers = {"/chat/completions": model}
    return workspace.store


def test_there_is_one():
    assert STORES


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
