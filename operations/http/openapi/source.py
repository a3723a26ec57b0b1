"""The files of one document, and the references between their parts. Nothing is fetched."""

from __future__ import annotations

import json
import posixpath
import re
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from engine import Position, decode_text

MOST_BYTES = 256 * 1024 * 1024
_MOST_HOPS = 50
_ENDINGS = (".json", ".yaml", ".yml")


class Broken(ValueError):
    """The whole document cannot be used."""

    def __init__(self, position: Position, message: str) -> None:
        super().__init__(message)
        self.position = position


class Flaw(ValueError):
    """One operation cannot be used."""


class Part:
    """A value of the document, with its file and the JSON pointer to it there."""

    __slots__ = ("file", "pointer", "value")

    def __init__(self, value: Any, file: str, pointer: str = "") -> None:
        self.value, self.file, self.pointer = value, file, pointer

    def __getitem__(self, key: Any) -> Part:
        """A member, or with a number an item. Its value is None if there is none."""
        is_there = isinstance(self.value, list if isinstance(key, int) else dict)
        value = None if not is_there else self.value[key] if isinstance(key, int) else self.value.get(key)
        return Part(value, self.file, f"{self.pointer}/{str(key).replace('~', '~0').replace('/', '~1')}")

    def members(self) -> dict[str, Part]:
        return {key: self[key] for key in self.value} if isinstance(self.value, dict) else {}

    def items(self) -> list[Part]:
        return [self[index] for index in range(len(self.value))] if isinstance(self.value, list) else []

    @property
    def text(self) -> str:
        return str(self.value) if isinstance(self.value, str | int | float) else ""

    def flaw(self, message: str) -> Flaw:
        return Flaw(f"{message} (at {self.file}#{self.pointer})")


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """YAML 1.2, which OpenAPI asks for: `no`, `on` and dates are text, and so is every key.

    The composer is Python's, because the one in C crashes the process on a deeply nested file.
    """

    yaml_implicit_resolvers: Any = {}  # noqa: RUF012

    def __init__(self, stream: str) -> None:
        yaml.CSafeLoader.__init__(self, stream)
        yaml.composer.Composer.__init__(self)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        own, merged = {}, dict[str, Any]()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key should be text", problem_mark=key.start_mark)
            if key.value == "<<" and not key.style:
                sources = self.construct_object(value, deep=True)
                for source in sources if isinstance(sources, list) else [sources]:
                    merged = source | merged if isinstance(source, dict) else merged
            else:
                own[key.value] = self.construct_object(value, deep=True)
        return merged | own


for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(?:0|[1-9][0-9]{0,99})",
    "float": r"[-+]?(?:[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[0-9]+[eE][-+][0-9]{1,2})",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def read_bytes(folder: Path, name: str) -> bytes:
    try:
        with (folder / name).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Broken(Position(name), f"the file cannot be read: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise Broken(Position(name), f"the file is larger than the limit of {MOST_BYTES >> 20} MiB")
    return data


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()


def parsed(data: bytes, name: str) -> Any:
    try:
        text = decode_text(data, None)
    except ValueError as error:
        raise Broken(Position(name), f"the file cannot be read as text: {error}; save it as UTF-8") from None
    try:
        if name.lower().endswith(".json") or (text[:100].lstrip()[:1] == "{" and not name.lower().endswith(_ENDINGS)):
            return json.loads(text, strict=False)
        return yaml.load(text, _Loader)
    except json.JSONDecodeError as error:
        found = _found(text, error.pos)
        raise Broken(Position(name, error.lineno, error.colno), f"invalid JSON: {error.msg}{found}") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        position = Position(name, mark.line + 1, mark.column + 1) if mark else Position(name)
        raise Broken(position, f"invalid YAML: {error.problem}{_found(text, mark.index) if mark else ''}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Broken(Position(name, line), f"invalid YAML: {error.reason}") from None
    except RecursionError:
        raise Broken(Position(name), "the file nests too deeply") from None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise Broken(Position(name), f"the file has a value that cannot be read: {error}") from None


def _found(text: str, index: int) -> str:
    """With escapes, which show a tab or a no-break space."""
    return f", between {text[max(index - 20, 0) : index]!r} and {text[index : index + 20]!r}" if text.strip() else ""


class Source:
    """`name` is that of the main file in `folder`. Other files must be in that folder, or in the main file's."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._bounds = [folder.resolve(), (folder / name).parent.resolve()]
        # Of each file that has been read.
        self.digests: dict[str, str] = {}
        self._files: dict[str, Any] = {}
        self.root = root = self._file(name)
        version = root["openapi"].text or root["swagger"].text
        if not version:
            raise Broken(
                Position(name), 'this is no OpenAPI document: it has neither "openapi" nor "swagger" at its top'
            )
        self.is_swagger = not root["openapi"].text
        if not re.match(r"2(\.0)*$" if self.is_swagger else r"3(\.[012](\D|$)|$)", version):
            raise Broken(Position(name), f"the version {version} is not one of Swagger 2.0 and OpenAPI 3.0 to 3.2")
        if not isinstance(root["paths"].value, dict | None):
            raise Broken(Position(name), '"paths" should be a mapping from each path to its operations')

    def _file(self, name: str) -> Part:
        if name not in self._files:
            self.digests[name] = ""
            self.digests[name] = digest_of(data := read_bytes(self._folder, name))
            self._files[name] = parsed(data, name)
        return Part(self._files[name], name)

    def target(self, part: Part) -> Part:
        """What the part's `$ref` points at. Raises Flaw."""
        reference = part["$ref"].text
        file, _, pointer = reference.partition("#")
        found = self._other_file(part, unquote(file)) if file else self._file(part.file)
        if pointer and not pointer.startswith("/"):
            raise part.flaw(f'the reference "{reference}" is no JSON pointer')
        for segment in pointer.split("/")[1:]:
            key = segment.replace("~1", "/").replace("~0", "~")
            is_index = isinstance(found.value, list) and key.isdecimal() and len(key) < 9
            if is_index and int(key) < len(found.value):
                found = found[int(key)]
            else:
                found = found[key] if found[key].value is not None else found[unquote(key)]
        if found.value is None:
            raise part.flaw(f'the reference "{reference}" leads nowhere')
        return found

    def _other_file(self, part: Part, written: str) -> Part:
        if re.match(r"\w+:|//", written):
            raise part.flaw(f'"{written}" is not fetched; save it beside the document, and refer to that file')
        name = posixpath.normpath(posixpath.join(posixpath.dirname(part.file), written))
        is_allowed = "\0" not in name and name.lower().endswith(_ENDINGS)
        if not (is_allowed and any(map((self._folder / name).resolve().is_relative_to, self._bounds))):
            raise part.flaw(f'"{written}" should be a JSON or YAML file of the project')
        try:
            return self._file(name)
        except Broken as error:
            raise part.flaw(f"{error.position}: {error}") from None

    def followed(self, part: Part) -> Part:
        """The part itself, or where its chain of references ends. Raises Flaw."""
        for _ in range(_MOST_HOPS):
            if not isinstance(part["$ref"].value, str):
                return part
            part = self.target(part)
        raise part.flaw("the references go round in a circle")
