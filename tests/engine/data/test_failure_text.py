from engine.data.encoded import encoded
from engine.data.failure_text import LONGEST_MARKED, FailureText, failure_text, made_from
from engine.errors import StepError


def caught(status):
    return failure_text(f"it gave {status}", StepError("", status=status), None)


def test_joined_text_tells_of_the_latest_failure():
    first, second = caught(500), caught(503)
    texts = [first + second, second + first, "a" + second + "b", made_from("joined", [{"all": [second, first]}])]
    assert [text.failure.status for text in texts] == [503] * 4
    assert texts[2] == "ait gave 503b"


def test_long_text_is_plain():
    text = caught(500)
    longest = text + "x" * (LONGEST_MARKED - len(text))
    assert (type(longest), type(longest + "x"), type("x" + longest)) == (FailureText, str, str)


def test_text_that_was_only_picked_from_a_list_is_not_marked():
    members = [caught(500), 2, "a long member", "abc"]
    kinds = [type(made_from(text, [members])) for text in (members[2], members[3], "it gave 500,2")]
    assert kinds == [str, str, FailureText]


def test_encoded_text_stays_encoded():
    text = encoded("it%20gave", "it gave")
    assert made_from(text, [caught(500)]) is text
