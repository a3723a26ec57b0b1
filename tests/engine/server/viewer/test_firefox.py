"""The viewer in a second browser engine."""

import pytest
from selenium.webdriver import Keys

from tests.engine.server.viewer.browsing import BIG_ID, SHOP
from tests.engine.server.viewer.firefox import firefox
from tests.fakes.providers import asks, call, says
from tests.fakes.service import Reply

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as started:
        yield started


@pytest.fixture
def page(running):
    """A script's error fails the test."""
    running.errors.clear()
    yield running
    running.get("about:blank")
    assert not running.errors


def sign_in(page, token):
    page.find("#token").send_keys(token, Keys.ENTER)


def test_the_main_journey(serve, page, workspace, service):
    service.on("/refund", Reply("no funds", 422), Reply({"refund": int(BIG_ID)}), Reply("paid again"))
    page.get(f"{serve(SHOP).base_url}#/start")
    sign_in(page, "wrong")
    page.find("[role=alert]", "That is not this server's token.")
    sign_in(page, workspace.store.add_user("kim", "admin")["token"])

    page.find("#input-0").send_keys(BIG_ID)
    page.press("Start", "button")
    page.find("article", f"Refund order {BIG_ID}?")
    page.press("Inbox")
    page.find("h1", "Inbox")
    page.press("Approve")
    page.press("See how the run went on")
    page.find("[aria-label=Error]", "422")
    page.press("Resume")
    page.find("[aria-label=Result]", f'{{"refund":{BIG_ID}}}')
    assert workspace.messages()[0] == f"Approved by kim (Refund order {BIG_ID}?)"

    page.press("pay", "[role=treeitem]")
    page.press("Variables")
    page.find("[aria-label=Variables] dl > div", f"$order{BIG_ID}")
    page.press("Fork from here")
    page.press("Fork", "form button")
    page.press("Fork all the same")
    page.find("[aria-label=Result]", "paid again")
    assert [hit.json["order"] for hit in service.hits["/refund"]] == [int(BIG_ID)] * 3

    page.find("[aria-label='Sign out']").click()
    page.find("#token")
    assert not page.get_cookies()


def test_each_page(agent, page, workspace, service):
    model, project, client = agent
    service.on("/find", Reply("überfällig"))
    model.script(asks(call("find", {"key": "A-1001"})), says("It is overdue."), says("Hello."))
    run, other = (project.run("Ask", {"question": question}).id for question in ("Where is it?", "Hi"))
    page.get(str(client.base_url))
    sign_in(page, workspace.store.add_user("kim", "admin")["token"])

    page.find("tbody tr", other)
    page.find("main input[type=search]").send_keys("ÜBERFÄLLIG")
    page.wait(lambda: other not in page.find("tbody", run).text, "list with only the run that is found")
    pages = {
        f"runs/{run}": ("[aria-label=Details]", "It is overdue."),
        f"runs/{run}/graph": (".node", "Find"),
        "inbox": ("h1", "Inbox"),
        "graph": (".node", "Ask"),
        "start/Ask": ("form label", "question"),
        "runs": ("tbody tr", "Where is it?"),
    }
    for address, landmark in pages.items():
        page.execute_script("location.hash = arguments[0]", f"#/{address}")
        page.find(*landmark)
        assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth"), address
