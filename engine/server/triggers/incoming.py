"""What a run gets from a request: its declared inputs, and `$jitterbit.api.request.*`."""

from collections.abc import Mapping
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request

from engine import Operation
from engine.api.serving.fields import Fields, typed
from engine.api.serving.request_globals import mask_field, masked_headers, request_globals
from engine.data.charsets import UTF_8, charset_of, codec_of, decode_text
from engine.data.values import Value
from engine.server.triggers.bodies import parse_json

_FORM = "application/x-www-form-urlencoded"
_MOST_FIELDS = 1000
_ESCAPED_MARK = "%EF%BB%BF"


class Incoming:
    """A request whose body has been read and understood. Raises HTTPException."""

    def __init__(self, request: Request, body: bytes, path_parameters: Mapping[str, str]) -> None:
        self._request = request
        self._path_parameters = path_parameters
        query = request.scope["query_string"]
        self._query = _fields(_decode(query, None, "the query"), UTF_8, "the query")
        self.form: Fields = {}
        self.json: dict[str, Value] = {}
        self._is_mislabelled = False
        self._json_fault: HTTPException | None = None
        content_type = request.headers.get("content-type", "")
        kind, label = content_type.partition(";")[0].strip().lower(), charset_of(content_type, body)
        self.text = _decode(body, label, "the body")
        # `curl -d` calls everything a form.
        undeclared_json = kind in ("", _FORM) and self.text.lstrip()[:1] in ("{", "[")
        if body and (undeclared_json or kind.endswith(("/json", "+json"))):
            data = parse_json(self.text.encode())
            self.json = data if isinstance(data, dict) else {}
        elif kind == _FORM:
            self.form = _fields(self.text, label or UTF_8, "the form")
        elif kind == "multipart/form-data" and body:
            self.form = _parts(body, content_type, label)
        elif self.text.lstrip().startswith("{"):
            # `fetch` and Amazon SNS call their JSON plain text.
            self._is_mislabelled = True
            try:
                self.json = parse_json(self.text.encode())
            except HTTPException as fault:
                self._json_fault = fault

    def inputs(self, operation: Operation) -> dict[str, Value]:
        """Only what is declared. The path counts before the body, and the body before the query."""
        declared = operation.inputs
        names = {name.lower(): str(name) for name in declared}
        from_json = {names[field.lower()]: value for field, value in self.json.items() if field.lower() in names}
        from_path = typed({name: [text] for name, text in self._path_parameters.items()}, declared)
        from_query = typed(self._query, declared)
        if not self._is_mislabelled:
            return from_query | typed(self.form, declared) | from_json | from_path
        # Such a body may be a document that only happens to be JSON, so it fills no more than what is missing.
        values = from_json | from_query | from_path
        missing = (name for name in names.values() if name not in values)
        if self._json_fault and any(f'"{name.lower()}"' in self.text.lower() for name in missing):
            raise self._json_fault
        return values

    def forget(self, field: str) -> None:
        """Keep a field of the body that is a credential out of the run."""
        for value in self.form.pop(field, None) or [self.json.pop(field, None)]:
            if isinstance(value, str) and value:
                self.text = mask_field(self.text, field, value)

    def globals(self, signature_header: str) -> dict[str, Value]:
        request, scope = self._request, self._request.scope
        headers = masked_headers(request.headers.items(), signature_header)
        target = scope["raw_path"] + (b"?" if scope["query_string"] else b"") + scope["query_string"]
        groups: dict[str, dict[str, Value]] = {
            "body": {name: texts[-1] for name, texts in self.form.items()},
            "headers": headers
            | {"fulluri": f"{scope['scheme']}://{headers.get('host', '')}{target.decode('latin-1')}"},
            "parameters": {name: texts[-1] for name, texts in self._query.items()} | dict(self._path_parameters),
            "mvparameters": dict(self._query),
        }
        # The run for a HEAD is that for a GET in every way.
        return request_globals("GET" if request.method == "HEAD" else request.method, self.text, groups)


def _fields(encoded: str, label: str, subject: str) -> Fields:
    # A sender that has read its fields from a file may have escaped that file's byte-order mark.
    if encoded[: len(_ESCAPED_MARK)].upper() == _ESCAPED_MARK:
        encoded, label = encoded[len(_ESCAPED_MARK) :], UTF_8
    try:
        codec = codec_of(label) if encoded else UTF_8
        return parse_qs(encoded, keep_blank_values=True, encoding=codec, errors="strict", max_num_fields=_MOST_FIELDS)
    except UnicodeDecodeError:
        raise HTTPException(400, f"{subject} is not {label.upper()} text") from None
    except ValueError:
        raise HTTPException(400, f"{subject} has more than {_MOST_FIELDS:,} fields") from None


def _parts(body: bytes, content_type: str, label: str | None) -> Fields:
    """The fields of a multipart form."""
    from email import message_from_bytes

    if body.lower().count(b"\ncontent-type:") + body.lower().count(b"\ncontent-disposition:") > 2 * _MOST_FIELDS:
        raise HTTPException(400, f"the form has more than {_MOST_FIELDS:,} fields")
    malformed = HTTPException(400, "the body is not the multipart form that its Content-Type says")
    try:
        message = message_from_bytes(f"content-type: {content_type}\r\n\r\n".encode("latin-1") + body)
    except RecursionError:
        raise malformed from None
    if message.defects:
        raise malformed
    fields: Fields = {}
    for part in list(message.walk())[1:]:
        name, data = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
        if not isinstance(name, str) or not isinstance(data, bytes):
            raise malformed
        fields.setdefault(name, []).append(_decode(data, charset_of(str(part["content-type"])) or label, "the form"))
    return fields


def _decode(data: bytes, label: str | None, subject: str) -> str:
    if not data:
        return ""
    try:
        codec_of(label or UTF_8)
    except ValueError as error:
        raise HTTPException(415, f"{error}; send UTF-8") from None
    try:
        return decode_text(data, label)
    except ValueError as error:
        raise HTTPException(400, f"{subject} cannot be read: {error}") from None
