"""A fork keeps what came before its row, takes new values from there on, and repeats no write unasked."""

import shutil
import threading

import pytest

import engine
from engine.store.tables import forks
from tests.engine.runtime.forks import get, row, rows, sent
from tests.engine.runtime.posts import kill_during, post
from tests.fakes.service import Reply
from tests.harness import API, SECRET

WORDS = API + "globals: {word: first, count: 0}\n"
LINE = f"""
    - {post("/a", name="First", idempotent="true")}
    - set: {{word: old}}
    - {get("/read/{{ word }}", "Read")}
    - {post("/b", name="Last", idempotent="true")}
"""


@pytest.fixture
def fork(workspace, service):
    """Forks at the row with this name, and forgets what the service got before."""

    def fork(run, name, index=0, *, latest=False, force=False, **values):
        service.hits.clear()
        return workspace.store.fork(run.id, row(workspace, run, name, index), values, latest=latest, force=force)

    return fork


def edit(workspace, old, new):
    file = workspace.project / "project.yaml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_fork_is_a_new_run_that_outlives_its_unchanged_parent(workspace, service, either_store):
    run = workspace.load("operations:\n  Main:\n    steps:" + LINE + "    - approval: Sure?", WORDS).run(event="e-1")
    store, at, key = workspace.store, row(workspace, run, "Read"), service.hits["/b"][0].headers["idempotency-key"]
    store.cancel(run.id)
    before = store.log(run.id, full=True)
    service.hits.clear()
    forked = store.fork(run.id, at, {"WORD": "new"}, force=True)
    assert service.hits["/b"][0].headers["idempotency-key"] != key
    assert (forked.status, sent(service), store.log(run.id, full=True)) == ("waiting", ["/b", "/read/new"], before)
    assert store.prune(keep=0) == 1
    assert (store.approve(forked.id).globals["word"], sent(service)) == ("new", [])
    log = store.log(forked.id, full=True)
    (main,) = log["operations"]
    assert (log["event"], main["forked_from"]) == (None, {"run": run.id, "row": at})
    assert main["messages"][0] == f'Forked from the run {run.id} at row {at} ("Read"), with word = "new"'
    assert [step["name"] for step in main["steps"]] == ["First", "set", "Read", "Last", "approval"]
    assert main["steps"][0] == before["operations"][0]["steps"][0]


def test_later_writes_of_every_sort_are_listed_and_no_run_is_made(workspace, service, fork, either_store):
    service.on("/refused", Reply("no", 422))
    service.on("/lost", Reply(drop=True))
    steps = f"""
        - {post("/kept")}
        - {get("/read", "Read")}
        - {post("/same", name="Idempotent", idempotent="true")}
        - {{state: {{set: total, value: 1}}, name: State}}
        - {post("/refused", on_error="continue")}
        - {{http: {{connection: Api, method: POST, path: /lost, body: "{{{{ apiKey }}}}"}}, name: Lost}}
    """
    run = workspace.run_steps(steps, API)
    with pytest.raises(engine.WouldRepeat, match="has made these 3 writes at or after row") as refusal:
        fork(run, "Read")
    assert refusal.value.writes == [
        {"row": row(workspace, run, "Idempotent"), "step": "Idempotent", "about": f"http: POST {service.url}/same"},
        {"row": row(workspace, run, "State"), "step": "State", "about": "memory: set state total"},
        {"row": row(workspace, run, "Lost"), "step": "Lost", "about": f"http: POST {service.url}/lost *** (in doubt)"},
    ]
    assert (len(workspace.store.runs()), sent(service)) == (1, [])


def test_a_write_that_a_resume_has_set_aside_is_listed(workspace, service, fork):
    service.on("/read", Reply("no", 404))
    handler = f"[{post('/undo', name='Undo')}, script: RaiseError(GetLastError())]"
    run = workspace.run_steps(f"- {get('/read', on_error=handler)}", API)
    assert workspace.store.resume(run.id, force=True).status == "success"
    with pytest.raises(engine.WouldRepeat, match="/undo"):
        fork(run, "Get")
    with pytest.raises(engine.UsageError, match=r'no longer comes to row .* \("Undo"\): a resume has gone back'):
        fork(run, "Undo", force=True)


