"""A stopped run behind each control form, and in each state that a run can be left in."""

from tests.fakes.service import Reply
from tests.releases.cases.effects import TOOLS, model
from tests.releases.stage import Case, approve_all

CASES = {}

CASES["for-each-in-turn"] = Case(
    """
    globals: {total: 0}
    operations:
      Main:
        steps:
          - for_each:
              items: [1, 2, 3]
              steps:
                - script: $total += $item
                - {approval: Go on?, if: $item == 2}
                - http: {connection: Api, method: POST, path: "/items/{{ item }}", body: "{{ total }}"}
    """
)

CASES["for-each-at-once"] = Case(
    """
    operations:
      Main:
        steps:
          - for_each:
              items: [1, 2, 3]
              concurrency: 3
              steps:
                - script: $drawn = GUID()
                - http: {connection: Api, method: POST, path: "/first/{{ item }}", body: "{{ drawn }}"}
                  idempotent: true
                - {approval: "Go on with {{ item }}?", if: $item != 2}
                - for_each:
                    items: [a, b]
                    as: part
                    concurrency: 2
                    steps:
                      - script: $inner = RandomString(6)
                      - http: {connection: Api, method: POST, path: "/parts/{{ item }}{{ part }}", body: "{{ inner }}"}
        result: ["{{ Source }}", "{{ drawn }}"]
    """
)

CASES["for-each-that-failed"] = Case(
    """
    operations:
      Main:
        steps:
          - for_each:
              items: [1, 2]
              concurrency: 2
              steps:
                - http: {connection: Api, method: POST, path: "/items/{{ item }}"}
            on_error: [set: {failed: "{{ error.status }}"}]
          - approval: Go on?
        result: "{{ failed }}"
    """,
    replies={"/items/2": [409]},
)

CASES["while"] = Case(
    """
    globals: {n: 0, trail: ""}
    operations:
      Main:
        steps:
          - while:
              condition: $n < 2
              steps:
                - script: $n++
                - run: Send
          - script: While($n < 5, $n++; If(!RunOperation("<TAG>operation:Send</TAG>"), RaiseError(GetLastError())))
        result: "{{ trail }}"
      Send:
        steps:
          - case:
              - {when: $n == 4, steps: [approval: Go on?]}
              - steps: [log: No question]
          - http: {connection: Api, method: POST, path: "/pass/{{ n }}"}
          - script: $trail += Source["phase"] + " "
    """
)

CASES["retry"] = Case(
    """
    operations:
      Main:
        steps:
          - {http: {connection: Api, path: /read}, retry: {attempts: 3, delay: 0.01}}
          - {http: {connection: Api, method: POST, path: /write}, retry: {attempts: 3, delay: 0.01}}
          - {http: {connection: Api, method: POST, path: /keyed}, retry: {attempts: 3, delay: 0.01}, idempotent: true}
          - script: $drawn = GUID()
          - http: {connection: Api, method: POST, path: /before, body: "{{ drawn }}"}
          - approval: Go on?
          - script: $drawn += " " + GUID()
          - {http: {connection: Api, method: POST, path: /keyed}, idempotent: true}
          - http: {connection: Api, method: POST, path: /after, body: "{{ drawn }}"}
    """,
    replies={"/read": [503, 429], "/write": [503], "/keyed": [Reply(drop=True)]},
)

CASES["model-retry-and-fallback"] = Case(
    """
    operations:
      Main:
        steps:
          - agent: {connection: Model, model: plain, prompt: Hello., fallback: {connection: Other}}
            save: answer
          - script: $drawn = GUID()
          - http: {connection: Api, method: POST, path: /before, body: "{{ drawn }}"}
          - approval: Go on?
          - http: {connection: Api, method: POST, path: /after, body: "{{ drawn }} {{ answer }}"}
    """,
    connections=model() + "\n" + model("anthropic").replace("Model", "Other"),
    replies={"/openai/chat/completions": [Reply("busy", 429, {"Retry-After": "0"})] * 3},
)


def wait_with_a_count(stage):
    stage.run("waiting")
    assert "POST /before 0" not in stage.outside.seen, "the time was up before the loop began; try again"


