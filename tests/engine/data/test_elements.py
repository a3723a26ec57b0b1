"""An XML element that occurs once is a list of one, and no other text is a list."""

import json

import pytest

ORDER = '<order><sku>AB</sku><line n="1"><qty>2</qty></line><tag>x1</tag><tag>y22</tag><none/></order>'


def run(workspace, steps):
    return workspace.run_steps("- {file: {read: in.xml}, save: doc}\n" + steps, files={"in.xml": ORDER})


def render(workspace, template):
    return run(workspace, f"- set: {{order: '{{{{ doc.order }}}}', x: {json.dumps(template)}}}")


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{% for sku in order.sku %}<{{ sku }}{{ sku | length }}>{% endfor %}", "<AB2>"),
        ("{% for line in order.line %}{{ line.qty }}/{{ loop.length }}{% endfor %}", "2/1"),
        ("{% for tag in order.tag %}{{ tag | length }}{{ tag[0] }}{% endfor %}", "2x3y"),
        ("{% for item in order.none.item %}?{% else %}none{% endfor %}", "none"),
        ("{% for name, value in order.line.items() %}{{ name }}{% endfor %}", "@nqty"),
        ("{{ [order.sku | join(','), order.sku | first, order.sku | last, order.sku | max] }}", ["AB"] * 4),
        ("{{ [order.sku | list, order.sku | sort, order.sku | map('lower')] }}", [["AB"], ["AB"], ["ab"]]),
        ("{{ [order.line | length, order.line[0].qty, order.line | map(attribute='qty')] }}", [1, "2", ["2"]]),
        ("{{ [order.sku | list | length, order.sku | string | length, order.none.item | length] }}", [1, 2, 0]),
        ("{{ ['AB' in order.sku, 'C' in order.sku, 'A' in (order.sku | string)] }}", [True, False, True]),
        ("{{ [order.sku | lower, order.sku[:1], order.sku == 'AB'] }}", ["ab", "A", True]),
    ],
)  # fmt: skip
def test_in_a_template(workspace, template, expected):
    outcome = render(workspace, template)
    assert (outcome.error, outcome.globals.get("x")) == (None, expected)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{{ order.sku | length }}", "| list | length"),
        ("{{ order.sku[0] }}", "(value | list)[0]"),
        ("{{ 'A' in order.sku }}", "(value | string)"),
        ("{{ order.none.item }}", "empty XML element"),
        ("{% for letter in 'AB' %}{% endfor %}", "needs a list, but got text"),
        ("{% for letter in order.line['@n'] %}{% endfor %}", "needs a list, but got text"),
        ("{% for one in [1] recursive %}{{ loop('AB') }}{% endfor %}", "needs a list, but got text"),
    ],
)
def test_what_could_be_meant_otherwise_is_refused(workspace, template, words):
    assert words in render(workspace, template).error["message"]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ("doc.order.sku", ["AB"]),
        ("doc.order['sku'] | default([])", ["AB"]),
        ("doc.order.line", [{"@n": "1", "qty": "2"}]),
        ("doc.order.none.item", []),
        ("doc.order.none['item']", []),
        ("doc.order.sku | lower", None),
        ("{'a': 1}", None),
    ],
)
def test_in_for_each(workspace, items, expected):
    outcome = run(workspace, f'- for_each: {{items: "{{{{ {items} }}}}", steps: [script: $item]}}')
    assert (outcome.status, outcome.result) == ("error" if expected is None else "success", expected)


def test_it_stays_one_through_state_a_script_a_wait_and_an_input(workspace):
    text = """
        operations:
          Main:
            steps:
              - file: {read: in.xml}
              - state: {set: kept, value: "{{ Source }}"}
              - {state: {get: kept}, save: doc}
              - script: $order = $doc["order"]; $order["seen"] = true
              - approval: Go on?
              - run: {operation: Take, with: {skus: "{{ order.sku }}", lines: "{{ order.line }}"}}
          Take:
            inputs: {skus: {type: array, items: {type: string}}, lines: {type: array, items: {required: [qty]}}}
            steps: []
            result: ["{{ skus }}", "{{ lines }}"]
    """
    waiting = workspace.run(text, files={"in.xml": ORDER})
    assert workspace.store.approve(waiting.id).result == [["AB"], [{"@n": "1", "qty": "2"}]]
