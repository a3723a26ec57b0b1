"""The pool, stopping and starting again, and the jobs that recur."""

import re
import signal
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import engine
from tests.engine.server.serving import hold_open, interrupted_run, read_until, run_statuses, start_serve
from tests.fakes.service import eventually
from tests.harness import API, SECRET

PROJECT = """
    operations:
      Pay:
        api: {path: /pay, auth: none}
        steps:
          - http: {connection: Api, method: POST, path: /charge}
          - http: {connection: Api, method: POST, path: /receipt}
      Later:
        api: {path: /later, auth: none}
        steps:
          - http: {connection: Api, method: POST, path: /charge}
          - respond: {status: 202}
          - http: {connection: Api, path: /slow}
      Fail:
        api: {path: /fail, auth: none}
        steps: [script: 'RaiseError("no\\nluck " + $apiKey)']
"""


def test_beyond_pool_and_queue_nothing_is_journaled(serve, service, workspace):
    hold, client = hold_open(service, "/charge"), serve(PROJECT, workers=1, queue=2)
    with ThreadPoolExecutor() as callers:
        accepted = [callers.submit(client.post, "/api/pay") for _ in range(3)]
        eventually(lambda: run_statuses(workspace) == ["running"] * 3 and service.hits["/charge"])
        refused = client.post("/api/pay")
        assert (refused.status_code, refused.headers["retry-after"], len(service.hits["/charge"])) == (429, "1", 1)
        assert client.get("/healthz").is_success
        hold.set()
        assert [answer.result().status_code for answer in accepted] == [200] * 3
    assert client.post("/api/pay").status_code == 200
    assert run_statuses(workspace) == ["success"] * 4


def test_sigterm_lets_the_step_finish_and_the_next_start_does_the_rest(workspace, service):
    hold = hold_open(service, "/charge")
    workspace.write(PROJECT, API)
    process, client = start_serve(workspace, "--workers", 1)
    with client, ThreadPoolExecutor() as callers:
        answers = [callers.submit(client.post, "/api/pay") for _ in range(3)]
        eventually(lambda: len(run_statuses(workspace)) == 3 and service.hits["/charge"])
        process.terminate()
        read_until(process, "Stopping")
        hold.set()
        assert [answer.result().status_code for answer in answers] == [202] * 3
    assert (process.wait(60), run_statuses(workspace)) == (0, ["interrupted"] * 3)
    assert (len(service.hits["/charge"]), len(service.hits["/receipt"])) == (1, 0)
    start_serve(workspace, "--workers", 1, "--queue", 0)
    eventually(lambda: run_statuses(workspace) == ["success"] * 3)
    assert (len(service.hits["/charge"]), len(service.hits["/receipt"])) == (3, 3)


def test_a_second_signal_stops_at_once_and_loses_no_run(workspace, service, serve):
    hold = hold_open(service, "/slow")
    workspace.write(PROJECT, API)
    process, client = start_serve(workspace)
    assert [client.post("/api/later").status_code for _ in range(3)] == [202] * 3
    service.wait_for("/slow", 3)
    process.send_signal(signal.SIGINT)
    read_until(process, "Stopping")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    hold.set()
    serve(PROJECT)
    eventually(lambda: run_statuses(workspace) == ["success"] * 3)
    assert len(service.hits["/charge"]) == 3


def test_runs_that_cannot_resume_are_reported_and_other_projects_are_left(workspace, serve, monkeypatch, caplog):
    monkeypatch.setenv("OLD_KEY", "made-up-old-key")
    plain = "operations: {Main: {steps: [log: a]}}"
    stuck = interrupted_run(workspace.load(plain, "variables: {old: {env: OLD_KEY, secret: true}}\n"))
    interrupted_run(workspace.load(plain, "name: other\n"))
    interrupted_run(workspace.load(plain))
    monkeypatch.delenv("OLD_KEY")
    serve(plain)
    eventually(lambda: run_statuses(workspace) == ["interrupted", "interrupted", "success"])
    assert f"the run {stuck} cannot be continued" in caplog.text
    assert "OLD_KEY" in caplog.text


def test_a_question_expires(workspace, serve):
    project = """
        operations:
          Soon: {steps: [approval: {question: Sure, expires: 0.001}]}
          Patient: {steps: [approval: {question: Sure, expires: 1h}]}
          Endless: {steps: [approval: Sure]}
    """
    runs = [workspace.load(project).run(name) for name in ("Soon", "Patient", "Endless")]
    serve(project)
    eventually(lambda: run_statuses(workspace) == ["error", "waiting", "waiting"])
    assert "No answer came in time" in workspace.store.log(runs[0].id)["error"]["message"]


def test_retention_removes_only_this_projects_old_finished_runs(workspace, serve):
    plain = "operations: {Main: {steps: [log: a]}, Ask: {steps: [approval: Sure]}}"
    kept = [workspace.run(plain, "name: other\n").id, workspace.load(plain).run("Ask").id]
    workspace.run(plain)
    with closing(sqlite3.connect(workspace.store_path)) as database, database:
        database.execute("UPDATE runs SET ended = ended - 3 * 86400")
    kept.append(workspace.run(plain).id)
    serve(plain, retention_days=2)
    eventually(lambda: [run["run"] for run in reversed(workspace.store.runs())] == kept)


def test_a_failing_store_gives_503_without_detail(workspace, serve, caplog):
    client = serve(PROJECT)
    with closing(sqlite3.connect(workspace.store_path)) as database:
        database.execute("ALTER TABLE snapshots RENAME TO away")
        answer = client.post("/api/pay")
        database.execute("ALTER TABLE away RENAME TO snapshots")
    assert (answer.status_code, "runs.db" in answer.text, "runs.db" in caplog.text) == (503, False, True)
    assert client.post("/api/pay").status_code == 200


def test_it_prints_a_token_and_a_line_for_each_run(workspace, service):
    workspace.write(PROJECT, API)
    process, client = start_serve(workspace, "--retention", "off", token="")
    token = next(line for line in process.stderr if "STUDIOLO_TOKEN" in line).split()[-1]
    run = client.post("/api/fail").json()["run"]
    assert client.get(f"/runs/{run}", headers={"Authorization": f"Bearer {token}"}).json()["status"] == "error"
    process.terminate()
    printed = process.stderr.read()
    assert re.fullmatch(rf"[\d:]+  {run}  Fail  error  [\d.]+ s  no luck \*\*\*\n", printed)
    assert SECRET not in printed


def test_what_stops_it_at_the_start_is_explained(workspace, service, tmp_path):
    project = workspace.write(PROJECT, API)
    interrupted_run(engine.load(project, workspace.store))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = workspace.cli("serve", project, "--port", taken.getsockname()[1], exit=2)
    assert "another program has that port" in busy.stderr
    assert run_statuses(workspace) == ["interrupted"]
    (tmp_path / "broken.db").write_text("not a database, " * 100)
    assert "damaged" in workspace.cli("serve", project, "--port", 0, "--store", tmp_path / "broken.db", exit=2).stderr
    assert "--host is empty" in workspace.cli("serve", project, "--host", "", exit=2).stderr
    assert 'or "off"' in workspace.cli("serve", project, "--retention", "0", exit=2).stderr


@pytest.mark.slow
def test_without_the_extra_it_says_how_to_install_it(workspace):
    hidden = "import sys; sys.modules.update(starlette=None, uvicorn=None); from engine.cli import main; main()"
    command = [sys.executable, "-c", hidden, "serve", workspace.write(PROJECT, API)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (ended.returncode, 'needs the "server" extra. To add it, run `' in ended.stderr) == (2, True)
