"""An answer that does not count is refused, and the refusal says why."""

import time

import pytest

import engine
from engine.api.serving.inbox import inbox
from tests.fakes.service import Reply
from tests.harness import API, SECRET


def test_the_command_does_not_report_an_approval_that_came_too_late(workspace):
    run = workspace.run_steps("- {approval: {question: Go, expires: 0.01}, on_error: continue}")
    time.sleep(0.02)
    said = workspace.cli("approve", run.id, "--json", exit=2)
    assert "does not count" in said.stderr and "expired at" in said.stderr and f"resume {run.id}" in said.stderr
    assert workspace.store.resume(run.id).status == "success"
    with pytest.raises(engine.UsageError, match="expired at"):
        workspace.store.approve(run.id, "q1")


@pytest.mark.parametrize("question", ["q1", None])
def test_of_two_answers_at_once_the_second_names_the_first(workspace, monkeypatch, question):
    from engine.runtime.runs import launch

    run, reopen = workspace.run_steps("- approval: Go"), launch.reopen

    def overtaken(*arguments, **options):
        monkeypatch.setattr(launch, "reopen", reopen)
        workspace.store.reject(run.id, reason="too dear", by="Bo")
        return reopen(*arguments, **options)

    monkeypatch.setattr(launch, "reopen", overtaken)
    with pytest.raises(engine.UsageError, match=r"q1 .* was already rejected by Bo at .* \(too dear\)"):
        workspace.store.approve(run.id, question, by="Ada")
    assert "Rejected by Bo" in workspace.store.log(run.id)["error"]["message"]


def test_the_fields_of_a_write_in_doubt_hold_no_secret_or_token_and_have_a_limit(workspace, service):
    steps = """
        - http: {connection: Api, method: POST, path: /ship, json: "{{ dict(body, key=apiKey) }}"}
    """
    token = "made-up-" + "t0k3n" * 6
    for body in ({"access_token": token}, {"pad": "x" * 60_000}):
        service.on("/ship", Reply(drop=True))
        workspace.store.resume(workspace.run_steps(steps, API + "globals: {body: {}}\n", body=body).id)
    small, large = (question["fields"]["body"] for question in inbox(workspace.store, "project"))
    assert small == {"access_token": "***", "key": "***"}
    assert large.endswith("x… (cut from 60,022 characters)") and len(large) < 50_100
    assert SECRET.encode() not in workspace.stored_bytes()
