"""Reads from the text of a script or a template how it uses each value, and where that value goes.

Where the text does not tell, the answer is that the value is computed with, and that it goes everywhere.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from engine.project.loading.facts import ScriptText
from engine.script import syntax
from engine.script.functions import find_function
from engine.script.parser import parse


class Use(IntEnum):
    # The value is copied, or joined to other text.
    PLACES = 0
    # Members are taken out of it, and each stays whole.
    PARSES = 1
    # Only the shape of a list or a dictionary counts, but all of a text does.
    MEASURES = 2
    COMPUTES = 3


class Mention(NamedTuple):
    """`root` is "$" and a global's name up to its first dot, a local's name, CALL or ERROR, all in lower case."""

    root: str
    path: tuple[str, ...] = ()
    use: Use = Use.PLACES


Mentions = frozenset[Mention]
# What a call brings in from elsewhere: from the journal, another script, or a global whose name it computes.
CALL = "()"
# The last error, which a script sets and reads through functions.
ERROR = "!"
# A global that is read although the text does not name it.
UNNAMED = Mention("?", (), Use.COMPUTES)


class Flows(NamedTuple):
    mentions: Mentions = frozenset()
    # Each global that is assigned, with the mentions that its value is made of. None stands for any global.
    targets: tuple[tuple[Mention | None, Mentions], ...] = ()
    result: Mentions = frozenset()
    # What goes into the text of an error, and into the name of a global.
    errors: Mentions = frozenset()
    names: Mentions = frozenset()


@lru_cache(maxsize=4096)
def root_of(name: str) -> str:
    return "$" + name.partition(".")[0].lower()


def _global(name: str, path: Iterable[str] = (), use: Use = Use.PLACES) -> Mention:
    return Mention(root_of(name), (*name.split(".")[1:], *path), use)


def flows_of_script(source: ScriptText) -> Flows:
    if source.is_javascript:
        return _flows_of_javascript(source.text)
    reader = _ScriptReader()
    result = reader.visit(parse(source.text, source.locate, 10_000)[0], Use.PLACES)
    assigned = [(target, reader.followed(sources)) for target, sources in reader.assignments]
    targets = tuple(one for one in assigned if one[0] is None or one[0].root[0] == "$")
    errors = frozenset().union(*(sources for target, sources in assigned if target and target.root == ERROR))
    mentions, names = reader.followed(reader.mentions), reader.followed(reader.names)
    return Flows(mentions, targets, reader.followed(result), errors, names)


_USES = {
    Use.PLACES: "AddToDict Array Collection Eval IfEmpty IfNull JSONStringify Map RaiseError RunScript Set String "
    "SetLastError WriteToOperationLog If Case While",
    Use.PARSES: "GetJSONString GetJSONStringEx JSONParser GetNodeValue SelectNodes SelectSingleNode",
    Use.MEASURES: "Length Count HasKey GetKeys RemoveKey",
}
_USE_BY_FUNCTION = {name: use for use, names in _USES.items() for name in names.split()}
_WRITTEN_TYPES = ("Variable", "ExistingVariable", "InOut", "OutputGlobal", "Place")


class _ScriptReader:
    def __init__(self) -> None:
        self.mentions: set[Mention] = set()
        self.names: set[Mention] = set()
        self.assignments: list[tuple[Mention | None, set[Mention]]] = []

    def visit(self, node: syntax.Node, use: Use) -> set[Mention]:
        """The mentions that the node's value is made of. A test that only chooses among values is none of them."""
        match node:
            case syntax.Name() | syntax.Element(_, syntax.Name()):
                return self._mention(_place_of(node)._replace(use=use)) | self._all(syntax.keys_of(node), Use.COMPUTES)
            case syntax.Element(_, base, keys):
                return self.visit(base, use) | self._all(keys, Use.COMPUTES)
            case syntax.Array(_, elements):
                return self._all(elements, use)
            case syntax.Block(_, [*earlier, last]):
                self._all(earlier, Use.PLACES)
                return self.visit(last, use)
            case syntax.Unary(_, _, operand):
                return self.visit(operand, Use.COMPUTES)
            case syntax.Chain(_, operands, operators):
                return self._all(operands, _use_in_chain(operands, {one.kind for one in operators}, use))
            case syntax.Assignment(_, operator, target, value):
                inner = Use.PLACES if operator in ("=", "+=") else Use.COMPUTES
                sources = self.visit(value, inner) | self._all(syntax.keys_of(target), Use.COMPUTES)
                sources |= set() if operator == "=" else self.visit(target, inner)
                self.assignments.append((_place_of(target), sources))
                return self._mention(*(one._replace(use=max(one.use, use)) for one in sources))
            case syntax.Increment(_, _, target):
                self.assignments.append((_place_of(target), sources := self.visit(target, Use.COMPUTES)))
                return sources
            case syntax.Call():
                return self._call(node, use)
        return set()

    def _all(self, nodes: Iterable[syntax.Node], use: Use) -> set[Mention]:
        return {mention for node in nodes for mention in self.visit(node, use)}

    def _mention(self, *mentions: Mention) -> set[Mention]:
        self.mentions.update(mentions)
        return set(mentions)

    def _call(self, call: syntax.Call, use: Use) -> set[Mention]:
        function = find_function(call.name)
        assert function is not None
        # The journal holds the request of an effect, so a replay notices if that differs.
        own = Use.PLACES if function.needs_project else _USE_BY_FUNCTION.get(function.name, Use.COMPUTES)
        if function.name == "IsNull":
            own = use = Use.PLACES
        sources, written = set[Mention](), list[Mention | None]()
        for node, parameter in zip(call.arguments, function.parameters_for(len(call.arguments)) or (), strict=False):
            if parameter.type == "Condition":
                self.visit(node, Use.COMPUTES)
            elif function.name == "Set" and len(call.arguments) == 2 and node is call.arguments[0]:
                self.names |= self.visit(node, Use.COMPUTES)
                written.append(_named_by(node))
            else:
                sources |= self.visit(node, own if function.needs_project else max(own, use))
                if parameter.type in _WRITTEN_TYPES:
                    is_variable = syntax.variable_of(node) and parameter.type != "OutputGlobal"
                    written.append(_place_of(node) if is_variable else _named_by(node))
        if function.needs_project or function.name in ("Get", "RunScript", "MapCache"):
            sources = self._mention(Mention(CALL, (), use))
        elif function.name in ("RaiseError", "SetLastError"):
            written.append(Mention(ERROR))
        elif function.name == "GetLastError":
            sources = self._mention(Mention(ERROR, (), use))
        self.assignments += [(target, sources) for target in written]
        return sources

    def followed(self, mentions: Iterable[Mention]) -> Mentions:
        """With the mentions that reach these through the script's own assignments."""
        found, waiting = set[Mention](), list(mentions)
        while waiting:
            if (mention := waiting.pop()) in found:
                continue
            found.add(mention)
            # A global is looked at when it is read, which a local is not.
            least = Use.PLACES if mention.root[0] == "$" else mention.use
            for target, sources in self.assignments:
                if target and target.root == mention.root and _overlap(target.path, mention.path):
                    waiting += [source._replace(use=max(source.use, least)) for source in sources]
        return frozenset(found)