def test_the_kept_part_has_the_old_id_and_draws_and_the_rest_has_new_ones(workspace, service, fork):
    draw = 'script: $seen = $seen + $jitterbit.operation.instance_guid + " " + Guid() + " "'
    steps = f"- set: {{seen: ''}}\n- {draw}\n- {get('/{{ seen }}')}\n- {{name: Again, {draw}}}\n- approval: Sure?"
    run = workspace.run_steps(steps, API)
    child = fork(run, "Again")
    grandchild = fork(child, "approval")
    old, new, newest = (one.globals["seen"].split() for one in (run, child, grandchild))
    assert (new[:3], sent(service)) == ([*old[:2], child.id], [])
    assert new[3] != old[3]
    assert newest == new == workspace.store.approve(child.id).globals["seen"].split()
    assert fork(child, "Get").globals["seen"].split()[:2] == old[:2]


def test_a_fork_that_cancels_itself_by_its_old_id_leaves_the_parent(workspace, fork):
    steps = "- script: $me = $jitterbit.operation.instance_guid\n- approval: Sure?\n- script: CancelOperation($me)"
    run = workspace.run_steps(steps)
    assert workspace.store.approve(fork(run, "approval").id).status == "cancelled"
    assert workspace.store.describe(run.id)["status"] == "waiting"


@pytest.mark.parametrize("concurrency", [1, 2, 4])
def test_in_a_loop_the_earlier_items_are_kept_and_all_that_follows_has_the_value(
    workspace, service, fork, concurrency, either_store
):
    body = "x" * 500
    steps = f"""
        - for_each:
            items: [1, 2, 3, 4]
            concurrency: {concurrency}
            steps:
              - http: {{connection: Api, method: POST, path: "/w/{{{{ item }}}}/{{{{ word }}}}", body: {body}}}
              - {get("/r/{{ item }}/{{ word }}")}
        - approval: Sure?
        - {get("/end/{{ word }}", "End")}
    """
    # The first item is late, so that at once its request is stored as a delta from that of an item which is dropped.
    run = workspace.run_steps(
        steps.replace("steps:\n", "steps:\n              - script: If($item == 1, Sleep(0.05))\n"), WORDS
    )
    with pytest.raises(engine.WouldRepeat) as refusal:
        fork(run, "Get", 1)
    assert sorted(write["row"] for write in refusal.value.writes) == sorted(rows(workspace, run, "http")[2:])
    forked = fork(run, "Get", 1, word="new", force=True)
    assert workspace.store.approve(forked.id).status == "success"
    assert sent(service) == ["/end/new", "/r/2/new", "/r/3/new", "/r/4/new", "/w/3/new", "/w/4/new"]
    writes = [step for step in workspace.operations(forked, full=True)[0]["steps"] if step["name"] == "http"]
    assert [step["effects"][0]["request"]["body"] for step in writes] == [body] * 4


@pytest.mark.parametrize("concurrency", [1, 3])
def test_what_a_branch_makes_of_the_value_is_not_overwritten(workspace, fork, concurrency):
    add = "{script: $count += 1, name: Add, if: $item == 3}"
    run = workspace.run_steps(f"- for_each: {{items: [1, 2, 3], concurrency: {concurrency}, steps: [{add}]}}", WORDS)
    assert fork(run, "Add", count=10).globals["count"] == 11


def test_the_value_outlasts_the_input_of_a_called_operation(workspace, service, fork):
    project = f"""
        operations:
          Main:
            inputs: {{order: {{type: integer}}}}
            steps: [run: {{operation: Inner, with: {{order: "{{{{ order }}}}"}}}}, {get("/outer/{{ order }}")}]
          Inner:
            inputs: {{order: {{type: integer}}}}
            steps: [{get("/inner/{{ order }}", "Deep")}]
    """
    run = workspace.run(project, API, order=1)
    for name in ("Deep", "Inner", "Main"):
        assert (fork(run, name, order=2).status, sent(service)) == ("success", ["/inner/2", "/outer/2"])
    with pytest.raises(engine.InputError, match=r"order: .*integer"):
        fork(run, "Deep", order="two")


