"""The files that a model gets: those of `attachments`, and those that a tool gives."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from engine import (
    MOST_ATTACHED_BYTES,
    MOST_ATTACHMENTS,
    File,
    StepContext,
    StepError,
    Value,
    decode_text,
    describe,
    whole,
)
from operations.models.providers.messages import Attachment

_TEXT_TYPES = ("/json", "+json", "/x-ndjson", "/xml", "+xml", "/yaml")
_TEXT_NAMES = (".md", ".markdown", ".rst", ".yaml", ".yml", ".toml", ".log", ".sql")


def _is_text(file: File) -> bool:
    return file.type.startswith("text/") or file.type.endswith(_TEXT_TYPES) or file.name.lower().endswith(_TEXT_NAMES)


def _is_too_much(files: list[File]) -> bool:
    return len(files) > MOST_ATTACHMENTS or sum(file.size for file in files) > MOST_ATTACHED_BYTES


def _text_of(file: File) -> str:
    try:
        return decode_text(b"".join(file.chunks()), None)
    except ValueError as error:
        advice = 'read it with a file step and its "encoding", and put the text into the prompt'
        raise StepError(f'the file "{file.name}" is not UTF-8 ({error}); {advice}', retryable=False) from None


def given_attachments(given: Value, taken: Collection[str], connection: str, step: StepContext) -> list[Attachment]:
    """`given` is a file, null, or lists of those. `taken` are the media types that the model's provider takes."""
    files = list(_listed(given))
    if _is_too_much(files):
        has = f"{len(files):,} files of {sum(file.size for file in files):,} bytes"
        most = f"{MOST_ATTACHMENTS} files of {MOST_ATTACHED_BYTES >> 20} MiB"
        raise StepError(f"the attachments are {has}, and the most is {most}", retryable=False, kind="limit")
    for file in files:
        if not _is_text(file) and file.type not in taken:
            takes = f"takes only text files{''.join(f', {name}' for name in taken)}"
            problem = f'the attachment "{file.name}" is {file.type}, and "{connection}" {takes}'
            raise StepError(f'{problem}; a file step\'s "parse" may give its text', retryable=False, kind="data")
    return [
        {"file": file, "text": step.output.mask(_text_of(file))} if _is_text(file) else {"file": file} for file in files
    ]


def _listed(given: Value) -> Iterator[File]:
    if isinstance(given := whole(given), list):
        for item in given:
            yield from _listed(item)
    elif isinstance(given, File):
        yield given
    elif given is not None:
        advice = 'read one with a file step and "format: binary"'
        raise StepError(f"an attachment should be a file, not {describe(given)}; {advice}", retryable=False)


def files_in(value: Value) -> Iterator[File]:
    if isinstance(value, File):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, str | int | float):
                yield from files_in(item)


def tool_attachments(files: list[File], most_chars: int, step: StepContext) -> list[Attachment]:
    """The call has been made, so a file that cannot be shown must not fail it. The model is told."""
    if _is_too_much(files):
        return [{"file": files[0], "text": "(The files are too many or too large to be shown.)"}]
    attachments: list[Attachment] = []
    for file in dict.fromkeys(files):
        if not _is_text(file):
            attachments.append({"file": file})
            continue
        try:
            text = _text_of(file)
        except StepError:
            text = "(It is not UTF-8, and cannot be shown.)"
        if len(text) > most_chars:
            text = f"{step.cut(text, most_chars)}\n[Cut from {len(text):,} characters (max_result_chars).]"
        most_chars = max(most_chars - len(text), 0)
        attachments.append({"file": file, "text": step.output.mask(text)})
    return attachments
