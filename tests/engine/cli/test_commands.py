import json

import jsonschema_rs
import pytest

from engine.project.schema import project_schema
from engine.project.source.yaml_nodes import plain
from engine.project.source.yaml_reader import read_yaml
from tests.fakes.service import Reply
from tests.harness import API, ROOT, SECRET

TYPED = """
    variables: {rate: 1.5, zip: "01234"}
    globals: {dry: false, tags: []}
    operations:
      Main:
        inputs: {count: {type: integer}, code: {type: string, default: "007"}}
        steps: [script: "{$count, $code, $rate, $zip, $dry, $tags}"]
"""


@pytest.mark.slow
def test_values_are_converted_to_their_declared_types(workspace):
    values = ["COUNT=4", "code=010", "rate=2", "zip=00501", "dry=True", 'tags=["a=b"]']
    done = workspace.cli(
        "run", workspace.write(TYPED), "Main", *(part for value in values for part in ("--set", value))
    )
    assert (json.loads(done.stdout), done.stderr) == ([4, "010", 2, "00501", True, ["a=b"]], "")


@pytest.mark.slow
def test_values_come_from_a_file_or_stdin_and_set_wins(workspace):
    project = workspace.write(TYPED, files={"in.yaml": "count: 1\ncode: 0042"})
    assert workspace.json("run", project, "--input", project / "in.yaml", "--set", "count=2")["result"][:2] == [
        2,
        "0042",
    ]
    assert workspace.json("run", project, "--input", "-", input='\ufeff{"count": 3}')["result"][0] == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run project", "project.yaml:4:3) are wrong: count: a value is required"),
        ("run project --set count=many", '"many" is not of type "integer"'),
        ("run project --set cuont=1", 'did you mean "count"'),
        ("run project --set count=1 --set dry=perhaps", "true or false"),
        ("run project --set count", "name=value"),
        ("run project count=1", "--set count="),
        ("run project Mian", 'did you mean "Main"'),
        ("run project --input project/bad.json", "bad.json:2:1"),
        ("run project --input none.json", "does not exist"),
        ("run project --jsn", "--json"),
        ("run projct", 'did you mean "project"'),
        ("check .", "studiolo init"),
        ("rnu", 'did you mean "run"'),
        ("logs last", "no run yet"),
        ("logs --status broken", "interrupted"),
        ("init project", "exists already"),
        ("eval 1+", "<script>:1:3"),
    ],
)
def test_bad_usage_says_how_to_fix_it_and_runs_nothing(workspace, arguments, words):
    workspace.write(TYPED, files={"bad.json": '{"count": 1,\n}'})
    assert words in workspace.cli(*arguments.split(), exit=2).stderr
    assert workspace.store.runs() == []


@pytest.mark.slow
def test_problems_have_paths_that_open_from_here(workspace):
    workspace.write("operations:\n  A: {steps: [run: B]}")
    assert workspace.cli("check", "project", exit=2).stderr.startswith("project/project.yaml:2:20: error: ")
    (problem,) = workspace.json("check", "project", exit=2)["problems"]
    assert [problem[key] for key in ("severity", "file", "line", "column")] == ["error", "project.yaml", 2, 20]


@pytest.mark.slow
def test_warnings_fail_only_a_strict_check(workspace):
    workspace.write("operations: {A: {steps: []}, B: {steps: []}}")
    assert workspace.cli("check", "project").stdout == "0 errors, 1 warning.\n"
    workspace.cli("check", "project", "--strict", exit=2)


@pytest.mark.slow
def test_the_log_shows_the_failing_step_and_with_full_each_exchange(workspace, service):
    service.on("/b", Reply(f"no \x1b[2J{SECRET}", 502))
    text = """
        operations:
          Main: {steps: [log: starting, run: Child]}
          Child:
            steps:
              - http: {connection: Api, method: POST, path: /a, json: {n: 1}}
              - {name: second call, http: {connection: Api, path: /b}}
    """
    failed = workspace.cli("run", workspace.write(text, API), "Main", exit=1)
    assert failed.stderr.startswith("project/project.yaml:11: error: GET ")
    short, full = (workspace.cli("logs", "last", *flags).stdout for flags in ((), ("--full",)))
    assert "step second call  error" in short
    assert short.count("answered 502: no \\x1b[2J***") == 1
    assert ('request body: {"n":1}' in short, 'request body: {"n":1}' in full) == (False, True)
    assert 'response body: {"ok":true}' in full
    assert "Main  error" in workspace.cli("logs", "--text", "STARTING").stdout.replace("       ", "  ")


@pytest.mark.slow
def test_follow_prints_a_run_until_it_ends(workspace, service):
    service.on("/a", Reply(delay=2))
    workspace.start(
        "run", workspace.write("operations: {A: {steps: [http: {connection: Api, path: /a}, log: late]}}", API)
    )
    service.wait_for("/a")
    lines = workspace.cli("logs", "last", "--follow").stdout.splitlines()
    assert "A: late" in lines
    assert "success" in lines[-1]


def test_eval(workspace):
    assert workspace.json("eval", "$a = 1; {$a + 1}") == {"result": [2], "globals": {"a": 1}}
    assert workspace.cli("eval", "-2 + 1").stdout == "-1\n"
    assert "<script>:1:3" in workspace.cli("eval", "1 / 0", exit=1).stderr


@pytest.mark.slow
def test_names_stay_text_in_a_drawing(workspace):
    workspace.write("operations: {'A \"<b>\"': {steps: [], on_success: end}, end: {steps: []}}")
    assert workspace.cli("graph", "project").stdout.splitlines()[1:] == [
        '    n0["A #34;#60;b#62;#34;"]',
        '    n1["end"]',
        "    n0 -->|on_success| n1",
    ]
    assert r'n0 [label="A \"<b>\"", shape=box];' in workspace.cli("graph", "project", "--format", "dot").stdout


@pytest.mark.slow
def test_init_writes_a_project_that_checks_runs_and_tests(workspace):
    (workspace.folder / "new").mkdir()
    (workspace.folder / "new" / ".gitignore").write_text("mine")
    workspace.cli("init", "new")
    workspace.cli("check", "new", "--strict")
    workspace.cli("test", "new")
    assert workspace.cli("run", "new", "--set", "name=Ada").stdout == "Hello, Ada!\n"
    assert (workspace.folder / "new" / ".gitignore").read_text() == "mine\n.env\n"


def test_the_schema_accepts_the_examples_and_refuses_mistakes():
    validator = jsonschema_rs.validator_for(project_schema())
    for file in ROOT.glob("projects/*/project.yaml"):
        assert [error.message for error in validator.iter_errors(plain(read_yaml("", file.read_text("utf-8"))))] == []
    for step in (
        {"htp": {}},
        {"http": {"methd": "GET"}},
        {"log": "a", "run": "b"},
        {"while": {"condition": "1", "steps": [{}]}},
    ):
        assert not validator.is_valid({"operations": {"A": {"steps": [step]}}})


@pytest.mark.slow
def test_a_run_imports_only_what_it_needs(workspace):
    imported = workspace.cli(
        "run", workspace.write(TYPED), "--set", "count=1", env={"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imported.splitlines()}
    assert "pydantic" in loaded
    assert not loaded & {
        "networkx",
        "jinja2",
        "httpx",
        "rich",
        "sqlalchemy",
        "starlette",
        "temporalio",
        "psycopg",
        "mcp",
    }