def test_the_value_reaches_the_caller_of_an_operation_that_is_not_waited_for(workspace, service, fork):
    project = f"""
        operations:
          Main: {{steps: [run: {{operation: Other, wait: false}}, {get("/main/{{ word }}")}]}}
          Other: {{steps: [{get("/one")}, {get("/two/{{ word }}", "Two")}]}}
    """
    fork(workspace.run(project, WORDS), "Two", word="new")
    assert sent(service) == ["/main/new", "/two/new"]


def test_the_condition_of_the_row_and_a_connection_see_the_value(workspace, service, fork):
    run = workspace.run_steps(f"- {get('/a', 'A')}\n- {{if: $count == 0, {get('/b')[1:]}\n- {get('/c', 'C')}", WORDS)
    fork(run, "Get", count=1, service=f"{service.url}/v2")
    assert sent(service) == ["/v2/c"]


@pytest.mark.parametrize("attempt", [1, 2, 3])
def test_a_fork_at_an_attempt_keeps_the_earlier_ones(workspace, service, fork, attempt):
    service.on("/first", Reply("busy", 503), Reply("busy", 503), Reply("busy", 503))
    run = workspace.run_steps(f"- {get('/{{ word }}', retry='{attempts: 3, delay: 0}')}\n- approval: Sure?", WORDS)
    forked = fork(run, f"attempt {attempt} of 3", word="new")
    assert (workspace.store.approve(forked.id).status, sent(service)) == ("success", ["/new"])
    effects = workspace.operations(forked, full=True)[0]["steps"][0]["effects"]
    assert [one["state"] for one in effects] == ["failed"] * (attempt - 1) + ["finished"]


def test_a_retry_that_undoes_its_loop_keeps_the_value(workspace, service, fork):
    service.handlers["/2/first"] = lambda hit: Reply("no", 404)
    loop = f"for_each: {{items: [1, 2], steps: [{get('/{{ item }}/{{ word }}')}]}}"
    run = workspace.run_steps(f"- {{{loop}, retry: {{attempts: 2, delay: 0}}}}", WORDS)
    service.on("/2/new", Reply("busy", 503))
    assert fork(run, "Get", 1, word="new").status == "success"
    assert sent(service) == ["/1/new", "/2/new", "/2/new"]


def test_an_attempt_in_doubt_is_not_sent_again_under_another_key_unasked(workspace, service, fork):
    service.on("/pay", Reply(drop=True), Reply("no", 422))
    run = workspace.run_steps(f"- {post('/pay', idempotent='true', retry='{attempts: 2, delay: 0}')}", API)
    with pytest.raises(engine.WouldRepeat, match=r"/pay \(in doubt\)"):
        fork(run, "attempt 2 of 2")


def test_a_kept_write_in_doubt_is_asked_about_as_it_was(workspace, service, fork, either_store):
    write = '{http: {connection: Api, method: POST, path: "/w/{{ word }}"}, if: $item == 1}'
    loop = f"for_each: {{items: [1, 2], concurrency: 2, steps: [{write}, {get('/r/{{ item }}/{{ word }}')}]}}"
    service.on("/w/first", Reply(drop=True))
    run = workspace.run(f"operations: {{Main: {{steps: [{loop}]}}}}", WORDS)
    assert workspace.store.resume(run.id).status == "waiting"
    forked = fork(run, "Get", word="new")
    assert (sent(service), [one["kind"] for one in forked.waiting]) == (["/r/2/new"], ["in_doubt"])
    assert "/w/first" in forked.waiting[0]["question"]
    assert workspace.store.approve(forked.id, already_done=True).status == "success"
    assert (sent(service), len(workspace.store.log(run.id)["waiting"])) == (["/r/1/new"], 1)


