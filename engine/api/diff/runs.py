"""Compares what two runs started with, and then what they did, up to the first step at which they part."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice, zip_longest

from engine.api.diff.incidental import Incidentals, words_of
from engine.api.diff.moments import Moment, moments_of
from engine.api.diff.side import Side
from engine.api.diff.values import differences, is_same, sides
from engine.data.values import Json, Value, as_text
from engine.store.database import Database
from engine.store.records import RunRecord

MOST_DIFFERENCES = 20
_MOST_IGNORED = 20


def diff(database: Database, run: RunRecord, other: RunRecord) -> Json:
    ours, theirs = Side(database, run), Side(database, other)
    start = {
        "inputs": _by_name(ours.inputs, theirs.inputs),
        "variables": _by_name(ours.variables, theirs.variables),
        "files": list(_files(ours, theirs)),
    }
    incidentals = Incidentals((run, other), ours.ids | theirs.ids, _changed_words(start), ours.words & theirs.words)
    step = _first_step(ours, theirs, incidentals, is_same_start=not any(start.values()))
    ignored = [sides(*pair) for pair in islice(incidentals.pairs, _MOST_IGNORED)]
    is_equal = step is None and run.status == other.status and not any(start.values())
    found = {"run": run.id, "other": other.id, "equal": is_equal}
    found |= start | {"step": step, "status": sides(run.status, other.status), "ignored": ignored}
    reason = ours.cut_because or theirs.cut_because
    return found | ({"cut_because": reason} if reason else {})


def _by_name(ours: dict[str, Value], theirs: dict[str, Value]) -> list[Json]:
    pairs = ((name, ours.get(name, ...), theirs.get(name, ...)) for name in ours | theirs)
    return [{"name": name} | sides(one, other) for name, one, other in pairs if not is_same(one, other)]


def _files(ours: Side, theirs: Side) -> Iterator[Json]:
    for name in sorted(ours.files | theirs.files):
        if ours.files.get(name) != theirs.files.get(name):
            texts = [side.files.get(name, "").splitlines() for side in (ours, theirs)]
            titles = [f"{side.run.id}/{name}" if name in side.files else "/dev/null" for side in (ours, theirs)]
            lines = list(unified_diff(texts[0], texts[1], titles[0], titles[1], lineterm=""))
            yield {"file": name, "diff": "\n".join(lines) or "Only the ends of its lines differ."}


def _changed_words(start: dict[str, list[Json]]) -> tuple[set[str], set[str]]:
    def words(side: str, sign: str) -> set[str]:
        texts = [as_text(one[side]) for one in start["inputs"] + start["variables"] if side in one]
        texts += [line for file in start["files"] for line in file["diff"].split("\n")[2:] if line.startswith(sign)]
        return words_of("\n".join(texts))

    return words("run", "-"), words("other", "+")


def _first_step(ours: Side, theirs: Side, incidentals: Incidentals, *, is_same_start: bool) -> Json | None:
    has_varied = False
    for one, other in zip_longest(moments_of(ours.rows), moments_of(theirs.rows)):
        if (
            one is None
            or other is None
            or one.what != other.what
            or (one.what == "step" and one.values != other.values)
        ):
            return _other_paths(ours, one, theirs, other)
        row = one.row
        has_varied = has_varied or row["id"] in ours.drew or any(one.kind == "clock" for one in row.get("effects", ()))
        # With the same start and the same answers, only the clock and chance can make a computed value differ.
        may_vary = one.what not in ("response", "reply") and (has_varied if is_same_start else row["id"] in ours.drew)
        found = (
            difference
            for key in one.values | other.values
            for difference in differences(
                key, one.values.get(key, ...), other.values.get(key, ...), incidentals, may_vary=may_vary
            )
        )
        if listed := list(islice(found, MOST_DIFFERENCES)):
            places = sides(ours.place(row), theirs.place(other.row))
            return {"what": "value" if one.what == "end" else one.what} | places | {"differences": listed}
    return None


def _other_paths(ours: Side, one: Moment | None, theirs: Side, other: Moment | None) -> Json:
    """The runs do different things next."""

    def next_of(side: Side, moment: Moment | None) -> Json | None:
        if moment is None:
            return None
        does = {"step": "begins", "request": "makes a request", "message": "logs a message"}
        ending = "ends" if moment.row["status"].startswith("success") else f"has the status {moment.row['status']}"
        return side.place(moment.row) | {"does": does.get(moment.what, ending), "error": moment.row["error"]}

    return {"what": "path", "run": next_of(ours, one), "other": next_of(theirs, other), "differences": []}
