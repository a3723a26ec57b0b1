"""Values never alias, yet they are seldom copied: only what someone else still holds is copied before a change.

CPython counts the holders of each object, so nobody has to announce that they keep a value, or no longer do.
A needless holder, such as a local of the function that makes the change, costs a copy and never a wrong result.
"""

from sys import getrefcount
from typing import Any

from engine.data.values import Value


def _holders(owner: Any, key: Any) -> int:
    return getrefcount(owner[key])


# Versions of Python differ in what they count for the call itself.
_ALONE = _holders([[]], 0)


def is_shared(owner: Any, key: Any) -> bool:
    """Whether anything but its owner holds `owner[key]`."""
    return _holders(owner, key) > _ALONE


def own(owner: Any, key: Any) -> Value:
    """`owner[key]`, safe to change in place if the owner is. What is inside it has to be owned in turn."""
    if _holders(owner, key) > _ALONE and type(owner[key]) in (list, dict):
        owner[key] = owner[key].copy()
    return owner[key]
