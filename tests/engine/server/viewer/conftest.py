"""The viewer in real Chromium. A test that uses `page` also fails on a console error or a request to another host."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.engine.server.serving import TOKEN, serving
from tests.engine.server.viewer.browsing import AGENT
from tests.fakes.providers import FakeProvider

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"


@pytest.fixture(scope="package")
def playwright():
    """It keeps an event loop running in this thread, which would break `asyncio.run` in other packages."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="package")
def browser(playwright):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    return playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def page(browser):
    problems = []

    def on_console(message):
        # Chromium reports every 4xx, and the sign-in page is one.
        if message.type == "error" and not re.search(r"status of 4\d\d|ERR_CONNECTION", message.text):
            problems.append(message.text)

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "https://127.0.0.1:", "data:")):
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

    def go(client, address="", token=TOKEN):
        page.goto(f"{client.base_url}#/{address}")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()

    return go


@pytest.fixture
def agent(workspace, service):
    """A scripted model, the project that uses it, and a client of its server."""
    with FakeProvider("openai") as model:
        text = AGENT.replace("URL", model.url).replace("KEY", model.key).replace("SERVICE", service.url)
        project = workspace.load(text)
        with serving(project) as client:
            yield model, project, client
