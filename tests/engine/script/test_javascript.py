import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal
from random import Random

import pytest

from engine.data.values import from_json, to_json
from engine.errors import ScriptError, StepError
from engine.limits import MEBIBYTE
from engine.script.javascript import session
from tests.engine.script.hosts import FakeHost, compiled


class Stop(Exception):
    pass


def run(text, host=None, **limits):
    return compiled(text, **limits).run(host or FakeHost())


def value_of(expression, host=None):
    return run(f"SetScriptResult({expression})", host)


def failure(text, host=None, **limits):
    with pytest.raises(StepError) as caught:
        run(text, host, **limits)
    return caught.value


@pytest.fixture
def calls(monkeypatch):
    """Stands in for the Jitterbit Script functions: set `calls.answer`, and read the calls made."""

    class Calls(list):
        answer = staticmethod(lambda host, values: "row")

    made = Calls()

    def compile_call(call, limits):
        def perform(host, values):
            made.append((call, values))
            return made.answer(host, values)

        return perform

    monkeypatch.setattr(session, "_compile_call", compile_call)
    return made


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("<javascript>\nvar a = 1;\n  var b = ;\n</javascript>", (3, 11), "unexpected token"),
        ("var a = 'é😀'; var b = ;", (1, 23), "unexpected token"),
        ("var a = 1;\r\nvar b = ;\r\n", (2, 9), "unexpected token"),
        ("if (a) {\n  b();\n", (2, 7), "ends too early"),
        ("a = 1;\nb = /(/;", (2, 5), "expecting ')'"),
        ("a = '\0'", (1, 6), "\\u0000"),
        ("a = '\ud800'", (1, 6), "\\ud800"),
        ("} catch (e) {} try {", (1, 1), "unexpected token"),
        ("'use strict';\nwith (a) {}", (2, 1), "with"),
    ],
)
def test_syntax_errors_have_their_place(text, place, words):
    [problem] = compiled(text).problems
    assert (problem.severity, problem.position[1:]) == ("error", place)
    assert words in problem.message
    assert failure(text).position == problem.position


@pytest.mark.slow
def test_checking_runs_nothing_and_survives_deep_nesting():
    assert compiled("while (true) {}").problems == []
    assert compiled("/[" * 100_000).problems
    assert "nests too deeply" in compiled("[" * 100_000).problems[0].message


@pytest.mark.parametrize(
    "text",
    [
        "(async () => SetScriptResult(await 1))()",
        "Promise.reject(1).catch(SetScriptResult)",
        "const late = Promise.reject(1); Promise.resolve().then(() => late.catch(SetScriptResult))",
        "async function f() { throw 1 }; (async () => { try { await f() } catch (e) { SetScriptResult(e) } })()",
        "Promise.allSettled([Promise.reject(1)]).then(([one]) => SetScriptResult(one.reason))",
        "Promise.any([Promise.reject(2), 1]).then(SetScriptResult)",
        "Promise.all([Promise.reject(1), Promise.reject(2)]).then(null, SetScriptResult)",
    ],
)
def test_asynchronous_code_runs_and_may_handle_a_rejection(text):
    script = compiled(text)
    assert (script.problems, script.run(FakeHost())) == ([], 1)


@pytest.mark.parametrize(
    "text",
    [
        "(async () => { throw new Error('no stock') })()",
        "async function main() { await 1; throw new Error('no stock') } main(); SetScriptResult(1)",
        "Promise.reject('no stock')",
        "new Promise((resolve, reject) => reject(new Error('no stock'))).then(() => 1).finally(() => 2)",
        "Promise.resolve().then(() => { throw new Error('no stock') })",
        "Promise.reject(1).catch(() => { throw new Error('no stock') })",
        "new (class { async check() { throw new Error('no stock') } })().check()",
        "[1, 2].forEach(async (n) => { throw new Error(n == 1 ? 'no stock' : 'later') })",
        "(async function* () { throw new Error('no stock') })().next()",
        "Array.fromAsync([1], () => { throw new Error('no stock') })",
    ],
)
def test_an_unhandled_rejection_fails_the_script(text):
    assert failure(text).message == "no stock"
    assert run("SetScriptResult(1)", FakeHost()) == 1


def test_a_rejection_has_its_place_and_keeps_what_was_assigned():
    host = FakeHost()
    with pytest.raises(ScriptError) as raised:
        run("(async () => {\n  $done = await 1;\n  null.x;\n})()", host)
    assert (raised.value.position.line, host.globals.get("done")) == (3, 1)


