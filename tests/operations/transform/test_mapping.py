import textwrap

import pytest

from operations.transform import functions
from tests.engine.script.reference import entry_for

PRELUDE = """\
globals:
  order:
    customer: {name: ada}
    items:
      - {sku: A, qty: 2, tags: "b,a", parts: [{n: 1}, {n: 2}]}
      - {sku: B, qty: 0, tags: ""}
      - {sku: C, qty: 1, tags: "z", parts: [{n: 0}], note: gift}
"""
START = "operations:\n  Main:\n    steps:\n      - transform: {mapping: $order}\n      - transform:\n"


def project(mapping, script=None):
    """The mapping starts on line 14."""
    text = START + "          mapping:\n" + textwrap.indent(textwrap.dedent(mapping).strip("\n"), " " * 12) + "\n"
    return text + (f"          script: '{script}'\n" if script else "")


@pytest.fixture
def mapped(workspace):
    def run(mapping, script=None):
        outcome = workspace.run(project(mapping, script), PRELUDE)
        assert outcome.error is None
        return outcome.result

    return run


def test_objects_lists_and_constants(mapped):
    mapping = """
        buyer: {name: ToUpper(Source.customer.name), currency: '"EUR"', prefix: $prefix}
        fixed: [1, 1.5, true, null, "", {}, [], 1 + 1]
    """
    assert mapped(mapping, script='$prefix = "Dr"') == {
        "buyer": {"name": "ADA", "currency": "EUR", "prefix": "Dr"},
        "fixed": [1, 1.5, True, None, "", {}, [], 2],
    }


def test_flatten_gives_one_row_for_each_line_and_index_numbers_the_items(mapped):
    mapping = """
        each: Source.items
        index: line
        flatten: true
        map:
          each: item.parts
          as: part
          index: place
          map: [item.sku, line, place, TargetInstanceCount()]
    """
    assert mapped(mapping) == [["A", 1, 1, 1], ["A", 1, 2, 2], ["C", 3, 1, 3]]


@pytest.mark.parametrize(
    ("keys", "said"),
    [("index: item", "another name than the item"), ("index: 1", "should be a name"), ("flatten: 2", "true or false")],
)
def test_check_finds_a_bad_index_or_flatten(workspace, keys, said):
    (problem,) = workspace.problems(project(f"each: Source.items\n{keys}\nmap: item"), PRELUDE)
    assert problem.startswith("project.yaml:15:")
    assert said in problem


def test_fields_as_text(workspace):
    steps = "- transform: {fields: text, mapping: {each: [1], where: item > 0, map: [item > 0, 'Array()', Null()]}}"
    assert workspace.run_steps(steps).result == [["1", "{}", None]]


def test_loops_nest_and_see_the_items_around_them(mapped):
    mapping = """
        each: Source.items
        map:
          parts: {each: item.parts, as: part, where: part.n > 0, map: item.sku + part.n}
          again: {each: item.parts, map: item.n}
          sku: item.sku
    """
    assert mapped(mapping) == [
        {"parts": ["A1", "A2"], "again": [1, 2], "sku": "A"},
        {"parts": [], "again": [], "sku": "B"},
        {"parts": [], "again": [0], "sku": "C"},
    ]


def test_fields_can_be_left_out(mapped):
    mapping = """
        each: Source.items
        map:
          note: If(IsNull(item.note), Unmap(), item.note)
          stock: {where: item.qty > 1, map: {qty: item.qty}}
          list: [Unmap(), 1]
    """
    assert mapped(mapping) == [{"stock": {"qty": 2}, "list": [1]}, {"list": [1]}, {"note": "gift", "list": [1]}]


def test_a_field_can_be_called_each_or_where(mapped):
    result = mapped(r"{a: {\each: 1, map: 2}, b: {\where: 3, map: 4}, c: {\\each: 5, where: 6}}")
    assert result == {"a": {"each": 1, "map": 2}, "b": {"where": 3, "map": 4}, "c": {r"\each": 5, "where": 6}}


