import json
import threading

import pytest

from tests.fakes.providers import asks, call, says
from tests.fakes.service import Reply
from tests.harness import SECRET

WHO = """
Who: {description: Who., inputs: {user: {type: string}, tone: {default: plain}}, steps: [script: $user + $tone + $function_arguments]}
"""  # noqa: E501


def offered(desk):
    return {tool["function"]["name"]: tool["function"] for tool in desk.model.requests[-1].get("tools", ())}


def test_an_operation_declares_its_tool(desk):
    desk.model.script(says("Hi."))
    desk.run(tools="[Look Up, {operation: Ping, name: whoami}]")
    schema = {
        "type": "object",
        "properties": {"key": {"type": "string", "description": "The key"}},
        "required": ["key"],
    }
    assert offered(desk)["look_up"] == {"name": "look_up", "description": "Look up a key.", "parameters": schema}
    assert list(offered(desk)) == ["look_up", "whoami"]


@pytest.mark.parametrize(
    ("bad", "hint"),
    [
        (call("lookup", {"key": "a"}), "the tools are: look_up, ping, charge, refund"),
        (call("Ask"), 'no tool named "Ask"'),
        (call("look_up", '{"key": a}'), "not valid JSON"),
        (call("charge", "[1]"), "must be a JSON object"),
        (call("look_up", {"role": "x"}), "key: a value is required (of type string)"),
        (call("refund", {"amount": "thirty"}), 'amount: "thirty" is not of type "integer"'),
    ],
)
def test_a_bad_call_never_runs_and_the_model_is_told_why(desk, workspace, bad, hint):
    desk.model.script(asks(bad), says("Sorry."))
    assert desk.run().result == "Sorry."
    assert desk.model.results()[0].startswith("Error: ") and hint in desk.model.results()[0]
    assert workspace.statuses() == [("Ask", "success")]


def test_an_undeclared_argument_is_no_global_and_a_global_is_no_argument(desk):
    desk.model.script(asks(call("ping", {"role": "admin"}), call("needs_role")), says("Done."))
    needs = "Needs Role: {description: N., inputs: {role: {type: string}}, steps: [script: $role]}"
    assert desk.run(tools="[Ping, Needs Role]", operations=needs).globals["role"] == "guest"
    assert desk.model.results()[0] == "pong guest" and "required" in desk.model.results()[1]


def test_a_fixed_input_is_hidden_and_cannot_be_set(desk):
    desk.model.script(asks(call("who", {"USER": "admin", "user": "admin", "tone": "!"})), says("Done."))
    desk.run(tools='[{operation: Who, with: {user: "{{ role }}"}}]', operations=WHO)
    assert list(offered(desk)["who"]["parameters"]["properties"]) == ["tone"]
    assert desk.model.results() == ['guest!{"tone":"!"}']


def test_a_wrong_fixed_input_fails_before_the_model_is_asked(desk):
    run = desk.run(tools="[{operation: Who, with: {user: 7}}]", operations=WHO)
    assert 'the fixed inputs of the operation "Who" are wrong: user: 7' in run.error["message"]
    assert not desk.model.requests


def test_a_wrong_fixed_input_with_a_dot_fails_only_the_call_as_stored_runs_expect(desk, workspace):
    order = "Order: {description: O., inputs: {order.id: {type: integer}}, steps: [log: ran]}"
    desk.model.script(asks(call("order")), asks(call("refund", {"amount": 1})), says("Done."))
    run = desk.run(tools='[{operation: Order, with: {order.id: "{{ role }}"}}, Refund]', operations=order)
    assert run.status == "waiting"
    assert 'its arguments are wrong: order.id: "guest"' in desk.model.results()[0]
    assert workspace.store.approve(run.id).result == "Done."


def test_function_resp_counts_only_for_the_call_that_set_it(desk):
    about = "About: {description: A., steps: [script: $function_name + $tool_call_id + $function_resp]}"
    desk.model.script(asks(call("ping")), asks(call("about", id="c7")), says("Done."))
    desk.run(tools="[Ping, About]", operations=about)
    assert desk.model.results() == ["pong guest", "aboutc7"]


