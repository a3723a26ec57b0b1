import os
import signal

import pytest

from tests.fakes.service import Service
from tests.harness import SECRET, Workspace

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Without cached bytecode, each command that a test starts would compile the whole package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def workspace(tmp_path):
    opened = Workspace(tmp_path)
    yield opened
    opened.close()


@pytest.fixture
def service(monkeypatch):
    """Projects reach it as SERVICE_URL, with the secret SERVICE_KEY."""
    with Service() as server:
        monkeypatch.setenv("SERVICE_URL", server.url)
        monkeypatch.setenv("SERVICE_KEY", SECRET)
        yield server


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    """No test touches the store of the person who runs it."""
    monkeypatch.setenv("STUDIOLO_STORE", str(tmp_path / "default.db"))
