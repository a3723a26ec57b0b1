import json

import pytest

import engine
from engine.script.signature import ScriptFunction
from operations.sql import functions
from operations.sql.effect import DIVERGED, SQL_EFFECT
from operations.sql.statement import Statement
from tests.engine.script.reference import entry_for
from tests.fakes.service import eventually

CRM = '"<TAG>endpoint:database/Crm</TAG>"'
BEGIN = "$jitterbit.scripting.db.transaction = true; $jitterbit.scripting.db.auto_commit = false;"
COUNT = f'DBLookup({CRM}, "select count(*) from people")'
WAIT = 'If(!RunOperation("<TAG>operation:Ask</TAG>"), RaiseError(GetLastError()));'
FUNCTIONS = dict.fromkeys(member for member in vars(functions).values() if isinstance(member, ScriptFunction))


def add(number, name="new"):
    return f"""DBExecute({CRM}, "insert into people values ({number}, '{name}')");"""


def evaluate(database, *lines, **options):
    return database.run({"script": "\n".join(lines), **options})


@pytest.mark.postgres
@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_the_examples_hold(postgres, workspace, function):
    (workspace.project / "people.csv").write_text("id,name\n3,Lin\n")
    assert entry_for(function).examples
    for example in entry_for(function).examples:
        script, expected = example.split("  // ")
        run = evaluate(postgres, script)
        assert (run.error, run.result) == (None, json.loads(expected))


def test_outputs_and_rows_affected(database):
    run = evaluate(
        database,
        f'found = DBExecute({CRM}, "select id, name, null from people order by id", $id, "$name", $nothing);',
        f'missing = DBExecute({CRM}, "select name from people where id = 9", $name);',
        f"""DBExecute({CRM}, "update people set name = ':x 100%'");""",
        "{found, missing, $id, $name, $nothing, $jitterbit.scripting.db.rows_affected}",
    )
    assert run.result == [1, 0, "1", "Ada", None, 2]


def test_binary_data_comes_as_hex(sqlite):
    assert evaluate(sqlite, f"""DBLookup({CRM}, "select x'4142'")""").result == "4142"


def test_max_rows_caps_the_rows_with_a_warning(database, workspace):
    lookup = f'DBLookupAll({CRM}, "select id from people order by id")'
    most = "$jitterbit.scripting.db.max_rows"
    run = evaluate(
        database, f"{most} = 1; one = {lookup}; {most} = 2; two = {lookup}; {most} = 0; {{one, two, {lookup}}}"
    )
    assert run.result == [[["1"]], [["1"], ["2"]], [["1"], ["2"]]]
    assert ["more rows than the 1 given" in message for message in workspace.messages()] == [True]


@pytest.mark.slow
@pytest.mark.parametrize("call", ["DBExecute", "DBLookupAll", "Jitterbit.DbExecute"])
def test_more_rows_than_the_default_are_an_error(database, call):
    many = "with recursive n as (select 1 as i union all select i + 1 from n where i < {}) select i from n"
    kind = "javascript" if "." in call else "script"
    most, more = (database.run({kind: f'$rows = {call}({CRM}, "{many.format(count)}")'}) for count in (10_000, 10_001))
    assert len(most.globals["rows"]) == 10_000
    assert "more than 10,000 rows; read it in pages, or set $jitterbit.scripting.db.max_rows" in more.error["message"]


def test_a_write_with_more_rows_than_the_connection_allows_is_undone(database):
    run = database.run({"script": f'DBExecute({CRM}, "delete from people returning id")'}, max_rows=1)
    assert ('the connection\'s "max_rows"' in run.error["message"], len(database.names())) == (True, 2)


def test_cache_lookup_remembers_within_a_step(sqlite):
    cached = COUNT.replace("DBLookup", "CacheLookup")
    run = sqlite.run({"script": f"{cached}; {add(3)} $same = {cached}"}, {"script": cached})
    assert (run.globals["same"], run.result) == ("2", "3")


def test_javascript(database):
    script = f"""
        var found = Jitterbit.DbExecute({CRM}, "select name from people where id = 2", "$name");
        var rows = Jitterbit.DbExecute({CRM}, "select id from people order by id");
        SetScriptResult([found, $name, rows, Jitterbit.DbLookup({CRM}, "select 5")]);
    """
    assert database.run({"javascript": script}).result == [1, "Zoë", [["1"], ["2"]], "5"]


