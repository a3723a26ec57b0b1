"""The methods of `Store` for the conversations that agents remember."""

from __future__ import annotations

from typing import Any

from engine.api.backend import Backend, Location
from engine.data.values import Value
from engine.errors import UsageError, suggest
from engine.store.codec import decode
from engine.store.logs.exchanges import timestamp
from engine.store.records import describe_key, project_key
from engine.store.tables import memory
from engine.store.tables.homes import is_a_namesake
from engine.store.tables.pending import delete_pending
from engine.store.tables.sessions import SESSION, move_sessions, operations_with_sessions

# If this global is set, an agent streams its answer, and uses the value as its session key unless it has its own.
CHAT_SESSION = "studiolo.chat.session"
# What a chat client has sent: the `operation`, the `history`, the latest message's `files`, a `key` and `stream`.
CHAT_REQUEST = "studiolo.chat.request"


class SessionMethods:
    _backend: Backend

    def sessions(self, *, project: Location | None = None) -> list[dict[str, Any]]:
        """The stored conversations, latest first, with project, environment, operation, key, exchanges and updated."""
        scope, database = self._backend.scope(project), self._backend.database
        own = [key for key in scope.projects if not is_a_namesake(database, scope, key)] if scope else []
        return [
            {**describe_key(key.project), "operation": key.space.removeprefix(SESSION), "key": key.key}
            | {"exchanges": exchanges, "updated": timestamp(written)}
            for key, exchanges, written in memory.list_keys(database, SESSION)
            if scope is None or key.project in own
        ]

    def session(self, project: str, operation: str, key: str) -> list[Value]:
        """A conversation's exchanges, oldest first, with secrets masked."""
        with self._backend.database.transaction() as statements:
            stored = memory.read_values(statements, memory.Key(self._key_of(project), SESSION + operation, key))
        return [decode(exchange) for exchange in stored]

    def delete_session(self, project: str, operation: str, key: str) -> bool:
        """Gives whether there was one. The logs of its runs stay until they are pruned."""
        with self._backend.database.transaction() as statements:
            delete_pending(statements, memory.Key(self._key_of(project), SESSION + operation, key))
            return memory.delete_values(statements, memory.Key(self._key_of(project), SESSION + operation, key)) > 0

    def move_sessions(self, project: str, old: str, new: str) -> int:
        """Give the conversations of the operation `old` to `new`, and give their number."""
        if not new.strip() or new == old:
            raise UsageError(f'the sessions of "{old}" need the name of another operation to move to')
        moved = move_sessions(self._backend.database, self._key_of(project), old, new)
        if not moved:
            hint = suggest(old, operations_with_sessions(self._backend.database.query, self._key_of(project)))
            raise UsageError(f'the project "{project}" has no sessions of an operation "{old}"{hint}')
        return moved

    def _key_of(self, project: str) -> str:
        return project_key(project, self._backend.environment)