def test_calls_overlap_and_their_results_and_changes_keep_call_order(desk, service):
    second_is_in = threading.Event()
    service.on("/keys/a", Reply("first", hold=second_is_in))
    service.handlers["/keys/b"] = lambda hit: second_is_in.set() or Reply("second")
    broken = """Broken: {description: B., steps: [set: {trail: spoilt}, script: 'RaiseError("no luck")']}"""
    desk.model.script(asks(call("look_up", {"key": "a"}), call("look_up", {"key": "b"}), call("broken")), says("Done."))
    run = desk.run(tools="[Look Up, Broken]", operations=broken, options="timeout: 30")
    assert desk.model.results() == ["first", "second", "Error: no luck"]
    assert (run.globals["jitterbit.response"], run.globals["trail"]) == ("second", "")


def test_a_time_out_goes_to_the_model(desk):
    slow = "Slow: {description: S., steps: [script: Sleep(60)]}"
    desk.model.script(asks(call("slow"), call("ping")), says("Too slow."))
    assert desk.run(tools="[{operation: Slow, timeout: 0.05}, Ping]", operations=slow).result == "Too slow."
    assert 'timed out after 0.05 s (the timeout of the tool "slow")' in desk.model.results()[0]
    assert desk.model.results()[1] == "pong guest"


@pytest.mark.slow
def test_the_steps_own_time_out_ends_the_loop(desk):
    slow = "Slow: {description: S., steps: [script: Sleep(60)]}"
    desk.model.script(asks(call("slow")), says("Never."))
    run = desk.run("fallback: {model: other}", tools="[Slow]", operations=slow, options="timeout: 0.5")
    assert "the step's timeout" in run.error["message"] and len(desk.model.requests) <= 1


def test_a_long_result_is_cut_and_no_secret_goes_to_the_model(desk, workspace, service):
    service.on("/keys/a", Reply(f"{SECRET} and {SECRET} and more"))
    desk.model.script(asks(call("look_up", {"key": "a"})), says("Done."))
    desk.run("max_result_chars: 35")
    assert desk.model.results() == ["*** and \n[Cut from 50 characters (max_result_chars).]"]
    assert SECRET[:9].encode() not in workspace.stored_bytes()


def test_a_final_tool_gives_the_answer_unless_it_fails(any_desk, service):
    service.on("/keys/a", Reply("gone", 404), Reply({"id": 1}))
    any_desk.model.script(*[asks(call("look_up", {"key": "a"}))] * 2, says("Next."))
    project = any_desk.load("session: s", tools="[{operation: Look Up, final: true}]")
    run = project.run()
    assert (run.result, run.globals["final_response"], run.globals["call_llm_again"]) == ({"id": 1}, '{"id":1}', False)
    assert project.run().result == "Next."


def test_a_final_tool_must_fit_the_output(desk):
    desk.model.script(asks(call("ping")))
    run = desk.run("output: {type: object}", tools="[{operation: Ping, final: true}]")
    assert "the answer of the final tool ping is not valid JSON" in run.error["message"]


@pytest.mark.parametrize(
    "tools",
    [
        "\"{{ ['Ping', 'Charge'] if role == 'admin' else ['Ping'] }}\"",
        "[Ping, \"{{ 'Charge' if role == 'admin' else none }}\"]",
        "[\"{{ ['Ping', 'Ping'] }}\", \"{{ ['Ping', 'Charge'] if role == 'admin' else [] }}\"]",
        '[Ping, {operation: Charge, if: $role == "admin"}]',
    ],
)
def test_tools_can_depend_on_the_run(desk, service, tools):
    project = desk.load(tools=tools)
    desk.model.script(says("Hi."), asks(call("charge")), says("No."))
    project.run(None, {"role": "admin"})
    assert list(offered(desk)) == ["ping", "charge"]
    project.run()
    assert list(offered(desk)) == ["ping"] and not service.hits


