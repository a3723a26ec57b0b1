"""Dictionaries"""

from __future__ import annotations

from engine.data.rows import key_for
from engine.data.values import Value
from engine.script.access import Variable
from engine.script.globals import member
from engine.script.host import Host
from engine.script.signature import ExistingVariable, Lazy, script_function
from engine.script.sizes import weigh
from engine.script.values import to_dictionary, to_key, to_text


@script_function("Dict", "Map")
def dict_() -> dict[str, Value]:
    """A new empty dictionary. Its keys are text, and letter case counts.

    user = Dict(); user["name"] = "Ada"; user  // {"name": "Ada"}
    """
    return {}


@script_function("AddToDict")
def add_to_dict(dictionary: Variable, key: Value, value: Value) -> bool:
    """Stores the value, and gives true if the key is new. A variable that holds no dictionary first becomes one.

    AddToDict($prices, "tea", 3); $prices  // {"tea": 3}
    """
    key = to_key(key)
    if not isinstance(dictionary.get(), dict):
        dictionary.set({})
    is_new = key not in dictionary.get()
    dictionary.at([key]).set(value)
    return is_new


@script_function("MapCache")
def map_cache(dictionary: Variable, key: Value, value: Lazy) -> Value:
    """Gives what is stored under the key. Only if nothing is, `value` runs, and is stored and given as text.

    MapCache($rates, "EUR", 2); MapCache($rates, "EUR", RaiseError("not run"))  // "2"
    """
    key = to_key(key)
    if key not in to_dictionary(dictionary.get()):
        dictionary.at([key]).set(to_text(value()))
    return dictionary.at([key]).get()


@script_function("RemoveKey")
def remove_key(dictionary: ExistingVariable, key: Value) -> bool:
    """Removes the key from the variable, and gives true if it was there.

    AddToDict(seen, "x", 1); RemoveKey(seen, "x"); seen  // {}
    """
    key = key_for(to_dictionary(dictionary.get()), to_key(key))
    if key is None:
        return False
    del dictionary.edit()[key]
    return True


@script_function("HasKey")
def has_key(dictionary: Value, key: Value) -> bool:
    """Whether this is a dictionary with the key, even if its value is null.

    For a row of CSV or SQL, it tells whether the name would find a column.

    AddToDict(row, "note", Null()); {HasKey(row, "note"), HasKey(row, "Note")}  // [true, false]
    """
    return isinstance(dictionary, dict) and key_for(dictionary, to_key(key)) is not None


@script_function("GetKeys")
def get_keys(host: Host, dictionary: dict[str, Value]) -> list[str]:
    """The keys, sorted by character code.

    GetKeys(JSONParser('{"b": 1, "a": 2}'))  // ["a", "b"]
    """
    return host.globals.summaries.of(dictionary, sorted)


@script_function("CollectValues")
def collect_values(host: Host, dictionary: dict[str, Value], keys: list[Value]) -> Value:
    """The value of each key, in the order given. A missing key gives null.

    CollectValues(JSONParser('{"x": 1, "y": 2}'), {"y", "z"})  // [2, null]
    """
    values = [member(dictionary, to_key(key)) for key in keys]
    weigh(values, 0, host.limits)
    return values
