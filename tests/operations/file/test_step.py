import os

import pytest

from tests.harness import API, SECRET

READ = """
    operations:
      Main: {inputs: {name: {type: string}}, steps: [file: {read: "{{ name }}"}]}
"""
WRITE = READ.replace("read:", "content: new, write:")


def message(run):
    assert run.status == "error"
    return run.error["message"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "x\r\nZoë"),
        ("a.JSON", {"a": [1, None]}),
        ("a.ndjson", [{"a": 1}, {"a": 2}]),
        ("new/folder/a.csv", [{"a": "01", "b": "x,y"}]),
        ("a.tsv", [{"a": "01", "b": "x"}]),
        ("a.xml", {"a": {"b": ["1", "2"]}}),
    ],
)
def test_what_is_written_reads_back(workspace, name, content):
    project = """
        operations:
          Main:
            inputs: {name: {}, content: {}}
            steps:
              - file: {write: "{{ name }}", content: "{{ content }}"}
              - file: "{{ name }}"
    """
    assert workspace.run(project, name=name, content=content).result == content
    assert (b"\t" in (workspace.project / name).read_bytes()) == name.endswith(".tsv")


@pytest.mark.parametrize("project", [READ, WRITE], ids=["read", "write"])
def test_a_path_stays_inside_and_away_from_credentials(workspace, project):
    outside = workspace.folder / "outside.txt"
    outside.write_text("private")
    loaded = workspace.load(project, files={".env": "A=private", ".git/config": "private"})
    (workspace.project / "link.txt").symlink_to(outside)
    (workspace.project / "up").symlink_to(workspace.folder)
    (workspace.project / "alias").symlink_to(".env")
    for name in ("../outside.txt", r"..\outside.txt", str(outside), "link.txt", "up/outside.txt", "../project2/a"):
        assert "outside the project" in message(loaded.run(None, {"name": name}))
    for name in (".env", "./.ENV", "x/../.env", "alias", ".git/config"):
        assert "credentials" in message(loaded.run(None, {"name": name}))
    assert (outside.read_text(), (workspace.project / ".env").read_text()) == ("private", "A=private")
    assert b"private" not in workspace.stored_bytes()


def test_a_value_stays_in_the_folder_before_it(workspace):
    project = workspace.load(WRITE.replace("{{", "out/{{"))
    assert '".."' in message(project.run(None, {"name": "../project.yaml"}))
    assert project.run(None, {"name": "2025/a..b.txt"}).status == "success"


def test_a_declared_folder_can_be_used(workspace):
    run = workspace.run(WRITE, prelude="folders: [../shared]\n", name="../shared/a.txt")
    assert (run.status, (workspace.folder / "shared/a.txt").read_text()) == ("success", "new")


def test_what_cannot_be_read_says_why(workspace):
    project = workspace.load(READ, "limits: {file_bytes: 10}\n", {"people.csv": "a,b\n1\n", "big.txt": "x" * 11})
    os.mkfifo(workspace.project / "pipe")
    causes = {
        "peple.csv": 'cannot read "peple.csv": it does not exist; did you mean "people.csv"?',
        "people.csv": 'cannot read "people.csv": line 2 has 1 cell',
        "big.txt": "limits.file_bytes",
        "pipe": "not an ordinary file",
        ".": "a folder",
        "": "empty",
        "a\0b": "control character",
        "a" * 5000: "too long",
    }
    for name, cause in causes.items():
        assert cause in message(project.run(None, {"name": name}))


def test_a_write_replaces_the_file_whole_and_keeps_its_mode(workspace):
    project = workspace.load(WRITE, files={"a.txt": "old"})
    path = workspace.project / "a.txt"
    path.chmod(0o640)
    with path.open() as reader:
        project.run(None, {"name": "a.txt"})
        assert (reader.read(), path.read_text(), path.stat().st_mode & 0o777) == ("old", "new", 0o640)


