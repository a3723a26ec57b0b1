import pytest

import engine

MAIN = "operations:\n  Main:\n    steps:\n"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("", "1:1", "no operations"),
        ("- a", "1:1", 'the key "operations"'),
        ("operation:\n  A: {steps: []}", "1:1", 'did you mean "operations"'),
        ("format: 2\noperations: {A: {steps: []}}", "1:9", "upgrade"),
        ("operations: [A]", "1:13", "should be a mapping"),
        ("operations:\n  A:", "2:3", "should be a mapping"),
        ("operations:\n  A: {description: x}", "2:3", 'needs the key "steps"'),
        ("operations:\n  A: {step: []}", "2:7", 'did you mean "steps"'),
        ("operations:\n  A: {steps: {log: x}}", "2:14", "list of steps"),
        ("operations:\n  A: {steps: [], timeout: soon}", "2:27", "seconds"),
        ("operations:\n  A: {steps: [], on_success: a}", "2:30", 'did you mean "A"'),
        ("operations:\n  A: {steps: [], approval: maybe}", "2:28", "true, false"),
        ("operations:\n  A: {steps: [], inputs: {n: integer}}", "2:30", "{type: integer}"),
        ("operations:\n  A: {steps: [], inputs: {n: {type: int}}}", "2:30", '"integer"'),
        ("operations:\n  A: {steps: [], inputs: {n: {defualt: 1}}}", "2:31", '"default"'),
        ("operations:\n  A: {steps: [], inputs: {n: {type: string, default: 1}}}", "2:54", "quotes"),
        ("operations:\n  A: {steps: [], inputs: {n: {minimum: x}}}", "2:40", "JSON Schema"),
        ("operations:\n  A: {steps: [], inputs: {n: {$ref: 'file:///nowhere.json'}}}", "2:30", "JSON Schema"),
        (MAIN + "      - hello", "4:9", "a step should be"),
        (MAIN + "      - name: x", "4:9", "no kind"),
        (MAIN + "      - teleport: x", "4:9", "unknown step kind"),
        (MAIN + "      - acme.send: x", "4:9", "install the package"),
        (MAIN + "      - htp: {url: 'https://example.test'}", "4:9", '"http"'),
        (MAIN + "      - log: a\n        script: '1'", "5:9", "one kind"),
        (MAIN + "      - log: a\n        colour: red", "5:9", "indent"),
        (MAIN + "      - {log: Hello, world}", "4:22", "quotes"),
        (MAIN + "      - log:", "4:13", "should be text"),
        (MAIN + "      - {log: a, save: $x}", "4:24", 'write "x"'),
        (MAIN + "      - {log: a, if: '{{ x }}'}", "4:22", "not a template"),
        (MAIN + "      - {log: a, retry: {attempts: 0}}", "4:36", "greater than or equal to 1"),
        (MAIN + "      - {log: a, on_error: ignore}", "4:28", '"continue"'),
        (MAIN + "      - log: '{{ a | uper }}'", "4:15", 'did you mean "upper"'),
        (MAIN + "      - log: '{{ $a }}'", "4:15", 'no "$"'),
        (MAIN + "      - log: |\n          one\n          {{ a +", "6:11", "invalid template"),
        (MAIN + "      - log: '{{ [1] | random }}'", "4:15", "unknown filter"),
        (MAIN + "      - script: {1, 2}", "4:17", "quotes"),
        (MAIN + "      - script: {file: nope.jb}", "4:24", "does not exist"),
        (MAIN + "      - script: {name: Nope}", "4:24", "unknown script"),
        (MAIN + "      - javascript: |\n          var a;\n          a = ;", "6:", "error"),
        (MAIN + "      - run: {operation: Main, with: {n: 1}}", "4:39", 'no input "n"'),
        (MAIN + "      - case: [{steps: []}, {when: 'true', steps: []}]", "4:9", "must be the last"),
        (MAIN + "      - case: []", "4:15", "empty"),
        (MAIN + "      - for_each: {items: abc, steps: []}", "4:27", "a list"),
        (MAIN + "      - http: {connection: Api}", "4:28", 'under "connections"'),
        (MAIN + "      - http: {path: /x}", "4:15", '"connection"'),
        (MAIN + "      - http: {url: 'https://example.test', method: FETCH}", "4:53", "POST"),
        (MAIN + "      - http: {url: example.test}", "4:21", "https://"),
        ("limits: {loop_pases: 5}\n" + MAIN + "      - log: a", "1:10", '"loop_passes"'),
        ("limits: {call_depth: 0}\n" + MAIN + "      - log: a", "1:22", "greater than 0"),
        ("variables: {a: {evn: A}}\n" + MAIN + "      - log: a", "1:17", '"env"'),
        ("variables: {a: {colour: red}}\n" + MAIN + "      - log: a", "1:17", 'under "default"'),
        ("variables: {a: 1}\nglobals: {A: 2}\n" + MAIN + "      - log: a", "2:11", "letter case"),
        ("connections: {A: {type: htp}}\n" + MAIN + "      - log: a", "1:15", '"http"'),
        ("connections: {A: {type: http}}\n" + MAIN + "      - log: a", "1:25", '"base_url"'),
        (
            "connections: {A: {type: http, base_url: '{{x}}', auth: {}}}\n" + MAIN + "      - log: a",
            "1:56",
            "one of: bearer",
        ),
        ("connections: {A: {type: http, base_url: a.test}}\n" + MAIN + "      - log: a", "1:41", '"https://a.test"'),
        (MAIN + "      - http: {url: 'https://a.test', auth: {bearer: x}}", "4:39", "belong to a connection"),
        (MAIN + "      - http: {url: 'https://a.test', timeout: 5}", "4:39", 'level with "http"'),
        (MAIN + "      - run: {operation: Main, save: x}", "4:32", 'level with "run"'),
        (MAIN + "      - log: a\n        if:", "5:", '"if" is empty'),
        (MAIN + "      - {log: a, if: ' '}", "4:22", '"if" is empty'),
        (MAIN + "      - {log: a, if: '// later'}", "4:22", '"if" is empty'),
        (MAIN + "      - case: [{when: , steps: []}]", "4:", '"when" is empty'),
        (MAIN + "      - while: {condition: , steps: []}", "4:", '"condition" is empty'),
        (MAIN + "      - for_each: {items: $list, steps: []}", "4:27", 'write "{{ list }}"'),
        (MAIN + "      - for_each: {items: a.rows, steps: []}", "4:27", 'write "{{ a.rows }}"'),
        (MAIN + "      - for_each: {items: [], concurrency: $n, steps: []}", "4:44", 'write "{{ n }}"'),
        (MAIN + '      - script: $a = "item #1"', "4:22", 'YAML reads " #"'),
        (MAIN + '      - script: $a = 1;\n          $b = "item #1"', "5:16", 'YAML reads " #"'),
        (MAIN + "      - javascript: $a = 'item #1'", "4:", 'YAML reads " #"'),
        (MAIN + "      - log: '{% autoescape true %}{% endautoescape %}'", "4:15", "filter escape"),
        ("operations:\n  '': {steps: []}", "2:3", "empty name"),
        ("operations:\n  A: {steps: [], inputs: {n: {required: no}}}", "2:41", 'true or false, not "no"'),
        ("operations:\n  A: {steps: [], inputs: {n: {optional: true}}}", "2:31", '"required: false"'),
        ("operations:\n  A: {steps: [], inputs: {n: {type: [float, null]}}}", "2:30", '"number"'),
        (MAIN + "      - {if: $a, steps: [log: a]}", "4:18", "case: [{when"),
        (MAIN + "      - return: 1", "4:9", '"result"'),
        (MAIN + "      - {log: a, when: $a}", "4:18", 'is "if"'),
        (MAIN + "      - {log: a, retry: true}", "4:25", '"retry: 3"'),
        (MAIN + "      - case: [{if: $a, steps: []}]", "4:17", 'is "when"'),
        (MAIN + "      - run: {operation: Main, inputs: {}}", "4:32", '"with"'),
        (MAIN + "      - log: '{{ a && b }}'", "4:15", '"and"'),
        (MAIN + "      - log: '{{ a || b }}'", "4:15", '"or"'),
        (MAIN + "      - log: '{{ len(a) }}'", "4:15", '"value | length"'),
        (MAIN + "      - script: |\n          x = 1\n          y = 2", "6:11", 'line before with ";"'),
        (MAIN + "      - script: console.log(1)", "4:28", "WriteToOperationLog"),
        (MAIN + "      - javascript: return 1", "4:21", "SetScriptResult"),
        (MAIN + "      - log: a\n    retry: 3", "5:5", "option of a step"),
        (MAIN + "      - log: a\n  on_failure: Main", "5:3", "indent it"),
        ("operations:\n  A: [log: a]", "2:3", 'under the key "steps"'),
        ("operations:\n  A: {steps: [], inputs: [a]}", "2:26", "{type: string}"),
        ("steps: [log: a]", "1:1", "belongs to an operation"),
        ("variables: {a: {env: '${KEY}'}}\n" + MAIN + "      - log: a", "1:22", 'write "KEY"'),
        ("scripts: {A: {}}\n" + MAIN + "      - log: a", "1:11", '"file" and "source"'),
    ],
)
def test_one_mistake_gives_one_error_with_its_place_and_fix(workspace, text, place, words):
    (error,) = [problem for problem in workspace.problems(text) if ": error: " in problem]
    assert error.startswith(f"project.yaml:{place}"), error
    assert words in error


