"""Mails as operations, so that `on_failure` and `SendEmailMessage` can run them."""

from __future__ import annotations

import re

from importer.draft import Draft, Json, Part, fit_for_tag
from importer.endpoints import Endpoints
from importer.export import Entity
from importer.settings import PLACEHOLDER, setting, template

_ADDRESSES = {"to": "send_to", "cc": "cc", "bcc": "bcc", "reply_to": "reply_to"}
# A mail is an operation here, and would otherwise name itself.
_ABOUT_FAILURE = {"jitterbit.operation.name": "jitterbit.operation.failed"}
_SYSTEM = {f"jitterbit.operation.{name}" for name in ("error", "last_error", "project_name")}
_PLAIN_PORT, _TLS_PORT = 25, 465


class Mails:
    def __init__(self, draft: Draft, endpoints: Endpoints) -> None:
        self._draft, self._endpoints = draft, endpoints

    def name(self, mail: Entity) -> str:
        """That of its operation, which is added on first use."""
        draft = self._draft
        if mail.id not in draft.operations:
            draft.used.add(mail.id)
            part = draft.operations[mail.id] = Part(draft.operation_names.new(fit_for_tag(mail.name)))
            part.file, part.body = "operations/mails.yaml", {"steps": [{"email": self._email(mail)}]}
        return draft.operations[mail.id].name

    def _email(self, mail: Entity) -> Json:
        draft, settings = self._draft, {"connection": self._server(mail)}
        if mail.has("sent_from"):
            settings["from"] = setting(mail, "sent_from", "sender", draft)
        for key, item in _ADDRESSES.items():
            if one := PLACEHOLDER.fullmatch(mail[item].strip()):
                # A variable may have several addresses.
                value = template(one[0], draft, mail).removesuffix(" }}")
                settings[key] = f'{{{{ ({value[3:]}).replace(";", ",").split(",") }}}}'
            elif mail.has(item):
                settings[key] = setting(mail, item, "recipients", draft).replace(";", ",")
        own = _ABOUT_FAILURE | {name: name for name in _SYSTEM}
        for key, item in (("subject", "subject"), ("body", "message_text")):
            text = mail[item].replace("\r\n", "\n")
            settings[key] = (
                setting(mail, item, key, draft)
                if item in mail.encrypted
                else template(text, draft, mail, own, lenient=True)
            )
        return settings

    def _server(self, mail: Entity) -> str:
        draft, endpoints = self._draft, self._endpoints
        first, *others = re.split(r"\s*[,;]\s*", setting(mail, "smtp_servers", "mail server", draft).strip())
        host, _, port = first.partition(":") if re.fullmatch(r"[\w.-]+:\d+", first) else (first, "", "")
        if others and "{{" not in first:
            draft.note(mail, "Only the first of its servers is used.")
        number = int(port) if port else _TLS_PORT if mail.is_on("use_ssl") else _PLAIN_PORT
        if not port:
            draft.note(mail, "The export names no port, so check the one in its variable. The server has to offer TLS.")
        settings = {"type": "smtp", "host": endpoints.changeable(mail, "host", host)}
        settings |= {"port": endpoints.changeable(mail, "port", number)} | endpoints.login(
            mail, "account", "account_password"
        )
        name = draft.connection_names.new(f"{fit_for_tag(mail.name)} server")
        draft.connections[name] = settings
        return name
