"""The graph and a run's path, in a browser."""

import itertools
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.engine.server.serving import serving
from tests.engine.server.viewer.browsing import button, open_row, region, tab_to
from tests.engine.server.viewer.large_project import large_project
from tests.harness import API

pytestmark = pytest.mark.browser

PRIMARY, STANDBY = (f"Write Order to the Central Warehouse in Rotterdam ({one})" for one in ("primary", "standby"))
BOXES = "all => all.map((one) => one.getBoundingClientRect().toJSON())"
VIEW = "stage => (({ a, e, f }) => [a, e, f])(new DOMMatrix(stage.style.transform))"


@pytest.fixture(autouse=True)
def without_gliding(page):
    page.emulate_media(reduced_motion="reduce")


@pytest.fixture
def open_graph(page, visit, workspace, service):
    """Opens an address of a large project. If it has "RUN", an order's webhook is run first."""
    stack = ExitStack()

    def go(operations, address="graph"):
        main, files = large_project(operations)
        project = workspace.load(main, files=files)
        if "RUN" in address:
            address = address.replace("RUN", project.run("Receive Order Webhook").id)
        visit(stack.enter_context(serving(project)), address)
        drawn(page)

    with stack:
        yield go


def drawn(page):
    expect(page.locator(".graph-frame")).to_have_attribute("aria-busy", "false")


def node(page, name):
    return page.locator(f'.stage [data-node="operation {name}"]')


def chosen(page):
    return region(page, "Details").get_by_role("heading", level=2)


def links(page, title):
    return region(page, "Details").get_by_role("region", name=title, exact=True).get_by_role("link")


def edges(page, look=""):
    return sorted(page.locator(f".edge{look} title").all_text_contents())


def find(page, text):
    page.get_by_role("combobox", name="Find an operation").fill(text)
    page.keyboard.press("Enter")


def view(page):
    """The scale, and how far the drawing is moved to the right and down."""
    return page.locator(".stage").evaluate(VIEW)


def is_in_sight(page, shapes=".stage > *"):
    [frame], boxes = (page.locator(one).evaluate_all(BOXES) for one in (".graph-canvas", shapes))
    assert boxes and frame["right"] <= page.viewport_size["width"]
    return all(
        frame["left"] <= box["left"] <= box["right"] <= frame["right"]
        and frame["top"] <= box["top"] <= box["bottom"] <= frame["bottom"]
        for box in boxes
    )


def overlaps(page):
    pairs = itertools.combinations(page.locator(".stage rect").evaluate_all(BOXES), 2)
    return [
        (a, b)
        for a, b in pairs
        if a["right"] > b["left"] and b["right"] > a["left"] and a["bottom"] > b["top"] and b["bottom"] > a["top"]
    ]


