"""What a person sees and types, on a real pseudo-terminal."""

import pytest

from tests.engine.cli.terminal import Terminal


@pytest.mark.slow
def test_a_live_tree_on_stderr_and_the_result_on_stdout(workspace):
    project = workspace.write("""
        operations:
          Main: {steps: [for_each: {items: [1, 2], steps: [run: Child]}]}
          Child: {steps: [log: "[bold]item {{ item }}", script: Sleep(1); $item]}
    """)
    terminal = Terminal(workspace, "run", project)
    for text in ("Child  running", "1/2", "└─ [bold]item 2", "Main  success"):
        terminal.wait_for(text)
    assert terminal.process.communicate()[0].split() == ["[", "1,", "2", "]"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "code", "status"), [(["what", "y"], 0, "success"), (["no", "too much"], 1, "error"), ([""], 3, "waiting")]
)
def test_an_approval_is_asked_in_place(workspace, typed, code, status):
    project = workspace.write("operations: {Refund: {approval: true, inputs: {amount: {default: 30}}, steps: []}}")
    terminal = Terminal(workspace, "run", project)
    terminal.wait_for('Run "Refund" with {"amount":30}?')
    for line in typed:
        terminal.type(line)
    assert (terminal.process.wait(60), workspace.store.runs()[0]["status"]) == (code, status)


@pytest.mark.slow
def test_a_secret_that_was_given_lasts_through_an_approval_in_place(workspace):
    main = "Main: {steps: [approval: Go on, script: Length($key)]}"
    project = workspace.write(f"variables: {{key: {{secret: true}}}}\noperations:\n  {main}")
    terminal = Terminal(workspace, "run", project, "--set", "key=twelve-chars")
    terminal.wait_for("yes / no")
    terminal.type("y")
    assert terminal.process.communicate()[0] == "12\n"
