"""Takes a failed run's journal back to the failure that ended it, so that a replay tries that again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from math import inf

from engine.data.values import Value
from engine.errors import Cause, NeedsForce, UsageError
from engine.runtime.journal.strand import forks_to
from engine.store.codec import decode
from engine.store.records import EffectRecord

# The effect at which a strand forks into the undos of its steps.
UNDO = "undo"
# Format 1 recorded these as failures with a known outcome.
_GATEWAY_TIMEOUTS = (504, 524)


def rewind(effects: list[EffectRecord], causes: Iterable[Cause], *, force: bool) -> list[EffectRecord]:
    """Discard the causes and all that followed from them. Gives the records that it changed.

    A later write that is unsafe to repeat is set aside instead, for when the run asks for it again.
    """
    own_slots: dict[str, set[int]] = {}
    single_effects: set[tuple[str, int]] = set()
    first_discarded: dict[str, int] = {}
    for cause in causes:
        own_slots.setdefault(cause.strand, set()).update(range(cause.slot, cause.until))
        if cause.until == cause.slot + 1:
            single_effects.add((cause.strand, cause.slot))
        for strand, slot in _way_up(cause.strand, cause.slot):
            # Siblings of the failed branch stay, and what came after they joined goes.
            slot += strand != cause.strand
            first_discarded[strand] = min(slot, first_discarded.get(strand, slot))
    current = [effect for effect in effects if effect.has_place]
    _drop_moved(first_discarded, current)
    later = [effect for effect in current if _follows(effect, first_discarded)]
    if any(effect.kind == UNDO for effect in later):
        raise UsageError("the run was undone after its failure, so it cannot go on from there; start a new run instead")
    written = {
        effect
        for effect in later
        if _may_have_written(effect)
        and not any(slot in own_slots.get(strand, ()) for strand, slot in _way_up(effect.strand, effect.slot))
    }
    if written and not force:
        kinds = ", ".join(sorted({effect.kind for effect in written}))
        raise NeedsForce(
            f"the run changed something after the failure ({kinds}), perhaps to undo its work."
            " `studiolo logs --full` shows what; add --force to resume all the same"
        )
    for effect in current:
        # The resumed run gets its time-outs in full again.
        effect.clock = 0.0
    restarted: set[str] = set()
    for effect in later:
        is_cause = (effect.strand, effect.slot) in single_effects
        is_doubted = is_cause and _may_have_written(effect) and effect.strand not in restarted
        if (effect.repeatable and (is_cause or effect.state != "finished")) or not (effect in written or is_doubted):
            effect.state = "discarded"
            continue
        if is_cause or effect.state != "finished":
            effect.outcome, effect.ended = None, None
        # Only the first rewound slot of a strand is sure to be reached again, so only that record keeps its slot.
        is_first = is_cause and effect.slot == first_discarded.get(effect.strand)
        effect.state, effect.question = "started" if is_first else "set_aside", None
        restarted.update([effect.strand] if is_first else [])
    return current


def rewind_undos(
    effects: list[EffectRecord], causes: Mapping[str, Iterable[Cause]], *, force: bool
) -> list[EffectRecord]:
    """As `rewind`, within each of these strands alone."""
    inside: dict[str, list[EffectRecord]] = {strand: [] for strand in causes}
    for effect in effects:
        if strand := next((strand for strand, _ in _way_up(effect.strand, 0) if strand in inside), None):
            inside[strand].append(effect)
    return [changed for strand, own in inside.items() for changed in rewind(own, causes[strand], force=force)]


def _way_up(strand: str, slot: int) -> Iterator[tuple[str, int]]:
    """The strand and slot, and then those of each fork that led there."""
    yield strand, slot
    yield from (fork[:2] for fork in forks_to(strand))


def _drop_moved(first_discarded: dict[str, int], effects: list[EffectRecord]) -> None:
    """A strand that was forked after a discarded effect may not be forked there again, so none of its slots stay."""
    first_changed: dict[str, float] = {}
    for effect in effects:
        if effect.slot >= first_discarded.get(effect.strand, inf):
            first_changed[effect.strand] = min(effect.slot, first_changed.get(effect.strand, inf))
    for strand in list(first_discarded):
        if any(slot > first_changed.get(above, inf) for above, slot in islice(_way_up(strand, 0), 1, None)):
            del first_discarded[strand]


def _follows(effect: EffectRecord, first_discarded: dict[str, int]) -> bool:
    way = _way_up(effect.strand, effect.slot)
    return next((slot >= first_discarded[strand] for strand, slot in way if strand in first_discarded), False)


def _may_have_written(effect: EffectRecord) -> bool:
    return bool(effect.writes) and (effect.state != "failed" or _is_open(decode(effect.outcome or b"")["error"]))


def _is_open(error: dict[str, Value]) -> bool:
    return bool(error["outcome_unknown"]) or error["status"] in _GATEWAY_TIMEOUTS


def may_have_happened(effect: EffectRecord) -> bool:
    """False only for an effect that is known to have failed, or that was never sent. It may be in any state."""
    if effect.outcome is None:
        # One that is not repeatable is discarded without an outcome only if the run was cancelled just before it.
        return effect.state != "discarded" or bool(effect.repeatable)
    error = decode(effect.outcome).get("error")
    # An idempotent write that got no answer is not marked as unknown, because a retry may send it again.
    return not error or _is_open(error) or bool(effect.repeatable and error["retryable"] and error["status"] is None)
