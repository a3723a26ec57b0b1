"""A worker cannot go on with a run, long after the server has said 202."""

import pytest

from tests.engine.server.serving import ADMIN, serving
from tests.fakes.service import Reply, eventually
from tests.harness import API

pytestmark = pytest.mark.cluster

PROJECT = """
    operations:
      Fetch:
        steps: [http: {connection: Api, path: /first}, http: {connection: Api, path: /second}]
      Ship:
        steps: [{http: {connection: Api, method: POST, path: /ship}, save: sent}]
"""


def test_the_viewer_learns_why_and_an_unusable_answer_can_be_given_again(pool, service):
    pool.worker()
    service.on("/second", Reply("down", 503))
    service.on("/ship", Reply(drop=True))
    project = pool.load(PROJECT, API)
    fetch, ship = project.run("Fetch"), pool.store.resume(project.run("Ship").id)
    with serving(project) as client:

        def read(path):
            return client.get(path, headers=ADMIN).json()

        pool.write(PROJECT.replace("/first", "/other"), API)
        assert client.post(f"/runs/{fetch.id}/resume", json={"latest": True}, headers=ADMIN).status_code == 202
        assert "cannot be replayed" in eventually(lambda: read(f"/runs/{fetch.id}").get("problem"))
        assert pool.store.resume(fetch.id).status == "success"
        assert "problem" not in read(f"/runs/{fetch.id}")

        # A question from an older release does not say that it needs a value, so only the worker finds that out.
        pool.sql("UPDATE studiolo.questions SET needs_value = 0 RETURNING id")
        assert client.post(f"/runs/{ship.id}/approve", json={"already_done": True}, headers=ADMIN).status_code == 202
        assert "saves its value" in eventually(lambda: read(f"/questions?run={ship.id}")["problem"])
        assert [one["run"] for one in read("/questions")["questions"]] == [ship.id]
    assert pool.store.approve(ship.id, already_done=True, value={"id": 7}).result == {"id": 7}
    assert len(service.hits["/ship"]) == 1
