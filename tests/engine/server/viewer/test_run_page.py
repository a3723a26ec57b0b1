"""A run's timeline and details, in a browser."""

import json
import re
import subprocess
import threading

import pytest
from playwright.sync_api import expect

from tests.engine.server.serving import serving
from tests.engine.server.viewer.browsing import BIG_ID, MARKUP, SHOP, button, open_row, region, row, tab_to
from tests.fakes.providers import FakeProvider, asks, call, says
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.browser

COUNTER = """
    globals: {passes: 0}
    operations:
      Count:
        inputs: {n: {type: integer}}
        steps: [script: '$passes = $passes + 1; If($passes == $n, RaiseError("pass " + $n + " broke"))']
        on_success: Count
"""
ITEMS = """
    operations:
      Main:
        steps:
          - for_each:
              items: "{{ range(1, 901) | list }}"
              as: n
              steps: [{name: fetch, http: {connection: Api, path: "/item/{{ n }}"}}]
"""
FETCH = (
    "operations: {Main: {steps: [{name: fetch, http: {connection: Api, path: /data}, retry: {attempts: 3, delay: 0}}]}}"
)
TEAM = """
    connections:
      Model: {type: openai, base_url: "URL", api_key: KEY}
    operations:
      Lead:
        steps: [agent: {connection: Model, model: scripted, prompt: Go, tools: [Expert], max_iterations: 1}]
      Expert:
        inputs: {topic: {type: string}}
        steps: [agent: {connection: Model, model: scripted, prompt: "{{ topic }}"}]
"""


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


def test_each_attempt_has_its_real_status_and_its_request(page, visit, serve, service, workspace):
    service.on("/data", Reply("busy", 503), Reply("still busy", 503), Reply("at last"))
    visit(serve(FETCH), f"runs/{workspace.run(FETCH, API).id}/2")
    details = region(page, "Details")
    expected = ["1 of 3Error.*503: busy", "2 of 3Error.*503: still busy", "3 of 3Success"]
    expect(details.get_by_role("listitem")).to_have_text([re.compile(one) for one in expected])
    for name in ("attempt 1 of 3, error", "attempt 2 of 3, error", "attempt 3 of 3, success"):
        expect(row(page, name)).to_be_visible()
    row(page, "attempt 3").click()
    expect(details).to_contain_text("at last")
    expect(details).not_to_contain_text("busy")


def test_a_tool_call_unfolds_to_its_whole_arguments_and_result(page, visit, agent, service):
    model, project, client = agent
    service.on("/find", Reply("word " * 200 + "end of the result"))
    key = {"text": "long " * 100 + "end of the text", "b": 1, "c": 2, "d": "the last argument"}
    model.script(asks(call("find", {"key": key})), says("Found."))
    visit(client, f"runs/{project.run('Ask', {'question': 'Where?'}).id}")
    page.get_by_role("button", name="find key").click()
    whole = re.compile("end of the text.*the last argument.*end of the result", re.S)
    expect(region(page, "Conversation")).to_contain_text(whole)
    row(page, "tool find").click()
    expect(region(page, "Details")).not_to_contain_text("the last argument")
    button(page, "Show the whole arguments and result").click()
    expect(region(page, "Details")).to_contain_text(whole)


def test_a_specialist_has_a_total_and_calls_at_the_limit_are_shown(page, visit, workspace):
    with FakeProvider("openai") as model:
        project = workspace.load(TEAM.replace("URL", model.url).replace("KEY", model.key))
        model.script(
            asks(call("expert", {"topic": "tax"})), says("It depends."), asks(call("expert", {"topic": "law"}))
        )
        run = project.run()
    with serving(project) as client:
        visit(client, f"runs/{run.id}")
        chat = region(page, "Conversation")
        expect(chat.get_by_role("button", name="tax")).to_contain_text("100 in · 10 out")
        expect(chat.get_by_role("button", name="law")).to_contain_text("not run")
        chat.get_by_role("button", name="law").click()
        expect(chat).to_contain_text("still asks for tools after 1 round")


