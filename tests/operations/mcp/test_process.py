"""Servers that run as a child process."""

import json
import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fakes.mcp_server import COMMAND, FILES
from tests.fakes.service import eventually
from tests.harness import ROOT, SECRET

pytestmark = pytest.mark.slow
KEY = "variables:\n  key: {env: SERVICE_KEY, secret: true}\n"
ABOUT = "operations:\n  Main:\n    steps:\n      - test.mcp: about\n"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", SECRET)


def connection(**settings):
    return f"connections:\n  Files: {json.dumps({'type': 'mcp'} | settings)}\n"


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_tools_are_listed_and_called(workspace, capfd):
    def use(tool, **arguments):
        return workspace.run_steps(f"- test.mcp: {json.dumps({'tool': tool, 'arguments': arguments})}", FILES)

    workspace.write("", files={"note.txt": "Grüße\n", "data.json": '{"a": 1}'})
    tools = {tool["name"]: tool for tool in use(None).result}
    assert list(tools) == ["read_file", "append_line", "math.add", "about", "chart", "refuse", "crash"]
    assert tools["read_file"]["description"] == "Read a text file."
    assert tools["read_file"]["schema"]["required"] == ["path"]
    assert [name for name, tool in tools.items() if tool["read_only"]] == ["read_file", "about"]

    assert use("read_file", path="note.txt").result == "Grüße\n"
    assert use("read_file", path="data.json").result == '{"a": 1}'
    assert use("math.add", a=2**62, b=1).result == 2**62 + 1
    chart = use("chart").result
    assert (chart["content"], [file.whole() for file in chart["files"]]) == ("Sales", [b"\0\0\0"])
    assert "there is no file gone.txt" in use("read_file", path="gone.txt").error["message"]
    assert use("refuse").error["message"] == 'the MCP server "Files" answered with an error: not today'
    assert capfd.readouterr() == ("", "")


def test_an_evicted_server_ends_and_starts_again_when_it_is_needed(workspace, monkeypatch):
    monkeypatch.setattr("engine.runtime.connections._MOST_CLOSABLE", 1)
    prelude = connection(command=COMMAND, args=["{{ name }}"])
    project = workspace.load("globals: {name: ''}\n" + ABOUT, prelude)
    first, other, again = (project.run(None, {"name": name}).result["pid"] for name in "aba")
    eventually(lambda: not is_alive(first) and not is_alive(other))
    assert is_alive(again)


def test_a_value_stays_one_argument_and_the_environment_is_what_was_given(workspace):
    command = shlex.join(COMMAND) + """ 'two words' name={{ name }} {{ name | replace("a", "o") }}"""
    prelude = KEY + connection(command=command, args=["{{ name }}", 1.5], env={"TOKEN": "{{ key }}", "N": 3})
    about = workspace.run("globals: {name: ''}\n" + ABOUT, prelude, name="a 'b; $HOME").result
    assert about["words"] == ["two words", "name=a 'b; $HOME", "o 'b; $HOME", "a 'b; $HOME", "1.5"]
    assert about["folder"] == str(workspace.project.resolve())
    assert (about["env"]["TOKEN"], about["env"]["N"]) == ("***", "3")
    assert "SERVICE_KEY" not in about["env"]
    assert SECRET.encode() not in workspace.stored_bytes()


def test_one_server_is_shared_replaced_when_dead_and_closed_with_the_store(workspace):
    project = workspace.load(ABOUT, FILES)
    with ThreadPoolExecutor(6) as pool:
        (first,) = set(pool.map(lambda _: project.run().result["pid"], range(12)))
    session = next(iter(workspace.store._backend.connections._closable.values()))._session
    os.kill(first, signal.SIGKILL)
    eventually(lambda: session.is_over)
    second = project.run().result["pid"]
    assert second != first
    workspace.store.close()
    assert not is_alive(second)


def test_a_write_without_an_answer_has_an_unknown_outcome_and_is_not_retried(workspace):
    run = workspace.run_steps(
        """
        - test.mcp: about
        - test.mcp: {tool: append_line, arguments: {path: out.txt, line: once, then_wait: 60}}
          timeout: 1
          on_error: [set: {slow: "{{ error.message }}"}]
        - test.mcp: {tool: crash, arguments: {last_words: "bad key {{ key }}"}}
          retry: {attempts: 3, delay: 0.01}
        """,
        KEY + FILES,
    )
    assert "timed out after 1 s" in run.globals["slow"]
    assert "outcome is unknown" in run.globals["slow"]
    assert (workspace.project / "out.txt").read_text() == "once\n"
    assert run.error["message"].startswith(
        'the MCP server "Files" ended before it answered: files server is ready bad key *** (exit code 7). '
        "The call was sent, so its outcome is unknown"
    )
    assert "attempt" not in json.dumps(workspace.messages(run))


