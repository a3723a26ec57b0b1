"""A turn that waits stays in its session, and its call is not made twice."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.fakes.providers import asks, call, says
from tests.fakes.service import Reply

REFUND = call("refund", {"amount": 30})


def test_the_next_turn_sees_it_and_asks_nobody(any_desk, workspace, service):
    project, model = any_desk.load("session: s"), any_desk.model
    model.script(
        asks(call("ping"), REFUND), asks(REFUND, call("ping")), says("It waits."), says("Refunded."), says("Bye.")
    )
    first = project.run(None, {"question": "Money back"})
    assert project.run(None, {"question": "Well?"}).result == "It waits."
    assert "Money back" in json.dumps(model.requests[1]) and "pending" in model.results(1)[1]
    assert "was not made again" in model.results()[-2] and model.results()[-1] == "pong guest"
    assert workspace.store.approve(first.id).result == "Refunded." and len(service.hits["/refund"]) == 1
    project.run()
    assert json.dumps(model.requests[-1]).count("Money back") == 1


@pytest.mark.parametrize(("session", "amount"), [("other", 30), ("s", 31)])
def test_another_session_or_amount_has_its_own_question(desk, session, amount):
    desk.model.script(asks(REFUND), asks(call("refund", {"amount": amount})))
    assert [desk.run(f"session: {key}").status for key in ("s", session)] == ["waiting"] * 2


@pytest.mark.parametrize("end", ["cancel", "reject"])
def test_after_its_end_the_call_can_be_asked_again(desk, workspace, either_store, end):
    desk.model.script(asks(REFUND), *[says("No.")] * (end == "reject"), asks(REFUND))
    getattr(workspace.store, end)(desk.run("session: s").id)
    assert desk.run("session: s").status == "waiting"
    assert "pending" not in json.dumps(desk.model.requests[-1])


def test_a_call_that_waits_for_something_else_is_not_begun_again(desk, service):
    book = "Book: {description: Book., steps: [http: {connection: Api, method: POST, path: /book}, wait: 3d]}"
    desk.model.script(asks(call("book")), asks(call("book")), says("Soon."))
    project = desk.load("session: s", tools="[Book]", operations=book)
    assert [project.run().status for _ in range(2)] == ["waiting", "success"]
    assert len(service.hits["/book"]) == 1


def test_turns_at_the_same_time_raise_one_question(desk, workspace, either_store, service):
    together = Barrier(3)
    service.handlers["/gate"] = lambda hit: (together.wait(30) and None) or Reply()
    pay = "Pay: {description: Pay., steps: [http: {connection: Api, path: /gate}, approval: 'Pay?']}"
    desk.model.script(*[asks(call("pay"))] * 3, *[says("It waits.")] * 2)
    project = desk.load("session: s", tools="[Pay]", operations=pay)
    with ThreadPoolExecutor(3) as threads:
        runs = list(threads.map(lambda _: project.run(), range(3)))
    assert sorted(run.status for run in runs) == ["success", "success", "waiting"]
    assert all(workspace.store.inspect(run.id) for run in runs)


def test_a_turn_that_has_seen_a_pending_one_replays_after_that_has_ended(desk, workspace):
    desk.model.script(asks(REFUND), asks(call("refund", {"amount": 5})), says("One."), says("Two."))
    project = desk.load("session: s")
    waiting = [project.run() for _ in range(2)]
    assert [workspace.store.approve(run.id).result for run in waiting] == ["One.", "Two."]
