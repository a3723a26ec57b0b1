"""What long runs and waiting runs cost. Linux only: it reads /proc.

    uv run python benchmarks/waits.py [resume] [idle]

resume  the peak memory of resuming a run of 40,000 items, and one of 300 responses of 1 MB
idle    the CPU of `serve` beside 10,000 waiting runs, how soon it wakes one, and the time of `logs`

It exits with 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

STUDIOLO = [sys.executable, "-m", "engine"]
MOST_MIB, MOST_CPU, WAITING_RUNS, IDLE_SECONDS = 100, 0.01, 10_000, 30
PROJECT = """\
name: waits
limits: {hold_seconds: 0}
operations:
  Items:
    inputs: {url: {type: string}, items: {type: integer}, at_once: {type: integer}}
    steps:
      - for_each:
          items: "{{ range(items) | list }}"
          concurrency: "{{ at_once }}"
          steps: [http: {url: "{{ url }}"}, script: Source.id]
      - approval: Go on?
  Order:
    inputs: {id: {type: integer}}
    steps:
      - {wait: 3d, if: "Mod($id, 2) == 1"}
      - wait: {event: paid, key: "{{ id }}", timeout: 3d}
  Soon:
    steps: [wait: 1]
"""


class Pages(BaseHTTPRequestHandler):
    """Answers /N with a JSON object of about N bytes."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = json.dumps({"id": 1, "text": "x" * int(self.path[1:])}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def measured(*arguments, exit=0):
    """Seconds and peak MiB of one command."""
    began = time.perf_counter()
    process = subprocess.Popen([*STUDIOLO, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == exit, arguments
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def resume(folder):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Pages)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for items, size, at_once in ((40_000, 1000, 1), (40_000, 1000, 4), (300, 1_000_000, 1)):
        store = ["--store", folder / f"{items}-{at_once}.db"]
        values = {"url": f"http://127.0.0.1:{server.server_port}/{size}", "items": items, "at_once": at_once}
        settings = [part for name, value in values.items() for part in ("--set", f"{name}={value}")]
        _, to_run = measured("run", folder, "Items", *settings, *store, exit=3)
        seconds, to_resume = measured("approve", "last", *store)
        case = f"{items:,} responses of {size:,} bytes, {at_once} at once"
        print(f"{case}: {to_run:.0f} MiB to run, {to_resume:.0f} MiB and {seconds:.1f} s to resume", flush=True)
        yield to_resume <= MOST_MIB


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def idle(folder):
    import engine

    location = os.environ.get("STUDIOLO_STORE") or folder / "waiting.db"
    with engine.Store(location) as store:
        project = engine.load(folder, store)
        for number in range(WAITING_RUNS):
            assert project.run("Order", {"id": number}).status == "waiting"
        seconds = median(measured("logs", "--store", location)[0] for _ in range(5))
        print(f"logs beside {WAITING_RUNS:,} waiting runs: {seconds:.2f} s", flush=True)
        # A server indexes new runs for the search, which is not what it does when idle.
        store.runs(search="paid")
        command = [*STUDIOLO, "serve", folder, "--port", "0", "--store", location]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                time.sleep(5)
                before = cpu_seconds(server)
                time.sleep(IDLE_SECONDS)
                share = (cpu_seconds(server) - before) / IDLE_SECONDS
                print(f"an idle serve beside them: {share:.2%} of a core", flush=True)
                late = [lateness(project) for _ in range(10)]
                print(f"a timer ends its run {median(late):.2f} s late, and at most {max(late):.2f} s", flush=True)
            finally:
                server.terminate()
    yield share < MOST_CPU and max(late) < 2


def lateness(project):
    began, run = time.monotonic(), project.run("Soon")
    while project.store.describe(run.id)["status"] != "success":
        time.sleep(0.01)
    return time.monotonic() - began - 1


def main():
    cases = {"resume": resume, "idle": idle}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "project.yaml").write_text(PROJECT)
        met = [is_met for case in sys.argv[1:] or cases for is_met in cases[case](folder)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
