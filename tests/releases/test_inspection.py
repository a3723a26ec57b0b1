"""Every run in the stores of earlier releases can be looked into without its secrets, and that changes nothing."""

import json

import pytest

from tests.releases import archive

CASES = [
    pytest.param(*key, marks=[pytest.mark.postgres] * ("postgres" in key), id="-".join(key))
    for file in sorted(archive.FOLDER.glob("*/*.json"))
    for key in ((file.parent.name, *file.stem.split("."), case) for case in json.loads(file.read_text()))
]


@pytest.mark.parametrize(("release", "group", "backend", "case"), CASES)
def test_a_stored_run_is_inspected(release, group, backend, case, open_stage, monkeypatch):
    stage = open_stage(release, group, backend, case)
    log = stage.log(full=True)
    monkeypatch.setattr("engine.api.inspection.looking.real_secrets", lambda *arguments: {})
    answer = stage.store.inspect(stage.id)
    steps = [step for operation in log["operations"] for step in operation["steps"] if "line" in step]
    if answer["notes"]:
        assert group == "changed"
    else:
        assert {step["id"]: step["status"] for step in steps}[answer["row"]] == log["status"]
    assert stage.store.inspect(stage.id, steps[0]["id"])["step"] == steps[0]["name"]
    assert (stage.log(full=True), stage.outside.seen) == (log, [])
