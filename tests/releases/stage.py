"""A case, and the stage on which a release brings its run to a stop and any version continues it."""

import os
import sqlite3
import subprocess
import sys
import textwrap
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

import engine
from tests.fakes.service import Reply, eventually

PERSON = "the fixture"
PRELUDE = """\
variables:
  apiKey: {env: SERVICE_KEY, secret: true}
%s
connections:
  Api: {type: http, base_url: "http://service.invalid", auth: {bearer: "{{ apiKey }}"}}
%s
"""


def run_until_it_waits(stage):
    stage.run("waiting")


def approve_all(stage):
    while stage.log()["status"] == "waiting":
        stage.approve()


@dataclass
class Case:
    """`stop` is what the release does before its store is frozen, and `go_on` what is done to the frozen store.

    `text` is a project without its name, variables and connections. A file `*.db` is given as SQL. A reply is a
    status or a Reply, for the requests to that path before the stop. `is_recorded` also makes project tests of it.
    """

    text: str
    variables: str = ""
    connections: str = ""
    files: dict = field(default_factory=dict)
    replies: dict = field(default_factory=dict)
    stop: Callable = run_until_it_waits
    go_on: Callable = approve_all
    is_recorded: bool = True

    def write(self, name, folder):
        parts = (textwrap.indent(textwrap.dedent(part).strip(), "  ") for part in (self.variables, self.connections))
        project = f"name: {name}\n{PRELUDE % tuple(parts)}{textwrap.dedent(self.text)}"
        for file, content in {"project.yaml": project, **self.files}.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            if file.endswith(".db"):
                with closing(sqlite3.connect(folder / file)) as database:
                    database.executescript(content)
            else:
                (folder / file).write_text(textwrap.dedent(content))


class Stage:
    """One case's project and its latest run. It uses only the public API, which every release has."""

    def __init__(self, location, store, folder, outside):
        self.store, self.folder, self.outside = store, folder, outside
        self._location = location
        self.asked = []

    @property
    def id(self):
        return self.store.runs(project=self.folder.name)[0]["run"]

    def log(self, full=False):
        return self.store.log(self.id, full=full)

    def run(self, status, operation=None):
        _expect(engine.load(self.folder, self.store).run(operation), status)

    def kill_during(self, path):
        """Runs the project in a process of its own, and kills that once the request has arrived."""
        hold = threading.Event()
        self.outside.on(path, Reply(hold=hold))
        environment = os.environ | {"STUDIOLO_STORE": str(self._location), "STUDIOLO_LEASE_SECONDS": "5"}
        with subprocess.Popen([sys.executable, "-m", "engine", "run", self.folder], env=environment) as process:
            try:
                eventually(lambda: any(line.split()[1].partition("?")[0] == path for line in self.outside.seen))
            finally:
                process.kill()
        hold.set()
        eventually(lambda: self.log()["status"] == "interrupted")

    def resume(self, status, **options):
        # A PostgreSQL server that has just started gives each owner, also a killed one, time to renew its lease.
        eventually(lambda: self.log()["status"] != "running")
        _expect(self.store.resume(self.id, **options), status)

    def approve(self, **options):
        return self.store.approve(self.id, self._question(), by=PERSON, **options)

    def reject(self):
        return self.store.reject(self.id, self._question(), by=PERSON, reason="no")

    def _question(self):
        questions = [wait for wait in self.log()["waiting"] if wait["kind"] in ("approval", "in_doubt")]
        question = min(questions, key=lambda question: question["question"])
        self.asked.append(question["kind"])
        return question["id"]

    def outcome(self):
        """All that must not depend on the version that has continued the run."""
        log = self.log()
        steps = [
            # Releases up to 0.2.0 show an attempt only if a wait came after it, and with the status of that wait.
            f"{row['name']}: {step['name']}: {'success' if 'delay' in step else step['status']}"
            for row in log["operations"]
            for step in row["steps"]
            if step.get("role") != "attempt" or "delay" in step
        ]
        files = [
            path for path in self.folder.rglob("*") if path.is_file() and path.suffix not in (".yaml", ".py", ".pyc")
        ]
        files = [path for path in files if not path.is_relative_to(self.folder / "tests")]
        return {
            "status": log["status"],
            "result": log["result"],
            "asked": self.asked,
            "sent": sorted(self.outside.seen),
            "steps": sorted(steps),
            "files": {path.relative_to(self.folder).as_posix(): _content(path) for path in sorted(files)},
            "sessions": sorted(session["exchanges"] for session in self.store.sessions(project=self.folder.name)),
        }


def _expect(run, status):
    assert run.status == status, f"{run.status}, not {status}: {run.error}"


def _content(path):
    if path.suffix != ".db":
        return path.read_text()
    with closing(sqlite3.connect(path)) as database:
        return [line for line in database.iterdump() if line.startswith("INSERT")]
