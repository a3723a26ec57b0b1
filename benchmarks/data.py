"""Times CSV to transform to SQLite against a plain Python script, and appending in a script loop.

    uv run python benchmarks/data.py [--rows 100000] [--repeats 5]

The pipelines are whole processes that take turns, and the figures are medians. It exits with 1 if a target is missed.
"""

import argparse
import csv
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import engine

MOST_TIMES_PLAIN = 5
MOST_MEBIBYTES = 500
MOST_GROWTH = 12
# Ten times the passes would take a hundred times as long if appending were quadratic.
MOST_APPEND_GROWTH = 20

TABLE = "create table orders (id integer primary key, customer text, email text, country text, total real, placed text)"
INSERT = "insert into orders values (:id, :customer, :email, :country, :total, :placed)"

PROJECT = f"""\
connections:
  Db: {{type: sql, url: "sqlite:///orders.db"}}
operations:
  Load:
    steps:
      - sql: {{connection: Db, query: "{TABLE}"}}
      - file: {{read: orders.csv}}
      - transform:
          mapping:
            each: Source
            as: row
            where: row.status != "cancelled"
            map:
              id: Int(row.id)
              customer: row.first + " " + row.last
              email: ToLower(row.email)
              country: row.country
              total: Int(row.qty) * Double(row.price)
              placed: row.placed
      - sql: {{connection: Db, query: "{INSERT}", params: "{{{{ Source }}}}"}}
"""

PLAIN = f"""\
import csv, sqlite3

with open("orders.csv", newline="", encoding="utf-8") as file:
    orders = [
        {{
            "id": int(row["id"]),
            "customer": row["first"] + " " + row["last"],
            "email": row["email"].lower(),
            "country": row["country"],
            "total": int(row["qty"]) * float(row["price"]),
            "placed": row["placed"],
        }}
        for row in csv.DictReader(file)
        if row["status"] != "cancelled"
    ]
with sqlite3.connect("orders.db") as database:
    database.execute("{TABLE}")
    database.executemany("{INSERT}", orders)
"""

COMMANDS = {"plain": ["plain.py"], "studiolo": ["-m", "engine", "run", ".", "--store", "runs.db"]}

APPENDS = {
    "array": "a = Array(); i = 0; While(i < PASSES, a[Length(a)] = i; i++); Length(a)",
    "global array": "$a = Array(); i = 0; While(i < PASSES, $a[Length($a)] = i; i++); Length($a)",
    "string": 's = ""; i = 0; While(i < PASSES, s = s + "0123456789"; i++); Length(s) / 10',
    "global string": '$s = ""; i = 0; While(i < PASSES, $s += "0123456789"; i++); Length($s) / 10',
}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def prepare(folder: Path, rows: int) -> None:
    folder.mkdir()
    (folder / "project.yaml").write_text(PROJECT)
    (folder / "plain.py").write_text(PLAIN)
    random = Random(1)
    with (folder / "orders.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "first", "last", "email", "country", "qty", "price", "placed", "status"])
        for number in range(rows):
            name = random.choice(["Zoë", "Kim", "Ravi", "Ana"]), random.choice(["Berg", "O'Neil", "Sato, Jr."])
            order = random.choice(["DE", "US", "JP"]), random.randint(1, 9), random.randint(100, 99_999) / 100
            status = "cancelled" if number % 20 == 0 else "paid"
            writer.writerow([number, *name, f"Buyer{number}@Example.com", *order, "2025-03-01", status])


def run(folder: Path, arguments: list[str]) -> Cost:
    for path in folder.glob("*.db*"):
        if path.is_file():
            path.unlink()
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(arguments)} failed")
    return Cost(
        seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)
    )


def loaded(folder: Path) -> int:
    """A digest of the table. Keeping its rows would count toward the memory of the next process."""
    with closing(sqlite3.connect(folder / "orders.db")) as database:
        return sum(map(hash, database.execute("select * from orders")))


def pipelines(scratch: Path, sizes: list[int], repeats: int) -> dict[tuple[int, str], Cost]:
    costs: dict[tuple[int, str], list[Cost]] = {(rows, name): [] for rows in sizes for name in COMMANDS}
    digests: dict[int, int] = {}
    for rows in sizes:
        prepare(scratch / str(rows), rows)
    for _ in range(repeats):
        for (rows, name), runs in costs.items():
            runs.append(run(scratch / str(rows), COMMANDS[name]))
            digest = loaded(scratch / str(rows))
            if digests.setdefault(rows, digest) != digest:
                sys.exit("the two pipelines loaded different rows")
    medians = {key: Cost(*map(median, zip(*runs, strict=True))) for key, runs in costs.items()}
    for (rows, name), cost in medians.items():
        times = f"{cost.seconds:6.2f} s, {cost.cpu_seconds:6.2f} s of CPU"
        print(f"{rows:>9,} rows  {name:<9} {times}, {cost.mebibytes:5.0f} MiB")
    return medians


def append_seconds(script: str, passes: int, repeats: int) -> float:
    text = f"$jitterbit.scripting.while.max_iterations = {passes}; " + script.replace("PASSES", str(passes))
    times = []
    for _ in range(repeats):
        start = time.process_time()
        if engine.evaluate(text) != passes:
            sys.exit(f"the wrong result from: {text}")
        times.append(time.process_time() - start)
    return median(times)


def report(what: str, figure: float, most: float) -> bool:
    print(f"{'ok  ' if figure <= most else 'MISS'}  {what}: {figure:.1f} (at most {most})")
    return figure <= most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    rows, repeats = options.rows, options.repeats
    with tempfile.TemporaryDirectory() as scratch:
        costs = pipelines(Path(scratch), [rows, rows * 10], repeats)
    ours, plain, tenfold = costs[rows, "studiolo"], costs[rows, "plain"], costs[rows * 10, "studiolo"]
    met = [
        report("times the plain script", ours.seconds / plain.seconds, MOST_TIMES_PLAIN),
        report("MiB", ours.mebibytes, MOST_MEBIBYTES),
        report("times as long for ten times the rows", tenfold.seconds / ours.seconds, MOST_GROWTH),
    ]
    for name, script in APPENDS.items():
        few, many = (append_seconds(script, passes, repeats) for passes in (20_000, 200_000))
        what = f"{name}, {few:.2f} s for 20,000 appends, times as long for 200,000"
        met.append(report(what, many / few, MOST_APPEND_GROWTH))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