LONG = ["2345678901.1234567891", "2345678901.1234567892", "2345678901.1234567", "1.000000000000000000001", "1", "0.1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rows.map((row) => ({sum: row.amount})).reverse()", ",".join(f'{{"sum":{n}}}' for n in LONG[::-1])),
        ("[rows[0].amount * 2, rows[0].amount + 1, rows[3].amount + 1]", "4691357802.246914,2345678902.123457,2"),
    ],
)
@pytest.mark.parametrize("given", ["$rows", "JSON.parse($text)"])
def test_a_long_number_keeps_its_digits_when_it_is_moved_and_still_counts(given, text, expected):
    body = "[" + ",".join(f'{{"amount":{number}}}' for number in LONG) + "]"
    host = FakeHost(text=body, rows=from_json(body))
    result = run(f"var rows = {given}, made = {text}; $made = JSON.stringify(made); SetScriptResult(made)", host)
    assert to_json(result) == host.globals.get("made") == f"[{expected}]"
    assert host.globals.written == ["made"]


def test_a_number_written_with_17_digits_is_an_ordinary_one():
    text = """var row = JSON.parse('{"price": 19.989999999999998}');
        SetScriptResult([row.price === 19.99, JSON.stringify({...row, other: 19.99})])"""
    assert run(text, FakeHost()) == [True, '{"price":19.989999999999998,"other":19.99}']


def test_console_points_to_the_log():
    assert "WriteToOperationLog" in failure("console.log(1)").message


def test_reads_and_writes_come_from_code_alone():
    text = """$a = $b / 2; var $c = {$key: x.$member}; $d += 1; // $comment
        '$text' + /$pattern'/.source + `$template ${ {k: $e}.k } $more`; /* $f */
        Jitterbit.SetVar("$g.h", Jitterbit.GetVar("$i.j")); Jitterbit.DbExecute(db, f("$no"), "$out")"""
    script = compiled(text)
    assert script.reads == {name: text.index(f"${name}") for name in "bde"} | {"i.j": text.index('"$i.j')}
    assert (script.writes, script.writes_any) == ({"a", "c", "d", "g.h", "out"}, False)
    assert compiled("Jitterbit.SetVar('$a' + n, 1)").writes_any


@pytest.mark.parametrize("directive", ["", "'use strict';"])
def test_globals_are_shared_in_any_case(directive):
    host = FakeHost(Count=1, rows=[1], kept={"2": 1.0, "1": 0})
    script = "var $New = $count + 1; $COUNT++; $rows.push($new, $unset); $kept; var $rows; var local = 1"
    assert run(directive + script, host) is None
    assert [host.globals.get(name) for name in ("count", "rows", "new")] == [2, [1, 2, None], 2]
    assert sorted(host.globals.names()) == ["Count", "New", "kept", "rows"]
    assert "kept" not in host.globals.written


def test_a_function_may_have_a_dollar_name():
    assert run("function $twice(n) { return 2 * n } SetScriptResult($twice(2))") == 4


def test_a_script_may_reuse_built_in_names():
    assert run("function Map() { this.k = 1 } var Set, Error, JSON = 0; SetScriptResult([new Map()])") == [{"k": 1}]


def test_dotted_computed_and_system_names():
    host = FakeHost(a={"B": 1})
    script = """var first = Jitterbit.GetVar("$a.b"); $a.B = 2; Jitterbit.SetVar("$x." + first, [3]);
        SetScriptResult([first, ...["$a.b", "$x.1", "$jitterbit.operation.name", "$no.such"].map(Jitterbit.GetVar)])"""
    assert run(script, host) == [1, 2, [3], "Main", None]
    assert host.globals.get("x.1") == [3]


def test_an_unset_environment_variable_fails_only_when_read():
    assert value_of("true ? 1 : $unsetKey") == 1
    error = failure("1;\n$unsetKey")
    assert ("variable KEY" in error.message, error.position.line) == (True, 2)


def test_source_arguments_and_bound_names():
    host = FakeHost()
    host.source = {"n": [1]}
    script = compiled("Source.n.push(2); SetScriptResult([Source.n, _1, _2, item])")
    assert script.run(host, ["a", None], {"item": 5}) == [[1, 2], "a", None, 5]
    assert host.source == {"n": [1]}


def test_untouched_members_stay_exact():
    row = {
        "id": 9223372036854775807,
        "price": Decimal("1.50"),
        "long": Decimal("0.12345678901234567890123"),
        "day": date(2026, 1, 5),
        "at": datetime(2026, 1, 5, 1, 2, 3, 456789),
        "data": b"\0\xff",
    }
    host = FakeHost(rows=[{"price": 1}, row], one={**row, "whole": 1.0, "infinite": float("inf")})
    run("$rows.shift(); $one.n = 1.5; $copy = $rows[0]", host)
    assert repr(host.globals.get("rows")) == repr([row])
    assert repr(host.globals.get("copy")) == repr(row)
    assert repr(host.globals.get("one")) == repr({**row, "whole": 1.0, "infinite": float("inf"), "n": 1.5})


