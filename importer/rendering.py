"""The files of a draft."""

from __future__ import annotations

import re
from typing import Any

from engine.project.checks.system_names import SYSTEM_NAMES
from engine.project.loading.facts import is_among
from engine.testing.yaml_writer import write_yaml
from importer.draft import Draft, Json
from importer.endpoints import TEMPORARY

_IGNORED = f".env\n.env.*\n!.env.example\n{TEMPORARY}/**\n!{TEMPORARY}/**/\n!.gitkeep\n"


def unset_globals(draft: Draft) -> list[str]:
    """Those that something reads and nothing sets. They are declared, so that they are null as in Studio."""
    known = draft.sets | SYSTEM_NAMES
    return sorted(
        name for key, name in draft.reads.items() if not is_among(key, known) and re.fullmatch(r"[^\s${}]+", name)
    )


def foreign_settings(draft: Draft) -> list[str]:
    """Studio's own variables that a script sets, and that mean nothing here."""
    own = (key for key in draft.sets if key.startswith("jitterbit.") and not is_among(key, SYSTEM_NAMES))
    return sorted(draft.reads.get(key, key) for key in own)


def to_fill_in(draft: Draft) -> list[str]:
    return [name for name, keys in draft.variables.items() if "default" not in keys]


def project_files(draft: Draft) -> dict[str, str]:
    """All but IMPORT.md."""
    declared = [
        name
        for name in (*unset_globals(draft), *foreign_settings(draft))
        if name.lower() not in map(str.lower, draft.variables)
    ]
    top = {
        "name": draft.export.name,
        "variables": draft.variables,
        "globals": dict.fromkeys(declared),
        "folders": list(dict.fromkeys(draft.folders)),
        "connections": draft.connections,
        "scripts": {part.name: part.body for part in draft.scripts.values()},
    }
    files = {"project.yaml": _sections({key: value for key, value in top.items() if value}, 2)}
    by_file: dict[str, Json] = {}
    for part in draft.operations.values():
        by_file.setdefault(part.file, {})[part.name] = part.body
    files |= {file: _sections(operations, 3) for file, operations in by_file.items()}
    return files | draft.files | {".env.example": _env_example(draft), ".gitignore": _IGNORED}


def _sections(entries: dict[str, Any], open_levels: int) -> str:
    return "\n".join(write_yaml({key: value}, open_levels=open_levels, is_code=True) for key, value in entries.items())


def _env_example(draft: Draft) -> str:
    lines = ["# Copy this file to .env, and fill it in. A line that starts with # shows a default."]
    for name, keys in sorted(draft.variables.items(), key=lambda entry: "default" in entry[1]):
        default = " ".join(str(keys.get("default", "")).split())
        lines += [
            "",
            f"# {keys.get('description') or name}",
            f"# {keys['env']}={default}" if "default" in keys else f"{keys['env']}=",
        ]
    return "\n".join(lines) + "\n"
