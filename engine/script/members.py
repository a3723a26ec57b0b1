"""Setting `a.b`: member `b` while `a` is a dictionary, and otherwise a global with a dot in its name, as in Studio."""

from engine.data.absent import NOT_GIVEN
from engine.data.values import MAX_DEPTH, Value
from engine.errors import ScriptError
from engine.limits import Limits
from engine.script.globals import Globals, spelling
from engine.script.sharing import own
from engine.script.sizes import KEY_WEIGHT, stored_weight, weigh
from engine.script.values import too_deep


def assign(variables: Globals, name: str, value: Value, limits: Limits) -> None:
    """Set a global, or a member of one, as an assignment in a step or a script does."""
    place = _place(variables, name) if "." in name else None
    if place is None or variables.holds(name):
        variables.set(name, value)
    if place is not None:
        owner, keys = place
        if len(keys) > MAX_DEPTH:
            raise too_deep()
        added = stored_weight(value, len(keys), limits) + KEY_WEIGHT + len(name)
        dictionary, key = _open(variables, owner, keys)
        if variables.tally.is_due(owner.lower(), added, limits):
            change = weigh(value, 0, limits) - weigh(dictionary.get(key), 0, limits)
            variables.tally.settle(owner.lower(), weigh(variables.peek(owner), 0, limits) + change, limits)
        dictionary[key] = None if value is NOT_GIVEN else value


def edit(variables: Globals, name: str) -> Value:
    """As `Globals.edit`, but a member is changed inside its dictionary."""
    place = _place(variables, name) if "." in name and not variables.holds(name) else None
    if place is None:
        return variables.edit(name)
    dictionary, key = _open(variables, *place)
    return own(dictionary, key) if key in dictionary else None


def _place(variables: Globals, name: str) -> tuple[str, list[str]] | None:
    """The global whose member this name is, and the keys that lead to it."""
    parts = name.split(".")
    if parts[0].lower() == "jitterbit":
        return None
    for length in range(len(parts) - 1, 0, -1):
        if variables.holds(owner := ".".join(parts[:length])):
            value, keys = variables.peek(owner), parts[length:]
            for key in keys[:-1]:
                if isinstance(value, dict):
                    value = value.get(spelling(value, key))
                    value = {} if value is None else value
                    if isinstance(value, list):
                        advice = f'set an item in a script, as in ${owner}["{key}"][0] = ...'
                        raise ScriptError(f'"{name}" leads through the list "{key}"; {advice}', retryable=False)
            return (owner, keys) if isinstance(value, dict) else None
    return None


def _open(variables: Globals, owner: str, keys: list[str]) -> tuple[dict[str, Value], str]:
    dictionary = variables.edit(owner)
    for key in keys[:-1]:
        if dictionary.get(key := spelling(dictionary, key)) is None:
            dictionary[key] = {}
        dictionary = own(dictionary, key)
    return dictionary, spelling(dictionary, keys[-1])