def test_forty_operations_open_fitted_and_can_be_read(page, open_graph):
    page.set_viewport_size({"width": 1440, "height": 900})
    open_graph(40)
    assert (page.locator(".node").count(), len(edges(page))) == (40, 79)
    assert is_in_sight(page) and not overlaps(page)
    assert page.evaluate("document.documentElement.scrollHeight") == 900
    assert 14 * view(page)[0] >= 9
    # Two names that differ only at their end are whole, and inside their boxes.
    for name in (PRIMARY, STANDBY):
        expect(node(page, name).locator("text")).to_have_text(name)
        box, text = node(page, name).locator("rect, text").evaluate_all(BOXES)
        assert text["right"] < box["right"] and text["bottom"] < box["bottom"]
    labels = page.locator(".edge-label").all_text_contents()
    assert (labels.count("on error"), labels.count("notify")) == (4, 4)
    page.set_viewport_size({"width": 390, "height": 800})
    expect(region(page, "All operations")).to_be_visible()
    drawn(page)
    assert is_in_sight(page)
    region(page, "All operations").get_by_role("link", name="Sync Orders Nightly").click()
    expect(chosen(page)).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_chosen_operation_shows_its_edges_relations_and_steps(page, open_graph):
    open_graph(40)
    node(page, "Process Order").click()
    expect(chosen(page)).to_have_text("Process Order")
    assert edges(page, ".lit") == [
        "Process Order → Validate Order (call)",
        "Process Order → Write Audit Trail (on success)",
        f"Process Order → {PRIMARY} (call)",
        f"Process Order → {STANDBY} (on error)",
        "Receive Order Webhook → Process Order (on success)",
        "Sync Orders Nightly → Process Order (call)",
    ]
    assert (len(edges(page, ".dimmed")), page.locator(".node.dimmed").count()) == (73, 33)
    expect(page.locator(".edge.dimmed").first).to_have_css("opacity", "0.14")
    node(page, "Validate Invoice").hover()
    expect(node(page, "Validate Invoice").locator("text")).to_have_css("opacity", "0.6")
    expect(links(page, "Callers")).to_have_text(["Sync Orders Nightly", "Receive Order Webhook"])
    expect(links(page, "Calls")).to_have_text(["Validate Order", PRIMARY])
    expect(links(page, "Handlers")).to_have_text([STANDBY, "Write Audit Trail"])
    step = region(page, "Steps").get_by_role("listitem").last
    expect(step).to_contain_text("operations/order.yaml:29")
    assert step.locator("pre").text_content() == f"name: store it\nrun: {PRIMARY}\non_error:\n  - run: {STANDBY}"

    links(page, "Callers").first.click()
    links(page, "Triggers").get_by_text("0 2 * * * (UTC)").click()
    expect(links(page, "Starts")).to_have_text([re.compile("Sync .* Nightly")] * 4)
    find(page, "answer order")
    expect(links(page, "Tools")).to_have_text(["Fetch Changed Orders", "Correct Order", "Fetch Changed Invoices"])
    links(page, "Connections").get_by_text("Model").click()
    expect(page.locator(".node.lit")).to_have_text([re.compile("Answer .* Questions")] * 4)
    page.go_back()
    page.get_by_role("link", name="Its runs").click()
    expect(page).to_have_url(re.compile(r"#/runs\?operation=Answer\+Order\+Questions$"))


def test_the_keyboard_and_the_search_choose(page, open_graph):
    open_graph(40)
    tab_to(page, page.locator(".stage a").nth(1))
    name = page.locator(":focus").get_attribute("aria-label")
    page.keyboard.press("Enter")
    expect(chosen(page)).to_have_text(name)
    expect(region(page, "Details")).to_be_focused()
    page.keyboard.press("Escape")
    expect(region(page, "Details")).to_have_count(0)
    expect(node(page, name)).to_be_focused()

    page.get_by_role("combobox").fill("rotterdam ÖRDER")
    expect(page.get_by_role("option")).to_have_text([PRIMARY, STANDBY])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(chosen(page)).to_have_text(STANDBY)
    page.get_by_role("combobox").fill("Reprot Failure")
    expect(page.get_by_text("No name matches. The nearest is:")).to_be_visible()
    page.get_by_role("option", name="Report Failure").click()
    expect(links(page, "Callers")).to_have_count(16)
    assert (callers := links(page, "Callers").all_text_contents()) == sorted(callers)

    page.evaluate("location.hash = '#/graph?operation=Proces+Order&view=a_b_0&show=constructor'")
    expect(page.get_by_role("alert")).to_have_text(
        'The graph has no operation "Proces Order". Did you mean Process Order?'
    )
    assert is_in_sight(page)


