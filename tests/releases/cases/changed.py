"""Runs that met a fault of 2c3da57, so that today's code asks for other bytes than their journals hold.

That release rounds 2.5 to 2, and sends `v: 2.10` as 2.1. `test_changed_requests.py` says what becomes of each run.
"""

import textwrap

from tests.fakes.service import Reply
from tests.releases.cases.control import LOST, fail, kill_during_the_charge, resume, wait_in_doubt
from tests.releases.cases.effects import SHOP, model
from tests.releases.stage import Case

WAIT = "- approval: Go on?\n"
ROUNDED = "{{ 2.5 | round | int }}"
CHARGE = '- http: {connection: Api, method: POST, path: /charge, json: {amount: "ROUNDED"}}\n'
UPDATE = """
    Update:
      inputs: {phone: {type: string, required: false}}
      steps: [http: {connection: Api, method: PATCH, path: /people, json: {name: Ada, phone: "{{ phone }}"}}]
"""


def case(*parts, operations="", **options):
    """The parts are the steps of one operation."""
    steps = textwrap.indent("".join(textwrap.dedent(part).strip() + "\n" for part in parts), " " * 6)
    others = textwrap.indent(textwrap.dedent(operations), "  ")
    text = f"globals: {{total: 0}}\noperations:\n  Main:\n    steps:\n{steps}{others}"
    return Case(text.replace("ROUNDED", ROUNDED), is_recorded=False, **options)


CASES = {
    "read": case("- http: {connection: Api, path: /rates, query: {v: 2.10}}", WAIT, "- script: Source"),
    "unfinished-read": case(
        "- http: {connection: Api, path: /charge, query: {v: 2.10}}", stop=kill_during_the_charge, go_on=resume
    ),
    "model-call": case(
        '- agent: {connection: Model, model: plain, prompt: "Is ROUNDED odd?"}',
        WAIT,
        "- script: Source",
        connections=model(),
    ),
    "equal-as-data": case(
        "- python: tools.py:rate",
        '- http: {connection: Api, method: POST, path: /rates, json: {rate: "{{ Source }}"}}',
        WAIT,
        "- script: Source",
        files={"tools.py": "from decimal import Decimal\n\n\ndef rate():\n    return Decimal('0.00000001')\n"},
    ),
    "null-member": case("- run: Update", WAIT, operations=UPDATE),
    "unfinished-idempotent-write": case(CHARGE + "  idempotent: true", stop=kill_during_the_charge, go_on=resume),
    "write-in-doubt": case(CHARGE, replies=LOST, stop=wait_in_doubt),
    "write-that-failed": case(CHARGE, replies={"/charge": [503]}, stop=fail, go_on=resume),
}

for answer in ("done", "repeated", "rejected"):
    CASES[f"write-{answer}"] = case(CHARGE + "  save: charged", WAIT, "- script: $charged")

OTHER_WRITES = {
    "sql": 'sql: {connection: Shop, query: "insert into people values (:id, null)", params: {id: "ROUNDED"}}',
    "file": 'file: {append: notes.txt, content: "line ROUNDED"}',
    "email": 'email: {connection: Mail, to: ada@example.com, subject: Bill, body: "ROUNDED"}',
    "python": 'python: {function: "tools.py:note", with: {number: "ROUNDED"}}',
    "state": 'state: {set: amount, value: "ROUNDED"}',
}
NOTE = """
    def note(number):
        with open(__file__ + ".txt", "a") as file:
            print(number, file=file)
"""
for kind, step in OTHER_WRITES.items():
    CASES[f"{kind}-write"] = case(
        f"- {step}",
        WAIT,
        variables="mailPort: {env: MAIL_PORT, secret: true}",
        connections='Mail: {type: smtp, host: 127.0.0.1, port: "{{ mailPort }}", from: shop@example.com}'
        + textwrap.dedent(SHOP["connections"]),
        files=SHOP["files"] | {"tools.py": NOTE},
    )


def approve_once(stage):
    stage.run("waiting")
    stage.approve()


