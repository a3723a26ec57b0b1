"""Templates give the right number, order and text, or stop."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

VALUES = {
    "price": Decimal("19.90"),
    "long": Decimal("2345678901.1234567891"),
    "qty": "3",
    "ten": "10",
    "total": "1,234.50",
    "note": "n/a",
    "blank": "",
    "nothing": None,
    "dash": "-",
    "rows": [{"k": "a", "n": "9"}, {"k": "A", "n": "10"}, {"k": "a", "n": "2"}],
    "names": {"7": "seven"},
    "day": date(2025, 4, 12),
    "zoned": datetime(2025, 4, 12, 1, tzinfo=UTC),
}
GLOBALS = f"globals: {{{', '.join(f'{name}: null' for name in VALUES)}}}\n"


def project(template):
    return f"operations: {{Main: {{steps: [], result: {json.dumps(template)}}}}}"


def render(workspace, template):
    return workspace.run(project(template), GLOBALS, **VALUES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[qty | int, ' 4 ' | int, '3.0' | int, '1e3' | int, 3.7 | int, 'ff' | int(base=16)]", [3, 4, 3, 1000, 3, 255]),
        ("[note | int(-1), total | float(0), blank | int(default=none), nothing | float(1)]", [-1, 0, None, 1]),
        ("'12345678901234567890.0' | int", 12345678901234567890),
        ("['2.50' | float, qty | float, price | float]", [2.5, 3.0, 19.9]),
        ("long | string | float", VALUES["long"]),
        ("['-' * 3, dash * 2, 2 * '0']", ["---", "--", "00"]),
        ("['0' + qty, qty + '.' + ten, '+49' + ten]", ["03", "3.10", "+4910"]),
        ("[note + qty, qty ~ ten, [0] * 2, [1] + [2]]", ["n/a3", "310", [0, 0], [1, 2]]),
        ("[2.675 | round(2), 2.5 | round, -2.5 | round]", [2.68, 3, -3]),
        ("[1250 | round(-2), -0.001 | round(2)]", [1300, 0.0]),
        ("[1.1 | round(2, 'ceil'), 4.35 | round(2, 'floor'), -1.5 | round(0, 'floor')]", [1.1, 4.35, -2]),
        ("price * 1.19", Decimal("23.6810")),
        ("(price * 1.19) | round(2)", Decimal("23.68")),
        ("[0.1 + price, 20.0 - price, price / 0.5]", [Decimal("20.00"), Decimal("0.10"), Decimal("39.8")]),
        ("[-price // 2, -price % 2, -7 // 2, -7 % 2, 7.5 % -2]", [Decimal(-10), Decimal("0.10"), -4, 1, -0.5]),
        ("(long * long * -1) | abs", Decimal("5502209507175747771.76939513697488187881")),
        ("[price, 0.1, 1] | sum", Decimal("21.00")),
        ("[(19.99 * 100) | int, 0.1 + 0.2, [0.1, 0.2] | sum, 1 / 3 * 3, 7 / 2]", [1999, 0.3, 0.3, 1.0, 3.5]),
        ("[price == 19.9, price >= 19.9, price <= 19.9, price in [19.9], price is float]", [True] * 5),
        ("'%.2f %.0f %06.1f|%-5.1f|%+.1f' | format(2.675, 2.5, -1.25, 1, 1)", "2.68 3 -001.3|1.0  |+1.0"),
        ("'%.10f %s %5s %03d %x' % (long, 0.00000001, 'a', 7, 255)", "2345678901.1234567891 0.00000001     a 007 ff"),
        ("'{:,.2f} {:.0%} {}'.format(1002.675, 0.125, 0.00000001)", "1,002.68 13% 0.00000001"),
        ("[qty == 3, 3.0 == qty, not qty != 3, qty in [1, 3], 3 in [qty], 'TRUE' == true]", [True] * 6),
        ("[note == 0, blank == 0, qty == '3.0', nothing == 0, nothing == '']", [False] * 5),
        ("[day == '2025-04-12', day == note, day < zoned, (zoned - day).seconds]", [True, False, True, 3600]),
        ("[qty < '4', '2025-04-12' >= '2025', 1 < 2 < 3, 1 < 3 < 2]", [True, True, True, False]),
        ("[names[7], 7 in names, names.get(7), {3: 'x'}[qty], names.get(8, 0)]", ["seven", True, "seven", "x", 0]),
        ("rows | selectattr('n', 'eq', 10) | map(attribute='k')", ["A"]),
        ("rows | sort(attribute='k,n', numeric=false) | map(attribute='n')", ["10", "2", "9"]),
        ("rows | sort(attribute='n', numeric=true, reverse=true) | map(attribute='n')", ["10", "9", "2"]),
        ("[(rows | max(attribute='n', numeric=true)).n, ['07', '10'] | max, ['b', 'C'] | min]", ["10", "10", "b"]),
        ("[['b', 'A', '42'] | sort, ['2,50', '1,50'] | sort]", [["42", "A", "b"], ["1,50", "2,50"]]),
        ("{'a': ten, 'b': qty} | dictsort(by='value', numeric=true)", [["b", "3"], ["a", "10"]]),
        ("rows | map(attribute='n') | map('int') | sum", 21),
        ("[['a', 'A', 'a'] | unique, ['a', 'A'] | unique(case_sensitive=false)]", [["a", "A"], ["a"]]),
        ("rows | groupby('k') | map(attribute='list') | map('length')", [2, 1]),
        ("rows | groupby('n') | map(attribute='grouper')", ["10", "2", "9"]),
        ("'abcdefghijkl' | truncate(10)", "abcdefg..."),
        ("[note | first, note | last, note | reverse, note | length, note[0]]", ["n", "a", "a/n", 3, "n"]),
        ("'{# a #}'", "{# a #}"),
    ],
)  # fmt: skip
def test_the_right_value(workspace, expression, expected):
    run = render(workspace, f"{{{{ {expression} }}}}")
    assert (run.error, repr(run.result)) == (None, repr(expected))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "cure"),
    [
        ("note | int", "| int(0)"),
        ("blank | float", "| float(0)"),
        ("nothing | int", "| int(0)"),
        ("rows | int", "a list"),
        ("total | float", "ParseNumber"),
        ("'3.7' | int", "| float | round"),
        ("'3.7' | int(0)", "| float | round"),
        ("'nan' | float", "not a plain number"),
        ("'1_000' | int", "not a plain number"),
        ("'1e999' | float", "too large"),
        ("1e308 * 10", "too large"),
        ("price ** 9999", "too large"),
        ("price / 0", "division by zero"),
        ("(-8) ** 0.5", "no fractional power"),
        *((arithmetic, '"| int"') for arithmetic in ("qty * 2", "2 * total", "blank * 2", "'3' * 2", "qty * 1.5")),
        *((arithmetic, '"| int"') for arithmetic in ("qty - 1", "qty / 2", "qty % 2", "-qty", "qty | abs")),
        *((test, '"| int"') for test in ("qty | round", "qty is odd", "'%d' % qty", "'{:.2f}'.format(qty)")),
        *((joining, '"~"') for joining in ("qty + ten", "total + qty", "qty + '1'", "qty + 1")),
        ("nothing + 1", "or 0"),
        *((order, '"| int"') for order in ("qty > ten", "qty > 2", "total < qty", "rows | selectattr('n', '>', '5')")),
        ("nothing < 1", "null"),
        ("total == 1234.5", "not a plain number"),
        ("rows | sum(attribute='n')", 'map("float")'),
        ("rows | sort(attribute='n')", "numeric=true"),
        ("[qty, ten, note] | min", "numeric=true"),
        ("[total, '999.00'] | max", "numeric=true"),
        ("{'a': ten, 'b': qty} | dictsort(by='value')", "numeric=true"),
        *((f"note | {name}", "fromjson") for name in ("list", "join(',')", "map('upper')", "sort", "batch(2)")),
        ("','.join(note)", "fromjson"),
        ("names.other | items", 'no member "other"'),
        ("'%s %s' % qty", "more fields"),
        ("'%s' % (1, 2)", "fewer fields"),
    ],
)  # fmt: skip
def test_a_guess_is_refused_with_its_cure(workspace, expression, cure):
    error = render(workspace, f"{{{{ {expression} }}}}").error
    assert cure in error["message"]
    assert error["line"] == 2


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("See {#intro} and a{b#}", "See {#intro} and a{b#}"),
        ("{#{{ qty }}} {#{{ qty | int }}#}", "{#3} {#3#}"),
        ("a{# gone #}b {#- gone -#} c{#\ngone #}", "abc"),
        ("{% raw %}{# kept #}{% endraw %}", "{# kept #}"),
        ("{{ 2.5 | round }} {{ 0.00000001 * 1 }}", "3 0.00000001"),
    ],
)
def test_the_right_text(workspace, template, expected):
    assert render(workspace, template).result == expected


@pytest.mark.parametrize(
    "template",
    [
        "{% set n = 0 %}{% for row in rows %}{% set n = n + 1 %}{% endfor %}{{ n }}",
        "{% set n = 0 %}{% for row in rows %}{% set n = n + 1 %}{{ n }}{% endfor %}",
        "{% set n = false %}{% for row in rows %}{% if row.k %}{% set n = true %}{% endif %}{% endfor %}{{ n }}",
    ],
)
def test_a_value_that_a_loop_would_lose_is_an_error(workspace, template):
    (problem,) = workspace.problems(project(template), GLOBALS)
    assert 'error: "n" is set in a loop' in problem
    assert "namespace(n=...)" in problem


def test_a_loop_may_set_what_each_pass_uses(workspace):
    loop = "{% for row in rows %}{% set n = row.n %}{% set n = n ~ ';' %}{{ n }}{% set ns.n = ns.n + 1 %}{% endfor %}"
    assert render(workspace, "{% set ns = namespace(n=0) %}" + loop * 2 + "{{ ns.n }}").result == "9;10;2;9;10;2;6"


def test_two_keys_that_come_out_equal_are_refused(workspace):
    assert 'two keys are both "3"' in render(workspace, {"{{ qty }}": 1, "3": 2}).error["message"]


@pytest.mark.parametrize(
    ("schema", "given", "expected"),
    [
        ("{type: number, maximum: 2345678901.2}", VALUES["long"], VALUES["long"]),
        ("{type: integer}", Decimal("12345678901234567890.0"), 12345678901234567890),
        ("{type: object, properties: {n: {type: number}}}", {"n": VALUES["long"]}, {"n": VALUES["long"]}),
        ("{type: number, multipleOf: 0.01}", Decimal("19.99"), Decimal("19.99")),
        ("{type: number, enum: [2.10], default: 2.10}", 2.1, 2.1),
        ("{type: integer}", VALUES["long"], None),
        ("{type: string}", VALUES["long"], None),
        ("{type: number, maximum: 5}", VALUES["long"], None),
    ],
)
def test_an_input_takes_a_decimal_as_a_number(workspace, schema, given, expected):
    text = f"""
        globals: {{given: null}}
        operations:
          Main: {{steps: [run: {{operation: Take, with: {{n: "{{{{ given }}}}"}}}}]}}
          Take: {{inputs: {{n: {schema}}}, steps: [script: $n]}}
    """
    run = workspace.run(text, given=given)
    assert (run.status, repr(run.result)) == ("error" if expected is None else "success", repr(expected))


def test_a_column_is_read_by_its_near_name_or_the_columns_are_listed(workspace):
    def read(template):
        steps = f"- file: {{read: in.csv}}\n- set: {{row: '{{{{ Source[0] }}}}', x: {json.dumps(template)}}}"
        return workspace.run_steps(steps, files={"in.csv": "E-Mail,Total,E.Mail,Sum (net)\na@example.com,3,b,2\n"})

    for template in ("{{ row.email }}", "{{ row.email | default('') }}", "{{ row.get('email') }}"):
        assert read(template).globals["x"] == "a@example.com"
    assert read("{{ row.E_Mail }} {{ row.sum__net_ }}").globals["x"] == "a@example.com 2"
    assert 'its columns are "E-Mail", "Total"' in read("{{ row.phone }}").error["message"]