@pytest.mark.parametrize(
    ("ending", "status", "kept"),
    [
        ("1", "success", True),
        (f'DBCloseConnection({CRM}); RaiseError("later")', "error", True),
        (f"DBRollbackTransaction({CRM})", "success", False),
        ('RaiseError("stop")', "error", False),
        (add(1), "error", False),
        (f"Eval({add(1)[:-1]}, 0)", "error", False),
        (f"Eval({add(1)[:-1]}, 0); DBCloseConnection({CRM})", "error", False),
        (f"Eval({add(1)[:-1]}, DBRollbackTransaction({CRM})); {add(3)}", "success", True),
    ],
)
def test_how_a_transaction_ends(database, ending, status, kept):
    run = evaluate(database, BEGIN, add(3), f"$seen = {COUNT};", ending)
    assert (run.status, run.globals["seen"], "new" in database.names()) == (status, "3", kept)


def test_a_lookup_of_the_first_of_many_rows_leaves_the_transaction_intact(database):
    many = "with recursive n as (select 1 as i union all select i + 1 from n where i < 100000) select i from n"
    run = evaluate(database, BEGIN, add(3), f'DBLookup({CRM}, "{many}")')
    assert (run.result, database.names()[-1]) == ("1", "new")


@pytest.mark.slow
def test_a_timeout_in_a_transaction_rolls_it_back(database):
    endless = "with recursive n as (select 1 as i union all select i + 1 from n) select count(*) from n"
    script = {"script": f'{BEGIN} {add(3)} DBLookup({CRM}, "{endless}")', "timeout": 1, "on_error": "continue"}
    run = database.run(script, {"script": add(3, "later")}, max_connections=1)
    assert "timed out after 1 s" in run.globals["error"]["message"]
    assert database.names() == ["Ada", "Zoë", "later"]


def test_a_rollback_of_what_is_committed_fails(sqlite):
    undo = f"DBRollbackTransaction({CRM})"
    for run in (sqlite.run({"script": BEGIN + add(3)}, {"script": undo}), evaluate(sqlite, add(4), undo)):
        assert "cannot undo the writes" in run.error["message"]
    handled = evaluate(sqlite, BEGIN, add(5), add(5), on_error=[{"script": undo}])
    assert (handled.error, len(sqlite.names())) == (None, 4)


def test_resume_starts_anew_a_transaction_that_lost_its_writes(sqlite, workspace):
    run = evaluate(sqlite, BEGIN, add(3), f"Eval({add(1, 'again')[:-1]}, 0)")
    assert "lost its earlier writes" in run.error["message"]
    sqlite.query("delete from people where id = 1")
    assert (workspace.store.reopen(run.id).run().error, sqlite.names()) == (None, ["again", "Zoë", "new"])


def test_a_transaction_is_whole_after_a_kill_in_its_middle(database, workspace):
    folder = '"<TAG>Targets/People</TAG>"'
    pause = f'WriteFile({folder}, "", "paused"); While(Length(FileList({folder}, "", "go")) == 0, 0);'
    script = "\n".join([BEGIN, add(3, "before"), pause, add(4, "after")])
    process = workspace.start("run", workspace.write(database.project({"script": script})))
    eventually(lambda: (workspace.project / "paused").exists() and b'"list"' in workspace.stored_bytes())
    process.kill()
    process.wait()
    assert database.names() == ["Ada", "Zoë"]
    (workspace.project / "go").touch()
    assert workspace.store.reopen("last").run().status == "success"
    assert database.names() == ["Ada", "Zoë", "before", "after"]


def test_a_committed_transaction_is_not_sent_again(database, workspace):
    waiting = evaluate(database, BEGIN, add(3), f"DBCloseConnection({CRM});", add(4), WAIT)
    assert len(database.names()) == 3
    assert workspace.store.reopen(waiting.id, answer="approved").run().error is None
    assert len(database.names()) == 4


def test_a_transaction_whose_reads_have_changed_starts_anew(database, workspace):
    insert = f"""DBExecute({CRM}, "insert into people values (9, '" + seen + "')");"""
    waiting = evaluate(database, BEGIN, f"seen = {COUNT};", insert, WAIT)
    database.query("delete from people where id = 1")
    failed = workspace.store.reopen(waiting.id, answer="approved").run()
    assert "a statement now gives another result" in failed.error["message"]
    assert database.names() == ["Zoë"]
    assert workspace.store.reopen(waiting.id).run().status == "waiting"


