"""Variables and general use"""

from __future__ import annotations

from engine.data.elements import is_element
from engine.data.stored import Records
from engine.data.values import Value
from engine.errors import ScriptError
from engine.script.access import Variable, is_source_field, or_global_it_names
from engine.script.closures import converted
from engine.script.frame import Code, Frame, Site
from engine.script.host import Host
from engine.script.signature import Place, script_function
from engine.script.values import check_size, to_int, to_text

_LETTERS_AND_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
_CHUNK_PREFIX = "jitterbit.chunk."


@script_function("Length")
def length(value: Value) -> int:
    """The number of characters, elements, keys or bytes. Null has none, and other values are measured as text.

    An XML element with attributes or children is an array of one. To count elements that hold only text, use `Count`.

    {Length("naïve"), Length({7, 8}), Length(Null()), Length(-1.5)}  // [5, 2, 0, 4]
    """
    if type(value) is dict and is_element(value):
        return 1
    return len(value if isinstance(value, str | list | dict | bytes | Records) else to_text(value))


@script_function("Get")
def get(site: Site, name_or_array: Place, *indexes: Code) -> Code:
    """Reads a global by its name, which may hold any character, or an element of an array. A missing one is null.

    $region.1 = "north"; Get("region." + 1)  // "north"
    grid = {{1, 2}, {3, 4}}; Get(grid, 1, 0)  // 3
    """

    def place(frame: Frame) -> Variable:
        return or_global_it_names(name_or_array(frame)).at([index(frame) for index in indexes])

    return converted(site, place, Variable.get)


@script_function("Set")
def set_(name_or_array: Variable, value: Value, *indexes: Value) -> Value:
    """Writes a global by its name, or an element of an array, and gives the value.

    A negative index appends, as does one equal to the length. A larger one is an error.

    Set("header.x-trace", "on"); Get("header.x-trace")  // "on"
    Set($queue, "a", -1); Set($queue, "b", -1); $queue  // ["a", "b"]
    """
    variable = or_global_it_names(name_or_array, always=not indexes)
    for index in indexes:
        variable = variable.at([_place_in(variable.get(), index)])
    variable.set(value)
    return value


def _place_in(container: Value, index: Value) -> Value:
    if not (isinstance(container, list) or (container is None and not isinstance(index, str))):
        return index
    size, index = len(container or ()), to_int(index)
    if index > size:
        raise ScriptError(f"the index {index} is past the end of an array of {size}; append with -1")
    return size if index < 0 else index


@script_function("GetName")
def get_name(site: Site, variable: Place) -> Code:
    """The name of a variable without its `$`, the key of a dictionary's member, or the name of a `ParseURL` element.

    $total = 3; GetName($total)  // "total"
    """
    return converted(site, variable, lambda found: found.name)


@script_function("InitCounter")
def init_counter(counter: Variable, start: int = 0) -> int:
    """Sets a global, given itself or by name, to a starting value, and gives that value.

    InitCounter("sent"); ++$sent  // 1
    """
    counter.set(start)
    return start


@script_function("SetChunkDataElement")
def set_chunk_data_element(host: Host, name: str, value: Value) -> Value:
    """Stores a value for `GetChunkDataElement`, and gives it. A run is one chunk: this sets `$jitterbit.chunk.<name>`.

    SetChunkDataElement("batch", 12)  // 12
    """
    host.globals.set(_CHUNK_PREFIX + name, value)
    return value


@script_function("GetChunkDataElement")
def get_chunk_data_element(host: Host, name: str) -> Value:
    """Reads what `SetChunkDataElement` stored, or null.

    SetChunkDataElement("batch", 12); GetChunkDataElement("batch")  // 12
    """
    return host.globals.get(_CHUNK_PREFIX + name)


@script_function("GetInputString")
def get_input_string(site: Site, field: Place) -> Code:
    """The text of a field of `Source` or of a mapping's item. Anything else gives `""`.

    GetInputString(Length("abc"))  // ""
    """
    return converted(site, field, lambda found: to_text(found.get()) if is_source_field(found) else "")


@script_function("GUID")
def guid(host: Host) -> str:
    """A random version 4 UUID. A resumed run draws the same one again.

    Length(GUID())  // 36
    """
    from uuid import UUID

    return str(UUID(int=host.random.getrandbits(128), version=4))


@script_function("Random")
def random(host: Host, low: int, high: int) -> int:
    """A random whole number between the two, both included.

    InList(Random(1, 3), 1, 2, 3) > 0  // true
    """
    return host.random.randint(min(low, high), max(low, high))


@script_function("RandomString")
def random_string(host: Host, length: int, alphabet: str = _LETTERS_AND_DIGITS) -> str:
    """Random text of characters from the alphabet, by default letters and digits. It is not fit for passwords.

    Length(RandomString(12))  // 12
    """
    check_size(length, host.limits)
    if not alphabet:
        raise ScriptError("the alphabet is empty; give the characters to choose from, or leave it out")
    return "".join(host.random.choices(alphabet, k=max(length, 0)))


@script_function("Sleep")
def sleep(host: Host, seconds: int) -> None:
    """Waits for a whole number of seconds.

    Sleep(0)  // null
    """
    if seconds > 0:
        host.sleep(seconds)


@script_function("GetServerName")
def get_server_name(host: Host) -> str:
    """The host name of this machine.

    Length(GetServerName()) > 0  // true
    """
    from socket import gethostname

    return to_text(host.observe("host name", gethostname))
