"""The work behind `Store.runs` for the filters that need the search index."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress

from engine.errors import StoreError, UsageError, did_you_mean, nearest
from engine.store.database import Database
from engine.store.search import finding, index
from engine.store.search.contents import FAILED, session_mark, tool_mark
from engine.store.search.finding import Hit
from engine.store.tables.runs import Choice, choose

Progress = Callable[[int, int], None]

_RECENT_RUNS = 500


def find(
    database: Database,
    choice: Choice,
    limit: int,
    *,
    search: str | None,
    tool: str | None,
    session: str | None,
    failures: bool,
    progress: Progress | None,
) -> list[Hit]:
    if re.search("[\ud800-\udfff]", search or ""):
        raise UsageError("the text to search for is not UTF-8; set the terminal's encoding to that")
    # In a store that cannot be written, the runs that are not in the index are read one by one.
    with suppress(StoreError):
        if not database.is_backup:
            index.update(database, progress=progress)
    marks = {tool and tool_mark(tool), session and session_mark(session), FAILED if failures else None}
    hits = finding.find_runs(database, choice, search or "", {mark for mark in marks if mark}, limit)
    if tool and not hits:
        _refuse_misspelt(database, tool)
    return hits


def _refuse_misspelt(database: Database, tool: str) -> None:
    """A tool that no run has called may exist all the same. So it is an error only if no project names it either."""
    mark, prefix = tool_mark(tool), tool_mark("")
    if finding.find_runs(database, choose(), "", {mark}, 1):
        return
    called = [one.removeprefix(prefix) for one in finding.recent_marks(database) if one.startswith(prefix)]
    if not (meant := nearest(mark.removeprefix(prefix), called)):
        return
    named = re.compile(r"(?<!\w)" + r"[\W_]+".join(map(re.escape, mark.removeprefix(prefix).split("_"))) + r"(?!\w)")
    recent = f"SELECT snapshot FROM runs ORDER BY number DESC LIMIT {_RECENT_RUNS}"
    snapshots = database.query(f"SELECT files FROM snapshots WHERE digest IN ({recent})")
    if not any(named.search(bytes(files).decode(errors="replace").casefold()) for (files,) in snapshots):
        raise UsageError(f'no run has called a tool "{tool}"{did_you_mean(tool, meant)}')
