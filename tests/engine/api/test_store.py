import pytest

import engine
from tests.fakes.service import Reply
from tests.harness import API, SECRET

pytestmark = pytest.mark.usefixtures("either_store")


def test_no_form_of_a_secret_is_stored_or_shown(workspace, service):
    service.on("/a", Reply("x" * 490 + SECRET, 500))
    run = workspace.run(
        """
        operations:
          Main:
            steps:
              - script: |
                  $d = Dict(); $d[$apiKey] = Base64Encode("user:" + $apiKey);
                  WriteToOperationLog(URLEncode($apiKey)); LPad($apiKey, 1010)
              - {http: {connection: Api, method: POST, path: "/a", json: "{{ d }}"}, on_error: [log: "{{ error }}"]}
              - script: RaiseError($apiKey)
        """,
        API,
    )
    shown = repr([run.to_dict(), workspace.store.log(run.id, full=True)])
    assert SECRET in service.hits["/a"][0].text
    for piece in ("made-up", "Zq81xT", "WnE4MXhU", "pxODF4V", "acTgxeF"):
        assert piece not in shown
        assert piece.encode() not in workspace.stored_bytes()


def test_a_secret_written_in_the_project_is_not_in_the_snapshot(workspace, service):
    text = "operations: {Main: {steps: [approval: Go, http: {url: '%s/a', headers: {key: '{{ key }}'}}]}}"
    workspace.run(text % service.url, "variables: {key: {default: written-Zq81xT, secret: true}}\n")
    assert workspace.store.approve("last").status == "success"
    assert service.hits["/a"][0].headers["key"] == "written-Zq81xT"
    assert b"Zq81xT" not in workspace.stored_bytes()


@pytest.mark.slow
def test_a_growing_request_is_stored_once_and_shown_whole(workspace, service):
    workspace.run_steps(
        """
        - while:
            condition: Length($talk) < 100000
            steps:
              - script: $talk += RandomString(1000)
              - http: {connection: Api, method: POST, path: /a, json: {talk: "{{ talk }}", then: end}}
        """,
        API,
    )
    bodies = [
        effect["request"]["body"]
        for step in workspace.operations(full=True)[0]["steps"]
        for effect in step.get("effects", ())
    ]
    assert bodies == [hit.text for hit in service.hits["/a"]]
    workspace.store.close()
    assert len(workspace.stored_bytes()) < sum(map(len, bodies)) / 8


def test_runs_are_filtered_and_found(workspace):
    project = workspace.load(
        "operations: {A: {steps: [log: 100% sure]}, B: {steps: [run: C]}, C: {steps: [script: 1/0]}}"
    )
    a, b = project.run("A").id, project.run("B").id

    def found(**filters):
        return [run["run"] for run in workspace.store.runs(**filters)]

    assert found() == [b, a]
    assert found(status="error") == found(operation="c") == found(text="ZERO") == found(limit=1) == [b]
    assert found(text="0% s") == found(before=b) == [a]
    assert found(text="1_0") == found(project="other") == []
    assert workspace.store.log(a[:8].upper())["run"] == a
    with pytest.raises(engine.UsageError, match="no run"):
        workspace.store.log("nothing")


def test_reopen_refuses_an_unknown_answer_and_leaves_the_run_waiting(workspace):
    run = workspace.run("operations: {Main: {steps: [approval: Go]}}")
    with pytest.raises(engine.UsageError, match='no answer "reject"; did you mean "rejected"'):
        workspace.store.reopen(run.id, answer="reject")
    with pytest.raises(engine.RunBusy):
        workspace.store.reopen(run.id, only_if="interrupted")
    assert workspace.store.describe(run.id)["status"] == "waiting"
