import json
import threading

import pytest

from tests.fakes.desk import Desk
from tests.fakes.providers import asks, call, pauses, says
from tests.fakes.service import Reply

OUTPUT = "output: {type: object, properties: {total: {type: integer, minimum: 0}}, required: [total]}"


def look_ups(count):
    return [asks(call("look_up", {"key": f"k{number}"})) for number in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["false", "true"])
def test_the_loop_and_its_globals_are_the_same_for_every_provider(any_desk, service, stream):
    service.on("/keys/a", Reply({"city": "Zürich 大阪"}))
    any_desk.model.script(asks(call("look_up", {"key": "a"}), call("ping"), text="Looking."), says("Found."))
    run = any_desk.run(f"stream: {stream}")

    assert any_desk.model.results() == ['{"city":"Zürich 大阪"}', "pong guest"]
    state = run.globals
    assert run.result == state["final_response"] == "Found."
    assert (state["loop_count"], state["call_llm_again"]) == (1, False)
    assert state["usage"] == {"input_tokens": 200, "output_tokens": 20}
    base, rounds, request = (
        json.loads(state[name]) for name in ("non_tool_messages_json", "tools_messages", "InAndOut")
    )
    assert base == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Help"}]
    assert [message["role"] for message in rounds] == ["assistant", "tool", "tool"]
    assert (request["model"], request["messages"], len(request["tools"])) == ("m", base + rounds, 4)
    assert json.loads(state["tools_resp"])["choices"][0]["message"] == rounds[0]
    assert not {"key", "function_name", "function_resp", "tool_call_id"} & state.keys()


def test_only_what_is_set_is_sent(desk):
    desk.model.script(says("Hi."), says("Hi."))
    run = desk.run(tools="[]")
    assert desk.model.requests[0].keys() == {"model", "messages"}
    assert (run.globals["tools_messages"], run.globals["tools_resp"], run.globals["loop_count"]) == ("", "", 0)
    desk.run("options: {temperature: 0.5}")
    assert desk.model.requests[1]["temperature"] == 0.5


def test_the_log_has_each_round_and_call(desk, workspace):
    desk.model.script(asks(call("ping")), asks(call("look_up", {"key": 1})), says("Done."))
    run = desk.run()
    first, ping, _, refused, last = rows = desk.sections()
    assert [row["name"] for row in rows] == ["round 1", "tool ping", "round 2", "tool look_up", "round 3"]
    assert (first["role"], first["model"], first["provider"]) == ("model", "m", "openai")
    assert (first["prompt"], first["system"], last["reply"]) == ("Help", "Be brief.", "Done.")
    assert (ping["role"], ping["tool"], ping["arguments"], ping["result"]) == ("tool", "ping", {}, "pong guest")
    assert refused["status"] == "error" and "string" in refused["error"]
    log = workspace.store.log(run.id, full=True)
    assert log["totals"] == {"input_tokens": 300, "output_tokens": 30}
    effects = [effect for row in log["operations"][0]["steps"] for effect in row.get("effects", ())]
    assert [json.loads(effect["request"]["body"]) for effect in effects] == desk.model.requests
    assert effects[-1]["response"]["body"]["choices"][0]["message"]["content"] == "Done."


def test_one_call_per_turn_is_enforced_in_the_history_too(any_desk, service):
    any_desk.model.script(asks(call("ping"), call("charge")), says("Done."))
    assert any_desk.run("parallel_tool_calls: false").result == "Done."
    assert any_desk.model.results() == ["pong guest"]
    assert not service.hits


def test_tool_choice_holds_for_the_first_round_only(desk):
    desk.model.script(*look_ups(1), says("Done."))
    desk.run("tool_choice: Look Up")
    assert desk.model.requests[0]["tool_choice"]["function"] == {"name": "look_up"}
    assert "tool_choice" not in desk.model.requests[1]


def test_calls_past_max_iterations_never_run(desk, service):
    desk.model.script(*look_ups(3))
    run = desk.run("max_iterations: 2")
    assert "after 2 rounds (max_iterations)" in run.error["message"]
    assert list(service.hits) == ["/keys/k0", "/keys/k1"]
    assert (run.globals["loop_count"], run.globals["call_llm_again"], run.globals["final_response"]) == (2, True, "")


def test_on_limit_answer_asks_once_more_and_warns(any_desk, workspace, service):
    any_desk.model.script(*look_ups(2), asks(call("charge"), text="Best effort."), says("Again."))
    project = any_desk.load("max_iterations: 1, on_limit: answer, session: s")
    assert project.run().result == "Best effort."
    assert "none" in json.dumps(any_desk.model.requests[-1]).lower()
    assert "did not run" in any_desk.model.results()[1]
    assert list(service.hits) == ["/keys/k0"]
    assert workspace.statuses()[0] == ("Ask", "success_with_warning")
    assert project.run().result == "Again."


