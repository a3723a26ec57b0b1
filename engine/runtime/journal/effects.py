"""The effect function: the one way in which a run touches the world, or learns anything that varies.

An effect recorded as finished never runs again. A write that has happened, or may have, is sent again only if its
step allows that or a person says so. `repeats.py` decides that.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress

from engine.data.values import Value
from engine.errors import StepError
from engine.runtime.journal import in_doubt, repeats
from engine.runtime.journal.in_doubt import Doubt
from engine.runtime.journal.journal import mismatch
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.signals import Cancelled, DamagedRun, ReplayMismatch
from engine.runtime.journal.strand import Strand
from engine.runtime.journal.world import AlreadyDone, Gap, Site
from engine.store.codec import encode
from engine.store.database import Statements
from engine.store.records import RELEASE, EffectRecord


def run_effect(run: RunState, strand: Strand, site: Site) -> Value | Gap:
    effect, step, entry, _, _ = site
    run.clock.checkpoint(strand, entry)
    request, slot = encode(effect.request, run.secrets.at(strand)), strand.slot
    try:
        record, is_new, doubt = _open(run, strand, site, request)
    except DamagedRun:
        raise
    except ReplayMismatch as mismatch:
        asked = run.secrets.mask_text(effect.summary)
        raise ReplayMismatch(f'{step.position}: the step "{step.name}" ({asked}) {mismatch}') from None
    attempts, identity, earlier = strand.attempts, b"", None
    if effect.is_remembered and (attempts.depth or run.unknown_writes):
        identity = effect.identity
        earlier = attempts.earlier_write((id(step), effect.kind.name), identity)
    if not is_new:
        doubt = None if effect.repeatable and record.repeatable else in_doubt.UNKNOWN_OUTCOME
    elif doubt is None and effect.is_remembered:
        record, doubt = repeats.match(run, strand, site, record, identity, earlier)
    if run.is_cancelling and record.state == "started" and not strand.is_undoing:
        if effect.writes and not is_new:
            run.not_undone.append(run.secrets.mask_text(effect.summary))
        raise Cancelled
    try:
        is_doubted = doubt or (record.question and effect.kind.reach != "wait")
        if record.state == "started" and run.world.has_people and is_doubted:
            if doubt and not record.question:
                repeats.ask(run, strand, site, record, doubt)
            repeats.apply_answer(run, strand, site, record)
        if record.state == "started":
            value = _start(run, strand, site, record, request)
        else:
            value = _replay(run.journal.recall(record.outcome, strand), effect.read)
    except StepError as error:
        error.causes = [strand.since(slot)]
        repeats.remember(run, strand, site, record, identity, earlier, error)
        raise
    if attempts.depth or record.question == in_doubt.ANSWERED:
        repeats.remember(run, strand, site, record, identity, earlier, None)
    return Gap(effect.summary, strand.since(slot)) if value is Gap else value


def _open(run: RunState, strand: Strand, site: Site, request: bytes) -> tuple[EffectRecord, bool, Doubt | None]:
    """The record for the strand's next slot, whether it is new, and any doubt that an older release has left."""
    effect, journal = site.effect, run.journal
    recorded, new = journal.open(
        strand, site.entry, effect.kind.name, request, id(site.step), repeatable=effect.repeatable, writes=effect.writes
    )
    if recorded is None or new is None:
        return recorded or new, recorded is None, None  # type: ignore[return-value]
    is_kept = recorded.id <= journal.reworded and recorded.state != "started" and recorded.entry == site.entry.id
    if is_kept and effect.kind.takes_old_answer(effect.request):
        return recorded, False, None
    if recorded.release >= RELEASE:
        raise mismatch(effect.kind.name, recorded)
    from engine.runtime.journal import older_release

    verdict = older_release.may_replay(recorded, effect, journal, run.secrets)
    if verdict is True:
        return recorded, False, None
    journal.discard(recorded)
    return new, True, verdict or None


def _start(run: RunState, strand: Strand, site: Site, record: EffectRecord, request: bytes) -> Value:
    effect = site.effect
    for place in strand.places:
        place.take(strand)
    if effect.kind.reach == "wait":
        return _wait(run, strand, site, record, request)
    if effect.prepare and run.world.has_people:
        try:
            effect.prepare()
        except StepError as error:
            run.journal.close(record, strand, None, error)
            raise
    record.started = time.time()
    if effect.kind.reach == "process":
        return _perform(run, strand, site, record, effect.perform)
    run.clock.check_stop(strand)
    if effect.kind.reach == "store":
        return _change_store(run, strand, site, record)
    run.journal.save_start(record, request, id(site.step))
    run.writer.commit(synced=not effect.repeatable)
    # The commit that announces an effect is also the last look for a request to cancel.
    if run.writer.cancel_requested and run.clock.is_cancelled(strand):
        run.journal.discard(record)
        raise Cancelled
    try:
        return _perform(run, strand, site, record, effect.perform)
    finally:
        run.writer.commit()


def _wait(run: RunState, strand: Strand, site: Site, record: EffectRecord, request: bytes) -> Value:
    """A wait keeps the time at which it first began, so a crash does not make it longer."""
    run.clock.check_stop(strand)
    if record.request is not None:
        run.journal.save_start(record, request, id(site.step))
    strand.performing = record
    return _perform(run, strand, site, record, site.effect.perform)


def _perform(run: RunState, strand: Strand, site: Site, record: EffectRecord, act: Callable[[], Value]) -> Value:
    effect, outcome = site.effect, None
    try:
        outcome = run.world.perform(strand, site, act)
        if effect.kind.reach != "store":
            run.secrets.receive(outcome, strand)
        value = effect.read(outcome) if effect.read else outcome
    except AlreadyDone as done:
        run.journal.end(record, strand, in_doubt.WITHOUT_VALUE | {"is_unknown": done.is_unknown})
        return Gap if done.is_unknown else None
    except StepError as error:
        error.message = run.secrets.at(strand).mask_error(error.message)
        run.journal.close(record, strand, outcome, error)
        raise
    run.journal.close(record, strand, outcome)
    return value


def _change_store(run: RunState, strand: Strand, site: Site, record: EffectRecord) -> Value:
    """The change and its record are one commit, so it happens exactly once."""

    def change(statements: Statements) -> tuple[Value, StepError | None]:
        try:
            return _perform(run, strand, site, record, lambda: site.effect.perform(statements)), None
        except StepError as error:
            return None, error

    value, error = run.writer.commit_with(change)
    if error:
        raise error
    return value


def _replay(outcome: dict[str, Value], read: Callable[[Value], Value] | None) -> Value:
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
