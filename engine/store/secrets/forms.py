"""The forms of a secret: the encodings that it may get in a request, in a response, or from one of our functions.

Stored references use the forms' names, so a released name keeps its meaning. A name that starts with "as-" lists
the changes that make its form, joined by "+".
"""

from __future__ import annotations

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from urllib.parse import quote, quote_plus, unquote

from engine.limits import MIN_SECRET_LENGTH

# Most runs need none of these patterns, so `re` compiles each on its first use.
_PASSWORD = r"(?i)://[^/:@\s]*:([^\s]+)@|[?&; ](?:password|passwd|pwd)=([^&;\s]+)"
_MEMBER = r'(?i:pass|password|secret|token|key)"\s*:\s*("(?:[^"\\\0-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+")'
_LINE_BYTES = 48
_TELLING_LINE = 24
_LONGEST_WORD = 12


def password_in(address: str) -> str:
    """The password in a URL or connection string, as it is written there. Empty if there is none."""
    found = re.search(_PASSWORD, address.partition("?")[0]) or re.search(_PASSWORD, address)
    password = found and (found[1] or found[2])
    # A port, and then a path with an "@", is no password.
    return password if password and not re.match(r"[0-9]+/", password) else ""


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _url(text: str, safe: str = "") -> str:
    return quote(_bytes(text), safe=safe)


