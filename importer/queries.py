"""A transformation's database input: its tables, and the SQL that reads them."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from importer.credentials import masked
from importer.draft import Draft, Json, quoted
from importer.export import Element, Entity, NeedsWork, text_of
from importer.names import Names, identifier
from importer.paths import is_spelt, real_name
from importer.settings import PLACEHOLDER, template

_NAME = r"""(?:"[^"]*"|`[^`]*`|\[[^\]]*\]|[^\s.,"`\[]+)"""
_TABLE = re.compile(rf"{_NAME}(?:\.{_NAME})*")
_SQL_PIECE = re.compile(rf"'(?:[^']|'')*'|{PLACEHOLDER.pattern}")


def tables_of(structure: Element) -> list[str]:
    return _TABLE.findall(text_of(structure, "DbTables"))


def _parts(table: str) -> list[str]:
    return [part.strip('"`[]') for part in re.findall(_NAME, table)]


class Table:
    def __init__(self, sql: str) -> None:
        self.sql, self.name = sql, _parts(sql)[-1]
        self.parent: Table | None = None
        self.children: list[Table] = []
        # Each column of the parent, with the one here that it has to equal.
        self.links: list[tuple[str, str]] = []
        self.is_single = self.is_optional = False
        self.conditions: list[str] = []
        self.order: list[str] = []

    def is_called(self, written: str) -> bool:
        return is_spelt(written, ":".join(_parts(self.sql))) or is_spelt(written, self.name)


class Database:
    """Raises NeedsWork."""

    def __init__(self, transformation: Entity, source: Entity, draft: Draft) -> None:
        structure = transformation.element.find("InputStructure")
        self._owner, self._draft = transformation, draft
        self._quotes = source["db_begin_quote"], source["db_end_quote"]
        self.tables = {sql: Table(sql) for sql in ([] if structure is None else tables_of(structure))}
        entries = [] if structure is None else structure.findall("SqlScript/Entry[@type='1']")
        self.select = next((text_of(entry, "script").strip() for entry in entries), "")
        if len(self.tables) > 1 and re.search(r"(?i)\bwhere\b", self.select):
            draft.note(
                transformation, "It has several tables, and also a SELECT of one, which is taken to be left over."
            )
        self.select = "" if len(self.tables) > 1 else self.select
        if not (self.tables or self.select):
            raise NeedsWork(f"{transformation} names no table")
        self._relate(structure)
        self._filter(structure)
        roots = [table for table in self.tables.values() if table.parent is None]
        self.root = roots[0] if roots else Table("query")
        if self.tables and len(self.below(self.root)) != len(self.tables):
            raise NeedsWork(f"the tables of {transformation} do not form one tree")
        self._aliases, self._names = dict[tuple[Table, str], tuple[str, str]](), Names("{}_{}")

    def _relate(self, structure: Element) -> None:
        for relation in structure.iterfind("Relations/Relation"):
            parent, child = (self.tables.get(relation.get(key, "")) for key in ("parentTable", "childTable"))
            if parent and child and child.parent is None:
                child.parent, child.is_optional = parent, relation.get("outerJoin") == "true"
                child.is_single = relation.get("onetoOne") == "true"
                parent.children.append(child)
            if parent and child and child.parent is not parent:
                raise NeedsWork(f"the tables of {self._owner} do not form one tree")
            if parent and child:
                child.links.append((relation.get("parentField", ""), relation.get("childField", "")))

    def _filter(self, structure: Element) -> None:
        for entry in structure.iterfind("Filters/Entry"):
            table, condition = self.tables.get(entry.get("table", "")), entry.get("condition", "").strip()
            if table is None or self.select:
                self._draft.note(
                    self._owner, "A filter is left out: it is on another table, or beside a SELECT of its own."
                )
                continue
            column = self._column(table, entry.get("column", ""))
            if re.search(r"(?i)\bor\b", condition):
                self._draft.note(self._owner, "A filter with OR is put in brackets, so that the others hold too.")
                table.conditions.append(f"({column} {condition})")
            elif condition:
                table.conditions.append(f"{column} {condition}")
            if order := re.match(r"(?i)asc|desc", entry.get("sortOrder", "")):
                table.order.append(f"{column} {order[0].upper()}")

    def below(self, table: Table) -> list[Table]:
        found = [table]
        for one in found:
            found += [child for child in one.children if child not in found]
        return found

    def _column(self, table: Table, name: str) -> str:
        return f"{table.sql}.{self._quotes[0]}{name}{self._quotes[1]}"

    def alias(self, table: Table, written: str) -> str:
        """What a column is called in the rows of `joined`."""
        if (key := (table, written.lower())) not in self._aliases:
            wanted = identifier(written if table is self.root else f"{table.name} {written}")
            self._aliases[key] = (
                self._column(table, real_column(written, self._owner, self._draft)),
                self._names.new(wanted),
            )
        return self._aliases[key][1]

    def _on(self, table: Table) -> list[str]:
        assert table.parent
        return [f"{self._column(table, own)} = {self._column(table.parent, other)}" for other, own in table.links]

    def _conditions(self, table: Table, joined: list[Table]) -> list[str]:
        """A table that is not joined still decides which rows there are, unless it is optional."""
        conditions = list(table.conditions)
        for child in table.children:
            if child not in joined and not child.is_optional:
                inner = " AND ".join([*self._on(child), *self._conditions(child, [])])
                conditions.append(f"EXISTS (SELECT 1 FROM {child.sql} WHERE {inner})")
        return conditions

    def joined(self, tables: list[Table]) -> Json:
        """One row for each combination of these tables, which has the columns that were given an `alias`."""
        tables = [table for table in self.below(self.root) if table in tables or table is self.root]
        columns = ",\n  ".join(f"{column} AS {alias.join(self._quotes)}" for column, alias in self._aliases.values())
        lines = [f"SELECT {columns or 1}", f"FROM {self.root.sql}"]
        lines += [
            f"{'LEFT ' * one.is_optional}JOIN {one.sql} ON " + "\n  AND ".join(self._on(one)) for one in tables[1:]
        ]
        return self._finished(lines, tables)

    def alone(self, table: Table) -> Json:
        return self._bound(self.select) if self.select else self._finished([f"SELECT * FROM {table.sql}"], [table])

    def _finished(self, lines: list[str], tables: list[Table]) -> Json:
        if conditions := [one for table in tables for one in self._conditions(table, tables)]:
            lines.append("WHERE " + "\n  AND ".join(conditions))
        if order := [one for table in tables for one in table.order]:
            lines.append(f"ORDER BY {', '.join(order)}")
        return self._bound("\n".join(lines))

    def _bound(self, query: str) -> Json:
        """Variables become parameters. A name in brackets is one only if the project has it, as it may be a column."""
        draft, params = self._draft, dict[str, Any]()

        def bind(piece: re.Match[str]) -> str:
            text = piece[0][1:-1].replace("''", "'") if piece[0][0] == "'" else piece[0]
            names = [one[1] for one in PLACEHOLDER.finditer(text) if one[2] is not None or one[1] in draft.global_names]
            if not names:
                return piece[0]
            draft.note(
                self._owner, "A variable in its SQL is now a parameter, so it can give a value and no longer SQL."
            )
            value = template(text, draft, self._owner)
            name = next((key for key in params if params[key] == value), identifier(names[0]))
            params[name := name if params.get(name, value) == value else f"{name}_{len(params)}"] = value
            return f":{name}"

        sql = _SQL_PIECE.sub(bind, query)
        if masked(sql, draft) != sql:
            raise NeedsWork(f"the SQL of {self._owner} holds a credential")
        return {"query": sql} | ({"params": params} if params else {})

    def attached(self, table: Table, rows: dict[Table, str]) -> str:
        """A script for the table's rows, each with its children. `rows` has the globals of the tables that are read."""
        script = f"${rows[table]}"
        for child in (child for child in table.children if child in rows):
            keys = ", ".join(quoted(name) for link in child.links for name in link)
            script = f"Attach({script}, {quoted(member_for(child))}, {self.attached(child, rows)}, {keys})"
        return script