# The loop's count is what is left of the journaled checkpoints, so one more or less in "Compute" changes it.
CASES["time-out-at-a-checkpoint"] = Case(
    """
    limits: {loop_passes: 100000000}
    globals: {n: 0}
    scripts:
      Double: _1 * 2
    operations:
      Main:
        steps:
          - run: Compute
          - {run: Spin, on_error: continue}
          - http: {connection: Api, method: POST, path: /before, body: "{{ n }}"}
          - approval: Go on?
        result: "{{ n }}"
      Spin:
        timeout: 0.1
        steps:
          - run: Compute
          - script: While(true, $n++)
      Compute:
        steps:
          - set: {i: 0, text: "{% for a in [1, 2, 3] %}{{ a }}{% endfor %}"}
          - while: {condition: $i < 2, steps: [script: $i++]}
          - {log: Skipped, if: "false"}
          - for_each: {items: [1, 2], steps: [script: 'RunScript("<TAG>script:Double</TAG>", $item)']}
          - transform: {mapping: {each: Source, as: row, map: {value: row}}}
          - case: [{when: $i == 2, steps: [script: 'RegExReplace($text, "2", "x")']}]
          - javascript: $i += 1
          - {script: RaiseError("handled"), on_error: continue, timeout: 60}
        on_success: Compute More
      Compute More:
        steps: [script: $i = 0]
    """,
    stop=wait_with_a_count,
)

CASES["time-out-of-an-effect"] = Case(
    """
    operations:
      Main:
        steps:
          - {http: {connection: Api, path: /slow}, timeout: 0.2, on_error: [set: {first: late}]}
          - {run: Nap, on_error: [set: {second: late}]}
          - approval: Go on?
        result: ["{{ first }}", "{{ second }}"]
      Nap:
        timeout: 0.2
        steps:
          - {script: Sleep(30), on_error: continue}
          - http: {connection: Api, method: POST, path: /never}
    """,
    replies={"/slow": [Reply(delay=5)]},
)

CASES["on-error"] = Case(
    """
    operations:
      Main:
        steps:
          - {http: {connection: Api, path: /missing}, on_error: continue}
          - script: $caught = Eval(ReadFile("<TAG>Sources/Api</TAG>", "gone"), "caught")
          - http: {connection: Api, method: POST, path: /order}
            on_error:
              - http: {connection: Api, method: POST, path: /undo, body: "{{ error.status }}"}
              - approval: Go on?
              - http: {connection: Api, method: POST, path: /after, body: "{{ error.status }} {{ caught }}"}
    """,
    replies={"/missing": [404], "/gone": [410], "/order": [422]},
)

CASES["chain"] = Case(
    """
    globals: {n: 0}
    operations:
      Main:
        steps:
          - {run: Risky, on_error: continue}
        on_success: Page
      Risky:
        steps: [http: {connection: Api, method: POST, path: /risky}]
        on_failure: Report
      Report:
        steps: [http: {connection: Api, method: POST, path: /report}]
      Page:
        steps:
          - script: $n++; If($n == 3, CancelOperationChain(""))
          - {approval: Go on?, if: $n == 2}
          - http: {connection: Api, method: POST, path: "/pages/{{ n }}"}
        on_success: Page
    """,
    replies={"/risky": [400]},
)

CASES["asynchronous"] = Case(
    """
    operations:
      Main:
        steps:
          - run: {operation: Aside, with: {name: step}, wait: false}
          - script: $name = "script"; RunOperation("<TAG>operation:Aside</TAG>", false)
          - http: {connection: Api, method: POST, path: /main}
      Aside:
        inputs: {name: {type: string}}
        steps:
          - script: $drawn = GUID()
          - http: {connection: Api, method: POST, path: "/before/{{ name }}", body: "{{ drawn }}"}
          - {approval: Go on?, if: $name == "script"}
          - http: {connection: Api, method: POST, path: "/after/{{ name }}", body: "{{ drawn }}"}
    """
)

CASES["agent-as-a-tool"] = Case(
    """
    operations:
      Main:
        steps:
          - agent: {connection: Model, model: clerk+look_up.charge, prompt: Help me., tools: [Clerk, Look Up, Charge]}
        result: ["{{ Source }}", "{{ usage }}"]
      Clerk:
        description: Ask the clerk.
        steps:
          - agent: {connection: Model, model: look_up.refund, prompt: Refund it., tools: [Look Up, Refund]}
    """
    + TOOLS,
    connections=model(),
)


def answer_two_of_three(stage):
    stage.run("waiting")
    stage.approve()
    stage.reject()


CASES["approvals"] = Case(
    """
    operations:
      Main:
        steps:
          - approval: {question: First?, expires: 3d}
          - {approval: Second?, on_error: [set: {second: rejected}]}
          - run: {operation: Pay, with: {amount: 30}}
        result: ["{{ second }}", "{{ Source }}"]
      Pay:
        approval: {notify: Tell}
        inputs: {amount: {type: integer}}
        steps: [http: {connection: Api, method: POST, path: /pay}]
      Tell:
        steps: [http: {connection: Api, method: POST, path: /tell, body: "{{ approval.question }} {{ approval.id }}"}]
    """,
    stop=answer_two_of_three,
)

