"""A waiting run behind each kind of effect."""

from tests.fakes.providers import PROVIDERS
from tests.releases.stage import Case, approve_all

CASES = {}

CASES["http"] = Case(
    """
    operations:
      Main:
        steps:
          - {http: {connection: Api, path: /orders, query: {tag: [a, b c], page: 2}}, save: read}
          - {http: {connection: Api, method: POST, path: /json, json: {z: 1, a: [é, true, 1.5]}}, save: written}
          - http: {connection: Api, method: PUT, path: /form, form: {name: a&b}, headers: {X-Key: "{{ apiKey }}"}}
          - http: {connection: Api, method: PATCH, path: /text, body: plain text}
          - {http: {connection: Api, method: POST, path: /keyed, body: same}, idempotent: true}
          - http: {url: "http://service.invalid/whole", method: DELETE}
          - respond: {status: 202, body: {accepted: true}}
          - approval: Go on?
          - set: {status: "{{ jitterbit.target.http.status_code }}", last: "{{ jitterbit.response }}"}
          - {http: {connection: Api, method: POST, path: /keyed, body: same}, idempotent: true}
        result: ["{{ read }}", "{{ written }}", "{{ status }}", "{{ last }}", "{{ Source }}"]
    """
)

SHOP = {
    "connections": """
        Shop: {type: sql, url: "sqlite:///shop.db"}
        People: {type: folder, path: ., file: people.csv}
    """,
    "files": {"shop.db": "create table people (id integer, name text)", "people.csv": "id,name\n7,Gil\n8,Hana\n"},
}

CASES["sql-step"] = Case(
    """
    operations:
      Main:
        steps:
          - sql:
              connection: Shop
              query: insert into people values (:id, :name)
              params: [{id: 1, name: Ada}, {id: 2, name: "O'Neil"}]
          - set: {added: "{{ jitterbit.scripting.db.rows_affected }}"}
          - sql: {connection: Shop, query: "select * from people where id in (:ids)", params: {ids: [1, 2, 3]}}
            idempotent: true
            save: rows
          - sql: {connection: Shop, query: "update people set name = name || '!'"}
          - approval: Go on?
          - sql: {connection: Shop, query: "insert into people values (3, :name)", params: {name: "{{ rows[0].name }}"}}
        result: ["{{ added }}", "{{ rows }}"]
    """,
    **SHOP,
)

CASES["sql-functions"] = Case(
    """
    operations:
      Main:
        steps:
          - script: |
              db = "<TAG>endpoint:database/Shop</TAG>";
              DBExecute(db, "insert into people values (1, '" + SQLEscape("O'Neil") + "')");
              $one = DBLookup(db, "select count(*) from people");
              $cached = CacheLookup(db, "select max(id) from people") + CacheLookup(db, "select max(id) from people");
              DBLoad("<TAG>Sources/People</TAG>", db, 2, "people", "id,name", "", 1);
              $all = DBLookupAll(db, "select * from people");
              $jitterbit.scripting.db.transaction = true;
              DBExecute(db, "insert into people values (2, 'rolled back')");
              DBRollbackTransaction(db);
              DBExecute(db, "insert into people values (3, 'committed')");
              DBCloseConnection(db);
              DBExecute(db, "insert into people values (4, 'committed by the step')")
          - approval: Go on?
          - script: DBExecute("<TAG>endpoint:database/Shop</TAG>", "insert into people values (5, 'after')")
        result: ["{{ one }}", "{{ cached }}", "{{ all }}"]
    """,
    **SHOP,
)

CASES["file"] = Case(
    """
    operations:
      Main:
        steps:
          - {file: people.csv, save: people}
          - {file: order.xml, save: order}
          - {file: notes.txt, save: notes}
          - file: {write: notes.txt, content: replaced}
          - file: {write: out/people.json, content: "{{ people }}"}
          - {file: out/people.json, save: copy}
          - file: {append: out/people.csv, content: "{{ people }}"}
          - file: {append: out/log.jsonl, content: [{at: before}]}
          - approval: Go on?
          - file: {append: out/log.jsonl, content: [{at: after}]}
        result: ["{{ people }}", "{{ order }}", "{{ notes }}", "{{ copy }}"]
    """,
    files={
        "people.csv": "id;name\n007;Zoë\n",
        "order.xml": '<order id="1"><sku>A</sku><sku>B</sku></order>',
        "notes.txt": "first",
    },
)