def real_column(written: str, owner: Entity, draft: Draft) -> str:
    """The export lists no columns. So a sign in a name is known only if the name stands in some SQL or relation."""
    if "?" not in written:
        return written
    known = draft.sql_names
    if found := real_name(written, known):
        return "".join(own if letter == "?" else letter for letter, own in zip(written, found, strict=True))
    signs = Counter(sign for name in known for sign in re.findall(r"(?<=\w)[- ](?=\w)", name))
    guess = written.replace("?", signs.most_common(1)[0][0] if signs else " ")
    draft.note(owner, f"The export spells a column `{written}`. It is taken to be `{guess}`.")
    return guess


def member_for(table: Table) -> str:
    return f"{identifier(table.name)}_rows"


def sheet_of(database: Database, transformation: Entity, draft: Draft) -> str:
    """Raises NeedsWork unless a workbook's query is for all of one sheet."""
    table = re.fullmatch(r"(?is)select\s+\*\s+from\s+(.*?);?", database.select)
    written = table[1] if table else database.root.sql
    sheet = re.fullmatch(r"""[\[`"]?'?([^$]+)\$'?(_xlnm\S*?|_?FilterDatabase)?[\]`"]?""", written)
    if not sheet or (database.select and not table) or len(database.tables) > 1 or database.root.conditions:
        raise NeedsWork(f"{transformation} reads a workbook with a query that is more than one whole sheet")
    if sheet[2]:
        draft.note(transformation, "It read the filtered range of a sheet, and now reads all of that sheet.")
    return sheet[1]