@pytest.mark.parametrize("action", ["write", "append"])
def test_a_failed_write_loses_nothing(workspace, monkeypatch, action):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    project = workspace.load(WRITE.replace("write", action), files={"a.txt": "old"})
    monkeypatch.setattr(os, "fsync", fail)
    assert "No space left" in message(project.run(None, {"name": "a.txt"}))
    assert (workspace.project / "a.txt").read_text() == "old"
    assert sorted(path.name for path in workspace.project.iterdir()) == ["a.txt", "project.yaml"]


@pytest.mark.parametrize(
    ("name", "encoding", "before", "after"),
    [
        ("a.csv", "utf-8", None, "a,b\r\n1,'=2\r\n"),
        ("a.csv", "utf-8", "\ufeffb;c;a\nx;y;z", "\ufeffb;c;a\nx;y;z\n'=2;;1\n"),
        ("a.csv", "utf-8", "sep=|\r\na|b|\r\n", "sep=|\r\na|b|\r\n1|'=2|\r\n"),
        ("a.csv", "utf-8-sig", "a,b\n", "a,b\n1,'=2\n"),
        ("a.csv", "utf-16", "a\tb\r\n", "a\tb\r\n1\t'=2\r\n"),
        ("a.jsonl", "utf-8", "{}", '{}\n{"a":1,"b":"=2"}\n'),
        ("a.log", "utf-8", "x", 'x{"a":1,"b":"=2"}'),
    ],
)
def test_appending_follows_the_file(workspace, name, encoding, before, after):
    files = {} if before is None else {name: before.encode(encoding)}
    workspace.run_steps(f"- file: {{append: {name}, encoding: {encoding}, content: {{a: 1, b: '=2'}}}}", files=files)
    assert (workspace.project / name).read_bytes() == after.encode(encoding)


def test_a_field_that_the_header_lacks_is_not_dropped(workspace):
    run = workspace.run_steps("- file: {append: a.csv, content: [{a: 1}, {c: 2}]}", files={"a.csv": "a,b\n"})
    assert 'row 2 has the field "c"' in message(run)
    assert (workspace.project / "a.csv").read_text() == "a,b\n"


def test_what_is_appended_to_one_column_reads_back(workspace):
    steps = "- file: {append: a.csv, content: [{a: x;y}, {a: x;z}]}\n- file: a.csv"
    assert workspace.run_steps(steps, files={"a.csv": "a\n"}).result == [{"a": "x;y"}, {"a": "x;z"}]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("{write: a.json, content: '{{ Source }}'}", 'cannot write "a.json": "content" is null'),
        ("{append: a.txt, content: '{{ Source }}'}", 'cannot append to "a.txt": "content" is null'),
        ("{write: 'out/{{ \"\" }}', content: x}", "ends in a folder"),
        ("{write: a.XLS, content: [{a: 1}]}", "a workbook is written only as .xlsx"),
        ("{write: a.xlsx, content: text}", '"content" is text'),
    ],
)
def test_a_mistake_leaves_no_file(workspace, settings, cause):
    assert cause in message(workspace.run_steps(f"- file: {{write: first.txt, content: x}}\n- file: {settings}"))
    assert sorted(path.name for path in workspace.project.iterdir()) == ["first.txt", "project.yaml"]


def test_a_workbook_can_be_written_as_binary_data(workspace):
    workspace.run(
        WRITE.replace("{name: {type: string}}", "{name: {}, data: {}}").replace("new", '"{{ data }}"'),
        name="a.xlsx",
        data=b"PK\0",
    )
    assert (workspace.project / "a.xlsx").read_bytes() == b"PK\0"


def test_appends_at_once_share_one_header(workspace):
    run = workspace.run_steps("""
        - for_each:
            items: "{{ range(20) | list }}"
            concurrency: 10
            steps: [file: {append: a.csv, content: {n: "{{ item }}"}}]
        - file: a.csv
    """)
    assert sorted(int(row["n"]) for row in run.result) == list(range(20))


