"""A request that is delivered again is answered from the run of its first delivery. This reads that from the store."""

from collections.abc import Container
from hashlib import sha256

from engine.api.store import Store, backend_of
from engine.data.values import Value, to_json
from engine.runtime.runs.execution import Run
from engine.runtime.runs.reload import rewind_failure
from engine.store.blobs.sources import source_in
from engine.store.codec import decode
from engine.store.tables import runs
from engine.store.tables.deaths import standing_of
from engine.store.tables.requests import StoredRequests
from engine.store.tables.triggers import DELIVERY, KEYED_START

# The effect with which a run answers its caller before it ends.
_RESPONSE = "respond"


def delivery_event(identity: bytes) -> str:
    """The event for the run of a request. `identity` is the same for all deliveries of it."""
    return DELIVERY + sha256(identity).hexdigest()[:32]


def start_event(body: dict[str, Value]) -> str | None:
    """The event for a request whose body has a `key`. The same key with another body is another request."""
    if not body.get("key"):
        return None
    return KEYED_START + sha256(to_json(body).encode(errors="surrogatepass")).hexdigest()[:32]


class FirstRun:
    """The run of a request's first delivery. Its methods raise UsageError if the run has been pruned."""

    def __init__(self, store: Store, run_id: str) -> None:
        self.id = run_id
        self._database = backend_of(store).database

    def now(self) -> Run:
        record = runs.find_run(self._database, self.id)
        has_ended = record.status in ("success", "error")
        outcome = runs.read_outcome(self._database, record, source_in(self._database)) if has_ended else {}
        return Run(self.id, record.status, outcome.get("result"), read_globals=lambda: outcome.get("globals", {}))

    def is_suspect(self) -> bool:
        return standing_of(self._database, self.id).is_suspect

    def rewound(self) -> set[int]:
        """The ids of the effects that a resume would discard. They stay stored until the resumed run first commits."""
        record = runs.find_run(self._database, self.id)
        effects = runs.read_effects(self._database, record)
        rewind_failure(self._database, record, effects, False)
        return {effect.id for effect in effects if not effect.has_place}

    def response(self, but: Container[int]) -> dict[str, Value] | None:
        """The status, headers and body of its first `respond` step, with secrets masked as when it was sent."""
        sql = (
            "SELECT effects.id FROM runs JOIN effects ON effects.run = runs.number"
            " WHERE runs.id = ? AND kind = ? AND state = 'finished' ORDER BY effects.ended, effects.id"
        )
        for (effect,) in self._database.query(sql, (self.id, _RESPONSE)):
            if effect not in but:
                stored = StoredRequests(self._database, runs.find_run(self._database, self.id)).read(effect)
                return dict(decode(stored, source=source_in(self._database)))
        return None
