"""What the store knows of a project, and a person's answer, hold on workers too."""

import pytest

import engine
from engine.api.serving.schedules import hand_over_schedules
from engine.api.store import backend_of
from engine.store.tables.schedules import schedule_ids
from tests.fakes.service import Reply
from tests.harness import API, SECRET

pytestmark = pytest.mark.cluster


def test_a_value_reaches_the_worker_without_its_secret_being_stored(pool, service):
    service.on("/pay", Reply(drop=True))
    pool.worker()
    pay = "{http: {connection: Api, method: POST, path: /pay}, save: paid}"
    send = "http: {connection: Api, method: POST, path: /out, json: '{{ paid }}'}"
    project = pool.load(f"operations: {{A: {{steps: [{pay}, {send}]}}}}", API)
    project.run()
    assert project.store.resume("last").waiting[0]["needs_value"]
    assert project.store.approve("last", already_done=True, value={"key": SECRET}).status == "success"
    assert service.hits["/out"][0].json == {"key": SECRET}
    assert b"Zq81xT" not in pool.stored_bytes()


def test_a_namesake_leaves_the_schedules_alone(pool):
    hand_over_schedules(pool.load("operations: {A: {schedule: '0 0 1 1 *', steps: [log: a]}}"))
    other = pool.project / "other.yaml"
    other.write_text("operations: {B: {steps: [log: b]}}")
    hand_over_schedules(engine.load(other, pool.store))
    other.write_text("operations: {B: {schedule: '0 0 2 1 *', steps: [log: b]}}")
    with pytest.raises(engine.UsageError, match="Add a `name`"):
        hand_over_schedules(engine.load(other, pool.store))
    assert len(schedule_ids(backend_of(pool.store).database, "project")) == 1
