import shutil

import pytest

import engine
from engine.testing import record_test, run_tests
from tests.engine.runtime.posts import counts, kill_during
from tests.engine.server.serving import serving
from tests.fakes.desk import Desk
from tests.fakes.providers.replies import asks, call, says
from tests.fakes.service import Reply
from tests.harness import API, SECRET

BILLING = """
    variables:
      url: "http://127.0.0.1:1"
      key: {secret: true}
      own: {env: BILLING_KEY, secret: true, default: made-up-default}
      fee: {env: FEE, default: 1}
    globals: {mine: billing, calls: 0}
    connections:
      Api:
        type: http
        base_url: "{{ url }}/billing"
        headers: {X-Api-Key: made-up-literal-9, Authorization: "Bearer {{ key }}"}
    scripts: {Name: {file: name.jb}}
    operations:
      Charge:
        api: {path: /charge, auth: none}
        inputs: {amount: {type: integer}}
        steps:
          - script: $calls++; $mine = "changed"
          - http: {connection: Api, method: POST, path: /charge, json: "{{ amount + fee }}"}
            undo: [http: {connection: Api, method: POST, path: /refund, json: "{{ amount }}"}]
        on_success: Main
      Ask: {steps: [approval: Go on?, http: {connection: Api, path: "/{{ fee }}", headers: {X-Token: "{{ own }}"}}]}
      Count: {steps: [state: {add: n}]}
      Paid: {steps: [wait: {event: paid}]}
      Later: {steps: [run: {operation: Count, detach: true}]}
"""
FILES = {
    "../billing/project.yaml": BILLING,
    "../billing/operations/main.yaml": "Main: {steps: [file: {read: note.txt}, script: {name: Name}]}",
    "../billing/name.jb": '{$jitterbit.operation.name, Source, $calls, IsNull(Get("sec" + "ond"))}',
    "../billing/note.txt": "its own",
    "../billing/.env": "FEE=100\n",
    "note.txt": "the shop's",
}
INCLUDE = """\
name: shop
globals: {mine: shop, second: 2}
include:
  billing: {path: ../billing, variables: {url: "{{ service }}", key: "{{ apiKey }}"}}
  other: {path: ../billing/project.yaml, variables: {key: made-up-given-7}}
"""
CHARGED = ["Main", "its own", 1, True]


@pytest.fixture
def shop(workspace, service):
    workspace.project.mkdir()

    def load(*steps, more=""):
        text = f"operations:\n  Main:\n    steps: [{', '.join(steps)}]\n{more}"
        return workspace.load(text, API + INCLUDE, FILES)

    return load


CHARGE = "run: {operation: billing.Charge, with: {amount: 5}}"


def test_a_call_passes_inputs_and_a_result_and_nothing_else(shop, service, workspace, either_store):
    run = shop(
        CHARGE, "{set: {amount: 7}}", 'script: RunOperation("<TAG>operation:billing.Charge</TAG>")', CHARGE
    ).run()
    assert (run.result, run.globals["mine"], "calls" in run.globals, "billing.fee" in run.globals) == (
        CHARGED,
        "shop",
        False,
        False,
    )
    assert [hit.json for hit in service.hits["/billing/charge"]] == [6, 8, 6]
    assert service.hits["/billing/charge"][0].headers["authorization"] == f"Bearer {SECRET}"
    assert [name for name, _ in workspace.statuses()][:3] == ["Main", "billing.Charge", "billing.Main"]
    assert b"made-up" not in workspace.stored_bytes()


def test_it_is_an_action_a_run_of_its_own_and_one_step(shop, service, workspace):
    project = shop("{set: {amount: 2}}", more="    on_success: billing.Charge")
    assert project.run().result == project.run("billing.Charge", {"amount": 1, "billing.fee": 9}).result == CHARGED
    assert project.run("billing.Charge", {"amount": 3}, step="http#1").status == "success"
    assert [hit.json for hit in service.hits["/billing/charge"]] == [3, 10, 4]
    with serving(project) as client:
        assert client.post("/api/charge", json={"amount": 1}).status_code == 404
    edges = {(edge["from"], edge["to"]) for edge in project.graph()["edges"]}
    assert edges >= {("Main", "billing.Charge"), ("billing.Charge", "billing.Main")}
    assert project.describe("billing.Charge")["operations"][0]["file"] == "../billing/project.yaml"
    assert [one for one in engine.check(workspace.project) if "billing" in str(one)] == []


