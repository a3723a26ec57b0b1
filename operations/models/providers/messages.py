"""The neutral vocabulary of a conversation, and its view in the shape of Chat Completions.

Messages are plain JSON and are stored in sessions: members may be added, but never renamed or given a new meaning.
"""

from typing import Any, Literal, NamedTuple, NotRequired, TypeAlias, TypedDict

from engine import File

Json: TypeAlias = dict[str, Any]

# `pause`: add the turn and ask again. `bad_generation`: throw the turn away and ask again.
# `continued`: this is a piece of a turn, and the same request with the piece's token gives the next.
Ending: TypeAlias = Literal["answer", "calls", "cut_off", "refused", "pause", "continued", "bad_generation"]


class Call(TypedDict):
    id: str
    name: str
    arguments: str  # Always the JSON text of an object.
    invalid: NotRequired[str]  # Why the call must not run, worded for the model.


class Raw(TypedDict):
    """A turn as its provider sent it, apart from repairs."""

    provider: str
    origin: str
    parts: list[Json]
    prefix: NotRequired[str]  # A digest of what came before, where the provider binds a turn to that.


class Attachment(TypedDict):
    file: File
    text: NotRequired[str]  # What the model reads in place of the file's data.


class UserMessage(TypedDict):
    role: Literal["user"]
    text: str
    attachments: NotRequired[list[Attachment]]


class AssistantMessage(TypedDict):
    role: Literal["assistant"]
    text: str
    calls: list[Call]
    raw: NotRequired[Raw]


class ToolResult(TypedDict):
    role: Literal["tool"]
    call_id: str
    name: str
    text: str
    is_error: bool
    attachments: NotRequired[list[Attachment]]


Message: TypeAlias = UserMessage | AssistantMessage | ToolResult


class Usage(NamedTuple):
    """Input includes cached tokens, and output includes thinking."""

    input_tokens: int = 0
    output_tokens: int = 0


class Turn(NamedTuple):
    """One reply of a model. `reason` explains an ending other than `answer` and `calls`."""

    message: AssistantMessage
    usage: Usage
    ending: Ending
    reason: str = ""
    before: str = ""  # The text of the paused turns that this one completes.

    @property
    def text(self) -> str:
        return self.before + self.message["text"]

    @property
    def calls(self) -> list[Call]:
        return self.message["calls"]


def user_message(text: str, attachments: list[Attachment] | None = None) -> UserMessage:
    return {"role": "user", "text": text, "attachments": attachments} if attachments else {"role": "user", "text": text}


def assistant_message(text: str) -> AssistantMessage:
    """An answer that no model wrote, such as that of a final tool."""
    return {"role": "assistant", "text": text, "calls": []}


def tool_result(call: Call, text: str, *, is_error: bool = False) -> ToolResult:
    return {"role": "tool", "call_id": call["id"], "name": call["name"], "text": text, "is_error": is_error}


def as_chat_message(message: Message) -> Json:
    """A message in the shape of Chat Completions, without any provider's own fields."""
    if message["role"] == "user":
        return {"role": "user", "content": message["text"]}
    if message["role"] == "tool":
        return {"role": "tool", "tool_call_id": message["call_id"], "content": message["text"]}
    if not message["calls"]:
        return {"role": "assistant", "content": message["text"]}
    calls = [
        {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": call["arguments"]}}
        for call in message["calls"]
    ]
    return {"role": "assistant", "content": message["text"] or None, "tool_calls": calls}


def as_chat_response(turn: Turn) -> Json:
    """A turn that asks for tools, in the shape of a Chat Completions response body."""
    prompt, completion = turn.usage
    return {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": as_chat_message(turn.message), "finish_reason": "tool_calls"}],
        "usage": {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion},
    }
