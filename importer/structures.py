"""What a transformation reads: how a path into it is written in a mapping, and which steps fetch it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from importer.draft import Draft, Json, quoted
from importer.export import Entity, NeedsWork
from importer.formats import Format
from importer.names import identifier
from importer.paths import LEAF, ONCE, REPEATS, Path, Segment, real_name
from importer.queries import Database, Table, member_for
from importer.schemas import Node, Schema

FLAT, DATABASE, XML, NOTHING, JSON = 1, 3, 4, 13, 17
# In JSON, these repeating nodes are the elements of the array above them.
ELEMENTS = ("item", "array")


class Key(NamedTuple):
    """One move into the data. Without a `name`, into the list that is there. `instance` is as in `Segment`."""

    name: str | None
    repeats: bool = False
    instance: str | None = None


Keys = tuple[Key, ...]
# The locals of the loops around a formula, by the keys that lead to their items.
Scope = Mapping[Keys, str]
_ROWS = Key(None, True)


def expression(keys: Keys, scope: Scope, *, whole_list: bool = False) -> str:
    """A repeating node that no loop is at gives its first instance, or with `whole_list` all if it is the last key."""
    length = max((len(own) for own in scope if keys[: len(own)] == own and not (whole_list and own == keys)), default=0)
    text = scope[keys[:length]] if length else "Source"
    # The moves since the last list of all instances, which are made in each of those.
    plucked: list[str | int] | None = None
    for place, (name, repeats, instance) in enumerate(keys[length:], length + 1):
        is_all = repeats and (instance == "" or (whole_list and place == len(keys)))
        moves: list[str | int] = [] if name is None else [name]
        moves += [max(int(instance or 1) - 1, 0)] * (repeats and not is_all)
        if plucked is None:
            text += "".join(map(_access, moves))
        else:
            plucked += moves
        if is_all:
            text, plucked = _pluck(text, plucked), []
    return _pluck(text, plucked) if plucked else text


def _access(move: str | int) -> str:
    return (
        f"[{move}]"
        if isinstance(move, int)
        else f".{move}"
        if re.fullmatch(r"[A-Za-z_]\w*", move, re.ASCII)
        else f"[{quoted(move)}]"
    )


def _pluck(text: str, moves: list[str | int] | None) -> str:
    arguments = "".join(f", {move if isinstance(move, int) else quoted(move)}" for move in moves or ())
    return f"Pluck({text}{arguments})" if moves else text


class Structure:
    """As such, that of a transformation without a source."""

    # How a `file` step reads it.
    settings: Json = {}  # noqa: RUF012
    is_joined = False

    def __init__(self, owner: Entity) -> None:
        self._owner = owner

    def keys(self, path: Path) -> Keys:
        """To the items of a loop."""
        if path:
            raise NeedsWork(f"{self._owner} has no source, but reads {path[0].name}")
        return ()

    def read(self, path: Path, scope: Scope, *, is_node: bool, is_copy: bool) -> str:
        """`is_copy` says that the value is only passed on, so that text may stay text."""
        return expression(self.keys(path), scope)

    def is_column(self, word: str) -> bool:
        return False


class Rows(Structure):
    """A sheet, or one table. Its columns are not known until it is read."""

    def keys(self, path: Path) -> Keys:
        return (_ROWS,)

    def read(self, path: Path, scope: Scope, *, is_node: bool, is_copy: bool) -> str:
        instance = path[0].instance if path[1:] else None
        return expression(
            (_ROWS._replace(instance=instance), *([] if is_node else [Key(self._column(path[-1].name))])), scope
        )

    def _column(self, written: str) -> str:
        # A row finds its column with an underscore in place of any sign.
        return written.replace("?", "_")

    def is_column(self, word: str) -> bool:
        return True


class Flat(Rows):
    def __init__(self, owner: Entity, format: Format) -> None:
        super().__init__(owner)
        self._columns, self.settings = format.columns, format.settings

    def read(self, path: Path, scope: Scope, *, is_node: bool, is_copy: bool) -> str:
        text = super().read(path, scope, is_node=is_node, is_copy=is_copy)
        conversion, default = self._columns[self._column(path[-1].name)]
        text = f"IfEmpty({text}, {quoted(default)})" if default else text
        return f"{conversion}({text})" if conversion else text

    def _column(self, written: str) -> str:
        if (name := real_name(written, self._columns)) is None:
            raise NeedsWork(f"{self._owner} reads {written}, which its file format does not have")
        return name

    def is_column(self, word: str) -> bool:
        return real_name(word, self._columns) is not None


class NeedsTree(Exception):
    """The rows of a join cannot give what a formula reads."""


class Tables(Structure):
    """Several tables. Each is read by itself, and its rows are attached to those of its parent."""

    def __init__(self, owner: Entity, database: Database) -> None:
        super().__init__(owner)
        self.database, self.used = database, [database.root]

    def _tables(self, path: Path) -> list[Table]:
        tables: list[Table] = []
        for segment in path:
            candidates = tables[-1].children if tables else [self.database.root]
            if (table := next((one for one in candidates if one.is_called(segment.name)), None)) is None:
                raise NeedsWork(
                    f"{self._owner} reads the table {segment.name} in a place where its input does not have it"
                )
            tables.append(table)
        self.used += [table for table in tables if table not in self.used]
        return tables

    def keys(self, path: Path) -> Keys:
        pairs = zip(self._tables(path), path, strict=True)
        return tuple(
            Key(member_for(table) if table.parent else None, True, segment.instance) for table, segment in pairs
        ) or (_ROWS,)

    def read(self, path: Path, scope: Scope, *, is_node: bool, is_copy: bool) -> str:
        if is_node:
            return expression(self.keys(path), scope, whole_list=True)
        return expression((*self.keys(path[:-1]), Key(path[-1].name.replace("?", "_"))), scope)

    def steps(self, connection: str, draft: Draft) -> list[Json]:
        draft.note(
            self._owner, "Its tables are read one by one and held in memory, and their keys are compared as text."
        )
        rows = {table: draft.own_global(member_for(table)) for table in self.used}
        steps: list[Json] = [
            {"sql": {"connection": connection, **self.database.alone(one)}, "save": rows[one]} for one in rows
        ]
        return [*steps, {"transform": {"mapping": self.database.attached(self.database.root, rows)}}]


class Join(Tables):
    """The same as one query, for a flat target: one row for each line, with the fields of its heads."""

    is_joined = True

    def __init__(self, owner: Entity, database: Database) -> None:
        super().__init__(owner, database)
        self._looped: list[Table] = [database.root]

    def keys(self, path: Path) -> Keys:
        self._looped += self._tables(path)
        return (_ROWS,)

    def read(self, path: Path, scope: Scope, *, is_node: bool, is_copy: bool) -> str:
        tables = self._tables(path[:-1]) or [self.database.root]
        is_one = all(table.is_single or table in self._looped for table in tables)
        if is_node or not is_one or any(segment.instance is not None for segment in path):
            raise NeedsTree
        return expression((_ROWS, Key(self.database.alias(tables[-1], path[-1].name))), scope)

    def steps(self, connection: str, draft: Draft) -> list[Json]:
        return [{"sql": {"connection": connection, **self.database.joined(self.used)}}]


class Tree(Structure):
    """XML or JSON, as a source or a target. `side` is "source" or "target"."""

    def __init__(self, owner: Entity, side: str, draft: Draft) -> None:
        super().__init__(owner)
        self.is_json, self._draft = owner.number(f"{side}_type_id") == JSON, draft
        self.settings = {"format": "json" if self.is_json else "xml"}
        namespace, _, root = owner[f"{side}dtd_root"].removeprefix("{").rpartition("}")
        self.namespace, self.schema = namespace, Schema(draft.export, owner[f"{side}_xml"])
        self.root_name = root or "json" * self.is_json
        if self.schema.root(self.root_name) is None:
            draft.note(
                owner,
                "A schema is missing, so values keep their types, and fields the order of their rules.",
            )

    def resolved(self, path: Path) -> list[tuple[Segment, Node | None]]:
        """Each segment with its real name and its node. Those that only choose a type are left out."""
        found: list[tuple[Segment, Node | None]] = []
        for place, segment in enumerate(path):
            parent = found[-1][1] if found else None
            known = (parent.attributes if segment.mark == LEAF else parent.children) if parent else {}
            name = real_name(segment.name, known)
            is_choice = any(one.name.isdecimal() and one.mark == ONCE for one in path[max(place - 1, 0) : place + 1])
            if not name and found and not self.is_json and (is_choice or (parent and parent.type_name == segment.name)):
                continue
            if not name and "?" in segment.name:
                name = segment.name.replace("?", " " if self.is_json else "-")
                self._draft.note(self._owner, f"The export spells a name `{segment.name}`. It is taken to be `{name}`.")
            node = known.get(name or "") if found else self.schema.root(name or segment.name)
            found.append((segment._replace(name=name or segment.name), node))
        return found

    def keys(self, path: Path) -> Keys:
        keys = []
        for (name, mark, instance), _ in self.resolved(path)[self.is_json :]:
            is_element = self.is_json and mark == REPEATS and name in ELEMENTS
            keys.append(Key(None if is_element else name, mark == REPEATS, instance))
        return tuple(keys)

    def read(self, path: Path, scope: Scope, *, is_node: bool, is_copy: bool) -> str:
        keys, resolved = self.keys(path), self.resolved(path)
        if is_node or self.is_json:
            return expression(keys, scope, whole_list=is_node)
        last, node = resolved[-1]
        if last.mark == LEAF:
            text = f"ElementValue({expression(keys[:-1], scope)}, {quoted(last.name)})"
        else:
            text = (
                expression(keys, scope) if node and not node.attributes else f"ElementValue({expression(keys, scope)})"
            )
        conversion = node and node.conversion
        return f"{conversion}({text})" if conversion not in (None, "String") and not is_copy else text


def local_for(keys: Keys) -> str:
    """What a loop calls its item."""
    name = next((key.name for key in reversed(keys) if key.name), None)
    return identifier(name).removesuffix("_rows") if name and keys[-1].name else "item" if name else "row"
