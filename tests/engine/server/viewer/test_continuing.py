"""Resume and Cancel in the browser."""

import pytest
from playwright.sync_api import expect

from tests.engine.server.serving import ADMIN, hold_open
from tests.engine.server.viewer.browsing import SHOP, button, region
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.browser

FETCH_TWICE = """
    operations:
      Fetch:
        steps: [http: {connection: Api, path: /first}, http: {connection: Api, path: /second}]
"""


def test_a_resume_that_fails_after_the_server_took_it_shows_why(page, visit, serve, service, workspace):
    service.on("/second", Reply("down", 503))
    run = workspace.run(FETCH_TWICE, API)
    visit(serve(FETCH_TWICE.replace("/first", "/other")), f"runs/{run.id}")
    button(page, "Resume with current files").click()
    expect(page.get_by_role("alert")).to_contain_text(f"(GET {service.url}/other) asks for a http effect where")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("cannot be replayed")
    button(page, "Resume").click()
    expect(region(page, "Result")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_resume_takes_a_corrected_variable(page, visit, serve, service, workspace):
    text = "globals: {page: wrong, size: 1}\noperations: {Fetch: {steps: [http: {connection: Api, path: PATH}]}}"
    text = text.replace("PATH", '"/{{ page }}/{{ size + 1 }}"')
    service.on("/wrong/2", Reply("no such page", 404))
    service.on("/right/3", Reply("found"))
    visit(serve(text), f"runs/{workspace.run(text, API).id}")
    button(page, "Resume with other values…").click()
    for text in ("pgae", "right", "size", "2"):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_contain_text('did you mean "page"')
    page.get_by_label("Variable").first.fill("page")
    button(page, "Resume").click()
    expect(region(page, "Result")).to_contain_text("found")


def test_cancel_shows_cancelling_until_the_request_has_ended(page, visit, serve, service, workspace):
    text = FETCH_TWICE.replace("path: /first", "method: POST, path: /first")
    hold, client = hold_open(service, "/first"), serve(text)
    run = client.post("/runs", json={"operation": "Fetch"}, headers=ADMIN).json()["run"]
    visit(client, f"runs/{run}")
    service.wait_for("/first")
    button(page, "Cancel…").click()
    button(page, "Cancel the run").click()
    status = page.locator(".run-title").get_by_role("status")
    expect(status).to_have_text("Cancelling")
    expect(button(page, "Cancel…")).to_have_count(0)
    expect(page.locator(".facts")).to_contain_text("Cancel asked bysomeone in the viewer")
    hold.set()
    expect(status).to_have_text("Cancelled")
    expect(page.locator(".facts")).to_contain_text("Cancelled bysomeone in the viewer")
    assert not service.hits["/second"]
    assert [one["action"] for one in workspace.store.log(run)["actions"]] == ["started", "cancelled"]


@pytest.mark.parametrize("role", ["viewer", "approver", "admin"])
def test_a_role_is_offered_only_its_own_buttons(page, visit, serve, workspace, role):
    run = workspace.run(SHOP, API, order=1)
    visit(serve(SHOP), f"runs/{run.id}", token=workspace.store.add_user("kim", role)["token"])
    expect(page.get_by_role("article")).to_contain_text("Refund order 1?")
    expect(button(page, "Approve")).to_have_count(int(role != "viewer"))
    expect(button(page, "Cancel…")).to_have_count(int(role == "admin"))
    expect(page.get_by_label("Your name")).to_have_count(0)
    if role != "viewer":
        button(page, "Reject…").click()
        button(page, "Reject").click()
        expect(page.locator(".receipt")).to_contain_text("Rejected by kim")
        expect(region(page, "Error")).to_be_visible()
        expect(button(page, "Resume")).to_have_count(int(role == "admin"))
    page.evaluate("location.hash = '#/start'")
    expect(page.get_by_role("main")).to_contain_text("order" if role == "admin" else "Only an admin can start a run")
