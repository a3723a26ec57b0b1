"""Next links, the credentials that go with them, cookies, and bodies under a named type."""

import json
from base64 import b64decode
from urllib.parse import parse_qs

import pytest

from operations.http.exchange import HTTP_EXCHANGE
from tests.fakes.raw import Raw, answering
from tests.fakes.service import Reply, Service
from tests.harness import SECRET

FORM = "headers: {Content-Type: application/x-www-form-urlencoded}"
KEYED = "auth: {api_key: {query: key, value: '{{ key }}'}}"


def api(more=""):
    variables = "variables: {service: {env: SERVICE_URL}, key: {env: SERVICE_KEY, secret: true}}\n"
    return variables + f"connections: {{Api: {{type: http, base_url: '{{{{ service }}}}/v2', {more}}}}}\n"


def targets(service):
    return [hit.target for hits in service.hits.values() for hit in hits]


@pytest.mark.parametrize("connection", ["connection: Api,", ""])
@pytest.mark.parametrize(
    ("link", "target"),
    [("/b?p=2", "/b?p=2"), ("?p=2&q=a%2Fb", "/v2/x/a?p=2&q=a%2Fb"), ("b?p=2", "/v2/x/b?p=2"), ("../b", "/v2/b")],
)
def test_a_link_is_relative_to_its_response(workspace, service, connection, link, target):
    service.on("/v2/x/a", Reply({"next": link}))
    steps = f"- http: {{connection: Api, path: x/a}}\n- http: {{{connection} url: '{{{{ Source.next }}}}'}}"
    assert workspace.run_steps(steps, api()).error is None
    assert targets(service) == ["/v2/x/a", target]


@pytest.mark.parametrize(
    ("method", "link", "words"),
    [
        ("GET", "?p=2", "not in the latest response"),
        ("DELETE", "b/1", "not in the latest response"),
        ("GET", "//127.0.0.1:1/b", "not on the host"),
        ("GET", "", "not a valid address"),
    ],
)
def test_a_link_that_cannot_be_placed_is_refused(workspace, service, method, link, words):
    step = f"- http: {{connection: Api, method: {method}, url: '{{{{ link }}}}'}}"
    assert words in workspace.run_steps(step, api() + f"globals: {{link: '{link}'}}\n").error["message"]
    assert not service.hits


@pytest.mark.parametrize("concurrency", [1, 3])
@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_all_links_of_a_list_are_relative_to_it(workspace, service, concurrency, method):
    service.on("/v2/x/a", Reply(["b/1", "c/1", "d/1"]))
    for name in "bcd":
        service.on(f"/v2/x/{name}/1", Reply({"more": "more", "like": "d/10"}))
    steps = f"""
        - http: {{connection: Api, path: x/a}}
        - for_each:
            items: "{{{{ Source }}}}"
            concurrency: {concurrency}
            steps:
              - http: {{connection: Api, method: {method}, url: "{{{{ item }}}}"}}
              - http: {{connection: Api, url: "{{{{ Source.more }}}}"}}
        - approval: Go on?
    """
    run = workspace.run_steps(steps, api())
    assert workspace.store.approve(run.id).error is None
    assert sorted(targets(service)) == ["/v2/x/a", *(f"/v2/x/{name}/{end}" for name in "bcd" for end in ("1", "more"))]


@pytest.mark.parametrize(
    ("body", "target"),
    [
        (r'{"next": "gr\u00F6\u00dfe\/2?a\u003d1\u0026b=2"}', "/v2/x/gr%C3%B6%C3%9Fe/2?a=1&b=2"),
        ("<a href='größe/2?a=1&amp;b=2'>", "/v2/x/gr%C3%B6%C3%9Fe/2?a=1&b=2"),
        ('["größe/2?a=10", "/größe/2?a=1&b=2"]', "/v2/gr%C3%B6%C3%9Fe/2?a=1&b=2"),
    ],
)
def test_a_link_is_found_however_it_is_written_but_not_inside_another(workspace, service, body, target):
    service.on("/v2/x/a", Reply(body))
    steps = "- http: {connection: Api, path: x/a}\n- http: {connection: Api, url: '{{ link }}'}"
    assert workspace.run_steps(steps, api() + "globals: {link: 'größe/2?a=1&b=2'}\n").error is None
    assert targets(service) == ["/v2/x/a", target]


def test_a_link_is_relative_to_where_a_redirect_led(workspace, service):
    service.on("/v2/a", Reply("", 301, {"Location": "/v3/a/?token=for-one-use"}))
    service.on("/v3/a/", Reply({"next": "2"}))
    steps = "- http: {connection: Api, path: a}\n- approval: On?\n- http: {connection: Api, url: '{{ link }}'}"
    run = workspace.run_steps(steps, api(KEYED) + "globals: {link: '2'}\n")
    assert workspace.store.approve(run.id).error is None
    assert list(service.hits) == ["/v2/a", "/v3/a/", "/v3/a/2"]
    assert b"for-one-use" not in workspace.stored_bytes()


def test_where_a_redirect_led_is_recorded():
    outcome = {"status": 200, "headers": {}, "body": "ok", "moved_to": "/v3/a/"}
    request = {"method": "GET", "url": "http://127.0.0.1/", "headers": {}, "body": None}
    assert HTTP_EXCHANGE.from_answer(request, HTTP_EXCHANGE.to_answer(request, outcome))["moved_to"] == "/v3/a/"


