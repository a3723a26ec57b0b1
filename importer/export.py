"""An export as entities: operations, scripts, sources and the rest, each with its settings."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from lxml import etree

from engine import UsageError
from importer.containers import read_files

Element = Any


class NeedsWork(Exception):
    """Something cannot be carried over. The text says why, and is what its step then fails with."""


class Entity:
    def __init__(self, element: Element) -> None:
        header, location = element.find("Header"), element.find("Location")
        self.element = element
        self.id: str = header.get("ID").lower()
        self.kind: str = element.get("type", "")
        self.name = "".join(c if c.isprintable() else " " for c in header.get("Name", "")).strip() or "Unnamed"
        self.is_deleted = header.get("Deleted") == "true"
        self.folder: tuple[str, ...] = ()
        # For a source or a target.
        self.location: str = "" if location is None else location.get("type", "")
        items = [*element.iterfind("Properties/Item"), *element.iterfind("Location/Data/Properties/Item")]
        # Encrypted values are never read.
        self.encrypted = {item.get("key") for item in items if item.get("enc") == "true"}
        self._items: dict[str, str] = {
            one.get("key"): one.get("value", "") for one in items if one.get("enc") != "true"
        }
        about = text_of(header, "Description") or self["description"] or self["Description"]
        self.description = " ".join(about.split())

    def __getitem__(self, key: str) -> str:
        return self._items.get(key, "")

    def has(self, key: str) -> bool:
        return bool(self[key]) or key in self.encrypted

    def is_on(self, key: str) -> bool:
        return self[key].lower() in ("1", "true")

    def number(self, key: str, default: int = 0) -> int:
        text = self[key].strip()
        return int(text) if text.isascii() and text.removeprefix("-").isdigit() and len(text) < 10 else default

    def __str__(self) -> str:
        return f'the {_WORDS.get(self.kind, self.kind.lower())} "{self.name}"'


_WORDS = {"Document": "file format", "EmailMessage": "mail", "ProjectVariable": "variable"}


class Export:
    """Raises UsageError."""

    def __init__(self, source: Path) -> None:
        files = read_files(source)
        self.schemas = {name.name: data for name, data in files.items() if name.suffix.lower() == ".xsd"}
        project = parse(files.pop(PurePosixPath("project.xml")), f"{source}: project.xml")
        if project.tag != "Project":
            raise UsageError(f"{source} has a project.xml, but not one of Jitterbit Design Studio")
        self.name = " ".join(project.get("name", "").split()) or "Imported"
        found: dict[str, Entity] = {}
        for name, data in files.items():
            if name.suffix.lower() == ".xml" and name.parts[0] != "files":
                root = parse(data, f"{source}: {name}")
                if root.tag == "Entity" and root.find("Header[@ID]") is None:
                    raise UsageError(f"{source}: {name} is damaged, as it has no header; export the project again")
                if root.tag == "Entity":
                    found.setdefault((entity := Entity(root)).id, entity)
        # Those that the project lists, and that have no file.
        self.missing: list[str] = []
        for listed in project.iter("Entity"):
            if own := found.get(listed.get("entityId", "").lower()):
                own.folder = tuple(one.get("name", "") for one in listed.iterancestors("Folder"))[::-1]
            else:
                self.missing.append(listed.get("name", ""))
        self.entities = sorted(found.values(), key=lambda one: (one.folder, one.name.casefold(), one.id))
        self._by_id = {one.id: one for one in self.entities if not one.is_deleted}
        if not any(self.of("Operation")):
            raise UsageError(f"{source} has no operation, so there is nothing to import")

    def of(self, kind: str) -> Iterator[Entity]:
        return (one for one in self._by_id.values() if one.kind == kind)

    def find(self, id: str | None, *kinds: str) -> Entity | None:
        entity = self._by_id.get((id or "").lower())
        return entity if entity and (not kinds or entity.kind in kinds) else None

    def need(self, id: str | None, kind: str) -> Entity:
        if entity := self.find(id, kind):
            return entity
        raise NeedsWork(f"its {_WORDS.get(kind, kind.lower())} is not in the export")


def parse(data: bytes, name: str) -> Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root: Element = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        # The parser's own message may quote a credential.
        raise UsageError(f"{name} is no valid XML, at line {error.lineno}; export the project again") from None
    if root.getroottree().docinfo.doctype:
        raise UsageError(f"{name} has a DOCTYPE, which could declare entities. No export has one, so it is refused")
    return root


def text_of(element: Element, name: str) -> str:
    return str(element.findtext(f"konga.string[@name='{name}']") or "").replace("\r\n", "\n").replace("\r", "\n")
