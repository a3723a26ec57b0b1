"""Files and long lists in project tests."""

import pytest

from tests.fakes.service import Reply
from tests.harness import API

PASS_ON = """
    operations:
      Main:
        inputs: {cover: {type: file}}
        steps:
          - {http: {connection: Api, path: /bill}, save: doc}
          - {file: {build: a.xlsx, content: [{size: "{{ doc.size }}"}]}, save: sheet}
          - http:
              connection: Api
              method: POST
              multipart: {docs: ["{{ cover }}", "{{ doc }}", "{{ sheet }}"]}
        result: "{{ doc }}"
"""


def test_a_run_with_files_becomes_a_test_that_needs_no_store(bench, service, tmp_path):
    service.on("/bill", Reply(b"\xff\0", headers={"Content-Type": "application/pdf"}))
    (tmp_path / "cover.txt").write_text("hello")
    bench.write(PASS_ON)
    assert bench.run(cover=tmp_path / "cover.txt").error is None
    assert "$file" in bench.record()
    bench.workspace.store.prune(keep=0)
    assert bench.failures() == ""
    bench.edit('"{{ cover }}", "{{ doc }}"', '"{{ doc }}", "{{ doc }}"')
    assert "request.multipart.docs[0].name" in bench.failures()


def test_a_written_test_gives_files_and_names_one_by_its_members(bench):
    bench.write(PASS_ON, files={"tests/files/a.pdf": b"\xff"})
    test = """
        inputs: {cover: {$file: files/a.pdf, name: cover.txt}}
        answers:
          Main:
            http:
              - file: {$file: files/a.pdf}
              - request_has: {multipart: {docs: [{type: text/plain}, {$file: files/a.pdf}, {name: a.xlsx}]}}
        expect: {result: {name: a.pdf, size: 1}}
    """
    assert bench.failures(test) == ""
    assert "result.size" in bench.failures(test.replace("size: 1", "size: 2"))
    assert 'case.yaml:1:17: error: cannot read "tests/files/b.pdf"' in bench.problems(test.replace("a.pdf,", "b.pdf,"))
    assert "outside the project" in bench.problems(test.replace("files/a.pdf,", "../../store/runs.db,"))


@pytest.mark.slow
def test_a_long_list_and_its_rejects_are_recorded(bench, service, short_lists):
    steps = """
        - sql: {connection: Db, query: create table t (n integer primary key)}
        - file: {read: a.csv, rejects: ragged}
        - transform: {mapping: {each: Source, as: row, map: {n: Int(row.n)}}}
        - sql: {connection: Db, query: "insert into t values (:n)", params: "{{ Source }}", rejects: bad}
        - sql: {connection: Db, query: select n from t}
    """
    csv = "n,m\n1,1\n1,2,3\n" + "".join(f"{n},x\n" for n in range(1500))
    bench.steps(steps, prelude=API + '  Db: {type: sql, url: "sqlite:///a.db"}\n', files={"a.csv": csv})
    assert len(bench.run().result) == 1500
    text = bench.record()
    assert "$records" in text and len(text) < 3000
    bench.edit("Int(row.n)", "Int(row.n) + 1")
    assert "request.params[0].n" in bench.failures()
