"""Peak memory of a run that downloads a file and uploads it again, as a body and in a form.

uv run python benchmarks/transfer.py [--megabytes 1000]
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

PROJECT = """\
operations:
  Pass On:
    steps:
      - {http: "URL/a.pdf", save: doc}
      - http: {url: "URL/body", method: PUT, body: "{{ doc }}"}
      - http: {url: "URL/form", method: PUT, multipart: {doc: "{{ doc }}"}}
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/pdf")
        self.send_header("Content-Length", str(self.server.megabytes * 10**6))
        self.end_headers()
        chance, digest = Random(1), hashlib.sha256()
        for _ in range(self.server.megabytes):
            digest.update(data := chance.randbytes(10**6))
            self.wfile.write(data)
        self.server.digests[self.path] = digest.digest()

    def do_PUT(self):
        left, digest = self.server.megabytes * 10**6, hashlib.sha256()
        while self.path == "/form" and self.rfile.readline().strip():
            pass
        while left:
            digest.update(data := self.rfile.read(min(left, 10**6)))
            left -= len(data)
        for _ in range(2 * (self.path == "/form")):
            self.rfile.readline()
        self.server.digests[self.path] = digest.digest()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.megabytes, server.digests = parser.parse_args().megabytes, {}
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "project.yaml").write_text(PROJECT.replace("URL", f"http://127.0.0.1:{server.server_port}"))
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "engine", "run", folder, "--store", f"{folder}/runs.db"])
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0 and len(server.digests) == 3 and len(set(server.digests.values())) == 1
        print(f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB")
