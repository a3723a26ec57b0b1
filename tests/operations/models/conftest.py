from tests.operations.agent.conftest import any_desk, desk, no_backoff  # noqa: F401
