"""A write that has happened, or may have, is sent again only after a question."""

import json
import sqlite3
import threading
from contextlib import closing

import pytest

import engine
from tests.engine.runtime.posts import counts, post
from tests.fakes.service import Reply
from tests.harness import API, SECRET

DOWN = Reply("down", 503)
RETRY = "retry: {attempts: 3, delay: 0.001}"
PAY = "http: {connection: Api, method: POST, path: /pay, json: {to: '{{ item }}'}}"
STAMPED = "{script: GUID(), save: id}, http: {connection: Api, method: POST, path: /pay, json: {id: '{{ id }}'}}"
LOOK = "http: {connection: Api, path: /look}"


def retried(workspace, steps, prelude=API, rest=""):
    text = f"operations:\n  Main: {{steps: [{{run: Try, {RETRY}}}]}}\n  Try: {{steps: [{steps}]}}\n  {rest}"
    return workspace.run(text, prelude)


def paid(service):
    return [hit.json["to"] for hit in service.hits["/pay"]]


def fail_once(service, name):
    def answer(hit):
        return DOWN if hit.json["to"] == name and paid(service).count(name) == 1 else Reply({"paid": hit.json["to"]})

    service.handlers["/pay"] = answer


def question_of(run):
    (question,) = run.waiting
    assert question["kind"] == "in_doubt"
    return question["question"]


@pytest.mark.parametrize("concurrency", [1, 2, 5])
def test_retry_keeps_the_answers_of_finished_writes(workspace, service, concurrency):
    fail_once(service, "c")
    loop = f"for_each: {{items: [a, b, c, d, e], concurrency: {concurrency}, steps: [{PAY}]}}"
    run = workspace.run_steps(f"- {{{loop}, {RETRY}}}", API)
    assert run.result == [{"paid": name} for name in "abcde"]
    assert sorted(paid(service)) == list("abccde")


@pytest.mark.parametrize("concurrency", [1, 2])
def test_equal_requests_are_so_many_writes(workspace, service, concurrency):
    service.on("/pay", Reply(), DOWN)
    retried(workspace, f"for_each: {{items: [1, 2, 3, 4, 5], concurrency: {concurrency}, steps: [{post('/pay')}]}}")
    assert (workspace.store.runs()[0]["status"], counts(service)) == ("success", {"/pay": 6})


def test_a_script_keeps_what_the_operations_that_it_called_have_written(workspace, service):
    fail_once(service, "2")
    script = (
        'n = 0; While(n < 3, $item = String(n); If(!RunOperation("<TAG>operation:Pay</TAG>"), RaiseError("x")); n++)'
    )
    text = f"operations:\n  Main: {{steps: [{{script: '{script}', {RETRY}}}]}}\n  Pay: {{steps: [{PAY}]}}"
    assert (workspace.run(text, API).status, paid(service)) == ("success", ["0", "1", "2", "2"])


def test_nested_retries_and_a_wait_keep_them_too(workspace, service):
    service.on("/look", *[DOWN] * 4)
    inner = f"{{for_each: {{items: [a], steps: [{PAY}, {LOOK}]}}, {RETRY}}}"
    assert retried(workspace, f"{inner}, approval: Go?").status == "waiting"
    assert (workspace.store.approve("last").status, counts(service)) == ("success", {"/pay": 1, "/look": 5})


def test_reads_are_made_afresh_and_a_new_header_is_no_new_write(workspace, service):
    service.on("/look", Reply("one"), Reply("two"))
    service.on("/ship", DOWN)
    pay = "http: {connection: Api, method: POST, path: /pay, headers: {X-Session: '{{ Source }}'}}"
    assert retried(workspace, f"{LOOK}, {pay}, {post('/ship')}").status == "success"
    assert counts(service) == {"/look": 2, "/pay": 1, "/ship": 2}


