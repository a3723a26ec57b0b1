"""The words of a text, as the index and a query have them. FTS5 then stems them and drops their accents."""

import unicodedata

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"([[{_UNSPACED}]&&[\p{{L}}\p{{M}}]]+)|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+", regex.VERSION1
)
_HAN = regex.compile(r"\p{Han}")
# Soft hyphens and joiners, and the vowel signs that Arabic and Hebrew mostly leave out.
_UNSEEN = regex.compile(r"[\u00ad\u200c\u200d\u2060\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652]")


def words_of(text: str) -> list[str]:
    """Where a script has no spaces, each pair of letters is a word, and so is each Chinese character."""
    words = []
    for found in _WORD.finditer(_UNSEEN.sub("", unicodedata.normalize("NFKC", text).casefold())):
        if (run := found[1]) and len(run) > 1:
            words += [run[at : at + 2] for at in range(len(run) - 1)] + _HAN.findall(run)
        else:
            words.append(found[0])
    return words
