"""The limits that stop a runaway project. It changes them under `limits`, and each error names its key."""

from dataclasses import dataclass, field
from typing import Any

MEBIBYTE = 1024 * 1024
# Looking for a shorter secret would mask ordinary words, and so give it away.
MIN_SECRET_LENGTH = 8
# For one message to a model. Gemini takes no more bytes in a request, and Anthropic hardly more once they are Base64.
MOST_ATTACHMENTS = 100
MOST_ATTACHED_BYTES = 20 * MEBIBYTE


def _limit(default: float, description: str) -> Any:
    return field(default=default, metadata={"description": description, "gt": 0})


@dataclass(frozen=True)
class Limits:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    loop_passes: int = _limit(50_000, "Passes of one `While`, or of a `while` step without `max_iterations`.")
    call_depth: int = _limit(10, "How deep `run`, `RunOperation`, `RunScript` and tool calls may nest.")
    chain_length: int = _limit(10_000, "Operations in one chain of `on_success` and `on_failure` actions.")
    operation_seconds: float = _limit(7200, "Time for an operation without a `timeout` of its own.")
    hold_seconds: float = field(
        default=60,
        metadata={"description": "A process stays for a timer or a queue this long, and no longer.", "ge": 0},
    )
    event_seconds: float = _limit(7 * 86_400, "How long an event that no run waits for is kept, and its `id` known.")
    javascript_seconds: float = _limit(60, "CPU time for one JavaScript script.")
    javascript_bytes: int = _limit(256 * MEBIBYTE, "Memory for one JavaScript script.")
    regex_seconds: float = _limit(10, "Time for one match or replacement of a regular expression.")
    expression_depth: int = _limit(100, "How deep brackets and calls may nest in a script.")
    value_size: int = _limit(
        64 * MEBIBYTE,
        "Characters or elements in a value that a script, template or SQL query builds. "
        "Filled by index, an element counts as 8.",
    )
    response_bytes: int = _limit(64 * MEBIBYTE, "Size of one HTTP response that is no file, after decompression.")
    file_bytes: int = _limit(256 * MEBIBYTE, "Size of a file that is read whole: text, JSON or XML.")
    stream_bytes: int = _limit(16 * 1024 * MEBIBYTE, "Size of a file value, or of a list of records, after unpacking.")
