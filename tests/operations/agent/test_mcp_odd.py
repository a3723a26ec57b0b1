"""An MCP server whose names, schemas, results and pages are awkward."""

import json

import pytest

from tests.fakes.mcp_server import ODD_SCHEMAS, over_http
from tests.fakes.providers import asks, call, says


@pytest.fixture(scope="module")
def connections(tmp_path_factory):
    with over_http(tmp_path_factory.mktemp("odd"), "--odd") as url:
        yield "".join(f'  {name}: {{type: mcp, url: "{url}"}}\n' for name in ("Odd", "Twin"))


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["false", "true"])
def test_all_parameters_and_results_reach_every_provider(any_desk, connections, stream):
    any_desk.connections += connections
    calls = [
        call("find", {"sku": None, "ean": "7"}),
        call("find", {"ean": "seven"}),
        call("find", {"sku": "A", "ean": 7}),
        call("quote"),
        call("split", {"text": "a 1"}),
    ]
    any_desk.model.script(asks(*calls), says("Done."))
    assert any_desk.run(f"stream: {stream}", tools="[mcp: Odd]").result == "Done."
    assert "sets of parameters: sku; or ean" in json.dumps(any_desk.model.requests[0])
    found, wrong, both, quoted, split = any_desk.model.results()
    assert (found, split) == ('{"ean": 7}', '["a","1"]')
    assert 'ean: "seven" is not of type "integer"' in wrong and "did not run" in both
    assert quoted == '{"total":41}\nWithout tax.\n(a link to shop://quotes/7: Quote 7)'


@pytest.mark.slow
def test_an_unusable_schema_is_named(desk, workspace, connections):
    desk.connections += connections
    desk.model.script(says("Hi."))
    run = desk.run(tools="[mcp: Odd]")
    log = json.dumps(workspace.store.log(run.id))
    assert all(f'\\"{name}\\" of the MCP server' in log for name in ODD_SCHEMAS if name.startswith("bad"))
    assert "bad_" not in json.dumps(desk.model.requests[0])
    assert "cannot be used" in desk.run(tools="[{mcp: Odd, allow: [echo, bad_type]}]").error["message"]


@pytest.mark.slow
def test_each_tool_has_a_name_of_its_own(desk, connections):
    desk.connections += connections
    project = desk.load(tools="[mcp: Odd, Ping, {mcp: Twin, allow: [ping]}]")
    desk.model.script(says("Hi."))
    project.run()
    offered = {
        tool["function"]["name"]: tool["function"].get("description") for tool in desk.model.requests[0]["tools"]
    }
    assert (offered["files_read"], offered["Odd_ping"], offered["Twin_ping"]) == ("files_read", "ping", "ping")
    names = [name for name in offered if name.startswith(("files", "xxx"))]
    desk.model.script(asks(*map(call, [*names, "ping"])), says("Done."))
    project.run()
    assert len(names) == 4 and desk.model.results() == [*map(offered.get, names), "pong guest"]