def test_zoom_pan_and_fit(page, open_graph):
    open_graph(40)
    fitted, target = view(page), node(page, "Validate Order")

    def middle():
        box = target.bounding_box()
        return round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)

    x, y = middle()
    page.mouse.move(x, y)
    page.mouse.wheel(0, -150)
    expect(page).to_have_url(re.compile("view="))
    assert view(page)[0] == pytest.approx(fitted[0] * 2**0.5, rel=0.01) and middle() == pytest.approx((x, y), abs=2)
    page.mouse.down()
    page.mouse.move(x - 90, y - 40, steps=3)
    page.mouse.up()
    assert middle() == pytest.approx((x - 90, y - 40), abs=2)
    expect(region(page, "Details")).to_have_count(0)
    button(page, "Fit").click()
    assert view(page) == fitted

    for label, factor in [("Zoom in", 1.3), ("Zoom out", 1)]:
        button(page, label).click()
        assert view(page)[0] == pytest.approx(fitted[0] * factor, rel=0.01)
    for key, expected in [("ArrowRight", (x - 80, y)), ("ArrowUp", (x - 80, y + 80)), ("0", (x, y))]:
        page.locator(".graph-canvas").press(key)
        assert middle() == pytest.approx(expected, abs=2)
    page.keyboard.press("+")
    assert not is_in_sight(page)
    page.keyboard.press("-")
    assert is_in_sight(page)

    screen = page.context.new_cdp_session(page)

    def touch(*moments):
        for kind, points in zip(["touchStart", "touchMove", "touchEnd"], [*moments, []], strict=True):
            fingers = [{"x": x, "y": y} for x, y in points]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    touch([(x, y)], [(x + 60, y - 30)])
    assert middle() == pytest.approx((x + 60, y - 30), abs=2)
    touch([(500, 400), (600, 400)], [(450, 400), (650, 400)])
    assert view(page)[0] == pytest.approx(fitted[0] * 2, rel=0.01)


def test_the_address_keeps_the_choice_and_the_view(page, open_graph):
    open_graph(40)
    fitted = view(page)
    node(page, "Process Order").click()
    button(page, "Zoom in").click()
    button(page, "Zoom in").click()
    zoomed = pytest.approx(view(page), rel=0.01, abs=1)
    links(page, "Calls").first.click()
    expect(chosen(page)).to_have_text("Validate Order")
    assert view(page) != zoomed
    page.go_back()
    expect(chosen(page)).to_have_text("Process Order")
    assert view(page) == zoomed
    page.reload()
    drawn(page)
    expect(chosen(page)).to_have_text("Process Order")
    assert view(page) == zoomed
    # A click in the drawing leaves the view as the reader has set it.
    node(page, STANDBY).click()
    expect(chosen(page)).to_have_text(STANDBY)
    assert view(page) == zoomed
    page.go_back()
    page.go_back()
    expect(region(page, "Details")).to_have_count(0)
    assert view(page) == fitted


def test_four_hundred_operations_can_be_used(page, open_graph):
    open_graph(400)
    assert (page.locator(".node").count(), len(edges(page))) == (400, 839)
    # Fitted, it would be a sliver. So it opens at its top, in its whole width.
    scale, right, down = view(page)
    assert scale >= 0.45 and (right, down) == pytest.approx((18, 18), abs=1)
    button(page, "Fit").click()
    assert is_in_sight(page) and "view=fit" in page.url
    expect(region(page, "All operations")).to_contain_text("With a trigger (132)")
    find(page, "correct nordic invoice")
    expect(page.locator(".node")).to_have_count(6)
    button(page, "All").click()
    expect(page.locator(".node")).to_have_count(400)
    assert is_in_sight(page, ".node.chosen") and view(page)[0] >= 0.45
    button(page, "Neighbours").click()
    expect(page.locator(".node")).to_have_count(6)
    assert is_in_sight(page) and len(edges(page)) == 5 and view(page)[0] > 0.7
    node(page, "Validate Nordic Invoice").click()
    expect(page.locator(".node")).to_have_count(4)
    page.reload()
    expect(page.get_by_text("4 of 400 operations")).to_be_visible()


def test_the_library_loads_only_for_the_graph_and_off_the_page(page, visit, serve):
    requested = []
    page.context.on("request", lambda request: requested.append(request.url))
    visit(serve("operations: {Main: {steps: []}}"))
    assert not page.workers and not [url for url in requested if "dagre" in url or "outline" in url]
    page.context.route("**/vendor/*", lambda route: route.abort("connectionrefused"), times=1)
    page.get_by_role("link", name="Graph").click()
    expect(page.get_by_text("The graph could not be laid out")).to_be_visible()
    button(page, "Try again").click()
    expect(page.locator(".node")).to_have_text(["Main"])
    assert page.workers[-1].url.endswith("layout-worker.js")


