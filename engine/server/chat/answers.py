"""What a chat client hears of a run. It never includes the run's error, nor what it asks a person."""

from __future__ import annotations

import asyncio
from concurrent.futures import Future
from contextlib import suppress

from engine import Run
from engine.data.stored import shown
from engine.data.values import Value, as_text
from engine.errors import StoreError
from engine.limits import Limits

_FOR_APPROVAL = "This is waiting for a person's approval, and will go on once they have answered."
_FOR_MORE = "This is waiting, and will go on by itself."


def answer_of(ended: Future[Run]) -> str | None:
    """None if the run has failed. One that goes on later has not, and a caller must not send it again."""
    if (failure := ended.exception()) is not None:
        return _FOR_MORE if isinstance(failure, StoreError) else None
    run = ended.result()
    if run.status == "success":
        return as_text(shown(run.result, Limits().value_size))
    if run.status in ("error", "cancelled"):
        return None
    return _FOR_APPROVAL if any(one["kind"] in ("approval", "in_doubt") for one in run.waiting) else _FOR_MORE


class Listener:
    """The run's caller. The run tells it on its own thread, and never waits for the client."""

    def __init__(self) -> None:
        self.has_news = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._drafts: dict[int, str] = {}
        # The reply that is being passed on, what the client has of it, and whether it has any text.
        self._reply, self._sent, self._has_text = 0, "", False

    def respond(self, status: int, headers: Value, body: Value) -> bool:
        """A `respond` step is for an API caller."""
        return True

    def draft(self, reply: int, text: str) -> None:
        """All that a reply has so far. It starts again if its request is retried."""
        self._drafts[reply] = text
        self.wake()

    def wake(self, *_: object) -> None:
        # The server may have stopped.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self.has_news.set)

    def news(self) -> str:
        self.has_news.clear()
        pieces = []
        for reply, text in sorted(self._drafts.copy().items()):
            if reply > self._reply:
                self._reply, self._sent = reply, ""
            if reply == self._reply and not self._sent.startswith(text):
                pieces.append(self._rest_of(text))
        return "".join(pieces)

    def ending(self, answer: str) -> str:
        news = self.news()
        return news + ("" if answer.strip() == self._sent.strip() else self._rest_of(answer))

    def _rest_of(self, text: str) -> str:
        """What has been sent cannot be taken back, so a text that differs from it follows as a new paragraph."""
        goes_on = self._sent and text.startswith(self._sent)
        rest = text[len(self._sent) :] if goes_on else "\n\n" * self._has_text + text
        self._sent, self._has_text = text, True
        return rest
