"""The command `init`."""

import shlex
from pathlib import Path

import click

from engine.api.checking import editor_schema
from engine.api.naming import reserve_name
from engine.cli.display.output import say, table
from engine.cli.options import open_store, store_option
from engine.data.values import to_json
from engine.errors import UsageError, writing

_STARTER = Path(__file__).parents[1] / "starter"
# What to try first with each template, as the end of `studiolo run PROJECT`.
_TEMPLATES = {
    "hello": {"Try it": " --set name=Ada", "With a model": " Ask"},
    "loop": {"Try it": ' --set userMessage="How many kettles are in stock?"'},
    "agent": {"Try it": ' --set question="Who ordered order 1001?"'},
    "sync": {"Try it, twice": ""},
}


@click.command()
@click.argument("folder", default=".", type=click.Path(path_type=Path))
@click.option(
    "--template",
    type=click.Choice(list(_TEMPLATES)),
    default="hello",
    help="loop builds a tool loop from scripts, agent is the same in one step, and sync copies what has changed.",
)
@store_option
def init(folder: Path, template: str, store: str | None) -> None:
    """Write a small project into FOLDER (by default this one). No file is overwritten.

    It is named after the folder, with an ending if the store knows another project of that name.
    """
    if (folder / "project.yaml").exists():
        raise UsageError(f"{folder / 'project.yaml'} exists already; name another folder")
    sources = {"dot-gitignore": _STARTER / "dot-gitignore"}
    sources |= {str(path.relative_to(_STARTER / template)): path for path in (_STARTER / template).rglob("*.*")}
    # Packaging tools leave dotfiles out, so the starter spells their dot.
    texts = {name.replace("dot-", "."): sources[name].read_text("utf-8") for name in sorted(sources)}
    texts["project.yaml"] = texts["project.yaml"].replace("name: starter", reserve_name(open_store(store), folder), 1)
    texts["project.schema.json"] = to_json(editor_schema(), indent=2) + "\n"
    for name, text in texts.items():
        path = folder / name
        with writing(path):
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8")
                say(f"Wrote {path}")
            elif name == ".gitignore" and b".env" not in path.read_bytes().splitlines():
                with path.open("a", encoding="utf-8") as file:
                    file.write(f"\n{text}")
                say(f"Added .env, which is for keys, to {path}")
    project = shlex.quote(str(folder))
    hints = [[f"{label}:", f"studiolo run {project}{rest}"] for label, rest in _TEMPLATES[template].items()]
    say("\n".join(["", *table([*hints, ["Test it:", f"studiolo test {project}"]])]))
