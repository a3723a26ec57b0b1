"""The variables at a step, and a script's value there, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.engine.server.viewer.browsing import BIG_ID, MARKUP, button, open_row, region, row
from tests.fakes.service import Reply
from tests.harness import API, SECRET

pytestmark = pytest.mark.browser

ORDERS = """
    globals: {total: 0, region: EU}
    operations:
      Main:
        steps:
          - {name: list, http: {connection: Api, path: /orders}, save: listing}
          - for_each:
              items: [5, 7]
              as: amount
              steps: [{name: add, script: '$total = $total + $amount; $copy = $apiKey'}]
"""


@pytest.fixture
def panel(page, visit, serve, workspace):
    """Runs a project, and opens the variables at the last row of a name."""

    def open_panel(text, name, **options):
        visit(serve(text), f"runs/{workspace.run(text, API).id}", **options)
        row(page, name).last.click()
        expect(open_row(page)).to_contain_text(name)
        page.get_by_role("link", name="Variables").click()
        return region(page, "Variables")

    return open_panel


def variable(page, name):
    return region(page, "Variables").locator("dl > div", has=page.locator("dt", has_text=name))


def test_the_values_before_a_step_and_what_it_changed(page, panel, service):
    service.on("/orders", Reply(MARKUP))
    variables = panel(ORDERS, "add")
    expect(variables).to_contain_text("Before this step, which changed 1 variable.")
    expect(variable(page, "$total")).to_have_text("$totalchangedbefore5after12")
    expect(variable(page, "Loop item")).to_have_text("Loop item7")
    expect(variable(page, "$listing")).to_have_text(f"$listing{MARKUP}")
    expect(variable(page, "$copy")).to_have_text("$copy***")
    assert SECRET not in page.content()
    page.get_by_role("tree").press("ArrowUp")
    expect(variable(page, "$copy")).to_have_text("$copynewbeforenot setafter***")
    page.reload()
    expect(variable(page, "$total")).to_have_text("$totalchangedbefore0after5")
    for text in ("$REG", "eu"):
        page.get_by_label("Filter the variables").fill(text)
        expect(variables.get_by_role("term")).to_have_text(["$region"])


def test_a_large_value_is_read_on_request(page, panel, service):
    service.on("/orders", Reply("word " * 4000 + "the end"))
    panel(ORDERS, "for_each")
    for name in ("Source", "$listing"):
        expect(variable(page, name)).to_have_text(f"{name}Show 20,009 characters")
        variable(page, name).get_by_role("button").click()
        variable(page, name).get_by_role("button", name="Show all").click()
        expect(variable(page, name)).to_contain_text("the end")


def test_an_admin_evaluates_a_script_at_the_step(page, panel, service):
    panel(ORDERS, "add")
    script, value = page.get_by_label("Script", exact=True), page.get_by_label("Value of the script")
    cases = [
        (f"$total + {BIG_ID}", str(int(BIG_ID) + 5)),
        ("Lenght($region)", "Length"),
        ("Sleep(1)", "cannot sleep"),
    ]
    for text, expected in cases:
        script.fill(text)
        expect(value).to_be_empty()
        script.press("Enter")
        expect(value).to_contain_text(expected)
    script.fill("$total")
    button(page, "Evaluate").click()
    expect(value).to_have_text("5")
    page.get_by_role("tree").press("ArrowUp")
    expect(variable(page, "Loop item")).to_have_text("Loop item5")
    expect(value).to_be_empty()
    expect(script).to_have_value("$total")


def test_a_viewer_reads_variables_and_can_neither_evaluate_nor_fork(page, panel, workspace):
    token = workspace.store.add_user("kim", "viewer")["token"]
    panel(ORDERS, "add", token=token)
    expect(variable(page, "$region")).to_have_text("$regionEU")
    expect(page.get_by_role("button", name=re.compile("Evaluate|Fork"))).to_have_count(0)


def test_a_missing_secret_is_named(page, visit, serve, workspace, monkeypatch):
    text = "operations: {Main: {steps: [script: '$hash = MD5($apiKey)', log: done]}}"
    run, client = workspace.run(text, API), serve(text)
    monkeypatch.delenv("SERVICE_KEY")
    visit(client, f"runs/{run.id}/3?show=variables")
    expect(region(page, "Variables").get_by_role("alert")).to_contain_text(re.compile('"apiKey".*SERVICE_KEY'))
    expect(button(page, "Evaluate")).to_have_count(0)
