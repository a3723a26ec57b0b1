"""The Start form in the browser."""

import pytest
from playwright.sync_api import expect

from tests.engine.server.viewer.browsing import button, region
from tests.harness import API

pytestmark = pytest.mark.browser

BOOK = """
    operations:
      Book:
        inputs:
          share: {type: number, default: 1}
          note: {type: string, default: none}
          day: {type: string, format: date, default: "2026-01-01"}
          room: {enum: [red, ""], default: red}
          pin: {type: string, format: password, default: "0"}
        steps: [log: booked]
        result: "{{ [share, note, day, room] }}"
      Other:
        inputs: {note: {type: string}}
        steps: [log: other]
"""


def test_a_start_whose_reply_is_lost_makes_one_run_and_a_later_one_makes_another(page, visit, serve, workspace):
    def lose_reply(route):
        route.fetch()
        route.abort("connectionreset")

    visit(serve(BOOK), "start")
    page.route("**/runs", lose_reply, times=2)
    for _ in range(2):
        button(page, "Start").click()
        expect(page.get_by_role("alert")).to_contain_text("The run may have started")
        page.reload()
    button(page, "Start").click()
    expect(region(page, "Result")).to_be_visible()
    (first,) = workspace.store.runs()
    assert first["run"] in page.url

    page.get_by_role("link", name="Start a run").click()
    button(page, "Start").click()
    expect(region(page, "Result")).to_be_visible()
    assert len(workspace.store.runs()) == 2 and first["run"] not in page.url


def test_start_says_that_the_server_has_older_files(page, visit, serve, workspace):
    client = serve(BOOK)
    # The files change between the page's last look and the press of the button.
    page.route("**/runs", lambda route: (workspace.write(BOOK.replace("booked", "fixed"), API), route.continue_()))
    visit(client, "start")
    button(page, "Start").click()
    said = "Nothing was started. The server has older files. project.yaml changed"
    expect(page.get_by_role("alert")).to_contain_text(said)
    assert not workspace.store.runs()
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("The server has older files")
    button(page, "Start with the older files").click()
    expect(region(page, "Result")).to_be_visible()
    assert workspace.messages() == ["booked"]


def test_the_form_remembers_its_text_but_no_password(page, visit, serve):
    visit(serve(BOOK), "start/Book")
    page.get_by_label("note").fill("by the window")
    page.get_by_label("pin").fill("4711")
    page.get_by_label("room").select_option(label="red")
    page.get_by_role("link", name="Other").click()
    expect(page.get_by_label("note")).to_have_value("")
    page.get_by_role("link", name="Book").click()
    page.reload()
    expect(page.get_by_label("note")).to_have_value("by the window")
    expect(page.get_by_label("room").locator(":checked")).to_have_text("red")
    expect(page.get_by_label("pin")).to_have_value("")
    button(page, "Clear").click()
    expect(page.get_by_label("note")).to_have_value("")


def test_the_form_takes_a_bare_fraction_and_empty_text_and_refuses_a_day_that_does_not_exist(page, visit, serve):
    visit(serve(BOOK), "start/Book")
    page.get_by_label("share").fill(".5")
    button(page, "Send empty text").click()
    page.get_by_label("room").select_option(label="(empty text)")
    page.get_by_label("day").fill("2026-02-30")
    button(page, "Start").click()
    expect(page.get_by_label("day")).to_have_accessible_description(
        '"2026-02-30" is not a real date, such as 2026-02-28'
    )
    page.get_by_label("day").fill("2028-02-29")
    button(page, "Start").click()
    expect(region(page, "Result")).to_contain_text('[0.5,"","2028-02-29",""]')
