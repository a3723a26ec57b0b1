import pytest

from engine.project.kinds import STEPS, installed
from tests.mcp.steps import ENTRY


@pytest.fixture(autouse=True)
def mcp_step(monkeypatch):
    monkeypatch.setitem(installed(STEPS), ENTRY.name, ENTRY)
