"""Compares a finished run with the `expect` of its test."""

from __future__ import annotations

from collections.abc import Iterator

from engine.api.simulation import KnownSecrets, Trace
from engine.data.stored import Records
from engine.data.values import Value, as_text, to_json
from engine.errors import suggest
from engine.testing.answer_sheet import AnswerSheet, Finding
from engine.testing.cases import Case
from engine.testing.differences import ABSENT, changed_lines, differences

_MOST_MESSAGES = 30


def unmet(case: Case, trace: Trace, sheet: AnswerSheet) -> list[Finding]:
    """A wrong status is the only finding, because the others would follow from it."""
    if finding := _wrong_status(case, trace, sheet):
        return [finding]
    return [*_wrong_values(case, trace), *_wrong_texts(case, trace), *_wrong_calls(case, trace), *sheet.unused()]


def _wrong_status(case: Case, trace: Trace, sheet: AnswerSheet) -> Finding | None:
    expect, run = case.expect, trace.run
    wanted = expect.status or ("error" if expect.error else "waiting" if expect.waiting else "success")
    if run.status == wanted:
        return None
    details = []
    if error := run.error:
        place = f"{error['file']}:{error['line']}: " if error["file"] else ""
        details = f"{place}{error['message']}".splitlines()
    elif run.status == "waiting" and sheet.open_waits:
        details = [f"It {'waits for' if one['kind'] == 'event' else 'asks'}: {one['question']}" for one in run.waiting]
        details += ["Add an answer to the test:", *sheet.to_paste(sheet.open_waits[0])]
    return Finding(case.place("expect", "status"), f"the run's status is {run.status}, not {wanted}", details)


def _compare(case: Case, expected: Value, actual: Value, name: str) -> list[str]:
    """`actual` has its secrets masked, so `expected` gets the same treatment."""
    return differences(case.setting.secrets.mask(expected), actual, name, case.setting.secrets)


def _wrong_values(case: Case, trace: Trace) -> Iterator[Finding]:
    expect, run = case.expect, trace.run
    if "result" in expect.model_fields_set and (lines := _compare(case, expect.result, run.result, "result")):
        yield Finding(case.place("expect", "result"), "the result differs", lines)
    if "contains" in expect.model_fields_set:
        yield from _missing_parts(case, run.result)
    spellings = {name.lower(): name for name in run.globals} if expect.globals else {}
    for name, expected in expect.globals.items():
        position = case.place("expect", "globals", name)
        actual = run.globals.get(spellings.get(name.lower(), name))
        if (
            name.lower() == "error"
            and isinstance(expected, dict)
            and isinstance(actual, dict)
            and "kind" not in expected
        ):
            # A test may have been recorded before errors had a kind.
            actual = {key: member for key, member in actual.items() if key != "kind"}
        if name.lower() not in spellings and expected is not None:
            yield Finding(position, f'the global "{name}" is not set{suggest(name, run.globals)}', [])
        elif lines := _compare(case, expected, actual, name):
            yield Finding(position, f'the global "{name}" differs', lines)
    for key, expected in expect.state.items():
        if lines := _compare(case, expected, trace.state.get(key, None if expected is None else ABSENT), key):
            yield Finding(case.place("expect", "state", key), f'the state "{key}" differs', lines)


def _missing_parts(case: Case, result: Value) -> Iterator[Finding]:
    secrets, wanted = case.setting.secrets, case.expect.contains
    for index, part in enumerate(secrets.mask(wanted if isinstance(wanted, list) else [wanted])):
        if not any(_is_part(part, one, secrets) for one in _with_members(result)):
            lines = differences(part, result, "result", secrets, partly=True)
            yield Finding(case.place("expect", "contains", index), "the result does not contain this", lines)


def _is_part(part: Value, value: Value, secrets: KnownSecrets) -> bool:
    if isinstance(value, str) and isinstance(part, str | int | float):
        return getattr(part, "written", as_text(part)) in value
    return not differences(part, value, "", secrets, partly=True)


def _with_members(value: Value) -> Iterator[Value]:
    """The value, and all that it holds at any depth."""
    yield value
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list | Records) else ():
        yield from _with_members(member)


def _wrong_texts(case: Case, trace: Trace) -> Iterator[Finding]:
    expect, run, mask = case.expect, trace.run, case.setting.secrets.mask_text
    error, wanted = run.error["message"] if run.error else "", mask(as_text(expect.error))
    if wanted not in error:
        lines = [f"- {to_json(wanted)}", f"+ {to_json(error)}"]
        yield Finding(case.place("expect", "error"), "the error does not contain the expected text", lines)
    remaining = iter(trace.messages)
    for index, text in enumerate(expect.messages):
        if not any(mask(text) in message for message in remaining):
            later = "later " if any(text in message for message in trace.messages) else ""
            logged = [f"+ {to_json(message[:200])}" for message in trace.messages[-_MOST_MESSAGES:]]
            yield Finding(case.place("expect", "messages", index), f"no {later}message has {to_json(text)}", logged)
            break
    questions = [question["question"] for question in run.waiting]
    if expect.waiting is not None and (
        len(questions) != len(expect.waiting) or not all(map(str.__contains__, questions, expect.waiting))
    ):
        lines = [f"- {to_json(expect.waiting)}", f"+ {to_json(questions)}"]
        yield Finding(case.place("expect", "waiting"), "the open questions differ", lines)


def _wrong_calls(case: Case, trace: Trace) -> Iterator[Finding]:
    expected = case.expect.calls
    if expected is None:
        return
    wanted, names = [call.operation for call in expected], [name for name, _ in trace.calls]
    first = first_listed(wanted, names)
    if wanted != names[first:]:
        yield Finding(case.place("expect", "calls"), "the calls differ", changed_lines(wanted, names[first:]))
        return
    for index, (call, (name, inputs)) in enumerate(zip(expected, trace.calls[first:], strict=True)):
        by_lower = {key.lower(): value for key, value in inputs.items()}
        given = {key: by_lower.get(key.lower(), ABSENT) for key in call.inputs}
        if lines := _compare(case, call.inputs, given, "inputs"):
            yield Finding(case.place("expect", "calls", index), f'the inputs of "{name}" differ', lines)


def first_listed(wanted: list[str], names: list[str]) -> int:
    """Where in the run's calls those of `expect` begin. The test's own operation may head the list."""
    return 0 if wanted[:1] == names[:1] and (wanted == names or names[1:2] != names[:1]) else 1
