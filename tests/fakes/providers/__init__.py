"""Strict stand-ins for the model providers, all with one interface.

with FakeProvider("anthropic") as fake:
    fake.script(asks(call("look_up", {"key": "a"})), says("Found."))
    ...  # connect to fake.url with fake.key
    assert fake.results() == ["..."] and not fake.refusals
"""

from tests.fakes.providers.replies import asks, call, cut_off, cut_stream, fails, pauses, raw, refuses, says, slips
from tests.fakes.providers.server import PROVIDERS, FakeProvider

__all__ = [
    "PROVIDERS",
    "FakeProvider",
    "asks",
    "call",
    "cut_off",
    "cut_stream",
    "fails",
    "pauses",
    "raw",
    "refuses",
    "says",
    "slips",
]
