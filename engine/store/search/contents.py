"""Gathers all that a run saw or made, as texts with secrets and tokens masked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

from engine.data.values import Value, as_text
from engine.store.codec import decode, listed_tokens, storable
from engine.store.database import Database
from engine.store.delta import difference
from engine.store.records import RunRecord
from engine.store.search.folding import fold, readings
from engine.store.secrets.secrets import MASK, Secrets
from engine.store.secrets.tokens import may_hold_tokens
from engine.store.tables.effect_columns import query_effects
from engine.store.tables.requests import StoredRequests

# A damaged row is left out, so that it hides neither the rest of its run nor other runs.
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
FAILED = "failed"
# Any stretch of a run's data of this length is within one of its texts, even if each character was an escape.
UNBROKEN_CHARS = 48
_MARGIN_BYTES = UNBROKEN_CHARS * len(r"\ud83d\ude00")
# The members of a log row that hold data, and not our own words: those known at its start, and those at its end.
_GIVEN = ("inputs", "item", "arguments", "prompt", "system", "failure")
_MADE = ("result", "output", "reply", "reasoning", "commentary")
_BOOKKEEPING = ("fork", "join", "timeout", "look", "clock", "sleep", "timer", "undo", "undone")
_LEFT_OUT = re.compile(r"… \([\d,]+ characters\)$|^(?:… )?[\d,]+ more$|^\([\d,]+ bytes\)$|…$")
_CUT_WORD = re.compile(r"(?<![^\s\"])[^\s\"]*$")
_EFFECT_COLUMNS = ("id", "entry", "kind", "started", "ended", "base", "outcome")


def tool_mark(name: str) -> str:
    """An operation "Find Contact" is the tool "find_contact"."""
    return "tool " + re.sub(r"[\W_]+", "_", fold(storable(name))).strip("_")


def session_mark(key: str) -> str:
    return f"session {storable(key)}"


class Contents(NamedTuple):
    # Each text with its row in the log, in order of time. A run that has not begun has no row.
    texts: list[tuple[int | None, str]]
    # What the filters ask for: FAILED, and the marks of its tools and sessions.
    marks: set[str]


def read_contents(database: Database, run: RunRecord, *, whole: bool = False) -> Contents:
    """Unless `whole`, each text occurs once, and a long request has only what it changes in the one before it."""
    tokens = Secrets({})
    contents = _Reader(database, run, tokens, whole).read()
    # A row may have been written before the run knew that it holds a token. Now that all are known, read again.
    return contents if tokens.are_none else _Reader(database, run, tokens, whole).read()


class _Reader:
    def __init__(self, database: Database, run: RunRecord, tokens: Secrets, whole: bool) -> None:
        self._database = database
        self._run = run
        self._tokens = tokens
        self._masks = not tokens.are_none
        self._whole = whole
        # When each text first occurred, and in which row.
        self._found: dict[tuple[int | None, str], tuple[float, int | None, str]] = {}
        self._marks = {FAILED} if run.status == "error" else set()

    def read(self) -> Contents:
        first_row, shown_inputs = self._read_entries()
        self._read_effects()
        for start, outcome in self._database.query(
            "SELECT start, outcome FROM runs WHERE number = ?", (self._run.number,)
        ):
            with suppress(*UNREADABLE):
                self._read_start(bytes(start), first_row, shown_inputs)
            with suppress(*UNREADABLE):
                ending = self._decode(outcome or b"{}")
                self._add(float("inf"), first_row, [ending.get("result"), (ending.get("error") or {}).get("message")])
        texts = [
            (row, storable(self._tokens.mask_text(reading) if self._masks else reading))
            for _, row, text in sorted(self._found.values(), key=itemgetter(0))
            for reading in readings(text)
        ]
        return Contents(texts, self._marks)

    def _read_start(self, stored: bytes, row: int | None, shown_inputs: Value) -> None:
        start = self._decode(stored)
        for token in _masked_in(shown_inputs, start["inputs"]):
            self._tokens.learn(token)
        self._add(0, row, start["inputs"])
        for given in (start, *start.get("amendments", ())):
            self._add(0, row, _members(self._masked(given["values"])))

    def _read_entries(self) -> tuple[int | None, Value]:
        """Gives the run's first row, and the inputs as that shows them."""
        columns = "id, parent, type, status, started, COALESCE(ended, started), text, detail"
        rows = self._database.query(f"SELECT {columns} FROM entries WHERE run = ? ORDER BY id", (self._run.number,))
        shown_inputs = None
        for row, parent, kind, status, started, ended, text, stored in rows:
            with suppress(*UNREADABLE):
                if text:
                    self._add(ended, parent if kind == "message" else row, text)
                # A step whose failure was handled keeps its error. An attempt that was made again is no failure.
                if kind in ("operation", "step") and (text is not None or status == "error") and status != "cancelled":
                    self._marks.add(FAILED)
                detail = decode(stored) if stored else {}
                if detail.get("role") == "tool":
                    self._marks.update([tool_mark(detail["tool"]), *[FAILED] * (status == "error")])
                shown_inputs = detail.get("inputs") if row == rows[0][0] else shown_inputs
                detail["item"] = detail.get("item") and detail["item"]["preview"]
                for when, names in ((started, _GIVEN), (ended, _MADE)):
                    for preview in self._texts([detail[name] for name in names if name in detail]):
                        self._keep(when, row, self._without_cut(preview))
        return rows[0][0] if rows else None, shown_inputs

    def _without_cut(self, preview: str) -> str:
        text = _LEFT_OUT.sub("", preview) if preview.endswith((")", "more", "…")) else preview
        # The cut may have left the start of a token, which masking cannot recognise.
        return _CUT_WORD.sub("", text) if self._masks and text != preview else text

    def _read_effects(self) -> None:
        effects = list(query_effects(self._database, self._run.number, _EFFECT_COLUMNS))
        requests, bases = StoredRequests(self._database, self._run), {effect["base"] for effect in effects}
        # The long texts of the latest request in each chain of deltas.
        earlier: dict[int | None, list[bytes]] = {}
        for effect in effects:
            row, kind = effect["entry"], effect["kind"]
            with suppress(*UNREADABLE):
                stored = effect["outcome"]
                outcome = self._decode(stored) if stored else {}
                if kind not in (*_BOOKKEEPING, "question"):
                    error = outcome.get("error", {}).get("message")
                    self._add(effect["ended"] or 0, row, [*_members(self._masked(outcome.get("value"))), error])
            if kind in _BOOKKEEPING:
                continue
            with suppress(*UNREADABLE):
                request = self._masked(self._decode(requests.read(effect["id"])))
                before = earlier.get(effect["base"]) or []
                chain = self._add_request(effect["started"], row, self._note_marks(kind, request), before)
                if effect["id"] in bases:
                    # The requests of a chain share one list, so only the latest is held.
                    before[:] = chain
                    earlier[effect["id"]] = before

    def _note_marks(self, kind: str, request: Value) -> list[Value]:
        """Gives the request's data."""
        if kind == "memory":
            if request["space"].startswith("session:"):
                self._marks.add(session_mark(request["key"]))
            return [request["key"], request.get("value")]
        if isinstance(request, dict) and isinstance(request.get("tool"), str):
            self._marks.add(tool_mark(request["tool"]))
        return _members(request)

    def _add_request(self, when: float, row: int, request: Value, before: list[bytes]) -> list[bytes]:
        """Gives its long texts. Were those kept whole, an agent's index would grow with the square of its rounds."""
        long: list[bytes] = []
        for text in _texts_in(request):
            if len(text) > _MARGIN_BYTES and not self._whole:
                long.append(data := text.encode(errors="replace"))
                if len(long) <= len(before):
                    head, tail, _ = difference(before[len(long) - 1], data)
                    changed = data[max(head - _MARGIN_BYTES, 0) : len(data) - tail + _MARGIN_BYTES]
                    text = changed.decode(errors="ignore")
            self._keep(when, row, text)
        return long

    def _decode(self, stored: bytes) -> Any:
        stored = bytes(stored)
        value = decode(stored)
        for token in listed_tokens(stored):
            self._tokens.learn(token)
        # An unfinished effect has not listed its tokens yet, and a journal of format 1 never lists them.
        if may_hold_tokens(stored.decode(errors="replace"), ()):
            self._tokens.receive(value)
        return value

    def _masked(self, value: Value) -> Value:
        return self._tokens.mask(value) if self._masks else value

    def _texts(self, value: Value) -> list[str]:
        return _texts_in(self._masked(value))

    def _add(self, when: float, row: int | None, value: Value) -> None:
        for text in self._texts(value):
            self._keep(when, row, text)

    def _keep(self, when: float, row: int | None, text: str) -> None:
        key = (row if self._whole else None, text)
        if text and (key not in self._found or when < self._found[key][0]):
            self._found[key] = (when, row, text)


