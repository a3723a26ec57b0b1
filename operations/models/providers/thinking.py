"""Reasoning that a model writes in `<think>` tags at the start of its text, where its server does not take it out."""

import re

_OPEN, _CLOSE = "<think>", "</think>"
# A text that speaks of the tag has it as a word of a sentence, or in quotes.
_MENTION = re.compile(r"""(?:\S[ \t]+|[`"'(])</think>|</think>[`"').,;:]""")
_DATA = re.compile(r'\s*[\[{][\s\[{]*"')


def split_thinking(text: str) -> tuple[str, str]:
    """The reasoning, and the rest. A thought that is never closed takes all of the text."""
    if "think>" not in text:
        return "", text
    thoughts = []
    if starts_inside_thought(text):
        thought, _, text = text.partition(_CLOSE)
        thoughts.append(thought.strip())
    while text.lstrip().startswith(_OPEN):
        thought, _, text = text.lstrip().removeprefix(_OPEN).partition(_CLOSE)
        thoughts.append(thought.strip())
    return "\n\n".join(filter(None, thoughts)), text.lstrip() if thoughts else text


def starts_inside_thought(text: str) -> bool:
    """Some chat templates put the opening tag into the prompt, so that the reply has only the closing one."""
    before, tag, after = text.partition(_CLOSE)
    if not tag or _OPEN in before or before.count("```") % 2:
        return False
    return not _MENTION.search(before[-20:] + tag + after[:1]) and not _DATA.match(before)


class ThinkingFilter:
    """Passes on the pieces of a streamed text without the reasoning that opens it.

    Reasoning without an opening tag shows only at its closing tag. With `is_expected`, all text is held until then.
    """

    def __init__(self, *, is_expected: bool = False) -> None:
        self._is_inside = is_expected
        self._is_past = False
        self._held: list[str] = []
        self._tail = ""

    def feed(self, piece: str) -> str:
        if self._is_past or not piece:
            return piece
        self._held.append(piece)
        recent = self._tail + piece
        self._tail = recent[1 - len(_CLOSE) :]
        if self._is_inside and _CLOSE not in recent:
            return ""
        text = "".join(self._held)
        opening = text.lstrip()
        self._is_inside = opening.rfind(_OPEN) > opening.rfind(_CLOSE)
        rest = split_thinking(text)[1]
        if _OPEN.startswith(rest.lstrip()) or _CLOSE.startswith(rest.lstrip()):
            return ""
        self._is_past = True
        return rest

    def finish(self) -> str:
        """What was held back, and has turned out to be no reasoning."""
        return "" if self._is_past else split_thinking("".join(self._held))[1]
