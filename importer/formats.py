"""Flat-file formats."""

from __future__ import annotations

from typing import NamedTuple

from importer.draft import Draft, Json
from importer.export import Entity, NeedsWork

_CONVERSIONS = {"Integer": "Int", "Long": "Int", "Float": "Double", "Double": "Double", "Boolean": "Bool"}


class Column(NamedTuple):
    # The script function that gives a value of its type, unless it is text.
    conversion: str | None
    default: str


class Format:
    """Raises NeedsWork."""

    def __init__(self, document: Entity, draft: Draft) -> None:
        draft.used.add(document.id)
        element, delimiter = document.element, document.element.find("Delimiter")
        segments, fields = element.findall("Structure//Segment"), element.findall("Structure//Field")
        is_fixed = element.find("Structure/Properties/Item[@key='fixedField'][@value='1']") is not None
        if len(segments) > 1 or is_fixed or delimiter is None or document.is_on("edifact"):
            raise NeedsWork(f"{document} has fixed widths or several kinds of line")
        if document["text_qualifier"] not in ("", '"'):
            raise NeedsWork(f'{document} quotes its cells with another sign than "')
        for field in fields:
            if field.get("format") or field.get("type", "String") not in ("String", *_CONVERSIONS):
                draft.note(document, f"The type or format of the field {field.get('name')} is not applied: it is text.")
        self.columns = {
            one.get("name", ""): Column(_CONVERSIONS.get(one.get("type", "")), one.get("default", "")) for one in fields
        }
        if len(self.columns) < len(fields) or not fields:
            raise NeedsWork(f"{document} has no fields, or two of one name")
        self.settings: Json = {"format": "csv", "delimiter": delimiter.get("value", ",").replace("\t", "tab")}
        self.settings["columns"] = list(self.columns)
        if not document["text_qualifier"] or document["qualifier_mode"] == "ALWAYS":
            self.settings["quoting"] = "all" if document["text_qualifier"] else "none"
