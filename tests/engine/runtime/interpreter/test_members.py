"""`a.b` is a member while `a` is a dictionary, and otherwise a global of its own."""

import pytest

ORDER = "globals: {order: {id: 1, Status: new, lines: [1]}, other: 5}\n"
WAYS = {
    "set": "- set: {NAME: paid}",
    "save": """- {script: '"paid"', save: NAME}""",
    "script": '- script: $NAME = "paid"',
    "Set": """- script: Set("NAME", "paid")""",
    "RegExMatch": """- script: RegExMatch("paid", "(.*)", "NAME")""",
    "javascript": """- javascript: Jitterbit.SetVar("$NAME", "paid")""",
}


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("name", "members", "own"),
    [
        ("order.status", {"Status": "paid"}, False),
        ("Order.bill.State", {"bill": {"State": "paid"}}, False),
        ("order.id.state", {}, True),
        ("other.status", {}, True),
        ("unset.status", {}, True),
    ],
)
def test_every_way_to_set_it(workspace, way, name, members, own):
    run = workspace.run_steps("- set: {before: '{{ order }}'}\n" + WAYS[way].replace("NAME", name), ORDER)
    before = {"id": 1, "Status": "new", "lines": [1]}
    expected = {"before": before, "order": before | members, "other": 5} | ({name: "paid"} if own else {})
    assert (run.error, run.globals) == (None, expected)


def test_a_part_of_a_member_changes_in_place_and_nothing_else_does(workspace):
    script = "$kept = $order.lines; $order.lines[1] = 2; $order.more = $kept; $order.more[0] = 9; $order.id += 1"
    run = workspace.run_steps(f"- script: {script}", ORDER)
    assert run.globals["order"] == {"id": 2, "Status": "new", "lines": [1, 2], "more": [9]}
    assert run.globals["kept"] == [1]


@pytest.mark.parametrize("way", ["set", "javascript"])
def test_an_earlier_global_of_that_name_agrees_with_the_member(workspace, way):
    steps = "- set: {a.b: old}\n- set: {a: {b: old}}\n" + WAYS[way].replace("NAME", "a.b")
    assert workspace.run_steps(steps).globals == {"a.b": "paid", "a": {"b": "paid"}}


def test_items_that_set_members_all_count(workspace):
    loop = """- for_each: {items: [a, b, c], concurrency: 3, steps: [script: '$order.last = $item; $order.id += 1']}"""
    assert workspace.run_steps(loop, ORDER).globals["order"] == {"id": 4, "Status": "new", "lines": [1], "last": "c"}


def test_a_dictionary_cannot_double_beyond_the_limit(workspace):
    script = "- script: While(true, $order.a = $order; $order.b = $order)"
    assert "limits.value_size" in workspace.run_steps(script, ORDER + "limits: {value_size: 1000}\n").error["message"]


def test_a_member_cannot_be_set_through_a_list(workspace):
    run = workspace.run_steps("- set: {o.lines.0.a: 2}", "globals: {o: {lines: [{a: 1}]}}\n")
    assert 'leads through the list "lines"' in run.error["message"]
