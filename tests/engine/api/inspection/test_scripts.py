"""A script that inspects a run reads what the step could, and does nothing else."""

import re

import pytest

from engine import StepError, UsageError
from engine.api.inspection import evaluation

PRELUDE = """
connections:
  Files: {type: folder, path: .}
  Data: {type: sql, url: "sqlite:///data.db"}
scripts:
  Twice: _1 * 2
"""


@pytest.fixture
def evaluate(workspace):
    workspace.run_steps(
        "- script: $total = 7; $list = {1}\n- transform: {mapping: {id: '5'}}\n- approval: Go?", PRELUDE
    )
    return lambda script: workspace.store.inspect("last", script=script)["result"]


def test_it_reads_globals_and_source_and_keeps_its_changes_to_itself(evaluate):
    script = "$list[1] = Source.id; $total += 7; {$total, $list, $jitterbit.operation.name}"
    assert evaluate(script) == [14, [1, 5], "Main"]
    assert evaluate('RunScript("<TAG>script:Twice</TAG>", $total)') == 14


@pytest.mark.parametrize(
    ("script", "action"),
    [
        ('RunOperation("<TAG>operation:Main</TAG>")', "run an operation"),
        ('WriteFile("<TAG>endpoint:Files</TAG>", "x", "x.txt")', "call WriteFile"),
        ('DBLookup("<TAG>endpoint:Data</TAG>", "SELECT 1")', "call DBLookup"),
        ('SendSystemEmail("a@example.invalid", "a", "b")', "call SendSystemEmail"),
        ('Eval(ReadCache("a"), 0)', "call ReadCache"),
        ("Sleep(1)", "sleep"),
        ('CancelOperation("x")', "cancel an operation"),
        ("GetServerName()", "read the host name"),
    ],
)
def test_an_effect_is_refused(workspace, evaluate, script, action):
    with pytest.raises(UsageError, match=f"a script that inspects a run cannot {action},"):
        evaluate(script)
    assert [file.name for file in workspace.project.iterdir()] == ["project.yaml"]


def test_the_clock_stands_at_the_step_and_random_numbers_repeat(workspace, evaluate):
    started = workspace.operations()[0]["steps"][-1]["started"]
    assert evaluate("Now_()").isoformat()[:19] == started[:19]
    assert evaluate("Random(1, 1000000000)") == evaluate("Random(1, 1000000000)")


def test_a_mistake_has_its_place(evaluate):
    with pytest.raises(StepError, match=re.escape('<script>:1:5: unknown function "Lefft"; did you mean "Left"?')):
        evaluate("1 + Lefft($total)")


def test_time_and_size_are_limited(evaluate, monkeypatch):
    with pytest.raises(StepError, match="16,777,216"):
        evaluate('s = "x"; While(true, s = s + s)')
    with pytest.raises(UsageError, match="may build at most"):
        evaluate('s = LPad("", 16000000); i = 0; While(true, Set("a" + i++, s))')
    with pytest.raises(UsageError, match="may have at most 10,000"):
        evaluate("1;" * 6000)
    monkeypatch.setattr(evaluation, "SECONDS", 0.05)
    with pytest.raises(UsageError, match=r"may take at most 0\.05 seconds"):
        evaluate("While(true, Eval(While(true, 1), 0))")
