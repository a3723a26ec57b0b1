import gzip
from base64 import b64encode
from urllib.parse import parse_qs

import pytest

from tests.fakes.service import Reply, Service
from tests.harness import API, SECRET


def with_auth(auth):
    return API.replace('"{{ service }}"}', f'"{{{{ service }}}}", auth: {auth}}}')


@pytest.mark.parametrize(
    ("settings", "target"),
    [
        ("connection: Api, path: 'a/{{ v }}/b'", "/a/x%2F..%3F%23%20%C3%A9%25/b"),
        ("connection: Api, path: '{{ v | trim }}'", "/x%2F..%3F%23%20%C3%A9%25"),
        (
            "connection: Api, path: '/a?b={{ v }}', query: {c: [1, true], d: null}",
            "/a?b=x%2F..%3F%23%20%C3%A9%25&c=1&c=true",
        ),
        ("connection: Api, path: 'a/{% filter trim %}{{ v }}{% endfilter %}'", "/a/x%2F..%3F%23%20%C3%A9%25"),
        (
            "connection: Api, path: '{% macro m() %}{{ caller() }}{% endmacro %}a/{% call m() %}{{ v }}{% endcall %}'",
            "/a/x%2F..%3F%23%20%C3%A9%25",
        ),
        (
            "connection: Api, path: 'a/{% for x in [v] recursive %}{{ x }}{% endfor %}'",
            "/a/x%2F..%3F%23%20%C3%A9%25",
        ),
        ("url: '{{ service }}/a/{{ v }}'", "/a/x%2F..%3F%23%20%C3%A9%25"),
        ("connection: Api, url: \"{{ service ~ '/next?page=2' }}\"", "/next?page=2"),
    ],
)
def test_a_value_stays_text_in_an_address(workspace, service, settings, target):
    assert workspace.run_steps(f"- http: {{{settings}}}", API + "globals: {v: 'x/..?# é%'}\n").error is None
    assert [hit.target for hits in service.hits.values() for hit in hits] == [target]


@pytest.mark.parametrize(
    ("settings", "value", "words"),
    [
        ("path: '/a/{{ v }}'", "..", "something else"),
        ("path: '/a/{{ v }}{{ v }}/b'", ".", "something else"),
        ("path: '/a/{{ v }}'", "", "empty"),
        ("headers: {X-Note: '{{ v }}'}", "a\r\nEvil: 1", "line break"),
        ("url: '{{ v }}'", "http://127.0.0.1:1/x", "not on the host"),
        ("url: '{{ v }}'", "file:///etc/hostname", "https://"),
    ],
)
def test_a_value_that_would_change_the_request_fails_it(workspace, service, settings, value, words):
    run = workspace.run_steps(f"- http: {{connection: Api, {settings}}}", API + "globals: {v: ''}\n", v=value)
    assert words in run.error["message"]
    assert not service.hits


@pytest.mark.parametrize(
    ("settings", "content_type", "text"),
    [
        ("json: {a: '{{ v }}'}", "application/json", '{"a":"\\"é\\n"}'),
        ("form: {a: '{{ v }}', b: 2}", "application/x-www-form-urlencoded", "a=%22%C3%A9%0A&b=2"),
        ("body: '{{ v }}'", "text/plain; charset=utf-8", '"é\n'),
        ("body: '[1, 2]'", "application/json", "[1, 2]"),
        ("body: abc, headers: {Content-Length: 1}", "text/plain; charset=utf-8", "abc"),
        ("body: abc, headers: {Content-Length: 99, Transfer-Encoding: chunked}", "text/plain; charset=utf-8", "abc"),
        ("body: <a/>, headers: {CONTENT-TYPE: text/xml}", "text/xml", "<a/>"),
    ],
)
def test_bodies(workspace, service, settings, content_type, text):
    steps = f"- http: {{connection: Api, method: post, path: /a, {settings}}}"
    workspace.run_steps(steps, API + "globals: {v: ''}\n", v='"é\n')
    (hit,) = service.hits["/a"]
    assert (hit.method, hit.headers["content-type"], hit.text) == ("POST", content_type, text)


def test_a_refusal_sets_the_globals_and_shows_in_the_log(workspace, service):
    service.on("/a", Reply("not for you " * 100, 403, {"X-Why": "because"}))
    run = workspace.run_steps("- http: {connection: Api, path: /a}", API)
    assert "answered 403: not for you" in workspace.operations()[0]["error"]
    assert len(run.error["message"]) < 600
    assert run.globals["jitterbit.target.http.status_code"] == 403
    assert run.globals["jitterbit.target.http.headers"]["x-why"] == "because"
    assert run.globals["jitterbit.response"] == "not for you " * 100


