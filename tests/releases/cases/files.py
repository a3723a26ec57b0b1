"""Stopped runs with files, long lists and rejects. Releases from 0.3.0 on can make them."""

from tests.fakes.service import Reply
from tests.releases.stage import Case

CASES = {}

CASES["file-value"] = Case(
    """
    operations:
      Main:
        steps:
          - {http: {connection: Api, path: /bill}, save: doc}
          - {file: {build: a.csv, content: [{name: "{{ doc.name }}", key: "{{ apiKey }}"}]}, save: table}
          - file: {write: in/a.pdf, content: "{{ doc }}"}
          - {file: {list: "in/*"}, save: found}
          - file: {move: "{{ found[0].path }}", to: done/a.pdf}
          - file: {delete: done/a.pdf}
          - http: {connection: Api, method: PUT, path: /first, multipart: {doc: "{{ doc }}"}}
          - approval: Go on?
          - file: {parse: "{{ table }}"}
          - http: {connection: Api, method: POST, path: /last, json: ["{{ Source }}", "{{ doc | base64 }}"]}
    """,
    replies={"/bill": [Reply(b"%PDF\0", headers={"Content-Type": "application/pdf"})]},
)

CASES["long-list"] = Case(
    """
    operations:
      Main:
        steps:
          - file: {build: a.csv, content: "{{ [{'n': 1, 'text': 'x' * 5000}] * 1000 + [{'n': 'no', 'text': ''}] }}"}
          - file: {parse: "{{ Source }}"}
          - transform: {mapping: {each: Source, as: row, map: {n: Int(row.n), text: row.text}}, rejects: bad}
            save: rows
          - sql: {connection: Db, query: "insert into t values (:n)", params: "{{ rows }}", rejects: refused}
          - for_each:
              items: "{{ rows }}"
              batch: 400
              steps: [http: {connection: Api, method: POST, path: /count, json: "{{ item | length }}"}]
          - approval: Go on?
          - http: {connection: Api, method: POST, path: /last, json: "{{ [rows[-1].n, bad, refused | length] }}"}
    """,
    connections='Db: {type: sql, url: "sqlite:///a.db"}',
    files={"a.db": "create table t (n integer primary key)"},
    is_recorded=False,
)
