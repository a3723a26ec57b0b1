"""A transformation's rules as a `mapping`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from importer.draft import Draft, Json, Part, quoted
from importer.export import Entity, NeedsWork, text_of
from importer.formats import Column
from importer.names import Names
from importer.paths import LEAF, REPEATS, Path, Segment, path_of, real_name, start_of, with_paths_read
from importer.schemas import Node
from importer.scripts import Scripts, is_blank, untagged
from importer.structures import ELEMENTS, Keys, NeedsTree, Scope, Structure, Tree, expression, local_for
from importer.tokens import code_of, tokens_of

_CONDITION, _PRESCRIPT = "/PRECONDITION/", "//PRESCRIPT/"


def rules_of(transformation: Entity) -> list[tuple[str, str]]:
    """Each target, with its formula or the source of its loop."""
    texts = (text_of(mapping, "expr") for mapping in transformation.element.iterfind("Mappings/Mapping"))
    return [
        (target.strip(), formula) for target, _, formula in (text.partition("\t") for text in texts) if target.strip()
    ]


class _Target:
    """A node of the target, with the rules that are about it."""

    def __init__(self, segment: Segment, node: Node | None = None) -> None:
        self.segment, self.node = segment, node
        self.children: dict[Segment, _Target] = {}
        self.loops: list[Path] = []
        self.condition = self.formula = ""


class Mapper:
    """`target` is the columns of a flat target, if they are known, or a tree. Raises NeedsWork."""

    def __init__(self, transformation: Entity, source: Structure, scripts: Scripts, part: Part, draft: Draft) -> None:
        self._owner, self._source, self._scripts, self._part, self._draft = transformation, source, scripts, part, draft
        self._rules = [(target, formula) for target, formula in rules_of(transformation) if not is_blank(formula)]
        words = {token.text for _, formula in self._rules for token in tokens_of(formula) if token.kind == "word"}
        self._words = ("source", "true", "false", *words)

    def settings(self, target: dict[str, Column] | Tree | None) -> Json:
        settings: Json = {}
        if scripts := [self._formula(formula, {}) for name, formula in self._rules if name.endswith(_PRESCRIPT)]:
            settings["script"] = "\n;\n".join(scripts)
        root = self._tree(target if isinstance(target, Tree) else None)
        if isinstance(target, Tree):
            mapping = self._node(root, {}, target, "")
            return settings | {"numbers": "studio", "mapping": mapping.get("json", {}) if target.is_json else mapping}
        if any(child.children for child in root.children.values()):
            raise NeedsWork(f"{self._owner} has paths in a flat target")
        if target is not None:
            settings["fields"] = "text"
        mapping = self._looped(root, {}, lambda scope: self._record(root, scope, target))
        return settings | {"numbers": "studio", "mapping": mapping}

    def _tree(self, tree: Tree | None) -> _Target:
        root = _Target(Segment("", REPEATS if tree is None else LEAF))
        for name, formula in (rule for rule in self._rules if not rule[0].endswith(_PRESCRIPT)):
            is_loop, node = name.startswith("[") and name.endswith("]"), root
            path = path_of(name[1:-1] if is_loop else name.removesuffix(_CONDITION))
            if tree and any(segment.instance is not None or segment.name.isdecimal() for segment in path):
                raise NeedsWork(f"{self._owner} fills a numbered instance or a chosen type, in {name}")
            # A database's loop names its table, which is the whole target.
            flat = [] if is_loop or name.endswith(_CONDITION) else [(segment, None) for segment in path]
            for segment, schema in tree.resolved(path) if tree else flat:
                node = node.children.setdefault(segment, _Target(segment, schema))
            if is_loop:
                node.loops.append(path_of(formula.strip()[1:-1]))
            elif name.endswith(_CONDITION):
                node.condition = formula
            else:
                node.formula = formula
        if tree and root.condition:
            raise NeedsWork(f"{self._owner} has a condition that is on no node of its target")
        return root

    def _record(self, root: _Target, scope: Scope, columns: dict[str, Column] | None) -> Json:
        formulas = {child.segment.name: child.formula for child in root.children.values()}
        if columns is None:
            return {_key(name): self._formula(formula, scope) for name, formula in formulas.items()}
        by_column = {real_name(name, columns): formula for name, formula in formulas.items()}
        if None in by_column:
            stray = next(name for name in formulas if not real_name(name, columns))
            raise NeedsWork(f"{self._owner} fills {stray}, which its file format does not have")
        record = {}
        for name, (conversion, default) in columns.items():
            if name in by_column:
                record[_key(name)] = _converted(self._formula(by_column[name], scope), conversion)
            elif default:
                record[_key(name)] = quoted(default)
        return record

    def _node(self, target: _Target, scope: Scope, tree: Tree, outer_namespace: str) -> Any:
        node, segment = target.node, target.segment
        is_root = not outer_namespace and not scope and segment.name == tree.root_name
        namespace = "" if tree.is_json else node.namespace if node else tree.namespace if is_root else outer_namespace

        def content(scope: Scope) -> Any:
            members: Json = (
                {"@xmlns": quoted(namespace)} if namespace != outer_namespace and segment.mark != LEAF else {}
            )
            order = [*node.attributes, *node.children] if node else []
            places = {name: place for place, name in enumerate(order)}
            for child in sorted(target.children.values(), key=lambda one: places.get(one.segment.name, len(order))):
                built, (name, mark, _) = self._node(child, scope, tree, namespace), child.segment
                if tree.is_json and mark == REPEATS and name in ELEMENTS:
                    return built
                members[_key(name if tree.is_json or mark != LEAF else f"@{name}")] = built
            if not target.formula:
                return members
            value = _converted(
                self._formula(target.formula, scope, is_copy=not tree.is_json),
                node.conversion if node and tree.is_json else None,
            )
            return members | {"#text": value} if members else value

        return self._looped(target, scope, content)

    def _looped(self, target: _Target, scope: Scope, content: Callable[[Scope], Any]) -> Any:
        if len(set(target.loops)) > 1:
            raise NeedsWork(f"{self._owner} fills {target.segment.name or 'its target'} from several loops")
        is_flat = not target.segment.name and target.segment.mark == REPEATS
        keys = self._source.keys(target.loops[0] if target.loops else ()) if target.loops or is_flat else ()
        ends = [end for end, key in enumerate(keys, 1) if key.repeats and keys[:end] not in scope]
        return self._loops(target, [keys[:end] for end in ends], scope, content)

    def _loops(self, target: _Target, levels: list[Keys], scope: Scope, content: Callable[[Scope], Any]) -> Any:
        """Each level is a repeating node of the source that no loop is at yet."""
        if not levels:
            condition = self._formula(target.condition, scope) if target.condition else None
            built = {"where": condition, "map": content(scope)} if condition else content(scope)
            return [built] if target.segment.mark == REPEATS else built
        name = Names("{}_{}", (*self._words, *scope.values())).new(local_for(levels[0]))
        loop: Json = {"each": expression(levels[0], scope, whole_list=True), "as": name}
        inner = {**scope, levels[0]: name}
        if levels[1:]:
            return loop | {"flatten": True, "map": self._loops(target, levels[1:], inner, content)}
        return (
            loop
            | ({"where": self._formula(target.condition, inner)} if target.condition else {})
            | {"map": content(inner)}
        )

    def _formula(self, formula: str, scope: Scope, *, is_copy: bool = False) -> str:
        if formula.lstrip().lower().startswith("<javascript>"):
            raise NeedsWork(f"{self._owner} has a formula in JavaScript")
        text, source = untagged(formula), self._source
        tokens = tokens_of(text)
        code = [tokens[index].text for index in code_of(tokens) if tokens[index].text != ";"]
        if "sourceinstancecount" in map(str.lower, code) and source.is_joined:
            raise NeedsTree

        def read(path: Path, is_node: bool) -> str:
            return source.read(path, scope, is_node=is_node, is_copy=is_copy and len(code) == 1)

        starts = "".join(f"{name} = {read(path_of(name), False)};\n" for name in start_of(text, source.is_column))
        rewritten = starts + with_paths_read(text, read, source.is_column)
        return self._scripts.convert(f"<trans>{rewritten}</trans>", self._owner, self._part)[0].removesuffix(";")


def _converted(script: str, conversion: str | None) -> str:
    """For a field that has a type."""
    if conversion is None or (conversion == "String" and [token.kind for token in tokens_of(script)] == ["string"]):
        return script
    return f"{conversion}(\n{script}\n)" if "\n" in script or "//" in script else f"{conversion}({script})"


def _key(name: str) -> str:
    return f"\\{name}" if name in ("each", "where") else name
