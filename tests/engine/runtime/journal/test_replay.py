"""A replay goes the way that the run went, or it stops and changes nothing."""

import threading

import pytest

import engine
from engine.store.sqlite.database import SqliteDatabase
from tests.engine.runtime.posts import counts, post
from tests.fakes.service import Reply
from tests.harness import API


def rewrite(workspace, *steps):
    workspace.write(f"operations: {{Main: {{steps: [{', '.join(steps)}]}}}}", API)


@pytest.mark.parametrize(("step", "words"), [("log: nothing", "now ends"), ("script: 1 / 0", "now fails .*zero")])
def test_a_replay_cannot_end_before_its_journal(workspace, service, step, words):
    workspace.run_steps(f"- {post('/charge')}\n- approval: Go", API)
    rewrite(workspace, step)
    with pytest.raises(engine.UsageError, match=words):
        workspace.store.resume("last", latest=True)
    assert (workspace.store.approve("last").status, counts(service)) == ("success", {"/charge": 1})


def test_an_answer_is_taken_back_if_the_run_cannot_be_replayed(workspace, service):
    workspace.run_steps(f"- {post('/charge')}\n- approval: Go", API)
    rewrite(workspace, post("/other"))
    with pytest.raises(engine.UsageError, match="cannot be replayed"):
        workspace.store.approve("last", latest=True)
    assert [question["id"] for question in workspace.store.questions()] == ["q1"]


def test_a_branch_that_has_ended_gets_no_further_effect(workspace, service):
    each = "for_each: {{items: [1, 2], concurrency: 2, steps: [{}]}}"
    workspace.run_steps(f"- {each.format(post('/a'))}\n- approval: Go", API)
    rewrite(workspace, each.format(f"{post('/a')}, {post('/b')}"), "approval: Go")
    with pytest.raises(engine.UsageError, match="end of the branch"):
        workspace.store.resume("last", latest=True)
    assert counts(service) == {"/a": 2}


@pytest.mark.slow
def test_a_branch_that_started_late_does_not_time_out_on_replay(workspace, service):
    # No item starts once another waits, so the last two meet before they ask.
    both = threading.Barrier(2, timeout=60)
    service.handlers["/meet"] = lambda hit: Reply({"arrival": both.wait()})
    project = """
        operations:
          Main:
            steps:
              - for_each:
                  items: [1, 2, 3, 4]
                  concurrency: 2
                  steps: [{script: Sleep(1.2), if: $item < 3}, {run: Late, if: $item > 2}]
          Late: {timeout: 1, steps: [script: Now(), http: {connection: Api, path: /meet}, approval: Go, log: done]}
    """
    run = workspace.run(project, API)
    first, second = (question["id"] for question in run.waiting)
    workspace.store.approve(run.id, first)
    assert workspace.store.approve(run.id, second).status == "success"


def test_messages_of_branches_are_in_item_order(workspace):
    run = workspace.run_steps("""
        - for_each:
            items: [0.2, 0]
            concurrency: 2
            steps: [script: Sleep($item), log: "{{ item }}", script: $jitterbit.operation.info]
          save: own
        - script: $jitterbit.operation.info
    """)
    assert (run.globals["own"], run.result) == (["0.2", "0"], "0.2\n0")


@pytest.mark.parametrize(
    "main",
    [
        "{steps: [{script: 'Eval(Sleep(600), 0)', timeout: 0.05}]}",
        "{timeout: 0.05, steps: [{script: Sleep(600), on_error: continue}]}",
    ],
)
def test_catching_the_last_effect_does_not_hide_a_timeout(workspace, main):
    assert "timed out after 0.05 s" in workspace.run(f"operations: {{Main: {main}}}").error["message"]


def test_a_cycle_of_failures_names_its_limit(workspace):
    run = workspace.run("limits: {chain_length: 3}\noperations: {Main: {steps: [script: 1 / 0], on_failure: Main}}")
    assert "limits.chain_length" in run.error["message"]
    assert "zero" in run.error["message"]


VARIABLES = "variables: {region: {env: REGION, default: eu}, team: {env: TEAM}}\n"


def test_the_environment_of_whoever_approves_changes_no_variable(workspace, monkeypatch):
    workspace.run_steps("- approval: Go\n- script: $region + Eval($team, '?')", VARIABLES)
    monkeypatch.setenv("REGION", "us")
    monkeypatch.setenv("TEAM", "red")
    assert workspace.store.approve("last").result == "eu?"


