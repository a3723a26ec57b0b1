"""`serve --reload` and `--set`, and the page on deploying."""

import re
import shlex
import signal

import pytest

from tests.engine.server.serving import ADMIN, client_of, read_until, start_serve
from tests.fakes.service import eventually
from tests.harness import ROOT

pytestmark = pytest.mark.slow

PROJECT = """
    variables:
      size: 1
      key: {secret: true}
    include: {lib: ../lib}
    operations:
      Main: {api: {path: /v, auth: none}, steps: [run: lib.Version]}
      Ask:
        api: {path: /ask, auth: {bearer: "{{ key }}"}}
        steps: [approval: Go on?, run: lib.Version, script: '{Source, $size, Length($key)}']
"""
KEY = "made-up-key-for-serve"


def write(workspace, version="script: 1", text=PROJECT):
    workspace.project.mkdir(exist_ok=True)
    workspace.write(text, files={"../lib/project.yaml": f"operations: {{Version: {{steps: [{version}]}}}}"})


def test_new_runs_take_valid_changes_and_waiting_ones_keep_their_files(workspace):
    write(workspace)
    process, client = start_serve(workspace, "--reload", "--set", "SIZE=7", "--set", f"key={KEY}")
    waiting = client.post("/api/ask", json={}, headers={"Authorization": f"Bearer {KEY}"}).json()["run"]
    write(workspace, "script: {file: new.jb}")
    read_until(process, "../lib/project.yaml:1:")
    assert client.post("/api/v", json={}).json() == 1
    assert client.get("/project/changes", headers=ADMIN).json()["reloads"] == {"count": 0, "has_failed": True}
    (workspace.folder / "lib/new.jb").write_text("2")
    eventually(lambda: client.post("/api/v", json={}).json() == 2)

    write(workspace, "script: 3", "    name: other" + PROJECT)
    read_until(process, "needs a restart")
    write(workspace, "script: 3")
    (workspace.project / "operations").mkdir()
    (workspace.project / "operations/new.yaml").write_text(
        'New: {schedule: {cron: "0 3 * * *"}, api: {path: /new, auth: none}, steps: []}'
    )
    eventually(lambda: client.post("/api/new", json={}).status_code < 300)
    assert b"0 3 * * *" in workspace.stored_bytes()

    assert client.post(f"/runs/{waiting}/approve", json={}, headers=ADMIN).status_code == 202
    assert eventually(lambda: workspace.store.log(waiting).get("result")) == [1, 7, len(KEY)]
    assert KEY.encode() not in workspace.stored_bytes()


def test_a_servers_secret_does_not_replace_one_that_a_person_gave(workspace):
    write(workspace)
    run = workspace.json("run", workspace.project, "Ask", "--set", "key=made-up-other-account", exit=3)["run"]
    _, client = start_serve(workspace, "--set", f"key={KEY}")
    assert 'needs the secret "key"' in client.post(f"/runs/{run}/approve", json={}, headers=ADMIN).json()["error"]


@pytest.mark.parametrize(("given", "said"), [("siez=1", 'did you mean "size"?'), ("size=big", "should be a number")])
def test_a_wrong_value_stops_it(workspace, given, said):
    write(workspace)
    assert said in workspace.cli("serve", workspace.project, "--port", 0, "--set", given, exit=2).stderr


def test_the_unit_of_the_manual_serves_stops_and_goes_on_after_a_backup(workspace):
    page = (ROOT / "docs/deploying.md").read_text()
    write(workspace, text="    environments: {prod: {variables: {key: {env: KEY}}}}" + PROJECT)
    (workspace.project / ".env.prod").write_text(f"KEY={KEY}\nSTUDIOLO_TOKEN={ADMIN['Authorization'].split()[1]}\n")
    own = page.replace("/srv/shop", str(workspace.project)).replace(
        "/var/lib/studiolo", str(workspace.store_path.parent)
    )
    command = shlex.split(re.search("ExecStart=(.*)", own.replace("--port 8000", "--port 0"))[1])[1:]
    env = dict(pair.split("=") for pair in re.search("Environment=(.*)", own)[1].split())

    def start():
        process = workspace.start(*command, env=env)
        return process, client_of(re.search(r"http://\S+", process.stderr.readline())[0])

    process, client = start()
    run = client.post("/api/ask", json={}, headers={"Authorization": f"Bearer {KEY}"}).json()["run"]
    workspace.cli("backup", workspace.folder / "copy.db")
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0
    assert start()[1].post(f"/runs/{run}/approve", json={}, headers=ADMIN).status_code == 202
    assert eventually(lambda: workspace.store.log(run).get("result")) == [1, 1, len(KEY)]
