"""The step `http`."""

from __future__ import annotations

from engine import File, StepContext, StepError, StepKind, Value, as_text, to_json, without_absent
from operations.http import addresses, bodies, downloads, links
from operations.http.connection import NO_CONNECTION, HttpConnection, header_texts
from operations.http.downloads import media_type
from operations.http.exchange import promised_json, value_of
from operations.http.links import HEADERS, RESPONSE, STATUS, URL
from operations.http.settings import HttpStep, check, refuse_json_text, refuse_other_type
from operations.http.statuses import is_transient, retry_after
from operations.http.transport import READS, NotText, Response, after_write, in_doubt
from operations.http.uploads import MULTIPART, form_parts, without_files

_EXCERPT_CHARS = 500
# The gateway has stopped waiting, but the service behind it may still be at work.
_GATEWAY_TIMEOUTS = (504, 524)
_FORM = "application/x-www-form-urlencoded"


def request(settings: HttpStep, step: StepContext) -> Value:
    """Sends a request, and gives the response's JSON, or else its text or a file. An empty body is null.

    A status of 400 or more fails the step, and so does a damaged body. It sets `$jitterbit.response` to the body's
    text, and `$jitterbit.target.http.status_code`, `.headers` and `.url`, also when it fails.
    """
    try:
        connection: HttpConnection = step.connection(settings.connection) if settings.connection else NO_CONNECTION
        method = step.render(settings.method)
        url = _address(settings, method, connection, step)
        # A template may draw random numbers, so the body's comes before the headers'.
        template = settings.json_ or settings.form or settings.body or settings.multipart
        content = step.render(template) if template else None
        own_headers = header_texts(step.render(settings.headers))
        headers = connection.headers | own_headers
        body: Value = None
        is_form = False
        if settings.multipart:
            named = media_type(own_headers)
            body, headers["content-type"] = (
                form_parts(content or {}),
                named if named.startswith("multipart/") else MULTIPART,
            )
        elif settings.body and isinstance(content, File):
            body, headers["content-type"] = content, own_headers.get("content-type", content.type)
        elif template:
            is_typed_as_form = isinstance(content, dict) and media_type(headers) == _FORM
            is_form = bool(settings.form or (settings.body and is_typed_as_form))
            body, content_type = _body(settings, content, is_form)
            headers = {"content-type": content_type, **headers}
    finally:
        # Cleared only now, because the templates may read the previous response.
        _set_globals({"status": -1, "headers": {}, "body": ""}, step)
    step.globals.set(URL, url)
    if step.idempotent and method not in READS:
        headers.setdefault("idempotency-key", step.idempotency_key([method, url, body]))
    sent = {"method": method, "url": url, "headers": headers, "body": body}
    repeatable = step.idempotent or connection.is_repeatable(method, url)

    wants_text, data = settings.response == "text", None

    def perform() -> Response:
        nonlocal data
        refuse_json_text(settings, body)
        if is_form or settings.json_ or (settings.body and isinstance(content, dict | list)):
            refuse_other_type(settings, media_type(headers), is_form)
        response = _send(
            connection,
            sent | {"encoding": settings.encoding, "as_file": None if wants_text else settings.response},
            is_form,
            repeatable,
            step,
        )
        data = None if wants_text or "file" in response else promised_json(response)
        return response

    def read(response: Response) -> Value:
        _set_globals(response, step)
        if "moved_to" in response:
            step.globals.set(URL, addresses.resolved(url, response["moved_to"]))
        _refuse_status(sent, repeatable, step, response)
        _refuse_damage(sent, repeatable, wants_text, response)
        if "file" in response:
            return response["file"]
        if wants_text:
            return response["body"]
        if settings.response == "binary" and response["body"]:
            # A project test has answered with text.
            name, kind = downloads.name_and_type(response["headers"], url)
            return step.stored.file(name, [response["body"].encode(errors="replace")], kind)
        return _value(response) if data is None else data

    # A retry sends a repeatable request again, as it may be a search or a login. A PUT or DELETE could undo later work.
    is_afresh = repeatable and method not in ("PUT", "DELETE")
    kind = connection.effect_kind(method, url)
    return step.effect(kind, sent, perform, repeatable=repeatable, read=read, on_retry="afresh" if is_afresh else None)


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


def _address(settings: HttpStep, method: str, connection: HttpConnection, step: StepContext) -> str:
    url = addresses.fill_url(step.pieces(settings.url)) if settings.url else ""
    if url.strip() and not addresses.is_whole_address(url):
        url = links.resolved(url, method, connection.base_url, step)
    elif method in READS:
        links.forget_pages(step)
    if not settings.url:
        path = addresses.fill_path(step.pieces(settings.path)) if settings.path else ""
        url = addresses.join(connection.base_url, path)
        return addresses.with_query(url, addresses.encode_fields(step.render(settings.query)))
    if settings.connection and addresses.origin_of(url) != addresses.origin_of(connection.base_url):
        reason = "so it is not sent that connection's credentials"
        raise StepError(f'{url} is not on the host of "{settings.connection}", {reason}', retryable=False)
    return addresses.with_fields(url, addresses.encode_fields(step.render(settings.query)))


def _body(settings: HttpStep, content: Value, is_form: bool) -> tuple[str | bytes, str]:
    """The body, and the Content-Type that it has unless the project names one."""
    if is_form:
        return addresses.encode_fields(content), _FORM
    if settings.json_:
        return to_json(without_files(without_absent(content))), "application/json"
    if isinstance(content, bytes):
        return content, "application/octet-stream"
    text = as_text(without_files(without_absent(content)))
    return text, bodies.text_type(text)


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


def _name(sent: dict[str, Value]) -> str:
    return f"{sent['method']} {sent['url'].partition('?')[0]}"


def _set_globals(response: Response, step: StepContext) -> None:
    step.globals.set(RESPONSE, response["body"])
    step.globals.set(STATUS, response["status"])
    step.globals.set(HEADERS, response["headers"])


HTTP = StepKind(HttpStep, request, sets=(RESPONSE, STATUS, HEADERS, URL), check=check)
