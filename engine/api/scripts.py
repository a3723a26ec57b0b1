"""Runs a Jitterbit Script on its own, outside any project."""

from collections.abc import Callable, Mapping
from functools import partial

from engine.data.values import Value
from engine.errors import ProjectError, ScriptError
from engine.script import compile_script
from engine.script.standalone import StandaloneHost, locate_in


def evaluate(script: str) -> Value:
    """The value of a Jitterbit Script. Raises ScriptError."""
    try:
        return run_script(script)[0]
    except ProjectError as error:
        first = error.problems[0]
        raise ScriptError(first.message, position=first.position, retryable=False) from None


def run_script(
    text: str, log: Callable[[str], object] | None = None, values: Mapping[str, Value] | None = None
) -> tuple[Value, dict[str, Value]]:
    """Gives its value and its globals. Raises ProjectError with all its syntax errors, or StepError if it fails.

    `values` are its globals at the start, and may have its `Source`.
    """
    script = compile_script(text, partial(locate_in, text), value_used=True)
    if errors := [problem for problem in script.problems if problem.severity == "error"]:
        raise ProjectError(errors)
    host = StandaloneHost(log)
    for name, value in (values or {}).items():
        if name.lower() == "source":
            host.source = value
        else:
            host.globals.set(name, value)
    return script.run(host), {name: host.globals.get(name) for name in host.globals.names()}
