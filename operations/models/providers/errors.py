"""From what a server says when it fails to an error that names the cause and says whether to try again."""

import math
import re
from collections.abc import Mapping
from typing import Any

from engine import from_json, to_json
from operations.http.statuses import retry_after

MAX_DELAY_SECONDS = 120
MAX_QUOTED_CHARS = 1000


class ProviderError(Exception):
    """A model request failed. `cause` is a key of `CAUSES`; `retry_after` is the server's delay in seconds."""

    def __init__(
        self,
        cause: str,
        detail: str = "",
        *,
        status: int | None = None,
        retryable: bool = False,
        retry_after: float | None = None,
    ) -> None:
        self.message = CAUSES[cause] + (f" (status {status})" if status else "") + (f": {detail}" if detail else "")
        super().__init__(self.message)
        self.cause = cause
        self.status = status
        self.retryable = retryable
        self.retry_after = retry_after
        # What the server said, if it did so inside a successful response.
        self.reported: Any = None


CAUSES = {
    "bad_key": "the API key is missing or was not accepted",
    "forbidden": "the API key lacks permission for this request",
    "quota": "the account's quota or credit is exhausted",
    "context": "the conversation is too long for the model's context",
    "unknown_model": "the model is unknown to this provider",
    "not_found": "the endpoint was not found; check the connection's base_url and the model",
    "needs_responses": "this model needs a connection of type openai_responses",
    "tools_disabled": "the model or its server is not set up for tool calls",
    "tool_choice": "the model does not accept this tool_choice",
    "content_filter": "the provider's content filter refused the request",
    "bad_generation": "the model wrote a malformed tool call",
    "rate_limit": "the provider's rate limit was reached",
    "overloaded": "the provider is overloaded",
    "timeout": "the provider timed out",
    "server": "the provider failed",
    "rejected": "the provider rejected the request",
    "bad_response": "the provider's response cannot be read",
    "cut_stream": "the stream was cut before the reply was complete",
}

# The first match wins. Statuses mislead: Gemini answers a bad key with 400, and OpenAI an empty account with 429.
_CAUSE_BY_WORDING = (
    ("bad_generation", r"tool_use_failed"),
    ("bad_key", r"invalid_api_key|api_key_invalid|authentication_error|api key (not valid|expired)"),
    (
        "quota",
        r"insufficient[_ ](quota|balance|credits)|credit balance is too low|billing_(hard_limit|error|not_active)"
        r"|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)",
    ),
    (
        "context",
        r"context[_ ](length|window|size)[_ ](has been |is )?exceeded|exceed_context_size|request_too_large"
        r"|maximum (context|prompt|model) length|(prompt|input)( \(.{0,40}\))?( is)? too long"
        r"|(exceed(s|ed)?|(longer|greater) than) (the )?(model's )?(available |max(imum)? )?context"
        r"|context length is only|input token count.{0,40}exceeds|reduce the length of the (messages|input)"
        r"|input tokens exceed the configured limit|exceeded model token limit"
        r"|`inputs` (tokens \+ `max_new_tokens` must be|must have less than)",
    ),
    ("needs_responses", r"(use|only supported in) /?v1/responses"),
    ("tools_disabled", r"enable-auto-tool-choice|does not support tools"),
    ("tool_choice", r"tool_choice.{0,80}not (supported|compatible)|not support.{0,40}tool_choice|tool_choice forces"),
    ("content_filter", r"content_filter|content_policy_violation"),
    (
        "unknown_model",
        r"model_not_found|deploymentnotfound|invalid[_ ]model|not_found_error model:"
        r"|\bmodels?[ /]\S+ (is |was )?(not found|does not exist)|model not exist",
    ),
    ("rejected", r"failed to parse tool call arguments"),
)
# These words count only where no status says otherwise, since a rejection may quote them.
_LOAD_BY_WORDING = (("overloaded", r"overloaded"), ("rate_limit", r"rate_limit|resource_exhausted"))
_CAUSE_BY_STATUS = {
    401: "bad_key",
    402: "quota",
    403: "forbidden",
    404: "not_found",
    408: "timeout",
    409: "server",
    413: "context",
    429: "rate_limit",
    503: "overloaded",
    504: "timeout",
    529: "overloaded",
}
# An error inside a successful response has no status, but its type or code stands for one.
_STATUS_BY_LABEL = (
    (401, r"unauthenticated"),
    (403, r"permission"),
    (404, r"not_found"),
    (429, r"rate_limit|too_many_requests|resource_exhausted|slow_down"),
    (503, r"overloaded|unavailable"),
    (504, r"timeout|deadline_exceeded"),
    (500, r"server_?error|api_error|internal"),
    (400, r"invalid|bad_?request|precondition|policy|image|mismatch"),
)
# For a model, the cause decides about a retry, and not the status: an empty account's 429 lasts, and a 409 does not.
_TRANSIENT_CAUSES = ("bad_generation", "rate_limit", "overloaded", "timeout", "server")


