"""PDF as a format: the text of each page."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NoReturn

from engine import Value, needs_extra
from operations.file.errors import FileFault, TooLarge
from operations.file.formats import Format
from operations.file.streams import Content, bounded, in_time, spooled

# PDFium may be used by only one thread at a time.
_LOCK = threading.Lock()


class Pdf(Format):
    def load(self, content: Content) -> list[str]:
        try:
            import pypdfium2
        except ImportError:
            raise FileFault(f"reading a PDF {needs_extra('pdf')}", kind="error") from None
        with spooled(bounded(content, "stream_bytes", self.step).chunks) as file, _LOCK:
            try:
                with closing(pypdfium2.PdfDocument(file)) as document:
                    return list(self._texts(document))
            except pypdfium2.PdfiumError as error:
                is_locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
                raise FileFault("it has a password" if is_locked else "it is no PDF, or is damaged") from None

    def _texts(self, document: Any) -> Iterator[str]:
        size, most = 0, self.step.limits.value_size
        for page in in_time(document, self.step):
            with closing(page), closing(page.get_textpage()) as letters:
                # PDFium marks a hyphen at the end of a line with a character of its own.
                text = letters.get_text_bounded().replace("\r\n", "\n").replace("\x02", "-\n").replace("\0", "")
            if (size := size + len(text)) > most:
                raise TooLarge(f"its text has more than {most:,} characters (limits.value_size)")
            yield text

    def refuse_doubtful(self, data: Value) -> None:
        if not any(page.strip() for page in data):
            raise FileFault("none of its pages has text, as in a scan; that needs OCR, such as in a python step")

    def write(self, content: Value) -> NoReturn:
        raise FileFault("a PDF cannot be made from data; write a file value, such as one from a python step")
