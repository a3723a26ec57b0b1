"""A step's `paginate`. Each page is an effect, and a list that may be incomplete is always an error."""

from __future__ import annotations

import re
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial
from hashlib import sha256
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from engine import (
    File,
    StepContext,
    StepError,
    Value,
    describe,
    did_you_mean,
    from_json,
    is_element,
    is_number,
    to_json,
)
from operations.http import addresses
from operations.http.connection import header_texts
from operations.http.links import HEADERS, URL
from operations.http.sending import Request, request_name
from operations.http.settings import PAGE, Into, Paginate

_LINK = re.compile(r'<([^>]*)>((?:\s*;\s*[\w*-]+\s*(?:=\s*(?:"[^"]*"|[^;,]*))?)*)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^;,]*))')


def next_link(header: str) -> str | None:
    for address, parameters in _LINK.findall(header):
        relations = [
            quoted or plain for name, quoted, plain in _LINK_PARAMETER.findall(parameters) if name.lower() == "rel"
        ]
        if "next" in " ".join(relations[:1]).lower().split():
            return str(address).strip()
    return None


class Pager:
    def __init__(self, settings: Paginate, first: Request, step: StepContext) -> None:
        self._settings, self._step, self._first = settings, step, first
        self._name = request_name(first.method, first.url)
        self._max_pages = step.render(settings.max_pages)
        self._max_items = step.render(settings.max_items) if settings.max_items else None
        self._counter = settings.page or settings.offset
        self._position = self._start() if self._counter else 0
        self._previous_items: list[Value] = []

    def _start(self) -> int:
        settings = self._settings
        given = dict(parse_qsl(urlsplit(self._first.url).query)).get(str(self._counter), "")
        if settings.start:
            return self._step.render(settings.start)
        return int(given) if given.isdecimal() else 1 if settings.page else 0

    def all_items(self, send: Callable[[Request], Value]) -> Value:
        step, seen, total = self._step, set[bytes](), 0
        request: Request | None = self._at_position() if self._counter else self._first
        with step.stored.records() as records:
            for number in count(1):
                if request is None:
                    return records.finish()
                seen.add(_digest(request))
                with step.section(f"page {number}") as logged:
                    place = step.place
                    page = step.retrying(partial(send, request))
                    try:
                        items = self._items(page)
                        logged["items"] = len(items)
                        self._refuse_repetition(items)
                        for item in items[: self._max_items and self._max_items - total]:
                            records.append(item)
                        total += len(items)
                        is_enough = self._max_items is not None and total >= self._max_items
                        request = None if is_enough else self._following(request, page, items)
                        if request and _digest(request) in seen:
                            raise StepError(
                                "the next request is the same as an earlier one, so the list would never end"
                            )
                    except StepError as error:
                        error.message = f"page {number} of {self._name}: {error.message}"
                        # A resume asks for this page again.
                        error.causes, error.retryable = [place._replace(until=step.place.slot)], False
                        raise
                if request and number >= self._max_pages:
                    problem = f"{self._name} has more than {number:,} pages (max_pages)"
                    advice = 'raise that, or set "max_items" if a part of the list is enough'
                    raise StepError(f"{problem}; {advice}", retryable=False, kind="limit")
        raise AssertionError

    def _items(self, page: Value) -> list[Value]:
        step, expression = self._step, self._settings.items
        if step.take_gap():
            raise StepError("it was marked as already done without its value, so its items are not known")
        # An empty body, as with 204, has no items.
        items = [] if page is None else step.evaluate(expression, {PAGE: page}) if expression else page
        if isinstance(items, list):
            return items
        if is_element(items):
            return [items]
        members = f" Its members are: {', '.join(list(page)[:20])}." if isinstance(page, dict) and page else ""
        if not expression:
            raise StepError(f'it is {describe(page)}, not a list.{members} Name the list, as in "items: Page.data"')
        advice = ' If the service leaves out an empty list, write "IfNull(..., Array())"' if items is None else ""
        raise StepError(f'"items" gave {describe(items)}, not a list.{members}{advice}')

    def _refuse_repetition(self, items: list[Value]) -> None:
        if self._counter and items and items == self._previous_items:
            raise StepError(f'it has the same items as the page before, so the service ignores "{self._counter}"')
        self._previous_items = items

    def _following(self, request: Request, page: Value, items: list[Value]) -> Request | None:
        condition = self._settings.while_
        is_asked = condition is not None and page is not None
        has_more = self._step.evaluate(condition, {PAGE: page}) if condition and is_asked else None
        if has_more is not None and not (isinstance(has_more, bool) or is_number(has_more)):
            raise StepError(f'"while" gave {describe(has_more)}, not true or false; compare it with what it should be')
        if has_more is not None and not has_more:
            return None
        following = self._by_style(request, page, len(items))
        if is_asked and following and has_more is None:
            raise StepError('"while" gave null; correct its name, or add "== true" if the last page leaves it out')
        if has_more and not following and not self._counter:
            raise StepError('"while" says that there is more, but the page does not say where')
        return following

    def _by_style(self, request: Request, page: Value, items: int) -> Request | None:
        settings, step = self._settings, self._step
        if self._counter:
            self._position += 1 if settings.page else items
            return self._at_position() if items else None
        if settings.link:
            found: Value = next_link(step.globals.get(HEADERS).get("link", ""))
        else:
            expression = settings.url or settings.cursor
            found = step.evaluate(expression, {PAGE: page}) if expression and page is not None else None
            # A last page may lack the member, so a wrong name shows only by another that is nearly the same.
            is_unproven = found is None and request is self._first
            if is_unproven and expression and (meant := _similar_path(page, expression.last_name, PAGE)):
                advice = 'If it is right as it is, write it as "IfNull(..., Null())"'
                raise StepError(f"nothing names the next page{did_you_mean(expression.last_name, meant)} {advice}")
        if found is None or found is False or found in ("", [], {}):
            return None
        if settings.into:
            return _with_cursor(self._first, settings.into, found)
        if not isinstance(found, str):
            raise StepError(f'"url" gave {describe(found)}, not an address')
        url = addresses.resolved(step.globals.get(URL), found.strip())
        if addresses.origin_of(url) != addresses.origin_of(self._first.url):
            raise StepError(f"the next page, {url.partition('?')[0]}, is on another host, which gets no credentials")
        return request._replace(url=url)

    def _at_position(self) -> Request:
        query = addresses.encode_fields({str(self._counter): self._position})
        return self._first._replace(url=addresses.with_fields(self._first.url, query))


