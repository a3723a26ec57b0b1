"""Runs the tool loop on Studiolo and its peers, interleaved, and prints medians as ratios to the bare httpx loop.

Node-RED has to be on the PATH: npm install --global node-red@4

uv run --with-requirements benchmarks/peers.txt python benchmarks/compare.py --chart docs/images/speed.svg
uv run python benchmarks/compare.py --peers studiolo studiolo-documented
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import node_red
from chart import draw_bars

# Without cached bytecode a cold run would measure the compiler.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
HERE = Path(__file__).parent
BASE = "httpx"
PEERS = {
    BASE: "bare httpx loop",
    "studiolo": "Studiolo, agent step",
    "studiolo-documented": "Studiolo, the guide's loop",
    "node-red": "Node-RED",
    "openai": "OpenAI SDK loop",
    "agents": "OpenAI Agents",
    "langgraph": "LangGraph",
    "pydantic-ai": "pydantic-ai",
    "langgraph-sqlite": "LangGraph with SQLite",
}


class Case(NamedTuple):
    title: str
    latency: float
    arguments: str
    figure: str
    unit: str


CASES = {
    "rounds5": Case("CPU per model call, 5 rounds", 0, "--rounds 5 --runs 100", "cpu_ms", "ms"),
    "rounds50": Case("50 rounds", 0, "--rounds 50 --runs 10", "cpu_ms", "ms"),
    "cold": Case("Cold run", 0, "--rounds 2 --runs 1 --warmup 0", "process_s", "s"),
    "concurrent": Case("200 at once", 0.5, "--rounds 3 --runs 200 --concurrency 200 --warmup 1", "wall_s", "s"),
}


@contextmanager
def model(latency=0):
    """The scripted model, in a process of its own. Gives its base URL."""
    with subprocess.Popen(
        [sys.executable, HERE / "model.py", "--latency", str(latency)], stdout=subprocess.PIPE
    ) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.terminate()


def measure(peer, case):
    # Now and then httpx's shared pool closes a connection that another thread is reading. A peer gets another try.
    for _ in range(0 if peer.startswith("studiolo") else 3):
        with suppress(subprocess.CalledProcessError):
            return measure_once(peer, case, stderr=subprocess.DEVNULL)
    return measure_once(peer, case)


def measure_once(peer, case, stderr=None):
    with model(case.latency) as url:
        if peer == "node-red":
            return node_red.measure(url, case.arguments.split())
        command = [sys.executable, HERE / "loop.py", peer, "--url", url, *case.arguments.split()]
        start = time.perf_counter()
        output = subprocess.run(command, stdout=subprocess.PIPE, stderr=stderr, check=True, timeout=300).stdout
        return json.loads(output) | {"process_s": time.perf_counter() - start}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the first case as SVG")
    options = parser.parse_args()
    peers, samples = list(dict.fromkeys([BASE, *options.peers])), defaultdict(list)
    for repeat in range(options.repeats):
        shift = repeat % len(peers)
        for name in options.cases:
            for peer in peers[shift:] + peers[:shift]:
                samples[peer, name].append(measure(peer, CASES[name]))

    def figure(peer, name, key=None):
        return median(sample[key or CASES[name].figure] for sample in samples[peer, name])

    def cell(peer, name):
        memory = f", {figure(peer, name, 'rss_mib'):.0f} MiB" if name == "cold" else ""
        ratios = sorted(sample[CASES[name].figure] / figure(BASE, name) for sample in samples[peer, name])
        scale = f"; {figure(peer, name):.3g} {CASES[name].unit}" if peer == BASE else ""
        return f"{median(ratios):.2f} ({ratios[0]:.2f}\u2013{ratios[-1]:.2f}{scale}{memory})"

    print("| Engine |", " | ".join(CASES[name].title for name in options.cases), "|")
    print("|---" * (len(options.cases) + 1) + "|")
    for peer in peers:
        print(f"| {PEERS[peer]} |", " | ".join(cell(peer, name) for name in options.cases), "|")
    if options.chart:
        first = options.cases[0]
        bars = sorted(
            ((PEERS[peer], figure(peer, first) / figure(BASE, first)) for peer in peers), key=lambda bar: bar[1]
        )
        options.chart.write_text(draw_bars(f"{CASES[first].title}, relative to a bare httpx loop", bars), "utf-8")


if __name__ == "__main__":
    main()
