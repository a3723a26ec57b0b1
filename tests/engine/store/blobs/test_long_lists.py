"""A list that lives in the store behaves as one in memory does."""

import json
import random

import pytest
import yaml

from tests.harness import API, SECRET
from tests.peak import peak_of

CHANCE = random.Random(5)
CELLS = (["Zoë", "", " a ", chr(127), "B"], ["1", "02", "30"], ["1.50", "2", ".5", "-3"])
CSV = "Id,name,qty,price\n" + "".join(f"{n},{','.join(map(CHANCE.choice, CELLS))}\n" for n in range(300))
READ = "- {file: in.csv, save: rows}\n"


def both_ways(workspace, request, steps):
    """What the steps give with the list in memory, which has to be what they give with it in the store."""

    def outcome():
        run = workspace.run_steps(READ + steps, "globals: {sum: 0, rate: 2}\n", files={"in.csv": CSV})
        return repr((run.result, run.error, run.globals, workspace.messages(run))), run

    in_memory, _ = outcome()
    request.getfixturevalue("short_lists")
    in_store, run = outcome()
    assert workspace.store.inspect(run.id, script="$rows")["result"][-1] == "… 297 more records"
    assert in_store == in_memory
    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    "template",
    [
        "rows | length",
        "[rows[0], rows[-1].id, rows[120:123], rows | first, rows | last]",
        "rows | selectattr('name') | map(attribute='qty') | map('int') | sum",
        "(rows | sort(attribute='name'))[:3]",
        "rows | groupby('name') | map('first') | list",
        "rows | reverse | first",
        "rows | batch(7) | list | length",
        "rows | tojson | length",
        "(rows + [1]) | length",
        "[rows is sequence, rows is iterable, 'y' if rows else 'n', rows == rows, rows[3] in rows]",
        "{'inside': [rows]}",
    ],
)
def test_templates(workspace, request, template):
    assert both_ways(workspace, request, f'- set: {{seen: "{{{{ {template} }}}}"}}').error is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        "script: '{Length($rows), Count($rows), $rows[7][\"qty\"]}'",
        "script: '$copy = $rows; $copy[0] = 1; {$copy[0], $rows[0], Length($copy)}'",
        "script: Length(JSONStringify($rows))",
        "javascript: $seen = $rows.map(row => row.qty).join('')",
        "log: '{% for row in rows %}{{ row.id }}{% endfor %}'",
        "for_each: {items: '{{ rows }}', batch: 70, steps: [script: '$sum += Length($item)']}",
        "for_each: {items: '{{ rows }}', concurrency: 3, steps: [script: '$item[\"id\"]']}",
        "file: {build: a.csv, content: '{{ rows }}'}",
        "file: {build: a.json, content: {all: '{{ rows }}'}}",
        "file: {build: a.xlsx, content: '{{ rows }}'}",
        "file: {build: a.xml, content: {all: {row: '{{ rows[:2] }}'}}}",
        "state: {set: kept, value: '{{ rows }}'}\n- state: {get: kept}",
    ],
)
def test_steps(workspace, request, step):
    assert both_ways(workspace, request, f"- {step}").error is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        "Int(row.qty) * Double(row.price) * $rate",
        "row.qty + row.price",
        "Double(row.price) * 1e14 * Int(row.id)",
        "ToLower(row.name) + ToUpper(row.qty)",
        'row.name + " " + row.ID',
        'If(row.name == "", Null(), ToUpper(Trim(row.name)))',
        'Case(Int(row.qty) > 2 && row.name != "B", "a", !(row.qty == "1") || false, -1, true, 0)',
        'IfEmpty(row.name, "none")',
        "row.qty == 2",
        "$sum += Int(row.qty)",
        "SourceInstanceCount() - TargetInstanceCount()",
        'If(row.qty == "1", Unmap(), 1)',
        "100 / (Int(row.id) - 200)",
        "Int(row.name)",
        "row.missing",
        "row",
    ],
)
@pytest.mark.parametrize("rejects", [{}, {"rejects": "bad"}], ids=["fails", "rejects"])
def test_mappings(workspace, request, script, rejects):
    mapping = {"each": "Source", "as": "row", "where": 'row.qty != "30" || Int(row.id) > 90'}
    mapping["map"] = {"value": script, "inner": {"fixed": 1, "same": "row.name"}}
    both_ways(workspace, request, f"- transform: {json.dumps({'mapping': mapping} | rejects)}")


def test_what_needs_it_whole_is_told_to_use_batches(workspace, short_lists):
    for step in ("javascript: $rows.length", "log: '{{ rows }}'"):
        run = workspace.run_steps(f"{READ}- {step}", "limits: {value_size: 3000}\n", files={"in.csv": CSV})
        assert 'for_each and "batch"' in run.error["message"]


def test_a_secret_in_a_list_is_neither_stored_nor_shown_nor_lost(workspace, service, either_store, short_lists):
    steps = READ + "- approval: Go?\n- http: {connection: Api, method: POST, path: /a, json: '{{ rows[-1] }}'}"
    run = workspace.run_steps(steps, API, files={"in.csv": f"{CSV}300,{SECRET},1,1\n"})
    assert SECRET not in repr(run.globals) + repr(workspace.store.inspect(run.id, script="$rows[300]"))
    workspace.store.approve(run.id)
    assert service.hits["/a"][0].json["name"] == SECRET


def test_the_command_prints_a_list_that_is_larger_than_any_value(workspace):
    csv = "n,text\n" + "".join(f"{n},{'x' * 60}\n" for n in range(80_000))
    workspace.write(
        "limits: {value_size: 1000000}\noperations: {Main: {steps: [{file: in.csv, save: rows}]}}",
        files={"in.csv": csv},
    )
    printed = workspace.json("run", workspace.project)
    assert len(printed["result"]) == 80_000 and printed["result"] == printed["globals"]["rows"]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(workspace):
    steps = READ + "- transform: {mapping: {each: Source, as: row, map: {n: Int(row.n), t: row.text}}}\n"
    steps += "- file: {write: out.jsonl, content: '{{ Source }}'}\n- script: '0'"

    def peak(rows):
        project = workspace.load(
            f"operations: {{Main: {{steps: {json.dumps(yaml.safe_load(steps))}}}}}",
            files={"in.csv": b"n,text\n" + b"".join(b"%d,%0200d\n" % (n, n) for n in range(rows))},
        )
        size, run = peak_of(project.run)
        assert run.error is None
        return size

    assert peak(150_000) < 1.2 * peak(40_000)


def test_a_result_is_a_plain_list_also_after_its_store_is_closed(workspace, either_store, short_lists):
    run = workspace.run_steps(READ, files={"in.csv": CSV})
    workspace.store.close()
    assert len(json.loads(json.dumps(run.to_dict()))["globals"]["rows"]) == len(run.result) == 300
