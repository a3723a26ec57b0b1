import json
from concurrent.futures import ThreadPoolExecutor

from tests.fakes.providers import asks, call, says


def contents(desk):
    return [message["content"] for message in desk.model.requests[-1]["messages"][1:]]


def test_whole_exchanges_are_remembered_and_trimmed(any_desk):
    project, model = any_desk.load("session: s, history: 2"), any_desk.model
    for word in ("alpha", "beta", "gamma", "delta"):
        model.script(asks(call("ping", id="same")), says(f"{word} done"))
        assert project.run(None, {"question": word}).result == f"{word} done"
    sent = json.dumps(model.requests[-1])
    assert "alpha" not in sent and "beta done" in sent and len(model.results()) == 3


def test_a_session_belongs_to_an_operation_and_a_key(desk, workspace):
    other = "Other: {steps: [agent: {connection: Model, model: m, system: S, prompt: Other, session: ada}]}"
    project = desk.load('session: "{{ role }}"', operations=other)
    desk.model.script(*[says("Noted.")] * 5)
    project.run(None, {"role": "ada", "question": "mine"})
    project.run(None, {"role": "bob"})
    assert contents(desk) == ["Help"]
    project.run("Other")
    assert contents(desk) == ["Other"]
    project.run(None, {"role": "ada"})
    assert contents(desk) == ["mine", "Noted.", "Help"]
    project.run(None, {"role": ""})
    assert sorted(session["key"] for session in workspace.store.sessions()) == ["ada", "ada", "bob"]


def test_a_waiting_run_harms_no_other_and_is_appended_once(desk, workspace):
    project = desk.load("session: s")
    desk.model.script(asks(call("refund", {"amount": 1})), says("Meanwhile."), says("Refunded."), says("Last."))
    waiting = project.run(None, {"question": "refund"})
    project.run(None, {"question": "other"})
    assert contents(desk)[::4] == ["refund", "other"]
    workspace.store.approve(waiting.id)
    project.run()
    assert contents(desk) == ["other", "Meanwhile.", "refund", None, '{"ok":true}', "Refunded.", "Help"]


def test_runs_at_once_lose_no_exchange(desk, workspace):
    project = desk.load("session: s")
    desk.model.script(*[says("Noted.")] * 8)
    with ThreadPoolExecutor(4) as pool:
        assert {run.status for run in pool.map(lambda _: project.run(), range(8))} == {"success"}
    assert workspace.store.sessions()[0]["exchanges"] == 8
