"""What would run to a wrong result is an error for a new run, and what only looks like it is none."""

import json
import subprocess
import sys

import pytest

import engine
from engine.project.loader import read_definition
from engine.project.source.files import ProjectFiles
from tests.harness import API

PROJECT = """\
globals: {amount: 5000, customer: Ada, id: 1, order: {id: 1}, row.limit: 5, count: 2, user: u, status: paid}
operations:
  Main:
    steps:
      - STEP
"""
POST = "method: POST, url: 'https://a.test/x'"


def problems(workspace, step):
    return workspace.problems(PROJECT.replace("STEP", step.replace("\n", "\n      ")))


NEVER_SET = [
    ("{approval: Sure?, if: $amuont > 1000}", '5:31: error: the global "amuont" is read but set nowhere; did you mean'),
    ("script: $amuont += 1", 'did you mean "amount"'),
    ("javascript: $amuont = $amuont + 1", 'did you mean "amount"'),
    ("script: $unheard_of", 'declare it under "variables", "globals" or "inputs"'),
    ("script: Get('unheard_of')", "set nowhere"),
    ("log: '{{ custmer }}'", 'did you mean "customer"'),
    ("javascript: if ($amuont > 1000) { $big = true }", 'did you mean "amount"'),
    ("javascript: $id = [1][$unheard_of]", "set nowhere"),
    ("transform: {mapping: {a: $ordr.id}}", 'did you mean "order'),
    ("script: $Source.id", "write Source"),
    ("script: $error.message", "set nowhere"),
    ("approval: Sure?\n- script: $approval.id", "set nowhere"),
    ("script: $jitterbit.respons", 'did you mean "jitterbit.response"'),
    ("script: $jiterbit.response", 'did you mean "jitterbit.response"'),
    ("log: '{{ jitterbit.operation.previous.eror }}'", 'did you mean "jitterbit.operation.previous.error"'),
    ("script: $jitterbit.api.respons = 1", 'did you mean "jitterbit.api.response"'),
    ("script: $jitterbit.api.response.status_cod = 404", 'did you mean "jitterbit.api.response.status_code"'),
    # Neither a computed name nor a fallback hides a misspelling.
    ("script: Set($customer, 1); $amuont", 'did you mean "amount"'),
    ("script: Set($customer, 1); $ammount", 'did you mean "amount"'),
    ("script: Set('arg_' + $id, 1); $unheard_of", "set nowhere"),
    ("javascript: Jitterbit.SetVar($customer, 1); $amont", 'did you mean "amount"'),
    ("script: IfNull($amuont, 0)", 'did you mean "amount"'),
    ("log: '{{ amuont | default(0) }}'", 'did you mean "amount"'),
    ("for_each: {items: [], as: row, steps: [script: $row.limit]}", '"row.limit" is hidden while "row" is bound'),
    ("{log: '{{ Source }}', save: Source}", "another name"),
]
SET_SOMEWHERE = [
    "script: $tries += 1",
    "script: $later\n- set: {LATER: 1}",
    "script: Set('arg_' + $id, 1); $arg_1 + $arg_name",
    "script: Set($customer + '_total', 1); $Ada_total",
    "script: Set($customer, 1); $ada + $orders + $mount1",
    "script: RegExMatch('a', '(a)', 'found'); InitCounter('n'); $found + $n",
    "script: If(IsNull($limit), 5, $limit)",
    "log: '{% if extra is defined %}{{ extra.name }}{% endif %}{{ more[0].a | default(1) }}'",
    "{log: '{{ error.message }}', on_error: continue}",
    "script: $jitterbit.api.request.headers.host + $jitterbit.target.http.headers.etag",
    "script: $jitterbit.transformation.disable_normalization = true; $jitterbit.api.response.headers.etag = 1",
    "javascript: Jitterbit.SetVar('$a.b', 1); $c = 2\n- log: '{{ a.b }} {{ c }}'",
    "javascript: Jitterbit.SetVar('$' + $customer, 1)\n- log: '{{ ada }}'",
    "javascript: '[$a, $b] = [1, 2]; ({x: $c} = {x: 3}); for ($d of [4]) {}'\n- log: '{{ [a, b, c, d] }}'",
    "javascript: var $a = 1, $b; [1].map($x => $x).map(function ($y, $z) { return $y + $z + $b })",
    "javascript: try { typeof $maybe } catch ($e) { $e } const {$p} = {$p() {}}; `${$p}`",
    "for_each: {items: [], as: row, steps: [script: $row.name]}\n- script: $row.limit",
    "{log: a, save: Source}",
]
ASSIGNING = [
    ("{log: a, if: $amount = 5}", '5:30: error: this condition assigns a value with "="; to compare, write "=="'),
    ("{log: a, if: $amount > 0 && ($id = 1)}", '"=="'),
    ("case: [{when: $id = Length(1), steps: []}]", '"=="'),
    ("while: {condition: $id = 1, steps: []}", '"=="'),
    ("javascript: if ($amount = 5) { $id = 1 }", '"=="'),
    ("script: If($id = 1, 2)", '"=="'),
    ("script: If($status = Trim(' paid'), 2)", '"=="'),
    ("script: s = 'a'; Case(s = Source.status, 2)", '"=="'),
    ("transform: {mapping: {each: Source, as: line, where: line.qty = 0, map: line}}", '"=="'),
]
COMPARING = [
    "javascript: var found; if (found = /a/.exec($customer)) { $id = 1 }",
    "{log: a, if: $id = 1; $id == 1}",
    "script: If(n = Length($customer), n)",
    "script: If($n = Length($customer), $n)\n- script: If($n = Length($user), $n)",
    "script: If(($id = Length($customer)) > 0, 1)",
    """script: $ok = false; If($ok = RunOperation("<TAG>operation:Main</TAG>"), 1)""",
]
FOREIGN = [
    ("log: Dear $customer", "5:19: error: a template does not fill in $customer, so it stays as it is; for the value"),
    ("log: Dear $Customer, order {{ id }} is here", '"{{ Customer }}"'),
    ("""http: {url: 'https://a.test', query: {$filter: "Name eq '$customer'"}}""", '"{{ customer }}"'),
    ("file: {read: out-$id.txt}", '"{{ id }}"'),
    ("""script: '"{{ amount * 2 }}"'""", "outside quotes"),
    ("log: Dear $CUSTOMER", '"{{ CUSTOMER }}"'),
    ("log: The order is ($order.id).", '"{{ order.id }}"'),
    ("set: {b: ['no${id}']}", '"{{ id }}"'),
    ("log: It was $Source.name", '"{{ Source.name }}"'),
    ("http: https://a.test/x?id=$id", '"{{ id }}"'),
    (f"""http: {{{POST}, body: '{{"to": "$customer"}}'}}""", '"{{ customer }}"'),
    (f"""http: {{{POST}, json: {{query: 'query($id: ID) {{ a(id: $id, by: "$user") }}'}}}}""", '"{{ user }}"'),
    ("http: https://a.test/orders/[ID]", '"{{ ID }}"'),
    ("http: https://a.test/orders/{id}/lines", '"{{ id }}"'),
    ("http: https://a.test/orders/:id", '"{{ id }}"'),
    ("http: {url: 'https://a.test', query: {id: [id]}}", "is a list"),
    ("file: {read: 'order[id].csv'}", '"{{ id }}"'),
    ("log: Dear [customer], hello", '"{{ customer }}"'),
    ("log: Dear [customer{Sir}]", '"{{ customer }}"'),
    ("log: Dear {customer}", '"{{ customer }}"'),
    ("""script: 'Length("n={{ id }}")'""", "write $id outside quotes"),
    ("""script: 'Replace("Dear {{ customer | upper }}", "a", "b")'""", "write $customer outside quotes"),
    ("""{log: a, if: '$status == "{{ customer }}"'}""", "write $customer outside quotes"),
    ("""javascript: '$id = "Dear ${customer}"'""", "write $customer outside quotes"),
    ("""javascript: '$id = `Dear {{customer}}`'""", "write $customer outside quotes"),
    ("script: |\n    Length(\"select 1 from t where name = '[customer]'\")", "SQLEscape($customer)"),
    ('script: |\n    Length("delete from t where id = [id]")', "SQLEscape($id)"),
    ("script: '$id = {{ Source.id }}'", "write Source.id alone"),
    ("""transform: {mapping: {each: Source, as: line, map: '"{{ line.id }}"'}}""", "write line.id outside quotes"),
]
OWN_SYNTAX = [
    r'log: "query One(\n # the id\n $id: ID!\n) { order(id: $id) { total } }"',
    r'log: "See [the docs][id].\n\n[id]: https://a.test"',
    "log: SELECT [id], [customer] FROM [dbo].[Orders]",
    """log: "{Customer} = '{{ customer }}'" """,
    "set: {text: 'Hi {customer}', hello: '{{ text.format(customer=customer) }}'}",
    "log: It costs $5, US$amount or ${{ amount }}, says $unknown in [brackets] or {braces}",
    """log: "{{ '$customer [id]' }} {% raw %}$customer [id] {id}{% endraw %}" """,
    r"log: Write `$customer`, \$customer or $$customer",
    f"http: {{{POST}, json: {{query: 'query One($id: ID!) {{ order(id: $id) {{id}} }}'}}}}",
    f"http: {{{POST}, body: 'mutation($id: ID!) {{ drop(id: $id) }}'}}",
    f"http: {{{POST}, json: {{query: 'fragment F on User {{ posts(first: $count) {{ id }} }}'}}}}",
    f"http: {{{POST}, json: {{statement: 'MATCH (n) WHERE n.id = $id', parameters: {{id: 1}}}}}}",
    f"http: {{{POST}, json: [{{$group: {{_id: $customer, total: {{$sum: $amount}}}}}}]}}",
    f"""http: {{{POST}, body: '{{"$sum": "$amount"}}'}}""",
    "http: https://a.test/users/$count?$count=true&filter[status]=x&fields=posts{id}",
    "http: {url: 'https://a.test:80/x', query: {$order: name, fields: [id], 'page[count]': 1}}",
    "log: echo $USER; for id in 1 2; do echo $id; done; count=1; echo ${count}",
    "log: echo $CUSTOMER, =$ID$1, $id$ and $..[id]",
    "set: {command: 'serve --for $CUSTOMER', env: {CUSTOMER: '{{ customer }}'}}",
    "log: $.lines[id].amount, ^[id]+$, rows[count] and [customer](https://a.test)",
    "{log: '[error] [STATUS] it failed', on_error: continue}",
    """script: 'Replace("Dear {{ customer }}", "{{ customer }}", $customer)'""",
    """script: 'Replace("Dear {{customer}}", "{{" + "customer}}", $customer)'""",
    """set: {text: 'Dear [customer]'}\n- script: Replace($text, "[customer]", $customer)""",
    r"""javascript: '"Dear {{ customer }}".replace(/\{\{\s*(\w+)\s*\}\}/g, $customer)'""",
    "script: '{{1, 2}, {$id}}; rows = {{$id}}  // Not {{ customer }}'",
    "javascript: 'const id = 1; if (id) {{ id }}; `${id}`'",
    "script: |\n    Length(\"select [id], '$.id' from t where [status] like '[a-z]%' and a = [id]\")",
    """script: RaiseError("$customer is not [customer]")""",
]
CUT = [
    (r'file: {read: "C:\temp\new.csv"}', r"5:25: error: in double quotes, YAML reads \t as a control character"),
    (r'set: {pattern: "\bword\b"}', r"use single quotes, or write \x08"),
    ("log: Order #5 shipped", '5:14: error: YAML reads " #" as the start of a comment, so the text ends there'),
    ("log: Order # 5 shipped", "in quotes"),
    ("log: Order #{{ id }}", "in quotes"),
    ("log: Order # {{ id }}", "in quotes"),
    ("log: Posted to #general today", "in quotes"),
    ("set:\n    lines:\n    - Item #1", "in quotes"),
    ("set:\n    channel: #general", "the value is empty"),
    ("set:\n    colours:\n    - #00ff00", "the value is empty"),
]
COMMENTS = [
    r"""set: {a: 'C:\temp', b: "C:\\temp", c: "A:\tone two\n", d: "\x08word", e: "\f"}""",
    "log: Done # a comment",
    "log: Done # 5 were tried",
    "log: Done  #5 was the last",
    "log: Done #TODO say more",
    "log: 'Order #5' #quoted",
    "log: Order#5",
    "script: $id = 1 #one",
    "http: #5 tries\n    url: https://a.test/x #the list\n    method: post #create",
    "set:\n    later: #set further down\n    n: 5 #five",
]
REQUESTS = [
    ("http: {url: 'https://a.test', json: {n: 1}}", 'add "method: POST"'),
    ("http: {url: 'https://a.test', form: {}}", 'add "method: POST"'),
    (f"""http: {{{POST}, json: '{{"a": {{{{ id }}}} }}'}}""", "one JSON string"),
    (f"http: {{{POST}, json: '{{a: 1}}'}}", "one JSON string"),
    (f"http: {{{POST}, json: '[1, 2]'}}", "one JSON string"),
    (f"http: {{{POST}, json: '{{{{ order | tojson }}}}'}}", "one JSON string"),
]
RIGHT_REQUESTS = [
    "http: {url: 'https://a.test', method: GET, json: {n: 1}}",
    f"http: {{{POST}, json: '{{{{ order }}}}'}}",
    f"http: {{{POST}, json: '[urgent] text [sic]'}}",
]


