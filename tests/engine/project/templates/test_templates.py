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
    # These could be set, so reading one fails only in the run.
    other = "  Other: {inputs: {ordr: {}, missing: {}}, steps: []}"
    return workspace.run(f"operations:\n  Main:\n    steps: []\n    result: {json.dumps(template)}\n{other}", GLOBALS)


@pytest.mark.slow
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
        ("{{ [yes, nothing, {'a': 1}, 1.5] | join('|') }}", 'true||{"a":1}|1.5'),
        ("{{ [order, order] | join(', ', attribute='keys') }}", "k, k"),
        ("{{ '-'.join([1, yes]) }}", "1-true"),
        ("{{ nothing | trim }}{{ yes | lower }}{{ order.items | replace(1, nothing) }}", "true[,2]"),
        ("{{ '%s %05.1f%% %s' | format(yes, n, order.items) }}", "true 002.0% [1,2]"),
        ("{{ '%(keys)s' % order }} {{ '%s' % nothing }}{{ 7 % n }}", "k 1"),
        ("{{ '{} {:03d} {o[keys]:>2}'.format(yes, n, o=order) }}", "true 002  k"),
        ("{{ {'a b': yes} | urlencode }} {{ yes | urlencode }}", "a+b=true true"),
        ("{{ 'a' | center(3) }}{{ '7'.zfill(3) }}{{ 'a\nb' | indent(1) }}", " a 007a\n b"),
        ("{{ [1, 2, 3] | batch(2, 0) | sum(start=[]) | slice(2) }}", [[1, 2], [3, 0]]),
        ("{{ 2.567 | round(1) }} {{ 2 ** 10 }} {{ 'ab cd' | wordwrap(2) }}", "2.6 1024 ab\ncd"),
        ("{{ null }}", None),
        ("{{ [nothing == null, nothing is null, n is not null] }}", [True, True, True]),
        ("{% macro m(x) %}<{{ x }}{{ caller() }}>{% endmacro %}{% call m(n) %}a{% endcall %}", "<2a>"),
        ("{% filter upper %}a{{ yes }}{% endfilter %}", "ATRUE"),
        ({"k{{ n }}": ["{{ n }}", 1.5]}, {"k2": [2, 1.5]}),
    ],
)
def test_rendering(workspace, template, expected):
    run = render(workspace, template)
    assert (run.error, run.result, type(run.result)) == (None, expected, type(expected))


@pytest.mark.slow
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
        ("{{ order.items.length }}", '"| length"'),
        ("{{ order.items.sku }}", "[0].sku"),
        ("{{ text + n }}", 'cannot add text and a number; join text with "~"'),
        ("{{ text + missing }}", '"missing" is not set'),
        ("{{ text > n }}", '"| int"'),
        ("{{ text.trim() }}", 'text has no method "trim"; did you mean the filter "trim"?'),
        ("{{ 9.5 ** 999 }}", "too large"),
        ("{{ 5 | round(-999) }}", "too large"),
        ("{{ 10 ** 300 * 10 ** 300 }}", "too large"),
        ("{{ '%(nope)s' % order }}", "no value named 'nope'"),
        ("{{ missing | join }}", "is not set"),
        ("{{ '{0.__class__}'.format(text) }}", "no member"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "calls itself"),
    ],
)
def test_a_failure_names_its_cause_and_line(workspace, template, words):
    error = render(workspace, template).error
    assert words in error["message"]
    assert error["line"] == 13


def doubled(start, doubling):
    loop = f"{{% for _ in range(40) %}}{{% set ns.v = {doubling} %}}{{% endfor %}}"
    return f"{{% set ns = namespace(v={start}) %}}{loop}{{{{ ns.v }}}}"


# No machine has this much memory, so what is built before it is checked fails with another message.
HUGE = 10**15


