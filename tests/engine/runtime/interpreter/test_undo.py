"""A step's `undo`."""

import threading

import pytest

import engine
from tests.engine.runtime.interpreter.orders import kinds, refuse, trail, undoable
from tests.engine.runtime.posts import counts, post
from tests.fakes.service import Reply, eventually
from tests.harness import API

FAIL = '{script: RaiseError("out of stock")}'
A, B, C = map(undoable, "abc")
ITEM = post('"/do/{{ item }}"', undo="[" + post('"/undo/{{ item }}"') + "]")
RETRY = "retry: {attempts: 3, delay: 0}"


@pytest.fixture
def paths(service):
    return trail(service)


def project(**operations):
    """A value is the steps, or else all the keys of the operation."""
    lines = (
        f"  {name}: {text if text[:6] == '{steps' else f'{{steps: [{text}]}}'}\n" for name, text in operations.items()
    )
    return "operations:\n" + "".join(lines)


def short(paths):
    return " ".join(path.replace("/do/", "+").replace("/undo/", "-") for path in paths)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("operations", "status", "expected"),
    [
        ({"Main": f"{A}, {B}"}, "success", "+a +b"),
        ({"Main": f"{A}, run: Sub, {C}, {FAIL}", "Sub": B}, "error", "+a +b +c -c -b -a"),
        ({"Main": f"{A}, run: Sub", "Sub": f"{B}, {FAIL}"}, "error", "+a +b -b -a"),
        ({"Main": f"{A}, {{run: Sub, on_error: continue}}, {C}", "Sub": f"{B}, {FAIL}"}, "success", "+a +b -b +c"),
        ({"Main": f"{A}, {{script: 1 / 0, on_error: continue}}"}, "success", "+a"),
        ({"Main": f"{{script: 1 / 0, on_error: continue, undo: [{post('/never')}]}}, {FAIL}"}, "error", ""),
        ({"Main": f"{undoable('a', **{'if': 'false'})}, {FAIL}"}, "error", ""),
        ({"Main": f"{{steps: [{A}, {FAIL}], on_failure: Tell}}", "Tell": B}, "error", "+a -a +b"),
        ({"Main": f"{{steps: [{A}], on_success: Next}}", "Next": f"{B}, {FAIL}"}, "error", "+a +b -b -a"),
        ({"Main": f"{{steps: [{A}, script: 'While(true, 0)'], timeout: 0.5}}"}, "error", "+a -a"),
        ({"Main": f"for_each: {{items: [x, y], steps: [{ITEM}]}}, {FAIL}"}, "error", "+x +y -y -x"),
        ({"Main": f"{A}, script: 'RunOperation(\"<TAG>operation:Sub</TAG>\"); 1'", "Sub": FAIL}, "error", "+a -a"),
        ({"Main": f"run: {{operation: Sub, wait: false}}, {FAIL}", "Sub": A}, "error", "+a -a"),
    ],
)
def test_what_a_failure_undoes(workspace, paths, operations, status, expected):
    run = workspace.run(project(**operations), API + "limits: {loop_passes: 1000000000}\n")
    assert (run.status, short(paths)) == (status, expected)


def test_an_undo_sees_the_globals_and_the_value_from_just_after_its_step(workspace, service):
    service.on("/do", Reply({"id": 1}), Reply({"id": 2}))
    undo = """[{script: '$list[Length($list)] = "undo"'}, http: {connection: Api, method: POST, path: /undo,
        json: ["{{ made.id }}", "{{ list }}"]}]"""
    steps = f"[{post('/do', save='made', undo=undo)}, script: '$list[Length($list)] = $item']"
    run = workspace.run(project(Main=f"set: {{list: []}}, for_each: {{items: [x, y], steps: {steps}}}, {FAIL}"), API)
    assert [hit.json for hit in service.hits["/undo"]] == [[2, ["x", "undo"]], [1, ["undo"]]]
    assert run.globals["list"] == ["x", "y"]


