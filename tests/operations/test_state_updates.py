"""An update of the state is never lost."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.usefixtures("either_store")


COUNTER = """
    operations:
      Main: {steps: [{run: Count, retry: {attempts: 200, delay: 0.0005}}]}
      Count: {steps: [state: {get: n, default: 0}, state: {set: n, value: "{{ Source + 1 }}"}]}
      Read: {steps: [state: {get: n}]}
      Slow: {steps: [{state: {get: n, default: 0}, save: n}, http: {connection: Api, path: /slow}, CHANGE]}
      Waiting: {steps: [{state: {get: n, default: 0}, save: n}, approval: Go?, CHANGE]}
"""
SET = 'state: {set: n, value: "{{ n + 1 }}"}'


@pytest.mark.slow
def test_with_retry_every_increment_counts(workspace, service):
    project = workspace.load(COUNTER.replace("CHANGE", SET), API)
    with ThreadPoolExecutor(8) as pool:
        statuses = set(pool.map(lambda _: project.run().status, range(200)))
    assert (statuses, project.run("Read").result) == ({"success"}, 200)


@pytest.mark.parametrize("change", [SET, "state: {delete: n}"])
def test_a_change_fails_if_another_run_came_in_between(workspace, service, change):
    project, hold = workspace.load(COUNTER.replace("CHANGE", change), API), threading.Event()
    service.on("/slow", Reply(hold=hold))
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(project.run, "Slow")
        service.wait_for("/slow")
        project.run()
        hold.set()
    assert 'has changed the state "n"' in slow.result().error["message"]
    assert project.run("Read").result == 1


def test_that_holds_over_a_wait_and_resume_reads_anew(workspace, service):
    project = workspace.load(COUNTER.replace("CHANGE", SET), API)
    waiting = project.run("Waiting")
    project.run()
    assert workspace.store.approve(waiting.id).status == "error"
    assert workspace.store.resume(waiting.id).status == "waiting"
    assert workspace.store.approve(waiting.id).result == 2


def test_a_runs_own_changes_and_a_set_without_a_get_are_no_clash(workspace):
    steps = "[state: {set: n, value: 1}, state: {get: n}, state: {set: n, value: 2}, state: {set: n, value: 3}]"
    assert [workspace.run_steps(steps).result for _ in range(2)] == [3, 3]
