"""Looking into a run needs no secret that it only passed on, shows none, and never shows a stand-in's wrong value."""

import json

import pytest

from engine import UsageError
from tests.fakes.service import Reply
from tests.harness import API, SECRET

TOKEN = "tok-9f8e7d6c5b4a39281706"
COMPUTING = [
    "- script: $x = SHA256($apiKey); 1",
    "- script: $x = Left($apiKey, 5); 1",
    "- script: $x = Length($apiKey); 1",
    "- script: k = $apiKey; $x = Mid(k, 0, 1); 1",
    "- script: $copy = $apiKey\n- script: $x = Right($copy, 3); 1",
    """- script: 'd = Dict(); d["k"] = "a" + $apiKey; $d = d; 1'\n- script: '$x = Left($d["k"], 4); 1'""",
    """- script: '$x = Left(Get("api" + "Key"), 4); 1'""",
    """- script: '$x = ""; RegExMatch($apiKey, "(.{4}).*", "x"); 1'""",
    "- script: $part = Left($apiKey, 4); 1\n- script: $x = $part + $part; 1",
    "- script: Left($apiKey, 4)\n  save: x",
    "- set: {x: '{{ apiKey[:4] }}'}",
    "- set: {x: '{{ apiKey[0] }}'}",
    "- set: {x: '{{ apiKey | length }}'}",
    "- for_each: {items: ['{{ apiKey }}'], steps: [script: '$x = Left($item, 4); 1']}",
    "- http: {connection: Api, path: /echo}\n- script: $x = Left(Source.key, 4); 1",
    "- {http: {connection: Api, path: /echo}, save: got}\n- script: $x = Left($got.key, 4); 1",
    "- javascript: $x = $apiKey.slice(0, 4)",
]


def without_secret(workspace, monkeypatch, **options):
    with monkeypatch.context() as patch:
        patch.delenv("SERVICE_KEY")
        return workspace.store.inspect("last", **options)


@pytest.fixture(autouse=True)
def echo(service):
    service.on("/echo", Reply({"key": SECRET, "name": "ada"}))
    service.on("/login", Reply({"access_token": TOKEN, "name": "ada"}))


def test_a_secret_that_is_only_passed_on_is_not_needed(workspace, monkeypatch, either_store):
    steps = """
    - script: '$copy = $apiKey; $header = "Bearer " + $apiKey; $isSet = $apiKey != ""'
    - set: {data: {key: "{{ apiKey }}", n: 1}, joined: "{{ 'k=' ~ apiKey }}"}
    - http: {connection: Api, path: /echo, headers: {Authorization: "{{ header }}"}, query: {key: "{{ copy }}"}}
      save: got
    - script: '$name = ToUpper($got.name); $size = Length($data); $more = $data["n"] + 1'
    - javascript: $js = "Bearer " + $apiKey
    """
    assert workspace.run_steps(steps, API).status == "success"
    shown = without_secret(workspace, monkeypatch)["globals"]
    expected = {"copy": "***", "header": "Bearer ***", "isSet": True, "data": {"key": "***", "n": 1}, "joined": "k=***"}
    expected |= {"got": {"key": "***", "name": "ada"}, "name": "ADA", "size": 2, "more": 2, "js": "Bearer ***"}
    assert {name: shown[name] for name in expected} == expected


def test_credentials_in_the_project_are_not_needed_once_it_is_gone(workspace, service):
    prelude = f"""
variables:
  hook: {{default: "{service.url}/hook/T0123456789", secret: true}}
  login: {{default: {{password: hunter2-hunter2}}}}
connections:
  Api:
    type: http
    base_url: "{service.url}"
    headers: {{X-Api-Key: written-key-0123, X-Password: "{{{{ login.password }}}}"}}
"""
    steps = "- http: {connection: Api, path: /a}\n- http: {url: '{{ hook }}', method: POST}\n- script: $n = 1"
    assert workspace.run_steps(steps, prelude).status == "success"
    (workspace.project / "project.yaml").unlink()
    shown = workspace.store.inspect("last")["globals"]
    assert (shown["n"], shown["hook"], shown["login"]) == (1, "***", "***")


