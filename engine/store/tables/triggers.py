"""The names under which the store keeps what triggered a run, and the response to a request that may come again."""

from datetime import UTC, datetime

from engine.data.values import Value

# The prefix of the `event` of such a request's run.
DELIVERY = "delivery:"
# The prefix for a start whose caller sent a key, so that it can safely ask again.
KEYED_START = "start:"
# The prefix for a schedule's due time.
DUE_TIME = "schedule:"
API_RESPONSE = "jitterbit.api.response"
_DUE_TIME_FORMAT = "%Y-%m-%dT%H:%MZ"


def due_time_event(due_time: datetime) -> str:
    """The event of the run for a due time. Every process computes the same one, so a due time starts one run."""
    return f"{DUE_TIME}{due_time.astimezone(UTC):{_DUE_TIME_FORMAT}}"


def due_time_of(event: str) -> datetime:
    return datetime.strptime(event.removeprefix(DUE_TIME), _DUE_TIME_FORMAT).replace(tzinfo=UTC)


def response_globals(values: dict[str, Value]) -> dict[str, Value]:
    """The globals with which a script sets the response to its caller."""
    return {name: value for name, value in values.items() if name.lower().startswith(API_RESPONSE)}
