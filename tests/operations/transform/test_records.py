"""What mappings and scripts make of text that should be a number, of columns, and of XML that occurs once."""

import json

import pytest

CSV = 'E-Mail,qty,more,total,note,flag,empty\nada@example.com,3,10,"1,234.50",n/a,yes,\n'


def map_row(workspace, leaf, settings="", prelude=""):
    steps = f"""
        - file: in.csv
        - transform: {{{settings}mapping: {{each: Source, as: row, map: {{x: {json.dumps(leaf)}}}}}}}
    """
    return workspace.run_steps(steps, prelude, {"in.csv": CSV})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("leaf", "cause"),
    [
        *((f"{name}(row.total)", '"1,234.50" is not a number; read') for name in ("Double", "Int", "Long", "Float")),
        ("Int(row.note)", '"n/a" is not a number'),
        ("Double({row.qty, row.note})", '"n/a" is not a number'),
        ("Round(row.total, 2)", "ParseNumber"),
        ('Format("%.2f", row.total)', "ParseNumber"),
        ('Left("abc", row.note)', "is not a number"),
        ("row.total > 100", "ParseNumber"),
        ("row.total == 1", "ParseNumber"),
        ("n = row.note; n++", "is not a number"),
        ("Bool(row.flag)", '"yes" is neither true nor false'),
        ("If(row.flag, 1, 0)", "neither true nor false"),
        ("true && row.flag", "neither true nor false"),
        ("row.qty + row.more", "would join their digits"),
        ("row.qty + 1", "would join their digits"),
        ("Round(1.5, 2) + Double(row.qty)", "would join their digits"),
        ("n = 0; n += row.qty", "would join their digits"),
        ("Sum({row.qty, row.more})", "would join their digits"),
        ("row.qty < row.more", "the larger number would come first"),
        ("Max({row.qty, row.more})", "the larger number would come first"),
        ('Date(0) > "2025-01-01"', "convert that with Date"),
        ("row.phone", 'no column "phone"; its columns are "E-Mail", "qty", "more"'),
        ('IfNull(row["phone"], "")', 'no column "phone"'),
    ],
)
def test_a_mapping_stops_where_it_would_have_to_guess(workspace, leaf, cause):
    message = map_row(workspace, leaf).error["message"]
    assert message.startswith('the field "x", in record 1 of Source: ')
    assert cause in message


@pytest.mark.parametrize(
    ("leaf", "value"),
    [
        ("ParseNumber(row.total) * Int(row.qty)", 3703.5),
        ('{Double(" -1.5e2 "), Int("7.9"), Bool("TRUE"), Bool("0")}', [-150, 7, True, False]),
        ("{Double(row.empty), Int(row.empty), Date(row.empty), Double(row.empty) + 1}", [None, None, None, 1]),
        ("If(IsValid(Double(row.note)), 1, -1)", -1),
        (
            '{"" + row.qty + row.more, row.qty + "0", String(3) + row.more, row.note + row.qty}',
            ["310", "30", "310", "n/a3"],
        ),
        ('{row.note == 0, InList(row.note, 0, "n/a"), row.qty == 3, row.qty < "4"}', [False, 2, True, True]),
        ('{row.email, row["E MAIL"], row.e_mail, Get(row, "email")}', ["ada@example.com"] * 4),
        ('{HasKey(row, "email"), HasKey(row, "phone")}', [True, False]),
        ('RemoveKey(row, "email"); HasKey(row, "E-Mail")', False),
        ('row["tags"][0] = "a"; {row.tags, row.QTY}', [["a"], "3"]),
        ("d = Dict(); d[GetKeys(row)[0]] = 1; d.other", None),
    ],
)
def test_what_is_clear_is_mapped(workspace, leaf, value):
    run = map_row(workspace, leaf)
    assert (run.error, run.result) == (None, [{"x": value}])


def test_scripts_keep_studios_rule_and_a_mapping_can_ask_for_it(workspace):
    run = map_row(workspace, '{Double(row.total), Int(row.note), row.qty + 1, Int("")}', "numbers: studio, ")
    assert run.result == [{"x": [1, 0, "31", 0]}]
    leaf = '{$first, RunScript("<TAG>script:Read</TAG>", row.total), Eval(Int(row.note), "strict again")}'
    run = map_row(workspace, leaf, """script: '$first = Int("2 kg")', """, "scripts: {Read: {source: Double(_1)}}\n")
    assert run.result == [{"x": [2, 1, "strict again"]}]


def test_an_operation_that_a_mapping_runs_keeps_studios_rule(workspace):
    run = workspace.run("""
        operations:
          Main: {steps: [transform: {mapping: 'RunOperation("<TAG>operation:Other</TAG>"); $n'}]}
          Other: {steps: [script: '$n = Int("2 kg")']}
    """)
    assert run.result == 2


