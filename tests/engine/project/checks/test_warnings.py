import pytest

PROJECT = """\
globals: {a: 1}
operations:
  Main:
    steps:
      - STEP
  Typed: {entry: true, inputs: {n: {type: integer, default: 0}, id: {type: string, default: ""}}, steps: []}
"""


def problems(workspace, step):
    return workspace.problems(PROJECT.replace("STEP", step))


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("run: {operation: Typed, with: {n: many}}", 'n: "many" is not of type "integer"'),
        ("run: {operation: Typed, with: {ID: 7}}", "put it in quotes"),
    ],
)
def test_a_likely_mistake_gets_one_warning(workspace, step, words):
    (warning,) = problems(workspace, step)
    assert ": warning: " in warning
    assert words in warning


@pytest.mark.parametrize(
    "step",
    [
        "run: {operation: Typed, with: {n: 2.0, id: '{{ a }}'}}",
    ],
)
def test_what_only_looks_like_one_gets_none(workspace, step):
    assert problems(workspace, step) == []


@pytest.mark.parametrize(
    ("script", "unreached"),
    [
        ('RunOperation("<TAG>operation:" + $name + "</TAG>")', []),
        ("RunOperation($name)", []),
        ('tag = "<TAG>operation:Tool " + $name + "</TAG>"; RunOperation(tag)', ["Other"]),
        ('tag = "<TAG>operation:Other</TAG>"; RunOperation(tag)', ["Tool A"]),
        ('RunScript("<TAG>script:" + $name + "</TAG>")', ["Tool A", "Other"]),
    ],
)
def test_a_computed_reference_reaches_whatever_it_could_name(workspace, script, unreached):
    found = workspace.problems(f"""
        globals: {{name: A}}
        operations:
          Main: {{steps: [{{script: '{script}', save: ok}}]}}
          Tool A: {{steps: []}}
          Other: {{steps: []}}
    """)
    assert [problem.split('"')[1] for problem in found] == unreached
