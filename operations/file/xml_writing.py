"""Writes data as XML.

Data that was read from XML has an origin: the element that it came from, which supplies namespaces, order and comments.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

from lxml import etree

from engine import Value, as_text, describe
from operations.file.errors import FileFault, quoted
from operations.file.text import codec_for
from operations.file.xml_reading import (
    NIL,
    TEXT,
    RootName,
    all_text,
    document,
    has_own_text,
    is_nil,
    keys_of,
    local_name,
)

_XML_PREFIX: dict[str | None, str] = {"xml": "http://www.w3.org/XML/1998/namespace"}


class _Scope(NamedTuple):
    # Whether the project has declared a default namespace, which then outranks an origin's.
    is_declared: bool
    # Maps an origin's namespace to the one that is written in its place. "" stands for no namespace.
    moved: dict[str, str]


class _Child(NamedTuple):
    key: str
    value: Value
    # The element in the parent's origin whose place it takes, if any.
    replaces: Any = None


def write(name: str, value: Value, encoding: str | None) -> bytes:
    origin: Any = _origin_of(value)
    if origin is None and isinstance(name, RootName):
        origin = name.root
    is_same_root = origin is not None and origin.getparent() is None and local_name(origin.tag) == name
    # Building anew would lose CDATA sections, but those cannot hold what another encoding lacks.
    if is_same_root and not encoding and document(origin) == {name: value}:
        return _serialised(origin, "utf-8")
    root = _element(None, _Child(name, value), _Scope(False, {}), origin)
    if not is_same_root:
        return _serialised(root, encoding or "utf-8", pretty_print=origin is None)
    for node in reversed(list(origin.itersiblings(preceding=True))):
        root.addprevious(copy(node))
    for node in reversed(list(origin.itersiblings())):
        root.addnext(copy(node))
    return _serialised(root, encoding or "utf-8", doctype=origin.getroottree().docinfo.doctype or None)


def _serialised(root: Any, encoding: str, **options: Any) -> bytes:
    """The label is tried before its wider meaning in browsers, so that a disputed character becomes a reference."""
    for name in (encoding, codec_for(encoding)):
        with suppress(LookupError):
            data: Any = etree.tostring(root.getroottree(), encoding=name, xml_declaration=True, **options)
            return data  # type: ignore[no-any-return]
    raise FileFault(f'XML cannot be written as "{encoding}"; use utf-8, utf-16 or iso-8859-1')


def _origin_of(value: Value) -> Any:
    origins = (getattr(key, "origin", None) for key in value) if isinstance(value, dict) else ()
    return next((origin for origin in origins if origin is not None), None)


def _namespace(tag: str) -> str:
    return tag[1:].partition("}")[0] if tag.startswith("{") else ""


def _element(parent: Any, child: _Child, scope: _Scope, origin: Any) -> Any:
    members = child.value if isinstance(child.value, dict) else {TEXT: child.value}
    declared = {key[7:] or None: as_text(uri) for key, uri in members.items() if re.fullmatch("@xmlns(:.+)?", key)}
    try:
        element, scope = _begin(parent, child, scope, origin, declared)
        _set_attributes(element, members, origin)
        items = {key: member if isinstance(member, list) else [member] for key, member in members.items()}
        items = {key: listed for key, listed in items.items() if key != TEXT and not key.startswith("@") and listed}
        text = _text(members.get(TEXT), child.key)
        if origin is None:
            element.text = text or None
            for key, listed in items.items():
                for item in listed:
                    _element(element, _Child(key, item), scope, _origin_of(item))
            return element
        is_empty = child.value is None or (members is child.value and not text and not items)
        if NIL in origin.attrib and (is_empty or not is_nil(origin)):
            element.set(NIL, origin.get(NIL))
        _fill(element, text if TEXT in members else None, items, scope, origin)
    except ValueError as error:
        advice = "start a name with a letter, and use no spaces" if "name" in str(error) else str(error)
        raise FileFault(f"the element {quoted(child.key)} cannot be written as XML: {advice}") from None
    return element


def _begin(
    parent: Any, child: _Child, scope: _Scope, origin: Any, declared: dict[str | None, str]
) -> tuple[Any, _Scope]:
    """An empty element with its name and namespaces, and the scope for its children."""
    outer = {} if parent is None else parent.nsmap
    own = {} if origin is None else origin.nsmap
    is_declared, moved = scope.is_declared or None in declared, scope.moved
    is_whole = origin is not None and (parent is None or origin.getparent() is None)
    if child.replaces is not None and None not in declared:
        home = moved.get(read := _namespace(child.replaces.tag), read)
        tag = _qualified(local_name(child.replaces.tag), {}, home)
    elif is_whole and not is_declared and local_name(origin.tag) == child.key:
        tag, home = origin.tag, _namespace(origin.tag)
    else:
        # A part that the project has put into a document of its own joins that document's namespace.
        home = {**outer, **declared}.get(None, "")
        tag = _qualified(child.key, {**outer, **own, **declared}, home)
    if origin is not None and moved.get(read := _namespace(origin.tag), read) != home:
        moved = moved | {read: home}
    nsmap: Any = {prefix: uri for prefix, uri in own.items() if uri and moved.get(uri, uri) == uri} | declared
    if not _namespace(tag):
        nsmap.pop(None, None)
        if outer.get(None):
            nsmap[None] = ""
    element = etree.Element(tag, nsmap=nsmap) if parent is None else etree.SubElement(parent, tag, nsmap=nsmap)
    return element, _Scope(is_declared, moved)


def _set_attributes(element: Any, members: dict[str, Value], origin: Any) -> None:
    read = [] if origin is None else [tag for tag in origin.attrib if tag != NIL]
    tags = {key: tag for tag, key in keys_of(read).items()}
    for key, member in members.items():
        if key.startswith("@") and member is not None and not key.startswith("@xmlns"):
            element.set(tags.get(key[1:]) or _qualified(key[1:], element.nsmap, ""), _text(member, key))


def _fill(element: Any, text: str | None, items: dict[str, list[Value]], scope: _Scope, origin: Any) -> None:
    """`#text` is all the text inside. While it is unchanged, each piece goes back to where it was."""
    is_mixed = has_own_text(origin)
    keeps_text = not is_mixed if text is None else text == all_text(origin)
    if text and not keeps_text and is_mixed and items and origin.find("*") is not None:
        fault = f'the "#text" of {quoted(local_name(origin.tag))} has changed, so its children have no place in it'
        raise FileFault(f"{fault}; remove them, or change them and leave the text")
    element.text = origin.text if keeps_text else text or None
    last = None
    for part, tail in _in_order(items, origin):
        if isinstance(part, _Child):
            found = _origin_of(part.value)
            last = _element(element, part, scope, part.replaces if found is None else found)
        elif part is not None:
            element.append(last := copy(part))
            last.tail = None
        if not (keeps_text and tail) or (part is None and not is_mixed):
            continue
        if last is None:
            element.text = (element.text or "") + tail
        else:
            last.tail = (last.tail or "") + tail


def _in_order(items: dict[str, list[Value]], origin: Any) -> Iterator[tuple[Any, str | None]]:
    """Children, comments and None for what is gone, each with the text that follows it.

    The items of a key take the places of that key's elements. More items follow the last, but keys that alternate,
    as in k, v, k, v, go on alternating.
    """
    originals = list(origin.iterchildren("*"))
    keys = keys_of(dict.fromkeys(old.tag for old in originals))
    counts = Counter(old.tag for old in originals)
    runs = Counter(tag for tag, _ in groupby(old.tag for old in originals))
    last_of = {old.tag: old for old in originals}
    nil_of = {old.tag: old for old in originals if is_nil(old)}
    alternating = [tag for tag in keys if runs[tag] > 1]
    last_alternating = next((old for old in reversed(originals) if runs[old.tag] > 1), None)

    def child(old: Any, item: Value) -> _Child:
        return _Child(keys[old.tag], item, nil_of.get(old.tag, old) if item is None else old)

    def surplus(tag: str) -> list[_Child]:
        return [child(last_of[tag], item) for item in items.get(keys[tag], [])[counts[tag] :]]

    seen = Counter[str]()
    for node in origin:
        if not isinstance(tag := node.tag, str):
            yield node, node.tail
            continue
        parts: list[Any] = [child(node, item) for item in items.get(keys[tag], [])[seen[tag] : seen[tag] + 1]]
        seen[tag] += 1
        if node is last_alternating:
            parts += [part for group in zip_longest(*map(surplus, alternating)) for part in group if part]
        elif node is last_of[tag] and runs[tag] == 1:
            parts += surplus(tag)
        yield from ((part, None) for part in parts[:-1])
        yield (parts or [None])[-1], node.tail
    known = set(keys.values())
    yield from ((_Child(key, item), None) for key, listed in items.items() if key not in known for item in listed)


def _qualified(name: str, namespaces: dict[str | None, str], default: str) -> str:
    if name.startswith("{"):
        return name
    prefix, _, local = name.rpartition(":")
    uri = {**namespaces, **_XML_PREFIX}.get(prefix) if prefix else default
    if uri is None:
        raise FileFault(f'the prefix of {quoted(name)} is not declared; add "@xmlns:{prefix}" to an element around it')
    return f"{{{uri}}}{local}" if uri else local


def _text(value: Value, name: str) -> str:
    if isinstance(value, list | dict):
        raise FileFault(f"{quoted(name)} holds {describe(value)} where XML has only text")
    return as_text(value)
