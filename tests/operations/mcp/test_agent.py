"""Both directions at once: an agent uses the tools that `studiolo mcp` offers."""

import json
import sys

import pytest

from tests.fakes.providers import FakeProvider, asks, call, says

INNER = """
operations:
  Double It:
    mcp: true
    description: Double a number.
    inputs: {number: {type: integer}}
    steps: [script: $number * 2]
"""


@pytest.mark.slow
def test_an_agent_calls_another_project_and_a_test_replays_it_without_the_server(workspace):
    command = [sys.executable, "-m", "engine", "mcp", "inner.yaml", "--store", str(workspace.folder / "inner.db")]
    with FakeProvider("openai") as model:
        model.script(asks(call("double_it", {"number": 21})), says("It is 42."))
        text = f"""
            connections:
              Model: {{type: openai, base_url: "{model.url}", api_key: {model.key}}}
              Inner: {{type: mcp, command: {json.dumps(command)}}}
            operations:
              Ask:
                steps: [agent: {{connection: Model, model: small, prompt: Double 21., tools: [mcp: Inner]}}]
            """
        run = workspace.run(text, files={"inner.yaml": INNER})
        assert (run.result, model.results()) == ("It is 42.", ["42"])
    (workspace.project / "inner.yaml").unlink()
    workspace.cli("test", workspace.project, "--from", run.id)
    workspace.cli("test", workspace.project)
