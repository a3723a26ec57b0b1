"""What a `file` step looks like in a project, and the mistakes that are found in it."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from engine import ConnectionReference, StepCheck, Template
from operations.file.connection import Encoding
from operations.file.formats import FormatName, format_of
from operations.rejects import Rejecting

_ACTIONS = ("read", "write", "append", "parse", "build", "list", "move", "delete")
_READS, _WRITES, _TABLES = ("read", "parse"), ("write", "append", "build"), ("csv", "xlsx")
# For each setting of a format: the formats, and the actions, that take it.
OPTIONS = {
    "encoding": (None, (*_READS, *_WRITES)),
    "delimiter": (("csv",), (*_READS, *_WRITES)),
    "skip_lines": (_TABLES, (*_READS, "append")),
    "skip_last": (_TABLES, _READS),
    "columns": (_TABLES, (*_READS, *_WRITES)),
    "lists": (("xml",), (*_READS, "append")),
    "sheet": (("xlsx",), (*_READS, *_WRITES)),
    "header": (_TABLES, (*_READS, *_WRITES)),
    "quoting": (("csv",), (*_READS, *_WRITES)),
    "formulas": (("csv",), _WRITES),
}
_OTHER_KEYS = {
    "content": (None, _WRITES),
    "format": (None, (*_READS, *_WRITES)),
    "rejects": ((*_TABLES, "jsonl"), _READS),
    "to": (None, ("move",)),
    "overwrite": (None, ("move",)),
    "connection": (None, ("read", "write", "append", "list", "move", "delete")),
}


def _one_character(delimiter: str) -> str:
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError('should be one character such as ";" or "|", or the word tab')
    return delimiter


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("has a name twice")
    return names


def _elements(names: list[str]) -> list[str]:
    for name in names:
        if not re.fullmatch(r"([^/:\s]+/)?[^/:\s]+", name):
            raise ValueError(f'has "{name}"; write an element as order or orders/order, without a prefix')
    return names


def _name_or_number(sheet: Any) -> Any:
    if not (isinstance(sheet, str) and sheet) and not (type(sheet) is int and sheet > 0):
        raise ValueError("should be a sheet's name, or its number from 1")
    return sheet


Delimiter = Annotated[str, AfterValidator(_one_character)]
Names = Annotated[list[str], AfterValidator(_distinct)]
Lines = Annotated[int, Field(ge=0, le=1_000_000)]


class FileSettings(Rejecting):
    shorthand = "read"

    read: Template[str] | None = Field(None, description="The path of a file to read.")
    write: Template[str] | None = Field(None, description="The path of a file to create, or to replace whole.")
    append: Template[str] | None = Field(None, description="The path of a text, JSON Lines or CSV file to add to.")
    parse: Template[Any] | None = Field(None, description="A file value to read as data, or text with its `format`.")
    build: Template[str] | None = Field(None, description="The name of a file value to make. Nothing is written.")
    list_: Template[str] | None = Field(None, alias="list", description="A folder, or a path that ends in a filter.")
    move: Template[str] | None = Field(None, description="The path of a file to move.")
    to: Template[str] | None = Field(None, description="Its new path. Missing folders are created.")
    overwrite: Template[bool] | None = Field(None, description="With `true`, a move may replace a file.")
    delete: Template[str] | None = Field(None, description="The path of a file to delete.")
    connection: Annotated[str, ConnectionReference("folder")] | None = Field(
        None, description="The folder that paths are in. By default it is the project's."
    )
    content: Template[Any] | None = Field(None, description="What to write, append or build. A file stays as it is.")
    format: Template[FormatName] | None = Field(None, description="By default it follows the extension, else is text.")
    encoding: Template[Encoding] | None = Field(None, description="By default UTF-8, or what an XML file declares.")
    delimiter: Template[Delimiter] | None = Field(
        None, description="CSV: what separates cells. By default a comma, semicolon or tab is found in the file."
    )
    skip_lines: Template[Lines] | None = Field(
        None, description="Tables: how many lines to pass over at the top, such as a title."
    )
    skip_last: Template[Lines] | None = Field(
        None, description="Tables: how many rows to leave out at the end, such as totals. With 0, totals are a record."
    )
    columns: Template[Names] | None = Field(
        None, description="Tables: the names for a file that is read and has no header, or the header to write."
    )
    header: Template[bool] | None = Field(None, description="Tables: with `false`, the file has no header.")
    quoting: Template[Literal["minimal", "all", "none"]] | None = Field(
        None, description="CSV: which cells get quotes. With `none`, a quote is an ordinary character."
    )
    formulas: Template[Literal["escape", "keep"]] | None = Field(
        None, description="CSV: by default, text that a spreadsheet would run as a formula gets a `'` before it."
    )
    sheet: Template[Annotated[Any, AfterValidator(_name_or_number)]] | None = Field(
        None, description="Workbooks: a sheet's name, or its number from 1. By default it is the first."
    )
    lists: Template[Annotated[Names, AfterValidator(_elements)]] | None = Field(
        None,
        description="XML: elements that are a list even if there is one. As `parent/child`, also if there is none.",
    )

    @model_validator(mode="after")
    def _is_one_action(self) -> Self:
        if sum(self._given(action) is not None for action in _ACTIONS) != 1:
            raise ValueError(f"takes exactly one of: {', '.join(_ACTIONS)}")
        for key, (_, actions) in (_OTHER_KEYS | OPTIONS).items():
            if getattr(self, key) and self.action not in actions:
                raise ValueError(f'takes no "{key}" with "{self.action}"')
        if self.action in _WRITES and not self.content:
            raise ValueError(f'needs "content" to {self.action}, such as "{{{{ Source }}}}"')
        if self.move and not self.to:
            raise ValueError('needs "to", the new path of the file')
        return self

    def _given(self, action: str) -> Template[Any] | None:
        return self.list_ if action == "list" else getattr(self, action)

    @property
    def action(self) -> str:
        return next(action for action in _ACTIONS if self._given(action))

    @property
    def subject(self) -> Template[Any]:
        """The path, the name or the file that the action is given."""
        return self._given(self.action)  # type: ignore[return-value]


def cannot_append(name: str) -> str | None:
    if name in ("json", "xml", "xlsx", "zip", "pdf"):
        return f'a {name.upper()} file is one value, so it cannot be appended to; use "write", or a .jsonl file'
    return None


def misplaced_settings(settings: FileSettings, name: str) -> dict[str, str]:
    """The error for each setting that the format does not take."""
    return {
        key: f'"{key}" is for {" or ".join(formats)}, but the format here is {name}; add "format: {formats[0]}"'
        for key, (formats, _) in (OPTIONS | _OTHER_KEYS).items()
        if formats and getattr(settings, key) and name not in formats
    }


def check(settings: FileSettings, check: StepCheck) -> None:
    path = str(settings.subject.written)
    if not path.strip():
        check.error(f'"{settings.action}" needs the path of a file', settings.subject)
    if settings.parse and settings.parse.is_constant and not settings.format:
        check.error(
            '"parse" takes a file, as in "{{ doc }}", or text with its "format"; for a path, use "read"', settings.parse
        )
    if settings.format and not settings.format.is_constant:
        return
    if not settings.format and (settings.parse or "}" in path.lower().removesuffix(".gz").rpartition(".")[2]):
        return
    name = settings.format.written if settings.format else format_of(path)
    if settings.append and (fault := cannot_append(name)):
        check.error(fault, settings.append)
    for key, fault in misplaced_settings(settings, name).items():
        check.error(fault, getattr(settings, key))
