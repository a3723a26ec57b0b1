import json

import pytest

import engine
from engine.api.store import backend_of
from engine.testing import record_test, run_tests
from tests.engine.server.serving import ADMIN, serving
from tests.fakes.desk import Desk
from tests.fakes.providers.replies import says
from tests.fakes.service import eventually

PROJECT = """
    variables:
      crm: test-crm
      size: 5
      token: {env: CRM_TOKEN, secret: true, default: made-up-test-key}
      db: "postgresql://localhost/shop"
    environments:
      staging:
      prod:
        variables:
          CRM: real-crm
          size: {env: SIZE}
          token: made-up-real-key
          db: postgresql://kim:made-up-password@db.example.com/shop
    connections:
      Db: {type: sql, url: "{{ db }}"}
    operations:
      Count: {steps: [state: {add: runs}], result: ["{{ crm }}", "{{ Source }}"]}
      Size: {steps: [script: $size]}
      Ask: {steps: [approval: Go on?, script: '{$crm, Length($token)}']}
      Wait: {concurrency: 1, steps: [wait: {event: go}]}
      Since: {steps: [script: 'IsNull(GetLastOperationRunStartTime("<TAG>operation:Since</TAG>"))']}
"""


@pytest.fixture
def stages(workspace):
    workspace.write(PROJECT)
    return {name: engine.load(workspace.project, workspace.store, environment=name) for name in ("", "prod", "staging")}


def test_state_events_queues_and_earlier_runs_are_apart(stages, workspace, either_store):
    assert [stages[name].run("Count").result for name in ("", "prod", "", "staging", "prod")] == [
        *(["test-crm", 1], ["real-crm", 1], ["test-crm", 2], ["test-crm", 1], ["real-crm", 2])
    ]
    plain, prod = (stages[name].run("Wait") for name in ("", "prod"))
    assert [wait["kind"] for wait in (*plain.waiting, *prod.waiting)] == ["event", "event"]
    assert stages["staging"].emit("go", data=0) == []
    assert [(run.id, run.result) for run in stages["prod"].emit("go", data=1)] == [(prod.id, 1)]
    assert workspace.store.log(plain.id)["status"] == "waiting"
    assert [stages[name].run("Since").result for name in ("", "prod", "prod")] == [True, True, False]
    assert stages[""].run("Count", event="e").status == stages["prod"].run("Count", event="e").status == "success"


def test_a_run_stays_in_its_environment_and_never_reads_the_other_file(stages, workspace, monkeypatch):
    (workspace.project / ".env").write_text("SIZE=1\nCRM_TOKEN=made-up-key-of-27-characters\n")
    prod = engine.load(workspace.project, workspace.store, environment="prod")
    assert "add it to the project's .env.prod" in prod.run("Size").error["message"]
    waiting = prod.run("Ask")
    monkeypatch.setenv("STUDIOLO_ENV", "staging")
    with engine.Store(workspace.store_path) as store:
        assert store.approve(waiting.id, latest=True).result == ["real-crm", len("made-up-real-key")]
    (workspace.project / ".env.prod").write_text("SIZE=7\n")
    assert engine.load(workspace.project, workspace.store, environment="prod").run("Size").result == 7


@pytest.mark.parametrize("name", ["", "prod", "staging"])
def test_no_run_stores_a_credential_of_any_environment(stages, workspace, name):
    assert workspace.store.approve(stages[name].run("Ask").id).status == "success"
    assert b"made-up" not in workspace.stored_bytes()


def test_lists_and_last_cover_all_environments_unless_one_is_named(stages, workspace, either_store):
    ids = {name: project.run("Ask").id for name, project in stages.items()}

    def listed(environment, **filters):
        with engine.Store(workspace.store_url or workspace.store_path, environment=environment) as store:
            return [(run["project"], run["environment"]) for run in store.runs(**filters)], store.describe("last")[
                "run"
            ]

    for filters in ({}, {"project": "project"}, {"project": workspace.project}):
        assert listed(None, **filters) == ([("project", one) for one in ("staging", "prod", None)], ids["staging"])
        assert listed("prod", **filters) == ([("project", "prod")], ids["prod"])
        assert listed("", **filters) == ([("project", None)], ids[""])
    assert [one["environment"] for one in workspace.store.questions()] == [None, "prod", "staging"]
    with pytest.raises(engine.UsageError, match=r"several environments .* add --env"):
        workspace.store.approve("last")
    assert stages["prod"].store.approve("last").id == ids["prod"]


