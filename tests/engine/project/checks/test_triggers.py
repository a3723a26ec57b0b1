"""What `check` says of triggers."""

from datetime import UTC, datetime, timedelta
from itertools import takewhile

import pytest

KEY = "variables: {key: {env: KEY, secret: true}}\n"


def with_trigger(lines):
    return f"operations:\n  First: {{steps: [log: a]}}\n  Second:\n    steps: [log: a]\n    {lines}\n"


@pytest.mark.parametrize(
    "trigger",
    [
        "mcp: true\n    description: A tool.",
        "schedule: 0 2 * * MON-FRI",
        "schedule: '@daily'",
        "schedule: {cron: '*/60 */24 * * *', catch_up: false}",
        "api: {path: /, auth: none}",
    ],
)
def test_a_trigger_is_a_starting_point(workspace, trigger):
    assert workspace.problems(with_trigger(trigger)) == []


@pytest.mark.parametrize(
    ("trigger", "words"),
    [
        ("api: {path: /a}", 'error: "api" needs the key "auth": {bearer: KEY}'),
        ("api: {path: /a, auth: }", 'error: "auth" should be {bearer: KEY}'),
        ("api: {path: /a, auth: false}", 'error: "auth" should be {bearer: KEY}'),
        ("api: {path: /a, auth: {}}", 'error: "auth" takes exactly one of'),
        ("api: {path: /a, auth: {bearer: }}", 'error: "auth" takes exactly one of'),
        ("api: {path: /a, auth: {bearer: a, slack: b}}", 'error: "auth" takes exactly one of'),
        ("api: {path: /a, auth: {bearer: ''}}", "error: this key is empty"),
        ("api: {path: /a, auth: {bearer: abc}}", "warning: this key is written in the project"),
        ("api: {path: /a, auth: {bearer: '{{ keyy }}'}}", 'did you mean "key"?'),
        ("api: {path: /a, auth: {hmac: {secret: a, header: a b}}}", 'error: "header" should be the name of a header'),
        ("api: {path: /a, method: GET, auth: {hmac: '{{ key }}'}}", "error: a signature covers the body"),
        ("api: {path: a, auth: none}", 'error: "path" should start with "/"'),
        ("api: {path: '/a?b=1', auth: none}", 'error: "path" cannot have a query'),
        ("api: {path: '/a/{{ id }}', auth: none}", "a segment is plain text, or one input such as {id}"),
        ("api: {path: '/a/:id', auth: none}", "a segment is plain text, or one input such as {id}"),
        ("api: {path: '/a/{id}', auth: none}", 'error: the path names "id", which is no input'),
        ("api: {path: /api/a, auth: none}", "warning: this is served as /api/api/a"),
        ("schedule: {cron: '0 2 * *'}", 'error: "cron" should have 5 fields, not 4'),
        ("schedule: {cron: '0 25 * * *'}", 'error: "cron" has a bad hour in "0 25 * * *"'),
        ("schedule: '*/90 * * * *'", 'error: "cron" has the step 90 for the minute'),
        ("schedule: '0 1,2/36 * * *'", 'error: "cron" has the step 36 for the hour'),
        ("schedule: '0 0 */45 * *'", 'error: "cron" has the step 45 for the day of month'),
        ("schedule: '0 0 * * MON/14'", 'error: "cron" has the step 14 for the day of week'),
        ("schedule: '0 0 * * SAT-SUN/14'", 'error: "cron" has the step 14 for the day of week'),
        (
            "result: '{{ jitterbit.api.request.headers.x_shard_key }}'\n    schedule: '@daily'",
            'error: the header "x_shard_key" is named like',
        ),
        ("schedule: {cron: '0 0 30 2 *'}", 'error: "cron" has a bad day-of-month'),
        ("schedule: {cron: '0 2 * * *', timezone: Berlin}", 'unknown zone "Berlin"; did you mean "Europe/Berlin"?'),
        ("schedule: {cron: '0 2 * * *', timezone: ../x}", 'unknown zone "../x"'),
        ("inputs: {day: {}}\n    schedule: 0 2 * * *", 'error: a schedule cannot give the input "day"'),
    ],
)
def test_mistakes_are_found_with_their_line(workspace, trigger, words):
    (problem,) = workspace.problems(with_trigger(trigger), KEY)
    assert problem.startswith("project.yaml:6:")
    assert words in problem


