"""Responses that are whole or damaged, and charsets in both directions."""

import gzip
import zlib

import pytest

import engine
from tests.fakes.service import Reply
from tests.harness import API

JSON = "application/json"
GET = "- http: {connection: Api, path: /a}"
LATIN_XML = '<?xml version="1.0" encoding="ISO-8859-1"?><a>Köln</a>'


def typed(body, content_type, status=200):
    return Reply(body, status, {"Content-Type": content_type})


def packed(body, coding, status=200):
    return Reply(body, status, {"Content-Encoding": coding})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "value"),
    [
        (Reply("007"), "007"),
        (Reply("{not JSON, and not called so"), "{not JSON, and not called so"),
        (Reply(" "), " "),
        (typed("7", "Application/JSON"), 7),
        (typed("false", "application/problem+json"), False),
        (typed('{"a":1}\n{"a":2}\n', "application/x-ndjson"), '{"a":1}\n{"a":2}\n'),
        (Reply("", 204), None),
        (typed("", JSON), None),
        (typed(" \n", JSON), None),
        (packed("", "br"), None),
        (packed(gzip.compress(b"[1,") + gzip.compress(b"2]") + bytes(4), "GZIP"), [1, 2]),
        (packed(gzip.compress(zlib.compress(b"[1]")), "deflate, x-gzip"), [1]),
        (packed(zlib.compress(b"[1]", wbits=-15), "deflate"), [1]),
        (packed(b"[1]", "identity"), [1]),
        pytest.param(packed(gzip.compress(b"a" * (3 << 20)), "gzip"), "a" * (3 << 20), id="large gzip"),
        pytest.param(packed(zlib.compress(b"a" * (3 << 20)), "deflate"), "a" * (3 << 20), id="large deflate"),
        (Reply('\ufeff{"a": 1}'), {"a": 1}),
        (Reply("\ufeffid,name"), "id,name"),
        (typed("\ufeffé", "text/csv; charset=iso-8859-1"), "é"),
        (typed('{"a": "é"}'.encode("utf-16"), JSON), {"a": "é"}),
        (typed("\ufeffé".encode("utf-16-be"), "text/plain; charset=utf-16"), "é"),
        (typed("5 €".encode("cp1252"), 'text/plain;CHARSET="Latin1"'), "5 €"),
        (typed("镕".encode("gbk"), "text/plain; charset=gb2312"), "镕"),
        (typed("①".encode("cp932"), "text/plain; charset=Shift_JIS"), "①"),
        (typed("①".encode("cp932"), "text/plain; charset=Windows-31J"), "①"),
        (typed("ไทย".encode("cp874"), "text/plain; charset=windows-874"), "ไทย"),
        (typed(LATIN_XML.encode("latin-1"), "application/xml"), LATIN_XML),
        (typed(LATIN_XML, "text/xml; charset=utf-8"), LATIN_XML),
        (typed(LATIN_XML.replace("ISO-8859-1", "utf-16"), "text/xml"), LATIN_XML.replace("ISO-8859-1", "utf-16")),
    ],
)
def test_the_value_is_json_or_else_text(workspace, service, reply, value):
    service.on("/a", reply)
    run = workspace.run_steps(GET, API)
    assert (run.error, run.result) == (None, value)


BROKEN_JSON = typed('{"a": ', JSON)
NOT_UTF_8 = typed(b"K\xf6ln", "text/plain")
BROTLI = packed(b"\x0b\x01\x80[1]\x03", "br")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (BROKEN_JSON, '"response: text" takes it'),
        (typed("OK", "application/vnd.api+json"), "not the JSON"),
        (NOT_UTF_8, "byte 2 is not UTF-8 text"),
        (typed(b"\x81", "text/plain; charset=Shift_JIS"), "not SHIFT_JIS text"),
        (typed("a".encode("utf-16-le"), "text/plain"), "NUL"),
        (typed("a", "text/plain; charset=hex"), 'the charset "hex" is unknown'),
        (BROTLI, 'Content-Encoding "br"'),
        (packed(gzip.compress(b"[1, 2, 3]")[:-1], "gzip"), "ends too early"),
        (packed(zlib.compress(b"[1, 2, 3]")[:-6], "deflate"), "ends too early"),
        (packed(b"not compressed at all", "gzip"), "not compressed as"),
    ],
)
def test_a_damaged_body_fails_the_step(workspace, service, reply, words):
    service.on("/a", reply)
    run = workspace.run_steps(GET, API)
    assert words in run.error["message"]
    assert run.globals["jitterbit.target.http.status_code"] == 200
    assert workspace.store.resume(run.id).result == {"ok": True}


