"""The effect function: the one way in which a run touches the world, or learns anything that varies.

An effect recorded as finished never runs again. A write that has happened, or may have, is sent again only if its
step allows that or a person says so.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from engine.data.values import Value
from engine.errors import StepError
from engine.runtime.journal import in_doubt
from engine.runtime.journal.gaps import Gap
from engine.runtime.journal.in_doubt import Doubt
from engine.runtime.journal.leftovers import Write
from engine.runtime.journal.signals import DamagedRun, ReplayMismatch
from engine.runtime.journal.world import AlreadyDone, Site
from engine.store.codec import encode

if TYPE_CHECKING:
    from engine.store.database import Statements
    from engine.store.records import EffectRecord


def run_effect(site: Site) -> Value | Gap:
    effect, frame, step, entry, _ = site
    run, strand = frame.run, frame.strand
    run.checkpoint(strand, entry)
    request, slot = encode(effect.request, run.secrets.at(strand)), strand.slot
    try:
        record, is_new, doubt = _open(site, request)
    except DamagedRun:
        raise
    except ReplayMismatch as mismatch:
        asked = run.secrets.mask_text(effect.kind.summary(effect.request))
        raise ReplayMismatch(f'{step.position}: the step "{step.name}" ({asked}) {mismatch}') from None
    attempts, identity, earlier = strand.attempts, b"", None
    if effect.is_remembered and (attempts.depth or run.unknown_writes):
        identity = effect.identity
        earlier = attempts.earlier_write((id(step), effect.kind.name), identity)
    if not is_new:
        doubt = None if effect.repeatable and record.repeatable else in_doubt.UNKNOWN_OUTCOME
    elif doubt is None and effect.is_remembered:
        record, doubt = _meet_earlier(site, record, identity, earlier)
    try:
        if record.state == "started" and run.world.has_people and (doubt or record.question):
            if doubt and not record.question:
                in_doubt.ask(site, record, doubt)
            in_doubt.settle(site, record)
        value = _start(site, record, request) if record.state == "started" else _replay(site, record)
    except StepError as error:
        error.causes = [strand.since(slot)]
        _remember(site, record, identity, earlier, error)
        raise
    if attempts.depth or record.question == in_doubt.ANSWERED:
        _remember(site, record, identity, earlier, None)
    return Gap(effect.kind.summary(effect.request), strand.since(slot)) if value is Gap else value


def _open(site: Site, request: bytes) -> tuple[EffectRecord, bool, Doubt | None]:
    """The record for the strand's next slot, whether it is new, and any doubt that an older release has left."""
    effect, frame, step, entry, _ = site
    journal = frame.run.journal
    recorded, new = journal.open(
        frame.strand, entry, effect.kind.name, request, id(step), repeatable=effect.repeatable, writes=effect.writes
    )
    if recorded is None or new is None:
        return recorded or new, recorded is None, None  # type: ignore[return-value]
    from engine.runtime.journal import older_release

    verdict = older_release.stands(site, recorded)
    if verdict is True:
        return recorded, False, None
    journal.discard(recorded)
    return new, True, verdict or None


def _meet_earlier(
    site: Site, record: EffectRecord, identity: bytes, earlier: Write | None
) -> tuple[EffectRecord, Doubt | None]:
    """Whether a new write repeats one. It then gets that one's outcome, or a doubt for a person to settle."""
    effect, run, strand = site.effect, site.frame.run, site.frame.strand
    if earlier and earlier.state != "failed":
        if earlier.identity != identity:
            return record, in_doubt.changed("in an earlier attempt", earlier.about, earlier.outcome)
        if earlier.state == "unknown":
            return record, in_doubt.SENT_BEFORE
        if effect.on_retry == "unchanged":
            return record, None
        if earlier.doubt:
            return record, Doubt(f"was made in an earlier attempt, {earlier.doubt}. Make it again?", earlier.outcome)
        # This record stands for no write of its own, so a resume may discard it.
        record.repeatable, record.writes = 1, 0
        run.journal.end(record, strand, run.journal.recall(earlier.outcome, strand) | {"is_kept": True})
        _log_kept(site, "an earlier attempt")
        return record, None
    met = run.journal.set_aside and run.journal.set_aside.meet(site, record)
    if isinstance(met, Doubt):
        return record, met
    if met:
        if met.state == "finished":
            _log_kept(site, "the run before the resume")
        return met, in_doubt.UNKNOWN_OUTCOME
    if effect.repeatable:
        return record, None
    if identity in run.unknown_writes:
        return record, in_doubt.SENT_BEFORE
    return record, in_doubt.RESTORED if run.writer.run.restored and effect.kind.reach == "world" else None


def _log_kept(site: Site, by: str) -> None:
    note = f"Not repeated, because {by} has done it: {site.effect.kind.summary(site.effect.request)}"
    site.frame.run.log.message(site.entry, site.frame.strand.key, "info", note)


def _remember(
    site: Site, record: EffectRecord, identity: bytes, earlier: Write | None, error: StepError | None
) -> None:
    """Note how an effect ended, for the later ones that may repeat it. A replay notes the same."""
    effect, run, strand = site.effect, site.frame.run, site.frame.strand
    attempts, kind = strand.attempts, effect.kind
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


def _start(site: Site, record: EffectRecord, request: bytes) -> Value:
    effect, run = site.effect, site.frame.run
    record.started = time.time()
    if effect.kind.reach == "process":
        return _perform(site, record, effect.perform)
    run.check_stop()
    if effect.kind.reach == "store":
        return _change_store(site, record)
    run.journal.save_start(record, request, id(site.step))
    run.writer.commit(synced=not effect.repeatable)
    # The commit that announces an effect is also the last look for a request to cancel.
    if run.writer.cancel_requested:
        run.journal.discard(record)
        run.check_stop()
    try:
        return _perform(site, record, effect.perform)
    finally:
        run.writer.commit()


def _perform(site: Site, record: EffectRecord, act: Callable[[], Value]) -> Value:
    effect, frame, step, _, _ = site
    run, outcome = frame.run, None
    try:
        outcome = run.world.perform(effect, frame, step, act)
        if effect.kind.reach != "store":
            run.secrets.receive(outcome, frame.strand)
        value = effect.read(outcome) if effect.read else outcome
    except AlreadyDone as done:
        run.journal.end(record, frame.strand, in_doubt.WITHOUT_VALUE | {"is_unknown": done.is_unknown})
        return Gap if done.is_unknown else None
    except StepError as error:
        error.message = run.secrets.at(frame.strand).mask_error(error.message)
        run.journal.close(record, frame.strand, outcome, error)
        raise
    run.journal.close(record, frame.strand, outcome)
    return value


def _change_store(site: Site, record: EffectRecord) -> Value:
    """The change and its record are one commit, so it happens exactly once."""

    def change(statements: Statements) -> tuple[Value, StepError | None]:
        try:
            return _perform(site, record, lambda: site.effect.perform(statements)), None
        except StepError as error:
            return None, error

    value, error = site.frame.run.writer.commit_with(change)
    if error:
        raise error
    return value


def _replay(site: Site, record: EffectRecord) -> Value:
    read, outcome = site.effect.read, site.frame.run.journal.recall(record.outcome, site.frame.strand)
    if outcome.get("already_done"):
        return Gap if outcome.get("is_unknown") else None
    value, error = outcome["value"], outcome.get("error")
    if not error:
        return read(value) if read else value
    # `read` sets globals also for an outcome that it rejects. The failure is the recorded one, whatever it says today.
    if read and value is not None:
        with suppress(StepError):
            read(value)
    raise StepError(**error)
