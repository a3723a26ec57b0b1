"""Two runs are compared up to where they part, and ids, times and random values are no difference."""

import json
import time
from uuid import uuid4

import pytest

from engine.api.diff.incidental import Incidentals
from engine.cli.display.diff_view import diff_lines
from engine.store.records import RunRecord
from tests.fakes.desk import Desk
from tests.fakes.providers import PROVIDERS
from tests.fakes.providers.replies import asks, call, says
from tests.fakes.service import Reply
from tests.harness import API, SECRET

ORDER = """
    operations:
      Main:
        inputs: {order: {type: string, default: A-1}}
        steps:
          - script: $id = GUID(); $at = Now_(); $run = $jitterbit.operation.instance_guid; $dice = Random(1, 1000000)
          - log: "{{ id }} {{ at }} {{ run }} {{ dice }}"
          - name: Open
            http: {connection: Api, method: PUT, path: /open, json: ["{{ id }}", "{{ at }}", "{{ run }}", "{{ dice }}"]}
            idempotent: true
          - for_each:
              items: [a, b, c]
              concurrency: 3
              steps: [{http: {connection: Api, path: "/{{ item }}", query: {order: "{{ order }}"}}, name: Get}]
"""


def diff(workspace, first, second):
    found = workspace.store.diff(first.id, second.id)
    assert SECRET not in json.dumps(found)
    return found


@pytest.mark.usefixtures("either_store")
def test_runs_that_differ_only_in_ids_times_and_timing_are_equal(workspace, service):
    def run(slow):
        service.on("/open", Reply({"id": str(uuid4()), "created": time.time()}, headers={"X-Request-Id": slow}))
        service.on(slow, Reply({"ok": True}, delay=0.05))
        return workspace.run(ORDER, API)

    found = diff(workspace, run("/a"), run("/c"))
    assert (found["equal"], found["step"]) == (True, None) and found["ignored"]
    assert "are equal" in next(diff_lines(found))


def test_another_input_is_followed_to_its_first_request(workspace, service):
    found = diff(workspace, workspace.run(ORDER, API), workspace.run(ORDER, API, order="A-2"))
    assert (found["equal"], found["inputs"]) == (False, [{"name": "order", "run": "A-1", "other": "A-2"}])
    step, (difference,) = found["step"], found["step"]["differences"]
    assert (step["what"], step["run"]["name"], step["run"]["item"]["number"]) == ("request", "Get", 1)
    assert difference["path"] == "request.url" and difference["other"].endswith("/a?order=A-2")


def test_another_variable_is_named(workspace, service):
    first = workspace.run(ORDER, API)
    second = workspace.run(ORDER, API, service=f"{service.url}/v2")
    assert diff(workspace, first, second)["variables"] == [
        {"name": "service", "run": service.url, "other": f"{service.url}/v2"}
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("one", "other"), [(7, 8), (1, True), ("2020-01-01", "2020-01-02"), ("a", None)])
def test_another_answer_is_a_difference(workspace, service, one, other):
    service.on("/b", Reply({"stock": [one]}), Reply({"stock": [other]}))
    step = diff(workspace, workspace.run(ORDER, API), workspace.run(ORDER, API))["step"]
    assert (step["what"], step["other"]["item"]["preview"]) == ("response", "b")
    assert step["differences"] == [{"path": "response.body.stock[0]", "run": one, "other": other}]


def test_a_value_is_compared_whole(workspace):
    first, second = (workspace.run_steps(f"- script: RPadChar('', 'x', 500) + ' {end}'") for end in (3, 4))
    found = diff(workspace, first, second)
    assert found["step"]["differences"] == [{"path": "output", "run": "x" * 500 + " 3", "other": "x" * 500 + " 4"}]
    assert found["files"][0]["diff"].endswith("+      - script: RPadChar('', 'x', 500) + ' 4'")


def test_runs_that_go_different_ways_say_what_each_does_next(workspace):
    steps = "- {approval: Go on?, if: $careful, name: Ask}\n- {log: done, name: Say}"
    first, second = (workspace.run_steps(steps, "globals: {careful: false}\n", careful=one) for one in (False, True))
    step = diff(workspace, first, second)["step"]
    assert (step["what"], step["run"]["name"], step["other"]["name"]) == ("path", "Say", "Ask")


@pytest.mark.slow
@pytest.mark.parametrize("provider", PROVIDERS)
def test_conversations_are_equal_until_the_model_says_otherwise(workspace, service, provider):
    with Desk(workspace, provider) as desk:

        def run(key, answer):
            desk.model.script(asks(call("look_up", {"key": key}), call("ping")), says(answer))
            return desk.run()

        first = run("k1", "It is 5.")
        assert diff(workspace, first, run("k1", "It is 5."))["step"] is None
        for other, path in ((run("k2", "It is 5."), "arguments.key"), (run("k1", "It is 6."), "reply")):
            step = diff(workspace, first, other)["step"]
            assert (step["what"], [one["path"] for one in step["differences"]]) == ("reply", [path])


def test_one_word_of_a_long_prompt_stands_out(workspace, service):
    prompt = "Be kind.\n" * 200 + "Answer in %s words at most.\n" + "Be fair.\n" * 200
    with Desk(workspace) as desk:
        desk.model.script(says("a"), says("b"))
        project = desk.load()
        found = diff(workspace, *(project.run(None, {"question": prompt % number}) for number in ("ten", "two")))
    text = "\n".join(diff_lines(found)).replace("\x1b[31m", "").replace("\x1b[32m", "").replace("\x1b[0m", "")
    assert "line 201: " in text and "Answer in [-ten-]{+two+} words at most." in text and len(text) < 1200


@pytest.mark.parametrize(
    ("one", "other", "is_incidental"),
    [
        ("due 2026-01-04", "due 2026-01-06", True),
        ("due 2026-01-04", "due 2026-01-07", False),
        ("2026-01-01 13:00:02.5", "2026-01-03 13:00:01.25", True),
        ("2026-01-01T13:00:02Z", "2026-01-03T14:00:02Z", False),
        ("Thu, 01 Jan 2026 12:00:01 GMT", "Sat, 03 Jan 2026 12:00:02 GMT", True),
        ("1767268801000", "1767441601000", True),
        ("out-20260101120001.csv", "out-20260103120002.csv", True),
        ("1000001", "1172801", False),
        ("call_1", "call_2", True),
        ("call_center", "call_back", False),
        ("A1" * 30 + "+" + "B2" * 30, "A1" * 30 + "+" + "B3" * 30, False),
    ],
)
def test_what_counts_as_an_id_or_a_time(one, other, is_incidental):
    noon = 1767268800
    runs = [RunRecord(1, "r", "p", "Main", "success", at, at + 5, 1, None) for at in (noon, noon + 2 * 86_400)]
    assert Incidentals(runs, (), (set(), set()), set()).explain(one, other, may_vary=False) is is_incidental


def test_what_a_fork_says_of_itself_is_no_difference(workspace):
    run = workspace.run_steps("- log: Forked from the run above\n- {name: Last, log: b}\n- approval: Go?")
    fork = workspace.store.fork(run.id, workspace.operations(run)[0]["steps"][1]["id"])
    assert len(workspace.messages(fork)) == len(workspace.messages(run)) + 2
    assert diff(workspace, run, fork)["step"] is None
