"""The rows of a loop name their item, which is stored once for each pass."""

import pytest

from engine.api.store import backend_of
from engine.store.codec import decode, dump
from tests.fakes.service import Reply
from tests.harness import API, SECRET

FETCH = """
    - for_each:
        items: [a, b, c]
        steps:
          - {set: {x: 1}, name: Set}
          - {http: {connection: Api, path: "/{{ item }}"}, name: Get}
"""


def items(workspace, name):
    steps = [step for operation in workspace.operations() for step in operation["steps"] if step["name"] == name]
    return [tuple(step["item"].values()) if "item" in step else None for step in steps]


def stored(workspace):
    rows = backend_of(workspace.store).database.query("SELECT id, detail FROM entries WHERE detail IS NOT NULL")
    return {row: decode(detail) for row, detail in rows}


@pytest.mark.usefixtures("either_store")
@pytest.mark.parametrize("concurrency", [1, 3])
def test_every_row_of_a_pass_names_its_item_and_one_stores_it(workspace, concurrency):
    workspace.run(f"""
        operations:
          Main:
            steps:
              - for_each:
                  items: [{{id: 7}}, text, null]
                  concurrency: {concurrency}
                  steps:
                    - {{log: only the second, if: 'String($item) == "text"', name: Second}}
                    - {{run: Inner, name: Call}}
                    - for_each: {{items: [10, 20], as: n, steps: [{{script: $n, name: Nested}}]}}
              - {{log: done, name: After}}
          Inner:
            steps: [{{script: "1", name: Deep}}]
    """)
    outer = [(1, '{"id":7}'), (2, "text"), (3, "null")]
    assert sorted(items(workspace, "Call")) == sorted(items(workspace, "Deep")) == outer
    assert (items(workspace, "Second"), items(workspace, "After")) == ([(2, "text")], [None])
    assert sorted(items(workspace, "Nested")) == [(1, "10")] * 3 + [(2, "20")] * 3
    assert sum("item" in detail for detail in stored(workspace).values()) == 3 + 6


def test_the_passes_of_while_are_numbered_and_a_handler_is_in_none(workspace):
    workspace.run_steps("""
        - while: {condition: "true", max_iterations: 2, steps: [{script: "1", name: Body}]}
          on_error: [{log: gave up, name: Handler}]
    """)
    assert (items(workspace, "Body"), items(workspace, "Handler")) == ([(1, None), (2, None)], [None])


def test_a_preview_is_short_and_holds_no_secret(workspace, service):
    workspace.run_steps(
        """
        - script: '$all = {RPadChar("", "x", 55) + $apiKey, RPadChar("", "y", 9000), "k=" + $apiKey}'
        - for_each: {items: "{{ all }}", steps: [{script: "1", name: Body}]}
        """,
        API,
    )
    first, second, third = (preview for _, preview in items(workspace, "Body"))
    assert first.startswith("x" * 55 + "…") and second == "y" * 60 + "… (9,000 characters)" and third == "k=***"
    assert SECRET[:5].encode() not in workspace.stored_bytes()


def test_a_step_that_a_resume_adds_to_earlier_passes_names_their_items(workspace, service):
    service.on("/c", Reply("no", 404))
    run = workspace.run_steps(FETCH, API)
    added = FETCH + "          - {set: {y: 1}, name: New}\n"
    workspace.write("operations:\n  Main:\n    steps:" + added, API)
    assert workspace.store.resume(run.id, latest=True).status == "success"
    assert items(workspace, "New") == items(workspace, "Get") == [(1, "a"), (2, "b"), (3, "c")]


def test_a_run_that_stored_no_items_gets_them_when_it_continues_and_no_more_rows(workspace, service):
    service.on("/b", Reply("no", 404))
    run = workspace.run_steps(FETCH, API)
    with backend_of(workspace.store).database.transaction() as statements:
        for row, detail in stored(workspace).items():
            detail.pop("item", None)
            statements.execute("UPDATE entries SET detail = ? WHERE id = ?", (dump(detail), row))
    assert items(workspace, "Get") == [None, None]
    workspace.store.resume(run.id)
    assert items(workspace, "Set") == items(workspace, "Get") == [(1, "a"), (2, "b"), (3, "c")]
