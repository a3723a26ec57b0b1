"""What an editor is told. In the texts, ¦ is the cursor."""

import shutil
import textwrap

import pytest

import engine
from engine.api.editing.editor import Editor
from engine.api.editing.places import Point, edited
from tests.harness import ROOT

MAIN = """
    variables:
      crm: {default: "http://127.0.0.1:1", description: Where the CRM is.}
      token: {env: CRM_TOKEN, secret: true, default: made-up-secret}
    environments:
      prod: {variables: {crm: "https://crm.example.com"}}
    include:
      billing: {path: ../billing, variables: {url: "{{ crm }}/billing"}}
    connections:
      Crm: {type: http, base_url: "{{ crm }}", openapi: crm.yaml}
      Db: {type: sql, url: "sqlite:///a.db"}
    scripts:
      Greet: {file: greet.jb}
    operations:
      Main:
        steps:
          - script: '$n = "😀" + $CRM; RunOperation("<TAG>operation:Send Mail</TAG>"); Get("crm")'
          - log: "{{ crm | upper }} {{ 'crm' ~ crm }} crm"
          - javascript: 'var crm = "$crm"; $out = $crm + Jitterbit.GetVar("$crm"); // $crm'
          - http: {connection: Crm, operation: getContact, with: {id: 1}}
            save: contact
          - script: {name: Greet}
          - run: {operation: billing.Charge, with: {amount: 5}}
        on_success: Send Mail
"""
FILES = {
    "operations/mail.yaml": """
        Send Mail:
          description: Tells the team.
          inputs: {subject: {type: string, default: Hi, description: Its first line.}}
          steps:
            - {name: tell, log: "{{ contact.name }}"}
            - script: DBLookup("<TAG>endpoint:Db</TAG>", "select 1")
    """,
    "greet.jb": "Length($crm)\n",
    "tests/one.yaml": """
        variables: {crm: x}
        answers: {Send Mail: {operation: 1}, billing.Charge: {operation: 1}}
        expect: {calls: [Send Mail]}
    """,
    "crm.yaml": """
        openapi: 3.0.0
        info: {title: CRM, version: "1"}
        paths:
          /contacts/{id}:
            get:
              operationId: getContact
              summary: One contact.
              parameters: [{name: id, in: path, required: true, description: Its number., schema: {type: integer}}]
            put:
              operationId: putContact
              parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
              requestBody:
                content: {application/json: {schema: {properties: {stage: {enum: [lead, won]}}}}}
    """,
    "../billing/project.yaml": """
        variables: {url: "http://127.0.0.1:1"}
        operations:
          Charge: {inputs: {amount: {type: integer}}, steps: [log: "{{ url }} {{ amount }}"]}
    """,
}


class Desk:
    def __init__(self, workspace):
        workspace.project.mkdir()
        self.folder = workspace.write(MAIN, files=FILES)
        self.editor = Editor([workspace.folder])
        self.editor.set_text(self.folder / "project.yaml", (self.folder / "project.yaml").read_text())
        assert self.errors() == []

    def type(self, text, file="project.yaml"):
        """Gives the file and the cursor."""
        path, before = (self.folder / file).resolve(), text.partition("¦")[0]
        self.editor.set_text(path, text.replace("¦", ""))
        return path, Point(before.count("\n"), len(before.rpartition("\n")[2]))

    def at(self, words, file="project.yaml"):
        text = self.editor.text((self.folder / file).resolve())
        assert words.replace("¦", "") in text
        return self.type(text.replace(words.replace("¦", ""), words, 1), file)

    def step(self, text):
        """Types a new first step."""
        lines = textwrap.indent(text, " " * 6)
        return self.type(textwrap.dedent(MAIN).replace("    steps:\n", f"    steps:\n{lines}\n"))

    def errors(self):
        return [one for found in self.editor.diagnostics().values() for one in found if one.severity == "error"]

    def marked(self, span):
        return self.editor.text(span.path).split("\n")[span.start.line][span.start.column : span.end.column]

    def apply(self, edits):
        for path in {edit.span.path for edit in edits}:
            path.write_text(text := edited(self.editor.text(path), [one for one in edits if one.span.path == path]))
            self.editor.set_text(path, text)


@pytest.fixture
def desk(workspace):
    return Desk(workspace)


