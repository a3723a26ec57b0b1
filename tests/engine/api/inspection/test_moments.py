"""`Store.inspect` shows the variables at any step, and touches nothing."""

import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

import engine
from engine import UsageError
from tests.fakes.service import Reply, eventually
from tests.harness import API

DIVIDE = """
- {http: {connection: Api, method: POST, path: /a}, name: First}
- {set: {total: 0}, name: Begin}
- name: Loop
  for_each:
    items: [5, 2, 0, 4]
    steps: [{script: '$total = $total + 10 / $item', name: Divide}]
"""
NESTED = """
operations:
  Main:
    steps:
      - {run: Part, name: Handled, on_error: [{script: '$seen = $error.message', name: Handler}]}
      - {run: {operation: Late, wait: false}, name: Start}
      - log: Hello
      - name: Each
        for_each: {items: [1, 2, 3], as: n, concurrency: 3, steps: [{run: Part, name: Call}]}
  Part:
    inputs: {n: {type: integer, default: 2}}
    steps:
      - {script: '$twice = $n * 2', name: Double}
      - {script: 'If($n == 2, RaiseError("two"))', name: Check}
  Late:
    steps: [{script: '$late = 1', name: Later}]
"""


def rows(workspace, name):
    return [step["id"] for operation in workspace.operations() for step in operation["steps"] if step["name"] == name]


def own(answer):
    return {name: value for name, value in answer["globals"].items() if not name.startswith(("jitterbit", "service"))}


def test_the_default_is_the_step_that_failed(workspace, service, either_store, monkeypatch):
    service.on("/a", Reply({"id": 7}))
    run = workspace.run_steps(DIVIDE, API)
    monkeypatch.delenv("SERVICE_KEY")
    monkeypatch.delenv("SERVICE_URL")
    log = workspace.store.log("last", full=True)
    answer = workspace.store.inspect("last")
    assert (answer["run"], answer["row"], answer["operation"]) == (run.id, rows(workspace, "Divide")[2], "Main")
    assert own(answer) == {"apiKey": "***", "total": 7, "item": 0}
    assert (answer["source"], answer["item"], answer["changed"], answer["notes"]) == ({"id": 7}, 0, {}, [])
    assert (workspace.store.log("last", full=True), len(service.hits["/a"])) == (log, 1)


def test_a_row_shows_what_came_before_it_and_what_it_changed(workspace, service):
    workspace.run_steps(DIVIDE, API)
    first, second = (workspace.store.inspect("last", rows(workspace, name)[-2]) for name in ("Divide", "Divide"))
    assert (first["globals"]["total"], first["item"], second["changed"]) == (2, 2, {"total": 7})
    assert "total" not in workspace.store.inspect("last", *rows(workspace, "First"))["globals"]
    assert workspace.store.inspect("last", *rows(workspace, "Loop"))["changed"] == {"total": 7}


def test_a_change_in_place_does_not_reach_back(workspace):
    workspace.run_steps("""- script: '$d = Dict(); $d["a"] = {1}'\n- {script: '$d["a"][1] = 2', name: Add}""")
    answer = workspace.store.inspect("last", *rows(workspace, "Add"))
    assert (answer["globals"], answer["changed"]) == ({"d": {"a": [1]}}, {"d": {"a": [1, 2]}})


def test_a_run_that_succeeded_is_shown_at_its_end(workspace):
    workspace.run_steps("- script: $n = 1\n- script: $n = $n + 1")
    answer = workspace.store.inspect("last")
    assert (answer["row"], answer["operation"], answer["globals"]) == (None, "Main", {"n": 2})


def test_steps_in_branches_handlers_and_detached_calls(workspace):
    assert workspace.run(NESTED).status == "error"
    failed = workspace.store.inspect("last")
    assert (failed["step"], failed["operation"], failed["item"]) == ("Check", "Part", 2)
    assert failed["row"] != rows(workspace, "Check")[0]
    doubled = [workspace.store.inspect("last", row) for row in rows(workspace, "Double")[1:]]
    assert sorted(one["globals"]["n"] for one in doubled) == [1, 2, 3]
    assert workspace.store.inspect("last", *rows(workspace, "Handler"))["changed"] == {"seen": "two"}
    assert workspace.store.inspect("last", *rows(workspace, "Later"))["changed"] == {"late": 1}


