from functools import partial

import pytest

from engine.errors import Position, ScriptError
from engine.limits import Limits
from engine.script import compile_script
from engine.script.standalone import StandaloneHost, locate_in
from engine.script.tags import parse_reference

CALL = 'RunOperation("<TAG>operation:Child</TAG>")'


def compiled(text, **options):
    return compile_script(text, partial(locate_in, text), **options)


def test_every_problem_is_found_in_one_pass():
    script = compiled('x = (1 2);\nLenght(x);\n  Left("a");\ny = * 2;\ntotl + y')
    assert [(problem.position.line, problem.position.column) for problem in script.problems] == [
        (1, 8),
        (2, 1),
        (3, 3),
        (4, 5),
        (5, 1),
    ]
    with pytest.raises(ScriptError) as caught:
        script.run(StandaloneHost())
    assert caught.value.position == Position("<script>", 1, 8)


def test_a_broken_statement_keeps_its_references_and_writes():
    script = compiled(f"If({CALL}, $done = true")
    assert len(script.problems) == 1
    assert ([reference.name for reference in script.references], script.writes) == (["Child"], {"done"})


def test_a_sound_script_never_asks_for_a_position():
    assert compile_script("i = 0; While(i < 3, i++); Left(i, 1)", pytest.fail).run(StandaloneHost()) == "3"


@pytest.mark.parametrize(
    ("tag", "kind", "name"),
    [
        ("<TAG>operation:Load A/B: <new></TAG>", "operation", "Load A/B: <new>"),
        ("<TAG>Operations/Sales/Load</TAG>", "operation", "Load"),
        ("<TAG>script:Tidy</TAG>", "script", "Tidy"),
        ("<TAG>Scripts/Tidy</TAG>", "script", "Tidy"),
        ("<TAG>endpoint:database/Shop</TAG>", "connection", "Shop"),
        ("<TAG>endpoint:Shop</TAG>", "connection", "Shop"),
        ("<TAG>activity:tempstorage/Scratch/tempstorage_read/Read/All</TAG>", "connection", "Scratch"),
        ("<TAG>email:Alert</TAG>", "operation", "Alert"),
        ("<TAG>Email Messages/Alert</TAG>", "operation", "Alert"),
        ("<TAG>Sources/Shop</TAG>", "connection", "Shop"),
    ],
)
def test_references(tag, kind, name):
    assert compiled(f'x = "{tag}"').references == [(kind, name, 4)]
    assert parse_reference(tag, kind) == name


def test_a_reference_that_is_put_together_is_not_a_finding():
    script = compiled('RunScript("<TAG>script:" + $name + "</TAG>")')
    assert (script.problems, script.references) == ([], [])


@pytest.mark.parametrize(
    ("text", "reads", "writes", "writes_any"),
    [
        ("$a = $b + $b", {"b": 5}, {"a"}, False),
        ("$a += 1; $b[$c]++", {"a": 0, "b": 9, "c": 12}, {"a", "b"}, False),
        ('Set("x-y", Get("z"))', {"z": 15}, {"x-y"}, False),
        ('AddToDict($d, 1, 2); Set($e, 1, -1); InitCounter("f")', {}, {"d", "e", "f"}, False),
        ('RegExMatch("a", "(a)", "g")', {}, {"g"}, False),
        ("Set($name, 1)", {"name": 4}, set(), True),
        ('Set("a" + 1, 1, 0)', {}, set(), True),
    ],
)
def test_the_globals_that_a_script_uses(text, reads, writes, writes_any):
    script = compiled(text)
    assert (script.reads, script.writes, script.writes_any) == (reads, writes, writes_any)


def test_bound_locals_are_known():
    assert compiled("Item.sku", bound=["item"]).run(StandaloneHost(), bound={"item": {"sku": "A"}}) == "A"
    assert 'did you mean "item"' in compiled("itme.sku", bound=["item"]).problems[0].message


@pytest.mark.parametrize(("before", "after"), [("(", ")"), ("{", "}"), ("If(1, ", ")"), ("- ", ""), ("a = ", "")])
def test_nesting_is_limited(before, after):
    compiled(before * 100 + "1" + after * 100).run(StandaloneHost())
    (problem,) = compiled(before * 101 + "1" + after * 101).problems
    assert "100 deep" in problem.message and "limits.expression_depth" in problem.message


def test_a_raised_nesting_limit_cannot_overflow_the_stack():
    (problem,) = compiled("(" * 5000 + "1" + ")" * 5000, limits=Limits(expression_depth=10_000)).problems
    assert "too deep" in problem.message


@pytest.mark.parametrize(("part", "result"), [(" + 1", 5001), (" && 1", True), ("; 2", 2)])
@pytest.mark.slow
def test_long_chains_are_not_nesting(part, result):
    assert compiled("1" + part * 5000).run(StandaloneHost()) == result
