"""The graph and a run's path, in a browser."""

import itertools

import pytest
from playwright.sync_api import expect

from tests.engine.server.viewer.browsing import open_row
from tests.harness import API

pytestmark = pytest.mark.browser


def test_the_graph_has_no_overlaps_and_shows_the_path(page, visit, serve, workspace):
    text = """
        scripts:
          Helper: 'RunOperation("<TAG>operation:Deep</TAG>")'
        operations:
          First: {steps: [script: {name: Helper}], on_success: Second, on_failure: Second}
          Second: {steps: [{run: Never, if: "false"}], on_failure: First}
          Never: {steps: [run: Deep], on_success: First, on_failure: Never}
          Deep: {steps: [log: here]}
          Alone: {steps: [log: here]}
    """
    visit(serve(text), f"runs/{workspace.run(text, API).id}/graph")
    expect(page.locator(".node.missed")).to_have_text(["Never", "Alone"])
    taken = page.locator(".edge.taken title").all_text_contents()
    assert sorted(taken) == ["First → Helper (call)", "First → Second (on success)", "Helper → Deep (call)"]
    boxes = page.locator(".graph rect").evaluate_all("all => all.map((one) => one.getBoundingClientRect().toJSON())")
    assert len(boxes) == 6 + 9
    for a, b in itertools.combinations(boxes, 2):
        assert a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]
    page.get_by_role("link", name="Deep").click()
    expect(open_row(page)).to_contain_text("Deep")
