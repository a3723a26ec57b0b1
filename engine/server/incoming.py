"""What a run gets from a request: its declared inputs, and `$jitterbit.api.request.*`."""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping
from email.message import Message
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException

from engine.data import Value
from engine.project.inputs import text_as_data
from engine.server.bodies import parse_json
from engine.store.secrets import MASK

if TYPE_CHECKING:
    from starlette.requests import Request

    from engine import Project

_PREFIX = "jitterbit.api.request"
_FORM = "application/x-www-form-urlencoded"
_MOST_FIELDS = 1000
_CREDENTIAL = re.compile("auth(?!or$)|cookie|credential|hmac|jwt|passw|secret|signature|token|(?<!idempotency_)key")
# Python also has codecs that are no character sets, and some of those are very slow.
_CHARACTER_SETS = ("utf-8", "utf-16", "ascii", "iso8859", "cp125")

Fields = dict[str, list[str]]


class Incoming:
    """A request whose body has been read and understood. Raises HTTPException."""

    def __init__(self, request: Request, body: bytes, path_parameters: Mapping[str, str]) -> None:
        self._request = request
        self._path_parameters = path_parameters
        self._query = _fields(request.scope["query_string"], "the query")
        self.form: Fields = {}
        self.json: dict[str, Value] = {}
        content_type = Message()
        content_type["content-type"] = request.headers.get("content-type", "")
        kind = str(content_type["content-type"]).partition(";")[0].strip().lower()
        # `curl -d` calls everything a form.
        undeclared_json = kind in ("", _FORM) and body.removeprefix(codecs.BOM_UTF8).lstrip()[:1] in (b"{", b"[")
        self.text = _decode(body, content_type.get_content_charset("utf-8"))
        if body and (undeclared_json or kind.endswith(("/json", "+json"))):
            data = parse_json(self.text.encode())
            self.json = data if isinstance(data, dict) else {}
        elif kind == _FORM:
            self.form = _fields(body, "the form")

    def inputs(self, project: Project, operation: str) -> dict[str, Value]:
        """Only what is declared. The path counts before the body, and the body before the query."""
        declared = {name.lower(): (str(name), one) for name, one in project.operations[operation].inputs.items()}

        def typed(fields: Fields) -> dict[str, Value]:
            values = {}
            for field, texts in fields.items():
                if field.lower() in declared:
                    name, one = declared[field.lower()]
                    values[name] = project.from_text(operation, {name: texts[-1]})[name]
                    if one.schema.get("type") == "array" and (texts[1:] or not isinstance(values[name], list)):
                        values[name] = _items(texts, one.schema.get("items"))
            return values

        from_json = {
            declared[field.lower()][0]: value for field, value in self.json.items() if field.lower() in declared
        }
        from_path = typed({name: [text] for name, text in self._path_parameters.items()})
        return typed(self._query) | typed(self.form) | from_json | from_path

    def forget(self, field: str) -> None:
        """Keep a field of the body that is a credential out of the run."""
        for value in self.form.pop(field, None) or [self.json.pop(field, None)]:
            if isinstance(value, str) and value:
                named = rf'(\b{field}=|"{field}"\s*:\s*"){re.escape(value)}'
                self.text = re.sub(named, rf"\1{MASK}", self.text)

    def globals(self, signature_header: str | None) -> dict[str, Value]:
        groups: dict[str, dict[str, Value]] = {
            "body": {name: texts[-1] for name, texts in self.form.items()},
            "headers": self._headers(signature_header),
            "parameters": {name: texts[-1] for name, texts in self._query.items()} | dict(self._path_parameters),
            "mvparameters": dict(self._query),
        }
        values: dict[str, Value] = {f"{_PREFIX}.method": self._request.method, f"{_PREFIX}.body": self.text}
        for group, members in groups.items():
            named = {f"{_PREFIX}.{group}.{name}": value for name, value in members.items()}
            values |= named | {f"{_PREFIX}.enum.{group}": list(named)}
        return values

    def _headers(self, signature_header: str | None) -> dict[str, Value]:
        headers: dict[str, Value] = {}
        for written, value in self._request.headers.items():
            name = written.replace("-", "_")
            if _CREDENTIAL.search(name) or written == (signature_header or "").lower():
                headers[name] = MASK
            else:
                headers[name] = f"{headers[name]}, {value}" if name in headers else value
        scope = self._request.scope
        target = (scope["raw_path"] + (b"?" if scope["query_string"] else b"") + scope["query_string"]).decode(
            "latin-1"
        )
        return headers | {"fulluri": f"{scope['scheme']}://{headers.get('host', '')}{target}"}


def _fields(encoded: bytes, subject: str) -> Fields:
    try:
        return parse_qs(encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS)
    except UnicodeDecodeError:
        raise HTTPException(400, f"{subject} is not UTF-8") from None
    except ValueError:
        raise HTTPException(400, f"{subject} has more than {_MOST_FIELDS:,} fields") from None


def _decode(body: bytes, character_set: str) -> str:
    try:
        if codecs.lookup(character_set).name.startswith(_CHARACTER_SETS):
            return body.decode(character_set)
    except UnicodeDecodeError:
        raise HTTPException(400, f"the body is not {character_set.upper()} text") from None
    except (LookupError, ValueError):
        pass
    raise HTTPException(415, "the body's charset is not supported; send UTF-8")


def _items(texts: list[str], schema: Value) -> list[Value]:
    is_text = not isinstance(schema, dict) or "string" in schema.get("type", "string")
    return [text if is_text else text_as_data(text) for text in texts]
