"""What an agent knows of earlier turns: from its session or a chat client, with the turns that still wait."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager

from engine import StepContext, StepError, Value, as_text
from operations.agent.attachments import given_attachments
from operations.agent.loop_globals import CHAT_REQUEST, CHAT_SESSION
from operations.agent.settings import AgentSettings
from operations.models.providers.messages import Message, assistant_message, tool_result, user_message

_PENDING = "No result yet: this is pending, as for a person's approval, and goes on by itself. Do not ask for it again."
_ASKED_BEFORE = (
    "the same call from an earlier message is still pending, as for a person's approval, so it was not made again."
    " Tell the user that it is waiting"
)


class History:
    def __init__(self, settings: AgentSettings, step: StepContext) -> None:
        self._step, self._memory = step, step.memory(f"session:{step.operation}")
        request = step.globals.keep(CHAT_REQUEST)
        # What a chat client has sent. Only the agents of the operation that it talks to get that.
        self.request: dict[str, Value] = request if request and request["operation"] == step.operation else {}
        self.chat_session = as_text(step.globals.keep(CHAT_SESSION))
        self.key = self.key_of(settings, step)
        self._kept = step.render(settings.history)
        last = 0 if self.request else self._kept
        stored = self._memory.read(self.key, last, pending=True) if self.key and self._kept else []
        self._pending = [one["call"] for one in stored if "call" in one]
        # Each call of a turn that waits has the turn as it was then, so the longest is the latest.
        turns = {one["turn"]: one for one in sorted(stored, key=lambda one: len(one["messages"])) if one.get("turn")}
        finished = [one["messages"] for one in stored if "call" not in one]
        self.exchanges: list[list[Message]] = finished + [one["messages"] for one in turns.values()]

    def key_of(self, settings: AgentSettings, step: StepContext) -> str:
        return self.request["key"] if self.request else step.render(settings.session) or self.chat_session

    def take_from_client(self, taken: Collection[str], connection: str) -> None:
        self.exchanges = []
        for sent in self.request["history"]:
            if sent["role"] == "user":
                attachments = given_attachments(sent["files"], taken, connection, self._step)
                self.exchanges.append([user_message(sent["text"], attachments)])
            elif self.exchanges:
                self.exchanges[-1].append(assistant_message(sent["text"]))
        del self.exchanges[: max(len(self.exchanges) - self._kept, 0)]

    def add(self, exchange: list[Message]) -> None:
        if self.key and not self.request:
            self._memory.append(self.key, {"messages": exchange}, content=exchange[0])

    def calling(
        self, call: Value, exchange: Callable[[], list[Message]], step: StepContext
    ) -> AbstractContextManager[None]:
        """A block for a call in the exchange's last turn. If it waits, later turns see it and do not repeat it."""
        if call in self._pending:
            raise StepError(_ASKED_BEFORE, retryable=False)

        def turn() -> Value:
            so_far = exchange()
            # A client sends its own history, and its key may be that of another person's conversation too.
            if self.request or so_far[-1]["role"] != "assistant":
                return {"call": call, "messages": []}
            results = [tool_result(one, _PENDING) for one in so_far[-1]["calls"]]
            messages = [*so_far, *results, assistant_message("That is still pending.")]
            return {"call": call, "messages": messages, "turn": f"{len(self.exchanges)} {so_far[0]['text']}"}

        return step.memory(f"session:{step.operation}").pending(self.key, call, turn, _ASKED_BEFORE)
