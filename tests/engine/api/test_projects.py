"""Several projects in one store: each has its own runs and data, with or without a name."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import engine
from engine.api.serving.schedules import hand_over_schedules
from tests.fakes.service import Reply
from tests.harness import Workspace
from tests.releases import archive

ASK = "operations:\n  Main:\n    steps:\n      - approval: Go\n"
COUNT = """\
operations:
  Main:
    steps:
      - {state: {get: n, default: 0}, save: n}
      - state: {set: n, value: "{{ n + 1 }}"}
"""
OTHER_COUNT = (
    "operations: {Main: {steps: [{state: {get: n, default: 0}, save: n}, state: {set: n, value: 1}, script: $n]}}"
)
CACHE = 'operations: {Main: {steps: [script: \'$n = Int(ReadCache("n")) + 1; WriteCache("n", $n); $n\']}}'
MODEL = """\
variables: {service: {env: SERVICE_URL}}
connections: {Model: {type: openai, base_url: "{{ service }}"}}
operations:
"""


def agent(operation, before=""):
    return f"  {operation}: {{steps: [{before}agent: {{connection: Model, model: m, prompt: Hi, session: ada}}]}}\n"


class Projects(Workspace):
    def put(self, place, text):
        """A file if `place` ends in .yaml, and otherwise a folder."""
        file = self.folder / place if place.endswith(".yaml") else self.folder / place / "project.yaml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return self.at(place)

    def at(self, place):
        return engine.load(self.folder / place, self.store)

    def move(self, old, new, *, by_copy=False):
        (self.folder / new).parent.mkdir(exist_ok=True)
        if by_copy:
            shutil.copytree(self.folder / old, self.folder / new)
            shutil.rmtree(self.folder / old)
        else:
            (self.folder / old).rename(self.folder / new)
        return self.at(new)


@pytest.fixture
def projects(either_store, tmp_path):
    with closing(Projects(tmp_path, either_store)) as it:
        yield it


@pytest.fixture
def local(tmp_path):
    with closing(Projects(tmp_path)) as it:
        yield it


@pytest.fixture
def model(service):
    """It answers with the number of messages that it got."""

    def answer(hit):
        message = {"role": "assistant", "content": str(len(hit.json["messages"]))}
        return Reply({"choices": [{"message": message, "finish_reason": "stop"}]})

    service.handlers = {"/chat/completions": answer}


@pytest.mark.parametrize("places", [("a", "b"), ("red/sync", "blue/sync"), ("both/a.yaml", "both/b.yaml")])
def test_last_is_the_run_of_the_project_that_is_meant(projects, places):
    first, second = (projects.put(place, ASK) for place in places)
    runs = [first.run().id, second.run().id]
    for change in (projects.store.approve, projects.store.reject, projects.store.resume, projects.store.cancel):
        with pytest.raises(engine.UsageError, match=f"(?s)several projects.*{runs[1]}.*{runs[0]}"):
            change("last")
    assert projects.store.log("last")["run"] == runs[1]
    assert [run["run"] for run in first.store.runs(project=first.name)] == runs[:1]
    assert [question["run"] for question in first.store.questions(project=first.name)] == runs[:1]
    with engine.Store(projects.store_url or projects.store_path, project=projects.folder / places[0]) as store:
        assert store.log("last")["run"] == runs[0]
        with pytest.raises(engine.UsageError, match="belongs to"):
            store.approve(runs[1])
    assert first.store.approve("last").id == runs[0]
    assert projects.store.approve("last").id == runs[1]
    assert first.store.prune(keep=0, project=first.name) == 1


def test_in_or_below_a_folder_last_is_its_projects(local, monkeypatch):
    mine, _ = local.put("a", ASK).run(), local.put("b", ASK).run()
    local.put("c", ASK)
    monkeypatch.chdir(local.folder / "c")
    with pytest.raises(engine.UsageError, match='no run of the project "c"'):
        local.store.approve("last")
    (local.folder / "a" / "deep").mkdir()
    monkeypatch.chdir(local.folder / "a" / "deep")
    assert local.store.log("last")["run"] == mine.id
    (local.folder / "a" / "project.yaml").write_text("operations: [")
    assert local.store.approve("last").id == mine.id


def test_a_file_beside_a_project_makes_last_unclear(local, monkeypatch):
    local.put("a", ASK).run(), local.put("a/other.yaml", ASK).run()
    monkeypatch.chdir(local.folder / "a")
    with pytest.raises(engine.UsageError, match="several projects"):
        local.store.approve("last")


def test_the_commands_take_a_project(local):
    a, b = (local.put(place, ASK).run().id for place in ("red/sync", "blue/sync"))
    local.put("c", "name: third\n" + ASK).run()
    assert local.json("logs", "last", "--project", "red/sync")["run"] == a
    assert a in engine.record_test(local.folder / "red/sync", "last", local.store).path.read_text()
    assert local.json("approve", "last", "--project", "blue/sync")["run"] == b
    assert local.json("cancel", "last", "--project", "third", exit=1)["status"] == "cancelled"
    assert [run["status"] for run in local.store.runs()] == ["cancelled", "success", "waiting"]


@pytest.mark.parametrize("places", [("red/sync", "blue/sync"), ("sync/a.yaml", "sync/b.yaml")])
def test_a_namesake_is_stopped_before_it_runs(projects, places):
    first, second = (projects.put(place, COUNT) for place in places)
    assert first.run().result == 1
    with pytest.raises(engine.UsageError, match=f"{places[0]}.*Add a `name`"):
        second.run()
    assert len(projects.store.runs()) == 1
    assert projects.put(places[1], "name: blue\n" + COUNT).run().result == 1
    assert projects.put(places[1], "name: sync\n" + COUNT).run().result == 2
    assert projects.at(places[0]).run().result == 3


def test_a_namesake_cannot_read_a_cache(projects):
    first, second = (projects.put(place, CACHE) for place in ("red/sync", "blue/sync"))
    assert first.run().result == 1
    assert "Add a `name`" in second.run().error["message"]
    assert first.run().result == 2


def test_of_two_that_began_before_there_was_data_one_keeps_it(local):
    first, second = (local.put(place, COUNT).start() for place in ("red/sync", "blue/sync"))
    assert [first.run().status, second.run().status] == ["success", "error"]


def test_events_and_schedules_are_not_shared(local):
    scheduled = "operations: {Main: {schedule: '0 0 * * *', steps: [log: a]}}"
    first, second = (local.put(place, scheduled) for place in ("red/sync", "blue/sync"))
    hand_over_schedules(first)
    for start in (lambda: hand_over_schedules(second), lambda: second.run(event="e1")):
        with pytest.raises(engine.UsageError, match="Add a `name`"):
            start()
    assert second.run().status == "success"


def test_a_namesake_has_no_part_in_the_time_of_the_last_run(projects):
    projects.put("red/sync", "operations: {Main: {steps: [log: a]}}").run()
    text = (
        """operations: {Main: {steps: [script: 'IsNull(GetLastOperationRunStartTime("<TAG>operation:Main</TAG>"))']}}"""
    )
    assert [projects.put("blue/sync", text).run().result for _ in range(2)] == [True, False]


def test_projects_that_keep_nothing_are_never_stopped(local):
    local.put("red/sync", COUNT).run()
    assert local.put("blue/sync", ASK).run().status == "waiting"
    assert local.move("blue/sync", "blue/renamed").run().status == "waiting"
    assert local.at("red/sync").run().result == 2


@pytest.mark.slow
@pytest.mark.parametrize("by_copy", [False, True])
def test_a_project_that_moves_keeps_its_data_and_its_runs(projects, by_copy):
    waiting = projects.put("red/sync", COUNT.replace("steps:\n", "steps:\n      - approval: Go\n")).run()
    moved = projects.move("red/sync", "blue/sync", by_copy=by_copy)
    assert moved.store.log("last")["run"] == waiting.id
    assert moved.store.approve(moved.run().id).result == 1
    assert moved.store.approve(waiting.id).result == 2
    with pytest.raises(engine.UsageError, match="Add a `name`"):
        projects.put("green/sync", COUNT).run()


def test_a_newcomer_in_the_place_that_a_project_left_is_stopped(local):
    local.put("red/sync", COUNT).run()
    local.move("red/sync", "blue/sync").run()
    with pytest.raises(engine.UsageError, match="blue/sync"):
        local.put("red/sync", COUNT).run()


@pytest.mark.parametrize("by_copy", [False, True])
def test_a_renamed_folder_is_told_its_old_name(projects, by_copy):
    projects.put("nightly", COUNT).run()
    projects.move("nightly", "sync", by_copy=by_copy)
    # A folder that is only renamed is known whatever it holds by now.
    renamed = projects.put("sync", COUNT if by_copy else OTHER_COUNT.replace("value: 1", "value: 2"))
    with pytest.raises(engine.UsageError, match="`name: nightly`"):
        renamed.run()
    assert projects.put("sync", "name: nightly\n" + COUNT).run().result == 2
    assert projects.put("sync", "name: sync\n" + COUNT).run().result == 1


def test_the_data_of_a_removed_project_stops_only_one_that_would_get_it(local):
    local.put("red/sync", COUNT).run()
    shutil.rmtree(local.folder / "red/sync")
    assert local.put("red/other", OTHER_COUNT).run().result == 0
    with pytest.raises(engine.UsageError, match="`name: sync` if"):
        local.put("blue/sync", OTHER_COUNT).run()


def test_another_project_at_the_same_path_is_stopped_and_a_new_checkout_is_not(local):
    local.put("app", COUNT).run()
    local.move("app", "first")
    assert local.put("app", COUNT).run().result == 2
    local.move("app", "second")
    with pytest.raises(engine.UsageError, match="other operations"):
        local.put("app", COUNT.replace("Main", "Invoices")).run()


def test_what_the_first_format_kept_belongs_to_the_folder_of_its_runs(local):
    local.store_path.parent.mkdir()
    shutil.copy(archive.FOLDER / "format-1.db", local.store_path)
    with closing(sqlite3.connect(local.store_path)) as database, database:
        moved = "CAST(json_set(CAST(start AS TEXT), '$.folder', ?) AS BLOB)"
        database.execute(f"UPDATE runs SET start = {moved}", (str(local.folder / "red/release"),))
        ((key, value),) = database.execute("SELECT key, value FROM memory WHERE space = 'state'")
    text = f"operations: {{Main: {{steps: [state: {{get: {key}}}]}}}}"
    own, other = local.put("red/release", text), local.put("blue/release", text)
    with pytest.raises(engine.UsageError, match="red/release"):
        other.run()
    assert own.store.log("last")["status"] == "waiting"
    assert own.run().result == int(value)


def test_init_gives_each_project_a_name_of_its_own(local):
    for place in ("red/2024: a", "blue/2024: a"):
        local.cli("init", place)
    first, second = local.move("red/2024: a", "renamed").name, local.at("blue/2024: a").name
    assert (first, second[:8]) == ("2024: a", "2024: a-")


def test_a_renamed_agent_is_told_to_move_its_sessions(projects, model):
    project = projects.put("shop", MODEL + agent("Ask", "approval: Go, "))
    project.store.approve(project.run().id)
    waiting = project.run()
    with pytest.raises(engine.UsageError, match="studiolo sessions move Ask Help --project shop"):
        projects.put("shop", MODEL + agent("Help")).run()
    assert projects.json("sessions", "move", "Ask", "Help") == {"project": "shop", "moved": 1}
    assert projects.store.approve(waiting.id).result == "3"
    assert projects.at("shop").run().result == "5"
    assert [(one["operation"], one["exchanges"]) for one in projects.store.sessions()] == [("Help", 3)]
    with pytest.raises(engine.UsageError, match="no sessions of an operation"):
        projects.store.move_sessions("shop", "Ask", "Help")


def test_sessions_that_are_not_needed_can_be_deleted(local, model):
    local.put("shop", MODEL + agent("Ask")).run()
    project = local.put("shop", MODEL + "  Ask: {steps: [run: Help]}\n" + agent("Help"))
    with pytest.raises(engine.UsageError, match="sessions delete --all --operation Ask"):
        project.run()
    assert "Deleted 1 session" in local.cli("sessions", "delete", "--all", "--operation", "Ask").stdout
    assert project.run().result == "1"


def test_a_new_agent_beside_an_old_one_is_not_stopped(local, model):
    local.put("shop", "name: shop\n" + MODEL + agent("Ask")).run()
    assert local.put("shop", "name: shop\n" + MODEL + agent("Help") + agent("Ask")).run().result == "1"
    assert local.put("more.yaml", "name: shop\n" + MODEL + agent("Sell")).run().result == "1"


def test_a_chat_notices_that_its_agent_was_renamed(local, model):
    text = MODEL + "  %s: {inputs: {q: {type: string}}, steps: [agent: {connection: Model, model: m, prompt: Hi}]}"
    local.put("shop", text % "Ask")
    local.cli("chat", "shop", "--session", "ada", input="Hi\n")
    local.put("shop", text % "Help")
    assert "sessions move Ask Help" in local.cli("chat", "shop", "--session", "ada", input="Hi\n", exit=2).stderr


@pytest.mark.parametrize("has_run_there", [False, True])
def test_a_waiting_run_follows_its_project(local, monkeypatch, has_run_there):
    waiting = local.put("red/sync", ASK + "      - file: {write: out.txt, content: a}\n").run()
    moved = local.move("red/sync", "blue/sync")
    if has_run_there:
        moved.run()
    else:
        monkeypatch.chdir(moved.folder)
    assert local.store.approve(waiting.id).status == "success"
    assert list(local.folder.rglob("out.txt")) == [local.folder / "blue/sync/out.txt"]


def test_pruning_keeps_the_run_that_a_script_asks_about(projects):
    text = (
        """operations: {Main: {steps: [script: 'IsNull(GetLastOperationRunStartTime("<TAG>operation:Main</TAG>"))']}}"""
    )
    project = projects.put("sync", text)
    project.run(), project.run(), projects.put("other", COUNT).run()
    assert (projects.store.prune(keep=0), project.run().result) == (2, False)


def test_a_namesake_does_not_see_the_sessions(local, model):
    local.put("red/shop", MODEL + agent("Ask")).run()
    local.put("blue/shop", ASK).run()
    assert [len(local.store.sessions(project=local.folder / place)) for place in ("red/shop", "blue/shop")] == [1, 0]


def test_a_short_token_stops_the_server(local):
    local.put("shop", ASK)
    assert "short enough to guess" in local.cli("serve", "shop", env={"STUDIOLO_TOKEN": "admin"}, exit=2).stderr
