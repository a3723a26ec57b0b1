import json
from decimal import Decimal

import pytest

from engine import Schema, to_json
from tests.fakes.providers import asks, call, says

TEXT, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def holds(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def array(items):
    return {"type": "array", "items": items}


SHAPES = {"oneOf": [holds(["kind"], kind={"const": "id"}, v=INTEGER), holds(["kind"], kind={"const": "code"}, v=TEXT)]}
TREE = holds(n=INTEGER, children=array({"$ref": "#"}))


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        (array(holds(a=TEXT, b={"type": ["string", "null"]}, c={})), [dict.fromkeys("abc")], [dict.fromkeys("bc")]),
        (holds(a={"enum": ["x"]}) | {"additionalProperties": False}, {"a": None, "z": None}, {}),
        ({"anyOf": [holds(a=TEXT, n=INTEGER), NULL]}, {"a": None, "n": "2"}, {"n": 2}),
        (holds(**{"0": INTEGER, "007": INTEGER}), {"0": "1", "007": None}, {"0": 1}),
        (TREE, {"children": '[{"n": "1", "children": null}]'}, {"children": [{"n": 1}]}),
        (
            array(SHAPES),
            [{"kind": kind, "v": "3"} for kind in ("id", "code")],
            [{"kind": "id", "v": 3}, {"kind": "code", "v": "3"}],
        ),
        (array({"type": "boolean"}), ["true", "False"], [True, False]),
        (array(INTEGER), ["9007199254740993123", "3.0", "1e23"], [9007199254740993123, 3, 10**23]),
        ({"type": "number"}, "1234567890.123456789012", Decimal("1234567890.123456789012")),
        ({"enum": [1, 2]}, "2", 2),
        ({"anyOf": [INTEGER, array(INTEGER), NULL]}, "[1, 2]", [1, 2]),
        (
            holds(a={"type": ["string", "integer"]}, b={}, n=INTEGER),
            {"a": "1", "b": "1", "n": "1"},
            {"a": "1", "b": "1", "n": 1},
        ),
    ],
)
def test_a_slip_is_mended(schema, sent, meant):
    before, mended = to_json(sent), Schema(schema).mended(sent)
    assert to_json(mended) == to_json(meant) and not Schema(schema).faults(mended)
    assert to_json(sent) == before


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        *((INTEGER, text) for text in ("3.5", "three", "", "true", "NaN", "1e999", "1,000", '"3"')),
        ({"type": "boolean"}, "1"),
        ({"enum": [1]}, "true"),
        (TEXT, 3),
        (array(INTEGER), [1, None]),
        (array(INTEGER), "1"),
        (holds(["a"], a=TEXT), {"a": None}),
    ],
)
def test_a_real_fault_stays(schema, sent):
    assert Schema(schema).faults(Schema(schema).mended(sent))


SAVE = f"""Save: {
    json.dumps(
        {
            "description": "Save.",
            "approval": True,
            "inputs": {"Ids": array(INTEGER), "to": holds(city=TEXT, zip=TEXT)},
            "steps": [{"script": "$function_arguments"}],
        }
    )
}"""


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["false", "true"])
def test_an_operation_and_its_approval_get_what_was_meant(any_desk, workspace, stream):
    any_desk.model.script(asks(call("save", {"ids": '[1, "2"]', "to": {"city": "7", "zip": None}})), says("Saved."))
    run = any_desk.run(f"stream: {stream}", tools="[Save]", operations=SAVE)
    assert '{"Ids":[1,2],"to":{"city":"7"}}' in run.waiting[0]["question"]
    assert workspace.store.approve(run.id).result == "Saved."
    assert any_desk.model.results() == ['{"ids":[1,2],"to":{"city":"7"}}']
