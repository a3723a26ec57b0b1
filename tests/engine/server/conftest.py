from contextlib import ExitStack

import pytest

from tests.engine.server.serving import serving
from tests.harness import API


@pytest.fixture
def serve(workspace, service):
    """Serves a project in this process, and gives a client of it."""
    with ExitStack() as stack:
        yield lambda text, **options: stack.enter_context(serving(workspace.load(text, API), **options))
