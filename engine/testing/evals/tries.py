"""One try of a case: runs it, and holds what came of it against what the case expects."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import reduce
from time import perf_counter
from typing import Any, NamedTuple

import regex

from engine.api.simulation import Setting, Trace, simulate
from engine.data.prices import added_up, with_cost
from engine.data.stored import shown
from engine.data.values import Value, as_text, to_json
from engine.errors import ProjectError, suggest
from engine.project.model.names import tool_name
from engine.project.source.yaml_nodes import plain
from engine.testing.answer_sheet import Finding
from engine.testing.differences import differences
from engine.testing.evals.judging import JUDGE
from engine.testing.evals.reading import Trial
from engine.testing.evals.shapes import ToolCall
from engine.testing.evals.world import EvalSheet
from engine.testing.shapes import DEFAULT_NOW

NO_USAGE = {"input_tokens": 0, "output_tokens": 0, "cost": 0}
_SHOWN_CHARS = 300
_PATTERN_SECONDS = 5


class Try(NamedTuple):
    failures: list[Finding]
    usage: dict[str, Any]
    judge_usage: dict[str, Any]
    seconds: float


def attempt(trial: Trial) -> Try:
    """Raises ProjectError for an answer of the wrong shape."""
    case, began = trial.case, perf_counter()
    sheet = EvalSheet(case, case.now or DEFAULT_NOW)
    trace = simulate(case.setting.anew(os.urandom(16).hex()), sheet)
    seconds, usage, judge_usage = perf_counter() - began, _usage_of(trace), NO_USAGE
    if isinstance(sheet.stopped_by, ProjectError):
        raise sheet.stopped_by
    if sheet.stopped_by or trace.run.status != "success":
        failure = sheet.stopped_by or Finding(trial.place(), f"the run {_ending(trace)}", [])
        return Try([failure], usage, judge_usage, seconds)
    answer = as_text(shown(trace.run.result, case.setting.definition.limits.value_size))
    failures = [*_wrong_tools(trial, trace, sheet), *_wrong_texts(trial, answer), *_too_dear(trial, usage["cost"])]
    # A try that has failed anyway is not worth another model call.
    if trial.expect.judge and not failures:
        failures, judge_usage = _judged(trial, answer)
    return Try(failures, usage, judge_usage, seconds)


def _ending(trace: Trace) -> str:
    run = trace.run
    if run.error:
        return f"failed: {run.error['message']}"
    return f"waits: {run.waiting[0]['question']}" if run.waiting else f"is {run.status}"


def _usage_of(trace: Trace) -> dict[str, Any]:
    rounds = (with_cost(row, at) for row, at in trace.sections if "totals" in row)
    return reduce(added_up, rounds, NO_USAGE)


def calls_in(trace: Trace) -> list[tuple[str, Value]]:
    """Each tool's name and arguments. In a loop that is built by hand, the tools are the called operations."""
    if any(row.get("role") == "model" for row, _ in trace.sections):
        return [(row["tool"], row["arguments"]) for row, _ in trace.sections if row.get("role") == "tool"]
    return [(tool_name(name), inputs) for name, inputs in trace.calls[1:]]


def _wrong_tools(trial: Trial, trace: Trace, sheet: EvalSheet) -> Iterator[Finding]:
    setting, calls = trial.case.setting, calls_in(trace)

    def is_call(wanted: ToolCall, call: tuple[str, Value]) -> bool:
        is_named = call[0] in (wanted.name, tool_name(wanted.name))
        return is_named and not differences(plain(wanted.with_), call[1], "", setting.secrets, partly=True)

    made, remaining = [f"called: {name} {_cut(to_json(shown(given)))}" for name, given in calls], iter(calls)
    for index, wanted in enumerate(trial.expect.tools):
        if not any(is_call(wanted, call) for call in remaining):
            how = f" with {to_json(plain(wanted.with_))}" * bool(wanted.with_)
            order = f" after {trial.expect.tools[index - 1].name}" if index else ""
            yield Finding(trial.place("expect", "tools", index), f"{wanted.name} was not called{how}{order}", made)
            break
    known = sheet.offered | set(map(tool_name, setting.definition.operations))
    for index, unwanted in enumerate(trial.expect.not_tools):
        position = trial.place("expect", "not_tools", index)
        if any(is_call(unwanted, call) for call in calls):
            yield Finding(position, f"{unwanted.name} was called", made)
        elif known.isdisjoint((unwanted.name, tool_name(unwanted.name))):
            # A slip of the pen would pass for ever.
            yield Finding(position, f'there is no tool "{unwanted.name}"{suggest(unwanted.name, known)}', [])


def _wrong_texts(trial: Trial, answer: str) -> Iterator[Finding]:
    expect, folded, details = trial.expect, answer.casefold(), [f"answer: {_cut(to_json(answer))}"]
    for key, texts, is_wanted in (("contains", expect.contains, True), ("not_contains", expect.not_contains, False)):
        for index, text in enumerate(texts):
            if (text.casefold() in folded) != is_wanted:
                message = f"the answer {'lacks' if is_wanted else 'has'} {to_json(text)}"
                yield Finding(trial.place("expect", key, index), message, details)
    for index, pattern in enumerate(expect.matches):
        try:
            fault = "" if regex.search(pattern, answer, timeout=_PATTERN_SECONDS) else "does not match"
        except TimeoutError:
            fault = f"takes more than {_PATTERN_SECONDS} s to match with"
        if fault:
            yield Finding(trial.place("expect", "matches", index), f"the answer {fault} {pattern}", details)


def _too_dear(trial: Trial, cost: float | None) -> Iterator[Finding]:
    most, position = trial.expect.max_cost, trial.place("expect", "max_cost")
    if most is not None and cost is None:
        yield Finding(position, 'the cost is not known; give the model\'s connection "prices"', [])
    elif most is not None and cost is not None and cost > most:
        yield Finding(position, f"it cost more than ${most:g}", [f"cost: ${cost:.4g}"])


def _judged(trial: Trial, answer: str) -> tuple[list[Finding], dict[str, Any]]:
    assert trial.judge
    own = trial.case.setting
    judged = {"inputs": own.secrets.mask(shown(own.start.inputs)), "answer": answer, "criterion": trial.expect.judge}
    setting = Setting.planned(trial.judge, JUDGE, {"judged": judged}, globals={}, seed="", run_id=own.run_id)
    case = trial.case._replace(setting=setting, answers={}, time_limits={})
    trace, position = simulate(setting, EvalSheet(case, DEFAULT_NOW)), trial.place("expect", "judge")
    if trace.run.status != "success":
        return [Finding(position, f"the judge {_ending(trace)}", [])], _usage_of(trace)
    details = [f"judge: {_cut(trace.run.result['reason'])}", f"answer: {_cut(to_json(answer))}"]
    failure = Finding(position, "the judge says that this does not hold (model-labelled)", details)
    return [] if trace.run.result["passed"] else [failure], _usage_of(trace)


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"
