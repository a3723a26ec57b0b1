"""Makes a new run that keeps all that a stored one did before a row of its log.

Nothing is stored until two rehearsals have succeeded. The first finds the row in the parent's journal. The second
shows that the kept part leads there again, on the files that the fork will have.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import NamedTuple

from engine.data.values import Value
from engine.errors import UsageError, WouldRepeat
from engine.runtime.journal.amendments import Point
from engine.runtime.journal.in_doubt import excerpt
from engine.runtime.journal.journal import APPROVAL, QUESTION
from engine.runtime.journal.rewind import may_have_happened
from engine.runtime.journal.signals import DamagedRun, ReplayMismatch
from engine.runtime.journal.strand import Amendment, forks_to
from engine.runtime.runs.amending import new_amendment, note
from engine.runtime.runs.assembly import History
from engine.runtime.runs.homes import home_of
from engine.runtime.runs.rehearsal import ToPoint, ToRow
from engine.runtime.runs.start import Plan
from engine.store.codec import decode
from engine.store.database import Database, Ownership
from engine.store.logs.attempts import wait_before
from engine.store.logs.exchanges import Exchanges
from engine.store.logs.logs import read_entries, read_rows
from engine.store.records import UNFINISHED, EffectRecord, Entry, RunRecord, Wait
from engine.store.tables import forks, runs, waits
from engine.store.tables.requests import StoredRequests

_LISTED_WRITES, _PRINTED_WRITES = 1000, 20
# What a row of the log gets when it ends.
_ENDING = ("output", "result", "totals", "reply", "reasoning", "commentary")


class Fork(NamedTuple):
    """The new run, which this process owns."""

    run: RunRecord
    ownership: Ownership
    plan: Plan


def create_fork(
    database: Database,
    parent: RunRecord,
    row: int,
    old: Plan,
    new: Plan,
    values: Mapping[str, Value],
    *,
    force: bool,
    run_id: str | None,
) -> Fork:
    """`old` is the parent's plan, and `new` the same or that with today's files. Raises UsageError."""
    # The effects are read first, so that every question and log row that they name is there.
    effects = runs.read_effects(database, parent)
    stored = History(effects, waits.read_waits(database, parent), read_entries(database, parent))
    cut = _Cut(database, parent, row, old, stored)
    kept = cut.kept()
    amendment = new_amendment(values, run_id)
    plan = cut.plan_for(new, kept, amendment).noting_late_secrets()
    if not force:
        cut.refuse_repeats()
    entries = [*kept.entries]
    entries[0].detail = entries[0].detail | {"forked_from": {"run": parent.id, "row": row}}
    files = " on today's files" if new.new_snapshot else ""
    entries.append(note(plan, entries, f"Forked from the run {parent.id} at {cut.name}{files}", values))
    if warning := warning_about(parent):
        entries.append(note(plan, entries, warning, {}, "warning"))
    for entry in entries[len(kept.entries) :]:
        entry.detail = {"role": "fork"}
    snapshot = new.new_snapshot or runs.read_start(database, parent)[1]
    fill = forks.copier(database, parent, amendment["id"], kept.effects, kept.waits, entries)
    start, home = plan.start.stored(plan.secrets), home_of(plan.definition)
    create = partial(runs.create_run, database, home.project, parent.operation, snapshot, start)
    return Fork(*create(None, amendment["id"], home=home.path, fill=fill), plan._replace(new_snapshot=None))


def warning_about(parent: RunRecord) -> str | None:
    if parent.status not in UNFINISHED:
        return None
    advice = f"If only the fork is to go on, end the first with `studiolo cancel {parent.id}`"
    return f"The run {parent.id} is still {parent.status}, so both runs could make the same writes. {advice}"


def _order(strand: str, slot: int) -> list[tuple[int, int]]:
    """Sorts places as a rehearsal comes to them."""
    return [*((at, index) for _, at, index in reversed(list(forks_to(strand)))), (slot, -1)]


class _Cut:
    """A stored run, parted just before one of its rows."""

    def __init__(self, database: Database, parent: RunRecord, row: int, plan: Plan, stored: History) -> None:
        self._database, self._parent, self._stored = database, parent, stored
        self._entries = {entry.id: entry for entry in stored.entries}
        self._row, after = self._find(row)
        has_stopped = parent.status not in ("success", "error", "waiting")
        self._found = ToRow(plan, stored, self._row, after=after, has_stopped=has_stopped)
        self._found.run(database, parent)
        if self._found.point is None:
            reason = "a resume has gone back past it, or it comes after a write that is in doubt"
            raise UsageError(f"the run {parent.id} no longer comes to {self.name}: {reason}. Choose another row")
        self._point = self._found.point
        self._place = _order(self._row.strand, self._point.slot)

    def _find(self, row: int) -> tuple[Entry, bool]:
        """The stored row, and whether the fork begins after it. An attempt begins after the wait before it."""
        shown = read_rows(self._database, self._parent, ()).find(row)
        self.name = f'row {row} ("{shown["name"]}")'
        if shown.get("role") != "attempt":
            return self._entries[row], False
        found = wait_before(shown["attempt"], shown["parent"], self._stored.entries)
        return found or self._entries[shown["parent"]], found is not None

    def _is_before(self, effect: EffectRecord) -> bool:
        return _order(effect.strand, effect.slot) < self._place

    def _way_up(self, row: int | None) -> Iterator[int]:
        while row in self._entries:
            yield row
            row = self._entries[row].parent

    def kept(self) -> History:
        # A read that was under way is simply made anew, with the fork's values.
        before = filter(self._is_before, self._stored.effects)
        effects = [one for one in before if one.writes or one.state != "started"]
        reached, first = self._found.rows, self._stored.entries[0].id
        rows = {*reached, first}
        for row in {effect.entry for effect in effects} - rows:
            rows.update(self._way_up(row))
        unfinished = {row for row, entry in reached.items() if entry.status in UNFINISHED} | {first}
        entries = []
        for entry in map(copy, self._stored.entries):
            if entry.type == "message":
                is_kept = entry.parent in rows and (entry.parent not in unfinished or entry.id < self._row.id)
                entries += [entry] if is_kept and _order(entry.strand, 0) <= self._place else []
            elif entry.id in rows:
                if entry.id in unfinished:
                    entry.status, entry.ended, entry.text = "running", None, None
                    entry.detail = {key: value for key, value in entry.detail.items() if key not in _ENDING}
                entries.append(entry)
        return History(effects, _kept_questions(effects, self._stored.waits), entries)

    def plan_for(self, plan: Plan, kept: History, amendment: Amendment) -> Plan:
        """The fork's plan, with the amendment and its points. Raises UsageError if the kept part goes another way."""
        earlier, last = plan.start.amendments, max((effect.id for effect in kept.effects), default=0)
        amendment["origin"] = (self._found.run_ids or [self._parent.id])[0]
        amendment["reworded"] = last if plan.new_snapshot else min(last, self._found.reworded)
        start = plan.start.completed(plan.definition) if plan.new_snapshot else plan.start
        trial = plan._replace(start=start._replace(amendments=[*earlier, amendment]))
        rehearsal = ToPoint(trial, kept, self._row.strand, self._point, self._found.frontier.keys())
        if change := self._change_in(rehearsal):
            cause = "today's files change" if plan.new_snapshot else "a replay does not repeat"
            advice = "Undo that change, fork at an earlier row, or give a variable its new value with --set"
            raise UsageError(f"{cause} what the run {self._parent.id} did before {self.name}: {change}. {advice}")
        amendment = rehearsal.anchored(amendment, len(earlier))
        rehearsal.add_point(amendment, self._row.strand, self._point)
        for strand, slot, _ in forks_to(self._row.strand):
            amendment["points"][strand] = list(Point(slot + 1))
        # What the parent was given later on is no part of the fork.
        still = [
            rehearsal.anchored(self._trimmed(one, last), index)
            for index, one in enumerate(earlier)
            if index in rehearsal.applied
        ]
        return plan._replace(start=start._replace(amendments=[*still, amendment]))

    def _trimmed(self, amendment: Amendment, last: int) -> Amendment:
        points = {key: point for key, point in amendment["points"].items() if _order(key, point[0]) <= self._place}
        return amendment | {"points": points, "reworded": min(last, amendment.get("reworded", 0))}

    def _change_in(self, rehearsal: ToPoint) -> str | None:
        try:
            ended = rehearsal.run(self._database, self._parent)
        except DamagedRun:
            raise
        except ReplayMismatch as mismatch:
            return mismatch.reason
        if site := rehearsal.stray:
            return f'{site.step.position}: the step "{site.step.name}" now asks for a {site.effect.kind.name} effect'
        for row, then in self._found.rows.items():
            now = rehearsal.rows.get(row)
            if now and now.status == "error" and then.status not in ("error", *UNFINISHED):
                return f'"{then.name}" (row {row}) now fails ({now.text})'
            if now and now.status.startswith("success") and then.status == "error":
                return f'"{then.name}" (row {row}) no longer fails'
        if ended.error:
            return f"the run now fails ({ended.error['message']})"
        for row in sorted(self._found.rows.keys() - rehearsal.rows.keys()):
            return f'"{self._entries[row].name}" (row {row}) no longer runs, or has another name'
        if not rehearsal.is_over:
            return "the run no longer comes to that row, or it has another name"
        if skipped := rehearsal.journal.first_unreplayed():
            return f"the run no longer asks for its {skipped.kind} effect in row {skipped.entry}"
        return None

    def refuse_repeats(self) -> None:
        writes = [effect for effect in self._stored.effects if self._may_repeat(effect)]
        if not writes and self._parent.status != "running":
            return
        describe = self._describer()
        listed = [describe(effect) for effect in writes[:_LISTED_WRITES]]
        lines = [f"\n  row {one['row']}  {one['step']}  {one['about']}" for one in listed[:_PRINTED_WRITES]]
        lines += [f"\n  and {len(writes) - len(lines):,} more"] if len(writes) > len(lines) else []
        count = "this write" if len(writes) == 1 else f"these {len(writes):,} writes"
        made = f"has made {count} at or after {self.name}, which a fork may repeat:{''.join(lines)}\n"
        if self._parent.status == "running":
            made = f"is still running, so it may make the same writes as a fork.{' It ' + made if writes else ' '}"
        raise WouldRepeat(f"the run {self._parent.id} {made}Add --force to fork all the same", listed)

    def _may_repeat(self, effect: EffectRecord) -> bool:
        if not effect.writes:
            return False
        if not self._is_before(effect):
            return may_have_happened(effect)
        # A retry would send it again, and the fork's idempotency key no longer tells the service that it is the same.
        is_open = effect.state == "failed" and may_have_happened(effect)
        return is_open and any(row == self._found.retried for row in self._way_up(effect.entry))

    def _describer(self) -> Callable[[EffectRecord], dict[str, Value]]:
        tokens, requests = Exchanges(self._database, self._parent).tokens, StoredRequests(self._database, self._parent)

        def describe(effect: EffectRecord) -> dict[str, Value]:
            request = decode(requests.read(effect.id))
            tokens.receive(request)
            # The kind itself is at hand only in a replay, which does not come to all of these.
            parts = [one for one in request.values() if isinstance(one, str)] if isinstance(request, dict) else []
            about = f"{effect.kind}: {excerpt(' '.join(parts) or request, tokens)}"
            is_known = effect.outcome and effect.state != "started" and "error" not in decode(effect.outcome)
            step = self._entries[effect.entry].name if effect.entry in self._entries else ""
            return {"row": effect.entry, "step": step, "about": about + ("" if is_known else " (in doubt)")}

        return describe


def _kept_questions(effects: Sequence[EffectRecord], questions: Sequence[Wait]) -> list[Wait]:
    """An answer that the kept part has not acted on was given to the parent, so the fork asks again."""
    is_settled: dict[str, bool] = {}
    asking: dict[tuple[str, str], str] = {}
    for effect in sorted((one for one in effects if one.has_place), key=lambda one: one.slot):
        if effect.state == "started" and effect.question:
            is_settled[effect.question] = False
        elif effect.kind == QUESTION and effect.state == "finished":
            asking[effect.strand, effect.fingerprint] = asked = decode(effect.outcome or b"")["value"]
            is_settled[asked] = False
        elif effect.kind == APPROVAL and (asked := asking.get((effect.strand, effect.fingerprint))):
            is_settled[asked] = True
    return [one if is_settled[one.id] else forks.reopened(one) for one in questions if one.id in is_settled]
