"""A few lines of Markdown about each thing that has a name. No value of a variable is among them."""

from __future__ import annotations

import inspect
import re

from engine.project.model.definition import Definition
from engine.project.model.inputs import Input
from engine.script.signature import ScriptFunction


def plain(text: object) -> str:
    """A project's or a document's text, which must not become a link or an image."""
    return re.sub(r"([\\\[\]<>])", r"\\\1", str(text or "").strip())


def about(project: Definition, kind: str, name: str) -> str:
    if kind == "operation" and (operation := project.operations.get(name)):
        inputs = "\n".join(f"- {plain(key)}: {about_input(one)}" for key, one in operation.inputs.items())
        return _paragraphs(plain(operation.description), inputs and f"Inputs:\n{inputs}")
    if kind == "connection" and (connection := project.connections.get(name)):
        return f"A connection of the type `{connection.type_name}`."
    return _about_variable(project, name.lower()) if kind == "variable" else ""


def about_input(declared: Input) -> str:
    kinds = declared.schema.get("type", "any")
    notes = (kinds if isinstance(kinds, str) else " or ".join(map(str, kinds))) + ", optional" * (not declared.required)
    return plain(f"{notes}. {declared.schema.get('description') or ''}")


def _about_variable(project: Definition, key: str) -> str:
    for name, variable in project.variables.items():
        if name.lower() == key:
            environments = [one for one, names in project.environments.items() if name in names]
            notes = [
                "A secret variable." if variable.secret else "A variable.",
                variable.env and f"It is read from {variable.env}.",
                variable.file and f"Its file is {variable.file}.",
                environments and f"It differs in: {', '.join(environments)}.",
            ]
            return _paragraphs(plain(variable.description), plain(" ".join(str(note) for note in notes if note)))
    inputs = [
        f"An input of {plain(operation)}: {about_input(declared)}"
        for operation, one in project.operations.items()
        for name, declared in one.inputs.items()
        if name.lower() == key and operation not in project.owners
    ]
    return _paragraphs(*inputs[:5]) or ("A declared global." if key in project.global_places else "A global.")


def about_function(function: ScriptFunction) -> str:
    """Its entry in the manual, whose last lines are examples."""
    text = inspect.getdoc(function.run) or ""
    return re.sub(r"(?m)(?:^.*  // .*\n?)+", lambda examples: f"```\n{examples[0].strip()}\n```\n", text).strip()


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
