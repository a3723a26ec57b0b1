"""A log is shown one request at a time, whatever the order of its deltas, and says where it is damaged."""

import io
from contextlib import redirect_stdout
from random import Random

import pytest

from engine.api.log_json import json_pieces
from engine.api.store import backend_of
from engine.cli.commands.logs import logs
from engine.data.values import to_json
from engine.errors import StoreError
from engine.store.delta import difference
from engine.store.tables import runs
from engine.store.tables.requests import StoredRequests
from tests.engine.server.serving import ADMIN, serving
from tests.fakes.service import Reply
from tests.harness import API, SECRET
from tests.peak import peak_of

TOKEN = "made-up-Tok3n-0123456789"
GROWING = """
    operations:
      Main:
        inputs: {rounds: {type: integer}, size: {type: integer, default: 500}}
        steps:
          - set: {said: ""}
          - for_each:
              items: "{{ range(rounds) }}"
              steps:
                - script: $said += RPadChar("é\\n" + $item, ".", $size)
                - http: {connection: Api, method: POST, path: /talk, json: {said: "{{ said }}", key: "{{ apiKey }}"}}
          - log: done
"""


class Counting(io.TextIOBase):
    length = 0

    def write(self, text):
        self.length += len(text + "")
        return len(text)


def change(workspace, sql, *values):
    with backend_of(workspace.store).database.transaction() as statements:
        statements.execute(sql, values)


@pytest.mark.slow
@pytest.mark.usefixtures("either_store")
def test_a_long_log_is_never_in_memory_as_a_whole(workspace, service):
    project = workspace.load(GROWING, API)
    run = project.run(None, {"rounds": 100, "size": 2000})
    service.hits.clear()

    def show(*flags):
        with redirect_stdout(Counting()) as out:
            logs.main(
                [run.id, "--full", *flags, "--store", workspace.store_url or workspace.store_path],
                standalone_mode=False,
            )
        return out.length

    def fetch():
        with client.stream("GET", f"/runs/{run.id}?full=true", headers=ADMIN) as answer:
            return sum(map(len, answer.iter_raw()))

    with serving(project) as client:
        for act in (show, lambda: show("--json"), fetch):
            peak, length = peak_of(act)
            assert length > 10_000_000 and peak < length / 2


@pytest.mark.usefixtures("either_store")
def test_the_pieces_are_the_json_of_the_whole_log_with_secrets_masked(workspace, service):
    # The first answer holds the token before anything says that it is one.
    service.on("/talk", Reply({"steps": [], "echo": TOKEN, "price": 1.5}), Reply({"access_token": TOKEN}))
    run = workspace.run(GROWING, API, rounds=3)
    whole = workspace.store.log(run.id, full=True)
    for indent in (None, 2):
        text = "".join(json_pieces(workspace.store.log(run.id, full=True, lazy=True), indent))
        assert text == to_json(whole, indent)
        assert '"***"' in text and TOKEN not in text and SECRET not in text


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_requests_resolve_in_any_order_of_ids_and_of_reading(workspace, seed):
    random, database = Random(seed), backend_of(workspace.store).database
    run = runs.find_run(database, workspace.run_steps("- log: nothing").id)
    requests = {}
    for effect in random.sample(range(1, 101), 100):
        base = random.choice(list(requests)[-4:] or [None])
        old = requests.get(base, random.randbytes(100_000))
        start, end = sorted(random.choices(range(len(old) + 1), k=2))
        requests[effect] = old[:start] + random.randbytes(random.choice([0, 9, 90_000])) + old[end:]
        change(
            workspace,
            "INSERT INTO effects (run, id, strand, slot, entry, kind, fingerprint, repeatable, writes, state, started,"
            " clock, base, head, tail, request) VALUES (?, ?, '', 0, 1, 'http', '', 1, 0, 'started', 0, 0, ?, ?, ?, ?)",
            *(run.number, effect, base, *difference(old if base else b"", requests[effect])),
        )
    stored = StoredRequests(database, run)
    for effect in [*sorted(requests), *random.choices(list(requests), k=200)]:
        assert stored.read(effect) == requests[effect]


def test_a_base_with_a_higher_id_is_shown(workspace, service):
    run = workspace.run(GROWING, API, rounds=3)
    change(workspace, "UPDATE effects SET id = 100 - id, base = 100 - base")
    assert backend_of(workspace.store).database.query("SELECT COUNT(*) FROM effects WHERE base > id") == [(2,)]
    steps = [step for step in workspace.json("logs", run.id, "--full")["operations"][0]["steps"] if "effects" in step]
    for step, hit in zip(steps, service.hits["/talk"], strict=True):
        assert step["effects"][0]["request"]["body"] == hit.text.replace(SECRET, "***")
        assert workspace.store.effects(run.id, step["id"]) == step["effects"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "damage"),
    [
        *(("effects", f"outcome = {value}") for value in ("x'7b22'", "x'ff'", "x'5b5d'", "'text'", "7")),
        *(("effects", f"base = {value}") for value in (2, 99, "NULL")),
        *(("effects", one) for one in ("request = x'22'", "request = 'text'", "head = 99999", "started = 'noon'")),
        *(("entries", one) for one in ("detail = x'7b'", "detail = x'31'", "started = 1e99")),
    ],
)
def test_a_damaged_row_is_named(workspace, service, table, damage):
    run = workspace.run(GROWING, API, rounds=3)
    change(workspace, f"UPDATE {table} SET {damage} WHERE id = 2")
    with pytest.raises(StoreError, match=f'the run {run.id} cannot be shown, because its row 2 in the table "{table}"'):
        workspace.store.log(run.id, full=True, lazy=True)


def test_the_command_and_the_viewer_name_the_damage_instead_of_half_a_log(workspace, service):
    project = workspace.load(GROWING, API)
    run = project.run(None, {"rounds": 3})
    change(workspace, "UPDATE effects SET outcome = x'7b22' WHERE id = 3")
    shown = workspace.cli("logs", run.id, "--full", exit=2)
    assert shown.stdout == "" and f"the run {run.id} cannot be shown, because its row 3" in shown.stderr
    with serving(project) as client:
        answer = client.get(f"/runs/{run.id}?full=true", headers=ADMIN)
        assert answer.status_code == 500 and answer.json()["error"] in shown.stderr
        assert client.get(f"/runs/{run.id}", headers=ADMIN).json()["status"] == "success"
        change(workspace, "UPDATE runs SET outcome = x'7b22'")
        assert 'row 1 in the table "runs"' in client.get(f"/runs/{run.id}", headers=ADMIN).json()["error"]


@pytest.mark.parametrize("damage", ["expires = 'junk'", "asked = 9e999", "strand = x'ff'"])
def test_a_damaged_question_hides_no_other(workspace, damage):
    run = workspace.run_steps("- approval: Go")
    with backend_of(workspace.store).database.transaction() as statements:
        statements.execute(f"UPDATE questions SET {damage}")
    workspace.run_steps("- approval: Whole")
    damaged, whole = sorted(question["question"] for question in workspace.store.questions())
    assert ("is damaged" in damaged, whole) == (True, "Whole")
    with pytest.raises(StoreError, match='its row q1 in the table "questions"'):
        workspace.store.log(run.id)
