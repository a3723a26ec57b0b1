"""Writes the operation log. A replay finds each of its rows again, so it adds none."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterable
from functools import partial
from itertools import count, islice

from engine.data.stored import Stored, shown
from engine.data.values import Value, to_json
from engine.store.codec import storable
from engine.store.records import UNFINISHED, Entry
from engine.store.secrets.secrets import Secrets
from engine.store.tables.writer import RunWriter

MAX_MESSAGE_CHARS = 1_000_000
_PREVIEW_CHARS = 200
_PREVIEW_ITEMS = 20
_LEAST_CHARS = 40
_ITEM_CHARS = 60


def _as_message(text: str) -> str:
    if len(text) > MAX_MESSAGE_CHARS:
        text = f"{text[:MAX_MESSAGE_CHARS]}… (cut from {len(text):,} characters)"
    return storable(text)


class Observer:
    """Follows a run as it goes. Calls come from the run's threads, with secrets masked, and not for replayed work."""

    # Whether it looks at the previews of lists and dictionaries, which take time to make.
    _reads_previews = True

    def entry(self, entry: Entry) -> None:
        """A row of the log has begun or ended."""

    def text(self, text: str) -> None:
        """A piece of a streamed answer."""

    def progress(self, entry: Entry, done: int, total: int) -> None:
        """A step has finished some of its items."""

    def ended(self, status: str) -> None:
        """This process is done with the run, which has ended or stopped with this status."""

    def known(self, entry: Entry) -> None:
        """A replay has reached a row that an earlier owner wrote."""


class EarlierRows:
    """The rows that earlier owners wrote, up to `last_id`.

    A replay comes to them in about their order, so they are read only as far as the one that it looks for.
    """

    def __init__(self, entries: Iterable[Entry], last_id: int) -> None:
        self.last_id = last_id
        self._unread = iter(entries)
        self._read: dict[tuple[object, ...], deque[Entry]] = {}
        self._lock = threading.RLock()

    def has(self, *identity: object) -> bool:
        with self._lock:
            while identity not in self._read and (entry := next(self._unread, None)):
                label = entry.text if entry.type == "message" else entry.name
                self._read.setdefault((entry.parent, entry.strand, entry.type, label), deque()).append(entry)
            return identity in self._read

    def take(self, *identity: object) -> Entry | None:
        with self._lock:
            if not self.has(*identity):
                return None
            rows = self._read[identity]
            return (rows if len(rows) > 1 else self._read.pop(identity)).popleft()