@pytest.mark.parametrize(("step", "words"), [*NEVER_SET, *ASSIGNING, *FOREIGN, *CUT, *REQUESTS])
def test_a_mistake_is_one_error(workspace, step, words):
    (error,) = problems(workspace, step)
    assert ": error: " in error
    assert words in error
    with pytest.raises(engine.ProjectError):
        engine.load(workspace.project, workspace.store)


@pytest.mark.parametrize("step", [*SET_SOMEWHERE, *COMPARING, *OWN_SYNTAX, *COMMENTS, *RIGHT_REQUESTS])
def test_what_only_looks_like_one_is_none(workspace, step):
    assert problems(workspace, step) == []


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ("variables: {host: a, b: '${HOME}'}", "{env: HOME}"),
        ("variables: {host: a, b: {default: '{{ host }}/v2'}}", "put the parts together"),
        ("variables: {host: a}\nglobals: {b: ['{{ host }}/v2']}", "put the parts together"),
        ("variables:\n  b: Order #5", "the text ends there"),
        ("variables:\n  b:\n    default: Order #5", "the text ends there"),
        (r'variables: {b: "D:\reports"}', "use single quotes"),
        ("variables:\n  b: #general", "the value is empty"),
        ("globals:\n  b: #general", "the value is empty"),
    ],
)
def test_a_declared_value_is_checked_too(workspace, declared, words):
    (error,) = workspace.problems(f"{declared}\noperations: {{Main: {{steps: []}}}}")
    assert ": error: " in error
    assert words in error


