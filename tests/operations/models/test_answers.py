"""What of a reply is the answer, and who gave it."""

import json

import pytest

import engine
from operations.models.providers.thinking import ThinkingFilter, split_thinking
from tests.fakes.desk import Desk
from tests.fakes.providers import asks, call, pauses, raw, says
from tests.operations.models.gemini_pieces import piece

OUTPUT = "output: {type: object, properties: {team: {type: string}}, required: [team]}"
STREAMS = pytest.mark.parametrize("stream", ["false", "true"])


class Streamed(engine.Observer):
    shown = ""

    def text(self, text):
        self.shown += text


@pytest.fixture(autouse=True)
def _no_model_is_known(monkeypatch):
    monkeypatch.setattr("operations.agent.model._thinks_unannounced", set())


def filtered(text, size, **options):
    shown = ThinkingFilter(**options)
    return "".join(shown.feed(text[start : start + size]) for start in range(0, len(text), size)) + shown.finish()


@pytest.mark.parametrize(
    ("text", "thinking", "answer"),
    [
        ("\n<think>\nHm.\n</think>\n\nYes.", "Hm.", "Yes."),
        ("<think>a</think> <think>b</think>Close <think> with </think>.", "a\n\nb", "Close <think> with </think>."),
        ("<think></think><b>Yes</b>", "", "<b>Yes</b>"),
        ("<think>Hm, and", "Hm, and", ""),
        ("</think>\n\nYes.", "", "Yes."),
        ("<thin", "", "<thin"),
        ("  <thinker>", "", "  <thinker>"),
        ("Use <think>a</think> here", "", "Use <think>a</think> here"),
        ("End it with </think> and go on", "", "End it with </think> and go on"),
        ("Write `</think>`", "", "Write `</think>`"),
        ("So:\n```\n</think>\n```", "", "So:\n```\n</think>\n```"),
        ('{"tag": "a</think>b"}', "", '{"tag": "a</think>b"}'),
    ],
)
def test_thinking_is_split_off_wherever_the_chunks_end(text, thinking, answer):
    assert split_thinking(text) == (thinking, answer)
    assert {filtered(text, size, is_expected=expected) for size in (1, 2, 5, 99) for expected in (False, True)} == {
        answer
    }


@pytest.mark.slow
@STREAMS
def test_thinking_is_in_the_log_alone(any_desk, workspace, stream):
    any_desk.model.script(
        asks(call("ping"), text="<think>Ask first.</think>"),
        says('<think>Is it {"team": "it"}?</think>\n{"team": "hr"}'),
    )
    run = any_desk.load(f"stream: {stream}, session: s, {OUTPUT}").run(observer=(seen := Streamed()))
    assert (run.result, seen.shown) == ({"team": "hr"}, '{"team": "hr"}' if stream == "true" else "")
    first, _, last = any_desk.sections()
    assert "Ask first." in (first.get("reasoning") or first["commentary"]) and "reply" not in first
    assert last["reasoning"] == 'Is it {"team": "it"}?'
    any_desk.model.script(says("Fine."))
    any_desk.run("session: s")
    sent = json.dumps(any_desk.model.requests[-1])
    assert "hr" in sent and "Is it" not in sent


def test_an_unclosed_thought_is_no_answer(desk):
    desk.model.script(says("<think>Let me see"), says("Yes."))
    assert desk.run().result == "Yes."


def test_a_model_that_starts_inside_a_thought(desk):
    desk.model.script(says("Hm.\n</think>\n\nYes."), says("Well.</think>No."), says("Plain."))
    project, seen = desk.load("stream: true"), Streamed()
    assert project.run().result == "Yes."
    assert [project.run(observer=seen).result for _ in "ab"] == ["No.", "Plain."]
    assert seen.shown == "No.Plain."


@STREAMS
def test_commentary_is_no_part_of_the_answer(workspace, service, stream):
    items = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in (("commentary", "Checking."), ("final_answer", "It is "), (None, "paid."))
    ]
    events = []
    for item in items:
        events.append({"type": "response.output_item.added", "item": item | {"content": []}})
        events.append({"type": "response.output_text.delta", "delta": item["content"][0]["text"]})
    events.append({"type": "response.completed", "response": {"output": items}})
    with Desk(workspace, "openai_responses") as desk:
        desk.model.script(raw(events if stream == "true" else {"output": items}))
        assert desk.load(f"stream: {stream}").run(observer=(seen := Streamed())).result == "It is paid."
        assert seen.shown == ("It is paid." if stream == "true" else "")
        assert desk.sections()[0]["commentary"] == "Checking."


@STREAMS
def test_the_texts_of_a_paused_turn_are_joined(workspace, service, stream):
    with Desk(workspace, "anthropic") as desk:
        desk.model.script(pauses("One, "), pauses("two, "), says("three."))
        assert desk.run(f"stream: {stream}").result == "One, two, three."
        desk.model.script(pauses('{"team": '), says('"hr"}'), pauses("Searching."), says('{"team": "it"}'))
        assert [desk.run(f"stream: {stream}, {OUTPUT}").result["team"] for _ in "ab"] == ["hr", "it"]
        assert not desk.model.refusals


@STREAMS
def test_gemini_is_continued_with_its_token(workspace, service, stream):
    with Desk(workspace, "gemini") as desk:
        desk.model.script(piece("One, ", "YQ==", stream), piece("two, ", "Yg==", stream), piece("three.", None, stream))
        run = desk.run(f"stream: {stream}, tool_choice: auto, options: {{tools: [googleSearch: {{}}]}}")
        assert (run.result, run.globals["usage"]) == ("One, two, three.", {"input_tokens": 45, "output_tokens": 3})
        first, *later = desk.model.requests
        assert later == [first | {"continuationToken": token} for token in ("YQ==", "Yg==")]
        assert first["toolConfig"] == {"includeServerSideToolInvocations": True}


def test_a_reply_is_not_continued_without_end(workspace, service):
    with Desk(workspace, "gemini") as desk:
        desk.model.script(*[piece("On. ", "YQ==")] * 34)
        assert "unfinished after 32 requests" in desk.run().error["message"]
        assert "max_total_tokens" in desk.run("max_total_tokens: 20").error["message"]


@STREAMS
def test_the_log_names_the_model_that_answered(any_desk, stream):
    any_desk.model.dialect.model = "other-7b"
    any_desk.model.script(says("Hi."))
    any_desk.run(f"stream: {stream}")
    assert any_desk.sections()[0]["model"] == "other-7b"