def test_items_with_an_undo_still_run_at_once_and_all_are_undone(workspace, service):
    together = threading.Barrier(3, timeout=30)
    service.handlers["/do"] = lambda hit: Reply({"id": together.wait()})
    step = post("/do", save="made", undo="[" + post('"/undo/{{ made.id }}"') + "]")
    workspace.run(project(Main=f"for_each: {{items: [1, 2, 3], concurrency: 3, steps: [{step}, {FAIL}]}}"), API)
    assert counts(service) == {"/do": 3, "/undo/0": 1, "/undo/1": 1, "/undo/2": 1}


@pytest.mark.parametrize("force", [False, True])
def test_an_undone_run_does_not_go_forwards(workspace, service, paths, force):
    refuse(service, "/ship")
    run = workspace.run(project(Main=f"{A}, {post('/ship')}"), API)
    with pytest.raises(engine.UsageError, match="was undone after its failure"):
        workspace.store.resume(run.id, force=force)
    assert (short(paths), workspace.store.log(run.id)["status"]) == ("+a /ship -a", "error")


def test_a_run_whose_handled_failure_was_undone_can_be_resumed_at_a_later_one(workspace, service, paths):
    refuse(service, "/ship")
    run = workspace.run(project(Main=f"{{run: Sub, on_error: continue}}, {post('/ship')}", Sub=f"{A}, {FAIL}"), API)
    assert (workspace.store.resume(run.id).status, short(paths)) == ("success", "+a -a /ship /ship")


def test_a_failed_undo_stops_no_other_is_named_and_alone_is_tried_again(workspace, service, paths, either_store):
    refuse(service, "/undo/b", 2)
    tell = post("/tell").replace("path:", "body: '{{ jitterbit.operation.previous.error }}', path:")
    main = f"{{steps: [{A}, {undoable('b', name='charge')}, {C}, {FAIL}], on_failure: Tell}}"
    run = workspace.run(project(Main=main, Tell=tell), API)
    assert run.error["message"].startswith('out of stock. The undo of the step "charge" (project.yaml:7:')
    assert workspace.store.resume(run.id).error == run.error
    assert workspace.store.resume(run.id).error["message"] == "out of stock"
    assert short(paths) == "+a +b +c -c -b -a /tell -b -b"
    with pytest.raises(engine.UsageError, match="was undone"):
        workspace.store.resume(run.id)


def test_a_run_with_a_failed_undo_does_not_say_success(workspace, service, paths):
    refuse(service, "/undo/a")
    run = workspace.run(project(Main=f"{{run: Sub, on_error: continue}}, {B}, script: 5", Sub=f"{A}, {FAIL}"), API)
    assert run.status == "error" and run.error["message"].startswith('The undo of the step "http"')
    assert (workspace.store.resume(run.id).result, short(paths)) == (5, "+a -a +b -a")


def test_an_undo_whose_answer_was_lost_asks_before_it_is_sent_again(workspace, service, paths):
    service.on("/undo/a", Reply(drop=True))
    run = workspace.store.resume(workspace.run(project(Main=f"{A}, {FAIL}"), API).id)
    assert kinds(run) == ["in_doubt"]
    assert workspace.store.approve(run.id, already_done=True).error["message"] == "out of stock"
    assert short(paths) == "+a -a"


def test_a_step_with_an_unknown_outcome_is_not_undone_and_the_log_says_so(workspace, service, paths):
    service.on("/do/b", Reply(drop=True))
    run = workspace.run(project(Main=f"{A}, {B}"), API)
    assert (short(paths), run.error["kind"]) == ("+a +b -a", "unknown_outcome")
    assert "It is not known whether this step took effect, so its undo does not run" in workspace.messages()


