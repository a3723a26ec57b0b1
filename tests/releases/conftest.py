"""The stores that releases have written."""

from contextlib import ExitStack

import pytest

import engine
from tests.releases import archive
from tests.releases.outside import Outside
from tests.releases.stage import Stage


@pytest.fixture(scope="session")
def outside():
    with Outside() as server:
        yield server


@pytest.fixture(scope="module")
def thaw(request, tmp_path_factory):
    """Gives an archive's store and folder. Its cases share them, so each case can be continued once in a module."""
    opened = {}

    def thaw(release, group, backend):
        path = archive.FOLDER / release / f"{group}.{backend}.tar.xz"
        if path not in opened:
            folder = tmp_path_factory.mktemp("release")
            url = request.getfixturevalue("postgres_server").fresh_database() if backend == "postgres" else None
            opened[path] = archive.unpack(path, folder, url), folder
        return opened[path]

    return thaw


@pytest.fixture
def open_stage(thaw, outside, monkeypatch):
    for name, value in outside.environment.items():
        monkeypatch.setenv(name, value)
    outside.begin("after")
    with ExitStack() as stores:

        def open_stage(release, group, backend, case):
            location, folder = thaw(release, group, backend)
            return Stage(location, stores.enter_context(engine.Store(location)), folder / case, outside)

        yield open_stage
