"""Tests that are written by hand."""

import pytest

MODEL = "connections:\n  Model: {type: openai, base_url: local}\n"
CHARGE = "- http: {connection: Api, method: POST, path: /charge, json: {amount: 30}}\n"


def test_each_expectation_can_hold_and_can_fail(bench):
    bench.write("""
        operations:
          Main:
            inputs: {n: {type: integer}}
            steps:
              - log: Doubling {{ n }}
              - {run: {operation: Double, with: {value: "{{ n }}"}}, save: twice}
              - state: {set: last, value: "{{ twice }}"}
          Double:
            inputs: {value: {type: integer}}
            steps: [script: $value * 2]
    """)
    test = """
        inputs: {{n: {}}}
        expect:
          result: 8
          globals: {{TWICE: 8}}
          state: {{last: 8, other: null}}
          messages: [Doubling 4]
          calls: [{{operation: Double, inputs: {{value: 4}}}}]
    """
    assert bench.failures(test.format(4)) == ""
    failures = bench.failures(test.format(5))
    assert "tests/case.yaml:3:11: the result differs\n  result\n    - 8\n    + 10" in failures
    for words in (
        'global "TWICE" differs',
        'state "last" differs',
        'no message has "Doubling 4"',
        'of "Double" differ',
    ):
        assert words in failures
    assert "the calls differ\n  + Double" in bench.failures("{inputs: {n: 1}, expect: {calls: []}}")
    assert bench.failures("{inputs: {n: 1}, expect: {calls: [Main, Double]}}") == ""


@pytest.mark.parametrize(("actual", "expected"), [("true", "1"), ("1", '"1"'), ('""', "null"), ("{1, 2}", "[1]")])
def test_values_that_only_look_alike_differ(bench, actual, expected):
    bench.steps(f"- script: '{actual}'")
    assert "the result differs" in bench.failures(f"expect: {{result: {expected}}}")


def test_a_run_must_succeed_unless_the_test_says_otherwise(bench):
    bench.steps('- script: RaiseError("out of stock")')
    assert "status is error, not success\n  project.yaml:9: out of stock" in bench.failures("operation: Main")
    assert bench.failures("expect: {error: of stock}") == ""
    assert "does not contain" in bench.failures("expect: {error: sold}")


def test_the_yaml_shown_for_a_missing_answer_can_be_pasted(bench):
    bench.steps(CHARGE)
    head, pasted = bench.failures("operation: Main").split("Add one to the test:\n")
    assert 'the step "http" of "Main" (project.yaml:9) has no answer for its request: POST https://' in head
    assert "amount: 30" in pasted
    assert bench.failures(pasted) == ""


def test_an_unused_answer_fails(bench):
    bench.steps(CHARGE)
    assert "case.yaml:5:9: 2 answers were not used" in bench.failures("""
        answers:
          Main:
            http:
              - json: 1
              - {json: 2, times: 2}
    """)


@pytest.mark.parametrize(
    "catcher",
    [
        "{steps: [{run: Charge, on_error: continue}]}",
        "{steps: [run: Charge], on_failure: Other}",
        """{steps: [script: 'Eval(RunOperation("<TAG>operation:Charge</TAG>"), 1)']}""",
        """{steps: [script: 'RunOperation("<TAG>operation:Charge</TAG>", false)']}""",
        "{steps: [{for_each: {items: [1, 2], concurrency: 2, steps: [run: Charge]}, on_error: continue}]}",
        "{steps: [agent: {connection: Model, model: m, prompt: Go, tools: [Charge]}]}",
    ],
)
def test_nothing_in_the_project_catches_a_changed_request(bench, catcher):
    bench.write(
        f"""
        operations:
          Main: {catcher}
          Other: {{steps: [log: handled]}}
          Charge:
            description: Charge.
            steps: [http: {{url: "https://shop.invalid/charge", method: POST, json: {{amount: 30}}}}]
        """,
        prelude=MODEL,
    )
    model = "Main: {agent: [calls: [name: charge], Done.]}" if "agent" in catcher else ""
    failures = bench.failures(f"""
        answers:
          Charge: {{http: {{request: {{method: POST, path: /charge, json: {{amount: 31}}}}}}}}
          {model}
    """)
    assert failures.endswith("another request than the test expects\n  request.json.amount\n    - 31\n    + 30")


