"""What a person has to do after an import: as data, and as IMPORT.md."""

from __future__ import annotations

import re
from contextlib import suppress

from importer.draft import Draft, Json, Part
from importer.export import Entity, NeedsWork
from importer.rendering import foreign_settings, to_fill_in, unset_globals
from importer.schedules import cron_of

_QUIET_KINDS = ("Folder",)


def _problems(draft: Draft) -> dict[str, list[str]]:
    """By the keys of the operations and scripts: their own, and one for each that they always run and that has any."""
    parts = draft.operations | draft.scripts
    callers: dict[str, list[str]] = {}
    for key, part in parts.items():
        for called in part.always:
            callers.setdefault(called, []).append(key)
    found = {key: list(part.problems) for key, part in parts.items()}
    for key in (broken := [key for key in parts if found[key]]):
        for caller in dict.fromkeys(callers.get(key, ())):
            is_new = not found[caller]
            if key in draft.scripts:
                found[caller] += [one for one in found[key] if one not in found[caller]]
            elif caller != key:
                found[caller].append(f'it always runs "{parts[key].name}", which needs work')
            broken += [caller] * is_new
    return found


def summary(draft: Draft) -> Json:
    """The shape of `import --json`."""
    problems = _problems(draft)
    operations = [
        {
            "name": draft.name_of(one),
            "status": "needs_work" if problems[one.id] else "ready",
            "problems": problems[one.id],
        }
        for one in draft.export.of("Operation")
    ]
    return {"operations": operations, "variables": to_fill_in(draft)}


def report(draft: Draft) -> str:
    problems, operations = _problems(draft), list(draft.export.of("Operation"))
    ready = sum(not problems[one.id] for one in operations)
    parts: dict[str, Part] = draft.operations | draft.scripts
    sections = {
        "What needs work": [
            f"- **{_plain(part.name)}** (`{part.file}`)" + "".join(f"\n  - {_plain(one)}" for one in problems[key])
            for key, part in parts.items()
            if problems[key]
        ],
        "Variables to fill in": [_variable(name, draft.variables[name]) for name in to_fill_in(draft)],
        "What was assumed": [
            f"- {text}\n  - {'; '.join(map(_plain, subjects))}" for text, subjects in draft.notes.items()
        ],
        "Globals that are read and never set": [f"- `{name}`" for name in unset_globals(draft)],
        "Settings of Studio that have no effect here": [f"- `{name}`" for name in foreign_settings(draft)],
        "What no operation uses": [_unused(one, draft) for one in draft.export.entities if _is_unused(one, draft)],
        "Listed in the export, but not in it": [f"- {_plain(name)}" for name in draft.export.missing],
    }
    start = f"""# Importing {_plain(draft.export.name)}

{ready} of {len(operations)} operations are ready: they need only their variables. Nothing was compared with a live
Jitterbit agent, so try each on data that does not matter.

1. Copy `.env.example` to `.env`, and fill it in. No credential was copied.
2. Read what was assumed. Write the steps that need work: until then each fails, and says why.
3. Run `studiolo check .`, and then `studiolo run . "OPERATION"`. `studiolo serve .` starts the schedules.
"""
    return start + "".join(f"\n## {title}\n\n" + "\n".join(lines) + "\n" for title, lines in sections.items() if lines)


def _variable(name: str, keys: Json) -> str:
    return f"- `{keys['env']}`: {_plain(keys.get('description') or f'the project variable {name}')}"


def _is_unused(entity: Entity, draft: Draft) -> bool:
    return entity.kind not in _QUIET_KINDS and (entity.id in draft.unused or entity.id not in draft.used)


def _unused(entity: Entity, draft: Draft) -> str:
    line = f"- {_plain(entity)}"
    if entity.is_deleted:
        return f"{line}, which is marked as deleted"
    if entity.id in draft.unused:
        return f"{line}, kept in `{draft.unused[entity.id]}`"
    with suppress(NeedsWork):
        return f"{line}, which would be `cron: {cron_of(entity)}`" if entity.kind == "Schedule" else line
    return line


def _plain(text: object) -> str:
    """A name from the export must not become a link or markup."""
    return re.sub(r"([\\`*<\[])", r"\\\1", " ".join(str(text).split()))
