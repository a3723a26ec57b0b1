"""The connection type `folder`."""

from typing import NamedTuple

from pydantic import Field

from engine import ConnectionType, Settings, StepContext, Template
from operations.file.step import Encoding
from operations.file.text import DEFAULT_ENCODING


class FolderSettings(Settings):
    path: Template[str] = Field(description="The folder. It must be in the project, or in one of its `folders`.")
    file: Template[str] = Field(Template(""), description="The name, or filter with `*` and `?`, if a call gives none.")
    encoding: Template[Encoding] = Field(Template(DEFAULT_ENCODING), description="The encoding of its text files.")


class Folder(NamedTuple):
    path: str
    file: str
    encoding: str


def open_folder(settings: FolderSettings, step: StepContext) -> Folder:
    """A folder for the file functions of scripts, such as `ReadFile`. They cannot leave it."""
    return Folder(step.render(settings.path), step.render(settings.file), step.render(settings.encoding))


FOLDER = ConnectionType(FolderSettings, open_folder, serves=("folder",))
