"""Makes the draft of a project from an export."""

from __future__ import annotations

from engine.testing.yaml_writer import write_yaml
from importer.credentials import masked
from importer.draft import Draft, Json, Part, quoted
from importer.endpoints import FOLDERS, Endpoints
from importer.export import Entity, Export, NeedsWork, text_of
from importer.mails import Mails
from importer.names import words_of
from importer.pipelines import Pipeline, stamp_steps
from importer.schedules import schedule_of
from importer.scripts import Scripts, is_blank
from importer.settings import declare_variables
from importer.transformations import convert, keep_rules

_USUAL_SECONDS = 7200
_DEEPEST_FOLDER = 5


class Conversion:
    def __init__(self, export: Export) -> None:
        self.draft = draft = Draft(export)
        declare_variables(draft)
        self._endpoints = Endpoints(draft)
        self._endpoints.remember_credentials()
        self._mails = Mails(draft, self._endpoints)
        self._scripts = Scripts(draft, self._endpoints, self._mails)

    def run(self) -> Draft:
        draft, operations = self.draft, list(self.draft.export.of("Operation"))
        for entity in operations:
            path = "/".join(words_of(name, "-") for name in entity.folder[:_DEEPEST_FOLDER]) or "main"
            draft.operations[entity.id] = Part(draft.name_of(entity), file=f"operations/{path}.yaml")
            draft.used.add(entity.id)
            if draft.name_of(entity) != entity.name:
                draft.note(entity, f'Its name was taken or could not be used, so it is now "{draft.name_of(entity)}".')
        for entity in operations:
            self._operation(entity, draft.operations[entity.id])
        self._scripts.finish()
        called = {id for part in (*draft.operations.values(), *draft.scripts.values()) for id in part.mentions}
        for entity in operations:
            part = draft.operations[entity.id]
            self._end_files(part)
            if entity.id not in called and "schedule" not in part.body:
                part.body = {"entry": True} | part.body
        self._keep_unused()
        return draft

    def _operation(self, entity: Entity, part: Part) -> None:
        draft = self.draft
        body: Json = {"description": masked(entity.description, draft)} if entity.description else {}
        if entity.has("schedule_id"):
            try:
                body["schedule"] = schedule_of(draft.export.need(entity["schedule_id"], "Schedule"), draft)
            except NeedsWork as reason:
                part.problems.append(f"{reason}, so it has no schedule")
        if entity.number("timeoutseconds") > 0 and entity.number("timeoutseconds") != _USUAL_SECONDS:
            hours, rest = divmod(seconds := entity.number("timeoutseconds"), 3600)
            body["timeout"] = seconds if rest else f"{hours}h"
        if entity.number("chunk_size") > 0 or entity.number("target_chunk_size") > 0:
            draft.note(entity, "It worked in chunks, and now takes all records at once.")
        body["steps"] = Pipeline(entity, part, draft, self._endpoints, self._scripts).steps()
        part.body = body
        for outcome in ("success", "failure"):
            if following := self._action(entity, outcome, part):
                body[f"on_{outcome}"] = following

    def _action(self, entity: Entity, outcome: str, part: Part) -> str | None:
        """The operation that follows. If a mail and an operation both do, that is one which runs the two."""
        draft, names = self.draft, []
        for key, kind in (("message_id", "EmailMessage"), ("operation_id", "Operation")):
            if entity[f"{outcome}_{key}"] in ("", "0", "-1"):
                continue
            if (linked := draft.export.find(entity[f"{outcome}_{key}"], kind)) is None:
                what = f"what follows its {outcome} is not in the export"
                part.body["steps"] += (
                    [{"script": failing}] if (failing := part.fail(what)) and outcome == "success" else []
                )
                continue
            names.append(self._mails.name(linked) if kind == "EmailMessage" else draft.name_of(linked))
            part.mentions.append(linked.id)
            part.always += [linked.id] * (outcome == "success")
        if len(names) < 2:
            return next(iter(names), None)
        both = Part(draft.operation_names.new(f"{part.name}: after {outcome}"), file=part.file)
        both.body = {"steps": [{"run": names[0], "on_error": "continue"}, {"run": names[1]}]}
        draft.operations[f"{entity.id} {outcome}"] = both
        return both.name

    def _end_files(self, part: Part) -> None:
        """In Studio, the files that an operation's scripts have written end with that operation."""
        draft, parts = self.draft, [part]
        for one in parts:
            parts += [script for id in one.mentions if (script := draft.scripts.get(id)) and script not in parts]
        written = dict.fromkeys(
            draft.export.need(id, "Target") for one in parts for id in one.writes if draft.export.find(id, "Target")
        )
        targets = [one for one in written if one.location in FOLDERS and self._endpoints.has(one)]
        tags = (
            quoted(f"<TAG>endpoint:target/{self._endpoints.name(one)}</TAG>")
            for one in targets
            if not one.is_on("append_file")
        )
        flush = ";\n".join(f"FlushAllFiles({tag})" for tag in tags)
        part.body["steps"] = [
            *stamp_steps(targets, draft),
            *part.body["steps"],
            *([{"name": "End the files", "script": flush}] if flush else []),
        ]

    def _keep_unused(self) -> None:
        """Scripts and transformations that no operation has go into files that the project does not read."""
        draft = self.draft
        # A draft of its own takes the connections and variables that only these would need.
        aside = Conversion(draft.export)
        for entity in [*draft.export.of("Script"), *draft.export.of("Transformation")]:
            if entity.id in draft.used or (entity.kind == "Script" and is_blank(text_of(entity.element, "script"))):
                continue
            if entity.kind == "Script":
                text, is_javascript = aside._scripts.convert(text_of(entity.element, "script"), entity, Part(""))
                draft.unused[entity.id] = draft.add_file("unused", entity.name, ".js" if is_javascript else ".jb", text)
                continue
            try:
                converted = convert(entity, None, Part(""), aside.draft, aside._endpoints, aside._scripts)
                text = write_yaml([*converted.queries, converted.step], open_levels=2, is_code=True)
                draft.unused[entity.id] = draft.add_file("unused", entity.name, ".yaml", text)
            except NeedsWork:
                draft.unused[entity.id] = keep_rules(entity, "unused", draft)
