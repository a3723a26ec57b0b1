"""How soon an editor has its diagnostics after an edit, in a project of 1,000 operations in 50 files.

    uv run python benchmarks/editor.py

It talks to the real `studiolo lsp`, and exits with 1 unless that takes under a fifth of a cold `check`.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

STUDIOLO = [sys.executable, "-m", "engine"]
FILES, EACH, EDITS, CHECKS = 50, 20, 21, 5
MAIN = """\
variables: {crm: "https://crm.example.com", token: {env: CRM_TOKEN, secret: true}}
connections:
  Crm: {type: http, base_url: "{{ crm }}", auth: {bearer: "{{ token }}"}}
"""
OPERATION = """\
Sync N:
  inputs: {id: {type: integer, default: 1}}
  steps:
    - http: {connection: Crm, path: "/contacts/{{ id }}"}
      save: contact_N
    - script: $name_N = ToUpper(Trim($contact_N["name"]))
    - {log: "Synced {{ name_N }}", if: Length($name_N) > 0}
  on_success: Sync NEXT
"""


class Client:
    def __init__(self):
        self.process = subprocess.Popen([*STUDIOLO, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def read(self):
        lines = iter(self.process.stdout.readline, b"\r\n")
        headers = dict(line.strip().lower().split(b": ") for line in lines)
        return json.loads(self.process.stdout.read(int(headers[b"content-length"])))

    def errors(self, uri):
        while (params := self.read().get("params", {})).get("uri") != uri:
            pass
        return sum(one["severity"] == 1 for one in params["diagnostics"])


def write_project(folder):
    (folder / "operations").mkdir()
    (folder / "project.yaml").write_text(MAIN)
    for file in range(FILES):
        numbers = range(file * EACH, (file + 1) * EACH)
        texts = (OPERATION.replace("NEXT", str((n + 1) % (FILES * EACH))).replace("N", str(n)) for n in numbers)
        (folder / f"operations/{file:02}.yaml").write_text("".join(texts))


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def edits(path):
    """Each second edit makes a typo, and the next one mends it."""
    client, text, document = Client(), path.read_text(), {"uri": path.as_uri()}

    def edit(number):
        changed = text.replace("ToUpper", "ToUper", number % 2) + f"# {number}\n"
        client.send(
            "textDocument/didChange",
            {"textDocument": document | {"version": number}, "contentChanges": [{"text": changed}]},
        )
        assert client.errors(path.as_uri()) == number % 2

    client.send("initialize", {"processId": None, "rootUri": None, "capabilities": {}}, id=1)
    client.read()
    client.send("initialized", {})
    client.send("textDocument/didOpen", {"textDocument": document | {"languageId": "yaml", "version": 0, "text": text}})
    client.errors(path.as_uri())
    times = [timed(lambda number=number: edit(number)) for number in range(1, EDITS)]
    client.process.kill()
    return times[::2], times[1::2]


def main():
    with tempfile.TemporaryDirectory() as name:
        write_project(folder := Path(name).resolve())
        command = [*STUDIOLO, "check", folder]
        cold = median(timed(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(CHECKS))
        wrong, right = edits(folder / "operations/25.yaml")
    print(f"cold check: {cold * 1000:.0f} ms")
    for what, times in (("an edit that leaves an error", wrong), ("an edit that leaves none", right)):
        print(f"{what}: {median(times) * 1000:.0f} ms, {median(times) / cold:.2f} of that")
    return max(median(wrong), median(right)) >= cold / 5


if __name__ == "__main__":
    sys.exit(main())