def error_from_response(status: int, headers: Mapping[str, str], text: str) -> ProviderError:
    """The error for a response whose status is not a success."""
    try:
        body = from_json(text)
    except ValueError:
        body = text
    return _classify(error_in(body) or body, status, {name.lower(): value for name, value in headers.items()})


def error_in(body: Any) -> Any:
    """The error that a body or a stream event carries, if any. Google wraps it in a list."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return None
    return body.get("error") or (body if "error" in (body.get("type"), body.get("object")) else None)


def error_from_body(error: Any) -> ProviderError:
    """The error for a failure reported inside a successful response."""
    failure = _classify(error, None, {})
    failure.reported = error
    return failure


def excerpt(value: Any, limit: int = MAX_QUOTED_CHARS) -> str:
    text = value if isinstance(value, str) else to_json(value)
    # The cut falls between words, since half of an echoed secret would escape masking.
    words = " ".join(text[: limit * 4].split())
    if len(words) > limit or len(text) > limit * 4:
        words = re.sub(r"[\w+/=%.~-]+$", "", words[:limit]) + "..."
    return words.encode(errors="replace").decode()


def _classify(error: Any, status: int | None, headers: Mapping[str, str]) -> ProviderError:
    fields = error if isinstance(error, dict) else {}
    words = excerpt(fields.get("message") or fields.get("detail") or error or "")
    if isinstance(fields.get("metadata"), dict) and fields["metadata"].get("raw"):
        words += f" ({excerpt(fields['metadata']['raw'])})"  # OpenRouter keeps the vendor's own words here.
    details = fields["details"] if isinstance(fields.get("details"), list) else [fields.get("details")]
    labels = " ".join(str(fields[key]) for key in ("code", "status", "type") if fields.get(key))
    effective_status = status or _implied_status(fields, labels.lower())
    cause = _cause(f"{labels} {words} {to_json(details)}".lower(), effective_status)

    retryable = cause in _TRANSIENT_CAUSES
    retryable = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), retryable)
    delay = _delay(headers, details)
    if retryable and delay is not None and delay > MAX_DELAY_SECONDS:
        retryable = False
        words = f"{words} (the server asks to wait {delay:.0f} s, and the most we wait is {MAX_DELAY_SECONDS} s)"
    return ProviderError(cause, words.strip(), status=status, retryable=retryable, retry_after=delay)


def _implied_status(fields: Mapping[str, Any], labels: str) -> int | None:
    for key in ("code", "status", "status_code"):
        if re.fullmatch(r"[45][0-9]{2}", code := str(fields.get(key))):
            return int(code)
    return next((status for status, pattern in _STATUS_BY_LABEL if re.search(pattern, labels)), None)


def _cause(evidence: str, status: int | None) -> str:
    if status == 429 and "perday" in evidence:
        return "quota"
    wordings = _CAUSE_BY_WORDING + (_LOAD_BY_WORDING if status is None or status == 429 or status >= 500 else ())
    for cause, pattern in wordings:
        if re.search(pattern, evidence):
            return cause
    if status is None:
        return "rejected" if "invalid" in evidence else "server"
    return _CAUSE_BY_STATUS.get(status, "server" if status >= 500 else "rejected")


def _delay(headers: Mapping[str, str], details: list[Any]) -> float | None:
    """Beside `Retry-After`, OpenAI has a finer header of its own, and Google puts the delay into the error."""
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    # Any number counts here: one that is too large for `retry_after` must end the attempts, and not be ignored.
    for seconds in (_number(headers.get("retry-after", "")), retry_after(headers)):
        if seconds is not None:
            return seconds
    for detail in details:
        if isinstance(detail, dict) and "retryDelay" in detail:
            return _number(str(detail["retryDelay"]).removesuffix("s"))
    return None


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return max(0.0, number) if math.isfinite(number) else None