def _overlap(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return all(left.lower() == right.lower() for left, right in zip(one, other, strict=False))


def _use_in_chain(operands: list[syntax.Node], operators: set[str], use: Use) -> Use:
    # A stand-in is empty exactly if its secret was.
    if operators <= {"==", "!="} and len(operands) == 2 and "" in map(syntax.literal_text, operands):
        return Use.PLACES
    return use if operators == {"+"} else Use.COMPUTES


def _place_of(node: syntax.Node) -> Mention:
    """The variable, with its keys as far as they are written out."""
    variable, path = syntax.variable_of(node), []
    assert variable is not None
    for key in syntax.keys_of(node):
        if not isinstance(key, syntax.Constant):
            break
        path.append(str(key.value))
    return _global(variable.name, path) if variable.is_global else Mention(variable.name.lower(), tuple(path))


def _named_by(node: syntax.Node) -> Mention | None:
    name = syntax.literal_text(node)
    return None if name is None else _global(name.removeprefix("$"))


_TEXT = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_KEYS = r"""((?:\.\w+|\[\d+\]|\["[^"]*"\]|\['[^']*'\])*)"""
_KEY = r"""\.(\w+)|\[["']?(.*?)["']?\]"""
_MARKUP = r"(?s)\{\{(.*?)\}\}|\{%(.*?)%\}"
_KEEPING_FILTERS = rf"\|\s*(?:tojson|urlencode|string|(?:default|d)\((?:{_TEXT}|[\w.]*)\))(?![\w(])"
_ONLY_PLACED = r"(?!.*\b(?:if|in|is|and|or|not)\b)[-\w\s.~+,:{}]*"


def _keys_in(written: str) -> list[str]:
    return [dotted or indexed for dotted, indexed in re.findall(_KEY, written)]


def flows_of_template(text: str) -> Flows:
    mentions = set()
    name = rf"{_TEXT}|(?<![\w.])([A-Za-z_]\w*){_KEYS}"
    for expression, statement in re.findall(_MARKUP, text):
        rest = re.sub(name, lambda found: found[1] or "", re.sub(_KEEPING_FILTERS, "", expression))
        use = Use.PLACES if expression and re.fullmatch(_ONLY_PLACED, rest, re.DOTALL) else Use.COMPUTES
        for root, keys in re.findall(name, expression or statement):
            if root:
                path = tuple(_keys_in(keys))
                mentions.add(Mention("source", path, use) if root == "Source" else _global(root, path, use))
    return Flows(frozenset(mentions), (), frozenset(mentions))


def _flows_of_javascript(text: str) -> Flows:
    """Only a statement that assigns texts and globals, perhaps joined, to a global is understood."""
    name, mentions = rf"(?<![\w$])\$(\w+){_KEYS}", set[Mention]()
    part = rf"\s*(?:{_TEXT}|{name}|[\d.]+|true|false|null)\s*"
    targets: list[tuple[Mention | None, Mentions]] = []
    others = []
    for statement in re.findall(rf"(?:{_TEXT}|[^;\n]|\n(?=\s*[-+*/.?:\[(]))+", text):
        target, _, value = statement.partition("=")
        place = re.fullmatch(name, target.strip())
        is_simple = place and re.fullmatch(rf"{part}(?:\+{part})*", value)
        use = Use.PLACES if is_simple else Use.COMPUTES
        read = {_global(root, _keys_in(keys), use) for root, keys in re.findall(name, value if place else statement)}
        read |= set() if is_simple else {Mention(local, (), use) for local in re.findall(r"\b_\d+\b", statement)}
        read |= {Mention("source", (), use)} if "Source" in statement and not is_simple else set()
        mentions |= read
        if place and is_simple:
            targets.append((_global(place[1], _keys_in(place[2])), frozenset(read)))
        else:
            others.append(statement)
    computed = frozenset(one for one in mentions if one.use is Use.COMPUTES)
    # What a simple statement copies may have been computed just before.
    targets = [(target, sources | computed if sources else sources) for target, sources in targets]
    named = re.findall(r"\$(\w+)", " ".join(others))
    targets += [(None, computed)] if "SetVar" in text else [(_global(one), computed) for one in named]
    errors, names = (computed if word in text else frozenset() for word in ("throw", "SetVar"))
    return Flows(frozenset(mentions), tuple(targets), computed, errors, names)