@pytest.mark.parametrize("text", ["$customer", "${customer}", "[customer]", "{customer}", "/:customer"])
def test_the_advice_gives_the_value_or_the_very_text(workspace, text):
    (error,) = problems(workspace, f"set: {{a: '{text}'}}")
    value, literal = error.split('"')[1::2]
    run = workspace.run_steps(f'- set: {{a: "{value}", b: "{literal}"}}', "globals: {customer: Ada}\n")
    assert (run.globals["a"], run.globals["b"]) == ("Ada", text.removeprefix("/"))


def test_the_advice_for_a_script_gives_the_very_text(workspace):
    (error,) = problems(workspace, """script: '"{{ id }}"'""")
    run = workspace.run_steps(f"- script: '{error.partition('this very text ')[2]}'", "globals: {id: 1}\n")
    assert run.result == "{{ id }}"


@pytest.mark.parametrize("command", ["check", "run", "test", "serve"])
def test_each_command_that_starts_runs_refuses(workspace, command):
    problems(workspace, "{approval: Sure?, if: $amuont > 1000}")
    done = workspace.cli(command, workspace.project, exit=2)
    assert "project.yaml:5:31" in done.stdout + done.stderr


@pytest.mark.slow
def test_the_checks_before_a_run_import_nothing_heavy(workspace):
    problems(workspace, "log: It costs $5 [net]\n- script: Set($customer, 1); $ada")
    code = "import engine, json, sys; engine.load(*sys.argv[1:]); print(json.dumps(list(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", code, workspace.project, workspace.store_path], capture_output=True)
    assert {"networkx", "jinja2"}.isdisjoint(json.loads(done.stdout))


