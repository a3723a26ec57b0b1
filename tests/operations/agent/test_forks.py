"""A conversation that is forked or resumed in its middle, with another prompt, model or tool."""

import json

import pytest

from tests.engine.runtime.forks import row, sent
from tests.fakes.providers.replies import asks, call, fails, says

LOOK_UPS = [asks(call("look_up", {"key": key})) for key in "abc"]


def converse(desk, *arguments, **parts):
    desk.model.script(*LOOK_UPS, says("Done."))
    run = desk.workspace.run(desk.text(*arguments, **parts).replace("Be brief.", '"Be {{ role }}."'))
    desk.model.hits.clear()
    return run


def edit(desk, old, new):
    file = desk.workspace.project / "project.yaml"
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["set", "latest"])
def test_a_prompt_changes_at_a_round_and_the_earlier_ones_are_not_paid_again(any_desk, service, how):
    desk, store = any_desk, any_desk.workspace.store
    run, values = converse(desk), {"role": "formal", "question": "Explain"}
    if how == "latest":
        edit(desk, "role: guest", "role: formal")
        edit(desk, '"{{ question }}"', "Explain")
        edit(desk, "Look up a key.", "Find a key.")
    service.hits.clear()
    desk.model.script(asks(call("refund", {"amount": 1})), says("Changed."))
    at = row(desk.workspace, run, "round 3")
    forked = store.fork(run.id, at, values if how == "set" else None, latest=how == "latest")
    assert (store.approve(forked.id).result, sent(service)) == ("Changed.", ["/refund"])
    assert [len(desk.model.results(number)) for number in range(len(desk.model.hits))] == [2, 3]
    for request in map(json.dumps, desk.model.requests):
        assert ("Be formal." in request, "Explain" in request, "guest" in request) == (True, True, False)
        assert ("Find a key." in request) == (how == "latest")
    rounds = [one for one in desk.workspace.operations(forked, full=True)[0]["steps"] if one.get("role") == "model"]
    assert ["Be guest." in one["effects"][0]["request"]["body"] for one in rounds] == [True, True, False, False]
    assert store.log(forked.id)["totals"]["output_tokens"] == 40


def test_a_tool_call_takes_a_new_fixed_input_and_so_do_later_ones(desk, service):
    tools = '[{operation: Look Up, with: {key: "{{ role }}"}}]'
    desk.model.script(asks(call("look_up"), call("look_up")), says("Done."))
    run = desk.run(tools=tools)
    service.hits.clear()
    desk.model.script(asks(call("look_up")), says("Again."))
    at = max(one["id"] for one in desk.sections(run) if one.get("role") == "tool")
    desk.workspace.store.fork(run.id, at, {"role": "admin"})
    assert set(sent(service)) == {"/keys/admin"}


def test_a_resume_corrects_the_model_and_raises_a_limit(desk, service):
    desk.model.script(LOOK_UPS[0], fails(404, "no such model"))
    text = desk.text('max_iterations: "{{ rounds }}"').replace("model: m,", 'model: "{{ role }}",')
    desk.workspace.run(text.replace("globals: {", "globals: {rounds: 1, "))
    desk.model.script(LOOK_UPS[1])
    assert "max_iterations" in desk.workspace.store.resume("last", values={"role": "other"}).error["message"]
    desk.model.script(says("Done."))
    done = desk.workspace.store.resume("last", values={"rounds": 2})
    assert (done.error, done.result) == (None, "Done.")
    assert [request["model"] for request in desk.model.requests] == ["guest", "guest", "other", "other"]
    assert sent(service) == ["/keys/a", "/keys/b"]


@pytest.mark.parametrize("calls", [1, 2])
@pytest.mark.parametrize(("limit", "low"), [("max_total_tokens", 150), ("max_repeats", 1)])
def test_a_resume_raises_a_limit_that_has_ended_the_loop(desk, service, limit, low, calls):
    turn = asks(*(call("look_up", {"key": key}) for key in "ab"[:calls]))
    desk.model.script(turn, turn)
    text = desk.text(f'{limit}: "{{{{ most }}}}"').replace("globals: {", f"globals: {{most: {low}, ")
    assert limit in desk.workspace.run(text).error["message"]
    desk.model.script(says("Done."))
    done = desk.workspace.store.resume("last", values={"most": 10_000})
    assert (done.error, done.result, len(desk.model.hits), len(sent(service))) == (None, "Done.", 3, 2 * calls)


def test_a_loop_of_http_steps_keeps_its_answers_when_its_prompt_is_edited(desk):
    body = "{model: m, messages: [{role: user, content: 'Old {{ item }}'}]}"
    step = f"{{http: {{connection: Model, method: POST, path: /chat/completions, json: {body}}}, name: Call}}"
    desk.model.script(says("1"), says("2"), says("3"))
    run = desk.load(operations=f"Loop: {{steps: [for_each: {{items: [1, 2], steps: [{step}]}}]}}").run("Loop")
    edit(desk, "Old", "New")
    assert desk.workspace.store.fork(run.id, row(desk.workspace, run, "Call", 1), latest=True).status == "success"
    assert [request["messages"][0]["content"] for request in desk.model.requests] == ["Old 1", "Old 2", "New 2"]
