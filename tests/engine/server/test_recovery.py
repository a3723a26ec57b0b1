"""Servers that die, disks that fill, and runs that cannot go on."""

import resource
import signal
import socket
import sqlite3
import subprocess
import threading
from contextlib import closing

import httpx
import pytest

from engine.server import recovery
from tests.engine.server.killing import FILES, PROJECT
from tests.engine.server.serving import hold_open, interrupted_run, read_until, run_statuses, start_serve
from tests.fakes.service import Reply, eventually
from tests.harness import API, Workspace


@pytest.fixture
def either(either_store, tmp_path, service, monkeypatch):
    monkeypatch.setenv("STUDIOLO_LEASE_SECONDS", "3")
    with closing(Workspace(tmp_path, either_store)) as workspace:
        workspace.write(PROJECT, API, FILES)
        yield workspace


def test_a_server_takes_up_the_runs_of_one_that_is_killed_after_its_start(either, service):
    hold = hold_open(service, "/slow")
    first, client = start_serve(either)
    assert client.post("/api/slow").status_code == 202
    service.wait_for("/slow")
    assert start_serve(either)[1].get("/healthz").json() == {"status": "ok"}
    first.kill()
    hold.set()
    eventually(lambda: run_statuses(either) == ["success"])


def test_a_run_that_kills_its_server_is_set_aside_alone(either, service):
    hold = hold_open(service, "/slow")
    process, client = start_serve(either)
    assert client.post("/api/slow").status_code == 202
    # By now its response is in the journal. Else it would get further in the next server, and be no suspect.
    service.wait_for("/slow")
    with pytest.raises(httpx.TransportError):
        client.post("/api/kill")
    assert process.wait(60) == -9
    assert [start_serve(either)[0].wait(60) for _ in range(2)] == [-9, -9]
    hold.set()
    process, killer = start_serve(either)[0], either.store.runs()[0]["run"]
    read_until(process, f"the run {killer} cannot be continued, and is set aside")
    eventually(lambda: run_statuses(either) == ["success", "interrupted"])
    (either.project / "mended").touch()
    assert either.store.resume(killer).status == "success"
    process.terminate()
    assert "set aside" not in process.stderr.read()


def test_a_kill_after_a_request_to_stop_does_not_count(workspace, service, serve):
    hold = hold_open(service, "/slow")
    interrupted_run(workspace.load(PROJECT, API, FILES))
    for count in (1, 2, 3):
        process, _ = start_serve(workspace)
        service.wait_for("/slow", count)
        process.terminate()
        read_until(process, "Stopping")
        process.kill()
        process.wait()
    hold.set()
    serve(PROJECT)
    eventually(lambda: run_statuses(workspace) == ["success"])


def test_a_run_that_gets_further_between_kills_is_not_blamed(workspace, service, serve):
    project = "operations: {Main: {steps: [" + "http: {connection: Api, path: /slow}, " * 4 + "]}}"
    hold = threading.Event()
    service.on("/slow", *[Reply(), Reply(hold=hold)] * 3, Reply())
    interrupted_run(workspace.load(project, API))
    for count in (2, 4, 6):
        process, _ = start_serve(workspace)
        service.wait_for("/slow", count)
        process.kill()
        process.wait()
    hold.set()
    serve(project)
    eventually(lambda: run_statuses(workspace) == ["success"])


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it needs Linux")
def test_a_full_disk_shows_in_health_and_its_runs_go_on_once_it_is_freed(workspace, service):
    hold, answers = hold_open(service, "/slow"), []
    workspace.write(PROJECT, API, FILES)
    process, client = start_serve(workspace)
    caller = threading.Thread(target=lambda: answers.append(client.post("/api/pay").status_code))
    caller.start()
    service.wait_for("/slow")
    usual = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
    hold.set()
    caller.join()
    assert (answers, client.post("/api/pay").status_code, client.get("/healthz").status_code) == ([202], 503, 503)
    read_until(process, "will be tried again")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, usual)
    assert client.get("/healthz").status_code == 200
    eventually(lambda: run_statuses(workspace) == ["success"])
    assert len(service.hits["/charge"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["fingerprint = 'other'", "outcome = x'7bff'"])
def test_a_run_that_cannot_be_replayed_is_named_once(workspace, service, serve, monkeypatch, caplog, damage):
    monkeypatch.setattr(recovery, "_LOOK_SECONDS", 0)
    steps = "[http: {connection: Api, path: /a}, approval: {question: Sure, expires: 0.001}]"
    project = f"operations: {{Main: {{steps: {steps}}}}}"
    stuck = workspace.run(project, API).id
    with closing(sqlite3.connect(workspace.store_path)) as database, database:
        database.execute(f"UPDATE effects SET {damage} WHERE kind = 'http'")
    serve(project)
    eventually(lambda: "set aside" in caplog.text)
    # Each of these needs another look of the server.
    for count in (1, 2, 3):
        workspace.run(project, API)
        eventually(lambda count=count: run_statuses(workspace) == ["waiting"] + ["error"] * count)
    assert [stuck in record.getMessage() for record in caplog.records].count(True) == 1


def test_a_run_that_a_person_stops_meanwhile_stays_stopped(workspace, serve, monkeypatch):
    monkeypatch.setattr(recovery, "_LOOK_SECONDS", 0)
    project = "operations: {Main: {steps: [log: a]}, Ask: {steps: [approval: {question: Sure, expires: 0.001}]}}"
    serve(project)
    interrupted_run(workspace.load(project))
    workspace.load(project).run("Ask")
    eventually(lambda: run_statuses(workspace) == ["interrupted", "error"])


@pytest.mark.parametrize("command", ["run", "chat"])
def test_a_run_that_a_person_stops_in_a_stuck_step_stays_stopped(workspace, service, serve, monkeypatch, command):
    monkeypatch.setattr(recovery, "_LOOK_SECONDS", 0)
    hold = hold_open(service, "/charge")
    project = """
        operations:
          Main: {inputs: {text: {default: a}}, steps: [http: {connection: Api, method: POST, path: /charge}]}
          Ask: {steps: [approval: {question: Sure, expires: 0.001}]}
    """
    serve(project)
    process = workspace.start(command, workspace.project, stdin=subprocess.PIPE)
    process.stdin.write("Pay\n")
    process.stdin.flush()
    service.wait_for("/charge")
    process.send_signal(signal.SIGINT)
    assert "was interrupted" in process.communicate(timeout=60)[1]
    workspace.load(project, API).run("Ask")
    eventually(lambda: run_statuses(workspace)[1] == "error")
    assert run_statuses(workspace)[0] == "interrupted"
    hold.set()


def test_slow_clients_neither_hold_up_a_stop_nor_cause_a_traceback(workspace, service):
    big = '  Big: {api: {path: /big, auth: none}, steps: [script: \'RPadChar("", "a", 6000000)\']}\n'
    workspace.write(PROJECT.rstrip(" ") + "    " + big, API, FILES)
    process, client = start_serve(workspace)
    address = ("127.0.0.1", client.base_url.port)
    with socket.create_connection(address) as sender, socket.create_connection(address) as reader:
        sender.sendall(b"POST /api/pay HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
        reader.sendall(b"POST /api/big HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert reader.recv(12) == b"HTTP/1.1 200"
        process.terminate()
        printed = process.stderr.read()
    assert (process.wait(), "Traceback" in printed, "error" in printed) == (0, False, False), printed
    assert run_statuses(workspace) == ["success"]
