import shutil

import pytest

from tests.fakes.providers import FakeProvider
from tests.harness import ROOT


@pytest.fixture
def example(workspace):
    """Copies an example project into the workspace, so that its runs write nothing into the checkout."""
    return lambda name: shutil.copytree(
        ROOT / "projects" / name, workspace.project, ignore=shutil.ignore_patterns(".env", "tickets.jsonl")
    )


@pytest.fixture
def model(monkeypatch):
    with FakeProvider("openai") as fake:
        monkeypatch.setenv("MODEL_URL", fake.url)
        monkeypatch.setenv("MODEL_KEY", fake.key)
        yield fake
    assert not fake.refusals
