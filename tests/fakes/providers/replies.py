"""What a fake is scripted with. Each dialect renders these in its own format."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Call:
    name: object
    arguments: object
    id: object


@dataclass(frozen=True)
class Generation:
    text: str = ""
    calls: tuple = ()
    ending: str = "normal"
    cut: bool = False


@dataclass(frozen=True)
class Raw:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    code: str = ""
    headers: dict = field(default_factory=dict)


def call(name, arguments=None, id=None):
    """Arguments given as a dict are encoded as the provider does; anything else is sent as it is.

    Without an id, the fake makes one.
    """
    return Call(name, {} if arguments is None else arguments, id)


def says(text):
    return Generation(text)


def asks(*calls, text=""):
    return Generation(text, calls)


def cut_off(text="", *calls):
    """The token limit ended the reply."""
    return Generation(text, calls, "cut_off")


def refuses(reason="I cannot help with that."):
    return Generation(reason, ending="refused")


def pauses(text):
    """Anthropic's `pause_turn`; no other provider has one."""
    return Generation(text, ending="pause")


def slips():
    """A bad generation that is worth another try."""
    return Generation(ending="slip")


def cut_stream(reply):
    """The reply, stopping before its closing event (or halfway, if the request asks for no stream)."""
    return replace(reply, cut=True)


def fails(status, message="It failed.", code="", headers=None):
    """An error in the provider's own envelope."""
    return Failure(status, message, code, headers or {})


def raw(body, status=200, headers=None):
    """Sent as it is: a dict as JSON, a list as server-sent events, text as text."""
    return Raw(body, status, headers or {})
