"""What a run gets from a request: its declared inputs, and `$jitterbit.api.request.*`."""

from collections.abc import Callable, Mapping
from contextlib import closing
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request

from engine import File, Operation
from engine.api.serving.fields import Fields, typed
from engine.api.serving.request_globals import mask_field, masked_headers, request_globals
from engine.data.charsets import UTF_8, charset_of, codec_of, decode_text, media_type_of
from engine.data.values import Value
from engine.server.triggers.bodies import parse_json
from engine.server.triggers.multipart import MOST_FIELDS, Form, Part, is_multipart

_FORM = "application/x-www-form-urlencoded"
_ESCAPED_MARK = "%EF%BB%BF"


class Incoming:
    """A request whose body has been read and understood. Raises HTTPException."""

    def __init__(self, request: Request, body: bytes, path_parameters: Mapping[str, str]) -> None:
        self._request = request
        self._path_parameters = path_parameters
        query = request.scope["query_string"]
        self._query = _fields(_decode(query, None, "the query"), UTF_8, "the query")
        self.form: Fields = {}
        self.files: dict[str, list[File]] = {}
        self.json: dict[str, Value] = {}
        self._is_mislabelled = False
        self._json_fault: HTTPException | None = None
        content_type = request.headers.get("content-type", "")
        kind, label = media_type_of(content_type), charset_of(content_type, body)
        self.text = _decode(body, label, "the body")
        # `curl -d` calls everything a form.
        undeclared_json = kind in ("", _FORM) and self.text.lstrip()[:1] in ("{", "[")
        if body and (undeclared_json or kind.endswith(("/json", "+json"))):
            data = parse_json(self.text.encode())
            self.json = data if isinstance(data, dict) else {}
        elif kind == _FORM:
            self.form = _fields(self.text, label or UTF_8, "the form")
        elif is_multipart(kind) and body:
            with closing(Form(content_type)) as form:
                form.write(body)
                form.finish()
                self.form = _text_fields(form, form.parts, label)
        elif self.text.lstrip().startswith("{"):
            # `fetch` and Amazon SNS call their JSON plain text.
            self._is_mislabelled = True
            try:
                self.json = parse_json(self.text.encode())
            except HTTPException as fault:
                self._json_fault = fault

    def take_upload(self, form: Form, operation: Operation, keep: Callable[[Part], File]) -> None:
        """Only a declared input's files are kept."""
        names, texts = {name.lower(): name for name in operation.inputs}, []
        for part in form.parts:
            name = names.get(part.name.lower().removesuffix("[]"))
            if name and operation.inputs[name].takes_files:
                # A browser sends an empty part for a field in which no file is chosen.
                if part.file_name or (part.size and part.file_name is not None):
                    self.files.setdefault(str(name), []).append(keep(part))
                elif part.size:
                    texts.append(part)
            elif name or part.file_name is None:
                texts.append(part)
        if sum(part.size for part in texts) > (limit := self._request.app.state.max_body_bytes):
            raise HTTPException(413, f"the text of the form is larger than {limit:,} bytes")
        self.form = _text_fields(form, texts, charset_of(self._request.headers["content-type"]))

    def inputs(self, operation: Operation) -> dict[str, Value]:
        """Only what is declared. The path counts before the body, and the body before the query."""
        declared = operation.inputs
        names = {name.lower(): str(name) for name in declared}
        from_json = {names[field.lower()]: value for field, value in self.json.items() if field.lower() in names}
        from_path = typed({name: [text] for name, text in self._path_parameters.items()}, declared)
        from_query = typed(self._query, declared)
        if not self._is_mislabelled:
            files = {name: files if files[1:] else files[0] for name, files in self.files.items()}
            return from_query | typed(self.form, declared) | files | from_json | from_path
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
        return parse_qs(encoded, keep_blank_values=True, encoding=codec, errors="strict", max_num_fields=MOST_FIELDS)
    except UnicodeDecodeError:
        raise HTTPException(400, f"{subject} is not {label.upper()} text") from None
    except ValueError:
        raise HTTPException(400, f"{subject} has more than {MOST_FIELDS:,} fields") from None


def _text_fields(form: Form, parts: list[Part], label: str | None) -> Fields:
    fields: Fields = {}
    for part in parts:
        text = _decode(b"".join(form.chunks(part)), charset_of(part.content_type) or label, "the form")
        fields.setdefault(part.name, []).append(text)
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
