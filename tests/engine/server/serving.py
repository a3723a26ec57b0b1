"""The real service on a free port: on a thread of this process, or as the command."""

import re
import threading
from contextlib import contextmanager

import httpx

from engine.server.listening import listen
from engine.server.pool import RunPool
from engine.server.service import Service
from tests.fakes.service import Reply, eventually
from tests.harness import SECRET

TOKEN = "made-up-admin-token"
ADMIN = {"Authorization": f"Bearer {TOKEN}"}
CALLER = {"Authorization": f"Bearer {SECRET}"}


def client_of(url):
    # Loading certificates would cost more than most tests.
    return httpx.Client(base_url=url, trust_env=False, timeout=60, verify=False)


@contextmanager
def serving(project, *, workers=4, queue=4, max_body_bytes=100_000, retention_days=None, token=TOKEN):
    pool = RunPool(workers, queue)
    service = Service(project, pool, token, max_body_bytes=max_body_bytes, retention_days=retention_days)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=service.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            with client_of(url) as client:
                eventually(lambda: service.started)
                yield client
        finally:
            service.should_exit = True
            thread.join(60)


def start_serve(workspace, *flags, token=TOKEN):
    """The process, and a client of it."""
    process = workspace.start("serve", workspace.project, "--port", 0, *flags, env={"STUDIOLO_TOKEN": token})
    line = process.stderr.readline()
    found = re.search(r"http://\S+", line)
    assert found, line + process.stderr.read()
    return process, client_of(found[0])


def run_statuses(workspace):
    """Oldest first."""
    return [run["status"] for run in reversed(workspace.store.runs())]


def hold_open(service, path):
    hold = threading.Event()
    service.handlers[path] = lambda hit: Reply(hold=hold)
    return hold


def interrupted_run(project):
    execution = project.start()
    execution.interrupt()
    return execution.run().id


def read_until(process, words):
    assert any(words in line for line in process.stderr)