def test_query_and_key_replace_those_of_a_link(workspace, service):
    service.on("/v2/a", Reply({"next": f"{service.url}/b?key={SECRET}&t%5B%5D=x&p=%7e2&t[]=y"}))
    steps = """
        - http: {connection: Api, path: a}
        - http: {connection: Api, url: "{{ Source.next }}", query: {"t[]": [x, y]}}
    """
    assert workspace.run_steps(steps, api(KEYED)).error is None
    query = service.hits["/b"][0].target.partition("?")[2]
    assert query.startswith("p=%7e2&")
    assert parse_qs(query) == {"p": ["~2"], "t[]": ["x", "y"], "key": [SECRET]}


def test_a_key_follows_redirects_only_within_its_origin(workspace, service):
    with Service() as other:
        service.on("/v2/a", Reply("", 302, {"Location": "/b"}))
        service.on("/b", Reply("", 307, {"Location": f"/c?key={SECRET}"}))
        service.on("/c", Reply("", 302, {"Location": f"{other.url}/d?key={SECRET}&x=1"}))
        other.on("/d", Reply("", 302, {"Location": "/e?key=theirs"}))
        assert workspace.run_steps("- http: {connection: Api, path: a}", api(KEYED)).error is None
    assert [parse_qs(target.partition("?")[2]) for target in targets(service)] == [{"key": [SECRET]}] * 3
    assert targets(other) == ["/d?x=1", "/e?key=theirs"]


def oauth(more):
    client = "token_url: '{{ service }}/token', client_id: 'a:b c', client_secret: '{{ key }}'"
    return api(f"auth: {{oauth2: {{{client}, {more}}}}}")


@pytest.mark.parametrize(("written", "sent"), [("'urn:a'", ["urn:a"]), ("['urn:a', 'urn:b']", ["urn:a", "urn:b"])])
def test_a_token_is_asked_for_an_audience_and_resources(workspace, service, written, sent):
    service.on("/token", Reply({"access_token": "token-of-the-day"}))
    run = workspace.run_steps("- http: {connection: Api}", oauth(f"audience: 'urn:shop', resource: {written}"))
    assert run.error is None
    form = parse_qs(service.hits["/token"][0].text)
    assert (form["audience"], form["resource"]) == (["urn:shop"], sent)


def test_a_clients_secret_follows_no_redirect_to_another_origin(workspace, service):
    with Service() as other:
        service.on("/token", Reply("", 307, {"Location": f"{other.url}/token"}))
        run = workspace.run_steps("- http: {connection: Api}", oauth("send_as: body"))
        assert "sends the client's secret on to 127.0.0.1" in run.error["message"]
        assert not other.hits


def test_basic_client_credentials_are_form_encoded_and_masked(workspace, service, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", "s+cret/ü %value")
    service.handlers["/token"] = lambda hit: Reply(f"refused {hit.headers['authorization']}", 401)
    run = workspace.run_steps("- http: {connection: Api}", oauth("send_as: basic"))
    basic = service.hits["/token"][0].headers["authorization"].removeprefix("Basic ")
    assert b64decode(basic) == b"a%3Ab+c:s%2Bcret%2F%C3%BC+%25value"
    assert "refused Basic ***" in run.error["message"]
    assert basic.encode() not in workspace.stored_bytes()


def test_repeated_cookies_stay_apart_and_masked_across_a_wait(workspace, service):
    cookies = ["lang=en; Expires=Wed, 21 Oct 2037 07:28:00 GMT", "sid=Zq81xTr4kkP0aa; Path=/", "b=2"]
    headers = "".join(f"Set-Cookie: {cookie}\r\n" for cookie in cookies) + "Vary: a\r\nVary: b\r\n"
    with Raw(answering(headers=headers)) as server:
        steps = f"""
            - http: {server.url}
            - log: "{{{{ jitterbit.target.http.headers['set-cookie'][1][4:] }}}}"
            - approval: Go on?
            - http: {{connection: Api, method: POST, json: "{{{{ jitterbit.target.http.headers }}}}"}}
        """
        run = workspace.run_steps(steps, api())
    assert workspace.store.approve(run.id).error is None
    sent = service.hits["/v2"][0].json
    assert (sent["set-cookie"], sent["vary"]) == (cookies, "a, b")
    assert "Zq81xTr4kkP0aa" not in json.dumps(workspace.store.log(run.id, full=True), default=str)


def test_a_mapping_follows_a_form_type(workspace, service):
    run = workspace.run_steps("- http: {connection: Api, method: POST, body: {a: b c, n: [1, 2]}}", api(FORM))
    assert run.error is None
    assert service.hits["/v2"][0].text == "a=b%20c&n=1&n=2"


@pytest.mark.parametrize(
    "settings",
    [
        f"body: [a], {FORM}",
        f"json: {{a: b}}, {FORM}",
        "body: {a: b}, headers: {Content-Type: text/xml}",
        "form: {a: b}, headers: {Content-Type: multipart/form-data}",
        "form: {a: b}, headers: {Content-Type: application/json}",
    ],
)
def test_data_under_a_type_that_it_does_not_fit_is_refused(workspace, service, settings):
    run = workspace.run_steps(f"- http: {{connection: Api, method: POST, {settings}}}", api())
    assert "but its Content-Type is" in run.error["message"]
    assert not service.hits


def test_repeated_cookies_are_recorded_as_a_list_of_stand_ins():
    outcome = {"status": 200, "headers": {"set-cookie": ["a=1; Path=/", "b=2"]}, "body": "ok"}
    request = {"method": "GET", "url": "http://127.0.0.1/", "headers": {}, "body": None}
    answer = HTTP_EXCHANGE.to_answer(request, outcome)
    assert HTTP_EXCHANGE.from_answer(request, answer)["headers"]["set-cookie"] == ["a=stand-in; Path=/", "b=stand-in"]
