import json
import sys
from datetime import date
from decimal import Decimal

import pytest

from tests.fakes.service import eventually
from tests.harness import API, SECRET, Workspace


def call(workspace, code, options="", **files):
    files = {"tools.py": code} | {name.replace("__", "/") + ".py": text for name, text in files.items()}
    return workspace.run_steps(f"- python: tools.py:main\n  {options}", files=files)


def test_arguments_are_copies_and_the_result_is_data(workspace):
    code = """
        from datetime import date
        from decimal import Decimal

        def main(items, *, extra=1):
            items.append(extra)
            return {"items": tuple(items), 1: Decimal("1.10"), "on": date(2026, 1, 2)}
    """
    steps = '- python: {function: "tools.py:main", with: {items: "{{ items }}"}}'
    run = workspace.run_steps(steps, "globals: {items: [0]}\n", {"tools.py": code})
    assert run.result == {"items": [0, 1], "1": Decimal("1.10"), "on": date(2026, 1, 2)}
    assert run.globals["items"] == [0]


def test_an_async_function(workspace):
    code = "import asyncio\nasync def main():\n    await asyncio.sleep(0)\n    print('awake')\n    return 5"
    assert (call(workspace, code).result, workspace.messages()) == (5, ["awake"])


def test_a_failure_gives_type_and_message_and_logs_the_traceback(workspace):
    run = call(workspace, "class Odd(Exception): ...\ndef main():\n    print('before')\n    raise Odd('no luck')")
    assert run.error["message"] == "tools.py:main raised Odd: no luck (tools.py:4)"
    before, trace = workspace.messages()[:2]
    assert before == "before"
    assert trace.splitlines()[:2] == ["Traceback (most recent call last):", '  File "tools.py", line 4, in main']
    assert trace.endswith("\ntools.Odd: no luck")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import sys\ndef main(): sys.exit(0)", "raised SystemExit: 0"),
        ("def main(): raise KeyboardInterrupt", "raised KeyboardInterrupt"),
        ("import not_there\ndef main(): ...", "raised ModuleNotFoundError: No module named 'not_there' (tools.py:1)"),
        ("def main(): return {'a': {1}}", "a set is not data"),
        ("def main(): yield 1", "a generator is not data"),
        ("def main():\n    loop = []\n    loop.append(loop)\n    return loop", "nests deeper"),
        ("def main(): return main()", "raised RecursionError"),
    ],
)
def test_whatever_goes_wrong_is_a_failure_of_the_step(workspace, code, message):
    run = call(workspace, code, "on_error: continue")
    assert message in run.globals["error"]["message"]


def test_neighbours_are_imported_without_touching_the_process(workspace):
    code = """
        import csv, lib.shapes, email.message
        from dataclasses import dataclass
        from datetime import datetime
        from lib import shapes
        from . import time

        @dataclass
        class Point:
            x: int

        def main():
            from helpers import NAME
            return [NAME, csv.OWN, lib.shapes is shapes, shapes.SIDES, Point(1).x, datetime.strptime("7", "%H").hour]
    """
    path = list(sys.path)
    (workspace.project / "email").mkdir(parents=True)
    neighbours = {"lib__shapes": "from sizes import SIDES", "lib__sizes": "SIDES = 3", "time": ""}
    run = call(workspace, code, helpers="NAME = 'near'", csv="OWN = True", **neighbours)
    assert (run.error, run.result) == (None, ["near", True, True, 3, 1, 7])
    assert sys.path == path
    assert "helpers" not in sys.modules
    assert not list(workspace.project.rglob("__pycache__"))


def test_two_projects_with_the_same_file_names_do_not_mix(workspace, tmp_path):
    other, code = Workspace(tmp_path / "other"), "def main():\n    import helpers\n    return helpers.NAME"
    text = "operations: {Main: {steps: [python: 'tools.py:main']}}"
    projects = [
        place.load(text, files={"tools.py": code, "helpers.py": f"NAME = {name!r}"})
        for place, name in ((workspace, "one"), (other, "two"))
    ]
    assert [project.run().result for project in projects * 2] == ["one", "two", "one", "two"]
    other.close()


def test_a_module_stays_loaded_until_a_file_changes(workspace):
    code = "import helpers\ncalls = []\ndef main():\n    calls.append(helpers.N)\n    return calls"
    text = "operations: {Main: {steps: [python: 'tools.py:main']}}"
    project = workspace.load(text, files={"tools.py": code, "helpers.py": "N = 1"})
    assert [project.run().result, project.run().result] == [[1], [1, 1]]
    (workspace.project / "helpers.py").write_text("N = 2")
    assert project.run().result == [2]


def test_a_resumed_run_uses_the_mended_code_and_repeats_nothing(workspace):
    code = "def first():\n    print('once')\n    return {}\ndef second(): return {}"
    steps = "- {python: 'tools.py:first', save: first}\n- python: tools.py:second"
    failed = workspace.run_steps(steps, files={"tools.py": code.format(1, "1 / 0")})
    (workspace.project / "tools.py").write_text(code.format(2, 3))
    run = workspace.store.reopen(failed.id).run()
    assert (run.globals["first"], run.result) == (1, 3)
    assert workspace.messages().count("once") == 1


