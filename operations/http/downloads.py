"""Whether a response is a file, and what that is called."""

from __future__ import annotations

from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from engine import type_by_name
from operations.media_types import is_file_type

_SAY_NOTHING = ("", "application/octet-stream", "binary/octet-stream", "application/force-download")
# Windows gives this type to CSV files too.
_EXCEL = "application/vnd.ms-excel"


def media_type(headers: Mapping[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def is_file(headers: Mapping[str, str], url: str) -> bool:
    kind = media_type(headers)
    if kind in _SAY_NOTHING or kind == _EXCEL:
        return is_file_type(type_by_name(name_and_type(headers, url)[0]))
    return is_file_type(kind)


def name_and_type(headers: Mapping[str, str], url: str) -> tuple[str, str]:
    name = _offered_name(headers.get("content-disposition", "")) or unquote(urlsplit(url).path.rpartition("/")[2])
    kind = media_type(headers)
    return name, type_by_name(name) if kind in _SAY_NOTHING else kind


def _offered_name(disposition: str) -> str:
    if not disposition:
        return ""
    from email.message import Message
    from email.utils import collapse_rfc2231_value

    message = Message()
    message["content-disposition"] = disposition
    names = [value for key, value in message.get_params([], "content-disposition") if key == "filename"]
    # `filename*`, which has a charset and so is a tuple, outranks the ASCII form beside it.
    return collapse_rfc2231_value(max(names, key=lambda name: isinstance(name, tuple), default=""))