def test_the_steps_show_no_credential(page, visit, serve):
    text = "operations: {Main: {steps: [http: {connection: Api, path: /, headers: {X-Token: hush-1234}}]}}"
    visit(serve(text), "graph?operation=Main")
    expect(region(page, "Steps")).to_contain_text('http: {connection: Api, path: /, headers: {X-Token: "***"}}')
    assert "hush" not in page.content()


def test_the_path_opens_on_what_the_run_went_through(page, open_graph):
    open_graph(400, "runs/RUN/graph")
    names = {"Receive Order Webhook", "Validate Order", "Process Order", PRIMARY, "Write Audit Trail"}
    assert set(page.locator(".node > text:first-of-type").all_text_contents()) == names
    assert is_in_sight(page) and view(page)[0] > 0.7
    node(page, "Validate Order").click()
    expect(region(page, "Details")).to_contain_text("In this run: success with info, 2 calls.")
    find(page, "sync orders")
    expect(region(page, "Details")).to_contain_text("This run did not reach it.")
    expect(page.locator(".node.chosen.missed")).to_have_text("Sync Orders Nightly")
    button(page, "Path only").click()
    expect(page.locator(".node.visited")).to_have_count(5)


def test_the_path_tells_the_edges_apart(page, visit, serve, workspace):
    text = """
        globals: {kind: Big, any: "<TAG>operation:Free</TAG>"}
        scripts:
          Helper: RunOperation("<TAG>operation:Deep</TAG>")
          Loose: RunOperation($any)
        operations:
          First:
            steps:
              - script: {name: Helper}
              - script: {name: Loose}
              - script: RunOperation("<TAG>operation:Case " + $kind + "</TAG>")
              - {run: Mend, if: "false"}
              - {script: RaiseError("no"), on_error: [run: Mend]}
            on_success: Second
            on_failure: Second
          Second: {steps: [{run: Never, if: "false"}, approval: {question: Well, notify: Tell}], on_failure: First}
          Never: {steps: [run: Deep], on_success: First, on_failure: Never}
          Deep: {steps: []}
          Mend: {steps: []}
          Tell: {steps: []}
          Free: {steps: []}
          Case Big: {steps: []}
          Case Small: {steps: []}
    """
    visit(serve(text), f"runs/{workspace.run(text, API).id}/graph")
    drawn(page)
    assert sorted(page.locator(".node.missed").all_text_contents()) == ["Case Small", "Never"]
    assert edges(page, ".taken") == [
        "First → Case Big (computed call)",
        "First → Helper (call)",
        "First → Loose (call)",
        "First → Mend (on error)",
        "First → Second (on success)",
        "Helper → Deep (call)",
        "Loose → Free (computed call)",
        "Second → Tell (notify)",
    ]
    assert page.locator(".edge-label").all_text_contents().count("computed call") == 3
    expect(page.locator(".node", has_text="Loose")).to_contain_text("has a computed call")
    assert is_in_sight(page) and not overlaps(page)
    node(page, "Deep").click()
    page.get_by_role("link", name="Open in the timeline").click()
    expect(open_row(page)).to_contain_text("Deep")


def test_the_path_follows_a_live_run_and_names_what_the_project_has_lost(page, visit, serve, workspace):
    text = (
        "operations: {Main: {steps: [run: Old, approval: Well], on_success: Next}, Old: {steps: []}, Next: {steps: []}}"
    )
    run = workspace.run(text, API)
    visit(serve(text.replace("Old", "New")), f"runs/{run.id}/graph?show=path")
    expect(page.locator(".node")).to_have_text(["Main"])
    expect(page.locator("figcaption")).to_contain_text('The project no longer has "Old".')
    workspace.store.approve(run.id)
    expect(page.locator(".node.is-success")).to_have_text(["Main", "Next"])
    assert is_in_sight(page)