def test_prints_are_there_again_in_a_replay(workspace):
    steps = "- python: tools.py:main\n- approval: Go on?\n- script: $jitterbit.operation.info"
    waiting = workspace.run_steps(steps, files={"tools.py": "def main(): print('said')"})
    assert workspace.store.reopen(waiting.id, answer="approved").run().result.splitlines()[0] == "said"


def test_the_prints_of_parallel_calls_reach_their_own_steps(workspace, capsys):
    code = """
        import sys, threading
        together = threading.Barrier(8)

        def main(n):
            print("item", n, end="")
            together.wait(30)
            sys.stderr.write(" done\\n")
    """
    text = """
        operations:
          Main: {steps: [for_each: {items: [0, 1, 2, 3, 4, 5, 6, 7], concurrency: 8, steps: [run: Item]}]}
          Item:
            inputs: {item: {type: integer}}
            steps: [python: {function: "tools.py:main", with: {n: "{{ item }}"}}, log: "item {{ item }} done"]
    """
    stdout = sys.stdout
    workspace.run(text, files={"tools.py": code})
    logged = sorted(operation["messages"] for operation in workspace.operations()[1:])
    assert logged == [[f"item {n} done"] * 2 for n in range(8)]
    assert (sys.stdout, *capsys.readouterr()) == (stdout, "", "")


def test_the_command_prints_only_the_result(workspace, service):
    code = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        print("importing")

        def main(key):
            sys.stdout.buffer.write(b"bytes\\n")
            with ThreadPoolExecutor() as pool:
                pool.submit(lambda: print("from a thread"))
            print("key:", key)
            raise ValueError(key)
    """
    text = "operations: {Main: {steps: [python: {function: 'tools.py:main', with: {key: '{{ apiKey }}'}}]}}"
    done = workspace.cli("run", workspace.write(text, API, {"tools.py": code}), "--json", exit=1)
    assert "ValueError: ***" in json.loads(done.stdout)["error"]["message"]
    assert workspace.messages()[:4] == ["importing", "bytes", "from a thread", "key: ***"]
    assert SECRET.encode() not in workspace.stored_bytes()


def test_endless_prints_are_cut_off(workspace):
    call(workspace, "def main():\n    for n in range(5000): print(n)")
    assert workspace.messages()[999:] == ["999", "(prints after the first 1,000 are left out)"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "waiting",
    ["def main():\n  try:\n    while True: time.sleep(0.01)", "async def main():\n  try:\n    await asyncio.sleep(99)"],
)
def test_a_function_is_stopped_at_the_timeout_and_not_retried(workspace, waiting):
    code = f"import asyncio, time\n{waiting}\n  finally:\n    open(__file__ + '.ended', 'x').close()"
    run = call(workspace, code, "timeout: 1\n  retry: 3")
    assert run.error["message"] == "tools.py:main timed out after 1 s (the step's timeout), so its outcome is unknown"
    eventually((workspace.project / "tools.py.ended").exists)
    assert workspace.store.reopen(run.id).run().waiting[0]["kind"] == "in_doubt"


@pytest.mark.parametrize(("idempotent", "status"), [("false", "waiting"), ("true", "success")])
def test_a_call_that_died_is_repeated_only_if_idempotent(workspace, idempotent, status):
    text = f"operations: {{Main: {{steps: [{{python: 'tools.py:main', idempotent: {idempotent}}}]}}}}"
    workspace.cli("run", workspace.write(text, files={"tools.py": "import os\ndef main(): os._exit(9)"}), exit=9)
    (workspace.project / "tools.py").write_text("def main(): ...")
    assert workspace.store.reopen("last").run().status == status


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("tool.py:lookup", 'names the file tool.py, which does not exist; did you mean "tools.py"?'),
        ("tools.py:lokup", 'names "lokup", which tools.py does not define; did you mean "lookup"?'),
        ("tools.py:inner", "does not define"),
        ("tools.lookup", 'such as "tools.py:lookup"'),
        ("tools.py:lookup", 'needs the argument "name"'),
        ("{function: 'tools.py:lookup', with: {nme: x}}", 'no argument named "nme"; did you mean "name"?'),
        ("broken.py:f", "broken.py:2:7: error: Python:"),
        ("{function: 'tools.py:lookup', with: {name: x}}", None),
        ("{function: 'tools.py:wrapped', with: {any: x}}", None),
        ("tools.py:getcwd", None),
    ],
)
def test_check_reads_the_code_without_running_it(workspace, settings, message):
    code = """
        raise SystemExit("never run")
        from os import getcwd
        def lookup(name, limit=1):
            def inner(): ...
        @decorator
        def wrapped(): ...
    """
    text = f"operations:\n  Main:\n    steps:\n      - python: {settings}"
    problems = workspace.problems(text, files={"tools.py": code, "broken.py": "x = 1\ndef f(:\n"})
    assert [message in problem for problem in problems] == ([True] if message else []), problems
