"""What a search costs over 10,000 and 100,000 runs, and what runs pay for the search and for naming their commit.

    uv run python benchmarks/search.py
    uv run python benchmarks/search.py --against FOLDER

The second form needs valgrind, git, and another checkout in FOLDER. It exits with 1 if a target is missed.
"""

import argparse
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from compare import HERE, model

import engine

SIZES = (10_000, 100_000)
REPEATS = 7
MOST_GROWTH, MOST_COST = 2, 1.05
STUDIOLO = [sys.executable, "-m", "engine"]
ORDERS = """\
variables: {url: {env: MODEL_URL}}
operations:
  Sync:
    inputs: {order: {type: string}, customer: {type: string}}
    steps:
      - http:
          url: "{{ url }}/chat/completions"
          method: POST
          json: {model: bench, messages: [{role: user, content: "rounds=0 {{ customer }} ordered {{ order }}"}]}
      - log: Order {{ order }} is überfällig
    result: {order: "{{ order }}", state: sent}
"""
SAMPLE = {"order": "A-sample", "customer": "sample@example.test"}
# Each with the number of runs that it lists.
SEARCHES = {
    "one of the oldest orders": ("A-000123", 1),
    "a text that no run has": ("B-774201", 0),
    "a word that every run has": ("ÜBERFÄLLIG", 20),
}


def add_copies(path, numbers):
    """Copies of the store's first run, each with an id, an order and a customer of its own."""

    def varied(cell, changes):
        for old, new in changes if isinstance(cell, str | bytes) else ():
            cell = cell.replace(old, new) if isinstance(cell, str) else cell.replace(old.encode(), new.encode())
        return cell

    with closing(sqlite3.connect(path)) as database, database:
        ((first_id,),) = database.execute("SELECT id FROM runs WHERE number = 1")
        for table, key in (("runs", "number"), ("entries", "run"), ("effects", "run")):
            cursor = database.execute(f"SELECT * FROM {table} WHERE {key} = 1")
            names, rows = [column[0] for column in cursor.description], cursor.fetchall()
            for number in numbers:
                own = (f"A-{number:06}", f"{os.urandom(3).hex()}@example.test", os.urandom(6).hex())
                changes = list(zip((*SAMPLE.values(), first_id), own, strict=True))
                copies = [
                    [number if name == key else varied(cell, changes) for name, cell in zip(names, row, strict=True)]
                    for row in rows
                ]
                database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})", copies)


def build_stores(folder):
    (folder / "orders.yaml").write_text(ORDERS)
    growing, count = folder / "growing.db", 1
    with engine.Store(growing) as store:
        assert engine.load(folder / "orders.yaml", store).run(None, SAMPLE).status == "success"
    for size in SIZES:
        add_copies(growing, range(count + 1, size + 1))
        count, before, began = size, growing.stat().st_size, time.process_time()
        with engine.Store(growing) as store:
            added = store.update_index()
        each = (time.process_time() - began) * 1000 / added, (growing.stat().st_size - before) / added
        print(f"indexing up to {size:,} runs: {each[0]:.2f} ms of CPU and {each[1]:.0f} bytes a run", flush=True)
        yield shutil.copy(growing, folder / f"{size}.db")


def in_process(path, text):
    with engine.Store(path) as store:
        store.runs(limit=1)
        began = time.process_time()
        return len(store.runs(search=text, limit=20)), time.process_time() - began


def as_command(path, text):
    command = [*STUDIOLO, "logs", "--search", text, "--limit", "20", "--json", "--store", path]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    with process.stdout:
        found = len(json.load(process.stdout)["runs"])
    usage = os.wait4(process.pid, 0)[2]
    return found, usage.ru_utime + usage.ru_stime


def searches(folder):
    stores = list(build_stores(folder))
    for title, (text, hits) in SEARCHES.items():
        for way, search in (("logs --search", as_command), ("Store.runs", in_process)):
            pairs = [[search(path, text) for path in stores] for _ in range(REPEATS)]
            assert {found for pair in pairs for found, _ in pair} == {hits}, pairs
            small, large = (median(seconds * 1000 for _, seconds in side) for side in zip(*pairs, strict=True))
            print(f"{way}, {title}: {large:.1f} ms of CPU against {small:.1f}, {large / small:.2f} times", flush=True)
            yield large / small < MOST_GROWTH


def instructions(checkout, command, folder):
    """A first run, which is not counted, compiles the bytecode and makes the store."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "PYTHONHASHSEED": "0"}
    counter = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={folder / 'callgrind.out'}"]
    for words in (command, [*counter, *command]):
        done = subprocess.run(list(map(str, words)), cwd=folder, env=environment, capture_output=True, check=True)
    return int(re.search(rb"Collected : (\d+)", done.stderr)[1])


def costs(folder, url, other):
    project = shutil.copytree(HERE / "projects" / "agent", folder / "agent")
    for words in ("init", "add .", "-c user.name=bench -c user.email=bench@example.test commit -m first", "gc"):
        subprocess.run(["git", *words.split()], cwd=project, check=True, capture_output=True)

    def cold_run(checkout):
        store = Path(tempfile.mkdtemp(dir=folder), "cold.db")
        return instructions(checkout, [*STUDIOLO, "run", project, "--set", "prompt=rounds=2", "--store", store], folder)

    def loop(checkout):
        command = [sys.executable, HERE / "loop.py", "studiolo", "--url", url, "--rounds", 5, "--warmup", 0, "--runs"]
        few, many = (instructions(checkout, [*command, runs], folder) for runs in (2, 32))
        return (many - few) / (30 * 6)

    for title, count in (("a cold run in a git repository", cold_run), ("a model call of the loop", loop)):
        old, new = count(other), count(HERE.parent)
        print(
            f"{title}: {new / 1e6:,.2f} million instructions against {old / 1e6:,.2f}, {new / old:.3f} times",
            flush=True,
        )
        yield new / old < MOST_COST


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="count instructions here and in that checkout")
    against = parser.parse_args().against
    with tempfile.TemporaryDirectory() as scratch, model() as address:
        os.environ["MODEL_URL"] = address
        met = list(costs(Path(scratch), address, against.resolve()) if against else searches(Path(scratch)))
    sys.exit(not all(met))
