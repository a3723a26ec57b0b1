"""A request that is delivered again, while its run is with the workers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.engine.server.serving import CALLER, serving
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.cluster


def test_all_deliveries_are_answered_from_one_run(pool, service):
    hold = threading.Event()
    service.on("/check", Reply("", 503), Reply(hold=hold))
    pool.worker()
    text = """
        operations:
          Hook:
            api: {path: /hook, auth: {bearer: "{{ apiKey }}"}}
            steps:
              - http: {connection: Api, method: POST, path: /ship}
              - http: {connection: Api, path: /check}
              - respond: {status: 201, body: shipped}
    """
    with serving(pool.load(text, API)) as one, serving(pool.load(text, API)) as other, ThreadPoolExecutor(4) as threads:

        def deliver(client):
            answer = client.post("/api/hook", headers=CALLER | {"Idempotency-Key": "1"})
            return answer.status_code, answer.text

        assert deliver(one)[0] == 500
        answers = threads.map(deliver, [one, other] * 2)
        service.wait_for("/check", 2)
        hold.set()
        assert [*answers, deliver(other)] == [(201, "shipped")] * 5
    assert (len(service.hits["/ship"]), len(pool.store.runs())) == (1, 1)
