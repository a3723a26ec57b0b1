"""Evaluations ask the real model, and touch nothing else."""

import json
from xml.etree import ElementTree

import pytest

import engine
from tests.fakes.desk import Desk
from tests.fakes.providers import asks, call, fails, says
from tests.harness import ROOT


@pytest.fixture
def desk(workspace, service):
    with Desk(workspace) as opened:
        opened.connections = opened.connections.replace(
            "api_key:", "prices: {m: {input: 1000, output: 5000}}, api_key:"
        )
        yield opened
        assert not opened.model.refusals


def write(desk, text, **parts):
    return desk.workspace.write(desk.text(**parts), files={"evals/desk.yaml": text})


def evaluate(desk, text, *replies, **options):
    desk.model.script(*replies)
    return engine.run_evals(write(desk, text), workers=1, **options)


def reasons(report):
    return [failure["message"] for case in report["cases"] for failure in case["failures"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expect", "reason"),
    [
        (
            "tools: [ping, {name: Refund, with: {amount: 30}}], contains: [GRÜSSE, 2.10], matches: ^G, max_cost: 0.45",
            None,
        ),
        ("tools: [refund, ping]", "ping was not called after refund"),
        ("tools: [{name: refund, with: {amount: 31}}]", 'refund was not called with {"amount":31}'),
        ("not_tools: [charge, refund]", "refund was called"),
        ("not_tools: [refnud]", 'there is no tool "refnud"; did you mean "refund"?'),
        ("contains: 2.100", 'the answer lacks "2.100"'),
        ("not_contains: [grüße]", 'the answer has "grüße"'),
        ("matches: '^2'", "the answer does not match ^2"),
        ("max_cost: 0.4", "it cost more than $0.4"),
    ],
)
def test_expectations(desk, workspace, service, expect, reason):
    text = (
        "answers: {Refund: {http: {json: 1}}, Charge: {http: unused}}\n" + f"cases: [{{name: a, expect: {{{expect}}}}}]"
    )
    report = evaluate(desk, text, asks(call("ping")), asks(call("refund", {"amount": 30})), says("Grüße, 2.10"))
    assert (reasons(report), report["pass_rate"]) == (([reason], 0) if reason else ([], 1))
    assert [report["cases"][0][key] for key in ("input_tokens", "cost")] == [300, 0.45]
    assert not service.hits and workspace.store.runs() == []


def test_an_effect_without_an_answer_fails_the_try(desk, service):
    (reason,) = reasons(evaluate(desk, "cases: [name: a]", asks(call("charge"))))
    assert "has no answer" in reason and not service.hits


def test_the_request_chooses_its_answer_and_a_case_may_refuse(desk):
    text = """
        answers:
          Look Up:
            http: [{request_has: {path: /keys/a}, json: 1}, {request_has: {path: /keys/b}, json: 2}]
        cases:
          - {name: a, answers: {Refund: {approval: {approved: false, reason: too much}}}}
    """
    calls = [*(call("look_up", {"key": key}) for key in "bab"), call("refund", {"amount": 1})]
    assert evaluate(desk, text, asks(*calls), says("Done."))["ok"]
    assert desk.model.results()[:3] == ["2", "1", "2"] and "too much" in desk.model.results()[3]


def test_the_pass_rate_is_over_all_tries(desk):
    text = "repeats: 4\npass_rate: %s\ncases: [{name: a, expect: {contains: good}}]"
    for needed, is_ok in ((0.75, True), (0.8, False)):
        report = evaluate(desk, text % needed, says("bad"), *[says("good")] * 3)
        assert (report["pass_rate"], report["ok"], report["cases"][0]["failures"][0]["try"]) == (0.75, is_ok, 1)


def test_a_judge(desk):
    text = "judge: {connection: Model, model: wise}\nrepeats: 3\ncases: [{name: a, expect: {judge: It is polite.}}]"
    verdicts = [says(json.dumps({"reason": "Why.", "passed": passed})) for passed in (True, False)]
    report = evaluate(
        desk, text, says("Please."), verdicts[0], says("{{ apiKey }}"), verdicts[1], says("Hm."), fails(400)
    )
    labelled, broken = reasons(report)
    assert "model-labelled" in labelled and broken.startswith("the judge failed")
    asked = desk.model.requests[3]
    assert (asked["model"], json.loads(asked["messages"][1]["content"])["answer"]) == ("wise", "{{ apiKey }}")


def test_documents_are_really_searched(desk, workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("STUDIOLO_CACHE", str(tmp_path))
    desk.connections += "  Docs: {type: knowledge, files: a.md}\n"
    workspace.write("", files={"a.md": "Thirty days."})
    desk.model.script(asks(call("search_docs", {"query": "days"})), says("30"))
    assert engine.run_evals(write(desk, "cases: [name: a]", tools="[search: Docs]"))["ok"]
    assert "Thirty days." in desk.model.results()[0]


def test_the_command_compares_variants(desk, workspace):
    project = write(desk, "cases: [{name: polite, inputs: {question: Hi}, expect: {contains: please}}]")
    desk.model.script(says("Please."), says("No."))
    options = ["--compare", "model=m,other", "--set", "question=Ho", "--junit", "out.xml", "--workers", 1]
    lines = workspace.cli("evals", project, *options, exit=1).stdout.splitlines()
    assert [line.split()[:5] for line in lines[1:3]] == [
        ["polite", "model=m", "1/1", "110", "$0.1500"],
        ["polite", "model=other", "0/1", "110", "unknown"],
    ]
    assert '  project/evals/desk.yaml:1:67: the answer lacks "please"' in lines
    assert [(one["model"], one["messages"][1]["content"]) for one in desk.model.requests] == [
        ("m", "Ho"),
        ("other", "Ho"),
    ]
    assert ElementTree.parse(workspace.folder / "out.xml").getroot().get("failures") == "1"
    assert "studiolo evals" in workspace.cli("eval", project, exit=2).stderr
    assert 'did you mean "question"' in workspace.cli("evals", project, "--set", "qestion=a", exit=2).stderr


def test_runs_become_cases(desk, workspace, service):
    project = desk.load()
    for key in "ab":
        desk.model.script(asks(call("look_up", {"key": key})), says("Done."))
        project.run(None, {"question": f"Find {key}"})
        workspace.cli("evals", workspace.project, "--from", "last")
    assert "already has" in workspace.cli("evals", workspace.project, "--from", "last", exit=2).stderr
    desk.model.script(asks(call("look_up", {"key": "other words"})), says("Found."), says("Unsure."))
    assert reasons(engine.run_evals(workspace.project, workers=1)) == ["look_up was not called"]
    assert (
        list(service.hits) == ["/keys/a", "/keys/b"] and desk.model.requests[-1]["messages"][1]["content"] == "Find b"
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "1:1: error: "),
        ("cases: []", '1:8: error: "cases"'),
        ("cases: [{name: a, expect: {contain: b}}]", 'did you mean "contains"'),
        ("cases: [{name: a, expect: {matches: '('}}]", "no regular expression"),
        ("cases: [{name: a, expect: {judge: b}}]", "no model is named to judge"),
        ("judge: {connection: Api, model: m}\ncases: [name: a]", 'no model connection "Api"'),
        ("cases: [{name: a, inputs: {qestion: b}}]", 'did you mean "question"'),
        ("operation: Aks\ncases: [name: a]", 'did you mean "Ask"'),
        ("cases: [name: a, name: a]", "another case"),
        ("answers: {Charge: {htp: 1}}\ncases: [name: a, name: b]", 'did you mean "http"'),
        ("pass_rate: 90\ncases: [name: a]", "pass_rate"),
    ],
)
def test_mistakes_come_before_any_call(desk, text, words):
    with pytest.raises(engine.ProjectError) as raised:
        evaluate(desk, text)
    (problem,) = map(str, raised.value.problems)
    assert problem.startswith("evals/desk.yaml:") and words in problem


def test_the_manuals_example(desk, workspace):
    text = (ROOT / "docs/evaluations.md").read_text("utf-8").split("```")[1].partition("\n")[2]
    tools = desk.text().replace("key: {type: string, description: The key}", "number: {}").replace("{{ key }}", "7")
    verdict = says('{"reason": "Fine.", "passed": true}')
    desk.model.script(*[asks(call("look_up", {"number": 7})), says("It has shipped."), verdict] * 3)
    assert engine.run_evals(workspace.write(tools, files={"evals/support.yaml": text}), workers=1)["pass_rate"] == 1
