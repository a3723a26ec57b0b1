"""Servers that speak streamable HTTP."""

import json
from urllib.parse import urlsplit

import pytest

from tests.fakes.mcp_server import over_http
from tests.fakes.service import Reply
from tests.harness import SECRET

pytestmark = pytest.mark.slow

TOKEN = "fetched-token-123"
OAUTH2 = {"oauth2": {"token_url": "{{ service }}/token", "client_id": "me", "client_secret": "{{ key }}"}}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with over_http(tmp_path_factory.mktemp("server"), "--token", TOKEN) as address:
        yield address


@pytest.fixture
def use(workspace, service):
    def run(step, more="", **settings):
        prelude = "variables: {service: {env: SERVICE_URL}, key: {env: SERVICE_KEY, secret: true}}\n"
        prelude += f"connections:\n  Files: {json.dumps({'type': 'mcp'} | settings)}\n{more}"
        return workspace.run_steps(f"- test.mcp: {step}", prelude)

    return run


def test_headers_and_credentials_are_sent(use, url, workspace):
    settings = {
        "url": url,
        "headers": {"Authorization": f"Bearer {TOKEN}", "X-Team": "support"},
        "auth": {"api_key": {"query": "key", "value": "{{ key }}"}},
    }
    assert len(use("{}", **settings).result) == 7
    about = use("about", **settings).result
    assert (about["headers"]["x-team"], about["query"]) == ("support", "key=***")
    assert SECRET.encode() not in workspace.stored_bytes()


def test_a_refused_oauth2_token_is_replaced_and_never_stored(use, url, service, workspace):
    service.on("/token", Reply({"access_token": "expired-token"}), Reply({"access_token": TOKEN}))
    assert use("about", url=url, auth=OAUTH2).result["headers"]["authorization"] == "Bearer ***"
    assert len(service.hits["/token"]) == 2
    assert TOKEN.encode() not in workspace.stored_bytes()


def test_wrong_credentials_and_addresses_are_explained(use, url, service, closed_port):
    def failure(**settings):
        return use("about", **settings).error["message"].removeprefix('the MCP server "Files" ')

    assert failure(url=url, auth={"bearer": "wrong"}) == 'answered 401: check "auth"'
    assert failure(url=url + "x", auth={"bearer": TOKEN}).startswith('answered 404: check "url"')
    service.handlers["/page"] = lambda hit: Reply("<html>")
    assert failure(url=service.url + "/page").startswith("did not answer as an MCP server")
    address = f"127.0.0.1:{closed_port}"
    assert failure(url=f"http://{address}/mcp").startswith(f"cannot be reached at {address}: ")


def test_limits_of_time_and_size(use, url, tmp_path):
    settings = {"url": url, "auth": {"bearer": TOKEN}}
    slow = "{tool: append_line, arguments: {path: out.txt, line: x, then_wait: 60}, repeatable: true}"
    message = use(slow, timeout=2, **settings).error["message"]
    assert message == """the MCP server "Files" timed out after 2 s (the connection's timeout)"""
    (tmp_path / "big.txt").write_text("x" * 2_000_000)
    read = f"{{tool: read_file, arguments: {{path: {tmp_path}/big.txt}}}}"
    assert len(use(read, **settings).result) == 2_000_000
    assert "limits.response_bytes" in use(read, "limits: {response_bytes: 100000}\n", **settings).error["message"]


@pytest.mark.parametrize("options", [(), ("--old",)])
def test_a_server_that_dies_and_comes_back(use, tmp_path, options):
    with over_http(tmp_path, *options) as url:
        assert "outcome is unknown" in use("crash", url=url).error["message"]
    down = use("about", url=url).error["message"]
    assert "cannot be reached" in down
    assert "unknown" not in down
    with over_http(tmp_path, *options, port=urlsplit(url).port):
        assert use("{tool: append_line, arguments: {path: out.txt, line: once}}", url=url).result == "added"
    assert (tmp_path / "out.txt").read_text() == "once\n"
