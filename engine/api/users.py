"""The users of the viewer, and their roles."""

from __future__ import annotations

import os
import re
import secrets
import time
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from engine.api.backend import Backend, Location
from engine.errors import UsageError, suggest
from engine.runtime.runs.homes import read_home
from engine.store.codec import storable
from engine.store.logs.exchanges import timestamp
from engine.store.records import describe_key, project_key, split_key
from engine.store.tables import homes, users
from engine.store.tables.users import UserRecord

Role = Literal["viewer", "approver", "admin"]
# Each may do all that those before it may.
ROLES: tuple[Role, ...] = get_args(Role)

MAX_NAME_CHARS = 64
# A name has no space, and whatever else the log calls a caller of the viewer has one.
_NAME = re.compile(r"\w[\w.@+-]*")


class User(NamedTuple):
    """Whoever holds STUDIOLO_TOKEN is an admin without a name."""

    name: str | None
    role: Role

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def logged_as(self, typed: str = "") -> str:
        """The name for the log. A typed one counts only without a user's own, and is marked as unchecked."""
        if self.name:
            return self.name
        # On one short line, so that nothing can push the mark out of sight.
        typed = "".join(filter(str.isprintable, " ".join(typed.split())))[:MAX_NAME_CHARS].strip()
        return f"{typed} in the viewer (unchecked name)" if typed else "someone in the viewer"


def digest_of(secret: bytes) -> str:
    """Tokens and cookies are 256 random bits, so a fast hash without salt gives nothing away."""
    return sha256(secret).hexdigest()


def add_user(backend: Backend, name: str, role: str, project: Location | None) -> dict[str, Any]:
    if not _NAME.fullmatch(name) or len(name) > MAX_NAME_CHARS:
        rule = f"up to {MAX_NAME_CHARS} letters, digits and . _ - + @, such as kim.lee or kim@example.com"
        raise UsageError(f'"{name}" cannot be the name of a user; use {rule}')
    if role not in ROLES:
        raise UsageError(f'there is no role "{role}"{suggest(role, ROLES)}')
    # The prefix lets a scanner recognise a token that has leaked.
    token = f"studiolo_{secrets.token_urlsafe(32)}"
    if project is None and backend.environment:
        raise UsageError(f'a user of only the environment "{backend.environment}" needs a project; add --project')
    its_project, home = (None, None) if project is None else _find_project(backend, project)
    user = UserRecord(name, role, its_project, time.time(), home, digest_of(token.encode()))
    if taken := users.add_user(backend.database, user):
        advice = f"for a new token or another role, first run `studiolo users remove {taken}`"
        raise UsageError(f'there is a user "{taken}" already; {advice}')
    return {"name": name, "role": role, "token": token}


def list_users(backend: Backend, project: Location | None) -> list[dict[str, Any]]:
    found = users.list_users(backend.database)
    if project is not None:
        place = _find_project(backend, project)
        found = [user for user in found if is_user_of(user, *place)]
    return [
        {"name": user.name, "role": user.role, "project": None, "environment": None}
        | (describe_key(user.project) if user.project else {})
        | {"added": timestamp(user.added)}
        for user in found
    ]


def remove_user(backend: Backend, name: str) -> None:
    known = {user.name: user for user in users.list_users(backend.database)}
    if name not in known:
        raise UsageError(f'the store {backend.database.location} has no user "{name}"{suggest(name, known)}')
    users.remove_user(backend.database, known[name])


def is_user_of(user: UserRecord, project: str, home: str | None) -> bool:
    """Without `home`, any project of that name is meant. A user who has no environment has all."""
    is_its = user.project in (project, split_key(project)[0])
    return user.project is None or (is_its and (home is None or user.home in (None, home)))


def _find_project(backend: Backend, project: Location) -> tuple[str, str | None]:
    """Its key, and its main file if it is called after its folder, as others may be too."""
    database = backend.database
    keys = [*homes.project_keys(database), *(user.project for user in users.list_users(database) if user.project)]
    names = {split_key(key)[0] for key in keys}
    if isinstance(project, str) and storable(project) in names:
        return project_key(storable(project), backend.environment), None
    if not os.path.exists(project):  # noqa: PTH110
        hint = suggest(str(project), names) or "; give the folder of one that has not run yet"
        raise UsageError(f'the store {database.location} knows no project "{project}"{hint}')
    home = read_home(Path(project))
    return project_key(storable(home.name), backend.environment), None if home.is_named else storable(home.path)
