"""`--output`: a run's result goes into a file, whole or not at all."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from engine import File, Records, UsageError
from engine.data.json_stream import json_chunks
from engine.data.values import Value, as_text


def write_result(result: Value, place: str, run: str) -> None:
    path = Path(place)
    # A device or a pipe cannot be replaced.
    draft = path if path.exists() and not path.is_file() else path.resolve().with_name(f".{os.urandom(6).hex()}.part")
    try:
        with draft.open("wb") as file:
            file.writelines(_chunks(result))
        if draft is not path:
            draft.replace(path.resolve())
    except OSError as error:
        raise UsageError(f"the run {run} has succeeded, but {place} cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            if draft is not path:
                draft.unlink()


def _chunks(result: Value) -> Iterable[bytes]:
    if isinstance(result, File):
        return result.chunks()
    if isinstance(result, bytes):
        return [result]
    texts = json_chunks(result, indent=2) if isinstance(result, list | dict | Records) else [as_text(result)]
    return (text.encode(errors="backslashreplace") for text in texts)
