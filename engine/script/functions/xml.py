"""XML"""

from __future__ import annotations

import re
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from lxml import etree

from engine.data.values import Value, quoted
from engine.errors import ScriptError
from engine.script.host import Host
from engine.script.signature import script_function
from engine.script.syntax import Markup
from engine.script.values import tidy, to_bytes, to_text

# A node is plain text, so that it can be logged and stored: an element is its XML, an attribute is @name="value",
# and text that could be taken for either is wrapped as CDATA.
_NAME = r"[^\W0-9][\w.:-]*"
_ATTRIBUTE = re.compile(rf'@({_NAME})="(.*)"', re.DOTALL)
_CDATA = re.compile(r"<!\[CDATA\[(.*)\]\]>", re.DOTALL)
_XSLT = "{http://www.w3.org/1999/XSL/Transform}"


def _parse(xml: str) -> Any:
    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True, encoding="utf-8")
    try:
        root: Any = etree.fromstring(to_bytes(xml.lstrip("\ufeff \t\r\n")), parser)
    except etree.XMLSyntaxError as error:
        raise ScriptError(f"the text is not XML: {error.msg if xml.strip() else 'it is empty'}") from None
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise ScriptError("the XML declares entities, which are never resolved; remove its DOCTYPE")
    return root


def _element_in(node: str) -> Any:
    return _parse(node) if node.lstrip("\ufeff \t\r\n").startswith("<") and not _CDATA.fullmatch(node) else None


def _local_name(name: str) -> str:
    return re.split("[}:]", name)[-1]


def _as_node(found: Any) -> Value:
    if isinstance(found, bool | float):
        return found if isinstance(found, bool) else tidy(found)
    if getattr(found, "is_attribute", False):
        return Markup(f'@{_local_name(found.attrname)}="{found}"')
    if etree.iselement(found):
        if isinstance(found.tag, str):
            return Markup(etree.tostring(found, encoding="unicode", with_tail=False))
        found = found.text or ""
    text = str(found[1] if isinstance(found, tuple) else found)
    return f"<![CDATA[{text}]]>" if text.lstrip("\ufeff \t\r\n").startswith(("<", "@")) else text


def _select(host: Host, xml: str, xpath: str, namespaces: tuple[str, ...]) -> list[Any]:
    root = host.globals.documents.parsed(xml, _parse)
    prefixes = {prefix: uri for prefix, uri in root.nsmap.items() if prefix}
    for namespace in namespaces:
        prefix, _, uri = namespace.removeprefix("xmlns:").partition("=")
        if not prefix.strip() or not uri.strip("\"' "):
            raise ScriptError(f'{quoted(namespace)} is not a namespace; write it like "soap=http://example.com/soap"')
        prefixes[prefix.strip()] = uri.strip("\"' ")
    try:
        found: Any = etree.XPath(xpath, namespaces=prefixes, regexp=False)(root)
        # The same text may be an element or a document, in which a relative path starts with the root's name.
        if found == [] and re.match(_NAME + r"(?![\w.:(-])", xpath):
            found = etree.XPath("/" + xpath, namespaces=prefixes, regexp=False)(root)
    except etree.XPathError as error:
        raise ScriptError(f"{quoted(xpath)} is not an XPath 1.0 expression that can be used here: {error}") from None
    return found if isinstance(found, list) else [found]


@script_function("SelectNodes")
def select_nodes(host: Host, xml: str, xpath: str, *namespaces: str) -> list[Value]:
    r"""All matches of an XPath 1.0 expression in XML text or in a node.

    A node is text: an element is its own XML, cut off from its parents. A namespace is given as `"prefix=uri"`, and
    the prefixes of the root element are known already.

    SelectNodes("<cart><item>tea</item><item/></cart>", "item")  // ["<item>tea</item>", "<item/>"]
    SelectNodes('<a xmlns="urn:shop"><b>1</b></a>', "//s:b/text()", "s=urn:shop")  // ["1"]
    """
    return [_as_node(found) for found in _select(host, xml, xpath, namespaces)]


@script_function("SelectSingleNode")
def select_single_node(host: Host, xml: str, xpath: str, *namespaces: str) -> Value:
    """The first match that `SelectNodes` would give, or null.

    SelectSingleNode("<cart><item/></cart>", "/cart/coupon")  // null
    """
    return next(map(_as_node, _select(host, xml, xpath, namespaces)), None)


@script_function("SelectNodesFromXMLAny")
def select_nodes_from_xml_any(host: Host, xpath: str, nodes: list[Value], *namespaces: str) -> list[Value]:
    """`SelectNodes` over each element of an array.

    SelectNodesFromXMLAny("//id/text()", {"<a><id>1</id></a>", "<id>2</id>"})  // ["1", "2"]
    """
    return [_as_node(found) for node in nodes for found in _select(host, to_text(node), xpath, namespaces)]


