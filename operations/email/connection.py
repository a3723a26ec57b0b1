"""The connection type `smtp`."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from engine import ConnectionType, Duration, Settings, StepContext, Template

Security = Literal["starttls", "tls", "none"]
DEFAULT_SILENCE_SECONDS = 60


class SmtpSettings(Settings):
    host: Template[str] = Field(description="The mail server's name.")
    port: Template[Annotated[int, Field(ge=1, le=65535)]] | None = Field(
        None, description="By default 587, or 465 with `security: tls`, or 25 with `security: none`."
    )
    security: Template[Security] | None = Field(
        None,
        description="By default `tls` on port 465, else `starttls`, which only a server on this machine may lack.",
    )
    ca_file: Template[str] | None = Field(None, description="A PEM file of the authorities to trust, if not the usual.")
    username: Template[str] | None = Field(None, description="The account. Without one there is no login.")
    password: Template[str] | None = Field(None, description="The account's password.")
    from_: Template[str] | None = Field(None, alias="from", description="The sender of mail that names none.")
    timeout: Duration = Field(DEFAULT_SILENCE_SECONDS, description="Seconds for which the server may stay silent.")

    @model_validator(mode="after")
    def _has_whole_login(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError('takes "username" and "password" together')
        return self


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int | None = None
    security: Security | None = None
    ca_file: Path | None = None
    username: str = ""
    password: str = field(default="", repr=False)
    sender: str = ""
    silence_seconds: float = DEFAULT_SILENCE_SECONDS


def open_server(settings: SmtpSettings, step: StepContext) -> MailServer:
    """A mail server, for `email` steps and functions such as `SendEmail`. Its certificate is always verified."""
    ca_file, username, password, sender = (
        step.render(text) if text else ""
        for text in (settings.ca_file, settings.username, settings.password, settings.from_)
    )
    return MailServer(
        step.render(settings.host).strip(),
        step.render(settings.port) if settings.port else None,
        step.render(settings.security) if settings.security else None,
        step.folder / ca_file if ca_file else None,
        username,
        password,
        sender,
        settings.timeout,
    )


SMTP = ConnectionType(SmtpSettings, open_server, serves=("smtp",))
