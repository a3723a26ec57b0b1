"""The cookies of one run on one connection. A response's outcome lists those that it set, so a replay has them too."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from email.message import Message
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.request import Request

from engine import StepContext

_TELLING_CHARS = 8


class _Response:
    """What `CookieJar` needs of one."""

    def __init__(self, line: str) -> None:
        self._headers = Message()
        self._headers["set-cookie"] = line

    def info(self) -> Message:
        return self._headers


class Cookies:
    """For one request and its redirects."""

    def __init__(self, step: StepContext, connection: str) -> None:
        policy = DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
        self._jar: CookieJar = step.notes.setdefault(("cookies", connection), CookieJar(policy))
        self._step = step
        # Pairs of an address and a Set-Cookie line.
        self.received: list[list[str]] = []

    def added_to(self, headers: Mapping[str, str], url: str) -> Mapping[str, str]:
        self._jar.add_cookie_header(request := Request(url))
        kept = request.get_header("Cookie")
        return {**headers, "cookie": "; ".join(filter(None, [headers.get("cookie"), kept]))} if kept else headers

    def receive(self, headers: Mapping[str, Any], url: str) -> None:
        lines = headers.get("set-cookie", [])
        # The query may hold a key.
        self.keep([url.partition("?")[0], line] for line in (lines if isinstance(lines, list) else [lines]))

    def keep(self, received: Iterable[list[str]]) -> None:
        for url, line in received:
            self.received.append([url, line])
            self._jar.extract_cookies(_Response(line), Request(url))  # type: ignore[arg-type]
            pair = line.partition(";")[0].strip()
            if value := pair.partition("=")[2].strip('"'):
                # A short value alone, such as "en", would be masked wherever it occurs.
                self._step.output.hide(value if len(value) >= _TELLING_CHARS else pair)
