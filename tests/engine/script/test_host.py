"""What a script does to the run around it."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from types import SimpleNamespace

import pytest

from engine.errors import Position, ScriptError, StepError
from engine.limits import Limits
from engine.script import ConnectionName, Lazy, Variable, compile_script, functions, script_function
from engine.script.functions import json as json_functions
from engine.script.standalone import StandaloneHost
from tests.engine.script.hosts import host_with, run
from tests.engine.script.reference import function_reference


def raising(error):
    def fail(*arguments):
        raise error

    return fail


def test_a_standalone_host_has_the_globals_and_the_log():
    lines = []
    host = StandaloneHost(lines.append)
    result = run('$Total = 2; WriteToOperationLog("hi"); SetLastError("careful"); 3', host)
    assert (result, host.globals.names(), lines) == (3, ["Total"], ["hi", "careful"])


def test_calls_reach_the_host():
    calls = []
    names = ("run_operation", "run_script", "cancel_chain", "cancel_operation", "last_start", "sleep")
    run(
        """RunOperation("<TAG>operation:A</TAG>"); ReRunOperation(false); RunScript("<TAG>script:B</TAG>", 1, {2});
        CancelOperationChain("done"); CancelOperation("7"); GetLastOperationRunStartTime("<TAG>operation:A</TAG>");
        Sleep(2.9)""",
        host_with(**dict.fromkeys(names, lambda *arguments: calls.append(arguments))),
    )
    assert calls == [("A", True), (None, False), ("B", [1, [2]]), ("done",), ("7",), ("A",), (2,)]


def test_the_clock_and_chance_come_from_the_host():
    def draw():
        host = host_with(random=random.Random(1), now=lambda: datetime(2025, 1, 2, 3, 4, 5, 678901))
        return run("{String(Now()), String(Now_()), GUID(), Random(1, 1e9), RandomString(9)}", host)

    assert draw() == draw()
    assert draw()[:2] == ["2025-01-02 03:04:05", "2025-01-02 03:04:05.678"]


@pytest.mark.parametrize("position", [None, Position("other.jb", 7, 7)])
def test_an_error_of_the_host_passes_through_with_a_position(position):
    error = StepError("refused", position=position, status=503)
    host = host_with(run_script=raising(error))
    with pytest.raises(StepError) as caught:
        run('1;\n  x = 1 + RunScript("<TAG>script:A</TAG>")', host)
    assert caught.value is error
    assert error.position == (position or Position("<script>", 2, 11))
    assert run('Eval(RunScript("<TAG>script:A</TAG>"), GetLastError())', host) == "refused"


@pytest.mark.parametrize("text", ["Eval(While(true, 1), 0)", "IsValid(While(true, 1))"])
def test_a_signal_of_the_host_cannot_be_caught(text):
    class Cancelled(Exception):
        pass

    with pytest.raises(Cancelled):
        run(text, host_with(checkpoint=raising(Cancelled())))


def test_what_a_script_is_given_stays_unchanged():
    shared = {"rows": [2, 1], "text": "a"}
    before = copy.deepcopy(shared)
    host = host_with(source=shared, run_script=lambda name, arguments: shared)
    host.globals.set("g", shared)
    for variable in ("Source", "_1", "item", "$g", "got"):
        changes = 'SortArray(V["rows"]); V["rows"][2] = 3; V["text"] += "b"; V'.replace("V", variable)
        text = f'got = RunScript("<TAG>script:A</TAG>"); {changes}'
        assert run(text, host, [shared], item=shared) == {"rows": [1, 2, 3], "text": "ab"}
        assert shared == before


def test_results_and_arguments_do_not_alias_a_global():
    kept = []
    host = host_with(run_script=lambda name, arguments: kept.extend(arguments))
    kept.append(run("$a[0] = 1; $a", host))
    run('$a[0] = 2; RunScript("<TAG>script:A</TAG>", $a); $a[0] = 3', host)
    assert kept == [[1], [2]]


def test_a_global_that_waits_is_safe_from_a_called_script():
    host = host_with(run_script=lambda name, arguments: run("$a[0] = 100; 1", host))
    assert run('$a[0] = 1; $a + RunScript("<TAG>script:A</TAG>")', host) == [2]


@pytest.mark.parametrize(
    "body",
    [
        "$rows[Length($rows)] = {i}; first = $rows[0]; last = FindByPos(-1, $rows)",
        'Set("rows", i, -1); Length(Get("rows"))',
        'If(!HasKey($rows, Replace(i, "x", "y")), AddToDict($rows, i, i))',
    ],
)
def test_appending_copies_once(body):
    seen = []
    host = host_with(checkpoint=lambda: seen.append(id(host.globals.get("rows"))))
    run(f"i = 0; While(i < 50, {body}; i++)", host)
    assert len(set(seen[1:])) == 1


def test_reading_does_not_copy():
    source = {"rows": [[1]]}
    assert run("rows = Source.rows; IfNull(rows, 0)", host_with(source=source)) is source["rows"]


def test_one_json_text_is_parsed_once(monkeypatch):
    parsed = []
    monkeypatch.setattr(json_functions, "from_json", lambda text: parsed.append(text) or [1, 2])
    assert run('GetJSONString(_1, "/0") + GetJSONString(_1, "/1")', arguments=["[1, 2]"]) == "12"
    assert len(parsed) == 1


def test_threads_share_a_script():
    script = compile_script("a = {}; While(Length(a) < 300, a[Length(a)] = _1); Sum(a)", pytest.fail)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: script.run(StandaloneHost(), [n]), range(8))) == list(range(0, 2400, 300))


@pytest.mark.parametrize(
    "text",
    [
        's = "x"; While(true, s += s)',
        's = "x"; While(true, s = "" + s + s)',
        "a = {}; While(true, a[Length(a)] = 1)",
        "a = {}; While(true, a = {a, a})",
        's = LPad("", 99); Replace(s, " ", s)',
        's = LPad("", 99); RegExReplace(s, " ", s)',
        'a = {"x"}; While(true, a += a)',
        'a = {"x"}; While(true, a = "" + a + a)',
        "RandomString(1001)",
    ],
)
def test_values_are_limited_in_size(text):
    with pytest.raises(ScriptError, match=r"1,000 characters or elements.*limits\.value_size"):
        run(text, host_with(limits=Limits(value_size=1000)))


def test_a_pattern_stops_at_its_limit():
    with pytest.raises(ScriptError, match=r"limits\.regex_seconds is 0\.01"):
        run('RegExMatch(LPadChar("!", "a", 99), "(a|aa)+")', host_with(limits=Limits(regex_seconds=0.01)))


def test_a_pattern_stops_at_the_deadline():
    with pytest.raises(ScriptError, match="ran out of time"):
        run('RegExMatch(LPadChar("!", "a", 99), "(a|aa)+")', host_with(seconds_left=lambda: 0.01))


@pytest.mark.parametrize(
    ("text", "value", "result"),
    [
        ("_1 + 0.2", Decimal("0.10"), Decimal("0.30")),
        ("_1 * 3", Decimal("12345678901234567890123456789.01"), Decimal("37037036703703703670370370367.03")),
        ("_1 * 2 * 0.1", Decimal("10.50"), Decimal("2.100")),
        ("-_1 / 4", Decimal("1"), Decimal("-0.25")),
        ('{_1 == 0.1, _1 < "0.2", "" + _1, Round(_1, 3)}', Decimal("0.10"), [True, True, "0.10", "0.100"]),
        ("Sum({_1, _1, _1})", Decimal("0.1"), Decimal("0.3")),
        ("_1 + 60", date(2025, 1, 1), datetime(2025, 1, 1, 0, 1)),
        ('_1 == Date("2025-01-01")', datetime(2025, 1, 1, tzinfo=UTC), True),
        ("String(_1)", datetime(2025, 1, 1, 2, tzinfo=timezone(timedelta(hours=2))), "2025-01-01 00:00:00"),
        ('{"" + _1, ShortTime(_1), Int(_1)}', time(1, 30), ["01:30:00", "01:30", 5400]),
        ("{Length(_1), String(_1), JSONStringify(_1)}", b"hi", [2, "hi", '"aGk="']),
        ("GetInputString(item.n)", {"n": 5}, "5"),
    ],
)
def test_values_from_a_database(text, value, result):
    assert repr(run(text, arguments=[value], item=value)) == repr(result)


@pytest.mark.parametrize(
    "stylesheet",
    [
        '<xsl:include href="URL"/>',
        "<xsl:template match='/'><xsl:copy-of select='document(\"URL\")'/></xsl:template>",
    ],
)
def test_a_stylesheet_reads_no_file(tmp_path, stylesheet):
    sheet = '<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">{}</xsl:stylesheet>'
    path = tmp_path / "other.xsl"
    path.write_text(sheet.format(""))
    with pytest.raises(ScriptError, match="stylesheet"):
        run('RunXSLT(_1, "<a/>")', arguments=[sheet.format(stylesheet.replace("URL", path.as_uri()))])


def test_a_stylesheet_transforms_each_document():
    sheet = """<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:output method="text"/><xsl:template match="/a">é<xsl:value-of select="@n * 2"/></xsl:template>
    </xsl:stylesheet>"""
    assert run("""RunXSLT(_1, '<a n="1"/>', '<a n="2"/>')""", arguments=[sheet]) == ["é2", "é4"]


def test_another_package_can_add_a_function(monkeypatch):
    @script_function("Fetch")
    def fetch(host, database: ConnectionName, count: int | None, otherwise: Lazy, *outputs: Variable):
        """Fetches a row."""
        for output in outputs:
            output.set(database)
        return otherwise() if count is None else count

    monkeypatch.setattr(functions, "installed", lambda: {"fetch": SimpleNamespace(name="Fetch", load=lambda: fetch)})
    text = 'n = fetch("<TAG>endpoint:database/Shop</TAG>", "3", 1 / 0, a, $b, "c"); {n, a, $b, $c}'
    script = compile_script(text, pytest.fail)
    assert script.run(StandaloneHost()) == [3, "Shop", "Shop", "Shop"]
    assert (script.writes, script.references[0].name) == ({"b", "c"}, "Shop")
    assert "`Fetch(database, count, otherwise[, outputs...])`\n\nFetches a row." in function_reference()
