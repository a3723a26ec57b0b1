"""Workbooks, archives and PDFs, and the options of CSV."""

import gzip
import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from tests.fakes.documents import archive, pdf, workbook

HEADER = ["id", "name", "due", "total"]
ROWS = [[1, "Zoë", date(2026, 3, 14), 2.5], [2, "007", date(2026, 4, 1), None]]
CLEAN = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def read(workspace, name, data, settings="", prelude=""):
    return workspace.run_steps(f"- file: {{read: {name}, {settings}}}", prelude, files={name: data})


def with_dates(*texts):
    return [[*row[:2], text, row[3]] for row, text in zip(ROWS, texts, strict=True)]


@pytest.mark.parametrize(
    "lines",
    [
        [HEADER, *ROWS],
        [["Orders of March"], HEADER, *ROWS],
        [["Orders of March"], ["Printed", "today"], [], HEADER, *ROWS],
        [[], [], HEADER, [], ROWS[0], [None, " "], ROWS[1], []],
        [[None, *line] for line in (HEADER, *ROWS)],
        [[" id", "name ", "due\n", "total"], *ROWS],
        [HEADER, *with_dates("2026-03-14", "2026-04-01")],
        [HEADER, *with_dates("14.03.2026", "1.4.2026")],
        [HEADER, *with_dates("14-Mar-2026", "April 1, 2026")],
        [HEADER, *with_dates("3/14/2026", "4/1/2026")],
        [HEADER, *with_dates("14/03/2026", date(2026, 4, 1))],
    ],
)
def test_a_workbook_as_people_save_it_reads_like_a_clean_one(workspace, lines):
    run = read(workspace, "a.xlsx", workbook(*lines))
    assert (run.error, run.result) == (None, CLEAN)
    assert type(run.result[0]["id"]) is int


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (workbook(HEADER, *with_dates(date(2026, 3, 14), "01/04/2026")), "either may be the month"),
        (workbook(["id", "id"], [1, 2]), 'two columns called "id"'),
        (workbook(["a", "b"], [1, 2], [1, 2, 3]), "cell C3 has a value"),
        (b"id,name\n1,a\n", 'add "format: csv"'),
        (workbook(HEADER, *ROWS)[:900], "damaged"),
    ],
    ids=range(5),
)
def test_a_doubtful_workbook_is_refused_with_the_cause(workspace, data, words):
    assert words in read(workspace, "a.xlsx", data).error["message"]


def test_a_sheet_is_chosen_by_name_or_number(workspace):
    data = workbook(["a"], [1], Orders=[HEADER, *ROWS])
    assert [read(workspace, "a.xlsx", data, f"sheet: {sheet}").result for sheet in ("Orders", 2)] == [CLEAN] * 2
    assert 'did you mean "Orders"' in read(workspace, "a.xlsx", data, "sheet: Order").error["message"]
    assert read(workspace, "a.xlsx", data, "skip_lines: 1, columns: [n]").result == [{"n": 1}]


def test_a_written_workbook_has_typed_cells_and_no_formula_or_link(workspace):
    row = {
        "a": "=1+1",
        "b": "http://a.example",
        "c": "01",
        "d": 7,
        "e": True,
        "f": datetime(2026, 3, 1, 8, 30),
        "g": None,
    }
    run = workspace.run_steps("- file: {write: a.xlsx, content: '{{ rows }}'}", "globals: {rows: []}\n", rows=[row])
    header, cells = openpyxl.load_workbook(workspace.project / "a.xlsx").active.rows
    assert (run.error, [cell.value for cell in header], [cell.value for cell in cells]) == (
        None,
        [*row],
        [*row.values()],
    )
    assert cells[0].data_type == "s" and not cells[1].hyperlink


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.gz", "a.json.gz", "a.xlsx", "a.csv"])
def test_what_is_built_parses_back_and_is_the_same_each_time(workspace, name):
    steps = f"- {{file: {{build: {name}, content: [{{a: x, b: Zoë}}]}}, save: built}}\n"
    steps += "- file: {parse: '{{ Source }}'}"
    first, second = workspace.run_steps(steps), workspace.run_steps(steps)
    assert first.result == [{"a": "x", "b": "Zoë"}] and first.globals["built"] == second.globals["built"]
    assert not (workspace.project / name).exists()


def test_an_archive_gives_its_files_whose_names_are_no_paths(workspace):
    data = archive({"in/a.csv": "id\n1\n", "../../b.pdf": b"\xff", "in/": "", "__MACOSX/._a.csv": "x"})
    steps = """
        - {file: {read: a.zip}, save: files}
        - file: {write: out.zip, content: "{{ files }}"}
        - file: {parse: "{{ files[0] }}"}
    """
    run = workspace.run_steps(steps, files={"a.zip": data})
    assert (run.result, [file.name for file in run.globals["files"]]) == ([{"id": "1"}], ["a.csv", "b.pdf"])
    with zipfile.ZipFile(workspace.project / "out.zip") as written:
        assert {name: written.read(name) for name in written.namelist()} == {"a.csv": b"id\n1\n", "b.pdf": b"\xff"}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.zip", archive({f"{number}.txt": "0" * 30_000 for number in range(9)})),
        ("a.csv.gz", gzip.compress(b"id\n" + b"1\n" * 200_000)),
        ("a.xlsx", workbook(["id"], *[["x" * 30_000 + str(number)] for number in range(9)])),
    ],
    ids=["zip", "gz", "xlsx"],
)
def test_what_unpacks_past_the_limit_is_refused(workspace, name, data):
    error = read(workspace, name, data, prelude="limits: {stream_bytes: 100000}\n").error
    assert len(data) < 100_000 and "limits.stream_bytes" in error["message"] and error["kind"] == "limit"


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.csv.gz", gzip.compress(b"id\n1\n" * 99)[:-9]), ("a.zip", archive({"a": "b"})[:-9])],
    ids=["gz", "zip"],
)
def test_a_cut_archive_is_bad_data(workspace, name, data):
    assert read(workspace, name, data).error["kind"] == "data"


def test_a_pdf_is_a_file_and_parses_to_its_pages(workspace):
    steps = "- {file: a.pdf, save: doc}\n- file: {parse: '{{ doc }}'}"
    run = workspace.run_steps(steps, files={"a.pdf": pdf("Invoice 7", "Total 12")})
    assert (run.result, run.globals["doc"].type) == (["Invoice 7", "Total 12"], "application/pdf")
    assert workspace.run_steps(steps, files={"a.pdf": b"<html>"}).error["kind"] == "data"


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ("", "a,b\r\n'=1,x y\r\n"),
        ("header: false", "'=1,x y\r\n"),
        ("quoting: all", '"a","b"\r\n"\'=1","x y"\r\n'),
        ("quoting: none, formulas: keep", "a,b\r\n=1,x y\r\n"),
    ],
)
def test_the_options_of_csv(workspace, settings, text):
    run = workspace.run_steps(f"- file: {{build: a.csv, content: [{{a: '=1', b: x y}}], {settings}}}")
    assert io.TextIOWrapper(run.result.open(), "utf-8", newline="").read() == text


def test_text_is_parsed_with_its_format_and_a_ragged_row_can_be_rejected(workspace):
    run = workspace.run_steps(r'- file: {parse: "a,b\n1,2\n3,4,5\n6,7\n", format: csv, rejects: bad}')
    assert run.result == [{"a": "1", "b": "2"}, {"a": "6", "b": "7"}]
    assert [(one["number"], one["record"]) for one in run.globals["bad"]] == [(2, ["3", "4", "5"])]
