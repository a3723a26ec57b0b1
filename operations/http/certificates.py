"""A connection's `tls`: a private authority, and a client certificate."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from engine import Settings, StepContext, StepError, Template

if TYPE_CHECKING:
    from ssl import SSLContext

_PEM = "-----BEGIN "


class Tls(Settings):
    hints = dict.fromkeys(("verify", "insecure"), 'certificates are always verified; name the authority as "ca_file"')

    ca_file: Template[str] | None = Field(None, description="Authorities to trust too: a PEM file, or its text.")
    cert: Template[str] | None = Field(None, description="The client's certificate: a PEM file, or its text.")
    key: Template[str] | None = Field(None, description="Its key, in the same way, unless `cert` has that too.")
    password: Template[str] = Field(Template(""), description="The password of the key.")

    @model_validator(mode="after")
    def _has_a_certificate(self) -> Self:
        if self.key and not self.cert:
            raise ValueError('needs the "cert" that belongs to its "key"')
        return self


class Certificates:
    """The files are read for the first request, which a replay or a project test never sends."""

    def __init__(self, settings: Tls, step: StepContext) -> None:
        self._folder = step.folder
        self._given = {name: step.render(one) for name, one in dict(settings).items() if one}

    @cached_property
    def context(self) -> SSLContext:
        """Raises StepError."""
        from operations.http.network import new_tls_context

        context, given, reading = new_tls_context(), self._given, '"ca_file"'
        try:
            with ExitStack() as stack:
                names = [name for name in ("ca_file", "cert", "key") if given.get(name)]
                files = {name: stack.enter_context(self._file(name)) for name in names}
                if "ca_file" in files:
                    context.load_verify_locations(files["ca_file"])
                if "cert" in files:
                    reading = '"cert" and "key"'
                    # Without a function, OpenSSL would ask for the password on the terminal.
                    context.load_cert_chain(files["cert"], files.get("key"), lambda: given["password"])
        except (OSError, ValueError) as error:
            advice = "they should be in PEM form, and a key needs its own certificate and password"
            raise StepError(f'cannot use {reading} of "tls" ({error}); {advice}', retryable=False) from None
        return context

    @contextmanager
    def _file(self, name: str) -> Iterator[Path]:
        from tempfile import NamedTemporaryFile

        text = self._given[name]
        if _PEM not in text:
            if not (path := self._folder / Path(text).expanduser()).is_file():
                raise StepError(f'"{name}" of "tls" names no file: {path}', retryable=False)
            yield path
            return
        # OpenSSL reads a key only from a file. This one is private, and gone at once.
        with NamedTemporaryFile("w") as file:
            file.write(text.replace("\\n", "\n"))
            file.flush()
            yield Path(file.name)
