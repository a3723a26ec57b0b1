"""Each kind of effect is recorded, then answered with its service gone."""

import sqlite3
from contextlib import closing

import pytest

from tests.fakes.service import Reply
from tests.harness import API

MODEL = API + '  Model: {type: openai, base_url: "{{ service }}", api_key: "{{ apiKey }}"}\n'
AGENT = """
    operations:
      Ask:
        steps:
          - agent: {connection: Model, model: m, system: Be brief., prompt: Look, tools: [Look Up], session: one}
      Look Up:
        description: Look up a key.
        inputs: {key: {type: string}}
        steps: [http: {connection: Api, path: "/keys/{{ key }}"}]
"""


def completion(text=None, *keys):
    calls = [
        {"id": f"id-{key}", "type": "function", "function": {"name": "look_up", "arguments": f'{{"key": "{key}"}}'}}
        for key in keys
    ]
    message = {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})
    return Reply({"choices": [{"message": message, "finish_reason": "tool_calls" if calls else "stop"}]})


@pytest.mark.slow
@pytest.mark.parametrize("prompts", [False, True])
def test_an_agent_with_a_session_and_parallel_calls_to_one_tool(bench, service, prompts):
    service.on("/chat/completions", completion("Hello."), Reply("busy", 429, {"Retry-After": 0}))
    service.on("/chat/completions", completion(None, "a", "b", "c"), completion("Found."))
    service.on("/keys/a", Reply("first", delay=0.1))
    service.on("/keys/c", Reply("gone", 404))
    bench.write(AGENT, MODEL)
    assert [bench.run().result, bench.run().result] == ["Hello.", "Found."]
    bench.record(prompts=prompts)
    bench.edit("Be brief.", "Be kind.")
    assert ('+ "Be kind."' in bench.failures()) if prompts else bench.failures() == ""


def test_an_agent_answered_by_hand(bench):
    bench.write(AGENT, MODEL)
    test = """
        answers:
          Ask:
            agent:
              - calls: [{name: look_up, arguments: {key: a}}, {name: look_up, arguments: {key: b}}]
                request_has: {system: Be brief.}
              - {text: Found., request: {results: [one, two]}}
          Look Up:
            http: [body: one, body: two]
        expect:
          result: Found.
          calls: [{operation: Look Up, inputs: {key: a}}, {operation: Look Up, inputs: {key: b}}]
    """
    assert bench.failures(test) == ""


def test_files(bench):
    bench.steps(
        """
        - {file: {read: in.csv}, save: rows}
        - file: {write: out/a.json, content: "{{ rows }}"}
        - file: {append: out/b.txt, content: more}
        - {file: {read: missing.txt}, on_error: continue}
        - script: $rows
        """,
        files={"in.csv": "id,name\n007,Zoë\n"},
    )
    assert bench.run().result == [{"id": "007", "name": "Zoë"}]
    for name in ("in.csv", "out/a.json", "out/b.txt"):
        (bench.project / name).unlink()
    assert str(bench.project) not in bench.record()
    assert not list((bench.project / "out").iterdir())


def test_sql(bench, monkeypatch):
    monkeypatch.setenv("DB", "sqlite:///shop.db")
    bench.steps(
        """
        - sql: {connection: Db, query: "INSERT INTO t VALUES (:id, x'00ff')", params: {id: 9223372036854775807}}
        - {sql: {connection: Db, query: SELECT * FROM nothing}, on_error: continue}
        - sql: {connection: Db, query: SELECT * FROM t WHERE id = 0}
        - sql: {connection: Db, query: SELECT * FROM t}
        """,
        prelude='variables: {db: {env: DB, secret: true}}\nconnections: {Db: {type: sql, url: "{{ db }}"}}\n',
    )
    with closing(sqlite3.connect(bench.project / "shop.db")) as database:
        database.execute("CREATE TABLE t (id INTEGER, data BLOB)")
    assert bench.run().status == "success"
    (bench.project / "shop.db").unlink()
    bench.record()
    assert not (bench.project / "shop.db").exists()


def test_python(bench, service):
    code = "def give(value):\n    open(__file__ + '.ran', 'w').close()\n    return value[0]\n"
    bench.steps(
        """
        - {python: {function: "tools.py:give", with: {value: [{error: 1}]}}, save: a}
        - {python: {function: "tools.py:give", with: {value: [{}]}}, save: b}
        - {python: {function: "tools.py:give", with: {value: [null]}}, save: c}
        - {python: {function: "tools.py:give", with: {value: []}}, on_error: [script: $error.message], save: d}
        - script: '{$a, $b, $c, $d}'
        """,
        files={"tools.py": code},
    )
    assert "IndexError" in bench.run().result[3]
    (bench.project / "tools.py.ran").unlink()
    bench.record()
    assert not (bench.project / "tools.py.ran").exists()


def test_mail_with_stand_ins_and_a_response(bench):
    bench.steps(
        """
        - email: {connection: Mail, from: "{{ me }}", to: "{{ team }}", subject: Hi, body: Done}
        - respond: {status: 202}
        """,
        prelude="""\
variables: {host: {env: SMTP_HOST}, port: {env: SMTP_PORT}, me: {env: ME}, team: {env: TEAM}}
connections: {Mail: {type: smtp, host: "{{ host }}", port: "{{ port }}"}}
""",
    )
    assert bench.failures("answers: {Main: {email: {request_has: {to: [team@stand-in.invalid]}}}}") == ""
