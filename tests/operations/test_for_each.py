import pytest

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


def accumulators(workspace, steps):
    found = workspace.problems(f"""
        scripts: {{Count: $x += 1}}
        operations:
          Main:
            steps:
              - set: {{x: 0}}
              - for_each:
                  items: [1, 2]
                  concurrency: 2
                  steps: {steps}
          Add: {{steps: [script: $x += 1]}}
          Before Add: {{steps: [], on_success: Add}}
          Own: {{inputs: {{x: {{}}}}, steps: [run: Add, run: Own]}}
          Scratch: {{steps: [{{script: "1", save: x}}, log: "{{{{ x }}}}"]}}
    """)
    assert not [problem for problem in found if ": error: " in problem]
    return [problem.split('"')[1] for problem in found if "accumulates" in problem]


@pytest.mark.parametrize(
    "steps",
    [
        "[script: $x += $item]",
        """[script: 'AddToDict($x, $item, 1)']""",
        """[script: 'If(IsNull($x), $x = Dict()); $x[$item] = 1']""",
        """[script: 'Set("x", Get("x") + 1)']""",
        "[javascript: $x.push($item)]",
        "[javascript: '$x.rows[$item] = 1']",
        "[javascript: $x = $x.concat($item)]",
        """[set: {x: "{{ x + item }}"}]""",
        """[set: {next: "{{ x | default(0) + 1 }}", x: "{{ next }}"}]""",
        "[{script: $x + 1, save: x}]",
        "[run: Add]",
        "[run: Before Add]",
        """[script: 'RunScript("<TAG>script:Count</TAG>")']""",
    ],
)
def test_an_accumulator_gets_a_warning(workspace, steps):
    assert accumulators(workspace, steps) == ["x"]


def test_an_accumulator_needs_no_starting_value(workspace):
    assert accumulators(workspace, "[script: $undeclared += $item]") == ["undeclared"]


@pytest.mark.parametrize(
    "steps",
    [
        """[script: '$x = Dict(); AddToDict($x, $item, 1)']""",
        """[javascript: "$x = []\\n$x.push($item)"]""",
        "[javascript: SetScriptResult($x.slice(1).length == 2)]",
        """[set: {x: 0, y: "{{ x }}"}, run: Add]""",
        "[script: $item.n += 1]",
        "[for_each: {items: [1], as: x, steps: [script: $x += 1]}]",
        "[run: Own]",
        "[run: Scratch]",
    ],
)
def test_a_global_that_each_item_starts_afresh_gets_none(workspace, steps):
    assert accumulators(workspace, steps) == []


def test_items_that_are_json_text_get_advice(workspace):
    run = workspace.run_steps("- for_each: {items: '{{ raw }}', steps: []}", "globals: {raw: '[1]'}\n")
    assert "its template gave text; read JSON text with the filter fromjson" in run.error["message"]