def test_an_unreachable_service_is_named_and_may_be_retried(workspace, closed_port):
    run = workspace.run_steps(
        f"- {{http: {{method: POST, url: 'http://127.0.0.1:{closed_port}'}}, retry: {{attempts: 2, delay: 0}}}}"
    )
    assert f"cannot connect to 127.0.0.1:{closed_port}" in run.error["message"]
    assert len(workspace.operations(full=True)[0]["steps"][0]["effects"]) == 2


def test_a_large_response_is_refused(workspace, service):
    service.on("/a", Reply(gzip.compress(bytes(1 << 20)), headers={"Content-Encoding": "gzip"}))
    run = workspace.run_steps("- http: {connection: Api, path: /a}", API + "limits: {response_bytes: 1000}\n")
    assert "limits.response_bytes" in run.error["message"]


@pytest.mark.slow
@pytest.mark.parametrize("reply", [Reply(delay=2), Reply(drop=True)], ids=["timeout", "dropped"])
@pytest.mark.parametrize("step", ["http: {connection: Api, method: POST, path: /a}", "run: Post"])
def test_a_write_with_an_unknown_outcome_is_not_retried(workspace, service, reply, step):
    service.on("/a", reply)
    run = workspace.run(
        f"""
        operations:
          Main: {{steps: [{{{step}, timeout: 0.5, retry: {{attempts: 3, delay: 0}}}}]}}
          Post: {{steps: [http: {{connection: Api, method: POST, path: /a}}]}}
        """,
        API,
    )
    assert "outcome is unknown" in run.error["message"]
    assert len(service.hits["/a"]) == 1


@pytest.mark.parametrize("status", [504, 524])
def test_a_write_that_a_gateway_gave_up_on_is_in_doubt(workspace, service, status):
    service.on("/a", Reply("", status))
    run = workspace.run_steps(
        "- {http: {connection: Api, method: POST, path: /a}, retry: {attempts: 3, delay: 0}}", API
    )
    assert f"answered {status}. The request was sent, so its outcome is unknown" in run.error["message"]
    assert [question["kind"] for question in workspace.store.resume(run.id).waiting] == ["in_doubt"]
    assert len(service.hits["/a"]) == 1


@pytest.mark.parametrize(
    ("method", "idempotent", "status"),
    [("GET", "false", 504), ("POST", "true", 504), *(("POST", "false", status) for status in (500, 502, 503))],
)
def test_other_server_errors_are_retried(workspace, service, method, idempotent, status):
    service.on("/a", Reply("", status))
    step = f"http: {{connection: Api, method: {method}, path: /a}}, idempotent: {idempotent}"
    assert workspace.run_steps(f"- {{{step}, retry: {{attempts: 2, delay: 0}}}}", API).result == {"ok": True}


def test_an_idempotent_write_is_retried_under_one_key(workspace, service):
    service.on("/a", Reply(drop=True), Reply("", 503))
    step = "{http: {connection: Api, method: POST, path: /a}, idempotent: true, retry: {attempts: 3, delay: 0}}"
    assert workspace.run_steps(f"- for_each: {{items: [1, 2], steps: [{step}]}}", API).error is None
    keys = [hit.headers["idempotency-key"] for hit in service.hits["/a"]]
    assert keys[0] == keys[1] == keys[2] != keys[3]


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        ("{bearer: '{{ apiKey }}'}", "authorization", f"Bearer {SECRET}"),
        (
            "{basic: {username: é, password: '{{ apiKey }}'}}",
            "authorization",
            "Basic " + b64encode(f"é:{SECRET}".encode()).decode(),
        ),
        ("{api_key: {header: X-Key, value: '{{ apiKey }}'}}", "x-key", SECRET),
    ],
)
def test_credentials_in_headers(workspace, service, auth, header, value):
    workspace.run_steps("- http: {connection: Api, path: /a}", with_auth(auth))
    assert service.hits["/a"][0].headers[header] == value
    assert workspace.operations(full=True)[0]["steps"][0]["effects"][0]["request"]["headers"] == {}


def test_a_key_in_the_query(workspace, service):
    workspace.run_steps(
        "- http: {connection: Api, path: /a, query: {b: 1}}",
        with_auth("{api_key: {query: key, value: '{{ apiKey }}'}}"),
    )
    assert parse_qs(service.hits["/a"][0].target.partition("?")[2]) == {"b": ["1"], "key": [SECRET]}


OAUTH2 = "{oauth2: {token_url: '{{ service }}/token', client_id: me, client_secret: '{{ apiKey }}', scope: read}}"


