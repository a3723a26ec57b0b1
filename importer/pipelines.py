"""An operation's activities as steps."""

from __future__ import annotations

import re
from typing import NamedTuple

from importer.draft import Draft, Json, Part, quoted
from importer.endpoints import FOLDERS, STAMPS, Endpoints, is_workbook, stamps_of
from importer.export import Entity, NeedsWork
from importer.scripts import Scripts
from importer.settings import PLACEHOLDER, global_in_script
from importer.transformations import Converted, convert, keep_rules

_KINDS = {"SOURCE": "Source", "TARGET": "Target", "TRANSFORMATION": "Transformation", "SCRIPT": "Script"}
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_DELETE_AFTERWARDS = "/\\delete/\\"
_SOURCE = "{{ Source }}"


class Activity(NamedTuple):
    tag: str
    id: str
    role: str


class Pipeline:
    """The steps of one operation."""

    def __init__(self, operation: Entity, part: Part, draft: Draft, endpoints: Endpoints, scripts: Scripts) -> None:
        self._operation, self._part, self._draft = operation, part, draft
        self._endpoints, self._scripts = endpoints, scripts
        found = operation.element.iterfind("Pipeline/Activities/*")
        self._activities = [Activity(one.tag, one.get("contentId", ""), one.get("role", "")) for one in found]

    def steps(self) -> list[Json]:
        activities = self._activities
        data = [place for place, one in enumerate(activities) if one.tag != "SCRIPT"]
        first, end = (data[0], data[-1] + 1) if data else (len(activities), len(activities))
        steps = self._script_steps(activities[:first])
        try:
            steps += self._moving(activities[first:end]) if data else []
        except NeedsWork as reason:
            steps.append({"script": self._part.fail(f"{reason}{self._keep_rules()}")})
            # They stay in their place, for whoever writes the missing steps.
            steps += self._script_steps(activities[first:end])
        return steps + self._script_steps(activities[end:])

    def _script_steps(self, activities: list[Activity]) -> list[Json]:
        steps = []
        for activity in (one for one in activities if one.tag == "SCRIPT"):
            script = self._draft.export.find(activity.id, "Script")
            step = (
                self._scripts.step(script, self._part)
                if script
                else {"script": self._part.fail("a script of it is not in the export")}
            )
            steps += [step] if step else []
        return steps

    def _keep_rules(self) -> str:
        """Saves the rules of its transformations as they are, and says where."""
        found = (self._draft.export.find(one.id, "Transformation") for one in self._activities)
        files = [keep_rules(one, "unconverted", self._draft) for one in found if one]
        return f"; its rules are in {' and '.join(files)}" if files else ""

    def _moving(self, activities: list[Activity]) -> list[Json]:
        """From the source to the target."""
        export, tags = self._draft.export, [one.tag for one in activities if one.tag != "SCRIPT"]
        for activity in (one for one in activities if one.tag not in _KINDS):
            called = export.find(activity.id)
            raise NeedsWork(
                f'it calls "{called.name if called else activity.role}" through a connector ({activity.role})'
            )
        if tags != [tag for tag in ("SOURCE", "TRANSFORMATION", "TARGET") if tag in tags]:
            raise NeedsWork("it has several sources, transformations or targets")
        ids = {one.tag: one.id for one in activities}
        source, rules, target = (
            export.need(ids[tag], _KINDS[tag]) if tag in ids else None for tag in ("SOURCE", "TRANSFORMATION", "TARGET")
        )
        if not rules and not (source and target):
            raise NeedsWork("it has nothing to copy from, or to copy to")
        converted = convert(rules, source, self._part, self._draft, self._endpoints, self._scripts) if rules else None
        file = self._draft.own_global("source_file") if source and source.location in FOLDERS else None
        reading = self._read(source, converted, file)
        # Without a transformation, all but a global give a file.
        is_file = not rules and bool(source and source.location != "GlobalData")
        writing = self._write(target, converted, file, is_file=is_file) if target else []
        middle = next((place for place, one in enumerate(activities) if one.tag == "TRANSFORMATION"), len(activities))
        before, after = self._script_steps(activities[:middle]), self._script_steps(activities[middle:])
        steps = [*reading, *before, *([converted.step] if converted else []), *after, *writing]
        if not (source and file):
            return steps
        return self._for_each_file(source, file, steps, is_one=bool(target and _has_one_file(target, rules)))

    def _read(self, source: Entity | None, converted: Converted | None, file: str | None) -> list[Json]:
        if converted and (converted.queries or not converted.reading):
            return converted.queries
        if source is None:
            raise NeedsWork("its transformation reads data, but it has no source")
        settings = converted.reading if converted else {"format": "binary"}
        if settings["format"] == "csv":
            skipped = {"skip_lines": source.number("ignore_first")} if source.number("ignore_first") > 0 else {}
            settings = settings | skipped | {"skip_last": max(source.number("ignore_last"), 0)}
        elif source.number("ignore_first") > 0 or source.number("ignore_last") > 0:
            raise NeedsWork(f"{source} leaves out lines of data that is no table")
        parse = [{"file": {"parse": _SOURCE, **settings}}] if converted else []
        if source.location == "GlobalData":
            self._draft.used.add(source.id)
            return [{"transform": {"mapping": f"String({global_in_script(source['locator'], self._draft)})"}}, *parse]
        connection = self._endpoints.name(source)
        if source.location == "HTTP":
            request = {
                "connection": connection,
                **self._method(source, "GET"),
                "response": "text" if converted else "binary",
            }
            return [{"http": request}, *parse]
        if file is None:
            raise NeedsWork(f"{source} is a database, which has no file to read")
        return [{"file": {"connection": connection, "read": f"{{{{ {file} }}}}", **settings}}]

    def _for_each_file(self, source: Entity, file: str, steps: list[Json], *, is_one: bool) -> list[Json]:
        connection, files = self._endpoints.name(source), self._draft.own_global("source_files")
        own = f"{{{{ {file} }}}}"
        if source["renamefileto"] == _DELETE_AFTERWARDS:
            self._draft.note(
                source, "Each file is deleted once it has been dealt with, which its `renamefileto` is taken to mean."
            )
            steps.append({"file": {"connection": connection, "delete": own}})
        elif source.has("renamefileto"):
            raise NeedsWork(f"{source} renames its files")
        goes_on = self._operation.is_on("run_success_op_if_no_source_files")
        ending = (
            "WriteToOperationLog"
            if goes_on or not self._operation.has("success_operation_id")
            else "CancelOperationChain"
        )
        lines = [
            f"${files} = FileList({quoted(f'<TAG>endpoint:source/{connection}</TAG>')});",
            f'If(Length(${files}) == 0, {ending}("No file matches"));',
        ]
        if is_one and re.search(r"[*?]", source["file_name"] or "*"):
            self._draft.note(self._operation, "It fails if several files match, as each would replace the one before.")
            lines.append(f'If(Length(${files}) > 1, RaiseError("Several files match, and the target has one name"));')
        loop = {"items": f"{{{{ {files} }}}}", "as": file, "collect": False, "steps": steps}
        return [{"name": "Find the files", "script": "\n".join(lines)}, {"for_each": loop}]

    def _method(self, endpoint: Entity, usual: str) -> Json:
        named = endpoint["http_method"].upper()
        method = (
            named
            if named in _METHODS
            else {"2": "POST", "": usual}.get(endpoint["http_verb"], "GET" * (usual == "GET"))
        )
        if not method:
            raise NeedsWork(f"the method of {endpoint} has a number that is not known")
        if named not in _METHODS and endpoint["http_verb"] != "2":
            self._draft.note(endpoint, f"Its method is not known, and is taken to be {method}.")
        return {} if method == "GET" else {"method": method}

    def _write(
        self, target: Entity, converted: Converted | None, file: str | None, *, is_file: bool = False, depth: int = 0
    ) -> list[Json]:
        draft, settings = self._draft, dict(converted.writing) if converted else {}
        if target.location == "Database" or "query" in settings:
            if "query" not in settings or target.location != "Database" or is_workbook(target):
                raise NeedsWork(f"{target} and the data that it gets are not both a database's")
            return [{"sql": {"connection": self._endpoints.name(target), **settings, "params": _SOURCE}}]
        is_table = settings.get("format") == "csv"
        if is_table:
            # A program reads it, so nothing is put before a cell that looks like a formula.
            settings |= ({} if target.is_on("writeHeaders") else {"header": False}) | {"formulas": "keep"}
        if target.location in FOLDERS:
            name = (
                self._endpoints.file_name(target, file) if target.has("file_name") or not file else f"{{{{ {file} }}}}"
            )
            if not name:
                raise NeedsWork(f"{target} names no file")
            action = "append" if target.is_on("append_file") else "write"
            step: Json = {
                "file": {
                    "connection": self._endpoints.name(target),
                    action: name,
                    "content": _SOURCE,
                    **(settings or {"format": "binary" if is_file else "text"}),
                }
            }
            if is_table and target.is_on("skip_empty_files"):
                step = {"if": "Length(Source) > 0", **step}
            return [*stamp_steps([target], draft), step]
        steps: list[Json] = (
            [{"file": {"build": f"data.{settings['format']}", "content": _SOURCE, **settings}}] if settings else []
        )
        if target.location == "GlobalData":
            draft.used.add(target.id)
            steps += [{"file": {"parse": _SOURCE, "format": "text"}}]
            return [*steps, {"script": global_in_script(target["locator"], draft, "Source")}]
        request = {"connection": self._endpoints.name(target), **self._method(target, "POST"), "body": _SOURCE}
        steps.append({"http": request | {"response": "text"}})
        if target.has("target_target_id") and depth < 5:
            steps += self._write(draft.export.need(target["target_target_id"], "Target"), None, file, depth=depth + 1)
        return steps


def _has_one_file(target: Entity, rules: Entity | None) -> bool:
    """Whether every file that is read goes to the same name. A transformation may set a global that is in the name."""
    names = {found[1].lower() for found in PLACEHOLDER.finditer(target["file_name"])} - {"date"}
    differs = names and (rules or names & {"file", "time", "unique", "jitterbit.source.filename"})
    return target.location in FOLDERS and target.has("file_name") and not (differs or target.is_on("append_file"))


def stamp_steps(targets: list[Entity], draft: Draft) -> list[Json]:
    """The step that works out `[date]`, `[time]` and `[unique]` for their file names."""
    names = list(dict.fromkeys(name for target in targets for name in stamps_of(target)))
    pause = ["Sleep(1); // so that two files in a row do not get one name"] * (
        "time" in names and "unique" not in names
    )
    lines = [*pause, *(f"${draft.own_global(f'file_{name}')} = {STAMPS[name]};" for name in names)]
    return [{"name": "Name the file", "script": "\n".join(lines)}] if names else []
