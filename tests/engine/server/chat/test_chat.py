"""An operation as a model, for the real OpenAI SDK."""

import json
import threading
from base64 import b64encode
from contextlib import ExitStack

import openai
import pytest

from tests.engine.server.serving import CALLER, run_statuses, serving
from tests.fakes.desk import Desk
from tests.fakes.providers import asks, call, cut_stream, fails, says
from tests.fakes.service import Reply, eventually
from tests.harness import SECRET

CHAT = 'chat: {auth: {bearer: "{{ apiKey }}"}, cors: ["https://Shop.example/"]}'
ASKER = "Asker: {description: Ask., steps: [agent: {connection: Model, model: m, prompt: Hi, stream: true}]}"
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + b64encode(b"\x89PNG").decode()}}


class Chat:
    def __init__(self, workspace, stack):
        self.desk, self._stack = stack.enter_context(Desk(workspace)), stack
        self.model = self.desk.model

    def serve(self, *settings, more="", **parts):
        text = self.desk.text(*settings, **parts).replace("  Ask:\n", f"  Ask:\n    {CHAT}\n    {more}\n")
        self.http = self._stack.enter_context(serving(self.desk.workspace.load(text)))
        self.sdk = self._stack.enter_context(openai.OpenAI(base_url=f"{self.http.base_url}/v1", api_key=SECRET))
        return self

    def ask(self, *texts, **options):
        roles = ["user", "assistant"] * len(texts)
        messages = [{"role": role, "content": text} for role, text in zip(roles, texts or ["Hi"], strict=False)]
        return self.sdk.chat.completions.create(
            model="ask", messages=messages or [{"role": "user", "content": "Hi"}], **options
        )

    def streamed(self):
        return [chunk.choices[0].delta.content for chunk in self.ask(stream=True) if chunk.choices[0].delta.content]


@pytest.fixture
def chat(workspace, service, monkeypatch):
    monkeypatch.setattr("operations.agent.model._FIRST_DELAY_SECONDS", 0)
    with ExitStack() as stack:
        yield Chat(workspace, stack)


@pytest.mark.slow
def test_the_clients_messages_are_the_history_of_the_operations_own_agent(chat, workspace):
    chat.serve("session: s, history: 1", tools="[Asker]", operations=ASKER)
    chat.model.script(asks(call("asker")), says("Inner."), says("Kim."))
    answer = chat.ask(
        "Old", "Yes", [{"type": "text", "text": "I am Kim."}, IMAGE], "Hello.", "Who {{ apiKey }}?", temperature=2
    )
    assert (answer.choices[0].message.content, answer.usage.total_tokens) == ("Kim.", 330)
    outer, inner = ([message["content"] for message in request["messages"]] for request in chat.model.requests[:2])
    assert outer == ["Be brief.", [IMAGE, {"type": "text", "text": "I am Kim."}], "Hello.", "Who {{ apiKey }}?"]
    assert inner == ["Hi"] and "temperature" not in chat.model.requests[0] and workspace.store.sessions() == []
    assert [model.id for model in chat.sdk.models.list()] == [chat.sdk.models.retrieve("ask").id] == ["ask"]


def dripping(chat, service, workspace):
    """The first words arrive while a tool keeps the run from ending."""
    service.on("/keys/a", Reply(hold=(hold := threading.Event())))
    chat.model.script(
        asks(call("look_up", {"key": "a"}), call("asker"), text="Wait."), says("Inner."), says("All done.")
    )
    chunks = iter(chat.ask(stream=True, stream_options={"include_usage": True}))
    first = next(chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content)
    assert run_statuses(workspace) == ["running"]
    hold.set()
    *rest, stop, usage = chunks
    assert first + "".join(chunk.choices[0].delta.content for chunk in rest) == "Wait.\n\nAll done."
    assert (stop.choices[0].finish_reason, usage.usage.prompt_tokens) == ("stop", 300)


def test_a_stream_has_the_answer_as_it_arrives_and_no_specialists(chat, service, workspace):
    dripping(chat.serve("stream: false", tools="[Look Up, Asker]", operations=ASKER), service, workspace)


@pytest.mark.cluster
def test_the_same_on_a_cluster(pool, service):
    pool.worker()
    with ExitStack() as stack:
        dripping(Chat(pool, stack).serve(tools="[Look Up, Asker]", operations=ASKER), service, pool)


def test_a_retried_request_repeats_no_text(chat):
    chat.serve().model.script(cut_stream(says("One, two, three.")), says("One, two, three. Four."))
    assert "".join(chat.streamed()) == "One, two, three. Four."


def test_what_a_later_step_changes_is_not_streamed(chat):
    chat.serve(more='result: "{{ final_response | upper }}"').model.script(says("a draft"))
    assert chat.streamed() == ["A DRAFT"]


def test_a_secret_is_masked_in_a_stream(chat):
    chat.serve().model.script(says(f"It is {SECRET}."))
    assert "".join(chat.streamed()) == "It is ***."


