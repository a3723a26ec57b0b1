"""A number or a time that is only passed on arrives as it was, by whichever way it goes."""

import json
from decimal import Decimal

import pytest

import engine
from engine import as_text, from_json, to_json
from tests.engine.server.serving import serving
from tests.fakes.desk import Desk
from tests.fakes.providers import PROVIDERS, asks, call, says
from tests.fakes.service import Reply
from tests.harness import API

AMOUNT = "2345678901.1234567891"
BODY = f'{{"amount":{AMOUNT}}}'
READ = "- {http: {connection: Api, path: /in}, save: got}\n"
SEND = '- http: {connection: Api, method: POST, path: /out, json: {amount: "{{ out }}"}}\n'


@pytest.mark.parametrize(
    "text", [AMOUNT, "0.10000000000000001", "9007199254740993.0", "1E+401", "1E-401", "19.9", "1.0"]
)
def test_json_is_written_as_it_was_read(text):
    assert to_json(from_json(f"[{text}]")) == f"[{text}]"


def test_only_what_a_float_would_round_is_a_decimal():
    assert [type(number) for number in from_json("[19.90, 1e22, 0.30000000000000004, 0.50000000000000000000]")] == [
        float
    ] * 4
    with pytest.raises(ValueError, match="exponent"):
        from_json("1e99999999999999999999")


def test_a_small_number_has_no_exponent_in_text():
    texts = [as_text(1e-8), as_text(Decimal("1E-8")), to_json(Decimal("1E-8"))]
    texts += engine.evaluate("""{"" + 0.00000001, GetJSONString('[1E-8]', "/0")}""")
    assert texts == ["0.00000001"] * 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        '- set: {out: "{{ got.amount }}"}',
        f"- set: {{out: {AMOUNT}}}",
        '- set: {out: "{{ (got | tojson | fromjson).amount }}"}',
        "- script: $out = JSONParser($jitterbit.response).amount",
        '- script: $out = JSONParser(GetJSONString($jitterbit.response, "/amount"))',
        "- {transform: {mapping: [Source.amount]}, save: all}\n- script: $out = $all[0]",
        "- javascript: $out = JSON.parse(JSON.stringify($got)).amount",
        '- state: {set: kept, value: "{{ got.amount }}"}\n- {state: {get: kept}, save: out}',
        '- file: {write: a.json, content: "{{ got }}"}\n- file: {read: a.json}\n- set: {out: "{{ Source.amount }}"}',
        '- {python: {function: "same.py:same", with: {value: "{{ got.amount }}"}}, save: out}',
    ],
)
def test_a_number_keeps_its_digits_over_an_approval(workspace, service, steps):
    service.on("/in", Reply(BODY, headers={"Content-Type": "application/json"}))
    run = workspace.run_steps(
        f"{READ}{steps}\n- approval: Go on?\n{SEND}", API, {"same.py": "def same(value): return value"}
    )
    assert workspace.store.reopen(run.id, answer="approved").run().error is None
    assert service.hits["/out"][0].text == BODY


@pytest.mark.parametrize("given", [f"--set=out={AMOUNT}", "--input=in.json", "--input=in.yaml"])
def test_a_number_from_the_command_line(workspace, service, given):
    for name in ("in.json", "in.yaml"):
        (workspace.folder / name).write_text(f'{{"out": {AMOUNT}}}')
    project = workspace.write(
        f"operations:\n  Main:\n    inputs: {{out: {{type: number}}}}\n    steps:\n    {SEND}", API
    )
    assert from_json(workspace.cli("run", project, given, "--json").stdout)["globals"]["out"] == Decimal(AMOUNT)
    assert service.hits["/out"][0].text == BODY
    workspace.cli("test", project, "--from", "last")
    workspace.cli("test", project)


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["true", "false"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_number_as_the_argument_of_a_tool(workspace, service, monkeypatch, provider, stream):
    # The fakes write JSON with floats, so the digits go in after that.
    dumps = json.dumps
    monkeypatch.setattr(json, "dumps", lambda *parts, **options: dumps(*parts, **options).replace("0.125", AMOUNT))
    pay = f"Pay: {{description: Pay., inputs: {{out: {{type: number}}}}, steps: [{SEND[2:].strip()}]}}"
    with Desk(workspace, provider) as desk:
        desk.model.script(asks(call("pay", {"out": 0.125})), says("Paid."))
        assert desk.run(f"stream: {stream}", "[Pay]", pay).result == "Paid."
    assert service.hits["/out"][0].text == BODY


def test_a_number_through_an_api_trigger(workspace, service):
    project = workspace.load("""
        operations:
          Echo:
            api: {method: POST, path: /echo, auth: none}
            inputs: {amount: {type: number}}
            steps: [log: echo]
            result: {amount: "{{ amount }}"}
    """)
    with serving(project) as client:
        answers = [client.post("/api/echo", content=BODY), client.post(f"/api/echo?amount={AMOUNT}")]
    assert [answer.text for answer in answers] == [BODY, BODY]


ZONED = """
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

def noon():
    return datetime(2026, 3, 28, 12, tzinfo=ZoneInfo("Europe/Berlin"))

def next_day(moment):
    return moment + timedelta(days=1)
"""


@pytest.mark.slow
@pytest.mark.parametrize("wait", ["approval: Go on?", "log: no wait"])
@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("script: $out = $at", "2026-03-28T12:00:00+01:00"),
        ("javascript: $out = $at", "2026-03-28T12:00:00+01:00"),
        ('script: $out = DateAdd("dd", 1, $at)', "2026-03-29 10:00:00"),
        ("script: $out = Date($at) + 86400", "2026-03-29T13:00:00+02:00"),
        (
            '{python: {function: "zoned.py:next_day", with: {moment: "{{ at }}"}}, save: out}',
            "2026-03-29T12:00:00+02:00",
        ),
        ('script: $out = Date("2026-07-04T18:30:00+02:00") - 60', "2026-07-04T18:29:00+02:00"),
        ('script: $out = Date("4 July 2026 18:30 UTC")', "2026-07-04T18:30:00+00:00"),
        ('script: $out = Date("2026-07-04 18:30:00") + 60', "2026-07-04T18:31:00"),
    ],
)
def test_a_time_keeps_its_zone(workspace, service, wait, step, expected):
    steps = f'- {{python: {{function: "zoned.py:noon"}}, save: at}}\n- {wait}\n- {step}\n{SEND}'
    run = workspace.run_steps(steps, API, {"zoned.py": ZONED})
    if run.waiting:
        workspace.store.reopen(run.id, answer="approved").run()
    assert service.hits["/out"][0].json == {"amount": expected}


def test_the_clock_says_that_it_is_in_utc(workspace, service):
    workspace.run_steps(f"- script: $out = Now() - 3600\n{SEND}", API)
    assert service.hits["/out"][0].json["amount"].endswith("+00:00")
