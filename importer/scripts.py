"""Scripts and formulas, with names in place of ids, and variables in place of credentials."""

from __future__ import annotations

import re
import textwrap
from collections import Counter

from importer.credentials import is_credential, masked, split, variable_for
from importer.draft import Draft, Json, Part, quoted
from importer.endpoints import Endpoints
from importer.export import Entity, NeedsWork, text_of
from importer.mails import Mails
from importer.tokens import Call, Token, calls_around, code_of, tidied, tokens_of

_REFERENCE = re.compile(r"\b(op|sc|s|t|m|so)\.([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})")
_KINDS = {"op": "Operation", "sc": "Script", "s": "Source", "t": "Target", "m": "EmailMessage"}
_TRANS = re.compile(r"<trans>(.*?)(?:</trans>|\Z)", re.DOTALL | re.IGNORECASE)
_JAVASCRIPT = re.compile(r"\s*<javascript>(.*?)(?:</javascript>\s*)?", re.DOTALL | re.IGNORECASE)
# The arguments, counted from 0, that are credentials whatever their text.
_SECRET_ARGUMENTS = {("sendemail", 6), ("aesencryption", 1), ("aesdecryption", 1), ("ldapconnect", 2)}
_SETTERS = ("set", "jitterbit.setvar")
_MOST_LINES_INLINE = 12


class Scripts:
    def __init__(self, draft: Draft, endpoints: Endpoints, mails: Mails) -> None:
        self._draft, self._endpoints, self._mails = draft, endpoints, mails
        self._pending: list[Entity] = []
        export = draft.export
        steps = (
            step.get("contentId", "").lower() for one in export.of("Operation") for step in one.element.iter("SCRIPT")
        )
        called = (id for one in export.entities for text in one.element.itertext() for id in _called_scripts(text))
        self._shared = {id for id, times in Counter(steps).items() if times > 1} | set(called)

    def step(self, script: Entity, part: Part) -> Json | None:
        """None for a script that does nothing."""
        draft = self._draft
        if is_blank(text_of(script.element, "script")):
            draft.used.add(script.id)
            draft.note(script, "It is empty or all comment, so it is no step.")
            return None
        if script.id in self._shared:
            part.always.append(script.id)
            part.mentions.append(script.id)
            return {"script": {"name": self._name(script)}}
        draft.used.add(script.id)
        text, is_javascript = self.convert(text_of(script.element, "script"), script, part)
        return {
            "name": script.name,
            "javascript" if is_javascript else "script": self._placed(script, text, is_javascript, part),
        }

    def finish(self) -> None:
        """Converts the named scripts, and those that they name in turn."""
        while self._pending:
            script = self._pending.pop(0)
            part = self._draft.scripts[script.id]
            text, is_javascript = self.convert(text_of(script.element, "script"), script, part)
            part.body = self._placed(script, text, is_javascript, part)
            if is_javascript and isinstance(part.body, str):
                part.body = {"source": part.body, "language": "javascript"}

    def _name(self, script: Entity) -> str:
        draft = self._draft
        if script.id not in draft.scripts:
            draft.used.add(script.id)
            draft.scripts[script.id] = Part(draft.name_of(script))
            self._pending.append(script)
        return draft.name_of(script)

    def _placed(self, script: Entity, text: str, is_javascript: bool, part: Part) -> str | Json:
        if text.count("\n") < _MOST_LINES_INLINE and max(map(len, text.split("\n"))) < 200:
            return text or "Null()"
        file = self._draft.add_file("scripts", script.name, ".js" if is_javascript else ".jb", text)
        self._draft.owners[file] = part
        return {"file": file}

    def convert(self, text: str, owner: Entity, part: Part) -> tuple[str, bool]:
        """Gives the script without its tags, and whether it is JavaScript."""
        javascript = _JAVASCRIPT.fullmatch(text)
        tokens = tokens_of(javascript[1] if javascript else untagged(text))
        code, texts = code_of(tokens), [token.text for token in tokens]
        for place, (index, call) in enumerate(calls_around(tokens)):
            kind, written = tokens[index]
            before, after = (
                [tokens[at] for at in near] for near in (code[max(place - 5, 0) : place], code[place + 1 : place + 2])
            )
            if kind == "string":
                texts[index] = self._string(written, before, call, owner, part)
            elif kind == "global":
                self._note_global(written[1:], is_set=[token.text for token in after] == ["="])
        for index, (kind, written) in enumerate(tokens):
            if kind == "comment":
                texts[index] = tidied(masked(_REFERENCE.sub(self._in_comment, written), self._draft)).rstrip()
            elif kind == "space":
                texts[index] = re.sub(r"\n{3,}", "\n\n", tidied(written))
        whole = "".join(texts)
        has_long_text = any(token.kind == "string" and "\n" in token.text for token in tokens)
        return (whole if has_long_text else textwrap.dedent(whole)).strip(), bool(javascript)

    def _note_global(self, name: str, *, is_set: bool) -> None:
        if is_set:
            self._draft.sets.add(name.lower())
        self._draft.reads.setdefault(name.lower(), name)

    def _string(self, written: str, before: list[Token], call: Call, owner: Entity, part: Part) -> str:
        draft, quote, text = self._draft, written[0], written[1:-1]
        if reference := _REFERENCE.fullmatch(text.strip()):
            return self._reference(reference[1], reference[2], call, owner, part)
        if call.argument == 0 and call.function in (*_SETTERS, "get") and re.fullmatch(r"\$?[^\W\d][\w.]*", text):
            self._note_global(text.removeprefix("$"), is_set=call.function != "get")
        elif call.function == "regexmatch" and call.argument > 1:
            draft.sets.add(text.removeprefix("$").lower())
        name = _name_given(before, call)
        is_argument = call[:2] in _SECRET_ARGUMENTS and before[-1:] == [Token("sign", ",")]
        # Text such as "Bearer " only starts the value.
        if text.strip() and not text.endswith((" ", "=", ":")) and (is_argument or is_credential(name, text)):
            return f"${variable_for(draft, text, name or 'password', owner)}"
        pieces = [
            one
            for piece, variable in split(text, draft, owner)
            for one in (piece and quote + piece + quote, variable and f"${variable}")
            if one
        ]
        return f"({' + '.join(pieces)})" if pieces[1:] else "".join(pieces) or written

    def _reference(self, prefix: str, id: str, call: Call, owner: Entity, part: Part) -> str:
        draft, kind = self._draft, _KINDS.get(prefix)
        if kind is None:
            return part.fail(f"{owner} uses Salesforce, for which there is no connection")
        if (entity := draft.export.find(id, kind)) is None:
            return part.fail(
                f"{owner} refers to {'an' if kind[0] in 'OE' else 'a'} {kind.lower()} that is not in the export"
            )
        part.mentions.append(entity.id)
        if call.is_sure and call.function.rpartition(".")[2] in ("runoperation", "runscript", "sendemailmessage"):
            part.always.append(entity.id)
        if call.function.endswith("writefile"):
            part.writes.append(entity.id)
        try:
            return quoted(f"<TAG>{self._tagged(entity)}</TAG>")
        except NeedsWork as reason:
            return part.fail(str(reason))

    def _tagged(self, entity: Entity) -> str:
        if entity.kind == "Operation":
            return f"operation:{self._draft.name_of(entity)}"
        if entity.kind == "Script":
            return f"script:{self._name(entity)}"
        if entity.kind == "EmailMessage":
            if "jitterbit.operation." in (entity["subject"] + entity["message_text"]).replace(
                "jitterbit.operation.project", ""
            ):
                self._draft.note(
                    entity, "A script sends it. It names an operation and its errors only while a failure is handled."
                )
            return f"email:{self._mails.name(entity)}"
        return f"endpoint:{entity.kind.lower()}/{self._endpoints.name(entity, for_scripts=True)}"

    def _in_comment(self, reference: re.Match[str]) -> str:
        entity = self._draft.export.find(reference[2])
        return entity.name.replace("*/", "* /") if entity else reference[0]


