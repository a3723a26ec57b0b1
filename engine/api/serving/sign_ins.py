"""Whose a token or a cookie is, for one project's viewer. Nothing is cached, so a removal counts at once."""

from __future__ import annotations

import hmac
import secrets

from engine.api.project import Project, definition_of, key_of
from engine.api.store import backend_of
from engine.api.users import ROLES, User, digest_of, is_user_of
from engine.runtime.runs.homes import home_of
from engine.store.codec import storable
from engine.store.tables import actions, users

_ADMIN = User(None, "admin")


class SignIns:
    """`shared_token` is STUDIOLO_TOKEN, or empty. A cookie is good only for the `host` that it was made for."""

    def __init__(self, project: Project, shared_token: str) -> None:
        self._backend = backend_of(project.store)
        self._place = storable(key_of(project)), storable(home_of(definition_of(project)).path)
        self._shared_token = shared_token.strip().encode()

    def has_users(self) -> bool:
        # A store that workers cannot share is refused before it is created.
        _, database = self._backend.workers, self._backend.database
        return any(is_user_of(user, *self._place) for user in users.list_users(database))

    def user_of_token(self, token: bytes) -> User | None:
        return _ADMIN if self._is_shared(token) else self._named(digest_of(token.strip()))

    def user_of_cookie(self, cookie: str, host: str) -> User | None:
        holder = users.find_holder(self._backend.database, _cookie_digest(cookie, host))
        if holder is None:
            return None
        return _ADMIN if self._shared_token and holder == self._shared_holder(cookie) else self._named(holder)

    def begin(self, token: bytes, host: str, seconds: float) -> str | None:
        """Gives a new cookie, or None for a wrong token."""
        if self.user_of_token(token) is None:
            return None
        cookie = secrets.token_hex(32)
        holder = self._shared_holder(cookie) if self._is_shared(token) else digest_of(token.strip())
        users.add_sign_in(self._backend.database, _cookie_digest(cookie, host), holder, seconds)
        return cookie

    def end(self, cookie: str, host: str) -> None:
        users.remove_sign_in(self._backend.database, _cookie_digest(cookie, host))

    def _is_shared(self, token: bytes) -> bool:
        return bool(self._shared_token) and hmac.compare_digest(token.strip(), self._shared_token)

    def _shared_holder(self, cookie: str) -> str:
        """It changes with the token. A person may have chosen that, so it is hashed with what the store lacks."""
        return hmac.digest(cookie.encode(), self._shared_token, "sha256").hex()

    def _named(self, digest: str) -> User | None:
        user = users.find_user(self._backend.database, digest)
        if user and is_user_of(user, *self._place) and user.role in ROLES:
            return User(user.name, user.role)
        return None


def _cookie_digest(cookie: str, host: str) -> str:
    return digest_of(f"{host} {cookie}".encode())


def record_action(project: Project, run: str, action: str, user: User) -> None:
    backend = backend_of(project.store)
    actions.record(backend.database, backend.find_run(run), action, user.logged_as())
