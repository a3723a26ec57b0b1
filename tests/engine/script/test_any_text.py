import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.script.functions import MODULES, find_function
from engine.script.operators import BINARY
from tests.engine.script.any_text import check_any_text

QUICK = settings(max_examples=300, derandomize=True, database=None, deadline=None)
NAMES = " ".join(MODULES.values()).split()
PLACES = ["a", "$g", "a[0]", '$g["k"]', "Source.rows"]
VALUES = [
    *PLACES,
    *["_1", "_2", "_3", "_4", "_5", "_6", "0", "-1", "2", "0.5", "1e308", "9223372036854775808", "Sqrt(-1)", "true"],
    *["Null()", "Dict()", "{}", '{1, "a", {2}}', "Date(0)", '""', '"a"', '"%d"', '"<a/>"', '"UTC"', '"\ud800"'],
]
PIECES = [*VALUES, *BINARY, *"()[]{},;.\"'\\$!= \n", "++", "/*", "//", "<trans>", "</trans>", "If(", "While("]


def calls(arguments):
    def call(name, given):
        count = next((n for n in range(len(given), 6) if find_function(name).parameters_for(n) is not None), 0)
        return f"{name}({', '.join((given * 5)[:count])})"

    return st.builds(call, st.sampled_from(NAMES), st.lists(arguments, min_size=1, max_size=3))


expressions = st.recursive(
    st.sampled_from(VALUES),
    lambda inner: st.one_of(
        calls(inner),
        st.builds("({} {} {})".format, inner, st.sampled_from([*BINARY, "&&", "||", ";"]), inner),
        st.builds("({} {} {})".format, st.sampled_from(PLACES), st.sampled_from(["=", "+=", "-="]), inner),
        st.builds("({})[{}]".format, inner, inner),
    ),
    max_leaves=6,
)


@pytest.mark.slow
@QUICK
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_a_value_or_an_error_with_a_position(text):
    check_any_text(text)


@pytest.mark.slow
@QUICK
@given(expressions)
def test_any_expression_gives_a_value_or_an_error_with_a_position(expression):
    check_any_text(f"a = {{1, 2}}; {expression}")
