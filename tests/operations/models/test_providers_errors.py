"""Failed responses: their cause, whether to try again, and when."""

import json
from pathlib import Path

import pytest

from operations.models.providers.errors import error_from_body, error_from_response
from tests.fakes.providers import fails, raw, says

WIRE = Path(__file__).parent / "wire"


def failure(status, /, message="No.", headers=None, **members):
    return error_from_response(status, headers or {}, json.dumps({"error": {"message": message, **members}}))


@pytest.mark.parametrize(
    ("status", "message", "members", "cause", "retryable"),
    [
        (401, "Incorrect API key provided", {}, "bad_key", False),
        (400, "API key not valid.", {"details": [{"reason": "API_KEY_INVALID"}]}, "bad_key", False),
        (403, "Not allowed", {}, "forbidden", False),
        (429, "You exceeded your current quota", {"code": "insufficient_quota"}, "quota", False),
        (400, "Your credit balance is too low", {}, "quota", False),
        (429, "Quota", {"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]}, "quota", False),
        (429, "You exceeded your current quota", {"status": "RESOURCE_EXHAUSTED"}, "rate_limit", True),
        (400, "Too long", {"code": "context_length_exceeded"}, "context", False),
        (400, "prompt is too long: 9 tokens > 8 maximum", {}, "context", False),
        (400, "The input token count (9) exceeds the maximum number of tokens", {}, "context", False),
        (404, "The model `x` does not exist", {}, "unknown_model", False),
        (404, "model: x", {"type": "not_found_error"}, "unknown_model", False),
        (404, "models/x is not found for API version v1beta", {}, "unknown_model", False),
        (404, "Not Found", {}, "not_found", False),
        (400, "To use function tools, use /v1/responses or set reasoning_effort", {}, "needs_responses", False),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', {}, "tools_disabled", False),
        (400, 'tool_choice: type "any" is not supported for this model', {}, "tool_choice", False),
        (400, "Filtered", {"code": "content_filter"}, "content_filter", False),
        (400, "Failed to call a function", {"code": "tool_use_failed"}, "bad_generation", True),
        (529, "Overloaded", {"type": "overloaded_error"}, "overloaded", True),
        (408, "Slow", {}, "timeout", True),
        (409, "Conflict", {}, "server", True),
        (500, "Oops", {}, "server", True),
        (422, "Extra inputs are not permitted", {"type": "api_error"}, "rejected", False),
        (400, "Unknown parameter: 'rate_limit'", {}, "rejected", False),
        (400, "Invalid schema for function 'report_overloaded'", {}, "rejected", False),
    ],
)
def test_causes(status, message, members, cause, retryable):
    error = failure(status, message, **members)
    assert (error.cause, error.retryable, error.status) == (cause, retryable, status)
    assert str(error).endswith(f"(status {status}): {message}")


def test_samples_from_a_real_server():
    assert error_from_response(400, {}, (WIRE / "chat-error-context.response.json").read_text()).cause == "context"
    assert not error_from_response(500, {}, (WIRE / "chat-error-bad-arguments.response.json").read_text()).retryable


@pytest.mark.parametrize(
    ("headers", "delay"),
    [
        ({"retry-after-ms": "250", "Retry-After": "9"}, 0.25),
        ({"Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "-1"}, 0),
        ({"Retry-After": "1798592400"}, 1798592400),
        ({"Retry-After": "Fri, 25 Dec 2026 10:00:30 GMT", "Date": "Fri, 25 Dec 2026 10:00:00 GMT"}, 30),
        ({"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"}, 0),
        ({"Retry-After": "soon"}, None),
        ({"Retry-After": "nan"}, None),
    ],
)
def test_the_servers_delay(headers, delay):
    assert failure(429, headers=headers).retry_after == delay


def test_geminis_delay_is_in_the_body_which_may_be_a_list():
    body = [{"error": {"message": "Wait.", "details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "45.8s"}]}}]
    assert error_from_response(429, {}, json.dumps(body)).retry_after == 45.8


def test_a_long_delay_is_not_waited_for():
    assert failure(429, headers={"Retry-After": "120"}).retryable
    error = failure(429, headers={"Retry-After": "121"})
    assert not error.retryable and "121 s" in error.message


def test_the_server_may_overrule_the_status():
    assert failure(400, headers={"x-should-retry": "true"}).retryable
    assert not failure(500, headers={"X-Should-Retry": "false"}).retryable


@pytest.mark.parametrize("text", ["", "null", "[]", '{"error": {}}', '{"error": 3}', "<h1>Bad gateway</h1>" * 999])
def test_any_body_gives_a_short_message(text):
    error = error_from_response(502, {}, text)
    assert error.retryable and error.message.startswith("the provider failed (status 502)") and len(str(error)) < 1100


def test_a_long_message_is_not_cut_inside_a_secret():
    assert "sk-" not in failure(400, "x " * 495 + "sk-0123456789abcdef").message


@pytest.mark.parametrize(
    "code", ["credit_balance_exhausted", "project_spend_limit_exceeded", "organization_spend_limit_exceeded"]
)
def test_an_empty_account_is_not_asked_again(code):
    for error in (failure(429, code=code, type="rate_limit_error"), error_from_body({"code": code})):
        assert (error.cause, error.retryable) == ("quota", False)


@pytest.mark.parametrize(
    ("members", "retryable"),
    [
        ({"code": 502}, True),
        ({"code": "429"}, True),
        ({"type": "api_error", "message": "An invalid state"}, True),
        ({"status": "UNAVAILABLE"}, True),
        ({"code": "400"}, False),
        ({"type": "permission_error"}, False),
        ({"type": "invalid_request_error", "message": "Unknown parameter: 'rate_limit'"}, False),
        ({"code": "bio_policy"}, False),
    ],
)
def test_an_error_inside_a_success_stands_for_a_status(members, retryable):
    assert error_from_body(members).retryable == retryable


@pytest.mark.usefixtures("no_backoff")
def test_a_passing_error_inside_a_stream_is_retried(any_desk):
    any_desk.model.script(raw([any_desk.model.dialect.error(fails(429, code="rate_limit_exceeded"))]), says("Paid."))
    assert any_desk.run("stream: true").result == "Paid."
