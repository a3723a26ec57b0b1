"""Where a strand ran out of time, in terms that do not depend on the machine's speed."""

from __future__ import annotations

from typing import NamedTuple

from engine.data.values import Value


class Stop(NamedTuple):
    """The strand stopped at the checkpoint `ticks`, counted from its last slot, or in the work just before that."""

    ticks: int
    # The deadline that had passed, from 0 for the strand's outermost. Its callers' is -1.
    level: int | None = None
    # The stretches of work since the checkpoint before that came to their end. None if there was no such work.
    finished: int | None = None
    # The random numbers that the stopped stretch had drawn.
    draws: int = 0
    # Why that stretch failed, if no deadline had passed.
    error: str | None = None

    def stored(self) -> dict[str, Value]:
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults.get(name)}
