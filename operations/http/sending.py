"""One request as an effect: sends it, judges the response and gives its value."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from engine import StepContext, StepError, Value
from operations.http import addresses, bodies, downloads
from operations.http.connection import HttpConnection
from operations.http.exchange import promised_json, value_of
from operations.http.links import HEADERS, RESPONSE, STATUS, URL
from operations.http.statuses import is_transient, retry_after
from operations.http.transport import READS, NotText, Response, after_write, in_doubt

_EXCERPT_CHARS = 500
# The gateway has stopped waiting, but the service behind it may still be at work.
_GATEWAY_TIMEOUTS = (504, 524)


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: Value = None
    is_form: bool = False


def forget_response(step: StepContext) -> None:
    _set_globals({"status": -1, "headers": {}, "body": ""}, step)


def exchange(
    request: Request,
    connection: HttpConnection,
    step: StepContext,
    wanted: Literal["auto", "text", "binary"] = "auto",
    encoding: str | None = None,
    refuse: Callable[[], None] | None = None,
) -> Value:
    """`refuse` may fail a request that is about to be sent for real, and so none that a journal has."""
    method, url, headers, body, is_form = request
    forget_response(step)
    step.globals.set(URL, url)
    if step.idempotent and method not in READS:
        key = step.idempotency_key([method, url, body])
        headers = headers if "idempotency-key" in headers else headers | {"idempotency-key": key}
    sent = {"method": method, "url": url, "headers": headers, "body": body}
    repeatable = step.idempotent or connection.is_repeatable(method, url)
    wants_text, data = wanted == "text", None

    def perform() -> Response:
        nonlocal data
        if refuse:
            refuse()
        how = {"encoding": encoding, "as_file": None if wants_text else wanted}
        response = _send(connection, sent | how, is_form, repeatable, step)
        data = None if wants_text or "file" in response else promised_json(response)
        return response

    def read(response: Response) -> Value:
        _set_globals(response, step)
        if "cookies" in response:
            connection.keep_cookies(response, step)
        if "moved_to" in response:
            step.globals.set(URL, addresses.resolved(url, response["moved_to"]))
        _refuse_status(sent, repeatable, step, response)
        _refuse_damage(sent, repeatable, wants_text, response)
        if "file" in response:
            return response["file"]
        if wants_text:
            return response["body"]
        if wanted == "binary" and response["body"]:
            # A project test has answered with text.
            name, kind = downloads.name_and_type(response["headers"], url)
            return step.stored.file(name, [response["body"].encode(errors="replace")], kind)
        return _value(response) if data is None else data

    # A retry sends a repeatable request again, as it may be a search or a login. A PUT or DELETE could undo later work.
    is_afresh = repeatable and method not in ("PUT", "DELETE")
    return step.effect(
        connection.effect_kind(method, url),
        sent,
        perform,
        repeatable=repeatable,
        read=read,
        on_retry="afresh" if is_afresh else None,
        prepare=partial(connection.wait_for_turn, step) if connection.pace else None,
    )


def _send(connection: HttpConnection, sent: Value, is_form: bool, repeatable: bool, step: StepContext) -> Response:
    try:
        if is_form:
            # Converted only for sending, because the store recognises a secret by its escapes in UTF-8.
            sent = sent | {"body": bodies.form_in_charset(sent["body"], sent["headers"]["content-type"])}
        return connection.send(sent, step, repeatable=repeatable)
    except NotText as error:
        return error.response
    except StepError as error:
        error.message = f"{_name(sent)} failed: {error.message}"
        raise
    except BaseException as signal:
        # An interrupted run asks about the write when it resumes, but a cancelled one never does.
        if not repeatable and getattr(signal, "status", None) == "cancelled":
            step.log(f"{_name(sent)} was under way, so its outcome is unknown; check with the service.", "warning")
        raise


def _refuse_status(sent: dict[str, Value], repeatable: bool, step: StepContext, response: Response) -> None:
    status, headers = response["status"], response["headers"]
    if status in (301, 302) and "location" in headers:
        advice = "a write is not sent on; use that address"
        message = f"{_name(sent)} answered {status}, moved to {headers['location']}: {advice}"
        # Many services answer a write that they have carried out with 302, where they mean 303.
        raise StepError(message, status=status, retryable=False, outcome_unknown=status == 302 and not repeatable)
    if status < 400:
        return
    excerpt = step.cut(response["body"].strip(), _EXCERPT_CHARS)
    message = f"{_name(sent)} answered {status}" + (f": {excerpt}" if excerpt else "")
    error = StepError(message, status=status, retryable=is_transient(status), retry_after=retry_after(headers))
    if "follows_write" in response:
        raise after_write(error)
    raise in_doubt(error, repeatable) if status in _GATEWAY_TIMEOUTS else error


def _refuse_damage(sent: dict[str, Value], repeatable: bool, wants_text: bool, response: Response) -> None:
    if "not_text" in response:
        damage = response["not_text"]
    elif "not_json" in response and not wants_text:
        advice = '"response: text" takes it as it is'
        damage = f"the response is not the JSON that its Content-Type says: {response['not_json']}; {advice}"
    else:
        return
    error = StepError(f"{_name(sent)} answered {response['status']}, but {damage}", status=response["status"])
    raise error if repeatable else after_write(error, "The service reported success")


def _value(response: Response) -> Value:
    body = response["body"]
    is_empty = not body or (body.isspace() and "json" in response["headers"].get("content-type", "").lower())
    return None if is_empty else value_of(response)


def request_name(method: str, url: str) -> str:
    """For a message. The query is left out, because it may hold a key."""
    return f"{method} {url.partition('?')[0]}"


def _name(sent: dict[str, Value]) -> str:
    return request_name(sent["method"], sent["url"])


def _set_globals(response: Response, step: StepContext) -> None:
    step.globals.set(RESPONSE, response["body"])
    step.globals.set(STATUS, response["status"])
    step.globals.set(HEADERS, response["headers"])
