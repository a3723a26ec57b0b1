"""Starts the server process on first use, and ends it with this process."""

import atexit
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from engine import StepError, cache_folder, needs_extra

_EXTRA_MODULES = ("xllamacpp", "gguf", "huggingface_hub", "numpy")
_STOP_SECONDS = 5


@dataclass(frozen=True)
class LocalServer:
    base_url: str
    api_key: str = field(repr=False)


_running: dict[tuple[Path | None, int, int], tuple[LocalServer, subprocess.Popen[bytes]]] = {}
_starting = threading.Lock()


def start(model_file: Path | None = None, *, threads: int = 1, context_tokens: int = 4096) -> LocalServer:
    """The server for these settings. Calling again is cheap, and replaces a server that has died."""
    key = (model_file and model_file.absolute(), threads, context_tokens)
    if server := _find_running(key):
        return server
    with _starting:
        if not _find_running(key):
            _running[key] = _launch(*key)
        return _running[key][0]


def _find_running(key: tuple[Path | None, int, int]) -> LocalServer | None:
    server, process = _running.get(key, (None, None))
    return server if process and process.poll() is None else None


def _launch(model_file: Path | None, threads: int, context_tokens: int) -> tuple[LocalServer, subprocess.Popen[bytes]]:
    if not all(map(find_spec, _EXTRA_MODULES)):
        raise StepError(f"the embedded model {needs_extra('local')}", retryable=False)
    if model_file:
        _require_gguf(model_file)
    api_key = secrets.token_urlsafe(24)
    settings = {
        "model_file": str(model_file or _default_model_file()),
        "download": model_file is None,
        "threads": threads,
        "context_tokens": context_tokens,
        "api_key": api_key,
        "parent_pid": os.getpid(),
    }
    with tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "operations.models.local.server"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
        )
        try:
            address = _await_address(process, settings)
            if address is None:
                raise StepError(_explain_exit(process.wait(), stderr, settings), retryable=False)
        except BaseException:
            _stop(process)
            raise
    atexit.register(_stop, process)
    return LocalServer(f"{address}/v1", api_key), process


def _default_model_file() -> Path:
    return cache_folder() / "models" / "granite-4.0-350m-q8_0.gguf"


def _require_gguf(model_file: Path) -> None:
    try:
        with model_file.open("rb") as file:
            if file.read(4) == b"GGUF":
                return
        cause = "it is not in the GGUF format"
    except OSError as error:
        cause = str(error.strerror)
    raise StepError(
        f"cannot use the model file {model_file}: {cause}. "
        "Point `model_file` at a GGUF file, or leave it out to use the default model",
        retryable=False,
    )


def _await_address(process: subprocess.Popen[bytes], settings: dict[str, object]) -> str | None:
    assert process.stdin and process.stdout
    # Through a pipe, because other users can read a command line.
    with suppress(BrokenPipeError):
        process.stdin.write(json.dumps(settings).encode() + b"\n")
    with ExitStack() as displays:
        update_bar = None
        for line in process.stdout:
            match json.loads(line):
                case ["ready", address]:
                    return str(address)
                case ["failed", message]:
                    raise StepError(message, retryable=False)
                case ["notice", text]:
                    print(text, file=sys.stderr, flush=True)
                case ["progress", activity, done, total]:
                    update_bar = update_bar or _start_bar(activity, displays)
                    update_bar(description=activity, completed=done, total=total)
    return None


def _start_bar(activity: str, displays: ExitStack) -> Callable[..., None]:
    """Shows a progress bar on stderr, if that is a terminal, until `displays` closes. Gives what updates it."""
    from rich import get_console
    from rich.console import Console
    from rich.progress import Progress

    console = get_console() if get_console().stderr else Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    task = bar.add_task(activity)
    return partial(displays.enter_context(bar).update, task)


def _explain_exit(code: int, stderr: IO[bytes], settings: dict[str, object]) -> str:
    stderr.seek(0)
    lines = stderr.read().decode(errors="replace").strip().splitlines()
    cause = next((line for line in lines if "error" in line.lower()), lines[-1] if lines else f"exit code {code}")
    cause = re.sub(r"^[\d.]+ [A-Z] \w+: ", "", cause)  # llama.cpp's time, level and function
    fix = "delete the file to download it again" if settings["download"] else "get a complete copy"
    return (
        f"the embedded model's server could not load {settings['model_file']} ({cause.strip()[:300]}). "
        f"If the file is damaged, {fix}; if memory is short, lower `context_tokens`"
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin and process.stdout
    process.stdin.close()
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_STOP_SECONDS)
    process.kill()
    process.wait()
    process.stdout.close()
