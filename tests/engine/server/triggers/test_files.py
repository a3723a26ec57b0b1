"""Files in requests and responses."""

import hmac
import random

import httpx
import pytest

from tests.engine.server.serving import ADMIN, CALLER
from tests.harness import SECRET

DATA = random.Random(3).randbytes(2_500_000)
ECHO = """
    operations:
      Echo:
        api: {path: /echo, auth: %s}
        inputs:
          doc: {type: file}
          more: {type: array, items: {type: file}, default: []}
          count: {type: integer, default: 0}
        steps: [log: "{{ [doc.name, doc.type, more | length, count] }}"%s]
        result: "{{ doc }}"
"""
OPEN = ECHO % ("none", "")


def test_a_form_brings_files_that_are_larger_than_any_other_body(serve, workspace):
    files = [("doc", ("C:\\x\\Köln.pdf", DATA)), ("more[]", ("b", b"b")), ("other", ("c", b"\xff"))]
    answer = serve(OPEN).post("/api/echo", data={"count": "7"}, files=files)
    assert (answer.content, answer.headers["content-length"]) == (DATA, str(len(DATA)))
    assert answer.headers["content-disposition"] == "attachment; filename*=utf-8''K%C3%B6ln.pdf"
    assert workspace.messages() == ['["Köln.pdf","application/pdf",1,7]']


def test_respond_sends_a_file_with_its_type(serve):
    client = serve(ECHO % ("none", ", respond: {status: 201, body: '{{ doc }}'}"))
    answer = client.post("/api/echo", files={"doc": ("a.html", b"<script>", "text/html")})
    assert (answer.status_code, answer.text, answer.headers["content-type"]) == (201, "<script>", "text/html")
    assert answer.headers["content-security-policy"] == "sandbox"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ({"json": {"doc": __file__}}, 422),
        ({"data": {"doc": __file__}, "files": {"x": b""}}, 422),
        ({"files": {"doc": ("", b"")}}, 422),
        ({"files": [("doc", b"a"), ("doc", b"b")]}, 422),
        ({"files": {"doc": b"a"}, "data": {"count": "1" * 200_000}}, 413),
        ({"files": {"doc": b"a" * 300_001}}, 413),
        (
            {
                "content": b"--a\r\nContent-Disposition: form-data; name=doc; filename=a\r\n\r\ncut",
                "headers": {"content-type": "multipart/form-data; boundary=a"},
            },
            400,
        ),
    ],
)
def test_a_wrong_upload_starts_no_run(serve, workspace, sent, status):
    client = serve(OPEN + "    limits: {stream_bytes: 300000}\n")
    assert (client.post("/api/echo", **sent).status_code, workspace.store.runs()) == (status, [])


def test_an_upload_is_kept_only_if_its_signature_is_right(serve, workspace):
    client = serve(ECHO % ("{hmac: {secret: '{{ apiKey }}', header: X-Signature}}", ""))
    request = httpx.Request("POST", "http://a.example", files={"doc": ("a.pdf", DATA)})
    body, kind = request.read(), {"content-type": request.headers["content-type"]}
    assert client.post("/api/echo", content=body, headers=kind | {"x-signature": "00"}).status_code == 401
    assert DATA[:50] not in workspace.stored_bytes()
    signature = hmac.new(SECRET.encode(), body, "sha256").hexdigest()
    assert client.post("/api/echo", content=body, headers=kind | {"x-signature": signature}).content == DATA


def test_an_upload_that_is_delivered_again_runs_once(serve, workspace):
    client, headers = serve(ECHO % ("{bearer: '{{ apiKey }}'}", "")), CALLER | {"Idempotency-Key": "1"}
    answers = [
        client.post("/api/echo", files={"doc": ("a.pdf", data)}, headers=headers).content for data in (b"a", b"a", b"b")
    ]
    assert (answers, len(workspace.store.runs())) == ([b"a", b"a", b"b"], 2)


def test_the_api_is_described_as_a_form(serve):
    content = (
        serve(OPEN).get("/openapi.json", headers=ADMIN).json()["paths"]["/api/echo"]["post"]["requestBody"]["content"]
    )
    assert content["multipart/form-data"]["schema"]["properties"]["doc"] == {"type": "string", "format": "binary"}


def test_a_long_list_is_a_response(serve, workspace, short_lists):
    client = serve("operations: {Rows: {api: {path: /rows, auth: none}, steps: [file: a.csv]}}")
    (workspace.project / "a.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(2000)))
    assert client.post("/api/rows").json() == [{"n": str(n)} for n in range(2000)]
