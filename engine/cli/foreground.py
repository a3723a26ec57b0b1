"""Runs an execution in the foreground: shows it, stops it on Ctrl-C, asks its questions and reports how it ended."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from engine import Execution, InputError, Run, Store
from engine.api.results import streamed, streamed_result
from engine.api.values import Typed
from engine.cli.display.output import (
    FAILED,
    INTERRUPTED,
    WAITING,
    at_items,
    complain,
    harmless,
    keep_stdout_for_results,
    local_time,
    notice,
    path_from_here,
    print_json,
    print_result,
)
from engine.cli.display.watch import Watcher
from engine.cli.options import parse_value

_EXIT_CODES = {"success": 0, "error": FAILED, "cancelled": FAILED, "waiting": WAITING}
_QUESTIONS = ("approval", "in_doubt")
_LISTED_WAITS = 20
# Long enough for most requests to end, which spares a question about a write in doubt.
_GRACE_SECONDS = 2


class Foreground:
    """With `outlives_run`, as in a chat, the process goes on after Ctrl-C even if a step is stuck."""

    def __init__(
        self,
        store: Store,
        *,
        as_json: bool,
        watcher: Watcher | None = None,
        outlives_run: bool = False,
        output: str | None = None,
    ) -> None:
        keep_stdout_for_results()
        self._outlives_run = outlives_run
        self._store = store
        self._as_json = as_json
        self._output = output
        self.observer = watcher or _watcher()

    def follow(self, execution: Execution) -> int:
        """Gives the exit code."""
        return self.report(self.finish(execution), execution.folder)

    def finish(self, execution: Execution) -> Run:
        """Run until it ends, or waits for an answer that nobody gives here."""
        run = self._wait_for(execution)
        while run.status == "waiting" and not self._as_json and sys.stdin.isatty() and sys.stderr.isatty():
            answered = self._ask(run, execution.secrets)
            if answered is None:
                break
            run = self._wait_for(answered)
        return run

    def _wait_for(self, execution: Execution) -> Run:
        ended: list[Run | BaseException] = []
        done = threading.Event()

        def work() -> None:
            try:
                ended.append(execution.run())
            except BaseException as raised:
                ended.append(raised)
            done.set()

        # Python handles signals on the main thread, which therefore does none of the work.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with self.observer:
            try:
                threading.Thread(target=work, daemon=True).start()
                done.wait()
            except KeyboardInterrupt:
                execution.interrupt()
                with suppress(KeyboardInterrupt):
                    done.wait(_GRACE_SECONDS)
        if not ended and self._outlives_run:
            # The run's thread stops at the next checkpoint, unless the command ends first.
            click.get_current_context().call_on_close(execution.abandon)
            return Run(execution.id, "interrupted")
        if not ended:
            # A step is stuck in I/O. Ending the process is safe: the journal knows what had begun.
            execution.abandon()
            self.report(Run(execution.id, "interrupted"), execution.folder)
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        if isinstance(ended[0], BaseException):
            raise ended[0]
        return ended[0]

    def _ask(self, run: Run, secrets: Mapping[str, str]) -> Execution | None:
        question = next((one for one in run.waiting if one["kind"] in _QUESTIONS), None)
        if question is None:
            return None
        answers = {"yes": "approved", "no": "rejected"}
        if question["kind"] == "in_doubt":
            answers["done"] = "already_done"
        choices = [*answers, "later"]
        notice(click.style(harmless(question["question"]), bold=True))
        choice = None
        try:
            while choice is None:
                typed = click.prompt(" / ".join(choices), "later", err=True).strip().lower()
                choice = next((word for word in choices if typed and word.startswith(typed)), None)
            reason = click.prompt("Reason", "", show_default=False, err=True) if choice == "no" else None
            value = _ask_for_value(question) if choice == "done" else ...
            inputs = _ask_for_inputs(question) if choice == "yes" else None
        except click.Abort:
            notice("")
            return None
        if choice == "later":
            return None
        given: dict[str, Any] = {"reason": reason, "inputs": inputs, "value": value, "secrets": secrets}
        try:
            return self._store.reopen(
                run.id, answer=answers[choice], question=question["id"], observer=self.observer, **given
            )
        except InputError as error:
            complain(str(error))
            return self._ask(run, secrets)

    def report(self, run: Run, folder: Path | None) -> int:
        error = run.error
        for operation, message in self.observer.take_failures():
            if not error or message not in error["message"]:
                complain(f'the operation "{operation}" failed: {message}', severity="warning")
        if error:
            file = path_from_here(folder, error["file"]) if folder and error["file"] else error["file"]
            complain(error["message"], f"{file}:{error['line']}" if file else "")
        _explain(run)
        if self._output and run.status == "success":
            from engine.cli.result_file import write_result

            write_result(streamed_result(run), self._output, run.id)
        if self._as_json:
            print_json(streamed(run))
        elif run.status == "success" and not self._output:
            print_result(streamed_result(run))
        return _EXIT_CODES.get(run.status, INTERRUPTED)


def _ask_for_value(question: Mapping[str, Any]) -> object:
    def read(text: str) -> object:
        return parse_value(text) if text or question.get("needs_value") else ...

    optional = "" if question.get("needs_value") else " (optional)"
    return click.prompt(f"What it returned, as JSON{optional}", "", show_default=False, value_proc=read, err=True)


def _ask_for_inputs(question: Mapping[str, Any]) -> Typed:
    texts = Typed()
    for one in question.get("inputs", ()):
        choices = " / ".join(map(str, one["schema"].get("enum", ())))
        notes = ", ".join(filter(None, [choices, "" if one["required"] else "Enter leaves it as it is"]))
        label = harmless(one["name"] + (f" ({notes})" if notes else ""))
        if text := click.prompt(label, None if one["required"] else "", show_default=False, err=True):
            texts[one["name"]] = text
    return texts


def report_woken(runs: Sequence[Run], *, as_json: bool) -> int:
    """For the runs that `emit` or `resume --due` has continued. How they went is not the command's own failure."""
    for run in runs:
        if run.error:
            complain(f"the run {run.id}: {run.error['message']}", severity="warning")
    if as_json:
        print_json({"runs": [{"run": run.id, "status": run.status} for run in runs]})
    elif runs:
        print_result("\n".join(f"{run.id}  {run.status}" for run in runs))
    return 0


