"""Signing in, and what holds on every page, in a browser."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.engine.server.serving import TOKEN, serving, start_serve
from tests.engine.server.viewer.browsing import BIG_ID, MARKUP, SHOP, button, open_row, region, row
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.browser


def test_sign_in_start_watch_approve_and_read_the_result(page, serve, service):
    hold = threading.Event()
    service.on("/order", Reply("found", hold=hold))
    service.on("/refund", Reply({"refund": int(BIG_ID)}))
    page.goto(str(serve(SHOP).base_url))
    page.get_by_label("Token").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
    page.get_by_label("Token").fill(TOKEN)
    button(page, "Sign in").click()

    page.get_by_role("link", name="Start the first run").click()
    page.get_by_label(re.compile("^order")).fill(BIG_ID)
    page.get_by_label("lines").fill(f"[{BIG_ID}]")
    page.get_by_label("speed").select_option("fast")
    button(page, "Start").click()
    expect(row(page, "look it up, running")).to_be_visible()
    hold.set()
    expect(page.get_by_text(f"Refund order {BIG_ID}?")).to_be_visible()
    page.get_by_label("Your name").fill("the cashier")
    button(page, "Approve").click()

    expect(region(page, "Result")).to_contain_text(f'{{"refund":{BIG_ID}}}')
    assert [hit.json for hit in service.hits["/refund"]] == [{"order": int(BIG_ID), "lines": [int(BIG_ID)]}]
    row(page, "Refund,").click()
    expect(region(page, "Details")).to_contain_text(f"order{BIG_ID}lines[{BIG_ID}]speedfast")
    expect(region(page, "Details")).to_contain_text("Approved by the cashier in the viewer")
    row(page, "pay").click()
    expect(region(page, "Details")).to_contain_text(f"POST {service.url}/refund")
    page.reload()
    expect(open_row(page)).to_contain_text("pay")

    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_markup_in_names_questions_and_errors_shows_as_text(page, visit, serve, workspace):
    text = f"""
        name: "{MARKUP}"
        operations:
          "{MARKUP}":
            description: "{MARKUP}"
            inputs: {{text: {{default: "{MARKUP}", description: "{MARKUP}"}}}}
            steps: [{{name: "{MARKUP}", log: "{MARKUP}"}}, approval: "{MARKUP}"]
    """
    run = workspace.run(text, API)
    visit(serve(text), "inbox")
    button(page, "Reject…").click()
    page.get_by_label("Reason").fill(MARKUP)
    button(page, "Reject").click()
    page.get_by_role("link", name="See how the run went on").click()
    expect(region(page, "Error")).to_contain_text(f"in the viewer: {MARKUP}")
    for address in ("runs", f"runs/{run.id}/1", f"runs/{run.id}/graph", "graph", "start"):
        page.evaluate("address => (location.hash = address)", f"#/{address}")
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.locator("body :is(img, script, b)")).to_have_count(0)


def test_a_page_on_another_port_cannot_start_approve_or_frame(page, visit, serve, service, workspace):
    run, client = workspace.run(SHOP, API, order=1), serve(SHOP)
    visit(client)
    service.on("/other", Reply(f'<iframe src="{client.base_url}"></iframe>', headers={"Content-Type": "text/html"}))
    other = page.context.new_page()
    other.goto(f"{service.url}/other")
    expect(other.frame_locator("iframe").locator("#app")).to_have_count(0)
    send = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include', body}).catch(String)"
    posts = [[str(client.base_url.join("/runs")), '{"operation": "Apologise"}']]
    posts += [[str(client.base_url.join(f"/runs/{run.id}/approve")), "{}"]]
    for post in posts:
        other.evaluate(send, post)
    assert [found["status"] for found in workspace.store.runs()] == ["waiting"]
    # The same requests from the viewer's own page go through.
    for post in posts:
        page.evaluate(send, post)
    assert len(workspace.store.runs()) == 2 and not workspace.store.questions()


def test_themes_a_narrow_window_and_a_lost_server(page, visit, workspace, service):
    run = workspace.run(SHOP, API, order=int(BIG_ID))
    page.set_viewport_size({"width": 360, "height": 700})
    with serving(workspace.load(SHOP, API)) as client:
        visit(client)
        pages = {"runs": "table", f"runs/{run.id}/1": ".members", "inbox": "article", "graph": ".node", "start": "form"}
        for address, landmark in pages.items():
            page.evaluate("address => (location.hash = address)", f"#/{address}")
            expect(page.locator(landmark).first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        button(page, "Switch between light and dark").click()
        page.evaluate("location.hash = '#/runs/ffff0'")
        page.reload()
        expect(page.get_by_text('This project has no run "ffff0"')).to_be_visible()
        expect(page.locator("body")).not_to_have_css("background-color", light)
    expect(page.get_by_text("The server does not answer. Trying again…")).to_be_visible()


def test_back_after_a_wrong_token_sends_nothing_again(page, serve):
    client, posts = serve(SHOP), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.goto(f"{client.base_url}#/inbox")
    page.get_by_label("Token").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
    page.reload()
    expect(page.locator(".fault")).to_be_empty()
    page.get_by_label("Token").fill("wrong again")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
    page.get_by_label("Token").fill(TOKEN)
    button(page, "Sign in").click()
    expect(page).to_have_title(re.compile("^Inbox"))
    # An entry that came from a POST would fail here with ERR_CACHE_MISS.
    while page.url != "about:blank":
        expect(button(page, "Sign out")).to_be_visible()
        page.go_back()
    assert len(posts) == 3


def test_sign_out_says_so_when_the_server_is_down(page, visit, workspace, service):
    with serving(workspace.load(SHOP, API)) as client:
        visit(client)
    button(page, "Sign out").click()
    failure = page.get_by_role("alert").filter(has_text="You are still signed in. The server does not answer.")
    expect(failure).to_be_visible()
    button(page, "Dismiss").click()
    expect(failure).to_have_count(0)


def test_the_page_names_its_user_and_leaves_when_that_is_removed(page, visit, serve, workspace):
    name = "kim.with.a.rather.long.name@example.com"
    page.set_viewport_size({"width": 360, "height": 700})
    visit(serve(SHOP), token=workspace.store.add_user(name, "viewer")["token"])
    expect(page.get_by_role("banner")).to_contain_text(f"{name}viewer")
    expect(page.get_by_role("link", name="Start a run")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    workspace.store.remove_user(name)
    expect(page.get_by_label("Token")).to_be_visible()


def test_an_open_viewer_follows_a_reload_and_names_its_environment(page, visit, workspace):
    text = "environments: {prod: {}}\noperations: {%s: {steps: []}}"
    workspace.write(text % "First")
    visit(start_serve(workspace, "--reload", "--env", "prod")[1], "graph")
    expect(page.get_by_title("Environment")).to_have_text("prod")
    expect(page.get_by_role("main")).to_contain_text("First")
    workspace.write("operations: [")
    expect(page.get_by_role("status")).to_contain_text("keeps the last good ones")
    workspace.write(text % "Second")
    expect(page.get_by_role("main")).to_contain_text("Second")
    expect(page.get_by_text("keeps the last good ones")).to_have_count(0)
