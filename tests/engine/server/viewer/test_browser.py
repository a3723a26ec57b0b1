"""The viewer in real Chromium. Every test also fails on a console error or a request to another host."""

import itertools
import os
import re
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.engine.server.serving import TOKEN, serving
from tests.fakes.providers import FakeProvider, asks, call, says
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.browser

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
BIG_ID = "9007199254740993123"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b>&amp;</b>"
SHOP = """
    operations:
      Refund:
        inputs:
          order: {type: integer}
          lines: {type: array, items: {type: integer}, default: []}
          speed: {enum: [slow, fast], default: slow}
        steps:
          - {name: look it up, http: {connection: Api, path: /order}}
          - {name: ask, approval: "Refund order {{ order }}?"}
          - name: pay
            http: {connection: Api, method: POST, path: /refund, json: {order: "{{ order }}", lines: "{{ lines }}"}}
        on_failure: Apologise
      Apologise:
        steps: [log: so sorry]
"""
SHIPPING = """
    operations:
      Ship:
        steps: [{name: send, http: {connection: Api, method: POST, path: /ship}}]
        on_failure: Undo
      Undo:
        steps: [{name: take back, http: {connection: Api, method: POST, path: /undo}}]
"""
COUNTER = """
    globals: {passes: 0}
    operations:
      Count:
        inputs: {n: {type: integer}}
        steps: [script: '$passes = $passes + 1; If($passes == $n, RaiseError("pass " + $n + " broke"))']
        on_success: Count
"""
AGENT = """
    connections:
      Model: {type: openai, base_url: "URL", api_key: KEY}
      Api: {type: http, base_url: "SERVICE"}
    operations:
      Ask:
        inputs: {question: {type: string}}
        steps:
          - agent: {connection: Model, model: scripted, system: Be brief., prompt: "{{ question }}", tools: [Find]}
      Find:
        inputs: {key: {}}
        steps: [http: {connection: Api, path: /find}]
"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def page(browser):
    problems = []

    def on_console(message):
        # Chromium reports every 4xx, and the sign-in page is one.
        if message.type == "error" and not re.search(r"status of 4\d\d|ERR_CONNECTION", message.text):
            problems.append(message.text)

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:")):
            problems.append(request.url)

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.on("request", on_request)
        opened = context.new_page()
        opened.on("console", on_console)
        opened.on("pageerror", problems.append)
        opened.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        yield opened
    assert not problems


@pytest.fixture
def visit(page):
    """Signs in on the way to an address of the viewer."""

    def go(client, address=""):
        page.goto(f"{client.base_url}#/{address}")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name="Start a run")).to_be_visible()

    return go


@pytest.fixture
def agent(workspace, service):
    """A scripted model, the project that uses it, and a client of its server."""
    with FakeProvider("openai") as model:
        text = AGENT.replace("URL", model.url).replace("KEY", model.key).replace("SERVICE", service.url)
        project = workspace.load(text)
        with serving(project) as client:
            yield model, project, client


def row(page, name):
    return page.get_by_role("treeitem", name=name)


def open_row(page):
    return page.get_by_role("treeitem", selected=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("Tab does not reach it")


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


def test_the_form_puts_each_fault_at_its_field(page, visit, serve, workspace):
    visit(serve(SHOP), "start/Refund")
    order, lines = page.get_by_label(re.compile("^order")), page.get_by_label("lines")
    lines.fill("[1,")
    button(page, "Start").click()
    expect(lines).to_have_accessible_description(re.compile("This is not JSON"))
    lines.fill('[1, "two"]')
    button(page, "Start").click()
    expect(order).to_have_accessible_description(re.compile("A value is required"))
    expect(lines).to_have_accessible_description(re.compile(r'lines\[1\]: "two" is not of type "integer"'))
    expect(order).to_be_focused()
    expect(lines).to_have_value('[1, "two"]')
    assert not workspace.store.runs()


def test_a_failed_run_opens_at_its_failure_and_resumes(page, visit, serve, service, workspace):
    service.on("/order", Reply("out of order", 503))
    run = workspace.run(SHOP, API, order=1)
    visit(serve(SHOP), f"runs/{run.id}")
    expect(region(page, "Error")).to_contain_text("answered 503: out of order")
    expect(region(page, "Error")).to_contain_text("project.yaml:13 in Refund")
    expect(open_row(page)).to_contain_text("look it up")
    expect(row(page, "Apologise")).to_contain_text("on failure")
    button(page, "Resume").click()
    button(page, "Cancel…").click()
    button(page, "Keep it").click()
    button(page, "Reject…").click()
    button(page, "Back").click()
    expect(button(page, "Approve")).to_be_visible()
    button(page, "Cancel…").click()
    button(page, "Cancel the run").click()
    expect(page.get_by_role("status").filter(has_text="Cancelled")).to_be_visible()
    assert len(service.hits["/order"]) == 2


@pytest.mark.parametrize(
    ("label", "receipt", "requests"),
    [("Repeat it", "Approved", 2), ("It is already done…", "Marked as already done", 1)],
)
def test_a_write_in_doubt_is_repeated_or_passed_over(page, visit, serve, service, workspace, label, receipt, requests):
    service.on("/ship", Reply(drop=True))
    run = workspace.run(SHIPPING, API)
    workspace.store.resume(run.id, force=True)
    visit(serve(SHIPPING), "inbox")
    expect(page.get_by_role("heading", name="Outcome unknown")).to_be_visible()
    button(page, label).click()
    if requests == 1:
        field = page.get_by_label("What it returned, as JSON")
        field.fill("{id: 7}")
        button(page, "Go on").click()
        assert "should be JSON" in field.evaluate("input => input.validationMessage")
        field.fill('{"id": 7}')
        button(page, "Go on").click()
    expect(page.locator(".receipt strong")).to_have_text(receipt)
    page.get_by_role("link", name="See how the run went on").click()
    expect(page.get_by_role("status").filter(has_text="Success")).to_be_visible()
    assert len(service.hits["/ship"]) == requests


def test_a_resume_past_a_handlers_write_needs_a_second_click_and_shows_what_it_left(
    page, visit, serve, service, workspace
):
    service.on("/ship", Reply("down", 503), Reply("shipped"))
    visit(serve(SHIPPING), f"runs/{workspace.run(SHIPPING, API).id}")
    row(page, "take back").click()
    details = region(page, "Details")
    expect(details).to_contain_text(f"POST {service.url}/undo")
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_contain_text("Check the steps that follow the failure")
    assert len(service.hits["/ship"]) == 1
    button(page, "Resume all the same").click()
    expect(region(page, "Result")).to_contain_text("shipped")
    expect(row(page, "Undo")).to_contain_text("on failure, before a resume")
    expect(details).to_contain_text(re.compile("set aside.*It was not undone"))
    row(page, "send").click()
    expect(details.get_by_role("button", name="/ship", expanded=False)).to_contain_text("discarded")
    expect(details.get_by_role("button", name="/ship", expanded=True)).to_have_count(1)


def test_only_a_resume_with_current_files_sees_a_correction(page, visit, serve, service, workspace):
    text = "operations: {Fetch: {steps: [http: {connection: Api, path: /wrong}]}}"
    service.on("/wrong", Reply("no such page", 404), Reply("still none", 404))
    service.on("/right", Reply("found"))
    run = workspace.run(text, API)
    visit(serve(text.replace("/wrong", "/right")), f"runs/{run.id}")
    button(page, "Resume").click()
    expect(region(page, "Error")).to_contain_text("still none")
    button(page, "Resume with current files").click()
    expect(region(page, "Result")).to_contain_text("found")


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


def test_a_double_click_in_the_inbox_answers_one_question(page, visit, serve, workspace):
    first, second = (workspace.run(SHOP, API, order=order) for order in (1, 2))
    visit(serve(SHOP), "inbox")
    expect(page.get_by_role("link", name="Inbox 2")).to_be_visible()
    box = button(page, "Approve").first.bounding_box()
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    page.get_by_role("link", name="See how the run went on").click()
    expect(region(page, "Result")).to_be_visible()
    assert [workspace.store.log(run.id)["status"] for run in (first, second)] == ["success", "waiting"]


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