@pytest.mark.parametrize(("already_done", "sent", "receipt"), [(True, 1, "first"), (False, 2, "second")])
def test_a_changed_request_asks_and_shows_both(workspace, service, already_done, sent, receipt):
    service.on("/pay", Reply("first"), Reply("second"))
    service.on("/look", DOWN)
    question = question_of(retried(workspace, f"{STAMPED}, set: {{receipt: '{{{{ Source }}}}'}}, {LOOK}"))
    assert (question.count('{"id":'), service.hits["/pay"][0].text in question) == (2, True)
    run = workspace.store.approve("last", already_done=already_done)
    assert (run.globals["receipt"], len(service.hits["/pay"])) == (receipt, sent)


@pytest.mark.parametrize(("pay", "status"), [(post("/pay"), "success"), (STAMPED, "waiting")])
def test_a_write_that_an_attempt_got_through_at_its_second_try_is_not_sent_again(workspace, service, pay, status):
    service.on("/pay", DOWN)
    service.on("/look", DOWN)
    run = retried(workspace, f"{{run: Pay, on_error: [run: Pay]}}, {LOOK}", rest=f"Pay: {{steps: [{pay}]}}")
    assert (run.status, len(service.hits["/pay"])) == (status, 2)


def test_a_handlers_value_is_known_after_a_write_whose_value_is_not(workspace, service):
    service.on("/pay", Reply("", drop=True))
    steps = f"""
    - http: {{url: '{service.url}/pay', method: POST}}
    - {{script: 'RaiseError("no")', on_error: [script: '"handled"'], save: outcome}}
    - script: $outcome
    """
    assert workspace.run_steps(steps).status == "error"
    assert workspace.store.resume("last").status == "waiting"
    assert workspace.store.approve("last", already_done=True).result == "handled"


def test_a_changed_request_of_a_write_that_failed_asks_nothing(workspace, service):
    service.on("/pay", DOWN)
    assert (retried(workspace, STAMPED).status, counts(service)) == ("success", {"/pay": 2})


def test_a_loop_that_goes_on_by_a_stored_cursor_asks_nothing(workspace, service):
    fail_once(service, 3)
    cursor = "{state: {get: next, default: 1}, save: item}"
    loop = (
        f"while: {{condition: $item <= 4, steps: [{PAY}, state: {{set: next, value: '{{{{ item + 1 }}}}'}}, {cursor}]}}"
    )
    run = retried(workspace, f"{cursor}, {loop}")
    assert (run.status, paid(service)) == ("success", [1, 2, 3, 3, 4])


@pytest.mark.parametrize(
    "loop",
    [
        f"while: {{condition: $n < 3, steps: [{post('/pay')}, script: $n++]}}",
        """script: 'While($n < 3, If(!RunOperation("<TAG>operation:Pay</TAG>"), RaiseError(GetLastError())); $n++)'""",
    ],
)
def test_a_counted_loop_begins_again_and_makes_each_write_once(workspace, service, loop):
    service.on("/pay", Reply(), Reply(), DOWN)
    run = retried(workspace, loop, API + "globals: {n: 0}\n", rest=f"Pay: {{steps: [{post('/pay')}]}}")
    assert (run.globals["n"], counts(service)) == (3, {"/pay": 4})


def over_a_queue(workspace, service, steps, first, second, rest=""):
    """The second item of the first list fails before it has written anything."""
    service.on("/queue", Reply(first), Reply(second))
    service.on("/look", Reply(), DOWN)
    loop = f"for_each: {{items: '{{{{ Source }}}}', steps: [{LOOK}, {steps}]}}"
    return retried(workspace, f"http: {{connection: Api, path: /queue}}, {loop}", rest=rest)


@pytest.mark.parametrize(
    ("second", "carts"), [(["b"], ["two"]), (["b", "a"], ["two", "one"]), (["z", "a", "b"], ["two", "one", "three"])]
)
def test_an_item_never_gets_the_answer_to_anothers_equal_request(workspace, service, second, carts):
    service.on("/cart", Reply("one"), Reply("two"), Reply("three"))
    assert over_a_queue(workspace, service, post("/cart"), ["a", "b"], second).result == carts


def test_a_changed_write_asks_wherever_its_item_now_stands(workspace, service):
    run = over_a_queue(workspace, service, STAMPED, ["a", "b"], ["b", "a"])
    assert ("for the item a" in question_of(run), len(service.hits["/pay"])) == (True, 2)


