import pytest

import engine
from tests.fakes.providers import asks, call, says

MESSAGE = 'My "pay"\nis late {{ 1 + 1 }}'


@pytest.mark.parametrize(
    ("operation", "reply", "target", "messages"),
    [
        (
            "Route By Function Call",
            asks(call("notify_hr", {"email_body": "Late pay"})),
            "Notify HR",
            ["For HR: Late pay"],
        ),
        ("Route By Function Call", asks(call("notify_it", "{broken")), "Notify IT", [f"For IT: {MESSAGE}"]),
        ("Route By Function Call", asks(call("notify_legal")), "Ask For Clarification", []),
        ("Route By Function Call", says("Hello!"), "Ask For Clarification", []),
        ("Route By Prompt", says(" HR.\n"), "Notify HR", [f"For HR: {MESSAGE}"]),
        ("Route By Prompt", says("unclear"), "Ask For Clarification", []),
        ("Route By Prompt", says("I think it is for hr"), "Ask For Clarification", []),
    ],
)
def test_routes(workspace, example, model, operation, reply, target, messages):
    model.script(reply)
    run = engine.load(example("routing"), workspace.store).run(operation, {"user_message": MESSAGE})
    assert (run.status, workspace.operations()[-1]["name"], workspace.messages()) == ("success", target, messages)
    assert model.requests[0]["messages"][-1]["content"].endswith(MESSAGE)


@pytest.mark.model
@pytest.mark.parametrize("operation", ["Route By Function Call", "Route By Prompt"])
def test_on_the_embedded_model(workspace, example, monkeypatch, operation):
    monkeypatch.delenv("MODEL_URL", raising=False)
    engine.load(example("routing"), workspace.store).run(operation, {"user_message": "My laptop will not start"})
    assert workspace.operations()[-1]["name"] == "Notify IT"