@pytest.mark.parametrize(
    ("days", "meant"),
    [
        ("FRI-SUN", "Fri Sat Sun"),
        ("tue,sat-sun", "Tue Sat Sun"),
        ("5-0", "Fri Sat Sun"),
        ("SAT-MON", "Mon Sat Sun"),
        ("MON-SUN/2", "Mon Wed Fri Sun"),
        ("SUN-TUE", "Mon Tue Sun"),
    ],
)
def test_a_range_of_days_may_reach_sunday(workspace, days, meant):
    schedule = workspace.load(with_trigger(f"schedule: 0 9 * * {days}")).operations["Second"].schedule
    monday = datetime(2027, 1, 4, tzinfo=UTC)
    week = takewhile((monday + timedelta(days=7)).__gt__, schedule.due_times(monday))
    assert " ".join(f"{slot:%a}" for slot in week) == meant


def test_a_list_of_lines_is_due_once_at_the_times_of_each(workspace):
    written = 'schedule: ["*/30 8-9 * * *", "0 9,10 * * *"]'
    schedule = workspace.load(with_trigger(written)).operations["Second"].schedule
    midnight = datetime(2027, 1, 4, tzinfo=UTC)
    day = takewhile((midnight + timedelta(days=1)).__gt__, schedule.due_times(midnight))
    assert " ".join(f"{due:%H:%M}" for due in day) == "08:00 08:30 09:00 09:30 10:00"
    for wrong, said in (("[]", "at least one line"), ('["0 9 * * *", "0 9 * *"]', "5 fields"), ("[[1]]", "text")):
        (problem,) = workspace.problems(with_trigger(f"schedule: {wrong}"))
        assert said in problem


def test_clashing_routes(workspace):
    assert workspace.problems("""
        operations:
          A: {api: {path: "/o/{a}", auth: none}, inputs: {a: {}}, steps: [log: a]}
          B: {api: {path: "/o/{b}/", auth: none}, inputs: {b: {}}, steps: [log: a]}
          C: {api: {path: "/o/{a}", auth: none, method: PUT}, inputs: {a: {}}, steps: [log: a]}
          D: {api: {path: /o/new, auth: none}, steps: [log: a]}
    """) == [
        'project.yaml:3:19: error: POST /o/{a} already starts "A" (project.yaml:2:19); change the path or the method'
    ]


def test_tools_need_names_of_their_own_and_descriptions(workspace):
    assert workspace.problems("""
        operations:
          Find It: {mcp: true, steps: [log: a]}
          FindIt: {mcp: true, description: Finds it., steps: [log: a]}
    """) == [
        'project.yaml:2:3: warning: "Find It" is offered over MCP; give it a "description" for models to read',
        'project.yaml:3:3: error: "Find It" and "FindIt" would both be the tool "find_it"; rename one of them',
    ]


def test_check_shows_the_next_times(workspace):
    project = workspace.write(with_trigger("schedule: {cron: '15 4 * * SUN', timezone: Asia/Tokyo}"))
    shown = workspace.cli("check", project).stdout
    assert shown.startswith('"Second" is next due Sun ')
    assert shown.endswith(" 04:15 (Asia/Tokyo).\nNo problems.\n")
    found = workspace.json("check", project)
    assert found["problems"] == []
    assert [time[10:] for time in found["schedules"][0]["next"]] == ["T04:15:00+09:00"] * 3
