"""The commands, and the Python API beneath them, with runs that work on a worker."""

import json
import re
import shutil
import signal
import socket
import threading

import httpx
import pytest

import engine
from tests.engine.runtime.posts import counts, post
from tests.fakes.service import Reply, eventually
from tests.harness import API, SECRET, Workspace

pytestmark = pytest.mark.cluster

ORDER = f"""
    globals: {{total: 0}}
    operations:
      Order:
        inputs: {{amount: {{type: integer}}}}
        steps:
          - {{run: Optional, on_error: continue}}
          - script: $total = $amount * 2; $echo = "key " + $apiKey; WriteToOperationLog("doubled")
          - {{approval: "Charge {{{{ total }}}}?", if: $amount > 100}}
          - {post("/charge")}
        result: {{total: "{{{{ total }}}}"}}
      Optional: {{steps: [script: RaiseError("out of stock")]}}
"""


def test_commands_say_what_they_say_on_one_machine(pool, service, tmp_path):
    pool.worker()
    local = Workspace(tmp_path)

    def session(workspace, env):
        def said(*arguments, exit=0):
            done = workspace.cli(*arguments, exit=exit, env=env)
            text = re.sub(r"\b[0-9a-f]{12}\b|\d{4}-\d\d-\d\dT[\d:.]+Z|.* GMT", "", done.stdout + done.stderr)
            return re.sub(r"The run  waits for a free.*\n", "", text)

        service.on("/charge", Reply("down", 503))
        start = ("run", workspace.write(ORDER, API), "--set")
        return [
            said(*start, "amount=1", "--json", exit=1),
            said("resume", "last", "--json").partition("warning")[0],
            said(*start, "amount=200", "--json", exit=3),
            said("approve", "last", "--by", "Ada"),
            workspace.statuses(),
            workspace.messages(),
            re.sub(r"<?[\d.]+ m?s\b|\d{4}-[\d :-]+", "", said("logs", "last", "--full")),
            said(*start, "amount=300", exit=3),
            said("reject", "last", "--by", "Bo", "--reason", "too much", exit=1),
        ]

    on_workers = session(pool, {})
    assert on_workers == session(local, {"STUDIOLO_TEMPORAL": ""})
    assert '"echo": "key ***"' in on_workers[1] and "out of stock" in on_workers[0]
    local.close()


def test_a_detached_run_shows_as_running_and_needs_neither_folder_nor_secret_here(pool, service, monkeypatch):
    monkeypatch.delenv("SERVICE_KEY")
    step = "{http: {connection: Api, method: POST, path: /charge, body: '{{ apiKey }} {{ word }}'}}"
    text = f"operations: {{Main: {{steps: [approval: Go, script: {{file: word.jb}}, {step}]}}}}"
    run = pool.cli("run", pool.write(text, API, {"word.jb": '$word = "filed"'}), "--detach").stdout.strip()
    shutil.rmtree(pool.project)
    assert [(one["run"], one["status"]) for one in pool.store.runs()] == [(run, "running")]
    assert "needs a free `studiolo worker`" in pool.cli("logs", run).stderr
    following = pool.start("logs", run, "--follow")
    assert "has not begun" in following.stderr.readline()
    pool.worker(env={"SERVICE_KEY": SECRET})
    assert f"run {run}  waiting" in following.communicate()[0]
    assert pool.store.approve(run).status == "success"
    assert service.hits["/charge"][0].text == f"{SECRET} filed"
    assert b"Zq81xT" not in pool.stored_bytes()


