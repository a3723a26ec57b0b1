from datetime import UTC, datetime, time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.errors import Position
from engine.project.source.yaml_reader import read_yaml
from engine.store.secrets.secrets import Secrets
from engine.testing.tags import with_tags, without_tags
from engine.testing.yaml_writer import write_yaml
from tests.harness import SECRET

SECRETS = Secrets({"key": SECRET})
PIECES = [*"\n\n\n  \t\r:#-?'\"\\{[,&*!|>%@`\x85\xa0\u2028\ufeff\ud83d", "---", "...", "<<", "1", ".5", "null", SECRET]
WORDS = ["$secret", "form", "$text", "$date", "$unset", "$pairs", "$file", "name", "$records"]
texts = st.text() | st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.sampled_from(WORDS)
scalars = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.just(10**150), st.floats(), st.decimals(), texts, texts),
    *(
        st.binary(),
        st.just(b"\xff" + SECRET.encode()),
        st.dates(),
        st.just(datetime(2026, 3, 1, 9, tzinfo=UTC)),
        st.just(time(9)),
    ),
)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8)


def read_back(value):
    text = write_yaml({"value": with_tags(value, SECRETS)}) + write_yaml({"next": 1})
    assert "Zq81xT" not in text
    return without_tags(read_yaml("a.yaml", text)["value"], SECRETS, Position("a.yaml"), None)


@pytest.mark.slow
@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(values)
def test_any_value_is_read_back_as_it_was(value):
    assert repr(read_back(value)) == repr(value)


def test_data_may_nest_deeper_than_yaml():
    value = SECRET
    for _ in range(190):
        value = [value]
    assert read_back(value) == value
