"""The copy of a project's files that a run keeps, without the secrets that are written in them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import yaml

from engine.data.values import as_text
from engine.errors import UsageError
from engine.project.credentials import Literal, credentials_of, holds_credential, secret_variables
from engine.project.model.definition import Declaration, Definition
from engine.store.codec import TAG, SecretChanged, decode, dump, seal, tagged
from engine.store.secrets.secrets import MASK, Secrets
from engine.store.tables.runs import Snapshot

# A text, or the name of the secret that belongs there.
Piece = str | tuple[str]
_ANCHOR = re.compile(r"&\S+\s+")
_NEAR_CHARS = 30


class Holes:
    """The places where a project's files spell out the secrets in `names`, or a default for one of them."""

    def __init__(self, definition: Definition, names: Collection[str]) -> None:
        credentials, files = credentials_of(definition), definition.files
        self._texts = files.texts
        self._yaml_files = files.documents
        self._literals = {name: one for name, one in credentials.literals.items() if name in names}
        self._files = {variable.file for name, variable in definition.variables.items() if name in names}
        # By file. The defaults of other environments are hidden too, although this run does not know them as secrets.
        self._defaults: dict[str, list[tuple[Declaration, list[Literal]]]] = {}
        secret = secret_variables(definition)
        kept = {
            one.name: one.variable.default for one in definition.declarations if one.is_used and one.name not in names
        }
        for one in definition.declarations:
            default = one.variable.default
            is_secret = one.name in secret or (one.name in credentials.addresses and holds_credential(as_text(default)))
            if (one.name in names or is_secret) and (one.name not in kept or kept[one.name] != default):
                literals = list(_written_in(default, (one.key, "default")))
                self._defaults.setdefault(one.position.file, []).extend([(one, literals)] if literals else [])

    def pieces(self, file: str) -> list[Piece]:
        text = self._texts[file]
        if file in self._files:
            return [MASK]
        if file not in self._yaml_files or not (self._literals or self._defaults.get(file)):
            return [text]
        pieces: list[Piece] = []
        done = 0
        for event, keys in _scalars(text):
            if inner := self._within(file, event.value, keys, is_shared=bool(event.anchor)):
                start, end = event.start_mark.index, event.end_mark.index
                start = anchor.end() if event.anchor and (anchor := _ANCHOR.match(text, start)) else start
                # The scalar is put in quotes, so that any secret fits. It keeps its number of lines, for errors.
                lines = text.count("\n", start, end)
                closing = '"' + "\n" * lines if event.style in ("|", ">") else "\\\n" * lines + '"'
                pieces += [text[done:start] + '"', *(_escaped(one) if isinstance(one, str) else one for one in inner)]
                pieces.append(closing)
                done = end
        return [*pieces, text[done:]]

    def _within(self, file: str, value: str, keys: list[str], *, is_shared: bool) -> list[Piece] | None:
        defaults = [
            (declared, literals)
            for declared, literals in self._defaults.get(file, ())
            if any(value == one.text and (is_shared or _is_default(keys, declared.key, one)) for one in literals)
        ]
        for declared, literals in defaults:
            if declared.is_used:
                # The run gets the variable's value elsewhere, so the default matters only to an alias of it.
                is_whole = len(literals) == 1 and literals[0].keys[-1] == "default"
                return [(declared.name,)] if is_shared and is_whole else [MASK]
        pieces: list[Piece] = [value]
        for name, one in self._literals.items():
            if not one.before and value == one.text and (is_shared or keys[-1] in one.keys):
                return [(name,)]
            if one.before or (f"--{one.keys[-1]} {one.text}" in value):
                before = one.before or f"--{one.keys[-1]} "
                pieces = [part for piece in pieces for part in _split(piece, before, one.text, name)]
        return [MASK] if defaults else pieces if len(pieces) > 1 else None

    def filled(self, file: str, fill: Callable[[str], str]) -> str:
        return "".join(piece if isinstance(piece, str) else fill(piece[0]) for piece in self.pieces(file))

    def as_templates(self) -> list[str]:
        """The files with `{{ name }}` in each hole."""
        return [self.filled(file, lambda name: f"{{{{ {name} }}}}") for file in self._texts]


def _written_in(default: Any, keys: tuple[str, ...]) -> Iterator[Literal]:
    if isinstance(default, dict | list):
        for key, part in default.items() if isinstance(default, dict) else ((None, item) for item in default):
            yield from _written_in(part, (key,) if key else keys)
    elif default not in (None, "") and not isinstance(default, bool):
        yield Literal(getattr(default, "written", str(default)), "", keys)


