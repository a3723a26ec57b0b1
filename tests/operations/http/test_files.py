"""Downloads and uploads."""

import email
import email.policy
import gzip
import hashlib
import random

import pytest

from engine.api.store import backend_of
from tests.fakes.service import Reply
from tests.harness import API
from tests.peak import peak_of

DATA = b"%PDF" + random.Random(1).randbytes(200_000)
GET = "- {http: {connection: Api, path: /in/a%20b.bin}, save: doc}\n"


def offer(service, data=DATA, kind="application/pdf", **headers):
    headers = {name.replace("_", "-").title(): value for name, value in headers.items()}
    service.handlers["/in/a%20b.bin"] = lambda hit: Reply(data, headers={"Content-Type": kind} | headers)


@pytest.mark.parametrize(
    ("disposition", "name"),
    [
        ("inline", "a b.bin"),
        ('attachment; filename="bill; 7.pdf"', "bill; 7.pdf"),
        ("attachment; filename=\"Koln.pdf\"; filename*=UTF-8''K%C3%B6ln.pdf", "Köln.pdf"),
        ('attachment; filename="Köln.pdf"'.encode().decode("latin-1"), "Köln.pdf"),
        ('attachment; filename="../../etc/a.pdf"', "a.pdf"),
        ('attachment; filename=".."', "file"),
    ],
)
def test_a_download_is_a_file_whose_name_is_no_path(workspace, service, disposition, name):
    offer(service, content_disposition=disposition)
    file = workspace.run_steps(GET, API).result
    assert file.members == {
        "name": name,
        "type": "application/pdf",
        "size": len(DATA),
        "sha256": hashlib.sha256(DATA).hexdigest(),
    }
    assert file.whole() == DATA


@pytest.mark.parametrize(
    ("kind", "name", "response", "is_file"),
    [
        ("text/csv", "a.csv", "auto", False),
        ("text/csv", "a.csv", "binary", True),
        ("application/vnd.ms-excel", "a.csv", "auto", False),
        ("application/octet-stream", "a.pdf", "auto", True),
        ("application/octet-stream", "a", "auto", False),
        ("image/svg+xml", "a.svg", "auto", False),
        ("image/png", "a", "text", False),
    ],
)
def test_what_is_a_file(workspace, service, kind, name, response, is_file):
    offer(service, b"a,b", kind, content_disposition=f"attachment; filename={name}")
    result = workspace.run_steps(GET.replace("Api,", f"Api, response: {response},"), API).result
    assert (result.whole() == b"a,b") if is_file else (result == "a,b")


def test_a_file_is_bound_by_stream_bytes_alone_also_when_it_is_compressed(workspace, service):
    offer(service, gzip.compress(b"0" * 500_000), content_encoding="gzip")
    assert workspace.run_steps(GET, API + "limits: {response_bytes: 100}\n").result.size == 500_000
    error = workspace.run_steps(GET, API + "limits: {stream_bytes: 400000}\n").error
    assert "limits.stream_bytes" in error["message"] and error["kind"] == "limit"


def test_a_cut_download_fails_and_leaves_nothing(workspace, service):
    offer(service, DATA * 30, content_length=len(DATA) * 31, connection="close")
    run = workspace.run_steps(GET + "- file: {write: a.pdf, content: '{{ doc }}'}", API)
    assert run.error["kind"] == "connection" and not (workspace.project / "a.pdf").exists()
    assert backend_of(workspace.store).database.query("SELECT count(*) FROM pieces", ()) == [(0,)]


def test_a_file_is_sent_whole_again_after_a_redirect(workspace, service):
    offer(service)
    service.on("/old", Reply("", 307, {"Location": "/new"}))
    workspace.run_steps(GET + "- http: {connection: Api, method: PUT, path: /old, body: '{{ doc }}'}", API)
    (hit,) = service.hits["/new"]
    assert (hit.data, hit.headers["content-type"]) == (DATA, "application/pdf")


def test_a_multipart_form_keeps_names_and_texts_inside_their_parts(workspace, service):
    offer(service, content_disposition="attachment; filename*=UTF-8''Zo%C3%AB%22.pdf")
    fields = r"""{"a\"\r\nb": "x\r\n--", docs: ["{{ doc }}", "{{ doc }}"], none: null, meta: {n: 1}}"""
    workspace.run_steps(GET + f"- http: {{connection: Api, method: POST, path: /up, multipart: {fields}}}", API)
    (hit,) = service.hits["/up"]
    form = email.message_from_bytes(
        f"Content-Type: {hit.headers['content-type']}\r\n\r\n".encode() + hit.data, policy=email.policy.HTTP
    )
    parts = [
        (one.get_param("name", header="content-disposition"), one.get_filename(), one.get_payload(decode=True))
        for one in form.iter_parts()
    ]
    assert parts == [("a%22%0D%0Ab", None, b"x\r\n--"), *[("docs", "Zoë%22.pdf", DATA)] * 2, ("meta", None, b'{"n":1}')]


@pytest.mark.parametrize(
    ("setting", "words"),
    [("json: {a: ['{{ doc }}']}", "base64"), ("form: {a: '{{ doc }}'}", '"parse"'), ("body: 'a {{ doc }}'", '"parse"')],
)
def test_a_file_is_never_sent_as_its_description(workspace, service, setting, words):
    offer(service)
    run = workspace.run_steps(GET + f"- http: {{connection: Api, method: POST, path: /up, {setting}}}", API)
    assert words in run.error["message"] and not service.hits["/up"]


@pytest.mark.slow
def test_a_download_is_never_whole_in_memory(workspace, service):
    offer(service, DATA * 200)
    steps = GET + "- file: {write: a.pdf, content: '{{ doc }}'}"
    workspace.run_steps("- http: {connection: Api, path: /warm}", API)
    peak, _ = peak_of(lambda: workspace.run_steps(steps, API))
    assert peak < len(DATA) * 100 and (workspace.project / "a.pdf").read_bytes() == DATA * 200
