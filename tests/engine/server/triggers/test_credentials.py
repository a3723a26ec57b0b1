import base64
import hmac
import json
import threading
import time
from urllib.parse import urlencode

import pytest

from engine import UsageError
from tests.engine.server.serving import ADMIN, CALLER, run_statuses
from tests.fakes.service import Reply, eventually
from tests.harness import SECRET

BROWSER = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0"}
SLACK = """
    operations:
      Main:
        api: {path: /slack, auth: {slack: "{{ apiKey }}"}}
        inputs: {event: {type: object, required: false}, text: {type: string, default: ""}}
        steps:
          - {approval: Sure, if: $text == "ask"}
          - {respond: "Hello {{ text }}", if: $text == "Zoë"}
          - http: {connection: Api, method: POST, path: /work, json: "{{ event }}"}
          - {respond: Late, if: $text == "slow"}
"""


def guarded(auth, method="POST"):
    return f"operations:\n  Main:\n    api: {{method: {method}, path: /go, auth: {auth}}}\n    steps: [script: '1']\n"


def sign(body, algorithm="sha256", key=SECRET):
    return hmac.digest(key.encode(), body.encode(), algorithm)


def from_slack(client, fields, *, form=False, age=0, key=SECRET):
    body, sent = urlencode(fields) if form else json.dumps(fields), str(int(time.time()) - age)
    headers = {
        "Content-Type": "application/x-www-form-urlencoded" if form else "application/json",
        "X-Slack-Request-Timestamp": sent,
        "X-Slack-Signature": "v0=" + sign(f"v0:{sent}:{body}", key=key).hex(),
    }
    return client.post("/api/slack", content=body, headers=headers)


def test_bearer(serve, workspace):
    client = serve(guarded('{bearer: "{{ apiKey }}"}'))
    for wrong in ["", "Bearer", SECRET, f"Basic {SECRET}", f"Bearer {SECRET[:-1]}", "Bearer é", ADMIN["Authorization"]]:
        assert client.post("/api/go", headers={"Authorization": wrong.encode()}, content="{").status_code == 401
    assert client.post("/api/go", headers={"Authorization": f"bearer {SECRET}"}).json() == 1
    assert run_statuses(workspace) == ["success"]


def test_githubs_signature_by_default(serve):
    client, body = serve(guarded('{hmac: "{{ apiKey }}"}')), '{"a": 1}'
    good = sign(body).hex()
    for signature, sent, status in [
        (f"sha256={good}", body, 200),
        (f"sha256={good}", body + " ", 401),
        (good, body, 401),
        ("sha256=" + sign(body, key="").hex(), body, 401),
        ("", body, 401),
    ]:
        assert client.post("/api/go", content=sent, headers={"X-Hub-Signature-256": signature}).status_code == status
    assert client.post("/api/go", content=body).json() == {"error": "the header X-Hub-Signature-256 is missing"}


@pytest.mark.parametrize("prefix", ["", "v1,"])
def test_another_senders_signature(serve, workspace, prefix):
    form = "header: X-Seal, algorithm: sha512, encoding: base64" + (f", prefix: '{prefix}'" if prefix else "")
    client = serve(guarded(f'{{hmac: {{secret: "{{{{ apiKey }}}}", {form}}}}}'))
    good = base64.b64encode(sign("{}", "sha512"))
    assert client.post("/api/go", content="{}", headers={"X-Seal": prefix.encode() + good}).status_code == 200
    assert client.post("/api/go", content="{}", headers={"X-Seal": prefix.encode() + good.lower()}).status_code == 401
    assert good not in workspace.stored_bytes()


@pytest.mark.parametrize("scheme", ["bearer", "hmac", "slack"])
def test_there_is_no_server_without_a_key(serve, monkeypatch, scheme):
    project = guarded(f'{{{scheme}: "{{{{ apiKey }}}}"}}')
    for empty in ("", " "):
        monkeypatch.setenv("SERVICE_KEY", empty)
        with pytest.raises(UsageError, match=r'trigger of "Main" \(project.yaml:8:\d+\) is empty'):
            serve(project)
    monkeypatch.delenv("SERVICE_KEY")
    with pytest.raises(UsageError, match="set the environment variable SERVICE_KEY"):
        serve(project)


