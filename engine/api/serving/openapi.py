"""A project's API triggers as an OpenAPI 3.1 document, whose schemas are plain JSON Schema like the inputs'."""

import re
from hashlib import sha256
from urllib.parse import quote

from engine.api.project import Project
from engine.api.serving.triggers import SLACK_SIGNATURE, enabled_apis
from engine.data.values import Json, to_json
from engine.project.model.api import Api, Auth, Route
from engine.project.model.inputs import FILE_IN_OPENAPI, with_file_type
from engine.project.model.project_file import Operation


def _content(schema: Json, media_type: str = "application/json") -> Json:
    return {"content": {media_type: {"schema": schema}}}


def _with_field(name: str, description: str) -> Json:
    schema = {"type": "object", "properties": {name: {"type": "string"}}, "required": [name]}
    return {"description": description} | _content(schema)


_RESPONSES = {
    "200": {"description": "The operation's result."} | _content({}),
    "202": _with_field("run", "The run waits, and will go on later."),
    "400": _with_field("error", "The request is malformed."),
    "401": _with_field("error", "The credentials are missing or wrong."),
    "413": _with_field("error", "The body is too large."),
    "422": _with_field("error", "The inputs are wrong."),
    "429": _with_field("error", "The server is busy, and nothing ran. Retry-After says when to try again."),
    "500": _with_field("run", "The run failed."),
}


def describe_api(project: Project) -> Json:
    paths: dict[str, Json] = {}
    schemes: Json = {}
    routes: dict[object, Route] = {}
    ids: set[str] = set()
    apis = enabled_apis(project)
    for name, operation in project.operations.items():
        if api := apis.get(name):
            # OpenAPI forbids paths that differ only in the names of their parameters.
            route = routes.setdefault(api.path.shape, api.path)
            security = _security(api.auth)
            schemes |= security
            described = {"operationId": _new_id(name, ids), "summary": name} | _request(name, operation, api, route)
            described["security"] = [{scheme: []} for scheme in security]
            described["responses"] = {code: one for code, one in _RESPONSES.items() if api.auth or code != "401"}
            paths.setdefault(f"/api{route.text}", {})[api.method.lower()] = described
    # Projects have no version of their own, so it is one that changes when the API does.
    info = {"title": project.name, "version": sha256(ascii(paths).encode()).hexdigest()[:8]}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": {"securitySchemes": schemes}}


def _new_id(name: str, taken: set[str]) -> str:
    identifier = re.sub(r"\W+", "_", name.lower()).strip("_") or "operation"
    while identifier in taken:
        identifier += "_"
    taken.add(identifier)
    return identifier


def _request(name: str, operation: Operation, api: Api, route: Route) -> Json:
    in_path = {own.lower(): shown for own, shown in zip(api.path.parameters, route.parameters, strict=True)}
    parameters, properties, required = [], {}, []
    for field, declared in operation.inputs.items():
        schema = with_file_type(declared.schema, FILE_IN_OPENAPI)
        if '"$ref"' in to_json(schema):
            # With an id of its own, a schema's references stay inside it.
            schema = {"$id": f"urn:studiolo:{quote(name)}:{quote(field)}"} | schema
        if field.lower() in in_path:
            parameters.append({"name": in_path[field.lower()], "in": "path", "required": True, "schema": schema})
        elif api.method in ("GET", "DELETE"):
            value = _content(schema) if schema.get("type") == "object" else {"schema": schema}
            parameters.append({"name": field, "in": "query", "required": declared.required} | value)
        else:
            properties[field] = schema
            required += [field] if declared.required else []
    kind = "multipart/form-data" if any(one.takes_files for one in operation.inputs.values()) else "application/json"
    body = _content({"type": "object", "properties": properties, "required": required}, kind) | {
        "required": bool(required)
    }
    parts = {"description": operation.description, "parameters": parameters, "requestBody": properties and body}
    return {key: part for key, part in parts.items() if part}


def _security(auth: Auth | None) -> Json:
    if auth is None:
        return {}
    if auth.bearer:
        return {"bearer": {"type": "http", "scheme": "bearer"}}
    header, description = SLACK_SIGNATURE, "Slack's signature of the timestamp and the body."
    if form := auth.hmac:
        header, description = form.header, f"HMAC-{form.algorithm.upper()} of the body, in {form.encoding}"
        description += f', after "{form.signature_prefix}".' if form.signature_prefix else "."
    scheme = {"type": "apiKey", "in": "header", "name": header, "description": description}
    return {re.sub(r"[^\w.-]", "_", header): scheme}