def test_an_oauth2_token_is_kept_refreshed_and_never_stored(workspace, service):
    service.on("/token", *(Reply({"access_token": f"token-number-{n}", "expires_in": 3600}) for n in (1, 2)))
    service.on("/a", Reply("you sent token-number-1"), Reply("expired", 401))
    project = workspace.load("operations: {Main: {steps: [http: {connection: Api, path: /a}]}}", with_auth(OAUTH2))
    assert [project.run().result for _ in range(3)] == ["you sent ***", {"ok": True}, {"ok": True}]
    assert [hit.headers["authorization"][-1] for hit in service.hits["/a"]] == ["1", "1", "2", "2"]
    form = parse_qs(service.hits["/token"][0].text)
    assert form == {
        "grant_type": ["client_credentials"],
        "scope": ["read"],
        "client_id": ["me"],
        "client_secret": [SECRET],
    }
    assert b"token-number" not in workspace.stored_bytes()


@pytest.mark.parametrize(
    ("reply", "words"), [(Reply("invalid_client", 400), "400: invalid_client"), (Reply([1]), "access_token")]
)
def test_a_refused_token_request_says_so(workspace, service, reply, words):
    service.on("/token", reply)
    assert words in workspace.run_steps("- http: {connection: Api, path: /a}", with_auth(OAUTH2)).error["message"]
    assert not service.hits["/a"]


def test_a_redirect_keeps_credentials_on_their_host(workspace, service):
    with Service() as other:
        service.on("/a", Reply("", 302, {"Location": "/b", "Set-Cookie": "a=b"}))
        service.on("/b", Reply("", 307, {"Location": other.url + "/c"}))
        run = workspace.run_steps(
            "- http: {connection: Api, path: /a}", with_auth("{api_key: {header: X-Key, value: k}}")
        )
    assert run.result == {"ok": True}
    assert service.hits["/b"][0].headers["x-key"] == "k"
    assert not {"x-key", "cookie"} & other.hits["/c"][0].headers.keys()


def test_a_moved_write_is_no_success(workspace, service):
    service.on("/a", Reply("", 301, {"Location": "/b"}))
    assert (
        "moved to /b" in workspace.run_steps("- http: {connection: Api, method: POST, path: /a}", API).error["message"]
    )


@pytest.mark.parametrize("location", ["http://[bad", "http://127.0.0.1:port/", "mailto:a@b", "http://a..b/", "//xn--/"])
def test_a_redirect_to_no_address_says_so(workspace, service, location):
    service.on("/a", Reply("", 302, {"Location": location}))
    run = workspace.run_steps("- http: {connection: Api, path: /a}", API)
    assert f'302 with the Location "{location}"' in run.error["message"]


def test_an_impossible_retry_after_is_ignored(workspace, service):
    service.on("/a", Reply("", 503, {"Retry-After": "1 Jan 99999 00:00:00 GMT"}))
    run = workspace.run_steps("- {http: {connection: Api, path: /a}, retry: {attempts: 2, delay: 0}}", API)
    assert run.result == {"ok": True}


@pytest.mark.parametrize(
    ("location", "reply"),
    [("/b", Reply("", 503)), ("/b", Reply("", 401)), ("/b", Reply(drop=True)), ("http://[bad", Reply())],
    ids=["busy", "refused", "dropped", "nowhere"],
)
def test_a_write_that_got_a_303_is_not_repeated(workspace, service, location, reply):
    service.on("/token", Reply({"access_token": "token-number-1"}))
    service.on("/a", Reply("", 303, {"Location": location}))
    service.on("/b", reply)
    step = "- {http: {connection: Api, method: POST, path: /a}, retry: {attempts: 3, delay: 0}}"
    assert "after a 303" in workspace.run_steps(step, with_auth(OAUTH2)).error["message"]
    assert [question["kind"] for question in workspace.json("resume", "last", exit=3)["waiting"]] == ["in_doubt"]
    assert len(service.hits["/a"]) == 1


def test_an_idempotent_write_that_got_a_303_is_retried(workspace, service):
    service.on("/a", Reply("", 303, {"Location": "/b"}))
    service.on("/b", Reply("", 503))
    step = "- {http: {connection: Api, method: POST, path: /a}, idempotent: true, retry: {attempts: 2, delay: 0}}"
    assert workspace.run_steps(step, API).result == {"ok": True}


def test_a_request_reads_the_last_response_and_never_leaves_it_behind(workspace, service):
    run = workspace.run_steps(
        """
        - http: {connection: Api, path: /a}
        - http: {connection: Api, path: "/{{ jitterbit.target.http.status_code }}"}
        - {http: {connection: Api, path: "/{{ unset }}"}, on_error: continue, save: unset}
        """,
        API,
    )
    assert len(service.hits["/200"]) == 1
    assert (run.globals["jitterbit.target.http.status_code"], run.globals["jitterbit.response"]) == (-1, "")


def test_a_base_url_from_a_variable_needs_its_scheme(workspace, service):
    run = workspace.run_steps("- http: {connection: Api, path: /a}", API, service="localhost:1/v2")
    assert 'base_url should start with https:// or http://, as in "https://localhost:1/v2"' in run.error["message"]
