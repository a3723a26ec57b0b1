"""A file as a value: what reads it, and how long the store keeps it."""

import base64
import random
import resource

import pytest

import engine
from engine.api.store import backend_of
from tests.harness import API, SECRET

DATA = random.Random(2).randbytes(3_300_000)
READ = "- {file: a.pdf, save: doc}\n"
ECHO = """
    operations:
      Echo:
        inputs: {doc: {type: file}, more: {type: array, items: {type: file}, default: []}}
        steps: [log: "{{ doc.name }} {{ more | map(attribute='name') | join }}"]
        result: "{{ doc }}"
"""


def stored(workspace):
    """The bytes of all files, without drafts."""
    sql = "SELECT COALESCE(SUM(length), 0) FROM pieces WHERE blob NOT IN (SELECT id FROM blobs WHERE key IS NULL)"
    return int(backend_of(workspace.store).database.query(sql, ())[0][0])


@pytest.fixture
def path(workspace):
    (workspace.folder / "a.pdf").write_bytes(DATA)
    return workspace.folder / "a.pdf"


def test_templates_and_scripts_read_its_members_but_not_as_text(workspace):
    steps = (
        "- set: {seen: ['{{ doc.size }}', '{{ doc | base64 }}']}\n- javascript: $type = $doc.type\n- script: $doc.name"
    )
    run = workspace.run_steps(READ + steps, files={"a.pdf": b"\xff\0"})
    assert (run.result, run.globals["type"], run.globals["seen"]) == (
        "a.pdf",
        "application/pdf",
        [2, base64.b64encode(b"\xff\0").decode()],
    )
    assert run.to_dict()["globals"]["doc"] == run.globals["doc"].members
    for step in ("log: 'a {{ doc }}'", "script: '\"a\" + $doc'", "script: Trim($doc)", "log: '{{ doc | upper }}'"):
        assert '"parse"' in workspace.run_steps(f"{READ}- {step}").error["message"]


def test_it_is_kept_once_and_until_nothing_refers_to_it(workspace, either_store):
    keep = workspace.run_steps(READ * 2 + "- state: {set: kept, value: {in: ['{{ doc }}']}}", files={"a.pdf": DATA})
    waiting = workspace.run_steps(
        READ + "- approval: Go?\n- file: {write: b.pdf, content: '{{ doc }}'}", files={"a.pdf": b"other"}
    )
    workspace.run_steps(READ, files={"a.pdf": b"unused"})
    assert (keep.error, stored(workspace)) == (None, len(DATA) + 11)
    workspace.store.prune(keep=0)
    assert stored(workspace) == len(DATA) + 5
    workspace.store.approve(waiting.id)
    assert (workspace.project / "b.pdf").read_bytes() == b"other"
    assert workspace.run_steps("- state: {get: kept}").result["in"][0].whole() == DATA
    workspace.run_steps("- state: {delete: kept}")
    workspace.store.prune(keep=0)
    assert stored(workspace) == 0


@pytest.mark.slow
@pytest.mark.parametrize("offset", [0, 2**20 - 5])
def test_a_secret_in_it_is_not_stored_but_is_written_out(workspace, service, offset):
    data = DATA[:offset] + SECRET.encode() + DATA
    steps = READ + "- approval: Go?\n- file: {write: b.pdf, content: '{{ doc }}'}"
    run = workspace.run_steps(steps, API, files={"a.pdf": data})
    assert SECRET.encode() not in workspace.stored_bytes() + run.globals["doc"].whole()
    workspace.store.approve(run.id)
    assert (workspace.project / "b.pdf").read_bytes() == data


def test_a_path_is_an_input_and_a_result_goes_on_to_another_store(workspace, path):
    run = workspace.run(ECHO, doc=path, more=[path])
    path.unlink()
    assert workspace.messages(run) == ["a.pdf a.pdf"]
    assert workspace.load(ECHO).rerun(run.id).result == run.result
    with engine.Store(workspace.folder / "other.db") as other:
        assert engine.load(workspace.project, other).run(None, {"doc": run.result}).result.whole() == DATA
    with pytest.raises(engine.InputError, match="No such file"):
        workspace.run(ECHO, doc=path)
    with pytest.raises(engine.InputError, match="should be a file, not text"):
        workspace.run(ECHO, doc=__file__)


