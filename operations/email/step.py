"""The step `email`."""

from __future__ import annotations

import re
from html import escape
from typing import Annotated, Any

from pydantic import Field

from engine import (
    ConnectionReference,
    File,
    Settings,
    StepCheck,
    StepContext,
    StepError,
    StepKind,
    Template,
    Value,
    describe,
    whole,
)
from operations.email.addresses import Addresses, addresses_in
from operations.email.connection import MailServer
from operations.email.effect import send

_ESCAPE_FILTER = re.compile(r"\{\{[^{}]*\|\s*(safe|e|escape|forceescape)\b")


class EmailStep(Settings):
    connection: Annotated[str, ConnectionReference("smtp")] = Field(description="The mail server.")
    from_: Addresses | None = Field(None, alias="from", description="The sender. By default, the connection's.")
    to: Addresses = Field(description="An address or a list. A `{{ value }}` gives one address, or a list of them.")
    cc: Addresses | None = Field(None, description="Who gets a copy.")
    bcc: Addresses | None = Field(None, description="Who gets a copy that the others do not learn of.")
    reply_to: Addresses | None = Field(None, description="Where answers go.")
    subject: Template[str] = Field(Template(""), description="Line breaks become spaces.")
    body: Template[str] = Field(Template(""), description="The message as plain text.")
    html: Template[str] = Field(Template(""), description="The message as HTML. Values put into it are escaped.")
    attachments: Template[Any] | None = Field(None, description="A file, or a list of files. Null is left out.")


def send_mail(settings: EmailStep, step: StepContext) -> None:
    """Sends a mail, and gives null. It fails if the server refuses any recipient, and a retry sends only to those."""
    server: MailServer = step.connection(settings.connection)
    fields = {"from": settings.from_, "to": settings.to, "cc": settings.cc, "bcc": settings.bcc}
    fields["reply_to"] = settings.reply_to
    addresses = {key: field.render(key, step) if field else [] for key, field in fields.items()}
    addresses["from"] = addresses["from"] or addresses_in(server.sender, "from", step)
    html = "".join(escape(text) if is_value else text for text, is_value in step.pieces(settings.html))
    texts = {"subject": step.render(settings.subject), "body": step.render(settings.body), "html": html}
    files = _attachments(settings.attachments, step) if settings.attachments else []
    send([server], {**addresses, **texts, "attachments": files}, step)


def _attachments(template: Template[Any], step: StepContext) -> list[File]:
    def files(value: Value) -> list[File]:
        if isinstance(value := whole(value), list):
            return [file for item in value for file in files(item)]
        if value is not None and not isinstance(value, File):
            advice = 'get one from a file step: "build" makes it of data, and "read" with "format: binary" of a path'
            message = f"an attachment should be a file, not {describe(value)}; {advice}"
            raise StepError(message, position=template.position, retryable=False)
        return [value] if value else []

    found, most = files(step.render(template)), step.limits.value_size
    if sum(file.size for file in found) > most:
        message = f"the attachments are larger than {most:,} bytes in all (limits.value_size); send a link instead"
        raise StepError(message, position=template.position, retryable=False, kind="limit")
    return found


def check(settings: EmailStep, check: StepCheck) -> None:
    if found := _ESCAPE_FILTER.search(str(settings.html.written)):
        fault = 'has no effect; write the tags in "html" itself' if found[1] == "safe" else "escapes twice; remove it"
        check.mistake(f'values in "html" are always escaped, so the filter {found[1]} {fault}', settings.html)


EMAIL = StepKind(EmailStep, send_mail, brings_data=False, check=check)
