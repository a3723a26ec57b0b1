"""A new run starts as a stored one did, on today's files."""

import pytest

import engine
from tests.harness import API, SECRET

ORDERS = """
    globals: {region: north}
    operations:
      First: {steps: []}
      Sync:
        inputs: {order: {type: string}, size: {type: integer, default: 1}}
        steps: [http: {connection: Api, path: "/{{ region }}/{{ order }}", headers: {X-Key: "{{ apiKey }}"}}]
        result: "{{ size }} {{ jitterbit.api.request.body | default('') }}"
"""


def test_the_operation_the_inputs_and_given_globals_are_taken(workspace, service, either_store):
    project = workspace.load(ORDERS, API)
    values, request = {"order": "A-1", "size": 3, "region": "south"}, {"jitterbit.api.request.body": "text"}
    old = project.start("Sync", values, globals=request).run()
    today = workspace.load(ORDERS.replace('path: "/', 'path: "/v2/'), API)
    new = today.rerun(old.id)
    assert (new.id != old.id, new.result, len(service.hits["/v2/south/A-1"])) == (True, "3 text", 1)
    assert today.rerun("last", {"ORDER": "A-2", "region": "east"}).result == "3 text"
    assert len(service.hits["/v2/east/A-2"]) == 1


def test_the_environment_is_todays_unless_the_run_was_given_another_value(workspace, service, monkeypatch):
    project = workspace.load(ORDERS, API)
    plain = project.run("Sync", {"order": "A-1"})
    given = project.run("Sync", {"order": "A-2", "service": f"{service.url}/staging"})
    monkeypatch.setenv("SERVICE_URL", f"{service.url}/moved")
    for run in (plain, given):
        workspace.load(ORDERS, API).rerun(run.id)
    assert [len(service.hits[path]) for path in ("/moved/north/A-1", "/staging/north/A-2")] == [1, 2]
    warned = workspace.cli("run", "project", "--from", plain.id).stderr
    assert 'the variable "service" takes today\'s value' in warned and f"inputs of the run {plain.id}" in warned


def test_a_given_secret_has_to_be_given_again(workspace, service):
    project = workspace.load(ORDERS, API)
    project.run("Sync", {"order": "A-1", "apiKey": "another-account"})
    with pytest.raises(engine.UsageError, match='was given the secret "apiKey"'):
        project.rerun("last")
    project.rerun("last", {"apiKey": "another-account"})
    assert {hit.headers["x-key"] for hit in service.hits["/north/A-1"]} == {"another-account"}


def test_an_input_that_holds_a_secret_is_whole_again(workspace, service):
    project = workspace.load("operations: {Main: {inputs: {text: {}}, steps: [script: Length($text)]}}", API)
    project.run("Main", {"text": f"key {SECRET}"})
    assert project.rerun("last").result == len(SECRET) + 4
    assert SECRET.encode() not in workspace.stored_bytes()


def test_a_corrected_value_counts_and_a_dropped_input_does_not(workspace, service):
    text = "operations: {Main: {inputs: {n: {}, old: {}}, steps: [script: 10 / $n]}}"
    workspace.store.resume(workspace.run(text, n=0, old=1).id, values={"n": 2})
    assert workspace.load(text.replace(", old: {}", "")).rerun("last").result == 5


def test_the_command_refuses_another_operation_and_an_unknown_run(workspace, service):
    run = workspace.load(ORDERS, API).run("Sync", {"order": "A-1"}).id
    assert 'is one of "Sync", not of "First"' in workspace.cli("run", "project", "First", "--from", run, exit=2).stderr
    assert f'did you mean "{run}"' in workspace.cli("run", "project", "--from", f"{run[:-1]}z", exit=2).stderr
