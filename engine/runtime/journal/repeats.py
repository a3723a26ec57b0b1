"""Decides whether a new write repeats an earlier one, and asks a person where only a person can tell.

The earlier write may be one of an earlier attempt (`attempts.py`), one from before a resume (`set_aside.py`), or one
whose outcome is unknown.
"""

from __future__ import annotations

from engine.data.values import Value
from engine.errors import StepError
from engine.runtime.journal import in_doubt
from engine.runtime.journal.in_doubt import Doubt, UnusableAnswer
from engine.runtime.journal.leftovers import Write
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.signals import InDoubt
from engine.runtime.journal.strand import Strand
from engine.runtime.journal.world import Site
from engine.store.codec import decode
from engine.store.records import EffectRecord, Wait


def match(
    run: RunState, strand: Strand, site: Site, record: EffectRecord, identity: bytes, earlier: Write | None
) -> tuple[EffectRecord, Doubt | None]:
    """The record to go on with, which has ended if the write takes an earlier outcome, and any reason to ask first."""
    effect = site.effect
    if earlier and earlier.state != "failed":
        if earlier.identity != identity:
            if not effect.writes:
                return record, None
            return record, in_doubt.changed("in an earlier attempt", earlier.about, earlier.outcome)
        if earlier.state == "unknown":
            return record, in_doubt.SENT_BEFORE
        if effect.on_retry == "unchanged":
            return record, None
        if earlier.doubt:
            return record, Doubt(f"was made in an earlier attempt, {earlier.doubt}. Make it again?", earlier.outcome)
        # This record only copies an outcome and writes nothing, so a resume may discard it.
        record.repeatable, record.writes = 1, 0
        run.journal.end(record, strand, run.journal.recall(earlier.outcome, strand) | {"is_kept": True})
        _log_kept(run, strand, site, "an earlier attempt")
        return record, None
    found = effect.writes and run.journal.set_aside and run.journal.set_aside.match(site, record)
    if isinstance(found, Doubt):
        return record, found
    if found:
        if found.state == "finished":
            _log_kept(run, strand, site, "the run before the resume")
        return found, in_doubt.UNKNOWN_OUTCOME
    if effect.repeatable:
        return record, None
    if identity in run.unknown_writes:
        return record, in_doubt.SENT_BEFORE
    return record, in_doubt.RESTORED if run.writer.run.restored and effect.kind.reach == "world" else None


def _log_kept(run: RunState, strand: Strand, site: Site, by: str) -> None:
    run.log.message(site.entry, strand.key, "info", f"Not repeated, because {by} has done it: {site.effect.summary}")


def remember(
    run: RunState,
    strand: Strand,
    site: Site,
    record: EffectRecord,
    identity: bytes,
    earlier: Write | None,
    error: StepError | None,
) -> None:
    """Note how an effect ended, for the later ones that may repeat it. A replay notes the same."""
    effect, attempts, kind = site.effect, strand.attempts, site.effect.kind
    is_fresh = effect.repeatable or not effect.is_remembered
    attempts.variable_effects += error is not None or (is_fresh and kind.reach == "world" and kind.needs_answer)
    if not effect.is_remembered:
        return
    identity, is_unknown = identity or effect.identity, error is not None and error.outcome_unknown
    if is_unknown:
        run.unknown_writes.add(identity)
    elif record.question == in_doubt.ANSWERED:
        run.unknown_writes.discard(identity)
    if not attempts.depth:
        return
    is_kept = earlier is not None and not error and bool(run.journal.recall(record.outcome, strand).get("is_kept"))
    may_reset, resource = effect.repeatable and effect.on_retry is None, (kind.name, kind.resource(effect.request))
    if may_reset and earlier and earlier.state == "finished" and not is_kept:
        attempts.note_reset(resource)
    write = Write(
        (id(site.step), kind.name),
        attempts.place,
        identity,
        "finished" if not error else "unknown" if is_unknown else "failed",
        earlier.origin if earlier and is_kept else object(),
        in_doubt.describe_write(kind, effect.request, effect.whole_content, run.secrets),
        resource,
        None if error else run.writer.held_outcome(record),
        error.status if error else None,
        may_reset=may_reset,
    )
    attempts.made.append(write)


def ask(run: RunState, strand: Strand, site: Site, record: EffectRecord, doubt: Doubt) -> None:
    effect = site.effect
    what = in_doubt.describe_write(effect.kind, effect.request, effect.whole_content, run.secrets)
    item = "".join(f" for the item {in_doubt.excerpt(value, run.secrets)}" for value in strand.item)
    text = f'{what}{item} in the operation "{site.operation}" {doubt.reason}'
    headline = f'{effect.summary} in the operation "{site.operation}" {doubt.reason}'
    fields = in_doubt.write_fields(strand.item, effect.whole_content, run.secrets)
    detail, needs_value = in_doubt.stored_detail(headline, fields, run.secrets), doubt.outcome is None and site.is_saved
    record.question = run.journal.add_wait("in_doubt", text, strand, needs_value=needs_value, detail=detail)
    record.outcome = doubt.outcome
    run.writer.save_effect(record)


def apply_answer(run: RunState, strand: Strand, site: Site, record: EffectRecord) -> None:
    """Ends the record as the answer to its question says, or leaves it started if the write is to be sent."""
    assert record.question
    question = run.journal.waits[record.question]
    if question.answer is None:
        raise InDoubt
    outcome = _outcome_for(run, strand, site, record, question) if question.answer == "already_done" else None
    run.log.message(site.entry, strand.key, "info", in_doubt.account_of(question))
    had_happened = record.outcome is not None
    # An answer is good for one repeat.
    record.question, record.outcome = in_doubt.ANSWERED, None
    if outcome is not None:
        run.journal.end(record, strand, outcome)
    elif question.answer != "approved":
        error = StepError(in_doubt.account_of(question), retryable=False, outcome_unknown=True)
        run.journal.close(record, strand, None, error)
        if had_happened:
            run.journal.leave_after(strand)
    elif run.writer.run.restored and not strand.key and not run.threads.has_background:
        # The original run did not send this write, so it sent no later one either. That does not follow for a branch.
        run.writer.clear_restored()


def _outcome_for(run: RunState, strand: Strand, site: Site, record: EffectRecord, question: Wait) -> dict[str, Value]:
    """The outcome of a write that a person says is already done."""
    if question.value is not None:
        try:
            return {"value": site.effect.kind.from_value(site.effect.request, decode(question.value, run.secrets))}
        except ValueError as error:
            raise UnusableAnswer(f"the --value for {question.id} {error}", question) from None
    if record.outcome is not None:
        return run.journal.recall(record.outcome, strand) | {"is_kept": True}
    if site.is_saved:
        saved = f'the step "{site.step.name}" ({site.step.position}) saves its value'
        raise UnusableAnswer(f"{saved}, so give that with --already-done --value JSON", question)
    return in_doubt.WITHOUT_VALUE
