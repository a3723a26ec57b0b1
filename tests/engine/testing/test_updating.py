"""`test --update` rewrites the expected values, and nothing else."""

import textwrap

import pytest

import engine

STEPS = """
    - http: {connection: Api, method: POST, path: /v2, json: {key: "{{ apiKey }}", city: Köln}}
    - run: {operation: Other, with: {size: 2, colour: red}}
    - set: {count: 2, text: "one\\ntwo"}
    - state: {set: mark, value: [1]}
    - script: $text
"""
OTHER = "  Other: {inputs: {size: {}, colour: {}}, steps: []}\n"
OLD = """\
    # Größe stays.
    answers:
      Main:
        http:
          - request:
              method: POST
              path: /v1
            # So does this.
            json: {}
    expect:
      result: old  # and this
      globals: {count: 1, text: 'x'}
      state:
        mark:
          - 0

      calls: [{operation: Other, inputs: {size: 1}}]
"""
NEW = """\
    # Größe stays.
    answers:
      Main:
        http:
          - request: {method: POST, path: /v2, json: {key: {$secret: apiKey}, city: Köln}}
            # So does this.
            json: {}
    expect:
      result: |-
        one
        two
       # and this
      globals: {count: 2, text: "one\\ntwo"}
      state:
        mark: [1]

      calls: [{operation: Other, inputs: {size: 2}}]
"""


@pytest.fixture
def file(bench):
    bench.steps(STEPS)
    (bench.project / "project.yaml").write_text((bench.project / "project.yaml").read_text() + OTHER)
    bench.add(OLD)
    return bench.project / "tests/case.yaml"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_values_are_rewritten_in_place(bench, file, line_end):
    file.write_text(file.read_text(), newline=line_end)
    (verdict,) = engine.run_tests(bench.project, update=True)
    assert file.read_bytes().decode() == textwrap.dedent(NEW).replace("\n", line_end)
    assert verdict.passed and "-   result: old  # and this" in verdict.changes
    assert engine.run_tests(bench.project, update=True)[0].changes == ()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  result:", "  status: error\n  result:"),
        ("  result:", "  contains: three\n  result:"),
        ("- request:", "- request_has:"),
        ("json: {}", "status: 404"),
        ("result: old", "result: &old old\n  messages: [*old]"),
    ],
)
def test_a_test_that_would_still_fail_is_left_alone(bench, file, old, new):
    file.write_text(before := file.read_text().replace(old, new))
    (verdict,) = engine.run_tests(bench.project, update=True)
    assert (verdict.passed, verdict.changes, file.read_text()) == (False, (), before)


def test_each_turn_is_updated(bench):
    bench.write("operations: {Main: {inputs: {n: {}}, steps: [script: $n * 2]}}")
    bench.add("turns:\n- {inputs: {n: 1}, expect: {result: 0}}\n- inputs: {n: 2}\n  expect:\n    result:\n")
    assert engine.run_tests(bench.project, update=True)[0].passed
    text = (bench.project / "tests/case.yaml").read_text()
    assert text == "turns:\n- {inputs: {n: 1}, expect: {result: 2}}\n- inputs: {n: 2}\n  expect:\n    result: 4\n"


def test_the_command_shows_the_difference(workspace, file):
    shown = workspace.cli("test", "project", "--update").stdout
    assert "updated  case" in shown and "  +     mark: [1]\n" in shown and shown.endswith("1 was updated.\n")
