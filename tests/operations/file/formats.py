from types import SimpleNamespace

from engine.limits import Limits
from operations.file import step


def open_format(name, options):
    """Outside a run."""
    return step.open_format(name, options, SimpleNamespace(limits=Limits()), None)
