"""A run's values for the fronts, which write a long list out a batch at a time."""

from typing import Any

from engine.data.values import Value
from engine.runtime.runs.execution import Run


def streamed_result(run: Run) -> Value:
    return run._result


def streamed(run: Run) -> dict[str, Any]:
    """The shape of `run --json`."""
    return run._shape(run._result, run._globals)
