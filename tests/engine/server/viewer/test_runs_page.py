"""The list of runs, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.engine.server.viewer.browsing import SHOP
from tests.harness import API

pytestmark = pytest.mark.browser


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
