"""What the tests of timers, events, queues and undo share."""

from tests.engine.runtime.posts import post
from tests.fakes.service import Reply
from tests.harness import API

NO_HOLD = API + "limits: {hold_seconds: 0}\n"


def kinds(run):
    return [wait["kind"] for wait in run.waiting]


def undoable(name, /, **options):
    return post(f"/do/{name}", undo=f"[{post(f'/undo/{name}')}]", **options)


def trail(service):
    """A list that gets each request's path as it arrives."""
    paths, answer = [], service.answer
    service.answer = lambda hit: paths.append(hit.target) or answer(hit)
    return paths


def refuse(service, path, times=1, status=400):
    service.on(path, *[Reply("no", status)] * times)


def woken(workspace):
    return {run.id: run.status for run in workspace.store.resume_due()}
