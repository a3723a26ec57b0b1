"""Schemas as providers get them, and arguments as tools get them."""

import json

import pytest

from operations.models.providers.parameters import Parameters
from operations.models.providers.schemas import closed, with_items
from tests.fakes.providers import asks, call, fails, says

TEXT = {"type": "string"}


def test_every_array_gets_items_and_data_is_left_alone():
    bare = {"type": ["array", "null"]}
    schema = {"properties": {"default": {"anyOf": [bare]}}, "$defs": {"a": {"items": bare}}, "default": bare}
    full = bare | {"items": {}}
    assert with_items(schema) == {
        "properties": {"default": {"anyOf": [full]}},
        "$defs": {"a": {"items": full}},
        "default": bare,
    }


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        ({"type": ["string", "null"], "enum": ["a", None]}, {"enum": ["a", None]}),
        ({"type": "string", "const": "a"}, {"const": "a"}),
        ({"type": "string", "format": "date"}, {"type": "string", "format": "date"}),
        ({"type": "string", "format": "iban"}, {"type": "string", "description": '{"format":"iban"}'}),
        ({"type": "array", "items": TEXT, "minItems": 1}, {"type": "array", "items": TEXT, "minItems": 1}),
        (
            {"type": "array", "items": TEXT, "minItems": 2},
            {"type": "array", "items": TEXT, "description": '{"minItems":2}'},
        ),
        ({"$ref": "#/$defs/a", "title": "A", "$defs": {"a": TEXT}}, {"$ref": "#/$defs/a", "$defs": {"a": TEXT}}),
        ({"enum": [[1]]}, None),
    ],
)
def test_anthropics_output(schema, sent):
    assert closed(schema) == sent


def test_names_are_changed_at_any_depth_but_not_in_free_form_data():
    box = {"properties": {"größe": TEXT, "grosse": TEXT, "inner": {"$ref": "#/$defs/box"}}, "required": ["größe"]}
    properties = {
        "大小": {"type": "array", "items": {"$ref": "#/$defs/box"}},
        "重さ": {"$ref": "#/properties/大小"},
        "free": {"type": "object"},
    }
    parameters = Parameters({"properties": properties, "$defs": {"box": box}}, r"[A-Za-z0-9_]{1,64}")
    assert parameters.schema["properties"]["p_2"] == {"title": "重さ", "$ref": "#/properties/p"}
    assert parameters.schema["$defs"]["box"]["required"] == ["grosse_2"]
    wire = {"p_2": [{"grosse": "a", "inner": {"grosse_2": "b"}}], "free": {"grosse_2": 1}}
    own = {"重さ": [{"grosse": "a", "inner": {"größe": "b"}}], "free": {"grosse_2": 1}}
    assert parameters.from_wire(wire) == own and json.loads(parameters.to_wire(json.dumps(own))) == wire


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["false", "true"])
def test_a_tool_gets_its_own_names_and_no_provider_sees_them(any_desk, workspace, stream):
    tool = 'Größe: {description: Size., inputs: {größe: {type: array}}, steps: [log: "{{ größe }}"]}'
    spare = any_desk.connect("Spare", "anthropic")
    any_desk.model.script(asks(call("grosse", {"grosse": [7]})), fails(403))
    spare.script(says("Done."))
    run = any_desk.run(f"stream: {stream}, fallback: {{connection: Spare}}", tools="[Größe]", operations=tool)
    assert (run.result, spare.refusals) == ("Done.", []) and "[7]" in workspace.messages()
    assert any_desk.sections()[1]["arguments"] == {"größe": [7]}
    for request in (any_desk.model.requests[-1], spare.requests[-1]):
        assert json.dumps(request, ensure_ascii=False).count("größe") == 1  # The title.


def test_names_are_changed_back_in_data_that_was_written_as_text(any_desk):
    inputs = "{box: {type: object, properties: {größe: {type: integer}}}, note: {type: string}}"
    tool = f"Pack: {{description: Pack., inputs: {inputs}, steps: [script: $function_arguments]}}"
    any_desk.model.script(asks(call("pack", dict.fromkeys(("box", "note"), '{"grosse": 7}'))), says("Done."))
    any_desk.run(tools="[Pack]", operations=tool)
    assert json.loads(any_desk.model.results()[0]) == {"box": {"größe": 7}, "note": '{"grosse": 7}'}