def test_empty_inputs_are_none(workspace):
    text = "operations:\n  A:\n    inputs:\n    steps: [run: {operation: B, with: }]\n  B: {steps: [script: 1]}"
    assert workspace.run(text).result == 1


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ("{type: [integer, null]}", None),
        ("{anyOf: [type: integer, type: null]}", None),
        ("{properties: {default: {type: [string, null]}}}", {"default": None}),
        ("{const: {type: [null]}}", {"type": [None]}),
    ],
)
def test_null_is_a_type_without_quotes(workspace, schema, value):
    run = workspace.run(f"operations: {{A: {{inputs: {{n: {schema}}}, steps: [script: $n]}}}}", n=value)
    assert (run.status, run.result) == ("success", value)


def test_all_errors_come_in_one_pass_from_every_file(workspace):
    files = {"a.jb": "x = 1;\n  Lenght(x)", "operations/more.yaml": "Other: {steps: [run: Mian], timout: 3}"}
    text = MAIN + "      - script: {file: a.jb}\n      - {log: a, sav: b}\n      - run: Other"
    places = [problem.partition(": ")[0] for problem in workspace.problems(text, files=files)]
    assert places == ["a.jb:2:3", "operations/more.yaml:1:22", "operations/more.yaml:1:29", "project.yaml:5:18"]
    with pytest.raises(engine.ProjectError) as caught:
        engine.load(workspace.project)
    assert len(caught.value.problems) == 4