def test_a_header_that_a_connection_computes_names_its_secret(workspace, monkeypatch):
    prelude = API.replace('}}"}', '}}", headers: {X-Size: "{{ apiKey | length }}"}}')
    workspace.run_steps("- http: {connection: Api, path: /a}\n- script: $n = 18", prelude)
    with pytest.raises(UsageError, match='cannot be replayed without the secret "apiKey", which'):
        without_secret(workspace, monkeypatch)
    assert workspace.store.inspect("last")["globals"]["n"] == 18


@pytest.mark.slow
@pytest.mark.parametrize("steps", COMPUTING)
def test_a_secret_that_was_computed_with_is_named_and_its_result_masked(workspace, monkeypatch, steps):
    run = workspace.run_steps(f"{steps}\n- script: $after = 77", API)
    assert run.status == "success", run.error
    with pytest.raises(UsageError, match=r'computed with the secret "apiKey".*environment variable SERVICE_KEY'):
        without_secret(workspace, monkeypatch)
    shown = without_secret(workspace, monkeypatch, secrets={"apiKey": SECRET})["globals"]
    assert (shown["x"], shown["after"]) == ("***", 77)
    assert workspace.store.inspect("last", script="$x + $x")["result"] == "******"
    assert workspace.store.inspect("last", watch="x")["changes"][-1]["value"] == "***"


def test_only_what_comes_of_the_secret_is_masked(workspace):
    steps = """
    - script: '$d = Dict(); $d["sig"] = MD5($apiKey); $d["n"] = "one"; $count = 18; 1'
    - http: {connection: Api, path: /login, headers: {X-Signature: "{{ d.sig }}"}}
    - transform: {mapping: {part: 'Left($apiKey, 2)', name: Source.name}}
    - for_each:
        items: "{{ [apiKey[0], apiKey[1]] }}"
        steps: [{script: '$last = $item; 1', name: Inner}]
    """
    run = workspace.run_steps(steps, API)
    assert run.status == "success", run.error
    inner = next(step["id"] for step in workspace.operations()[0]["steps"] if step["name"] == "Inner")
    answer = workspace.store.inspect("last", inner)
    assert (answer["globals"]["d"], answer["globals"]["count"]) == ({"sig": "***", "n": "one"}, 18)
    assert (answer["item"], answer["globals"]["item"], answer["changed"]) == ("***", "***", {"last": "***"})
    assert answer["source"] == {"part": "***", "name": "ada"}


def test_a_comparison_takes_the_path_that_the_run_took(workspace, monkeypatch):
    steps = (
        """- {script: '$n = 1', name: Before}\n- script: 'If(Index($apiKey, "up/") > 0, $way = "a", $way = "b"); 1'"""
    )
    workspace.run_steps(steps, API)
    with pytest.raises(UsageError, match='computed with the secret "apiKey"'):
        without_secret(workspace, monkeypatch)
    assert workspace.store.inspect("last")["globals"]["way"] == "a"
    before, computing = (step["id"] for step in workspace.operations()[0]["steps"])
    assert without_secret(workspace, monkeypatch, row=before)["changed"] == {"n": 1}
    answer = without_secret(workspace, monkeypatch, row=computing)
    assert (answer["globals"]["n"], answer["changed"]) == (1, {})
    assert "What this step changed is not shown" in answer["notes"][0]


@pytest.mark.parametrize(
    "step",
    [
        """{if: 'Left($apiKey, 4) == "made"', script: $n = 1}""",
        """{if: 'Left($apiKey, 4) != "made"', script: $n = 1}""",
        "script: $n = Length($apiKey)",
        "http: {connection: Api, path: '/{{ apiKey | length }}'}",
    ],
)
def test_a_secret_that_has_changed_since_is_noticed(workspace, monkeypatch, step):
    workspace.run_steps(f"- {step}\n- script: $m = 1", API)
    monkeypatch.setenv("SERVICE_KEY", "another-key-0123456789")
    with pytest.raises(UsageError, match='the secret "apiKey" may have changed; give the old value with --set'):
        workspace.store.inspect("last")


