"""A real PostgreSQL server of a test's own, on a free loopback port, in a temporary folder.

Use `with Postgres() as server`, and mark the test `postgres`.
"""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.fakes.service import eventually

USER = "tester"
PASSWORD = "made-up-Pg7wXq41"


def find_programs():
    """The folder of `initdb` and `postgres`. Debian keeps it off the path."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    if initdb := shutil.which("initdb") or (debian and debian[-1]):
        return Path(initdb).resolve().parent
    missing = "PostgreSQL's server programs are not installed (on Debian: apt-get install postgresql)"
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)


class Postgres:
    def __init__(self):
        self._programs = find_programs()
        # Not pytest's folder, which only its owner may enter.
        self._folder = Path(tempfile.mkdtemp(prefix="studiolo-postgres-"))
        # PostgreSQL refuses to run as root.
        self._account = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
        self._numbers = itertools.count(1)
        self._process = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self):
        try:
            (self._folder / "password").write_text(PASSWORD)
            if self._account:
                for path in (self._folder, self._folder / "password"):
                    shutil.chown(path, "postgres", "postgres")
            options = f"-D data -U {USER} --pwfile=password -A scram-sha-256 -E UTF8 --locale=C --no-sync"
            command = [self._programs / "initdb", *options.split()]
            done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._account)
            assert done.returncode == 0, done.stderr
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        """Also after `stop`, on the same port and with the same data."""
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        command = [self._programs / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **self._account)
        eventually(self._answers)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            return self.query(self.url(), "select 1")
        except psycopg.OperationalError:
            return False

    def stop(self):
        """Open connections are cut, and their transactions are rolled back."""
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait()
            self._process = None

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def fresh_database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self.query(self.url(), f"create database {name}")
        return self.url(name)

    @staticmethod
    def query(url, sql):
        """Runs SQL on a connection of its own, and gives the rows as tuples."""
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []
