"""Mail addresses. Only commas written in the project separate them, so text from a value adds no recipient."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, ClassVar, Self

from engine import FieldType, Loading, StepContext, StepError, Template, Value, describe

_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
# IDNA decides about what is not ASCII.
_LABEL = r"(?:[A-Za-z0-9_-]|[^\0-\x7f])+"
_MAILBOX = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})*")
_NAMED = re.compile(r'(?:"((?:[^"\\\r\n]|\\.)*)"\s*|([^<>@"\r\n]*))<([^<>]*)>')
_ENTRY = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^,;])+')
_LONGEST_MAILBOX = 254
# Stands for a value while the written text is taken apart. YAML cannot hold it unescaped.
_VALUE = "\0"


def read_address(text: str) -> str:
    """One address, as `mailbox` or `"Name" <mailbox>`. Raises NotAnAddress."""
    named = _NAMED.fullmatch(text.strip())
    return _joined(_name_in(named), named[3]) if named else _joined("", text)


def read_list(text: str) -> list[str]:
    """Addresses with commas or semicolons between them."""
    return [read_address(entry) for entry in _ENTRY.findall(text) if entry.strip()]


def addresses_in(text: str, key: str, step: StepContext) -> list[str]:
    """`read_list`, failing as a step does. There is one sender, so a comma in that is part of its name."""
    try:
        return [read_address(text)] if key == "from" and text.strip() else read_list(text)
    except NotAnAddress as error:
        raise error.failure(key, step) from None


def parts_of(address: str) -> tuple[str, str]:
    """The name and the mailbox of an address that has been read."""
    named = _NAMED.fullmatch(address)
    return (_name_in(named), named[3]) if named else ("", address)


def _name_in(named: re.Match[str]) -> str:
    return named[2] if named[1] is None else re.sub(r"\\(.)", r"\1", named[1])


def _joined(name: str, mailbox: str) -> str:
    mailbox = mailbox.strip()
    if len(mailbox) > _LONGEST_MAILBOX or not _MAILBOX.fullmatch(mailbox):
        raise NotAnAddress(mailbox)
    local, _, domain = mailbox.rpartition("@")
    try:
        mailbox = f"{local}@{ascii_domain(domain)}"
    except UnicodeError:
        raise NotAnAddress(mailbox) from None
    name = re.sub(r'["\\]', r"\\\g<0>", one_line(name))
    return f'"{name}" <{mailbox}>' if name else mailbox


def ascii_domain(domain: str) -> str:
    """By IDNA2008, since Python's own codec turns straße into strasse, which is another domain. Raises UnicodeError."""
    if domain.isascii():
        # This only checks the lengths of the labels. `idna` would refuse the underscore that some hosts have.
        return domain.encode("idna").decode()
    import idna

    return idna.encode(domain, uts46=True).decode()


def folded(mailbox: str) -> str:
    """A key that is equal for the spellings that IDNA2003 and IDNA2008 give one address."""
    local, _, domain = mailbox.rpartition("@")
    with suppress(UnicodeError):
        labels = [one[4:].encode().decode("punycode") if one.startswith("xn--") else one for one in domain.split(".")]
        domain = ".".join(labels).encode("idna").decode()
    return f"{local}@{domain}"


def one_line(text: str) -> str:
    return re.sub(r"[\0-\x1f\x7f\x85\u2028\u2029]+", " ", text).strip()


class NotAnAddress(ValueError):
    def __init__(self, text: str) -> None:
        self.text = text

    def failure(self, key: str, step: StepContext) -> StepError:
        advice = "; a value is one address, so give several as a list" if self.text.count("@") > 1 else ""
        shown = one_line(step.cut(step.output.mask(self.text), 200))
        return StepError(f'"{key}" has "{shown}", which is not a mail address{advice}', retryable=False)


class Addresses(FieldType):
    """An address, several with commas between them, or a list. A lone `{{ value }}` may give a list, or null."""

    json_schema: ClassVar[dict[str, Any]] = {"type": ["string", "array"], "items": {"type": "string"}}

    def __init__(self, templates: list[Template[Any]]) -> None:
        self._templates = templates

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        texts = raw if isinstance(raw, list) else [raw]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("should be a mail address or a list of them; put one with {{ }} in quotes")
        templates = [Template.read(Any, text, loading) for text in texts]
        try:
            for template in templates:
                if template.is_constant:
                    read_list(template.written)
        except NotAnAddress as error:
            advice = 'write it like ada@example.com, Ada King <ada@example.com> or "King, Ada" <ada@example.com>'
            raise ValueError(f'has "{error.text}", which is not a mail address; {advice}') from None
        return cls(templates)

    def render(self, key: str, step: StepContext) -> list[str]:
        try:
            return [address for template in self._templates for address in _render(template, key, step)]
        except NotAnAddress as error:
            raise error.failure(key, step) from None


def _render(template: Template[Any], key: str, step: StepContext) -> list[str]:
    rendered = step.render(template)
    if not isinstance(rendered, str):
        items = rendered if isinstance(rendered, list) else [rendered]
        return [_from_value(item, key) for item in items if (item.strip() if isinstance(item, str) else item)]
    pieces = step.pieces(template)
    values = iter([text for text, is_value in pieces if is_value])
    written = "".join(_VALUE if is_value else text.replace(_VALUE, " ") for text, is_value in pieces)

    def filled(text: str) -> str:
        return re.sub(_VALUE, lambda _: next(values), text)

    addresses = []
    for entry in _ENTRY.findall(written):
        if named := _NAMED.fullmatch(entry.strip()):
            addresses.append(_joined(filled(_name_in(named)), filled(named[3])))
        elif text := filled(entry).strip():
            addresses.append(read_address(text))
    return addresses


def _from_value(value: Value, key: str) -> str:
    if not isinstance(value, str):
        raise StepError(f'"{key}" should be a mail address or a list of them, not {describe(value)}', retryable=False)
    return read_address(value)