def test_fields_run_in_order_and_change_neither_the_source_nor_each_other(mapped):
    mapping = """
        first: $seen = Array(); $seen[0] = 1; $seen
        second: $seen[0] = 2; $seen
        changed: {each: Source.items, map: 'item["sku"] = "X"; item.sku'}
        kept: Source.items[0].sku
    """
    assert mapped(mapping) == {"first": [1], "second": [2], "changed": ["X"] * 3, "kept": "A"}


def test_a_script_alone_passes_the_source_on(workspace):
    run = workspace.run(START + "          script: $count = Length(Source.items)", PRELUDE)
    assert (run.result["customer"], run.globals["count"]) == ({"name": "ada"}, 3)


def test_counts(mapped):
    mapping = """
        top: [CountSourceRecords(), RecordCount()]
        rows:
          each: Source.items
          where: $before = TargetInstanceCount(); item.qty > 0
          map:
            [SourceInstanceCount(), TargetInstanceCount(), RecordCount(), AutoNumber(), $before, CountSourceRecords()]
    """
    assert mapped(mapping) == {"top": [1, 1], "rows": [[1, 1, 1, 1, 0, 3], [3, 2, 2, 2, 1, 3]]}


def test_instances_set_by_a_parent_last_for_its_record(mapped):
    mapping = """
        each: Source.items
        where: If(item.qty > 1, SetInstances("pairs", {{1, 2}, {3, 4}})); true
        map:
          pairs:
            each: []
            map: ArgumentList(a, b); a + b + GetInstance()[0]
    """
    assert mapped(mapping) == [{"pairs": [4, 10]}, {"pairs": []}, {"pairs": []}]


def test_sorting_by_several_keys(mapped):
    script = 'SortInstances("rows", {1, Null(), 1, 2}, false, {"b", "c", "a", "d"})'
    assert mapped("rows: {each: [0, 1, 2, 3], map: item}", script) == {"rows": [3, 2, 0, 1]}


EXAMPLES = {
    "Unmap": {"tags": []},
    "TargetInstanceCount": {"it": "line 1", "tags": []},
    "RecordCount": {"it": True, "tags": []},
    "AutoNumber": {"it": 10, "tags": []},
    "SourceInstanceCount": {"it": "row 1", "tags": []},
    "CountSourceRecords": {"it": False, "tags": []},
    "GetInstance": {"it": "A", "tags": []},
    "SetInstances": {"it": True, "tags": ["b", "a"]},
    "SortInstances": {"it": True, "tags": [1, 2]},
}


@pytest.mark.parametrize("name", [name for name, member in vars(functions).items() if hasattr(member, "aliases")])
def test_the_example_in_the_manual_runs(mapped, name):
    function = getattr(functions, name)
    (example,) = entry_for(function).examples
    tags = EXAMPLES[function.name]["tags"] if name == "sort_instances" else []
    mapping = (
        f"{{each: Source.items, where: item.qty > 1, map: {{it: '{example}', tags: {{each: {tags}, map: item}}}}}}"
    )
    assert mapped(mapping) == [EXAMPLES[function.name]]


def test_an_error_names_the_field_the_records_and_the_line(workspace):
    mapping = """
        lines:
          each: Source.items
          map:
            parts:
              each: item.parts
              as: part
              map: {share: 1 / part.n}
    """
    error = workspace.run(project(mapping), PRELUDE).error
    place = 'the field "lines.parts.share", in record 1 of item.parts, in record 3 of Source.items'
    assert error["message"].startswith(f"{place}: division by zero")
    assert error["line"] == 20


