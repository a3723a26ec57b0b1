"""Model calls in project tests."""

import pytest
import yaml

from engine import ProjectError
from engine.testing import record_test, run_tests
from tests.fakes.providers import asks, call, cut_off, fails, says
from tests.fakes.service import Reply

BY_HAND = """
answers:
  Ask:
    agent:
      - {status: 429}
      - calls: [{name: ping}, {name: look_up, arguments: {key: a}}]
      - {text: Found., usage: {input_tokens: 7}}
  Look Up:
    http: {json: {id: 1}}
expect:
  result: Found.
  globals: {usage: {input_tokens: 7, output_tokens: 0}}
"""


def failures(workspace):
    return [str(verdict.failures) for verdict in run_tests(workspace.project) if not verdict.passed]


def test_one_file_written_by_hand_serves_every_provider(any_desk, workspace):
    workspace.write(any_desk.text("stream: true"), files={"tests/ask.yaml": BY_HAND})
    assert failures(workspace) == [] and not any_desk.model.requests


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("{txet: Hi}", 'did you mean "text"'),
        ("{calls: [ping]}", 'takes as "calls" a list'),
        ("{text: Hi, usage: {tokens: 1}}", 'takes as "usage"'),
        ("{text: Hi, ending: over}", 'takes as "ending"'),
        ("{status: busy}", 'takes a number as "status"'),
    ],
)
def test_a_wrong_answer_says_what_is_right(desk, workspace, answer, words):
    workspace.write(desk.text(), files={"tests/ask.yaml": f"answers: {{Ask: {{agent: [{answer}]}}}}"})
    with pytest.raises(ProjectError, match=words):
        run_tests(workspace.project)


@pytest.mark.slow
@pytest.mark.usefixtures("no_backoff")
@pytest.mark.parametrize("ending", [says("Done."), cut_off("Do")], ids=["answer", "cut off"])
def test_a_recording_ignores_wording_and_notices_data(any_desk, workspace, service, ending):
    service.on("/keys/a", Reply("gone", 404))
    calls = [call("ping"), call("look_up", {"key": "a"}), call("look_up", '{"key":')]
    any_desk.model.script(fails(503), asks(*calls), ending)
    any_desk.run("stream: true")
    record_test(workspace.project, "last", workspace.store)
    [file] = (workspace.project / "tests").iterdir()
    answers = yaml.safe_load(file.read_text())["answers"]
    assert "127.0.0.1" not in str(answers) and "Be brief" not in file.read_text()
    assert answers["Ask"]["agent"][1]["calls"][0]["name"] == "ping"

    text = any_desk.text("stream: true")
    workspace.write(text.replace("Be brief.", "Be kind.").replace("Look up a key.", "Find it."))
    assert failures(workspace) == []
    workspace.write(text.replace('"pong "', '"ping "'))
    assert "ping guest" in failures(workspace)[0]
