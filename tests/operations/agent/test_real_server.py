"""The three formats that llama.cpp's server speaks, on the embedded model."""

import pytest

from operations.models import local

PROJECT = """
variables: {url: "", key: {secret: true, default: ""}, stream: false}
connections:
  Model: {type: %s, base_url: "{{ url }}", api_key: "{{ key }}", headers: {Connection: close}}
operations:
  Ask:
    steps:
      - agent: {connection: Model, model: m, prompt: "What is the weather in Berlin?", tools: [Get Weather],
                stream: "{{ stream }}", options: {temperature: 0}}
  Get Weather:
    description: Get the current weather for a city.
    inputs: {city: {type: string}}
    steps: [log: "{{ city }}", script: '"18 degrees"']
"""


@pytest.mark.model
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", ["openai", "openai_responses", "anthropic"])
def test_a_call_and_its_answer(workspace, provider, stream):
    server = local.start()
    run = workspace.run(PROJECT % provider, url=server.base_url, key=server.api_key, stream=stream)
    assert (run.error, workspace.messages(), run.globals["loop_count"]) == (None, ["Berlin"], 1)
    assert min(run.globals["usage"].values()) > 0
