"""One line for each run that ends or stops."""

import logging
import time
import traceback
from concurrent.futures import Future

from engine import Execution, Run
from engine.errors import StudioloError

log = logging.getLogger(__name__)

_ERROR_CHARS = 160


def report_end(execution: Execution, future: Future[Run], *, with_failure: bool = True) -> None:
    """`with_failure` is false if the caller logs exceptions itself."""
    name, began = f"{execution.id}  {execution.operation}", time.monotonic()

    def report(ended: Future[Run]) -> None:
        if (failure := ended.exception()) is not None:
            if with_failure:
                log.error("%s: %s", name, explain(failure))
            return
        run = ended.result()
        # The message is masked already, so it may be cut.
        reason = " ".join(run.error["message"][: _ERROR_CHARS + 1].split()) if run.error else ""
        reason = reason if len(reason) <= _ERROR_CHARS else f"{reason[:_ERROR_CHARS]}…"
        log.info("%s", f"{name}  {run.status}  {time.monotonic() - began:.2f} s  {reason}".rstrip())

    future.add_done_callback(report)


def explain(failure: BaseException) -> str:
    if isinstance(failure, StudioloError):
        return str(failure)
    # The text of a bug may hold a secret. The run's log has it, masked.
    return f"internal error ({type(failure).__name__})\n{''.join(traceback.format_tb(failure.__traceback__))}"
