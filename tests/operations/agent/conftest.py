import pytest

from tests.fakes.desk import Desk
from tests.fakes.providers import PROVIDERS


@pytest.fixture
def desk(workspace, service):
    with Desk(workspace) as opened:
        yield opened
        assert not opened.model.refusals


@pytest.fixture(params=PROVIDERS)
def any_desk(request, workspace, service):
    with Desk(workspace, request.param) as opened:
        yield opened
        assert not opened.model.refusals


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("operations.agent.model._FIRST_DELAY_SECONDS", 0)
