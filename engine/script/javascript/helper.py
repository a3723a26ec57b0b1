"""The helper process: runs one script after another, each in a fresh QuickJS context.

It is started as a file without `site`, and imports only built-in modules, because a cold run waits for it.
Its main thread only waits for the parent to end, so even a script that never returns cannot keep it alive.
"""

from __future__ import annotations

import _thread
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

TICK_SECONDS = 0.1
THREAD_STACK_BYTES = 32 * 1024 * 1024
SCRIPT_STACK_BYTES = 8 * 1024 * 1024


class Parent:
    """Messages are UTF-8 text after an eight-byte length."""

    def __init__(self) -> None:
        self._input = open(0, "rb")  # noqa: SIM115
        self._output = open(1, "wb")  # noqa: SIM115
        self._writing = _thread.RLock()
        self.script_started: float | None = None

    def receive(self) -> str:
        header = self._input.read(8)
        if not header:
            os._exit(0)
        return self._input.read(int.from_bytes(header)).decode()

    def send(self, message: str) -> None:
        data = message.encode()
        with self._writing:
            self._output.write(len(data).to_bytes(8) + data)
            self._output.flush()

    def ask(self, message: str) -> str:
        self.send(message)
        return self.receive()

    def keep_ticking(self) -> None:
        """Report the CPU time of the running script, so that the parent can decide to stop it."""
        while True:
            time.sleep(TICK_SECONDS)
            with self._writing:
                if (started := self.script_started) is not None:
                    self.send(f'["tick",{time.process_time() - started}]')


def run_next_script(parent: Parent, start: Callable[[Any], Any]) -> None:
    import _quickjs

    # The context is made before the request arrives, while nobody waits.
    context = _quickjs.Context()
    context.set_max_stack_size(SCRIPT_STACK_BYTES)
    context.add_callable("__ask", parent.ask)
    control = start(context)
    memory_bytes, has_promises, setup, program = parent.receive().split("\n", 3)
    rejections = None
    if has_promises == "1":
        try:
            from rejections import Rejections  # type: ignore[import-not-found]

            rejections = Rejections(context)
        except (ImportError, AttributeError, OSError):
            parent.send('["untracked"]')
            return
    parent.script_started = time.process_time()
    try:
        control("begin", setup)
        context.set_memory_limit(int(memory_bytes))
        context.eval(program)
        while context.execute_pending_job():
            pass
        if rejections:
            rejections.report_first()
        outcome = control("end")
    except _quickjs.JSException:
        # The program catches what the script throws, so this is the catching itself running out of room.
        outcome = '["exhausted"]'
    if rejections:
        rejections.close()
    parent.script_started = None
    parent.send(outcome)


def serve(parent: Parent, prelude: str) -> None:
    def from_text(context: Any) -> Any:
        return context.eval(prelude)

    try:
        # A cold run's first script should not have to wait for the import.
        run_next_script(parent, from_text)
        try:
            from bytecode import compiled  # type: ignore[import-not-found]

            start = compiled(prelude)
        except (ImportError, AttributeError, OSError):
            start = from_text
        while True:
            run_next_script(parent, start)
    finally:
        os._exit(1)


def main(parent_pid: str, *import_folders: str) -> None:
    sys.path += import_folders
    parent = Parent()
    _thread.stack_size(THREAD_STACK_BYTES)
    _thread.start_new_thread(serve, (parent, parent.receive()))
    _thread.start_new_thread(parent.keep_ticking, ())
    # A cold run's first script should not have to wait for this import.
    time.sleep(TICK_SECONDS)
    from orphans import wait_until_orphaned  # type: ignore[import-not-found]

    wait_until_orphaned(int(parent_pid))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
