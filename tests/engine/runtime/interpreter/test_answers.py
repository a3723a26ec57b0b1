"""Approvals whose values can be changed or have to be given."""

import pytest

import engine
from tests.fakes.providers import FakeProvider, asks, call, says
from tests.harness import API, SECRET

REFUND = """
    operations:
      Main:
        steps: [run: {operation: Refund, with: {amount: 500, to: kim}}, set: {after: "{{ amount | default('unset') }}"}]
      Refund:
        approval: {editable: [amount, note]}
        inputs: {amount: {type: integer, maximum: 1000, default: 1}, to: {type: string}, note: {required: false}}
        steps:
          - http: {connection: Api, method: POST, path: /refund, json: {amount: "{{ amount }}", note: "{{ note }}"}}
"""
CARRIER = """
    - approval:
        question: Which carrier?
        inputs:
          carrier: {type: string, enum: [dhl, ups]}
          boxes: {type: integer, default: 1}
          day: {type: string, format: date, required: false}
"""


@pytest.mark.parametrize(
    ("given", "sent"), [({}, {"amount": 500}), ({"AMOUNT": 50, "note": "a"}, {"amount": 50, "note": "a"})]
)
def test_an_edit_holds_for_that_call_and_is_logged(workspace, service, either_store, given, sent):
    run = workspace.store.approve(workspace.run(REFUND, API).id, inputs=given, by="ada")
    assert (service.hits["/refund"][0].json, run.globals["after"]) == (sent, "unset")
    assert ("ada changed amount from 500 to 50" in workspace.messages()) == bool(given)
    recording = engine.record_test(workspace.project, run.id, workspace.store)
    assert (recording.notes, engine.run_tests(workspace.project)[0].failures) == ([], [])


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({}, "carrier: a value is required"),
        ({"carrier": "fedex"}, '"fedex" is not one of'),
        ({"carrier": "dhl", "boxes": "2"}, "boxes:"),
        ({"carrier": "dhl", "box": 2}, 'box: an approver cannot set this; did you mean "boxes"?'),
        ({"carrier": "dhl", "day": "2026-02-30"}, "is not a real date"),
    ],
)
def test_a_wrong_value_leaves_the_question_open(workspace, given, fault):
    run = workspace.run_steps(CARRIER)
    with pytest.raises(engine.InputError, match="stays open") as refused:
        workspace.store.approve(run.id, inputs=given)
    assert fault in refused.value.faults[0]
    done = workspace.store.approve(run.id, inputs={"carrier": "ups"})
    assert done.result == {"carrier": "ups", "boxes": 1, "day": None}


def test_a_plain_approval_takes_no_values(workspace):
    run = workspace.run_steps("- approval: Go")
    with pytest.raises(engine.InputError, match="a: an approver cannot set this"):
        workspace.store.approve(run.id, inputs={"a": 1})


def test_a_secret_that_an_approver_types_is_not_stored(workspace, service):
    workspace.store.approve(workspace.run(REFUND, API).id, inputs={"note": SECRET})
    assert service.hits["/refund"][0].json["note"] == SECRET and SECRET.encode() not in workspace.stored_bytes()


def test_a_model_is_told_what_really_ran(workspace):
    with FakeProvider("openai") as model:
        model.script(asks(call("refund", {"amount": 500})), says("done"))
        text = f"""
            connections:
              Model: {{type: openai, base_url: "{model.url}", api_key: {model.key}}}
            operations:
              Ask: {{steps: [agent: {{connection: Model, model: m, prompt: Refund, tools: [Refund]}}]}}
              Refund:
                approval: {{editable: [amount]}}
                inputs: {{amount: {{type: integer}}}}
                steps: [script: '"paid " + $amount + " " + $function_arguments']
        """
        assert workspace.store.approve(workspace.run(text).id, inputs={"amount": 50}).result == "done"
        told = 'A person changed the inputs of "Refund" before it ran: {"amount":50}. paid 50 {"amount":50}'
        assert model.requests[-1]["messages"][-1]["content"] == told
