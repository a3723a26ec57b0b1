"""A PostgreSQL URL, and the error messages about it. The password is never shown."""

from __future__ import annotations

import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from engine.errors import StoreError

_FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
# Without the last four, a connection to a server that vanishes silently would hang for hours.
_DEFAULTS = {
    "fallback_application_name": "studiolo",
    "connect_timeout": 10,
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}
_ADVICE = {
    "authentication failed|no password supplied|role .* does not exist": "check the user and the password",
    "database .* does not exist": "create the database, or name another",
    "permission denied": "the user needs to own the database, or a schema named studiolo in it",
    "read-only": "name the primary server, not a replica",
    "No space left": "free some disk space (`studiolo prune` removes old runs)",
    "too many clients|remaining connection slots": "raise max_connections, or run fewer processes",
    "connect|resolve|translate": "check that the server is running and can be reached from here",
}


class Address:
    def __init__(self, url: str) -> None:
        given = _parse(url.strip())
        self.options: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "utf8"}
        user, port = given.get("user"), given.get("port")
        server = f"{f'{user}@' if user else ''}{given.get('host', '')}{f':{port}' if port else ''}"
        self.location = f"postgresql://{server}/{given.get('dbname', '')}"
        self._passwords = [given.get("password"), given.get("sslpassword"), os.environ.get("PGPASSWORD")]

    def failure(self, error: psycopg.Error) -> StoreError:
        # Later lines quote data, and the start of a failure to connect repeats the address.
        first_line = str(error).strip().partition("\n")[0]
        cause = " ".join(re.sub(r"^connection failed: (.*? failed: )?(FATAL:)?", "", first_line).split())
        advice = next((f"; {text}" for signs, text in _ADVICE.items() if re.search(signs, first_line)), "")
        for password in filter(None, self._passwords):
            cause = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", cause)
        return StoreError(f"cannot use the store {self.location}: {cause}{advice}")


def _parse(url: str) -> dict[str, Any]:
    """In a malformed URL any part may be a piece of the password, so the error shows none."""
    rest = url.partition("://")[2]
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        given = None
    misplaced = rest.count("@") > 1 or "@" in rest.partition("/")[2]
    if given is None or misplaced or not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
        escapes = "in a user or password, write @ as %40, / as %2F, % as %25 and a space as %20"
        raise StoreError(f"the store's URL should have the form {_FORM}, with only options that libpq knows; {escapes}")
    return given
