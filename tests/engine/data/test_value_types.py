from datetime import date, datetime
from decimal import Decimal
from pathlib import PurePosixPath

import pytest

from engine import from_json
from engine.data import value_types
from engine.data.value_types import VALUE_TYPES, ValueType, type_of
from engine.data.values import as_text, describe, to_json, to_value
from engine.script.values import to_text
from engine.store import codec
from engine.store.secrets.secrets import Secrets


@pytest.mark.parametrize("row", VALUE_TYPES, ids=lambda row: row.tag)
def test_each_row_reads_its_example_and_survives_the_store(row):
    value = row.read(row.example.strip('"'))
    assert type_of(value) is row
    assert repr(codec.decode(codec.encode([value], Secrets({})))) == repr([value])


def test_the_nearest_base_class_gives_the_type():
    class Moment(datetime):
        pass

    assert type_of(Moment(2026, 3, 1)).tag == "datetime"
    assert [type_of(value) for value in (None, True, 1, 1.5, "a", [], {}, object())] == [None] * 8


def test_one_row_adds_a_type_everywhere(monkeypatch, request):
    row = ValueType("pathlib.PurePosixPath", "path", "a path", "a/b", str, str, PurePosixPath, may_hold_secrets=True)
    for module in (value_types, codec):
        monkeypatch.setattr(module, "VALUE_TYPES", (*VALUE_TYPES, row))
    value_types._type_of_class.cache_clear()
    request.addfinalizer(value_types._type_of_class.cache_clear)
    path, secrets = PurePosixPath("in/s3cr3t-value-123"), Secrets({"key": "s3cr3t-value-123"})

    assert (to_value(path), describe(path), to_json([path])) == (path, "a path", '["in/s3cr3t-value-123"]')
    assert as_text(path) == to_text(path) == "in/s3cr3t-value-123"
    stored = codec.encode(path, secrets)
    assert b"s3cr3t" not in stored
    assert codec.decode(stored, secrets) == path
    assert codec.decode(stored) == secrets.mask(path) == PurePosixPath("in/***")


def test_json_keeps_every_digit_and_has_no_nan():
    value = {"é\u2028": [Decimal("1.10E+3"), Decimal("1E+500"), Decimal("NaN"), float("inf"), b"ab", date(2026, 3, 1)]}
    assert to_json(value) == '{"é\u2028":[1100,1E+500,null,null,"YWI=","2026-03-01"]}'
    assert to_json({"a": [Decimal(1)], "b": {}}, 2) == to_json({"a": [1], "b": {}}, 2)
    assert to_json({"a": [1], "b": {}}, 2) == '{\n  "a": [\n    1\n  ],\n  "b": {}\n}'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1" * 5000, "a number has more than 4,300 digits"),
        ("[1e999999]", "a number has an exponent beyond 200,000"),
        ("[NaN]", "NaN is not a JSON number"),
    ],
    ids=["digits", "exponent", "nan"],
)
def test_a_number_that_json_cannot_give_is_refused_in_our_words(text, cause):
    with pytest.raises(ValueError, match=f"^{cause}$"):
        from_json(text)
