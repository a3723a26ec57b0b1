"""What only PostgreSQL has: addresses, leases, writers side by side, and connections that get lost."""

import socket
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

import engine
from engine.errors import DuplicateEvent, RunBusy
from engine.store.migrations import MIGRATIONS
from engine.store.opening import open_database
from engine.store.tables import memory, runs
from tests.engine.runtime.posts import counts, kill_during, post
from tests.fakes.postgres import PASSWORD, Postgres
from tests.fakes.service import Reply, eventually
from tests.harness import API, Workspace

pytestmark = pytest.mark.postgres

KEY = memory.Key("project", "state", "key")


@pytest.fixture
def workspace(tmp_path, store_url):
    with closing(Workspace(tmp_path, store_url)) as opened:
        yield opened


@pytest.fixture
def database(workspace):
    with closing(open_database(workspace.store_url)) as opened:
        yield opened


def sql(workspace, text):
    return Postgres.query(workspace.store_url, text)


def test_many_that_start_at_once_migrate_once_beside_other_tables(workspace):
    sql(workspace, "CREATE TABLE runs (theirs TEXT)")
    together = threading.Barrier(8)

    def start(_):
        together.wait()
        open_database(workspace.store_url).close()

    list(ThreadPoolExecutor(8).map(start, range(8)))
    assert sql(workspace, "SELECT COUNT(*) FROM studiolo.studiolo_migrations") == [(len(MIGRATIONS),)]
    assert workspace.run_steps("- script: 1 + 1").result == 2
    assert sql(workspace, "TABLE public.runs") == []
    sql(workspace, "DROP TABLE runs")