def test_a_failed_run_takes_a_missing_variable_and_keeps_it(workspace, monkeypatch):
    workspace.run_steps("- log: '{{ team }}'\n- approval: Go\n- script: $region + $team", VARIABLES)
    monkeypatch.setenv("REGION", "us")
    monkeypatch.setenv("TEAM", "red")
    assert workspace.store.resume("last").status == "waiting"
    monkeypatch.setenv("TEAM", "blue")
    assert workspace.store.approve("last").result == "eured"


def test_latest_takes_a_corrected_default(workspace):
    text = "variables: {{size: {{env: BATCH_SIZE, default: {}}}}}\noperations: {{Main: {{steps: [script: 8 / $size]}}}}"
    workspace.run(text.format(0))
    workspace.write(text.format(2))
    assert workspace.store.resume("last", latest=True).result == 4


SENDS_KEY = "- http: {connection: Api, path: /a, query: {key: '{{ apiKey }}'}}\n"


def test_a_secret_that_was_given_is_not_replaced_by_the_environments(workspace, service):
    workspace.run_steps(f"- approval: Go\n{SENDS_KEY}", API, apiKey="customer-seven")
    with pytest.raises(engine.UsageError, match=r'"apiKey"; give it with --set'):
        workspace.store.approve("last")
    workspace.store.approve("last", secrets={"apiKey": "customer-seven"})
    assert service.hits["/a"][0].target == "/a?key=customer-seven"


def test_an_empty_variable_does_not_pass_for_a_secret(workspace, service, monkeypatch):
    workspace.run_steps("- approval: Go", API)
    monkeypatch.setenv("SERVICE_KEY", "")
    with pytest.raises(engine.UsageError, match="SERVICE_KEY"):
        workspace.store.approve("last")


def test_a_rotated_secret_may_need_other_escaping(workspace, service, monkeypatch):
    steps = SENDS_KEY.replace("query: {", "query: {filler: " + "x" * 500 + ", ")
    workspace.run_steps(f"- for_each:\n    items: [1, 2]\n    steps:\n      {steps}      - approval: Go", API)
    monkeypatch.setenv("SERVICE_KEY", "plainkey12345")
    workspace.store.approve("last")
    requests = [
        one["request"] for step in workspace.operations(full=True)[0]["steps"] for one in step.get("effects", ())
    ]
    assert [one["url"][-8:] for one in requests if "url" in one] == ["&key=***", "&key=***"]


def test_state_with_a_secret_that_is_gone_fails_the_step(workspace, service, monkeypatch):
    workspace.run_steps("- state: {set: kept, value: '{{ apiKey }}'}", API)
    monkeypatch.delenv("SERVICE_KEY")
    assert 'the secret "apiKey"' in workspace.run_steps("- state: {get: kept}", API).error["message"]


def test_a_secret_that_another_program_cut_short_is_masked(workspace, service, monkeypatch):
    secret = "made_up_" + "Zq81xT" * 20
    monkeypatch.setenv("SERVICE_KEY", secret)
    service.on("/a", Reply(f"bad key {secret[:60]}...", 401))
    run = workspace.run_steps(
        "- {javascript: 'eval($apiKey)', on_error: [log: '{{ error.message }}']}\n" + SENDS_KEY, API
    )
    assert run.error["message"].endswith("bad key ***...")
    assert "Zq81xT" not in workspace.messages()[0]


@pytest.mark.slow
def test_a_change_whose_commit_failed_is_never_recorded_as_made(workspace, service, monkeypatch):
    """Another branch commits after the disk has room again."""
    real, failed = SqliteDatabase.transaction, []

    class Full:
        def __init__(self, transaction):
            self._transaction = transaction

        def __enter__(self):
            self._statements = self._transaction.__enter__()
            return self._statements

        def __exit__(self, *exception):
            if not failed and list(self._statements.execute("SELECT 1 FROM memory")):
                failed.append(engine.StoreError("the disk is full"))
                self._transaction.__exit__(engine.StoreError, failed[0], None)
                raise failed[0]
            return self._transaction.__exit__(*exception)

    monkeypatch.setattr(SqliteDatabase, "transaction", lambda *args, **options: Full(real(*args, **options)))
    service.on("/first", Reply(delay=0.1))
    service.on("/slow", Reply(delay=0.5))
    steps = """
        - for_each:
            items: [first, slow]
            concurrency: 2
            steps:
              - http: {connection: Api, path: "/{{ item }}"}
              - {state: {set: kept, value: 7}, if: $item == "first"}
        - state: {get: kept}
    """
    with pytest.raises(engine.StoreError, match="disk is full"):
        workspace.run_steps(steps, API)
    assert workspace.store.resume("last").result == 7
