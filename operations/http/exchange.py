"""An HTTP exchange as an effect: how it reads in messages and in project tests."""

import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

from engine import EffectKind, File, Value, as_text, did_you_mean, from_json, nearest, to_json
from operations.http.addresses import encode_form
from operations.http.downloads import media_type
from operations.http.model_calls import REPLY_KEYS, completion, is_model_call, tool_results
from operations.http.transport import Response

# Only a recording is likely to have these.
_NOTES = ("not_text", "moved_to")
_ANSWER_KEYS = ("status", "headers", "json", "body", "file", *_NOTES)
# These change with each response, and no project decides anything by them.
_NOISE = ("date", "server", "connection", "content-length", "content-encoding", "transfer-encoding", "keep-alive")
# A longer body is recorded as text and not as data: nobody reads it, and text is much quicker to write and load.
_READABLE_CHARS = 200_000
# A service may join several cookies by commas, and so do older journals.
_COOKIE_VALUE = re.compile(r"((?:^|,)\s*[^=;,\s]+=)[^;,]*")


def value_of(response: Response) -> Value:
    """Parsed JSON, else the text. Without a JSON content type, only an object or a list counts as JSON."""
    body = response["body"]
    if "json" in media_type(response["headers"]) or body[:100].lstrip("\ufeff \t\r\n")[:1] in ("{", "["):
        with suppress(ValueError):
            return from_json(body)
    return body


def promised_json(response: Response) -> Value:
    """The data of a success whose type says that it is one JSON value, or else None.

    If the body is not JSON, this puts the reason into `response["not_json"]`, so that it is journaled for replays.
    """
    kind, body = media_type(response["headers"]), response["body"]
    if response["status"] < 300 and (kind.endswith(("/json", "+json")) or "x-amz-json" in kind):
        try:
            return from_json(body) if body and not body.isspace() else None
        except ValueError as error:
            response["not_json"] = str(error)
    return None


