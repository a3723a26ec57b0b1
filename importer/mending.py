"""Makes a draft pass `check`: whatever has an error becomes a step that fails with it."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import yaml

import engine
from engine import Problem
from engine.errors import WithPlace
from engine.testing.yaml_writer import write_yaml
from importer.draft import Draft, Part
from importer.rendering import project_files

Place = list[str | int]


def write_files(files: dict[str, str], folder: Path) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("x" if text else "a", encoding="utf-8", errors="replace", newline="\n") as file:
            file.write(text)


def mend(draft: Draft) -> None:
    """Each pass removes what is wrong, which may show more: `check` looks at globals only when all else is right."""
    while True:
        files = project_files(draft)
        with tempfile.TemporaryDirectory() as folder:
            write_files(files, Path(folder))
            errors = [one for one in engine.check(folder, environment="") if one.severity == "error"]
        if not errors:
            return
        trees = {
            file: yaml.compose(files[file], yaml.CSafeLoader)
            for file in {one.position.file for one in errors} - draft.files.keys()
        }
        mended = set[object]()
        for error in errors:
            file, line, column = error.position
            _mend(draft, error, _place(trees[file], (line - 1, column - 1)) if file in trees else [], mended)
        if project_files(draft) == files:
            raise AssertionError(f"the importer cannot mend {errors[0]}")


def _place(node: Any, at: tuple[int, int]) -> Place:
    """The keys that lead to the line and column."""
    if isinstance(node, yaml.MappingNode):
        parts = [(key.value, key, value) for key, value in node.value]
    else:
        parts = (
            [(index, item, item) for index, item in enumerate(node.value)]
            if isinstance(node, yaml.SequenceNode)
            else []
        )
    begun = [(key, value) for key, start, value in parts if (start.start_mark.line, start.start_mark.column) <= at]
    return [begun[-1][0], *_place(begun[-1][1], at)] if begun else []


def _mend(draft: Draft, error: Problem, place: Place, mended: set[object]) -> None:
    file, reason = error.position.file, error.message
    # Only a script's own file is kept with its lines as they are.
    if isinstance(reason, WithPlace) and file not in draft.owners:
        reason = reason.without_place
    reason = reason.rstrip(".")
    steps = max((end for end in range(2, len(place) + 1) if place[end - 2] == "steps"), default=2)
    if (key := (file, *place[:steps])) in mended:
        return
    mended.add(key)
    if file in draft.owners:
        kept = draft.add_file("unconverted", Path(file).stem, Path(file).suffix, draft.files[file])
        script = draft.owners[file].fail(f"{kept}, line {error.position.line}: {reason}")
        draft.files[file] = (
            f"throw new Error{script.removeprefix('RaiseError')}" if file.endswith(".js") else script
        ) + "\n"
    elif file != "project.yaml":
        _mend_operation(
            draft, next(one for one in draft.operations.values() if one.name == place[0]), place[1:steps], reason
        )
    elif place[0] == "scripts":
        part = next(one for one in draft.scripts.values() if one.name == place[1])
        part.body = part.fail(f"{_kept(draft, part, part.body)}: {reason}")
    else:
        _remove(draft, place, reason)


def _mend_operation(draft: Draft, part: Part, place: Place, reason: str) -> None:
    holder = part.body
    if len(place) < 2:
        kept = _kept(draft, part, holder.pop(place[0], None) if place and place != ["steps"] else holder.pop("steps"))
        holder["steps"] = [{"script": part.fail(f"{kept}: {reason}")}, *holder.get("steps", ())]
        return
    try:
        for key in place[:-1]:
            holder = holder[key]
        step = holder[place[-1]]
    except LookupError:
        # The step around it has just been replaced.
        return
    named = {"name": step["name"]} if "name" in step else {}
    holder[place[-1]] = named | {"script": part.fail(f"{_kept(draft, part, [step])}: {reason}")}


def _kept(draft: Draft, part: Part, what: Any) -> str:
    """The name of a file that has it as it was."""
    if isinstance(what, str):
        return draft.add_file("unconverted", part.name, ".jb", what)
    return draft.add_file("unconverted", part.name, ".yaml", write_yaml(what, open_levels=2, is_code=True))


def _remove(draft: Draft, place: Place, reason: str) -> None:
    """The steps that use it fail in the next pass."""
    section, name = place[:2]
    draft.note(f'"{name}" under "{section}"', f"It was left out: {reason}.")
    if section == "folders":
        draft.folders = [one for number, one in enumerate(dict.fromkeys(draft.folders)) if number != name]
    elif section == "globals":
        draft.reads.pop(str(name).lower(), None)
    else:
        (draft.connections if section == "connections" else draft.variables).pop(str(name), None)
