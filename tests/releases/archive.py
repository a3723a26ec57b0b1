"""A frozen store with its projects' folders, as one file. A PostgreSQL store is kept as SQL."""

import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

FOLDER = Path(__file__).parent
# Two changes are made to a frozen store. Its runs learn where their projects have been unpacked,
_MOVE = {
    "sqlite": "UPDATE runs SET start = CAST(replace(CAST(start AS TEXT), '{}', '{}') AS BLOB)",
    "postgres": "UPDATE studiolo.runs SET start = convert_to(replace(convert_from(start, 'UTF8'), '{}', '{}'), 'UTF8')",
}
# and it forgets where it was itself, or it would count as a restored copy and ask before each write.
_FROM_FORMAT_2 = "UPDATE {2}homes SET path = replace(path, '{0}', '{1}'); DELETE FROM {2}continuity"


def dump_postgres(url):
    from tests.fakes.postgres import find_programs

    command = [find_programs() / "pg_dump", "--inserts", "--no-owner", "--schema=studiolo", url]
    lines = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout.split("\n")
    # These depend on the version of the server, or only psql understands them.
    kept = [line for line in lines if not line.startswith(("SET ", "-- Dumped", "\\restrict", "\\unrestrict"))]
    return "\n".join(["SET check_function_bodies = false;", *kept])


def pack(folder, archive):
    def neutral(member):
        if "__pycache__" in member.name or (member.name.startswith("./runs.db") and member.name != "./runs.db"):
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    (folder / "written-in").write_text(str(folder))
    with tarfile.open(archive, "w:xz") as file:
        file.add(folder, ".", filter=neutral)


def unpack(archive, folder, url=None):
    """Gives the store's location. `url` is an empty PostgreSQL database, for an archive that needs one."""
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")
    folders = (folder / "written-in").read_text(), folder.resolve()
    if url:
        from tests.fakes.postgres import Postgres

        Postgres.query(url, (folder / "runs.sql").read_text("utf-8"))
        Postgres.query(url, _MOVE["postgres"].format(*folders))
        if Postgres.query(url, "SELECT 1 FROM pg_tables WHERE tablename = 'continuity'"):
            Postgres.query(url, _FROM_FORMAT_2.format(*folders, "studiolo."))
        return url
    with closing(sqlite3.connect(folder / "runs.db")) as database, database:
        database.execute(_MOVE["sqlite"].format(*folders))
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'continuity'").fetchall():
            database.executescript(_FROM_FORMAT_2.format(*folders, ""))
    return folder / "runs.db"