def test_a_loops_item_is_named_and_found_by_its_request(page, visit, serve, service, workspace):
    service.on("/item/900", Reply("gone", 404))
    service.on("/item/77", Reply({"note": "ÜBERFÄLLIG"}))
    visit(serve(ITEMS), f"runs/{workspace.run(ITEMS, API).id}")
    expect(open_row(page)).to_have_accessible_name("fetch, error, item 900")
    expect(region(page, "Details")).to_contain_text("item 900")
    for text, number in [("item/500", 500), ("überfällig", 77), ("item 12", 12)]:
        page.get_by_label("Find a step").fill(text)
        expect(region(page, "Timeline").get_by_role("status")).to_contain_text("Found in 1 row")
        page.keyboard.press("Enter")
        expect(open_row(page)).to_have_accessible_name(f"fetch, success, item {number}")
        expect(region(page, "Details")).to_contain_text(f"GET {service.url}/item/{number}")
    page.get_by_label("Find a step").fill("item/901")
    expect(page.get_by_text("Nothing in this run matches.")).to_be_visible()


def test_a_large_response_is_read_once_and_keeps_the_order_of_its_keys(page, visit, serve, service, workspace):
    body = json.dumps({"b": 1, "10": 2, "2": 3, "rows": [{"9": "x" * 1000, "1": n} for n in range(2000)]})
    service.on("/data", Reply(body, headers={"Content-Type": "application/json"}))
    visit(serve(FETCH), f"runs/{workspace.run(FETCH, API).id}/2")
    response = page.locator(".folded .value").last
    expect(response).to_contain_text(re.compile(r'"b": 1,\s+"10": 2,\s+"2": 3,.*"9": "x+",\s+"1": 0', re.S))
    response.get_by_role("button", name="Show all").click()
    assert json.dumps(json.loads(response.locator("pre").text_content())) == body
    page.evaluate("""() => {
        window.handled = 0;
        const {parse, stringify} = JSON;
        JSON.parse = (text, ...rest) => ((handled += text.length), parse(text, ...rest));
        JSON.stringify = (...given) => { const text = stringify(...given); handled += text?.length ?? 0; return text; };
    }""")
    page.get_by_label("Find a step").press_sequentially("fetch")
    expect(region(page, "Timeline").get_by_role("status")).to_contain_text("Found in 1 row")
    assert page.evaluate("handled") < 100_000
    expect(response.locator(".piece").last).to_have_css("content-visibility", "auto")


def test_inputs_keep_the_order_of_their_keys(page, visit, serve, workspace):
    text = "operations: {Main: {inputs: {sizes: {}}, steps: [log: hello], result: '{{ sizes }}'}}"
    visit(serve(text), f"runs/{workspace.run(text, API, sizes={'b': 1, '10': 2, '2': 3}).id}")
    expect(region(page, "Result")).to_contain_text('{"b":1,"10":2,"2":3}')
    expect(region(page, "Details")).to_contain_text('sizes{"b":1,"10":2,"2":3}')


@pytest.mark.parametrize("width", [1280, 390])
def test_names_can_be_read_deep_in_the_tree(page, visit, serve, workspace, width):
    levels = {f"Level {n}": {"steps": [{"run": f"Level {n + 1}"}]} for n in range(8)}
    text = "operations: " + json.dumps(levels | {"Level 8": {"steps": [{"name": "the deepest", "script": "1 / 0"}]}})
    page.set_viewport_size({"width": width, "height": 800})
    visit(serve(text), f"runs/{workspace.run(text, API).id}")
    name = row(page, "the deepest").locator(".name")
    expect(name).to_be_visible()
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    lefts = page.locator(".line .name").evaluate_all("all => all.map((name) => name.getBoundingClientRect().left)")
    assert len(lefts) > 12 and lefts == sorted(set(lefts))


def test_the_projects_version_and_each_rows_id_are_shown(page, visit, serve, workspace):
    git = ["git", "-C", workspace.write(FETCH, API), "-c", "user.name=Kim", "-c", "user.email=kim@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Begin"], ["rev-parse", "HEAD"]):
        commit = subprocess.run([*git, *arguments], check=True, capture_output=True, text=True).stdout
    visit(serve(FETCH), f"runs/{workspace.run(FETCH.replace('/data', '/other'), API).id}")
    expect(page.locator(".facts")).to_contain_text(f"Version{commit[:12]} with changes")
    expect(page.locator(".row-id")).to_have_text(["1", "2"])
