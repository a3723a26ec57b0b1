"""Resolves relative links. A link does not say which response it came from, so recent ones are searched for it."""

import re

from engine import StepContext, StepError, as_text
from operations.http import addresses
from operations.http.transport import READS

RESPONSE = "jitterbit.response"
STATUS, HEADERS, URL = (f"jitterbit.target.http.{name}" for name in ("status_code", "headers", "url"))
# The responses whose links are being followed, as pairs of address and text, the latest first.
PAGES = "jitterbit.target.http.linking_pages"
_MOST_PAGES = 4


def resolved(link: str, method: str, base_url: str, step: StepContext) -> str:
    """A link is relative to the response that holds it. If that is not at hand, only the connection is known."""
    if not (base_url and link.startswith("/")) and (page := _page_with(link, step)):
        return addresses.resolved(page, link)
    # In the wrong folder a read finds nothing, but a write might do harm.
    if link.startswith(("?", "#")) or (base_url and method not in READS and re.match("[^/:]+(/|$)", link)):
        advice = "put its path before it, as in url: \"{{ '/items/' ~ link }}\""
        message = f'the link "{link}" is not in the latest response, so its page is not known; {advice}'
        raise StepError(message, retryable=False)
    return addresses.resolved(addresses.join(base_url, "/"), link) if base_url else link


def forget_pages(step: StepContext) -> None:
    """A read that follows no link may fetch another list, whose links look the same."""
    if step.globals.peek(PAGES):
        step.globals.set(PAGES, [])


def _page_with(link: str, step: StepContext) -> str:
    keep, pattern = step.globals.keep, _pattern(link)
    latest = [as_text(keep(URL)), f"{as_text(keep(RESPONSE))} {as_text(keep(HEADERS))}"]
    # A query fits any page, so it has to be in the latest.
    is_query = link.startswith(("?", "#"))
    earlier = keep(PAGES) or []
    for page in [latest] if is_query else [latest, *earlier]:
        address, text = page
        if any(text[found.start() - 1 : found.start()] in "\"'<> \t\r\n" for found in pattern.finditer(text)):
            if not is_query:
                # This request will replace the latest response, but the next link of a list needs the page again.
                others = [other for other in earlier if other[0].partition("?")[0] != address.partition("?")[0]]
                step.globals.set(PAGES, [page, *others][:_MOST_PAGES])
            return str(address)
    return ""


def _pattern(link: str) -> re.Pattern[str]:
    """The link up to its second field, in each way that JSON may write it. XML has more ways to write the rest."""

    def spellings(character: str) -> str:
        if character.isascii() and character not in "/=+'":
            return re.escape(character)
        escape = "".join(rf"\\u{unit}" for unit in character.encode("utf-16-be", "replace").hex(" ", 2).split())
        return rf"(?:\\?{re.escape(character)}|(?i:{escape}))"

    return re.compile("".join(map(spellings, link.partition("&")[0])) + r"""(?=[&"'<>\s]|\\u0026|\\")""")