def test_a_loop_is_not_sorted_by_numbers_as_text(workspace):
    run = workspace.run_steps("""
        - transform:
            script: SortInstances("a", {"10", "9"})
            mapping: {a: {each: [1, 2], map: item}}
    """)
    assert "the larger number would come first" in run.error["message"]


def test_two_columns_that_fit_are_an_error_unless_one_is_exact(workspace):
    files = {"in.csv": "Email,e-mail\na,b\n"}
    assert workspace.run_steps("- file: in.csv\n- script: Source[0].Email", files=files).result == "a"
    run = workspace.run_steps("- file: in.csv\n- script: Source[0].email", files=files)
    assert 'could be the column "Email" or "e-mail"' in run.error["message"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "source", ["file: in.csv", """sql: {connection: Db, query: 'select ''ada@example.com'' as "E-Mail"'}"""]
)
@pytest.mark.parametrize(
    "use",
    [
        "for_each: {items: '{{ rows }}', steps: [script: $item.NAME]}",
        """for_each: {items: '{{ rows }}', concurrency: 2, steps: [script: '$item["NAME"]']}""",
        "for_each: {items: '{{ rows }}', steps: [{set: {x: '{{ item.NAME }}'}}, script: $x]}",
        "for_each: {items: '{{ rows }}', steps: [transform: {mapping: $item.NAME}]}",
        "for_each: {items: '{{ rows }}', steps: [run: {operation: Other, with: {row: '{{ item }}'}}]}",
        "transform: {mapping: {each: $rows, where: 'item.NAME != \"\"', map: item.NAME}}",
        """script: 'copy = {$rows[0], $rows[0]}; SortArray(copy, "NAME"); {copy[0].NAME}'""",
    ],
)
def test_a_row_stays_one_over_an_approval(workspace, source, use):
    project = f"""
        connections:
          Db: {{type: sql, url: "sqlite://"}}
        operations:
          Main: {{steps: [{{{source}, save: rows}}, approval: Go on, {{{use}}}]}}
          Other: {{inputs: {{row: {{type: object}}}}, steps: [script: $row.NAME]}}
    """
    found, missing = (
        workspace.store.approve(workspace.run(project.replace("NAME", name), files={"in.csv": CSV}).id)
        for name in ("email", "phone")
    )
    assert (found.error, found.result) == (None, ["ada@example.com"])
    assert 'no column "phone"' in missing.error["message"]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_xml_loops_alike_for_any_number_of_elements(workspace, count):
    steps = """
        - file: in.xml
        - transform:
            mapping:
              n: Length(Source.orders.order)
              first: Source.orders.order[0].sku[0]
              orders:
                each: Source.orders.order
                map: {n: Count(item.sku), skus: {each: item.sku, as: sku, map: 'sku["#text"] + sku["@unit"]'}}
    """
    run = workspace.run_steps(steps, files={"in.xml": f"<orders>{'<order><sku>AB</sku><a/></order>' * count}</orders>"})
    assert run.result == {"n": count, "first": "AB" if count else None, "orders": [{"n": 1, "skus": ["AB"]}] * count}


@pytest.mark.parametrize("each", ["Source", 'Source.a["@id"]', "ToUpper(Source.a.b)", "Dict()"])
def test_nothing_else_is_a_list_of_one(workspace, each):
    steps = f"- file: in.xml\n- transform: {{mapping: {{each: '{each}', map: item}}}}"
    assert "not a list" in workspace.run_steps(steps, files={"in.xml": '<a id="12"><b>xy</b></a>'}).error["message"]


def test_data_that_a_project_test_gives_reads_as_the_file_would(workspace):
    project = """
        operations:
          Main:
            steps:
              - {name: Rows, file: in.csv, save: rows}
              - {name: Document, file: in.xml}
              - transform: {mapping: [{each: $rows, map: item.email}, {each: Source.a.b, map: item}]}
    """
    case = """
        operation: Main
        answers: {Main: {Rows: [[{Email: a}, {n: "1"}]], Document: [{a: {b: xy}}]}}
        expect: {result: [[a, ""], [xy]]}
    """
    workspace.cli("test", workspace.write(project, files={"tests/case.yaml": case}))


@pytest.mark.parametrize("leaf", ["row.a + row.b", "Sum({row.b, row.note, row.a})"])
def test_amounts_with_separators_are_not_joined(workspace, leaf):
    steps = f'- file: in.csv\n- transform: {{mapping: {{each: Source, as: row, map: "{leaf}"}}}}'
    assert (
        "ParseNumber" in workspace.run_steps(steps, files={"in.csv": 'a,b,note\n"1,234.50",1,n/a\n'}).error["message"]
    )
