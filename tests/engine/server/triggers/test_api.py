"""What a request gives a run, and what its caller hears."""

import socket

import pytest

from tests.engine.server.serving import CALLER, run_statuses
from tests.harness import SECRET

JSON = {"Content-Type": "application/json"}
ECHO = """
    globals: {mode: safe, other: null}
    operations:
      Echo:
        api: {path: "/echo/{id}", auth: none}
        inputs:
          id: {type: string}
          n: {type: integer, default: 1}
          tags: {type: array, items: {type: string}, default: []}
          sizes: {type: array, items: {type: integer}, default: []}
        steps: [log: echo]
        result: {id: "{{ id }}", n: "{{ n }}", tags: "{{ tags }}", sizes: "{{ sizes }}"}
      Fixed:
        api: {path: /echo/fixed, auth: none}
        inputs: {mode: {type: string, required: false}}
        steps: [script: '{$mode, $service, $other, $jitterbit.api.response}']
      Read:
        api: {method: get, path: "/echo/{name}", auth: none}
        inputs: {name: {type: integer}}
        steps: [script: $name + 1]
"""


def one(steps, auth="none"):
    return f"operations:\n  Main:\n    api: {{path: /go, auth: {auth}}}\n    steps: {steps}\n"


def test_inputs_come_from_path_body_and_query_in_that_order(serve):
    client = serve(ECHO)
    answer = client.post("/api/echo/a%2Fb%20é?n=5&tags=1&sizes=1&sizes=2&id=q", json={"N": 2**63 + 1, "ID": "body"})
    assert answer.json() == {"id": "a/b é", "n": 2**63 + 1, "tags": ["1"], "sizes": [1, 2]}
    assert client.post("/api/echo/007/", data={"n": "3", "tags": '["a","b"]'}).json() == (
        {"id": "007", "n": 3, "tags": ["a", "b"], "sizes": []}
    )
    assert client.get("/api/echo/41").json() == 42


def test_json_is_understood_as_curl_and_editors_send_it(serve):
    client = serve(ECHO)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    latin = {"Content-Type": "application/json; charset=ISO-8859-1"}
    body = '{"tags": ["é"]}'
    for content, headers in [(body, form), (body, {}), ("\ufeff" + body, JSON), (body.encode("latin-1"), latin)]:
        assert client.post("/api/echo/a", content=content, headers=headers).json()["tags"] == ["é"]
    assert client.post("/api/echo/a", content=r'{"tags": ["\ud83d"]}').json()["tags"] == ["\ud83d"]


def test_other_fields_set_nothing_and_a_global_is_no_input(serve, service):
    fields = {"service": "x", "other": "x", "jitterbit.api.response": "x"}
    assert serve(ECHO).post("/api/echo/fixed", params=fields, json=fields).json() == [None, service.url, None, None]


def test_wrong_requests_start_no_run(serve, workspace):
    client = serve(ECHO)
    wrong = client.post("/api/echo/a", json={"n": "many"})
    assert (wrong.status_code, wrong.json()) == (
        422,
        {"error": 'the inputs are wrong: n: "many" is not of type "integer"'},
    )
    assert client.get("/api/echo/many").status_code == 422
    assert client.post("/api/missing").status_code == 404
    assert client.post("/api/echo/%ff").status_code == 400
    assert client.post("/api/echo/a?n=%ff").status_code == 400
    assert client.put("/api/echo/1").headers["allow"] == "GET, HEAD, POST"
    for content, headers, status in [
        ('{"n": ', JSON, 400),
        ('{"n": NaN}', JSON, 400),
        ('{"n": ' + "9" * 5000 + "}", JSON, 400),
        ('{"n": 1e99999999}', JSON, 400),
        ("[" * 201 + "]" * 201, JSON, 400),
        ("[" * 90_000, JSON, 400),
        (b'{"n": "\xff"}', JSON, 400),
        ("a=1&" * 2000, {"Content-Type": "application/x-www-form-urlencoded"}, 400),
        ("abc", {"Content-Type": "text/plain; charset=punycode"}, 415),
        ("{}", {"Content-Encoding": "gzip"}, 415),
        (" " * 100_001, JSON, 413),
        (iter([b" " * 60_000] * 2), JSON, 413),
    ]:
        answer = client.post("/api/echo/a", content=content, headers=headers)
        assert (answer.status_code, list(answer.json())) == (status, ["error"]), str(content)[:30]
    assert run_statuses(workspace) == []


