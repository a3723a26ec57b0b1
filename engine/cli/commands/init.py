"""The command `init`."""

import shlex
from pathlib import Path

import click

from engine.api.checking import editor_schema
from engine.api.naming import reserve_name
from engine.cli.display.output import say
from engine.cli.options import open_store, store_option
from engine.data.values import to_json
from engine.errors import UsageError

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
    texts["project.yaml"] = texts["project.yaml"].replace("name: starter", reserve_name(open_store(store), folder), 1)
    texts["project.schema.json"] = to_json(editor_schema(), indent=2) + "\n"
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
