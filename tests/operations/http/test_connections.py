"""A connection's rate limit, retry, cookies and certificates, and nested forms."""

import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from urllib.parse import unquote

import pytest
import trustme

from tests.fakes.desk import Desk
from tests.fakes.providers import says
from tests.fakes.raw import Raw, answering
from tests.fakes.service import Reply

GET = "- http: {connection: Api, path: /a}\n"
POST = "- http: {connection: Api, method: POST, path: /a}\n"
SESSION = "made-up-session-4711"


def api(settings, url="{{ service }}"):
    variables = "variables: {service: {env: SERVICE_URL}}\n" * ("{{" in url)
    return f"{variables}connections:\n  Api: {{type: http, base_url: '{url}', {settings}}}\n"


def main(steps):
    return "operations:\n  Main:\n    steps:\n" + "".join(f"      {line}\n" for line in steps.splitlines())


def test_a_rate_limit_spaces_all_runs(workspace, service):
    project, began = workspace.load(main(GET * 2), api("rate_limit: 20/s")), time.monotonic()
    with ThreadPoolExecutor(4) as threads:
        assert {run.status for run in threads.map(lambda _: project.run(), range(4))} == {"success"}
    assert time.monotonic() - began >= 7 / 20


@pytest.mark.slow
def test_a_429_holds_other_runs(workspace, service):
    times = []
    service.handlers["/a"] = lambda hit: times.append(time.monotonic()) or Reply("", 429, {"Retry-After": "1"})
    project = workspace.load(main(GET), api("rate_limit: 100/s"))
    assert all("429" in project.run().error["message"] for _ in range(2))
    assert all(later - earlier >= 1 for earlier, later in pairwise(times))


def test_a_write_that_runs_out_of_time_in_the_queue_is_not_in_doubt(workspace, service):
    steps = GET + POST + "  timeout: 0.2\n  on_error: [script: $error.kind]"
    assert workspace.run_steps(steps, api("rate_limit: 1/h")).result == "timeout"
    assert len(service.hits["/a"]) == 1


def test_a_replay_does_not_wait_for_its_turn(workspace, service):
    run = workspace.run_steps(GET + "- approval: Go on?", api("rate_limit: 1/h"))
    assert workspace.store.approve(run.id).status == "success"


@pytest.mark.slow
def test_a_model_connection_has_a_rate_limit(workspace, service):
    with Desk(workspace) as desk:
        desk.connections = desk.connections.replace("type: openai", "type: openai, rate_limit: 1/h")
        desk.model.script(says("One."), says("Two."))
        project = desk.load(options="timeout: 3")
        assert project.run().result == "One."
        assert "timed out" in project.run().error["message"] and len(desk.model.requests) == 1


@pytest.mark.parametrize("written", ["10", "0/s", "10/d", "fast"])
def test_a_wrong_rate_limit(workspace, written):
    (problem,) = workspace.problems(main(GET), api(f"rate_limit: {written}"))
    assert "project.yaml:3:" in problem and '"10/s"' in problem


@pytest.mark.parametrize(
    ("steps", "reply", "requests"),
    [(GET, Reply("", 503), 3), (GET + "  retry: 1", Reply("", 503), 1), (POST, Reply("", 504), 1)],
)
def test_a_connections_retry_is_the_default(workspace, service, steps, reply, requests):
    service.handlers["/a"] = lambda hit: reply
    assert workspace.run_steps(steps, api("retry: {attempts: 3, delay: 0}")).error
    assert len(service.hits["/a"]) == requests


def test_cookies_last_for_the_run_and_are_its_secrets(workspace, either_store, service):
    service.on("/login", Reply("", 303, {"Location": "/home", "Set-Cookie": f"sid={SESSION}; Path=/"}))
    service.on("/a", Reply({"echo": SESSION}))
    login = "- http: {connection: Api, method: POST, path: /login}\n"
    project = workspace.load(main(GET.replace("/a", "/b") + login + "- approval: Go on?\n" + GET), api("cookies: true"))
    run = workspace.store.approve(project.run().id)
    project.run()
    assert [service.hits[path][0].headers["cookie"] for path in ("/home", "/a")] == [f"sid={SESSION}"] * 2
    assert [hit.headers.get("cookie") for hit in service.hits["/b"]] == [None, None]
    assert SESSION not in str([run.result, workspace.store.log(run.id, full=True)])


def test_cookies_keep_to_their_path_and_can_be_deleted(workspace, service):
    lines = ["near=1; Path=/a", "far=1; Path=/other", "near=; Path=/a; Max-Age=0"]
    service.on("/a", *(Reply("", headers={"Set-Cookie": line}) for line in lines))
    workspace.run_steps(GET * 4, api("cookies: true"))
    assert [hit.headers.get("cookie") for hit in service.hits["/a"]] == [None, "near=1", "near=1", None]


def test_no_cookies_are_kept_by_default(workspace, service):
    service.on("/a", Reply("", headers={"Set-Cookie": "sid=1"}))
    workspace.run_steps(GET * 2, api(""))
    assert "cookie" not in service.hits["/a"][1].headers


@pytest.fixture(scope="module")
def private():
    """A server of a private authority that demands a client certificate, and the PEM files for it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode, client = ssl.CERT_REQUIRED, authority.issue_cert("client.example")
    pems = {"ca": authority.cert_pem, "cert": client.cert_chain_pems[0], "key": client.private_key_pem}
    with Raw(answering(), tls=context) as server:
        yield server.url, {f"{name}.pem": pem.bytes() for name, pem in pems.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tls", "words"),
    [
        ("ca_file: ca.pem, cert: cert.pem, key: key.pem", None),
        ("ca_file: ca.pem, cert: cert.pem, key: '{{ key }}'", None),
        ("cert: cert.pem, key: key.pem", "certificate"),
        ("ca_file: ca.pem", "failed"),
        ("ca_file: cb.pem", '"ca_file" of "tls" names no file'),
        ("ca_file: ca.pem, cert: cert.pem, key: ca.pem", 'cannot use "cert" and "key"'),
    ],
)
def test_certificates(workspace, private, monkeypatch, tls, words):
    url, files = private
    monkeypatch.setenv("CLIENT_KEY", files["key.pem"].decode())
    prelude = "variables: {key: {env: CLIENT_KEY, secret: true}}\n" + api(f"tls: {{{tls}}}", url)
    run = workspace.run_steps(GET, prelude, files)
    assert words in run.error["message"] if words else run.result == "ok"


def test_another_connection_does_not_borrow_the_certificate(workspace, private):
    url, files = private
    prelude = api("tls: {ca_file: ca.pem, cert: cert.pem, key: key.pem}", url)
    assert "certificate" in workspace.run_steps(f"{GET}- http: {url}/a", prelude, files).error["message"]


def test_a_nested_form(workspace, service):
    form = "{a: [1, 2], metadata: {order: 7, no: null, 'x&y': z=}, lines: [{sku: A}, {sku: B, tags: [t]}]}"
    workspace.run_steps(f"- http: {{connection: Api, method: POST, path: /a, form: {form}}}", api(""))
    assert list(map(unquote, service.hits["/a"][0].text.split("&"))) == [
        *("a=1", "a=2", "metadata[order]=7", "metadata[x&y]=z="),
        *("lines[0][sku]=A", "lines[1][sku]=B", "lines[1][tags][0]=t"),
    ]
