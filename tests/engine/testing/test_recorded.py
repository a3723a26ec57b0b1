"""Tests that are made from runs. `bench.record` checks that each ends as its run did, and passes."""

import base64
import threading
import time
from datetime import date
from decimal import Decimal
from urllib.parse import quote

import pytest

import engine
from tests.fakes.service import Reply, eventually
from tests.harness import API, SECRET

CHARGE = "- http: {connection: Api, method: POST, path: /charge, json: {amount: 30}}\n"


@pytest.fixture(autouse=True)
def _has_service(service):
    """Every project here has the connection Api."""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("/charge", "/pay", '- "/charge"\n    + "/pay"'),
        ("POST", "PUT", '+ "PUT"'),
        ("30", "30, tip: 1", "request.json.tip\n    - (nothing)\n    + 1"),
        ("json:", "query: {all: 1}, json:", "request.query"),
    ],
)
def test_a_changed_request_fails(bench, service, old, new, shown):
    bench.steps(CHARGE)
    bench.run()
    bench.record()
    bench.edit(old, new)
    assert shown in bench.failures()
    assert list(map(len, service.hits.values())) == [1]


@pytest.mark.parametrize("prompts", [False, True])
def test_a_model_call_on_a_plain_connection_is_compared_by_its_tool_results(bench, prompts):
    bench.steps("""
        - set: {system: Be brief.}
        - http:
            connection: Api
            method: POST
            path: /v1/chat/completions
            json: {messages: [{role: system, content: "{{ system }}"}, {role: tool, content: sunny}]}
    """)
    bench.run()
    bench.record(prompts=prompts)
    bench.edit("Be brief.", "Be kind.")
    assert ("Be kind." in bench.failures()) if prompts else bench.failures() == ""
    bench.edit("sunny", "wet")
    assert "request.results[0]" in bench.failures()


@pytest.mark.slow
def test_a_large_response_is_kept_as_one_text(bench, service):
    service.on("/a", Reply(list(range(50_000))))
    bench.steps("- http: {connection: Api, path: /a}\n- script: Length(Source)")
    assert bench.run().result == 50_000
    assert bench.record().count("\n") < 30


@pytest.mark.slow
def test_no_form_of_a_secret_is_written_or_needed(bench, service, monkeypatch):
    forms = [SECRET, quote(SECRET, safe=""), base64.b64encode(SECRET.encode()).decode(), SECRET.encode().hex()]
    service.on("/a", Reply({SECRET: forms, "fake": {"$secret": "apiKey"}}, headers={"Set-Cookie": "id=Zq81xT; Path=/"}))
    service.on("/b", Reply(f"bad key {SECRET}", 401))
    bench.steps("""
        - http: {connection: Api, path: /a, query: {key: "{{ apiKey }}"}}
        - script: $hash = SHA256($apiKey); $copy = $apiKey + "!"
        - http: {connection: Api, method: POST, path: /b, json: {echo: "{{ Source }}", hash: "{{ hash }}"}}
    """)
    real_hash = bench.run().globals["hash"]
    monkeypatch.delenv("SERVICE_KEY")
    stored = bench.workspace.store.log("last", full=True)
    text = bench.record()
    assert not any(form in text for form in (*forms, "Zq81xT", real_hash))
    assert "{$secret: apiKey, form: base64}" in text and "$pairs: [[$secret, apiKey]]" in text
    assert bench.workspace.store.log("last", full=True) == stored and len(bench.workspace.store.runs()) == 1


@pytest.mark.parametrize("secret", ["", ", secret: true"])
def test_a_base_url_with_a_path(bench, service, monkeypatch, secret):
    monkeypatch.setenv("SERVICE_URL", f"{service.url}/team-Zq81xT")
    service.on("/team-Zq81xT/a", Reply({"next": f"{service.url}/team-Zq81xT/b"}))
    steps = '- http: {connection: Api, path: /a}\n- http: {connection: Api, url: "{{ Source.next }}"}'
    bench.steps(steps, prelude=API.replace("SERVICE_URL", f"SERVICE_URL{secret}"))
    assert bench.run().status == "success"
    assert ("Zq81xT" in bench.record()) != bool(secret)


