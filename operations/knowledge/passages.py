"""Splits a document into passages, at its headings and paragraphs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from engine import StepContext, decode_text
from operations.file.errors import FileFault
from operations.file.formats import Options
from operations.file.pdf import Pdf
from operations.file.streams import Content, chunks_of, refuse_size

# Paragraphs are joined up to the first length, and one is cut past the second.
_USUAL_CHARS, _MOST_CHARS = 1200, 2500
_HEADING_CHARS = 200
_BREAKS = ("\n", ". ", "。", " ")
_HTML_BLOCKS = re.compile("p|div|li|tr|d[td]|pre|blockquote|section|article|header|footer|main|aside|title|figcaption")
_HTML_CHARSET = re.compile(rb"""<meta[^>]+charset=["']?([\w-]+)""", re.IGNORECASE)
_PARAGRAPH_END = re.compile(r"\n[^\S\n]*\n")


class Passage(NamedTuple):
    text: str
    # Those that it stands under, outermost first.
    headings: tuple[str, ...] = ()
    page: int | None = None


class _Block(NamedTuple):
    text: str
    # That of a heading. A paragraph has 0.
    level: int = 0


def passages_of(path: Path, step: StepContext) -> Iterator[Passage]:
    """Raises FileFault or OSError."""
    ending, size = path.suffix.lower(), path.stat().st_size
    if ending == ".pdf":
        with path.open("rb") as file:
            pages = (pdf := Pdf(Options(), step, None)).load(Content(path.name, size, chunks_of(file)))
        pdf.refuse_doubtful(pages)
        for number, page in enumerate(pages, 1):
            yield from (passage._replace(page=number) for passage in _joined(_plain(page)))
        return
    if (blocks_of := _READERS.get(ending)) is None:
        raise FileFault(f'it is none of {", ".join(_READERS)} and .pdf; leave it out of "files"')
    refuse_size(size, "file_bytes", step)
    data = path.read_bytes()
    named = _HTML_CHARSET.search(data, 0, 2048) if blocks_of is _html else None
    try:
        text = decode_text(data, named[1].decode() if named else None)
    except ValueError as error:
        raise FileFault(f"{error}; save it as UTF-8") from None
    if "\0" in text:
        raise FileFault("it is not text; save it as UTF-8")
    yield from _joined(blocks_of(re.sub(r"\r\n?", "\n", text)))


def _plain(text: str) -> Iterator[_Block]:
    return map(_Block, _PARAGRAPH_END.split(text))


def _markdown(text: str) -> Iterator[_Block]:
    lines, fence = list[str](), ""
    if front_matter := re.match(r"---\n(\w+:.*?)\n---\n", text, re.DOTALL):
        yield _Block(front_matter[1])
        text = text[front_matter.end() :]
    for line in text.split("\n"):
        if fence or (opening := re.match(r" {0,3}(```+|~~~+)(?!.*`)", line)):
            fence = ("" if line.lstrip().startswith(fence) else fence) if fence else opening[1]  # type: ignore[index]
            lines.append(line)
        elif len(lines) == 1 and re.fullmatch(r"(==+|--+)\s*", line):
            yield _Block(lines.pop(), 1 if line[0] == "=" else 2)
        elif (heading := re.match(r" {0,3}(#{1,6})\s(.*)", line)) or not line.strip():
            yield _Block("\n".join(lines))
            lines = []
            if heading:
                yield _Block(re.sub(r" #+$", "", heading[2].rstrip()), len(heading[1]))
        else:
            lines.append(line)
    yield _Block("\n".join(lines))


def _html(text: str) -> Iterator[_Block]:
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(text.encode(), parser) if text.strip() else None
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise FileFault("its elements nest too deeply")
    if root is None:
        return
    etree.strip_elements(root, "script", "style", "template", "nav", with_tail=False)
    pieces, level = list[str](), 0
    for event, element in etree.iterwalk(root, ("start", "end")):
        is_heading = bool(re.fullmatch("h[1-6]", str(element.tag)))
        if is_heading or (_HTML_BLOCKS.fullmatch(str(element.tag)) and not level):
            yield _Block(" ".join("".join(pieces).split()), level)
            pieces, level = [], int(element.tag[1]) if is_heading and event == "start" else 0
        pieces.append(" " * (element.tag in ("td", "th", "br", "option")))
        pieces.append((element.text if event == "start" else element.tail) or "")
    yield _Block(" ".join("".join(pieces).split()))


_READERS = {".md": _markdown, ".markdown": _markdown, ".txt": _plain, ".rst": _plain, ".html": _html, ".htm": _html}


def _joined(blocks: Iterable[_Block]) -> Iterator[Passage]:
    headings, text, is_bare = dict[int, str](), "", False
    for written, level in (block for block in blocks if block.text.strip()):
        if level:
            # A heading with nothing under it may itself be what the document says.
            if text or (is_bare and level <= max(headings)):
                yield Passage(text or headings[max(headings)], tuple(headings.values()))
            headings = {above: one for above, one in headings.items() if above < level}
            headings[level], text, is_bare = written.strip()[:_HEADING_CHARS], "", True
            if len(written) <= _HEADING_CHARS:
                continue
        for piece in _pieces(written.strip()):
            if text and len(text) + len(piece) > _USUAL_CHARS:
                yield Passage(text, tuple(headings.values()))
                text = ""
            text, is_bare = f"{text}\n\n{piece}" if text else piece, False
    if text or is_bare:
        yield Passage(text or headings[max(headings)], tuple(headings.values()))


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _MOST_CHARS:
        places = (text.rfind(sign, start + _USUAL_CHARS // 2, start + _USUAL_CHARS) for sign in _BREAKS)
        end = next((place + 1 for place in places if place >= 0), start + _USUAL_CHARS)
        yield text[start:end].strip()
        start = end
    yield text[start:].strip()