@script_function("SelectNodeFromXMLAny")
def select_node_from_xml_any(name: str, nodes: list[Value]) -> Value:
    """The first node in the array that has the name, or null.

    SelectNodeFromXMLAny("city", {"<zip>0150</zip>", "<city>Oslo</city>"})  // "<city>Oslo</city>"
    """
    return next((node for node in nodes if get_node_name.run(to_text(node)) == _local_name(name)), None)


@script_function("GetNodeName")
def get_node_name(node: str | None) -> str | None:
    """The name of an element or attribute, without its prefix. Null stays null.

    GetNodeName(SelectSingleNode('<item sku="7"/>', "@*"))  // "sku"
    """
    if node is None:
        return None
    if attribute := _ATTRIBUTE.fullmatch(node):
        return _local_name(attribute[1])
    element = _element_in(node)
    return "" if element is None else _local_name(element.tag)


@script_function("GetNodeValue")
def get_node_value(node: str | None) -> str | None:
    """The text of a node, with that of the elements inside it. Null stays null.

    GetNodeValue(SelectSingleNode("<p>salt &amp; <b>pepper</b></p>", "/p"))  // "salt & pepper"
    """
    if node is None:
        return None
    if wrapped := _ATTRIBUTE.fullmatch(node) or _CDATA.fullmatch(node):
        return wrapped.groups()[-1]
    element = _element_in(node)
    return node if element is None else str(element.xpath("string()"))


def _checked_name(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise ScriptError(f"{quoted(name)} is not an XML name; start with a letter, and use no spaces")
    return name


@script_function("Attribute")
def attribute_(name: str, value: str) -> str:
    r"""An attribute to give to `CreateNode`, which escapes its value.

    Attribute("lang", "en")  // "@lang=\"en\""
    """
    return Markup(f'@{_checked_name(name)}="{value}"')


@script_function("CreateNode")
def create_node(namespace: str, name: str, *contents: Value) -> str:
    r"""The XML of an element. Each content is an attribute, an element, other text, which is escaped, or an array.

    A node comes from an XML function, or is written out in the script. Other text that reads as one is an error, so
    that data cannot add markup: pass `"<![CDATA[" + data + "]]>"` for text, or `SelectSingleNode(data, "/*")` for XML.

    CreateNode("", "p", Attribute("id", 1), "R&D ", CreateNode("", "br"))  // "<p id=\"1\">R&amp;D <br/></p>"
    """
    prefix = _checked_name(name).rpartition(":")[0]
    attributes = {f"xmlns:{prefix}" if prefix else "xmlns": namespace} if namespace else {}
    inner = []
    for content in (item for given in contents for item in (given if isinstance(given, list) else [given])):
        text = to_text(content)
        if attribute := _ATTRIBUTE.fullmatch(text):
            _require_markup(text)
            attributes[attribute[1]] = attribute[2]
        else:
            inner.append(_markup(text))
    written = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
    return Markup(etree.tostring(_parse(f"<{name}{written}>{''.join(inner)}</{name}>"), encoding="unicode"))


def _require_markup(text: str) -> None:
    if not isinstance(text, Markup):
        advice = 'for text, pass "<![CDATA[" + data + "]]>"; for XML, pass SelectSingleNode(data, "/*")'
        raise ScriptError(f"{quoted(text)} could be text or a node; {advice}")


def _markup(text: str) -> str:
    try:
        element = _element_in(text)
    except ScriptError:
        element = None
    if element is not None:
        _require_markup(text)
        return etree.tostring(element, encoding="unicode")
    wrapped = _CDATA.fullmatch(text)
    return escape(wrapped[1] if wrapped else text, {"\r": "&#13;"})


@script_function("RunXSLT")
def run_xslt(stylesheet: str, xml: str, *more: str) -> list[str]:
    """Applies an XSLT 1.0 stylesheet to each document, and gives the outputs. It can reach no file and no network.

    RunXSLT('<b xsl:version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"/>', "<a/>")[0] != ""  // true
    """
    root = _parse(stylesheet)
    # These two are loaded as the stylesheet compiles, before access control applies.
    if next(root.iter(f"{_XSLT}include", f"{_XSLT}import"), None) is not None:
        raise ScriptError("a stylesheet cannot include or import another; copy the templates into it")
    access = etree.XSLTAccessControl.DENY_ALL  # type: ignore[attr-defined]
    try:
        transform = etree.XSLT(root, regexp=False, access_control=access)
        return [Markup(transform(_parse(document))) for document in (xml, *more)]
    except (etree.XSLTError, LookupError) as error:
        raise ScriptError(f"the XSLT 1.0 stylesheet failed: {error}") from None


@script_function("ElementValue")
def element_value(element: Value, attribute: str = "") -> Value:
    """The text or an attribute of an element that a step has read, whether it has attributes or not. It is our own.

    An array of elements gives an array, and what is missing gives null.

    ElementValue(JSONParser('[{"@unit": "kg", "#text": "5"}, "7"]'))  // ["5", "7"]
    """
    if isinstance(element, list):
        return [element_value.run(one, attribute) for one in element]
    if isinstance(element, dict):
        return element.get(f"@{attribute}") if attribute else element.get("#text", "")
    return None if attribute else element
