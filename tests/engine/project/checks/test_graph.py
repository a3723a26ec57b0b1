"""The edges that say how an operation is reached, in each form of the graph."""

import engine
from engine.cli.display.drawing import draw_dot, draw_mermaid

PROJECT = """
    globals: {kind: Small}
    operations:
      Main:
        approval: {notify: Tell}
        steps:
          - run: Handle Small
            on_error:
              - for_each: {items: "{{ [1] }}", steps: [run: Mend]}
              - approval: {question: Go on, notify: Ask}
          - script: RunOperation("<TAG>operation:Handle " + $kind + "</TAG>")
      Handle Small: {steps: []}
      Handle Large: {steps: []}
      Mend: {steps: [script: RunOperation($kind)]}
      Tell: {steps: []}
      Ask: {steps: []}
      Other: {steps: []}
"""


def test_handlers_notifications_and_computed_calls_say_so(workspace):
    workspace.write(PROJECT)
    graph = workspace.json("graph", "project")
    assert {(edge["from"], edge["to"], edge["kind"], edge.get("computed")) for edge in graph["edges"]} == {
        ("Main", "Handle Small", "call", None),
        ("Main", "Handle Large", "call", True),
        ("Main", "Mend", "on_error", None),
        ("Main", "Tell", "notify", None),
        ("Main", "Ask", "notify", None),
    }
    assert graph["nodes"][2:4] == [
        {"name": "Handle Large", "kind": "operation"},
        {"name": "Mend", "kind": "operation", "calls_any": ["operation"]},
    ]
    assert {
        "    n0 -.->|on_error| n3",
        "    n0 -.->|notify| n4",
        "    n0 -.->|computed call| n2",
        '    any_operation{{"any operation"}}',
        "    n3 -.->|computed call| any_operation",
    } <= set(draw_mermaid(graph).splitlines())
    assert {
        '    n0 -> n3 [label="on_error", style=dashed];',
        '    n0 -> n4 [label="notify", style=dashed];',
        '    n0 -> n2 [label="computed call", style=dashed];',
        '    any_operation [label="any operation", shape=hexagon];',
        '    n3 -> any_operation [label="computed call", style=dashed];',
    } <= set(draw_dot(graph).splitlines())


def test_a_computed_call_reaches_the_names_that_it_could_be(workspace):
    def unreached(text):
        return [problem.message for problem in engine.check(workspace.write(text)) if "reach" in problem.message]

    assert unreached(PROJECT) == []
    [warning] = unreached(PROJECT.replace("script: RunOperation($kind)", ""))
    assert '"Other"' in warning