STORED = """
    name: stored
    globals: {amount: 5, customer: Ada}
    operations:
      Main:
        steps:
          - approval: Go on?
          - {log: never, if: $amuont > 1000}
          - {log: Dear $customer, if: $amount = 1}
          - log: Order #5 shipped
"""


def stored_run(workspace):
    """As a release that did not look for these mistakes would leave it."""
    definition = read_definition(ProjectFiles.find(workspace.write(STORED)))
    run = engine.Project(definition, workspace.store).run()
    assert run.status == "waiting"
    return run


def test_a_stored_run_goes_on_as_it_began(workspace):
    stored_run(workspace)
    workspace.cli("run", workspace.project, exit=2)
    assert workspace.json("approve", "last")["status"] == "success"
    assert workspace.messages()[-2:] == ["Dear $customer", "Order"]
    workspace.cli("test", workspace.project, "--from", "last")
    assert (workspace.project / "tests" / "main.yaml").exists()


def test_todays_files_stop_a_stored_run_only_with_a_mistake_that_is_new(workspace):
    stored_run(workspace)
    workspace.write(STORED + "          - log: Bye [customer]\n")
    refusal = workspace.cli("resume", "last", "--latest", exit=2).stderr
    assert "[customer]" in refusal
    assert "amuont" not in refusal
    workspace.write(STORED + "          - log: Bye\n", "# Each line moves down.\n")
    workspace.cli("resume", "last", "--latest", exit=3)
    workspace.cli("approve", "last")
    assert workspace.messages()[-1] == "Bye"


