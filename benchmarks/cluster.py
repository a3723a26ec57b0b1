"""Whether a second worker doubles the runs finished, when a slow model and a fixed number of slots are the limit.

uv run python benchmarks/cluster.py

It starts its own PostgreSQL and Temporal, so both programs must be installed. It fails below a ratio of 1.7.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from compare import HERE, model

import engine

sys.path.insert(0, str(HERE.parent))
from tests.fakes.postgres import Postgres
from tests.fakes.temporal import Temporal

LEAST_RATIO = 1.7


@contextmanager
def worker(slots):
    command = [sys.executable, "-m", "engine", "worker", "--slots", str(slots)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Working"), line
            yield
        finally:
            process.terminate()
            process.communicate()


def finish(project, runs, rounds):
    """Seconds from the first start to the last end."""
    began = time.perf_counter()
    for execution in [project.start("Ask", {"prompt": f"rounds={rounds}"}) for _ in range(runs)]:
        run = execution.run()
        assert run.result == "done", run.error
    return time.perf_counter() - began


def runs_per_second(workers, options):
    with ExitStack() as stack:
        for _ in range(workers):
            stack.enter_context(worker(options.slots))
        project = engine.load(HERE / "projects" / "agent", stack.enter_context(engine.Store()))
        # A worker imports a kind of step when it first meets it.
        finish(project, workers * options.slots, 1)
        return options.runs / finish(project, options.runs, options.rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=64)
    parser.add_argument("--slots", type=int, default=4, help="of each worker")
    parser.add_argument("--rounds", type=int, default=3, help="tool rounds of each run")
    parser.add_argument("--latency", type=float, default=0.5, help="seconds that the model takes to answer")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        Temporal(Path(folder)) as temporal,
        model(options.latency) as url,
    ):
        for name in [name for name in os.environ if name.startswith("STUDIOLO_")]:
            del os.environ[name]
        os.environ.update(STUDIOLO_STORE=postgres.url(), STUDIOLO_TEMPORAL=temporal.address, MODEL_URL=url)
        rates = {workers: runs_per_second(workers, options) for workers in (1, 2)}
    for workers, rate in rates.items():
        most = workers * options.slots / ((options.rounds + 1) * options.latency)
        print(f"{workers} x {options.slots} slots: {rate:.2f} runs a second (the model allows {most:.2f})")
    ratio = rates[2] / rates[1]
    print(f"Two workers finish {ratio:.2f} times as many runs as one.")
    return 0 if ratio >= LEAST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
