import textwrap

import pytest

from operations.file import functions
from tests.engine.script.reference import entry_for
from tests.fakes.service import Reply
from tests.harness import API

FOLDERS = """\
connections:
  Inbox: {type: folder, path: in, file: "*.txt"}
  Outbox: {type: folder, path: out}
  Away: {type: folder, path: ..}
"""
FILES = {"in/hello.txt": "hello", "in/later[1].txt": "\ufeffZoë", "in/a.tmp": "", "in/old/b.txt": "b", "in/.env": "A=1"}
IN, OUT = '"<TAG>Sources/Inbox</TAG>"', '"<TAG>Targets/Outbox</TAG>"'


def run(workspace, script, kind="script", prelude=FOLDERS):
    return workspace.run_steps(f"- {kind}: |\n" + textwrap.indent(script, "    "), prelude, FILES)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


EXAMPLES = {
    "ReadFile": "hello",
    "Base64EncodeFile": "aGVsbG8=",
    "FileList": ["hello.txt", "later[1].txt"],
    "DirList": ["old"],
    "DeleteFile": 0,
    "DeleteFiles": 1,
}


@pytest.mark.parametrize("name", [name for name, member in vars(functions).items() if hasattr(member, "aliases")])
def test_the_example_in_the_manual_runs(workspace, name):
    function = getattr(functions, name)
    (example,) = entry_for(function).examples
    outcome = run(workspace, example)
    assert (outcome.error, outcome.result) == (None, EXAMPLES.get(function.name))


@pytest.mark.parametrize(
    ("script", "result"),
    [
        ('ReadFile("<TAG>activity:tempstorage/Inbox/tempstorage_read/Read</TAG>")', "hello"),
        ('ReadFile("<TAG>endpoint:localstorage/Inbox</TAG>", "later[?].*")', "Zoë"),
        (f'ReadFile({IN}, "old/*")', "b"),
        (f'FileList({IN}, "old")', ["b.txt"]),
        (f'FileList({IN}, "", "*")', ["a.tmp", "hello.txt", "later[1].txt"]),
        (f'FileList({IN}, "", ".*")', []),
        (f'Eval(ReadFile({IN}, "none"), "caught")', "caught"),
        (f'{{DeleteFile({IN}, "h*"), DeleteFile({IN}, "hello.txt"), FileList({IN})}}', [1, 0, ["later[1].txt"]]),
        (f'{{DeleteFiles({IN}), FileList({IN}, "", "*")}}', [2, ["a.tmp"]]),
        (f'WriteFile({OUT}, "a", "x"); WriteFile({OUT}, 1, "x"); FlushFile({OUT}, "x"); ReadFile({OUT}, "x")', "a1"),
        (f'WriteFile({OUT}, HexToBinary("00ff"), "x"); Base64EncodeFile({OUT}, "x")', "AP8="),
        (f't = LPad("", 99); WriteFile({OUT}, t, "x"); Base64EncodeFile({OUT}, "x") == Base64Encode(t)', True),
    ],
)
def test_results(workspace, script, result):
    outcome = run(workspace, script)
    assert (outcome.error, outcome.result) == (None, result)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f'ReadFile({IN}, "*.csv")', 'cannot read "in/*.csv": no file matches'),
        (f'ReadFile({IN}, "helo.txt")', 'did you mean "hello.txt"'),
        (f'ReadFile({IN}, "../project.yaml")', "outside the connection's folder"),
        (f'ReadFile({IN}, ".env")', "credentials"),
        (f'FileList({IN}, "..")', "outside the connection's folder"),
        (f'DeleteFiles({IN}, "../*")', "outside the connection's folder"),
        (f'WriteFile({IN}, "x", "../a")', "outside the connection's folder"),
        ('FileList("<TAG>Sources/Away</TAG>")', "outside the project"),
        (f"DeleteFile({IN})", "2 files match"),
        (f'DeleteFiles({OUT}, "*")', 'the folder "out" does not exist'),
        (f"DeleteFiles({OUT})", "no file is named"),
        (f'WriteFile({IN}, "x")', "without * or ?"),
        (f'WriteFile({IN}, "x", "hello.txt")', "never overwritten"),
        (f'WriteFile({OUT}, 1, "x"); FlushFile({OUT}, "x"); WriteFile({OUT}, 2, "x")', "never overwritten"),
        (f'WriteFile({OUT}, 1, "x"); FlushAllFiles({OUT}); WriteFile({OUT}, 2, "x")', "never overwritten"),
        (f"ArchiveFile({IN}, {IN}, true)", "never overwritten"),
    ],
)
def test_failures_change_nothing_in_the_inbox(workspace, script, cause):
    assert cause in run(workspace, script).error["message"]
    assert {name: (workspace.project / name).read_text("utf-8") for name in FILES} == FILES


