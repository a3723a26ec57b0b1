"""Runs random projects twice: undisturbed, and with kills and pauses at random moments. Both must end alike."""

import json
import random
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import engine
from tests.crash.outside import Outside
from tests.crash.projects import FILES, generate
from tests.crash.worker import Worker
from tests.harness import SECRET

_MOST_TURNS = 200


class Trials:
    def __init__(self, outside, worker, tell):
        self._outside, self._worker, self._tell = outside, worker, tell
        self.counts = Counter()

    def check(self, seed, most=4):
        """Disturbs the run up to `most` times. Raises AssertionError."""
        text, _ = generate(seed)
        self._tell(text)
        calm, turns = self._play(text, [])
        chance = random.Random(f"disturb {seed}")
        moments = sorted(chance.sample(range(1, sum(turns) + 1), min(chance.randint(1, most), sum(turns))))
        gaps = [later - earlier for earlier, later in zip([0, *moments], moments, strict=False)]
        plan = [(chance.choice(("kill", "kill", "kill", "pause")), gap) for gap in gaps]
        disturbed, _ = self._play(text, plan)
        for part in calm:
            assert disturbed[part] == calm[part], f"the {part} differ:\n  {calm[part]}\n  {disturbed[part]}"
        self.counts.update(projects=1, writes=len(calm["writes"]))

    def check_fork(self, seed):
        """Forks a finished run at a random row with a new trail, and disturbs the fork. Raises AssertionError."""
        text, _ = generate(seed)
        self._tell(text)
        chance = random.Random(f"fork {seed}")
        with self._project(text) as (store, folder):
            parent = self._finish(store, folder, None, [])[0]["run"]
            before = store.log(parent, full=True)
            rows = [row["id"] for operation in before["operations"] for row in (operation, *operation["steps"])]
            action = {"run": parent, "row": chance.choice(rows), "values": {"trail": "forked"}}
            plan = [(chance.choice(("kill", "kill", "pause")), chance.randint(1, 8)) for _ in range(2)]
            self._tell(f"A fork at row {action['row']} with {plan}")
            self._outside.begin_fork()
            log, _ = self._finish(store, folder, action, plan)
            assert store.log(parent, full=True) == before, "the parent has changed"
            self.counts["forks" if log else "rows that a resume has undone"] += 1
            if log:
                assert log["result"].startswith("forked"), f"the new value is lost: {log['result']}"
                replayed = store.inspect(log["run"], secrets={"apiKey": SECRET})["globals"]["trail"]
                assert replayed == log["result"], f"a replay differs:\n  {log['result']}\n  {replayed}"

    @contextmanager
    def _project(self, text):
        with tempfile.TemporaryDirectory() as name, engine.Store(f"{name}/runs.db") as store:
            folder = Path(name)
            _write_project(folder / "project", text)
            self._outside.begin(folder / "project")
            yield store, folder

    def _play(self, text, plan):
        self._tell(f"A run with {plan or 'no disturbance'}")
        with self._project(text) as (store, folder):
            log, turns = self._finish(store, folder, None, plan)
            return self._summary(store, log, folder), turns

    def _finish(self, store, folder, first, plan):
        """One new run to its end. `plan` has each disturbance, with the number of moments since the one before."""
        outside, turns, action, earlier = self._outside, [], first, len(store.runs())

        def read_log(full=False):
            return store.log("last", full=full) if len(store.runs()) > earlier else None

        while True:
            status, moments = self._worker.turn(folder, action, *(plan[0] if plan else ()))
            if status == "refused":
                return None, turns
            turns.append(moments)
            if plan and moments >= plan[0][1]:
                self.counts[f"{plan.pop(0)[0]}s"] += 1
            elif plan:
                plan[0] = plan[0][0], plan[0][1] - moments
            outside.end_turn(partial(read_log, full=True) if status == "killed" else None)
            log = read_log()
            self._tell(f"  {status} after {moments} moments" + (f": {log['error']}" if status == "error" else ""))
            repeated = outside.repeated(_listed_requests(store, folder, first))
            assert not repeated, f"these writes were repeated: {repeated}"
            if log and log["status"] == "success":
                return log, turns
            assert len(turns) < _MOST_TURNS, f"the run does not end: {log['error'] or log['waiting']}"
            action = self._next_action(log) if log else first

    def _next_action(self, log):
        """Every failure that ends a run passes in time, so the person resumes it."""
        if log["status"] != "waiting" or not log["waiting"]:
            self.counts["resumed failures"] += log["status"] == "error"
            return {"run": log["run"], "force": log["status"] == "error"}
        question = min(log["waiting"], key=lambda question: question["question"])
        answer = self._outside.decide(question)
        self.counts[f"{question['kind']} questions"] += 1
        self._tell(f"  {question['question']} {answer}")
        return {"run": log["run"], **answer}

    def _summary(self, store, log, folder):
        with closing(sqlite3.connect(folder / "runs.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        messages = [message for operation in log["operations"] for message in operation["messages"]]
        return {
            "results": log["result"],
            "writes": self._outside.writes(),
            "idempotent writes": self._outside.idempotent_writes(),
            "sessions": sorted((session["key"], session["exchanges"]) for session in store.sessions()),
            "logs": sorted(message for message in messages if message.startswith("note ")),
        }


def _listed_requests(store, folder, fork):
    """Those in the rows that the fork's refusal has listed, as one text."""
    file = folder / "listed.json"
    rows = {write["row"] for write in json.loads(file.read_text())} if file.exists() else ()
    return " ".join(str(store.effects(fork["run"], row)) for row in rows)


def _write_project(folder, text):
    folder.mkdir()
    for name, content in {"project.yaml": text, **FILES}.items():
        (folder / name).write_text(content)
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript("PRAGMA synchronous = OFF; create table writes (key text, text text)")


@contextmanager
def trials(tell=lambda line: None):
    """`tell` gets each project, and what happens to its runs."""
    with Outside() as outside, Worker({"SERVICE_URL": outside.url, "SERVICE_KEY": SECRET}) as worker:
        yield Trials(outside, worker, tell)