def test_a_new_item_that_may_be_one_which_has_gone_asks(workspace, service):
    run = over_a_queue(workspace, service, post("/cart"), ["a", "b"], ["z"])
    assert "no longer has" in question_of(run)


def test_a_row_that_has_changed_keeps_a_write_that_names_it(workspace, service):
    fail_once(service, "b")
    service.on("/queue", *(Reply([{"id": name, "read": time} for name in "ab"]) for time in (1, 2)))
    loop = f"for_each: {{items: '{{{{ Source }}}}', steps: [{PAY.replace('item', 'item.id')}]}}"
    assert retried(workspace, f"http: {{connection: Api, path: /queue}}, {loop}").status == "success"
    assert paid(service) == list("abb")


def test_a_failure_of_an_item_that_has_gone_is_not_forgotten(workspace, service):
    ship = """script: 'RunOperation("<TAG>operation:Ship</TAG>"); 1'"""
    rest = """Ship: {steps: [script: 'If($item == "a", RaiseError("no stock"))']}"""
    assert "no stock" in over_a_queue(workspace, service, ship, ["a", "b"], ["b"], rest).error["message"]


REPORT = "file: {write: out.txt, content: 'head;'}, for_each: {items: [a, b], steps: [%s]}"
APPEND = "file: {append: out.txt, content: '{{ item }};'}"


def test_a_repeatable_write_does_not_wipe_out_what_is_kept(workspace, service):
    service.on("/look", Reply(), DOWN)
    assert retried(workspace, REPORT % f"{LOOK}, {APPEND}").status == "success"
    assert (workspace.project / "out.txt").read_text() == "head;a;b;"


def test_nor_does_it_after_a_forced_resume(workspace, service):
    service.on("/look", DOWN)
    main = f"""script: 'RunOperation("<TAG>operation:Look</TAG>"); 1', {REPORT % APPEND}"""
    workspace.run(f"operations:\n  Main: {{steps: [{main}]}}\n  Look: {{steps: [{LOOK}]}}", API)
    assert workspace.store.resume("last", force=True).status == "success"
    assert (workspace.project / "out.txt").read_text() == "head;a;b;"


def test_once_it_is_made_anew_what_built_on_it_is_asked_about(workspace, service):
    service.on("/look", Reply(), DOWN)
    report = REPORT.replace("head;", "{{ id }};") % f"{LOOK}, {APPEND}"
    assert "write" in question_of(retried(workspace, f"{{script: GUID(), save: id}}, {report}"))
    assert "append" in question_of(workspace.store.approve("last"))
    header = workspace.store.approve("last").globals["id"]
    assert (workspace.project / "out.txt").read_text() == f"{header};a;b;"


@pytest.mark.parametrize("handled", ["{pay}], on_failure: Undo", "{pay_and_undo}]"])
def test_a_write_that_a_handler_may_have_undone_is_asked_about(workspace, service, handled):
    service.on("/pay", DOWN)
    undo = post("/pay", on_error="[run: Undo, script: RaiseError(GetLastError())]")
    steps = f"[{post('/reserve')}, " + handled.format(pay=post("/pay"), pay_and_undo=undo)
    text = (
        f"Main: {{steps: [{{run: Try, {RETRY}}}]}}\n  Try: {{steps: {steps}}}\n  Undo: {{steps: [{post('/release')}]}}"
    )
    assert "undone" in question_of(workspace.run(f"operations:\n  {text}", API))
    assert (workspace.store.approve("last").status, len(service.hits["/reserve"])) == ("success", 2)


def test_a_handler_that_writes_elsewhere_has_undone_nothing(workspace, service):
    service.on("/pay", DOWN)
    pay = post("/pay", on_error="[file: {append: failures.txt, content: x}, script: RaiseError(GetLastError())]")
    assert (retried(workspace, f"{post('/reserve')}, {pay}").status, len(service.hits["/reserve"])) == ("success", 1)


def test_polling_by_a_write_is_told_the_cure(workspace, service):
    assert (
        "idempotent: true" in retried(workspace, f"{post('/status')}, script: RaiseError('not yet')").error["message"]
    )


