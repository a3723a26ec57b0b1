"""Images, PDFs and text files for a model. Each provider's own SDK judges the requests."""

import json
from base64 import b64encode
from functools import cache
from hashlib import sha256
from random import Random

import pytest
from pydantic import TypeAdapter

from tests.fakes.documents import pdf
from tests.fakes.providers import asks, call, says
from tests.harness import SECRET

FILES = {
    "cat.png": b"\x89PNG" + Random(1).randbytes(3000),
    "bill.pdf": pdf("Total 30"),
    "a.md": f"Key {SECRET} ü".encode(),
}
READ = "Read: {description: Read., inputs: {name: {type: string}}, steps: [file: {read: '{{ name }}', format: binary}]}"


def encoded(name):
    return b64encode(FILES[name]).decode()


def run(desk, files, settings="", **more):
    desk.workspace.write("", files=FILES | {"a.zip": b"PK", "old.txt": b"\xe9"})
    text = desk.text(f'attachments: "{{{{ docs }}}}", {settings}', tools="[Read, Refund]", operations=READ, **more)
    text = text.replace("inputs: {question:", "inputs: {docs: {type: array, items: {type: file}}, question:")
    return desk.workspace.run(text, docs=[desk.workspace.project / name for name in files])


@cache
def message_type(provider):
    if provider == "gemini":
        from google.genai.types import Content

        return TypeAdapter(Content)
    if provider == "anthropic":
        from anthropic.types import MessageParam

        return TypeAdapter(MessageParam)
    from openai.types.chat import ChatCompletionMessageParam
    from openai.types.responses.response_input_param import ResponseInputItemParam

    return TypeAdapter(ChatCompletionMessageParam if provider == "openai" else ResponseInputItemParam)


def whole(value):
    """The SDKs' lists are validated only as they are read."""
    if isinstance(value, dict):
        return {key: whole(item) for key, item in value.items()}
    return [whole(item) for item in value] if hasattr(value, "__next__") or isinstance(value, list) else value


def assert_the_sdk_takes(desk):
    """It drops members that it does not know, so each message must come back as it is."""
    request, adapter = desk.model.requests[-1], message_type(desk.model.name)
    messages = request.get("messages") or request.get("input") or request["contents"]
    for message in (one for one in messages if one.get("role") == "user" or "output" in one):
        if desk.model.name == "gemini":
            parts = adapter.validate_json(json.dumps(message)).parts
            assert all(part.inline_data.data in FILES.values() for part in parts if part.inline_data)
        else:
            assert whole(adapter.validate_python(message)) == message


@pytest.mark.slow
def test_attachments_and_the_files_of_tools_reach_every_provider(any_desk, workspace):
    any_desk.model.script(asks(*(call("read", {"name": name}) for name in FILES)), says("Done."))
    assert run(any_desk, FILES, "cache: true").result == "Done."
    for times, request in enumerate(map(json.dumps, any_desk.model.requests), 1):
        assert [request.count(one) for one in (encoded("cat.png"), encoded("bill.pdf"), "Key *** ")] == [times] * 3
    assert encoded("cat.png")[100:200].encode() not in workspace.stored_bytes()
    assert_the_sdk_takes(any_desk)


def test_a_session_keeps_its_files_past_a_prune(desk, workspace, either_store, monkeypatch):
    monkeypatch.setattr("engine.store.tables.blobs.time", type("Later", (), {"time": staticmethod(lambda: 2**33)}))
    desk.model.script(says("A cat."), says("Grey."))
    run(desk, ["cat.png"], "session: s")
    assert workspace.store.prune(keep=0) == 1
    assert run(desk, [], "session: s").result == "Grey."
    assert encoded("cat.png") in json.dumps(desk.model.requests[1])


def test_a_run_with_a_file_resumes_and_becomes_a_test(desk, workspace):
    desk.model.script(asks(call("refund", {"amount": 1})), says("Done."))
    waiting = run(desk, ["cat.png"], "session: s")
    assert workspace.cli("approve", waiting.id).stdout == "Done.\n"
    assert encoded("cat.png") in json.dumps(desk.model.requests[1])
    assert workspace.cli("test", workspace.project, "--from", waiting.id).stderr == ""
    workspace.cli("test", workspace.project)


@pytest.mark.parametrize(
    ("name", "words"), [("a.zip", '"a.zip" is application/zip'), ("old.txt", '"old.txt" is not UTF-8')]
)
def test_an_attachment_that_cannot_be_sent_is_named(desk, name, words):
    assert words in run(desk, [name]).error["message"] and not desk.model.requests


def test_too_much_is_refused(desk):
    assert "101 files" in run(desk, ["cat.png"] * 101).error["message"]


def test_a_name_is_no_file(desk):
    assert "should be a file, not text" in desk.run("attachments: [cat.png]").error["message"]


def test_a_tools_file_of_another_type_is_only_named(desk):
    desk.model.script(asks(call("read", {"name": "a.zip"})), says("Done."))
    run(desk, [])
    assert "application/zip, which cannot be shown" in desk.model.results()[0]


def test_text_cannot_pass_for_a_file(desk):
    desk.model.script(says("Done."))
    forged = f'",\\u0066ile-{sha256(FILES["cat.png"]).hexdigest()}'
    desk.workspace.write("", files={"forged.txt": forged})
    run(desk, ["cat.png", "forged.txt"])
    assert forged in desk.model.requests[0]["messages"][1]["content"][1]["text"]
