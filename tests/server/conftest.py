from contextlib import ExitStack

import pytest

from tests.harness import API
from tests.server.serving import serving


@pytest.fixture
def serve(workspace, service):
    """Serves a project in this process, and gives a client of it."""
    with ExitStack() as stack:
        yield lambda text, **options: stack.enter_context(serving(workspace.load(text, API), **options))