def test_an_equal_write_that_succeeds_beside_it_settles_no_doubt(workspace, service):
    both = threading.Barrier(2)
    service.handlers["/pay"] = lambda hit: Reply(drop=both.wait(30) is not None and hit.headers["x-item"] == "1")
    pay = "{http: {connection: Api, method: POST, path: /pay, headers: {X-Item: '{{ item }}'}}, on_error: continue}"
    workspace.run_steps(
        f"[for_each: {{items: [1, 2], concurrency: 2, steps: [{pay}]}}, approval: Go?, {post('/pay')}]", API
    )
    assert "sent earlier" in question_of(workspace.store.approve("last"))


def test_a_read_that_each_pass_makes_does_not_count_as_having_got_further(workspace, service):
    service.on("/look", Reply(), DOWN)
    run = retried(workspace, f"for_each: {{items: [1, 2], steps: [{LOOK}, {STAMPED}]}}")
    assert (run.status, len(service.hits["/pay"])) == ("waiting", 1)


def test_a_loop_that_begins_again_does_not_add_twice(workspace, service):
    fail_once(service, 4)
    loop = f"for_each: {{items: [1, 2, 4], steps: [script: $total += $item, {PAY}]}}"
    assert retried(workspace, loop, API + "globals: {total: 100}\n").globals["total"] == 107


def test_a_loop_may_count_its_attempts(workspace, service):
    loop = f"""for_each: {{items: [a], steps: [{PAY}, script: '$tries++; If($tries < 3, RaiseError("no"))']}}"""
    run = retried(workspace, loop, API + "globals: {tries: 0}\n")
    assert (run.status, paid(service)) == ("success", ["a"])


def test_an_idempotent_step_is_repeated_whole(workspace, service):
    fail_once(service, "b")
    workspace.run_steps(f"- {{for_each: {{items: [a, b], steps: [{PAY}]}}, idempotent: true, {RETRY}}}", API)
    assert paid(service) == list("abab")


def test_an_operation_that_was_started_is_not_started_again(workspace, service):
    service.on("/look", DOWN)
    run = retried(workspace, f"run: {{operation: Pay, wait: false}}, {LOOK}", rest=f"Pay: {{steps: [{post('/pay')}]}}")
    assert (run.status, counts(service)) == ("success", {"/look": 2, "/pay": 1})


def test_starting_it_with_other_values_asks(workspace, service):
    service.on("/look", DOWN)
    steps = f"{{script: GUID(), save: item}}, run: {{operation: Pay, wait: false}}, {LOOK}"
    assert retried(workspace, steps, rest=f"Pay: {{steps: [{PAY}]}}").status == "waiting"
    assert (workspace.store.reject("last").status, len(paid(service))) == ("success", 1)


def database(workspace):
    workspace.project.mkdir()
    with closing(sqlite3.connect(workspace.project / "shop.db")) as connection:
        connection.execute("create table paid (name text)")
    return API + "  Db: {type: sql, url: 'sqlite:///shop.db'}\n"


def test_sql_writes_are_kept_and_queries_made_afresh(workspace, service):
    service.on("/look", DOWN)
    count = "{sql: {connection: Db, query: select count(*) as n from paid}, save: seen}"
    insert = "sql: {connection: Db, query: \"insert into paid values ('a')\"}"
    run = retried(
        workspace, f"{count}, {insert}, {LOOK}, sql: {{connection: Db, query: select * from paid}}", database(workspace)
    )
    assert (run.globals["seen"], run.result) == ([{"n": 1}], [{"name": "a"}])


@pytest.mark.parametrize(("value", "status"), [("1", "success"), ("Random(0, 1000000000)", "waiting")])
def test_a_transaction_is_the_same_write_only_with_the_same_statements(workspace, service, value, status):
    service.on("/look", DOWN)
    insert = f'DBExecute("<TAG>endpoint:Db</TAG>", "insert into paid values (" + {value} + ")")'
    run = retried(
        workspace, f"script: '$jitterbit.scripting.db.transaction = true; {insert}', {LOOK}", database(workspace)
    )
    with closing(sqlite3.connect(workspace.project / "shop.db")) as connection:
        assert (run.status, connection.execute("select count(*) from paid").fetchone()) == (status, (1,))