@pytest.mark.slow
@pytest.mark.parametrize(
    "template",
    [
        *(
            f"{{{{ {expression} }}}}"
            for expression in (
                f"'x' * {HUGE}",
                f"(1,) * {HUGE}",
                "['x' * 900] * 900",
                f"'x' | center({HUGE})",
                f"'x' | center(width={HUGE})",
                f"'a\\nb' | indent({HUGE})",
                f"[1] | batch({HUGE}, 0) | list",
                f"[1] | slice({HUGE}) | list",
                f"'%{HUGE}d' | format(1)",
                f"'%.{HUGE}f' % 1.5",
                f"'%*d' % ({HUGE}, 1)",
                f"'{{:>{HUGE}}}'.format(1)",
                f"'{{:{{}}}}'.format(1, {HUGE})",
                "('{0}' * 100).format('x' * 100)",
                *(f"'x'.{method}({HUGE})" for method in ("center", "zfill", "ljust", "rjust")),
                f"'\\t'.expandtabs({HUGE})",
                f"n.to_bytes({HUGE}, 'big')",
                "('x' * 100).replace('x', 'y' * 100)",
                "('x' * 100) | replace('', 'y' * 100)",
                "('x ' * 100) | wordwrap(1, wrapstring='y' * 100)",
                "range(100) | join('x' * 100)",
                "('x' * 100).join(range(100))",
                "range(100) | map('center', 100) | list",
                f"[[1]] | tojson({HUGE})",
                "('<' * 900) | escape",
            )
        ),
        doubled("'x'", "ns.v ~ ns.v"),
        doubled("'x'", "ns.v + ns.v"),
        doubled("[1]", "ns.v + ns.v"),
        doubled("[1]", "[ns.v, ns.v]"),
        doubled("[]", "ns.v + ['x' * 900]").replace("{{ ns.v }}", ""),
        "{% for _ in range(999) %}text{% endfor %}",
        "{% set unused %}{% for _ in range(999) %}{{ n }}.{% endfor %}{% endset %}",
        "{% macro m(k) %}x{% if k %}{{ m(k - 1) }}{{ m(k - 1) }}{% endif %}{% endmacro %}{{ m(40) }}",
    ],
)
def test_a_value_beyond_the_limit_is_refused(workspace, template):
    project = f"limits: {{value_size: 1000}}\noperations: {{Main: {{steps: [], result: {json.dumps(template)}}}}}"
    message = workspace.run(project, GLOBALS).error["message"]
    assert "more than 1,000 characters or elements" in message
    assert "limits.value_size" in message


@pytest.mark.parametrize("doubling", ['"{{ v }}{{ v }}"', '["{{ v }}", "{{ v }}"]'])
def test_a_global_cannot_double_beyond_the_limit(workspace, doubling):
    steps = f"- while: {{condition: true, max_iterations: 14, steps: [set: {{v: {doubling}}}]}}"
    run = workspace.run_steps(steps, "globals: {v: x}\nlimits: {value_size: 1000}\n")
    assert "limits.value_size" in run.error["message"]


def test_doubled_data_is_refused_without_being_walked(workspace):
    template = doubled("[1]", "[ns.v, ns.v]")
    run = workspace.run_steps(f'- log: "{template}"', f"limits: {{value_size: {10**12}}}\n")
    assert "limits.value_size" in run.error["message"]


def test_a_value_that_stands_twice_in_a_result_is_changed_once(workspace):
    run = workspace.run_steps("""
        - set: {pair: "{{ [[1]] * 2 }}"}
        - script: $pair[0][0] = 2; $pair
    """)
    assert run.result == [[2], [1]]


def test_text_that_is_built_up_within_the_limit_is_fine(workspace):
    template = doubled("''", "ns.v ~ 'x' * 25")
    assert workspace.run_steps(f'- set: {{v: "{template}"}}', "limits: {value_size: 1000}\n").globals["v"] == "x" * 1000


def test_loading_evaluates_nothing(workspace, monkeypatch):
    monkeypatch.setattr("engine.project.templates.builders._allow_call", pytest.fail)
    assert workspace.problems("""operations: {Main: {steps: [log: "a {{ 'x' | center(9) }}"]}}""") == []


def test_running_out_of_memory_is_explained(workspace):
    steps = f"""- log: "{{{{ 'x' * {HUGE} }}}}" """
    assert "out of memory" in workspace.run_steps(steps, f"limits: {{value_size: {HUGE}}}\n").error["message"]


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
