"""A model call that an `http` step makes on a model connection, as project tests see it."""

from engine import Value
from operations.http.exchange import HttpExchange


class ModelExchange(HttpExchange):
    example: Value = {"text": "What the model says."}  # noqa: RUF012

    def asks_a_model(self, parts: dict[str, Value]) -> bool:
        return True


MODEL_EXCHANGE = ModelExchange("http")
