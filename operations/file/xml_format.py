"""XML as a format."""

from lxml import etree

from engine import Value, as_elements, charset_of, whole
from operations.file import xml_reading, xml_writing
from operations.file.errors import FileFault
from operations.file.formats import Format, refuse_text
from operations.file.text import decode, encode


class Xml(Format):
    def text_of(self, data: bytes) -> str:
        if self.options.encoding:
            return super().text_of(data)
        # The parser would read a declared label by its own table, and not as browsers do.
        if label := charset_of("", data):
            root = xml_reading.parse(encode(decode(data, label), "utf-8"), "utf-8")
        else:
            root = xml_reading.parse(data, None)
        return etree.tostring(root.getroottree(), encoding="unicode")

    def parse(self, text: str) -> Value:
        return xml_reading.document(xml_reading.parse(encode(text, "utf-8"), "utf-8"), self.options.lists)

    def adopt(self, data: Value) -> Value:
        return {name: as_elements(root) for name, root in data.items()} if isinstance(data, dict) else data

    def write(self, content: Value) -> list[bytes]:
        refuse_text(content)
        content = whole(content, deep=True)
        if not isinstance(content, dict) or len(content) != 1 or isinstance(next(iter(content.values())), list):
            raise FileFault('XML has one root, so "content" should be a dictionary such as {orders: {order: [...]}}')
        ((name, value),) = content.items()
        return [xml_writing.write(name, value, self.options.encoding)]
