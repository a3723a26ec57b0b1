import json
import sqlite3
from contextlib import closing

import pytest

from tests.fakes.mariadb import Mariadb
from tests.fakes.postgres import Postgres


class Database:
    """The connection "Crm" of a workspace, with a table of two people."""

    def __init__(self, workspace, url):
        self.workspace = workspace
        self.url = url
        workspace.project.mkdir(exist_ok=True)
        self.query("create table people (id integer primary key, name text not null)")
        self.query("insert into people values (1, 'Ada'), (2, 'Zoë')")

    def query(self, sql):
        if self.url.startswith("postgresql"):
            return Postgres.query(self.url, sql)
        if self.url.startswith("mysql"):
            return Mariadb.query(self.url, sql)
        with closing(sqlite3.connect(self.workspace.project / "crm.db", isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()

    def names(self):
        return [name for (name,) in self.query("select name from people order by id")]

    def project(self, *steps, **settings):
        """A project with steps that are given as data. The global `given` is for a run to set."""
        connections = {"Crm": {"type": "sql", "url": self.url, **settings}}
        connections["People"] = {"type": "folder", "path": ".", "file": "people.csv"}
        operations = {
            "Main": {"steps": steps},
            "Ask": {"approval": True, "entry": True, "steps": [{"log": "approved"}]},
        }
        return json.dumps({"globals": {"given": None}, "connections": connections, "operations": operations})

    def run(self, *steps, given=None, **settings):
        return self.workspace.run(self.project(*steps, **settings), given=given)

    @staticmethod
    def step(query, params=None, **options):
        return {"sql": {"connection": "Crm", "query": query, "params": {} if params is None else params}, **options}

    def sql(self, query, params=None):
        return self.run(self.step(query, "{{ given }}"), given={} if params is None else params)


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def sqlite(workspace):
    return Database(workspace, "sqlite:///crm.db")


@pytest.fixture
def postgres(workspace, postgres_server):
    # A database for each test would be hundreds of files.
    url = postgres_server.url()
    Postgres.query(url, "drop schema public cascade; create schema public; alter database postgres reset all")
    return Database(workspace, url)


@pytest.fixture(scope="session")
def mariadb_server():
    with Mariadb() as server:
        yield server


@pytest.fixture
def mariadb(workspace, mariadb_server):
    Mariadb.query(mariadb_server.url, "create or replace database crm")
    return Database(workspace, mariadb_server.url)


@pytest.fixture(
    params=["sqlite", *(pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("postgres", "mariadb"))]
)
def any_database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database(request):
    return request.getfixturevalue(request.param)