CASES["folder-functions"] = Case(
    """
    operations:
      Main:
        steps:
          - script: |
              inbox = "<TAG>Sources/Inbox</TAG>";
              $found = {FileList(inbox), DirList(inbox, "", "*"), ReadFile(inbox, "a.txt")};
              $encoded = Base64EncodeFile(inbox, "b.txt");
              ArchiveFile(inbox, "<TAG>Targets/Done</TAG>", true);
              $deleted = {DeleteFile(inbox, "b.txt"), DeleteFiles(inbox, "*.tmp")};
              WriteFile("<TAG>Targets/Done</TAG>", "flushed", "flushed.log");
              FlushFile("<TAG>Targets/Done</TAG>", "flushed.log");
              WriteFile("<TAG>Targets/Done</TAG>", "one ", "open.log");
              WriteFile("<TAG>Targets/Done</TAG>", "two ", "open.log");
              $remote = ReadFile("<TAG>Sources/Api</TAG>", "remote.txt");
              WriteFile("<TAG>Targets/Api</TAG>", "uploaded", "upload.txt")
          - approval: Go on?
          - script: WriteFile("<TAG>Targets/Done</TAG>", "three", "open.log"); FlushAllFiles()
        result: ["{{ found }}", "{{ encoded }}", "{{ deleted }}", "{{ remote }}"]
    """,
    connections="""
        Inbox: {type: folder, path: inbox, file: "*.txt"}
        Done: {type: folder, path: done}
    """,
    files={f"inbox/{name}": name for name in ("a.txt", "b.txt", "c.tmp", "d.tmp", "old/e.txt")},
)

CASES["email"] = Case(
    """
    operations:
      Main:
        steps:
          - email: {connection: Mail, to: Ada <ada@example.com>, bcc: [b@example.com], subject: Step, html: <p>Hi</p>}
          - script: |
              $said = {
                  SendEmail("shop@example.com", "c@example.com", "Function", "Hi"),
                  SendSystemEmail("d@example.com", "System", "Hi"),
                  SendEmailMessage("<TAG>email:Notify</TAG>")
              }
          - approval: Go on?
          - email: {connection: Mail, to: ada@example.com, subject: After, body: Hi}
        result: "{{ said }}"
      Notify:
        steps:
          - email: {connection: Mail, to: e@example.com, subject: Notification, body: Hi}
    """,
    variables="mailPort: {env: MAIL_PORT, secret: true}",
    connections='Mail: {type: smtp, host: 127.0.0.1, port: "{{ mailPort }}", from: shop@example.com}',
)

CASES["python"] = Case(
    """
    operations:
      Main:
        steps:
          - {python: {function: "tools.py:note", with: {text: before}}, save: first}
          - {python: {function: "tools.py:note", with: {text: again}}, idempotent: true}
          - approval: Go on?
          - python: {function: "tools.py:note", with: {text: "after {{ first.day }} {{ first.price }}"}}
        result: ["{{ first.lines }}", "{{ Source.lines }}"]
    """,
    files={
        "tools.py": """
            from datetime import date
            from decimal import Decimal
            from pathlib import Path


            def note(text):
                print("noting", text)
                notes = Path(__file__).with_name("notes.txt")
                with notes.open("a") as file:
                    file.write(text + "\\n")
                return {"lines": notes.read_text().splitlines(), "day": date(2026, 3, 1), "price": Decimal("19.90")}
        """
    },
)

TOOLS = """
      Look Up:
        description: Look up a key.
        inputs: {key: {type: string}}
        steps: [http: {connection: Api, path: "/keys/{{ key }}"}]
      Charge:
        description: Charge the card.
        steps: [http: {connection: Api, method: POST, path: /charge}]
      Refund:
        description: Refund an amount.
        approval: true
        inputs: {amount: {type: integer}}
        steps: [http: {connection: Api, method: POST, path: /refund, json: {amount: "{{ amount }}"}}]
"""


def model(provider="openai"):
    return f'Model: {{type: {provider}, base_url: "http://service.invalid/{provider}", api_key: "{{{{ apiKey }}}}"}}'


CASES["mcp"] = Case(
    """
    operations:
      Main:
        steps:
          - agent:
              connection: Model
              model: read_file.append_line.refund
              prompt: Take a note.
              tools: [{mcp: Files, allow: [read_file, append_line]}, Refund]
    """
    + TOOLS,
    variables="""
        python: {env: MCP_PYTHON, secret: true}
        server: {env: MCP_SERVER, secret: true}
    """,
    connections=model() + '\nFiles: {type: mcp, command: ["{{ python }}", "{{ server }}"]}',
    files={"notes.txt": "first\n"},
)

