"""A caller who got 202 comes back for the result, and the server wakes what a callback is for."""

import pytest

from tests.engine.runtime.posts import counts, post
from tests.engine.server.serving import ADMIN, CALLER
from tests.fakes.service import eventually

PROJECT = """
    operations:
      Order:
        api: {path: /order, auth: {bearer: "{{ apiKey }}"}}
        steps: [BEFORE wait: {event: paid}, AFTER]
      Paid: {api: {path: /paid, auth: none}, steps: [emit: {event: paid, data: 5}]}
"""


def ordered(serve, after, before=""):
    client = serve(PROJECT.replace("AFTER", after).replace("BEFORE", before))
    started = client.post("/api/order", json={}, headers=CALLER)
    assert started.status_code == 202
    return client, started.headers["location"]


def final(client, place):
    assert client.post("/api/paid", json={}).status_code == 200
    return eventually(lambda: (reply := client.get(place, headers=CALLER)).status_code != 202 and [reply])[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "status", "text"),
    [
        ("", "script: Source + 1", 200, "6"),
        ("respond: {status: 202, body: soon},", "script: Source + 1", 200, "6"),
        ("", "respond: {status: 201, body: made}, wait: 3d", 201, "made"),
        ("", "script: '$jitterbit.api.response.status_code = 418; $jitterbit.api.response = \"tea\"'", 418, "tea"),
        ("", 'script: RaiseError("private")', 500, '{"run":'),
    ],
)
def test_the_location_gives_what_the_trigger_would_have(serve, before, after, status, text):
    client, place = ordered(serve, after, before)
    waiting = client.get(place, headers=CALLER)
    assert (waiting.status_code, waiting.headers["location"]) == (202, place)
    reply = final(client, place)
    assert (reply.status_code, reply.text[: len(text)], reply.headers["cache-control"]) == (status, text, "no-store")


def test_the_location_needs_the_token_and_ends_with_its_run(serve, workspace):
    client, place = ordered(serve, "log: done")
    assert [client.get(place, headers=headers).status_code for headers in ({}, ADMIN)] == [401, 401]
    assert client.get(place[:-1] + "x", headers=CALLER).status_code == 404
    assert client.post(place, headers=CALLER).status_code == 405
    assert place.rpartition("/")[2] not in client.get("/runs/last?full=1", headers=ADMIN).text
    final(client, place)
    workspace.store.prune(keep=0)
    assert client.get(place, headers=CALLER).status_code == 404


def test_only_questions_are_in_the_inbox_and_wrong_values_get_422(serve, workspace, service):
    steps = (
        f"{post('/do', undo='[' + post('/undo') + ']')}, approval: {{question: Who, inputs: {{n: {{type: integer}}}}}}"
    )
    client, _ = ordered(serve, "log: done", steps + ",")
    (question,) = client.get("/questions", headers=ADMIN).json()["questions"]
    run = f"/runs/{question['run']}"
    assert question["inputs"] == [{"name": "n", "required": True, "schema": {"type": "integer"}}]
    for body in ({}, {"with": {"n": "many"}}, {"with": {"n": 1, "m": 2}}, {"with": [1]}):
        assert client.post(f"{run}/approve", json=body, headers=ADMIN).status_code == 422
    assert client.post(f"{run}/approve", json={"with": {"n": 1}}, headers=ADMIN).status_code == 202
    eventually(lambda: [wait["kind"] for wait in workspace.store.log("last")["waiting"]] == ["event"])
    eventually(lambda: workspace.store.log("last")["status"] == "waiting")
    assert client.get("/questions", headers=ADMIN).json() == {"questions": []}
    assert client.post(f"{run}/approve", json={}, headers=ADMIN).status_code == 409
    assert client.post(f"{run}/cancel", json={}, headers=ADMIN).status_code == 202
    eventually(lambda: workspace.store.log("last")["status"] == "cancelled")
    assert counts(service) == {"/do": 1, "/undo": 1}
