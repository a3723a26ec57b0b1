"""The writes that a resume has gone back past. The run may come to them again, at another slot."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from engine.runtime.journal import in_doubt
from engine.runtime.journal.in_doubt import Doubt
from engine.runtime.journal.world import digest_of
from engine.store.codec import decode

if TYPE_CHECKING:
    from engine.runtime.journal.run_state import RunState
    from engine.runtime.journal.world import Site
    from engine.store.records import EffectRecord

_WHEN = "before the resume"
_ENTRY = "SELECT parent, type, name, detail FROM entries WHERE run = ? AND id = ?"

# A step, by the names of its operation, of the steps around it and of itself. Unlike a line, that outlasts most edits.
_Path = tuple[str, ...]


class SetAside:
    def __init__(self, *, has_new_files: bool) -> None:
        self._has_new_files = has_new_files
        self._lock = threading.Lock()
        self._paths: dict[int | None, _Path] = {None: ()}
        self._by_fingerprint: dict[tuple[str, str], list[EffectRecord]] = defaultdict(list)
        self._by_repeatable: dict[tuple[str, bool], list[EffectRecord]] = defaultdict(list)
        self._unsorted: list[EffectRecord] = []
        self._by_step: dict[tuple[str, _Path], list[EffectRecord]] = defaultdict(list)
        self._lines: dict[int | None, int | None] = {}
        # The writes that are known to have failed, by fingerprint and by row of the log. The resume is for those.
        self._failed: set[str | int] = set()

    def add(self, effects: Iterable[EffectRecord]) -> None:
        for record in effects:
            if record.state == "set_aside":
                self._by_fingerprint[record.kind, record.fingerprint].append(record)
                self._by_repeatable[record.kind, bool(record.repeatable)].append(record)
                self._unsorted.append(record)
            elif record.state == "discarded" and not record.repeatable:
                self._failed |= {record.fingerprint, record.entry}

    def meet(self, site: Site, new: EffectRecord) -> EffectRecord | Doubt | None:
        """The same write, which then takes the place of the new record; or why the new one may repeat one."""
        run = site.frame.run
        # The paths are read from the store, which may still lack the latest rows of the log.
        run.writer.commit()
        with self._lock:
            while self._unsorted:
                record = self._unsorted.pop()
                self._by_step[record.kind, self._path(record.entry, run)].insert(0, record)
            path = self._path(new.entry, run)
            if site.effect.repeatable and site.effect.on_retry is None and not self._shares_resource(site, False):
                return None
            equal = [
                one for one in self._by_fingerprint.get((new.kind, new.fingerprint), ()) if one.state == "set_aside"
            ]
            equal.sort(key=lambda one: one.entry != new.entry)
            for record in equal:
                if record.outcome is None or self._path(record.entry, run) == path:
                    return self._meet_equal(site, record, new)
            if equal and self._has_new_files:
                # The step may only have been moved or renamed.
                return in_doubt.changed(_WHEN, "part of another step", equal[0].outcome)
            return self._meet_changed(site, new, self._by_step.get((new.kind, path), []))

    def _meet_changed(
        self, site: Site, new: EffectRecord, same_step: list[EffectRecord]
    ) -> EffectRecord | Doubt | None:
        effect, run = site.effect, site.frame.run
        kind = effect.kind
        # A `question` marks one that a changed request has been paired with.
        unpaired = [one for one in same_step if one.state == "set_aside" and one.question is None]
        for record in sorted(unpaired, key=lambda one: one.entry != new.entry):
            recorded = run.journal.request(record)
            if digest_of(kind.as_data(recorded)) == digest_of(kind.as_data(effect.request)):
                return self._meet_equal(site, record, new)
            is_same_place = record.entry == new.entry and self._lines[new.entry] == site.step.position.line
            is_same_target = new.entry not in self._failed and kind.target(recorded) == kind.target(effect.request)
            if (is_same_place or is_same_target) and new.fingerprint not in self._failed:
                record.question = "paired"
                run.writer.save_effect(record)
                return in_doubt.changed(_WHEN, in_doubt.describe_earlier(site, recorded), record.outcome)
        return None

    def _shares_resource(self, site: Site, is_made_anew: bool) -> bool:
        """Whether an unsafe write to the site's resource is set aside, or else a repeatable one that is made anew."""
        kind, journal = site.effect.kind, site.frame.run.journal
        resource = kind.resource(site.effect.request)
        return any(
            kind.resource(journal.request(one)) == resource
            for one in self._by_repeatable[kind.name, is_made_anew]
            if one.state == "set_aside" and (one.question or not is_made_anew)
        )

    def _meet_equal(self, site: Site, record: EffectRecord, new: EffectRecord) -> EffectRecord | Doubt | None:
        run = site.frame.run
        if site.effect.on_retry == "unchanged":
            run.journal.discard(record)
            return None
        if record.outcome and not record.repeatable and self._shares_resource(site, True):
            run.journal.discard(record)
            return Doubt(f"was made {_WHEN}, after a write that has changed since. Make it again?", record.outcome)
        record.strand, record.slot, record.entry = new.strand, new.slot, new.entry
        record.fingerprint, record.release, record.question = new.fingerprint, new.release, None
        record.state = "finished" if record.outcome else "started"
        run.writer.save_effect(record)
        return record

    def _path(self, entry: int | None, run: RunState) -> _Path:
        if entry not in self._paths:
            ((parent, type, name, detail),) = run.writer.database.query(_ENTRY, (run.writer.run.number, entry))
            outer = () if type == "operation" else self._path(parent, run)
            self._paths[entry] = outer if type == "section" else (*outer, name)
            self._lines[entry] = decode(detail).get("line") if detail else None
        return self._paths[entry]