def test_a_newer_store_is_refused(workspace, database):
    database.query("INSERT INTO studiolo_migrations VALUES (999)")
    with pytest.raises(engine.StoreError, match="newer Studiolo"):
        workspace.store.runs()


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://tester:wrong-Zq81xT@127.0.0.1:{port}/postgres", "check the user and the password"),
        ("postgres://127.0.0.1:{port}/postgres?user=tester&password=wrong-Zq81xT", "check the user and the password"),
        ("postgresql://tester:{password}@127.0.0.1:{port}/missing", "create the database"),
        ("postgresql://tester:{password}@127.0.0.1:{closed}/postgres", "check that the server is running"),
        ("postgresql://tester:a@Zq81xT@127.0.0.1:{port}/postgres", "write @ as %40"),
        ("postgresql://tester:Zq81xT/b@127.0.0.1:{port}/postgres", "/ as %2F"),
        ("postgresql://tester:Zq81xT%zz@127.0.0.1:{port}/postgres", "% as %25"),
        ("postgresql://tester:Zq81xT@127.0.0.1:{port}/postgres?colour=red", "options that libpq knows"),
        ("mysql://tester:Zq81xT@127.0.0.1:{closed}/shop", "starts with postgresql://"),
        ("host=127.0.0.1 port={closed} password=Zq81xT", "starts with postgresql://"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(postgres_server, closed_port, url, words):
    with pytest.raises(engine.StoreError, match=words) as raised:
        open_database(url.format(port=postgres_server.port, password=PASSWORD, closed=closed_port))
    assert "Zq81xT" not in str(raised.value) and PASSWORD not in str(raised.value)
    assert raised.value.__cause__ is None


def test_a_stores_name_has_no_password(workspace):
    with pytest.raises(engine.UsageError, match=r"postgresql://tester@127.0.0.1:\d+/postgres has no run"):
        workspace.store.log("last")


def test_an_id_is_found_by_its_start_in_any_collation(tmp_path, postgres_server):
    # In Danish, "aa" is a letter that comes after "z".
    options = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'da'"
    postgres_server.query(postgres_server.url(), f"CREATE DATABASE danish {options}")
    with closing(open_database(postgres_server.url("danish"))) as database:
        runs.create_run(database, "p", "o", runs.Snapshot.of(b"{}"), b"{}", None, "1aa000000000")[1].release()
        assert [runs.find_run(database, start).id for start in ("1", "1a", "1aa")] == ["1aa000000000"] * 3


def test_a_long_event_starts_one_run(workspace):
    project, event = workspace.load("operations: {Main: {steps: [log: a]}}"), "".join(map(str, range(5000)))
    assert project.run(event=event).status == project.run(event=event + "0").status == "success"
    with pytest.raises(DuplicateEvent):
        project.run(event=event)


def test_a_lease_lasts_while_its_holder_lives_and_no_longer(workspace, service, monkeypatch):
    monkeypatch.setenv("STUDIOLO_LEASE_SECONDS", "2")
    workspace.write(f"operations: {{Main: {{steps: [{post('/charge')}, {post('/ship', idempotent='true')}]}}}}", API)
    kill_during(workspace, service, "/ship")
    eventually(lambda: workspace.statuses() == [("Main", "interrupted")])
    execution = workspace.store.reopen("last")
    ((taken,),) = sql(workspace, "SELECT renewed FROM studiolo.leases")
    eventually(lambda: sql(workspace, f"SELECT 1 FROM studiolo.leases WHERE renewed - length > '{taken}'"))
    with pytest.raises(RunBusy):
        workspace.store.resume("last")
    assert (execution.run().status, counts(service)) == ("success", {"/charge": 1, "/ship": 2})
    assert sql(workspace, "TABLE studiolo.leases") == []


def test_an_owner_whose_lease_was_taken_starts_nothing(workspace, service):
    first = workspace.load(f"operations: {{Main: {{steps: [{post('/charge')}]}}}}", API).start()
    sql(workspace, "UPDATE studiolo.leases SET length = INTERVAL '0'")
    second = workspace.store.reopen("last")
    with pytest.raises(engine.StoreError, match="taken over"):
        first.run()
    assert workspace.store.runs()[0]["status"] == "running"
    assert (second.run().status, counts(service)) == ("success", {"/charge": 1})


def behind(database, workspace, first, second):
    """Do `second` while the transaction that does `first` is open, and let that commit once the other waits."""
    with ThreadPoolExecutor(1) as thread:
        with database.transaction() as statements:
            first(statements)
            later = thread.submit(second)
            eventually(lambda: later.done() or sql(workspace, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        later.result()


def test_of_two_values_set_at_once_one_stays(database, workspace):
    def replace(statements, value=b"1"):
        memory.delete_values(statements, KEY)
        memory.append_value(statements, KEY, value)

    def second():
        with database.transaction() as statements:
            replace(statements, b"2")

    behind(database, workspace, replace, second)
    assert database.query("SELECT value FROM memory") == [(b"2",)]


def test_prune_spares_the_snapshot_of_a_run_that_is_just_starting(database, workspace):
    snapshot = runs.Snapshot.of(b"{}")
    with database.transaction() as statements:
        snapshot.keep(statements)

    def start(statements):
        snapshot.keep(statements)
        columns = "id, project, operation, status, started, epoch, start, release, snapshot"
        statements.execute(
            f"INSERT INTO runs ({columns}) VALUES ('a', '', '', 'running', 0, 1, '', 2, ?)", snapshot[:1]
        )

    behind(database, workspace, start, workspace.store.prune)
    assert runs.read_start(database, runs.find_run(database, "a"))[1] == snapshot


class Cable(socketserver.ThreadingTCPServer):
    """Passes connections on to the server, and asks `fate` about each COMMIT: "lost", "unanswered" or None."""

    daemon_threads = True

    def __init__(self, workspace, port, fate):
        super().__init__(("127.0.0.1", 0), None)
        self.url = workspace.store_url.replace(f":{port}/", f":{self.server_address[1]}/")
        self._port, self._fate = port, fate
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, address):
        mute = threading.Event()

        def answer():
            with suppress(OSError):
                while (data := server.recv(65536)) and not mute.is_set():
                    client.sendall(data)

        with socket.create_connection(("127.0.0.1", self._port)) as server, suppress(OSError):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answering = threading.Thread(target=answer, daemon=True)
            answering.start()
            while data := client.recv(65536):
                if fate := b"COMMIT" in data and self._fate():
                    mute.set()
                    if fate == "unanswered":
                        server.sendall(data)
                        answering.join()
                    break
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("fates", [["unanswered"], ["lost", None], ["lost", "lost", "unanswered"]])
def test_a_run_whose_every_commit_is_cut_does_all_once(workspace, postgres_server, service, fates):
    commits = []

    def fate():
        commits.append(fates[len(commits) % len(fates)])
        return commits[-1]

    steps = [post("/charge"), "state: {set: n, value: 7}", "approval: Go", post("/ship"), "state: {get: n}"]
    workspace.write(f"operations: {{Main: {{steps: [{', '.join(steps)}]}}}}", API)
    with Cable(workspace, postgres_server.port, fate) as cable, engine.Store(cable.url) as store:
        assert [one["id"] for one in engine.load(workspace.project, store).run().waiting] == ["q1"]
        assert store.approve("last").result == 7
    assert (counts(service), len(workspace.store.runs()), len(commits) > 10) == ({"/charge": 1, "/ship": 1}, 1, True)
    assert sql(workspace, "SELECT COUNT(*) FROM studiolo.memory") == [(1,)]


def test_a_transaction_that_would_now_read_otherwise_is_not_sent_again(database, workspace):
    with pytest.raises(engine.StoreError, match="was lost, and meanwhile"), database.transaction() as statements:
        memory.append_value(statements, KEY, str(len(memory.read_values(statements, KEY))).encode())
        ours = "datname = current_database() AND state = 'idle in transaction'"
        sql(workspace, f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {ours}")
        with database.transaction() as other:
            memory.append_value(other, KEY, b"other")
    assert database.query("SELECT value FROM memory") == [(b"other",)]


def test_an_outcome_that_arrives_while_the_server_is_down_is_kept(tmp_path, service, monkeypatch):
    monkeypatch.setenv("STUDIOLO_LEASE_SECONDS", "2")
    hold = threading.Event()
    service.on("/charge", Reply("paid", hold=hold))
    with Postgres() as server, closing(Workspace(tmp_path, server.url())) as workspace, ThreadPoolExecutor(1) as thread:
        run = thread.submit(workspace.run_steps, f"- {post('/charge', save='got')}\n- {post('/ship')}", API)
        service.wait_for("/charge")
        server.stop()
        hold.set()
        # Longer than the lease, which must not count the time in which nobody could renew it.
        time.sleep(2.1)
        assert counts(service) == {"/charge": 1}
        server.start()
        assert workspace.store.runs()[0]["status"] in ("running", "success")
        assert (run.result().globals["got"], counts(service)) == ("paid", {"/charge": 1, "/ship": 1})
