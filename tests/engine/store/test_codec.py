import json
from base64 import b64encode, urlsafe_b64encode
from datetime import UTC, date, datetime, time
from decimal import Decimal
from urllib.parse import quote, quote_plus
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.store.codec import TAG, decode, encode
from engine.store.delta import difference
from engine.store.secrets.secrets import Secrets

SECRET = 'pa"ss/Zq81xT+ é>?'
SECRETS = Secrets({"key": SECRET, "pin": "12345678"})
QUICK = settings(derandomize=True, max_examples=300, deadline=None, database=None)

texts = st.lists(st.sampled_from([SECRET, quote(SECRET), TAG, "***", '"', "\\", "\0", "\ud83d", "a"])).map("".join)
scalars = st.one_of(
    texts,
    st.integers(),
    st.binary(),
    st.floats(allow_nan=False),
    st.sampled_from([None, True, 12345678, SECRET.encode(), Decimal("1.10"), date(2026, 1, 2), time(3, 4)]),
    st.sampled_from([datetime(2026, 1, 2, 3, 4, 5, 6), datetime(2026, 1, 2, tzinfo=UTC)]),
)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8)


@pytest.mark.slow
@QUICK
@given(values)
def test_any_value_comes_back_exactly_and_holds_no_secret(value):
    stored = encode(value, SECRETS)
    assert repr(decode(stored, SECRETS)) == repr(value)
    assert b"Zq81xT" not in stored


def test_data_cannot_pose_as_a_reference():
    forged = json.loads(encode(SECRET, SECRETS))
    assert decode(encode(forged, SECRETS), SECRETS) == forged


def test_a_reference_reads_as_a_mask_or_as_todays_secret():
    stored = encode(f"?key={quote(SECRET, safe='')}", SECRETS)
    assert decode(stored) == "?key=***"
    assert decode(stored, Secrets({"key": "new/secret"})) == "?key=new%2Fsecret"


@pytest.mark.parametrize(
    "form",
    [
        quote_plus(SECRET),
        json.dumps(SECRET),
        json.dumps(json.dumps(SECRET)),
        *(
            encoder(f"{'u' * n}{SECRET}!".encode()).decode()
            for n in range(3)
            for encoder in (b64encode, urlsafe_b64encode)
        ),
    ],
)
def test_encoded_secrets_are_masked(form):
    assert len(SECRETS.mask(form).replace("***", "")) <= 9


@pytest.mark.slow
@QUICK
@given(st.lists(st.integers(0, 60)))
def test_cutting_and_streaming_never_show_part_of_a_secret(cuts):
    text = f"a {SECRET} pa {SECRET}{SECRET} z"
    assert all(SECRET[:4] not in SECRETS.mask(SECRETS.cut(text, length)) for length in cuts)
    shown, held, start = "", "", 0
    for end in [*sorted(cuts), len(text)]:
        piece, held = SECRETS.split_stream(held + text[start:end])
        shown, start = shown + piece, end
    assert shown + SECRETS.mask(held) == "a *** pa ****** z"


@pytest.mark.slow
@QUICK
@given(*[st.text("ab", max_size=80).map(str.encode)] * 4)
def test_a_delta_gives_the_request_back(head, old, new, tail):
    delta = difference(head + old + tail, head + new + tail)
    base = head + old + tail
    assert base[: delta.head] + delta.middle + base[len(base) - delta.tail :] == head + new + tail
    assert len(delta.middle) <= len(new) + 32


@pytest.mark.parametrize("fold", [0, 1])
def test_a_time_keeps_its_named_zone_and_which_of_two_equal_hours_it_is(fold):
    moment = datetime(2026, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"), fold=fold)
    assert repr(decode(encode(moment, SECRETS))) == repr(moment)


def test_thousands_of_tokens_are_all_masked():
    tokens = [f"{number:08x}-token" for number in range(3000)]
    secrets = Secrets({})
    secrets.receive([{"access_token": token} for token in tokens])
    assert secrets.mask_text(" ".join(tokens)) == " ".join(["***"] * 3000)
