"""Notices a row of totals under a table. Read as a record, it would count everything twice."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from engine import Value
from operations.file.errors import FileFault

_LABEL = re.compile(r"(?i)(?:grand |sub-?)?(?:total[se]?|totaal|sum|summ?a|summe|soma|gesamt\w*|合計|合计)\s*:?")
_AMOUNT = re.compile(r"[^\w\s(-]?\s*([-(]?)[^\w\s]?([0-9][0-9.,'\s]*)\)?\s*[^\w\s]?")
_LEAST_UNLABELLED_ROWS = 3


def refuse_totals(records: Sequence[dict[str, Value]], text_of: Callable[[Value], str] = str) -> None:
    """The last row holds totals if a column adds up to it, and it has a label such as "Total" or no first cell."""
    if (count := len(records) - 1) < 1:
        return
    before, last = ({name: text_of(cell) for name, cell in records[at].items()} for at in (-2, -1))
    first = next(iter(last))

    def column(name: str) -> Iterator[str]:
        return (text_of(row[name]) for row in islice(records, count))

    is_labelled = any(_is_label(cell) and not _is_label(before[name]) for name, cell in last.items())
    is_nameless = count >= _LEAST_UNLABELLED_ROWS and not last[first].strip() and all(column(first))
    if (is_labelled or is_nameless) and any(
        _adds_up(partial(column, name), count, cell) for name, cell in last.items()
    ):
        advice = 'to leave it out, set "skip_last: 1"; to read it as a record, set "skip_last: 0"'
        raise FileFault(f"its last row holds the totals of the others; {advice}")


def _is_label(cell: str) -> bool:
    return _LABEL.fullmatch(cell.strip()) is not None


def _adds_up(column: Callable[[], Iterator[str]], count: int, cell: str) -> bool:
    if (*islice(column(), 3), cell) == ("1", "2", "3"):
        # That is how records are numbered.
        return False
    for decimal_mark in ".,":
        total = _amount(cell, decimal_mark)
        if total and not math.isnan(total):
            amounts = (_amount(one, decimal_mark) for one in column())
            # A sheet adds up more digits than it shows.
            is_shown_rounded = decimal_mark in cell
            slack = count * 10.0 ** -len(cell.rpartition(decimal_mark)[2].strip()) / 2 if is_shown_rounded else 0
            if math.isclose(sum(amounts), total, abs_tol=slack):
                return True
    return False


def _amount(cell: str, decimal_mark: str) -> float:
    """0 for a blank cell, and NaN for one that is no amount."""
    if not (found := _AMOUNT.fullmatch(cell.strip())):
        return math.nan if cell.strip() else 0
    digits = re.sub(f"[^0-9{decimal_mark}]", "", found[2]).replace(",", ".")
    return math.nan if digits.count(".") > 1 else -float(digits) if found[1] else float(digits)
