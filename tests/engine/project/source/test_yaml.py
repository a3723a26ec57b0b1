import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import ProjectError
from engine.project.source.yaml_nodes import plain
from engine.project.source.yaml_reader import read_yaml


def read(text):
    return plain(read_yaml("f.yaml", text))


@pytest.mark.parametrize(
    "text", ["NO", "on", "yes", "01234", "12:30", "2026-01-05", "+15550100", "0x1F", "1e5", "1_000", "Null"]
)
def test_what_only_looks_like_a_type_stays_text(text):
    assert read(f"a: {text}") == {"a": text}


def test_the_few_implicit_types():
    values = read("[true, False, null, ~, 0, -7, 1.50, .5, 1e-3, 9007199254740993, '7']")
    assert values == [True, False, None, None, 0, -7, 1.5, 0.5, 0.001, 9007199254740993, "7"]


def test_keys_are_always_text():
    assert read("{1: a, true: b, null: c}") == {"1": "a", "true": "b", "null": "c"}


def test_anchors_and_merges():
    data = read("a: &a {x: 1, y: 2}\nb: &b {x: 9, z: 3}\nc: {y: 5, <<: [*a, *b]}")
    assert data["c"] == {"y": 5, "x": 1, "z": 3}


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99))


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("a: 1\nb: 2\na: 3", "3:1", "already on line 1"),
        ("if: !$done", "1:5", "quotes"),
        ("if: ! $done", "1:5", "quotes"),
        ("a: !!python/object:os.system x", "1:4", "tags are not allowed"),
        ("a: {{ name }}", "1:5", "quotes"),
        ("a: {{ name }} more", "1:5", "quotes"),
        ("a:\n\tb: 1", "2:1", "spaces, not tabs"),
        ("```yaml\na: 1", "1:1", "Markdown"),
        ("a:\xa01\nb: 2", "1:3", "non-breaking"),
        ("a:\n\xa0\xa0b: 1", "2:1", "non-breaking"),
        ("a:\n  -\xa0b", "2:4", "non-breaking"),
        ("Find\xa0Contact: 1", "1:5", "non-breaking"),
        ("a\u200b: 1", "1:2", "U+200B"),
        ('a: "C:\\users"', "1:9", "single quotes"),
        ('a: "C:\\Users\\x"', "1:9", "single quotes"),
        ("a: Note: this", "1:8", "quotes"),
        ('a: "C:\\data"', "1:7", "single quotes"),
        ('a: "open\nb: 1', "1:4", "close the quote"),
        ("a: [1, 2\nb: 1", "1:4", "close the bracket"),
        ("a:\n    b: 1\n  c: 2", "3:3", "line this up"),
        ("a: *nope", "1:4", "anchor"),
        ("a: &a [*a]", "1:8", "anchor"),
        ("a: 1\n---\nb: 2", "3:1", "second YAML document"),
        ("é: 1\nb: \x07", "2:4", "U+0007"),
        ("a: {<<: 3}", "1:9", "mapping"),
        pytest.param("[" * 99 + "]" * 99, "1:65", "64 levels", id="deep"),
        pytest.param("- " * 100_000, "1:129", "64 levels", id="very deep"),
        pytest.param(BOMB, "6:10", "100,000 values", id="alias bomb"),
        pytest.param(DEEP_ALIASES, "64:12", "64 levels", id="deep through aliases"),
    ],
)
def test_a_mistake_has_a_place_and_a_fix(text, place, words):
    with pytest.raises(ProjectError) as caught:
        read(text)
    assert str(caught.value).startswith(f"f.yaml:{place}: error")
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("text", "line", "column"),
    [
        ("a: x = HERE", 1, 8),
        ("a: 'it''s HERE'", 1, 11),
        ('a: "\\"q\\"\\n\\u00e9 HERE"', 1, 19),
        ("a: | # note\n  one\n\n    two HERE\n", 4, 9),
        ("a: >-\n  one\n  two\n\n  HERE\n", 5, 3),
        ("a: one\n   two HERE", 2, 8),
        ("a: &name |\n  HERE", 2, 3),
        ("é: [ü, 'ß HERE']", 1, 11),
    ],
)
def test_a_place_inside_text_is_found_in_the_file(text, line, column):
    (value,) = read_yaml("f.yaml", text).values()
    value = value[-1] if isinstance(value, list) else value
    assert value.locate(value.index("HERE")) == ("f.yaml", line, column)


@pytest.mark.slow
@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"\n\n  \t:-[]{},'\"#&*!|>?%\\é\x85", "a", ": ", "- ", "<<", "---", "1"])).map("".join)
)
def test_any_text_gives_a_value_or_an_error_with_a_place(text):
    try:
        read(text)
    except ProjectError as error:
        assert error.problems[0].position.line >= 1


def test_a_non_breaking_space_is_fine_in_a_value_or_in_quotes():
    assert read_yaml("f.yaml", "a: note:\xa0b\n'c\xa0d': [5\xa0km]") == {"a": "note:\xa0b", "c\xa0d": ["5\xa0km"]}
