import json

import pytest


@pytest.fixture
def run_with(workspace):
    """Runs one step of a project whose connection "Mail" leads to the mailbox."""

    def run(mailbox, step, given=None, **settings):
        mail = {"type": "smtp", "host": "127.0.0.1", "port": mailbox.port, "from": "sync@example.com", **settings}
        tell = {"email": {"connection": "Mail", "to": "ops@example.com", "subject": "About {{ given }}"}}
        operations = {"Main": {"steps": [step]}, "Tell Ops": {"steps": [tell]}}
        project = {"globals": {"given": None}, "connections": {"Mail": mail}, "operations": operations}
        return workspace.run(json.dumps(project), given=given)

    return run