@pytest.mark.parametrize(
    ("step", "wrong", "meant"),
    [
        ("- run: Send Mial", "Send Mial", "Send Mail"),
        ("- run: billing.Chrage", "billing.Chrage", "billing.Charge"),
        ("""- script: 'RunOperation("<TAG>operation:Send Mial</TAG>")'""", "Send Mial", "Send Mail"),
        ("- script: Lenght(1)", "Lenght", "Length"),
        ("- script: $contcat.name", "contcat", "contact"),
        ('- log: "a {{ contcat.name }}"', "contcat", "contact"),
        ('- log: "{{ crm | uper }}"', "uper", "upper"),
        ("- {log: a, svae: b}", "svae", "save"),
        ("- htpp: {connection: Crm, path: /}", "htpp", "http"),
        ("- http: {connection: Cmr, path: /}", "Cmr", "Crm"),
        ("- http: {connection: Crm, operation: getContcat, with: {id: 1}}", "getContcat", "getContact"),
        ("- http: {connection: Crm, operation: getContact, with: {idd: 1}}", "idd", "id"),
        ("- run: {operation: Send Mail, with: {subjet: a}}", "subjet", "subject"),
        ("- script: {file: gret.jb}", "gret.jb", "greet.jb"),
        ("- state: {get: a, value: 1}", "value", "default"),
    ],
)
def test_each_did_you_mean_has_a_fix_that_mends_it(desk, step, wrong, meant):
    desk.step(step)
    first = desk.errors()[0]
    assert (desk.marked(first.span), first.fix.text) == (wrong, meant)
    desk.apply([first.fix])
    assert desk.errors() == []


def test_the_diagnostics_of_unsaved_files_are_those_of_check(desk):
    mail = desk.folder / "operations/mail.yaml"
    for file, text in [
        ("operations/mail.yaml", mail.read_text().replace("Send Mail", "Main")),
        ("operations/mail.yaml", mail.read_text().replace("contact.", "nobody.")),
        ("operations/mail.yaml", "Send Mail: [\n"),
        ("operations/mail.yaml", "Send Mail: {steps: [script: {file: new.jb}]}\nSpare: {steps: []}"),
        ("new.jb", "If("),
        ("new.jb", "$nowhere"),
        ("../billing/project.yaml", "operations: {Refund: {steps: [nothing]}}"),
    ]:
        (desk.folder / file).touch()
        path, _ = desk.type(text, file)
        told = {
            (one.span.path, one.span.start.line + 1, one.message)
            for all in desk.editor.diagnostics().values()
            for one in all
        }
        path.write_text(text)
        found = {((desk.folder / at.file).resolve(), at.line, message) for _, at, message in engine.check(desk.folder)}
        assert found and told >= found
        assert {one for one in told - found if "billing" not in str(one[0])} == set()


def test_an_edit_reads_only_the_changed_file_of_operations_again(desk, monkeypatch):
    import engine.project.loader as loader

    read, real = [], loader.read_yaml
    monkeypatch.setattr(loader, "read_yaml", lambda file, text: read.append(file) or real(file, text))
    (desk.folder / "operations/more.yaml").touch()
    desk.type("More: {steps: [run: Nothing]}", "operations/more.yaml")
    assert [desk.marked(one.span) for one in desk.errors()] == ["Nothing"]
    assert [file for file in read if file.startswith("operations/")] == ["operations/more.yaml"]


@pytest.mark.parametrize(
    ("step", "has", "lacks"),
    [
        ("- ¦", "http", "base_url"),
        ("- log: a\n  sa¦", "save", "log"),
        ("- http:\n    meth¦", "method", "save"),
        ("- http: {connection: Crm, ¦", "path", "connection"),
        ("- http: {connection: ¦}", "Crm", "Db"),
        ("- sql:\n    connection: D¦", "Db", "Crm"),
        ("- run: ¦", "Send Mail", "Crm"),
        ('- run: "bil¦', "billing.Charge", "Crm"),
        ("- run:\n    with:\n      ¦\n    operation: Send Mail", "subject", "amount"),
        ("- run: {operation: billing.Charge, with: {¦}}", "amount", "subject"),
        ("- agent:\n    tools:\n      - Se¦", "Send Mail", "Crm"),
        ("- agent: {tools: [{api: Crm, allow: [¦]}]}", "getContact", "Main"),
        ("- log: a\n  idempotent: ¦", "true", "Main"),
        ('- log: "Hello {{ co¦', "contact", "Length"),
        ('- log: "{% if ¦ %}"', "crm", "billing.url"),
        ('- log: "{{ crm | ¦ }}"', "upper", "crm"),
        ("- script: Le¦", "Length", "crm"),
        ("- script: |\n    $a = 1;\n    $c¦", "crm", "Length"),
        ("- script: |\n    $a = 1;\n    Dbl¦", "DBLookup", "crm"),
        ("- log: a\n  if: $¦", "contact", "Length"),
        ('- script: |\n    RunOperation("<TAG>operation:Se¦', "Send Mail", "Greet"),
        ('- script: |\n    RunScript("<TAG>script:¦</TAG>")', "Greet", "Main"),
        ("- script: {name: ¦}", "Greet", "Main"),
        ("- javascript: $c¦", "crm", "Length"),
        ("- transform:\n    mapping:\n      a:\n        b: To¦", "ToUpper", "crm"),
        ("- set: {¦}", "contact", "Main"),
        ("- http: {connection: Crm, operation: ¦}", "putContact", "Main"),
        ("- http:\n    connection: Crm\n    operation: putContact\n    with:\n      ¦", "body", "path"),
        ("- http: {connection: Crm, operation: putContact, with: {body: {stage: ¦}}}", "won", "id"),
        ("- log: [broken\n- run: Se¦", "Send Mail", "Crm"),
    ],
)
def test_completion(desk, step, has, lacks):
    labels = [one.label for one in desk.editor.complete(*desk.step(step)).choices]
    assert (has in labels, lacks in labels) == (True, False)


