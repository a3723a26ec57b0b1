"""Has the code of a commit write the stores that all later versions must continue.

    uv run python -m tests.releases.make COMMIT [SET ...]

Each set of cases gives an archive for SQLite and one for PostgreSQL, in a folder named after the commit. A set that
the commit has already is left as it is, unless it is named.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from tests.harness import ROOT
from tests.releases.archive import FOLDER
from tests.releases.cases import SETS


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


def check_out(commit, folder):
    """The commit's packages and entry points, which hide today's for a process that starts in the folder."""
    with tarfile.open(fileobj=io.BytesIO(git("archive", commit, "engine", "operations", "pyproject.toml"))) as file:
        file.extractall(folder, filter="data")
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    metadata = folder / f"{project['name']}-{project['version']}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    (metadata / "entry_points.txt").write_text("\n".join(lines))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("sets", nargs="*", metavar="set", help=f"of {', '.join(SETS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - set(SETS):
        parser.error(f"there is no set {unknown.pop()}")
    target = FOLDER / git("rev-parse", "--short=7", arguments.commit).decode().strip()
    target.mkdir(exist_ok=True)
    sets = arguments.sets or [name for name in SETS if not any(target.glob(f"{name}.*"))]
    with tempfile.TemporaryDirectory() as code:
        check_out(arguments.commit, Path(code))
        command = [sys.executable, "-m", "tests.releases.freeze", target, *sets]
        return subprocess.run(command, cwd=code, env=os.environ | {"PYTHONPATH": str(ROOT)}).returncode


if __name__ == "__main__":
    sys.exit(main())