@pytest.mark.parametrize("reply", [BROKEN_JSON, NOT_UTF_8, BROTLI])
def test_a_write_with_a_damaged_response_is_not_repeated(workspace, service, reply):
    service.on("/a", reply)
    step = "- {http: {connection: Api, method: POST, path: /a}, retry: {attempts: 3, delay: 0}}"
    run = workspace.run_steps(step, API)
    assert "has most likely happened" in run.error["message"]
    assert [question["kind"] for question in workspace.store.resume(run.id).waiting] == ["in_doubt"]
    assert len(service.hits["/a"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("reply", [BROKEN_JSON, NOT_UTF_8])
def test_a_handled_failure_replays_and_is_recorded(workspace, service, reply):
    service.on("/a", reply)
    run = workspace.run_steps(
        """
        - {http: {connection: Api, path: /a}, on_error: [script: $error.status + 1], save: seen}
        - approval: Go on?
        - script: $seen
        """,
        API,
    )
    assert workspace.store.approve(run.id).result == 201
    engine.record_test(workspace.project, run.id, workspace.store)
    assert [verdict.failures for verdict in engine.run_tests(workspace.project)] == [[]]


@pytest.mark.parametrize(
    ("settings", "reply", "value"),
    [
        ("response: text", BROKEN_JSON, '{"a": '),
        ("response: text", Reply([1]), "[1]"),
        ("response: text", Reply(""), ""),
        ("encoding: windows-1252", NOT_UTF_8, "Köln"),
        ("encoding: utf-8", typed("é", "text/plain; charset=utf8mb4"), "é"),
    ],
)
def test_a_step_can_say_how_to_read_its_response(workspace, service, settings, reply, value):
    service.on("/a", reply)
    assert workspace.run_steps(f"- http: {{connection: Api, path: /a, {settings}}}", API).result == value


@pytest.mark.parametrize(
    ("reply", "end"),
    [
        (typed(b"K\xf6ln", "text/plain", 503), "503: K\ufffdln"),
        (typed("{", JSON, 503), "503: {"),
        (packed(b"abc", "br", 503), "503"),
        (packed(b"abc", "gzip", 503), "503"),
    ],
)
def test_an_error_with_a_damaged_body_reports_its_status(workspace, service, reply, end):
    service.on("/a", reply, reply)
    run = workspace.run_steps(
        "- {http: {connection: Api, method: POST, path: /a}, retry: {attempts: 2, delay: 0}}", API
    )
    assert f"answered {end}" in run.error["message"]
    assert len(service.hits["/a"]) == 2


@pytest.mark.parametrize("reply", [NOT_UTF_8, BROTLI])
def test_a_file_function_refuses_what_is_not_text(workspace, service, reply):
    service.on("/a", reply)
    run = workspace.run_steps("""- script: ReadFile("<TAG>endpoint:http/Api</TAG>", "a")""", API)
    assert "answered 200, but the response" in run.error["message"]


@pytest.mark.parametrize(
    ("stream", "reply", "words"),
    [
        ("false", typed(b'{"choices":[{"message":{"content":"K\xf6ln"}}]}', JSON), "not UTF-8 text"),
        ("false", BROKEN_JSON, "not JSON"),
        ("true", typed(b'data: {"choices":[{"delta":{"content":"K\xf6ln"}}]}\n\n', "text/event-stream"), "not UTF-8"),
        ("true", Reply("a", headers={"Content-Type": "text/event-stream", "Content-Encoding": "br"}), '"br"'),
    ],
)
def test_a_damaged_reply_of_a_model_is_no_answer(workspace, service, monkeypatch, stream, reply, words):
    monkeypatch.setattr("operations.agent.model._FIRST_DELAY_SECONDS", 0)
    service.handlers["/chat/completions"] = lambda hit: reply
    step = f"- agent: {{connection: Model, model: m, prompt: Hi, stream: {stream}}}"
    run = workspace.run_steps(step, API + '  Model: {type: openai, base_url: "{{ service }}"}\n')
    assert words in run.error["message"]


def post(workspace, body, content_type):
    headers = f", headers: {{Content-Type: '{content_type}'}}" if content_type else ""
    return workspace.run_steps(f"- http: {{connection: Api, method: POST, path: /a, {body}{headers}}}", API)


@pytest.mark.parametrize(
    ("body", "content_type", "data"),
    [
        ("body: Köln", "text/plain; charset=ISO-8859-1", b"K\xf6ln"),
        ("body: é", "text/plain; charset=utf-16", "é".encode("utf-16")),
        ("json: [①]", "application/json; charset=Shift_JIS", '["①"]'.encode("cp932")),
        ("form: {ö: ü &}", "application/x-www-form-urlencoded; charset=ISO-8859-1", b"%F6=%FC%20%26"),
        ("body: a=%F6", "application/x-www-form-urlencoded; charset=ISO-8859-1", b"a=%F6"),
        (f"body: '{LATIN_XML}'", "text/xml", LATIN_XML.encode("latin-1")),
        (f"body: '{LATIN_XML}'", None, LATIN_XML.encode("latin-1")),
    ],
)
def test_a_body_is_sent_in_the_charset_that_it_names(workspace, service, body, content_type, data):
    post(workspace, body, content_type)
    (hit,) = service.hits["/a"]
    assert (hit.data, hit.headers["content-type"]) == (data, content_type or "text/plain; charset=iso-8859-1")


@pytest.mark.parametrize(
    ("body", "charset", "words"),
    [
        ("body: 日本", "latin1", "LATIN1 has no character U+65E5"),
        ("form: {a: 日本}", "latin1", "LATIN1 has no character U+65E5"),
        ("body: a", "made-up", 'the charset "made-up" is unknown'),
    ],
)
def test_a_body_that_does_not_fit_its_charset_is_not_sent(workspace, service, body, charset, words):
    assert words in post(workspace, body, f"text/plain; charset={charset}").error["message"]
    assert not service.hits["/a"]