@pytest.mark.parametrize(
    ("step", "label", "result"),
    [
        ("- run: Send M¦", "Send Mail", "- run: Send Mail"),
        ("- log: a\n  sa¦", "save", "  save: "),
        ("- {log: a, s¦ve: b}", "save", "- {log: a, save: b}"),
        ("""- script: RunOperation("<TAG>Se¦")""", "Send Mail", 'RunOperation("<TAG>operation:Send Mail</TAG>")'),
        ("""- script: RunOperation("<TAG>operation:M¦x</TAG>")""", "Main", 'RunOperation("<TAG>operation:Main</TAG>")'),
    ],
)
def test_a_choice_replaces_what_has_been_typed(desk, step, label, result):
    path, (line, column) = place = desk.step(step)
    choices, before, after = desk.editor.complete(*place)
    chosen, typed = next(one for one in choices if one.label == label), desk.editor.text(path).split("\n")[line]
    assert (typed[: column - before] + (chosen.text or label) + typed[column + after :]).endswith(result)


def test_completion_outside_steps_and_without_any_good_reading(desk):
    def labels(place):
        return {one.label for one in desk.editor.complete(*place).choices}

    assert labels(desk.at('variables: {¦crm: "https')) == {"crm", "token"}
    assert labels(desk.at("variables: {¦url")) == {"url"}
    assert {"url", "base_url"} & labels(desk.at("{type: sql, u¦rl")) == {"url"}
    assert "crm" in labels(desk.at("$c¦rm", "greet.jb"))
    assert labels(desk.type('Length("Le¦', "greet.jb")) == set()
    assert "on_success" in labels(desk.type("New:\n  on_¦", "operations/mail.yaml"))
    desk.editor = Editor()
    assert "Main" in labels(desk.step('- run: "Ma¦'))


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("operation:Send¦ Mail", "Its first line."),
        ("{{ cr¦m }}", "It differs in: prod"),
        ("billing.Cha¦rge", "amount: integer"),
        ("connection: C¦rm", "`http`"),
        ("RunOpe¦ration", "RunOperation(operation"),
        ("on_suc¦cess", "runs next"),
        ("getCon¦tact", "One contact."),
        ("with: {i¦d", "Its number."),
        ("tok¦en:", "CRM_TOKEN"),
    ],
)
def test_hover(desk, words, told):
    text = desk.editor.hover(*desk.at(words))
    assert told in text and "made-up-secret" not in text


@pytest.mark.parametrize(
    ("words", "file", "line"),
    [
        ("operation:Send¦ Mail", "mail.yaml", "Send Mail:"),
        ("$C¦RM", "project.yaml", "  crm: {default"),
        ("billing.Cha¦rge", "project.yaml", "  Charge:"),
        ("variables: {u¦rl", "project.yaml", "variables: {url"),
        ("name: Gr¦eet", "project.yaml", "  Greet:"),
        ("greet¦.jb", "greet.jb", "Length"),
        ("getCon¦tact", "crm.yaml", "      operationId: getContact"),
    ],
)
def test_definition(desk, words, file, line):
    (span,) = desk.editor.definition(*desk.at(words))
    assert span.path.name == file
    assert desk.editor.text(span.path).split("\n")[span.start.line].startswith(line)


