"""The viewer's buttons with real parts behind them: PostgreSQL, a cluster, an HTTPS proxy and the embedded model."""

import re
import ssl
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from tests.engine.server.serving import serving
from tests.engine.server.viewer.browsing import BIG_ID, SHOP, button, region, row
from tests.fakes.nginx import https_proxy
from tests.fakes.service import Reply
from tests.harness import API, ROOT, Workspace

pytestmark = pytest.mark.browser


def start_refund(page, order):
    """Gives the run's id, once its question is on the page."""
    page.get_by_role("link", name="Start a run").click()
    page.get_by_label(re.compile("^order")).fill(order)
    button(page, "Start").click()
    expect(page.get_by_text(f"Refund order {order}?")).to_be_visible()
    return open_run(page)


def open_run(page):
    return re.search(r"#/runs/(\w+)", page.evaluate("location.hash"))[1]


def press_every_button(page, visit, workspace, service):
    service.on("/refund", Reply("no funds", 422), Reply({"refund": int(BIG_ID)}), Reply("paid again"))
    store, status = workspace.store, page.locator(".run-title").get_by_role("status")
    with serving(workspace.load(SHOP, API)) as client:
        visit(client, token=store.add_user("kim", "admin")["token"])
        paid = start_refund(page, BIG_ID)
        button(page, "Approve").click()
        expect(region(page, "Error")).to_contain_text("422")
        button(page, "Resume").click()
        expect(region(page, "Result")).to_contain_text(f'{{"refund":{BIG_ID}}}')

        row(page, "pay").last.click()
        button(page, "Fork from here").click()
        button(page, "Fork").click()
        button(page, "Fork all the same").click()
        expect(region(page, "Result")).to_contain_text("paid again")
        fork = open_run(page)

        rejected = start_refund(page, "2")
        button(page, "Reject…").click()
        page.get_by_label("Reason").fill("too dear")
        button(page, "Reject").click()
        expect(region(page, "Error")).to_contain_text("Rejected by kim: too dear")

        cancelled = start_refund(page, "3")
        button(page, "Cancel…").click()
        button(page, "Cancel the run").click()
        expect(status).to_have_text("Cancelled")
        page.goto("about:blank")

    logs = [store.log(run) for run in (paid, fork, rejected, cancelled)]
    assert [log["status"] for log in logs] == ["success", "success", "error", "cancelled"]
    actions = [[one["action"] for one in log["actions"] if one["by"] == "kim"] for log in logs]
    assert actions == [["started", "resumed"], ["forked"], ["started"], ["started", "cancelled"]]
    assert workspace.messages(paid)[0] == f"Approved by kim (Refund order {BIG_ID}?)"
    # Neither the resume nor the fork looks the order up again.
    assert len(service.hits["/order"]) == 3
    assert [hit.json["order"] for hit in service.hits["/refund"]] == [int(BIG_ID)] * 3


@pytest.mark.postgres
def test_every_button_on_postgresql(page, visit, tmp_path, store_url, service):
    with closing(Workspace(tmp_path, store_url)) as workspace:
        press_every_button(page, visit, workspace, service)


@pytest.mark.cluster
def test_every_button_on_a_cluster(page, visit, pool, service):
    worker = pool.worker()
    press_every_button(page, visit, pool, service)
    assert pool.sql("SELECT DISTINCT queue FROM studiolo.runs") == [(pool.queue,)]
    assert "Traceback" not in worker.said()


@pytest.mark.proxy
@pytest.mark.parametrize("prefix", ["/studiolo/", "/"])
def test_signing_in_and_approving_behind_an_https_proxy(page, serve, workspace, service, tmp_path, prefix):
    """Under the prefix, the settings are the manual's. At the root they are nginx's own, which change the Host."""
    manual = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/viewer.md").read_text("utf-8"), re.DOTALL)[1]
    location = manual if prefix in manual.split() else "location / { proxy_pass http://127.0.0.1:8000; }"
    run, client = workspace.run(SHOP, API, order=7), serve(SHOP)
    token = workspace.store.add_user("kim", "approver")["token"]
    # Chromium takes authorities only from the system's database, so it is httpx that checks the certificate.
    page.context.new_cdp_session(page).send("Security.setIgnoreCertificateErrors", {"ignore": True})
    with https_proxy(tmp_path, location.replace(":8000", f":{client.base_url.port}")) as (origin, authority):
        authority.configure_trust(trust := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        page.goto(f"{origin}{prefix}#/runs/{run.id}")
        for typed in ("wrong", token):
            page.get_by_label("Token").fill(typed)
            button(page, "Sign in").click()
            expect(page.get_by_text("Refund order 7?" if typed == token else "not this server's token")).to_be_visible()
        button(page, "Approve").click()
        expect(region(page, "Result")).to_be_visible()
        assert workspace.messages(run) == ["Approved by kim (Refund order 7?)"] and len(service.hits["/refund"]) == 1
        page.get_by_role("link", name="Graph").click()
        expect(page.locator(".node")).to_have_count(2)

        (cookie,) = page.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, prefix.rstrip("/") or "/")
        with httpx.Client(verify=trust, trust_env=False, cookies={cookie["name"]: cookie["value"]}) as copy:
            assert copy.get(f"{origin}{prefix}user").json()["name"] == "kim"
            button(page, "Sign out").click()
            expect(page.get_by_label("Token")).to_be_visible()
            assert copy.get(f"{origin}{prefix}user").status_code == 401
        assert not page.context.cookies()


@pytest.mark.model
def test_approving_a_tool_call_of_the_embedded_model(page, visit, serve, workspace, service):
    text = """
          Model: {type: openai, base_url: local}
        operations:
          Ask:
            steps:
              - agent:
                  connection: Model
                  model: granite
                  prompt: Refund order A-1001.
                  tools: [Refund]
                  options: {temperature: 0}
          Refund:
            description: Refund an order.
            approval: true
            inputs: {order: {type: string}}
            steps: [http: {connection: Api, method: POST, path: /refund, json: {order: "{{ order }}"}}]
    """
    service.on("/refund", Reply("Receipt R-77"))
    visit(serve(text), "start", token=workspace.store.add_user("kim", "admin")["token"])

    def model_calls():
        steps = workspace.operations(full=True)[0]["steps"]
        return [effect for step in steps for effect in step.get("effects", ()) if effect["kind"] == "model"]

    button(page, "Start").click()
    expect(page.get_by_role("article")).to_contain_text("A-1001", timeout=600_000)
    (asked,) = model_calls()
    assert not service.hits["/refund"]
    button(page, "Approve").click()
    expect(region(page, "Result")).to_be_visible(timeout=600_000)

    assert [hit.json for hit in service.hits["/refund"]] == [{"order": "A-1001"}]
    first, second = model_calls()
    assert first == asked and "Receipt R-77" in str(second["request"])
    assert any(message.startswith("Approved by kim (") for message in workspace.messages())
