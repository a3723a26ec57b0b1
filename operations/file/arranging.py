"""The actions of a `file` step that do not look into files: `list`, `move` and `delete`."""

from engine import StepContext, Value
from operations.file.effects import FileEffect, change
from operations.file.errors import FileFault, naming, quoted
from operations.file.folders.base import Folder, is_filter
from operations.file.paths import fill_path
from operations.file.settings import FileSettings


def _connection(settings: FileSettings) -> dict[str, str]:
    return {"connection": str(settings.connection)} if settings.connection else {}


def list_files(path: str, folder: Folder, settings: FileSettings, step: StepContext) -> Value:
    def perform() -> list[dict[str, Value]]:
        with folder.session(step) as session:
            own = None if is_filter(path) else session.entry(path)
            is_folder = path.endswith(("/", "\\")) or (own and own.is_folder)
            entries = session.matches(path.rstrip("/\\") + "/*" if is_folder else path)
            if not (entries or own or is_folder or is_filter(path) or "." in path.rpartition("/")[2]):
                # It may well be a misspelt folder, which must not pass for an empty one.
                entries = session.matches(f"{path}/*")
        return [
            {"name": name.rpartition("/")[2], "path": name.removeprefix("./"), "size": size, "modified": modified}
            for name, size, modified, _ in entries
        ]

    def read(entries: list[Value]) -> list[Value]:
        # A project test may answer with just the paths.
        given = [one if isinstance(one, dict) else {"path": str(one)} for one in entries]
        names = [str(one.get("path", "")).rpartition("/")[2] for one in given]
        return [
            {"name": name, "path": "", "size": 0, "modified": None} | one
            for name, one in zip(names, given, strict=True)
        ]

    effect = FileEffect(step, list, "a list of paths, or of files with their `path`", ["in/example.csv"])
    return effect.run({"list": path} | _connection(settings), perform, repeatable=True, read=read)


def move_files(path: str, folder: Folder, settings: FileSettings, step: StepContext) -> None:
    assert settings.to
    with naming(f"cannot move {quoted(path)}"):
        to = fill_path(step.pieces(settings.to))
    to += path.replace("\\", "/").rpartition("/")[2] if to.endswith(("/", "\\")) else ""
    overwrite = bool(settings.overwrite and step.render(settings.overwrite))

    def perform() -> None:
        with folder.session(step) as session:
            session.move(path, to, if_exists=None if overwrite else 'to replace it, add "overwrite: true"')

    request = {"move": path, "to": to} | ({"overwrite": True} if overwrite else {}) | _connection(settings)
    change(step, request, perform, repeatable=True)


def delete_files(path: str, folder: Folder, settings: FileSettings, step: StepContext) -> None:
    def perform() -> None:
        with folder.session(step) as session:
            # As a missing file counts as deleted, a filter would seem to have worked.
            if is_filter(path) and not session.entry(path):
                raise FileFault('"delete" takes one file and no wildcards; "list" them, and delete each in a loop')
            session.delete(path)

    change(step, {"delete": path} | _connection(settings), perform, repeatable=True)
