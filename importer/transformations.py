"""A transformation as a `transform` step, with what the steps around it need."""

from __future__ import annotations

from typing import NamedTuple

from importer.credentials import masked
from importer.draft import Draft, Json, Part
from importer.endpoints import Endpoints, is_workbook
from importer.export import Entity, NeedsWork
from importer.formats import Format
from importer.mappings import Mapper, rules_of
from importer.names import identifier
from importer.queries import Database, real_column, sheet_of, tables_of
from importer.scripts import Scripts
from importer.settings import template
from importer.structures import DATABASE, FLAT, JSON, NOTHING, XML, Flat, Join, NeedsTree, Rows, Structure, Tables, Tree


class Converted(NamedTuple):
    """A transformation. `reading` and `writing` are the settings of the `file` steps around it."""

    step: Json
    reading: Json
    writing: Json
    # For a database, the steps that read it.
    queries: list[Json]


def keep_rules(transformation: Entity, folder: str, draft: Draft) -> str:
    draft.used.add(transformation.id)
    text = "\n\n".join(f"{target}\t{formula.strip()}" for target, formula in rules_of(transformation))
    return draft.add_file(folder, transformation.name, ".txt", masked(text, draft))


def convert(
    rules: Entity, source: Entity | None, part: Part, draft: Draft, endpoints: Endpoints, scripts: Scripts
) -> Converted:
    """Raises NeedsWork."""
    kinds = rules.number("source_type_id", NOTHING), rules.number("target_type_id", NOTHING)
    if not {FLAT, DATABASE, XML, JSON, NOTHING}.issuperset(kinds):
        raise NeedsWork(f"{rules} reads or writes the structure of a connector")
    format = Format(draft.export.need(rules["target_text_doc"], "Document"), draft) if kinds[1] == FLAT else None
    tree = Tree(rules, "target", draft) if kinds[1] in (XML, JSON) else None

    def mapped(structure: Structure) -> Json:
        return Mapper(rules, structure, scripts, part, draft).settings(format.columns if format else tree)

    queries: list[Json] = []
    if kinds[0] == DATABASE:
        named = rules.element.find("InputStructure[@sourceId]")
        source = source or draft.export.need(
            rules["source_sourceid"] if named is None else named.get("sourceId"), "Source"
        )
        database, connection = Database(rules, source, draft), endpoints.name(source)
        structure: Structure = Rows(rules) if len(database.tables) < 2 else (Tables if tree else Join)(rules, database)
        try:
            settings = mapped(structure)
        except NeedsTree:
            settings = mapped(structure := Tables(rules, Database(rules, source, draft)))
        if is_workbook(source):
            read = {"connection": connection, "read": draft.connections[connection]["file"], "format": "xlsx"}
            queries = [
                {"file": read | {"sheet": template(sheet_of(database, rules, draft), draft, rules), "skip_last": 0}}
            ]
        elif isinstance(structure, Tables):
            queries = structure.steps(connection, draft)
        else:
            queries = [{"sql": {"connection": connection, **database.alone(database.root)}}]
    else:
        if kinds[0] == FLAT:
            structure = Flat(rules, Format(draft.export.need(rules["source_text_doc"], "Document"), draft))
        else:
            structure = Structure(rules) if kinds[0] == NOTHING else Tree(rules, "source", draft)
        settings = mapped(structure)
    writing = _insert(rules, settings, draft) if kinds[1] == DATABASE else (format or tree or Structure(rules)).settings
    draft.used.add(rules.id)
    return Converted({"name": rules.name, "transform": settings}, structure.settings, writing, queries)


def _insert(rules: Entity, settings: Json, draft: Draft) -> Json:
    """Also gives the fields of the mapping the names of the statement's parameters."""
    output = rules.element.find("OutputStructure")
    tables = [] if output is None else tables_of(output)
    if len(tables) != 1 or output.find("SqlScript/Entry") is not None or output.find("Relations/Relation") is not None:
        raise NeedsWork(f"{rules} writes to a database in another way than by adding rows to one table")
    draft.note(rules, "It is taken to add rows to its table. If Studio updated them by a key, change the statement.")
    record = settings["mapping"][0] if isinstance(settings["mapping"], list) else settings["mapping"]
    while "each" in record or record.keys() == {"where", "map"}:
        record = record["map"]
    columns = {identifier(name): name for name in record}
    if len(columns) < len(record):
        raise NeedsWork(f"{rules} fills two columns whose names differ only in their signs")
    for key, name in columns.items():
        record[key] = record.pop(name)
    quote = tables[0][0] + tables[0][-1] if tables[0][0] in '"`[' else "  "
    names = ", ".join(f"{quote[0]}{real_column(name, rules, draft)}{quote[1]}".strip() for name in columns.values())
    return {"query": f"INSERT INTO {tables[0]} ({names})\nVALUES ({', '.join(f':{key}' for key in columns)})"}
