"""A project's API triggers: which are enabled, and whether a request shows that its sender has the key."""

import hmac
import time
from base64 import b64encode
from collections.abc import Mapping
from typing import TypeVar

from engine.api.project import Project, definition_of
from engine.errors import StepError, UsageError
from engine.project.model.api import Api, Chat, Offer
from engine.project.model.names import tool_name
from engine.project.templates.template import Template
from engine.runtime.interpreter.variables import Variables
from engine.script.standalone import StandaloneHost

T = TypeVar("T")

SLACK_SIGNATURE = "X-Slack-Signature"
_SLACK_SKEW_SECONDS = 300


def enabled_apis(project: Project) -> dict[str, Api]:
    """By the name of their operation."""
    apis = {name: operation.api for name, operation in project.operations.items()}
    return {name: api for name, api in apis.items() if api and _render(project, api.enabled)}


def enabled_chats(project: Project) -> dict[str, Chat]:
    chats = {name: operation.chat for name, operation in project.operations.items()}
    return {name: chat for name, chat in chats.items() if chat and _render(project, chat.enabled)}


def model_name(operation: str, chat: Chat) -> str:
    return chat.name or tool_name(operation)


def _render(project: Project, setting: Template[T]) -> T:
    """The value of a setting outside any run. Raises StepError if it reads a variable that has no value."""
    definition, host = definition_of(project), StandaloneHost()
    host.globals = Variables.starting_with(definition.globals | definition.values | definition.given)
    return setting.render(host)


class Gate:
    """Who may start an operation. Raises UsageError if it has `auth` and the key is missing or empty."""

    def __init__(self, project: Project, operation: str, offer: Offer) -> None:
        self.operation, self.auth, self.cors = operation, offer.auth, offer.cors
        if offer.auth:
            subject = f'the key of the trigger of "{operation}" ({offer.auth.key.position})'
            try:
                key = _render(project, offer.auth.key)
            except StepError as error:
                raise UsageError(f"{subject} is missing: {error.message}") from None
            if not key.strip():
                raise UsageError(f"{subject} is empty; give its variable a value")
            self._key = key.encode(errors="surrogateescape")

    def is_key(self, token: str) -> bool:
        return _same(token.strip(), self._key.strip())

    def signer(self) -> hmac.HMAC | None:
        """To be given the body, if the trigger wants a signature of that."""
        return hmac.new(self._key, digestmod=self.auth.hmac.algorithm) if self.auth and self.auth.hmac else None

    def is_signed(self, headers: Mapping[str, str], signer: hmac.HMAC) -> bool:
        assert self.auth and self.auth.hmac
        form = self.auth.hmac
        given, digest = headers[form.header], signer.digest()
        if not given.startswith(form.signature_prefix):
            return False
        given = given.removeprefix(form.signature_prefix)
        if form.encoding == "base64":
            return _same(given, b64encode(digest))
        return _same(given.lower(), digest.hex().encode())

    def is_from_slack(self, headers: Mapping[str, str], body: bytes) -> bool:
        sent = headers.get("x-slack-request-timestamp", "")
        if not (sent.isdecimal() and len(sent) < 20 and abs(time.time() - int(sent)) <= _SLACK_SKEW_SECONDS):
            return False
        digest = hmac.digest(self._key, f"v0:{sent}:".encode() + body, "sha256")
        return _same(headers[SLACK_SIGNATURE], f"v0={digest.hex()}".encode())


class Trigger(Gate):
    def __init__(self, project: Project, operation: str, api: Api) -> None:
        super().__init__(project, operation, api)
        self.method, self.path = api.method, api.path


class ChatModel(Gate):
    def __init__(self, project: Project, operation: str, chat: Chat) -> None:
        super().__init__(project, operation, chat)
        self.name = model_name(operation, chat)
        self.into = str(chat.into or project.operations[operation].text_input())


def _same(header: str, expected: bytes) -> bool:
    # The server reads headers as Latin-1, so this gives back the bytes that were sent.
    return hmac.compare_digest(header.encode("latin-1"), expected)
