"""Requests that an older release recorded, and that today's code words otherwise because a fault was fixed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.runtime.journal import in_doubt
from engine.runtime.journal.in_doubt import Doubt
from engine.runtime.journal.journal import APPROVAL, QUESTION
from engine.runtime.journal.signals import ReplayMismatch
from engine.runtime.journal.world import digest_of

if TYPE_CHECKING:
    from engine.runtime.journal.world import Site
    from engine.store.records import EffectRecord

_WHEN = "by an older Studiolo"


def stands(site: Site, record: EffectRecord) -> bool | Doubt:
    """True if the record answers for today's request, and otherwise false or the doubt that a new record begins with.

    Raises ReplayMismatch if the request goes elsewhere.
    """
    effect, journal = site.effect, site.frame.run.journal
    kind, recorded = effect.kind, journal.request(record)
    if kind.target(recorded) != kind.target(effect.request):
        raise ReplayMismatch(f"asks for a {kind.name} effect where its journal holds one for {kind.summary(recorded)}")
    if record.state == "failed":
        return True
    if kind.name == QUESTION:
        # A yes to the old words is no yes to the new ones, unless the run has acted on it.
        return journal.holds_later(record, APPROVAL)
    if not record.writes:
        return record.state == "finished"
    is_finished = record.state == "finished"
    if is_finished and digest_of(kind.as_data(recorded)) == digest_of(kind.as_data(effect.request)):
        return True
    return in_doubt.changed(_WHEN, in_doubt.describe_earlier(site, recorded), record.outcome)
