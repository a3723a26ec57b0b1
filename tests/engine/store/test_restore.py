"""A store that is a copy, or has gone back in time, asks before a write. One that has only moved does not."""

import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import engine
from engine.store.tables.triggers import due_time_event
from tests.engine.runtime.posts import kill_during
from tests.fakes.postgres import PASSWORD, Postgres, find_programs
from tests.fakes.service import Reply
from tests.harness import API, Workspace
from tests.releases import archive

PAY = "- http: {connection: Api, method: POST, path: /pay}\n"
WAIT_THEN_PAY = f"- approval: Go\n{PAY}"


@pytest.fixture
def waiting(workspace, service):
    """The path of a closed store, whose one run pays once it is approved."""
    workspace.run_steps(WAIT_THEN_PAY, API)
    workspace.store.close()
    return workspace.store_path


def approve(location):
    """The status, or else the kinds of the open questions."""
    with engine.Store(location) as store:
        run = store.approve("last")
    return [question["kind"] for question in run.waiting] or run.status


def back_up(location, file):
    with engine.Store(location) as store:
        store.backup(file)


def dump_and_load(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        new.executescript("\n".join(old.iterdump()))


COPIES = pytest.mark.parametrize("copy", [back_up, shutil.copy2, dump_and_load])


@COPIES
@pytest.mark.parametrize("first", ["original", "copy"])
def test_a_copy_elsewhere_asks_and_the_original_does_not(waiting, service, tmp_path, copy, first):
    copy(waiting, tmp_path / "copy.db")
    order = sorted({"original": waiting, "copy": tmp_path / "copy.db"}.items(), key=lambda item: item[0] != first)
    assert {name: approve(path) for name, path in order} == {"original": "success", "copy": ["in_doubt"]}
    assert len(service.hits["/pay"]) == 1


def in_a_cleared_folder(source, target):
    shutil.rmtree(target.parent)
    target.parent.mkdir()
    shutil.copy(source, target)


@pytest.mark.slow
@COPIES
@pytest.mark.parametrize("restore", [shutil.copy2, os.replace, in_a_cleared_folder])
def test_a_copy_that_is_put_back_asks(waiting, service, tmp_path, copy, restore):
    copy(waiting, tmp_path / "copy.db")
    assert approve(waiting) == "success"
    restore(tmp_path / "copy.db", waiting)
    assert approve(waiting) == ["in_doubt"]
    with engine.Store(waiting) as store:
        assert store.approve("last", already_done=True).status == "success"
    assert len(service.hits["/pay"]) == 1


@pytest.mark.parametrize("remove_first", [True, False])
def test_a_whole_folder_that_is_put_back_asks(waiting, tmp_path, remove_first):
    shutil.copytree(waiting.parent, tmp_path / "saved")
    approve(waiting)
    if remove_first:
        shutil.rmtree(waiting.parent)
    shutil.copytree(tmp_path / "saved", waiting.parent, dirs_exist_ok=True)
    assert approve(waiting) == ["in_doubt"]


def test_a_restore_under_an_open_store_is_noticed(workspace, waiting, tmp_path):
    shutil.copy(waiting, tmp_path / "copy.db")
    workspace.store.approve("last")
    with closing(sqlite3.connect(tmp_path / "copy.db")) as copy, closing(sqlite3.connect(waiting)) as live:
        copy.backup(live)
    assert [question["kind"] for question in workspace.store.approve("last").waiting] == ["in_doubt"]


def test_a_backup_from_the_middle_of_a_run_asks(workspace, service, tmp_path):
    def copy_meanwhile(hit):
        with closing(sqlite3.connect(workspace.store_path)) as live, closing(sqlite3.connect(saved)) as copy:
            live.backup(copy)
        return Reply("")

    saved, service.handlers = tmp_path / "copy.db", {"/look": copy_meanwhile}
    assert workspace.run_steps(f"- http: {{connection: Api, path: /look}}\n{PAY}", API).status == "success"
    workspace.store.close()
    shutil.copy(saved, workspace.store_path)
    assert (workspace.store.resume("last").status, len(service.hits["/pay"])) == ("waiting", 1)


def test_a_failed_run_asks_too(workspace, service, tmp_path):
    service.on("/pay", Reply("down", 503))
    workspace.run_steps(PAY, API)
    workspace.store.backup(tmp_path / "copy.db")
    workspace.store.resume("last")
    with engine.Store(tmp_path / "copy.db") as store:
        assert (store.resume("last").status, len(service.hits["/pay"])) == ("waiting", 2)


def test_the_log_of_a_killed_process_does_not_damage_a_backup(workspace, waiting, service, tmp_path):
    back_up(waiting, tmp_path / "copy.db")
    approve(waiting)
    workspace.write("operations: {Main: {steps: [http: {connection: Api, path: /slow}]}}", API)
    kill_during(workspace, service, "/slow", "run", workspace.project)
    assert waiting.with_name("runs.db-wal").stat().st_size
    shutil.copy(tmp_path / "copy.db", waiting)
    assert [run["status"] for run in workspace.store.runs()] == ["waiting"]
    assert approve(waiting) == ["in_doubt"]
    with closing(sqlite3.connect(waiting)) as database:
        assert database.execute("SELECT * FROM pragma_integrity_check, pragma_journal_mode").fetchall() == [
            ("ok", "wal")
        ]


def test_a_first_format_copy_that_is_put_back_is_noticed(workspace, waiting):
    approve(waiting)
    shutil.copy(archive.FOLDER / "format-1.db", waiting)
    workspace.store.runs()
    with closing(sqlite3.connect(waiting)) as database:
        marked = database.execute("SELECT status, restored FROM runs ORDER BY number").fetchall()
    assert marked == [("success", 0), ("error", 1), ("waiting", 1)]


def change_modes(path):
    time.sleep(0.02)
    for file in path.parent.rglob("*"):
        file.chmod(0o700)
    return path


@pytest.mark.parametrize(
    "move",
    [
        lambda path: path.rename(path.with_name("other.db")),
        lambda path: path.rename(path.parent.parent / "runs.db"),
        lambda path: path.parent.rename(path.parent.with_name("other")) / path.name,
        change_modes,
    ],
)
def test_a_store_that_has_only_moved_does_not_ask(waiting, move):
    assert approve(move(waiting)) == "success"


def test_of_two_copies_of_a_store_that_is_gone_only_one_goes_on_unasked(waiting, tmp_path):
    shutil.copy(waiting, tmp_path / "a.db")
    waiting.rename(tmp_path / "b.db")
    assert [approve(tmp_path / name) for name in ("a.db", "b.db")] == ["success", ["in_doubt"]]


def test_a_copy_asks_once_and_not_for_new_runs(workspace, service, tmp_path):
    workspace.run_steps(WAIT_THEN_PAY + WAIT_THEN_PAY, API)
    workspace.store.backup(copy := tmp_path / "copy.db")
    with engine.Store(copy) as store:
        new = engine.load(workspace.project, store).run()
        assert [store.approve(new.id).status for _ in range(2)] == ["waiting", "success"]
        old = store.runs()[1]["run"]
        kinds = [[question["kind"] for question in store.approve(old).waiting] for _ in range(3)]
    assert (kinds, len(service.hits["/pay"])) == ([["in_doubt"], ["approval"], []], 4)


def test_a_slot_from_before_the_restore_asks(workspace, service, tmp_path):
    workspace.run_steps(PAY, API)
    workspace.store.backup(tmp_path / "copy.db")
    with engine.Store(tmp_path / "copy.db") as store:
        project = engine.load(workspace.project, store)
        slots = [due_time_event(datetime.now(UTC) + timedelta(hours=hours)) for hours in (-1, 1)]
        assert [project.run(event=slot).status for slot in slots] == ["waiting", "success"]


def test_the_command_writes_a_private_file_and_overwrites_nothing(workspace, waiting, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    assert "Wrote" in workspace.cli("backup", folder / "a.db").stdout
    written = (folder / "a.db").read_bytes()
    assert (folder / "a.db").stat().st_mode & 0o077 == 0
    assert "exists already" in workspace.cli("backup", folder / "a.db", exit=2).stderr
    with engine.Store(folder / "a.db") as store:
        assert store.log("last")["status"] == "waiting"
    assert ((folder / "a.db").read_bytes(), [file.name for file in folder.iterdir()]) == (written, ["a.db"])
    with pytest.raises(engine.UsageError, match="cannot write"):
        back_up(waiting, tmp_path / "nowhere" / "b.db")
    with pytest.raises(engine.StoreError, match="there is no store"):
        back_up(tmp_path / "misspelt.db", folder / "b.db")


@pytest.mark.postgres
@pytest.mark.parametrize("way", ["in place", "data only", "elsewhere", "template"])
def test_a_restored_database_asks(tmp_path, service, postgres_server, monkeypatch, way):
    monkeypatch.setenv("PATH", str(find_programs()), prepend=os.pathsep)
    url, file = postgres_server.fresh_database(), tmp_path / "store.dump"
    with closing(Workspace(tmp_path, url)) as workspace:
        workspace.run_steps(WAIT_THEN_PAY, API)
        workspace.store.backup(file)
    assert file.stat().st_mode & 0o077 == 0
    assert PASSWORD.encode() not in file.read_bytes()
    target = postgres_server.fresh_database() if way == "elsewhere" else url
    if way == "template":
        name = url.rpartition("/")[2]
        Postgres.query(postgres_server.url(), f"CREATE DATABASE {name}_copy TEMPLATE {name}")
        target = f"{url}_copy"
    Postgres.query(url, "VACUUM (FULL, FREEZE) studiolo.continuity")
    assert approve(url) == "success"
    if way == "data only":
        tables = Postgres.query(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'studiolo'")
        Postgres.query(url, f"TRUNCATE {', '.join(f'studiolo.{name}' for (name,) in tables)}")
    if way != "template":
        options = ["--data-only"] if way == "data only" else ["--clean", "--if-exists"]
        subprocess.run(["pg_restore", *options, "--dbname", target, file], check=True)
    assert (approve(target), len(service.hits["/pay"])) == (["in_doubt"], 1)


@pytest.mark.postgres
def test_a_restart_of_the_server_is_no_restore_and_a_promotion_is(tmp_path, service):
    with Postgres() as server, closing(Workspace(tmp_path, server.url())) as workspace:
        first, second = (workspace.run_steps(WAIT_THEN_PAY, API) for _ in range(2))
        ((data,),) = server.query(server.url(), "SHOW data_directory")
        server.stop()
        server.start()
        assert workspace.store.approve(first.id).status == "success"
        server.stop()
        (tmp_path / data / "standby.signal").touch()
        server.start()
        server.query(server.url(), "SELECT pg_promote()")
        assert [question["kind"] for question in workspace.store.approve(second.id).waiting] == ["in_doubt"]


def test_the_commands_that_are_suggested_for_a_copy_name_it(workspace, waiting):
    back_up(waiting, workspace.folder / "copy.db")
    hints = workspace.cli("approve", "last", "--store", "copy.db", exit=3).stderr.splitlines()[-3:]
    assert all("studiolo" in hint and "--store copy.db" in hint for hint in hints)
