"""Studio's paths, such as `order$item.sku$`, and the formulas that have them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from importer.tokens import Token, calls_around, code_of, tokens_of

_SEGMENT = re.compile(r"([^$.#]*)(?:#([0-9]*))?([$.]|\Z)")
ONCE, REPEATS, LEAF = "$", ".", ""


class Segment(NamedTuple):
    """`instance` is "" for all instances, or the number of one."""

    name: str
    mark: str
    instance: str | None = None


Path = tuple[Segment, ...]
# Gives the expression for a path. Its second argument says whether the node itself is meant, and not its value.
Reader = Callable[[Path, bool], str]


def path_of(text: str) -> Path:
    return tuple(Segment(found[1], found[3], found[2]) for found in _SEGMENT.finditer(text) if found[1])


def is_spelt(written: str, real: str) -> bool:
    """In a path, `?` stands for a sign or a space."""
    return bool(re.fullmatch(re.escape(written).replace(r"\?", r"[\W_]"), real, re.IGNORECASE))


def real_name(written: str, names: Collection[str]) -> str | None:
    return written if written in names else next((name for name in names if is_spelt(written, name)), None)


def with_paths_read(formula: str, read: Reader, is_column: Callable[[str], bool]) -> str:
    """`is_column` says whether a word without a mark can be a column."""
    tokens = tokens_of(formula)
    code, texts, columns = code_of(tokens), [token.text for token in tokens], _columns(tokens, is_column)

    def near(place: int) -> Token:
        return tokens[code[place]] if 0 <= place < len(code) else Token("", "")

    for place, index in enumerate(code):
        kind, text = tokens[index]
        if kind != "word" or not (text in columns or re.search(r"[$.]", text)) or near(place + 1).text == "(":
            continue
        is_index = near(place - 2).kind in ("word", "global") or near(place - 2).text in (")", "]")
        is_node = (near(place - 1).text, near(place + 1).text, is_index) == ("[", "]", False) and text[-1] in "$."
        texts[index] = read(path_of(text), is_node)
        if is_node:
            texts[code[place - 1]] = texts[code[place + 1]] = ""
    return "".join(texts)


def _columns(tokens: list[Token], is_column: Callable[[str], bool]) -> set[str]:
    """The words that are read before anything of their name has been assigned, in any letter case."""
    calls = list(calls_around(tokens))
    assigned: set[str] = set()
    # Those whose value is still being worked out, each with the depth of its brackets.
    pending: list[tuple[str, int]] = []
    columns, locals_, depth = set[str](), set[str](), 0
    for place, (index, call) in enumerate(calls):
        kind, text = tokens[index]
        following = tokens[calls[place + 1][0]].text if place + 1 < len(calls) else ""
        if text in (";", ",", ")"):
            assigned.update(name for name, at in pending if at >= depth)
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if kind != "word" or following == "(" or text.lower() in ("true", "false") or re.fullmatch(r"_\d+", text):
            continue
        if (
            following in ("=", "+=", "-=", "++", "--")
            or call.function == "argumentlist"
            or call[:2] == ("addtodict", 0)
        ):
            pending.append((text.lower(), depth))
            locals_.add(text)
        elif text.lower() not in assigned and following != "[" and is_column(text):
            columns.add(text)
    # A name that is both starts as the column, which `start_of` sees to.
    return columns - locals_


def start_of(formula: str, is_column: Callable[[str], bool]) -> list[str]:
    """The columns that the formula reads and then assigns, under the very same name."""
    tokens = tokens_of(formula)
    code = [tokens[index] for index in code_of(tokens)]
    found = []
    for place, token in enumerate(code[:-1]):
        if token.kind == "word" and code[place + 1].text == "=" and token not in code[:place] and is_column(token.text):
            value = code[place + 2 :]
            end = next((at for at, one in enumerate(value) if one.text == ";"), len(value))
            # In `a = a = 1`, nothing is read.
            reads = (at for at, one in enumerate(value[:end]) if one == token)
            found += [token.text] * any(value[at + 1 : at + 2] != [Token("sign", "=")] for at in reads)
        elif token.kind == "word" and code[place + 1].text == "=" and token in code[:place] and is_column(token.text):
            first = code.index(token)
            found += [token.text] * (code[first + 1].text not in ("=", "(", "+=", "["))
    return list(dict.fromkeys(found))
