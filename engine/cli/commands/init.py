"""The command `init`."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

import click

from engine.cli.display.output import say
from engine.cli.options import open_store, store_option
from engine.data.values import to_json
from engine.errors import StoreError, UsageError
from engine.project.schema import project_schema
from engine.store.codec import storable
from engine.store.tables.homes import Home, name_line, reserve

_STARTER = Path(__file__).parents[1] / "starter"


@click.command()
@click.argument("folder", default=".", type=click.Path(path_type=Path))
@store_option
def init(folder: Path, store: str | None) -> None:
    """Write a small project into FOLDER (by default this one). No file is overwritten.

    It is named after the folder, with an ending if the store knows another project of that name.
    """
    if (folder / "project.yaml").exists():
        raise UsageError(f"{folder / 'project.yaml'} exists already; name another folder")
    sources = sorted(path for path in _STARTER.rglob("*") if path.is_file())
    # Packaging tools leave dotfiles out, so the starter spells their dot.
    texts = {str(path.relative_to(_STARTER)).replace("dot-", "."): path.read_text("utf-8") for path in sources}
    texts["project.yaml"] = texts["project.yaml"].replace("name: starter", name_line(_free_name(folder, store)), 1)
    texts["project.schema.json"] = to_json(project_schema(), indent=2) + "\n"
    for name, text in texts.items():
        path = folder / name
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8")
                say(f"Wrote {path}")
            elif name == ".gitignore" and b".env" not in path.read_bytes().splitlines():
                with path.open("a", encoding="utf-8") as file:
                    file.write(f"\n{text}")
                say(f"Added .env, which is for keys, to {path}")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
    project = shlex.quote(str(folder))
    say(f"\nTry it:       studiolo run {project} --set name=Ada")
    say(f"With a model: studiolo run {project} Ask")
    say(f"Test it:      studiolo test {project}")


def _free_name(folder: Path, store: str | None) -> str:
    """Projects of one name share their data, so the name is taken at once, before either has run."""
    folder = folder.resolve()
    name = storable(folder.name) or "project"
    # A project needs no store until it runs.
    with suppress(StoreError):
        if reserve(open_store(store)._database, Home(name, True, str(folder / "project.yaml"), "")):
            return name
    return f"{name}-{os.urandom(3).hex()}"