def test_big_integers_are_never_rounded():
    host = FakeHost(id=9007199254740993)
    assert value_of("[$id + 1n, 'n' + $id, JSON.stringify({id: $id})]", host) == [
        9007199254740994,
        "n9007199254740993",
        '{"id":9007199254740993}',
    ]
    assert value_of("JSON.stringify(JSON.parse('[-9007199254740993,1.5]'))") == "[-9007199254740993,1.5]"
    assert value_of("JSON.parse('[9007199254740993]', (key, value) => value)") == [9007199254740993]
    assert "TypeError" in failure("$id + 1", host).message
    assert repr(value_of("1e20")) == "1e+20"


@pytest.mark.parametrize("value", ["a\0b", "\ud800", "é😀\u2028", "x" * 200_000, {"__proto__": {"a": 1}}, 2**40, "!"])
def test_values_cross_unchanged(value):
    host = FakeHost(a=value)
    assert run("$b = $a; SetScriptResult([$a])", host) == [value]
    assert host.globals.get("b") == value


def test_values_that_json_lacks():
    assert value_of("[undefined, NaN, {a: undefined}, new Set([1]), new Map([['k', 1]]), new Date(0)]") == [
        *(None, None, {}, [1], {"k": 1}),
        "1970-01-01T00:00:00.000Z",
    ]
    assert run("var s = ''; for (var i = 0; i < 3000; i++) s += 'x'; SetScriptResult(s); s + s") == "x" * 3000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("$a = {}; $a.a = $a", "cannot store $a: circular"),
        ("$a = []; for (var i = 0; i < 200; i++) $a = [$a]", "deeper than 200"),
        ("$a = ['x'.repeat(8001)]", "limits.value_size"),
        ("SetScriptResult(new Array(1001))", "limits.value_size"),
        ("$a = [[], []]; $a[0][600] = $a[1][600] = 1", "limits.value_size"),
        ("$a = function () {}", "not data"),
        ("$a = 10n ** 5000n", "cannot be stored"),
    ],
)
def test_values_that_cannot_be_stored(text, words):
    assert words in failure(text, value_size=8000).message


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("throw new Error('no')", "no"),
        ("throw 'no'", "no"),
        ("throw {code: 1}", '{"code":1}'),
        ("missing()", "ReferenceError: missing is not defined"),
        ("JSON.parse('{')", "SyntaxError"),
        ("(function f() { f() })()", "RangeError: Maximum call stack"),
    ],
)
def test_a_throw_has_its_place_and_keeps_what_came_before(statement, message):
    host = FakeHost()
    error = failure(f"$a = 1; WriteToOperationLog('x'); WriteToOperationLog({{b: 1}});\n\n  {statement}", host)
    assert isinstance(error, ScriptError) and error.position.line == 3
    assert error.message.startswith(message)
    assert (host.globals.get("a"), host.logs) == (1, ["x", '{"b":1}'])


def test_runs_share_nothing():
    run("leak = 1; Array.prototype.leak = 1")
    assert value_of("[typeof leak, typeof [].leak]") == ["undefined", "undefined"]


def test_the_clock_and_random_numbers_come_from_the_host():
    script = "[Math.random(), Math.random(), new Date(), new Date().getHours(), Date(), typeof performance]"
    first, second, *rest = value_of(script)
    assert value_of(script) == [first, second, *rest]
    assert 0 <= first < 1 and first != second
    assert rest == ["2026-01-05T23:30:00.000Z", 23, "Mon Jan 05 2026 23:30:00 GMT+0000", "undefined"]


def test_the_host_is_asked_only_when_needed():
    host = FakeHost()
    assert value_of("new Date(5) instanceof Date || Math.random()", host) is True
    assert (host.clock_reads, host.random.random()) == (0, Random(7).random())
    run("var end = Date.now() + 2000; while (Date.now() < end);", host)
    assert host.clock_reads == 1


@pytest.mark.parametrize("loop", ["try { for (;;); } catch (e) {}", "/(a+)+$/.test('a'.repeat(60) + 'b')"])
def test_the_time_limit_writes_nothing_back(loop):
    host = FakeHost()
    message = failure(f"$a = 1; WriteToOperationLog(1); {loop}", host, javascript_seconds=0.05).message
    assert "time" in message and "limits.javascript_seconds" in message
    assert (host.globals.names(), host.logs, value_of("1")) == ([], [], 1)