def _members(envelope: Value) -> list[Value]:
    """The outermost keys of a request or a response, such as "body", are ours."""
    return list(envelope.values()) if isinstance(envelope, dict) else [envelope]


def _texts_in(value: Value) -> list[str]:
    texts, waiting = [], [value]
    for part in waiting:
        if isinstance(part, str):
            texts.append(part)
        elif isinstance(part, dict):
            waiting += [*part, *part.values()]
        elif isinstance(part, list):
            waiting += part
        elif isinstance(part, bytes):
            with suppress(UnicodeDecodeError):
                texts.append(part.decode())
        elif part is not None and not isinstance(part, bool):
            texts.append(as_text(part))
    return texts


def _masked_in(shown: Value, given: Value) -> Iterator[str]:
    """The tokens among the inputs. Only the log tells of those that the project uses under a name of its own."""
    if isinstance(shown, dict) and isinstance(given, dict):
        for name in shown.keys() & given.keys():
            yield from _masked_in(shown[name], given[name])
    elif isinstance(shown, list) and isinstance(given, list):
        for pair in zip(shown, given, strict=False):
            yield from _masked_in(*pair)
    elif isinstance(shown, str) and isinstance(given, str) and shown.endswith(MASK):
        yield given.removeprefix(shown.removesuffix(MASK)).strip()