TELL = """
    Tell:
      steps: [http: {connection: Api, method: POST, path: /tell, body: "{{ approval.question }}"}]
"""
CASES["open-approval"] = case("- approval: Pay ROUNDED?", CHARGE)
CASES["open-approval-with-notice"] = case(
    '- approval: {question: "Pay ROUNDED?", notify: Tell}', CHARGE, operations=TELL
)
CASES["passed-approval"] = case("- approval: Pay ROUNDED?", WAIT, "- script: 1", stop=approve_once)

# The journals of these go on in a way that today's code would not choose.
CASES["handled-failure"] = case(
    CHARGE + '  on_error: [set: {status: "{{ error.status }}"}]', WAIT, "- script: $status", replies={"/charge": [422]}
)
CASES["retried-after-504"] = case(
    "- {http: {connection: Api, method: POST, path: /charge}, retry: {attempts: 3, delay: 0.01}}",
    WAIT,
    "- script: Source",
    replies={"/charge": [504, 504]},
)
CASES["sent-again-by-on-error"] = case(
    """
    - http: {connection: Api, method: POST, path: /charge}
      on_error: [http: {connection: Api, method: POST, path: /charge}]
    """,
    WAIT,
    "- script: Source",
    replies=LOST,
)
for name, concurrency in (("retried-loop", 1), ("retried-parallel-loop", 3)):
    CASES[name] = case(
        f"""
        - for_each:
            items: [1, 2, 3]
            concurrency: {concurrency}
            steps: [http: {{connection: Api, method: POST, path: "/items/{{{{ item }}}}"}}]
          retry: {{attempts: 2, delay: 0.01}}
        """,
        WAIT,
        "- script: Source",
        replies={"/items/1": [Reply({"attempt": 1}), Reply({"attempt": 2})], "/items/3": [503]},
    )

SUM = """
    - for_each:
        items: [1, 2, 4]
        concurrency: 3
        steps:
          - http: {connection: Api, method: POST, path: "/items/{{ item }}"}
          - script: $total += $item
"""
SEND_TOTAL = '- http: {connection: Api, method: POST, path: /total, body: "total {{ total }}"}'
CASES["parallel-sum"] = case(SUM, WAIT, SEND_TOTAL)
CASES["parallel-sum-that-was-sent"] = case(SUM, SEND_TOTAL, WAIT)
CASES["parallel-sum-that-waits"] = case(SUM + '          - {approval: "Go on?", if: $item == 2}', SEND_TOTAL)

CASES["misspelt-global"] = case("- {approval: Really?, if: $totla > 1000}", WAIT, "- script: 1")

CASES["other-target"] = case('- http: {connection: Api, method: POST, path: "/shelves/ROUNDED"}', WAIT)
CASES["other-read-target"] = case('- http: {connection: Api, path: "/shelves/ROUNDED"}', WAIT)
IN_ORDER = """
    - for_each:
        items: "{{ ['a', 'b'] if 2.5 | round == 2 else ['b', 'a'] }}"
        steps: [http: {connection: Api, method: POST, %s}]
"""
CASES["other-order"] = case(IN_ORDER % 'path: "/{{ item }}"', WAIT)
CASES["other-order-of-bodies"] = case(IN_ORDER % 'path: /items, body: "item {{ item }}"', WAIT)
CASES["now-an-error"] = case("- set: {total: \"{{ 'n/a' | int }}\"}", SEND_TOTAL, WAIT)

# These have got past something that stops a new run, or that it keeps secret.
CASES["totals-row"] = case(
    "- file: sales.csv",
    "- transform: {mapping: {each: Source, as: row, where: 'row.item != \"Total\"', map: row.item}}",
    WAIT,
    "- script: Source",
    files={"sales.csv": "item,price\ntea,2\nmilk,3\nTotal,5\n"},
)
CASES["broken-json"] = case(
    "- http: {connection: Api, path: /rates}",
    WAIT,
    "- script: Source",
    replies={"/rates": [Reply('{"a": ', headers={"Content-Type": "application/json"})]},
)
CASES["login-with-a-plain-password"] = case(
    '- {http: {connection: Api, method: POST, path: /login, json: {password: "{{ password }}"}}, save: login}',
    WAIT,
    '- http: {connection: Api, method: POST, path: /me, body: "{{ login.access_token }} {{ password }}"}',
    "- script: $login",
    variables="password: made-up-Pw71xq",
    replies={"/login": [Reply({"access_token": "made-up-Hk29wQ"})]},
)
