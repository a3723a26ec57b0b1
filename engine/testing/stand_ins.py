"""Values for the variables that a test must not take from its surroundings. They are the same on every machine."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from engine.data.values import Value
from engine.project.model.variables import Unset
from engine.store.secrets.forms import form_of
from engine.store.secrets.tokens import Tokens

if TYPE_CHECKING:
    from engine.project.model.definition import Definition

_ADDRESS_WORDS = {"url", "uri", "endpoint", "webhook", "dsn"}
_MAIL_WORDS = {"email", "mail", "from", "to", "sender", "recipient", "recipients"}


def stand_ins(definition: Definition) -> dict[str, str]:
    """For each secret, and each variable that only the environment could give."""
    return {
        name: stand_in(name, variable.env, definition.files.texts.values())
        for name, variable in definition.variables.items()
        if variable.secret or (variable.env and isinstance(definition.values[name], Unset))
    }


def stand_in(name: str, env: str | None, project_texts: Iterable[str]) -> str:
    """It has the form that the variable's name or use asks for. No host under `.invalid` exists."""
    words = _words(name) or ["variable"]
    last_words = {words[-1], *_words(env or "")[-1:]}
    keys = {key for text in project_texts for key in _keys_that_start_with(name, text)}
    label = "-".join(words)
    if last_words & _ADDRESS_WORDS or any(key.endswith("url") or key == "http" for key in keys):
        return f"https://{label}.invalid"
    if "port" in last_words | keys:
        return "1025"
    if (last_words | keys) & _MAIL_WORDS or keys & {"cc", "bcc", "reply_to"}:
        return f"{label}@stand-in.invalid"
    return f"stand-in-{label}"


class TokenStandIns:
    """Puts a made-up token in place of each real one, the same one wherever it occurs."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._given: dict[str, str] = {}

    def replace(self, value: Value, key: str = "") -> Value:
        if not self._tokens.longest:
            return value
        if isinstance(value, dict):
            return {self.replace(name): self.replace(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.replace(item) for item in value]
        if isinstance(value, bytes):
            return self.replace(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if not isinstance(value, str):
            return value
        pieces, done = [], 0
        for start, end, token, form in sorted(self._tokens.find(value, None, key), key=lambda one: (one[0], -one[1])):
            if start >= done:
                pieces += [value[done:start], form_of(self._stand_in(token), form)]
            done = max(done, end)
        return "".join([*pieces, value[done:]]) if pieces else value

    def _stand_in(self, token: str) -> str:
        # A cookie with a short value is known together with its name.
        cookie = re.match(r'[\w.-]{1,32}="?(?=[^=]{1,15}$)', token)
        return self._given.setdefault(token, f"{cookie[0] if cookie else ''}stand-in-{len(self._given) + 1}-token")


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def _keys_that_start_with(name: str, text: str) -> list[str]:
    return re.findall(rf"""\b(\w+):\s+\[?["']\{{\{{\s*{re.escape(name)}\s*\}}\}}""", text, re.IGNORECASE)