def _json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _xml(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _attribute(text: str) -> str:
    return _xml(text).replace("\n", "&#10;").replace("\r", "&#13;").replace("\t", "&#9;")


def _inside_base64(shift: int, text: str) -> str:
    """Inside longer Base64, such as "user:secret", only the characters that its neighbours do not touch are fixed."""
    data = _bytes(text)
    return b64encode(bytes(shift) + data).decode()[(shift * 8 + 5) // 6 : (shift + len(data)) * 8 // 6]


def _inside_wrapped_base64(offset: int, text: str) -> str:
    """The same in the lines of 64 characters that `Base64Encode` writes, after `offset` bytes of a line."""
    inside, room = _inside_base64(offset % 3, text), 64 - (offset * 8 + 5) // 6
    return "\n".join([inside[:room], *(inside[at : at + 64] for at in range(room, len(inside), 64))]).strip()


def _members(text: str) -> list[str]:
    """The credentials in a secret that is JSON."""
    return [json.loads(member) for member in re.findall(_MEMBER, text)] if text.lstrip()[:1] == "{" else []


def _lines(text: str) -> list[str]:
    """The lines of a multi-line secret, such as a private key, that are long enough to be secret themselves."""
    lines = [line.strip() for line in text.strip().splitlines()]
    return [line for line in lines if len(line) >= _TELLING_LINE and " " not in line] if len(lines) > 1 else []


_SPARED_BY_SCRIPTS = "$+!*'(),"
_UNSAFE, _RESERVED = ' <>"#%{}|\\^~[]`', ";/?:@&="
_CHANGES: dict[str, Callable[[str], str]] = {
    "raw": str,
    "url": _url,
    "url-lower": lambda text: re.sub("%..", lambda escape: escape[0].lower(), _url(text)),
    "url-twice": lambda text: _url(_url(text)),
    "url-path": partial(_url, safe="/"),
    "url-form": lambda text: quote_plus(_bytes(text)),
    "url-script": lambda text: _url(text, _SPARED_BY_SCRIPTS).replace("~", "%7E"),
    "url-javascript": partial(_url, safe="!*'()"),
    "json": _json,
    "json-unicode": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "json-slash": lambda text: _json(text).replace("/", "\\/"),
    "json-html": lambda text: re.sub("[<>&+']", lambda character: f"\\u{ord(character[0]):04x}", _json(text)),
    "json-twice": lambda text: _json(_json(text)),
    "csv": lambda text: text.replace('"', '""'),
    "xml": _xml,
    "hex": lambda text: _bytes(text).hex(),
    "base64": lambda text: b64encode(_bytes(text)).decode(),
    **{f"base64-{shift}": partial(_inside_base64, shift) for shift in range(3)},
}
_BASE64 = [name for name in _CHANGES if name.startswith("base64")]
_CHANGES |= {
    **{f"{name}-url": partial(lambda name, text: _made(text, name, "url-safe"), name) for name in _BASE64},
    "base64-query": lambda text: _made(text, "base64", "url"),
    "base64-lines": lambda text: "\n".join(re.findall(".{1,64}", _made(text, "base64"))),
}
_NAMED_ALONE = list(_CHANGES)
_ESCAPES: dict[str, Callable[[str], str]] = {
    "html": lambda text: _xml(text).replace('"', "&#34;").replace("'", "&#39;"),
    "html-named": lambda text: _xml(text).replace('"', "&quot;").replace("'", "&#x27;"),
    "xml-text": lambda text: _xml(text).replace("\r", "&#13;"),
    "xml-attribute": lambda text: _attribute(text).replace('"', "&quot;"),
    "xml-quoted": _attribute,
    "sql": lambda text: text.replace("'", "''"),
    "sql-backslash": lambda text: text.replace("\\", "\\\\").replace("'", "''"),
    # Python's quotes depend on the text around the secret.
    "python": lambda text: repr(text + "'\"")[1:-4],
    "python-quoted": lambda text: repr(text)[1:-1],
    "python-bytes": lambda text: repr(_bytes(text))[2:-1],
    "url-unsafe": partial(_url, safe=_SPARED_BY_SCRIPTS + _UNSAFE),
    "url-reserved": lambda text: _url(text, _SPARED_BY_SCRIPTS + _RESERVED).replace("~", "%7E"),
    "url-both": partial(_url, safe=_SPARED_BY_SCRIPTS + _UNSAFE + _RESERVED),
    "url-address": partial(_url, safe=_SPARED_BY_SCRIPTS + _RESERVED + "#"),
    "upper": str.upper,
    "lower": str.lower,
    "one-line": lambda text: " ".join(text.split()),
}
_RARE: dict[str, Callable[[str], str]] = {
    "title": lambda text: "".join(part.capitalize() for part in re.split(r"([-\s({\[<]+)", text)),
    "proper": lambda text: re.sub(rb"\S+", lambda word: word[0].capitalize(), _bytes(text)).decode(errors="replace"),
    "capitalized": str.capitalize,
    "reversed": lambda text: text[::-1],
    **{f"base64-wrapped-{offset}": partial(_inside_wrapped_base64, offset) for offset in range(_LINE_BYTES)},
}
# The parts of a secret that are secrets by themselves.
_PARTS: dict[str, Callable[[str], str]] = {
    "trimmed": str.strip,
    "password": password_in,
    "password-decoded": lambda text: unquote(password_in(text)),
}
_CHANGES |= _ESCAPES | _RARE | _PARTS | {"url-safe": lambda text: text.replace("+", "-").replace("/", "_")}

# A request puts a value into JSON or into an address, whatever has been done to it before.
_CARRIERS = ("json", "json-unicode", "url", "url-path", "url-form", "url-script")
_CHAINS = [
    *((name,) for name in (*_ESCAPES, *_RARE)),
    *((name, carrier) for name in _RARE if "base64" in name for carrier in ("json", "url", "url-script")),
    *(
        (name, carrier)
        for name in (*_ESCAPES, "json", "json-unicode", "csv", "xml", "base64-lines", *_BASE64)
        for carrier in _CARRIERS
    ),
    *((name,) * times for name in ("json", "json-unicode") for times in (3, 4)),
]
_FOR_TOKENS = ["raw", "url", "url-path", "url-form", "url-script", "json", "json-slash", "json-html", "json-twice"]
_FOR_TOKENS += ["xml", "as-html", "as-sql", *_BASE64]
# These forms leave letters and digits alone, so one value of a secret may be stored as raw and the next as escaped.
ESCAPING_FORMS = r"raw|csv|xml|url[-a-z]*|json[-a-z]*|as-[-+a-z0-9]+"


# Each of these costs a pass over every request, so only a project that names the function looks for its form.
_MADE_BY = {name: name for name in ("upper", "lower", "title", "proper")}
_MADE_BY |= {"capitalized": "capitalize", "reversed": "reverse", "base64-wrapped": "base64encode"}


def forms_not_made(project: Iterable[str]) -> tuple[str, ...]:
    """The name prefixes of the forms that a project with these file texts cannot make."""
    text = " ".join(project).lower()
    return tuple(form for form, function in _MADE_BY.items() if function not in text)


def _made(text: str, *changes: str) -> str:
    for change in changes:
        if change in _CHANGES:
            text = _CHANGES[change](text)
        else:
            kind, _, number = change.partition("-")
            text = "".join((_members if kind == "member" else _lines)(text)[int(number) :][:1])
    return text


def form_of(secret: str, name: str) -> str:
    return _made(secret, *name.removeprefix("as-").split("+"))


def parts_of(secret: str) -> dict[str, str]:
    """The secret under the name "", and each different part of it that is a secret too."""
    names = {secret: ""}
    for name, take in _PARTS.items():
        names.setdefault(take(secret), name)
    for kind, find in (("member", _members), ("line", _lines)):
        for number, text in enumerate(find(secret)):
            names.setdefault(text, f"{kind}-{number}")
    return {name: text for text, name in names.items() if text.strip()}


@lru_cache(maxsize=256)
def forms_of(secret: str, part: str = "", without: tuple[str, ...] = ()) -> dict[str, str]:
    """The forms by name, the plainest first. `without` has the name prefixes of those to leave out."""
    text = _made(secret, part) if part else secret
    chains = [("raw",)] if part.startswith("line") else [*((name,) for name in _NAMED_ALONE), *_CHAINS]
    if len(text) < MIN_SECRET_LENGTH or (len(text) < _LONGEST_WORD and text.isalpha()):
        # In another letter case or reversed, such a secret is more likely an ordinary word.
        without += ("upper", "lower", "title", "proper", "capitalized", "reversed")
    chains = [chain for chain in chains if not chain[0].startswith(without)]
    made = cache(_made)
    return {_name(part, chain): made(made(text, chain[0]), *chain[1:]) for chain in chains}


def hints_of(text: str, without: tuple[str, ...]) -> list[str]:
    """Base64 of the text holds one of these, wherever a line ends in it."""
    if "base64-wrapped" in without:
        return []
    insides = [_inside_base64(shift, text) for shift in range(3)]
    size = min(min(map(len, insides)) // 2, 12)
    return [one[at : at + size] for one in insides for at in (0, size)]


def _name(part: str, chain: tuple[str, ...]) -> str:
    if not part and len(chain) == 1 and chain[0] in _NAMED_ALONE:
        return chain[0]
    return "as-" + "+".join((part, *chain) if part else chain)


def forms_of_token(token: str) -> dict[str, str]:
    """Fewer forms than a variable's secret has, because a run may be given thousands of tokens."""
    return {name: form_of(token, name) for name in _FOR_TOKENS}
