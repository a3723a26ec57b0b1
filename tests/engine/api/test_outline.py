"""What the viewer shows of an operation: its triggers, its connections and the YAML of its steps."""

import json

import pytest
import yaml

import engine
from engine.api.outline import outline_of
from engine.api.project import definition_of
from tests.harness import ROOT


def nodes_of(project):
    return {node["name"]: node for node in outline_of(definition_of(project))["nodes"]}


def test_each_step_has_its_own_yaml_and_place(workspace):
    main = """
        x-shared: &greeting
          log: Grüße
        scripts:
          Twice: _1 * 2
          Long:
            source: |
              1;
              2
        connections:
          Api: {type: http, base_url: "https://example.test"}
        operations:
          Main:
            api: {method: GET, path: /main, auth: none}
            schedule: 0 2 * * *
            steps:
              - name: first  # A remark.
                script: |  # Another.
                  $a = "#1";

                  $b = 2
                # One more.

                retry: 2
              # This is about the next.
              - *greeting
              - {<<: *greeting, name: again}
            on_success: Next
    """
    more = {"operations/next.yaml": "Next: {steps: [log: one, http: {connection: Api, path: /}]}"}
    nodes = nodes_of(workspace.load(main, files=more))
    assert [tuple(step.values()) for name in ("Main", "Next") for step in nodes[name]["steps"]] == [
        ("first", "script", "project.yaml", 16, 'name: first\nscript: |\n  $a = "#1";\n\n  $b = 2\nretry: 2'),
        ("log", "log", "project.yaml", 25, "&greeting\nlog: Grüße"),
        ("again", "log", "project.yaml", 26, "{<<: *greeting, name: again}"),
        ("log", "log", "operations/next.yaml", 1, "log: one"),
        ("http", "http", "operations/next.yaml", 1, "http: {connection: Api, path: /}"),
    ]
    assert [nodes[name]["yaml"] for name in ("Twice", "Long")] == ["_1 * 2", "source: |\n  1;\n  2"]
    assert [trigger["text"] for trigger in nodes["Main"]["triggers"]] == ["GET /api/main", "0 2 * * * (UTC)"]
    assert (nodes["Main"]["connections"], nodes["Next"]["connections"]) == ([], ["Api"])


def test_no_credential_shows(workspace):
    project = workspace.load("""
        variables:
          key: {default: hush-of-a-variable, secret: true}
        connections:
          Api: {type: http, base_url: "https://example.test", headers: {X-Api-Key: hush-of-a-connection}}
        scripts:
          Login: $api_key = "hush-in-a-named-script"
        operations:
          Main:
            description: Uses hush-of-a-connection.
            steps:
              - name: with hush-of-a-variable
                http:
                  url: https://me:hush-in-an-address@example.test/?api_key=hush-in-a-query&page=2
                  method: POST
                  # Authorization: Bearer hush-in-a-comment
                  headers: {Authorization: Bearer hush-in-a-header, X-Token: hush, Accept: text/plain}
                  json:
                    password: >
                      hush-on
                      two-lines
                    secret: "{{ key }}"
                on_error:
                  - log: "hush-of-a-\\x76ariable, escaped"
              - run: {operation: Next, with: {password: hush-of-an-input}}
              - set: {body: '{"client_secret": "hush-in-json", "user": "me"}'}
              - set: {api_key: [hush-in-a-list]}
              - script: |
                  $password = "hush-in-a-script";
                  $header = "Bearer hush-12345678";
                  $database = "postgresql://me:hush-of-a-database@db/shop"
          Next:
            inputs: {password: {type: string}}
            steps: []
    """)
    assert "hush" not in json.dumps(outline_of(definition_of(project)))
    request, _, assignment, *_ = (yaml.safe_load(step["yaml"]) for step in nodes_of(project)["Main"]["steps"])
    assert request["http"] == {
        "url": "https://me:***@example.test/?api_key=***&page=2",
        "method": "POST",
        "headers": {"Authorization": "***", "X-Token": "***", "Accept": "text/plain"},
        "json": {"password": "***", "secret": "{{ key }}"},
    }
    assert assignment == {"set": {"body": '{"client_secret": "***", "user": "me"}'}}


@pytest.mark.slow
@pytest.mark.parametrize("main", sorted(ROOT.glob("projects/*/project.yaml")), ids=lambda main: main.parent.name)
def test_the_steps_of_the_examples_read_as_in_their_files(main):
    for node in outline_of(definition_of(engine.load(main)))["nodes"]:
        if node["steps"]:
            written = yaml.safe_load((main.parent / node["file"]).read_text("utf-8"))
            steps = written.get("operations", written)[node["name"]]["steps"]
            assert [yaml.safe_load(step["yaml"] + "\n") for step in node["steps"]] == steps
