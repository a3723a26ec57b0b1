"""`resume` with new values, which apply from where the run goes on, in every later replay too."""

import pytest

import engine
from tests.engine.runtime.forks import get, sent
from tests.engine.runtime.posts import kill_during
from tests.fakes.service import Reply
from tests.harness import API

WORDS = API + "globals: {word: first, count: 0}\n"
WRITE = '{http: {connection: Api, method: POST, path: "/w/{{ word }}"}}'


@pytest.fixture
def resume(workspace, service):
    def resume(latest=False, **values):
        service.hits.clear()
        return workspace.store.resume("last", values=values, latest=latest)

    return resume


def refuse(service, *paths):
    service.handlers |= dict.fromkeys(paths, lambda hit: Reply("no", 404))


def test_each_value_applies_from_its_own_point_on_every_replay(workspace, service, resume, either_store):
    refuse(service, "/b/old", "/b/wrong", "/c/new")
    steps = f"- {get('/a/{{ word }}')}\n- set: {{word: old}}\n- {get('/b/{{ word }}')}\n- {get('/c/{{ word }}')}"
    workspace.run_steps(steps + "\n- approval: Sure?", WORDS)
    assert (resume(word="wrong").status, sent(service)) == ("error", ["/b/wrong"])
    assert (resume(word="new").status, sent(service)) == ("error", ["/b/new", "/c/new"])
    assert (resume(service=f"{service.url}/v2").status, sent(service)) == ("waiting", ["/v2/c/new"])
    assert (workspace.store.approve("last").status, sent(service)) == ("success", [])
    assert workspace.messages()[:2] == ['Resumed, with word = "wrong"', 'Resumed, with word = "new"']
    assert engine.record_test(workspace.project, "last", workspace.store).notes == []


def test_a_failure_without_an_effect_gets_the_value_at_its_own_step(workspace, service, resume):
    refuse(service, "/optional")
    steps = f"""
        - {get("/optional", on_error="continue")}
        - set: {{trail: ""}}
        - for_each:
            items: [2, 1, 0]
            steps:
              - set: {{count: "{{{{ item }}}}"}}
              - {{script: $trail += String(8 / $count), on_error: [log: noted, script: RaiseError("again")]}}
    """
    workspace.run_steps(steps, WORDS)
    assert resume(count=4).globals["trail"] == "482"


def test_in_a_loop_at_once_each_item_that_goes_on_has_the_value(workspace, service, resume):
    refuse(service, "/1/first", "/3/first")
    loop = f"for_each: {{items: [1, 2, 3, 4, 5, 6], concurrency: 3, steps: [{get('/{{ item }}/{{ word }}')}]}}"
    workspace.run_steps(f"- {loop}\n- approval: Sure?\n- {get('/end/{{ word }}')}", WORDS)
    done = {path[1] for path in sent(service)} - {"1", "3"}
    resume(word="new")
    assert workspace.store.approve("last").status == "success"
    assert "2" in done
    assert sent(service) == [f"/{item}/new" for item in (*"123456", "end") if item not in done]


def test_a_script_gets_the_value_after_its_last_finished_call(workspace, service, resume):
    refuse(service, "/2/first")
    call = 'If(!RunOperation("<TAG>operation:Get</TAG>"), RaiseError(GetLastError()))'
    project = f"""
        operations:
          Main: {{steps: [script: 'While($count < 3, $count++; {call})']}}
          Get: {{steps: [{get("/{{ count }}/{{ word }}")}]}}
    """
    workspace.run(project, WORDS)
    assert (resume(word="new").status, sent(service)) == ("success", ["/2/new", "/3/new"])


@pytest.mark.parametrize("was_asked", [False, True])
def test_a_write_in_doubt_is_not_sent_with_the_new_value_unasked(workspace, service, resume, was_asked):
    service.on("/w/first", Reply(drop=True))
    workspace.run_steps(f"- {WRITE}", WORDS)
    if was_asked:
        resume()
    (question,) = resume(word="new").waiting
    assert all(words in question["question"] for words in ("/w/new", "/w/first", "its outcome is unknown"))
    assert sent(service) == []
    assert (workspace.store.approve("last").status, sent(service)) == ("success", ["/w/new"])


def test_a_read_that_was_killed_is_made_with_the_new_value(workspace, service):
    workspace.write(f"operations: {{Main: {{steps: [{WRITE}, {get('/r/{{ count }}')}]}}}}", WORDS)
    kill_during(workspace, service, "/r/0")
    service.hits.clear()
    assert workspace.json("resume", "last", "--set", "count=7")["globals"]["count"] == 7
    assert sent(service) == ["/r/7"]


def test_a_waiting_run_keeps_its_question_and_takes_the_value_after_it(workspace, service, resume):
    run = workspace.run_steps(f'- approval: "Send {{{{ count }}}}?"\n- {WRITE}', WORDS)
    assert resume(word="new", count=1).waiting == run.waiting
    assert (workspace.store.approve("last").status, sent(service)) == ("success", ["/w/new"])
    with pytest.raises(engine.UsageError, match="an answer takes no new values"):
        workspace.store.reopen("last", answer="approved", values={"count": 2})


def test_the_value_survives_an_edit_that_renames_its_step(workspace, service, resume):
    refuse(service, "/old/first", "/old/new")
    workspace.run_steps(f"- {get('/old/{{ word }}')}", WORDS)
    resume(word="new")
    workspace.write(f"operations: {{Main: {{steps: [{get('/fixed/{{ word }}', 'Renamed')}]}}}}", WORDS)
    assert (resume(latest=True).status, sent(service)) == ("success", ["/fixed/new"])


def test_a_wrong_name_changes_nothing(workspace, service, resume):
    workspace.run_steps("- script: 1 / $count", WORDS)
    before = workspace.store.log("last", full=True)
    with pytest.raises(engine.UsageError, match='did you mean "count"'):
        resume(cuont=1)
    assert workspace.store.log("last", full=True) == before
