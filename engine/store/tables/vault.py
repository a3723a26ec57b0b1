"""Credentials that a service hands out and replaces, such as refresh tokens. They are stored encrypted."""

from __future__ import annotations

import json
import os
from base64 import urlsafe_b64encode
from contextlib import suppress
from functools import lru_cache
from hashlib import scrypt

from engine.data.values import Value
from engine.errors import StoreError
from engine.store.database import Database, first_value


@lru_cache(maxsize=64)
def _derived(name: str, secret: str) -> tuple[str, bytes]:
    """The row's id and its key. Slow to compute, so that whoever reads the store cannot try many guesses."""
    password, salt = (text.encode(errors="surrogatepass") for text in (secret or _own_secret(), name))
    derived = scrypt(password, salt=salt, n=2**14, r=8, p=1, dklen=48)
    return derived[:16].hex(), urlsafe_b64encode(derived[16:])


def _own_secret() -> str:
    """For a caller that has no secret: a private file of this user, which is no part of any store."""
    from platformdirs import user_config_path

    path = user_config_path("studiolo") / "vault.key"
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.urandom(4).hex()}")
            draft.touch(0o600)
            draft.write_text(os.urandom(32).hex())
            with suppress(FileExistsError):
                path.hardlink_to(draft)
            draft.unlink()
        return path.read_text()
    except OSError as error:
        raise StoreError(f"cannot use {path}, the key for stored tokens: {error.strerror}") from None


class Kept:
    """One value, which only whoever knows the name and the secret can find or read."""

    def __init__(self, database: Database, name: str, secret: str) -> None:
        from cryptography.fernet import Fernet

        self._database = database
        self.id, key = _derived(name, secret)
        self._cipher = Fernet(key)

    @property
    def value(self) -> Value:
        from cryptography.fernet import InvalidToken

        stored = first_value(self._database, "SELECT value FROM vault WHERE id = ?", self.id)
        with suppress(InvalidToken):
            return stored and json.loads(self._cipher.decrypt(bytes(stored)))
        return None

    def save(self, value: Value) -> None:
        with self._database.transaction(synced=True) as statements:
            sql = "INSERT INTO vault VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET value = excluded.value"
            statements.execute(sql, (self.id, self._cipher.encrypt(json.dumps(value).encode())))