def test_request_is_compared_whole_and_request_has_in_part(bench):
    bench.steps(CHARGE)
    assert 'write "request_has"' in bench.failures("answers: {Main: {http: {request: {path: /charge}}}}")
    assert bench.failures("answers: {Main: {http: {request_has: {path: /charge}}}}") == ""
    assert "+ 30" in bench.failures("answers: {Main: {http: {request_has: {json: {amount: 3}}}}}")


def test_steps_are_told_apart_by_name_or_number(bench):
    bench.steps("""
        - {http: {connection: Api, path: /a}, save: a}
        - case: [steps: [{http: {connection: Api, path: /b}, save: b}]]
        - {http: {connection: Api, path: /c}, save: c, name: Third}
    """)
    expect = "\nexpect: {globals: {a: 1, b: 2, c: 3}}"
    assert bench.failures("answers: {Main: {http#2: {json: 2}, http#1: {json: 1}, Third: {json: 3}}}" + expect) == ""
    assert bench.failures("answers: {Main: {http: [json: 1, json: 2], Third: {json: 3}}}" + expect) == ""
    assert 'the step "http#2"' in bench.failures("answers: {Main: {http#1: {json: 1}}}")


def test_parallel_branches_get_their_answers_in_item_order(bench):
    bench.steps("""
        - for_each:
            items: "{{ range(30) | list }}"
            concurrency: 30
            steps:
              - script: i = 0; While(i < (30 - $item) * 50, i++)
              - http: {connection: Api, path: /next}
    """)
    numbers = list(range(30))
    answers = [{"json": number} for number in numbers]
    assert bench.failures(f"answers: {{Main: {{http: {answers}}}}}\nexpect: {{result: {numbers}}}") == ""


def test_failures_retry_and_nothing_sleeps(bench):
    bench.steps("""
        - {http: {connection: Api, path: /a}, retry: {attempts: 4, delay: 200}}
        - script: $began = Now(); Sleep(1800); Now() - $began
    """)
    test = "answers: {Main: {http: [{status: 503, times: 2}, {error: cannot connect}, {body: ok}]}}"
    assert bench.failures(test + "\nexpect: {result: 1800}") == ""
    assert "answered 404" in bench.failures("answers: {Main: {http: {status: 404}}}")


def test_time_limits_are_met_without_waiting(bench):
    bench.steps("""
        - {script: Sleep(100), timeout: 60, on_error: [log: "slept: {{ error.message }}"]}
        - {http: {connection: Api, method: POST, path: /a}, timeout: 600, retry: 3}
    """)
    test = """
        answers: {Main: {http: {timeout: true}}}
        expect:
          messages: ["slept: timed out after 60 s"]
          error: 600 s (the step's timeout), so its outcome is unknown
    """
    assert bench.failures(test) == ""


def test_approvals(bench):
    bench.write("operations: {Main: {approval: true, steps: [approval: Really, log: done]}}")
    assert "approved: true" in bench.failures("operation: Main")
    assert bench.failures("expect: {waiting: [Main]}") == ""
    assert "questions differ" in bench.failures("expect: {waiting: [Really]}")
    assert bench.failures("answers: {Main: {approval: {approved: true, times: 2}}}\nexpect: {messages: [done]}") == ""
    rejected = "{approval#1: {approved: true}, approval#2: {approved: false, reason: too dear}}"
    assert bench.failures(f"answers: {{Main: {rejected}}}\nexpect: {{error: 'too dear (Really)'}}") == ""
    assert bench.failures("answers: {Main: {approval: {expired: true}}}\nexpect: {error: in time}") == ""


