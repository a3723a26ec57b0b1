"""The connection type `mcp`."""

from __future__ import annotations

import re
import shlex
import threading
import weakref
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from engine import ConnectionType, Duration, Position, Settings, StepContext, StepError, Template, Value, needs_extra
from operations.http.addresses import origin_of
from operations.http.auth import Auth
from operations.http.connection import credentials_for, header_texts, sign_in
from operations.http.transport import DEFAULT_SILENCE_SECONDS, Outgoing

if TYPE_CHECKING:
    from operations.mcp.session import Request, Session

_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_PROGRAM = re.compile(r".*\.(?:py|[cm]?[jt]s|sh|rb|php|pl|jar)", re.IGNORECASE)
_SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|<|[12]?>[>&]?\S*")


class _Word(str):
    """One word of a `command` that was written as text, with that text's position for messages."""

    position: Position | None


def _as_words(raw: Any) -> Any:
    """Text is split before it is rendered, so a value can never add an argument."""
    if not isinstance(raw, str):
        return raw
    if "{%" in raw or "\0" in raw:
        raise ValueError("can hold only plain text and {{ ... }}; for anything else, write it as a list")
    expressions = iter(_EXPRESSION.findall(raw))
    try:
        words = shlex.split(_EXPRESSION.sub("\0", raw))
    except ValueError as error:
        raise ValueError(f"cannot be split into words ({str(error).lower()}); write it as a list") from None
    if operator := next(filter(_SHELL_OPERATOR.fullmatch, words), None):
        raise ValueError(f'has "{operator}", but no shell runs it; use a script, or a list if that is an argument')
    if words and re.match(r"\w+=", words[0]):
        raise ValueError('starts with a variable, but no shell runs it; set that under "env"')
    placed = [_Word(re.sub("\0", lambda _: next(expressions), word)) for word in words]
    for word in placed:
        word.position = getattr(raw, "position", None)
    return placed


Command = Annotated[list[Template[str]], BeforeValidator(_as_words, json_schema_input_type=str | list[str | float])]


class McpSettings(Settings):
    command: Command = Field(
        [], description="The server's program and arguments: a list, or text that is split at spaces outside quotes."
    )
    args: list[Template[str]] = Field([], description="More arguments for `command`.")
    env: dict[str, Template[str]] = Field(
        {}, description="Environment variables for `command`, which inherits only a few, such as PATH and HOME."
    )
    url: Template[str] | None = Field(None, description="The address of a server that speaks streamable HTTP.")
    auth: Auth | None = Field(None, description="Credentials for `url`.")
    headers: Template[dict[str, Any]] = Field(Template({}), description="Sent with every request to `url`.")
    timeout: Duration = Field(DEFAULT_SILENCE_SECONDS, description="Seconds that the server has to start or answer.")

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('takes one of "command" and "url"')
        others, place = (("args", "env"), "command") if self.url else (("auth", "headers"), "url")
        if stray := next((key for key in others if key in self.model_fields_set), None):
            raise ValueError(f'has "{stray}", which goes only with "{place}"')
        if self.url and self.url.is_constant:
            try:
                origin_of(str(self.url.written).strip())
            except StepError as error:
                raise ValueError(f'has a wrong "url": {error.message}') from None
        return self

    @model_validator(mode="after")
    def _notes_its_program(self, info: ValidationInfo) -> Self:
        for index, word in enumerate((*self.command, *self.args)):
            text = str(word.written)
            if info.context and (_PROGRAM.fullmatch(text) or (index == 0 and "/" in text)):
                info.context.files.programs.add(text)
        return self


class McpConnection:
    """Has one session with its server at a time, which begins with the first request that needs it."""

    def __init__(self, begin: Callable[[StepContext], Session]) -> None:
        self._begin = begin
        self._lock = threading.Lock()
        self._session: Session | None = None
        self._end: Callable[[], object] = lambda: None

    def send(self, request: Request, step: StepContext, *, repeatable: bool) -> Value:
        """Call this inside an effect. The caller puts the server's name before a StepError's message."""
        if not find_spec("mcp"):
            raise StepError(needs_extra("mcp"), retryable=False)
        from operations.mcp.session import NotAccepted

        try:
            return self._live_session(step).send(request, step, repeatable=repeatable)
        except NotAccepted:
            return self._live_session(step).send(request, step, repeatable=repeatable)

    def _live_session(self, step: StepContext) -> Session:
        with self._lock:
            if self._session is None or self._session.is_over:
                self._end()
                self._session = self._begin(step)
                # This also runs at exit, and when nobody holds the connection any more.
                self._end = weakref.finalize(self, self._session.close)
            return self._session

    def close(self) -> None:
        with self._lock:
            self._end()


def open_connection(settings: McpSettings, step: StepContext) -> McpConnection:
    """A server whose tools an `agent` can use: a program that is started in the project's folder, or an address."""
    if settings.url:
        headers = header_texts(step.render(settings.headers))
        address = Outgoing("POST", step.render(settings.url).strip(), headers, None)
        credentials = credentials_for(settings.auth, step)

        def begin(step: StepContext) -> Session:
            from operations.mcp.remote import RemoteSession

            return RemoteSession(address, credentials, step.limits.response_bytes, settings.timeout)
    else:
        command = [step.render(word) for word in (*settings.command, *settings.args)]
        environment = {name: step.render(value) for name, value in settings.env.items()}

        def begin(step: StepContext) -> Session:
            from operations.mcp.process import ProcessSession

            return ProcessSession(command, environment, step.folder, settings.timeout)

    return McpConnection(begin)


MCP = ConnectionType(McpSettings, open_connection, serves=("mcp",), sign_in=sign_in)