def test_what_varies_comes_out_as_it_did(bench, service):
    bench.steps("""
        - script: $a = {GUID(), Now_(), Random(1, 1000000), GetServerName(), $jitterbit.operation.instance_guid}
        - javascript: SetScriptResult([Date.now(), Math.random()])
          save: b
        - {http: {connection: Api, method: POST, path: /a, json: ["{{ a }}", "{{ b }}"]}, idempotent: true}
        - script: Sleep(0.01); {$a, $b, Now_()}
    """)
    assert bench.run().status == "success"
    bench.record()


def test_awkward_values_survive(bench, service):
    texts = ["NO", "007", "1e3", "null", "~", "", " a", "a\r\nb\n\n", "a: b #c", "\x00\x85\u2028", "2026-01-01", "é😀"]
    data = {"id": 9223372036854775807, "texts": texts, "<<": {"error": 1.0}, "request": 1e300}
    service.on("/a", Reply(data))
    bench.write("""
        operations:
          Main:
            inputs: {given: {}}
            steps:
              - {http: {connection: Api, path: /a}, save: got}
              - http: {connection: Api, method: POST, path: /b, body: "{{ given[2] }}"}
            result: ["{{ given }}", "{{ got }}"]
    """)
    assert bench.run(given=[date(2026, 3, 1), Decimal("19.90"), b"\x00\x01", *texts]).status == "success"
    text = bench.record()
    assert "9223372036854775807" in text and '{$decimal: "19.90"}' in text


def test_parallel_answers_reach_the_requests_that_they_came_for(bench, service):
    service.handlers["/n"] = lambda hit: Reply({"n": len(service.hits["/n"])}, delay=0.05 / len(service.hits["/n"]))
    bench.steps("""
        - for_each:
            items: "{{ range(12) | list }}"
            concurrency: 6
            steps: [http: {connection: Api, path: /n}, script: '{Source, GUID(), Now_()}']
    """)
    assert bench.run().status == "success"
    bench.record()


def test_a_failed_branch(bench, service):
    service.on("/2", Reply("no", 404, delay=0.1))
    bench.steps("""- for_each: {items: [1, 2, 3, 4, 5], concurrency: 2, steps: [http: "{{ service }}/{{ item }}"]}""")
    bench.run()
    assert "answered 404" in bench.record()


def test_retries_and_a_resumed_failure(bench, service):
    service.on("/a", Reply(drop=True), Reply("busy", 503), Reply("busy", 503), Reply("fine"))
    service.on("/charge", Reply("no", 400))
    bench.steps("- {http: {connection: Api, path: /a}, retry: {attempts: 4, delay: 0.01}}\n" + CHARGE)
    bench.run()
    text = bench.record()
    assert "status: error" in text and "times: 2" in text and "the connection broke" in text
    assert bench.workspace.store.resume("last").status == "success"
    assert "status: 400" not in bench.record()


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        "http: {connection: Api, path: /slow}",
        "while: {condition: 'true', steps: [script: 'i = 0; While(i < 9000, i++; $passes = i)']}",
        "javascript: 'while (true) {}'",
        "script: Sleep(5)",
    ],
)
@pytest.mark.parametrize("limit", ["step", "operation"])
def test_time_outs(bench, service, step, limit):
    service.on("/slow", Reply(delay=3))
    on_step, on_operation = ("timeout: 0.2", "") if limit == "step" else ("", "timeout: 0.2")
    bench.write(f"""
        operations:
          Main:
            {on_operation}
            on_failure: Tell
            steps:
              - {step}
                on_error: continue
                {on_step}
              - run: Tell
          Tell: {{steps: [http: {{connection: Api, path: /tell, query: {{n: "{{{{ passes | default(0) }}}}"}}}}]}}
    """)
    assert bench.run().status == ("success" if limit == "step" else "error")
    assert "timed out after 0.2 s" in str(bench.workspace.operations())
    bench.record()


def test_approvals_at_each_stage(bench):
    bench.write("""
        operations:
          Main:
            steps:
              - for_each: {items: [1, 2, 3], concurrency: 3, steps: [{run: Pay, on_error: [script: $error.message]}]}
          Pay:
            inputs: {item: {}}
            approval: {notify: Tell}
            steps: [http: {connection: Api, method: POST, path: /pay}]
          Tell: {steps: [http: {connection: Api, method: POST, path: /tell, json: "{{ approval }}"}]}
    """)
    run, store = bench.run(), bench.workspace.store
    first, second, third = (one["id"] for one in sorted(run.waiting, key=lambda one: one["question"]))
    assert "stop: waiting" in bench.record()
    store.approve(run.id, second)
    bench.record()
    store.reject(run.id, third, reason="too dear", by="finance")
    assert store.approve(run.id, first).status == "success"
    assert "approved: false" in bench.record()