def untagged(text: str) -> str:
    """Text outside `<trans>` is part of the value."""
    pieces = _TRANS.split(text)
    if len(pieces) == 3 and not (pieces[0] + pieces[2]).strip():
        return pieces[1]
    parts = [
        f"String({piece.strip()}\n)" if index % 2 else piece and quoted(piece) for index, piece in enumerate(pieces)
    ]
    return " + ".join(filter(None, parts)) if text.strip() else ""


def is_blank(text: str) -> bool:
    javascript = _JAVASCRIPT.fullmatch(text)
    tokens = tokens_of(javascript[1] if javascript else untagged(text))
    return all(tokens[index].text == ";" for index in code_of(tokens))


def _called_scripts(text: str) -> list[str]:
    strings = (token.text for token in tokens_of(text) if token.kind == "string") if "sc." in text else ()
    return [found[2].lower() for one in strings for found in _REFERENCE.finditer(one) if found[1] == "sc"]


def _name_given(before: list[Token], call: Call) -> str:
    """The name that a text is assigned to or compared with, as in `$a = `, `d["a"] = `, `{a: ` or `Set("a", `."""
    texts = [token.text for token in before]
    if texts[-1:] == [","] and call.function in (*_SETTERS, "addtodict"):
        return texts[-2].strip("\"'$") if before[-2].kind == "string" else ""
    if texts and texts[-1].endswith(":") and len(texts[-1]) > 1:
        return texts[-1][:-1]
    if texts[-1:] in (["="], ["=="], [":"]) and len(texts) > 1:
        return texts[-3 if texts[-2] == "]" and len(texts) > 2 else -2].strip("\"'$")
    return ""