def _is_default(keys: list[str], name: str, default: Literal) -> bool:
    # Outside "variables", it is in an anchor that a variable merges.
    own = keys[2:] if keys[0] == "environments" else keys
    return keys[-1] in default.keys and (own[:2] == ["variables", name] or keys[0].startswith("x-"))


def _split(piece: Piece, before: str, text: str, name: str) -> list[Piece]:
    if not isinstance(piece, str):
        return [piece]
    first, *others = re.split(rf"(?<={re.escape(before)}){re.escape(text)}(?![^\s@&;#\"'])", piece)
    return [first, *(part for other in others for part in ((name,), other))]


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _scalars(text: str) -> Iterator[tuple[Any, list[str]]]:
    """Each value of a YAML document that is no collection, with the keys that lead to it."""
    # For each open collection: whether it is a mapping, and the key whose value comes next.
    opened: list[list[Any]] = []
    for event in yaml.parse(text, Loader=yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append([isinstance(event, yaml.MappingStartEvent), None])
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            opened.pop()
        elif not isinstance(event, yaml.ScalarEvent | yaml.AliasEvent) or not opened:
            continue
        elif opened[-1] == [True, None]:
            opened[-1][1] = getattr(event, "value", "")
            continue
        elif isinstance(event, yaml.ScalarEvent):
            yield event, [key for _, key in opened if key is not None] or [""]
        if opened:
            opened[-1][1] = None


def snapshot_of(definition: Definition, secrets: Secrets) -> Snapshot:
    holes = Holes(definition, secrets.values)
    # Outside the holes, a secret's text occurs only by chance, so every reference to it there is sealed.
    by_chance = Secrets(secrets.values, secrets.usage._replace(placed=frozenset()))
    files = []
    for file in definition.files.texts:
        stored: list[Any] = []
        for piece in holes.pieces(file):
            if isinstance(piece, str):
                text = tagged(piece, by_chance, sealed=True)
                stored += [text] if isinstance(text, str) else text["value"]
            else:
                stored.append((*piece, "json-unicode"))
        is_plain = all(isinstance(piece, str) for piece in stored)
        files.append((file, "".join(stored) if is_plain else {TAG: "text", "value": stored}))
    files += [(name, tagged(text, by_chance, sealed=True)) for name, text in definition.files.excerpts.items()]
    return Snapshot.of(dump(dict(files)), definition.files.version)


def read_snapshot(files: bytes, secrets: Secrets, today: Callable[[], Definition | None]) -> dict[str, str]:
    """Text that was the same as a secret, which has changed since, is taken from today's files. Raises UsageError."""
    try:
        return decode(files, secrets)  # type: ignore[no-any-return]
    except SecretChanged as changed:
        stored, definition = json.loads(bytes(files).decode(errors="surrogatepass")), today()
        holes = definition and Holes(definition, secrets.values)
        lost: dict[str, str] = {}
        texts = {file: text["value"] for file, text in stored.items() if isinstance(text, dict)}
        for file, pieces in texts.items():
            if definition and holes and file in definition.files.texts:
                lost |= _recovered(pieces, holes.filled(file, lambda name: MASK))
        for pieces in texts.values():
            pieces[:] = [lost.get(one[2], one) if isinstance(one, list) and one[2:] else one for one in pieces]
        try:
            return decode(dump(stored), secrets)  # type: ignore[no-any-return]
        except SecretChanged:
            raise UsageError(
                f'the run\'s copy of the project held the same text as the secret "{changed.variable}", which has'
                " changed since; continue it on today's files with `studiolo resume --latest`"
            ) from None


def _recovered(pieces: list[Any], today: str) -> dict[str, str]:
    """Finds the texts of sealed references in today's file, by the text around them. Gives them by seal."""
    found: dict[str, str] = {}
    for before, piece, after in zip(pieces, pieces[1:], pieces[2:], strict=False):
        if isinstance(piece, list) and piece[2:] and piece[2] not in found:
            left = as_text(before).rpartition("\n")[2][-_NEAR_CHARS:]
            right = as_text(after).partition("\n")[0][:_NEAR_CHARS]
            pattern = f"{re.escape(left) or '^'}(.+?){re.escape(right) or '$'}"
            for text in list(dict.fromkeys(re.findall(pattern, today, re.MULTILINE)))[:5]:
                if seal(text, piece[2].partition(":")[0]) == piece[2]:
                    found[piece[2]] = text
    return found