def test_a_template_that_gives_json_text_sends_nothing(workspace, service):
    step = "- http: {connection: Api, method: POST, path: /a, %s}"
    prelude = API + """globals: {text: '{"a": 1}'}\n"""
    run = workspace.run_steps(step % "json: '{{ text }}'", prelude)
    assert "one JSON string" in run.error["message"]
    assert not service.hits["/a"]
    workspace.run_steps(step % "json: '{{ text | fromjson }}'", prelude)
    workspace.run_steps(step % "body: '{{ text | tojson }}', headers: {Content-Type: application/json}", prelude)
    assert [json.loads(hit.text) for hit in service.hits["/a"]] == [{"a": 1}, '{"a": 1}']


@pytest.mark.parametrize(
    ("test", "errors"),
    [("name = '[customer]'", 1), ("name like '%$customer%'", 1), ("id = [id]", 1), ("[id] > 1 and a ->> '$.id'", 0)],
)
def test_sql_is_no_template(workspace, test, errors):
    step = f"""sql: {{connection: Db, query: "select 1 from t where {test}"}}"""
    found = workspace.problems(PROJECT.replace("STEP", step), "connections: {Db: {type: sql, url: 'sqlite:///a'}}\n")
    assert ["error: SQL does not fill in" in problem for problem in found] == [True] * errors


def test_a_script_on_its_own_is_refused_too():
    with pytest.raises(engine.ScriptError, match="=="):
        engine.evaluate("a = 2; If(a = 1, 3, 4)")
