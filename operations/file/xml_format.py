"""XML as data: an element is its text, or a dictionary of its `@attributes`, its children and its `#text`."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from lxml import etree

from engine import Value, as_text, describe
from operations.file.errors import FileFault, quoted
from operations.file.formats import Format, refuse_text
from operations.file.text import encode

_TEXT = "#text"
_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
_XML_PREFIX = {"xml": "http://www.w3.org/XML/1998/namespace"}
# An element may add a list and a dictionary to a value, which nests at most 200 deep.
_MAX_DEPTH = 99
_LATE_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?(\s++)(<\?xml\s[^>]*>)")
_WRONGLY_UTF_16 = re.compile(rb"(?i)[^<]*<\?xml[^>]*utf-16")


class Xml(Format):
    def text_of(self, data: bytes) -> str:
        if self.options.encoding:
            return super().text_of(data)
        # The document names its own encoding.
        return etree.tostring(_parse(data, None), encoding="unicode")

    def parse(self, text: str) -> Value:
        root = _parse(encode(text, "utf-8"), "utf-8")
        lists: dict[str, list[str]] = {}
        for parent, _, child in (name.rpartition("/") for name in self.options.lists):
            lists.setdefault(parent, []).append(child)
        return {_local(root.tag): _value(root, lists, 1)}

    def write(self, content: Value) -> bytes:
        refuse_text(content)
        if not isinstance(content, dict) or len(content) != 1 or isinstance(next(iter(content.values())), list):
            raise FileFault('XML has one root, so "content" should be a dictionary such as {orders: {order: [...]}}')
        ((name, value),) = content.items()
        try:
            root = _element(None, name, value)
            return etree.tostring(root, encoding=self.encoding, xml_declaration=True, pretty_print=True)  # type: ignore[return-value]
        except LookupError:
            raise FileFault(f'XML cannot be written as "{self.encoding}"; use utf-8, utf-16 or iso-8859-1') from None


def _parse(data: bytes, encoding: str | None) -> Any:
    options: dict[str, Any] = {"resolve_entities": False, "load_dtd": False, "no_network": True}
    parser: Any = etree.XMLParser(remove_comments=True, remove_pis=True, encoding=encoding, **options)
    if not data or data.isspace():
        raise FileFault("it is empty, and so not XML")
    try:
        # Empty lines are not allowed before the declaration. Moved behind it, they still count in line numbers.
        root: Any = etree.fromstring(_LATE_DECLARATION.sub(rb"\2\1", data), parser)
    except etree.XMLSyntaxError as error:
        raise FileFault(f"it is not XML: {' '.join(error.msg.split())}{_advice(error.msg, data, encoding)}") from None
    declarations = root.getroottree().docinfo.internalDTD
    is_undeclared = any("ENTITY" in warning.type_name for warning in parser.error_log)
    if is_undeclared or (declarations is not None and declarations.entities()):
        raise FileFault("it uses XML entities, which are never resolved; write the characters themselves")
    return root


def _advice(message: str, data: bytes, encoding: str | None) -> str:
    if not encoding and _WRONGLY_UTF_16.match(data):
        return '; it declares UTF-16 but was saved as something else, so set "encoding", most likely to utf-8'
    if re.search("(?i)encod|UTF-", message):
        return '; set "encoding" to the one it has'
    if "EntityRef" in message:
        return '; write "&" as "&amp;"'
    return "; write the character itself, or its number as in &#160;" if message.startswith("Entity '") else ""


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


def _keys(tags: Collection[str]) -> dict[str, str]:
    """Names lose their namespace, whose prefix may change from file to file, unless it alone tells two apart."""
    keys = {tag: _local(tag) for tag in tags}
    if len(set(keys.values())) == len(keys):
        return keys
    uses = Counter(keys.values())
    return {tag: key if uses[key] == 1 else tag for tag, key in keys.items()}


def _value(element: Any, lists: dict[str, list[str]], depth: int) -> Value:
    """`lists` has the children that repeat by their parent's name, and under "" those that do so anywhere."""
    if depth > _MAX_DEPTH:
        raise FileFault(f"its elements nest deeper than {_MAX_DEPTH} levels at line {element.sourceline}")
    attributes = dict(element.items())
    is_nil = attributes.pop(_NIL, None) in ("true", "1")
    own_lists = lists.get(_local(element.tag), ()) if lists else ()
    if not attributes and not len(element) and not own_lists:
        return None if is_nil else element.text or ""
    value: dict[str, Value] = {f"@{key}": attributes[tag] for tag, key in _keys(attributes).items()}
    children: dict[str, list[Value]] = {}
    for child in element:
        children.setdefault(child.tag, []).append(_value(child, lists, depth + 1))
    for tag, key in _keys(children).items():
        is_list = len(children[tag]) > 1 or key in own_lists or key in lists.get("", ())
        value[key] = children[tag] if is_list else children[tag][0]
    for key in own_lists:
        value.setdefault(key, [])
    if (element.text or "").strip() or any((child.tail or "").strip() for child in element):
        value[_TEXT] = "".join(element.itertext())
    return value


def _element(parent: Any, name: str, value: Value) -> Any:
    members = value if isinstance(value, dict) else {_TEXT: value}
    declared = {key[7:] or None: as_text(uri) for key, uri in members.items() if re.fullmatch("@xmlns(:.+)?", key)}
    namespaces: Any = {**_XML_PREFIX, **({} if parent is None else parent.nsmap), **declared}
    nsmap: Any = declared
    try:
        tag = _qualified(name, namespaces, namespaces.get(None))
        element = etree.Element(tag, nsmap=nsmap) if parent is None else etree.SubElement(parent, tag, nsmap=nsmap)
        for key, member in members.items():
            if key == _TEXT:
                element.text = _text(member, name) or None
            elif not key.startswith("@"):
                for item in member if isinstance(member, list) else [member]:
                    _element(element, key, item)
            elif member is not None and not key.startswith("@xmlns"):
                element.set(_qualified(key[1:], namespaces, None), _text(member, key))
    except ValueError as error:
        is_name = "name" in str(error)
        advice = "start a name with a letter, and use no spaces" if is_name else str(error)
        raise FileFault(f"the element {quoted(name)} cannot be written as XML: {advice}") from None
    return element


def _qualified(name: str, namespaces: dict[str | None, str], default: str | None) -> str:
    if name.startswith("{"):
        return name
    prefix, _, local = name.rpartition(":")
    if prefix and prefix not in namespaces:
        raise FileFault(f'the prefix of {quoted(name)} is not declared; add "@xmlns:{prefix}" to an element around it')
    uri = namespaces[prefix] if prefix else default
    return f"{{{uri}}}{local}" if uri else local


def _text(value: Value, name: str) -> str:
    if isinstance(value, list | dict):
        raise FileFault(f"{quoted(name)} holds {describe(value)} where XML has only text")
    return as_text(value)
