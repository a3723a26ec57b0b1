"""Steps that write to the fake service, what it has received, and a kill in the middle of a write."""

import threading

from tests.fakes.service import Reply


def post(path, **options):
    extra = "".join(f", {name}: {value}" for name, value in options.items())
    return f"{{http: {{connection: Api, method: POST, path: {path}}}{extra}}}"


def counts(service):
    return {path: len(hits) for path, hits in service.hits.items() if hits}


def kill_during(workspace, service, path, *command):
    hold, before = threading.Event(), len(service.hits[path])
    service.on(path, Reply(hold=hold))
    process = workspace.start(*(command or ("run", workspace.project)))
    service.wait_for(path, before + 1)
    process.kill()
    process.wait()
    hold.set()