@pytest.mark.parametrize("idempotent", ["false", "true"])
def test_a_retry_makes_an_undone_write_again_under_a_new_key(workspace, service, paths, idempotent):
    refuse(service, "/ship", 2, 503)
    step = post("/do/a", idempotent=idempotent, undo=f"[{post('/undo/a', idempotent=idempotent)}]")
    run = workspace.run(project(Main=f"{{run: Try, {RETRY}}}", Try=f"{post('/once')}, {step}, {post('/ship')}"), API)
    assert (run.status, short(paths)) == ("success", "/once +a /ship -a +a /ship -a +a /ship")
    if idempotent == "true":
        for path, times in (("/do/a", 3), ("/undo/a", 2)):
            assert len({hit.headers["idempotency-key"] for hit in service.hits[path]}) == times


def test_no_attempt_follows_a_failed_undo(workspace, service, paths):
    refuse(service, "/ship", 1, 503), refuse(service, "/undo/a")
    run = workspace.run(project(Main=f"{{run: Try, {RETRY}}}", Try=f"{A}, {post('/ship')}"), API)
    assert (workspace.store.resume(run.id).status, short(paths)) == ("error", "+a /ship -a -a")


@pytest.mark.parametrize("at_once", [1, 2])
@pytest.mark.parametrize("idempotent", ["false", "true"])
def test_a_write_that_a_retry_comes_to_again_is_undone_once(workspace, service, at_once, idempotent):
    refuse(service, "/do/y", 2, 503)
    item = ITEM.replace("undo:", f"idempotent: {idempotent}, undo:")
    loop = f"{{for_each: {{items: [x, y], concurrency: {at_once}, steps: [{item}]}}, {RETRY}}}"
    workspace.run(project(Main=f"{loop}, {FAIL}"), API)
    assert (counts(service)["/undo/x"], counts(service)["/undo/y"]) == (1, 1)


def test_what_only_an_earlier_attempt_did_is_undone_too(workspace, service, paths):
    service.on("/list", Reply(["x", "y"]), Reply(["y"]))
    refuse(service, "/do/y", 1, 503)
    steps = f"[http: {{connection: Api, path: /list}}, for_each: {{items: '{{{{ Source }}}}', steps: [{ITEM}]}}]"
    workspace.run(project(Main=f"{{case: [steps: {steps}], {RETRY}}}, {FAIL}"), API)
    assert short(paths) == "/list +x +y /list +y -y -x"


@pytest.mark.parametrize("wait", ["approval: Go", "wait: 3d", "wait: {event: go}"])
def test_cancel_undoes_a_waiting_run_and_does_nothing_else(workspace, paths, either_store, wait):
    loop = f"for_each: {{items: [x, y], concurrency: 2, steps: [{ITEM}, {wait}, {post('/never')}]}}"
    text = project(
        Main=f"{{steps: [{A}, {{log: note, undo: [{post('/undo/log')}]}}, {loop}], on_failure: Tell}}", Tell=B
    )
    run = workspace.run(text, API)
    del paths[:]
    cancelled = workspace.store.cancel(run.id)
    assert (cancelled.status, cancelled.error, short(paths)) == ("cancelled", None, "-y -x -log -a")
    with pytest.raises(engine.UsageError, match="was cancelled"):
        workspace.store.resume(run.id)
    undone = [row for row in workspace.operations(run)[0]["steps"] if row.get("role") == "undo"]
    assert [row["status"] for row in undone] == ["success"] * 4
    assert workspace.store.inspect(run.id, undone[0]["id"] + 1)["globals"]["item"] == "y"


@pytest.mark.slow
@pytest.mark.parametrize(("undo", "expected"), [(True, "+a -a"), (False, "+a")])
@pytest.mark.parametrize("busy", ["script: 'While(true, 0)'", "wait: 50", "while: {condition: true, steps: [log: a]}"])
def test_cancel_undoes_a_running_run_in_its_own_process(workspace, service, paths, busy, undo, expected):
    loaded, ended = workspace.load(project(Main=f"{A}, {busy}, {B}"), API + "limits: {loop_passes: 1000000000}\n"), []
    thread = threading.Thread(target=lambda: ended.append(loaded.run()))
    thread.start()
    eventually(lambda: workspace.store.runs() and [len(one["steps"]) > 1 for one in workspace.operations()] == [True])
    workspace.store.cancel("last", undo=undo)
    thread.join()
    assert (ended[0].status, short(paths)) == ("cancelled", expected)


