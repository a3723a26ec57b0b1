"""The viewer on a run that asks for values, waits for an event, and is undone."""

import pytest
from playwright.sync_api import expect

from tests.engine.server.viewer.browsing import button, region, row
from tests.fakes.service import eventually
from tests.harness import API

pytestmark = pytest.mark.browser

PROJECT = """
    operations:
      Refund:
        approval: {editable: [amount]}
        inputs: {amount: {type: integer, maximum: 1000, default: 500}, to: {default: kim}}
        steps:
          - name: pay
            http: {connection: Api, method: POST, path: /pay, json: ["{{ amount }}", "{{ to }}"]}
            undo: [run: Take Back]
          - approval: {question: "Which carrier?", inputs: {carrier: {type: string, enum: [dhl, ups]}}}
          - wait: {event: collected, key: "{{ Source.carrier }}", timeout: 3d}
      Take Back: {steps: [http: {connection: Api, method: POST, path: /back}]}
"""


def test_values_are_changed_and_given_and_a_cancel_shows_its_undo(serve, workspace, service, page, visit):
    client, run = serve(PROJECT), workspace.run(PROJECT, API)
    visit(client, f"runs/{run.id}")
    page.get_by_label("amount").fill("5000")
    button(page, "Approve with changes").click()
    expect(page.get_by_text("5000 is greater than the maximum of 1000")).to_be_visible()
    page.get_by_label("amount").fill("50")
    button(page, "Approve with changes").click()
    page.get_by_label("carrier").select_option(label="ups")
    button(page, "Approve").click()
    expect(region(page, "Waiting for")).to_contain_text('The event "collected" with the key "ups" times out in')
    expect(page.get_by_text("with amount = 50")).to_be_visible()
    assert [hit.json for hit in service.hits["/pay"]] == [[50, "kim"]]
    button(page, "Cancel…").click()
    button(page, "Cancel the run").click()
    expect(row(page, "undo pay")).to_be_visible()
    eventually(lambda: workspace.store.log(run.id)["status"] == "cancelled")
    assert len(service.hits["/back"]) == 1
