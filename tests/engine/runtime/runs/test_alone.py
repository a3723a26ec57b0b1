"""One step runs alone, as a run like any other."""

import pytest

import engine
from tests.fakes.service import Reply
from tests.harness import API

SHOP = """
    operations:
      Sync:
        inputs: {order: {type: string}, size: {type: integer, default: 2}}
        steps:
          - {http: {connection: Api, path: /customer}, save: customer}
          - {name: Word, script: '"Dear " + $customer.name + $size'}
          - {name: Shape, transform: {mapping: {total: Source.price * 2}}}
          - for_each:
              items: [1]
              steps: [{name: Send, http: {connection: Api, method: POST, path: "/send/{{ item }}"}}]
          - {name: Never, if: "false", log: "no"}
          - http: {connection: Api, path: /other}
        result: whole
        on_success: After
      After:
        steps: [http: {connection: Api, path: /after}]
      Guarded:
        approval: true
        steps: [{name: Pay, http: {connection: Api, method: POST, path: /pay}}, log: paid]
      Since:
        steps: [script: 'IsNull(GetLastOperationRunStartTime("<TAG>operation:Sync</TAG>"))']
"""


@pytest.fixture
def project(workspace, service):
    return workspace.load(SHOP, API)


def test_only_the_step_runs_on_any_global_and_source(project, service, workspace):
    assert project.run("Sync", {"customer": {"name": "Ada"}}, step="Word").result == "Dear Ada2"
    assert project.run("Sync", {"Source": {"price": 4}}, step="Shape").result == {"total": 8}
    project.run("Sync", {"item": 7}, step="Send")
    assert [path for path, hits in service.hits.items() if hits] == ["/send/7"]
    (operation,) = workspace.operations()
    assert (operation["only_step"], [step["name"] for step in operation["steps"]]) == ("Send", ["Send"])


def test_it_is_no_start_of_its_operation(project):
    project.run("Sync", step="Never")
    assert project.run("Since").result is True
    project.run("Sync", {"order": "A-1"})
    project.run("Sync", step="Never")
    assert project.run("Since").result is False


def test_it_waits_for_the_approval_and_is_resumed_inspected_and_recorded(workspace, service, either_store):
    project = workspace.load(SHOP, API)
    service.on("/pay", Reply("no", 400), Reply({"paid": True}))
    assert project.run("Guarded", {"note": 1}, step="Pay").status == "waiting"
    assert workspace.store.approve("last").status == "error"
    assert workspace.store.inspect("last")["globals"]["note"] == 1
    assert workspace.store.resume("last").result == {"paid": True}
    assert "paid" not in workspace.messages()
    path, notes = engine.record_test(workspace.project, "last", workspace.store)
    assert (notes, "step: Pay" in path.read_text()) == ([], True)
    assert project.rerun("last").status == "waiting"
    assert workspace.operations()[0]["only_step"] == "Pay"


@pytest.mark.parametrize(
    ("step", "values", "message"),
    [
        ("word", {}, 'has no step "word"; did you mean "Word"?'),
        ("http", {}, r'several steps "http"; choose one of "http#1" \(line 10\), "http#2" \(line 17\)'),
        ("Word", {"size": "x"}, "size: "),
    ],
)
def test_wrong_names_and_values_are_refused(project, step, values, message):
    with pytest.raises(engine.UsageError, match=message):
        project.run("Sync", values, step=step)


def test_the_command_reads_json_and_says_what_is_missing_or_skipped(project, workspace):
    done = workspace.cli("run", "project", "Sync", "--step", "Word", "--set", 'customer={"name": "Bo"}')
    assert (done.stdout, done.stderr) == ("Dear Bo2\n", "")
    assert "no value is given for $customer" in workspace.cli("run", "project", "Sync", "--step", "Word").stderr
    assert '"Never" was skipped' in workspace.cli("run", "project", "Sync", "--step", "Never").stderr
    assert "only_step: Never" in workspace.cli("logs", "last").stdout