def test_a_replay_knows_that_a_transaction_has_to_start_anew(sqlite, workspace):
    project = json.loads(sqlite.project({"script": "\n".join([BEGIN, f"{COUNT};", add(3), WAIT])}))
    project["operations"]["Main"]["on_failure"] = "Ask"
    run = workspace.run(json.dumps(project))
    sqlite.query("delete from people where id = 1")
    assert workspace.store.reopen(run.id, answer="approved").run().status == "waiting"
    failed = workspace.store.reopen(run.id, answer="approved").run()
    assert "a statement now gives another result" in failed.error["message"]
    assert workspace.store.reopen(run.id).run().status == "waiting"
    assert workspace.store.reopen(run.id, answer="approved").run().status == "success"
    assert sqlite.names() == ["Zoë", "new"]


def test_a_diverged_statement_is_no_answer_for_a_project_test():
    assert SQL_EFFECT.to_answer({"connection": "Crm", "query": "COMMIT"}, DIVERGED) is None


@pytest.mark.postgres
def test_procedures_and_functions(postgres):
    postgres.query("""
        create procedure rename(wanted int, inout label text, out total int) language sql as
          'update people set name = label where id = wanted; select upper(label), count(*)::int from people';
        create function above(low int) returns setof people language sql as 'select * from people where id > low'
    """)
    run = evaluate(
        postgres,
        f'$label = "it\'s"; CallStoredProcedure({CRM}, "rename", $none, 2, $label, $total);',
        f'{{CallStoredProcedure({CRM}, "public.above", $rows, 1), $rows, $none, $label, $total}}',
    )
    assert (run.error, run.result) == (None, [None, [["2", "it's"]], [], "IT'S", 2])
    missing = evaluate(postgres, f'CallStoredProcedure({CRM}, "above", $rows)')
    assert "no procedure or function above with 0 arguments" in missing.error["message"]


@pytest.mark.parametrize(
    ("mode", "names"), [(1, ["Ada", "Changed", "Lin, Jr."]), (2, ["Ada", "Zoë"]), (3, ["Ada", "Changed"])]
)
def test_loading_a_file(database, workspace, mode, names):
    (workspace.project / "people.csv").write_text('name,id\n"Lin, Jr.",3\nChanged,2\n')
    run = evaluate(database, f'DBWrite("<TAG>Sources/People</TAG>", {CRM}, {mode}, "people", "name, id", "ID", 1)')
    assert database.names() == names
    assert "row 2: " in run.error["message"] if mode == 2 else run.error is None


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (f'DBExecute({CRM}, "begin")', "set $jitterbit.scripting.db.transaction"),
        (f'DBExecute({CRM}, "")', "holds no statement"),
        ('DBLookup("<TAG>Sources/People</TAG>", "select 1")', "is not a database"),
        (f'CallStoredProcedure({CRM}, "f", $rows)', "works with PostgreSQL"),
        (f'CallStoredProcedure({CRM}, "f(); drop table people", $rows)', "is not the name of a procedure"),
        (f'DBLoad("<TAG>Sources/People</TAG>", {CRM}, 2, "people; --", "id")', "is not the name of a table"),
        (f'DBLoad("<TAG>Sources/People</TAG>", {CRM}, 1, "people", "id")', "needs key columns"),
        (f'DBLoad("<TAG>Sources/People</TAG>", {CRM}, 2, "people", "id", "", 0, "dd.mm")', "takes no date formats"),
    ],
)
def test_what_cannot_be_done_is_refused(sqlite, script, message):
    assert message in evaluate(sqlite, script).error["message"]


def test_a_script_on_its_own_has_no_database():
    with pytest.raises(engine.ScriptError, match="put it in a step of a project"):
        engine.evaluate(COUNT)


@pytest.mark.parametrize(
    ("sql", "only_reads"),
    [
        ("SELECT max(id) FROM t WHERE a IN (1) AND b = 'delete(' -- update", True),
        ("with a as (select 1) select * from a;", True),
        ("with a as (delete from t returning 1) select * from a", False),
        ("select nextval('s')", False),
        ('select "count"(1)', False),
        ("select own.count (1)", False),
        ("select * into copy from t", False),
        ("select * from t for update", False),
        ("select 1; drop table t", False),
    ],
)
def test_only_a_plain_query_counts_as_a_read(sql, only_reads):
    assert Statement(sql).only_reads is only_reads
