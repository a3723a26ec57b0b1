"""Answering questions in the browser: a card shows what the store holds, whichever button was pressed."""

import re
import threading
import time

import pytest
from playwright.sync_api import expect

from tests.engine.server.serving import ADMIN, hold_open
from tests.engine.server.viewer.browsing import SHOP, button, region
from tests.fakes.service import Reply, eventually
from tests.harness import API, SECRET

pytestmark = pytest.mark.browser

TWO_QUESTIONS = """
    operations:
      Both:
        steps:
          - for_each: {items: [a, b], as: one, concurrency: 2, steps: [run: {operation: Pay, with: {to: "{{ one }}"}}]}
      Pay:
        approval: true
        inputs: {to: {}}
        steps: [http: {connection: Api, method: POST, path: "/pay/{{ to }}"}]
"""
THREE_WRITES = """
    operations:
      Ship:
        steps:
          - for_each:
              items: [{sku: A-1}, {sku: B-2}, {sku: C-3}]
              as: line
              concurrency: 3
              steps:
                - http:
                    connection: Api
                    method: POST
                    path: /ship
                    json: {note: NOTE, parcel: "parcel {{ line.sku }}", key: "{{ apiKey }}"}
                  save: sent
                - log: "Label {{ sent.label }}"
""".replace("NOTE", "x" * 250)
SEND = """
    operations:
      Send:
        approval: true
        inputs: {to: {}, words: {}, copies: {}, cc: {required: false}}
        steps: [log: sent]
"""


def card(page, text):
    return page.get_by_role("article").filter(has_text=text)


def paying(page, who):
    return page.get_by_role("article").filter(
        has=page.get_by_role("definition").filter(has_text=re.compile(f"^{who}$"))
    )


def freeze(page):
    """The page hears nothing new until it sends something, like a tab that was in the background."""
    held, is_frozen = [], [True]

    def on_request(route):
        if is_frozen[0] and route.request.method == "GET":
            held.append(route)
            return
        is_frozen[0] = False
        route.continue_()
        while held:
            held.pop().continue_()

    page.route(re.compile("/(questions|runs)"), on_request)


@pytest.mark.parametrize("place", ["inbox", "runs/last"])
def test_a_second_question_stays_open_while_the_first_ones_work_goes_on(page, visit, serve, service, workspace, place):
    hold, run = hold_open(service, "/pay/a"), workspace.run(TWO_QUESTIONS, API)
    visit(serve(TWO_QUESTIONS), place.replace("last", run.id))
    first, second = paying(page, "a"), paying(page, "b")
    button(second, "Reject…").click()
    second.get_by_label("Reason").fill("wrong account")
    button(first, "Approve").click()
    service.wait_for("/pay/a")
    expect(page.locator(".receipt")).to_contain_text(["Approved by someone in the viewer"])
    expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
    expect(second.get_by_label("Reason")).to_have_value("wrong account")

    button(second, "Reject").click()
    expect(second).to_contain_text("“Reject” is not sent yet")
    button(second, "Take it back").click()
    expect(second.get_by_label("Reason")).to_have_value("wrong account")
    second.get_by_label("Reason").fill("too much")
    button(second, "Reject").click()
    expect(second).to_contain_text("not sent yet")
    hold.set()
    expect(page.locator(".receipt").last).to_contain_text("Rejected by someone in the viewer: too much")
    eventually(lambda: workspace.store.log(run.id)["status"] == "error")
    assert not service.hits["/pay/b"]


def test_all_that_an_answer_sends_is_on_screen(page, visit, serve, workspace):
    run = workspace.run(SHOP, API, order=1)
    visit(serve(SHOP), "inbox")
    page.get_by_label("Your name").fill("Ada")
    button(page, "Reject…").click()
    page.get_by_label("Reason").fill("typed in the inbox")
    page.get_by_role("link", name=run.id).click()
    expect(page.get_by_role("tree")).to_be_visible()
    expect(page.get_by_label("Reason")).to_have_value("typed in the inbox")
    button(page, "Back").click()
    button(page, "Reject…").click()
    # Another tab stores another name.
    page.evaluate("localStorage.approver = 'Bo'")
    expect(page.get_by_label("Reason")).to_have_value("")
    expect(page.get_by_label("Your name")).to_have_value("Ada")
    button(page, "Reject").click()
    expect(region(page, "Error")).to_contain_text("Rejected by Ada in the viewer (unchecked name) (Refund order 1?)")


def test_each_write_in_doubt_shows_its_item_and_body_and_asks_for_its_value(page, visit, serve, service, workspace):
    together = threading.Barrier(3)
    service.handlers["/ship"] = lambda hit: together.wait(60) is None or Reply(drop=True)
    run = workspace.store.resume(workspace.run(THREE_WRITES, API).id)
    visit(serve(THREE_WRITES), "inbox")
    expect(page.get_by_role("article")).to_have_count(3)
    for sku in ("A-1", "B-2", "C-3"):
        one = card(page, sku)
        expect(one.get_by_role("term")).to_have_text(["item", "body"])
        expect(one.get_by_role("definition")).to_contain_text([f'"sku": "{sku}"', f'"parcel": "parcel {sku}"'])
        expect(one).not_to_contain_text(SECRET)
        button(one, "It is already done…").click()
        field = one.get_by_label("What it returned")
        button(one, "Go on").click()
        assert field.evaluate("input => input.validity.valueMissing")
        field.fill(f'{{"label": "for {sku}"}}')
        button(one, "Go on").click()
        expect(one.get_by_role("status")).to_contain_text("Marked as already done by")
    eventually(lambda: workspace.store.log(run.id)["status"] == "success")
    assert sorted(text for text in workspace.messages(run) if "Label" in text) == [
        f"Label for {sku}" for sku in ("A-1", "B-2", "C-3")
    ]
    assert len(service.hits["/ship"]) == 3 and SECRET.encode() not in workspace.stored_bytes()


