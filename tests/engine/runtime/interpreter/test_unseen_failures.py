"""A failure that nothing looked at ends the run as an error."""

import pytest

from tests.engine.runtime.posts import counts, post
from tests.fakes.service import Reply
from tests.harness import API

CALL = 'RunOperation("<TAG>operation:Child</TAG>")'
NAMED = 'RunScript("<TAG>script:Call</TAG>")'


def run_with(workspace, step, child=""):
    return workspace.run(f"""
        scripts:
          Call: '{CALL}'
          Drop: '{CALL}; true'
        operations:
          Main: {{steps: [{step}, log: went on]}}
          Child: {{steps: [script: RaiseError("no stock")]{child}}}
          Middle: {{steps: [script: '{CALL}; 1']}}
          Handle: {{steps: []}}
          Stumble: {{steps: [script: RaiseError("no stock either")]}}
    """)


@pytest.mark.parametrize(
    "script",
    [
        CALL,
        f"{CALL}; 1",
        f"ok = {CALL}; 1",
        f"If(true, {CALL}); 1",
        f"true && {CALL}; 1",
        f"n = 0; While(n++ < 1, {CALL})",
        f'Eval({CALL}, "caught"); 1',
        f"If(IsValid({CALL}), 1)",
        f"{CALL}; ResetLastError(); GetLastError()",
        f"{CALL}; {CALL}; GetLastError()",
        f"{NAMED}; 1",
        'If(RunScript("<TAG>script:Drop</TAG>"), 1)',
        'If(RunOperation("<TAG>operation:Middle</TAG>"), 1)',
        'If(RunOperation("<TAG>operation:Child</TAG>", false), 1)',
    ],
)
def test_a_failure_that_nothing_looked_at_fails_the_run(workspace, script):
    run = run_with(workspace, f"script: '{script}'")
    assert (run.status, run.error["operation"], run.error["line"]) == ("error", "Child", 6)
    assert run.error["message"].startswith("no stock. Nothing looked at")
    assert "went on" in workspace.messages()
    assert workspace.statuses()[0][1].startswith("success")


@pytest.mark.parametrize(
    "step",
    [
        "run: {operation: Child, wait: false}",
        f"for_each: {{items: [1, 2], concurrency: 2, steps: [script: '{CALL}; 1']}}",
        "script: {name: Call}",
    ],
)
def test_so_does_one_in_a_branch(workspace, step):
    assert "no stock" in run_with(workspace, step).error["message"]


@pytest.mark.parametrize(
    "step",
    [
        f"script: 'If(!{CALL}, 1)'",
        f"script: 'ok = {CALL}; If(ok, 1)'",
        f"script: '$ok = {CALL}'",
        f"script: '{CALL} || 1'",
        f"script: '{CALL}; GetLastError()'",
        f"script: '{CALL}; 1', log: '{{{{ jitterbit.operation.last_error }}}}'",
        f"script: 'If({NAMED}, 1)'",
        f"{{script: '{CALL}', save: ok}}",
        "{script: {name: Call}, save: ok}",
        f"{{log: fine, if: '{CALL}'}}",
        "{run: Child, on_error: continue}",
    ],
)
def test_one_that_the_project_has_seen_does_not(workspace, step):
    assert run_with(workspace, step).status == "success"


@pytest.mark.parametrize("step", [f"script: '{CALL}; 1'", "run: {operation: Child, wait: false}"])
def test_on_failure_looks_at_it_unless_it_fails_itself(workspace, step):
    assert run_with(workspace, step, ", on_failure: Handle").status == "success"
    assert run_with(workspace, step, ", on_failure: Stumble").error["operation"] == "Stumble"


def test_a_later_attempt_makes_up_for_it(workspace, service):
    service.on("/ship", Reply("down", 503))
    step = f"""{{script: '{CALL}; If(!$shipped, RaiseError("not yet"))', retry: {{attempts: 2, delay: 0.001}}}}"""
    text = f"operations:\n  Main: {{steps: [{step}]}}\n  Child: {{steps: [{post('/ship')}, set: {{shipped: true}}]}}"
    assert workspace.run(text, API).status == "success"


def test_resume_tries_it_again(workspace, service):
    service.on("/ship", Reply("down", 503))
    text = (
        f"operations:\n  Main: {{steps: [{post('/pay')}, script: '{CALL}; 1']}}\n  Child: {{steps: [{post('/ship')}]}}"
    )
    assert workspace.run(text, API).status == "error"
    assert (workspace.store.resume("last").status, counts(service)) == ("success", {"/pay": 1, "/ship": 2})
