"""Errors that stop a new run, and never a stored one."""

from __future__ import annotations

from collections.abc import Iterable

from engine.errors import Position, Problem


class Mistake(Problem):
    """An error in something that can run, but would not do what was meant.

    A stored run cannot be edited, and may have begun under a release without the check. So a project with a mistake
    must still load and compile completely.
    """

    @classmethod
    def at(cls, position: Position, message: str) -> Mistake:
        return cls("error", position, message)


def fatal(problems: Iterable[Problem]) -> list[Problem]:
    """The errors that stop stored runs too."""
    return [problem for problem in problems if problem.severity == "error" and not isinstance(problem, Mistake)]