def test_it_is_a_tool(workspace, service):
    with Desk(workspace) as desk:
        workspace.project.mkdir(exist_ok=True)
        tool = (
            "operations: {Double: {approval: {editable: [n]}, inputs: {n: {type: integer}}, steps: [script: $n * 2]}}"
        )
        project = workspace.load(
            desk.text(tools="[math.Double]") + "\ninclude: {math: ../math}", files={"../math/project.yaml": tool}
        )
        desk.model.script(asks(call("math_double", {"n": 2})), says("Done"))
        run = workspace.store.approve(project.run().id, inputs={"n": 21})
        assert run.status == "success" and "42" in str(desk.model.requests[-1])


def test_state_and_events_are_each_includes_own(shop, workspace):
    project = shop(
        "state: {add: n}", "run: billing.Count", "run: billing.Later", "run: other.Count", "run: billing.Paid"
    )
    waiting = project.run()
    assert [run.result for run in workspace.store.resume_due()] == [2]
    assert [project.run(f"{name}.Count").result for name in ("billing", "other")] == [3, 2]
    assert project.emit("paid") == project.emit("other.paid") == []
    assert [(run.id, run.result) for run in project.emit("billing.paid", data=4)] == [(waiting.id, 4)]


def test_branches_that_share_its_state_run_in_turn(workspace):
    inner = "operations: {Add: {steps: [state: {get: n, default: 0}, state: {set: n, value: '{{ Source + 1 }}'}]}}"
    workspace.project.mkdir()
    loop = "for_each: {items: [1, 2, 3, 4], concurrency: 4, steps: [run: a.Add]}"
    text = f"include: {{a: ../a}}\noperations: {{Main: {{steps: [{loop}]}}}}"
    assert workspace.run(text, files={"../a/project.yaml": inner}).result == [1, 2, 3, 4]


def test_a_run_keeps_its_files_and_values_and_takes_new_ones_when_told(shop, service, workspace, monkeypatch):
    monkeypatch.setenv("BILLING_KEY", "made-up-from-outside")
    (workspace.project / ".env").write_text("FEE=2\n")
    waiting = shop(CHARGE, "run: billing.Ask").run()
    (workspace.project / ".env").write_text("FEE=3\n")
    billing = workspace.folder / "billing/project.yaml"
    billing.write_text(billing.read_text().replace("}}/billing", "}}/v2"))
    service.on("/billing/2", Reply("no", 400))
    assert workspace.store.approve(waiting.id).error["file"] == "../billing/project.yaml"
    assert counts(service) == {"/billing/charge": 1, "/billing/2": 1, "/billing/refund": 1}
    assert service.hits["/billing/2"][0].headers["x-token"] == "made-up-from-outside"
    second = shop("run: billing.Ask").run()
    service.on("/billing/3", Reply("no", 400))
    workspace.store.approve(second.id)
    assert workspace.store.resume(second.id, values={"billing.fee": 4}).status == "success"
    assert service.hits["/billing/4"] and b"made-up" not in workspace.stored_bytes()


def test_it_survives_a_kill_and_becomes_a_test_and_can_be_inspected(shop, service, workspace):
    shop(CHARGE, "http: {connection: Api, path: /read}")
    kill_during(workspace, service, "/read")
    assert (workspace.json("resume", "last")["status"], counts(service)) == (
        "success",
        {"/billing/charge": 1, "/read": 2},
    )
    row = workspace.operations()[1]["steps"][1]["id"]
    seen = workspace.store.inspect("last", row)["globals"]
    assert (seen["mine"], seen["amount"], seen["key"], "second" in seen) == ("changed", 5, "***", False)
    assert workspace.store.inspect("last", row, script='RunScript("<TAG>script:Name</TAG>")[2]')["result"] == 1
    assert record_test(workspace.project, "last", workspace.store).notes == []
    assert [verdict.failures for verdict in run_tests(workspace.project)] == [[]]
    assert workspace.store.fork("last", row, values={"billing.fee": 2}, force=True).status == "success"
    assert [hit.json for hit in service.hits["/billing/charge"]] == [6, 7]


