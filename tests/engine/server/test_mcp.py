"""`studiolo mcp`, with the official client and with raw messages."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading

import pytest
from mcp import Client, StdioServerParameters

from tests.fakes.service import Reply, eventually
from tests.harness import API, SECRET

PROJECT = """
globals: {role: guest, id: 1}
operations:
  Find Contact:
    mcp: true
    description: Look up a contact.
    inputs:
      id: {type: integer, description: Its number}
      note: {type: string, default: none}
    steps:
      - http: {connection: Api, path: /contacts, query: {key: "{{ apiKey }}"}}
    result: {id: "{{ id }}", note: "{{ note }}", role: "{{ role }}", found: "{{ Source }}"}
  Refund:
    mcp: true
    description: Pay back.
    approval: true
    steps: [script: '"paid"']
  Spin:
    mcp: true
    description: Take long.
    steps:
      - http: {connection: Api, path: /began}
      - script: Sleep(100)
  Noisy:
    mcp: true
    description: Write to standard output.
    steps: [python: {function: "noise.py:noise"}]
  Hidden:
    entry: true
    steps: [log: hidden]
"""
NOISE = """
import os

def noise():
    os.write(1, b"not protocol\\n")
    return "half a pair: \\ud83d"
"""


@pytest.fixture
def project(workspace, service):
    return workspace.write(PROJECT, API, {"noise.py": NOISE})


@pytest.fixture
def talk(workspace, project):
    def with_client(conversation, *options, mode="auto"):
        arguments = ["-m", "engine", "mcp", str(project), "--store", str(workspace.store_path), *options]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

        async def connected():
            async with asyncio.timeout(100), Client(server, mode=mode) as client:
                await conversation(client)

        asyncio.run(connected())

    return with_client


def statuses(workspace):
    return [run["status"] for run in workspace.store.runs()]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_lists_and_calls_tools(talk, workspace, service, mode):
    async def conversation(client):
        async def failure(name, **arguments):
            result = await client.call_tool(name, arguments)
            assert result.is_error
            return result.content[0].text

        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["find_contact", "refund", "spin", "noisy"]
        assert (tools[0].description, tools[0].input_schema["required"]) == ("Look up a contact.", ["id"])
        assert tools[0].input_schema["properties"]["id"] == {"type": "integer", "description": "Its number"}

        service.on("/contacts", Reply(f"Zoë {SECRET}"), Reply(f"bad key {SECRET}", 403))
        found = await client.call_tool("find_contact", {"id": 2**63 + 1, "role": "admin", "service": "x", "other": 1})
        assert found.structured_content == {"id": 2**63 + 1, "note": "none", "role": "guest", "found": "Zoë ***"}
        assert json.loads(found.content[0].text) == found.structured_content
        assert "bad key ***" in await failure("find_contact", id=1)
        assert "id: a value is required (of type integer)" in await failure("find_contact")
        assert 'id: "***" is not of type "integer"' in await failure("find_contact", id=SECRET)
        assert "find_contact, refund" in await failure("hidden")
        assert statuses(workspace) == ["error", "success"]

        waiting = await client.call_tool("refund")
        run = waiting.structured_content["run"]
        assert f"the run {run} is waiting" in waiting.content[0].text
        assert workspace.store.approve(run).result == "paid"

    talk(conversation, mode=mode)


@pytest.mark.slow
def test_calls_run_side_by_side_up_to_the_bound_and_can_be_cancelled(talk, workspace, service):
    release = threading.Event()
    service.handlers["/contacts"] = lambda hit: Reply("found", hold=release)

    async def conversation(client):
        calls = asyncio.gather(*(client.call_tool("find_contact", {"id": number}) for number in range(5)))
        await asyncio.to_thread(eventually, lambda: len(statuses(workspace)) == 5)
        await asyncio.to_thread(service.wait_for, "/contacts", 3)
        assert len(service.hits["/contacts"]) == 3
        release.set()
        assert [result.structured_content["id"] for result in await calls] == list(range(5))

        spinning = asyncio.create_task(client.call_tool("spin"))
        await asyncio.to_thread(service.wait_for, "/began")
        spinning.cancel()
        await asyncio.to_thread(eventually, lambda: statuses(workspace)[0] == "cancelled")
        assert not (await client.call_tool("find_contact", {"id": 1})).is_error

    talk(conversation, "--workers", "3")


@pytest.mark.parametrize("ending", ["input closes", "SIGTERM"])
def test_stdout_is_only_protocol_and_the_end_leaves_runs_resumable(workspace, project, service, ending):
    process = workspace.start("mcp", project, stdin=subprocess.PIPE)

    def send(method, params, **id):
        print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | id), file=process.stdin, flush=True)

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    send("initialize", hello, id=1)
    assert json.loads(process.stdout.readline())["result"]["serverInfo"]["name"] == "project"
    send("notifications/initialized", {})
    send("tools/call", {"name": "noisy"}, id=2)
    assert json.loads(process.stdout.readline())["result"]["content"][0]["text"] == "half a pair: ?"
    print("not JSON", file=process.stdin)
    send("tools/call", {"name": "spin"}, id=3)
    service.wait_for("/began")
    if ending == "SIGTERM":
        process.send_signal(signal.SIGTERM)
        process.wait(60)
    out, err = process.communicate(timeout=60)
    assert process.returncode == (130 if ending == "SIGTERM" else 0)
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in out.splitlines())
    assert "Traceback" not in err
    assert statuses(workspace) == ["interrupted", "success"]


@pytest.mark.parametrize(
    ("operations", "expected"),
    [
        ("{A: {steps: [log: a]}}", "add `mcp: true`"),
        ("{Get It: {mcp: true, steps: [log: a]}, GetIt: {mcp: true, steps: [log: a]}}", '"get_it"'),
    ],
)
def test_a_project_that_cannot_be_offered(workspace, operations, expected):
    done = workspace.cli("mcp", workspace.write(f"operations: {operations}"), exit=2)
    assert expected in done.stderr
    assert done.stdout == ""
