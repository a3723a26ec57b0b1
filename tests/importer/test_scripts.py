"""Scripts, chains, schedules and variables."""

import pytest
import yaml

from tests.importer.exports import SEALED, entity, id_of, operation, script, source, target, variable


def test_references_become_names(imported):
    double, other = script("Double", "_1 * 2"), operation("Other: a/b", "$seen = $seen + 1")
    out, back = target("Notes", file_name="n.txt"), source("Notes", file_name="n.txt")
    code = f"""$seen = RunScript({double.ref}, 20); RunOperation({other.ref.replace('"', "'")});
        WriteFile({out.ref}, "a"); WriteFile({out.ref}, $seen); ReadFile({back.ref})"""
    project = imported(operation("Main", code, f"ReadFile({back.ref})"), double, other, out, back)
    assert project.problems == {}
    assert [project.run().status for _ in "ab"] == ["success"] * 2
    assert project.temporary() == {"n.txt": b"a41"}


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (f'RunOperation("op.{id_of("gone")}")', "refers to an operation that is not in the export"),
        (f'SfLookup("so.{id_of("org")}", "select")', "Salesforce"),
        ('RunPlugin("plugin:x")', "RunPlugin"),
        ("If(1,", "unconverted/"),
        ("If(1", 'the "(" is still open'),
        ("1;\n" * 20 + "If(1", 'the "(" at line 21, column 3 is still open'),
        pytest.param("1 " + "/* " * 50_000, "unconverted/", id="open comments"),
        pytest.param('"a\\' * 50_000, "unconverted/", id="open quotes"),
        ("1;\n" * 20 + "NoSuchFunction()", "unconverted/main-0.jb, line 21"),
        ('<NETSUITE_FUNCTION contentId="1" role="NetSuite Function"/>', "through a connector"),
        ('<SCRIPT contentId="1"/>', "a script of it is not in the export"),
    ],
)
def test_what_cannot_be_carried_over_fails_with_the_reason(imported, step, said):
    main = operation("Main", step)
    project = imported(
        main,
        operation("Always", f"1; RunOperation({main.ref})"),
        operation("Before", "1", success_operation_id=main),
        operation("Perhaps", f"If(false, RunOperation({main.ref}))"),
        operation("On failure", "1", failure_operation_id=main),
    )
    assert set(project.problems) == {"Main", "Always", "Before"}
    assert said in "".join(project.problems["Main"])
    assert said in project.notes
    assert "Not imported" in project.run().error["message"]


@pytest.mark.parametrize("padding", ["", "\n$a = 1;" * 50])
def test_a_reason_that_quotes_a_placeholder_is_no_error_itself(imported, padding):
    project = imported(operation("Main", '$a = 1; $b = "{{ a }}";' + padding))
    assert "{{ a }}" in project.problems["Main"][0]
    assert "Not imported" in project.run().error["message"]


def test_javascript_and_text_outside_the_tags(imported):
    steps = '<javascript>Jitterbit.SetVar("$n", [1, 2].length)</javascript>', script("Text", "<b><trans>$n</trans></b>")
    assert imported(operation("Main", *steps)).run().result == "<b>2</b>"


def test_a_global_that_nothing_sets_is_null_and_listed(imported):
    project = imported(operation("Main", "$jitterbit.target.http.ssl_cert_id = 1; IsNull($from.outside)"))
    assert project.run().result is True
    assert "never set\n\n- `from.outside`" in project.notes
    assert "no effect here\n\n- `jitterbit.target.http.ssl_cert_id`" in project.notes


def test_variables_and_defaults_in_settings(imported, monkeypatch):
    out = target("Out", file_name="[Region]-[part{all}]{{x}}.txt")
    project = imported(operation("Main", f'WriteFile({out.ref}, "a")'), out, variable("Region"), variable("part", ""))
    assert project.variables == ["Region"]
    assert "\nPROJECT_REGION=\n" in project.files[".env.example"]
    monkeypatch.setenv("PROJECT_REGION", "west")
    assert [project.run().error, project.run(part="one").error] == [None, None]
    assert set(project.temporary()) == {"west-all{{x}}.txt", "west-one{{x}}.txt"}


def test_what_no_operation_uses_is_kept_or_listed(imported):
    project = imported(operation("Main", "1"), script("Old", "$a = 1"), source("Idle", "FTP", password=SEALED))
    assert project.files["unused/old.jb"] == "$a = 1\n"
    assert 'the source "Idle"' in project.notes
    assert project.variables == []


DAILY = {"occurs": 1, "daily": 1}
EVERY = DAILY | {"frequency": 0, "frequency_every_hm": 1}
ONCE = {"frequency": 1, "frequency_once_time": "06:30:00"}


@pytest.mark.parametrize(
    ("items", "cron"),
    [
        (DAILY | ONCE, "30 6 * * *"),
        (ONCE | {"occurs": 2, "weekly": 1, "sun": 1, "mon": -1, "fri": 1}, "30 6 * * 0,5"),
        (ONCE | {"occurs": 3, "monthly": 0, "monthly_a_day": 15}, "30 6 15 * *"),
        (EVERY | {"frequency_every_num": 15}, "*/15 * * * *"),
        (
            EVERY | {"frequency_every_num": 30, "frequency_start_time": "08:00", "frequency_end_time": "17:59"},
            "0,30 8-17 * * *",
        ),
        (
            EVERY | {"frequency_every_num": 15, "frequency_start_time": "08:00", "frequency_end_time": "18:00"},
            ["*/15 8-17 * * *", "0 18 * * *"],
        ),
        (EVERY | {"frequency_every_num": 90}, ["0 */3 * * *", "30 1-22/3 * * *"]),
        (EVERY | {"frequency_every_num": 5, "frequency_start_time": "22:00", "frequency_end_time": "02:00"}, None),
        (ONCE | {"occurs": 1, "daily": 2}, None),
        (DAILY | ONCE | {"duration_yesno_end": 1, "duration_end_date": "2020-01-01"}, None),
    ],
)
def test_a_schedule_has_just_its_times_or_needs_work(imported, items, cron):
    schedule = entity("Schedule", "Plan", timezone_id="Australia/Sydney", **items)
    project = imported(operation("Main", "1", schedule_id=schedule, timeoutseconds=21600))
    written = yaml.safe_load(project.files["operations/main.yaml"])["Main"]
    assert written.get("schedule") == (cron and {"cron": cron, "timezone": "Australia/Sydney", "catch_up": False})
    assert (written["timeout"], bool(project.problems)) == ("6h", cron is None)
