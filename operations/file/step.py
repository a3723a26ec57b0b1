"""The step `file`."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module

from engine import File, Records, StepContext, StepError, StepKind, Value, describe
from operations.file import arranging
from operations.file.effects import FileEffect, InStoreEffect, change
from operations.file.errors import FileFault, naming, quoted
from operations.file.folders.base import Folder
from operations.file.folders.local import PROJECT
from operations.file.formats import Format, FormatName, Options, format_of, format_of_type
from operations.file.paths import fill_path
from operations.file.settings import OPTIONS, FileSettings, cannot_append, check, misplaced_settings
from operations.file.streams import Content, in_time, unzipped, with_progress, zipped
from operations.file.text import DEFAULT_ENCODING, Existing, encode
from operations.rejects import Rejects

_FORMATS = {
    "text": "formats:Format",
    "binary": "formats:Binary",
    "json": "formats:Json",
    "jsonl": "formats:JsonLines",
    "csv": "csv_format:Csv",
    "xml": "xml_format:Xml",
    "xlsx": "workbook:Workbook",
    "zip": "archive:Zip",
    "pdf": "pdf:Pdf",
}
_ONLY_READ = (".xlsm", ".xlsb", ".xls", ".ods")


def use_file(settings: FileSettings, step: StepContext) -> Value:
    """Reads, writes, lists, moves or deletes files, or turns a file value into data and back.

    Paths cannot leave the connection's folder, or without one the project's folder and those under `folders`. A table
    is a list of dictionaries. A write replaces the file at once, so nobody sees half of it.
    """
    folder: Folder = step.connection(settings.connection) if settings.connection else PROJECT
    if settings.parse:
        return _parse(settings, step)
    action = settings.action
    with naming(f"cannot {action} the file"):
        path = fill_path(step.pieces(settings.subject))
    if action in ("list", "move", "delete"):
        return getattr(arranging, f"{action}_files")(path, folder, settings, step)
    job = _Job(settings, step, path, folder.encoding)
    return job.read(folder) if action == "read" else job.write(folder)


def _parse(settings: FileSettings, step: StepContext) -> Value:
    given = step.render(settings.subject)
    if not isinstance(given, File | str | bytes) or not (isinstance(given, File) or settings.format):
        fault = f'"parse" takes a file, or text with its "format", and got {describe(given)}'
        raise StepError(fault, position=settings.subject.position, retryable=False)
    return _Job(settings, step, given.name if isinstance(given, File) else "the text", DEFAULT_ENCODING).parse(given)


class _Job:
    """An action that has a format. `path` may also be the name of a file value."""

    def __init__(self, settings: FileSettings, step: StepContext, path: str, encoding: str) -> None:
        self._settings, self._step, self._path, self._encoding = settings, step, path, encoding
        self._named: FormatName | None = step.render(settings.format) if settings.format else None
        self._given = {key: step.render(template) for key in OPTIONS if (template := getattr(settings, key))}
        self._rejects = Rejects.of(settings, step)
        self._is_zipped = path.lower().endswith(".gz") and self._named != "binary"

    def _request(self, name: FormatName) -> dict[str, Value]:
        action, connection = self._settings.action, self._settings.connection
        request = {action: self._path, "format": name, **self._given}
        request |= {"max_rejects": self._rejects.most} if self._rejects else {}
        return request | ({"connection": str(connection)} if connection else {})

    def _format(self, name: FormatName, **more: Value) -> Format:
        given, is_read = self._given | more, self._settings.action in ("read", "parse")
        if self._path.lower().removesuffix(".gz").endswith(".tsv"):
            given.setdefault("usual_delimiter" if is_read else "delimiter", "\t")
        if self._encoding != DEFAULT_ENCODING:
            given.setdefault("encoding", self._encoding)
        if is_read and given.get("header") is False and not given.get("columns"):
            raise StepError('a table without a header needs "columns", the names for its cells', retryable=False)
        if fault := misplaced_settings(self._settings, name).get("rejects"):
            raise StepError(fault, retryable=False)
        return open_format(name, Options(**given), self._step, self._rejects)

    def read(self, folder: Folder) -> Value:
        name = self._named or format_of(self._path)
        format = self._format(name)
        with naming(f"cannot read {quoted(self._path)}"):
            _refuse_folder(self._path)

        def load() -> Value:
            with folder.session(self._step) as session, session.read(self._path) as content:
                return self._load(format, content)

        if name == "text":
            effect = FileEffect(self._step, str, "the file's text", "the text")
        elif name == "binary":
            effect = FileEffect(self._step, File, "a file", {"$file": "files/example.pdf"})
        else:
            answers = (str, list, dict, File, Records)
            effect = FileEffect(self._step, answers, "the file's text, or its data", [{"name": "value"}])
        return self._run_read(effect, self._request(name), format, load)

    def parse(self, given: File | str | bytes) -> Value:
        name = self._named or format_of(self._path, parses=True)
        if isinstance(given, File) and not self._named and name == "text":
            name = format_of_type(given.type)
        if name == "binary" and not self._is_zipped:
            fault = f"cannot parse {quoted(self._path)}: no format is known for a file of its type"
            raise StepError(f'{fault}; if it is text or data, name its "format"', retryable=False, kind="data")
        format = self._format(name, **({"encoding": DEFAULT_ENCODING} if isinstance(given, str) else {}))

        def load() -> Value:
            if isinstance(given, File):
                return self._load(format, Content(given.name, given.size, given.chunks()))
            data = encode(given, DEFAULT_ENCODING) if isinstance(given, str) else given
            return self._load(format, Content(self._path, len(data), iter([data])))

        effect = InStoreEffect(self._step, str | list | dict | File | Records, "the data", [{"name": "value"}])
        return self._run_read(effect, self._request(name) | {"content": given}, format, load)

    def _load(self, format: Format, content: Content) -> Value:
        """The journal holds a small file's text: it is smaller than the data, and a secret in it can be found."""
        content = with_progress(content, self._step)
        outcome = format.load(unzipped(content) if self._is_zipped else content)
        has_rejected = self._rejects and self._rejects.entries
        return {"rows": outcome, "rejects": self._rejects.entries} if self._rejects and has_rejected else outcome

    def _run_read(self, effect: FileEffect, request: dict[str, Value], format: Format, load: Value) -> Value:
        is_loaded = False

        def perform() -> Value:
            nonlocal is_loaded
            is_loaded = True
            return load()

        def read(outcome: Value) -> Value:
            # A project test may answer with the file itself, with its text, or with the data.
            if isinstance(outcome, File) and request["format"] != "binary":
                outcome = self._load(format, Content(self._path, outcome.size, outcome.chunks()))
            rejected = None
            if self._rejects and isinstance(outcome, dict) and outcome.keys() == {"rows", "rejects"}:
                outcome, rejected = outcome["rows"], outcome["rejects"]
            data = format.parse(outcome) if isinstance(outcome, str) else format.adopt(outcome)
            # The journal keeps this verdict, so a run that has got past the file is not stopped by it later.
            if is_loaded:
                format.refuse_doubtful(data)
            if self._rejects:
                self._rejects.close(rejected)
            return data

        return effect.run(request, perform, repeatable=True, read=read)

    def write(self, folder: Folder) -> Value:
        action, path, step = self._settings.action, self._path, self._step
        assert self._settings.content
        content = step.render(self._settings.content)
        name = self._format_to_write(content)
        if action == "append" and (fault := cannot_append(name)):
            raise StepError(fault, retryable=False)
        format, request = self._format(name), self._request(name) | {"content": content}
        with naming(f"cannot {action} {'to ' * (action == 'append')}{quoted(path)}"):
            self._refuse_mistakes(content)

        def chunks() -> Iterable[bytes]:
            written = in_time(format.write(content), step)
            return zipped(written) if self._is_zipped else written

        def perform() -> None:
            with folder.session(step) as session:
                if action == "write":
                    session.write(path, chunks())
                else:
                    session.append(path, lambda file: format.append(content, Existing(file, format.encoding)))

        if action == "build":
            build = InStoreEffect(step, File, "a file", {"$file": "files/example.csv"})
            return build.run(request, lambda: step.stored.file(path, chunks()), repeatable=True)
        change(step, request, perform, repeatable=action == "write")
        return None

    def _format_to_write(self, content: Value) -> FormatName:
        name = self._named or format_of(self._path)
        if (
            isinstance(content, File)
            and self._named != "zip"
            and (name != "zip" or content.name.lower().endswith(".zip"))
        ):
            self._is_zipped = False
            return "binary"
        if isinstance(content, bytes) and not self._named and (self._is_zipped or name in ("xlsx", "zip")):
            self._is_zipped = False
            return "text"
        return "text" if name == "binary" and not self._named else name

    def _refuse_mistakes(self, content: Value) -> None:
        """Each would otherwise leave a file that nobody wanted."""
        _refuse_folder(self._path)
        if content is None:
            raise FileFault('"content" is null; for an empty file, give "" or []')
        if self._path.lower().endswith(_ONLY_READ) and not self._named and not isinstance(content, bytes | File):
            raise FileFault("a workbook is written only as .xlsx; give it that name")
        if self._is_zipped and self._settings.append:
            raise FileFault('a .gz file cannot be appended to; append to a plain file, and "write" the packed one')


def open_format(name: FormatName, options: Options, step: StepContext, rejects: Rejects | None) -> Format:
    module, _, class_name = _FORMATS[name].partition(":")
    kind: type[Format] = getattr(import_module(f"operations.file.{module}"), class_name)
    return kind(options, step, rejects)


def _refuse_folder(path: str) -> None:
    if path.endswith(("/", "\\")):
        raise FileFault("the path ends in a folder; add the name of the file")


FILE = StepKind(
    FileSettings,
    use_file,
    brings_data=lambda settings: settings.action in ("read", "parse", "build", "list"),
    check=check,
)