def test_an_oversized_body_is_refused_before_it_is_sent(serve):
    with socket.create_connection(("127.0.0.1", serve(ECHO).base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /api/echo/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_failure_gives_only_the_run_and_a_wait_gives_202(serve, workspace):
    client = serve(one("""[{approval: Sure, if: $jitterbit.api.request.body == "ask"}, script: RaiseError("inner")]"""))
    failed, waiting = client.post("/api/go"), client.post("/api/go", content="ask")
    second, first = (run["run"] for run in workspace.store.runs())
    assert (failed.status_code, failed.json(), failed.headers["studiolo-run"]) == (500, {"run": first}, first)
    assert (waiting.status_code, waiting.json()) == (202, {"run": second})


def test_a_result_has_no_secret(serve):
    assert serve(one("""[script: '"key " + $apiKey']""")).post("/api/go").json() == "key ***"


def test_studios_request_variables(serve):
    client = serve("""
        operations:
          Main:
            api: {path: /go, auth: {bearer: "{{ apiKey }}"}}
            steps:
              - script: |
                  r = "jitterbit.api.request.";
                  {$jitterbit.api.request.method, $jitterbit.api.request.body, $jitterbit.api.request.body.name,
                   $jitterbit.api.request.parameters.a, $jitterbit.api.request.mvparameters.a,
                   $jitterbit.api.request.headers.x_team_name, $jitterbit.api.request.headers.fulluri,
                   Get($jitterbit.api.request.enum.parameters[1]), $jitterbit.api.request.enum.body}
    """)
    answer = client.post("/api/go?a=1&a=2&b.c=%3F", data={"name": "A B"}, headers=CALLER | {"X-Team-Name": "red"})
    assert answer.json() == [
        *("POST", "name=A+B", "A B", "2", ["1", "2"], "red", str(answer.url), "?"),
        ["jitterbit.api.request.body.name"],
    ]


def test_credentials_in_headers_are_not_stored(serve, workspace):
    names = ("Authorization", "Proxy-Authorization", "Cookie", "X-Api-Key", "X-Gitlab-Token", "Stripe-Signature")
    headers = dict.fromkeys(names, "made-up-credential") | {"Idempotency-Key": "kept-as-it-is"}
    assert serve(one("[log: a]")).post("/api/go", headers=headers).is_success
    assert b"kept-as-it-is" in workspace.stored_bytes()
    assert b"made-up-credential" not in workspace.stored_bytes()


def test_studios_response_variables(serve):
    client = serve("""
        operations:
          Main:
            api: {path: /go, auth: none}
            inputs: {status: {}, note: {default: fine}, fail: {default: false}}
            steps:
              - script: |
                  $jitterbit.api.response = "<a>" + $apiKey + "</a>";
                  $jitterbit.api.response.status_code = $status;
                  $jitterbit.api.response.headers.Content_Type = "text/xml";
                  $jitterbit.api.response.headers.x_note = $note;
                  If($fail, RaiseError("inner"))
    """)
    made = client.post("/api/go", json={"status": "201"})
    assert (made.status_code, made.text, made.headers["content-type"]) == (201, "<a>***</a>", "text/xml")
    assert made.headers["x-note"] == "fine"
    assert client.post("/api/go", json={"status": 404, "fail": True}).status_code == 404
    for wrong in [{"status": 201, "fail": True}, {"status": 42}, {"status": 200, "note": "a\r\nSet-Cookie: b=c"}]:
        answer = client.post("/api/go", json=wrong)
        assert (answer.status_code, list(answer.json())) == (500, ["run"])
        assert "set-cookie" not in answer.headers


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "text", "kind"),
    [
        ("'\"é\" {{ apiKey }}'", '"é" ***', "text/plain; charset=utf-8"),
        ("{id: 1234567890123456789}", '{"id":1234567890123456789}', "application/json"),
        ("null", "", None),
    ],
)
def test_respond_sends_text_as_it_is_and_data_as_json(serve, body, text, kind):
    headers = "{X-Key: '{{ apiKey }}', X-Name: Zoë €, Content-Length: 1}"
    answer = serve(one(f"[respond: {{status: 201, headers: {headers}, body: {body}}}]")).post("/api/go")
    assert (answer.status_code, answer.text, answer.headers.get("content-type")) == (201, text, kind)
    assert (answer.headers["x-key"], answer.headers["x-name"]) == ("***", "Zoë €")
    assert answer.headers["content-security-policy"] == "sandbox"
    assert SECRET not in str(answer.headers)


def test_a_status_without_content_has_no_body(serve):
    client = serve(one("[respond: {status: 204, body: ignored}]"))
    assert [(answer.status_code, answer.text) for answer in (client.post("/api/go"), client.post("/api/go"))] == (
        [(204, "")] * 2
    )


FORM = "application/x-www-form-urlencoded"
NAMED = """
    operations:
      Main:
        api: {path: /go, auth: none}
        inputs: {name: {type: string, default: nobody}}
        steps: [script: 'If($name == "nobody", $jitterbit.api.request.body, $name)']
"""
LATIN_XML = '<?xml version="1.0" encoding="ISO-8859-1"?><a>ö</a>'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content_type", "body", "text"),
    [
        (f"{FORM}; charset=ISO-8859-1", b"name=K%F6ln+%80", "Köln €"),
        (f"{FORM}; charset=ISO-8859-1", b"name=K\xf6ln", "Köln"),
        (f"{FORM}; charset=Shift_JIS", b"name=%87%40%83A", "①ア"),
        (FORM, b"\xef\xbb\xbfname=%C3%B6", "ö"),
        (FORM, b"%ef%bb%bfname=%C3%B6", "ö"),
        ("application/json; charset=Windows-31J", '{"name": "①"}'.encode("cp932"), "①"),
        ("text/csv", b"\xef\xbb\xbfid", "id"),
        ("application/xml", LATIN_XML.encode("latin-1"), LATIN_XML),
    ],
)
def test_a_body_is_read_in_its_own_charset(serve, content_type, body, text):
    assert serve(NAMED).post("/api/go", content=body, headers={"Content-Type": content_type}).json() == text


def test_the_fields_of_a_multipart_form_are_inputs(serve):
    client = serve(NAMED)
    assert client.post("/api/go", files={"name": (None, "Köln\r\nBonn")}).json() == "Köln\r\nBonn"
    cut = b'--x\r\nContent-Disposition: form-data; name="name"\r\n\r\nKo'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    assert client.post("/api/go", content=cut, headers=headers).status_code == 400
