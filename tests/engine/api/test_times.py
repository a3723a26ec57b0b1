"""The times that `since` and `until` take."""

import time
from datetime import date, datetime, timedelta

import pytest

import engine
from engine.api.store import backend_of
from engine.api.times import read_span
from engine.store.database import change


@pytest.mark.parametrize(("text", "seconds"), [("2h", 7200), ("1h30m", 5400), ("3 Days ago", 259_200), ("now", 0)])
def test_an_amount_counts_back_from_now(text, seconds):
    before = time.time()
    assert before - 0.001 <= read_span(text, None)[0] + seconds <= time.time() + 0.001


def test_a_day_is_local_and_included_whole():
    day = datetime(2026, 3, 1).astimezone()
    assert read_span("2026-03-01", date(2026, 3, 1)) == (day.timestamp(), day.timestamp() + 86_400)
    yesterday = date.fromtimestamp(time.time()) - timedelta(days=1)
    assert read_span("Yesterday", "yesterday") == read_span(yesterday, yesterday)
    assert read_span("1970-01-02T01:00+01:00", "1970-01-03 00:00Z") == (86_400, 172_800)


@pytest.mark.parametrize(
    ("since", "until", "words"),
    [
        ("yesterdy", None, 'did you mean "yesterday"'),
        (None, "2 huors", '"until" is no time.*did you mean "2 hours"'),
        ("2026-02-30", None, "day .*range.*2026-03-01"),
        ("01.03.2026", None, "write it as 30m"),
        ("1h", "2h", "swap them"),
    ],
)
def test_what_is_no_time_is_refused_with_the_nearest(since, until, words):
    with pytest.raises(engine.UsageError, match=words):
        read_span(since, until)


def test_runs_are_chosen_by_their_start(workspace, either_store):
    project = workspace.load("operations: {Main: {steps: [log: hello]}}")
    old, new = project.run().id, project.run().id
    change(backend_of(workspace.store).database, "UPDATE runs SET started = started - 7200 WHERE id = ?", old)
    for search in (None, "hello"):
        spans = [{"since": "1h"}, {"until": "1h"}, {"since": "3h"}, {"until": "3h"}]
        listed = [[run["run"] for run in workspace.store.runs(search=search, **span)] for span in spans]
        assert listed == [[new], [old], [new, old], []]