def test_references_and_outline(desk):
    found = desk.editor.references(*desk.at("save: con¦tact"))
    assert [(span.path.name, desk.marked(span)) for span in found] == [
        ("mail.yaml", "contact"),
        ("project.yaml", "contact"),
    ]
    desk.step('- http: {connection: Crm, operation: "GET /contacts/{id}", with: {id: 2}}\n- log: getContact')
    found = desk.editor.references(*desk.at("operation: getCon¦tact"))
    assert list(map(desk.marked, found)) == ["GET /contacts/{id}", "getContact"]
    (part,) = desk.editor.outline(desk.folder / "operations/mail.yaml")
    assert (part.name, part.whole.end.line, [step.name for step in part.steps]) == ("Send Mail", 5, ["tell", "script"])
    names = [part.name for part in desk.editor.outline(desk.folder / "project.yaml")]
    assert names == ["crm", "token", "Crm", "Db", "Greet", "Main"]


@pytest.mark.parametrize(
    ("words", "file", "count"),
    [
        ("on_success: Se¦nd Mail", "project.yaml", 5),
        ("endpoint:D¦b", "operations/mail.yaml", 2),
        ("$c¦rm", "greet.jb", 12),
        ("Cha¦rge", "../billing/project.yaml", 3),
        ("{{ u¦rl", "../billing/project.yaml", 3),
    ],
)
def test_a_rename_reaches_scripts_templates_tests_and_the_projects_that_include_it(desk, words, file, count):
    desk.editor.set_text(desk.folder / "project.yaml", None)
    edits = desk.editor.rename(*desk.at(words, file), "fresh")
    desk.apply(edits)
    assert (len(edits), engine.check(desk.folder)) == (count, [])
    if count == 12:
        text = (desk.folder / "project.yaml").read_text()
        assert "{{ fresh | upper }} {{ 'crm' ~ fresh }} crm" in text
        assert 'var crm = "$crm"; $out = $fresh + Jitterbit.GetVar("$fresh"); // $crm' in text


@pytest.mark.parametrize(
    ("step", "name", "reason"),
    [
        ("- run: Send¦ Mail", "Main", "already"),
        ("- run: Send¦ Mail", "a: b", "would need quotes"),
        ("- run: Send¦ Mail", "true", "would need quotes"),
        ("- script: $cr¦m", "CONTACT", "already"),
        ("- script: $sub¦ject", "title", "is an input"),
        ("- script: $jitterbit.oper¦ation.name", "title", "from the engine"),
        ("- lo¦g: a", "b", "only an operation"),
        ('- run: Send¦ Mail\n- run: "Send\\x20Mail"', "Tell", "nothing was renamed"),
        (
            '- run: Send¦ Mail\n- script: RunOperation("<TAG>operation:Send " + $crm + "</TAG>")',
            "Tell",
            "computes a name",
        ),
    ],
)
def test_a_rename_that_would_break_the_project_is_refused(desk, step, name, reason):
    with pytest.raises(engine.UsageError, match=reason):
        desk.editor.rename(*desk.step(step), name)


def test_nothing_is_renamed_while_a_file_cannot_be_read(desk):
    desk.type("Send Mail: [", "operations/mail.yaml")
    with pytest.raises(engine.UsageError, match=r"first mend operations/mail\.yaml"):
        desk.editor.rename(*desk.at("$C¦RM"), "other")


@pytest.mark.slow
@pytest.mark.parametrize("project", sorted(path.parent.name for path in ROOT.glob("projects/*/project.yaml")))
def test_no_prefix_of_an_example_ends_it(project, tmp_path, request):
    """`--every-prefix` takes each character instead of about each 40th, which needs some minutes."""
    folder, stride = shutil.copytree(ROOT / "projects" / project, tmp_path / project), 41
    stride = 1 if request.config.getoption("every_prefix") else stride
    for path in [folder / "project.yaml", *folder.glob("operations/*"), *folder.glob("scripts/*")]:
        editor, text = Editor(), path.read_text()
        for length in [*range(0, len(text), stride), len(text)]:
            editor.set_text(path, typed := text[:length])
            point = Point(typed.count("\n"), len(typed.rpartition("\n")[2]))
            for one in editor.diagnostics()[path]:
                assert one.span.start <= one.span.end <= (point.line + 1, 0), (path.name, length)
            assert editor.complete(path, point).before <= point.column
            editor.hover(path, point), editor.definition(path, point), editor.outline(path)
        assert [one for one in editor.diagnostics()[path] if one.severity == "error"] == []