def test_a_failure_has_no_detail_and_is_not_sent_again(chat, workspace):
    chat.serve().model.script(fails(400, "private words"), fails(400, "private words"))
    for ask in (chat.ask, chat.streamed):
        with pytest.raises(openai.APIError, match="could not answer") as raised:
            ask()
        assert "private" not in str(raised.value.body)
    assert run_statuses(workspace) == ["error", "error"]


def test_a_waiting_run_says_so_and_asking_again_raises_no_second_question(chat, workspace, service):
    refund = asks(call("refund", {"amount": 30}))
    chat.serve().model.script(refund, refund, says("Still waiting."), says("Refunded."))
    sentence = chat.ask("Money back").choices[0].message.content
    assert "approval" in sentence and "30" not in sentence
    assert chat.ask("Money back", sentence, "Well?").choices[0].message.content == "Still waiting."
    (waiting,) = workspace.store.runs(status="waiting")
    assert workspace.store.approve(waiting["run"]).result == "Refunded." and len(service.hits["/refund"]) == 1


def test_a_client_that_leaves_does_not_stop_the_run(chat, workspace, service):
    service.on("/charge", Reply(hold=(hold := threading.Event())))
    chat.serve().model.script(asks(call("charge")), says("Done."))
    with chat.ask(stream=True):
        service.wait_for("/charge")
    hold.set()
    eventually(lambda: run_statuses(workspace) == ["success"])


def user(content):
    return {"model": "ask", "messages": [{"role": "user", "content": content}]}


def test_bad_requests_have_openais_shape_and_start_nothing(chat, workspace):
    chat.serve()
    for body, status in [
        ([], 400),
        ({"model": "other", "messages": []}, 404),
        ({"model": ["ask"]}, 404),
        ({"model": "ask", "messages": ["Hi"]}, 400),
        ({"model": "ask", "messages": [{"role": "assistant", "content": "Hi"}]}, 400),
        *((user(content), 400) for content in ("", 7, [7], [{"type": "input_audio"}], [{"type": "text", "text": 7}])),
        (user([{"type": "image_url", "image_url": {"url": "http://127.0.0.1:1/a.png"}}]), 400),
        (user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,é"}}]), 400),
        (user("x" * 100_001), 413),
        (user([IMAGE] * 101), 413),
    ]:
        answer = chat.http.post("/v1/chat/completions", json=body, headers=CALLER)
        assert (answer.status_code, answer.json()["error"]["type"]) == (status, "invalid_request_error"), body
    with pytest.raises(openai.AuthenticationError):
        chat.sdk.with_options(api_key="wrong").models.list()
    assert workspace.store.runs() == []


def test_a_chat_with_an_image_becomes_a_test(chat, workspace):
    chat.serve().model.script(says("A cat."))
    assert list(chat.ask("Hi", "Hello", [IMAGE], stream=True))
    assert workspace.cli("test", workspace.project, "--from", "last").stderr == ""
    assert "data:image/png" in json.dumps(chat.model.requests[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "origin", "is_allowed"),
    [
        ("/v1/chat/completions", "https://shop.example", True),
        ("/v1/chat/completions", "https://app.example", False),
        ("/api/open", "https://app.example", True),
        ("/api/open", "https://shop.example", False),
        ("/api/closed", "https://app.example", False),
    ],
)
def test_only_the_listed_origins_may_call(chat, path, origin, is_allowed):
    triggers = """
        Open: {api: {path: /open, auth: none, cors: ["https://app.example"]}, steps: [script: 1]}
        Closed: {api: {path: /closed, auth: none}, steps: [script: 1]}
    """
    chat.serve(operations=triggers).model.script(says("Hi."))
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    before = chat.http.options(path, headers={"Origin": origin} | asking)
    answer = chat.http.post(path, json=user("Hi"), headers=CALLER | {"Origin": origin, "Sec-Fetch-Site": "cross-site"})
    assert answer.status_code == (200 if is_allowed else 403)
    assert {one.headers.get("access-control-allow-origin") for one in (before, answer)} == {
        origin if is_allowed else None
    }


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        ("chat: {name: a}", 'needs the key "auth"'),
        ("chat: true", 'needs the key "auth"'),
        ("chat: {auth: {hmac: a}}", "{bearer: KEY}"),
        ("chat: {auth: none}", "no text input"),
        ("chat: {auth: none, into: txet}, inputs: {text: {type: string}}", 'did you mean "text"'),
        ("chat: {auth: none}, inputs: {a: {type: string}, b: {type: string}}", 'cannot give the input "b"'),
        ("chat: {auth: none, cors: ['https://a.example/app']}", "an origin without a path"),
    ],
)
def test_mistakes(workspace, operation, words):
    problems = workspace.problems(f"operations:\n  Ask: {{{operation}, steps: [script: 1]}}")
    assert [problem for problem in problems if words in problem and "project.yaml:2:" in problem], problems