def test_the_command_takes_and_gives_files(workspace, path):
    project = workspace.write(ECHO)
    assert (
        workspace.cli("run", project, "--set", "doc=a.pdf", "--set", 'more=["a.pdf"]', "--output", "b.pdf").stdout == ""
    )
    assert (workspace.folder / "b.pdf").read_bytes() == DATA
    assert workspace.json("run", project, "--set", "doc=a.pdf")["result"]["size"] == len(DATA)
    assert (
        "does not exist" in workspace.cli("run", project, "--set", "doc=a.pdf", "--output", "no/b.pdf", exit=2).stderr
    )
    assert 'cannot read the file "b"' in workspace.cli("run", project, "--set", "doc=b", exit=2).stderr
    assert len(workspace.store.runs()) == 2


def test_a_fork_keeps_a_file_of_a_pruned_run_and_can_take_another(workspace, path):
    run = workspace.run(ECHO, doc=path)
    row = workspace.operations(run)[0]["steps"][0]["id"]
    (workspace.folder / "c.txt").write_text("c")
    assert workspace.json("fork", run.id, row, "--set", "doc=c.txt")["result"]["name"] == "c.txt"
    fork = workspace.store.fork(run.id, row)
    workspace.store.prune(keep=1)
    assert fork.result.whole() == DATA


def test_a_python_step_opens_one_and_returns_a_path(workspace):
    code = """
        from pathlib import Path
        def tail(doc):
            with doc.open() as file:
                file.seek(-3, 2)
                (path := Path(__file__).with_name("tail.bin")).write_bytes(file.read())
            return {"same": doc, "new": [path]}
    """
    steps = READ + "- python: {function: 't.py:tail', with: {doc: '{{ doc }}'}}"
    result = workspace.run_steps(steps, files={"a.pdf": DATA, "t.py": code}).result
    assert (result["same"].size, result["new"][0].name, result["new"][0].whole()) == (len(DATA), "tail.bin", DATA[-3:])


@pytest.mark.slow
@pytest.mark.parametrize(
    "step", ["file: a.pdf", "file: {write: b.txt, content: '{{ \"x\" * 1500000 }}', encoding: utf-16}"]
)
def test_a_full_disk_gives_a_clear_error_and_no_half_file(workspace, step):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_500_000, 2_500_000))

    project = workspace.write(f"operations: {{Main: {{steps: [{step}]}}}}", files={"a.pdf": DATA})
    process = workspace.start("run", project, preexec_fn=limit)
    said = process.communicate()[1]
    assert process.returncode in (1, 2) and "Traceback" not in said and ("disk" in said or "too large" in said)
    assert sorted(path.name for path in project.iterdir()) == ["a.pdf", "project.yaml"]
    workspace.cli("resume", "last")
    assert stored(workspace) in (0, len(DATA))


@pytest.mark.parametrize(
    ("schema", "fault"),
    [
        ("{type: array, items: {type: file}, maxItems: 1}", "docs: [(a file),(a file)] has more than 1 item"),
        ("{type: string}", 'docs: [(a file),(a file)] is not of type "string"'),
        ("{type: array, items: {type: string}}", "docs[0]: a file does not fit here"),
        ("{type: file}", "docs: should be a file, not a list"),
    ],
)
def test_a_fault_in_a_list_of_files_says_what_is_wrong(workspace, path, schema, fault):
    with pytest.raises(engine.InputError) as refusal:
        workspace.run(f"operations: {{Main: {{inputs: {{docs: {schema}}}, steps: [log: a]}}}}", docs=[path, path])
    assert refusal.value.faults[0] == fault
