import json

import pytest
from click.testing import CliRunner

import engine
from importer.command import import_
from tests.importer.exports import contents, files_of, write_jpk


class Imported:
    def __init__(self, workspace, report):
        self._workspace, self.folder = workspace, workspace.project
        self.variables = report["variables"]
        self.problems = {one["name"]: one["problems"] for one in report["operations"] if one["status"] != "ready"}
        self.names = [one["name"] for one in report["operations"]]
        self.files = {name: data.decode() for name, data in contents(self.folder).items()}
        self.notes = self.files["IMPORT.md"]

    def run(self, operation="Main", **values):
        return engine.load(self.folder, self._workspace.store).run(operation, values)

    def put(self, name, content):
        (self.folder / "temporary" / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def temporary(self):
        return {name: data for name, data in contents(self.folder / "temporary").items() if ".gitkeep" not in name}


@pytest.fixture
def imported(workspace):
    """Imports the entities. Whatever they are, the result has to pass `check`."""

    def run(*entities, schemas=None):
        export = write_jpk(workspace.folder / "shop.jpk", files_of(*entities, schemas=schemas))
        done = CliRunner().invoke(import_, [str(export), str(workspace.project), "--json"], catch_exceptions=False)
        assert [str(one) for one in engine.check(workspace.project) if one.severity == "error"] == []
        return Imported(workspace, json.loads(done.stdout))

    return run