def test_resuming_repeats_no_append_and_reads_only_the_file_that_failed(workspace):
    steps = """
        - {file: first.txt, save: first}
        - file: {append: log.txt, content: x}
        - file: second.csv
        - script: $first + Source[0].a
    """
    assert workspace.run_steps(steps, files={"first.txt": "old", "second.csv": "a,a\n1,2\n"}).status == "error"
    (workspace.project / "first.txt").write_text("changed")
    (workspace.project / "second.csv").write_text("a,b\n1,2\n")
    assert workspace.json("resume", "last")["result"] == "old1"
    assert (workspace.project / "log.txt").read_text() == "x"


def test_a_secret_in_a_file_stays_out_of_the_store(workspace, service):
    steps = """
        - file: {read: a.csv, encoding: utf-16}
        - file: {write: b.xml, content: {key: "{{ Source[0].key }}"}}
        - file: b.xml
    """
    workspace.run_steps(steps, API, {"a.csv": f"key\n{SECRET}\n".encode("utf-16")})
    assert SECRET in (workspace.project / "b.xml").read_text()
    assert not any(SECRET.encode(encoding) in workspace.stored_bytes() for encoding in ("utf-8", "utf-16-le"))


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("{read: a, write: b}", "exactly one"),
        ("{write: a}", 'needs "content"'),
        ("{read: a, content: x}", 'no "content"'),
        ("{read: ''}", "needs the path"),
        ("{append: '{{ Source }}.json', content: {}}", "cannot be appended"),
        ("{read: a, format: yaml}", '"jsonl"'),
        ("{read: a, encoding: ansii}", "windows-1252"),
        ("{read: a, encoding: base64}", "windows-1252"),
        ("{read: a.csv, delimiter: ';;'}", "one character"),
        ("{read: a.txt, delimiter: ';'}", "format: csv"),
        ("{read: a.csv, columns: [a, a]}", "twice"),
        ("{read: a.xml, lists: [a/b/c]}", "orders/order"),
        ("{read: a.xml, lists: ['s:order']}", "without a prefix"),
        ("{write: a.csv, content: [], skip_lines: 1}", 'no "skip_lines" with "write"'),
    ],
)
def test_check_finds(workspace, settings, problem):
    (found,) = workspace.problems(f"operations:\n  Main: {{steps: [file: {settings}]}}")
    assert found.startswith("project.yaml:2:") and problem in found


def test_a_recorded_test_holds_no_absolute_path_and_touches_no_file(workspace):
    steps = """
        - file: {read: "{{ inbox }}/a.csv"}
        - file: {write: b.json, content: "{{ Source }}"}
    """
    (workspace.folder / "inbox").mkdir()
    (workspace.folder / "inbox/a.csv").write_text("n\n1\n")
    workspace.run_steps(steps, f"variables: {{inbox: '{workspace.folder}/inbox'}}\nfolders: ['{{{{ inbox }}}}']\n")
    workspace.cli("test", "project", "--from", "last")
    (recorded,) = (workspace.project / "tests").iterdir()
    assert "{read: a.csv}" in recorded.read_text()
    (workspace.folder / "inbox/a.csv").unlink()
    (workspace.project / "b.json").unlink()
    workspace.cli("test", "project")
    assert not (workspace.project / "b.json").exists()


def test_a_write_leaves_source_for_the_next_step(workspace):
    steps = "- file: {read: a.json}\n" + "".join(
        f"- file: {{write: {n}.json, content: '{{{{ Source }}}}'}}\n" for n in "bc"
    )
    assert workspace.run_steps(f"{steps}- file: {{read: c.json}}", files={"a.json": "[1]"}).result == [1]


@pytest.mark.parametrize("more", ["", "\tn"])
def test_a_tsv_cell_that_starts_with_a_quote_is_read_and_reads_back(workspace, more):
    steps = """
        operations:
          Main:
            steps:
              - {file: {read: in.tsv}, save: rows}
              - file: {append: in.tsv, content: "{{ rows }}"}
              - file: {read: in.tsv}
              - file: {write: out.tsv, content: "{{ Source }}"}
              - file: {read: out.tsv}
        """
    workspace.project.mkdir(exist_ok=True)
    (workspace.project / "in.tsv").write_text(f'name{more}\n"Big" box{more}\n')
    assert [row["name"] for row in workspace.run(steps).result] == ['"Big" box'] * 2
