"""A store in a file: its permissions, damage, a full disk, and rows that a test changes behind its back."""

import os
import resource
import sqlite3
import time

import pytest

import engine
from engine.store.opening import open_database
from engine.store.tables.runs import find_run
from tests.harness import API

POST = "operations: {Main: {steps: [http: {connection: Api, method: POST, path: /charge}]}}"


def test_a_new_store_is_private(workspace):
    workspace.run_steps("- log: a")
    assert all(path.stat().st_mode & 0o077 == 0 for path in workspace.store_path.parent.iterdir())


def test_pruning_by_age_keeps_unfinished_runs(workspace):
    project = workspace.load("operations: {A: {steps: [log: a]}, Ask: {steps: [approval: Go]}}")
    waiting, _, _ = project.run("Ask"), project.run("A"), project.run("A")
    with sqlite3.connect(workspace.store_path) as database:
        database.execute("UPDATE runs SET ended = ? WHERE number < 3", (time.time() - 31 * 86_400,))
    assert [workspace.store.prune(), workspace.store.prune(keep=1), workspace.store.prune(keep=0)] == [1, 0, 1]
    assert workspace.store.approve(waiting.id).status == "success"


def damage(path):
    data = bytearray(path.read_bytes())
    data[4096:] = os.urandom(len(data) - 4096)
    path.write_bytes(data)


def change(sql):
    def apply(path):
        database = sqlite3.connect(path, isolation_level=None)
        database.executescript(sql)
        database.close()

    return apply


def make_read_only(path):
    # File permissions do not bind root. SQLite opens a file with this write version read-only for anyone.
    data = bytearray(path.read_bytes())
    data[18] = 3
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (damage, "damaged"),
        (lambda path: path.write_text("not a database " * 100), "no store"),
        (make_read_only, "writable"),
        (change("INSERT INTO studiolo_migrations VALUES (999)"), "newer Studiolo"),
        (change("DROP TABLE studiolo_migrations"), "another program"),
        (lambda path: (path.unlink(), path.mkdir()), "directory"),
    ],
)
def test_an_unusable_store_says_why_and_nothing_runs(workspace, service, spoil, words):
    workspace.run_steps("- log: a")
    workspace.store.close()
    spoil(workspace.store_path)
    assert words in workspace.cli("run", workspace.write(POST, API), exit=2).stderr
    assert not service.hits


def test_on_a_full_disk_no_effect_starts_and_the_run_can_go_on_later(workspace, service):
    workspace.write(
        """
        operations:
          Main:
            steps:
              - script: $big = RandomString(900000)
              - {http: {connection: Api, method: POST, path: /charge, body: "{{ big }}"}, on_error: continue}
        """,
        API,
    )

    def little_space():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    failed = workspace.cli("run", workspace.project, exit=1, preexec_fn=little_space)
    assert "has space" in failed.stderr
    assert "studiolo resume" in failed.stderr
    assert not service.hits
    assert workspace.store.resume("last").status == "success"
    assert len(service.hits["/charge"]) == 1


def test_an_owner_that_was_replaced_starts_nothing(workspace, service):
    execution = workspace.load(POST, API).start()
    database = open_database(workspace.store_path)
    with database.transaction() as statements:
        statements.execute("UPDATE runs SET epoch = epoch + 1")
    with pytest.raises(engine.StoreError, match="taken over"):
        execution.run()
    assert not service.hits
    assert find_run(database, "last").status == "interrupted"
