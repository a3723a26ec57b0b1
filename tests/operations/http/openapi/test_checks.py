"""What `check` and `api` say about documents and their use."""

import json

import pytest
import yaml

from operations.http.openapi.operations import Document
from operations.http.openapi.source import Source
from tests.operations.http.openapi.documents import PRELUDE, calling, document, with_body

PET = {
    "type": "object",
    "required": ["id", "name"],
    "properties": {
        "id": {"type": "integer", "readOnly": True},
        "name": {"type": "string"},
        "tag": {"type": "string", "nullable": True},
        "parent": {"$ref": "#/components/schemas/Pet"},
        "sibling": {"$ref": "#/components/schemas/Pet", "nullable": True},
    },
}
PETS = document(
    {
        "summary": "Change a pet",
        "parameters": [{"name": "dry-run", "in": "query", "schema": {"type": "boolean"}}],
        "requestBody": {"required": True, "content": {"application/json": {"schema": PET["properties"]["parent"]}}},
    },
    "/pets/{id}",
    "put",
    components={"schemas": {"Pet": PET}},
)


@pytest.mark.parametrize(
    ("operation", "values", "words"),
    [
        ("it", "{id: 1, body: {name: a, tag: null, parent: {name: b}}}", None),
        ("PUT /pets/{id}", "{id: '{{ 1 }}', body: '{{ Source }}'}", None),
        ("iit", "{}", 'api.json has no operation "iit"; did you mean "it"?'),
        ("it", "{id: 1, dryrun: true, body: {name: a}}", 'did you mean "dry-run"?'),
        ("it", "{id: 1, name: a, body: {name: a}}", 'it goes under "body"'),
        ("it", "{body: {name: a}}", 'needs "id"'),
        ("it", "{id: 1, dry-run: maybe, body: {name: a}}", "boolean"),
        ("it", "{id: 1, body: {name: a, sibling: {}}}", '"name"'),
        ("it", "{id: 1, body: {name: 7}}", "put it in quotes"),
        ("it", "{id: 1, body: {name: '{{ 1 }}', parent: {}}}", '"name"'),
        ("it", "{id: 1, body: {name: a, parnet: {}}}", 'did you mean "parent"?'),
    ],
)
def test_a_step(workspace, operation, values, words):
    problems = workspace.problems(calling(values, f"'{operation}'"), PRELUDE, PETS)
    assert [words in problem and "project.yaml:8:" in problem for problem in problems] == [True] * bool(words), problems


BOMB = "a0: &a0 {}\n" + "".join(f"a{n + 1}: &a{n + 1} {{allOf: [{f'*a{n}, ' * 9}]}}\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("api.json", '{"openapi": "3.0.0",\n"paths": {,}}', "api.json:2:11: error: invalid JSON"),
        ("api.yaml", "openapi: 3.0.0\npaths:\n\t/a: {}", "api.yaml:3:1: error: invalid YAML"),
        ("api.yaml", "info: é\npaths:\n\t/a: {}", "and '\\t/a: {}'"),
        ("api.yaml", "openapi: 3.0.0\nx: \x01", "api.yaml:2"),
        ("api.yaml", "<html>Sign in</html>", "no OpenAPI document"),
        ("api.yaml", "", "no OpenAPI document"),
        ("api.yaml", "openapi: 4.0.0", "version 4.0.0 is not one of"),
        ("api.yaml", "openapi: 3.0.0\npaths: [a]", '"paths" should be a mapping'),
        ("api.yaml", "openapi: 3.0.0\nx: !!python/name:os.getcwd", "invalid YAML"),
        ("api.yaml", b"openapi: 3.0.0\nx: \xe9", "save it as UTF-8"),
        ("api.yaml", "x: " + "[" * 100_000, "nest"),
        ("api.json", "[" * 100_000, "nests too deeply"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_broken_document(workspace, name, content, words):
    (problem,) = workspace.problems(calling("{}"), PRELUDE.replace("api.json", name), {name: content})
    assert words in problem and name in problem


@pytest.mark.parametrize("schema", ["*a30", "&own {items: *own}", "{$ref: '#/a30'}"])
def test_aliases_that_multiply_or_circle_end(workspace, schema):
    body = f"{{content: {{application/json: {{schema: {schema}}}}}}}"
    text = f"openapi: 3.0.0\n{BOMB}paths: {{/a: {{post: {{operationId: it, requestBody: {body}}}}}}}"
    problems = workspace.problems(calling("{body: []}"), PRELUDE.replace(".json", ".yaml"), {"api.yaml": text})
    assert ["api.yaml:33:" in problem for problem in problems] == [True] * ("own" in schema)


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("#/nowhere", "leads nowhere"),
        ("#/loop", "go round in a circle"),
        ("https://example.com/pet.json", "is not fetched"),
        ("../outside.json", "should be a JSON or YAML file of the project"),
        ("missing.yaml#/Pet", "cannot be read"),
    ],
)
def test_a_flaw_stops_only_its_operation(workspace, reference, words):
    content = json.loads(with_body({"$ref": reference}, loop={"$ref": "#/loop"})["api.json"])
    content["paths"]["/b"] = {"get": {"operationId": "sound"}}
    files = {"api.json": json.dumps(content)}
    assert workspace.problems(calling("{}", "sound"), PRELUDE, files) == []
    (problem,) = workspace.problems(calling("{}"), PRELUDE, files)
    assert words in problem and "(at api.json#/" in problem


