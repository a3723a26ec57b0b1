from contextlib import closing

import pytest

from tests.engine.cluster.pool import Pool
from tests.fakes.temporal import Temporal


@pytest.fixture(scope="package")
def temporal(tmp_path_factory):
    with Temporal(tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
def pool(tmp_path, temporal, store_url, service, monkeypatch):
    with closing(Pool(tmp_path, store_url, temporal, monkeypatch)) as opened:
        yield opened
