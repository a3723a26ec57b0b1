"""Runs that wait for a timer, an event, a place or an undo. Releases from 0.4.0 on can make them."""

import engine
from tests.fakes.service import eventually
from tests.releases.stage import Case, approve_all

CASES = {}


def send_event(stage):
    engine.load(stage.folder, stage.store).emit("paid", "A-1", {"by": "card"})
    approve_all(stage)


def cancel(stage):
    stage.store.cancel(stage.id)


def wake(stage):
    eventually(lambda: stage.store.resume(stage.id).status == "success")


ORDER = """
    operations:
      Main:
        concurrency: {key: kim}
        steps:
          - for_each:
              items: [a, b]
              concurrency: 2
              steps:
                - http: {connection: Api, method: POST, path: "/do/{{ item }}"}
                  idempotent: true
                  undo: [{http: {connection: Api, method: POST, path: "/undo/{{ item }}"}, idempotent: true}]
          - state: {add: orders}
          - emit: {event: packed, data: "{{ apiKey }}"}
          - {wait: {event: paid, key: A-1}, save: payment}
          - wait: {event: packed}
          - http: {connection: Api, method: POST, path: /ship, json: ["{{ payment }}", "{{ Source }}"]}
"""
CASES["event"] = Case(ORDER, go_on=send_event)
CASES["cancelled-with-undo"] = Case(ORDER, go_on=cancel)

CASES["timer"] = Case(
    """
    limits: {hold_seconds: 0}
    operations:
      Main: {steps: [wait: 0.5, http: {connection: Api, method: POST, path: /after}]}
    """,
    go_on=wake,
)

CASES["queue-and-edits"] = Case(
    """
    operations:
      Main: {steps: [run: {operation: Pay, wait: false}, run: Pay]}
      Pay:
        concurrency: 1
        approval: {editable: [amount]}
        inputs: {amount: {type: integer, default: 5}}
        steps: [http: {connection: Api, method: POST, path: /pay, json: "{{ amount }}"}]
    """,
    go_on=lambda stage: [stage.approve(inputs={"amount": 7}) for _ in range(2)],
    is_recorded=False,
)

CASES["failed-undo"] = Case(
    """
    operations:
      Main:
        steps:
          - {log: first, undo: [http: {connection: Api, method: POST, path: /first}]}
          - {log: second, undo: [http: {connection: Api, method: POST, path: /second}]}
          - script: RaiseError("out of stock")
        on_failure: Tell
      Tell: {steps: [http: {connection: Api, method: POST, path: /tell}]}
    """,
    replies={"/second": [400]},
    stop=lambda stage: stage.run("error"),
    go_on=lambda stage: stage.resume("error"),
)
