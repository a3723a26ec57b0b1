import threading

import pytest

from tests.fakes.service import Reply
from tests.harness import API

ITEMS = "items: [{n: 1}, {n: 2}]"


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_member_that_is_set_ends_with_its_item(workspace, concurrency):
    run = workspace.run_steps(f"""
        - script: $item.n = "outer"
        - for_each:
            {ITEMS}
            concurrency: {concurrency}
            steps: [script: $item.n = $item.n * 10; $Item.extra.deep = 1; $item.n]
    """)
    assert run.result == [10, 20]
    assert run.globals == {"item.n": "outer"}


def test_nested_loops_may_use_one_name(workspace):
    inner = f"for_each: {{{ITEMS}, steps: [script: $item.n += 100]}}"
    run = workspace.run_steps(f"- for_each: {{{ITEMS}, steps: [script: $item.n += 10, {inner}, script: $item.n]}}")
    assert (run.result, run.globals) == ([11, 12], {})


def test_an_input_hides_and_restores_its_members_along_a_chain(workspace):
    run = workspace.run("""
        operations:
          Main:
            steps:
              - script: $user.name = "caller"
              - run: {operation: First, with: {user: {name: given}}}
          First: {inputs: {user: {}}, steps: [script: $seen = $user.name; $user.age = 1], on_success: Second}
          Second: {inputs: {user: {}, user.age: {}}, steps: [script: $user.age]}
    """)
    assert (run.result, run.globals) == (1, {"user.name": "caller", "seen": "given"})


def test_an_input_that_is_no_dictionary_leaves_dotted_globals_alone(workspace):
    text = """
        variables: {model.url: here}
        operations:
          Main: {steps: [run: {operation: Ask, with: {model: small}}]}
          Ask: {inputs: {model: {type: string}}, steps: [script: $model.calls = 1; $model.url]}
    """
    run = workspace.run(text)
    assert (run.result, run.globals["model.calls"], workspace.problems(text)) == ("here", 1, [])


@pytest.mark.parametrize("concurrency", [1, 2])
def test_an_item_in_which_no_step_ran_gives_null(workspace, concurrency):
    run = workspace.run_steps(f"""
        - script: '"before"'
        - for_each: {{items: [1, 2, 3], concurrency: {concurrency}, steps: [{{script: $item, if: $item == 2}}]}}
    """)
    assert run.result == [None, 2, None]


def looped(workspace, steps, start, concurrency):
    return workspace.run(f"""
        globals: {{x: {start}}}
        scripts: {{Count: $x += 1}}
        operations:
          Main:
            steps: [for_each: {{items: [1, 2, 3], concurrency: {concurrency}, steps: {steps}}}]
          Add: {{steps: [script: $x += 1]}}
          Before Add: {{steps: [], on_success: Add}}
    """)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "start", "end"),
    [
        ("[script: $x += $item]", "0", 6),
        ("""[script: 'AddToDict($x, $item, 1)']""", "{}", {"1": 1, "2": 1, "3": 1}),
        ("""[script: 'If(IsNull($x), $x = Dict()); $x[$item] = 1']""", "null", {"1": 1, "2": 1, "3": 1}),
        ("""[script: 'Set("x", Get("x") + 1)']""", "0", 3),
        ("[javascript: $x.push($item)]", "[]", [1, 2, 3]),
        ("[javascript: '$x.rows[$item] = 1']", "{rows: {}}", {"rows": {"1": 1, "2": 1, "3": 1}}),
        ("[javascript: $x = $x.concat($item)]", "[]", [1, 2, 3]),
        ("""[set: {x: "{{ x + item }}"}]""", "0", 6),
        ("""[set: {next: "{{ x | default(0) + 1 }}", x: "{{ next }}"}]""", "0", 3),
        ("[{script: $x + 1, save: x}]", "0", 3),
        ("[{script: $x.a = 1, if: $item == 1}, {script: $x.b = 2, if: $item == 2}]", "{}", {"a": 1, "b": 2}),
        ("[{set: {x: 5}, if: $item == 1}, {script: $x + $item, save: x}]", "0", 11),
        ("[{set: {x: 5}, if: $item == 1}, log: '{{ x }}']", "0", 5),
        ("[run: Add]", "0", 3),
        ("[run: Before Add]", "0", 3),
        ("""[script: 'RunScript("<TAG>script:Count</TAG>")']""", "0", 3),
        ("""[state: {get: n, default: 0}, {state: {set: n, value: "{{ Source + 1 }}"}, save: x}]""", "0", 3),
    ],
)
def test_parallel_items_that_accumulate_give_the_result_of_running_in_order(workspace, steps, start, end):
    run = looped(workspace, steps, start, 3)
    assert (run.error, run.globals["x"]) == (None, end)


@pytest.mark.parametrize(
    "steps",
    [
        """script: '$x = Dict(); AddToDict($x, $item.n, 1)'""",
        """javascript: "$x = []\\n$x.push($item)\"""",
        "javascript: SetScriptResult($x.slice(1).length == 2)",
        """set: {x: 0, y: "{{ x }}"}, run: Add""",
        "script: $item.n += 1",
        "for_each: {items: [1], as: x, steps: [script: $x += 1]}",
        "run: {operation: Own, with: {x: 1}}",
        "run: Scratch",
        "{script: 1 / ($item.n - 1), on_error: continue}, {log: failed, if: '!IsNull($error)'}",
    ],
)
def test_items_that_start_a_global_afresh_run_at_once(workspace, service, steps):
    both = threading.Barrier(2)
    service.handlers["/meet"] = lambda hit: Reply(str(both.wait(30)))
    text = f"""
        globals: {{x: abc}}
        operations:
          Main:
            steps: [for_each: {{{ITEMS}, concurrency: 2, steps: [http: {{connection: Api, path: /meet}}, {steps}]}}]
          Add: {{steps: [script: $x += 1]}}
          Own: {{inputs: {{x: {{}}}}, steps: [run: Add]}}
          Scratch: {{steps: [{{script: "1", save: x}}, log: "{{{{ x }}}}"]}}
    """
    assert workspace.run(text, API).error is None


@pytest.mark.parametrize(
    "steps",
    [
        """[script: 'name = "x"; Set(name, Get(name) + $item)']""",
        """[script: 'If($item == 1, $x = 5); $x']""",
        """[script: 'RunOperation("<TAG>operation:" + "Add</TAG>")']""",
        """[for_each: {items: [1, 2], as: inner, concurrency: 2, steps: [script: 'Get("" + "x")']}, set: {x: 9}]""",
    ],
)
def test_a_clash_that_shows_only_while_running_fails_the_step(workspace, steps):
    message = looped(workspace, steps, "0", 3).error["message"]
    assert 'the global "x"' in message
    assert "concurrency: 1" in message
    assert looped(workspace, steps, "0", 1).error is None


def test_items_in_turn_stop_at_one_that_waits(workspace):
    steps = "[{approval: Sure?, if: $item == 2}, script: $x = $x * 10 + $item]"
    assert len(looped(workspace, steps, "0", 3).waiting) == 1
    assert workspace.store.approve("last").globals["x"] == 123


def test_items_that_are_json_text_get_advice(workspace):
    run = workspace.run_steps("- for_each: {items: '{{ raw }}', steps: []}", "globals: {raw: '[1]'}\n")
    assert "its template gave text; read JSON text with the filter fromjson" in run.error["message"]
