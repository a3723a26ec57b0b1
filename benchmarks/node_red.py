"""The tool loop on Node-RED, through a webhook. CPU and memory are those of its server. Linux only."""

import argparse
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

SETTINGS = {"uiHost": "127.0.0.1", "httpAdminRoot": False, "credentialSecret": False, "telemetry": {"enabled": False}}
# For its compiler. The others are warm after two conversations.
WARM_UP = 100


def converse(port, rounds):
    with closing(HTTPConnection("127.0.0.1", port, timeout=150)) as connection:
        body = json.dumps({"prompt": f"rounds={rounds}"})
        connection.request("POST", "/webhook/loop", body, {"Content-Type": "application/json"})
        if (response := connection.getresponse()).status == 404:
            raise ConnectionError("the flow has not started")
        assert json.load(response) == {"output": "done", "ran": rounds}


def cpu_seconds(pid):
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure(url, arguments):
    """`arguments` and the figures are those of loop.py."""
    parser = argparse.ArgumentParser()
    for name in ("--rounds", "--runs", "--concurrency", "--warmup"):
        parser.add_argument(name, type=int)
    case = parser.parse_args(arguments)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.js").write_text(f"module.exports = {json.dumps(SETTINGS)}")
        shutil.copy(Path(__file__).parent / "projects/node-red.json", Path(folder, "flows.json"))
        command, began = ["node-red", "--userDir", folder, "--port", str(port), "flows.json"], time.perf_counter()
        with subprocess.Popen(command, env=os.environ | {"MODEL_URL": url}, stdout=subprocess.DEVNULL) as server:
            try:
                return _load(server, port, case, began)
            finally:
                server.kill()


def _load(server, port, case, began):
    while server.poll() is None:
        with suppress(ConnectionError):
            converse(port, 2)
            break
        time.sleep(0.02)
    figures = {"process_s": time.perf_counter() - began}
    for _ in range(WARM_UP if case.warmup is None else 0):
        converse(port, 5)
    cpu, wall = cpu_seconds(server.pid), time.perf_counter()
    with ThreadPoolExecutor(case.concurrency or 1) as pool:
        list(pool.map(converse, [port] * case.runs, [case.rounds] * case.runs))
    return figures | {
        "wall_s": time.perf_counter() - wall,
        "cpu_ms": (cpu_seconds(server.pid) - cpu) * 1000 / (case.runs * (case.rounds + 1)),
        "rss_mib": int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024,
    }
