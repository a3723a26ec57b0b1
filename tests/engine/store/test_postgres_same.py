"""The tests of the store and the runtime, once more with the store in PostgreSQL."""

import inspect

import pytest

from tests.engine.runtime import test_operations, test_resume
from tests.engine.store import test_store
from tests.harness import Workspace

pytestmark = pytest.mark.postgres

_ABOUT_THE_FILE = ("store_path", "RLIMIT_FSIZE")

globals().update(
    (name, test)
    for module in (test_store, test_resume, test_operations)
    for name, test in vars(module).items()
    if name.startswith("test_") and not any(sign in inspect.getsource(test) for sign in _ABOUT_THE_FILE)
)


@pytest.fixture
def workspace(tmp_path, postgres_server, store_url, monkeypatch):
    opened, kill_during = Workspace(tmp_path, store_url), test_resume.kill_during

    def kill_and_skip_the_lease(*arguments):
        kill_during(*arguments)
        postgres_server.query(store_url, "UPDATE studiolo.leases SET length = INTERVAL '0'")

    monkeypatch.setattr(test_resume, "kill_during", kill_and_skip_the_lease)
    yield opened
    opened.close()
