"""A request that is delivered again."""

import hmac
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.engine.server.serving import CALLER, run_statuses
from tests.fakes.service import Reply, eventually
from tests.harness import SECRET

SHIP = "http: {connection: Api, method: POST, path: /ship}"
CHECK = "http: {connection: Api, path: /check}"


def hook(steps, more="", auth="{hmac: '{{ apiKey }}'}"):
    return f"""
        operations:
          Hook: {{api: {{path: "/hook/{{shop}}", auth: {auth}}}, inputs: {{shop: {{}}}}, steps: [{steps}]{more}}}
          Sorry: {{entry: true, steps: [respond: {{status: 503, body: sorry}}]}}
          Undo: {{entry: true, steps: [http: {{connection: Api, method: POST, path: /undo}}]}}
    """


def deliver(client, identity="d1", body=b"{}", header="X-GitHub-Delivery", path="/api/hook/a"):
    signature = "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()
    return client.post(path, content=body, headers={"X-Hub-Signature-256": signature, header: identity})


def seen(answer):
    headers = {name: value for name, value in answer.headers.items() if name != "date"}
    return answer.status_code, headers, answer.content


@pytest.mark.slow
@pytest.mark.parametrize(
    "header", ["Idempotency-Key", "webhook-id", "X-GitHub-Delivery", "X-Shopify-Webhook-Id", "X-Shopify-Event-Id"]
)
def test_each_senders_id_counts(serve, service, header):
    client = serve(hook(SHIP))
    assert seen(deliver(client, header=header)) == seen(deliver(client, header=header))
    assert len(service.hits["/ship"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last", "status", "content"),
    [
        ("set: {a: 1}", 200, b'{"ok":true}'),
        ("respond: {status: 201, headers: {X-A: b}, body: 'é {{ apiKey }}'}, respond: b", 201, "é ***".encode()),
        ("set: {jitterbit.api.response: made, jitterbit.api.response.status_code: 201}", 201, b"made"),
    ],
)
def test_the_answer_is_the_same_on_any_server(serve, service, last, status, content):
    first, again = (deliver(serve(hook(f"{SHIP}, {last}"))) for _ in range(2))
    assert (again.status_code, again.content) == (status, content)
    assert seen(first) == seen(again)
    assert len(service.hits["/ship"]) == 1


def test_a_token_that_was_passed_on_is_passed_on_again(serve, service):
    service.on("/ship", Reply({"access_token": "issued-Hk29wQ"}))
    client = serve(hook(f"{SHIP}, respond: '{{{{ Source.access_token }}}}'"))
    assert [deliver(client).text for _ in range(2)] == ["issued-Hk29wQ"] * 2


def test_anything_else_is_another_request(serve, service):
    client = serve(hook(SHIP))
    changes = [{}, {"identity": "d2"}, {"body": b"[]"}, {"path": "/api/hook/b"}, {"path": "/api/hook/a?x=1"}]
    for change in [*changes, {"header": "X-Other"}, {"header": "X-Other"}]:
        deliver(client, **change)
    assert len(service.hits["/ship"]) == 7


@pytest.mark.slow
@pytest.mark.parametrize(("auth", "writes"), [("{bearer: '{{ apiKey }}'}", 1), ("none", 2)])
def test_only_a_caller_with_the_key_gets_an_earlier_result(serve, service, auth, writes):
    client = serve(hook(SHIP, auth=auth))
    runs = {client.post("/api/hook/a", headers=CALLER | {"Idempotency-Key": "1"}).headers["studiolo-run"] for _ in "ab"}
    assert len(runs) == len(service.hits["/ship"]) == writes


@pytest.mark.slow
@pytest.mark.parametrize("has_failed", [False, True])
def test_deliveries_at_the_same_moment_share_one_run(serve, service, workspace, has_failed):
    hold = threading.Event()
    clients = [serve(hook(SHIP)) for _ in range(2)]
    if has_failed:
        service.on("/ship", Reply("", 503))
        assert deliver(clients[0]).status_code == 500
    service.on("/ship", Reply({"id": 7}, hold=hold))
    with ThreadPoolExecutor(6) as threads:
        answers = threads.map(deliver, clients * 3)
        service.wait_for("/ship", 1 + has_failed)
        hold.set()
        assert [answer.json() for answer in answers] == [{"id": 7}] * 6
    assert (len(service.hits["/ship"]), run_statuses(workspace)) == (1 + has_failed, ["success"])


def test_an_early_response_is_repeated_while_the_run_goes_on(serve, service, workspace):
    hold = threading.Event()
    service.on("/ship", Reply(hold=hold))
    client = serve(hook(f"respond: taken, {SHIP}"))
    assert [deliver(client).text for _ in range(2)] == ["taken", "taken"]
    assert run_statuses(workspace) == ["running"]
    hold.set()


def test_a_waiting_run_gives_its_answer_once_it_has_one(serve, workspace):
    client = serve(hook("approval: Sure, set: {jitterbit.api.response: done}"))
    first, again = deliver(client), deliver(client)
    assert (again.status_code, again.json()) == (202, first.json())
    workspace.store.approve(first.json()["run"])
    assert deliver(client).text == "done"


@pytest.mark.slow
@pytest.mark.parametrize(("more", "status"), [("", 500), (", on_failure: Sorry", 503)])
def test_a_failed_run_is_resumed_and_keeps_its_writes(serve, service, workspace, more, status):
    service.on("/check", Reply("", 503), Reply("", 503), Reply("fine"))
    client = serve(hook(f"{SHIP}, {CHECK}", more))
    assert [deliver(client).status_code for _ in range(2)] == [status, status]
    assert [deliver(client).json() for _ in range(2)] == ["fine", "fine"]
    assert (len(service.hits["/ship"]), run_statuses(workspace)) == (1, ["success"])


def test_a_run_that_failed_after_its_response_is_resumed(serve, service, workspace):
    service.on("/check", Reply("", 503))
    client = serve(hook(f"respond: taken, {CHECK}"))
    deliver(client)
    eventually(lambda: run_statuses(workspace) == ["error"])
    assert deliver(client).text == "taken"
    eventually(lambda: run_statuses(workspace) == ["success"])


def test_a_write_in_doubt_waits_for_a_person(serve, service):
    service.on("/ship", Reply(drop=True))
    client = serve(hook(SHIP))
    assert [deliver(client).status_code for _ in range(3)] == [500, 202, 202]
    assert len(service.hits["/ship"]) == 1


def test_a_run_that_has_undone_its_work_stays_failed(serve, service, caplog):
    service.on("/check", Reply("", 503))
    client = serve(hook(f"{SHIP}, {CHECK}", ", on_failure: Undo"))
    assert [deliver(client).status_code for _ in range(2)] == [500, 500]
    assert "was delivered again, but cannot be resumed" in caplog.text
    assert [len(service.hits[path]) for path in ("/ship", "/check", "/undo")] == [1, 1, 1]


def test_a_cancelled_run_stays_so(serve, workspace):
    client = serve(hook("approval: Sure"))
    workspace.store.cancel(deliver(client).json()["run"])
    assert (deliver(client).status_code, run_statuses(workspace)) == (500, ["cancelled"])


def test_a_namesake_without_a_name_gets_no_answer_of_another_project(serve, workspace, service, caplog):
    text, headers = hook(SHIP, auth="{bearer: '{{ apiKey }}'}"), CALLER | {"Idempotency-Key": "1"}
    assert serve(text).post("/api/hook/a", headers=headers).status_code == 200
    workspace.project = workspace.folder / "elsewhere" / workspace.project.name
    assert serve(text).post("/api/hook/a", headers=headers).status_code == 503
    assert "Add a `name` of its own" in caplog.text
