"""The name under which a key of state, a cache or a session is stored. That name never holds a secret."""

from __future__ import annotations

from hashlib import sha256

from engine.store.codec import storable
from engine.store.database import Statements
from engine.store.secrets.secrets import MASK, Secrets
from engine.store.tables.memory import Key

_LONGEST = 500


def find_key(statements: Statements, wanted: Key, secrets: Secrets) -> Key:
    """Runs differ in what they treat as secret, so a name under which the key is stored already is preferred."""
    key = wanted.key
    # The digest tells apart keys that differ only in a part that is masked, cut or cannot be stored.
    digest = sha256(key.encode(errors="surrogatepass")).hexdigest()[:16]

    def name(text: str) -> str:
        shown = storable(text)[:_LONGEST]
        return key if shown == key else f"{shown}#{digest}"

    masked = secrets.mask_text(key)
    open_name, hidden_name = name(key), f"{MASK}#{digest}"
    sql = "SELECT key FROM memory WHERE project = ? AND space = ? AND key IN (?, ?, ?) LIMIT 1"
    for (found,) in list(statements.execute(sql, (*wanted[:2], open_name, hidden_name, name(masked)))):
        return wanted._replace(key=found)
    return wanted._replace(key=open_name if masked == key else hidden_name)
