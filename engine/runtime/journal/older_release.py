"""Requests that an older release recorded, and that today's code words otherwise because a fault was fixed."""

from __future__ import annotations

from engine.runtime.journal import in_doubt
from engine.runtime.journal.in_doubt import Doubt
from engine.runtime.journal.journal import APPROVAL, QUESTION, Journal
from engine.runtime.journal.signals import ReplayMismatch
from engine.runtime.journal.world import Effect
from engine.store.records import EffectRecord
from engine.store.secrets.secrets import Secrets


def may_replay(record: EffectRecord, effect: Effect, journal: Journal, secrets: Secrets) -> bool | Doubt:
    """True if `effect` takes the record's outcome, false if it runs anew, and a Doubt if a person has to decide.

    Raises ReplayMismatch if the two have different targets.
    """
    kind, recorded = effect.kind, journal.request(record)
    if kind.target(recorded) != kind.target(effect.request):
        raise ReplayMismatch(f"asks for a {kind.name} effect where its journal holds one for {kind.summary(recorded)}")
    if record.state == "failed":
        return True
    if kind.name == QUESTION:
        # An approval of the old wording does not cover the new one, unless the run has already acted on it.
        return journal.holds_later(record, APPROVAL)
    if not record.writes:
        return record.state == "finished"
    if record.state == "finished" and effect.has_data_of(recorded):
        return True
    earlier = in_doubt.describe_earlier(recorded, effect, secrets)
    return in_doubt.changed("by an older Studiolo", earlier, record.outcome)