def test_a_forced_resume_does_not_count_state_up_twice_unasked(workspace, service):
    service.on("/look", DOWN)
    count = "state: {get: n, default: 0}, state: {set: n, value: '{{ Source + 1 }}'}"
    main = f"""script: 'RunOperation("<TAG>operation:Look</TAG>"); 1', {count}"""
    workspace.run(f"operations:\n  Main: {{steps: [{main}]}}\n  Look: {{steps: [{LOOK}]}}", API)
    assert "set state n with 2" in question_of(workspace.store.resume("last", force=True))


def test_state_is_not_counted_up_twice_unasked(workspace, service):
    service.on("/look", DOWN)
    run = retried(workspace, f"state: {{get: n, default: 0}}, state: {{set: n, value: '{{{{ Source + 1 }}}}'}}, {LOOK}")
    assert "set state n with 2" in question_of(run)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statuses", "replies", "sent", "status"),
    [
        ("", [500, 502, 503], 4, "success"),
        ("", [504], 1, "error"),
        ("", [524], 1, "error"),
        (", statuses: [409, 504]", [409, 504], 3, "success"),
        (", statuses: [409]", [503], 1, "error"),
    ],
)
@pytest.mark.parametrize("step", ["{}", "for_each: {{items: [1], steps: [{}]}}"])
def test_which_statuses_are_tried_again(workspace, service, step, statuses, replies, sent, status):
    service.on("/pay", *(Reply("", reply) for reply in replies))
    step = step.format("http: {connection: Api, method: POST, path: /pay}")
    run = workspace.run_steps(f"- {{{step}, retry: {{attempts: 5, delay: 0.001{statuses}}}}}", API)
    assert (run.status, counts(service)) == (status, {"/pay": sent})


def test_a_resume_after_the_last_named_status_asks(workspace, service):
    service.on("/pay", *[Reply("", 504)] * 2)
    workspace.run_steps(f"- {post('/pay', retry='{attempts: 2, delay: 0.001, statuses: [504]}')}", API)
    assert workspace.store.resume("last").status == "waiting"
    assert (workspace.store.approve("last").status, counts(service)) == ("success", {"/pay": 3})


@pytest.mark.parametrize(("answer", "sent"), [("approved", 3), ("already_done", 2)])
def test_a_later_step_asks_before_it_sends_a_write_in_doubt(workspace, service, answer, sent):
    service.on("/pay", Reply(drop=True))
    steps = [post("/pay", on_error="continue"), post("/other"), post("/pay"), post("/pay")]
    assert "sent earlier in this run" in question_of(workspace.run_steps(f"[{', '.join(steps)}]", API))
    assert counts(service) == {"/pay": 1, "/other": 1}
    assert (workspace.store.reopen("last", answer=answer).run().status, len(service.hits["/pay"])) == ("success", sent)


def test_a_forced_resume_asks_about_a_write_whose_bytes_have_changed(workspace, service):
    service.on("/look", DOWN, DOWN)
    stamped = STAMPED.replace("GUID()", "Sleep(0.01); Now_()")
    workspace.run(f"operations:\n  Main: {{steps: [{LOOK}], on_failure: Undo}}\n  Undo: {{steps: [{stamped}]}}", API)
    assert "before the resume" in question_of(workspace.store.resume("last", force=True))
    assert workspace.store.approve("last", already_done=True).status == "error"
    assert (workspace.store.resume("last", force=True).status, len(service.hits["/pay"])) == ("success", 1)


def test_a_forced_resume_sends_what_another_step_writes(workspace, service):
    service.on("/look", DOWN)
    main = f"Main: {{steps: [{LOOK}, {post('/tell')}], on_failure: Undo}}"
    workspace.run(f"operations:\n  {main}\n  Undo: {{steps: [{post('/tell')}]}}", API)
    assert (workspace.store.resume("last", force=True).status, len(service.hits["/tell"])) == ("success", 2)


def test_a_forced_resume_sends_the_item_that_failed_and_no_other(workspace, service):
    fail_once(service, "b")
    loop = """for_each: {items: [a, b, c], steps: [script: 'RunOperation("<TAG>operation:Pay</TAG>")']}"""
    workspace.run(f"operations:\n  Main: {{steps: [{loop}]}}\n  Pay: {{steps: [{PAY}]}}", API)
    assert (workspace.store.resume("last", force=True).status, paid(service)) == ("success", list("abcb"))


