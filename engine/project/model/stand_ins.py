"""Values for the variables that a test or a replay does not take from its surroundings. They never vary."""

from __future__ import annotations

import re
from collections.abc import Iterable

from engine.project.model.definition import Definition
from engine.project.model.variables import Unset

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
    """A URL, port, mail address or plain text, as its name or use suggests. No host under `.invalid` exists."""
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


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def _keys_that_start_with(name: str, text: str) -> list[str]:
    return re.findall(rf"""\b(\w+):\s+\[?["']\{{\{{\s*{re.escape(name)}\s*\}}\}}""", text, re.IGNORECASE)
