"""What a run holds does not grow with the large values that it is done with."""

import json
import threading

import pytest

from tests.fakes.service import Reply, eventually
from tests.harness import API
from tests.peak import peak_of

pytestmark = pytest.mark.slow

ITEMS = 80
SIZE = 200_000
BOUND = ITEMS * SIZE / 3
BODY = json.dumps({"id": 7, "text": "x" * SIZE}).encode()
LARGE = Reply(BODY, headers={"Content-Type": "application/json"})
LOOP = """
    operations:
      Main:
        steps:
          - for_each:
              items: "{{ range(%(items)s) }}"
              concurrency: %(concurrency)s
              steps:
                - http: {connection: Api, method: %(method)s, path: "/large?n={{ item }}"}
                  save: page
                - script: $page.id + $item
            save: ids
            retry: {attempts: %(attempts)s, delay: 0}
          - approval: Go on?
            if: $ask
          - http: {connection: Api, path: /last}
        result: "{{ ids }}"
        inputs: {ask: {type: boolean, default: false}}
"""
IDS = [7 + item for item in range(ITEMS)]


@pytest.fixture
def load(workspace, service):
    service.handlers["/large"] = lambda hit: LARGE

    def load(concurrency, method="GET", attempts=1):
        settings = {"concurrency": concurrency, "method": method, "attempts": attempts}
        # The first run imports what it needs.
        assert workspace.run(LOOP % (settings | {"items": 2}), API).status == "success"
        service.hits.clear()
        return workspace.load(LOOP % (settings | {"items": ITEMS}), API)

    return load


@pytest.mark.parametrize("concurrency", [1, 2, 4])
def test_items_at_once_hold_no_more_than_those_under_way(load, concurrency):
    peak, run = peak_of(load(concurrency).run)
    assert run.result == IDS and peak < BOUND


def test_a_slow_first_item_does_not_make_the_others_pile_up(load, service):
    project, others_done = load(2), threading.Event()

    def answer(hit):
        if hit.target.endswith("n=0"):
            others_done.wait(60)
        elif hit.target.endswith(f"n={ITEMS - 1}"):
            others_done.set()
        return LARGE

    service.handlers["/large"] = answer
    peak, run = peak_of(project.run)
    assert run.result == IDS and peak < BOUND


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_retry_takes_the_answers_to_its_earlier_writes_from_the_store(load, service, concurrency):
    project, failures = load(concurrency, "POST", 2), [Reply("", 503)]
    service.handlers["/large"] = lambda hit: (
        failures.pop() if failures and hit.target.endswith(f"={ITEMS - 1}") else LARGE
    )
    peak, run = peak_of(project.run)
    assert run.result == IDS and peak < BOUND
    assert len(service.hits["/large"]) == ITEMS + 1


def test_a_replay_reads_one_large_outcome_at_a_time(load, service, workspace):
    service.on("/last", Reply(), Reply("", 500))
    waiting = load(2).run(None, {"ask": True})
    peak, failed = peak_of(lambda: workspace.store.approve(waiting.id))
    assert failed.status == "error" and peak < BOUND
    peak, run = peak_of(lambda: workspace.store.resume(waiting.id))
    assert run.result == IDS and peak < BOUND
    assert len(service.hits["/large"]) == ITEMS
    steps = workspace.operations(run, full=True)[0]["steps"]
    assert sum("x" * SIZE in str(step.get("effects")) for step in steps) == ITEMS


def test_the_last_item_in_order_gives_a_global_its_value_whichever_ends_last(workspace, service):
    service.handlers["/0"] = lambda hit: eventually(lambda: service.hits["/3"]) and Reply()
    run = workspace.run_steps(
        """
        - for_each:
            items: [0, 1, 2, 3]
            concurrency: 2
            steps:
              - http: {connection: Api, path: "/{{ item }}"}
              - script: If($item == 0, $first = 0; $Early = 0); If($item < 3, $early = $item); $last = $item
        """,
        API,
    )
    assert [(name, run.globals[name]) for name in run.globals if name.lower() in ("first", "early", "last")] == [
        ("first", 0),
        ("Early", 2),
        ("last", 3),
    ]


@pytest.mark.parametrize("ending", ["script: $page.id", 'script: RaiseError("no such customer")'])
def test_the_calls_of_one_turn_leave_only_their_results(workspace, service, ending):
    service.handlers["/large"] = lambda hit: LARGE
    text = f"""
        operations:
          Main:
            steps:
              - agent: {{connection: Model, model: m, prompt: Help, tools: [Fetch]}}
          Fetch:
            description: Fetch a page.
            inputs: {{n: {{type: integer}}}}
            steps:
              - http: {{connection: Api, path: /large}}
                save: page
              - {ending}
    """
    project = workspace.load(text, API + '  Model: {type: openai, base_url: "{{ service }}", api_key: unused}\n')

    def run(count):
        calls = [
            {"id": f"c{n}", "type": "function", "function": {"name": "fetch", "arguments": json.dumps({"n": n})}}
            for n in range(count)
        ]
        for message, reason in (({"tool_calls": calls}, "tool_calls"), ({"content": "done"}, "stop")):
            choice = {"message": {"role": "assistant", **message}, "finish_reason": reason}
            service.on("/chat/completions", Reply({"choices": [choice]}))
        return project.run()

    run(2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("operations.agent.calls._MOST_AT_ONCE", 2)
        peak, ended = peak_of(lambda: run(ITEMS))
    assert ended.result == "done" and len(service.hits["/large"]) == ITEMS + 2
    assert peak < BOUND
