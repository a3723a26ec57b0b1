"""The names under which the store keeps a trigger's request that may be delivered again, and its response."""

from engine.data.values import Value

# The prefix of the `event` of such a request's run.
DELIVERY = "delivery:"
# The prefix for a start whose caller sent a key, so that it can safely ask again.
KEYED_START = "start:"
API_RESPONSE = "jitterbit.api.response"


def is_delivery(event: str | None) -> bool:
    return event is not None and event.startswith(DELIVERY)


def response_globals(values: dict[str, Value]) -> dict[str, Value]:
    """The globals with which a script sets the response to its caller."""
    return {name: value for name, value in values.items() if name.lower().startswith(API_RESPONSE)}