def _similar_path(holder: Value, name: str, path: str) -> str | None:
    """To a text or number with about this name. Lists hold the items, and are not searched."""
    for key, value in holder.items() if isinstance(holder, dict) else ():
        likeness = SequenceMatcher(None, key.lower().replace("_", ""), name.lower().replace("_", "")).ratio()
        if likeness > 0.85 and value and (isinstance(value, str) or is_number(value)):
            return f"{path}.{key}"
        if inner := _similar_path(value, name, f"{path}.{key}"):
            return inner
    return None


def _digest(request: Request) -> bytes:
    body = request.body.sha256 if isinstance(request.body, File) else request.body
    return sha256(ascii([request.url, request.headers, body]).encode()).digest()


def _with_cursor(first: Request, into: Into, cursor: Value) -> Request:
    if into.query:
        return first._replace(url=addresses.with_fields(first.url, addresses.encode_fields({into.query: cursor})))
    if into.header:
        return first._replace(headers=first.headers | header_texts({into.header: cursor}))
    try:
        body = holder = from_json(first.body) if first.body else {}
        *path, last = str(into.json_).split(".")
        for name in path:
            holder[name] = holder = holder.get(name) or {}
        holder[last] = cursor
    except (ValueError, TypeError, AttributeError):
        raise StepError(f'the body is no JSON object in which the cursor could be "{into.json_}"') from None
    return first._replace(headers={"content-type": "application/json"} | first.headers, body=to_json(body))