def test_a_worker_without_a_secret_gives_the_run_back(pool, service, monkeypatch):
    project = pool.load(f"operations: {{Main: {{steps: [{post('/charge')}]}}}}", API)
    with pytest.raises(engine.UsageError, match='"apiKey" cannot be sent to the workers'):
        project.run(None, {"apiKey": "another-secret"})
    monkeypatch.delenv("SERVICE_KEY")
    lacking = pool.worker()
    with pytest.raises(engine.UsageError, match="set SERVICE_KEY for every worker"):
        project.run()
    assert [run["status"] for run in pool.store.runs()] == ["interrupted"]
    lacking.terminate()
    assert lacking.wait() == 0
    pool.worker(env={"SERVICE_KEY": SECRET})
    assert (pool.store.resume("last").status, counts(service)) == ("success", {"/charge": 1})


def test_a_worker_without_the_python_files_says_where_it_needs_them(pool):
    text = "operations: {Main: {steps: [python: {function: 'tools.py:seven'}]}}"
    execution = pool.load(text, files={"tools.py": "def seven(): return 7"}).start()
    moved = pool.project.rename(pool.folder / "elsewhere")
    pool.worker()
    with pytest.raises(engine.UsageError, match=f"Python files in {re.escape(str(pool.project))}") as raised:
        execution.run()
    assert f"a worker on {socket.gethostname()}" in str(raised.value)
    moved.rename(pool.project)
    assert pool.store.resume("last").result == 7


def test_a_run_stays_with_its_queue_whoever_continues_it(pool, service):
    other = {"STUDIOLO_TEMPORAL_QUEUE": f"{pool.queue}-other"}
    service.on("/charge", Reply("down", 503))
    pool.worker()
    pool.worker(env=other | {"SERVICE_KEY": "the-other-groups-key"})
    step = "{http: {connection: Api, method: POST, path: /charge, body: '{{ apiKey }}'}}"
    run = pool.run(f"operations: {{Main: {{steps: [approval: Go, {step}]}}}}", API).id
    pool.cli("approve", run, env=other, exit=1)
    pool.wait_for_end_of_workflow(run)
    pool.cli("resume", run, env=other)
    assert [hit.text for hit in service.hits["/charge"]] == [SECRET, SECRET]


def test_ctrl_c_only_detaches(pool, service):
    hold = threading.Event()
    service.on("/charge", Reply(hold=hold))
    pool.worker()
    client = pool.start("run", pool.write(f"operations: {{Main: {{steps: [{post('/charge')}, script: '7']}}}}", API))
    service.wait_for("/charge")
    # The command has begun to follow the log.
    eventually(lambda: pool.sql("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'SELECT id, parent%UNION%'"))
    client.send_signal(signal.SIGINT)
    assert ("goes on" in client.communicate()[1], client.returncode) == (True, 130)
    rejoined = pool.store.reopen("last")
    hold.set()
    assert (rejoined.run().result, counts(service)) == (7, {"/charge": 1})


def test_reject_cancel_and_expiry_end_runs_and_their_workflows(pool, service):
    project = pool.load(
        f"""
        operations:
          Ask: {{steps: [approval: Go, {post("/never")}]}}
          Busy: {{steps: [{post("/begun")}, script: Sleep(600), {post("/never")}]}}
          Brief: {{steps: [approval: {{question: Go, expires: 1}}, {post("/never")}]}}
        """,
        API,
    )
    queued = project.start("Busy").id
    assert pool.store.cancel(queued).status == "cancelled"
    pool.worker()
    rejected, waiting, brief = (project.run(name).id for name in ("Ask", "Ask", "Brief"))
    assert "Rejected by Bo: no ***" in pool.store.reject(rejected, reason=f"no {SECRET}", by="Bo").error["message"]
    assert pool.json("cancel", waiting, exit=1)["status"] == "cancelled"
    busy = project.start("Busy")
    service.wait_for("/begun")
    pool.store.cancel(busy.id)
    assert busy.run().status == "cancelled"
    assert "No answer came in time" in pool.wait_for(brief, "error")["error"]["message"]
    for run in (queued, rejected, waiting, busy.id, brief):
        pool.wait_for_end_of_workflow(run)
    assert counts(service) == {"/begun": 1}


