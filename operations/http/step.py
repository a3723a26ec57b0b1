"""The step `http`."""

from __future__ import annotations

from functools import partial

from engine import File, StepContext, StepError, StepKind, Value, as_text, to_json, without_absent
from operations.http import addresses, bodies, links
from operations.http.connection import NO_CONNECTION, HttpConnection, header_texts
from operations.http.downloads import media_type
from operations.http.links import HEADERS, RESPONSE, STATUS, URL
from operations.http.sending import Request, exchange, forget_response
from operations.http.settings import HttpStep, check, refuse_json_text, refuse_other_type
from operations.http.transport import READS
from operations.http.uploads import MULTIPART, form_parts, without_files

_FORM = "application/x-www-form-urlencoded"


def request(settings: HttpStep, step: StepContext) -> Value:
    """Sends a request, and gives the response's JSON, or else its text or a file. An empty body is null.

    A status of 400 or more fails the step, and so does a damaged body. It sets `$jitterbit.response` to the body's
    text, and `$jitterbit.target.http.status_code`, `.headers` and `.url`, also when it fails. With `paginate`, it gives
    the items of all pages.
    """
    try:
        connection: HttpConnection = step.connection(settings.connection) if settings.connection else NO_CONNECTION
        first, is_data = (
            (_by_document(settings, step), False) if settings.operation else _as_written(settings, connection, step)
        )
    except BaseException:
        # Not before now, because the templates may read the previous response.
        forget_response(step)
        raise

    def refuse() -> None:
        refuse_json_text(settings, first.body)
        if is_data:
            refuse_other_type(settings, media_type(first.headers), first.is_form)

    if not settings.paginate:
        return exchange(first, connection, step, settings.response, settings.encoding, refuse)
    from operations.http.paging import Pager

    send = partial(exchange, connection=connection, step=step, encoding=settings.encoding, refuse=refuse)
    return Pager(settings.paginate, first, step).all_items(partial(send, wanted=settings.response))


def _by_document(settings: HttpStep, step: StepContext) -> Request:
    from operations.http.api_requests import request_for

    values, query, headers = (step.render(one) for one in (settings.with_, settings.query, settings.headers))
    if settings.paginate and (counter := settings.paginate.page or settings.paginate.offset):
        # The pager gives this parameter, so it is not missing.
        query = {counter: None} | query
    return request_for(str(settings.connection), str(settings.operation), values, step, query, headers)


def _as_written(settings: HttpStep, connection: HttpConnection, step: StepContext) -> tuple[Request, bool]:
    """The request, and whether its body is built from data."""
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
    is_data = bool(is_form or settings.json_ or (settings.body and isinstance(content, dict | list)))
    return Request(method, url, headers, body, is_form), is_data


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
        return addresses.encode_form(content), _FORM
    if settings.json_:
        return to_json(without_files(without_absent(content))), "application/json"
    if isinstance(content, bytes):
        return content, "application/octet-stream"
    text = as_text(without_files(without_absent(content)))
    return text, bodies.text_type(text)


HTTP = StepKind(
    HttpStep,
    request,
    sets=(RESPONSE, STATUS, HEADERS, URL),
    check=check,
    retries_parts=lambda settings: settings.paginate is not None,
)
