"""Files on their way between a caller and the workers."""

import random

import pytest

from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.cluster
DATA = random.Random(4).randbytes(3_000_000)


def test_a_file_moves_to_another_worker_and_back_to_the_caller(pool, service):
    first = pool.worker()
    service.on("/bill", Reply(DATA, headers={"Content-Type": "application/pdf"}))
    steps = """
        - {http: {connection: Api, path: /bill}, save: doc}
        - approval: Go?
        - http: {connection: Api, method: PUT, path: /up, body: "{{ doc }}"}
        - script: $doc
    """
    run = pool.run_steps(steps, API)
    first.kill()
    pool.worker()
    assert pool.store.approve(run.id).result.whole() == service.hits["/up"][0].data == DATA
    assert len(service.hits["/bill"]) == 1
