"""Runs that 2c3da57 left behind, whose requests today's code words otherwise because a fault has been fixed."""

import pytest

import engine


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def frozen(request, open_stage):
    return lambda case: open_stage("2c3da57", "changed", request.param, case)


def before(path):
    return {"path": path, "phase": "before"}


def ends(run):
    assert run.status == "success", (run.error, run.waiting)
    return run.result


def asks(run, kind):
    assert [question["kind"] for question in run.waiting] == [kind], (run.status, run.error, run.waiting)
    return run.waiting[0]["question"]


def requests(log):
    effects = [effect for row in log["operations"] for step in row["steps"] for effect in step.get("effects", ())]
    return [effect["request"] for effect in effects if effect["kind"] not in ("question", "approval")]


@pytest.mark.parametrize(
    ("case", "result"), [("read", before("/rates")), ("model-call", "before: []"), ("equal-as-data", before("/rates"))]
)
def test_a_read_a_model_call_and_a_write_of_equal_data_keep_their_outcome(frozen, outside, workspace, case, result):
    stage = frozen(case)
    recorded = requests(stage.log(full=True))
    assert ends(stage.approve()) == result
    assert outside.seen == []
    anew = engine.load(stage.folder, workspace.store).run()
    assert requests(workspace.store.log(anew.id, full=True))[-1] != recorded[-1], "the bytes have not changed"


def test_an_unfinished_read_is_made_as_it_is_today(frozen, outside):
    frozen("unfinished-read").resume("success")
    assert outside.seen == ["GET /charge?v=2.10"]


def test_a_write_that_is_known_to_have_failed_is_tried_as_it_is_today(frozen, outside):
    frozen("write-that-failed").resume("success")
    assert outside.seen == ['POST /charge {"amount":3}']


def test_a_member_that_is_no_longer_sent_as_null_asks_and_shows_both(frozen, outside):
    question = asks(frozen("null-member").approve(), "in_doubt")
    assert '{"name":"Ada","phone":null}' in question
    assert '{"name":"Ada"}' in question
    assert outside.seen == []


def ask_about_the_charge(stage):
    question = asks(stage.approve(), "in_doubt")
    assert '{"amount":2}' in question
    assert '{"amount":3}' in question
    assert stage.outside.seen == []
    return stage


def test_a_changed_write_that_is_called_done_keeps_its_recorded_answer(frozen, outside):
    stage = ask_about_the_charge(frozen("write-done"))
    assert ends(stage.approve(already_done=True)) == before("/charge")
    assert outside.seen == []


def test_a_changed_write_that_is_approved_is_sent_once_as_it_is_today(frozen, outside):
    stage = ask_about_the_charge(frozen("write-repeated"))
    assert ends(stage.approve()) == {"path": "/charge", "phase": "after"}
    assert outside.seen == ['POST /charge {"amount":3}']


def test_a_changed_write_that_is_rejected_fails_its_step(frozen, outside):
    run = ask_about_the_charge(frozen("write-rejected")).reject()
    assert (run.status, outside.seen) == ("error", [])
    assert "Rejected" in run.error["message"]


@pytest.mark.parametrize("kind", ["sql", "file", "email", "python", "state"])
def test_a_changed_write_of_any_kind_asks(frozen, kind):
    stage = frozen(f"{kind}-write")
    files = stage.outcome()["files"]
    asks(stage.approve(), "in_doubt")
    ends(stage.approve(already_done=True))
    assert (stage.outcome()["files"], stage.outside.seen) == (files, [])


def test_an_unfinished_write_asks_although_it_is_idempotent(frozen, outside):
    stage = frozen("unfinished-idempotent-write")
    stage.resume("waiting")
    assert outside.seen == []
    ends(stage.approve())
    assert stage.asked == ["in_doubt"]
    assert [line.rpartition(" ")[0] for line in outside.seen] == ['POST /charge {"amount":3}']