def test_a_replay_starts_no_server(workspace):
    steps = """
        - test.mcp: {}
        - test.mcp: {tool: append_line, arguments: {path: out.txt, line: once}}
          save: answer
        - approval: Go on?
        """
    run = workspace.run_steps(steps, connection(command=["sh", "-c", 'echo >> starts; exec "$@"', "sh", *COMMAND]))
    workspace.store.close()
    assert workspace.store.approve(run.id).globals["answer"] == "added"
    assert [(workspace.project / name).read_text() for name in ("starts", "out.txt")] == ["\n", "once\n"]


def test_a_server_of_the_older_protocol_works_even_with_a_banner(workspace, capfd):
    assert workspace.run(ABOUT, connection(command=[*COMMAND, "--old"])).status == "success"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"command": "no-such-program -x"}, 'cannot run "no-such-program": No such file or directory'),
        (
            {"command": ["sh", "-c", "echo no licence for $0 >&2; exit 3", "{{ key }}"]},
            "no licence for *** (exit code 3)",
        ),
        ({"command": "sh -c 'cat >/dev/null'", "timeout": 0.3}, "timed out after 0.3 s (the connection's timeout)"),
    ],
)
def test_a_failed_start_is_explained(workspace, settings, expected):
    message = workspace.run(ABOUT, KEY + connection(**settings)).error["message"]
    assert message.startswith(f'the MCP server "Files" did not start: {expected}')
    assert "unknown" not in message


def test_a_start_obeys_the_time_of_the_step_and_a_cancel(workspace):
    silent = connection(command="sh -c 'touch started; cat >/dev/null'")
    execution = workspace.load(ABOUT, silent).start()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(execution.run)
        eventually((workspace.project / "started").exists)
        workspace.store.cancel(execution.id)
        assert running.result().status == "cancelled"
    message = workspace.run(ABOUT + "        timeout: 0.2\n", silent).error["message"]
    assert "did not start: timed out after 0.2 s" in message


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "pass"])
def test_even_a_stubborn_server_ends_with_our_process(workspace, ending):
    workspace.write(ABOUT, connection(command=[*COMMAND, "--stubborn"]))
    program = f"""
import os, engine
from engine.project.loading.kinds import STEPS, installed
from tests.operations.mcp.steps import ENTRY
installed(STEPS)[ENTRY.name] = ENTRY
project = engine.load({str(workspace.project)!r})
print(project.run().result["pid"], flush=True)
{ending}
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, timeout=100)
    assert done.stderr == ""
    eventually(lambda: not is_alive(int(done.stdout)), 30)


def test_a_missing_extra_gives_the_install_command(workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert not [problem for problem in workspace.problems(ABOUT, FILES) if "error" in problem]
    assert 'needs the "mcp" extra. To add it, run `' in workspace.run(ABOUT, FILES).error["message"]


def test_loading_a_project_does_not_import_the_sdk():
    program = "import sys, operations.mcp.connection, operations.mcp.tools; assert 'mcp' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, 'takes one of "command" and "url"'),
        ({"command": "a", "url": "https://example.com"}, 'takes one of "command" and "url"'),
        ({"command": "a", "headers": {}}, '"headers", which goes only with "url"'),
        ({"url": "https://example.com", "env": {}}, '"env", which goes only with "command"'),
        ({"url": "example.com/mcp"}, "should start with https://"),
        ({"command": "a 'b"}, "no closing quotation"),
        ({"command": "cd x && a"}, 'has "&&", but no shell runs it'),
        ({"command": "A=1 a"}, 'set that under "env"'),
        ({"command": "a {{ b | }}"}, ""),
    ],
)
def test_check_finds_wrong_settings(workspace, settings, expected):
    (problem,) = [problem for problem in workspace.problems(ABOUT, connection(**settings)) if "error" in problem]
    assert problem.startswith("project.yaml:2:")
    assert expected in problem
