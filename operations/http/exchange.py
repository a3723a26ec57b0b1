"""An HTTP exchange as an effect: how it reads in messages and in project tests."""

import re
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from engine import EffectKind, Value, as_text, from_json, suggest, to_json
from operations.http.transport import Response

_ANSWER_KEYS = ("status", "headers", "json", "body")
# These change with each response, and no project decides anything by them.
_NOISE = ("date", "server", "connection", "content-length", "content-encoding", "transfer-encoding", "keep-alive")
# Several cookies come as one header, joined by commas.
_COOKIE_VALUE = re.compile(r"((?:^|,)\s*[^=;,\s]+=)[^;,]*")


def value_of(response: Response) -> Value:
    """Parsed JSON, else the text. Without a JSON content type, only an object or a list counts as JSON."""
    body = response["body"]
    if "json" in response["headers"].get("content-type", "") or body[:100].lstrip("\ufeff \t\r\n")[:1] in ("{", "["):
        with suppress(ValueError):
            return from_json(body)
    return body


class HttpExchange(EffectKind):
    example: Value = {"status": 200, "json": {}}  # noqa: RUF012

    def summary(self, request: Value) -> str:
        return f"{request['method']} {request['url']}"

    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The host is left out, because it comes from the environment."""
        address = urlsplit(request["url"])
        parts = {"method": request["method"], "path": address.path or "/"}
        if address.query:
            parts["query"] = _fields(address.query)
        if (body := request["body"]) is not None:
            content_type = request["headers"].get("content-type", "")
            if isinstance(body, bytes):
                parts["body"] = body
            elif "x-www-form-urlencoded" in content_type:
                parts["form"] = _fields(body)
            else:
                data = value_of({"status": 0, "headers": request["headers"], "body": body})
                parts["body" if data is body else "json"] = data
        return parts

    def to_answer(self, request: Value, outcome: Value) -> Value:
        # Headers are all that a HEAD request is sent for.
        noise = () if request["method"] == "HEAD" else _NOISE
        headers = {name: value for name, value in outcome["headers"].items() if name not in noise}
        if "set-cookie" in headers:
            # A cookie is a credential, though no secret variable accounts for it.
            headers["set-cookie"] = _COOKIE_VALUE.sub(r"\1stand-in", headers["set-cookie"])
        data = value_of(outcome)
        # A project that reads the body as text must get the same text back.
        is_json = not isinstance(data, str) and to_json(data) == outcome["body"]
        if headers.get("content-type", "").partition(";")[0] == ("application/json" if is_json else "text/plain"):
            del headers["content-type"]
        status = {} if outcome["status"] == 200 else {"status": outcome["status"]}
        return (
            status
            | ({"headers": headers} if headers else {})
            | ({"json": data} if is_json else {"body": outcome["body"]})
        )

    def from_answer(self, request: Value, answer: Value) -> Response:
        answer = {} if answer is None else answer
        if not isinstance(answer, dict):
            raise ValueError(f"should be a mapping with some of: {', '.join(_ANSWER_KEYS)}")
        for key in answer:
            if key not in _ANSWER_KEYS:
                hint = suggest(key, _ANSWER_KEYS)
                advice = hint if "did you mean" in hint else '; the data of a response goes under "json"'
                raise ValueError(f'has the unknown key "{key}"{advice}')
        status, given = answer.get("status", 200), answer.get("headers", {})
        if type(status) is not int or not 100 <= status <= 999 or not isinstance(given, dict):
            raise ValueError('takes a number such as 404 as "status", and a mapping as "headers"')
        if "json" in answer and "body" in answer:
            raise ValueError('takes "json" or "body", not both')
        headers = {"content-type": "application/json" if "json" in answer else "text/plain"}
        headers |= {name.lower(): as_text(value) for name, value in given.items()}
        body = to_json(answer["json"]) if "json" in answer else as_text(answer.get("body"))
        return {"status": status, "headers": headers, "body": body}


def _fields(encoded: str) -> dict[str, Value]:
    fields: dict[str, list[str]] = {}
    for name, value in parse_qsl(encoded, keep_blank_values=True):
        fields.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


HTTP_EXCHANGE = HttpExchange("http")
