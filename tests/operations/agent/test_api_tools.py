"""The operations of an OpenAPI document as tools."""

import json

import pytest

from tests.fakes.providers import asks, call, says
from tests.fakes.service import Reply

TENANT = {"name": "tenant", "in": "query", "required": True, "schema": {"type": "string"}}
NOTE = {"type": "object", "properties": {"text": {"type": "string"}, "reply": {"$ref": "#/components/schemas/Note"}}}
BODY = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Note"}}}}
PATHS = {
    "/notes": {
        "get": {"operationId": "listNotes", "summary": "List the notes", "parameters": [TENANT]},
        "post": {"operationId": "addNote", "requestBody": BODY},
    },
    "/notes/{id}": {"get": {"operationId": "getNote"}, "delete": {}},
}


def offer(desk, paths=PATHS, settings=""):
    desk.connections += f'  Notes: {{type: http, base_url: "{{{{ service }}}}", openapi: api.json, {settings}}}\n'
    content = {"openapi": "3.1.0", "paths": paths, "components": {"schemas": {"Note": NOTE}}}
    desk.workspace.write("", files={"api.json": json.dumps(content)})


def test_every_provider_takes_the_tools_and_a_write_waits(any_desk, workspace, service):
    offer(any_desk)
    note = {"text": "a", "reply": {"text": "b"}}
    any_desk.model.script(asks(call("get_note", {"id": "7"}), call("add_note", {"body": note})), says("Done."))
    run = any_desk.run(tools="[api: Notes]")
    assert "POST" in run.waiting[0]["question"] and list(service.hits) == ["/notes/7"]
    assert workspace.store.approve(run.id).result == "Done."
    assert [hit.json for hit in service.hits["/notes"]] == [note]


@pytest.mark.parametrize(
    ("approval", "tool", "status"), [("none", "delete_notes_id", "success"), ("all", "get_note", "waiting")]
)
def test_approval(desk, approval, tool, status):
    offer(desk)
    desk.model.script(asks(call(tool, {"id": "7"})), says("Done."))
    assert desk.run(tools=f"[{{api: Notes, approval: {approval}}}]").status == status


def test_a_rejected_write_goes_back_to_the_model(desk, workspace, service):
    offer(desk)
    desk.model.script(asks(call("delete_notes_id", {"id": "7"})), says("Kept."))
    assert workspace.store.reject(desk.run(tools="[api: Notes]").id, reason="still needed").result == "Kept."
    assert "still needed" in desk.model.results()[0] and not service.hits


def test_a_fixed_parameter_is_hidden_and_cannot_be_set(desk, service):
    offer(desk)
    desk.model.script(asks(call("list_notes", {"tenant": "other"}), call("get_note", {"id": "7"})), says("Done."))
    desk.run(tools='[{api: Notes, allow: ["list*", getNote], with: {tenant: "{{ role }}"}}]')
    tools = desk.model.requests[0]["tools"]
    assert [tool["function"]["name"] for tool in tools] == ["list_notes", "get_note"] and "tenant" not in str(tools)
    assert {hit.target for hits in service.hits.values() for hit in hits} == {"/notes?tenant=guest", "/notes/7"}


def test_an_empty_fixed_parameter_fails_the_step(desk):
    offer(desk)
    assert '"tenant"' in desk.run(tools='[{api: Notes, with: {tenant: "{{ trail }}"}}]').error["message"]


def test_wrong_arguments_and_failures_go_back_to_the_model(desk, service):
    offer(desk, settings="retry: {attempts: 2, delay: 0}")
    service.on("/notes/9", Reply("", 503), Reply("no such note", 404))
    calls = [call("add_note", {"body": {"text": []}}), call("get_note", {"id": ".."}), call("get_note", {"id": "9"})]
    desk.model.script(asks(*calls), says("Sorry."))
    assert desk.run(tools="[api: Notes]").result == "Sorry."
    wrong, escaping, missing = desk.model.results()
    assert "body.text" in wrong and "something else" in escaping and "404: no such note" in missing


def test_a_run_becomes_a_test(desk, workspace, service):
    offer(desk)
    desk.model.script(asks(call("add_note", {"body": {"text": "a"}})), says("Done."))
    workspace.store.approve(desk.run(tools="[api: Notes]").id)
    workspace.cli("test", workspace.project, "--from", "last")
    assert "1 test passed" in workspace.cli("test", workspace.project).stdout
    assert len(service.hits["/notes"]) == 1


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ("{api: Notes, allow: [getNot]}", 'did you mean "getNote"'),
        ("{api: Notes, with: {tenent: a}}", 'did you mean "tenant"'),
        ("{api: Api}", 'needs "openapi"'),
        ("{api: Notes}, {api: Notes, allow: [getNote]}", '"prefix"'),
    ],
)
def test_mistakes(desk, workspace, entries, words):
    offer(desk)
    assert [problem for problem in workspace.problems(desk.text(tools=f"[{entries}]")) if words in problem]


def test_too_many_tools(desk, workspace):
    offer(desk, {f"/p{number}": {"get": {}} for number in range(129)})
    assert [problem for problem in workspace.problems(desk.text(tools="[api: Notes]")) if 'narrow "allow"' in problem]
