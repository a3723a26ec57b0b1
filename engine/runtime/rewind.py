"""Takes a failed run's journal back to the failure that ended it, so that a replay tries that again."""

from __future__ import annotations

from collections.abc import Iterable

from engine.errors import UsageError
from engine.runtime.strand import fork_of
from engine.store.codec import decode
from engine.store.records import EffectRecord


def rewind(effects: list[EffectRecord], causes: Iterable[tuple[str, int]], *, force: bool) -> list[EffectRecord]:
    """Discard the causes and all that followed from them. Gives the records that it changed."""
    causes = {(strand, slot) for strand, slot in causes}
    first_discarded: dict[str, int] = {}
    for strand, slot in causes:
        while True:
            first_discarded[strand] = min(slot, first_discarded.get(strand, slot))
            if not strand:
                break
            # Siblings of the failed branch stay, and what came after they joined goes.
            strand, fork_slot, _ = fork_of(strand)
            slot = fork_slot + 1
    current = [effect for effect in effects if effect.state != "discarded"]
    later = [effect for effect in current if _follows(effect.strand, effect.slot, first_discarded)]
    written = [effect for effect in later if _may_have_written(effect) and not _is_cause(effect, causes)]
    if written and not force:
        kinds = ", ".join(sorted({effect.kind for effect in written}))
        raise UsageError(
            f"after the failure, its handling changed something ({kinds}), perhaps to undo the run's work."
            " `studiolo logs --full` shows what; add --force to resume all the same"
        )
    for effect in current:
        # The time that the failed turn used up is not held against the next.
        effect.clock = 0.0
    for effect in later:
        if _is_cause(effect, causes) and _may_have_written(effect):
            effect.state, effect.outcome, effect.ended = "started", None, None
        else:
            effect.state = "discarded"
    return current


def _follows(strand: str, slot: int, first_discarded: dict[str, int]) -> bool:
    while strand not in first_discarded:
        if not strand:
            return False
        strand, slot, _ = fork_of(strand)
    return slot >= first_discarded[strand]


def _is_cause(effect: EffectRecord, causes: set[tuple[str, int]]) -> bool:
    """A failure of the project's own making points at the slot that came next, whose effect did not cause it."""
    return (effect.strand, effect.slot) in causes and effect.state == "failed"


def _may_have_written(effect: EffectRecord) -> bool:
    if effect.repeatable:
        return False
    return effect.state != "failed" or bool(decode(effect.outcome or b"")["error"]["outcome_unknown"])
