"""Each attempt of a step or a model call is a row with its real status."""

import pytest

from tests.fakes.desk import Desk
from tests.fakes.providers.replies import asks, call, fails, says
from tests.fakes.service import Reply
from tests.harness import API

GET = "- {http: {connection: Api, path: /x}, retry: {attempts: 3, delay: 0}%s}"
BUSY = Reply("busy", 503)


def attempts(workspace, full=False):
    return [row for one in workspace.operations(full=full) for row in one["steps"] if row.get("role") == "attempt"]


def statuses(workspace):
    return [(row["attempt"], row["status"]) for row in attempts(workspace)]


@pytest.mark.usefixtures("either_store")
def test_each_attempt_has_its_status_and_its_request(workspace, service):
    service.on("/x", BUSY, Reply("later", 429))
    run = workspace.run_steps(GET % "", API)
    first, second, last = attempts(workspace)
    assert statuses(workspace) == [(1, "error"), (2, "error"), (3, "success")]
    assert "503" in first["error"] and "429" in second["error"] and last["error"] is None
    assert (last["name"], last["parent"]) == ("attempt 3 of 3", first["parent"])
    for row, status in ((first, 503), (second, 429), (last, 200)):
        assert workspace.store.effects(run.id, row["id"])[0]["response"]["status"] == status
    assert [effect["attempt"] for effect in workspace.store.effects(run.id, first["parent"])] == [1, 2, 3]


def test_a_step_that_needed_one_attempt_has_no_row_for_it(workspace, service):
    workspace.run_steps(GET % "", API)
    assert attempts(workspace) == []


@pytest.mark.parametrize("handler", ["", ", on_error: continue", ", on_error: [script: RaiseError('worse')]"])
def test_the_last_attempt_has_its_own_failure(workspace, service, handler):
    service.on("/x", BUSY, Reply("gone", 404))
    workspace.run_steps(GET % handler, API)
    assert statuses(workspace) == [(1, "error"), (2, "error")]
    assert "404" in attempts(workspace)[-1]["error"]


@pytest.mark.slow
def test_no_attempt_follows_a_wait_that_ran_out_of_time(workspace, service):
    service.on("/x", BUSY)
    step = "{http: {connection: Api, path: /x}, retry: {attempts: 3, delay: 60}}"
    workspace.run(f"operations:\n  Main: {{timeout: 5, steps: [{step}]}}", API)
    assert statuses(workspace) == [(1, "error")]


def test_a_resume_adds_its_attempts_to_those_that_failed(workspace, service):
    service.on("/x", BUSY, BUSY, Reply("third", 503), Reply("fourth", 503), Reply("fifth", 404))
    run = workspace.run_steps(GET % "", API)
    workspace.store.resume(run.id)
    assert workspace.store.resume(run.id).status == "success"
    assert statuses(workspace) == [*((number, "error") for number in (1, 2, 3, 1, 2)), (1, "success")]
    rows = attempts(workspace)
    assert all(word in row["error"] for word, row in zip(("third", "fourth", "fifth"), rows[2:], strict=False))
    assert [workspace.store.effects(run.id, row["id"])[0]["response"]["status"] for row in rows[3:]] == [503, 404, 200]
    assert len({row["id"] for row in rows}) == 6


def test_an_attempt_that_waits_for_a_person_says_so(workspace, service):
    service.on("/x", BUSY)
    run = workspace.run(
        """
        operations:
          Main: {steps: [{run: Work, retry: {attempts: 2, delay: 0}}]}
          Work: {steps: [http: {connection: Api, path: /x}, approval: Go on]}
        """,
        API,
    )
    assert statuses(workspace) == [(1, "error"), (2, "waiting")]
    workspace.store.approve(run.id)
    assert statuses(workspace) == [(1, "error"), (2, "success")]


@pytest.mark.slow
def test_a_model_call_has_attempts_too(workspace, service):
    with Desk(workspace) as desk:
        desk.model.script(asks(call("ping")), fails(503), says("Done."), *[fails(503, "down")] * 3)
        desk.run()
        assert statuses(workspace) == [(1, "error"), (2, "success")]
        assert {row["parent"] for row in attempts(workspace)} == {desk.sections()[2]["id"]}
        desk.run()
        assert statuses(workspace) == [(1, "error"), (2, "error"), (3, "error")]
