"""A run is found by all that it saw or made, wherever it stands in the index, and never by a secret."""

import random
import threading

import pytest

import engine
from engine.api.store import backend_of
from engine.store.search import index, terms
from tests.fakes.providers import FakeProvider, asks, call, says
from tests.fakes.service import Reply
from tests.harness import API, SECRET

ECHO = "operations: {Main: {inputs: {text: {type: string}}, steps: [script: '1']}}"
ORDERS = """
    operations:
      Sync:
        inputs: {order: {type: string}}
        steps:
          - {name: Get, http: {connection: Api, path: /customer, query: {q: "Köln Süd/{{ order }}"}}, save: customer}
          - {name: Put, http: {connection: Api, method: POST, path: /put, json: {label: "{{ order | lower }}-label"}}}
          - {run: Greet, on_error: continue}
        result: "{{ order }}-done"
      Greet:
        steps: [{name: Word, script: 'If($order == "A-3", RaiseError(RPadChar("no", ".", 3000) + " E" + 4711))'}]
"""
AGENT = """
    connections:
      Model: {type: openai, base_url: "%s", api_key: %s}
    operations:
      Ask:
        inputs: {user: {type: string}}
        steps:
          - agent: {connection: Model, model: m, prompt: Hello, tools: [Find Contact, Forget], session: "{{ user }}"}
      Find Contact:
        inputs: {key: {type: string}}
        steps: [script: 'RPadChar("found", ".", 2000) + ToUpper(Right($key, 5)) + "-Größe"']
      Forget:
        steps: [script: '1']
"""


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(index, "_BLOCK_RUNS", 2)


def found(workspace, search=None, **filters):
    return [run["run"] for run in workspace.store.runs(search=search, **filters)]


def query(workspace, sql):
    return backend_of(workspace.store).database.query(sql)


def test_each_kind_of_data_is_found_with_its_row(workspace, service, either_store):
    note = "x" * 5000 + " ÜBERFÄLLIG Straße İstanbul ΟΔΟΣ 東京都 cafe\u0301 100%_"
    service.on("/customer", Reply({"note": note, "number": 88123}), Reply("Bo"), Reply("Al"))
    project = workspace.load(ORDERS, API)
    first, second, third = (project.run("Sync", {"order": f"A-{number}"}).id for number in (1, 2, 3))
    for text in ("überfällig", "STRASSE", "istanbul", "οδος", "東", "東京", "CAFÉ", "%_", "88123", first[:5]):
        assert found(workspace, text) == [first], text
    for text in ("a-2-label", "köln süd/a-2", "A-2-DONE"):
        assert found(workspace, text) == [second], text
    for text in ("A-4-", '" OR "', "x*", "'; --", "\0", "x" * 6000):
        assert found(workspace, text) == [], text
    with pytest.raises(engine.UsageError, match="is not UTF-8"):
        found(workspace, "K\udcf6ln")
    assert found(workspace, "e4711") == found(workspace, failures=True) == [third]
    assert found(workspace, "A-", limit=2) == [third, second]
    assert found(workspace, "A-", before=second) == [first]
    assert found(workspace, "A-", status="error") == found(workspace, "A-1", project="other") == []
    rows = {step["name"]: step["id"] for step in workspace.operations(first)[0]["steps"]}
    (hit,) = workspace.store.runs(search="überfällig")
    assert (hit["match"]["row"], hit["inputs"], hit["summary"]) == (rows["Get"], {"order": "A-1"}, "A-1-done")
    assert "ÜBERFÄLLIG Straße" in hit["match"]["text"] and len(hit["match"]["text"]) < 120
    assert [match["row"] for match in workspace.store.matches(first, "a-1-label")] == [rows["Put"]]