class HttpExchange(EffectKind):
    example: Value = {"status": 200, "json": {}}  # noqa: RUF012

    def summary(self, request: Value) -> str:
        return f"{request['method']} {request['url']}"

    def target(self, request: Value) -> Value:
        return request["method"], request["url"].partition("?")[0]

    def resource(self, request: Value) -> Value:
        return urlsplit(request["url"]).netloc

    def content(self, request: Value) -> Value:
        parts = _parts(request)
        return next((parts[key] for key in ("json", "form", "body", "multipart") if key in parts), None)

    def as_data(self, request: Value) -> Value:
        # The key is made from the bytes of the request.
        headers = {name: value for name, value in request["headers"].items() if name != "idempotency-key"}
        parts = _parts(request) | {"target": self.target(request), "headers": headers}
        return parts | {"form": _flat_form(parts["form"])} if "form" in parts else parts

    def from_value(self, request: Value, value: Value) -> Response:
        if isinstance(value, File):
            return self.from_answer(request, {"file": value})
        # As a body, other text would come back as null or as parsed JSON.
        is_plain_text = isinstance(value, str) and value.lstrip()[:1] not in ("", "{", "[")
        return self.from_answer(request, {"body" if is_plain_text else "json": value})

    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The body of a model call is its prompt, whose wording changes too often to fail a test by default."""
        parts = _parts(request)
        if not self.asks_a_model(parts):
            return parts
        results = tool_results(_sent_object(parts))
        kept = parts if prompts else {"method": parts["method"], "path": parts["path"]}
        return kept | ({"results": results} if results else {})

    def takes_old_answer(self, request: Value) -> bool:
        return self.asks_a_model(_parts(request))

    def asks_a_model(self, parts: dict[str, Value]) -> bool:
        return parts["method"] == "POST" and is_model_call(parts["path"], _sent_object(parts))

    def to_answer(self, request: Value, outcome: Value) -> Value:
        # Headers are all that a HEAD request is sent for.
        noise = () if request["method"] == "HEAD" else _NOISE
        headers = {name: value for name, value in outcome["headers"].items() if name not in noise}
        if "set-cookie" in headers:
            # A cookie is a credential, though no secret variable accounts for it.
            headers["set-cookie"] = _each(headers["set-cookie"], lambda text: _COOKIE_VALUE.sub(r"\1stand-in", text))
        data = value_of(outcome) if len(outcome["body"]) <= _READABLE_CHARS else outcome["body"]
        # A project that reads the body as text must get the same text back.
        is_json = not isinstance(data, str) and to_json(data) == outcome["body"]
        file = outcome.get("file")
        if media_type(headers) == (file.type if file else "application/json" if is_json else "text/plain"):
            del headers["content-type"]
        answer = {} if outcome["status"] == 200 else {"status": outcome["status"]}
        if headers:
            answer["headers"] = headers
        answer |= {"file": file} if file else {"json": data} if is_json else {"body": outcome["body"]}
        return answer | {key: outcome[key] for key in _NOTES if key in outcome}

    def from_answer(self, request: Value, answer: Value) -> Response:
        answer = {} if answer is None else {"file": answer} if isinstance(answer, File) else answer
        if isinstance(answer, dict) and answer.keys() & REPLY_KEYS and self.asks_a_model(parts := _parts(request)):
            if not parts["path"].endswith("/chat/completions"):
                raise ValueError('takes "text" and "calls" only for /chat/completions; give the response as "json"')
            answer = {"json": completion(_sent_object(parts), answer)}
        if not isinstance(answer, dict):
            raise ValueError(f"should be a mapping with some of: {', '.join(_ANSWER_KEYS[: -len(_NOTES)])}")
        for key in answer:
            if key not in _ANSWER_KEYS:
                meant = nearest(key, _ANSWER_KEYS)
                advice = did_you_mean(key, meant) if meant else '; the data of a response goes under "json"'
                raise ValueError(f'has the unknown key "{key}"{advice}')
        status, given = answer.get("status", 200), answer.get("headers", {})
        if type(status) is not int or not 100 <= status <= 999 or not isinstance(given, dict):
            raise ValueError('takes a number such as 404 as "status", and a mapping as "headers"')
        if len(bodies := [key for key in ("json", "body", "file") if key in answer]) > 1:
            raise ValueError(f'takes "{bodies[0]}" or "{bodies[1]}", not both')
        if "file" in answer and not isinstance(answer["file"], File):
            raise ValueError('takes as "file" one of the project, as in {$file: files/bill.pdf}')
        kind = answer["file"].type if "file" in answer else "application/json" if "json" in answer else "text/plain"
        headers: dict[str, Value] = {"content-type": kind}
        for name, value in given.items():
            headers[name.lower()] = _each(value, as_text) if name.lower() == "set-cookie" else as_text(value)
        body = to_json(answer["json"]) if "json" in answer else as_text(answer.get("body"))
        response: Response = {"status": status, "headers": headers, "body": body}
        if "file" in answer:
            response["file"] = answer["file"]
        if "moved_to" in answer:
            response["moved_to"] = as_text(answer["moved_to"])
        if "not_text" in answer:
            response["not_text"] = as_text(answer["not_text"])
        elif "body" in answer:
            promised_json(response)
        return response


def _each(cookies: Value, change: Callable[[Value], str]) -> Value:
    return [change(cookie) for cookie in cookies] if isinstance(cookies, list) else change(cookies)


def _parts(request: Value) -> dict[str, Value]:
    """The host is left out, because it comes from the environment."""
    address, body = urlsplit(request["url"]), request["body"]
    parts = {"method": request["method"], "path": address.path or "/"}
    if address.query:
        parts["query"] = _fields(address.query)
    if isinstance(body, bytes | File):
        parts["body"] = body
    elif isinstance(body, list):
        parts["multipart"] = _by_name(body)
    elif body is not None and "x-www-form-urlencoded" in media_type(request["headers"]):
        parts["form"] = _fields(body)
    elif body is not None:
        data = value_of({"status": 0, "headers": request["headers"], "body": body})
        parts["body" if data is body else "json"] = data
    return parts


def _flat_form(fields: dict[str, Value]) -> list[str]:
    """A journal from before 0.4.0 has nested data as JSON text, in which a list of one looks like its item."""

    def data_of(text: str) -> Value:
        with suppress(ValueError):
            return from_json(text) if text[:1] in ("{", "[") else text
        return text

    data = {name: list(map(data_of, one)) if isinstance(one, list) else data_of(one) for name, one in fields.items()}
    return sorted(unquote(field).replace("[0]", "") for field in encode_form(data).split("&"))


def _sent_object(parts: dict[str, Value]) -> dict[str, Value]:
    return parts["json"] if isinstance(parts.get("json"), dict) else {}


def _fields(encoded: str) -> dict[str, Value]:
    return _by_name(parse_qsl(encoded, keep_blank_values=True))


def _by_name(pairs: list[Value]) -> dict[str, Value]:
    fields: dict[str, list[Value]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


HTTP_EXCHANGE = HttpExchange("http")
