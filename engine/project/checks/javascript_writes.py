"""The `$names` that JavaScript gives a value in other ways than `$name = ...`."""

from __future__ import annotations

from engine.script.javascript.source import tokenize, without_tags
from engine.script.lexer import Token

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_DECLARATIONS = ("var", "let", "const")
_BEFORE_A_TEST = ("if", "while", "for", "switch", "with")


def bound_names(code: str) -> set[str]:
    """The `$names` of parameters, patterns, loops, methods and lists of declarations, and those under `typeof`."""
    tokens = [Token("sign", ";", 0), *tokenize(without_tags(code)), *[Token("sign", ";", 0)] * 2]
    names: list[str] = []
    opened: list[int] = []
    # The bracket depths at which a `var`, `let` or `const` has not ended yet.
    declaring: set[int] = set()
    for index, (kind, text, _) in enumerate(tokens[1:-2], 1):
        before, after = tokens[index - 1].text, tokens[index + 1].text
        if kind == "sign" and text in _CLOSERS:
            opened.append(index)
        elif kind == "sign" and opened and text == _CLOSERS[tokens[opened[-1]].text]:
            declaring.discard(len(opened))
            start = opened.pop()
            if _binds(tokens[start - 1], text, after):
                names += [token.text for token in tokens[start - (after == "{") : index]]
        elif text in _DECLARATIONS:
            declaring.add(len(opened))
        elif text == ";":
            declaring.discard(len(opened))
        elif _is_bound_alone(tokens[index - 2].text, before, after) or (before == "," and len(opened) in declaring):
            names.append(text)
    return {name[1:] for name in names if name[0] == "$"}


def _is_bound_alone(earlier: str, before: str, after: str) -> bool:
    return after == "=>" or before == "typeof" or (earlier == "for" and after in ("of", "in"))


def _binds(before: Token, closer: str, after: str) -> bool:
    if closer == ")":
        return after == "=>" or (after == "{" and before.text not in _BEFORE_A_TEST)
    follows_value = (before.text in (")", "]") or before.kind == "word") and before.text not in _DECLARATIONS
    is_index = closer == "]" and follows_value
    return after in ("=", "of", "in") and not is_index