@pytest.mark.slow
def test_a_kept_failure_is_tried_again_with_the_forks_values(workspace, service, fork):
    service.handlers["/1/first"] = service.handlers["/2/first"] = lambda hit: Reply("no", 404)
    loop = f"for_each: {{items: [1, 2], concurrency: 2, steps: [{get('/{{ item }}/{{ word }}')}]}}"
    forked = fork(workspace.run_steps(f"- {loop}", WORDS), "Get", 1, word="new")
    assert (forked.status, sent(service)) == ("error", ["/2/new"])
    assert (workspace.store.resume(forked.id).status, sent(service)) == ("success", ["/1/new"])


def test_kept_answers_stand_and_later_questions_are_asked_again(workspace, fork, either_store):
    store = workspace.store
    run = workspace.run_steps("- approval: One?\n- {approval: Two?, name: Second}")
    store.approve(store.approve(run.id, by="Ada").id, by="Bo")
    forked = fork(run, "Second")
    assert [(one["id"], one["question"]) for one in forked.waiting] == [("q2", "Two?")]
    assert [text for text in workspace.messages(forked) if "Approved" in text] == ["Approved by Ada (One?)"]


def test_a_parent_that_can_go_on_is_named_and_a_running_one_needs_force(workspace, service, fork):
    run = workspace.run_steps("- approval: Sure?")
    assert f"The run {run.id} is still waiting, so both" in workspace.messages(fork(run, "approval"))[1]
    hold = threading.Event()
    service.on("/slow", Reply(hold=hold))
    live = workspace.load(f"operations: {{Main: {{steps: [{get('/a', 'A')}, {get('/slow')}]}}}}", API).start()
    working = threading.Thread(target=live.run)
    working.start()
    try:
        service.wait_for("/slow")
        with pytest.raises(engine.WouldRepeat, match="is still running"):
            fork(live, "Get")
        assert (fork(live, "Get", force=True).status, sent(service)) == ("success", ["/slow"])
    finally:
        hold.set()
        working.join()


def test_a_fork_of_a_fork_has_the_values_that_applied_at_its_row(workspace, service, fork):
    steps = "".join(f"- {get(f'/{name}/{{{{ word }}}}/{{{{ count }}}}', name)}\n" for name in "ABC")
    child = fork(workspace.run_steps(steps, WORDS), "B", word="new")
    fork(child, "C", count=1)
    assert sent(service) == ["/C/new/1"]
    fork(child, "B", count=1)
    assert sent(service) == ["/B/new/1", "/C/new/1"]
    fork(child, "A", count=1)
    assert sent(service) == ["/A/first/1", "/B/first/1", "/C/first/1"]


def test_latest_takes_todays_files_for_good(workspace, service, fork):
    run = workspace.run_steps(LINE + "    - approval: Sure?\n    - " + get("/end"), WORDS)
    edit(workspace, "/read/", "/fixed/")
    edit(workspace, "- set:", "- log: a new step\n      - set:")
    forked = fork(run, "Read", latest=True, force=True, word="new")
    edit(workspace, "/fixed/", "/later/")
    assert (workspace.store.approve(forked.id).status, sent(service)) == ("success", ["/b", "/end", "/fixed/new"])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("path: /a", "path: /other", r'the step "First" \(POST .*/other\) asks for a http effect where'),
        ("- set: {word: old}", "- set: {word: old}\n      - " + post("/new"), '"http" now asks for a http effect'),
        ("set: {word: old}", "{set: {word: old}, if: 'false'}", r'"set" \(row 3\) no longer runs'),
        ("set: {word: old}", "{script: 1 / 0, name: set}", r'"set" \(row 3\) now fails'),
        ("name: Read", "name: Renamed", "the step .Renamed. now asks|has another name"),
    ],
)
def test_latest_refuses_a_change_to_the_kept_part(workspace, service, fork, old, new, reason):
    run = workspace.run_steps(LINE, WORDS)
    edit(workspace, old, new)
    with pytest.raises(engine.UsageError, match=f"today's files change what the run {run.id} did before.*({reason})"):
        fork(run, "Read", latest=True, force=True)
    assert (len(workspace.store.runs()), sent(service)) == (1, [])


