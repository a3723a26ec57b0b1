import gc
import os
import signal
import socket
from contextlib import closing

import pytest

from tests.fakes.mail import login, mailbox, start_mailbox  # noqa: F401
from tests.fakes.service import Service
from tests.harness import ROOT, SECRET, Workspace

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Without cached bytecode, each command that a test starts would compile the whole package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

_NOT_QUICK = {"browser", "cluster", "mariadb", "model", "postgres", "proxy", "remote", "slow"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that need a service or take long")
    parser.addoption("--every-prefix", action="store_true", help="give the language server each prefix of the examples")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [item for item in items if _NOT_QUICK.isdisjoint(mark.name for mark in item.iter_markers())]
    # Otherwise each full collection walks through all the tests and their modules.
    gc.freeze()


@pytest.fixture(autouse=True)
def quick_lane(request, monkeypatch):
    """Starting the real command takes half a second, so the quick lane does it only in the command's own tests."""
    if request.config.getoption("quick") and request.path.parent != ROOT / "tests/engine/cli":
        monkeypatch.setattr(Workspace, "start", lambda *arguments, **options: pytest.skip("starts the real command"))


@pytest.fixture
def workspace(request, tmp_path):
    """Its store is a SQLite file. A test that also uses `either_store` runs once on each kind of store."""
    url = request.getfixturevalue("either_store") if "either_store" in request.fixturenames else None
    opened = Workspace(tmp_path, url)
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def postgres_server():
    """Shared, so a test that stops a server starts its own."""
    from tests.fakes.postgres import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture
def store_url(postgres_server):
    """An empty store in PostgreSQL. Dropping its schema is much quicker than making a database."""
    yield postgres_server.url()
    postgres_server.query(postgres_server.url(), "DROP SCHEMA IF EXISTS studiolo CASCADE")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def either_store(request):
    """The `store_url` of a `Workspace`: None for SQLite, then an empty store in PostgreSQL."""
    return request.getfixturevalue("store_url") if request.param == "postgres" else None


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    from tests.fakes.temporal import Temporal

    with Temporal(tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
def pool(tmp_path, temporal, store_url, service, monkeypatch):
    """A workspace whose runs go to workers."""
    from tests.engine.cluster.pool import Pool

    with closing(Pool(tmp_path, store_url, temporal, monkeypatch)) as opened:
        yield opened


@pytest.fixture
def service(monkeypatch):
    """Projects reach it as SERVICE_URL, with the secret SERVICE_KEY."""
    with Service() as server:
        monkeypatch.setenv("SERVICE_URL", server.url)
        monkeypatch.setenv("SERVICE_KEY", SECRET)
        yield server


@pytest.fixture
def closed_port():
    """A port that refuses connections. It stays bound, so that no server of another test can take it."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    """No test touches the store or the workers of the person who runs it."""
    monkeypatch.setenv("STUDIOLO_STORE", str(tmp_path / "default.db"))
    monkeypatch.delenv("STUDIOLO_TEMPORAL", raising=False)
    monkeypatch.delenv("STUDIOLO_ENV", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    # Nor does any look for the AWS credentials of this machine.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def sftp_server(tmp_path_factory):
    from tests.fakes.folders import openssh

    with openssh(tmp_path_factory.mktemp("sftp")) as server:
        yield server


@pytest.fixture
def short_lists(monkeypatch):
    """In this process, a list of a few hundred records is long enough to live in the store."""
    monkeypatch.setattr("engine.store.blobs.writing.LIST_CHARS", 2000)
    monkeypatch.setattr("engine.store.blobs.writing._MOST_BATCH_RECORDS", 50)
    monkeypatch.setattr("operations.sql.execution._HELD_SIZE", 2000)
    monkeypatch.setattr("operations.file.formats._TEXT_CHARS", 2000)
