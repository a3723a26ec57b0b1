"""Finds the known name that is most like a misspelt one, without comparing it with every known name."""

from __future__ import annotations

from collections import Counter
from difflib import get_close_matches
from functools import lru_cache

_LONGEST = 200
# Up to so many names, all are compared.
_FEW = 40
_CANDIDATES = 12
# How many names are looked at to choose the candidates.
_VOTES = 600


def _pieces(name: str) -> set[str]:
    padded = f"\0{name[:_LONGEST]}\0"
    return {padded[start : start + size] for size in (2, 3) for start in range(len(padded) - size + 1)}


def _shortened(name: str) -> list[int]:
    """Hashes of the name, whole and without each character. Two names that are one typo apart share one of them."""
    name = name[:_LONGEST]
    return [hash(name[:index] + name[index + 1 :]) for index in range(len(name) + 1)]


class Names:
    def __init__(self, known: tuple[str, ...]) -> None:
        self.by_folded = {name.casefold(): name for name in known}
        self._by_piece: dict[str, list[str]] = {}
        self._by_form: dict[int, list[str]] = {}
        if len(self.by_folded) > _FEW:
            for name in sorted(self.by_folded):
                for piece in _pieces(name):
                    self._by_piece.setdefault(piece, []).append(name)
                for form in _shortened(name):
                    self._by_form.setdefault(form, []).append(name)

    def closest(self, name: str) -> str | None:
        folded = name.casefold()[:_LONGEST]
        found = get_close_matches(folded, self._candidates(folded) if self._by_piece else self.by_folded, n=1)
        return self.by_folded[found[0]] if found else None

    def _candidates(self, name: str) -> set[str]:
        """The known names that are one typo away, and those that share the most of the name's rarest n-grams."""
        votes: Counter[str] = Counter()
        left = _VOTES
        for _, piece in sorted((len(self._by_piece.get(piece, ())), piece) for piece in _pieces(name)):
            votes.update(names := self._by_piece.get(piece, [])[:left])
            left -= len(names)
        likeliest = sorted(votes, key=lambda other: -votes[other] / (len(other) + len(name)))
        near = [other for form in _shortened(name) for other in self._by_form.get(form, [])[:_CANDIDATES]]
        return {*near, *likeliest[:_CANDIDATES]}


@lru_cache(maxsize=8)
def _indexed(known: tuple[str, ...]) -> Names:
    return Names(known)


def names_of(known: tuple[str, ...]) -> Names:
    """The index of a long list is cached, because a project with one misspelt name often has more."""
    return _indexed(known) if len(known) > _FEW else Names(known)
