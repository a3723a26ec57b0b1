"""The list of runs, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.engine.server.serving import serving
from tests.engine.server.viewer.browsing import MARKUP, SHOP, button, open_row
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.browser

ORDERS = """
    operations:
      Look:
        inputs: {order: {type: string}}
        steps: [{name: fetch, http: {connection: Api, path: /order}, on_error: continue}]
      Fail:
        inputs: {why: {type: string}}
        steps: [{name: raise, script: 'RaiseError("failed: " + $why)'}]
"""


def test_the_list_filters_pages_and_keeps_up(page, visit, serve, workspace):
    project = workspace.load(SHOP, API)
    for _ in range(52):
        project.run("Apologise")
    visit(serve(SHOP))
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(rows).to_have_count(2)
    page.get_by_role("link", name="Waiting").click()
    expect(page.get_by_text("No run matches")).to_be_visible()
    project.run("Refund", {"order": 1})
    expect(rows).to_have_text([re.compile("Waiting.*Refund")])
    page.get_by_role("link", name="All").click()
    page.get_by_label("Operation").select_option("Refund")
    expect(rows).to_have_count(1)
    page.get_by_label("Operation").select_option("")
    page.get_by_label("Search").fill("so sorry")
    expect(rows.first).to_contain_text("Apologise")
    expect(page.get_by_label("Search")).to_be_focused()


def test_a_search_finds_any_letter_case_the_start_of_an_id_and_the_end_of_an_error(
    page, visit, serve, workspace, service
):
    service.on("/order", Reply({"note": "x" * 5000 + f" ÜBERFÄLLIG {MARKUP}"}), Reply("gone", 404))
    project = workspace.load(ORDERS, API)
    overdue, handled = (project.run("Look", {"order": order}).id for order in ("A-1", "A-2"))
    failed = project.run("Fail", {"why": "word " * 1000 + "E4711"}).id
    visit(serve(ORDERS))
    rows = page.locator("tbody tr")
    for text, run, mark in [
        ("e4711", failed, "E4711"),
        (handled[:6], handled, handled[:6]),
        ("überfällig", overdue, "ÜBERFÄLLIG"),
    ]:
        page.get_by_label("Search").fill(text)
        expect(rows).to_have_text([re.compile(run)])
        expect(rows.locator("mark")).to_have_text(mark)
    expect(page.locator("main :is(img, script, b)")).to_have_count(0)
    rows.get_by_role("link").click()
    expect(open_row(page)).to_contain_text("fetch")
    page.go_back()
    page.get_by_label("Search").fill("")
    button(page, "With failures").click()
    expect(rows).to_have_text([re.compile(failed), re.compile(f"order: A-2.*{handled}")])
    page.get_by_label("Since").fill("yesterdy")
    expect(page.get_by_text('did you mean "yesterday"?')).to_be_visible()
    page.get_by_label("Since").fill("yesterday")
    expect(rows).to_have_count(2)
    for label, text in (("Until", "1h"), ("Tool", "find"), ("Session", "ada")):
        page.get_by_label(label).fill(text)
        expect(page.get_by_text("No run matches")).to_be_visible()
        page.get_by_role("link", name="Clear the filters").click()
        expect(rows).to_have_count(3)


def test_each_failed_run_shows_its_error_and_back_keeps_the_place(page, visit, serve, workspace):
    project = workspace.load(ORDERS, API)
    for number in range(31):
        project.run("Fail", {"why": f"number {number}"})
    visit(serve(ORDERS), "runs?status=error")
    expect(page.locator("tbody .ending")).to_have_text([f"failed: number {number}" for number in range(30, -1, -1)])
    chosen = page.locator("tbody tr").filter(has=page.get_by_text("failed: number 12", exact=True))
    chosen.scroll_into_view_if_needed()
    top = chosen.bounding_box()["y"]
    chosen.get_by_role("link").click()
    expect(open_row(page)).to_contain_text("raise")
    project.run("Fail", {"why": "meanwhile"})
    page.go_back()
    expect(chosen.get_by_role("link")).to_be_focused()
    assert chosen.bounding_box()["y"] == pytest.approx(top, abs=2)
    assert page.evaluate("scrollY") > 500


def test_with_the_server_down_a_filter_shows_no_old_rows(page, visit, workspace, service):
    project = workspace.load(SHOP, API)
    project.run("Apologise")
    with serving(project) as client:
        visit(client)
        expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Error").click()
    expect(page.get_by_role("main")).to_contain_text("The server does not answer")
    expect(page.locator("tbody tr")).to_have_count(0)
