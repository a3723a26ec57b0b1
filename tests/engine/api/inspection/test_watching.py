"""Watching a variable lists each step that changed it, once."""

import pytest

from engine import UsageError
from engine.api.inspection import watching


def changes(workspace, name, row=None):
    return [(one["step"], one["value"]) for one in workspace.store.inspect("last", row, watch=name)["changes"]]


def test_only_the_innermost_step_is_listed(workspace):
    workspace.run("""
    globals: {total: 10}
    operations:
      Main:
        steps:
          - {script: '$total = 1; RunOperation("<TAG>operation:Idle</TAG>"); $total = 0', name: Reset}
          - for_each: {items: [5, 0, 2], steps: [{run: Add}]}
          - {script: '99', save: total, name: Save}
      Idle: {steps: [log: idle]}
      Add:
        inputs: {item: {type: integer}}
        steps: [{script: '$total += $item', name: Sum}]
    """)
    assert changes(workspace, "$Total") == [("Reset", 0), ("Sum", 5), ("Sum", 7), ("Save", 99)]
    assert changes(workspace, "item") == [("for_each", 5), ("for_each", 0), ("for_each", 2)]
    answer = workspace.store.inspect("last", watch="total")
    last = answer["changes"][-1]
    assert (answer["initial"], answer["changes"][1]["operation"], last["line"]) == (10, "Add", 7)
    assert changes(workspace, "total", last["row"])[-1] == ("Sum", 7)


def test_branches_are_listed_and_their_merge_is_not(workspace):
    workspace.run_steps("- for_each: {items: [1, 2, 3], concurrency: 3, steps: [{script: $n = $item, name: Inner}]}")
    assert changes(workspace, "n") == [("Inner", 1), ("Inner", 2), ("Inner", 3)]


def test_changes_in_place_and_dotted_names(workspace):
    workspace.run_steps("""
    - {set: {order: {lines: [], state: new}}, name: Make}
    - {script: '$order["lines"][0] = "a"', name: Add}
    - {set: {order.state: paid}, name: Pay}
    - {script: '$order.state = "paid"; $app.mode = 1', name: Same}
    - {javascript: '$order.lines.push("b")', name: Push}
    """)
    assert changes(workspace, "order.lines") == [("Make", []), ("Add", ["a"]), ("Push", ["a", "b"])]
    assert changes(workspace, "order.state") == [("Make", "new"), ("Pay", "paid")]
    assert [step for step, _ in changes(workspace, "order")] == ["Make", "Add", "Pay", "Push"]
    assert changes(workspace, "app.mode") == [("Same", 1)]
    for wrong, meant in (("ordre", "order"), ("order.stat", "order.state")):
        with pytest.raises(UsageError, match=f'has no variable "{wrong}"; did you mean "{meant}"'):
            changes(workspace, wrong)


def test_a_growing_list_is_described_once_much_has_been_shown(workspace, monkeypatch):
    monkeypatch.setattr(watching, "WHOLE_CHARS", 100_000)
    workspace.run_steps("""
    - script: '$all = Dict(); $all["list"] = Array()'
    - for_each:
        items: "{{ range(400) }}"
        steps: [{script: '$all["list"][$item] = $item', name: Add}, {script: '$all["last"] = $item', name: Other}]
    - {script: '$all["list"][0] = 1', name: Edit}
    """)
    listed = changes(workspace, "all.list")
    assert [step for step, _ in listed] == ["script", *["Add"] * 400, "Edit"]
    assert (listed[210][1], listed[-1][1]) == (list(range(210)), "(a list of length 400)")
