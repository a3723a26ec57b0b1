"""One of two runs that are compared, with secrets masked."""

from __future__ import annotations

from functools import partial

from engine.api.diff.incidental import words_of
from engine.api.inspection.looking import Look, looking
from engine.api.whole_values import Collector
from engine.data.values import Json, Value, to_json
from engine.errors import StudioloError
from engine.project.model.steps import Step
from engine.runtime.interpreter.frames import Frame
from engine.store.codec import decode
from engine.store.database import Database
from engine.store.logs.exchanges import reading
from engine.store.logs.logs import read_rows
from engine.store.logs.rows import Rows
from engine.store.records import RunRecord
from engine.store.tables.runs import read_start


class _DrawWatcher(Collector):
    """Also notes the steps that draw random numbers themselves."""

    def __init__(self, rows: Rows, look: Look) -> None:
        super().__init__(rows, rows.by_id.values(), look)
        self.drew: set[int | None] = set()
        # For each strand: its generator's state at the latest look, and the steps that are under way.
        self._states: dict[str, int] = {}
        self._open: dict[str, list[int | None]] = {}

    def before_step(self, frame: Frame, step: Step, row: int | None) -> None:
        self._open_steps(frame).append(row)

    def after_step(self, frame: Frame, step: Step, row: int | None) -> None:
        steps = self._open_steps(frame)
        # A time-out may have unwound steps inside this one.
        while steps and steps.pop() != row:
            pass

    def _open_steps(self, frame: Frame) -> list[int | None]:
        key, state = frame.strand.key, hash(frame.strand.random.getstate())
        steps = self._open.setdefault(key, [])
        if self._states.get(key, state) != state:
            self.drew.update(steps[-1:])
        self._states[key] = state
        return steps


class Side:
    def __init__(self, database: Database, run: RunRecord) -> None:
        self.run = run
        self.rows = rows = read_rows(database, run, None)
        self.drew: set[int | None] = set()
        self.cut_because: str | None = None
        stored, snapshot = read_start(database, run)
        with reading(run, run.number, "runs"):
            start, files = decode(stored), decode(snapshot.files)
        # A fork or a resume may have set variables on the way.
        amendments = start.get("amendments", ())
        values = start["values"] | {name: value for one in amendments for name, value in one["values"].items()}
        given = [start["inputs"], values, files]
        rows.tokens.receive(given[:2])
        try:
            with looking(database, run, partial(_DrawWatcher, rows), previews=False) as watcher:
                self.drew, self.cut_because = watcher.drew, watcher.fill_in()
                given = watcher.tracker.mask(given, "")
        except StudioloError as error:
            self.cut_because = str(error) if any("cut" in row for row in rows.by_id.values()) else None
        self.inputs: dict[str, Value]
        self.variables: dict[str, Value]
        self.files: dict[str, str]
        self.inputs, self.variables, self.files = rows.tokens.mask(given)
        self.words = words_of("\n".join([to_json([self.inputs, self.variables]), *self.files.values()]))
        # The part that a fork keeps has seen the id of the run that it came from.
        self.ids = {run.id, *(one[key] for one in amendments if "origin" in one for key in ("origin", "id"))}

    def place(self, row: Json) -> Json:
        """Names a row. One that has no place in the project, such as a model's round, has that of its step."""
        at = row
        while "file" not in at and "steps" not in at:
            at = self.rows.by_id[self.rows.entries[at["id"]].parent]
        named = {"row": row["id"], "name": row["name"], "operation": self.rows.owners[row["id"]]["name"]}
        return named | {"file": at.get("file"), "line": at.get("line"), "item": row.get("item")}
