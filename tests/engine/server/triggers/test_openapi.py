import jsonschema_rs

from engine import from_json, to_json
from engine.api.serving.openapi import describe_api

PROJECT = """
    name: shop
    variables: {key: {env: KEY, secret: true}}
    operations:
      Read Order:
        description: One order.
        api: {method: GET, path: "/orders/{id}", auth: none}
        inputs: {id: {type: integer}, full: {type: boolean, default: false}}
        steps: [log: a]
      Change Order:
        api: {method: PUT, path: "/orders/{number}", auth: {bearer: "{{ key }}"}}
        inputs:
          number: {type: integer}
          lines: {type: array, items: {$ref: "#/$defs/line"}, $defs: {line: {type: string}}}
          note: {type: string, required: false}
        steps: [log: a]
      change order:
        api: {path: /hook, auth: {hmac: "{{ key }}"}}
        steps: [log: a]
      Inner: {steps: [log: a]}
"""


def test_the_document_follows_the_inputs(workspace):
    document = from_json(to_json(describe_api(workspace.load(PROJECT))))
    assert list(document["paths"]) == ["/api/orders/{id}", "/api/hook"]
    (read, change), (hook,) = (methods.values() for methods in document["paths"].values())
    assert [one["operationId"] for one in (read, change, hook)] == ["read_order", "change_order", "change_order_"]
    assert read["parameters"] == [
        {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}},
        {"name": "full", "in": "query", "required": False, "schema": {"type": "boolean", "default": False}},
    ]
    assert [one["name"] for one in change["parameters"]] == ["id"]
    assert [one["security"] for one in (read, change, hook)] == [[], [{"bearer": []}], [{"X-Hub-Signature-256": []}]]
    assert list(document["components"]["securitySchemes"]) == ["bearer", "X-Hub-Signature-256"]
    body = jsonschema_rs.validator_for(change["requestBody"]["content"]["application/json"]["schema"], offline=True)
    assert [body.is_valid(one) for one in ({"lines": ["a"]}, {"lines": [1]}, {"note": "a"})] == [True, False, False]
