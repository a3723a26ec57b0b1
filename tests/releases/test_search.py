"""The runs that earlier releases have stored are found, and not by their secrets."""

import shutil

import pytest

import engine
from tests.harness import SECRET
from tests.releases import archive


def test_format_1(workspace):
    workspace.store_path.parent.mkdir()
    shutil.copy(archive.FOLDER / "format-1.db", workspace.store_path)
    store = workspace.store
    _, failed, finished = (run["run"] for run in store.runs())
    assert finished in [run["run"] for run in store.runs(search="REFUNDED 30", tool="refund")]
    assert [run["run"] for run in store.runs(search="label for ***")] == [failed]
    assert store.runs(search=SECRET[-6:]) == []
    assert store.log(finished)["version"] is None


@pytest.mark.parametrize("backend", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
@pytest.mark.parametrize("release", ["2c3da57", "575a434"])
def test_the_runs_of_agents(thaw, outside, release, backend):
    with engine.Store(thaw(release, "agents", backend)[0]) as store:
        tools = {
            (run["run"], step["tool"])
            for run in store.runs()
            for operation in store.log(run["run"])["operations"]
            for step in operation["steps"]
            if step.get("role") == "tool"
        }
        assert tools
        for run, tool in tools:
            assert run in [hit["run"] for hit in store.runs(tool=tool, search=tool.upper())]
        assert store.runs(search="service.invalid/")
        assert store.runs(search=outside.environment["SERVICE_KEY"][-6:]) == []
