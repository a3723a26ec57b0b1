"""A piece of SQL as an effect: how it reads in messages and in project tests."""

import re
from collections.abc import Sequence
from typing import NotRequired, TypedDict

from engine import EffectKind, Records, Value, as_columns

ROWS_AFFECTED = "jitterbit.scripting.db.rows_affected"
# The outcome of a statement that was not sent, because its interrupted transaction could not be restored.
DIVERGED = {"diverged": True}
_SUMMARY_CHARS = 200
_BEFORE_VALUES = re.compile(r"['=(]|\b\d")


class Result(TypedDict):
    columns: list[str]
    rows: list[list[Value]]
    rows_affected: int
    # A long result, as dictionaries, in place of `rows`.
    records: NotRequired[Sequence[dict[str, Value]]]
    # The `number` and the `error` of each set of parameters that was rejected.
    rejects: NotRequired[list[dict[str, Value]]]


def no_result() -> Result:
    return {"columns": [], "rows": [], "rows_affected": 0}


def unique_names(columns: list[str]) -> list[str]:
    """A second "id" becomes "id_2"."""
    names: list[str] = []
    for column in columns:
        name, number = column, 1
        while name in names or (number > 1 and name in columns):
            number += 1
            name = f"{column}_{number}"
        names.append(name)
    return names


def as_dictionaries(result: Result) -> Sequence[dict[str, Value]]:
    if "records" in result:
        return result["records"]
    names = as_columns(unique_names(result["columns"]))
    return [dict(zip(names, row, strict=True)) for row in result["rows"]]


class SqlEffect(EffectKind):
    """A request has the `connection` and the `query`, and may have `params`."""

    example: Value = {"rows": [{"id": 1}]}  # noqa: RUF012

    def summary(self, request: Value) -> str:
        query = request["query"].strip()
        # Cut only before a quote, where no secret that a script has put into the text is split.
        shown = query if len(query) <= _SUMMARY_CHARS or "'" not in query else query.partition("'")[0] + "…"
        count = f" ({len(request['params']):,} times)" if isinstance(request.get("params"), list | Records) else ""
        return f"{request['connection']}: {_one_line(shown)}{count}"

    def target(self, request: Value) -> Value:
        """A script puts its values into the text, so the statement counts only up to the first."""
        return request["connection"], _BEFORE_VALUES.split(_one_line(request["query"]), maxsplit=1)[0]

    def resource(self, request: Value) -> Value:
        return request["connection"]

    def content(self, request: Value) -> Value:
        params = request.get("params") or None
        return params if len(request["query"].strip()) <= _SUMMARY_CHARS else [params, request["query"]]

    def compared(self, request: Value, *, prompts: bool) -> Value:
        parts = {
            key: value for key, value in request.items() if key not in ("connection", "max_rejects") and value != {}
        }
        return parts | {"query": _one_line(request["query"])}

    def to_answer(self, request: Value, outcome: Value) -> Value:
        if outcome == DIVERGED:
            return None
        rows, affected = as_dictionaries(outcome), outcome["rows_affected"]
        answer = ({"rows": rows} if rows or not affected else {}) | ({"rows_affected": affected} if affected else {})
        return answer | ({"rejects": outcome["rejects"]} if "rejects" in outcome else {})

    def from_answer(self, request: Value, answer: Value) -> Result:
        parts = answer if isinstance(answer, dict) else {"rows": [] if answer is None else answer}
        rows, affected = parts.get("rows", []), parts.get("rows_affected", 0)
        are_rows = isinstance(rows, list | Records) and all(isinstance(row, dict) for row in rows)
        if not are_rows or type(affected) is not int or parts.keys() - {"rows", "rows_affected", "rejects"}:
            raise ValueError('should have "rows", which is a list of mappings, or the number "rows_affected", or both')
        if isinstance(rows, Records):
            return no_result() | {"records": rows, "rows_affected": affected}
        columns = list(dict.fromkeys(name for row in rows for name in row))
        result: Result = {
            "columns": columns,
            "rows": [list(map(row.get, columns)) for row in rows],
            "rows_affected": affected,
        }
        if rejects := parts.get("rejects"):
            result["rejects"] = _checked_rejects(rejects, request)
        return result


def _checked_rejects(rejects: Value, request: Value) -> list[dict[str, Value]]:
    if "max_rejects" not in request:
        raise ValueError('has "rejects", which the step does not have')
    numbers = range(1, len(request["params"]) + 1 if isinstance(request["params"], list | Records) else 2)
    if isinstance(rejects, list) and all(
        isinstance(one, dict) and one.keys() == {"number", "error"} and one["number"] in numbers for one in rejects
    ):
        return [{"number": int(one["number"]), "error": str(one["error"])} for one in rejects]
    raise ValueError(
        f'takes as "rejects" a list such as [{{number: 1, error: why}}], with numbers up to {len(numbers):,}'
    )


def _one_line(query: str) -> str:
    return " ".join(line.strip() for line in query.strip().splitlines())


SQL_EFFECT = SqlEffect("sql")
