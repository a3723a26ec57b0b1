"""The time of a search over 10,000 and 100,000 passages, in made-up documents of 50 passages each.

    uv run python benchmarks/knowledge.py

It exits with 1 if the larger takes more than ten times as long.
"""

import os
import random
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from statistics import median

import engine

PROJECT = """\
connections:
  Docs: {type: knowledge, files: "docs/*.md"}
operations:
  Find:
    inputs: {query: {type: string}}
    steps: [search: {connection: Docs, query: "{{ query }}"}]
"""
WORDS = [f"w{number}" for number in range(50_000)]
# Zipf's law, as in a language.
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def measure(passages, chance):
    def text(length):
        return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=length))

    def seconds(query):
        began = time.monotonic()
        assert project.run(None, {"query": query}).result
        return time.monotonic() - began

    with tempfile.TemporaryDirectory() as name, engine.Store(f"{name}/runs.db") as store:
        os.environ["STUDIOLO_CACHE"] = name
        Path(name, "docs").mkdir()
        Path(name, "project.yaml").write_text(PROJECT)
        for number in range(passages // 50):
            Path(name, f"docs/{number}.md").write_text("".join(f"# {text(3)}\n{text(80)}\n" for _ in range(50)))
        # A file that is newer than this is read again for each search.
        time.sleep(2)
        project, asking = engine.load(name, store), random.Random(1)
        first = seconds("w1")
        usual = median(seconds(" ".join(asking.choices(WORDS, cum_weights=WEIGHTS, k=6))) for _ in range(51))
    print(f"{passages:,} passages: {first:.1f} s for the index, then {usual * 1000:.0f} ms a search")
    return usual


if __name__ == "__main__":
    small, large = (measure(passages, random.Random(0)) for passages in (10_000, 100_000))
    print(f"{large / small:.1f} times as long")
    sys.exit(large > 10 * small)
