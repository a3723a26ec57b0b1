"""A model call that an `http` step makes, as project tests see it."""

from engine import Value
from operations.http.exchange import HttpExchange


class ModelExchange(HttpExchange):
    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The body is the prompt, whose wording changes too often to fail a test by default."""
        parts = super().compared(request, prompts=prompts)
        return parts if prompts else {"method": parts["method"]}


MODEL_EXCHANGE = ModelExchange("http")
