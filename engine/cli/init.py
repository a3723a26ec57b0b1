"""The command `init`."""

import shlex
from pathlib import Path

import click

from engine.cli.output import say
from engine.data import to_json
from engine.errors import UsageError
from engine.project.schema import project_schema

_STARTER = Path(__file__).with_name("starter")


@click.command()
@click.argument("folder", default=".", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Write a small project into FOLDER (by default this one). No file is overwritten."""
    if (folder / "project.yaml").exists():
        raise UsageError(f"{folder / 'project.yaml'} exists already; name another folder")
    sources = sorted(path for path in _STARTER.rglob("*") if path.is_file())
    # Packaging tools leave dotfiles out, so the starter spells their dot.
    texts = {str(path.relative_to(_STARTER)).replace("dot-", "."): path.read_text("utf-8") for path in sources}
    texts["project.schema.json"] = to_json(project_schema(), indent=2) + "\n"
    for name, text in texts.items():
        path = folder / name
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8")
                say(f"Wrote {path}")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
    project = shlex.quote(str(folder))
    say(f"\nTry it:       studiolo run {project} --set name=Ada")
    say(f"With a model: studiolo run {project} Ask")
    say(f"Test it:      studiolo test {project}")
