"""`wait` for a time, and the wake time of `Sleep`."""

import time
from datetime import UTC, datetime, timedelta

import pytest

import engine
from engine.api.store import backend_of
from engine.store.database import change
from tests.engine.runtime.interpreter.orders import NO_HOLD, kinds, woken
from tests.engine.runtime.posts import counts, post
from tests.fakes.service import eventually
from tests.harness import API


def due_in(run):
    return (datetime.fromisoformat(run.waiting[0]["due"]) - datetime.now(UTC)).total_seconds()


@pytest.mark.parametrize(("written", "seconds"), [("3d", 259_200), ("{for: 90m}", 5400), ('"{{ 60 * 2 }}"', 120)])
def test_a_long_timer_lets_the_process_go(workspace, written, seconds):
    run = workspace.run_steps(f"- wait: {written}")
    assert (kinds(run), run.waiting[0]["expires"]) == (["timer"], None)
    assert due_in(run) == pytest.approx(seconds, abs=30)
    assert workspace.store.resume(run.id).waiting == run.waiting
    assert (woken(workspace), workspace.store.questions()) == ({}, [])
    with pytest.raises(engine.UsageError, match="waits for a timer, which is no question"):
        workspace.store.approve(run.id)


def test_a_due_timer_continues_its_run_once(workspace, service, either_store):
    run = workspace.run_steps(f"- {post('/before')}\n- wait: 0.05\n- {post('/after')}", NO_HOLD)
    assert eventually(lambda: woken(workspace)) == {run.id: "success"}
    assert (woken(workspace), counts(service)) == ({}, {"/before": 1, "/after": 1})


@pytest.mark.parametrize("written", ["0", '"{{ 0 }}"', "{until: 2020-01-01T00:00:00+02:00}"])
def test_a_time_that_has_come_does_not_wait_and_keeps_the_value_before(workspace, service, written):
    assert workspace.run_steps(f"- script: 7\n- wait: {written}", NO_HOLD).result == 7


def test_until_takes_a_scripts_date(workspace):
    run = workspace.run_steps("- script: $at = Now() + 7200\n- wait: {until: '{{ at }}'}")
    assert due_in(run) == pytest.approx(7200, abs=30)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("wait: {until: 2030-01-01T10:00}", "with a zone"),
        ("wait: {until: tomorrow}", "should be a time such as"),
        ("wait: -1", "should be seconds above 0"),
        ("wait: 3 days", '"3d"'),
        ("wait: {for: 1, event: a}", 'its "timeout"'),
        ("wait: {for: 1, key: a}", 'only with "event"'),
        ("wait: {}", "exactly one of"),
        ("{wait: {event: a}, timeout: 5}", 'move it inside "wait"'),
        ("sleep: 5", 'write "wait: 30s"'),
    ],
)
def test_check_names_a_wrong_wait(workspace, step, words):
    (problem,) = workspace.problems(f"operations:\n  Main:\n    steps:\n      - {step}")
    assert problem.startswith("project.yaml:4:") and ": error: " in problem and words in problem


def test_a_computed_time_without_a_zone_fails_the_step(workspace):
    run = workspace.run_steps("- set: {at: '2030-01-01 10:00'}\n- wait: {until: '{{ at }}'}")
    assert (run.error["kind"], run.error["line"]) == ("data", 5) and "with a zone" in run.error["message"]


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["", "concurrency: 1, ", "concurrency: 2, "])
def test_a_held_timer_counts_against_no_time_out(workspace, loop):
    waits = f"for_each: {{items: [1, 2, 3, 4], {loop}steps: [wait: 0.3, script: 1]}}" if loop else "wait: 0.7"
    run = workspace.run(f"operations:\n  Main: {{timeout: 0.5, steps: [{waits}, script: 5]}}")
    assert (run.error, run.result) == (None, 5)


@pytest.mark.slow
def test_a_timer_that_comes_near_while_another_branch_works_is_held(workspace):
    steps = "[{wait: 0.5, if: $item == 1}, {script: Sleep(1), if: $item == 2}]"
    run = workspace.run_steps(
        f"- for_each: {{items: [1, 2], concurrency: 2, steps: {steps}}}", "limits: {hold_seconds: 0.1}\n"
    )
    assert run.status == "success"


@pytest.mark.slow
@pytest.mark.parametrize("step", ["wait: 50", "script: Sleep(50)", "script: Sleep(5000)"])
def test_the_wake_time_outlives_a_kill(workspace, service, step):
    workspace.write(f"operations: {{Main: {{steps: [{step}, {post('/after')}]}}}}", API)
    process, database = workspace.start("run", workspace.project), backend_of(workspace.store).database
    eventually(lambda: database.query("SELECT 1 FROM effects"))
    process.kill()
    process.wait()
    if "5000" in step:
        run = workspace.store.resume("last")
        assert kinds(run) == ["timer"] and due_in(run) == pytest.approx(5000, abs=60)
        change(database, "UPDATE questions SET expires = ?", time.time() - 1)
    # As if that much time had passed. The whole wait would outlast the command's patience.
    change(database, "UPDATE effects SET started = started - 5000")
    workspace.cli("resume", "--due", timeout=40)
    assert (workspace.store.log("last")["status"], counts(service)) == ("success", {"/after": 1})


def test_new_values_leave_a_timer_as_it_began(workspace):
    text = "operations: {Main: {inputs: {days: {default: 3}}, steps: [wait: '{{ days }}d']}}"
    run = workspace.run(text)
    assert workspace.store.resume(run.id, values={"days": 9}).waiting == run.waiting


def test_a_run_that_cannot_be_continued_is_named_and_keeps_no_other_back(workspace, service, monkeypatch):
    needy = workspace.run_steps("- wait: 0.01", NO_HOLD)
    other = workspace.run_steps("- wait: 0.01", "limits: {hold_seconds: 0}\n")
    monkeypatch.delenv("SERVICE_KEY")
    time.sleep(0.05)
    first, second = workspace.store.resume_due()
    assert [(run.id, run.status) for run in (first, second)] == [(needy.id, "waiting"), (other.id, "success")]
    assert 'needs the secret "apiKey"' in first.error["message"]


def test_in_a_project_test_days_pass_at_once(workspace):
    later = (datetime(2026, 1, 1, 12, tzinfo=UTC) + timedelta(days=10)).isoformat()
    steps = f"[wait: 3d, script: $a = Now(), wait: {{until: '{later}'}}, script: $b = Now()]"
    test = f"expect: {{globals: {{a: '2026-01-04T12:00:00+00:00', b: '{later}'}}}}"
    workspace.write(f"operations: {{Main: {{steps: {steps}}}}}", files={"tests/a.yaml": test})
    assert [str(failure) for failure in engine.run_tests(workspace.project)[0].failures] == []
