"""How the command line's costs grow: a cold run, `check`, `resume`, `inspect` and `logs`, each as whole processes.

uv run python benchmarks/scaling.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from compare import HERE, model

import engine

REPEATS = 21
STUDIOLO = [sys.executable, "-m", "engine"]
BARE_SCRIPT = """
import json, sys
sys.modules["httpx._main"] = None
import httpx
messages = [{"role": "user", "content": "rounds=2"}]
with httpx.Client(base_url=sys.argv[1]) as client:
    while True:
        body = client.post("/chat/completions", json={"model": "bench", "messages": messages}).json()
        messages.append(body["choices"][0]["message"])
        if "tool_calls" not in messages[-1]:
            break
        messages.append({"role": "tool", "tool_call_id": messages[-1]["tool_calls"][0]["id"], "content": "x"})
"""
OPERATION = """\
  Step {n}:
    inputs: {{id: {{type: integer, default: {n}}}}}
    steps:
      - http: {{url: "https://example.test/items/{{{{ id }}}}"}}
      - script: $total += Source.price * {n}; If($total > 100, WriteToOperationLog("over"))
      - log: "{{{{ total | round(2) }}}}"
    on_success: Step {following}
"""
EFFECTS = """\
variables: {url: {env: MODEL_URL}}
connections: {Model: {type: openai, base_url: "{{ url }}"}}
operations:
  Main:
    inputs: {effects: {type: integer}}
    steps:
      - for_each:
          items: "{{ range(effects) }}"
          steps:
            - http:
                connection: Model
                method: POST
                path: /chat/completions
                json: {model: bench, messages: [{role: user, content: "rounds=0 {{ item }}"}]}
      - approval: Go on?
    result: done
"""


def timed(command, before=None):
    """Seconds and peak MiB of one process."""
    if before:
        before()
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare(title, small, large):
    pairs = [(timed(*small), timed(*large)) for _ in range(REPEATS)]
    (base, _), (seconds, memory) = (map(median, zip(*side, strict=True)) for side in zip(*pairs, strict=True))
    print(f"{title}: {seconds:.2f} s against {base:.2f} s, {seconds / base:.2f} times; {memory:.0f} MiB", flush=True)


def cold_runs(folder, url):
    for name in ("agent", "documented"):
        run = [*STUDIOLO, "run", HERE / "projects" / name, "--set", "prompt=rounds=2", "--store", folder / "cold.db"]
        compare(f"cold run, {name}, against a bare script", [[sys.executable, "-c", BARE_SCRIPT, url]], [run])


def checks(folder):
    def command(size):
        operations = "".join(OPERATION.format(n=n, following=(n + 1) % size) for n in range(size))
        (folder / f"{size}.yaml").write_text(f"operations:\n{operations}")
        return [[*STUDIOLO, "check", folder / f"{size}.yaml"]]

    compare("check, 1,000 operations against 100", command(100), command(1000))


def resumes(folder):
    (folder / "effects.yaml").write_text(EFFECTS)

    def command(effects):
        waiting, copy = folder / f"waiting{effects}.db", folder / f"copy{effects}.db"
        with engine.Store(waiting) as store:
            assert engine.load(folder / "effects.yaml", store).run(None, {"effects": effects}).status == "waiting"
        return [*STUDIOLO, "approve", "last", "--store", copy], lambda: shutil.copy(waiting, copy)

    resume = command(10_000)
    compare("resuming after 10,000 effects against 1,000", command(1000), resume)
    for options in ([], ["--watch", "item"]):
        inspect = [*STUDIOLO, "inspect", "last", *options, "--store", folder / "waiting10000.db"]
        compare(f"{' '.join(['inspect', *options])} after 10,000 effects against resuming", resume, [inspect])


def logs(folder):
    (folder / "small.yaml").write_text("operations: {Main: {steps: [log: hello]}}")
    for runs in (100, 100_000):
        with engine.Store(folder / f"{runs}.db") as store:
            project = engine.load(folder / "small.yaml", store)
            for _ in range(runs):
                project.run()
    for arguments in ([], ["last"], ["--status", "error"]):
        small, large = (
            [[*STUDIOLO, "logs", *arguments, "--json", "--store", folder / f"{n}.db"]] for n in (100, 100_000)
        )
        compare(f"{' '.join(['logs', *arguments])}, 100,000 runs against 100", small, large)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, model() as address:
        os.environ["MODEL_URL"] = address
        cold_runs(Path(scratch), address)
        for case in (checks, resumes, logs):
            case(Path(scratch))