def test_a_trigger_that_is_not_enabled_needs_no_key_and_admits_nobody(serve, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", "")
    client = serve(guarded("""{bearer: "{{ apiKey }}"}, enabled: "{{ apiKey != '' }}\""""))
    assert client.post("/api/go", headers={"Authorization": "Bearer"}).status_code == 404


def test_slacks_test_of_the_certificate_needs_no_signature_and_starts_nothing(serve, workspace):
    client = serve(SLACK)
    answer = client.post("/api/slack", data={"ssl_check": 1, "token": "made-up", "text": "a"})
    assert (answer.status_code, answer.text) == (200, "")
    assert client.post("/api/slack", data={"text": "ssl_check=1"}).status_code == 401
    assert run_statuses(workspace) == []


def test_slacks_challenge_needs_its_signature_and_starts_nothing(serve, workspace):
    client, challenge = serve(SLACK), {"type": "url_verification", "challenge": "abc"}
    assert from_slack(client, challenge).json() == {"challenge": "abc"}
    assert from_slack(client, {"ssl_check": 1}, form=True).status_code == 200
    for wrong in [{"key": "another"}, {"age": 400}, {"age": -400}]:
        assert from_slack(client, challenge, **wrong).status_code == 401
    for stamp in [b"", b"soon", b"\xb2", b"9" * 5000]:
        headers = {"X-Slack-Signature": "v0=", "X-Slack-Request-Timestamp": stamp}
        assert client.post("/api/slack", headers=headers).status_code == 401
    assert run_statuses(workspace) == []


def test_an_event_is_acknowledged_before_its_work_and_runs_once(serve, service, workspace):
    hold = threading.Event()
    service.on("/work", Reply(hold=hold))
    first, second = serve(SLACK), serve(SLACK)
    event = {"type": "event_callback", "event_id": "Ev1", "token": "made-up-verification", "event": {"text": "hi"}}
    answers = [from_slack(client, event) for client in (first, first, second)]
    assert len({(answer.status_code, answer.text, answer.headers["studiolo-run"]) for answer in answers}) == 1
    assert (answers[0].status_code, run_statuses(workspace)) == (200, ["running"])
    hold.set()
    from_slack(first, event | {"event_id": "Ev2"})
    eventually(lambda: run_statuses(workspace) == ["success"] * 2)
    assert [hit.json for hit in service.hits["/work"]] == [{"text": "hi"}] * 2
    assert b"made-up-verification" not in workspace.stored_bytes()


def test_a_command_gets_its_response_or_an_empty_one_in_time(serve, service, workspace, monkeypatch):
    def command(text):
        fields = {"token": "made-up-verification", "text": text, "trigger_id": text}
        answer = from_slack(client, fields, form=True)
        return answer.status_code, answer.text

    client = serve(SLACK)
    monkeypatch.setattr("engine.server.triggers.slack.PATIENCE_SECONDS", 60)
    assert [command("Zoë"), command("Zoë"), command("ask")] == [(200, "Hello Zoë"), (200, ""), (200, "")]
    eventually(lambda: run_statuses(workspace) == ["success", "waiting"])
    hold = threading.Event()
    service.on("/work", Reply(hold=hold))
    monkeypatch.setattr("engine.server.triggers.slack.PATIENCE_SECONDS", 0.05)
    assert command("slow") == (200, "")
    hold.set()
    eventually(lambda: run_statuses(workspace) == ["success", "waiting", "success"])
    assert workspace.messages() == ["The caller already has a response, so this one was not sent."]
    assert b"made-up-verification" not in workspace.stored_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_page_of_another_origin_starts_no_run(serve, workspace, method):
    client = serve(guarded("none", method))
    own = str(client.base_url).rstrip("/")
    for headers in [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://rebound.example", "Host": "rebound.example"},
        BROWSER,
    ]:
        assert client.request(method, "/api/go", headers=headers).status_code == 403, headers
    assert run_statuses(workspace) == []
    for headers in [{"Origin": own}, {"Sec-Fetch-Site": "same-origin"}, {"Sec-Fetch-Site": "none"}]:
        assert client.request(method, "/api/go", headers=BROWSER | headers).status_code == 200


def test_only_health_is_open(serve):
    client = serve(guarded('{bearer: "{{ apiKey }}"}'))
    assert client.get("/healthz").status_code == 200
    assert [client.get("/openapi.json", headers=one).status_code for one in ({}, CALLER, ADMIN)] == [401, 401, 200]
