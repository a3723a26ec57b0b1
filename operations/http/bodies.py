"""A response's bytes to its text, and a request's text to its bytes."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote, unquote

from engine import StepError, charset_of, decode_text, encode_text

_PIECE_BYTES = 1 << 16
_MOST_LAYERS = 5
# Some servers send "none" or "utf-8" as the Content-Encoding of an uncompressed body.
_NO_CODING = ("", "identity", "none", "utf-8")
_ESCAPES = re.compile(r"(?:%[0-9A-F]{2})+")


class Damaged(Exception):
    """Its text says what is wrong with the body."""


def unpacked(
    chunks: Iterable[bytes], content_encoding: str, limited: Callable[[Iterable[bytes]], Iterable[bytes]]
) -> Iterable[bytes]:
    """The body in small pieces, with each layer passed through `limited`. Raises Damaged, also while it is read."""
    codings = [coding for part in content_encoding.lower().split(",") if (coding := part.strip()) not in _NO_CODING]
    if len(codings) > _MOST_LAYERS:
        raise Damaged(f"the response is compressed {len(codings)} times over, and at most {_MOST_LAYERS} are unpacked")
    for coding in reversed(codings):
        if coding not in ("gzip", "x-gzip", "deflate"):
            advice = 'only gzip and deflate can be unpacked, so ask for no other in "Accept-Encoding"'
            raise Damaged(f'the response has the Content-Encoding "{coding[:40]}"; {advice}')
        chunks = limited(_inflated(chunks, is_gzip=coding != "deflate"))
    return chunks


def _inflated(chunks: Iterable[bytes], *, is_gzip: bool) -> Iterator[bytes]:
    import zlib

    inflater, data = None, b""
    for chunk in chunks:
        data, piece = data + chunk, b""
        while data or len(piece) == _PIECE_BYTES:
            if inflater and inflater.eof:
                # Gzip may come in several members, with zeros after each.
                if not (data := data.lstrip(b"\0") if is_gzip else b""):
                    break
                inflater = None
            if not inflater:
                if len(data) < 2:
                    break
                # The standard asks for zlib's header on deflate, and some servers leave it out.
                has_header = data[0] & 0x0F == zlib.DEFLATED and int.from_bytes(data[:2]) % 31 == 0
                bits = zlib.MAX_WBITS + 16 if is_gzip else zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS
                inflater = zlib.decompressobj(bits)
            try:
                piece = inflater.decompress(data, _PIECE_BYTES)
            except zlib.error:
                raise Damaged("the response is not compressed as its Content-Encoding says") from None
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if piece:
                yield piece
    if data or (inflater and not inflater.eof):
        raise Damaged("the compressed response ends too early")


def text_of(body: bytes, content_type: str, encoding: str | None) -> str:
    """`encoding` outranks the charset that the response names. Raises Damaged."""
    label = encoding or charset_of(content_type, body)
    try:
        text = decode_text(body, label) if body else ""
        # Binary data, and UTF-16 without its mark, may well be valid UTF-8.
        if label is None and "\0" in text:
            raise ValueError("it has NUL characters")
    except ValueError as error:
        advice = 'an http step takes a file with "response: binary", or names a charset, as in "encoding: windows-1252"'
        raise Damaged(f"the response cannot be read as text: {error}; {advice}") from None
    return text


def in_utf_8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The chunks of an event stream, which has no other charset. Raises Damaged."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    for chunk in chunks:
        try:
            decoder.decode(chunk)
        except UnicodeDecodeError:
            raise Damaged("the event stream is not UTF-8 text") from None
        yield chunk


def roughly(body: bytes, content_type: str) -> str:
    """What can be read of a damaged body that only explains a failure."""
    with suppress(ValueError):
        return decode_text(body, charset_of(content_type, body), "replace")
    return decode_text(body, None, "replace")


def text_type(body: str) -> str:
    """The Content-Type of a text that was given none."""
    if body[:100].lstrip()[:1] in ("{", "["):
        return "application/json"
    return f"text/plain; charset={charset_of('', body) or 'utf-8'}"


def bytes_of(body: str, content_type: str) -> bytes:
    """Raises StepError."""
    label = charset_of(content_type, body)
    if label in (None, "utf-8") and "json" in content_type.lower():
        # Half a surrogate pair can only stand in a JSON string, where this writes it as an escape.
        return body.encode(errors="backslashreplace")
    try:
        return encode_text(body, label)
    except ValueError as error:
        advice = 'name a charset that fits in its Content-Type, such as "charset=utf-8"'
        raise StepError(f"the body cannot be sent: {error}; {advice}", retryable=False) from None


def form_in_charset(form: str, content_type: str) -> str:
    """A form's escapes stand for bytes, so they change with its charset. Raises StepError."""
    return _ESCAPES.sub(lambda escapes: quote(bytes_of(unquote(escapes[0]), content_type), safe=""), form)
