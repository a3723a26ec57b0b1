"""How a failure gets the name of its file."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine import ErrorKind, StepError


class FileFault(Exception):
    """Something is wrong with a file or its content. `naming` puts the file's name before the message."""

    def __init__(self, message: str, *, kind: ErrorKind = "data") -> None:
        super().__init__(message)
        self.kind = kind


class TooLarge(FileFault):
    def __init__(self, message: str) -> None:
        super().__init__(message, kind="limit")


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Turns what goes wrong in the block into a StepError that starts with `subject`."""
    try:
        yield
    except FileFault as fault:
        raise StepError(f"{subject}: {fault}", retryable=False, kind=fault.kind) from None
    except OSError as error:
        raise StepError(f"{subject}: {error.strerror or error}") from None


def quoted(text: str) -> str:
    """Long text is left out whole, because a cut secret could not be masked."""
    return f'"{text}"' if len(text) <= 300 else f"({len(text):,} characters)"
