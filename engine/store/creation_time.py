"""A file's creation time, which tells it from a later file at the same path. Inode numbers are reused too soon."""

from __future__ import annotations

import os
from pathlib import Path

_AT_FDCWD, _STATX_BTIME = -100, 0x800
_STATX_BYTES, _BTIME_OFFSET = 256, 80


def creation_time_ns(path: Path) -> int | None:
    """A copy of a file or folder never has the time of its original. None if the system does not record it."""
    if seconds := getattr(path.stat(), "st_birthtime", None):
        return int(seconds * 1e9)
    # On Linux only statx(2) gives it, and Python does not wrap that call.
    import ctypes
    import struct

    statx, answer = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(_STATX_BYTES)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer) != 0:
        return None
    if not struct.unpack_from("I", answer)[0] & _STATX_BTIME:
        return None
    whole, part = struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return int(whole * 10**9 + part)
