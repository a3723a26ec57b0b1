"""What an adapter is given and what it provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from operations.models.providers.attachments import PDF, Media
from operations.models.providers.messages import AssistantMessage, Call, Ending, Json, ToolResult, Usage
from operations.models.providers.schemas import with_plain_root
from operations.models.providers.streams import Stream

CHOICE_KEYWORDS = ("auto", "none", "required")

# Stands in for a text where the provider refuses an empty one.
EMPTY_TEXT = "(empty)"


class Tool(NamedTuple):
    name: str
    description: str
    schema: Json

    def declared(self, schema_key: str) -> Json:
        """The declaration that all providers take. They differ only in the key of the schema."""
        described = {"description": self.description} if self.description else {}
        return {"name": self.name, **described, schema_key: with_plain_root(self.schema)}


def as_chat_tool(tool: Tool) -> Json:
    return {"type": "function", "function": tool.declared("parameters")}


class Settings(NamedTuple):
    """What stays the same for a whole conversation. What is left unset is not sent."""

    model: str
    system: str = ""
    tools: Sequence[Tool] = ()
    parallel_tool_calls: bool | None = None
    output: Json | None = None
    stream: bool = False
    options: Json | None = None  # Merged into the body; null removes a member that the adapter would send.
    base_url: str = ""  # Never called from here: it tells which vendor's quirks apply.
    api_version: str = ""  # Selects Azure's dated form on the OpenAI formats.
    cache: bool = False
    media_types: Sequence[str] = ()  # Of the files that the model can be sent.

    @property
    def host(self) -> str:
        return self.base_url.partition("://")[2].partition("/")[0].lower()

    @property
    def base_path(self) -> str:
        return self.base_url.partition("://")[2].partition("/")[2].strip("/")


class Request(NamedTuple):
    """A POST to the base URL plus `path`. `text` is its JSON body, in which each message is serialised only once."""

    path: str
    query: dict[str, str]
    text: str


class SentCall(NamedTuple):
    """A call before repairs: any member may be absent or of any type."""

    id: Any
    name: Any
    arguments: Any


class Reading(NamedTuple):
    """A response before repairs. `ending` is `answer` for any normal end, with or without calls."""

    text: str
    calls: list[SentCall]
    parts: list[Json]
    usage: Usage
    ending: Ending = "answer"
    reason: str = ""
    commentary: str = ""  # What the model says of its work, which is no part of `text`.
    model: str = ""  # The one that answered, if the server names it.
    continuation: str = ""  # The token of a `continued` reply.
    # The parts of the input that were read from the provider's cache, and written to it.
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    def after(self, earlier: "Reading") -> "Reading":
        """This piece of a reply joined to what came before it."""
        return self._replace(
            text=earlier.text + self.text, calls=earlier.calls + self.calls, parts=earlier.parts + self.parts
        )


class Provider(ABC):
    """One wire format. Callers need `base_url`, `headers` and `stream`; the rest serves `Conversation`.

    "Parts" are the provider's own pieces of an assistant turn; "items" are entries of a request's history.
    No method changes its arguments.
    """

    name: str
    # What the log and traces call it: its name in OpenTelemetry's GenAI conventions.
    vendor: str
    base_url: str
    history_key: str
    # Whether it signs a turn together with all that precedes it in the request.
    binds_prefix = False
    # Anthropic's rule. It holds for OpenAI's formats too, because gateways pass their tools on to any vendor.
    parameter_name = r"[A-Za-z0-9_.-]{1,64}"
    model_key = "model"
    media_types: Sequence[str] = ("image/png", "image/jpeg", "image/webp", "image/gif", PDF)
    # Whether a tool's result can hold them. If not, they follow the results as a user's message.
    has_media_in_results = False

    @abstractmethod
    def headers(self, api_key: str | None, api_version: str = "") -> dict[str, str]:
        """The authentication and version headers. Local servers need no key."""

    @abstractmethod
    def stream(self) -> Stream:
        """An assembler for one streamed response."""

    @abstractmethod
    def endpoint(self, settings: Settings) -> tuple[str, dict[str, str]]:
        """The path below the base URL, and the query."""

    @abstractmethod
    def body(self, settings: Settings, tool_choice: str | None) -> Json:
        """The request body without history and options."""

    def beside_built_in_tools(self, body: Json, settings: Settings) -> Json:
        """The body, with its options, as it must be when the provider's own tools join the declared ones."""
        return body

    def continuing(self, request: str, token: str) -> str:
        """The text of a request for the next piece of a `continued` reply."""
        return request

    def opening_items(self, settings: Settings) -> list[Json]:
        return []

    @abstractmethod
    def user_items(self, text: str, previous: Json | None, media: Sequence[Media] = ()) -> list[Json]:
        """A user's message, which follows the item `previous`."""

    def with_media(self, items: list[Json], media: Sequence[Sequence[Media]]) -> list[Json]:
        """What `result_items` gave, with each result's media. Only if it `has_media_in_results`."""
        return items

    def marked_for_cache(self, item: Json) -> Json:
        """A request's last item. Most providers cache without being told."""
        return item

    @abstractmethod
    def replayed_items(self, parts: list[Json], settings: Settings, same_prefix: bool) -> list[Json]:
        """The items for a turn that the same connection and model made, from its raw parts. An empty turn has none."""

    @abstractmethod
    def rebuilt_items(self, message: AssistantMessage, settings: Settings) -> list[Json]:
        """The items for a turn that another model made. Its ids and names are already portable."""

    @abstractmethod
    def result_items(self, results: list[ToolResult], asking: list[Json]) -> list[Json]:
        """All results of the turn whose items are `asking`, in call order."""

    @abstractmethod
    def read(self, body: Json) -> Reading: ...

    @abstractmethod
    def with_calls(self, parts: list[Json], calls: list[Call]) -> list[Json]:
        """The parts with the ids, names and arguments of the repaired `calls`, and without any further calls."""
