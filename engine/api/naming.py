"""Chooses the name of a new project."""

import os
from contextlib import suppress
from pathlib import Path

from engine.api.store import Store, backend_of
from engine.errors import StoreError
from engine.store.codec import storable
from engine.store.tables.homes import Home, name_line, reserve


def reserve_name(store: Store, folder: Path) -> str:
    """Gives the `name:` line for a project in `folder`: the folder's name, with a random ending if that is taken.

    Projects of one name share their data, so the name is reserved now, before either has run.
    """
    folder = folder.resolve()
    name = storable(folder.name) or "project"
    # A project needs no store until it runs.
    with suppress(StoreError):
        if reserve(backend_of(store).database, Home(name, True, str(folder / "project.yaml"), "")):
            return name_line(name)
    return name_line(f"{name}-{os.urandom(3).hex()}")
