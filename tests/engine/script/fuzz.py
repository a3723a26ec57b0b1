"""Fuzzes the parser and the evaluator, starting from the examples and cases. docs/script.md has the command."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["engine"]):
    from tests.engine.script.any_text import check_any_text
    from tests.engine.script.reference import sections

    SEEDS = [example for entries in sections().values() for entry in entries for example in entry.examples]

for path in sorted(Path(__file__).with_name("cases").glob("*.jb")):
    SEEDS += path.read_text("utf-8").splitlines()

corpus = Path(sys.argv[1])
corpus.mkdir(exist_ok=True)
for number, seed in enumerate(SEEDS):
    (corpus / f"seed-{number}").write_text(seed.partition("  // ")[0], "utf-8")

atheris.Setup(sys.argv, lambda data: check_any_text(data.decode(errors="surrogateescape")))
atheris.Fuzz()
