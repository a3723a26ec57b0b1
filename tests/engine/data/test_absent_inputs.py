"""An optional input that was not given is left out of a JSON body, and a null that was given is sent."""

import pytest

from tests.engine.server.serving import serving
from tests.fakes.desk import Desk
from tests.fakes.providers import asks, call, says
from tests.harness import API

INPUTS = "inputs: {phone: {type: string, required: false}}"
SEND = 'http: {connection: Api, method: PATCH, path: /me, json: {fax: null, phone: "{{ phone }}"}}'
PATCH = f"Patch: {{description: Patches., {INPUTS}, steps: [{SEND}]}}"
GIVEN = pytest.mark.parametrize("given", [{}, {"phone": None}, {"phone": ""}, {"phone": "1"}], ids=str)


def sent(service):
    return [hit.json for hit in service.hits["/me"]]


@pytest.mark.slow
@GIVEN
@pytest.mark.parametrize(
    "rest",
    [
        f"steps: [{SEND}]",
        "steps: [" + SEND.partition("json")[0] + """json: "{{ {'fax': null, 'phone': phone} }}"}]""",
        "steps: [run: Patch]",
        'steps: [run: {operation: Patch, with: {phone: "{{ phone }}"}}]',
        "steps: [run: {operation: Patch, wait: false}]",
        "steps: [], on_success: Patch",
        """steps: [script: 'RunOperation("<TAG>operation:Patch</TAG>")']""",
        "steps: [run: {operation: Other, with: {phone: x}}, run: Patch]",
        "steps: [for_each: {items: [1, 2], concurrency: 2, steps: [set: {p: '{{ phone }}'}]}, "
        + SEND.replace("{ phone }", "{ p }") + "]",
        "steps: [set: {body: {fax: null, phone: '{{ phone }}'}}, " + SEND.partition("json")[0] + "json: '{{ body }}'}]",
    ],
)  # fmt: skip
def test_it_is_told_from_null_wherever_it_is_passed(workspace, service, rest, given):
    text = f"operations:\n  Main: {{{INPUTS}, {rest}}}\n  {PATCH}\n  Other: {{{INPUTS}, steps: []}}"
    assert workspace.run(text, API, **given).error is None
    assert sent(service) == [{"fax": None, **given}]


@GIVEN
def test_it_is_told_from_null_after_a_wait(workspace, service, given):
    text = f"operations:\n  Main: {{{INPUTS}, steps: [{SEND}, approval: Again?, {SEND}]}}"
    assert workspace.store.approve(workspace.run(text, API, **given).id).status == "success"
    assert sent(service) == [{"fax": None, **given}] * 2


@GIVEN
def test_a_model_gives_it_or_not(workspace, service, given):
    with Desk(workspace) as desk:
        desk.model.script(asks(call("patch", given)), says("Done."))
        assert desk.run(tools="[Patch]", operations=PATCH).error is None
    assert sent(service) == [{"fax": None, **given}]


@pytest.mark.slow
@GIVEN
def test_an_api_caller_gives_it_or_not(workspace, service, given):
    text = f"operations:\n  Main: {{api: {{path: /me, auth: none}}, {INPUTS}, steps: [{SEND}]}}"
    with serving(workspace.load(text, API)) as client:
        assert client.post("/api/me", json=given).status_code == 200
    assert sent(service) == [{"fax": None, **given}]


def test_a_global_that_is_only_declared_gives_nothing(workspace, service):
    steps = "[run: Patch, run: Patch, script: $phone = Null(), run: Patch]"
    workspace.run(f"globals: {{phone: null}}\noperations:\n  Main: {{steps: {steps}}}\n  {PATCH}", API)
    assert sent(service) == [{"fax": None}, {"fax": None}, {"fax": None, "phone": None}]


def test_what_else_stands_for_it(workspace, service):
    text = """
        operations:
          Main:
            inputs: {a: {required: false}, b: {required: false}, c: {default: 1}}
            steps:
              - script: $b = Null()
              - http:
                  connection: Api
                  method: PATCH
                  path: /me
                  json:
                    trimmed: "{{ a | trim }}"
                    number: "{{ a | int }}"
                    member: "{{ a.city }}"
                    deep: [{a: "{{ a }}"}, "{{ a }}"]
                    instead: "{{ a | default('x') }}"
                    cleared: "{{ a | default(null) }}"
                    tests: "{{ [a is defined, a is null, b is defined] }}"
                    set: "{{ b }}"
                    c: "{{ c }}"
    """
    assert workspace.run(text, API).globals["a"] is None
    expected = {"deep": [{}, None], "instead": "x", "cleared": None, "tests": [False, True, True], "set": None, "c": 1}
    assert sent(service) == [expected]


def test_a_mapping_passes_an_absent_input_on(workspace, service):
    text = """
        operations:
          Main:
            inputs: {phone: {required: false}}
            steps:
              - transform: {mapping: {phone: $phone, fax: Null()}}
              - http: {connection: Api, method: PATCH, path: /me, json: "{{ Source }}"}
    """
    workspace.run(text, API)
    assert service.hits["/me"][0].json == {"fax": None}
