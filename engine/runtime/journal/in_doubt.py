"""The wording of the question about a write that has happened, or may have, and is about to be sent again."""

from __future__ import annotations

from typing import NamedTuple

from engine.data.stored import shown
from engine.data.values import Value, as_text
from engine.errors import UsageError
from engine.runtime.journal.world import Effect, EffectKind
from engine.store.codec import encode
from engine.store.records import Wait
from engine.store.secrets.secrets import Secrets

# `EffectRecord.question` once the answer has been applied.
ANSWERED = ""
WITHOUT_VALUE: dict[str, Value] = {"value": None, "already_done": True, "is_unknown": True}
_SHOWN_CHARS = 200
_FIELD_CHARS = 50_000
_CHARS_BEFORE_DIFFERENCE = 40


class Doubt(NamedTuple):
    """Why to ask before a write. `reason` ends the question, and `outcome` is the earlier write's, if known."""

    reason: str
    outcome: bytes | None = None


UNKNOWN_OUTCOME = Doubt("began, but its outcome is unknown. Repeat it?")
SENT_BEFORE = Doubt("was sent earlier in this run, and its outcome is unknown. Repeat it?")
RESTORED = Doubt("may have been sent already, because this store is a copy or has gone back in time. Send it?")


class UnusableAnswer(UsageError):
    """The answer lacks a value that the step can use. The run is left as it was, with the question open."""

    def __init__(self, message: str, question: Wait) -> None:
        super().__init__(message)
        self.question = question


def changed(when: str, earlier: str, outcome: bytes | None) -> Doubt:
    """`earlier` words the request as it was then."""
    if outcome is None:
        return Doubt(f"began {when} as {earlier}, and its outcome is unknown. Make it as it is now?")
    return Doubt(f"was made {when} as {earlier}. Make it again as it is now?", outcome)


def describe_write(kind: EffectKind, request: Value, content: Value, secrets: Secrets) -> str:
    start = excerpt(content, secrets)
    return kind.summary(request) + (f" with {start}" if start else "")


def describe_earlier(request: Value, effect: Effect, secrets: Secrets) -> str:
    """Words an earlier request. If that would read the same as today's `effect`, it shows where the two differ."""
    kind, today = effect.kind, effect.request
    about = describe_write(kind, request, kind.content(request), secrets)
    if about != describe_write(kind, today, kind.content(today), secrets):
        return about
    then, now = (secrets.mask_text(as_text(shown(secrets.mask(one)))) for one in (request, today))
    same = next((at for at, (one, other) in enumerate(zip(then, now, strict=False)) if one != other), len(then))
    part = slice(max(same - _CHARS_BEFORE_DIFFERENCE, 0), same + _CHARS_BEFORE_DIFFERENCE)
    return f"{kind.summary(request)} with …{then[part]}… in place of …{now[part]}…"


def excerpt(value: Value, secrets: Secrets) -> str:
    text = secrets.mask_text(as_text(shown(secrets.mask(value))))
    return " ".join(text[:_SHOWN_CHARS].split()) + "…" * (len(text) > _SHOWN_CHARS)


def write_fields(item: tuple[Value, ...], content: Value, secrets: Secrets) -> dict[str, Value]:
    """The loop item and the body of a write, for its question. The step's request in the log is whole."""
    fields: dict[str, Value] = {"item": item[0]} if item else {}
    if content is not None:
        fields["body"] = content
    for name, value in fields.items():
        if len(text := as_text(_hidden(value, secrets))) > _FIELD_CHARS:
            fields[name] = f"{text[:_FIELD_CHARS]}… (cut from {len(text):,} characters)"
    return fields


def stored_detail(headline: str, fields: dict[str, Value], secrets: Secrets, inputs: Value = None) -> bytes:
    """What a question is about, and the `inputs` that its answer takes. Secrets are masked for good."""
    detail = {"headline": secrets.mask_text(headline), "fields": _hidden(fields, secrets)}
    return encode(detail | ({"inputs": inputs} if inputs else {}), Secrets({}))


def _hidden(value: Value, secrets: Secrets) -> Value:
    """A request may hold a token that the run has not yet met as one."""
    tokens = Secrets({})
    tokens.receive(value)
    return tokens.mask(shown(secrets.mask(value)))


def account_of(question: Wait) -> str:
    """What became of a question, and who decided it."""
    words = {"approved": "Approved", "already_done": "Marked as already done", "rejected": "Rejected"}
    answer = words.get(question.answer or "")
    what = f"{answer} by {question.answered_by}" if answer else "No answer came in time"
    reason = f": {question.reason}" if question.reason else ""
    return f"{what}{reason} ({question.question})"
