import textwrap

import pytest

import engine
from tests.harness import API


class Bench:
    """A project with the connection Api, and its tests."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.project = workspace.project

    def write(self, project, prelude=API, files=None):
        self.workspace.write(project, prelude, files)

    def steps(self, steps, **options):
        indented = textwrap.indent(textwrap.dedent(steps).lstrip("\n"), " " * 6)
        self.write("operations:\n  Main:\n    steps:\n" + indented, **options)

    def add(self, text, name="case"):
        (self.project / "tests").mkdir(exist_ok=True)
        (self.project / "tests" / f"{name}.yaml").write_text(textwrap.dedent(text).lstrip("\n"))

    def failures(self, text=None):
        """What is wrong with this test, or with those that are there, as one text."""
        if text is not None:
            self.add(text)
        return "\n".join(str(one) for verdict in engine.run_tests(self.project) for one in verdict.failures)

    def problems(self, text):
        with pytest.raises(engine.ProjectError) as raised:
            self.failures(text)
        return str(raised.value)

    def run(self, **values):
        return engine.load(self.project, self.workspace.store).run(None, values)

    def record(self, **options):
        """The text of a test from the last run, which must end as that run did and pass at once."""
        path, notes = engine.record_test(self.project, "last", self.workspace.store, **options)
        assert notes == [], "\n".join([*notes, path.read_text()])
        assert self.failures() == ""
        return path.read_text()

    def edit(self, old, new):
        file = self.project / "project.yaml"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def bench(workspace):
    return Bench(workspace)