def test_a_value_that_the_step_cannot_use_leaves_the_question_open(page, visit, serve, workspace, monkeypatch, service):
    def refuse(self, request, value):
        raise ValueError("should be a list of rows")

    monkeypatch.setattr("operations.http.exchange.HttpExchange.from_value", refuse)
    text = "operations: {Ship: {steps: [http: {connection: Api, method: POST, path: /ship}]}}"
    service.on("/ship", Reply(drop=True))
    workspace.store.resume(workspace.run(text, API).id)
    visit(serve(text), "inbox")
    button(page, "It is already done…").click()
    page.get_by_label("What it returned").fill("7")
    button(page, "Go on").click()
    expect(page.get_by_role("alert")).to_contain_text("should be a list of rows")
    expect(page.get_by_label("What it returned")).to_have_value("7")
    expect(page.locator(".receipt")).to_have_count(0)


def test_an_approval_just_after_expiry_says_expired(page, visit, serve, service, workspace, monkeypatch):
    text = SHOP.replace('"Refund order {{ order }}?"', "{question: Refund, expires: 1h}")
    workspace.run(text, API, order=1)
    # The server has not yet noticed when the answer comes.
    monkeypatch.setattr("engine.server.recovery.Recovery.work", lambda self: None)
    visit(serve(text), "inbox")
    expect(button(page, "Approve")).to_be_visible()
    freeze(page)
    monkeypatch.setattr("engine.store.tables.waits.time", Later)
    button(page, "Approve").click()
    expect(page.locator(".receipt")).to_contain_text("Expired. No answer came in time")
    expect(page.get_by_role("alert")).to_have_text("Your answer came too late, and did not count.")
    assert not service.hits["/refund"]


class Later:
    """The module `time`, in two hours."""

    monotonic, sleep = time.monotonic, time.sleep

    @staticmethod
    def time():
        return time.time() + 7200


@pytest.mark.parametrize("place", ["inbox", "runs/last"])
def test_a_stale_tab_says_who_answered_and_how(page, visit, serve, service, workspace, place):
    run = workspace.run(SHOP, API, order=1)
    visit(serve(SHOP), place.replace("last", run.id))
    expect(button(page, "Approve")).to_be_visible()
    freeze(page)
    workspace.store.reject(run.id, reason="too dear", by="Bo")
    button(page, "Approve").click()
    expect(page.locator(".receipt")).to_contain_text("Rejected by Bo: too dear")
    expect(page.get_by_role("alert")).to_have_text("Your answer came too late, and did not count.")
    assert not service.hits["/refund"]


def test_of_two_answers_at_once_the_loser_hears_of_the_winner(page, visit, serve, service, workspace):
    hold, run, client = hold_open(service, "/refund"), workspace.run(SHOP, API, order=1), serve(SHOP)

    def overtake(route):
        client.post(f"/runs/{run.id}/approve", json={"by": "Bo"}, headers=ADMIN)
        route.continue_()

    visit(client, "inbox")
    page.route("**/reject", overtake)
    button(page, "Reject…").click()
    button(page, "Reject").click()
    expect(page.locator(".receipt")).to_contain_text("Approved by Bo")
    expect(page.get_by_role("alert")).to_contain_text("did not count")
    hold.set()


def test_a_question_of_a_cancelled_run_says_so(page, visit, serve, workspace):
    run = workspace.run(SHOP, API, order=1)
    visit(serve(SHOP), "inbox")
    expect(button(page, "Approve")).to_be_visible()
    workspace.store.cancel(run.id)
    expect(page.locator(".receipt")).to_contain_text("Not answered. The run was cancelled")


def test_long_arguments_show_as_fields_each_clipped_and_whole_on_request(page, visit, serve, workspace):
    text = 'Dear "Ada",\n' + "word " * 5996 + "the end."
    workspace.run(SEND, API, to="ada@example.com\u202e", words=text, copies=[1, 9007199254740993123])
    page.set_viewport_size({"width": 390, "height": 800})
    visit(serve(SEND), "inbox")
    expect(page.get_by_role("term")).to_have_text(["to", "words", "copies", "cc"])
    to, long, copies, _ = page.get_by_role("definition").all()
    expect(to).to_have_text(r"ada@example.com\u202e")
    expect(copies).to_have_text("[ 1, 9007199254740993123 ]")
    expect(long).to_contain_text('Dear "Ada",')
    expect(long).not_to_contain_text("the end.")
    expect(button(page, "Approve")).to_be_in_viewport()
    button(page, "Show all 30,000 characters").click()
    assert long.locator("p").text_content() == text
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