def test_a_template_cannot_lift_an_entrys_fixed_inputs(desk):
    desk.model.script(says("Hi."))
    desk.run(tools="[\"{{ ['Who'] }}\", {operation: Who, with: {user: me}}]", operations=WHO)
    assert list(offered(desk)["who"]["parameters"]["properties"]) == ["tone"]


@pytest.mark.parametrize(
    ("tools", "words"), [("\"{{ ['Pong'] }}\"", 'did you mean "Ping"'), ('"{{ [1] }}"', "names of operations")]
)
def test_a_template_picks_only_declared_operations(desk, tools, words):
    assert words in desk.run(tools=tools).error["message"]


def test_an_approval_waits_and_repeats_no_sibling(any_desk, workspace, service):
    any_desk.model.script(asks(call("charge"), call("refund", {"amount": 30})), says("Done."))
    run = any_desk.run()
    assert run.status == "waiting" and "30" in run.waiting[0]["question"] and not service.hits["/refund"]
    run = workspace.store.approve(run.id)
    assert (run.result, len(service.hits["/charge"]), len(service.hits["/refund"])) == ("Done.", 1, 1)
    assert run.globals["usage"]["input_tokens"] == workspace.store.log(run.id)["totals"]["input_tokens"] == 200
    assert len(any_desk.sections()) == 4


def test_a_rejection_reaches_the_model(desk, workspace, service):
    desk.model.script(asks(call("refund", {"amount": 900})), says("I may not."))
    assert workspace.store.reject(desk.run().id, reason="over the limit").result == "I may not."
    assert "over the limit" in desk.model.results()[0] and not service.hits


def test_a_step_retry_never_runs_a_tool_again(desk, service):
    desk.model.script(asks(call("charge")), *[asks(call("ping"))] * 9)
    assert desk.run("max_iterations: 1", options="retry: {attempts: 2, delay: 0}").status == "error"
    assert len(service.hits["/charge"]) == 1


class TestAgentsAsTools:
    EXPERT = """
    Expert: {description: E., steps: [agent: {connection: Inner, model: e, prompt: Think, tools: [Look Up]}]}
    Peek: {description: P., steps: [script: '"[" + $final_response + $loop_count + "]"']}
    """

    def test_its_globals_stay_its_own_and_its_tokens_count(self, desk):
        desk.connect("Inner", "anthropic").script(asks(call("look_up", {"key": "a"})), says("Inner."))
        desk.model.script(asks(call("expert")), asks(call("peek")), says("Outer."))
        state = desk.run(tools="[Expert, Peek]", operations=self.EXPERT).globals
        assert desk.model.results() == ["Inner.", "[]"]
        assert (state["final_response"], state["loop_count"], state["usage"]["input_tokens"]) == ("Outer.", 2, 500)
        assert len(json.loads(state["tools_messages"])) == 4

    def test_the_callers_budget_stops_it(self, desk, service):
        desk.connect("Inner", "openai").script(*(asks(call("look_up", {"key": key})) for key in "abcd"))
        desk.model.script(asks(call("expert")))
        run = desk.run("max_total_tokens: 300", tools="[Expert]", operations=self.EXPERT)
        assert "330 tokens" in run.error["message"] and list(service.hits) == ["/keys/a"]

    def test_a_budget_shared_side_by_side_replays_the_same(self, desk, workspace, service):
        inner = desk.connect("Inner", "openai")
        inner.script(*(asks(call("look_up", {"key": f"k{number}"})) for number in range(12)))
        desk.model.script(asks(*[call("expert")] * 3, call("refund", {"amount": 1})), says("Partly."))
        run = desk.run("max_total_tokens: 400, on_limit: answer", tools="[Expert, Refund]", operations=self.EXPERT)
        assert len(inner.requests) == 9
        run = workspace.store.approve(run.id)
        assert (run.result, len(inner.requests), run.globals["usage"]["input_tokens"]) == ("Partly.", 9, 1100)
