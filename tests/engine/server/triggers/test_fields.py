"""Forms, queries and bodies as browsers and services really send them."""

import pytest

from tests.engine.server.serving import run_statuses

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
PROJECT = """
    operations:
      Main:
        api: {path: /go, auth: none}
        inputs:
          ok: {type: boolean, default: false}
          maybe: {type: [boolean, "null"], required: false}
          n: {type: integer, default: 7}
          price: {type: number, required: false}
          name: {type: string, required: false}
          size: {type: string, enum: [S, L], required: false}
          tag: {type: array, items: {type: string}, required: false}
          flags: {type: array, items: {type: boolean}, required: false}
          user: {type: object, properties: {age: {type: integer}}, required: false}
        steps: [log: got]
        result: {ok: "{{ ok }}", maybe: "{{ maybe }}", n: "{{ n }}", price: "{{ price }}", name: "{{ name }}",
                 size: "{{ size }}", tag: "{{ tag }}", flags: "{{ flags }}", user: "{{ user }}"}
      Needs:
        api: {path: /needs, auth: none}
        inputs: {n: {type: integer}}
        steps: [log: got]
      Read:
        api: {method: GET, path: /read, auth: none}
        steps: [respond: {headers: {X-Method: "{{ jitterbit.api.request.method }}"}, body: four}]
"""


def given(answer):
    assert answer.status_code == 200, answer.text
    return {name: value for name, value in answer.json().items() if value not in (None, 7) and name != "ok"} | (
        {"ok": True} if answer.json()["ok"] is True else {}
    )


@pytest.mark.slow
def test_fields_become_their_declared_types(serve):
    client = serve(PROJECT)
    for fields, inputs in [
        ("ok=on&maybe=0", {"ok": True, "maybe": False}),
        ("ok=0&ok=1&n=1", {"ok": True, "n": 1}),
        ("ok=&n=&price=&size=&flags=&user=&name=", {"name": ""}),
        ("name=on&price=.5", {"name": "on", "price": 0.5}),
        ("name=on&price=-07", {"name": "on", "price": -7}),
        ("tag[]=a", {"tag": ["a"]}),
        ("tag%5B%5D=1&tag%5B%5D=[2]", {"tag": ["1", "[2]"]}),
        ("tag[10]=b&tag[9]=a", {"tag": ["a", "b"]}),
        ("flags=on&flags=0", {"flags": [True, False]}),
        ("user[age]=3&user[zip]=007&user[pets][]=cat", {"user": {"age": 3, "zip": "007", "pets": ["cat"]}}),
    ]:
        assert given(client.post("/api/go", content=fields, headers=FORM)) == inputs, fields
        assert given(client.post(f"/api/go?{fields}")) == inputs, fields
    assert given(client.post("/api/go", files={"ok": (None, "on"), "tag[]": (None, "a")})) == {"ok": True, "tag": ["a"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "words"),
    [("go?ok=2", "ok: 2"), ("go?n=on", 'n: "on"'), ("go?n[]=1", "n: ["), ("needs?n=", "n: a value is required")],
)
def test_what_fits_no_type_is_refused(serve, target, words):
    answer = serve(PROJECT).post(f"/api/{target}")
    assert (answer.status_code, words in answer.json()["error"]) == (422, True)


def test_json_is_read_under_another_label(serve):
    client, text = serve(PROJECT), {"Content-Type": "text/plain;charset=UTF-8"}
    assert given(client.post("/api/go?n=2", content='{"name": "é", "n": 1}', headers=text)) == {"name": "é", "n": 2}
    broken = client.post("/api/go", content='{"name": "a",}', headers=text)
    assert (broken.status_code, "not usable JSON" in broken.json()["error"]) == (400, True)
    assert given(client.post("/api/go", content="{not meant as JSON}", headers=text)) == {}


def test_head_is_a_get_without_its_body_and_starts_no_other_trigger(serve, workspace):
    client = serve(PROJECT)
    assert (client.head("/api/go").status_code, run_statuses(workspace)) == (405, [])
    assert client.head("/api/read", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    answer = client.head("/api/read")
    assert (answer.status_code, answer.content) == (200, b"")
    assert (answer.headers["content-length"], answer.headers["x-method"]) == ("4", "GET")
