"""What the routes behind the viewer's buttons promise to a program."""

import pytest

import engine
from tests.engine.server.serving import ADMIN, hold_open, serving
from tests.engine.server.viewer.browsing import SHOP
from tests.fakes.service import eventually
from tests.harness import API

BOOK = """
    operations:
      Book:
        inputs:
          share: {type: number, default: 1}
          stay: {type: object, properties: {from: {type: string, format: date-time}}, default: {}}
        steps: [log: booked]
        result: "{{ share }}"
"""


def start(client, **body):
    return client.post("/runs", json={"operation": "Book", **body}, headers=ADMIN)


def test_a_key_starts_one_run_for_one_body(serve, workspace):
    client = serve(BOOK)
    bodies = [{"key": "a"}, {"key": "a"}, {"key": "b"}, {"key": "a", "inputs": {"share": 2}}, {}, {}]
    runs = [start(client, **body).json()["run"] for body in bodies]
    assert runs[0] == runs[1] and len(set(runs)) == len(workspace.store.runs()) == 5


def test_a_key_does_not_stand_between_two_projects_with_one_folder_name(workspace, tmp_path):
    for place in ("one", "two"):
        (folder := tmp_path / place / "shop").mkdir(parents=True)
        (folder / "project.yaml").write_text("operations: {Book: {steps: [log: booked]}}")
        with serving(engine.load(folder, workspace.store)) as client:
            assert start(client, key=place).status_code == 202


@pytest.mark.parametrize(("text", "number"), [(".5", 0.5), ("-.5e1", -5), ("+5", 5), ("5.", 5), (" 007.50 ", 7.5)])
def test_a_number_may_be_written_as_people_write_it(workspace, text, number):
    assert workspace.load(BOOK).operations["Book"].inputs["share"].from_text(text) == number


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inputs", "fault"),
    [({"share": "."}, 'share: "." is not of type'), ({"stay": {"from": "2026-02-30T09:00:00Z"}}, "stay.from: ")],
)
def test_what_is_no_number_or_no_date_is_refused(serve, inputs, fault):
    answer = start(serve(BOOK), inputs=inputs)
    assert answer.status_code == 422 and answer.json()["faults"][0].startswith(fault)
    assert answer.json()["names"] == list(inputs)


def test_changed_files_are_those_that_differ_from_what_the_server_read(serve, workspace):
    client, main = serve(BOOK), workspace.project / "project.yaml"

    def changed():
        return client.get("/project/changes", headers=ADMIN).json()["files"]

    text = main.read_text()
    assert changed() == []
    main.write_text(text + "# more\n")
    assert changed() == ["project.yaml"]
    assert start(client, only_current=True).json()["changed_files"] == ["project.yaml"]
    assert start(client).status_code == 202
    workspace.write(BOOK, API, {"operations/more.yaml": "More: {steps: [log: more]}", ".env": "A=b", "notes.txt": ""})
    assert changed() == [".env", "operations/more.yaml"]


def test_a_run_at_work_lists_its_open_question_and_takes_no_answer_yet(serve, service, workspace):
    text = SHOP.replace("operations:", "operations:\n      Two: {steps: [for_each: LOOP]}", 1)
    text = text.replace("LOOP", "{items: [1, 2], as: order, concurrency: 2, steps: [run: Refund]}")
    hold, run, client = hold_open(service, "/refund"), workspace.run(text, API), serve(text)
    first, second = (question["id"] for question in run.waiting)
    client.post(f"/runs/{run.id}/approve", json={"question": first}, headers=ADMIN)
    assert [one["id"] for one in client.get("/questions", headers=ADMIN).json()["questions"]] == [second]
    early = client.post(f"/runs/{run.id}/approve", json={"question": second}, headers=ADMIN)
    assert (early.status_code, early.json()["busy"]) == (409, True)
    again = client.post(f"/runs/{run.id}/approve", json={"question": first}, headers=ADMIN).json()
    assert "already approved by someone in the viewer" in again["error"] and "busy" not in again
    its = client.get(f"/questions?run={run.id}", headers=ADMIN).json()
    assert (its["status"], [one.get("answer") for one in its["questions"]]) == ("running", ["approved", None])
    hold.set()
    eventually(lambda: workspace.store.log(run.id)["status"] == "waiting")
