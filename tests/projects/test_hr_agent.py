import json

import pytest

import engine
from tests.fakes.providers import asks, call, says


@pytest.fixture
def ask(example, workspace):
    folder = example("hr-agent")
    return lambda message, **values: engine.load(folder, workspace.store).run(None, {"message": message, **values})


def test_it_has_no_problem(example):
    assert engine.check(example("hr-agent")) == []


def test_each_user_has_their_own_data_and_memory(ask, model):
    model.script(*[asks(call("get_leave_balance", {"employee": "kenji"})), says("Some.")] * 2, says("Welcome."))
    ask("My leave?")
    assert model.results() == ['{"days_left":12}']
    ask("My leave?", user="kenji")
    assert model.results() == ['{"days_left":25}']
    ask("Thanks")
    assert model.results() == ['{"days_left":12}']


def test_the_specialist_alone_reads_the_handbook(ask, model):
    model.script(asks(call("ask_handbook", {"question": "Remote?"})), says("Three days."))
    assert ask("May I work from home?").result == "Three days. (From handbook/working.md)"
    assert ["three days a week" in json.dumps(request) for request in model.requests] == [False, True]


@pytest.mark.slow
def test_a_refund_needs_approval_and_happens_once(ask, model, workspace):
    for expense, outcome in [("E-101", "Refunded 84"), ("E-101", "already"), ("E-201", "no expense E-201")]:
        model.script(asks(call("refund_expense", {"expense_id": expense})), says("Noted."))
        run = ask(f"Refund {expense}")
        assert expense in run.waiting[0]["question"]
        workspace.store.approve(run.id)
        assert outcome in model.results()[-1]
    model.script(asks(call("list_expenses")), says("Two."))
    ask("My expenses?")
    assert [(one["id"], one["refunded"]) for one in json.loads(model.results()[-1])] == [
        ("E-101", True),
        ("E-102", False),
    ]


@pytest.mark.model
def test_on_the_embedded_model(ask, workspace, monkeypatch):
    monkeypatch.delenv("MODEL_URL", raising=False)
    assert ask("How many days of leave do I have left?").status == "success"
    assert ("Get Leave Balance", "success") in workspace.statuses()
    assert "E-101" in ask("Refund my expense E-101.").waiting[0]["question"]
    assert "handbook/working.md" in ask("What does the handbook say about remote work?", user="kenji").result