def test_an_expired_approval_and_a_cancelled_run(bench):
    bench.steps("- {approval: {question: One, expires: 0.01}, on_error: continue}\n- approval: Two")
    bench.run()
    time.sleep(0.02)
    bench.workspace.store.resume("last")
    bench.workspace.store.cancel("last")
    text = bench.record()
    assert "expired: true" in text and "status: cancelled" in text


@pytest.mark.parametrize(
    ("answer", "written"),
    [("approved", "json:"), ("already_done", "already_done: unknown"), ("rejected", "unknown: true")],
)
def test_a_write_in_doubt(bench, service, answer, written):
    bench.steps(CHARGE)
    service.on("/charge", Reply(hold=(hold := threading.Event())))
    process, store = bench.workspace.start("run", bench.project), bench.workspace.store
    service.wait_for("/charge")
    with pytest.raises(engine.UsageError, match="still running"):
        bench.record()
    process.kill()
    process.wait()
    hold.set()
    assert "stop: interrupted" in bench.record()
    store.resume("last")
    assert "stop: waiting" in bench.record()
    store.reopen("last", answer=answer).run()
    assert written in bench.record()


@pytest.mark.slow
@pytest.mark.parametrize("step", ["script: Sleep(600)", "script: 'While(true, i = 0; While(i < 40000, i++))'"])
def test_a_run_that_was_cancelled_at_work(bench, step):
    bench.steps(f"- {step}")
    execution = engine.load(bench.project, bench.workspace.store).start()
    worker = threading.Thread(target=execution.run)
    worker.start()
    eventually(lambda: bench.workspace.operations())
    bench.workspace.store.cancel("last")
    worker.join()
    assert "stop: cancelled" in bench.record()


def test_state_is_what_the_run_saw_and_its_writes_are_compared(bench):
    bench.steps('- {state: {get: n, default: 0}, save: n}\n- state: {set: n, value: "{{ n + 1 }}"}')
    assert [bench.run().result, bench.run().result] == [1, 2]
    bench.record()
    bench.edit("n + 1", "n + 2")
    assert "request.value\n    - 2\n    + 3" in bench.failures()


def test_a_variable_that_had_no_value(bench, monkeypatch):
    monkeypatch.delenv("SERVICE_URL")
    bench.steps(CHARGE)
    bench.run()
    assert "service: {$unset: true}" in bench.record()


def test_a_secret_that_was_left_empty(bench):
    bench.steps(
        "- {http: 'https://shop.invalid/', if: '$key != \"\"'}",
        prelude='variables: {key: {env: NO_SUCH_KEY, secret: true, default: ""}}\n',
    )
    bench.run()
    assert 'key: ""' in bench.record()


def test_no_file_is_overwritten(bench):
    bench.steps(CHARGE)
    bench.run()
    for name in (None, None, "mine"):
        bench.record(name=name)
    assert sorted(file.name for file in (bench.project / "tests").iterdir()) == [
        "main-2.yaml",
        "main.yaml",
        "mine.yaml",
    ]
    for name, words in (("mine", "exists already"), ("../out", "plain name")):
        with pytest.raises(engine.UsageError, match=words):
            bench.record(name=name)


def test_a_project_that_has_changed_since_the_run_gets_a_note(bench):
    bench.steps(CHARGE)
    bench.run()
    bench.edit("/charge", "/pay")
    (note,) = engine.record_test(bench.project, "last", bench.workspace.store).notes
    assert "fails with today's files" in note and "/pay" in note
    bench.edit("operations:", "name: other\noperations:")
    with pytest.raises(engine.UsageError, match='no run of the project "other"'):
        bench.record()


def test_a_password_in_a_plain_variable_is_replaced(bench, monkeypatch):
    monkeypatch.setenv("DB", "postgresql://app:p@ss-Zq81xT@db.invalid/shop")
    bench.steps("- log: Hello", prelude="variables: {db: {env: DB}}\n")
    bench.run()
    assert "db: postgresql://app:stand-in@db.invalid/shop" in bench.record()
