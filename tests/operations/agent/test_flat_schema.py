from engine import Schema
from operations.agent.flat_schema import flattened

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def branch(action, **properties):
    return {"properties": {"action": {"const": action}, **properties}, "required": ["action", *properties]}


def test_a_choice_offers_every_form_and_says_what_goes_together():
    flat = flattened({"oneOf": [branch("pause", until=TEXT), branch("skip", until=INTEGER), branch("end")]})
    assert flat["properties"] == {"action": {"enum": ["pause", "skip", "end"]}, "until": {"anyOf": [TEXT, INTEGER]}}
    assert flat["required"] == ["action"]
    assert 'action = "pause", until; or action = "skip", until; or action = "end"' in flat["description"]


def test_nested_and_circular_references_are_followed():
    definitions = {
        "all": {"allOf": [{"$ref": "#/definitions/a~1b"}, {"properties": {"n": INTEGER}, "required": ["n"]}]},
        "a/b": {"anyOf": [{"properties": {"next": {"$ref": "#/definitions/all"}}}, {"type": "null"}], "$ref": "#"},
    }
    flat = flattened({"$ref": "#/definitions/all", "definitions": definitions})
    assert (set(flat["properties"]), flat["required"], "$ref" in flat) == ({"n", "next"}, ["n"], False)


def test_a_branch_does_not_narrow_a_shared_parameter_for_the_others():
    choice = [{"properties": {"n": {"maximum": 3}}}, {"required": ["why"]}]
    assert flattened({"properties": {"n": INTEGER}, "anyOf": choice})["properties"] == {"n": INTEGER}


def test_a_reference_into_a_branch_still_leads_there():
    flat = flattened({"anyOf": [branch("a", n=INTEGER), branch("b", m={"$ref": "#/anyOf/0/properties/n"})]})
    assert Schema(flat).faults({"action": "b", "m": "x"}) == ['m: "x" is not of type "integer"']