def test_files_refer_to_each_other_from_their_own_folders(workspace):
    parts = {"parts/a.yaml": "properties: {b: {$ref: 'b.yaml#/B'}}", "parts/b.yaml": "B: {enum: [no, 2026-01-01]}"}
    files = with_body({"$ref": "parts/a.yaml"}) | parts
    assert workspace.problems(calling("{body: {b: 'no'}}"), PRELUDE, files) == []
    assert "body.b" in workspace.problems(calling("{body: {b: false}}"), PRELUDE, files)[0]


def test_a_parent_that_lists_its_children_ends(workspace):
    types = {"Pet": {"oneOf": [{"$ref": "#/t/Cat"}]}, "Cat": {"allOf": [{"$ref": "#/t/Pet"}, {"required": ["purr"]}]}}
    assert "purr" in workspace.problems(calling("{body: {}}"), PRELUDE, with_body({"$ref": "#/t/Pet"}, t=types))[0]


def test_any_part_may_have_the_wrong_shape(tmp_path):
    def mutants(value):
        yield from (None, 7, "x", [], [None], {}, {"$ref": 7}, {"$ref": "#"}, [[]], True)
        for key, item in (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        ):
            for mutant in mutants(item):
                (copy := value.copy())[key] = mutant
                yield copy

    usable = 0
    for mutant in mutants(json.loads(PETS["api.json"])):
        (tmp_path / "api.json").write_text(json.dumps(mutant))
        try:
            usable += bool(Document(Source(tmp_path, "api.json")).operation("it"))
        except (ValueError, KeyError) as error:
            assert type(error).__name__ in ("Broken", "Flaw") or error.args == ("it",), mutant
    assert usable > 200


def test_the_command_lists_operations_and_shows_a_step_that_passes_check(workspace):
    path = workspace.write(calling("{}"), PRELUDE, PETS) / "api.json"
    assert workspace.cli("api", path).stdout == "it  PUT /pets/{id}  Change a pet\n"
    (step,) = yaml.safe_load(workspace.cli("api", path, "it").stdout)
    assert workspace.problems(calling(json.dumps(step["http"]["with"])), PRELUDE) == []
    (entry,) = workspace.json("api", path, "PUT /pets/{id}")["operations"]
    assert entry["schema"]["required"] == ["id", "body"]
    assert "cannot be read" in workspace.cli("api", "none.json", exit=2).stderr


def test_a_step_with_only_optional_values_can_be_pasted(workspace):
    files = document({"parameters": [{"name": "q", "in": "query"}]})
    step = workspace.cli("api", workspace.write("", files=files) / "api.json", "it").stdout.replace("NAME", "Api")
    assert (
        workspace.problems(
            "operations:\n Main:\n  steps:\n" + "".join(f"   {line}\n" for line in step.splitlines()), PRELUDE
        )
        == []
    )
