"""The templates, a project in the current folder, and values for `eval`."""

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("template", ["hello", "loop", "agent", "sync"])
def test_a_template_is_clean_and_has_a_test(workspace, template):
    workspace.cli("init", "--template", template)
    assert workspace.cli("check", "--strict").stdout.endswith("No problems.\n")
    assert workspace.cli("test").stdout.endswith("1 test passed.\n")
    assert (workspace.folder / ".gitignore").read_text() == ".env\n"


@pytest.mark.slow
def test_the_project_in_the_current_folder(workspace):
    assert "the folder . has no project.yaml" in workspace.cli("run", exit=2).stderr
    workspace.cli("init", "--template", "sync")
    first = workspace.cli("run")
    assert (first.stderr, '"synced": 2' in first.stdout) == (
        'Running "Sync Contacts", the project\'s first operation.\n',
        True,
    )
    assert workspace.json("run", ".", "Sync Contacts")["result"] == {"synced": 0}
    assert len(workspace.json("describe")["operations"]) == len(workspace.json("graph")["nodes"]) == 2
    assert 'write "." before "Store Contact"' in workspace.cli("run", "Store Contact", exit=2).stderr


@pytest.mark.model
@pytest.mark.parametrize(("template", "tool"), [("loop", "Count Stock"), ("agent", "Find Order")])
def test_a_template_calls_its_tool_with_the_embedded_model(workspace, template, tool):
    workspace.cli("init", "--template", template)
    workspace.cli("run", timeout=600)
    assert (tool, "success") in workspace.statuses()


def test_eval_takes_values(workspace):
    (workspace.folder / "sample.yaml").write_text("Source: {price: 4}\ncount: 1\n")
    values = "--input", "sample.yaml", "--set", "count=3", "--set", "zip=01234", "--set", 'user={"name": "Ada"}'
    assert workspace.json("eval", "{Source.price * $count, $zip, $user.name}", *values)["result"] == [
        12,
        "01234",
        "Ada",
    ]
    assert "not both" in workspace.cli("eval", "-", "--input", "-", exit=2).stderr
