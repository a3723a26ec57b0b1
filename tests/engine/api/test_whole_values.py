"""A full log cuts nothing, although the store holds only the start of a long value."""

import json

import pytest

from engine.api.log_json import json_pieces
from engine.api.store import backend_of
from engine.errors import UsageError
from tests.engine.server.serving import ADMIN, serving
from tests.fakes.desk import Desk
from tests.fakes.providers.replies import asks, call, says
from tests.fakes.service import Reply
from tests.harness import API, SECRET
from tests.peak import peak_of

TOKEN = "made-up-Tok3n-0123456789"
LONG = "".join(f"{number} " for number in range(300))
CALLING = """
    operations:
      Main:
        steps:
          - {http: {connection: Api, path: /data}, name: Get, save: data}
          - {run: {operation: Echo, with: {given: "{{ data }}"}}, name: Call}
      Echo:
        inputs: {given: {type: object}}
        steps: [{script: '$given.text + $apiKey', name: Join}]
"""


def named(log, name):
    return next(row for one in log["operations"] for row in (one, *one["steps"]) if row["name"] == name)


@pytest.mark.usefixtures("either_store")
def test_inputs_results_and_outputs_are_whole_without_the_secret(workspace, service, monkeypatch):
    data = {"text": LONG, "list": list(range(50)), "access_token": TOKEN}
    service.on("/data", Reply(data))
    run = workspace.run(CALLING, API)
    monkeypatch.delenv("SERVICE_KEY")
    assert named(workspace.store.log(run.id), "Echo")["cut"] == ["inputs", "result"]
    log = workspace.store.log(run.id, full=True)
    echo, shown = named(log, "Echo"), data | {"access_token": "***"}
    assert (echo["inputs"], echo["result"]) == ({"given": shown}, LONG + "***")
    assert (named(log, "Get")["output"], named(log, "Join")["output"]) == (shown, LONG + "***")
    text = json.dumps(log)
    assert '"cut' not in text and SECRET not in text and TOKEN not in text and len(service.hits["/data"]) == 1
    assert json.loads("".join(json_pieces(workspace.store.log(run.id, full=True, lazy=True)))) == log


def test_a_tools_arguments_and_result_are_whole(workspace, service):
    with Desk(workspace) as desk:
        desk.model.script(asks(call("echo", {"text": LONG, "more": 1})), says("Done."))
        inputs = "inputs: {text: {type: string}, more: {type: integer}}"
        run = desk.run(tools="[Echo]", operations=f"Echo: {{description: Echo., {inputs}, steps: [script: $text]}}")
    short = named(workspace.store.log(run.id), "tool echo")
    assert short["cut"] == ["arguments", "result"]
    row = workspace.store.row(run.id, short["id"])
    assert (row["arguments"], row["result"]) == ({"text": LONG, "more": 1}, LONG) and "cut" not in row


def test_a_waiting_run_has_whole_values_too(workspace):
    run = workspace.run_steps('- {script: \'RPadChar("", "x", 900)\', name: Pad}\n- approval: Go on?')
    assert named(workspace.store.log(run.id, full=True), "Pad")["output"] == "x" * 900
    assert workspace.store.approve(run.id).status == "success"


def test_a_run_that_cannot_be_replayed_says_what_is_cut(workspace, service):
    service.on("/data", Reply({"text": LONG}))
    run = workspace.run(CALLING, API)
    with backend_of(workspace.store).database.transaction() as statements:
        statements.execute("UPDATE effects SET kind = 'sql'")
    log = workspace.store.log(run.id, full=True)
    assert named(log, "Get")["cut"] == ["output"] and run.id in log["cut_because"]
    assert LONG in json.dumps(named(log, "Get")["effects"])
    assert workspace.store.row(run.id, named(log, "Join")["id"])["cut_because"] == log["cut_because"]


@pytest.mark.slow
def test_the_whole_values_are_never_in_memory_together(workspace):
    run = workspace.run_steps("""
        - for_each: {items: "{{ range(100) }}", steps: [script: 'RPadChar(String($item), "x", 100000)', script: "1"]}
    """)
    workspace.store.row(run.id, 3)
    peak, length = peak_of(lambda: sum(map(len, json_pieces(workspace.store.log(run.id, full=True, lazy=True)))))
    assert length > 10_000_000 and peak < length / 3


def test_one_row_over_http_and_an_unknown_one(workspace, service):
    service.on("/data", Reply({"text": LONG}))
    project = workspace.load(CALLING, API)
    run = project.run()
    with pytest.raises(UsageError, match='has no row 99; the nearest is 5 \\("Join"\\)'):
        workspace.store.row(run.id, 99)
    with serving(project) as client:
        row = client.get(f"/runs/{run.id}/rows/2", headers=ADMIN).json()
        assert (row["output"], len(row["effects"])) == ({"text": LONG}, 1)
        assert "steps" not in client.get(f"/runs/{run.id}/rows/1", headers=ADMIN).json()
        missing = [client.get(path, headers=ADMIN) for path in (f"/runs/{run.id}/rows/99", "/runs/nope/rows/1")]
        assert [answer.status_code for answer in missing] == [404, 404]
