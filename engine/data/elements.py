"""Data that was read from XML, in which an element that occurs once is also a list of one.

An element is an `ElementText`, or a dictionary whose keys are `ElementName`s. These subclasses of `str` are the only
mark, so copies keep it, and no other text or dictionary is taken for a list.
"""

from engine.data.values import Value

# Set when the first element is made. Until then, `holds_elements` need not search.
_in_use = False


class ElementText(str):
    """The text of an element."""

    __slots__ = ()


class ElementName(str):
    """The name of a part of an element. `origin` is that element as it was read, or None."""

    __slots__ = ("origin",)
    origin: object


def element_name(name: str, origin: object = None) -> str:
    global _in_use
    _in_use = True
    marked = ElementName(name)
    marked.origin = origin
    return marked


def element_text(text: str) -> str:
    global _in_use
    _in_use = True
    return ElementText(text)


def as_element(value: str | dict[str, Value]) -> Value:
    """Marks this one value, and none of its parts."""
    return element_text(value) if isinstance(value, str) else {element_name(key): item for key, item in value.items()}


def as_elements(value: Value) -> Value:
    """A copy in which each text and dictionary is marked as an element. Members named `@...` or `#...` are not."""
    if isinstance(value, str):
        return element_text(value)
    if isinstance(value, list):
        return [as_elements(item) for item in value]
    if isinstance(value, dict):
        return {element_name(key): item if key[:1] in "@#" else as_elements(item) for key, item in value.items()}
    return value


def is_element(value: Value) -> bool:
    """Whether the value counts as a list of one where a list is wanted."""
    return type(next(iter(value), None)) is ElementName if isinstance(value, dict) else type(value) is ElementText


def as_item(value: Value) -> Value:
    """Removes the mark from text that a loop has taken from a list, so that it does not count as a list again."""
    return str(value) if type(value) is ElementText else value


def holds_elements(value: Value) -> bool:
    level = [value] if _in_use else []
    while level:
        if any(map(is_element, level)):
            return True
        containers = [part for part in level if isinstance(part, list | tuple | dict)]
        level = [member for part in containers for member in (part.values() if isinstance(part, dict) else part)]
    return False
