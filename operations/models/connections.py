"""The connection types of model providers. `agent` and `http` steps can both use them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, NonNegativeFloat, PositiveInt

from engine import ConnectionType, EffectKind, Settings, StepContext, StepError, Template, Value
from operations.http.connection import CommonSettings, HttpConnection, header_texts, sign_in
from operations.http.exchange import HTTP_EXCHANGE, HttpExchange
from operations.models.providers import provider

if TYPE_CHECKING:
    from operations.http.transport import Response
    from operations.models.local import LocalServer

LOCAL = "local"
# Asking a model again changes nothing. A provider's other routes, such as those for files, may.
_MODEL_CALL = re.compile(r"(/completions|/responses|/messages|/embeddings|[gG]enerateContent)(\?|$)")


class Price(Settings):
    input: NonNegativeFloat = Field(description="Dollars for a million input tokens.")
    output: NonNegativeFloat = Field(description="Dollars for a million output tokens.")
    cached_input: NonNegativeFloat | None = Field(
        None, description="For those read from the cache. By default `input`."
    )
    cache_write: NonNegativeFloat | None = Field(None, description="For those written to it. By default `input`.")

    def of(self, totals: Mapping[str, int]) -> float:
        dollars = totals["input_tokens"] * self.input + totals["output_tokens"] * self.output
        for name, price in (("cached_tokens", self.cached_input), ("cache_write_tokens", self.cache_write)):
            dollars += 0 if price is None else min(totals.get(name, 0), totals["input_tokens"]) * (price - self.input)
        return round(dollars / 1e6, 12)


_FREE = Price.model_construct(input=0, output=0)


class ModelSettings(CommonSettings):
    base_url: Template[str] | None = Field(None, description="The API's address. By default the provider's own.")
    api_key: Template[str] = Field(Template(""), description="The key, sent in the way that the provider expects.")
    api_version: Template[str] = Field(Template(""), description="Azure's `api-version`, or `anthropic-version`.")
    prices: dict[str, Price] = Field({}, description="By model. They outrank the published ones.")


class EmbeddableSettings(ModelSettings):
    model_file: Template[str] = Field(Template(""), description="With `base_url: local`: a GGUF file of your own.")
    threads: Template[PositiveInt] = Field(Template(1), description="With `base_url: local`: threads for the model.")
    context_tokens: Template[PositiveInt] = Field(Template(4096), description="With `base_url: local`: its context.")


class ModelExchange(HttpExchange):
    """A model call that an `http` step makes on a model connection, as project tests see it."""

    example: Value = {"text": "What the model says."}  # noqa: RUF012
    is_evaluated = True

    def asks_a_model(self, parts: dict[str, Value]) -> bool:
        return True


MODEL_EXCHANGE = ModelExchange("http")


class ModelConnection(HttpConnection):
    def __init__(self, provider_name: str, settings: ModelSettings, step: StepContext) -> None:
        self.provider = provider(provider_name)
        self.api_version = step.render(settings.api_version)
        base_url = (settings.base_url and step.render(settings.base_url)) or self.provider.base_url
        own_headers = self.provider.headers(step.render(settings.api_key).strip(), self.api_version)
        super().__init__()
        self.configure(base_url, settings, step)
        self._credentials.headers = header_texts(own_headers) | self._credentials.headers
        self._start_local = _local_starter(settings, step) if self.base_url == LOCAL else None
        self._prices = settings.prices
        self.media_types = () if self._start_local else self.provider.media_types

    def price_of(self, model: str) -> Price | None:
        return self._prices.get(model) or (_FREE if self._start_local else None)

    def is_repeatable(self, method: str, url: str) -> bool:
        return super().is_repeatable(method, url) or self.effect_kind(method, url) is MODEL_EXCHANGE

    def effect_kind(self, method: str, url: str) -> EffectKind:
        return MODEL_EXCHANGE if method == "POST" and _MODEL_CALL.search(url) else HTTP_EXCHANGE

    def send(
        self,
        request: Mapping[str, Value],
        step: StepContext,
        *,
        repeatable: bool,
        on_chunk: Callable[[bytes], None] | None = None,
    ) -> Response:
        if self._start_local:
            # The journal says "local", because the port and the key are new in each process.
            server = self._start_local()
            # The server drops a connection after a stream, although it has announced that it will keep it.
            headers = {**request["headers"], "authorization": f"Bearer {server.api_key}", "connection": "close"}
            request = {**request, "url": server.base_url + request["url"].removeprefix(LOCAL), "headers": headers}
        return super().send(request, step, repeatable=repeatable, on_chunk=on_chunk)


def _local_starter(settings: ModelSettings, step: StepContext) -> Callable[[], LocalServer]:
    if not isinstance(settings, EmbeddableSettings):
        raise StepError('"base_url: local" needs a connection of the type openai', retryable=False)
    from operations.models.local import start

    model_file = step.render(settings.model_file)
    path = step.folder / Path(model_file).expanduser() if model_file else None
    return partial(
        start, path, threads=step.render(settings.threads), context_tokens=step.render(settings.context_tokens)
    )


def open_openai(settings: ModelSettings, step: StepContext) -> ModelConnection:
    """Chat Completions: OpenAI, Azure, Ollama, vLLM and the like. `base_url: local` starts the embedded model."""
    return ModelConnection("openai", settings, step)


def open_openai_responses(settings: ModelSettings, step: StepContext) -> ModelConnection:
    """OpenAI's Responses API, which its newest models need for tools."""
    return ModelConnection("openai_responses", settings, step)


def open_anthropic(settings: ModelSettings, step: StepContext) -> ModelConnection:
    """Anthropic's Messages API."""
    return ModelConnection("anthropic", settings, step)


def open_gemini(settings: ModelSettings, step: StepContext) -> ModelConnection:
    """Google's generateContent API."""
    return ModelConnection("gemini", settings, step)


_SERVES = ("http", "models")
OPENAI = ConnectionType(EmbeddableSettings, open_openai, serves=_SERVES, sign_in=sign_in)
OPENAI_RESPONSES = ConnectionType(ModelSettings, open_openai_responses, serves=_SERVES, sign_in=sign_in)
ANTHROPIC = ConnectionType(ModelSettings, open_anthropic, serves=_SERVES, sign_in=sign_in)
GEMINI = ConnectionType(ModelSettings, open_gemini, serves=_SERVES, sign_in=sign_in)
