"""The log of a command that runs until it is stopped."""

import logging
import os
import queue
import sys
import threading
import time
from contextlib import suppress

from engine.cli.display.output import harmless

_UNWRITTEN_LINES = 1000


class ServiceLog(logging.Handler):
    """Writes to stderr from a thread of its own. If nobody reads it, lines are lost and runs go on.

    It shows all that the logger `own` says, and the warnings of the `others`.
    """

    def __init__(self, own: str, *others: str) -> None:
        super().__init__()
        self._loggers = [logging.getLogger(name) for name in (own, *others)]
        self._lines: queue.Queue[str] = queue.Queue(_UNWRITTEN_LINES)

    def __enter__(self) -> None:
        threading.Thread(target=self._write, daemon=True).start()
        self._loggers[0].setLevel(logging.INFO)
        for logger in self._loggers:
            logger.addHandler(self)
            logger.propagate = False

    def __exit__(self, *exception: object) -> None:
        with self._lines.all_tasks_done:
            self._lines.all_tasks_done.wait_for(lambda: not self._lines.unfinished_tasks, timeout=1)

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        with suppress(queue.Full):
            self._lines.put_nowait(f"{time.strftime('%H:%M:%S')}  {level}{harmless(self.format(record))}\n")

    def _write(self) -> None:
        while True:
            line = self._lines.get()
            # Not through sys.stderr, whose lock a blocked thread would hold when Python exits.
            with suppress(OSError):
                os.write(sys.stderr.fileno(), line.encode(errors="backslashreplace"))
            self._lines.task_done()
