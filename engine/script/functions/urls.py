"""URLs"""

from __future__ import annotations

from urllib.parse import parse_qsl, quote

from engine.data.encoded import encoded
from engine.errors import ScriptError
from engine.script.frame import Frame
from engine.script.signature import script_function

_ALWAYS_SPARED = "$-_.+!*'(),"
_UNSAFE = ' <>"#%{}|\\^~[]`'
_RESERVED = ";/?:@&="
_SPARED_BY_OPTION = ("", _UNSAFE, _RESERVED, _UNSAFE + _RESERVED)


@script_function("URLEncode")
def url_encode(text: bytes, option: int = 0) -> str:
    """Percent-encodes all but letters, digits and `$-_.+!*'(),`.

    Option 1 also spares unsafe characters such as the space and `<>#%{}`, option 2 spares `;/?:@&=`, and 3 both.

    URLEncode("café & co")  // "caf%C3%A9%20%26%20co"
    URLEncode("/a b?c=1", 2)  // "/a%20b?c=1"
    """
    if not 0 <= option < len(_SPARED_BY_OPTION):
        raise ScriptError(f"the option is {option}; use 0, 1, 2 or 3")
    spared = _ALWAYS_SPARED + _SPARED_BY_OPTION[option]
    quoted = quote(text, safe=spared)
    return encoded(quoted if "~" in spared else quoted.replace("~", "%7E"), text)


def _parameters(url: str) -> list[tuple[str, str]]:
    return parse_qsl(url.partition("#")[0].partition("?")[2], keep_blank_values=True)


@script_function("URLDecode")
def url_decode(url: str, name: str) -> str:
    """The decoded value of one query parameter, named in any letter case, or `""`.

    URLDecode("/search?q=tea+for%202", "Q")  // "tea for 2"
    """
    return next((value for key, value in _parameters(url) if key.lower() == name.lower()), "")


@script_function("ParseURL")
def parse_url(frame: Frame, url: str) -> list[str]:
    """The decoded query values in order. In the same script, and until it is changed, the array takes names too.

    query = ParseURL("/list?page=2&sort=name"); {query[0], query["Sort"]}  // ["2", "name"]
    """
    parameters = _parameters(url)
    values = [value for _, value in parameters]
    frame.labelled[id(values)] = values, [name for name, _ in parameters]
    return values
