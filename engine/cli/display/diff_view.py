"""Where two runs part, as text. Words that only the first has stand in [-these-], and the second's in {+these+}."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

import click

from engine.cli.display.output import coloured, dim, harmless, item_name, shortened, styled
from engine.data.values import Json, Value, to_json

_CONTEXT_CHARS = 50
_CHANGED_CHARS = 400
_MOST_CHANGES = 10
# Comparing words takes time with the square of their number. Longer stretches are shown as one change.
_MOST_WORDS = 3000
_SHOWN_IGNORED = 3
_FILE_COLOURS = {"-": "red", "+": "green", "@": "cyan"}
_TITLES = {
    "request": "They part at a request",
    "response": "They part at a response",
    "reply": "They part at a model's reply",
    "message": "They part at a message",
    "value": "They part at a value",
    "path": "They part by going different ways",
}


def diff_lines(diff: Json) -> Iterator[str]:
    """`diff` comes from `Store.diff`."""
    if diff["equal"]:
        yield f"The runs {diff['run']} and {diff['other']} are equal: inputs, variables, files, requests and values."
    else:
        yield f"{_removed(diff['run'])}  {coloured(diff['status']['run'])}"
        yield f"{_added(diff['other'])}  {coloured(diff['status']['other'])}"
        for title in ("inputs", "variables"):
            yield from ("", click.style(title.capitalize(), bold=True)) if diff[title] else ()
            for one in diff[title]:
                yield from _difference(one["name"], one)
        for file in diff["files"]:
            yield ""
            yield from (styled(line, _FILE_COLOURS.get(line[:1])) for line in harmless(file["diff"]).split("\n"))
        yield ""
        yield from _step(diff) if diff["step"] else ["Their steps have the same requests and values."]
    if ignored := diff["ignored"]:
        pairs = ", ".join(f"{one['run']} / {one['other']}" for one in ignored[:_SHOWN_IGNORED])
        more = ", and more" if len(ignored) > _SHOWN_IGNORED else ""
        yield dim(harmless(f"\nNot counted, as ids, times or random values: {pairs}{more}"))
    if reason := diff.get("cut_because"):
        yield click.style("\nOnly the starts of some values were compared, because ", fg="yellow") + harmless(reason)


def _step(diff: Json) -> Iterator[str]:
    step = diff["step"]
    yield click.style(_TITLES[step["what"]], bold=True)
    for side, marked in (("run", _removed), ("other", _added)):
        yield f"  {marked(diff[side])}  {harmless(_place(step[side])) if step[side] else 'goes no further'}"
    for one in step["differences"]:
        yield from _difference(one["path"], one)


def _place(place: Json) -> str:
    parts = [place["operation"], *([place["name"]] if place["name"] != place["operation"] else [])]
    parts = [" > ".join(parts), f"row {place['row']}"]
    parts += [f"{place['file']}:{place['line']}"] if place["file"] else []
    parts += [item_name(place["item"])] if place["item"] else []
    parts += [place["does"]] if "does" in place else []
    error = f": {shortened(place['error'], _CHANGED_CHARS)}" if place.get("error") and "status" in parts[-1] else ""
    return "  ".join(parts) + error


def _difference(name: str, sides: Json) -> Iterator[str]:
    ours, theirs = sides.get("run", ...), sides.get("other", ...)
    label = f"  {harmless(name)}: "
    if type(ours) is type(theirs) and isinstance(ours, str | list | dict):
        texts = [one if isinstance(one, str) else to_json(one) for one in (ours, theirs)]
        if max(map(len, texts)) > _CONTEXT_CHARS:
            yield label.rstrip()
            yield from ("    " + line for line in _changes(*texts))
            return
    yield f"{label}{_removed(_shown(ours))} {_added(_shown(theirs))}"


def _shown(value: Value) -> str:
    return "(none)" if value is ... else to_json(value)


def _changes(ours: str, theirs: str) -> Iterator[str]:
    """A line for each changed passage, with a few words on either side."""
    old, new = (re.findall(r"\w+|\s+|\W", text) for text in (ours, theirs))
    changes = _changed_ranges(old, new)
    for start, end, new_start, new_end in changes[:_MOST_CHANGES]:
        before, after = "".join(old[:start]), "".join(old[end : end + _CONTEXT_CHARS])
        place = dim(f"line {before.count(chr(10)) + 1}: ") if "\n" in ours else ""
        before = "…" + before[-_CONTEXT_CHARS:] if len(before) > _CONTEXT_CHARS else before
        after = after[:_CONTEXT_CHARS] + "…" if len(after) > _CONTEXT_CHARS else after
        removed, added = "".join(old[start:end]), "".join(new[new_start:new_end])
        change = (removed and _removed(removed)) + (added and _added(added))
        yield place + _one_line(before) + change + _one_line(after)
    if len(changes) > _MOST_CHANGES:
        yield dim(f"and {len(changes) - _MOST_CHANGES:,} more changes; --json has both values whole")


def _changed_ranges(old: list[str], new: list[str]) -> list[list[int]]:
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[-1 - at] != new[-1 - at]), shorter - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > _MOST_WORDS:
        return [[head, head + len(old), head, head + len(new)]]
    ranges: list[list[int]] = []
    for tag, *bounds in SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes():
        start, end, new_start, new_end = (head + bound for bound in bounds)
        # Changes with hardly a word between them read better as one.
        if tag != "equal" and ranges and start - ranges[-1][1] <= 3:
            ranges[-1][1::2] = end, new_end
        elif tag != "equal":
            ranges.append([start, end, new_start, new_end])
    return ranges


def _one_line(text: str) -> str:
    return harmless(text.replace("\r", "\\r").replace("\n", "\\n"))


def _clipped(text: str) -> str:
    half = _CHANGED_CHARS // 2
    return _one_line(text if len(text) <= _CHANGED_CHARS else f"{text[:half]} … {text[-half:]}")


def _removed(text: str) -> str:
    return click.style(f"[-{_clipped(text)}-]", fg="red")


def _added(text: str) -> str:
    return click.style(f"{{+{_clipped(text)}+}}", fg="green")
