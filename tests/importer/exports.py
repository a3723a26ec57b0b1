"""Invented exports of Design Studio. Each function gives one entity, whose id follows from its kind and name."""

import uuid
import zipfile
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

FLAT, DATABASE, XML, NOTHING, JSON = 1, 3, 4, 13, 17
_PREFIXES = {"Operation": "op", "Script": "sc", "Source": "s", "Target": "t", "EmailMessage": "m"}


class Encrypted(str):
    pass


SEALED = Encrypted("c2VhbGVkLXZhbHVl")


class Entity(NamedTuple):
    kind: str
    name: str
    id: str
    text: str
    folder: str
    # Those that it refers to, which are exported with it.
    parts: tuple = ()

    @property
    def ref(self):
        return f'"{_PREFIXES[self.kind]}.{self.id}"'


def id_of(key):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, key))


def _properties(items):
    def item(key, value):
        text = value.id if isinstance(value, Entity) else str(value)
        mark = ' enc="true"' if isinstance(value, Encrypted) else ""
        return f"<Item key={quoteattr(key)} value={quoteattr(text)}{mark}/>"

    return f"<Properties>{''.join(item(*one) for one in items.items())}</Properties>"


def text(name, value):
    return f'<konga.string name="{name}">{escape(value)}</konga.string>'


def entity(kind, name, body="", *, folder="", key="", parts=(), **items):
    id = id_of(kind + name + key)
    header = f'<Header Deleted="false" ID="{id}" Name={quoteattr(name)}><konga.string name="Description"/></Header>'
    parts = (*parts, *(one for one in items.values() if isinstance(one, Entity)))
    return Entity(kind, name, id, f'<Entity type="{kind}">{header}{_properties(items)}{body}</Entity>', folder, parts)


def script(name, code, **options):
    return entity("Script", name, text("script", code if code[:1] == "<" else f"<trans>{code}</trans>"), **options)


def operation(name, *steps, **items):
    """A step is an entity, the code of a script, or XML."""
    steps = [
        script(f"{name} {number}", step) if isinstance(step, str) and "contentId" not in step else step
        for number, step in enumerate(steps)
    ]
    activities = "".join(
        step if isinstance(step, str) else f'<{step.kind.upper()} contentId="{step.id}" role="{step.kind}"/>'
        for step in steps
    )
    parts = [step for step in steps if isinstance(step, Entity)]
    return entity(
        "Operation", name, f"<Pipeline><Activities>{activities}</Activities></Pipeline>", parts=parts, **items
    )


def _endpoint(kind, name, type, items):
    body = f'<Location type="{type}"><Data>{_properties(items)}</Data></Location>'
    return entity(kind, name, body, parts=[one for one in items.values() if isinstance(one, Entity)])


def source(name, type="TemporaryStorage", **items):
    return _endpoint("Source", name, type, items)


def target(name, type="TemporaryStorage", **items):
    return _endpoint("Target", name, type, items)


def variable(name, value=SEALED, **items):
    return entity("ProjectVariable", name, value=value, **items)


def document(fields, delimiter=",", text_qualifier='"'):
    """`fields` is as "Sku Qty:Integer"."""
    typed = [(*field.split(":"), "String")[:2] for field in fields.split()]
    listed = "".join(f'<Field name="{name}" type="{type}"/>' for name, type in typed)
    body = (
        f"<Delimiter value={quoteattr(delimiter)}/><Structure><Segment><Fields>{listed}</Fields></Segment></Structure>"
    )
    return entity("Document", fields + delimiter, body, text_qualifier=text_qualifier, qualifier_mode="WHEN_NEEDED")


def tables(*names, select="", relations=(), filters=(), side="InputStructure"):
    """A relation is (parent, its column, child, its column), and a filter (table, column, SQL, order)."""
    body = text("DbTables", "".join(f"{name}," for name in names))
    body += f'<SqlScript><Entry type="1">{text("script", select)}</Entry></SqlScript>' if select else ""
    for group, tag, keys, rows in (
        ("Relations", "Relation", ("parentTable", "parentField", "childTable", "childField"), relations),
        ("Filters", "Entry", ("table", "column", "condition", "sortOrder"), filters),
    ):
        written = (" ".join(f"{key}={quoteattr(value)}" for key, value in zip(keys, row, strict=True)) for row in rows)
        body += f"<{group}>{''.join(f'<{tag} {one}/>' for one in written)}</{group}>"
    return f"<{side}>{body}</{side}>"


def transformation(name, reads, writes, rules):
    """A side is a document, `tables`, None, or (XML or JSON, the schema's file, its root)."""
    items, body = {}, ""
    for side, structure in (("source", reads), ("target", writes)):
        if isinstance(structure, Entity):
            items |= {f"{side}_type_id": FLAT, f"{side}_text_doc": structure}
        elif isinstance(structure, tuple):
            items |= dict(zip((f"{side}_type_id", f"{side}_xml", f"{side}dtd_root"), structure, strict=True))
        else:
            items[f"{side}_type_id"], body = DATABASE if structure else NOTHING, body + (structure or "")
    lines = (f"{key}\t{rule if key[0] == '[' else f'<trans>{rule}</trans>'}" for key, rule in rules.items())
    body += "<Mappings>" + "".join(f"<Mapping>{text('expr', line)}</Mapping>" for line in lines) + "</Mappings>"
    return entity("Transformation", name, body, **items)


def files_of(*entities, schemas=None):
    """By their names below the project's folder."""
    everything = list(entities)
    for one in everything:
        everything += [part for part in one.parts if part not in everything]
    listed = ""
    for one in everything:
        entry = f'<Entity entityId="{one.id}" name={quoteattr(one.name)}/>'
        entry = f"<Folder name={quoteattr(one.folder)}>{entry}</Folder>" if one.folder else entry
        listed += f'<EntityType name="{one.kind}">{entry}</EntityType>'
    files = {"project.xml": f'<Project name="Shop">{listed}</Project>', "jitterpak.properties": ""}
    files |= {f"files/{name}": schema for name, schema in (schemas or {}).items()}
    return files | {f"Data/{one.kind}/{one.id}.xml": one.text for one in everything}


def write_jpk(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"Shop/{name}", content)
    return path


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
