"""Finds a project's evaluations, and runs their tries side by side."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce

from engine.data.prices import added_up
from engine.data.values import Json
from engine.project.loader import load_definition
from engine.project.source.files import ProjectFiles, chosen_environment
from engine.testing.evals.reading import FOLDER, Evaluation, Trial, read_evaluation
from engine.testing.evals.tries import NO_USAGE, Try, attempt
from engine.testing.runner import find_files, read_each

DEFAULT_WORKERS = 4


def run_evals(
    path: str | os.PathLike[str],
    names: Iterable[str] = (),
    *,
    values: Mapping[str, str] | None = None,
    variants: Sequence[Mapping[str, str]] = (),
    workers: int = DEFAULT_WORKERS,
    progress: Callable[[int, int], None] | None = None,
    environment: str | None = None,
) -> Json:
    """The shape of `evals --json`. `values` and each of the `variants` are texts, as after `--set`.

    A failed try is returned, not raised. An invalid project or a malformed file raises ProjectError.
    """
    definition = load_definition(ProjectFiles.find(path, chosen_environment(environment)))
    files = find_files(definition.files.folder / FOLDER, list(names), "evaluation", "evals")
    planned: list[tuple[str, Evaluation]] = []
    for variant in variants or [{}]:
        label = " ".join(f"{name}={text}" for name, text in variant.items())
        read = partial(read_evaluation, texts={**(values or {}), **variant})
        planned += [(label, evaluation) for _, evaluation in read_each(definition, files, read)]
    trials = [trial for _, one in planned for trial in one.trials for _ in range(one.repeats)]
    threads, tries = ThreadPoolExecutor(workers), dict[int, list[Try]]()
    try:
        for done, (trial, outcome) in enumerate(zip(trials, threads.map(attempt, trials), strict=True), 1):
            tries.setdefault(id(trial), []).append(outcome)
            if progress:
                progress(done, len(trials))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    cases, summaries = [], []
    for label, evaluation in planned:
        about = {"file": evaluation.file} | ({"variant": label} if label else {})
        cases += (own := [_described(trial, tries[id(trial)]) | about for trial in evaluation.trials])
        rate = _pass_rate(own)
        summaries.append(
            about | {"pass_rate": rate, "needed": evaluation.pass_rate, "ok": rate >= evaluation.pass_rate}
        )
    return {
        "pass_rate": _pass_rate(cases),
        "ok": all(one["ok"] for one in summaries),
        "files": summaries,
        "cases": cases,
    }


def _pass_rate(cases: list[Json]) -> float:
    return float(sum(case["passed"] for case in cases) / sum(case["tries"] for case in cases))


def _described(trial: Trial, tries: list[Try]) -> Json:
    failures = [
        {"try": number, **position._asdict(), "message": message, "details": details}
        for number, one in enumerate(tries, 1)
        for position, message, details in one.failures
    ]
    described = {"name": trial.name, "tries": len(tries), "passed": sum(not one.failures for one in tries)}
    described |= {"failures": failures, "duration_ms": round(sum(one.seconds for one in tries) * 1000, 1)}
    described |= reduce(added_up, (one.usage for one in tries), NO_USAGE)
    if trial.expect.judge:
        described["judge"] = {"verdicts": "model-labelled"} | reduce(
            added_up, (one.judge_usage for one in tries), NO_USAGE
        )
    return described
