"""Settings as templates, and the project's variables."""

from __future__ import annotations

import re
from collections.abc import Mapping

from engine import to_json
from importer.credentials import is_credential, is_harmless, masked, remember, split
from importer.draft import Draft, quoted
from importer.export import Entity
from importer.names import identifier

PLACEHOLDER = re.compile(r"\[([^\W\d][\w.]*)(?:\{([^{}\[\]]*)\})?\]")
_IN_TEMPLATE = re.compile(r"(?!(?i:true|false|none|null|not|and|or|in|is|if|else)\b)[^\W\d]\w*(\.[^\W\d]\w*)*")


def declare_variables(draft: Draft) -> None:
    for entity in draft.export.of("ProjectVariable"):
        draft.used.add(entity.id)
        name = entity.name if re.fullmatch(r"[^\s${}]+", entity.name) else identifier(entity.name)
        if name != entity.name:
            draft.note(entity, f"Its name has signs that a variable's cannot have, so it is now `{name}`.")
        if name.lower() in map(str.lower, draft.variables):
            draft.note(entity, "Another variable has the same name, so the two are one.")
            continue
        secret = entity.is_on("hide_value") or not is_harmless(name)
        draft.declare(name, "", secret=secret, default=None if entity.has("value") else "")
        if secret and entity["value"].lower() not in ("true", "false"):
            remember(draft, entity["value"], name)
        if entity.description:
            draft.variables[name]["description"] = masked(entity.description, draft)


def template(
    text: str, draft: Draft, owner: object, own: Mapping[str, str] | None = None, *, lenient: bool = False
) -> str:
    """`[name]` and `[name{default}]` read globals, and `own` has expressions for some names.

    A global that is not set fails the step, unless it is `lenient`.
    """
    pieces, done = [], 0
    for found in PLACEHOLDER.finditer(text):
        name, default = found.groups()
        if default and is_credential(name, default):
            default = None
            draft.note(owner, "A default that looks like a credential was left out.")
        if own and name.lower() in own:
            expression = own[name.lower()]
        elif not _IN_TEMPLATE.fullmatch(name):
            continue
        elif default is not None or (lenient and name not in draft.variables):
            expression = f"{name} | default({to_json(masked(default, draft)) + ', true' if default else to_json('')})"
        else:
            expression = name
            draft.reads.setdefault(name.lower(), name)
        pieces += [_literal(text[done : found.start()], draft, owner), f"{{{{ {expression} }}}}"]
        done = found.end()
    return "".join([*pieces, _literal(text[done:], draft, owner)])


def _literal(text: str, draft: Draft, owner: object) -> str:
    def escaped(piece: str) -> str:
        return re.sub(r"\{(?=[{%#]|$)", '{{ "{" }}', piece)

    return "".join(escaped(piece) + (f"{{{{ {name} }}}}" if name else "") for piece, name in split(text, draft, owner))


def setting(entity: Entity, key: str, what: str, draft: Draft, *, secret: bool = False, default: object = None) -> str:
    """A template for an item. It becomes a variable if it is encrypted, or a `secret` that is written out."""
    text = entity[key]
    if key not in entity.encrypted and not (secret and PLACEHOLDER.sub("", text).strip()):
        return template(re.sub(r"\{[^{}]*\}\]", "]", text) if secret else text, draft, entity)
    variable = draft.variable_of(entity, what, secret=secret, default=default)
    if secret and "login" not in what:
        remember(draft, text, variable.strip("{ }"))
    return variable


def global_in_script(name: str, draft: Draft, value: str | None = None) -> str:
    """Reads a global, or sets it to `value`. Its name may have any signs."""
    is_plain = re.fullmatch(r"[^\W\d][\w.]*", name)
    if value is not None:
        draft.sets.add(name.lower())
        return f"${name} = {value}" if is_plain else f"Set({quoted(name)}, {value})"
    if is_plain:
        draft.reads.setdefault(name.lower(), name)
    return f"${name}" if is_plain else f"Get({quoted(name)})"
