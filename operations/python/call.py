"""Calls a function on a side thread, and turns whatever comes of it into an outcome for the journal."""

from __future__ import annotations

import ctypes
import inspect
import os
import re
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path

from engine import ErrorKind, File, StepContext, StepError, StoreError, Value, to_value, whole
from operations.deadline import Worker
from operations.python.function import Function
from operations.python.modules import PREFIX, package_for
from operations.python.output import Output, printing_to

_MESSAGE_CHARS = 2000
# How long a function that is told to stop gets for its `finally` blocks, before the run goes on.
_GRACE_SECONDS = 0.2
_KINDS: list[tuple[type[Exception], ErrorKind]] = [
    (TimeoutError, "timeout"),
    (ConnectionError, "connection"),
    (ValueError, "data"),
    (ArithmeticError, "data"),
]


class Stop(BaseException):
    """Raised inside a function that the run no longer waits for."""


class _NotData(Exception):
    pass


def call(function: Function, arguments: dict[str, Value], step: StepContext, log: Callable[[str], None]) -> Value:
    path = Path(os.path.normpath(step.folder / function.file))
    package, seconds = package_for(step.folder, path), step.seconds_left()
    output = Output(package.name, step.globals.get("jitterbit.operation.instance_guid"), log)

    arguments = whole(arguments, deep=True)

    def as_file(given: object) -> File:
        if isinstance(given, Path) and (reason := step.refusal(given.absolute(), changes=False)):
            raise ValueError(f'cannot read the file "{given}": {reason}')
        return step.stored.file_from(given)

    def work() -> Value:
        with printing_to(output):
            returned = getattr(package.load(path), function.name)(**to_value(arguments))
            if inspect.isawaitable(returned):
                returned = _wait_for(returned, seconds + _GRACE_SECONDS / 2)
        try:
            return to_value(returned, as_file)
        except (ValueError, StepError) as error:
            raise _NotData(error) from None

    worker = Worker(work)
    try:
        in_time = worker.ends_in_time(step, repeatable=step.idempotent)
    finally:
        if worker.thread.is_alive():
            _stop(worker, output)
        printed = output.close()
    if not in_time:
        advice = "" if step.idempotent else ", so its outcome is unknown"
        return _failure(printed, f"{function} {step.waits.timed_out()}{advice}", outcome_unknown=True, kind="timeout")
    try:
        return {"printed": printed, "value": worker.result()}
    except _NotData as error:
        return _failure(printed, f"{function} returned something that cannot be kept: {error}")
    except StoreError:
        raise
    except BaseException as error:
        summary, trace = _describe(error, step)
        kind = next((kind for kinds, kind in _KINDS if isinstance(error, kinds)), None)
        return _failure([*printed, trace], f"{function} raised {summary}", kind=kind)


def _wait_for(awaitable: Awaitable[object], seconds: float) -> object:
    import asyncio

    return asyncio.run(asyncio.wait_for(awaitable, seconds))


def _stop(worker: Worker[Value], output: Output) -> None:
    """Python raises this between two instructions, so a blocking call ends first."""
    # Closed first, so that the exception cannot arrive in the middle of a write to the log.
    output.close()
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(worker.thread.ident or 0), ctypes.py_object(Stop))
    worker.thread.join(_GRACE_SECONDS)


def _failure(
    printed: list[str], message: str, *, outcome_unknown: bool = False, kind: ErrorKind | None = None
) -> Value:
    return {"printed": printed, "failure": {"message": message, "outcome_unknown": outcome_unknown, "kind": kind}}


def _describe(error: BaseException, step: StepContext) -> tuple[str, str]:
    """The type and message, and the traceback from the project's first line on."""

    def tidy(text: str) -> str:
        return re.sub(rf"{PREFIX}\d+\.?", "", step.output.mask(text).replace(f"{step.folder}{os.sep}", ""))

    report = traceback.TracebackException.from_exception(error)
    own = [frame for frame in report.stack if Path(frame.filename).is_relative_to(step.folder)]
    ours = (str(Path(__file__).parent), inspect.getfile(Worker), "<frozen importlib")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    message = step.cut(tidy(str(report)), _MESSAGE_CHARS)
    summary = type(error).__name__ + (f": {message}" if message else "")
    place = tidy(f" ({own[-1].filename}:{own[-1].lineno})") if own else ""
    return summary + place, tidy("".join(report.format())).rstrip()
