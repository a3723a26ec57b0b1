"""Names for what the importer writes. Each kind of name is given out once."""

from __future__ import annotations

import re
import unicodedata
from itertools import count


def words_of(name: str, joint: str) -> str:
    """Only letters and digits, so that no name from an export can be a path."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return joint.join(re.findall(r"[a-z0-9]+", plain.lower()))[:80].strip(joint) or "unnamed"


def identifier(name: str) -> str:
    word = words_of(name, "_")
    return word if word[0].isalpha() else f"n{word}"


class Names:
    """Letter case does not tell two apart. `pattern` takes a name and a number."""

    def __init__(self, pattern: str, taken: tuple[str, ...] = ()) -> None:
        self._pattern = pattern
        self._taken = {name.casefold() for name in taken}

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._taken

    def keep(self, name: str) -> None:
        self._taken.add(name.casefold())

    def new(self, wanted: str) -> str:
        numbered = (self._pattern.format(wanted, number) for number in count(2))
        name = wanted if wanted not in self else next(name for name in numbered if name not in self)
        self.keep(name)
        return name
