"""The words of a text, as the index and a query have them. FTS5 then stems them and drops their accents."""

import unicodedata
from collections import Counter

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"([[{_UNSPACED}]&&[\p{{L}}\p{{M}}]]+)|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+", regex.VERSION1
)
_HAN = regex.compile(r"\p{Han}")
# Soft hyphens and joiners, and the vowel signs that Arabic and Hebrew mostly leave out.
_UNSEEN = regex.compile(r"[\u00ad\u200c\u200d\u2060\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652]")


# In a few documents these are rare enough to look telling.
_FILLERS = """a about an and any are as at be been by can did do does for from had has have how i if in is me my of on
or our should that the their there these this to was we were what when where which who why will with would
you your""".split()  # noqa: SIM905
_MOST_REPEATS = 3


def matches_for(query: str) -> list[str]:
    """FTS5 queries: for the words that tell something, and then for English fillers. Each word is only a word."""
    counts = Counter(words_of(query))
    words = [word for word, count in counts.items() for _ in range(min(count, _MOST_REPEATS))]
    groups = ([word for word in words if (word in _FILLERS) == is_filler] for is_filler in (False, True))
    return [" OR ".join(f'"{word}"' for word in group) for group in groups if group]


def words_of(text: str) -> list[str]:
    """Where a script has no spaces, each pair of letters is a word, and so is each Chinese character."""
    words = []
    for found in _WORD.finditer(_UNSEEN.sub("", unicodedata.normalize("NFKC", text).casefold())):
        if (run := found[1]) and len(run) > 1:
            words += [run[at : at + 2] for at in range(len(run) - 1)] + _HAN.findall(run)
        else:
            words.append(found[0])
    return words
