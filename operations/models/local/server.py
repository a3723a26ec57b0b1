"""The server process. It reads its settings on stdin, reports on stdout, and lives until SIGTERM.

A process of its own keeps llama.cpp's output, signal handlers and crashes away from the engine.
"""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from engine import StepError, wait_until_orphaned

_CLEAN_UP_SECONDS = 2
_LOG_ERRORS_ONLY = 1


def serve(settings: dict[str, Any]) -> Any:
    import xllamacpp

    parameters = xllamacpp.CommonParams()
    parameters.model.path = settings["model_file"]
    parameters.model_alias = {Path(settings["model_file"]).stem}
    parameters.hostnames = ["127.0.0.1"]
    parameters.port = 0
    parameters.api_keys = [settings["api_key"]]
    parameters.ui = False
    # A model this small is steadiest without sampling. A request can still ask for a temperature.
    parameters.sampling.temp = 0
    parameters.endpoint_slots = False
    parameters.verbosity = _LOG_ERRORS_ONLY
    parameters.n_ctx = settings["context_tokens"]
    # Earlier prompts are kept in memory, by default up to 8 GiB of them.
    parameters.cache_ram_mib = 256
    parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = settings["threads"]
    return xllamacpp.Server(parameters)


def end_with_parent(parent_pid: int) -> None:
    wait_until_orphaned(parent_pid)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_CLEAN_UP_SECONDS)
    os._exit(0)


def _leave_ctrl_c_to_parent() -> None:
    """The parent may carry on after Ctrl-C, and still need its model. SIGTERM ends this process at once."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def main() -> None:
    reports = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def report(*message: object) -> None:
        print(json.dumps(message), file=reports, flush=True)

    settings = json.loads(sys.stdin.readline())
    model_file = Path(settings["model_file"])
    threading.Thread(target=end_with_parent, args=[settings["parent_pid"]], daemon=True).start()
    try:
        if settings["download"] and not os.path.exists(model_file):  # noqa: PTH110 - this one never raises
            from operations.models.local.download import fetch_default_model

            # As a KeyboardInterrupt, the signal lets half a download be removed.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            fetch_default_model(model_file, report)
        _leave_ctrl_c_to_parent()
    except StepError as error:
        return report("failed", error.message)
    except KeyboardInterrupt:
        return report("failed", "starting the embedded model was interrupted")
    server = serve(settings)
    # llama.cpp has installed handlers of its own.
    _leave_ctrl_c_to_parent()
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    report("ready", server.listening_address)
    threading.Event().wait()
    return None


if __name__ == "__main__":
    main()
