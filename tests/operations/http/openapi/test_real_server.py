"""Steps and tools against a FastAPI application, with the document that it publishes."""

import json
from typing import Annotated, Literal
from urllib.request import urlopen

import pytest
from fastapi import Body, Cookie, FastAPI, Form, Header, Query, UploadFile
from pydantic import BaseModel

from tests.fakes.asgi import serving
from tests.operations.http.openapi.documents import PRELUDE, calling

application = FastAPI(generate_unique_id_function=lambda route: route.name)
cancelled = []


class Category(BaseModel):
    name: str
    kind: Literal["a", "b"] | None = None
    children: list["Category"] = []


@application.put("/categories/{name}")
def put_category(
    name: str,
    category: Category,
    tags: Annotated[list[int], Query()],
    x_tenant: Annotated[str, Header()],
    theme: Annotated[str, Cookie()],
):
    return [name, category.children[0].kind, tags, x_tenant, theme]


@application.post("/forms")
def post_form(nick: Annotated[str, Form()], sizes: Annotated[list[int], Form()]):
    return [nick, sizes]


@application.post("/scans")
def post_scan(note: Annotated[str, Form()], scans: list[UploadFile]):
    return [note, *([scan.filename, scan.file.read().hex()] for scan in scans)]


@application.post("/blobs")
def post_blob(data: Annotated[bytes, Body(media_type="application/octet-stream")]):
    return {"hex": data.hex()}


@application.get("/numbers")
def list_numbers(page: int, size: int):
    return list(range(5))[(page - 1) * size : page * size]


@application.get("/orders/{order_id}", summary="Get an order and its status")
def get_order(order_id: int):
    return {"id": order_id, "status": "packed"}


@application.delete("/orders/{order_id}", summary="Cancel an order")
def cancel_order(order_id: int):
    cancelled.append(order_id)
    return {"id": order_id, "status": "cancelled"}


@pytest.fixture(scope="module")
def url():
    with serving(application) as address:
        yield address


@pytest.fixture
def files(url, monkeypatch):
    monkeypatch.setenv("SERVICE_URL", url)
    return {"api.json": json.dumps(json.load(urlopen(f"{url}/openapi.json"))), "a.pdf": b"%PDF\xff\x00"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("operation", "values", "result"),
    [
        (
            "put_category",
            "{name: ä b, tags: [1, 2], x-tenant: t, theme: dark, body: {name: n, children: [{name: c, kind: b}]}}",
            ["ä b", "b", [1, 2], "t", "dark"],
        ),
        ("post_form", "{body: {nick: a&é, sizes: [1, 2]}}", ["a&é", [1, 2]]),
        ("post_scan", "{body: {note: n, scans: ['{{ Source }}']}}", ["n", ["a.pdf", "25504446ff00"]]),
        ("post_blob", "{body: '{{ Source }}'}", {"hex": "25504446ff00"}),
        ("list_numbers", "{size: 2}, paginate: {page: page}", [0, 1, 2, 3, 4]),
    ],
)
def test_steps(workspace, files, operation, values, result):
    text = calling(values, operation).replace("steps:\n", "steps:\n      - file: {read: a.pdf, format: binary}\n")
    run = workspace.run(text, PRELUDE, files)
    assert (run.error, run.result) == (None, result)


@pytest.mark.model
def test_the_embedded_model_cancels_an_order_once_a_person_agrees(workspace, files):
    steps = """
        - agent: {connection: Model, model: granite, prompt: Cancel order 1042., tools: [{api: Api, allow: ["*order"]}]}
    """
    run = workspace.run_steps(steps, PRELUDE + "  Model: {type: openai, base_url: local}\n", files)
    assert "DELETE" in run.waiting[0]["question"] and cancelled == []
    workspace.store.approve(run.id)
    assert cancelled == [1042]
