"""What `check` finds in an `http` step."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from engine import StepCheck, Value
from operations.http import addresses

if TYPE_CHECKING:
    from operations.http.step import HttpStep

_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_URL_ENCODE = re.compile(r"\|\s*urlencode\b")
_JSON_TEXT = re.compile(r"""\s*(?:\{\s*["}]|\[.*\]\s*\Z|\{\{[^}]*\|\s*tojson\s*\}\}\s*\Z)""", re.DOTALL)


def check(settings: HttpStep, check: StepCheck) -> None:
    if (settings.json_ or settings.body or settings.form) and "method" not in settings.model_fields_set:
        check.warn('this request has a body, but its method is GET by default; add "method: POST"')
    if settings.json_ and isinstance(written := settings.json_.written, str) and _JSON_TEXT.match(written):
        advice = 'write the data itself, without quotes, "|" or tojson, or send ready-made JSON as "body"'
        check.warn(f'"json" is text here, so the service gets one JSON string; {advice}', settings.json_)
    _check_encoding(settings, check)
    if settings.path and addresses.is_whole_address(str(settings.path.written)):
        check.error('"path" is added to the connection\'s base_url; give a whole address as "url"', settings.path)
    if settings.url and settings.url.is_constant and not addresses.is_whole_address(str(settings.url.written)):
        check.error('"url" should start with https:// or http://; a part after base_url goes in "path"', settings.url)


def _check_encoding(settings: HttpStep, check: StepCheck) -> None:
    for key in ("path", "url", "query", "form"):
        template = getattr(settings, key)
        for text in _texts(template.written) if template else ():
            for found in _EXPRESSION.finditer(text):
                before = _EXPRESSION.sub("x", text[: found.start()])
                if _URL_ENCODE.search(found[0]) and (key != "url" or addresses.has_begun_path(before)):
                    check.warn(f'values in "{key}" are encoded anyway, so urlencode does it twice; remove it', text)


def _texts(written: Value) -> list[str]:
    if isinstance(written, list | dict):
        return [text for part in (written.values() if isinstance(written, dict) else written) for text in _texts(part)]
    return [written] if isinstance(written, str) else []
