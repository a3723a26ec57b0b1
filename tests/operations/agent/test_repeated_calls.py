"""A model that calls again repeats no write, and the calls of one turn lose no change."""

import pytest

from tests.engine.runtime.posts import counts, post
from tests.fakes.providers import asks, call, says
from tests.fakes.service import Reply

STAMPED = "{script: GUID(), save: id}, http: {connection: Api, method: POST, path: /pay, json: {id: '{{ id }}'}}"


def with_tool(desk, steps, *turns):
    desk.model.script(*turns, says("Done."))
    tool = f"Order: {{description: Order., inputs: {{n: {{default: 1}}, m: {{default: 1}}}}, steps: [{steps}]}}\n"
    return desk.workspace.run(desk.text(tools="[Order]", operations=tool).replace("globals: {", 'globals: {cart: "", '))


def told(desk):
    return [message["content"] for message in desk.model.requests[-1]["messages"] if message["role"] == "tool"]


@pytest.mark.parametrize("pay", [post("/pay"), STAMPED])
def test_the_same_call_after_a_write_in_doubt_asks(desk, service, pay):
    service.on("/pay", Reply(drop=True))
    turns = asks(call("order", {"n": 1, "m": 2})), asks(call("order", {"m": 2, "n": 1}))
    run = with_tool(desk, f"{post('/reserve')}, {pay}", *turns)
    assert [question["kind"] for question in run.waiting] == ["in_doubt"]
    assert desk.workspace.store.approve("last", already_done=True).result == "Done."
    assert counts(service) == {"/reserve": 1, "/pay": 1}
    assert told(desk)[1].startswith("The call was made")


def test_so_does_one_whose_tool_handled_the_failure(desk, service):
    service.on("/pay", Reply(drop=True))
    pay = STAMPED.replace("http:", "{on_error: continue, http:") + "}"
    run = with_tool(desk, pay, asks(call("order"), call("unknown")), asks(call("order")))
    assert (len(run.waiting), counts(service)) == (1, {"/pay": 1})


def test_the_same_call_after_a_failure_keeps_what_the_first_wrote(desk, service):
    service.on("/pay", Reply("down", 503))
    run = with_tool(desk, f"{post('/reserve')}, {post('/pay')}", *[asks(call("order"))] * 3)
    assert (run.result, counts(service)) == ("Done.", {"/reserve": 2, "/pay": 3})


def test_a_call_with_other_arguments_is_another_write(desk, service):
    service.on("/pay", Reply(drop=True))
    run = with_tool(desk, STAMPED, asks(call("order", {"n": 1})), asks(call("order", {"n": 2})))
    assert (run.result, counts(service)) == ("Done.", {"/pay": 2})


def test_calls_of_one_turn_that_add_to_a_global_all_count(desk):
    run = with_tool(desk, "script: $cart = $cart + String($n)", asks(*(call("order", {"n": n}) for n in (3, 1, 2))))
    assert (run.globals["cart"], told(desk)) == ("312", ["3", "31", "312"])


def test_a_clash_that_the_checks_cannot_see_fails_the_step(desk):
    steps = """script: 'name = "cart"; Set(name, Get(name) + "x")'"""
    run = with_tool(desk, steps, asks(call("order"), call("order")))
    assert 'the global "cart"' in run.error["message"]
    assert "parallel_tool_calls: false" in run.error["message"]
