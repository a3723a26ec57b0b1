"""Long numbers between our client and `studiolo mcp`, and to and from a server over HTTP."""

import gzip
import json
import sys
from decimal import Decimal

import pytest

from engine import from_json, to_json
from tests.fakes.service import Reply

AMOUNT = "2345678901.1234567891"
STEP = f'- test.mcp: {{tool: pay, arguments: {{amount: {AMOUNT}, note: "{AMOUNT}"}}}}'
SERVER = """
name: bank
operations:
  Pay:
    mcp: true
    description: Pay.
    inputs: {amount: {type: number}, note: {type: string}}
    steps: [log: paying]
    result: {paid: "{{ amount }}", note: "{{ note }}", text: "EUR {{ amount }}"}
"""


@pytest.mark.slow
def test_over_standard_input_and_output(workspace):
    command = [sys.executable, "-m", "engine", "mcp", "bank.yaml", "--store", str(workspace.folder / "bank.db")]
    prelude = f"connections:\n  Files: {json.dumps({'type': 'mcp', 'command': command})}\n"
    run = workspace.run_steps(STEP, prelude, {"bank.yaml": SERVER})
    assert run.result == {"paid": Decimal(AMOUNT), "note": AMOUNT, "text": f"EUR {AMOUNT}"}


@pytest.mark.parametrize("form", ["json", "gzip", "events"])
def test_over_http(workspace, service, form):
    def answer(hit):
        request = from_json(hit.text or "{}")
        if "id" not in request:
            return Reply(status=202 if request else 405)
        if request["method"] == "server/discover":
            return Reply(status=400)
        server = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}
        echo = {"content": [], "structuredContent": request.get("params", {}).get("arguments")}
        result = {"initialize": server, "tools/call": echo}.get(request["method"], {"tools": []})
        body = to_json({"jsonrpc": "2.0", "id": request["id"], "result": result})
        if form == "events":
            return Reply(f"event: message\ndata: {body}\n\n", headers={"Content-Type": "text/event-stream"})
        if form == "gzip":
            headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
            return Reply(gzip.compress(body.encode()), headers=headers)
        return Reply(body, headers={"Content-Type": "application/json"})

    service.handlers["/mcp"] = answer
    run = workspace.run_steps(STEP, f"connections:\n  Files: {{type: mcp, url: '{service.url}/mcp'}}\n")
    assert (run.error, run.result) == (None, {"amount": Decimal(AMOUNT), "note": AMOUNT})
    assert any(f'"amount":{AMOUNT},' in hit.text for hit in service.hits["/mcp"])


@pytest.mark.slow
def test_an_operation_answers_through_function_resp(workspace):
    command = [sys.executable, "-m", "engine", "mcp", "bank.yaml", "--store", str(workspace.folder / "bank.db")]
    prelude = f"connections:\n  Files: {json.dumps({'type': 'mcp', 'command': command})}\n"
    server = SERVER.partition("    steps:")[0] + "    steps: [script: $function_resp = $amount, script: 0]\n"
    assert workspace.run_steps(STEP, prelude, {"bank.yaml": server}).result == AMOUNT
