"""The command `import`."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

import click

from engine import UsageError
from engine.cli.display.output import count, harmless, print_json, say


@click.command("import")
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def import_(source: Path, folder: Path, as_json: bool) -> None:
    """Make a project in FOLDER from a .jpk file or a project folder of Jitterbit Design Studio.

    It copies no credential, and lists what needs a person in IMPORT.md.
    """
    from importer.conversion import Conversion
    from importer.export import Export
    from importer.mending import mend
    from importer.rendering import project_files
    from importer.report import report, summary

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder; name a new one")
    mend(draft := Conversion(Export(source)).run())
    _write(project_files(draft) | {"IMPORT.md": report(draft)}, folder)
    result = summary(draft)
    if as_json:
        print_json(result)
        return
    unfinished = [one["name"] for one in result["operations"] if one["status"] != "ready"]
    total = len(result["operations"])
    say(f'Imported {count(total, "operation")} of "{harmless(draft.export.name)}". {total - len(unfinished):,} ready.')
    for name in unfinished:
        say(f"  needs work: {harmless(name)}")
    say(f"Fill in {count(len(result['variables']), 'variable')}, and read {harmless(str(folder / 'IMPORT.md'))}")


def _write(files: dict[str, str], folder: Path) -> None:
    """All of them or none."""
    from importer.mending import write_files

    was_there = folder.exists()
    try:
        write_files(files, folder)
    except OSError as error:
        for top in {folder / Path(name).parts[0] for name in files} if was_there else {folder}:
            shutil.rmtree(top, ignore_errors=True)
            with suppress(OSError):
                top.unlink()
        raise UsageError(f"cannot write {error.filename}: {error.strerror}") from None
