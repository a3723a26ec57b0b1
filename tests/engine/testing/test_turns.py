"""A test of several runs over one session, an answer for a whole operation, and `contains`."""

import pytest

from tests.harness import API

CHAT = """
    connections:
      Model: {type: openai, api_key: key}
    operations:
      Chat:
        inputs: {user: {type: string}, text: {type: string}}
        steps:
          - {state: {get: count, default: 0}, save: count}
          - state: {set: count, value: "{{ count + 1 }}"}
          - script: $id = GUID(); $seen = String(Now()); Sleep(60)
          - agent: {connection: Model, model: m, prompt: "{{ text }}", tools: [Refund]%s}
      Refund:
        approval: true
        inputs: {amount: {type: integer}}
        steps: [http: {url: "https://shop.invalid", method: POST}]
        on_success: Thank
      Thank:
        steps: [log: "Thanks for {{ receipt | default('nothing') }}"]
"""
TWO_TURNS = """
    inputs: {user: ada}
    state: {count: 5}
    now: 2026-03-01T09:00:00
    turns:
      - inputs: {text: I am Ada}
        answers: {Chat: {agent: {text: Hello, request_has: {history: []}}}}
        expect: {state: {count: 6}}
      - inputs: {text: Who am I?%s}
        answers: {Chat: {agent: {text: Ada, request_has: {history: [I am Ada, Hello]}}}}
        expect: {result: Ada, state: {count: 7}, globals: {seen: "2026-03-01 09:01:00"}}
"""


@pytest.mark.parametrize("session", ["", ', session: "{{ user }}"'])
def test_turns_share_the_session_the_state_and_the_clock(bench, session):
    bench.write(CHAT % session, prelude="")
    assert bench.failures(TWO_TURNS % "") == ""


def test_a_failure_names_its_turn(bench):
    bench.write(CHAT % ', session: "{{ user }}"', prelude="")
    failure = bench.failures(TWO_TURNS % ", user: bo")
    assert failure.startswith('tests/case.yaml:9:29: in turn 2, the step "agent"') and '- "I am Ada"' in failure


def test_each_turn_has_random_values_of_its_own(bench):
    bench.steps("- {state: {get: id, default: ''}, save: old}\n- script: $new = GUID()\n"
                "- state: {set: id, value: '{{ new }}'}\n- script: $old == $new")  # fmt: skip
    assert bench.failures("turns: [expect: {result: false}, expect: {result: false}]") == ""


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("turns: []", '1:8: error: "turns" is empty'),
        ("turns: [Hello]", "1:9: error: a turn is a mapping"),
        ("turns: [{expcet: {}}]", '1:10: error: unknown key "expcet"; did you mean "expect"?'),
        ("expect: {}\nturns: [{}]", '1:1: error: in a test with "turns", "expect" goes into the turn'),
        ("turns: [{inputs: {x: 1}}]", '1:22: error: "Main" has no input "x"'),
        ("expect: {contains: ''}", '"contains" is empty'),
        ("answers: {Main: {operation: 1, log: 2}}", '1:32: error: "operation" stands in for all of "Main"'),
        ("answers: {Main: {operation: {id: 1}}}", 'has the unknown key "id"; put the data under "result"'),
        ("step: lgo", '1:7: error: "Main" has no step "lgo"; did you mean "log"?'),
    ],
)
def test_a_malformed_test_is_explained(bench, text, problem):
    bench.steps("- log: Hello")
    assert problem in bench.problems(text)


def test_an_answer_stands_in_for_a_whole_operation(bench):
    bench.write(CHAT % "", prelude="")
    test = """
        inputs: {user: ada, text: Refund me}
        answers:
          Chat:
            agent:
              - calls: [{name: refund, arguments: {amount: 30}}, {name: refund, arguments: {amount: 40}}]
              - {text: Done, request: {results: ['{"id":"r-1"}', {error: true}]}}
          Refund:
            operation:
              - {request: {amount: %d}, result: {id: r-1}, globals: {receipt: r-1}}
              - error: The shop is closed
        expect: {result: Done, calls: [Refund, Refund]}
    """
    bench.edit("    on_success: Thank\n", "")
    bench.edit("{{ receipt | default('nothing') }}", "nothing")
    assert bench.failures(test % 30) == ""
    assert "request.amount\n    - 3\n    + 30" in bench.failures(test % 3)


def test_such_an_answer_sets_globals_and_the_chain_goes_on(bench):
    bench.write(CHAT % "", prelude="globals: {receipt: none}\n")
    test = "operation: Refund\ninputs: {amount: 1}\nanswers: {Refund: {operation: {globals: {receipt: r-1}}}}\n"
    assert bench.failures(test + "expect: {messages: [Thanks for r-1]}") == ""


def test_a_step_that_is_called_operation_keeps_its_answers(bench):
    bench.steps("- {name: operation, http: {connection: Api, path: /a}}\n- script: Source.id + 1", prelude=API)
    assert bench.failures("answers: {Main: {operation: {json: {id: 1}}}}\nexpect: {result: 2}") == ""


@pytest.mark.parametrize(
    ("part", "holds"),
    [
        ("is open", True),
        ("[T-7, open]", True),
        ("{id: 7}", True),
        ("{name: Ada}", True),
        ("2.50", True),
        ("[T-7, closed]", False),
        ("{id: 8}", False),
        ("{id: 7, name: Ada}", False),
        ("people", False),
    ],
)
def test_contains(bench, part, holds):
    bench.write("operations: {Main: {steps: [], result: {id: 7, text: T-7 is open for 2.50, people: [name: Ada]}}}")
    failure = bench.failures(f"expect: {{contains: {part}}}")
    assert failure == "" if holds else "the result does not contain this" in failure
