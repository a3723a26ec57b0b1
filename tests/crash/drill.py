"""Kills real processes with SIGKILL around journal commits, resumes their run, and compares it with a calm one.

uv run python -m tests.crash --kills 1000      # first every commit in turn, then at random
"""

import json
import multiprocessing
import os
import random
import signal
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import engine
from tests.crash.worker import at_each_commit, with_one_seed
from tests.fakes.service import Reply, Service
from tests.harness import SECRET

PROJECT = Path(__file__).parent
WRITES = ("/charge", "/refund", "/tell")
TURNS = [
    [("look_up", {"key": "a"}), ("charge", {}), ("refund", {"amount": 30})],
    [("look_up", {"key": "b"})],
]

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [__name__, "engine.api.project", "jinja2", "operations.agent.step", "operations.http.pool", "operations.http.step"]
)


def model(hit):
    """Plays TURNS, and then answers with all the tool results that it was sent."""
    messages = hit.json["messages"]
    turn = sum(message["role"] == "assistant" for message in messages)
    calls = [
        {"id": f"c{turn}{index}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for index, (name, arguments) in enumerate(TURNS[turn] if turn < len(TURNS) else ())
    ]
    results = " | ".join(message["content"] for message in messages if message["role"] == "tool")
    message = {"role": "assistant", "tool_calls": calls} if calls else {"role": "assistant", "content": results}
    return Reply({"choices": [{"message": message, "finish_reason": "tool_calls" if calls else "stop"}]})


def work(store_path, url, action, kill_at, passed):
    """One process. It counts the moments before and after each commit in `passed`, and dies at the one given."""
    os.environ.update(SERVICE_URL=url, SERVICE_KEY=SECRET)
    store = engine.Store(store_path)
    store.runs()

    def moment():
        passed.value += 1
        if passed.value == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    at_each_commit(moment)
    if action is not None:
        store.reopen("last", by="the drill", **action).run()
        return
    with_one_seed()
    engine.load(PROJECT, store).run()


def next_action(store, service):
    """What a careful person would do: ask the service before answering about a write in doubt."""
    runs = store.runs()
    if not runs:
        return None
    log = store.log("last")
    if log["status"] != "waiting":
        assert log["status"] == "interrupted", log["error"]
        return {}
    question = log["waiting"][0]
    happened = question["kind"] == "in_doubt" and any(
        path in question["question"] and service.hits[path] for path in WRITES
    )
    return {"answer": "already_done" if happened else "approved", "question": question["id"]}


def finished_requests(store):
    """The requests whose end is in the journal."""
    operations = store.log("last", full=True)["operations"] if store.runs() else []
    effects = [effect for row in operations for step in row["steps"] for effect in step.get("effects", ())]
    requests = [effect["request"] for effect in effects if effect["state"] in ("finished", "failed")]
    return {(one["url"], one["body"] or "") for one in requests if isinstance(one, dict) and "url" in one}


def play(kills):
    """One run to its end, killed at these moments of its life. Gives what must not depend on them, and their count."""
    with tempfile.TemporaryDirectory() as folder, Service() as service, engine.Store(f"{folder}/runs.db") as store:
        service.handlers = {"/chat/completions": model, "/missing": lambda hit: Reply("no", 404)}
        passed, killed = _PROCESSES.Value("i", 0, lock=False), 0

        def sent():
            return Counter((service.url + hit.target, hit.text) for hits in list(service.hits.values()) for hit in hits)

        while not store.runs(status="success"):
            finished, before = finished_requests(store), sent()
            kill_at = min((moment for moment in kills if moment > passed.value), default=0)
            arguments = (f"{folder}/runs.db", service.url, next_action(store, service), kill_at, passed)
            process = _PROCESSES.Process(target=work, args=arguments)
            process.start()
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)
            killed += process.exitcode != 0
            service.settle()
            assert not finished & (sent() - before).keys(), "a finished effect ran again"
        assert [len(service.hits[path]) for path in WRITES] == [1, 1, 1]
        for path in ("/reserve/1", "/reserve/2"):
            assert len({hit.headers["idempotency-key"] for hit in service.hits[path]}) == 1
        with closing(sqlite3.connect(f"{folder}/runs.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return summary(store), passed.value, killed


def summary(store):
    log = store.log("last")
    rows = Counter()
    for operation in log["operations"]:
        rows.update((operation["name"], step["name"], step["status"]) for step in operation["steps"])
        rows.update([(operation["name"], operation["status"])])
        # An answer about a write in doubt is the one thing that a kill adds to the log.
        rows.update(message for message in operation["messages"] if "outcome is unknown" not in message)
    return log["result"], rows, [session["exchanges"] for session in store.sessions()]


def drill(least_kills, seed, every_commit):
    """Gives the number of runs, kills and moments."""
    calm, moments, _ = play([])
    chance = random.Random(seed)
    kills = 0
    runs = 0
    while True:
        if every_commit and runs < moments:
            chosen = [runs + 1]
        elif kills < least_kills + (moments if every_commit else 0):
            chosen = chance.sample(range(1, moments + 1), chance.randint(1, 5))
        else:
            return runs, kills, moments
        disturbed, _, killed = play(chosen)
        assert disturbed == calm, f"killed at {sorted(chosen)}:\n{disturbed}\n{calm}"
        runs, kills = runs + 1, kills + killed