@pytest.mark.parametrize(
    ("mapping", "script", "message"),
    [
        ("a: {each: Source.customer, map: 1}", None, '"each" of the field "a": it gave a dictionary, not a list'),
        ("""a: {each: '"[1]"', map: 1}""", None, "JSONParser"),
        ("a: {each: Source.items, where: item.sku, map: 1}", None, '"where" of the field "a", in record 1 of Source'),
        ("a: {each: Source.items, where: Unmap(), map: 1}", None, 'not in "where"'),
        ("a: 1", "Unmap()", 'not in "script"'),
        ("a: GetInstance()", None, "only inside a loop"),
        ("rows: {each: [], map: 1}", 'SetInstances("row", {1})', 'did you mean "rows"'),
        ("rows: {each: [1], map: 1}", 'SortInstances("rows", {1, 2})', "2 keys for 1 records"),
        ("rows: {each: [1, 2], map: 1}", 'SortInstances("rows", {1, "a"})', "all numbers"),
    ],
)
def test_failures(workspace, mapping, script, message):
    assert message in workspace.run(project(mapping, script), PRELUDE).error["message"]


def test_the_functions_fail_outside_their_own_mapping(workspace):
    run = workspace.run("""
        operations:
          Main: {steps: [transform: {mapping: 'RunOperation("<TAG>operation:Other</TAG>"); GetLastError()'}]}
          Other: {steps: [script: RecordCount()]}
    """)
    assert 'RecordCount works only in a transform step that has a "mapping"' in run.result


@pytest.mark.parametrize(
    ("script", "warning"),
    [
        ("row.email", 'no record of Source has "email", so it reads as null; did you mean "E-Mail"?'),
        ('row["first name"]', 'no record of Source has "first name", so it reads as null; did you mean "First_Name"?'),
        ('IfNull(row.email, row["E-Mail"])', None),
        ("row.phone", None),
        ("$row.email", None),
    ],
)
def test_a_json_member_that_is_spelt_another_way_is_reported_once(workspace, script, warning):
    steps = f"""
        - file: a.jsonl
        - transform:
            mapping: {{each: [1, 2], map: {{each: Source, as: row, map: '{script}'}}}}
    """
    files = {"a.jsonl": '{"E-Mail": "a", "First_Name": "b"}\n' * 2}
    assert workspace.run_steps(steps, "globals: {row: {}}\n", files).error is None
    assert workspace.messages() == ([warning] if warning else [])


def test_a_time_out_stops_a_loop(workspace):
    run = workspace.run_steps("""
        - set: {many: "{{ range(10000) | list }}"}
        - transform: {mapping: {each: $many, map: {each: $many, where: false, map: 1}}}
          timeout: 0.1
    """)
    assert "timed out" in run.error["message"]


@pytest.mark.parametrize(
    ("mapping", "place", "problem"),
    [
        ("a: {each: Source.items, as: row, map: item.sku}", "14:51", '"item" is never assigned'),
        ("a: {each: Source.items, map: 1}\nb: item.sku", "15:16", '"item" is never assigned'),
        ("currency: EUR", "14:23", '"EUR" for text'),
        ("since: 2026-01-02", "14:20", """write '"2026-01-02"'"""),
        ("zip: 01234", "14:18", """write '"01234"'"""),
        ('a: "{{ Source.name }}"', "14:16", "not a template"),
        ("a: {each: Source.items}", "14:17", 'needs "map"'),
        ("a: {each: Source.items, wher: true, map: 1}", "14:37", 'did you mean "where"'),
        ("a: {each: Source.price, sku: 1}", "14:37", r"write \each"),
        ("a: {each: 3, map: 1}", "14:17", "gives a list"),
        ("a: {each: [], as: $row, map: 1}", "14:27", '"as" should be a name'),
        ("a: {each: [], where: [], map: 1}", "14:27", '"where" should be a script'),
    ],
)
def test_check_finds(workspace, mapping, place, problem):
    (found,) = workspace.problems(project(mapping), PRELUDE)
    assert found.startswith(f"project.yaml:{place}: error") and problem in found


def test_a_step_needs_something_to_do(workspace):
    (found,) = workspace.problems("operations:\n  Main: {steps: [transform: {}]}")
    assert '"mapping", "script" or both' in found
