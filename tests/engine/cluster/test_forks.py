"""Forks and new values, for runs that work on a worker."""

import pytest

import engine
from tests.engine.runtime.forks import get, row, sent
from tests.engine.runtime.posts import post
from tests.fakes.service import Reply
from tests.harness import API, SECRET

pytestmark = pytest.mark.cluster


def test_a_fork_and_a_resume_take_values_although_only_the_worker_has_the_secret(pool, service, monkeypatch):
    monkeypatch.delenv("SERVICE_KEY")
    pool.worker(env={"SERVICE_KEY": SECRET})
    service.on("/a", Reply({"echo": SECRET}))
    service.on("/read/wrong", Reply("no", 404))
    first = "{http: {connection: Api, method: POST, path: /a, body: '{{ apiKey }}'}}"
    steps = (
        f"- {first}\n- {get('/read/{{ word }}')}\n- {post('/b')}\n- approval: Sure?\n- {get('/end/{{ word }}', 'End')}"
    )
    run = pool.run_steps(steps, API + "globals: {word: first}\n")
    at, before = row(pool, run, "Get"), pool.store.log(run.id, full=True)
    assert pool.store.inspect(run.id)["step"] == "approval"
    service.hits.clear()
    with pytest.raises(engine.WouldRepeat, match="/b"):
        pool.store.fork(run.id, at)
    with pytest.raises(engine.UsageError, match='"apiKey" would be a secret that the run did not begin with'):
        pool.store.fork(run.id, at, {"apiKey": "another-secret"}, force=True)
    forked = pool.store.fork(run.id, at, {"word": "wrong"}, force=True)
    assert (forked.status, sent(service)) == ("error", ["/read/wrong"])
    assert (pool.store.resume(forked.id, values={"word": "new"}).status, sent(service)) == (
        "waiting",
        ["/b", "/read/new"],
    )
    assert (pool.store.approve(forked.id).status, sent(service)) == ("success", ["/end/new"])
    file = pool.project / "project.yaml"
    file.write_text(file.read_text().replace("/read/", "/fixed/"))
    assert pool.store.fork(run.id, at, latest=True, force=True).status == "waiting"
    assert (sent(service), pool.store.log(run.id, full=True)) == (["/b", "/fixed/first"], before)
    assert SECRET.encode() not in pool.stored_bytes()
