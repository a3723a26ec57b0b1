"""Writes projects, and runs them through the Python API or the real command."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import engine

ROOT = Path(__file__).parent.parent
SECRET = "made-up/key+Zq81xT"
# Five lines, so a project written after it starts on line 6.
API = """\
variables:
  service: {env: SERVICE_URL}
  apiKey: {env: SERVICE_KEY, secret: true}
connections:
  Api: {type: http, base_url: "{{ service }}"}
"""


class Workspace:
    """A folder with one project and one store, which is a SQLite file unless `store_url` is given."""

    def __init__(self, folder, store_url=None):
        self.folder = folder
        self.project = folder / "project"
        self.store_path = folder / "store" / "runs.db"
        self.store_url = store_url
        self.store = engine.Store(store_url or self.store_path)
        self._processes = []

    def write(self, text, prelude="", files=None):
        """`files` maps further names to text or bytes."""
        for name, content in {"project.yaml": prelude + _dedent(text), **(files or {})}.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_bytes(content if isinstance(content, bytes) else _dedent(content).encode())
        return self.project

    def load(self, text, prelude="", files=None):
        return engine.load(self.write(text, prelude, files), self.store)

    def run(self, text, prelude="", files=None, **values):
        """The first operation, in this process."""
        return self.load(text, prelude, files).run(None, values)

    def run_steps(self, steps, prelude="", files=None, **values):
        """An operation "Main" with these steps."""
        text = "operations:\n  Main:\n    steps:\n" + textwrap.indent(_dedent(steps), " " * 6)
        return self.run(text, prelude, files, **values)

    def problems(self, text, prelude="", files=None):
        """What `check` finds, as "file:line:column: severity: message"."""
        # Not at the top, because `tests.releases.make` imports this module with the code of older releases.
        from engine.errors import Suggestion

        problems = engine.check(self.write(text, prelude, files))
        for problem in problems:
            # An f-string around a suggestion would cost the editor its quick fix.
            assert isinstance(problem.message, Suggestion) == ("; did you mean" in problem.message), problem
        return list(map(str, problems))

    def operations(self, run="last", full=False):
        return self.store.log(getattr(run, "id", run), full=full)["operations"]

    def statuses(self, run="last"):
        return [(operation["name"], operation["status"]) for operation in self.operations(run)]

    def messages(self, run="last"):
        return [text for operation in self.operations(run) for text in operation["messages"]]

    def stored_bytes(self):
        if self.store_url:
            from tests.fakes.postgres import Postgres

            tables = Postgres.query(self.store_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'studiolo'")
            rows = [row for (name,) in tables for row in Postgres.query(self.store_url, f"TABLE studiolo.{name}")]
            return b"".join(cell if isinstance(cell, bytes) else str(cell).encode() for row in rows for cell in row)
        return b"".join(file.read_bytes() for file in self.store_path.parent.rglob("*") if file.is_file())

    def start(self, *arguments, env=None, **options):
        """The real command, in the background."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        env = os.environ | {"STUDIOLO_STORE": self.store_url or str(self.store_path)} | (env or {})
        command = [sys.executable, "-m", "engine", *map(str, arguments)]
        self._processes.append(subprocess.Popen(command, env=env, cwd=self.folder, encoding="utf-8", **pipes))
        return self._processes[-1]

    def cli(self, *arguments, exit=0, input=None, timeout=120, **options):
        process = self.start(*arguments, **options, **({} if input is None else {"stdin": subprocess.PIPE}))
        out, err = process.communicate(input, timeout=timeout)
        assert "Traceback (most recent call last)" not in err, err
        assert process.returncode == exit, f"exit {process.returncode}\n{out[:2000]}\n{err[:2000]}"
        return subprocess.CompletedProcess(arguments, exit, out, err)

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()
        self.store.close()


def _dedent(text):
    return textwrap.dedent(text).lstrip("\n")
