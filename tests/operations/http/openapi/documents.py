"""Small documents, and projects that use them."""

import json

PRELUDE = """\
variables:
  service: {env: SERVICE_URL}
connections:
  Api: {type: http, base_url: "{{ service }}", openapi: api.json}
"""


def document(operation, path="/a", method="get", version="3.1.0", **more):
    """One operation, with the id "it"."""
    head = {"swagger" if version == "2.0" else "openapi": version}
    return {"api.json": json.dumps(head | {"paths": {path: {method: {"operationId": "it"} | operation}}} | more)}


def with_body(schema, media_type="application/json", **more):
    return document({"requestBody": {"content": {media_type: {"schema": schema}}}}, method="post", **more)


def calling(values, operation="it"):
    """Its step is on line 8."""
    step = f"http: {{connection: Api, operation: {operation}, with: {values}}}"
    return f"operations:\n  Main:\n    steps:\n      - {step}\n"
