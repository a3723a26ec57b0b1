import pytest

PROJECT = """\
globals: {a: 1, order: {id: 1}, row.limit: 5}
operations:
  Main:
    steps:
      - STEP
  Typed: {entry: true, inputs: {n: {type: integer, default: 0}, id: {type: string, default: ""}}, steps: []}
"""
POST = "method: POST, url: 'https://a.test/x'"


def problems(workspace, step):
    return workspace.problems(PROJECT.replace("STEP", step))


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("{log: a, if: $a = 1}", '5:25: warning: this condition assigns a value with "="; to compare, write "=="'),
        ("{log: a, if: $a > 0 && ($a = 1)}", '"=="'),
        ("case: [{when: $a = Length(1), steps: []}]", '"=="'),
        ("script: If($a = 1, 2)", '"=="'),
        ("script: $order.id = 2", '5:17: warning: "order.id" is a global of its own'),
        ("set: {Order.lines.n: 2}", '$Order["lines"]["n"] = '),
        ("for_each: {items: [], as: row, steps: []}", '"row.limit" is hidden while "row" is bound'),
        ("script: $jitterbit.respons", 'did you mean "jitterbit.response"'),
        ("script: $jiterbit.response", 'did you mean "jitterbit.response"'),
        ("log: '{{ jitterbit.operation.previous.eror }}'", 'did you mean "jitterbit.operation.previous.error"'),
        ("script: $jitterbit.api.respons = 1", 'did you mean "jitterbit.api.response"'),
        ("run: {operation: Typed, with: {n: many}}", 'n: "many" is not of type "integer"'),
        ("run: {operation: Typed, with: {ID: 7}}", "put it in quotes"),
        ("log: The order is $order.id", 'write "{{ order.id }}"'),
        ("set: {b: ['${a}']}", 'write "{{ a }}"'),
        ("""script: 'Length("n={{ a }}")'""", "write $a outside quotes"),
        ("{log: a, save: Source}", "another name"),
        ("log: Order #{{ a }}", 'YAML reads " #"'),
        ("http: {url: 'https://a.test/{{ a | urlencode }}'}", "twice"),
        ("http: {url: 'https://a.test', query: {q: '{{ a|urlencode }}'}}", "twice"),
        (f"""http: {{{POST}, json: '{{"a": {{{{ a }}}} }}'}}""", "one JSON string"),
        (f"http: {{{POST}, json: '[1, 2]'}}", "one JSON string"),
        (f"http: {{{POST}, json: '{{{{ order | tojson }}}}'}}", "one JSON string"),
    ],
)
def test_a_likely_mistake_gets_one_warning(workspace, step, words):
    (warning,) = problems(workspace, step)
    assert ": warning: " in warning
    assert words in warning


@pytest.mark.parametrize(
    "step",
    [
        "{log: a, if: $a = 1; $a == 1}",
        "script: If(n = Length($a), n)",
        "script: $order['id'] = 2; $other.id = 2",
        "script: $jitterbit.api.request.headers.host + $jitterbit.target.http.headers.etag",
        "script: $jitterbit.transformation.disable_normalization = true",
        "run: {operation: Typed, with: {n: 2.0, id: '{{ a }}'}}",
        """script: 'Replace("{{ a }}", "{{ a }}", $a)'""",
        "log: It costs $5, or $unknown # a comment",
        "http: {url: 'https://a.test/x?$a=1', query: {$order: name}}",
        """http: {url: "{{ 'https://a.test/?q=' ~ (a | urlencode) }}"}""",
        f"http: {{{POST}, json: '{{{{ order }}}}'}}",
        f"http: {{{POST}, json: plain text}}",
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


@pytest.mark.parametrize(("value", "words"), [("${HOME}", "{env: HOME}"), ("{{ host }}/v2", "put the parts together")])
def test_a_variable_is_no_template(workspace, value, words):
    (warning,) = workspace.problems(f"variables: {{host: a, b: '{value}'}}\noperations: {{Main: {{steps: []}}}}")
    assert words in warning
