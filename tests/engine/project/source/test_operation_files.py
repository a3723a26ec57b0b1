import pytest

import engine
from engine.project.loader import load_definition
from engine.project.source.files import ProjectFiles

MAIN = "operations: {Main: {steps: [approval: Go on?, run: Refund]}}"


def operation(name):
    return f"{name}: {{steps: [{{script: '\"{name}\"'}}]}}"


def test_files_are_read_at_any_depth_and_those_nearer_the_top_first(workspace):
    files = {
        "operations/a/b/c/refund.yml": operation("Refund"),
        "operations/a/invoice.yaml": operation("Invoice"),
        "operations/z.yaml": operation("First"),
        "operations/a/notes.txt": "[",
        **dict.fromkeys((f"operations/{name}" for name in ("_a.yaml", "_a/b.yaml", "a/.b/c.yaml", "a/_b.yml")), "["),
    }
    assert list(workspace.load("name: a", files=files).operations) == ["First", "Invoice", "Refund"]


def test_a_run_keeps_them(workspace):
    run = workspace.run(MAIN, files={"operations/billing/refund.yml": operation("Refund")})
    (workspace.project / "operations/billing/refund.yml").unlink()
    assert workspace.json("approve", run.id)["result"] == "Refund"


def test_an_error_names_the_file(workspace):
    files = {"operations/a/refund.yaml": operation("Refund"), "operations/b/refund.yaml": operation("Refund")}
    (error,) = workspace.problems(MAIN, files=files)
    assert error.startswith('operations/b/refund.yaml:1:1: error: the operation "Refund" is already at operations/a/')


def test_the_file_of_a_variable_is_data(workspace):
    files = {"operations/billing/refund.yaml": operation("Refund"), "operations/billing/rates.yaml": "[1, 2]"}
    run = workspace.run(MAIN, "variables: {rates: {file: ./operations/billing/rates.yaml}}\n", files)
    assert workspace.json("approve", run.id)["globals"]["rates"] == "[1, 2]"


def test_a_link_to_a_folder_is_followed_but_not_in_a_circle(workspace):
    project = workspace.write(MAIN, files={"shared/refund.yaml": operation("Refund"), "operations/a.txt": ""})
    try:
        (project / "operations/billing").symlink_to(project / "shared")
        (project / "shared/back").symlink_to(project / "operations")
    except OSError:
        pytest.skip("this user cannot make links")
    assert list(engine.load(project, workspace.store).operations) == ["Main", "Refund"]


def test_a_snapshot_keeps_a_file_that_would_be_left_out_today(tmp_path):
    texts = {"project.yaml": MAIN, "operations/_refund.yaml": operation("Refund")}
    files = ProjectFiles(tmp_path, "project.yaml", snapshot=texts)
    assert list(load_definition(files).operations) == ["Main", "Refund"]