def test_includes_nest_and_follow_the_environment(workspace):
    workspace.project.mkdir()
    tax = """
        variables: {rate: 1, land: de}
        environments: {prod: {variables: {rate: 19}}}
        operations: {Rate: {steps: [script: '{$rate, $land}']}}
    """
    middle = """
        variables: {where: at}
        include: {tax: {path: tax, variables: {land: "{{ where | upper }}"}}}
        operations: {Sum: {steps: [run: tax.Rate]}}
    """
    text = """
        environments: {prod: {}, staging: {}}
        include: {billing: {path: ../billing, variables: {where: ch}}}
        operations: {Main: {steps: [run: billing.Sum]}}
    """
    files = {"../billing/project.yaml": middle, "../billing/tax/project.yaml": tax}
    assert workspace.load(text, files=files).run("billing.tax.Rate", {"billing.tax.rate": 2}).result == [2, "CH"]
    assert engine.load(workspace.project, workspace.store, environment="prod").run().result == [19, "CH"]
    (problem,) = engine.check(workspace.project, environment="staging")
    assert str(problem).startswith('../billing/project.yaml:2:11: error: "tax" has no environment "staging"')


def test_its_files_are_guarded_like_the_projects_own(shop):
    project = shop("file: {write: ../billing/name.jb, content: x}", more="folders: [..]")
    assert "a part of the project itself" in project.run().error["message"]


@pytest.mark.parametrize(
    ("include", "step", "problem"),
    [
        ("{a: ../biling}", "run: a.Ask", ':1:14: error: "../biling" cannot be included: the folder'),
        (
            "{a: ../loop}",
            "log: a",
            '../loop/project.yaml:1:17: error: "../project" cannot be included: that makes a cycle',
        ),
        ("{a: .}", "log: a", "makes a cycle (project.yaml includes project.yaml)"),
        ("{a: ../broken}", "run: a.Ask", "../broken/project.yaml:2:1: error: invalid YAML"),
        ("{a.b: ../billing}", "log: a", ":1:11: error: the name of an include is one word"),
        ("{a: {path: ../billing, variables: {ulr: x}}}", "log: a", 'has no variable "ulr"; did you mean "url"?'),
        (
            "{a: {path: ../billing, variables: {url: '{{ n }}'}}}",
            "set: {n: 1}",
            'takes only variables, and "n" is none',
        ),
        ("{a: ../billing}", "run: Ask", 'unknown operation "Ask"; did you mean "a.Ask"?'),
        ("{a: ../billing}", "http: {connection: a.Api, path: /}", 'unknown connection "a.Api"'),
        ("{a: ../billing}", "log: '{{ a.fee }}'", "is read but set nowhere"),
        ("{a: ../billing}", "run: {operation: a.Charge, with: {amount: 1, sum: 1}}", 'has no input "sum"'),
        (
            "{a: ../billing}",
            "log: a]}, a.Ask: {steps: [log: b",
            ':2:39: error: the include "a" has the operation "Ask" too',
        ),
    ],
)
def test_a_mistake_has_its_file_and_line(workspace, include, step, problem):
    workspace.project.mkdir()
    files = FILES | {
        "../loop/project.yaml": "include: {back: ../project}\noperations: {A: {steps: []}}",
        "../broken/project.yaml": "a: 1\n]",
    }
    (found,) = workspace.problems(f"include: {include}\noperations: {{Main: {{steps: [{step}]}}}}", files=files)
    assert problem in found
    with pytest.raises(engine.ProjectError):
        engine.load(workspace.project)


@pytest.mark.cluster
def test_a_worker_needs_neither_folder(pool, service):
    pool.project.mkdir()
    inner = "variables: {n: 1}\noperations: {Ask: {steps: [approval: Go on?, script: $n]}}"
    text = "include: {a: {path: ../a, variables: {n: 2}}}\noperations: {Main: {steps: [run: a.Ask]}}"
    project = pool.load(text, files={"../a/project.yaml": inner})
    shutil.rmtree(pool.folder / "a")
    shutil.rmtree(pool.project)
    pool.worker()
    assert pool.store.approve(project.run().id).result == 2