def _watcher() -> Watcher:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        return Watcher()
    from engine.cli.display.live import LiveTree

    return LiveTree()


def _store_option() -> str:
    """This command's `--store`, to repeat in advice. Else advice about a copy of a store would act on the original."""
    from shlex import quote

    context = click.get_current_context(silent=True)
    store = context and context.params.get("store")
    # A URL may hold a password.
    return f" --store {'URL' if '://' in store else harmless(quote(store))}" if store else ""


def _emit_command(wait: Mapping[str, Any]) -> str:
    from shlex import join

    words = ["studiolo", "emit", click.get_current_context().params.get("path") or "PROJECT", wait["event"]]
    for option, name in (("--key", "key"), ("--env", "environment")):
        words += [option, wait[name]] if name in wait else []
    return harmless(join(words)) + _store_option()


def _explain(run: Run) -> None:
    store = "" if run.status == "success" else _store_option()
    named = run.id + store
    if run.status == "error" and run.error:
        place = f'"{harmless(str(run.error["operation"]))}"{at_items(run.error)}'
        notice(f"The run failed in {place}. For its log: studiolo logs {named}")
    elif run.status == "interrupted":
        notice(f"The run was interrupted. To continue it: studiolo resume {named}")
    elif run.status == "cancelled":
        notice(f"The run {run.id} was cancelled.")
    elif run.status == "running":
        notice(f"The run goes on. To follow it: studiolo logs {named} --follow")
    elif run.status == "waiting":
        for wait in run.waiting[:_LISTED_WAITS]:
            _explain_wait(wait, f"{run.id} {wait['id']}{store}" if len(run.waiting) > 1 else named)
        if len(run.waiting) > _LISTED_WAITS:
            notice(
                f"For the {len(run.waiting) - _LISTED_WAITS:,} other things that it waits for: studiolo logs {named}"
            )
        if any(wait["kind"] not in _QUESTIONS for wait in run.waiting):
            notice(
                f"`studiolo serve` or a worker continues it when it is due. Without one: studiolo resume --due{store}"
            )


def _explain_wait(wait: Mapping[str, Any], which: str) -> None:
    words = harmless(wait["question"])
    if wait["kind"] not in _QUESTIONS:
        until = f", {'at the latest ' if wait['expires'] else ''}until {local_time(wait['due'])}" if wait["due"] else ""
        notice(f"The run is waiting for {words[:1].lower()}{words[1:]}{until}.")
        if "event" in wait:
            notice(f"  To send it:          {_emit_command(wait)}")
        return
    notice(f"The run is waiting: {words}")
    if wait["kind"] == "in_doubt":
        value = "--value JSON" if wait.get("needs_value") else "[--value JSON]"
        notice(f"  If it has happened:  studiolo approve {which} --already-done {value}")
    forms = ((" --with {}=VALUE" if one["required"] else " [--with {}=VALUE]", one) for one in wait.get("inputs", ()))
    values = harmless("".join(form.format(one["name"]) for form, one in forms))
    notice(f"  To say yes:          studiolo approve {which}{values}\n  To say no:           studiolo reject {which}")
