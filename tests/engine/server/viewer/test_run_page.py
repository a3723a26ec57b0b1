"""A run's timeline and details, in a browser."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.engine.server.viewer.browsing import BIG_ID, MARKUP, SHOP, button, open_row, region, row, tab_to
from tests.fakes.providers import asks, call, says
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.browser

COUNTER = """
    globals: {passes: 0}
    operations:
      Count:
        inputs: {n: {type: integer}}
        steps: [script: '$passes = $passes + 1; If($passes == $n, RaiseError("pass " + $n + " broke"))']
        on_success: Count
"""


def test_a_long_result_is_shown_and_copied_whole(page, visit, serve, service, workspace):
    text, result = "operations: {Fetch: {steps: [http: {connection: Api, path: /long}]}}", "word " * 1000 + "the end"
    service.on("/long", Reply(result))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(serve(text), f"runs/{workspace.run(text, API).id}")
    button(page, "Copy the result").click()
    assert page.evaluate("navigator.clipboard.readText()") == result
    expect(region(page, "Result")).not_to_contain_text("the end")
    button(page, "Show all 5,007 characters").click()
    expect(region(page, "Result")).to_contain_text("the end")


def test_a_conversation_grows_without_disturbing_the_reader(page, visit, agent, service):
    model, project, client = agent
    hold = threading.Event()
    service.on("/find", Reply("line\n" * 150), Reply("second", hold=hold))
    model.script(
        asks(call("find", {"key": int(BIG_ID)}), text="Looking."), asks(call("find", {"key": 2})), says("All found.")
    )
    execution = project.start("Ask", {"question": "Where is it?"})
    threading.Thread(target=execution.run).start()
    service.wait_for("/find", 2)
    visit(client, f"runs/{execution.id}")
    chat, details = region(page, "Conversation"), region(page, "Details")
    expect(chat).to_contain_text(re.compile(r"Be brief\..*Where is it\?.*100 in · 10 out.*Looking\..*running"))
    first_call = chat.get_by_role("button", name=f"find key: {BIG_ID}")
    first_call.click()
    details.evaluate("pane => pane.scrollTo(0, 150)")
    hold.set()
    expect(chat).to_contain_text("All found.")
    expect(page.get_by_text("300 in · 30 out")).to_be_visible()
    expect(first_call).to_be_focused()
    expect(first_call).to_have_attribute("aria-expanded", "true")
    assert details.evaluate("pane => pane.scrollTop") == 150


def test_markup_in_a_conversation_shows_as_text(page, visit, agent, service):
    model, project, client = agent
    service.on("/find", Reply({MARKUP: MARKUP}))
    model.script(asks(call("find", {"key": MARKUP}), call(MARKUP), text=MARKUP), says(MARKUP))
    visit(client, f"runs/{project.run('Ask', {'question': MARKUP}).id}")
    page.get_by_role("button", name="find key").click()
    expect(page.locator(".bubble")).to_have_text([MARKUP] * 3)
    expect(page.locator("main :is(img, script, b)")).to_have_count(0)
    row(page, "http").click()
    expect(region(page, "Details")).to_contain_text(re.compile(f"Response.*{re.escape(MARKUP)}", re.S))
    expect(page.locator("main :is(img, script, b)")).to_have_count(0)


def test_the_keyboard_is_enough(page, visit, serve, workspace):
    run = workspace.run(SHOP, API, order=1)
    visit(serve(SHOP))
    tab_to(page, page.get_by_role("link", name="Refund"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("tree"))
    for key, name in [("ArrowUp", "look it up"), ("ArrowLeft", "Refund"), ("End", "ask"), ("Home", "Refund")]:
        page.keyboard.press(key)
        expect(region(page, "Details").get_by_role("heading", level=2)).to_have_text(name)
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("treeitem")).to_have_count(1)
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("treeitem")).to_have_count(3)
    tab_to(page, button(page, "Reject…"))
    page.keyboard.press("Enter")
    page.keyboard.type("not today\n")
    expect(region(page, "Error")).to_contain_text("not today")
    assert workspace.store.log(run.id)["status"] == "error"


def test_a_run_of_thousands_of_operations_builds_only_what_is_in_sight(page, visit, serve, workspace):
    run = workspace.run(COUNTER, n=3000)
    visit(serve(COUNTER), f"runs/{run.id}")
    expect(open_row(page)).to_be_in_viewport()
    expect(region(page, "Details")).to_contain_text("pass 3000 broke")
    assert page.get_by_role("treeitem").count() < 100
    button(page, "Collapse all").click()
    expect(row(page, "script")).to_have_count(0)
    button(page, "Expand all").click()
    page.get_by_role("tree").press("Home")
    expect(page.locator("#row-1")).to_be_in_viewport()
    page.get_by_label("Find a step").fill("broke")
    expect(page.get_by_role("treeitem")).to_have_count(2)