def test_a_time_out_of_the_host_passes_through():
    class Late(FakeHost):
        late = False

        def seconds_left(self):
            self.late = True
            return 0

        def checkpoint(self):
            if self.late:
                raise Stop

    with pytest.raises(Stop):
        run("for (;;);", Late())


@pytest.mark.parametrize("item", ["{}", "'x'.repeat(1e5)"])
@pytest.mark.parametrize("holder", ["var a", "let a", "$a"])
def test_the_memory_limit(holder, item):
    error = failure(f"{holder} = []; for (;;) {holder.split()[-1]}.push({item})", javascript_bytes=8 * MEBIBYTE)
    assert "limits.javascript_bytes" in error.message


def test_many_threads_share_one_script():
    script = compiled("try { (function f() { f() })() } catch (e) {} SetScriptResult($n * 2)")
    before = threading.stack_size(256 * 1024)
    try:
        with ThreadPoolExecutor(20) as threads:
            assert list(threads.map(lambda n: script.run(FakeHost(n=n)), range(60))) == list(range(0, 120, 2))
    finally:
        threading.stack_size(before)


def test_host_calls_see_and_set_globals(calls):
    def execute(host, values):
        host.globals.set("name", f"{host.globals.get('id')} {host.globals.get('ids')} {host.logs}")
        return 1

    calls.answer = execute
    script = """$id = 5; $ids = [6]; $name = {}; WriteToOperationLog("first");
        SetScriptResult([Jitterbit.DbExecute("Db", "select [ids]", "$name"), $name])"""
    assert run(script) == [1, "5 [6] ['first']"]
    assert calls == [("DBExecute(_1, _2, $name)", ["Db", "select [ids]"])]
    assert "names of globals" in failure("Jitterbit.DbExecute('Db', 'q', '$a); Other(')").message


def test_a_loop_of_calls_stores_its_collection_once(calls):
    host = FakeHost(rows=[])
    run("var rows = $rows; for (var i = 0; i < 1000; i++) rows.push(Jitterbit.DbLookup('Db', 'q'))", host)
    assert (host.globals.get("rows"), host.globals.written) == (["row"] * 1000, ["rows"])


def test_only_step_errors_of_a_call_can_be_caught(calls):
    def refuse(host, values):
        raise StepError("refused", status=503) if values == ["a"] else Stop

    calls.answer = refuse
    assert run("try { Jitterbit.ReadFile('a') } catch (e) { SetScriptResult(e.message) }") == "refused"
    error = failure("\nJitterbit.ReadFile('a')")
    assert (error.status, error.position.line) == (503, 2)
    with pytest.raises(Stop):
        run("try { Jitterbit.ReadFile('b') } catch (e) {}")


def test_calls_reach_jitterbit_script():
    assert "DBLookup" in failure("Jitterbit.DbLookup()").message


PARENT = """
import os
from engine.errors import Position
from engine.script.javascript import compile_javascript, pool

class Host:
    def checkpoint(self): pass
    def check_stop(self): pass
    def seconds_left(self): return 1000
    def begin_work(self, seconds): return seconds

def run(text): return compile_javascript(text, lambda offset: Position("a.js")).run(Host())
print(run("SetScriptResult(new Date(2026, 0, 5).toISOString())"), flush=True)
print(pool.pool_of(os.getpid())._idle[0]._process.pid, flush=True)
Host.seconds_left = lambda self: print("busy", flush=True) or 1000
run("for (;;);")
"""


def is_running(process_id):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(process_id)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_the_helper_keeps_utc_and_ends_with_its_parent(stop):
    environment = {**os.environ, "TZ": "JST-9"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PARENT], env=environment, text=True, **pipes) as parent:
        midnight, helper, _ = (parent.stdout.readline().strip() for _ in range(3))
        parent.send_signal(stop)
    assert midnight == "2026-01-05T00:00:00.000Z"
    for _ in range(300):
        if not is_running(helper):
            return
        time.sleep(0.1)
    pytest.fail("the helper outlived its parent")


def test_a_call_sees_a_dictionary_that_its_connection_reads(workspace):
    prelude = 'globals: {order: {id: 1}}\nconnections: {Out: {type: folder, path: ., file: "{{ order.id }}.txt"}}\n'
    step = """- javascript: $order.id = 2; Jitterbit.WriteFile("<TAG>Targets/Out</TAG>", "text")"""
    assert workspace.run_steps(step, prelude).error is None
    assert [file.name for file in workspace.project.glob("*.txt")] == ["2.txt"]
