import pytest

from engine.project.loading.kinds import STEPS, installed
from tests.operations.mcp.steps import ENTRY


@pytest.fixture(autouse=True)
def mcp_step(monkeypatch):
    monkeypatch.setitem(installed(STEPS), ENTRY.name, ENTRY)