def test_a_yes_to_repeating_the_old_request_does_not_send_the_new_one(frozen, outside):
    stage = frozen("write-in-doubt")
    assert '{"amount":3}' in asks(stage.approve(), "in_doubt")
    assert outside.seen == []
    ends(stage.approve())
    assert outside.seen == ['POST /charge {"amount":3}']


def test_an_open_approval_whose_words_have_changed_is_asked_again(frozen, outside):
    stage = frozen("open-approval")
    assert [question["question"] for question in stage.log()["waiting"]] == ["Pay 2?"]
    assert (asks(stage.approve(), "approval"), outside.seen) == ("Pay 3?", [])
    ends(stage.approve())
    assert outside.seen == ['POST /charge {"amount":3}']


def test_the_notice_of_a_changed_approval_is_a_changed_write(frozen, outside):
    stage = frozen("open-approval-with-notice")
    run = stage.approve()
    assert (sorted(question["kind"] for question in run.waiting), outside.seen) == (["approval", "in_doubt"], [])
    asks(stage.approve(), "approval")
    ends(stage.approve())
    assert outside.seen == ["POST /tell Pay 3?", 'POST /charge {"amount":3}']


def test_an_approval_that_the_run_has_passed_is_not_asked_again(frozen):
    assert ends(frozen("passed-approval").approve()) == 1


@pytest.mark.parametrize(
    ("case", "result"),
    [
        ("handled-failure", 422),
        ("retried-after-504", before("/charge")),
        ("sent-again-by-on-error", before("/charge")),
        ("retried-loop", [{"attempt": 2}, before("/items/2"), before("/items/3")]),
        ("retried-parallel-loop", [{"attempt": 2}, before("/items/2"), before("/items/3")]),
    ],
)
def test_a_failure_after_which_the_journal_goes_on_is_replayed(frozen, outside, case, result):
    assert ends(frozen(case).approve()) == result
    assert outside.seen == []


@pytest.mark.parametrize("case", ["parallel-sum", "parallel-sum-that-waits"])
def test_parallel_items_that_add_to_a_global_all_count(frozen, outside, case):
    ends(frozen(case).approve())
    assert outside.seen == ["POST /total total 7"]


def test_a_wrong_sum_that_was_sent_asks(frozen, outside):
    question = asks(frozen("parallel-sum-that-was-sent").approve(), "in_doubt")
    assert ("total 4" in question, "total 7" in question, outside.seen) == (True, True, [])


def test_a_run_goes_on_although_its_project_could_not_start_another(frozen):
    stage = frozen("misspelt-global")
    with pytest.raises(engine.ProjectError, match="totla"):
        engine.load(stage.folder, stage.store).run()
    assert ends(stage.approve()) == 1


@pytest.mark.parametrize("case", ["other-target", "other-read-target", "other-order", "now-an-error"])
def test_any_other_difference_is_refused_and_leaves_the_run_as_it_was(frozen, outside, case):
    stage = frozen(case)
    log = stage.log(full=True)
    with pytest.raises(engine.StudioloError, match="cannot be replayed"):
        stage.approve()
    assert (stage.log(full=True), outside.seen) == (log, [])


def test_writes_to_one_target_that_change_places_do_not_get_each_others_answers(frozen, outside):
    question = asks(frozen("other-order-of-bodies").approve(), "in_doubt")
    assert ("item a" in question, "item b" in question, outside.seen) == (True, True, [])


@pytest.mark.parametrize(("case", "result"), [("totals-row", ["tea", "milk"]), ("broken-json", '{"a": ')])
def test_a_run_goes_on_past_a_read_that_would_fail_today(frozen, outside, case, result):
    assert (ends(frozen(case).approve()), outside.seen) == (result, [])


def test_a_run_keeps_its_plain_password_and_hides_its_token(frozen, outside):
    assert ends(frozen("login-with-a-plain-password").approve()) == {"access_token": "***"}
    assert outside.seen == ["POST /me made-up-Hk29wQ made-up-Pw71xq"]
