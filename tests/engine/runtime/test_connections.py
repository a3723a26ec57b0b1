import pytest

from operations.sql.connection import Database

PRELUDE = """
globals: {file: a}
connections:
  Db: {type: sql, url: "sqlite:///{{ file }}.db"}
"""
USE = "- set: {file: %s}\n- sql: {connection: Db, query: CREATE TABLE t (n INTEGER)}\n"


@pytest.fixture
def closed(monkeypatch):
    """The files of the databases that were closed, with room for two."""
    files, close = [], Database.close
    monkeypatch.setattr("engine.runtime.connections._MOST_CLOSABLE", 2)
    monkeypatch.setattr(Database, "close", lambda self: (files.append(self.file), close(self)))
    return files


def test_the_connection_that_was_used_longest_ago_is_closed(workspace, closed):
    assert workspace.run_steps("".join(USE % name for name in "abcd"), PRELUDE).error is None
    assert closed == ["a.db", "b.db"]


def test_a_connection_is_not_closed_while_a_step_has_it(workspace, closed):
    project = """
        operations:
          Main:
            steps:
              - script: |
                  DBExecute("<TAG>endpoint:Db</TAG>", "CREATE TABLE t (n INTEGER)");
                  $file = "b"; RunOperation("<TAG>operation:Other</TAG>");
                  $file = "c"; RunOperation("<TAG>operation:Other</TAG>");
                  $file = "d"; RunOperation("<TAG>operation:Other</TAG>");
          Other:
            steps: [sql: {connection: Db, query: CREATE TABLE t (n INTEGER)}]
    """
    assert workspace.run(project, PRELUDE).error is None
    assert closed == ["b.db", "c.db"]