def test_the_environment_is_ignored(bench, service, monkeypatch):
    monkeypatch.setenv("LIMIT", "no number")
    bench.write(
        """
        variables:
          limit: {env: LIMIT, default: 5}
          tenant: {env: TENANT}
          shop: {env: SERVICE_URL}
          key: {env: SERVICE_KEY, secret: true}
        connections:
          Shop: {type: http, base_url: "{{ shop }}", auth: {bearer: "{{ key }}"}}
        operations:
          Main:
            steps:
              - http: {connection: Shop, path: /a, query: {limit: "{{ limit }}", key: "{{ key }}"}}
              - http: https://{{ tenant }}.shop.invalid/b
        """,
        prelude="",
        files={".env": "not a line"},
    )
    test = """
        answers:
          Main:
            http:
              - request: {method: GET, path: %s, query: {limit: "5", key: {$secret: key}}}
              - request: {method: GET, path: /b}
    """
    assert bench.failures(test % "/a") == ""
    assert bench.failures("        variables: {shop: 'https://shop.invalid/v2'}" + test % "/v2/a") == ""
    assert not service.hits and not list(bench.workspace.folder.rglob("*.db"))


def test_clock_seed_and_state_are_given_and_the_same_each_time(bench):
    bench.steps("""
        - {state: {get: count, default: 0}, save: count}
        - state: {set: count, value: "{{ count + 1 }}"}
        - script: $guid = GUID(); $day = FormatDate(Now(), "yyyy-mm-dd")
    """)
    test = "state: {count: 4}\nnow: 2031-05-06T23:00:00-02:00\nexpect: {state: {count: 5}, result: 2031-05-07}"
    assert bench.failures(test) == ""
    unknown = "expect: {globals: {guid: x}}"
    assert bench.failures(unknown) == bench.failures(unknown) != bench.failures(unknown + "\nseed: 2")
    assert 'add "effect: memory"' in bench.failures("answers: {Main: {state: 4}}")
    assert (
        bench.failures("answers: {Main: {state#1: {effect: memory, answer: [7]}}}\nexpect: {state: {count: 8}}") == ""
    )


def test_a_model_behind_an_http_step_is_answered_with_text_or_calls(bench):
    ask = "http: {connection: Model, method: POST, path: /chat/completions, json: {messages: [content: Hi]}}"
    bench.steps(
        f"""
        - {{{ask}, save: first}}
        - {ask}
        - set:
            asked: "{{{{ first.choices[0].message.tool_calls[0].function }}}}"
            said: "{{{{ Source.choices[0].message.content }}}}"
        """,
        prelude=MODEL,
    )
    test = """
        answers: {Main: {http: [calls: [{name: find, arguments: {id: 7}}], text: Hello]}}
        expect: {globals: {asked: {name: find, arguments: '{"id":7}'}, said: Hello}}
    """
    assert bench.failures(test) == ""


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        ("", "1:1: error: a test is a mapping"),
        ("operation: [", "invalid YAML"),
        ("operation: Mian", '1:12: error: the project has no operation "Mian"; did you mean "Main"?'),
        ("expects: {}", '1:1: error: unknown key "expects"; did you mean "expect"?'),
        ("expect:\n  status: ok", '2:11: error: "status" should be "success"'),
        ("expect: {calls: [Mian]}", 'did you mean "Main"?'),
        ("inputs: {apiKey: x}", 'it goes under "variables"'),
        ("inputs: {n: x}", "is not of type"),
        ("variables: {apikee: x}", 'did you mean "apiKey"?'),
        ("now: tomorrow", '"now" should be a time'),
        ("answers: {Mian: {}}", 'did you mean "Main"?'),
        ("answers: {Main: [json: 1]}", 'should have its steps as keys, such as "http: ..."'),
        ("answers:\n  Main:\n    htp: {}", '3:10: error: "Main" has no step "htp"; did you mean "http"?'),
        ("answers:\n  Main:\n    http: {jsn: 1}", '3:11: error: the answer for the step "http"'),
        ("answers: {Main: {http: {name: Ada}}}", 'goes under "json"'),
        ("answers: {Main: {http: {json: 1, error: down}}}", 'has both "error" and "answer"'),
        ("answers: {Main: {http: {times: 0}}}", '"times" should be'),
        ("answers: {Main: {http: {body: {$secret: apikee}}}}", 'no secret "apikee"; did you mean "apiKey"?'),
        ("expect: {result: {$date: soon}}", "write it like {$date: 2026-03-01}"),
    ],
)
def test_a_malformed_test_is_explained(bench, test, problem):
    bench.write("operations: {Main: {inputs: {n: {type: integer, default: 1}}, steps: [http: {connection: Api}]}}")
    found = bench.problems(test)
    assert found.startswith("tests/case.yaml:") and problem in found
