"""Copy on write: a list or dictionary is copied before a change only if something else still refers to it.

CPython's reference counts tell that, so no code has to register the values that it keeps. A needless reference, such
as a local of the function that makes the change, costs a copy and never gives a wrong result.
"""

from sys import getrefcount
from typing import Any

from engine.data.stored import Records
from engine.data.values import Value


def _holders(owner: Any, key: Any) -> int:
    return getrefcount(owner[key])


# Versions of Python differ in what they count for the call itself.
_ALONE = _holders([[]], 0)


def is_shared(owner: Any, key: Any) -> bool:
    """Whether anything but its owner holds `owner[key]`."""
    return _holders(owner, key) > _ALONE


def own(owner: Any, key: Any) -> Value:
    """`owner[key]`, safe to change in place if the owner is. A container inside it needs its own call."""
    if type(owner[key]) is Records:
        owner[key] = owner[key].whole()
    elif _holders(owner, key) > _ALONE and type(owner[key]) in (list, dict):
        owner[key] = owner[key].copy()
    return owner[key]
