import json

import pytest

import engine
from tests.harness import API, SECRET

SHOP = """
    scripts:
      Hand Over: '$handed = $customer.name; RunOperation("<TAG>operation:Greet</TAG>")'
    operations:
      Sync:
        description: Copies an order.
        schedule: {cron: "0 2 * * *", timezone: UTC}
        inputs: {order: {type: string, default: "%s"}}
        steps:
          - {http: {connection: Api, path: "/{{ order }}"}, save: customer}
          - state: {set: mark, value: "{{ Customer.address.city }}"}
          - script: {name: Hand Over}
          - agent: {connection: Model, model: m, prompt: Hi, tools: [Find]}
        on_failure: Greet
      Greet:
        steps: [script: '$greeting = $order + $jitterbit.response']
      Find:
        description: Finds.
        inputs: {key: {type: string}}
        steps: [script: $key = Trim($key)]
"""


@pytest.fixture
def project(workspace, service):
    return workspace.load(SHOP % SECRET, API + "  Model: {type: openai, base_url: local}\n")


def test_an_operation_has_what_its_scripts_and_connections_do(project):
    sync, greet, find = project.describe()["operations"]
    assert (sync["calls"], sync["tools"], sync["connections"]) == (["Find", "Greet"], ["Find"], ["Api", "Model"])
    assert sync["triggers"] == [{"kind": "schedule", "text": "0 2 * * * (UTC)"}]
    assert sync["reads"] == ["customer", "order", "service"]
    assert {"customer", "handed"} <= set(sync["sets"]) and not {"order", "greeting"} & set(sync["sets"])
    assert (greet["called_by"], greet["reads"], greet["sets"]) == (["Sync"], ["order"], ["greeting"])
    assert (find["inputs"], find["sets"]) == ({"key": {"type": "string", "required": True}}, ["key"])
    assert SECRET not in json.dumps(sync)
    with pytest.raises(engine.UsageError, match='did you mean "Greet"'):
        project.describe("Gret")


def test_the_command(project, workspace):
    assert workspace.cli("describe", "project", "Greet").stdout == (
        "Greet  project/project.yaml:20\n  called by    Sync\n  reads        order\n  sets         greeting\n"
    )
