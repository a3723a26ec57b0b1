"""The question that stands before a write which has happened, or may have, is sent again."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from engine.data.values import Value, as_text
from engine.errors import StepError, UsageError
from engine.runtime.journal.signals import Waiting
from engine.store.codec import decode

if TYPE_CHECKING:
    from engine.runtime.journal.world import EffectKind, Site
    from engine.store.records import EffectRecord, Question
    from engine.store.secrets.secrets import Secrets

# A record has this as its question once that is settled.
ANSWERED = ""
_SHOWN_CHARS = 200
_CHARS_BEFORE_DIFFERENCE = 40


class Doubt(NamedTuple):
    """`reason` follows the write in the question. `outcome` is that of the earlier write, if it is known."""

    reason: str
    outcome: bytes | None = None


UNKNOWN_OUTCOME = Doubt("began, but its outcome is unknown. Repeat it?")
SENT_BEFORE = Doubt("was sent earlier in this run, and its outcome is unknown. Repeat it?")
RESTORED = Doubt("may have been sent already, because this store is a copy or has gone back in time. Send it?")


class UnusableAnswer(UsageError):
    """The run is left as it was, with the question open."""


def changed(when: str, earlier: str, outcome: bytes | None) -> Doubt:
    """`earlier` words the request as it was then."""
    if outcome is None:
        return Doubt(f"began {when} as {earlier}, and its outcome is unknown. Make it as it is now?")
    return Doubt(f"was made {when} as {earlier}. Make it again as it is now?", outcome)


def describe_write(kind: EffectKind, request: Value, content: Value, secrets: Secrets) -> str:
    shown = _start_of(content, secrets)
    return kind.summary(request) + (f" with {shown}" if shown else "")


def describe_earlier(site: Site, request: Value) -> str:
    """An earlier request of the site's kind. It shows where that differs, if the start of both is the same."""
    kind, today, secrets = site.effect.kind, site.effect.request, site.frame.run.secrets
    about = describe_write(kind, request, kind.content(request), secrets)
    if about != describe_write(kind, today, kind.content(today), secrets):
        return about
    then, now = (secrets.mask_text(as_text(one)) for one in (request, today))
    same = next((at for at, (one, other) in enumerate(zip(then, now, strict=False)) if one != other), len(then))
    part = slice(max(same - _CHARS_BEFORE_DIFFERENCE, 0), same + _CHARS_BEFORE_DIFFERENCE)
    return f"{kind.summary(request)} with …{then[part]}… in place of …{now[part]}…"


def _start_of(value: Value, secrets: Secrets) -> str:
    text = secrets.mask_text(as_text(secrets.mask(value)))
    return " ".join(text[:_SHOWN_CHARS].split()) + "…" * (len(text) > _SHOWN_CHARS)


def ask(site: Site, record: EffectRecord, doubt: Doubt) -> None:
    effect, frame = site.effect, site.frame
    secrets = frame.run.secrets
    what = describe_write(effect.kind, effect.request, effect.whole_content, secrets)
    item = "".join(f" for the item {_start_of(value, secrets)}" for value in frame.strand.item)
    text = f'{what}{item} in the operation "{frame.operation.name}" {doubt.reason}'
    needs_value = doubt.outcome is None and _is_saved(site)
    record.question = frame.run.journal.ask("in_doubt", text, frame.strand, needs_value=needs_value)
    record.outcome = doubt.outcome
    frame.run.writer.save_effect(record)


def settle(site: Site, record: EffectRecord) -> None:
    """Acts on the answer to the record's question: the record ends, or stays started if the write is to be sent."""
    assert record.question
    run, strand = site.frame.run, site.frame.strand
    question = run.journal.questions[record.question]
    if question.answer is None:
        raise Waiting
    outcome = _outcome_for(question, site, record) if question.answer == "already_done" else None
    run.log.message(site.entry, strand.key, "info", account_of(question))
    had_happened = record.outcome is not None
    # An answer is good for one repeat.
    record.question, record.outcome = ANSWERED, None
    if outcome is not None:
        run.journal.end(record, strand, outcome)
    elif question.answer != "approved":
        error = StepError(account_of(question), retryable=False, outcome_unknown=True)
        run.journal.close(record, strand, None, error)
        if had_happened:
            run.journal.leave_after(strand)
    elif run.writer.run.restored and not strand.key and not run.background.was_used:
        # The run got no further than this. Branches say nothing of each other, so each goes on asking.
        run.writer.clear_restored()


def _outcome_for(question: Question, site: Site, record: EffectRecord) -> dict[str, Value]:
    effect, run = site.effect, site.frame.run
    if question.value is not None:
        try:
            return {"value": effect.kind.from_value(effect.request, decode(question.value, run.secrets))}
        except ValueError as error:
            raise UnusableAnswer(f"the --value for {question.id} {error}") from None
    if record.outcome is not None:
        return run.journal.recall(record.outcome, site.frame.strand) | {"is_kept": True}
    if _is_saved(site):
        saved = f'the step "{site.step.name}" ({site.step.position}) saves its value'
        raise UnusableAnswer(f"{saved}, so give that with --already-done --value JSON")
    return WITHOUT_VALUE


WITHOUT_VALUE: dict[str, Value] = {"value": None, "already_done": True, "is_unknown": True}


def _is_saved(site: Site) -> bool:
    return site.gives_value and site.step.options.save is not None


def account_of(question: Question) -> str:
    """What became of a question, and who decided it."""
    words = {"approved": "Approved", "already_done": "Marked as already done", "rejected": "Rejected"}
    what = (
        f"{words[question.answer]} by {question.answered_by}" if question.answer in words else "No answer came in time"
    )
    reason = f": {question.reason}" if question.reason else ""
    return f"{what}{reason} ({question.question})"
