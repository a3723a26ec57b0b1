"""The JSON Schema of project files, made from the models of the project and of each installed kind."""

from __future__ import annotations

import inspect
import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from engine.data.values import Json
from engine.project.loading.context import adapter_for
from engine.project.loading.kinds import CONNECTIONS, STEPS, installed, load_kind
from engine.project.model.project_file import ProjectFile
from engine.project.model.steps import StepOptions
from engine.project.templates.template import Template


class _Generator(GenerateJsonSchema):
    def encode_default(self, dft: Any) -> Any:
        return super().encode_default(dft.written if isinstance(dft, Template) else dft)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def normalize_name(self, name: str) -> str:
        """Pydantic tells models of one name apart by their modules' paths. One word is enough, as in `HttpAuth`."""
        *modules, own = name.split(".")
        word = next((module for module in reversed(modules) if module != own.lower()), "")
        return super().normalize_name(word.title() + own)


def project_schema(*, operations_only: bool = False) -> Json:
    shapes: dict[tuple[str, str], Any] = {("", "project"): ProjectFile, ("", "options"): StepOptions}
    kinds = {
        (group, name): load_kind(group, name) for group in (STEPS, CONNECTIONS) for name in sorted(installed(group))
    }
    shapes |= {key: kind.settings for key, kind in kinds.items()}
    generated, shared = TypeAdapter.json_schemas(
        [(key, "validation", adapter_for(shape)) for key, shape in shapes.items()], schema_generator=_Generator
    )
    definitions: Json = shared["$defs"]
    schemas = {key: schema for (key, _), schema in generated.items()}

    def whole(key: tuple[str, str]) -> Json:
        return dict(definitions[schemas[key]["$ref"].rpartition("/")[2]])

    steps = {
        name: schemas[group, name] | {"description": inspect.getdoc(kind.run)}
        for (group, name), kind in kinds.items()
        if group == STEPS
    }
    step = whole(("", "options"))
    step |= {"title": "Step", "properties": steps | step["properties"]}
    definitions["step"] = step | {"oneOf": [{"required": [name]} for name in steps]}
    connections = [
        _connection(name, whole((group, name)), inspect.getdoc(kind.open))
        for (group, name), kind in kinds.items()
        if group == CONNECTIONS
    ]
    definitions["connection"] = {"anyOf": connections}
    project = whole(("", "project"))
    top = project["properties"]["operations"] if operations_only else project | {"title": "Studiolo project"}
    top = top | {"patternProperties": {"^x-": {}}}
    del definitions["ProjectFile"], definitions["StepOptions"]
    marked = {"$schema": _Generator.schema_dialect} | top | {"$defs": definitions}
    return json.loads(json.dumps(marked), object_hook=_linked)  # type: ignore[no-any-return]


def _connection(name: str, settings: Json, description: str | None) -> Json:
    properties = {"type": {"const": name}} | settings.get("properties", {})
    required = ["type", *settings.get("required", ())]
    return settings | {"title": name, "description": description, "properties": properties, "required": required}


def _linked(schema: Json) -> Json:
    """Replace the marks "x-steps" and "x-connection", which those field types leave, with references."""
    linked = {key: part for key, part in schema.items() if (key, part) != ("description", None)}
    if linked.pop("x-steps", None):
        linked["items"] = {"$ref": "#/$defs/step"}
    if linked.pop("x-connection", None):
        linked["$ref"] = "#/$defs/connection"
    return linked
