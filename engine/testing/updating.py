"""Writes what a run did into the expectations of its test, and leaves the rest of the file as it is."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from difflib import unified_diff
from pathlib import Path
from typing import Any

import yaml

from engine.api.simulation import Trace
from engine.data.values import Value, to_json
from engine.errors import Position, writing
from engine.testing.answer_sheet import AnswerSheet
from engine.testing.cases import Case
from engine.testing.expectations import first_listed, unmet
from engine.testing.tags import with_tags
from engine.testing.yaml_writer import write_yaml


def new_values(case: Case, trace: Trace, sheet: AnswerSheet) -> dict[Position, Any]:
    """What to write in place of each expected value that is wrong, by its position."""
    expect, run = case.expect, trace.run
    by_lower = {name.lower(): value for name, value in run.globals.items()}
    actual: dict[tuple[str, ...], Value] = {("globals", name): by_lower.get(name.lower()) for name in expect.globals}
    actual |= {("state", key): trace.state.get(key) for key in expect.state}
    wholes = {
        "result": run.result,
        "error": run.error and run.error["message"],
        "waiting": [question["question"] for question in run.waiting],
        "calls": _calls(case, trace),
    }
    actual |= {(key,): value for key, value in wholes.items() if key in expect.model_fields_set}
    wrong = {finding.position for finding in unmet(case, trace, sheet)}
    if any(case.place("expect", "calls", index) in wrong for index in range(len(expect.calls or ()))):
        wrong.add(case.place("expect", "calls"))
    values = {case.place("expect", *path): value for path, value in actual.items()}
    values = {position: value for position, value in values.items() if position in wrong} | sheet.changes
    return {position: with_tags(value, case.setting.secrets) for position, value in values.items()}


def _calls(case: Case, trace: Trace) -> list[Value]:
    """A call keeps the inputs that the test names for its operation."""
    expected, calls = case.expect.calls or [], []
    first = first_listed([call.operation for call in expected], [name for name, _ in trace.calls])
    for name, inputs in trace.calls[first:]:
        named = {key.lower() for call in expected if call.operation == name for key in call.inputs}
        kept = {key: value for key, value in inputs.items() if key.lower() in named}
        calls.append({"operation": name, "inputs": kept} if kept else name)
    return calls


def with_values_at(text: str, values: Mapping[Position, Any]) -> str:
    """The YAML with other values under some of its keys."""
    by_place = {(position.line - 1, position.column - 1): value for position, value in values.items()}
    pieces, done = [], 0
    for key, node, is_flow in _entries(yaml.compose(text, yaml.CSafeLoader), set()):
        # Our reader gives a value that starts on a later line the position of its key.
        start = node.start_mark if node.start_mark.line == key.start_mark.line else key.start_mark
        place = start.line, start.column
        if place in by_place and done <= key.start_mark.index <= node.start_mark.index:
            name, value = text[key.start_mark.index : key.end_mark.index], by_place[place]
            written = to_json(value) if is_flow else write_yaml({"key": value}).removeprefix("key:")
            first, line_end, rest = written.removesuffix("\n").partition("\n")
            indented = first.strip() + line_end + textwrap.indent(rest, " " * key.start_mark.column)
            pieces += [text[done : key.start_mark.index], f"{name}:{' ' * bool(first)}{indented}"]
            done = len(text[: _end_of(node)].rstrip())
            # A comment behind the old value would become a part of a block of text.
            if rest and text[done:].partition("\n")[0].strip():
                pieces.append("\n" + " " * (key.start_mark.column - 1))
    return "".join(pieces) + text[done:]


def _entries(node: yaml.Node | None, seen: set[int]) -> Iterator[tuple[yaml.Node, yaml.Node, bool]]:
    """Each key and value in the order of the file, and whether they stand inside `{ }`. An alias is not followed."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield key, value, bool(node.flow_style)
            yield from _entries(value, seen)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _entries(item, seen)


def _end_of(node: yaml.Node) -> int:
    """A block's own end mark lies behind the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end_of(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)


def rewrite(path: Path, old: str, new: str) -> list[str]:
    """Gives the lines of a diff. The file keeps its kind of line ends."""
    with writing(path):
        path.write_text(new, "utf-8", newline="\r\n" if b"\r\n" in path.read_bytes() else "\n")
    # The first three lines of a diff name files and line numbers.
    lines = list(unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm=""))[3:]
    return ["…" if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines]