def test_archiving_moves_the_first_match(workspace):
    run(workspace, f"ArchiveFile({IN}, {OUT}, true); ArchiveFile({IN}, {OUT})")
    assert names(workspace.project / "out") == ["hello.txt", "later[1].txt"]
    assert names(workspace.project / "in") == [".env", "a.tmp", "later[1].txt", "old"]


def test_links_are_deleted_as_links_and_lead_nowhere_outside(workspace):
    (workspace.project / "in").mkdir(parents=True)
    (workspace.project / "in/away.link").symlink_to("../project.yaml")
    (workspace.project / "in/near.link").symlink_to("hello.txt")
    assert run(workspace, f'{{FileList({IN}, "", "*.link"), DeleteFiles({IN}, "*.link")}}').result == [["near.link"], 1]
    assert (workspace.project / "in/hello.txt").exists()


def test_a_resumed_run_goes_on_with_its_file(workspace):
    assert run(workspace, f'WriteFile({OUT}, "a", "x"); WriteFile({OUT}, ReadFile({IN}, "late"), "x")').error
    (workspace.project / "in/late").write_text("b")
    workspace.cli("resume", "last")
    assert (workspace.project / "out/x").read_text() == "ab"


def test_javascript_reads_back_what_it_wrote(workspace):
    script = f"""for (const part of ["a", "é"]) Jitterbit.WriteFile({OUT}, part, "x");
        SetScriptResult(Jitterbit.ReadFile({OUT}, "x") + Jitterbit.ReadFile({IN}))"""
    assert run(workspace, script, "javascript").result == "aéhello"


def test_check_finds_an_unknown_connection(workspace):
    steps = 'operations:\n  Main: {steps: [script: ReadFile("<TAG>activity:ftp/Inbx/ftp_read/Read</TAG>")]}'
    (problem,) = workspace.problems(steps, FOLDERS)
    assert 'unknown connection "Inbx"; did you mean "Inbox"' in problem


def test_over_http(workspace, service):
    service.on("/docs/a%3F.json", Reply({"a": 1}))
    service.on("/none", Reply("", 404))
    service.on("/upload", Reply("stored"))
    script = """api = "<TAG>endpoint:http/Api</TAG>"; WriteFile(api, "Zoë", "upload"); FlushFile(api);
        {JSONParser(ReadFile(api, "docs/a?.json")), $jitterbit.source.http.status_code, $jitterbit.response,
         Eval(ReadFile(api, "none"), $jitterbit.source.http.status_code), Eval(ReadFile(api, "../up"), "refused"),
         Eval(FileList(api), Index(GetLastError(), "type folder") > 0)}"""
    outcome = run(workspace, script, prelude=API)
    assert (outcome.error, outcome.result) == (None, [{"a": 1}, 200, "stored", "404", "refused", "1"])
    assert [(hit.method, hit.text) for hit in service.hits["/upload"]] == [("POST", "Zoë")]


def test_the_file_that_is_archived_is_the_one_that_was_read(workspace):
    steps = f"""
        - script: ReadFile({IN})
        - approval: Go on?
        - script: ArchiveFile({IN}, {OUT}, true)
    """
    waiting = workspace.run_steps(steps, FOLDERS, FILES)
    (workspace.project / "in/arrived.txt").write_text("unread")
    assert workspace.store.approve(waiting.id).error is None
    assert names(workspace.project / "out") == ["hello.txt"]
    waiting = workspace.run_steps(steps, FOLDERS)
    (workspace.project / "in/arrived.txt").write_text("unread, and more")
    assert "has changed or gone" in workspace.store.approve(waiting.id).error["message"]


@pytest.mark.parametrize(("key", "written"), [("overwrite", "ab"), ("append", "helloab")])
def test_a_connection_says_what_becomes_of_a_file_that_exists(workspace, key, written):
    prelude = FOLDERS.replace('file: "*.txt"', f"file: hello.txt, {key}: true")
    assert (
        run(workspace, f'WriteFile({IN}, "a"); WriteFile({IN}, "b"); ReadFile({IN})', prelude=prelude).result == written
    )


def test_archiving_overwrites_only_if_the_target_says_so(workspace):
    script, prelude = (
        f"ArchiveFile({IN}, {OUT}); ArchiveFile({IN}, {OUT})",
        FOLDERS.replace("out}", "out, overwrite: true}"),
    )
    assert "move the earlier copy away" in run(workspace, script).error["message"]
    assert run(workspace, script, prelude=prelude).error is None


def test_a_folder_whose_variable_is_missing_does_not_stop_the_others(workspace):
    prelude = f'variables: {{share: {{env: NO_SUCH_SHARE}}}}\nfolders: ["{{{{ share }}}}"]\n{FOLDERS}'
    assert run(workspace, f"ReadFile({IN})", prelude=prelude).result == "hello"