def test_a_server_has_only_its_environments_runs_users_and_schedules(workspace):
    text = PROJECT.replace("Size: {", 'Size: {schedule: {cron: "0 3 1 1 *"}, ') + "      Nap: {steps: [wait: 0.01]}\n"
    workspace.write(text + "    limits: {hold_seconds: 0}\n")
    plain, prod = (engine.load(workspace.project, workspace.store, environment=name) for name in ("", "prod"))
    other, own = plain.run("Nap"), prod.run("Nap")
    tokens = [
        one.store.add_user(name, "viewer", project=workspace.project)["token"]
        for name, one in {"a": plain, "b": prod}.items()
    ]
    with serving(prod) as client:
        eventually(lambda: workspace.store.log(own.id)["status"] == "success")
        assert [run["run"] for run in client.get("/runs", headers=ADMIN).json()["runs"]] == [own.id]
        assert client.get(f"/runs/{other.id}", headers=ADMIN).status_code == 404
        assert client.get("/project", headers={"Authorization": f"Bearer {tokens[1]}"}).json()["environment"] == "prod"
    assert workspace.store.log(other.id)["status"] == "waiting"
    with serving(plain) as client:
        statuses = [client.get("/user", headers={"Authorization": f"Bearer {one}"}).status_code for one in tokens]
        assert statuses == [200, 401]
    rows = backend_of(workspace.store).database.query("SELECT 1 FROM memory WHERE space = 'schedule'")
    assert len(rows) == 2


def test_a_test_from_a_run_passes_in_any_environment(stages, workspace):
    workspace.store.approve(stages["prod"].run("Ask").id)
    stages["prod"].run("Count")
    assert record_test(workspace.project, "last", workspace.store).notes == []
    assert [run_tests(workspace.project, environment=name)[0].passed for name in stages] == [True] * 3


@pytest.mark.parametrize(
    ("environments", "problem"),
    [
        ("{prod: {variables: {crn: a}}}", ':2:35: error: the project has no variable "crn"; did you mean "crm"?'),
        ("{prod: {crm: a}}", ':2:23: error: unknown key "crm"'),
        ("{prod: [a]}", ':2:16: error: the environment "prod" should be'),
        ("{prod: {variables: {crm: a, CRM: b}}}", "is already on line 2"),
        ("{../prod: {}}", ":2:16: error: the name of an environment"),
        ("{example: {}}", "cannot be called"),
        ("[prod]", ':2:15: error: "environments" should be a mapping'),
    ],
)
def test_a_mistake_has_its_line(workspace, environments, problem):
    (found,) = workspace.problems(
        f"variables: {{crm: a}}\nenvironments: {environments}\noperations: {{A: {{steps: []}}}}"
    )
    assert problem in found


def test_the_commands(workspace, service):
    project = workspace.write(PROJECT)
    for command in (["run"], ["check"], ["graph"], ["describe"], ["serve"], ["test"], ["evals"], ["mcp"], ["chat"]):
        said = workspace.cli(*command, project, env={"STUDIOLO_ENV": "prdo"}, exit=2)
        assert (
            'project.yaml:6:1: error: the project has no environment "prdo"; it has: staging, prod'
            in said.stdout + said.stderr
        )
    assert workspace.store.runs() == []
    with Desk(workspace) as desk:
        workspace.write(desk.text("session: kim") + "\nenvironments: {prod: {}}\n")
        for name in ("", "prod", "prod"):
            desk.model.script(says("Hello"))
            assert engine.load(project, workspace.store, environment=name).run().status == "success"
    sessions = workspace.json("sessions")["sessions"]
    assert [(one["environment"], one["exchanges"]) for one in sessions] == [("prod", 2), (None, 1)]
    workspace.cli("sessions", "delete", "kim")
    assert len(workspace.json("sessions", "show", "kim", "--env", "prod")["exchanges"]) == 2
    assert len(json.loads(workspace.cli("logs", "--env", "prod", "--json").stdout)["runs"]) == 2
    assert workspace.cli("logs").stdout.count("(prod)") == 2


@pytest.mark.cluster
def test_each_environment_has_its_own_workers(pool):
    pool.write(PROJECT)
    for name, key in (("", "made-up-key"), ("prod", "made-up-longer-key")):
        pool.worker("--env", name, env={"CRM_TOKEN": key})
    for name, result in (("prod", ["real-crm", 18]), ("", ["test-crm", 11])):
        waiting = engine.load(pool.project, pool.store, environment=name).run("Ask")
        assert pool.store.approve(waiting.id).result == result


def test_a_run_that_waits_shows_the_command_that_sends_its_event(workspace):
    project = workspace.write("""
        environments: {prod: {}}
        operations:
          Main: {steps: [approval: Go?, wait: {event: paid, key: A 1}]}
    """)
    workspace.cli("run", project, "--env", "prod", exit=3)
    shown = workspace.cli("approve", "last", exit=3).stderr
    assert "studiolo emit PROJECT paid --key 'A 1' --env prod\n" in shown
    assert "success" in workspace.cli("emit", project, "paid", "--key", "A 1", "--env", "prod").stdout
