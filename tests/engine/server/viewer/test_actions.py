"""Starting, answering, resuming and cancelling, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.engine.server.viewer.browsing import SHIPPING, SHOP, button, open_row, region, row
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.browser


def test_the_form_puts_each_fault_at_its_field(page, visit, serve, workspace):
    visit(serve(SHOP), "start/Refund")
    order, lines = page.get_by_label(re.compile("^order")), page.get_by_label("lines")
    lines.fill("[1,")
    button(page, "Start").click()
    expect(lines).to_have_accessible_description(re.compile("This is not JSON"))
    lines.fill('[1, "two"]')
    button(page, "Start").click()
    expect(order).to_have_accessible_description(re.compile("A value is required"))
    expect(lines).to_have_accessible_description(re.compile(r'lines\[1\]: "two" is not of type "integer"'))
    expect(order).to_be_focused()
    expect(lines).to_have_value('[1, "two"]')
    assert not workspace.store.runs()


def test_a_failed_run_opens_at_its_failure_and_resumes(page, visit, serve, service, workspace):
    service.on("/order", Reply("out of order", 503))
    run = workspace.run(SHOP, API, order=1)
    visit(serve(SHOP), f"runs/{run.id}")
    expect(region(page, "Error")).to_contain_text("answered 503: out of order")
    expect(region(page, "Error")).to_contain_text("project.yaml:13 in Refund")
    expect(open_row(page)).to_contain_text("look it up")
    expect(row(page, "Apologise")).to_contain_text("on failure")
    button(page, "Resume").click()
    button(page, "Cancel…").click()
    button(page, "Keep it").click()
    button(page, "Reject…").click()
    button(page, "Back").click()
    expect(button(page, "Approve")).to_be_visible()
    button(page, "Cancel…").click()
    button(page, "Cancel the run").click()
    expect(page.get_by_role("status").filter(has_text=re.compile("^Cancelled$"))).to_be_visible()
    assert len(service.hits["/order"]) == 2


@pytest.mark.parametrize(
    ("label", "receipt", "requests"),
    [("Repeat it", "Marked to be repeated", 2), ("It is already done…", "Marked as already done", 1)],
)
def test_a_write_in_doubt_is_repeated_or_passed_over(page, visit, serve, service, workspace, label, receipt, requests):
    service.on("/ship", Reply(drop=True))
    run = workspace.run(SHIPPING, API)
    workspace.store.resume(run.id, force=True)
    visit(serve(SHIPPING), "inbox")
    expect(page.get_by_role("heading", name="Outcome unknown")).to_be_visible()
    button(page, label).click()
    if requests == 1:
        field = page.get_by_label("What it returned, as JSON")
        field.fill("{id: 7}")
        button(page, "Go on").click()
        assert "should be JSON" in field.evaluate("input => input.validationMessage")
        field.fill('{"id": 7}')
        button(page, "Go on").click()
    expect(page.locator(".receipt strong")).to_have_text(receipt)
    page.get_by_role("link", name="See how the run went on").click()
    expect(page.get_by_role("status").filter(has_text="Success")).to_be_visible()
    assert len(service.hits["/ship"]) == requests


def test_a_resume_past_a_handlers_write_needs_a_second_click_and_shows_what_it_left(
    page, visit, serve, service, workspace
):
    service.on("/ship", Reply("down", 503), Reply("shipped"))
    visit(serve(SHIPPING), f"runs/{workspace.run(SHIPPING, API).id}")
    row(page, "take back").click()
    details = region(page, "Details")
    expect(details).to_contain_text(f"POST {service.url}/undo")
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_contain_text("Check the steps that follow the failure")
    assert len(service.hits["/ship"]) == 1
    button(page, "Resume all the same").click()
    expect(region(page, "Result")).to_contain_text("shipped")
    expect(row(page, "Undo")).to_contain_text("on failure, before a resume")
    expect(details).to_contain_text(re.compile("set aside.*It was not undone"))
    row(page, "send").click()
    expect(details.get_by_role("button", name="/ship", expanded=False)).to_contain_text("discarded")
    expect(details.get_by_role("button", name="/ship", expanded=True)).to_have_count(1)


def test_only_a_resume_with_current_files_sees_a_correction(page, visit, serve, service, workspace):
    text = "operations: {Fetch: {steps: [http: {connection: Api, path: /wrong}]}}"
    service.on("/wrong", Reply("no such page", 404), Reply("still none", 404))
    service.on("/right", Reply("found"))
    run = workspace.run(text, API)
    visit(serve(text.replace("/wrong", "/right")), f"runs/{run.id}")
    button(page, "Resume").click()
    expect(region(page, "Error")).to_contain_text("still none")
    button(page, "Resume with current files").click()
    expect(region(page, "Result")).to_contain_text("found")


def test_a_double_click_in_the_inbox_answers_one_question(page, visit, serve, workspace):
    first, second = (workspace.run(SHOP, API, order=order) for order in (1, 2))
    visit(serve(SHOP), "inbox")
    expect(page.get_by_role("link", name="Inbox 2")).to_be_visible()
    box = button(page, "Approve").first.bounding_box()
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    page.get_by_role("link", name="See how the run went on").click()
    expect(region(page, "Result")).to_be_visible()
    assert [workspace.store.log(run.id)["status"] for run in (first, second)] == ["success", "waiting"]
