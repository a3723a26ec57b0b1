"""Logic"""

from __future__ import annotations

from engine.data.values import Value
from engine.errors import ScriptError
from engine.script.frame import FAILURES, Code, Frame, Site
from engine.script.operators import equal
from engine.script.signature import Body, Branch, Condition, script_function
from engine.script.values import to_int

_LOOP_LIMIT = "jitterbit.scripting.while.max_iterations"


@script_function("If")
def if_(site: Site, test: Condition, when_true: Branch, when_false: Branch = lambda frame: None) -> Code:
    """Runs one branch and gives its value. Without `when_false`, a false test gives null.

    If(3 > 2, "more", "less")  // "more"
    If("ordinary text", "yes")  // null
    """
    return lambda frame: when_true(frame) if test(frame) else when_false(frame)


@script_function("Case", pairs=True)
def case(site: Site, test: Condition, value: Branch, *more_pairs: Code) -> Code:
    """Gives the value after the first true test, or null. Nothing else runs. A last test of `true` is the default.

    n = 40; Case(n < 10, "small", n < 100, "medium", true, "large")  // "medium"
    """
    pairs = [(test, value), *zip(more_pairs[::2], more_pairs[1::2], strict=True)]

    def run(frame: Frame) -> Value:
        for holds, branch in pairs:
            if holds(frame):
                return branch(frame)
        return None

    return run


@script_function("While")
def while_(site: Site, test: Condition, body: Body) -> Code:
    """Repeats the body while the test is true, and gives null.

    A test that is still true after `$jitterbit.scripting.while.max_iterations` passes is an error. If that is unset
    or below 1, `limits.loop_passes` applies.

    n = 1; While(n < 100, n = n * 3); n  // 243
    """

    def run(frame: Frame) -> None:
        host = frame.host
        try:
            chosen = to_int(host.globals.get(_LOOP_LIMIT))
            limit = chosen if chosen > 0 else host.limits.loop_passes
            passes = 0
            host.begin_loop()
            while test(frame):
                if passes == limit:
                    raise ScriptError(
                        f"While is still going after {limit:,} passes; check its condition, "
                        f"or raise ${_LOOP_LIMIT}, whose default is limits.loop_passes"
                    )
                passes += 1
                host.checkpoint()
                body(frame)
        except FAILURES as error:
            raise site.failure(error) from None

    return run


@script_function("IfNull")
def if_null(site: Site, value: Branch, fallback: Branch) -> Code:
    """Gives the value, unless it is null: only then the fallback runs.

    IfNull($nickname, "friend")  // "friend"
    IfNull("", "friend")  // ""
    """
    return lambda frame: fallback(frame) if (found := value(frame)) is None else found


@script_function("IfEmpty")
def if_empty(site: Site, value: Branch, fallback: Branch) -> Code:
    """Gives the value, unless it is null or `""`: only then the fallback runs.

    IfEmpty("", "n/a")  // "n/a"
    IfEmpty({}, "n/a")  // []
    """
    return lambda frame: fallback(frame) if (found := value(frame)) is None or found == "" else found


@script_function("Null")
def null() -> None:
    """The null value. Test for it with `IsNull`, because `==` is false for null.

    Null()  // null
    """


@script_function("IsNull")
def is_null(value: Value) -> bool:
    """Whether the value is null, as an unset global is.

    {IsNull($unset), IsNull(false)}  // [true, false]
    """
    return value is None


@script_function("Equal")
def equal_(left: Value, right: Value) -> bool:
    """Compares whole arrays and dictionaries, giving one answer. Types convert as for `==`, and null equals null.

    Equal({4, {5}}, {"4", {5}})  // true
    Equal({4}, {4, 4})  // false
    """
    return equal(left, right)


@script_function("InList")
def in_list(value: Value, *candidates: Value) -> int:
    """The position, from 1, of the first candidate that equals the value, or 0.

    InList("EUR", "USD", "EUR")  // 2
    InList("JPY", "USD", "EUR")  // 0
    """
    return next((place for place, candidate in enumerate(candidates, 1) if equal(value, candidate)), 0)
