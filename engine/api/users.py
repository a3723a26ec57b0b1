"""The users of the viewer, and their roles."""

from __future__ import annotations

from typing import Literal, NamedTuple, get_args

Role = Literal["viewer", "approver", "admin"]
# Each may do all that those before it may.
ROLES: tuple[Role, ...] = get_args(Role)

MAX_NAME_CHARS = 64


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
