"""What an `http` step looks like in a project, and the mistakes that are found in it."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from engine import (
    ConnectionReference,
    Expression,
    Loading,
    ServiceOperationName,
    Settings,
    StepCheck,
    StepError,
    Template,
    Value,
    codec_of,
    from_json,
)
from operations.http import addresses

PAGE = "Page"
# What an operation's document decides.
_BY_DOCUMENT = ("path", "url", "method", "json_", "body", "form", "multipart")
_JSON_TEXT = (
    r"""(?sx) \s* (?: \{ \s* (?: ["'}] | \w+\s*: | \{% )"""
    r""" | \[ \s* (?: \] | (?: ["'{\[\d-] | true | false | null ) .* \] ) \s*\Z"""
    r""" | \{\{ [^}]* \| \s* tojson \s* (?: \([^()]*\) \s* )? \}\} \s*\Z )"""
)
_ONE_STRING = 'If that is meant, write body: "{{ text | tojson }}", with the header Content-Type: application/json'
Method = Annotated[
    Literal["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]


def _known_charset(label: str) -> str:
    try:
        codec_of(label)
    except ValueError:
        raise ValueError(f'should be a charset such as windows-1252, Shift_JIS or utf-16, not "{label}"') from None
    return label


class PageExpression(Expression):
    # If it is a plain path, such as `Page.meta.next`.
    last_name = ""

    @classmethod
    def read(cls, raw: Any, loading: Loading, bound: Collection[str] = ()) -> Self:
        if isinstance(raw, str) and raw.lstrip().startswith("{{"):
            raise ValueError('is Jitterbit Script, not a template; write it without {{ }}, as in "Page.data"')
        if isinstance(raw, str) and re.match(r"(?i)\s*(\$|source\s*)[.\[]", raw):
            raise ValueError('should start with "Page", which is the response, as in "Page.data"')
        expression = super().read(raw, loading, [PAGE])
        if isinstance(raw, str) and re.fullmatch(r"(?i)page(\.\w+)+", raw.strip()):
            expression.last_name = raw.strip().rpartition(".")[2]
        return expression


class Into(Settings):
    query: str | None = Field(None, description="The name of a query parameter.")
    header: str | None = Field(None, description="The name of a header.")
    json_: str | None = Field(None, alias="json", description="A dotted path in the JSON body, as `variables.after`.")

    @model_validator(mode="after")
    def _is_one_place(self) -> Self:
        if sum(map(bool, (self.query, self.header, self.json_))) != 1:
            raise ValueError('takes one of "query", "header" and "json", with the cursor\'s name there')
        return self


class Paginate(Settings):
    items: PageExpression | None = Field(None, description="The list in a `Page`. By default the page itself.")
    link: bool = Field(False, description='Follow the `Link` header with `rel="next"`.')
    url: PageExpression | None = Field(None, description="The address of the next page.")
    cursor: PageExpression | None = Field(None, description="The cursor for the next page.")
    into: Into | None = Field(None, description="Where the cursor goes.")
    page: str | None = Field(None, description="The query parameter that numbers the pages.")
    offset: str | None = Field(None, description="The query parameter that counts the items received.")
    start: Template[NonNegativeInt] | None = Field(None, description="The first `page` (1) or `offset` (0).")
    while_: PageExpression | None = Field(None, alias="while", description="It ends at a page for which this is false.")
    max_items: Template[PositiveInt] | None = Field(None, description="It ends quietly with this many items.")
    max_pages: Template[PositiveInt] = Field(Template(10_000), description="More pages fail the step.")

    @model_validator(mode="after")
    def _has_one_style(self) -> Self:
        if sum(map(bool, (self.link, self.url, self.cursor, self.page, self.offset))) != 1:
            raise ValueError('takes exactly one of "link", "url", "cursor", "page" and "offset"')
        if bool(self.cursor) != bool(self.into):
            raise ValueError('takes "cursor" and "into" together, as in "into: {query: after}"')
        if self.start and not (self.page or self.offset):
            raise ValueError('takes "start" only with "page" or "offset"')
        return self


class HttpStep(Settings):
    shorthand = "url"
    hints = {  # noqa: RUF012
        "auth": 'credentials belong to a connection: declare one under "connections", with "auth", and name it here',
        "base_url": 'that belongs to a connection; without one, give the whole address as "url"',
        "params": 'the parameters of the address go under "query"',
        "files": 'files go under "multipart", or one alone under "body"',
        "data": 'a body goes under "json", "form" or "body"',
    }

    connection: Annotated[str, ConnectionReference("http")] | None = Field(None, description="The connection to use.")
    path: Template[str] | None = Field(None, description="Added to the connection's `base_url`. Values are encoded.")
    url: Template[str] | None = Field(None, description="An address or link. It must be on a connection's host.")
    operation: ServiceOperationName | None = Field(
        None, description="One of the connection's `openapi`: its id, or `METHOD /path`."
    )
    with_: Template[dict[str, Any]] = Field(
        Template({}), alias="with", description="That operation's parameters by name, and its `body`."
    )
    method: Template[Method] = Field(Template("GET"), description="The method.")
    query: Template[dict[str, Any]] = Field(Template({}), description="A list repeats its name; null is left out.")
    headers: Template[dict[str, Any]] = Field(Template({}), description="Added to the connection's.")
    json_: Template[Any] | None = Field(None, alias="json", description="A body built as data and sent as JSON.")
    body: Template[Any] | None = Field(None, description="Text or a file, as it is. Data is JSON, or a form.")
    form: Template[dict[str, Any]] | None = Field(None, description="A body of URL-encoded fields.")
    multipart: Template[dict[str, Any]] | None = Field(None, description="A form with files. A list repeats its name.")
    response: Literal["auto", "text", "binary"] = Field(
        "auto", description="With `text`, the response is not parsed as JSON. With `binary`, it is a file of any type."
    )
    encoding: Annotated[str, AfterValidator(_known_charset)] | None = Field(
        None, description="The charset of the response, for a service that names none or the wrong one."
    )

    paginate: Paginate | None = Field(None, description="Ask for all pages, and give their items as one list.")

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        given = [name.rstrip("_") for name in _BY_DOCUMENT if name in self.model_fields_set]
        if self.operation and given:
            raise ValueError(f'takes no "{given[0]}" beside "operation"; its parameters and "body" go under "with"')
        if "with_" in self.model_fields_set and not self.operation:
            raise ValueError('takes "with" only beside "operation"')
        if self.operation and not self.connection:
            raise ValueError('needs the "connection" whose "openapi" has that operation')
        if self.url and self.path:
            raise ValueError('takes "url" or "path", not both')
        if not self.url and not self.connection:
            raise ValueError('needs "connection" with "path", or "url"')
        if sum(body is not None for body in (self.json_, self.body, self.form, self.multipart)) > 1:
            raise ValueError('takes only one of "json", "body", "form" and "multipart"')
        return self


def is_json_text(written: Value) -> bool:
    return isinstance(written, str) and bool(re.match(_JSON_TEXT, written))


def refuse_json_text(settings: HttpStep, body: Value) -> None:
    """Fails if `json` has rendered to JSON text. Cases that `check` reports pass here, so that stored runs go on."""
    if not settings.json_ or not isinstance(body, str) or body[:1] != '"' or is_json_text(settings.json_.written):
        return
    try:
        is_data = isinstance(from_json(from_json(body)), list | dict)
    except ValueError:
        return
    if is_data:
        advice = 'send it as "body", or add "| fromjson"'
        message = f'"json" gave JSON text, so the service would get one JSON string; {advice}. {_ONE_STRING}'
        raise StepError(message, position=settings.json_.position, retryable=False)


def refuse_other_type(settings: HttpStep, media_type: str, is_form: bool) -> None:
    """Fails if a body that is built from data has a Content-Type under which a service would misread it."""
    is_other = "json" in media_type if is_form else media_type.endswith(("urlencoded", "xml", "/csv"))
    template = settings.json_ or settings.form or settings.body
    if template and (is_other or media_type.startswith("multipart/")):
        sent_as = "a form" if is_form else "JSON"
        what = f"the body is data that is sent as {sent_as}, but its Content-Type is {media_type}"
        advice = 'give this step the header that fits, a form\'s fields as "form" or "multipart", or text as "body"'
        raise StepError(f"{what}; {advice}", position=template.position, retryable=False)


def _check_operation(settings: HttpStep, check: StepCheck) -> None:
    from operations.http.api_requests import supplied_by
    from operations.http.openapi.checks import check_call

    name, connection = settings.operation, check.connection(str(settings.connection))
    document = getattr(connection, "openapi", None)
    if connection and not document:
        check.error(f'the connection "{settings.connection}" needs "openapi", the document with this operation', name)
    if not document or document.server is None:
        return
    try:
        endpoint = document.operation(name)
    except ValueError as error:
        check.error(str(error), name)
        return
    supplied = set(supplied_by(connection, settings.query.written, settings.headers.written))
    if settings.paginate and (counter := settings.paginate.page or settings.paginate.offset):
        supplied.add(("query", counter))
    check_call(endpoint, settings.with_.written, supplied, check, name)


def check(settings: HttpStep, check: StepCheck) -> None:
    if settings.operation:
        _check_operation(settings, check)
    if (
        settings.json_ or settings.body or settings.form or settings.multipart
    ) and "method" not in settings.model_fields_set:
        check.mistake('this request has a body, but no method; add "method: POST", or "method: GET" if that is meant')
    if settings.json_ and is_json_text(settings.json_.written):
        advice = 'write the data itself, without quotes, "|" or tojson, or send ready-made JSON as "body"'
        message = f'"json" is text here, so the service would get one JSON string; {advice}. {_ONE_STRING}'
        check.mistake(message, settings.json_)
    if settings.path and addresses.is_whole_address(str(settings.path.written)):
        check.error('"path" is added to the connection\'s base_url; give a whole address as "url"', settings.path)
    if settings.url and settings.url.is_constant and not addresses.is_whole_address(str(settings.url.written)):
        check.error('"url" should start with https:// or http://; a part after base_url goes in "path"', settings.url)
