"""Writes the store that later versions must open and resume. Run it once for each release that changes the format:

uv run python -m tests.store.releases.make format-2.db
"""

import os
import sys
import tempfile
from pathlib import Path

import engine
from tests.crash.drill import PROJECT, model
from tests.fakes.service import Reply, Service
from tests.harness import SECRET

OPERATIONS = """
Ship:
  steps:
    - script: $sent = {Now(), HexToBinary("00ff"), 9007199254740993}
    - http: {connection: Api, method: POST, path: /label, json: {key: "{{ apiKey }}", sent: "{{ sent }}"}}
    - http: {connection: Api, method: POST, path: /ship, body: "{{ Source }}"}
"""


def main(name):
    with (
        tempfile.TemporaryDirectory() as folder,
        Service() as service,
        engine.Store(Path(__file__).with_name(name)) as store,
    ):
        os.environ.update(SERVICE_URL=service.url, SERVICE_KEY=SECRET)
        service.handlers = {"/chat/completions": model, "/missing": lambda hit: Reply("no", 404)}
        # As a secret the address is read anew, so the runs can go on against a service on another port.
        text = (PROJECT / "project.yaml").read_text().replace("SERVICE_URL}", "SERVICE_URL, secret: true}")
        Path(folder, "operations").mkdir()
        Path(folder, "operations/ship.yaml").write_text(OPERATIONS)
        Path(folder, "project.yaml").write_text(
            "name: release\n" + text.replace("session: one", 'session: "{{ order }}"')
        )
        project = engine.load(folder, store)
        assert store.approve(project.run().id, by="the fixture").status == "success"
        service.on("/label", Reply(f"label for {SECRET}"))
        service.on("/ship", Reply("down", 503))
        assert project.run("Ship").status == "error"
        assert project.run().status == "waiting"


if __name__ == "__main__":
    main(sys.argv[1])