THREE_WRITES = """
    operations:
      Main:
        steps:
          - {http: {connection: Api, method: POST, path: /reserve}, save: reserved}
          - {http: {connection: Api, method: POST, path: /charge, json: {amount: 30}}, idempotent: %s}
          - http: {connection: Api, method: POST, path: /ship, body: "{{ reserved.phase }}"}
"""


def fail(stage):
    stage.run("error")


def resume(stage):
    stage.resume("success")


def wait_in_doubt(stage):
    stage.run("error")
    stage.resume("waiting")


def kill_during_the_charge(stage):
    stage.kill_during("/charge")


def resume_and_say_done(stage):
    stage.resume("waiting")
    stage.approve(already_done=True)


LOST = {"/charge": [Reply(drop=True)]}
CASES["in-doubt"] = Case(THREE_WRITES % "false", replies=LOST, stop=wait_in_doubt)
CASES["failed-in-doubt"] = Case(THREE_WRITES % "false", replies=LOST, stop=fail, go_on=resume_and_say_done)
CASES["killed-in-a-write"] = Case(THREE_WRITES % "false", stop=kill_during_the_charge, go_on=resume_and_say_done)
CASES["killed-in-an-idempotent-write"] = Case(THREE_WRITES % "true", stop=kill_during_the_charge, go_on=resume)
CASES["failed"] = Case(THREE_WRITES % "false", replies={"/charge": [503]}, stop=fail, go_on=resume)


def say_done(stage):
    stage.run("error")
    resume_and_say_done(stage)


CASES["already-done"] = Case(
    THREE_WRITES % "false" + "          - approval: Go on?\n", replies=LOST, stop=say_done, go_on=approve_all
)

# The release sets "/audit" aside when it is forced to try "/check" again, and the run waits before it asks for it.
AUDITED = """
    operations:
      Main:
        steps:
          - http: {connection: Api, method: POST, path: /reserve}
          - http: {connection: Api, path: /check}
          - approval: Go on?
          - run: Audit
        on_failure: Audit
      Audit:
        steps: [http: {connection: Api, method: POST, path: /audit, json: {order: 7}}]
"""


def force(stage):
    stage.resume("waiting", force=True)


CASES["forced"] = Case(AUDITED, replies={"/check": [503]}, stop=lambda stage: (fail(stage), force(stage)))
CASES["to-be-forced"] = Case(
    AUDITED, replies={"/check": [503]}, stop=fail, go_on=lambda stage: (force(stage), approve_all(stage))
)

# What a handler reads depends on the release that began its run.
HANDLERS = {
    "on_failure": Case(
        """
        operations:
          Main:
            steps: [script: 'RaiseError("no stock")']
            on_failure: Report
          Report:
            steps:
              - script: $text = GetLastError() + $jitterbit.operation.error
              - http: {connection: Api, method: POST, path: /alarms, json: "{{ text }}"}
              - approval: Seen?
              - http: {connection: Api, method: POST, path: /seen}
        """,
        # A test that expects the empty text has to be updated, as the changelog says.
        is_recorded=False,
    ),
}


def _raising(steps, after="approval: Seen?"):
    """A write is refused, and `retry` has to decide about the error that these steps then raise."""
    return Case(
        f"""
        operations:
          Main:
            steps:
              - {{run: Try, retry: {{attempts: 2, delay: 0.001}}, on_error: continue}}
              - {after}
              - approval: Go on?
              - http: {{connection: Api, method: POST, path: /seen}}
          Try:
            steps:
              - {{http: {{connection: Api, method: POST, path: /ship}}, on_error: [{steps}]}}
        """,
        replies={"/ship": [400, 400]},
        # A recorded test expects the attempts of its release, as the changelog says.
        is_recorded=False,
    )


_RETYPED = 'script: \'RaiseError(SumString(Split($error.message, " "), " ", true))\''
_BY_STATUS = "{http: {connection: Api, method: POST, path: /refused}, if: $error.status == 400}"
# Earlier releases passed a failure on exactly if the error had all of its message, wherever that came from.
PASSING_ON = {
    "cut-message": _raising("script: 'RaiseError(Left($error.message, 9))'"),
    "retyped-message": _raising(_RETYPED),
    "retyped-message-before-a-sleep": _raising(_RETYPED, "script: Sleep(0.001)"),
    "status-of-a-cut-message": _raising("script: 'RaiseError(Left($error.message, 9))'", _BY_STATUS),
    "status-of-a-retyped-message": _raising(_RETYPED, _BY_STATUS),
}
