"""What `logs` prints about one run, about two, and about many."""

import json
import re
import threading

import pytest
from click.testing import CliRunner

from engine.cli.commands.logs import logs
from tests.fakes.service import Reply, eventually
from tests.harness import API

LOOP = """
    operations:
      Main:
        inputs: {last: {type: integer, default: 0}}
        steps:
          - {http: {connection: Api, path: /x}, retry: {attempts: 2, delay: 0}, name: Get}
          - for_each:
              items: [5, 2, "{{ last }}"]
              steps: [{script: 10 / $item, name: Divide}]
"""


def show(workspace, *arguments, exit=0):
    shown = CliRunner().invoke(logs, [*arguments, "--store", str(workspace.store_path)], catch_exceptions=False)
    assert shown.exit_code == exit, shown.output
    return shown.output


@pytest.mark.slow
def test_the_text_has_rows_attempts_and_the_item_that_failed(workspace, service):
    service.on("/x", Reply("busy", 503))
    failed = workspace.cli("run", workspace.write(LOOP, API), exit=1)
    assert 'The run failed in "Main", at item 3: 0.' in failed.stderr
    text = re.sub(r"  (<1|[\d.]+) m?s\b|(?<=503).*|GET \S+", "", show(workspace, "last"))
    assert [line.rstrip() for line in text.splitlines() if "─" in line] == [
        "├─ step Get  success  project.yaml:10  row 2",
        "│  ├─ attempt 1 of 2  error  then a wait of 0 s",
        "│  └─ attempt 2 of 2  success",
        "└─ step for_each  error  project.yaml:11  row 4",
        "   └─ item 3: 0",
        "      └─ step Divide  error  project.yaml:13  row 7",
    ]
    assert 'Failed in "Main", at item 3: 0\ndivision by zero' in text
    full = show(workspace, "last", "--full")
    assert "item 1: 5" in full and "row 5" in full
    assert re.findall(r"attempt \d|response status: \d+", full) == [
        *("attempt 1", "response status: 503", "attempt 2", "response status: 200")
    ]


def test_a_failure_names_the_items_of_nested_loops_even_if_nothing_looked_at_it(workspace):
    run = workspace.run("""
        operations:
          Main:
            steps:
              - for_each:
                  items: [[1], [2, 0, 3]]
                  as: list
                  steps:
                    - for_each: {items: "{{ list }}", steps: [script: 'RunOperation("<TAG>operation:Divide</TAG>"); 1']}
          Divide: {steps: [script: 10 / $item]}
    """)
    assert run.error["items"] == [{"number": 2, "preview": "[2,0,3]"}, {"number": 2, "preview": "0"}]


def test_the_logs_of_all_matching_runs_are_a_line_each(workspace, service, monkeypatch):
    monkeypatch.setattr("engine.cli.commands.logs._PAGE_RUNS", 2)
    project = workspace.load(LOOP, API)
    runs = [project.run(None, {"last": last}).id for last in (1, 0, 2, 5)]

    def streamed(*filters):
        return [json.loads(line) for line in show(workspace, "--full", "--json", *filters).splitlines()]

    assert streamed() == [workspace.store.log(run, full=True) for run in reversed(runs)]
    assert [log["run"] for log in streamed("--status", "success")] == [runs[3], runs[2], runs[0]]
    assert len(streamed("--limit", "3")) == 3
    assert "--json" in show(workspace, "--full", exit=2)


def test_two_runs_are_compared(workspace, service):
    project = workspace.load(LOOP, API)
    first, same, other = (project.run(None, {"last": last}).id for last in (1, 1, 2))
    assert "are equal" in show(workspace, first, "--diff", same)
    text = show(workspace, first, "--diff", other)
    assert "last: [-1-] {+2+}" in text and "Main > Divide  row 6  project.yaml:13  item 3: 1" in text
    assert "output: [-10-] {+5+}" in text
    assert json.loads(show(workspace, first, "--diff", other, "--json")) == workspace.store.diff(first, other)
    assert "name both" in show(workspace, "--diff", other, exit=2)


def test_the_log_says_who_asked_to_cancel_and_that_the_run_is_cancelling(workspace, service, monkeypatch):
    monkeypatch.setattr("engine.api.continuing._CANCEL_WAIT_SECONDS", 0.01)
    service.on("/x", Reply(hold=(hold := threading.Event())))
    execution = workspace.load(LOOP, API).start()
    (thread := threading.Thread(target=execution.run)).start()
    eventually(lambda: service.hits["/x"])
    workspace.store.cancel(execution.id, by="Kim")
    during = show(workspace, "last")
    hold.set()
    thread.join()
    after = show(workspace, "last")
    assert (during.split()[2], after.split()[2]) == ("cancelling", "cancelled")
    assert "asked to cancel by Kim, 20" in during and "asked to cancel by Kim, 20" in after
