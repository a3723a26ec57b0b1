"""The step `file`."""

from __future__ import annotations

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from engine import Settings, StepCheck, StepContext, StepError, StepKind, Template, Value
from operations.file import disk
from operations.file.effects import FileEffect, change
from operations.file.errors import FileFault, naming, quoted
from operations.file.formats import Format, FormatName, Json, JsonLines, Options, format_of
from operations.file.paths import confined, fill_path
from operations.file.text import Existing, known_encoding

_ACTIONS = ("read", "write", "append")
_FORMAT_OF_SETTING = {"delimiter": "csv", "skip_lines": "csv", "skip_last": "csv", "columns": "csv", "lists": "xml"}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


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


Encoding = Annotated[str, AfterValidator(known_encoding)]
Delimiter = Annotated[str, AfterValidator(_one_character)]
Names = Annotated[list[str], AfterValidator(_distinct)]


class FileSettings(Settings):
    shorthand = "read"

    read: Template[str] | None = Field(None, description="The path of a file to read.")
    write: Template[str] | None = Field(None, description="The path of a file to create, or to replace whole.")
    append: Template[str] | None = Field(None, description="The path of a text, JSON Lines or CSV file to add to.")
    content: Template[Any] | None = Field(None, description="What to write or append.")
    format: Template[FormatName] | None = Field(None, description="By default it follows the extension, else is text.")
    encoding: Template[Encoding] | None = Field(None, description="By default UTF-8, or what an XML file declares.")
    delimiter: Template[Delimiter] | None = Field(
        None, description="CSV: what separates cells. By default a comma, semicolon or tab is found in the file."
    )
    skip_lines: Template[Annotated[int, Field(ge=0, le=1_000_000)]] | None = Field(
        None, description="CSV: how many lines to pass over at the top, such as a title."
    )
    skip_last: Template[Annotated[int, Field(ge=0, le=1_000_000)]] | None = Field(
        None, description="CSV: how many rows to leave out at the end, such as totals. With 0, totals are a record."
    )
    columns: Template[Names] | None = Field(
        None, description="CSV: the names for a file that is read and has no header, or the header to write."
    )
    lists: Template[Annotated[Names, AfterValidator(_elements)]] | None = Field(
        None,
        description="XML: elements that are a list even if there is one. As `parent/child`, also if there is none.",
    )

    @model_validator(mode="after")
    def _is_one_action(self) -> Self:
        if sum(getattr(self, action) is not None for action in _ACTIONS) != 1:
            raise ValueError('takes exactly one of "read", "write" and "append"')
        if self.read and self.content:
            raise ValueError('takes no "content" with "read"')
        if not self.read and not self.content:
            raise ValueError(f'needs "content" to {self.action}, such as "{{{{ Source }}}}"')
        if self.write and (self.skip_lines or self.lists):
            raise ValueError(f'takes no "{"lists" if self.lists else "skip_lines"}" with "write"')
        if self.skip_last and not self.read:
            raise ValueError(f'takes no "skip_last" with "{self.action}"')
        return self

    @property
    def action(self) -> str:
        return next(action for action in _ACTIONS if getattr(self, action))

    @property
    def path(self) -> Template[str]:
        return getattr(self, self.action)  # type: ignore[no-any-return]


def use_file(settings: FileSettings, step: StepContext) -> Value:
    """Reads a file and gives its data, or writes or appends `content` and gives null.

    Paths cannot leave the project's folder and those under `folders`. CSV is a list of dictionaries of text, and
    JSON Lines a list. A write replaces the file at once, so nobody sees half of it.
    """
    action = settings.action
    with naming(f"cannot {action} the file"):
        path = fill_path(step.pieces(settings.path))
    name = step.render(settings.format) if settings.format else format_of(path)
    given = {
        key: step.render(template) for key in ("encoding", *_FORMAT_OF_SETTING) if (template := getattr(settings, key))
    }
    if action == "append" and name in ("json", "xml"):
        raise StepError(_cannot_append(name), retryable=False)
    request = {action: path, "format": name, **given}
    if path.lower().endswith(".tsv"):
        given.setdefault("usual_delimiter" if action == "read" else "delimiter", "\t")
    format = open_format(name, Options(**given))
    content = step.render(settings.content) if settings.content else None
    with naming(f"cannot {action} {'to ' * (action == 'append')}{quoted(path)}"):
        _refuse_mistakes(action, path, content, has_format=settings.format is not None)
    if action == "read":
        return _read(path, format, request, step)
    request["content"] = content

    def perform() -> None:
        target = confined(path, step, changes=True)
        if action == "write":
            disk.replace(target, format.write(content))
        else:
            disk.append(target, lambda file: format.append(content, Existing(file, format.encoding)))

    change(step, request, perform, repeatable=action == "write")
    return None


def open_format(name: FormatName, options: Options) -> Format:
    if name == "csv":
        from operations.file.csv_format import Csv

        return Csv(options)
    if name == "xml":
        from operations.file.xml_format import Xml

        return Xml(options)
    return {"text": Format, "json": Json, "jsonl": JsonLines}[name](options)


def _refuse_mistakes(action: str, path: str, content: Value, *, has_format: bool) -> None:
    """Each would otherwise leave a file that nobody wanted, or fail for a reason that misleads."""
    if path.endswith(("/", "\\")):
        raise FileFault("the path ends in a folder; add the name of the file")
    if action != "read" and content is None:
        raise FileFault('"content" is null; for an empty file, give "" or []')
    if path.lower().endswith(_WORKBOOKS) and not has_format and not isinstance(content, bytes):
        raise FileFault("workbooks are not supported; use a .csv file, or a library such as openpyxl in a python step")


def _read(path: str, format: Format, request: dict[str, Value], step: StepContext) -> Value:
    """The journal holds the text: it is smaller than the data, and a secret in it can still be found."""
    is_from_disk = False

    def perform() -> str:
        nonlocal is_from_disk
        is_from_disk = True
        return format.text_of(disk.read_bytes(confined(path, step), step.limits.file_bytes))

    def parse(outcome: Value) -> Value:
        # A project test may answer with the data itself.
        data = format.parse(outcome) if isinstance(outcome, str) else format.adopt(outcome)
        # The journal keeps this verdict, so a run that has got past the file is not stopped by it later.
        if is_from_disk:
            format.refuse_doubtful(data)
        return data

    if request["format"] == "text":
        effect = FileEffect(step, str, "the file's text", "the text")
    else:
        effect = FileEffect(step, str | list | dict, "the file's text, or its data", [{"name": "value"}])
    return effect.run(request, perform, repeatable=True, read=parse)


def _cannot_append(name: str) -> str:
    return f'a {name.upper()} file is one value, so it cannot be appended to; use "write", or a .jsonl file'


def check(settings: FileSettings, check: StepCheck) -> None:
    path = str(settings.path.written)
    if not path.strip():
        check.error(f'"{settings.action}" needs the path of a file', settings.path)
    if settings.format and not settings.format.is_constant:
        return
    if not settings.format and "}" in path.rpartition(".")[2]:
        return
    name = settings.format.written if settings.format else format_of(path)
    if settings.append and name in ("json", "xml"):
        check.error(_cannot_append(name), settings.append)
    for key, wanted in _FORMAT_OF_SETTING.items():
        if (template := getattr(settings, key)) and name != wanted:
            check.error(f'"{key}" is for {wanted}, but the format here is {name}; add "format: {wanted}"', template)


FILE = StepKind(FileSettings, use_file, brings_data=lambda settings: settings.action == "read", check=check)
