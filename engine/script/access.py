"""Reading and writing variables and their elements."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import TypeAlias

from engine.data.elements import is_element
from engine.data.rows import is_row, key_for
from engine.data.stored import File, Records, no_member_of_file, whole
from engine.data.values import MAX_DEPTH, Value, quoted
from engine.errors import ScriptError
from engine.script.frame import Frame
from engine.script.globals import member, spelling
from engine.script.members import assign, edit
from engine.script.sharing import own
from engine.script.sizes import CONTAINER_WEIGHT, ELEMENT_WEIGHT, KEY_WEIGHT, stored_weight, weigh
from engine.script.values import CONTAINERS, NUMERIC_PREFIX, kind_of, to_int, to_key, to_text, too_deep

ARGUMENT_NAME = re.compile(r"_([1-9][0-9]{0,5})")
_LONG_ARRAY = 50


class Global:
    def __init__(self, name: str) -> None:
        self.name = name
        self.identity: Hashable = name.lower()

    def get(self, frame: Frame) -> Value:
        return frame.host.globals.get(self.name)

    def set(self, frame: Frame, value: Value) -> None:
        assign(frame.host.globals, self.name, value, frame.host.limits)

    def edit(self, frame: Frame) -> Value:
        return edit(frame.host.globals, self.name)


class NamedGlobal(Global):
    """A global that was given by its name, as text."""


class Local:
    def __init__(self, name: str, script: Hashable, *, must_exist: bool = True) -> None:
        self.name = name
        self.identity: Hashable = (script, name)
        self._must_exist = must_exist
        argument = ARGUMENT_NAME.fullmatch(name)
        self._argument = int(argument[1]) if argument else 0

    def get(self, frame: Frame) -> Value:
        if self.name in frame.locals:
            return frame.locals[self.name]
        if self._argument:
            return frame.arguments[self._argument - 1] if self._argument <= len(frame.arguments) else None
        if self.name == "Source":
            return frame.host.source
        if (name := spelling(frame.locals, self.name)) in frame.locals:
            return frame.locals[name]
        if self._must_exist:
            raise ScriptError(f'the local variable "{self.name}" has no value yet; assign it before this is reached')
        return None

    def set(self, frame: Frame, value: Value) -> None:
        frame.locals[self.name] = value

    def edit(self, frame: Frame) -> Value:
        if self.name not in frame.locals:
            frame.locals[self.name] = self.get(frame)
        return own(frame.locals, self.name)


class Temporary:
    """Stands in when a function that takes a variable is given some other expression."""

    name = ""
    identity: Hashable = ""

    def __init__(self, value: Value) -> None:
        self._value = value

    def get(self, frame: Frame) -> Value:
        return self._value

    def set(self, frame: Frame, value: Value) -> None:
        self._value = value

    def edit(self, frame: Frame) -> Value:
        return own(vars(self), "_value")


# A variable, without any indexes. Its `get`, `set` and `edit` are as in `Globals`. Its `identity` is unique among the
# run's variables, and is its key in `Globals.tally`.
Root: TypeAlias = Global | Local | Temporary


def global_name(value: Value) -> str:
    name = to_text(value).removeprefix("$") if type(value) not in CONTAINERS else ""
    if not name:
        found = "empty text" if isinstance(value, str) else kind_of(value)
        raise ScriptError(f"expected the name of a global but got {found}")
    return name


def to_index(key: Value) -> int:
    if key is None or (isinstance(key, str) and not NUMERIC_PREFIX.fullmatch(key)):
        found = "null" if key is None else quoted(key)
        raise ScriptError(f"an array has no member {found}; pick an element by number first, as in rows[0]")
    index = to_int(key)
    if index < 0:
        raise ScriptError(f"the index {index} is negative; the last element is at Length(array) - 1")
    return index


def _not_indexable(value: Value) -> ScriptError:
    advice = "; parse JSON with JSONParser(text), or cut text with Mid" if isinstance(value, str) else ""
    return ScriptError(f"only arrays and dictionaries have elements, and this is {kind_of(value)}{advice}")


def element(frame: Frame, container: Value, key: Value) -> Value:
    """`container[key]`, or null if that is missing."""
    if type(key) is int and type(container) is not list and is_element(container):
        container = [container]
    if isinstance(container, dict):
        return member(container, key if type(key) is str else to_key(key))
    if isinstance(container, list):
        if type(key) is not int or key < 0:
            if isinstance(key, str) and (labels := frame.labels_of(container)) is not None:
                matches = (item for label, item in zip(labels, container, strict=True) if label.lower() == key.lower())
                return next(matches, None)
            key = to_index(key)
        return container[key] if key < len(container) else None
    if container is None:
        return None
    if type(container) is Records:
        return container[index] if (index := to_index(key)) < len(container) else None
    if type(container) is File:
        if (name := to_key(key).lower()) not in container.members:
            raise ScriptError(no_member_of_file(name))
        return container.members[name]
    # An XML element reads the same way whether or not it happens to have attributes or children.
    if is_element(container) and isinstance(key, str) and (key[:1] == "@" or key == "#text" or not container.strip()):
        return (str(container) or None) if key == "#text" else None
    raise _not_indexable(container)


class Variable:
    """A variable, or an element of one, that a function can read and change."""

    __slots__ = ("_frame", "_path", "_root")

    def __init__(self, frame: Frame, root: Root, path: Sequence[Value] = ()) -> None:
        self._frame = frame
        self._root = root
        self._path = path

    def at(self, keys: Iterable[Value]) -> Variable:
        """An element of this one."""
        return Variable(self._frame, self._root, [*self._path, *keys])

    @property
    def name(self) -> str:
        """The name of the variable, or the key or label of the element."""
        if not self._path:
            return self._root.name
        *outer, key = self._path
        container = Variable(self._frame, self._root, outer).get()
        if isinstance(key, str) or isinstance(container, dict):
            return to_key(key)
        return to_text(element(self._frame, self._frame.labels_of(container), key))

    def get(self) -> Value:
        """The value, to look at or to keep, but not to change."""
        value = self._root.get(self._frame)
        for key in self._path:
            value = element(self._frame, value, key)
        return whole(value)

    def edit(self) -> Value:
        """The value, to reorder or to remove from in place. Elements are added with `at` and `set`."""
        value = self._root.edit(self._frame)
        for key in self._path:
            value = self._own(value, key)
        return value

    def _own(self, container: Value, key: Value) -> Value:
        """As `element`, but safe to change in place."""
        if type(key) is int and type(container) is not list and is_element(container):
            return None if key else container
        if type(container) is dict:
            if (found := key_for(container, to_key(key))) is not None:
                return own(container, found)
        elif type(container) is list and (index := to_index(key)) < len(container):
            return own(container, index)
        return element(self._frame, container, key)

    def set(self, value: Value) -> None:
        """Store a value, creating the arrays and dictionaries on the way to it."""
        if not self._path:
            self._root.set(self._frame, value)
        elif type(value) is int:
            self._put(value, 0)
        else:
            added = self._new_part(value) if type(value) is list and len(value) > _LONG_ARRAY else value
            self._put(value, stored_weight(added, len(self._path), self._frame.host.limits))

    def _new_part(self, array: list[Value]) -> list[Value]:
        """Of an array that was taken out, appended to and is now put back, only the end has to be weighed."""
        with suppress(ScriptError):
            if type(old := self.get()) is list and array[: len(old)] == old:
                return array[len(old) :]
        return array

    def _put(self, value: Value, weight: int) -> None:
        frame, path = self._frame, self._path
        if len(path) > MAX_DEPTH:
            raise too_deep()
        if self._root.get(frame) is None:
            self._root.set(frame, _container_for(path[0]))
        container = self._root.edit(frame)
        for depth in range(len(path) - 1):
            is_new_column = is_row(container) and key_for(container, to_key(path[depth])) is None
            inner = None if is_new_column else self._own(container, path[depth])
            if inner is None:
                inner = _container_for(path[depth + 1])
                self._store(container, path[depth], inner, CONTAINER_WEIGHT)
            container = inner
        self._store(container, path[-1], value, weight)

    def _store(self, container: Value, key: Value, value: Value, weight: int) -> None:
        if isinstance(container, dict):
            key = to_key(key)
            room = 0 if key in container else ELEMENT_WEIGHT + KEY_WEIGHT + len(key)
        elif isinstance(container, list):
            key = to_index(key)
            room = ELEMENT_WEIGHT * (key + 1 - len(container)) if key >= len(container) else 0
        else:
            raise _not_indexable(container)
        host = self._frame.host
        if (room or weight) and host.globals.tally.is_due(self._root.identity, room + weight, host.limits):
            self._weigh(room + weigh(value, 0, host.limits) - (0 if room else weigh(container[key], 0, host.limits)))
        if room and isinstance(container, list):
            container.extend(repeat(None, key + 1 - len(container)))
        container[key] = value

    def _weigh(self, added: int) -> None:
        host = self._frame.host
        weight = weigh(self._root.get(self._frame), 0, host.limits) + added
        host.globals.tally.settle(self._root.identity, weight, host.limits)


def or_global_it_names(variable: Variable, always: bool = False) -> Variable:
    """If the variable holds text, the global of that name."""
    if isinstance(variable._root, NamedGlobal):
        return variable
    value = variable.get()
    return Variable(variable._frame, NamedGlobal(global_name(value))) if always or isinstance(value, str) else variable


def is_source_field(variable: Variable) -> bool:
    return isinstance(variable._root, Local) and variable._root.name in ("Source", *(variable._frame.bound or ()))


def release_text(variable: Variable, added: int) -> None:
    """Drop the variable's reference to a text, which `put_back_text` will store with `added` more characters."""
    host = variable._frame.host
    if variable._path and host.globals.tally.is_due(variable._root.identity, added, host.limits):
        variable._weigh(added)
    put_back_text(variable, None)


def put_back_text(variable: Variable, text: str | None) -> None:
    if variable._path:
        variable._put(text, 0)
    else:
        variable._root.set(variable._frame, text)


def _container_for(key: Value) -> Value:
    return {} if isinstance(key, str) else []
