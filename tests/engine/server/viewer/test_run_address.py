"""Which row a run's page opens, and what its address says about that, in a browser."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.engine.server.viewer.browsing import button, open_row, region, row
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.browser

THREE = """
    operations:
      Main:
        steps:
          - {name: first, http: {connection: Api, path: /first}}
          - {name: second, http: {connection: Api, path: /second}}
          - {name: third, http: {connection: Api, path: /third}}
"""
LOOP = """
    operations:
      Main:
        steps:
          - for_each: {items: "{{ range(80) | list }}", as: n, steps: [run: Check]}
      Check:
        steps: [{name: check, script: 'If($n == 70, RaiseError("too many"))'}]
"""


@pytest.fixture
def live(page, visit, serve, service, workspace):
    """The page of a run that is at its first step, and an event for each step that lets it end. The third fails."""
    holds = {name: threading.Event() for name in ("first", "second", "third")}
    for name, hold in holds.items():
        service.on(f"/{name}", Reply(name, 404 if name == "third" else 200, hold=hold))
    execution = workspace.load(THREE, API).start()
    thread = threading.Thread(target=execution.run)
    thread.start()
    service.wait_for("/first")
    visit(serve(THREE), f"runs/{execution.id}")
    yield holds
    for hold in holds.values():
        hold.set()
    thread.join()


def expect_open_after_a_reload_too(page, name):
    expect(open_row(page)).to_contain_text(name)
    page.reload()
    expect(open_row(page)).to_contain_text(name)


@pytest.mark.parametrize("how", ["scroll", "click"])
def test_the_address_names_the_step_at_which_the_reader_took_over(page, live, how):
    expect(open_row(page)).to_contain_text("first")
    region(page, "Details").hover()
    page.mouse.wheel(0, 50) if how == "scroll" else region(page, "Details").get_by_role("heading", level=2).click()
    expect(page).to_have_url(re.compile(r"/runs/\w+/2$"))
    for hold in live.values():
        hold.set()
    expect(region(page, "Error")).to_be_visible()
    expect_open_after_a_reload_too(page, "first")


def test_a_live_run_follows_its_running_step_until_the_reader_takes_over(page, live):
    expect(open_row(page)).to_contain_text("first")
    live["first"].set()
    expect(open_row(page)).to_contain_text("second")
    row(page, "first").click()
    live["second"].set()
    expect(row(page, "third, running")).to_be_visible()
    expect(open_row(page)).to_contain_text("first")
    page.get_by_role("link", name="Follow the run").click()
    expect(open_row(page)).to_contain_text("third")


def test_the_chosen_step_outlasts_a_look_at_the_path(page, visit, serve, workspace):
    visit(serve(THREE), f"runs/{workspace.run(THREE, API).id}")
    row(page, "second").click()
    page.get_by_role("link", name="Path", exact=True).click()
    page.get_by_role("link", name="Timeline", exact=True).click()
    expect_open_after_a_reload_too(page, "second")


def test_back_opens_what_the_earlier_address_names(page, visit, serve, service, workspace):
    service.on("/third", Reply("none", 404))
    run = workspace.run(THREE, API)
    visit(serve(THREE), f"runs/{run.id}")
    expect(open_row(page)).to_contain_text("third")
    page.evaluate("address => (location.hash = address)", f"#/runs/{run.id}/2")
    row(page, "first").click()
    page.go_back()
    expect_open_after_a_reload_too(page, "third")


@pytest.mark.parametrize(("wanted", "nearest", "name"), [("99", 4, "third"), ("x", 1, "Main")])
def test_an_unknown_row_is_named_and_the_nearest_offered(page, visit, serve, workspace, wanted, nearest, name):
    visit(serve(THREE), f"runs/{workspace.run(THREE, API).id[:6]}/{wanted}")
    expect(region(page, "Details")).to_contain_text(f"This run has no row {wanted}")
    expect(open_row(page)).to_have_count(0)
    page.get_by_role("link", name=f"Open row {nearest}").click()
    expect(open_row(page)).to_contain_text(name)
    expect(region(page, "Details")).to_contain_text(f"row {nearest}")


@pytest.mark.parametrize("size", [{"width": 1280, "height": 800}, {"width": 390, "height": 520}])
def test_the_errors_link_brings_its_row_into_view(page, visit, serve, workspace, size):
    page.set_viewport_size(size)
    visit(serve(LOOP), f"runs/{workspace.run(LOOP, API).id}")
    failed = row(page, "check, error").last
    for hide in (button(page, "Collapse all").click, lambda: page.get_by_label("Find a step").fill("row 2")):
        hide()
        expect(row(page, "check, error")).to_have_count(0)
        page.evaluate("scrollTo(0, 0)")
        region(page, "Error").get_by_role("link").click()
        expect(failed).to_have_attribute("aria-selected", "true")
        expect(failed).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(
    ("raised", "name"), [("Left(GetLastError(), 3)", "send it, error"), ('"order 7 has no price"', "give up, error")]
)
def test_a_failed_run_opens_at_the_step_whose_failure_ended_it(page, visit, serve, workspace, raised, name):
    text = f"""
        operations:
          Main:
            steps:
              - name: give up
                script: If(!RunOperation("<TAG>operation:Ship</TAG>"), RaiseError({raised}))
          Ship: {{steps: [{{name: send it, script: RaiseError("no price")}}]}}
    """
    visit(serve(text), f"runs/{workspace.run(text, API).id}")
    expect(row(page, name)).to_have_attribute("aria-selected", "true")
