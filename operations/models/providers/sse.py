"""An incremental parser of server-sent events."""

_FIELDS_WITHOUT_DATA = (b":", b"event:", b"id:", b"retry:")


class EventParser:
    """Takes bytes in any chunking and gives the data of each event. Every provider repeats the event's name there.

    Lines are split as bytes, so U+2028 and U+0085 end no line, and a character split between chunks is whole again.
    """

    def __init__(self) -> None:
        self._unfinished_line: list[bytes] = []
        self._data: list[bytes] = []
        self._stray: list[bytes] = []
        self._after_cr = False
        self._at_start = True

    def feed(self, chunk: bytes) -> list[str]:
        if not chunk:
            return []
        fresh = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        events: list[str] = []
        for piece in fresh.splitlines(keepends=True):
            self._unfinished_line.append(piece)
            if piece.endswith((b"\n", b"\r")):
                self._end_line(events)
        return events

    def finish(self) -> list[str]:
        """The last event, if the stream ended without the blank line after it. It may be incomplete."""
        events: list[str] = []
        self._end_line(events)
        self._end_line(events)
        return events

    @property
    def stray_text(self) -> str:
        """The lines that belong to no event, such as the bare JSON in which Gemini reports an error."""
        return b"\n".join(self._stray).decode(errors="replace")

    def _end_line(self, events: list[str]) -> None:
        line = b"".join(self._unfinished_line).rstrip(b"\r\n")
        self._unfinished_line.clear()
        if self._at_start:
            line, self._at_start = line.removeprefix(b"\xef\xbb\xbf"), False
        if line.startswith(b"data:") or line == b"data":
            self._data.append(line[5:].removeprefix(b" "))
        elif not line:
            data = b"\n".join(self._data)
            self._data.clear()
            if data.strip():
                events.append(data.decode(errors="replace"))
        elif not line.startswith(_FIELDS_WITHOUT_DATA):
            self._stray.append(line)
