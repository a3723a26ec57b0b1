"""Fetches the default model into the cache. The model file appears whole or not at all."""

import errno
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.utils import WeakFileLock, tqdm  # type: ignore[attr-defined]

from engine import StepError
from operations.models.local.convert import SOURCE_FILES, WEIGHTS_FILE, convert_granite

REPOSITORY = "ibm-granite/granite-4.0-350m"
# The converter is written for exactly these files.
REVISION = "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"
NEEDED_BYTES = 1_100_000_000

Report = Callable[..., None]


def fetch_default_model(target: Path, report: Report) -> None:
    folder = target.parent
    report("notice", f"Preparing the embedded model, once: {REPOSITORY} (705 MB from huggingface.co) into {folder}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with WeakFileLock(target.with_suffix(".lock")):
            if not target.exists():
                _build(target, report)
    except OSError as error:
        raise StepError(
            f"cannot write the embedded model to {folder}: {error.strerror or error}. It needs "
            f"{NEEDED_BYTES / 1e9:.1f} GB at first; make room, or set STUDIOLO_CACHE to another folder",
            retryable=False,
        ) from error


def _build(target: Path, report: Report) -> None:
    sources, unfinished = target.with_suffix(".download"), target.with_suffix(".part")

    def clear() -> None:
        shutil.rmtree(sources, ignore_errors=True)
        unfinished.unlink(missing_ok=True)

    clear()
    try:
        if shutil.disk_usage(target.parent).free < NEEDED_BYTES:
            raise OSError(errno.ENOSPC, "the disk is too full")
        _download(sources, report)
        convert_granite(sources, unfinished, partial(report, "progress", "Converting"))
        # Nothing tidies up once the target exists, so the sources go first.
        shutil.rmtree(sources)
        unfinished.replace(target)
    finally:
        clear()


def _download(folder: Path, report: Report) -> None:
    class Reporter(tqdm):
        """Reports progress to the parent process, which draws the bar."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": False})  # type: ignore[no-untyped-call]

        def display(self, *arguments: Any, **options: Any) -> None:
            report("progress", "Downloading", self.n, self.total)

    try:
        for name in SOURCE_FILES:
            progress = Reporter if name == WEIGHTS_FILE else None
            hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=folder, tqdm_class=progress)
    except Exception as error:
        # The hub's client raises the errors of three libraries, and some of its network errors are OSErrors.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        raise StepError(
            f"cannot download {REPOSITORY} from huggingface.co: {cause.rstrip('.')}. "
            "Check the network and try again, or give the connection a `model_file`",
            retryable=False,
        ) from error
