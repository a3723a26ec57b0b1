"""How far a resume or a retry goes back, and what it never does twice on the way."""

import re

import pytest

import engine
from tests.engine.runtime.posts import counts, post
from tests.fakes.service import Reply
from tests.harness import API

DOWN = Reply("down", 503)


def with_handler(*steps):
    handler = ", ".join(steps)
    return f"operations:\n  Main: {{steps: [{post('/ship')}], on_failure: Undo}}\n  Undo: {{steps: [{handler}]}}"


@pytest.mark.parametrize(
    "write", [post("/refund", idempotent="true"), "file: {write: undone.txt, content: x}", "state: {set: a, value: 1}"]
)
def test_a_handler_that_wrote_needs_force_even_if_its_write_is_repeatable(workspace, service, write):
    service.on("/ship", DOWN)
    workspace.run(with_handler(write), API)
    with pytest.raises(engine.UsageError, match="--force"):
        workspace.store.resume("last")


def test_a_handler_that_only_read_needs_no_force(workspace, service):
    service.on("/ship", DOWN)
    reads = ["http: {connection: Api, path: /look}", "file: {read: project.yaml}", "state: {get: a}"]
    workspace.run(with_handler(*reads, "{script: Now(); Sleep(0), idempotent: true}"), API)
    assert workspace.store.resume("last").status == "success"


def test_force_does_not_repeat_the_handlers_write(workspace, service):
    service.on("/ship", DOWN, DOWN, DOWN)
    workspace.run(with_handler(post("/refund")), API)
    assert [workspace.store.resume("last", force=True).status for _ in range(3)] == ["error", "error", "success"]
    assert counts(service) == {"/ship": 4, "/refund": 1}


def test_force_does_not_repeat_a_write_between_the_failure_and_its_report(workspace, service):
    service.on("/ship", DOWN)
    service.on("/charge", Reply("receipt 1"))
    text = f"""
        operations:
          Main:
            steps:
              - script: $shipped = RunOperation("<TAG>operation:Ship</TAG>")
              - {post("/charge", save="receipt")}
              - script: If(!$shipped, RaiseError(GetLastError()))
              - {post("/charge")}
          Ship: {{steps: [{post("/ship")}, {post("/label")}]}}
    """
    workspace.run(text, API)
    run = workspace.store.resume("last", force=True)
    assert (run.status, run.globals["receipt"]) == ("success", "receipt 1")
    assert counts(service) == {"/ship": 2, "/label": 1, "/charge": 2}
    assert sum("Not repeated" in message for message in workspace.messages()) == 1


def test_a_handlers_write_in_doubt_needs_force_and_then_an_answer(workspace, service):
    service.on("/refund", Reply(drop=True))
    text = f"operations:\n  Main: {{steps: [script: 1 / 0], on_failure: Undo}}\n  Undo: {{steps: [{post('/refund')}]}}"
    workspace.run(text, API)
    with pytest.raises(engine.UsageError, match="--force"):
        workspace.store.resume("last")
    assert [one["kind"] for one in workspace.store.resume("last", force=True).waiting] == ["in_doubt"]
    assert counts(service) == {"/refund": 1}


def test_a_rejected_approval_is_asked_and_announced_anew(workspace, service):
    main = "Main: {steps: [approval: {question: Go, notify: Tell}]}"
    workspace.run(f"operations:\n  {main}\n  Tell: {{steps: [{post('/tell')}]}}", API)
    assert workspace.store.reject("last").status == "error"
    assert [one["id"] for one in workspace.store.resume("last").waiting] == ["q2"]
    assert (workspace.store.approve("last").status, counts(service)) == ("success", {"/tell": 2})


def test_a_resumed_step_has_all_its_attempts_again(workspace, service):
    service.on("/ship", *[DOWN] * 5)
    assert workspace.run_steps(f"- {post('/ship', retry='{attempts: 3, delay: 0.001}')}", API).status == "error"
    assert (workspace.store.resume("last").status, counts(service)) == ("success", {"/ship": 6})


def test_a_last_attempt_in_doubt_is_asked_about(workspace, service):
    service.on("/ship", DOWN, Reply(drop=True))
    workspace.run_steps(f"- {post('/ship', retry='{attempts: 3, delay: 0.001}')}", API)
    assert (workspace.store.resume("last").status, counts(service)) == ("waiting", {"/ship": 2})


@pytest.mark.parametrize("around", ["{}", "for_each: {{items: [1, 2], concurrency: 2, steps: [{}]}}"])
def test_retry_stops_at_a_write_in_doubt_whose_error_was_reworded(workspace, service, around):
    service.on("/charge", Reply(drop=True), Reply(drop=True))
    # An item that began after an equal write was in doubt would ask instead.
    request = "'/charge', json: {n: '{{ item }}'}" if "item" in around else "/charge"
    charge = around.format(post(request, on_error="[script: RaiseError('no luck')]"))
    main = "Main: {steps: [{run: Pay, retry: {attempts: 3, delay: 0.001}}]}"
    run = workspace.run(f"operations:\n  {main}\n  Pay: {{steps: [{charge}]}}", API)
    body, item = (r' with {"n":[12]}', r" \(at item 1\)") if "item" in around else ("", "")
    message = rf"no luck \(not tried again: the outcome of POST {service.url}/charge{body} is unknown\){item}"
    assert re.fullmatch(message, run.error["message"])
    assert [name for name, _ in workspace.statuses()] == ["Main", "Pay"]


def test_an_idempotency_key_follows_its_request(workspace, service):
    service.on("/next", Reply("a"), Reply("b"), Reply("b"))
    service.on("/check", DOWN, DOWN)
    put = "{http: {connection: Api, method: POST, path: /put, body: '{{ letter }}'}, idempotent: true}"
    steps = f"{{http: {{connection: Api, path: /next}}, save: letter}}, {put}, {put}, {post('/check')}"
    main = "Main: {steps: [{run: Try, retry: {attempts: 3, delay: 0.001}}]}"
    assert workspace.run(f"operations:\n  {main}\n  Try: {{steps: [{steps}]}}", API).status == "success"
    keys = [hit.headers["idempotency-key"] for hit in service.hits["/put"]]
    assert (len(set(keys[:4])), keys[4:]) == (4, keys[2:4])


def test_two_failed_calls_alongside_are_resumed_though_their_caller_goes_another_way(workspace, service):
    service.on("/pause", DOWN)
    service.on("/ship", DOWN, DOWN)
    start = "{run: {operation: Ship, wait: false, with: {n: %d}}}"
    pause = "{http: {connection: Api, path: /pause}, retry: {attempts: 2, delay: 0.001}}"
    text = f"""
        operations:
          Main: {{steps: [{start % 1}, {pause}, {start % 2}]}}
          Ship:
            inputs: {{n: {{type: integer}}}}
            steps: [{post("'/pack/{{ n }}'")}, {post("/ship")}]
    """
    assert workspace.run(text, API).status == "error"
    assert workspace.store.resume("last", force=True).status == "success"
    assert [counts(service)[path] for path in ("/pack/1", "/pack/2", "/ship")] == [1, 1, 4]