def test_an_operation_is_declared_once(workspace):
    (error,) = workspace.problems("operations: {A: {steps: []}}", files={"operations/a.yaml": "A: {steps: []}"})
    assert "already at project.yaml:1:14" in error


def test_a_broken_operations_file_does_not_make_its_names_unknown(workspace):
    (error,) = workspace.problems("operations: {A: {steps: [run: B]}}", files={"operations/b.yml": "B: [}"})
    assert error.startswith("operations/b.yml:1")


def test_a_file_as_windows_saves_it(workspace):
    text = "\ufeffoperations:\r\n  Main:\r\n    steps:\r\n      - script: {file: scripts\\a.jb}\r\n"
    assert workspace.run(text, files={"scripts/a.jb": '\ufeff"é\r\nb"\r\n'.encode()}).result == "é\nb"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name: é".encode("utf-16"), "UTF-8"),
        ("a: 1\nname: é".encode("cp1252"), "line 2"),
        ("name: a".encode("utf-16-le"), "UTF-8"),
        pytest.param(b"#" * (9 << 20), "8 MiB", id="large"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(workspace, content, words):
    (error,) = workspace.problems("", files={"project.yaml": content})
    assert words in error


def test_errors_and_warnings_come_together_in_the_order_of_the_file(workspace):
    problems = workspace.problems("""
        globals: {total: 0, tools_messages: ""}
        scripts: {Unused: {source: "1"}}
        operations:
          Main:
            steps:
              - script: RunOperation("<TAG>operation:Child</TAG>"); $tool_messages
              - log: "{{ nobody.name }} {{ optional | default('') }}"
              - for_each: {items: [1], concurrency: 2, steps: [script: $total += $item; $own = 1; $own]}
              - run: Child
          Child: {inputs: {id: {type: string}}, steps: []}
          Orphan: {steps: []}
          Started By Hand: {entry: true, steps: []}
    """)
    expected = [
        'script "Unused"',
        'did you mean "tools_messages"',
        '"nobody.name"',
        'input "id"',
        '"Orphan"',
    ]
    assert len(problems) == len(expected), problems
    for problem, words in zip(problems, expected, strict=True):
        assert (": error: " if "set nowhere" in problem else ": warning: ") in problem
        assert words in problem


def test_the_graph_has_every_kind_of_edge(workspace):
    project = workspace.load("""
        scripts: {Helper: {source: 'RunOperation("<TAG>operation:C</TAG>")'}}
        operations:
          A:
            steps: [case: [steps: [run: B]], script: RunScript("<TAG>script:Helper</TAG>"), run: B]
            on_success: B
            on_failure: C
          B: {steps: []}
          C: {steps: []}
    """)
    edges = [(edge["from"], edge["to"], edge["kind"]) for edge in project.graph()["edges"]]
    assert sorted(edges) == [
        ("A", "B", "call"),
        ("A", "B", "on_success"),
        ("A", "C", "on_failure"),
        ("A", "Helper", "call"),
        ("Helper", "C", "call"),
    ]


VARIABLES = """
    variables:
      plain: hello
      port: {env: T_PORT, default: 80}
      word: {env: T_WORD, default: none}
      text: {file: text.txt}
      unset: {env: T_UNSET}
    operations:
      Main: {steps: [script: "{$plain, $port, $word, $text}"]}
      Unset: {steps: [log: "{{ unset }}"]}
"""


def test_variables_come_from_the_environment_then_dotenv_then_defaults(workspace, monkeypatch):
    monkeypatch.setenv("T_WORD", "real")
    files = {"text.txt": "a\n", ".env": '\ufeff# note\r\nexport T_PORT = "8080"\r\nT_WORD=file\r\n'}
    project = workspace.load(VARIABLES, files=files)
    assert project.run().result == ["hello", 8080, "real", "a\n"]
    assert "T_UNSET" in project.run("Unset").error["message"]


@pytest.mark.parametrize(
    ("dotenv", "place", "words"),
    [
        ("T_PORT=many", "project.yaml:3", "a number"),
        ("A=1\n\nT_WORD hunter2", ".env:3", "NAME=value"),
        ('A="hunter2', ".env:1", "quote"),
    ],
)
def test_a_wrong_dotenv_is_named_and_never_quoted(workspace, dotenv, place, words):
    (error,) = workspace.problems(VARIABLES, files={"text.txt": "", ".env": dotenv})
    assert error.startswith(place)
    assert words in error
    assert "hunter2" not in error


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Find Contact", "find_contact"),
        ("getHTTPStatus", "get_http_status"),
        ("Größe prüfen", "grosse_prufen"),
        ("2FA", "tool_2_fa"),
    ],
)
def test_tool_names(name, expected):
    assert engine.tool_name(name) == expected