class RunLog:
    def __init__(
        self, writer: RunWriter, secrets: Secrets, observer: Observer, earlier: EarlierRows, *, previews: bool
    ) -> None:
        """Without `previews`, values are kept whole, for a project test or a reader of whole values."""
        self._previews = previews
        self._writer = writer
        self._secrets = secrets
        self._observer = observer
        self._earlier = earlier if earlier.last_id else None
        self._ids = count(earlier.last_id + 1)
        self._latest_preview: tuple[Value, Value] = (None, None)
        # By loop and strand: the item that the next step has to name, and whether that is the first step of its pass.
        self._items: dict[int | None, dict[str, tuple[Value, bool]]] = {}

    def has_step(self, parent: Entry, strand: str, name: str) -> bool:
        """Whether an earlier owner has written the row that `begin` would give for a step."""
        return bool(
            self._earlier and self._earlier.has(parent.id, strand, "step", storable(self._secrets.mask_text(name)))
        )

    def begin(self, parent: Entry | None, strand: str, type: str, name: str, detail: dict[str, Value]) -> Entry:
        # A reference kept here would make a script copy the list before its next change in place.
        self._latest_preview = (None, None)
        name = self._secrets.mask_text(name)
        name = name if name.isascii() and "\0" not in name else storable(name)
        outer = parent.id if parent else None
        entry = self._earlier.take(outer, strand, type, name) if self._earlier else None
        if self._items and type == "step" and strand in self._items.get(outer, ()):
            detail = self._name_item(self._items[outer], strand, entry, detail)
        if entry and not self._previews:
            # What the store holds of it is cut.
            entry.detail = self._masked(detail)
        if entry is None:
            # A step's detail is only its position in the project, so it needs no masking.
            detail = detail if type == "step" else self._masked(detail)
            entry = Entry(next(self._ids), outer, strand, type, name, "running", time.time(), None, None, detail=detail)
        elif entry.status in UNFINISHED:
            entry.status, entry.ended = "running", None
        else:
            self._observer.known(entry)
            return entry
        self._save(entry)
        return entry

    def describe_item(self, number: int, value: tuple[Value, ...]) -> dict[str, Value]:
        """How rows and errors name a loop's pass. `value` holds its item, if it has one."""
        if not value:
            return {"number": number, "preview": None}
        start = self._masked({"": self._preview(value[0], [_ITEM_CHARS])})[""]
        return {"number": number, "preview": start if isinstance(start, str) else to_json(shown(start))}

    def begin_pass(self, loop: Entry, strand: str, item: Value) -> None:
        """The steps that come next under `loop` are for this item. With None they are for none, as in `on_error`."""
        if item is None and strand != loop.strand:
            self._items.get(loop.id, {}).pop(strand, None)
        else:
            self._items.setdefault(loop.id, {})[strand] = (item, True)

    def _name_item(
        self, items: dict[str, tuple[Value, bool]], strand: str, earlier: Entry | None, detail: dict[str, Value]
    ) -> dict[str, Value]:
        """Readers give a step the item of the step before it, so only the first of a pass stores one.

        So does the first that a later owner adds, because rows of other passes may lie between their ids.
        """
        item, is_first = items.pop(strand)
        if earlier is None:
            return detail | {"item": item}
        items[strand] = (item, False)
        if earlier.detail.get("item", ... if is_first else item) != item:
            earlier.detail = earlier.detail | {"item": item}
            self._writer.save_entry(earlier)
        return detail

    def end(self, entry: Entry, status: str, error: str | None = None, **detail: Value) -> None:
        if self._items:
            self._items.pop(entry.id, None)
        error = error and storable(self._secrets.mask_text(error))
        # Replaced whole, because another branch may be committing this row.
        detail = entry.detail | self._masked(detail) if detail else entry.detail
        if (entry.status, entry.text, entry.detail) != (status, error, detail):
            entry.status, entry.text, entry.ended, entry.detail = status, error, time.time(), detail
            self._save(entry)

    def message(self, parent: Entry, strand: str, level: str, text: str) -> None:
        written, text = text, _as_message(self._secrets.mask_error(text))
        if self._earlier:
            find = partial(self._earlier.take, parent.id, strand, "message")
            # An earlier owner may have stored the message before it knew of a token in it.
            if find(text) or find(_as_message(self._secrets.without_tokens().mask_text(written))):
                return
        self._save(Entry(next(self._ids), parent.id, strand, "message", level, "", time.time(), None, text, detail={}))

    def _masked(self, detail: dict[str, Value]) -> dict[str, Value]:
        return self._secrets.mask(detail) if detail and self._secrets.may_occur_in(detail) else detail

    def _save(self, entry: Entry) -> None:
        self._writer.save_entry(entry)
        self._observer.entry(entry)

    def shortened(self, text: str, length: int) -> str:
        return text if len(text) <= length or not self._previews else f"{self._secrets.cut(text, length)}…"

    def preview(self, value: Value) -> Value:
        """The start of a value, at a cost that does not depend on its size."""
        if not self._previews:
            return value
        if not isinstance(value, list | dict):
            return self._preview(value, [_PREVIEW_CHARS])
        if not self._observer._reads_previews:
            return "…"
        # An operation's result is mostly the value of its last step.
        latest = self._latest_preview
        if latest[0] is not value:
            latest = self._latest_preview = (value, self._preview(value, [_PREVIEW_CHARS]))
        return latest[1]

    def _preview(self, value: Value, room: list[int]) -> Value:
        if isinstance(value, str):
            length = max(room[0], _LEAST_CHARS)
            room[0] -= len(value)
            return value if len(value) <= length else f"{self._secrets.cut(value, length)}… ({len(value):,} characters)"
        if isinstance(value, bytes):
            return f"({len(value):,} bytes)"
        if isinstance(value, Stored):
            return self._preview(shown(self._secrets.mask(value)), room)
        room[0] -= 10
        if not isinstance(value, list | dict):
            return value
        kept = {}
        for key, item in islice(value.items() if isinstance(value, dict) else enumerate(value), _PREVIEW_ITEMS):
            if room[0] <= 0:
                break
            if isinstance(key, str) and len(key) > _LEAST_CHARS:
                key = self._preview(key, room)
            elif isinstance(key, str):
                room[0] -= len(key)
            kept[key] = self._preview(item, room)
        if len(kept) < len(value):
            more = f"{len(value) - len(kept):,} more"
            kept["…"] = more if isinstance(value, dict) else f"… {more}"
        return kept if isinstance(value, dict) else list(kept.values())
