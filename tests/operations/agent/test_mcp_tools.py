import json

import pytest

from tests.fakes.mcp_server import COMMAND, over_http
from tests.fakes.providers import asks, call, says


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    with over_http(folder) as url:
        yield folder, url


@pytest.fixture
def folder(desk, server):
    desk.connections += f'  Files: {{type: mcp, url: "{server[1]}"}}\n'
    return server[0]


@pytest.mark.slow
def test_a_servers_tools_stand_beside_operations(desk):
    desk.connections += f"  Files: {{type: mcp, command: {json.dumps(COMMAND)}}}\n"
    calls = [
        call("math_add", {"a": 2, "b": 3}),
        call("ping"),
        call("math_add", {"a": "two", "b": 3}),
        call("read_file", {"path": "missing.txt"}),
        call("crash"),
    ]
    desk.model.script(asks(*calls), says("Done."))
    assert desk.run(tools="[Ping, {mcp: Files, allow: [math.add, read_file]}]").result == "Done."
    assert [tool["function"]["name"] for tool in desk.model.requests[0]["tools"]] == ["ping", "read_file", "math_add"]
    added, pong, wrong, failed, not_allowed = desk.model.results()
    assert (added, pong) == ("5", "pong guest")
    assert 'a: "two" is not of type "integer"' in wrong and "there is no file missing.txt" in failed
    assert 'no tool named "crash"' in not_allowed


@pytest.mark.slow
def test_every_provider_takes_the_servers_schemas(any_desk, server):
    any_desk.connections += f'  Files: {{type: mcp, url: "{server[1]}"}}\n'
    any_desk.model.script(asks(call("math_add", {"a": 1, "b": 1})), says("Two."))
    assert any_desk.run(tools="[mcp: Files]").result == "Two."


@pytest.mark.slow
def test_an_approved_call_runs_once(desk, workspace, folder):
    desk.model.script(asks(call("append_line", {"path": "approved.txt", "line": "hello"})), says("Added."))
    run = desk.run(tools="[{mcp: Files, approval: true}]")
    assert "append_line" in run.waiting[0]["question"] and "hello" in run.waiting[0]["question"]
    assert not (folder / "approved.txt").exists()
    assert workspace.store.approve(run.id).result == "Added."
    assert (folder / "approved.txt").read_text() == "hello\n"


def test_a_clash_is_ended_by_the_servers_name_or_a_prefix(desk, folder):
    tools = "[{operation: Ping, name: about}, {mcp: Files, allow: [about]%s}]"
    for prefix, name in (("", "Files_about"), (", prefix: my_", "my_about")):
        desk.model.script(says("Hi."))
        desk.run(tools=tools % prefix)
        assert [tool["function"]["name"] for tool in desk.model.requests[-1]["tools"]] == ["about", name]


def test_a_tool_is_not_offered_both_with_and_without_approval(desk, folder):
    run = desk.run(tools="[{mcp: Files, allow: [about], approval: true}, {mcp: Files}]")
    assert 'would both be the tool "about"' in run.error["message"]


def test_a_misspelt_name_in_allow_fails(desk, folder):
    assert 'did you mean "read_file"' in desk.run(tools="[{mcp: Files, allow: [readfile]}]").error["message"]
