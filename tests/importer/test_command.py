"""The forms of an export, and what is refused."""

import pytest

from engine import UsageError
from importer.containers import MOST_FILE_BYTES
from importer.export import Export
from tests.importer.exports import contents, files_of, operation, script, write_jpk

FILES = files_of(
    operation("Main", '$day = "Mittwoch, 3. März"', folder="Daily", success_operation_id=operation("Last", "$day")),
)
ENTITY = next(name for name in FILES if "Script" in name)


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def test_every_form_of_an_export_gives_the_same_project(workspace):
    top = workspace.folder
    utf_16 = {
        name: f'<?xml version="1.0" encoding="UTF-16"?>\r\n{text}'.encode("utf-16") for name, text in FILES.items()
    }
    forms = [
        write_jpk(top / "shop.jpk", FILES),
        write_folder(top / "copy", {"manifest.jip": "", **{f"Test/{name}": text for name, text in FILES.items()}}),
        write_folder(top / "flat", {name.rpartition("/")[2]: text for name, text in FILES.items()} | {"ui.xml": "<"}),
        write_folder(top / "wide", utf_16),
    ]
    said = [workspace.cli("import", form, f"out/{form.name}").stdout for form in forms]
    assert (
        said[0] == 'Imported 2 operations of "Shop". 2 ready.\nFill in 0 variables, and read out/shop.jpk/IMPORT.md\n'
    )
    first, *others = (contents(top / "out" / form.name) for form in forms)
    assert others == [first] * 3
    assert set(first) == {
        *("project.yaml", "operations/daily.yaml", "operations/main.yaml"),
        *("IMPORT.md", ".env.example", ".gitignore"),
    }
    assert workspace.json("run", "out/wide", "Main")["result"] == "Mittwoch, 3. März"


def test_a_refusal_writes_nothing_and_changes_nothing(workspace):
    export = write_jpk(workspace.folder / "shop.jpk", FILES)
    write_folder(workspace.folder / "used", {"notes.txt": "mine"})
    assert "is not an empty folder" in workspace.cli("import", export, "used", exit=2).stderr
    assert contents(workspace.folder / "used") == {"notes.txt": b"mine"}
    export.write_bytes(export.read_bytes()[:300])
    assert "is damaged" in workspace.cli("import", export, "out", exit=2).stderr
    assert not (workspace.folder / "out").exists()


@pytest.mark.parametrize(
    ("content", "said"),
    [(b'\xef\xbb\xbf{"project": {}}', "Integration Studio"), (b"", "is no export"), (b"%PDF-1.7", "is no export")],
)
def test_another_kind_of_file_is_refused(tmp_path, content, said):
    (tmp_path / "export").write_bytes(content)
    with pytest.raises(UsageError, match=said):
        Export(tmp_path / "export")


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"notes.txt": ""}, "has no project.xml"),
        ({"project.json": "{}"}, "Integration Studio"),
        ({"project.xml": "<project/>"}, "not one of Jitterbit"),
        ({"project.xml": "<Project/>"}, "has no operation"),
        ({"Test/project.xml": "", "Live/project.xml": ""}, 'several projects.*"Shop/Live", "Shop/Test"'),
        (FILES | {ENTITY: FILES[ENTITY][:-5]}, f"{ENTITY} is no valid XML, at line 1"),
        (FILES | {ENTITY: '<Entity type="Script"/>'}, "has no header"),
        (FILES | {ENTITY: f'<!DOCTYPE Entity [<!ENTITY a "b">]>{FILES[ENTITY]}'}, "DOCTYPE"),
    ],
)
def test_a_damaged_or_foreign_archive_is_refused(tmp_path, files, said):
    with pytest.raises(UsageError, match=said):
        Export(write_jpk(tmp_path / "shop.jpk", files))


def test_an_archive_that_unpacks_to_too_much_is_refused(tmp_path):
    with pytest.raises(UsageError, match="too large: the limits are 50,000 files, 16 MiB in one"):
        Export(write_jpk(tmp_path / "shop.jpk", FILES | {"big.xml": " " * (MOST_FILE_BYTES + 1)}))


def test_names_stay_names(imported, workspace):
    names = ["../../up", "/etc/x", "x-a", "A: b #c", "a</TAG>", "{{ 7 }}", "NUL", "true", "12", "日本", "Same", "same"]
    called = [
        operation(name, script(name, f'$trail += "{n},";' + "\n1;" * 20), folder=name) for n, name in enumerate(names)
    ]
    project = imported(
        operation("Main", '$trail = "";' + "".join(f"RunOperation({one.ref});" for one in called)), *called
    )
    assert project.problems == {}
    assert project.run().globals["trail"] == "".join(f"{n}," for n in range(len(names)))
    assert {path.name for path in workspace.folder.iterdir()} <= {"project", "shop.jpk", "store"}
