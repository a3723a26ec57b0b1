"""Script functions for values that outlive a run, for a while."""

from __future__ import annotations

from engine import StepContext, StepError, Value, script_function

_DEFAULT_SECONDS = 1800


def _space(scope: str) -> str:
    scope = scope.lower() or "project"
    if scope not in ("project", "env"):
        raise StepError(f'the scope of a cache is "project" or "env", not "{scope}"', retryable=False)
    return f"cache:{scope}"


@script_function("ReadCache")
def read_cache(host: StepContext, name: str, seconds: float = -1, scope: str = "project") -> Value:
    """What `WriteCache` has kept under the name, or null if there is nothing or it has expired.

    `seconds` has no effect, because reading does not change when a value expires.

    ReadCache("never written")  // null
    """
    kept = host.memory(_space(scope)).read(name)
    return kept[-1] if kept else None


@script_function("WriteCache")
def write_cache(host: StepContext, name: str, value: Value, seconds: float | None = -1, scope: str = "project") -> None:
    """Keeps a value for this and later runs of the project, for 1,800 seconds unless `seconds` is 0 or more.

    The scopes "project" and "env" have separate names, but neither is shared with other projects.

    WriteCache("rates", {1.1, 0.9}, 600); ReadCache("rates")  // [1.1, 0.9]
    """
    host.memory(_space(scope)).set(name, value, _DEFAULT_SECONDS if seconds is None or seconds < 0 else seconds)