def test_a_script_that_cancels_its_run_undoes_it(workspace, paths):
    run = workspace.run(project(Main=f"{A}, script: CancelOperation($jitterbit.operation.instance_guid), {B}"), API)
    assert (run.status, short(paths)) == ("cancelled", "+a -a")


def test_a_cancel_does_not_cut_an_undo_short(workspace, service, paths):
    hold, ended = threading.Event(), []
    service.on("/undo/b", Reply(hold=hold))
    loaded = workspace.load(project(Main=f"{A}, {{run: Sub, on_error: continue}}, {C}", Sub=f"{A}, {B}, {FAIL}"), API)
    thread = threading.Thread(target=lambda: ended.append(loaded.run()))
    thread.start()
    service.wait_for("/undo/b")
    cancelling = threading.Thread(target=workspace.store.cancel, args=["last"])
    cancelling.start()
    eventually(lambda: workspace.store.log("last").get("cancelling"))
    hold.set()
    thread.join(), cancelling.join()
    assert (ended[0].status, short(paths)) == ("cancelled", "+a +a +b -b -a -a")


def test_a_cancelled_run_waits_for_what_its_undo_needs_and_retries_a_failed_one(workspace, service, paths):
    refuse(service, "/undo/a")
    asking = post("/do/b", undo=f"[approval: Refund, {post('/undo/b')}]")
    run = workspace.store.cancel(workspace.run(project(Main=f"{A}, {asking}, approval: Ship, {C}"), API).id)
    assert [wait["question"] for wait in run.waiting] == ["Refund"] and workspace.store.log(run.id)["cancelling"]
    run = workspace.store.approve(run.id)
    assert run.status == "cancelled" and "The undo of the step" in run.error["message"]
    run = workspace.store.resume(run.id)
    assert (run.status, run.error, short(paths)) == ("cancelled", None, "+a +b -b -a -a")


def test_a_cancel_that_lacks_a_secret_lets_the_run_go_no_further(workspace, service, paths, monkeypatch):
    run = workspace.run(project(Main=f"{A}, approval: Ship, {B}"), API)
    with monkeypatch.context() as without, pytest.raises(engine.UsageError, match="needs the secret") as refused:
        without.delenv("SERVICE_KEY")
        workspace.store.cancel(run.id)
    assert "--no-undo" in refused.value.__notes__[0]
    assert (workspace.store.approve(run.id).status, short(paths)) == ("cancelled", "+a -a")


def test_a_write_in_doubt_is_named_when_its_run_is_cancelled(workspace, service, paths):
    service.on("/do/b", Reply(drop=True))
    text = project(Main=f"{A}, {post('/do/b', on_error='continue')}, {B}")
    run = workspace.store.cancel(workspace.run(text, API).id)
    assert "/do/b was under way when the run was cancelled" in run.error["message"] and short(paths) == "+a +b -a"


def test_an_undo_inside_an_undo_is_an_error(workspace):
    (problem,) = workspace.problems(
        "operations:\n  Main:\n    steps:\n      - {log: a, undo: [{log: b, undo: [log: c]}]}"
    )
    assert problem.startswith("project.yaml:4:") and "an undo is never undone" in problem


def test_the_graph_shows_what_an_undo_calls(workspace):
    graph = workspace.load(project(Main="{log: a, undo: [run: Back]}", Back="log: b")).graph()
    assert [(edge["to"], edge["kind"]) for edge in graph["edges"]] == [("Back", "undo")]


def test_the_log_shows_what_was_undone(workspace, service):
    workspace.run_steps(f"- {undoable('a', name='book')}\n- {FAIL}", API)
    assert "─ undo book  success" in workspace.cli("logs", "last").stdout
