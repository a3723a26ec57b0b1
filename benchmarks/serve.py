"""`studiolo serve` under load, on loopback, against the scripted model of model.py. Linux only: it reads /proc.

concurrent  200 conversations at once, beside a bare httpx loop that holds the same ones
memory      resident memory over 10,000 runs
kill        kill -9 under the load of 200 conversations, then a restart

Prints one JSON line for each case, and exits with 1 if one misses its target.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx

import engine

CONVERSATIONS, ROUNDS, LATENCY_SECONDS = 200, 3, 0.5
PROJECT = """
variables:
  url: {env: MODEL_URL}
connections:
  Model: {type: openai, base_url: "{{ url }}", api_key: unused}
operations:
  Ask:
    api: {path: /ask, auth: none}
    inputs: {prompt: {type: string}}
    steps:
      - agent: {connection: Model, model: bench, prompt: "{{ prompt }}", tools: [Lookup]}
  Ask Later:
    api: {path: /later, auth: none}
    inputs: {prompt: {type: string}}
    steps: [respond: {status: 202}, run: Ask]
  Lookup:
    description: Look up a key.
    inputs: {key: {type: string}}
    steps:
      - script: RPadChar($key, ".", 200)
"""
PARAMETERS = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}
TOOLS = [
    {"type": "function", "function": {"name": "lookup", "description": "Look up a key.", "parameters": PARAMETERS}}
]


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def scripted_model(latency):
    with started(Path(__file__).with_name("model.py"), "--latency", latency, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"


@contextmanager
def server(folder, model_url):
    """The process and its port."""
    project, log = folder / "project.yaml", folder / "stderr"
    project.write_text(PROJECT)
    command = ["-m", "engine", "serve", project, "--port", 0, "--store", folder / "runs.db"]
    with log.open("w") as file, started(*command, env=os.environ | {"MODEL_URL": model_url}, stderr=file) as process:
        while not (found := re.search(r"http://127.0.0.1:(\d+)\n", log.read_text())):
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.05)
        yield process, int(found[1])


def mebibytes(process, field):
    return round(int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024, 1)


async def post(port, path, rounds):
    """The status, the run and the body. It is written by hand to leave the CPU to the server."""
    body = json.dumps({"prompt": f"rounds={rounds}"})
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        head = f"POST /api/{path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\nContent-Type: application/json\r\n\r\n{body}".encode())
        head, _, text = (await reader.read()).decode().partition("\r\n\r\n")
    finally:
        writer.close()
    if not head:
        raise ConnectionResetError
    run = re.search(r"studiolo-run: (\w+)", head)
    return int(head.split()[1]), run and run[1], text


def converse(port, conversations, at_once, rounds):
    async def caller():
        for _ in range(conversations // at_once):
            status, _, text = await post(port, "ask", rounds)
            if (status, text) != (200, '"done"'):
                raise RuntimeError(f"wrong answer: {status} {text}")

    async def callers():
        await asyncio.gather(*(caller() for _ in range(at_once)))

    asyncio.run(callers())


def bare_loop(client):
    messages = [{"role": "user", "content": f"rounds={ROUNDS}"}]
    while True:
        response = client.post("/chat/completions", json={"model": "bench", "messages": messages, "tools": TOOLS})
        message = response.raise_for_status().json()["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"]
        messages.append(message)
        for call in message["tool_calls"]:
            result = json.loads(call["function"]["arguments"])["key"].ljust(200, ".")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def concurrent(folder):
    limits, bare, served = httpx.Limits(max_connections=None, max_keepalive_connections=20), [], []
    with (
        scripted_model(LATENCY_SECONDS) as url,
        server(folder, url) as (process, port),
        httpx.Client(base_url=url, limits=limits, timeout=60, trust_env=False) as client,
    ):
        converse(port, 1, 1, 1)
        for _ in range(3):
            began = time.perf_counter()
            with ThreadPoolExecutor(CONVERSATIONS) as threads:
                assert set(threads.map(bare_loop, [client] * CONVERSATIONS)) == {"done"}
            between = time.perf_counter()
            converse(port, CONVERSATIONS, CONVERSATIONS, ROUNDS)
            bare.append(between - began)
            served.append(time.perf_counter() - between)
        peak = mebibytes(process, "VmHWM")
    bare, served = statistics.median(bare), statistics.median(served)
    figures = {
        "httpx_s": round(bare, 2),
        "serve_s": round(served, 2),
        "ratio": round(served / bare, 2),
        "peak_mib": peak,
    }
    return figures, served <= 1.5 * bare and peak <= 150


def memory(folder):
    resident = []
    with scripted_model(0) as url, server(folder, url) as (process, port):
        for _ in range(10):
            converse(port, 1000, 10, 1)
            resident.append(mebibytes(process, "VmRSS"))
    # The first runs fill caches of a fixed size, such as SQLite's.
    return {"mib_after_each_1000": resident}, resident[-1] - resident[1] <= 3


def kill(folder):
    acknowledged = []

    async def load(process, port):
        async def caller():
            status, run, _ = await post(port, "later", ROUNDS)
            if status == 202:
                acknowledged.append(run)
            # By then all workers are busy, runs are queued, and more requests are on their way.
            if len(acknowledged) == CONVERSATIONS + 20:
                process.kill()

        await asyncio.gather(*(caller() for _ in range(2 * CONVERSATIONS)), return_exceptions=True)

    with scripted_model(LATENCY_SECONDS) as url, engine.Store(folder / "runs.db") as store:
        with server(folder, url) as (process, port):
            asyncio.run(load(process, port))
        interrupted = len(store.runs(status="interrupted", limit=10_000))
        with server(folder, url) as (process, _):
            give_up = time.monotonic() + 120
            while time.monotonic() < give_up and (store.runs(status="interrupted") or store.runs(status="running")):
                time.sleep(0.5)
            peak = mebibytes(process, "VmHWM")
        lost = sum(store.log(run)["result"] != "done" for run in acknowledged)
    figures = {"acknowledged": len(acknowledged), "interrupted": interrupted, "lost": lost, "resuming_peak_mib": peak}
    return figures, len(acknowledged) > CONVERSATIONS and interrupted > 0 and lost == 0


def main():
    cases = {case.__name__: case for case in (concurrent, memory, kill)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--case", choices=cases, action="append", help="by default all")
    missed = False
    for name in parser.parse_args().case or cases:
        with tempfile.TemporaryDirectory() as folder:
            figures, met = cases[name](Path(folder))
        print(json.dumps({"case": name, **figures, "met": met}), flush=True)
        missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