def test_a_resume_that_is_refused_or_cannot_replay_changes_nothing(pool, service):
    pool.worker()
    text = "operations:\n  Main: {steps: [%s, script: '%s'], on_failure: Undo}\n  Undo: {steps: [%s]}"
    run = pool.run(text % (post("/charge"), "1 / 0", post("/refund")), API)
    with pytest.raises(engine.UsageError, match="--force"):
        pool.store.resume(run.id)
    pool.write(text % (post("/other"), "7", post("/refund")), API)
    with pytest.raises(engine.UsageError, match=r"/other.*another http request"):
        pool.store.resume(run.id, latest=True, force=True)
    assert pool.store.log(run.id)["error"] == run.error
    pool.write(text % (post("/charge"), "7", post("/refund")), API)
    assert pool.store.resume(run.id, latest=True, force=True).result == 7
    assert counts(service) == {"/charge": 1, "/refund": 1}


def test_an_observer_follows_the_log_while_the_run_works(pool, service):
    hold, rows = threading.Event(), {}

    class Following(engine.Observer):
        def entry(self, entry):
            rows[entry.id] = (entry.type, entry.text if entry.type == "message" else entry.status)
            if entry.name == "Inner" and entry.status == "running":
                hold.set()

    service.on("/a", Reply(hold=hold))
    pool.worker()
    text = f"operations: {{Main: {{steps: [log: hello, run: Inner]}}, Inner: {{steps: [{post('/a')}]}}}}"
    assert pool.load(text, API).run(observer=Following()).status == "success"
    assert hold.is_set()
    assert [row for row in rows.values() if row[0] != "step"] == [
        ("operation", "success_with_info"),
        ("message", "hello"),
        ("operation", "success"),
    ]


def test_only_ids_pass_through_temporal(pool, service):
    service.on("/a", Reply("private-response", 500))
    pool.worker()
    steps = f"[approval: private-question, {post('/a')}]"
    text = f"name: private-project\noperations: {{private-operation: {{inputs: {{a: {{}}}}, steps: {steps}}}}}"
    run = pool.run(text, API, a="private-input").id
    assert "private-response" in pool.store.approve(run, by="private-person").error["message"]
    pool.wait_for_end_of_workflow(run)
    stored = b"".join(event.SerializeToString() for event in pool.history(run))
    assert run.encode() in stored and b"continue" in stored
    assert b"private" not in stored and b"Zq81xT" not in stored


def test_serve_answers_callers_for_runs_on_workers(pool, service):
    hold = threading.Event()
    service.on("/slow", Reply(hold=hold))
    pool.worker()
    pool.write(
        f"""
        operations:
          Double:
            api: {{path: /double, auth: none}}
            inputs: {{n: {{type: integer}}}}
            steps: [script: $jitterbit.api.response.status_code = 201; $n * 2]
          Early:
            api: {{path: /early, auth: none}}
            steps: [respond: {{status: 203, headers: {{X-A: b}}, body: "got {{{{ apiKey }}}}"}}, {post("/slow")}]
          Ask: {{api: {{path: /ask, auth: none}}, steps: [approval: Go]}}
          Nightly: {{schedule: "0 2 1 1 *", steps: [log: a]}}
        """,
        API,
    )
    server = pool.start("serve", pool.project, "--port", 0)
    with httpx.Client(base_url=re.search(r"http://\S+", server.stderr.readline())[0], timeout=120) as client:
        doubled, early, asked = (client.post(f"/api/{path}", json={"n": 4}) for path in ("double", "early", "ask"))
    assert (doubled.status_code, json.loads(doubled.text), asked.status_code) == (201, 8, 202)
    assert (early.status_code, early.headers["x-a"], early.text) == (203, "b", "got ***")
    assert pool.sql("SELECT operation FROM studiolo.schedules") == [("Nightly",)]
    server.terminate()
    assert server.wait() == 0
    hold.set()
    pool.wait_for(early.headers["studiolo-run"], "success")