def test_a_failure_that_a_script_passes_on_is_shown_where_it_arose(workspace):
    passes_on = 'If(!RunOperation("<TAG>operation:Part</TAG>"), RaiseError(GetLastError()))'
    part = "  Part: {steps: [{script: '$a = 1'}, {script: '1 / 0', name: Inner}]}"
    workspace.run(f"operations:\n  Main: {{steps: [script: '{passes_on}']}}\n{part}")
    assert workspace.store.inspect("last")["step"] == "Inner"


@pytest.mark.parametrize("stores_row", [True, False])
def test_the_step_that_failed_is_not_found_by_its_message(workspace, stores_row):
    caught = 'If(!RunOperation("<TAG>operation:Part</TAG>"), IsValid(1 / 0); RaiseError("no stock left"))'
    part = """  Part: {steps: [{script: 'RaiseError("no stock")', name: Inner}]}"""
    workspace.run(f"operations:\n  Main: {{steps: [{{script: '{caught}', name: Outer}}]}}\n{part}")
    if not stores_row:
        with closing(sqlite3.connect(workspace.store_path)) as store, store:
            store.execute("UPDATE runs SET outcome = CAST(json_remove(CAST(outcome AS TEXT), '$.row') AS BLOB)")
    assert workspace.store.inspect("last")["step"] == "Outer"


def test_other_rows_stand_for_a_step(workspace):
    workspace.run(NESTED)
    operations = workspace.operations()
    assert workspace.store.inspect("last", operations[1]["id"])["row"] == rows(workspace, "Double")[0]
    (logged,) = (step for step in operations[0]["steps"] if step["name"] == "log")
    assert workspace.store.inspect("last", logged["log"][0]["id"])["row"] == logged["id"]
    last = max(step["id"] for operation in operations for step in operation["steps"])
    with pytest.raises(UsageError, match=f"has no row 999; the nearest step is row {last} "):
        workspace.store.inspect("last", 999)


def test_a_waiting_run_is_shown_where_it_waits(workspace):
    workspace.run_steps("- for_each: {items: [a, b], concurrency: 2, steps: [{approval: Go?, name: Ask}]}")
    answer = workspace.store.inspect("last")
    assert (answer["step"], answer["item"]) == ("Ask", "a")
    assert [workspace.store.inspect("last", row)["item"] for row in rows(workspace, "Ask")] in (["a", "b"], ["b", "a"])


def test_a_live_run(workspace, service, either_store):
    hold = threading.Event()
    service.on("/b", Reply(hold=hold))
    steps = "[script: $n = 1, {http: {connection: Api, method: POST, path: /b}, name: Slow}, script: $n = 2]"
    owner = threading.Thread(target=workspace.load(f"operations: {{Main: {{steps: {steps}}}}}", API).start().run)
    owner.start()
    try:
        eventually(lambda: service.hits["/b"])
        answer = workspace.store.inspect("last")
    finally:
        hold.set()
        owner.join()
    assert (answer["step"], answer["globals"]["n"]) == ("Slow", 1)
    assert (workspace.store.log("last")["status"], len(service.hits["/b"])) == ("success", 1)


def test_the_project_may_be_gone_and_the_store_read_only(workspace, tmp_path):
    files = {"tools.py": "def three():\n    return 3\n", "add.jb": "$n = $n + 1"}
    workspace.run_steps("- {python: 'tools.py:three', save: n}\n- script: {file: add.jb}", files=files)
    shutil.rmtree(workspace.project)
    (folder := tmp_path / "archive").mkdir()
    workspace.store.backup(folder / "copy.db")
    before = (folder / "copy.db").read_bytes()
    (folder / "copy.db").chmod(0o400)
    folder.chmod(0o500)
    with engine.Store(folder / "copy.db") as copy:
        assert copy.inspect("last")["globals"] == {"n": 4}
    assert [file.read_bytes() for file in folder.iterdir()] == [before]


def test_a_row_that_a_resume_went_back_past(workspace, service):
    service.on("/a", Reply(status=400), Reply({}))
    handler = "[{script: 'RaiseError($error.message)', name: Handler}]"
    workspace.run_steps(f"- {{http: {{connection: Api, path: /a}}, on_error: {handler}}}\n- script: $n = 1", API)
    assert workspace.store.resume("last").status == "success"
    assert workspace.store.inspect("last")["globals"]["n"] == 1
    with pytest.raises(UsageError, match=r'\("Handler"\) is no longer on the path of the run .*a resume went back'):
        workspace.store.inspect("last", *rows(workspace, "Handler"))