def test_no_secret_is_stored_and_one_that_was_given_is_asked_for_again(workspace, service, fork):
    run = workspace.run_steps(f"- {get('/a', 'A')}\n- approval: Sure?\n- {get('/{{ word }}/{{ apiKey }}')}", WORDS)
    forked = fork(run, "approval", apiKey="another-made-up-key", word="another-made-up-key!")
    with pytest.raises(engine.UsageError, match='needs the secret "apiKey"'):
        workspace.store.approve(forked.id)
    workspace.store.approve(forked.id, secrets={"apiKey": "another-made-up-key"})
    assert sent(service) == ["/another-made-up-key%21/another-made-up-key"]
    with pytest.raises(engine.UsageError, match='"service" would be a secret'):
        fork(run, "A", service="http://kim:made-up-password@127.0.0.1")
    assert not any(text.encode() in workspace.stored_bytes() for text in (SECRET, "made-up-key", "made-up-password"))


def test_wrong_rows_and_names_get_the_nearest(workspace, service, fork):
    run = workspace.run_steps(LINE, WORDS)
    with pytest.raises(engine.UsageError, match=r'has no row 99; the nearest is 5 \("Last"\)'):
        workspace.store.fork(run.id, 99)
    with pytest.raises(engine.UsageError, match=r'"wrod" is no input.*did you mean "word"'):
        fork(run, "Read", wrod=1)


def test_a_failure_while_the_rows_are_copied_leaves_no_run(workspace, service, fork, monkeypatch, either_store):
    def stop(*arguments):
        raise KeyboardInterrupt

    run = workspace.run_steps(LINE, WORDS)
    monkeypatch.setattr(forks, "save_entries", stop)
    with pytest.raises(KeyboardInterrupt):
        fork(run, "Read", force=True)
    assert [one["run"] for one in workspace.store.runs()] == [run.id]


def test_a_killed_fork_goes_on_with_its_values_and_keys(workspace, service):
    run = workspace.run_steps(LINE, WORDS)
    service.hits.clear()
    kill_during(workspace, service, "/b", "fork", run.id, row(workspace, run, "Read"), "--set", "word=new", "--force")
    resumed = workspace.store.resume("last")
    assert (resumed.status, resumed.id != run.id, resumed.globals["word"]) == ("success", True, "new")
    assert len({hit.headers["idempotency-key"] for hit in service.hits["/b"]}) == 1
    assert sent(service) == ["/b", "/b", "/read/new"]


def test_a_fork_in_a_copy_of_the_store_asks_before_it_writes(workspace, service):
    run = workspace.run_steps(f"- {{script: 1 / $count, name: Divide}}\n- {post('/pay')}", WORDS)
    workspace.store.backup(workspace.folder / "copy.db")
    shutil.copy(workspace.folder / "copy.db", workspace.folder / "restored.db")
    with engine.Store(workspace.folder / "restored.db") as copy:
        forked = copy.fork(run.id, row(workspace, run, "Divide"), {"count": 1})
    assert ([one["kind"] for one in forked.waiting], sent(service)) == (["in_doubt"], [])


def test_a_fork_becomes_a_test_that_passes(workspace, service, fork):
    steps = LINE + "    - script: $word + $jitterbit.operation.instance_guid + Guid()"
    forked = fork(workspace.run_steps(steps, WORDS), "Read", word="new", force=True)
    recording = engine.record_test(workspace.project, forked.id, workspace.store)
    assert recording.notes == []
    assert all(text in recording.path.read_text() for text in ("/read/new", forked.result))
    assert [verdict.failures for verdict in engine.run_tests(workspace.project)] == [[]]


def test_the_command_converts_values_and_lists_writes(workspace, service):
    run = workspace.run_steps(f"- {post('/pay', name='Pay')}\n- script: $count + 1\n- approval: Sure?", WORDS)
    refusal = workspace.cli("fork", "last", 2, exit=2).stderr
    assert f"  row 2  Pay  http: POST {service.url}/pay\nAdd --force" in refusal
    assert "should be a number" in workspace.cli("fork", "last", 3, "--set", "count=x", exit=2).stderr
    done = workspace.cli("fork", run.id[:6], 3, "--set", "count=41", "--json", exit=3)
    assert '"count": 41' in done.stdout
    assert f"The run {run.id} is still waiting" in done.stderr
