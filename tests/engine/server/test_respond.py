import threading

import pytest

from tests.engine.server.serving import run_statuses
from tests.fakes.service import Reply, eventually


def test_the_run_goes_on_and_a_second_response_is_a_warning(serve, service, workspace):
    hold = threading.Event()
    service.on("/slow", Reply(hold=hold))
    client = serve("""
        operations:
          Main:
            api: {path: /go, auth: none}
            steps: [run: Answer, http: {connection: Api, path: /slow}, respond: second]
          Answer:
            steps: [respond: {status: 202, body: first}]
    """)
    answer = client.post("/api/go")
    assert (answer.status_code, answer.text, run_statuses(workspace)) == (202, "first", ["running"])
    hold.set()
    eventually(lambda: run_statuses(workspace) == ["success"])
    assert workspace.statuses() == [("Main", "success_with_warning"), ("Answer", "success")]
    assert workspace.messages() == ["The caller already has a response, so this one was not sent."]


def test_a_value_cannot_add_a_header(serve, workspace):
    client = serve("""
        operations:
          Main:
            api: {path: /go, auth: none}
            inputs: {name: {type: string}}
            steps: [respond: {headers: {X-Name: "{{ name }}"}}]
    """)
    answer = client.post("/api/go", json={"name": "a\r\nSet-Cookie: b=c"})
    assert (answer.status_code, "set-cookie" in answer.headers) == (500, False)
    assert '"X-Name" has a line break' in workspace.store.log("last")["error"]["message"]


def test_without_a_caller_it_is_only_logged(workspace):
    waiting = workspace.run_steps("[respond: before, approval: Sure, respond: {body: {a: 1}}]")
    assert workspace.store.approve(waiting.id).status == "success"
    last_step = workspace.operations(full=True)[0]["steps"][-1]
    assert last_step["effects"][0]["request"] == {"status": 200, "headers": {}, "body": {"a": 1}}


def test_check_finds_a_wrong_status(workspace):
    assert workspace.problems("operations: {Main: {steps: [respond: {status: 99}]}}") == [
        'project.yaml:1:47: error: "status" should be greater than or equal to 200, not 99'
    ]


LATIN = "text/plain; charset=ISO-8859-1"
LATIN_XML = '<?xml version="1.0" encoding="ISO-8859-1"?><a>ö</a>'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "content_type", "data"),
    [
        (f"respond: {{headers: {{Content-Type: {LATIN}}}, body: Köln}}", LATIN, b"K\xf6ln"),
        (f"respond: {{headers: {{Content-Type: {LATIN}}}, body: [ö]}}", LATIN, b'["\xf6"]'),
        (f"respond: '{LATIN_XML}'", LATIN.lower(), LATIN_XML.encode("latin-1")),
        (f"set: {{jitterbit.api.response: ö, jitterbit.api.response.headers.Content_Type: {LATIN}}}", LATIN, b"\xf6"),
    ],
)
def test_a_body_is_sent_in_the_charset_that_it_names(serve, step, content_type, data):
    answer = serve(f"operations: {{Main: {{api: {{path: /go, auth: none}}, steps: [{step}]}}}}").post("/api/go")
    assert (answer.headers["content-type"], answer.content) == (content_type, data)


def test_a_character_that_does_not_fit_fails_the_step(workspace):
    run = workspace.run_steps(f"- respond: {{headers: {{Content-Type: {LATIN}}}, body: 日本}}")
    assert "ISO-8859-1 has no character U+65E5" in run.error["message"]


def go(serve, steps):
    return serve(f"operations: {{Main: {{api: {{path: /go, auth: none}}, steps: [{steps}]}}}}").post("/api/go")


COOKIES = ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"]
FORM = "application/x-www-form-urlencoded"


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        f"respond: {{headers: {{Set-Cookie: {COOKIES}}}}}",
        f"set: {{cookies: {COOKIES}}}, respond: {{headers: {{Set-Cookie: '{{{{ cookies }}}}'}}}}",
        f"set: {{jitterbit.api.response.headers.Set_Cookie: {COOKIES}}}",
    ],
)
def test_a_list_repeats_its_header(serve, steps):
    assert go(serve, steps).headers.get_list("set-cookie") == COOKIES


def test_a_header_is_text_or_a_list_of_texts(serve, workspace):
    assert go(serve, "respond: {headers: {X-Version: 2.10}}").headers["x-version"] == "2.10"
    (problem,) = workspace.problems("operations: {Main: {steps: [respond: {headers: {A: {b: c}}}]}}")
    assert "should be text, or a list of texts" in problem
    assert "line break" in workspace.run_steps(r'- respond: {headers: {A: [b, "c\nd"]}}').error["message"]


@pytest.mark.parametrize(
    "steps",
    [
        "respond: {headers: {Content-Type: %s}, body: {a: 'b &ö', n: [1, 2], k: '{{ apiKey }}'}}",
        "set: {jitterbit.api.response.headers.Content_Type: %s,"
        " jitterbit.api.response: {a: 'b &ö', n: [1, 2], k: '{{ apiKey }}'}}",
    ],
)
def test_data_under_a_form_type_is_a_form(serve, steps):
    answer = go(serve, steps % FORM)
    assert (answer.headers["content-type"], answer.text) == (FORM, "a=b+%26%C3%B6&n=1&n=2&k=%2A%2A%2A")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (f"respond: {{headers: {{Content-Type: {FORM}}}, body: {{a: {{b: c}}}}}}", 'as in its field "a"'),
        ("respond: {headers: {Content-Type: multipart/form-data}, body: {a: b}}", "cannot be sent as multipart"),
        ("respond: {headers: {Content-Type: [a/b, c/d]}}", "one Content-Type"),
        ("set: {jitterbit.api.response.status_code: 42}", "from 200 to 599"),
        (r'set: {jitterbit.api.response.headers.a: "b\nc"}', "no valid header"),
        (f"set: {{jitterbit.api.response: 日, jitterbit.api.response.headers.Content_Type: {LATIN}}}", "U+65E5"),
    ],
)
def test_a_response_that_cannot_be_sent_fails_the_run(serve, workspace, steps, words):
    assert (go(serve, steps).status_code, run_statuses(workspace)) == (500, ["error"])
    assert words in workspace.store.log("last")["error"]["message"]


def test_a_header_that_is_written_in_two_cases_is_repeated(serve):
    step = "respond: {headers: {Set-Cookie: [a=1, b=2], set-cookie: c=3}}"
    answer = serve(f"operations: {{Main: {{api: {{path: /go, auth: none}}, steps: [{step}]}}}}").post("/api/go")
    assert answer.headers.get_list("set-cookie") == ["a=1", "b=2", "c=3"]


@pytest.mark.parametrize(("kind", "sent"), [("text/xml", "<a/>"), ("application/problem+json", '"<a/>"')])
def test_a_result_follows_the_type_that_a_script_names(serve, kind, sent):
    step = f"""script: '$jitterbit.api.response.headers.content_type = "{kind}"; "<a/>"'"""
    answer = serve(f"operations: {{Main: {{api: {{path: /go, auth: none}}, steps: [{step}]}}}}").post("/api/go")
    assert (answer.headers["content-type"], answer.text) == (kind, sent)