def test_questions_show_item_and_body_masked_and_in_item_order(workspace, service):
    hold, names = threading.Event(), [f"name{number}" for number in range(12)]
    service.on("/pay", *[Reply(hold=hold)] * 12)
    pay = "http: {connection: Api, method: POST, path: /pay, json: {key: '{{ apiKey }}'}}"
    workspace.write(
        f"operations: {{Main: {{steps: [for_each: {{items: {names}, concurrency: 12, steps: [{pay}]}}]}}}}", API
    )
    process = workspace.start("run", workspace.project)
    service.wait_for("/pay", 12)
    process.kill(), process.wait(), hold.set()
    questions = [one["question"] for one in workspace.store.resume("last").waiting]
    assert all(
        f'with {{"key":"***"}} for the item {name} in' in text for name, text in zip(names, questions, strict=True)
    )
    assert SECRET not in json.dumps(questions)


OUT = "http: {connection: Api, method: POST, path: /out, json: {got: '{{ %s }}'}}"


def left_in_doubt(workspace, service, steps):
    service.on("/pay", Reply(drop=True))
    workspace.run(f"operations:\n  Main: {{steps: [{steps}]}}\n  Pay: {{steps: [{post('/pay')}, log: paid]}}", API)
    return workspace.store.resume("last")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (f"{post('/pay')}, {OUT % 'Source'}", {"id": 7}),
        (f"{post('/pay')}, {OUT % 'jitterbit.response'}", '{"id":7}'),
        (f"{{run: Pay, save: paid}}, {OUT % 'paid'}", {"id": 7}),
        (f"for_each: {{items: [1], steps: [{post('/pay')}, set: {{a: 1}}]}}, {OUT % 'Source'}", [{"id": 7}]),
        (f"{post('/pay')}, {{script: Source.id, save: id}}, {OUT % 'id'}", 7),
    ],
)
def test_a_value_that_nobody_gave_is_never_sent_on(workspace, service, steps, expected):
    left_in_doubt(workspace, service, steps)
    run = workspace.store.approve("last", already_done=True)
    assert ("--value" in run.error["message"], counts(service)) == (True, {"/pay": 1})
    question_of(workspace.store.resume("last"))
    assert workspace.store.approve("last", already_done=True, value={"id": 7}).status == "success"
    assert (service.hits["/out"][0].json, len(service.hits["/pay"])) == ({"got": expected}, 1)


@pytest.mark.parametrize("value", ["", "text", "[1]", None, 0, [1]])
def test_a_given_value_is_the_steps_value(workspace, service, value):
    left_in_doubt(workspace, service, post("/pay", save="paid"))
    assert workspace.store.approve("last", already_done=True, value=value).globals["paid"] == value


def test_a_value_that_nothing_reads_is_not_needed(workspace, service):
    left_in_doubt(workspace, service, f"{post('/pay')}, {LOOK}, {OUT % 'Source'}")
    assert workspace.store.approve("last", already_done=True).status == "success"


def test_an_answer_without_the_value_that_is_saved_changes_nothing(workspace, service):
    left_in_doubt(workspace, service, post("/pay", save="paid"))
    with pytest.raises(engine.UsageError, match="--value"):
        workspace.store.approve("last", already_done=True)
    assert len(workspace.store.questions()) == 1


@pytest.mark.parametrize("answer", [{}, {"already_done": True}])
def test_a_run_with_kept_and_doubted_writes_becomes_a_test(workspace, service, answer):
    fail_once(service, "b")
    service.on("/ship", Reply(drop=True))
    loop = f"{{for_each: {{items: [a, b], steps: [{PAY}]}}, {RETRY}}}"
    workspace.run_steps(f"[{loop}, {post('/ship', on_error='continue')}, {post('/ship')}]", API)
    assert workspace.store.approve("last", **answer).status == "success"
    workspace.cli("test", workspace.project, "--from", "last")
    workspace.cli("test", workspace.project)
