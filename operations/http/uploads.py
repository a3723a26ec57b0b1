"""A request's body that holds files. It is sent piece by piece, and again after a redirect."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256

from engine import File, StepError, Value, as_text, shown, to_json, whole, without_absent

MULTIPART = "multipart/form-data"
# As browsers write the names of fields and files.
_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


class Upload:
    def __init__(self, parts: Sequence[bytes | File]) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return sum(part.size if isinstance(part, File) else len(part) for part in self._parts)

    def __iter__(self) -> Iterator[bytes]:
        for part in self._parts:
            yield from part.chunks() if isinstance(part, File) else [part]


def form_parts(fields: Mapping[str, Value]) -> list[list[Value]]:
    """Each name with its text, bytes or file. A list repeats its name, and null is left out."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in whole(fields, deep=True).items()}
    return [
        [name, value if isinstance(value, File | bytes) else as_text(without_files(without_absent(value)))]
        for name, values in lists.items()
        for value in values
        if value is not None
    ]


def without_files(data: Value) -> Value:
    """Data that is about to become JSON, which would hold only what a file is called."""
    data = whole(data, deep=True)
    if shown(data) is not data:
        advice = 'send it as "body" or as a field of "multipart", or write "| base64" or ".name" after it'
        raise StepError(f"a file cannot be part of JSON; {advice}", retryable=False)
    return data


def multipart(parts: list[list[Value]], content_type: str) -> tuple[Upload, str]:
    """The body and its Content-Type. The boundary follows from the content, so a repeat has the same bytes."""
    boundary = sha256(to_json(parts).encode(errors="replace")).hexdigest()[:40]
    pieces: list[bytes | File] = []
    for name, value in parts:
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(_ESCAPES)}"'
        if isinstance(value, File):
            head += f'; filename="{value.name.translate(_ESCAPES)}"\r\nContent-Type: {value.type.translate(_ESCAPES)}'
        content = value.encode(errors="replace") if isinstance(value, str) else value
        pieces += [f"{head}\r\n\r\n".encode(errors="replace"), content, b"\r\n"]
    return Upload([*pieces, f"--{boundary}--\r\n".encode()]), f"{content_type}; boundary={boundary}"