def test_a_last_answer_that_is_only_calls_fails(desk):
    desk.model.script(*look_ups(2))
    assert "max_iterations" in desk.run("max_iterations: 0, on_limit: answer").error["message"]


def test_a_repeating_model_is_warned_and_then_stopped(desk):
    desk.model.script(*[asks(call("ping"))] * 4)
    assert "max_repeats" in desk.run().error["message"]
    assert ["Do not repeat" in text for text in desk.model.results()] == [False, False, True]


def test_a_cycle_of_calls_counts_as_repeating(desk):
    desk.model.script(*[asks(call("ping")), *look_ups(1)] * 3)
    assert "max_repeats" in desk.run().error["message"]


def test_polling_with_changing_results_does_not(desk, service):
    service.on("/keys/k0", *(Reply(f"{percent} %") for percent in range(6)))
    desk.model.script(*look_ups(1) * 6, says("Done."))
    assert desk.run().result == "Done."
    assert desk.model.results()[-1] == "5 %"


def test_the_token_budget_stops_calls_and_late_answers(desk, service):
    desk.model.script(*look_ups(2))
    assert "220 tokens, and may use 200 (max_total_tokens)" in desk.run("max_total_tokens: 200").error["message"]
    assert list(service.hits) == ["/keys/k0"]
    desk.model.script(says("One."), says("Two."), says("Three."))
    assert desk.run("max_total_tokens: 110").result == "One."
    assert desk.run("max_total_tokens: 109").status == "error"
    assert desk.run("max_total_tokens: 109, on_limit: answer").result == "Three."


def test_output_is_corrected_and_given_as_data(any_desk):
    any_desk.model.script(says("It is 3."), says('{"total": -3}'), says('```json\n{"total": 3}\n```'))
    assert any_desk.run(OUTPUT).result == {"total": 3}
    sent = json.dumps(any_desk.model.requests[-1])
    assert "not valid JSON" in sent and "total: -3 is less than" in sent


def test_corrections_are_bounded_and_resume_asks_again(desk, workspace):
    desk.model.script(says("{}"), says("[]"), says('{"total": 1}'))
    run = desk.run(f"{OUTPUT}, max_corrections: 1")
    assert "does not fit the schema" in run.error["message"] and "max_corrections" in run.error["message"]
    assert workspace.store.resume(run.id).result == {"total": 1}


def test_output_may_be_a_bare_word(desk):
    desk.model.script(says("billing\n"))
    assert desk.run("output: {enum: [billing, sales]}").result == "billing"


def test_an_empty_reply_is_no_answer(any_desk):
    any_desk.model.script(asks(call("ping")), says(""), says("Here."), *[says("")] * 3)
    assert any_desk.run().result == "Here."
    assert "its answer is empty" in any_desk.run().error["message"]


def test_pauses_go_on_within_a_bound(workspace, service):
    with Desk(workspace, "anthropic") as desk:
        desk.model.script(pauses("Searching."), says("Found."), *[pauses("Searching.")] * 3)
        assert desk.run().result == "Searching.Found."
        assert "paused more than 2 times" in desk.run("max_iterations: 2").error["message"]
        assert not desk.model.refusals


def test_a_killed_loop_goes_on_without_repeating_finished_work(desk, workspace, service):
    service.on("/keys/k0", Reply("late", hold=(hold := threading.Event())))
    desk.model.script(asks(call("charge")), *look_ups(1), says("Done."))
    process = workspace.start("run", desk.write("stream: true, session: s"))
    service.wait_for("/keys/k0")
    process.kill()
    process.wait()
    hold.set()
    assert workspace.store.resume("last").result == "Done."
    assert (len(desk.model.requests), len(service.hits["/charge"]), len(desk.sections())) == (3, 1, 5)
    assert workspace.store.sessions()[0]["exchanges"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("size", [20, 1000, 5000])
def test_the_store_grows_with_the_conversation_and_not_with_its_square(desk, workspace, size):
    rounds = 200
    pad = f"Pad: {{description: Pad., inputs: {{key: {{}}}}, steps: [script: 'RPadChar($key, \".\", {size})']}}"
    project = desk.load("max_iterations: 200", tools="[Pad]", operations=pad)
    # The strict fake's own checks of a long history would take most of the test's time.
    desk.model.dialect.check = lambda hit: None
    desk.model.script(says("Warm."), *(asks(call("pad", {"key": f"k{n}"})) for n in range(rounds)), says("Done."))
    project.run()
    workspace.store.close()
    before = len(workspace.stored_bytes())
    assert project.run().result == "Done."
    workspace.store.close()
    assert len(workspace.stored_bytes()) - before <= (5 * size + 2048) * rounds
