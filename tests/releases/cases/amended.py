"""Stopped runs that were forked, given new values, or are one step alone. Releases from 0.3.0 on can make them."""

import engine
from tests.releases.stage import Case

CASES = {}

_LOOP = """
    globals: {word: old}
    operations:
      Main:
        steps:
          - {http: {connection: Api, method: POST, path: /first, body: "{{ word }}"}, idempotent: true}
          - for_each:
              items: [1, 2, 3]
              concurrency: %d
              steps:
                - {name: Draw, script: $drawn = GUID()}
                - http: {connection: Api, path: "/items/{{ item }}", query: {word: "{{ word }}"}}
          - {name: Ask, approval: Go on?}
          - {http: {connection: Api, method: POST, path: /last, body: "{{ word }} {{ drawn }}"}, idempotent: true}
"""


def _fork_at_the_second_item(stage):
    stage.run("waiting")
    rows = [step["id"] for step in stage.log()["operations"][0]["steps"] if step.get("item", {}).get("number") == 2]
    assert stage.store.fork(stage.id, rows[0], {"word": "new"}).status == "waiting"


def _resume_with_a_value(stage):
    stage.run("error")
    stage.resume("waiting", values={"word": "new"})


def _run_one_step(stage):
    assert engine.load(stage.folder, stage.store).run("Main", {"other": 1}, step="Ask").status == "waiting"


CASES["fork-in-turn"] = Case(_LOOP % 1, stop=_fork_at_the_second_item)
CASES["fork-at-once"] = Case(_LOOP % 3, stop=_fork_at_the_second_item)
CASES["resume-with-a-value"] = Case(_LOOP % 1, replies={"/items/2": [404]}, stop=_resume_with_a_value)
CASES["one-step"] = Case(_LOOP % 1, stop=_run_one_step)
