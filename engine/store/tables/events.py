"""What the store keeps of a request that may be delivered again."""

from engine.data.values import Value

# How the event of its run begins.
DELIVERY = "delivery:"
API_RESPONSE = "jitterbit.api.response"


def is_delivery(event: str | None) -> bool:
    return event is not None and event.startswith(DELIVERY)


def response_globals(values: dict[str, Value]) -> dict[str, Value]:
    """Those with which a script shapes the answer to its caller."""
    return {name: value for name, value in values.items() if name.lower().startswith(API_RESPONSE)}
