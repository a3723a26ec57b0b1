"""What is sent for an operation of a document."""

import json

import pytest

from tests.operations.http.openapi.documents import PRELUDE, calling, document, with_body

LIST, OBJECT = "[a, b c]", "{r: 1, g: 2}"


@pytest.fixture
def sent(workspace, service):
    def send(files, values):
        assert workspace.run(calling(values), PRELUDE, files).error is None
        ((hit,),) = service.hits.values()
        return hit

    return send


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "style", "explode", "value", "target"),
    [
        ("path", None, None, "a/b?", "/a/a%2Fb%3F"),
        ("path", None, None, LIST, "/a/a,b%20c"),
        ("path", "simple", True, OBJECT, "/a/r=1,g=2"),
        ("path", "label", True, LIST, "/a/.a.b%20c"),
        ("path", "matrix", False, OBJECT, "/a/;v=r,1,g,2"),
        ("path", "matrix", True, LIST, "/a/;v=a;v=b%20c"),
        ("query", None, None, LIST, "/a?v=a&v=b%20c"),
        ("query", None, None, OBJECT, "/a?r=1&g=2"),
        ("query", None, None, "true", "/a?v=true"),
        ("query", None, None, "null", "/a"),
        ("query", "form", False, "['a,b', c]", "/a?v=a%2Cb,c"),
        ("query", "spaceDelimited", False, "[a, b]", "/a?v=a%20b"),
        ("query", "pipeDelimited", False, "[a, b]", "/a?v=a%7Cb"),
        ("query", "deepObject", True, OBJECT, "/a?v[r]=1&v[g]=2"),
    ],
)
def test_styles(sent, place, style, explode, value, target):
    parameter = {"name": "v", "in": place, "style": style, "explode": explode, "schema": {}}
    files = document({"parameters": [parameter]}, "/a/{v}" if place == "path" else "/a")
    assert sent(files, f"{{v: {value}}}").target.replace("%5B", "[").replace("%5D", "]") == target


def test_headers_cookies_and_names_that_are_used_twice(sent):
    places = [("id", "path"), ("id", "query"), ("X-Tags", "header"), ("sid", "cookie")]
    files = document({"parameters": [{"name": name, "in": place, "schema": {}} for name, place in places]}, "/a/{id}")
    hit = sent(files, "{id: 1, query_id: 2, X-Tags: [a, b], sid: 'x;y'}")
    assert (hit.target, hit.headers["x-tags"], hit.headers["cookie"]) == ("/a/1?id=2", "a,b", "sid=x%3By")


@pytest.mark.parametrize(("collection", "query"), [(None, "v=a,b"), ("multi", "v=a&v=b"), ("pipes", "v=a%7Cb")])
def test_swaggers_collections(sent, collection, query):
    parameter = {"name": "v", "in": "query", "type": "array", "collectionFormat": collection}
    assert sent(document({"parameters": [parameter]}, version="2.0"), "{v: [a, b]}").target == f"/a?{query}"


@pytest.mark.parametrize(
    ("parameter", "values", "text"),
    [
        ({"name": "pet", "in": "body", "schema": {"type": "object"}}, "{body: {n: 1}}", '{"n":1}'),
        ({"name": "nick", "in": "formData", "type": "string"}, "{nick: a&b}", "nick=a%26b"),
    ],
)
def test_swaggers_bodies(sent, parameter, values, text):
    assert sent(document({"parameters": [parameter]}, method="post", version="2.0"), values).text == text


def test_a_whole_query_of_version_3_2(sent):
    parameter = {"name": "all", "in": "querystring", "content": {"application/x-www-form-urlencoded": {}}}
    assert sent(document({"parameters": [parameter]}, version="3.2.0"), "{all: {a: 1, b: x}}").target == "/a?a=1&b=x"


@pytest.mark.parametrize(
    ("media_type", "body", "text"),
    [
        ("application/merge-patch+json", "{nick: null}", '{"nick":null}'),
        ("application/x-www-form-urlencoded", "{a: {b: 1}}", "a[b]=1"),
        ("text/csv", "'a,b'", "a,b"),
    ],
)
def test_bodies(sent, media_type, body, text):
    hit = sent(with_body({}, media_type), f"{{body: {body}}}")
    assert (hit.headers["content-type"], hit.text) == (media_type, text)


@pytest.mark.parametrize("value", ["..", "''"])
def test_a_value_cannot_leave_its_segment(workspace, service, value):
    run = workspace.run(calling(f"{{v: {value}}}"), PRELUDE, document({}, "/a/{v}/b"))
    assert "would address something else" in run.error["message"] and not service.hits


def test_values_from_templates_are_checked_before_sending(workspace, service):
    files = with_body({"properties": {"age": {"type": "integer", "minimum": 0}}})
    error = workspace.run(calling("{body: {age: '{{ 1 - 2 }}'}}"), PRELUDE, files).error
    assert "was not sent" in error["message"] and "body.age" in error["message"] and not service.hits


@pytest.mark.parametrize(
    "head",
    [
        lambda url: {"servers": [{"url": url + "/{v}", "variables": {"v": {"default": "v1"}}}]},
        lambda url: {"version": "2.0", "host": url.removeprefix("http://"), "schemes": ["http"], "basePath": "/v1"},
    ],
)
def test_the_documents_server_is_the_default(workspace, service, head):
    workspace.run(
        calling("{}"), "connections: {Api: {type: http, openapi: api.json}}\n", document({}, **head(service.url))
    )
    assert list(service.hits) == ["/v1/a"]


def test_a_stored_run_keeps_its_operation_and_not_the_document(workspace, either_store, service):
    files = document({}, info={"description": "unused words " * 1000})
    text = calling("{}").replace("steps:\n", "steps:\n      - approval: Go on?\n")
    run = workspace.run(text, PRELUDE, files)
    (workspace.project / "api.json").unlink()
    assert workspace.store.approve(run.id).status == "success" and list(service.hits) == ["/a"]
    assert b"unused words" not in workspace.stored_bytes()


def test_a_changed_document_or_part_is_read_anew(workspace, service, monkeypatch, tmp_path):
    monkeypatch.setenv("STUDIOLO_CACHE", str(tmp_path / "cache"))
    operation, padding = {"parameters": [{"$ref": "v.json"}]}, {"description": "x" * 100_000}
    for path, place in (("/a", "query"), ("/a", "query"), ("/a", "header"), ("/b", "header")):
        files = document(operation, path, info=padding) | {"v.json": json.dumps({"name": "v", "in": place})}
        workspace.run(calling("{v: 1}"), PRELUDE, files)
    assert [hit.target for hits in service.hits.values() for hit in hits] == ["/a?v=1", "/a?v=1", "/a", "/b"]
    assert len(list(tmp_path.glob("cache/openapi/*/*"))) == 1
