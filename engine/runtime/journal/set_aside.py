"""The writes that a resume has taken out of their slots. If the run asks for one again, it is found here."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable

from engine.data.values import Value
from engine.runtime.journal import in_doubt
from engine.runtime.journal.in_doubt import Doubt
from engine.runtime.journal.world import Site
from engine.store.codec import decode
from engine.store.records import EffectRecord
from engine.store.secrets.secrets import Secrets
from engine.store.tables.writer import RunWriter

_WHEN = "before the resume"
_ENTRY = "SELECT parent, type, name, detail FROM entries WHERE run = ? AND id = ?"

# The names of a step's operation, enclosing steps and itself. Unlike a line number, these outlast most edits.
_Path = tuple[str, ...]


class SetAside:
    def __init__(
        self,
        writer: RunWriter,
        secrets: Secrets,
        request_of: Callable[[EffectRecord], Value],
        discard: Callable[[EffectRecord], None],
    ) -> None:
        self._writer, self._secrets, self._request_of, self._discard = writer, secrets, request_of, discard
        self._has_new_files = writer.new_snapshot is not None
        self._lock = threading.Lock()
        self._paths: dict[int | None, _Path] = {None: ()}
        self._by_fingerprint: dict[tuple[str, str], list[EffectRecord]] = defaultdict(list)
        self._by_repeatable: dict[tuple[str, bool], list[EffectRecord]] = defaultdict(list)
        self._unsorted: list[EffectRecord] = []
        self._by_step: dict[tuple[str, _Path], list[EffectRecord]] = defaultdict(list)
        self._lines: dict[int | None, int | None] = {}
        # The fingerprints and log rows of writes that are known to have failed. A resume is meant to send those again.
        self._failed: set[str | int] = set()

    def add(self, effects: Iterable[EffectRecord]) -> None:
        for record in effects:
            if record.state == "set_aside":
                self._by_fingerprint[record.kind, record.fingerprint].append(record)
                self._by_repeatable[record.kind, bool(record.repeatable)].append(record)
                self._unsorted.append(record)
            elif record.state == "discarded" and not record.repeatable:
                self._failed |= {record.fingerprint, record.entry}

    def match(self, site: Site, new: EffectRecord) -> EffectRecord | Doubt | None:
        """The record of the same write, moved to the slot of `new`; or a Doubt if `new` may be a changed repeat."""
        # The paths are read from the store, which may still lack the latest rows of the log.
        self._writer.commit()
        with self._lock:
            while self._unsorted:
                record = self._unsorted.pop()
                self._by_step[record.kind, self._path(record.entry)].insert(0, record)
            path = self._path(new.entry)
            if site.effect.repeatable and site.effect.on_retry is None and not self._shares_resource(site, False):
                return None
            alike = self._by_fingerprint.get((new.kind, new.fingerprint), ())
            equal = sorted((one for one in alike if one.state == "set_aside"), key=lambda one: one.entry != new.entry)
            for record in equal:
                if record.outcome is None or self._path(record.entry) == path:
                    return self._match_equal(site, record, new)
            if equal and self._has_new_files:
                # The step may only have been moved or renamed.
                return in_doubt.changed(_WHEN, "part of another step", equal[0].outcome)
            return self._match_changed(site, new, path)

    def _match_changed(self, site: Site, new: EffectRecord, path: _Path) -> EffectRecord | Doubt | None:
        effect, kind = site.effect, site.effect.kind
        # A `question` marks one that a changed request has been paired with.
        unpaired = [one for one in self._by_step[new.kind, path] if one.state == "set_aside" and one.question is None]
        for record in sorted(unpaired, key=lambda one: one.entry != new.entry):
            recorded = self._request_of(record)
            if effect.has_data_of(recorded):
                return self._match_equal(site, record, new)
            # A write in doubt is worth a question even if its step has moved.
            is_unmoved = record.outcome is None or self._lines[new.entry] == site.step.position.line
            is_same_place = record.entry == new.entry and is_unmoved
            is_same_target = new.entry not in self._failed and kind.target(recorded) == kind.target(effect.request)
            if (is_same_place or is_same_target) and new.fingerprint not in self._failed:
                record.question = "paired"
                self._writer.save_effect(record)
                earlier = in_doubt.describe_earlier(recorded, effect, self._secrets)
                return in_doubt.changed(_WHEN, earlier, record.outcome)
        return None

    def _shares_resource(self, site: Site, is_made_anew: bool) -> bool:
        """Whether a write to the same resource is set aside: an unrepeatable one, or a repeatable one made anew."""
        kind = site.effect.kind
        resource = kind.resource(site.effect.request)
        return any(
            kind.resource(self._request_of(one)) == resource
            for one in self._by_repeatable[kind.name, is_made_anew]
            if one.state == "set_aside" and (one.question or not is_made_anew)
        )

    def _match_equal(self, site: Site, record: EffectRecord, new: EffectRecord) -> EffectRecord | Doubt | None:
        if site.effect.on_retry == "unchanged":
            self._discard(record)
            return None
        if record.outcome and not record.repeatable and self._shares_resource(site, True):
            self._discard(record)
            return Doubt(f"was made {_WHEN}, after a write that has changed since. Make it again?", record.outcome)
        record.strand, record.slot, record.entry = new.strand, new.slot, new.entry
        record.fingerprint, record.release, record.question = new.fingerprint, new.release, None
        record.state = "finished" if record.outcome else "started"
        self._writer.save_effect(record)
        return record

    def _path(self, entry: int | None) -> _Path:
        if entry not in self._paths:
            ((parent, type, name, detail),) = self._writer.database.query(_ENTRY, (self._writer.run.number, entry))
            outer = () if type == "operation" else self._path(parent)
            self._paths[entry] = outer if type == "section" else (*outer, name)
            self._lines[entry] = decode(detail).get("line") if detail else None
        return self._paths[entry]