for provider in PROVIDERS:
    for stream in ("false", "true"):
        CASES[provider + ("-streamed" if stream == "true" else "")] = Case(
            f"""
    operations:
      Main:
        steps:
          - agent:
              connection: Model
              model: look_up+charge.refund.look_up
              system: Be brief.
              prompt: Refund my order.
              tools: [Look Up, Charge, Refund]
              stream: {stream}
        result: ["{{{{ Source }}}}", "{{{{ usage }}}}", "{{{{ loop_count }}}}"]
            """
            + TOOLS,
            connections=model(provider),
        )


def run_once_before(stage):
    stage.run("waiting")
    approve_all(stage)
    stage.run("waiting")


CASES["session"] = Case(
    """
    operations:
      Main:
        steps:
          - agent: {connection: Model, model: plain, prompt: Hello., session: ada}
          - approval: Go on?
          - agent: {connection: Model, model: plain, prompt: Goodbye., session: ada}
        result: "{{ non_tool_messages_json | fromjson | map(attribute='content') | list }}"
    """,
    connections=model(),
    stop=run_once_before,
)

CASES["state"] = Case(
    """
    operations:
      Main:
        steps:
          - {state: {get: count, default: 0}, save: read}
          - state: {set: count, value: "{{ read + 1 }}"}
          - state: {set: scratch, value: {a: [1]}}
          - state: {delete: scratch}
          - {state: {get: total, default: 0}, save: total}
          - approval: Go on?
          - state: {set: total, value: "{{ total + 10 }}"}
          - {state: {get: count}, save: count}
          - {state: {get: scratch, default: gone}, save: scratch}
          - state: {get: total}
        result: ["{{ read }}", "{{ count }}", "{{ scratch }}", "{{ Source }}"]
    """,
    stop=run_once_before,
)

CASES["cache"] = Case(
    """
    operations:
      Main:
        steps:
          - script: |
              $read = ReadCache("visits");
              WriteCache("visits", IfNull($read, 0) + 1, 3000000000);
              WriteCache("brief", "kept", 0, "env")
          - approval: Go on?
          - script: '{$read, ReadCache("visits"), ReadCache("brief", -1, "env")}'
    """,
    stop=run_once_before,
)

CASES["clock-and-sleep"] = Case(
    """
    operations:
      Main:
        steps:
          - script: |
              $times = String(Now_());
              Sleep(1);
              $times += " " + String(Now_()) + " " + GetLastOperationRunStartTime("<TAG>operation:Main</TAG>")
          - http: {connection: Api, method: POST, path: /before, body: "{{ times }}"}
          - approval: Go on?
          - http: {connection: Api, method: POST, path: /after, body: "{{ times }}"}
    """,
    stop=run_once_before,
)

CASES["random"] = Case(
    """
    operations:
      Main:
        steps:
          - script: $drawn = GUID() + " " + Random(1, 1000000) + " " + RandomString(8)
          - http: {connection: Api, method: POST, path: /before, body: "{{ drawn }}"}
          - approval: Go on?
          - script: $drawn += " " + GUID()
          - http: {connection: Api, method: POST, path: /after, body: "{{ drawn }}"}
    """
)

CASES["javascript"] = Case(
    """
    scripts:
      Roll: {language: javascript, source: "SetScriptResult(_1 + Math.random())"}
    operations:
      Main:
        steps:
          - javascript: |
              $drawn = [Math.random(), Math.random(), Date.now()];
              Jitterbit.DbExecute("<TAG>endpoint:Shop</TAG>", "insert into people values (1, 'Ada')");
              $drawn.push(Jitterbit.DbLookup("<TAG>endpoint:Shop</TAG>", "select count(*) from people"));
              $drawn.push(new Date().toISOString());
              var people = "<TAG>endpoint:People</TAG>";
              Jitterbit.WriteFile(people, Jitterbit.ReadFile(people), "copy.csv");
          - script: $rolled = RunScript("<TAG>script:Roll</TAG>", 10) + " " + Random(1, 1000000)
          - http: {connection: Api, method: POST, path: /before, body: "{{ drawn | join(' ') }} {{ rolled }}"}
          - approval: Go on?
          - javascript: $drawn.push(Math.random())
          - http: {connection: Api, method: POST, path: /after, body: "{{ drawn | join(' ') }} {{ rolled }}"}
    """,
    **SHOP,
)
