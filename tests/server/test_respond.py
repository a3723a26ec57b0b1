import threading

from tests.fakes.service import Reply, eventually
from tests.server.serving import run_statuses


def test_the_run_goes_on_and_a_second_response_is_a_warning(serve, service, workspace):
    hold = threading.Event()
    service.on("/slow", Reply(hold=hold))
    client = serve("""
        operations:
          Main:
            api: {path: /go, auth: none}
            steps: [run: Answer, http: {connection: Api, path: /slow}, respond: second]
          Answer:
            steps: [respond: {status: 202, body: first}]
    """)
    answer = client.post("/api/go")
    assert (answer.status_code, answer.text, run_statuses(workspace)) == (202, "first", ["running"])
    hold.set()
    eventually(lambda: run_statuses(workspace) == ["success"])
    assert workspace.statuses() == [("Main", "success_with_warning"), ("Answer", "success")]
    assert workspace.messages() == ["The caller already has a response, so this one was not sent."]


def test_a_value_cannot_add_a_header(serve, workspace):
    client = serve("""
        operations:
          Main:
            api: {path: /go, auth: none}
            inputs: {name: {type: string}}
            steps: [respond: {headers: {X-Name: "{{ name }}"}}]
    """)
    answer = client.post("/api/go", json={"name": "a\r\nSet-Cookie: b=c"})
    assert (answer.status_code, "set-cookie" in answer.headers) == (500, False)
    assert '"X-Name" has a line break' in workspace.store.log("last")["error"]["message"]


def test_without_a_caller_it_is_only_logged(workspace):
    waiting = workspace.run_steps("[respond: before, approval: Sure, respond: {body: {a: 1}}]")
    assert workspace.store.approve(waiting.id).status == "success"
    last_step = workspace.operations(full=True)[0]["steps"][-1]
    assert last_step["effects"][0]["request"] == {"status": 200, "headers": {}, "body": {"a": 1}}


def test_check_finds_a_wrong_status(workspace):
    assert workspace.problems("operations: {Main: {steps: [respond: {status: 99}]}}") == [
        'project.yaml:1:47: error: "status" should be greater than or equal to 200, not 99'
    ]
