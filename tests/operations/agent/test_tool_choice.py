import pytest

from tests.fakes.providers import asks, call, says


@pytest.mark.parametrize(
    ("choice", "reply"),
    [
        ("required", says("Done.")),
        ("Ping", says("Done.")),
        ("Ping", asks(call("charge"))),
        ("none", asks(call("charge"))),
    ],
)
def test_a_server_that_ignores_the_choice_fails_the_step(desk, service, choice, reply):
    desk.model.script(reply)
    assert 'it ignored "tool_choice:' in desk.run(f"tool_choice: {choice}").error["message"]
    assert not service.hits