def test_a_changed_secret_that_was_only_passed_on_does_no_harm(workspace, monkeypatch):
    workspace.run_steps("- {http: {connection: Api, path: /echo}, save: got}", API)
    monkeypatch.setenv("SERVICE_KEY", "another-key-0123456789")
    assert workspace.store.inspect("last")["globals"]["got"] == {"key": "***", "name": "ada"}


def test_tokens_and_their_parts_are_masked(workspace, monkeypatch):
    steps = """
    - {http: {connection: Api, path: /login}, save: login}
    - script: '$part = Left($login.access_token, 6); $name = ToUpper($login.name); 1'
    """
    workspace.run_steps(steps, API)
    answer = without_secret(workspace, monkeypatch)
    assert (answer["globals"]["part"], answer["globals"]["name"]) == ("***", "ADA")
    assert answer["source"] == answer["globals"]["login"] == {"access_token": "***", "name": "ada"}
    assert TOKEN[:6] not in json.dumps(answer)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "result"),
    [
        ("Left($copy, 12)", "***"),
        ("ToUpper($apiKey)", "***"),
        ("Mid($copy, 1, 1)", "*"),
        ("Length($apiKey)", 3),
        (f'$apiKey == "{SECRET}"', False),
        ("Right($text, 5)", " ***."),
        ("Length($login.access_token)", 3),
        ("Left(Source.key, 4)", "***"),
        ('Left(Get("api" + "Key"), 4)', "***"),
        ("Right($jitterbit.operation.last_error, 4)", " ***"),
    ],
)
@pytest.mark.parametrize("first", ["1", "$hash = MD5($apiKey)"])
def test_in_a_script_a_secret_reads_as_its_mask(workspace, first, script, result):
    steps = f"""
    - script: '{first}; $copy = $apiKey; $text = "Use " + $apiKey + "."; Eval(RaiseError("bad " + $copy), 0)'
    - {{http: {{connection: Api, path: /login}}, save: login}}
    - http: {{connection: Api, path: /echo}}
    - approval: Go on?
    """
    workspace.run_steps(steps, API)
    assert workspace.store.inspect("last", script=script)["result"] == result


def approved_later(workspace, monkeypatch, steps, *, has_secret):
    """A run that begins without the secret."""
    with monkeypatch.context() as patch:
        patch.delenv("SERVICE_KEY")
        run = workspace.run_steps(f"- approval: Sure?\n{steps}", API)
        if has_secret:
            patch.setenv("SERVICE_KEY", SECRET)
        assert workspace.store.approve(run.id).status == "success"


READ = """- script: '$x = Eval($apiKey, "none"); 1'\n"""
LOGGED = """- log: 'Perhaps the variable "apiKey" has no value'\n"""


@pytest.mark.parametrize("steps", [READ, LOGGED + READ])
@pytest.mark.parametrize(("has_secret", "shown"), [(True, "***"), (False, "none")])
def test_a_secret_is_there_if_a_later_owner_had_it(workspace, monkeypatch, either_store, steps, has_secret, shown):
    approved_later(workspace, monkeypatch, steps, has_secret=has_secret)
    assert without_secret(workspace, monkeypatch)["globals"]["x"] == shown


def test_a_fork_has_the_secret_that_its_parent_got_later(workspace, monkeypatch):
    approved_later(workspace, monkeypatch, f"{READ}- log: Done", has_secret=True)
    last_step = workspace.store.log("last")["operations"][0]["steps"][-1]["id"]
    assert workspace.store.fork("last", last_step).status == "success"
    assert without_secret(workspace, monkeypatch)["globals"]["x"] == "***"


def test_each_owner_adds_its_secrets_and_the_next_needs_none_of_them(workspace, monkeypatch, either_store):
    head = "variables: {a: {env: A, secret: true}, b: {env: B, secret: true}}\nglobals: {given: ''}\n"
    steps = "- approval: One?\n- approval: Two?\n- approval: Three?"
    run = workspace.run_steps(steps, head, given="secret-of-a")
    for name in "AB":
        with monkeypatch.context() as patch:
            patch.setenv(name, f"secret-of-{name.lower()}")
            assert workspace.store.approve(run.id).status == "waiting"
    assert workspace.store.inspect(run.id, script="{$a, $b}")["result"] == ["***", "***"]
    assert workspace.store.reject(run.id).error["kind"] == "rejected"
