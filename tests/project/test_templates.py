import json

import pytest

GLOBALS = """\
globals:
  n: 2
  nothing: null
  yes: true
  order: {items: [1, 2], keys: k, id: 9007199254740993}
  a: 1
  a.b: dotted
  text: "{{ n }}"
  raw: '{"x": [1]}'
"""


def render(workspace, template):
    return workspace.run(f"operations:\n  Main:\n    steps: []\n    result: {json.dumps(template)}", GLOBALS)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ n }}", 2),
        ("{{ N }}\n", 2),
        ("{{ n + 1 }}", 3),
        ("{{ n }} ", "2 "),
        ("{{ a.b }}", "dotted"),
        ("{{ a.b | upper }}", "DOTTED"),
        ("{{ order.items }}", [1, 2]),
        ("{{ order.items[1] }} {{ order.keys }}", "2 k"),
        ("{{ order.keys() | list }}", ["items", "keys", "id"]),
        ("{{ order.id }}", 9007199254740993),
        ("{{ text }}", "{{ n }}"),
        ("{{ raw | trim }}", '{"x": [1]}'),
        ("{{ (raw | fromjson).x }}", [1]),
        ("[{{ nothing }}] {{ yes }} {{ order.items }}", "[] true [1,2]"),
        ("{{ 'is ' ~ yes ~ nothing }}", "is true"),
        ("{{ {'é': '<'} | tojson }}", '{"é":"<"}'),
        ("{{ missing.name | default('none') }}", "none"),
        ("{{ 1 if nothing }}", None),
        ("{{ order.items | map('string') }}", ["1", "2"]),
        ("{% for x in order.items %}{{ loop.index }}:{{ x }};{% endfor %}", "1:1;2:2;"),
        ("{% set n = n + 1 %}{{ n }}", "3"),
        ("{% raw %}{{ n }}{% endraw %}", "{{ n }}"),
        ({"k{{ n }}": ["{{ n }}", 1.5]}, {"k2": [2, 1.5]}),
    ],
)
def test_rendering(workspace, template, expected):
    run = render(workspace, template)
    assert (run.error, run.result, type(run.result)) == (None, expected, type(expected))


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{{ ordr }}", 'did you mean "order"'),
        ("{{ ordr | upper }}", 'did you mean "order"'),
        ("{{ order.itms }}", 'did you mean "items"'),
        ("{{ [order.values] }}", 'no member "values"'),
        ("{{ raw.x }}", "fromjson"),
        ("{{ text | fromjson }}", "not JSON"),
        ("{{ order.items[5] }}", "2 items"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ order.items.append(3) }}", "unsafe"),
        ("{{ text.__class__ }}", "no member"),
        ("{{ 'x' * 10 ** 9 }}", "limits.value_size"),
        ("{{ 9 ** (9 ** 9) }}", "too large"),
    ],
)
def test_a_failure_names_its_cause_and_line(workspace, template, words):
    error = render(workspace, template).error
    assert words in error["message"]
    assert error["line"] == 13


def test_a_loop_in_a_template_obeys_the_timeout(workspace):
    loops = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    assert "timed out" in workspace.run_steps(f"- {{log: '{loops}', timeout: 0.1}}").error["message"]


def test_a_rendered_value_does_not_change_with_its_global(workspace):
    run = workspace.run_steps("""
        - script: $list = {1}; $list[1] = 2
        - set: {kept: "{{ list }}"}
        - script: $list[2] = 3; $kept
    """)
    assert run.result == [1, 2]