def test_tools_their_arguments_and_sessions(workspace, either_store):
    with FakeProvider("openai") as model:
        model.script(asks(call("find_contact", {"key": "k" * 900 + " late-abcde"})), says("Here."), says("Hi."))
        project = workspace.load(AGENT % (model.url, model.key))
        called, plain = (project.run("Ask", {"user": user}).id for user in ("ada", "adam"))
    assert found(workspace, "late-abcde") == found(workspace, "ABCDE-größe") == [called]
    assert found(workspace, tool="Find Contact") == found(workspace, tool="find_contact") == [called]
    assert (found(workspace, session="ada"), found(workspace, session="adam")) == ([called], [plain])
    assert found(workspace, tool="forget") == found(workspace, session="adam", tool="find_contact") == []
    assert found(workspace, model.key) == []
    with pytest.raises(engine.UsageError, match='did you mean "find_contact"'):
        found(workspace, tool="find_contcat")


def test_no_secret_or_token_is_found_or_listed(workspace, service, either_store):
    token = "made-up-token-77fe01c2d9"
    service.on("/in", *[Reply({"access_token": token, "echo": f"key {SECRET} end"})] * 3)
    steps = """
        - {http: {connection: Api, path: /in, query: {k: "{{ apiKey }}"}}, save: got}
        - log: "has {{ got.access_token }} and {{ apiKey }}"
        - script: RaiseError("bad " + $got.access_token + " " + $apiKey)
    """
    runs = [workspace.run_steps(steps, API).id for _ in range(3)]
    assert found(workspace, "key *** end") == runs[::-1]
    for text in (SECRET, SECRET[-6:], token, token[-8:], "key%2BZq"):
        assert found(workspace, text) == workspace.store.matches(runs[0], text) == [], text
    assert [run["summary"] for run in workspace.store.runs()] == ["bad *** ***"] * 3


def test_a_run_is_found_while_it_works_and_by_what_it_does_after_a_wait(workspace, service, either_store):
    hold = threading.Event()
    service.on("/first", Reply("early", hold=hold))
    service.on("/second", Reply("afterwards"))
    steps = "http: {connection: Api, method: POST, path: /first}, approval: Go, http: {connection: Api, path: /second}"
    execution = workspace.load(f"operations:\n  Main:\n    steps: [{steps}]", API).start()
    (thread := threading.Thread(target=execution.run)).start()
    service.wait_for("/first")
    assert found(workspace, "/first") == [execution.id]
    hold.set()
    thread.join()
    workspace.load(ECHO).run(None, {"text": "fills the block"})
    assert (found(workspace, "early"), found(workspace, "afterwards")) == ([execution.id], [])
    assert query(workspace, "SELECT COUNT(block) FROM search_texts") == [(2,)]
    workspace.store.approve(execution.id)
    assert found(workspace, "early") == found(workspace, "afterwards") == [execution.id]


def test_prune_leaves_nothing_in_the_index(workspace, either_store):
    project = workspace.load(ECHO)
    runs = [project.run(None, {"text": f"order-{number}x"}).id for number in range(5)]
    assert workspace.store.update_index() == 5
    workspace.store.prune(keep=1)
    assert found(workspace, "order-") == runs[-1:]
    assert query(workspace, "SELECT COUNT(*) FROM search_texts") == [(1,)]
    database = backend_of(workspace.store).database
    assert [bool(database.terms.blocks_with([term], [term], 99, 9)) for term in ("er-1x", "er-3x", "er-4x")] == [
        False,
        False,
        True,
    ]
    workspace.store.prune(keep=0)
    later = project.run(None, {"text": "later"}).id
    assert (found(workspace, "order-"), found(workspace, "later")) == ([], [later])


@pytest.mark.slow
@pytest.mark.parametrize("most_terms", [400_000, 20])
def test_the_index_gives_what_reading_every_run_would(workspace, monkeypatch, most_terms):
    monkeypatch.setattr(terms, "_MOST_TERMS", most_terms)
    chance, project = random.Random(1), workspace.load(ECHO)
    texts = ["".join(chance.choices("ÄäЖжΩ語 ,\"'*^()\t", k=70)) for _ in range(15)]
    runs = {project.run(None, {"text": text}).id: text.lower() for text in texts}
    for _ in range(150):
        at = chance.randrange(60)
        wanted = chance.choice(texts)[at : at + chance.choice([1, 2, 3, 4, 5, 6, 9, 60])].swapcase()
        if any(map(str.isalpha, wanted)):
            assert found(workspace, wanted) == [run for run in reversed(runs) if wanted.lower() in runs[run]], wanted
