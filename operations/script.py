"""The steps `script` and `javascript`."""

from engine import JavaScript, Script, StepContext, StepKind, Value


def run_script(script: Script, step: StepContext) -> Value:
    """Runs Jitterbit Script: the text itself, `{file}`, or the `{name}` of a named script. Gives its last statement."""
    return step.evaluate(script)


def run_javascript(script: JavaScript, step: StepContext) -> Value:
    """Runs JavaScript: the text itself, or `{file}`. Gives what it passed to `SetScriptResult`."""
    return step.evaluate(script)


SCRIPT = StepKind(Script, run_script, brings_data=False)
JAVASCRIPT = StepKind(JavaScript, run_javascript, brings_data=False)
