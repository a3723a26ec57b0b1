"""Notices a row of totals under a table. Read as a record, it would count everything twice."""

import math
import re

from operations.file.errors import FileFault

_LABEL = re.compile(r"(?i)(?:grand |sub-?)?(?:total[se]?|totaal|sum|summ?a|summe|soma|gesamt\w*|合計|合计)\s*:?")
_AMOUNT = re.compile(r"[^\w\s(-]?\s*([-(]?)[^\w\s]?([0-9][0-9.,'\s]*)\)?\s*[^\w\s]?")
_LEAST_UNLABELLED_ROWS = 3


def refuse_totals(records: list[dict[str, str]]) -> None:
    """The last row holds totals if a column adds up to it, and it has a label such as "Total" or no first cell."""
    if len(records) < 2:
        return
    rows, last = records[:-1], records[-1]
    first = next(iter(last))
    is_labelled = any(_is_label(cell) and not _is_label(rows[-1][name]) for name, cell in last.items())
    is_nameless = len(rows) >= _LEAST_UNLABELLED_ROWS and not last[first].strip() and all(row[first] for row in rows)
    if (is_labelled or is_nameless) and any(_adds_up(rows, name, cell) for name, cell in last.items()):
        advice = 'to leave it out, set "skip_last: 1"; to read it as a record, set "skip_last: 0"'
        raise FileFault(f"its last row holds the totals of the others; {advice}")


def _is_label(cell: str) -> bool:
    return _LABEL.fullmatch(cell.strip()) is not None


def _adds_up(rows: list[dict[str, str]], column: str, cell: str) -> bool:
    if (*(row[column] for row in rows[:3]), cell) == ("1", "2", "3"):
        # That is how records are numbered.
        return False
    for decimal_mark in ".,":
        total = _amount(cell, decimal_mark)
        if total and not math.isnan(total):
            amounts = [_amount(row[column], decimal_mark) for row in rows]
            # A sheet adds up more digits than it shows.
            is_shown_rounded = decimal_mark in cell
            slack = len(rows) * 10.0 ** -len(cell.rpartition(decimal_mark)[2].strip()) / 2 if is_shown_rounded else 0
            if math.isclose(sum(amounts), total, abs_tol=slack):
                return True
    return False


def _amount(cell: str, decimal_mark: str) -> float:
    """0 for a blank cell, and NaN for one that is no amount."""
    if not (found := _AMOUNT.fullmatch(cell.strip())):
        return math.nan if cell.strip() else 0
    digits = re.sub(f"[^0-9{decimal_mark}]", "", found[2]).replace(",", ".")
    return math.nan if digits.count(".") > 1 else -float(digits) if found[1] else float(digits)
