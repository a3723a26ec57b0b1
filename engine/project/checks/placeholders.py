"""Reports a global's name in another language's placeholder syntax, such as `${id}`, which nothing would fill in.

Text in which that syntax means something else, such as GraphQL, a shell command or a link, is left alone.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from engine.errors import Position
from engine.project.checks.system_names import SYSTEM_NAMES
from engine.project.loading.facts import ScriptText, TemplateText, is_among, starts_of
from engine.project.model.definition import Definition
from engine.project.source.yaml_nodes import Text
from engine.script import lexer

_NAME = r"(?P<name>[^\W\d]\w*+(?:\.[^\W\d]\w*+)*+)"
_JINJA = r"(?s)\{%[-+]? *raw *[-+]?%\}.*?endraw *[-+]?%\}|\{\{.*?\}\}|\{%.*?%\}|\{#[\s-].*?#\}"
_CODE_IN_MARKDOWN = r"(?s)```.*?```|`[^`\n]*`"
_DOLLAR = rf"(?<![\\$])(?:(?=\$\{{)|(?<![^\W_]))\$(?P<open>\{{)?{_NAME}(?(open)\}}|(?!\$(?![^\W\d])))"
# Studio's brackets may hold a default.
_BRACKETS = rf"(?<![\\$\]])\[{_NAME}(?:\{{[^{{}}\n]*\}})?\](?![(\[])"
_BRACES = rf"(?<![^\W_])(?<![\\$){{])\{{{_NAME}\}}"
_SEGMENT = rf"(?<=/):{_NAME}(?![^/?])"
_IN_SCRIPT = rf"\{{\{{-? *\$?{_NAME} *(?:[-|\[(~*+/%<>=!][^{{}}]*|(?:or|and|if|is|in) [^{{}}]*)?\}}\}}"
_IN_QUOTES = rf"(?<!\\)\$\{{\$?{_NAME}\}}"
# Elsewhere in SQL, brackets quote a column and "$" starts a parameter.
_IN_SQL = (
    rf"(?<=['%])(?:\[(?=[\w.]{{2,}}\])|\$(?=[\w.]+%?')){_NAME}\]?(?=%?\\?')",
    r"(?i)\b(?P<name>\w+) *= *(?P<written>\[(?P=name)\])",
)
_SQL = r"(?is)\b(?:select|update|delete)\b.*\b(?:where|set)\b|\binsert\s+into\b"
# In SQL Server's dialect, brackets quote a name.
_QUOTING_SQL = r"(?is)\bselect\b.*\bfrom\s+\[|\b(?:update|insert\s+into|delete\s+from)\s+\["

_GRAPHQL = r"\b(?:query|mutation|subscription)\b\s*\w*\s*(?:\((?:\s|#.*\n)*\$|\{)|\bfragment\s+\w+\s+on\b"
_ODATA_SEGMENTS = ("all", "batch", "count", "each", "entity", "filter", "links", "metadata", "query", "ref", "value")
_SHELL_NAMES = "HOME HOSTNAME LANG LOGNAME PATH PWD RANDOM SHELL TERM TMPDIR UID USER".split()  # noqa: SIM905
_SHELL = r"\b(?:echo|export|printf|curl|sudo|exec|cd) | && | \| "
_LOG_LEVELS = ("debug", "error", "info", "warn", "warning")


def check_placeholders(definition: Definition, scripts: list[ScriptText], values: dict[str, Any]) -> None:
    """`values` are the written values of variables and declared globals."""
    placeholders, facts = _Placeholders(definition), definition.facts
    for template_text in facts.template_texts:
        placeholders.check_template(template_text)
    for bracketed in facts.bracketed_names:
        placeholders.check_bracketed(bracketed)
    for script in scripts:
        placeholders.check_script(script)
    for text, position in facts.queries:
        placeholders.check_query(text, position, 'write :{name} without quotes, and give it under "params"')
    for name, value in values.items():
        placeholders.check_value(name, value)


class _Placeholders:
    def __init__(self, definition: Definition) -> None:
        self._loading = definition.loading
        self._variables = definition.variables
        self._spellings = set(self._loading.facts.writes)
        self._known = {*definition.facts.times_written, *SYSTEM_NAMES}

    def check_template(self, template: TemplateText) -> None:
        text = _without(_CODE_IN_MARKDOWN, _without(_JINJA, template.text))
        found = [*self._dollars(text, template.foreign), *self._brackets(text), *self._braces(text)]
        for match in found:
            if self._is_known(name := match["name"]) and not self._is_replaced(written := match[0]):
                opening, _, rest = written.partition(name)
                literal = f"{{{{ '{opening}' }}}}{name}{rest}"
                name = re.sub(r"\.(?:csv|jsonl?|txt|xml|pdf)$", "", name)
                advice = f'for the value of the global, write "{{{{ {name} }}}}", and for this very text "{literal}"'
                message = f"a template does not fill in {written}, so it stays as it is; {advice}"
                self._loading.mistake(template.text.locate(match.start()), message)

    def check_bracketed(self, name: Text) -> None:
        """`id: [id]` without quotes is a list to YAML."""
        if self._is_known(name):
            advice = f'for the value of the global, write "{{{{ {name} }}}}", and for this very list ["{name}"]'
            self._loading.mistake(name.position, f"[{name}] is a list with the text {name}; {advice}")

    def check_script(self, script: ScriptText) -> None:
        for start, end in _quoted(script):
            text = script.text[start:end]
            for match in (*re.finditer(_IN_SCRIPT, text), *re.finditer(_IN_QUOTES, text)):
                name, written = match["name"], match[0]
                is_local = name.partition(".")[0] in ("Source", *script.bound)
                if (is_local or self._is_known(name)) and not self._is_replaced(written):
                    value = name if is_local else f"${name}"
                    literal = f'"{written[0]}" + "{written[1:]}"'
                    advice = f"for the value, write {value} outside quotes, and for this very text {literal}"
                    message = f"this is a script, not a template, so {written} stays as it is; {advice}"
                    self._loading.mistake(script.locate(start + match.start()), message)
            if re.search(_SQL, text):
                self.check_query(text, script.locate(start), "join in SQLEscape(${name}), outside the script's quotes")
        if not script.is_javascript:
            self._check_nested_arrays(script)

    def check_query(self, text: str, position: Position, remedy: str) -> None:
        """`remedy` says how to give the query the value of `{name}`."""
        for match in (match for pattern in _IN_SQL for match in re.finditer(pattern, text)):
            name, written = match["name"], match.groupdict().get("written", match[0])
            if self._is_known(name) and not self._is_replaced(written):
                advice = f"for the value of the global, {remedy.format(name=name)}; give this very text in the same way"
                self._loading.mistake(position, f"SQL does not fill in {written}, so it stays as it is; {advice}")

    def check_value(self, owner: str, value: Any) -> None:
        """The value of a variable or a declared global, as it is written."""
        if isinstance(value, list | dict):
            for part in value.values() if isinstance(value, dict) else value:
                self.check_value(owner, part)
        if not isinstance(value, Text):
            return
        if found := re.fullmatch(r"\$\{(\w+)\}", value):
            advice = f'to read the environment, declare the variable "{owner}: {{env: {found[1]}}}"'
        elif any(
            self._could_be_meant(match["name"], owner) and not self._is_replaced(match[0])
            for match in (*re.finditer(_IN_SCRIPT, value), *re.finditer(_IN_QUOTES, value))
        ):
            advice = "put the parts together in the step or connection that uses them"
        else:
            return
        literal = f'keep it in a file, and declare the variable "{owner}: {{file: ...}}"'
        message = f'the value of "{owner}" is not a template, so it stays as it is; {advice}'
        self._loading.mistake(value.position, f"{message}. For this very text, {literal}")

    def _check_nested_arrays(self, script: ScriptText) -> None:
        """Outside quotes, `{{ row.id }}` is an array in an array."""
        text = lexer.without_texts(script.text)
        for match in re.finditer(rf"\{{\{{ *(?P<value>\$?{_NAME}) *\}}\}}", text):
            value = match["value"]
            if value.partition(".")[0] in ("Source", *script.bound) or match[0] == text.strip():
                advice = f"for the value, write {value} alone, and for the arrays {{ {{{value}}} }}"
                message = f"this is a script, not a template, so {{{{ {value} }}}} is an array in an array; {advice}"
                self._loading.mistake(script.locate(match.start()), message)

    def _is_known(self, name: str) -> bool:
        return is_among(name, self._known) or name[:7] == "Source."

    def _could_be_meant(self, name: str, owner: str) -> bool:
        """A declared global may hold any data, so there only the name of a variable that is not secret counts."""
        if owner in self._variables:
            return self._is_known(name)
        return any(name.lower() == other.lower() and not one.secret for other, one in self._variables.items())

    def _is_spelt_so(self, name: str) -> bool:
        return not self._spellings.isdisjoint(starts_of(name)) or "." in name

    def _is_replaced(self, placeholder: str) -> bool:
        """Whether the project fills in this placeholder, or all of its form, by itself."""
        forms = [rf"{re.escape(placeholder)}['\"/]\w*\s*,"]
        opening = re.match(r"\W+?(?=[\s\w])", placeholder)
        if opening:
            # Code that replaces all of a form has the opening, and then "+ name" or a pattern.
            escaped = "".join(rf"\\*{re.escape(sign)}" for sign in opening[0])
            forms.append(rf"{escaped} ?(?:['\"]\s*\+|\(|\\+s|\$\{{)")
        pattern = rf"(?is)replace\w*\s*\(.{{0,500}}?['\"/`](?:{'|'.join(forms)})"
        return any(re.search(pattern, text) for text in self._texts_that_replace)

    @cached_property
    def _texts_that_replace(self) -> list[str]:
        return [text for text in self._loading.files.texts.values() if "replace" in text.lower()]

    def _dollars(self, text: str, foreign: frozenset[str] | None) -> Iterator[re.Match[str]]:
        # Leave alone shell scripts, JSON with MongoDB's operators as keys, and GraphQL fragments.
        if foreign is None or "$" not in text or re.search(r'\A#!|"\$\w+"\s*:|\bfragment \w+ on ', text):
            return
        for match in self._known_in(_DOLLAR, text):
            name, (before, after) = match["name"].partition(".")[0], _around(match)
            is_odata = (before == "/" and name in _ODATA_SEGMENTS) or (before in "?&(;" and after == "=")
            if not (name in foreign or is_odata or self._is_of_a_shell(name, text) or _declares(text, name)):
                yield match

    def _is_of_a_shell(self, name: str, text: str) -> bool:
        if not name.isupper() or name in self._spellings:
            return False
        # As a key, it is most likely a variable of a program's environment.
        is_key = any(re.search(rf"\b{name}: ", file) for file in self._loading.files.texts.values())
        return is_key or name in _SHELL_NAMES or bool(re.search(_SHELL, text))

    def _brackets(self, text: str) -> Iterator[re.Match[str]]:
        is_path = not re.search(r"[\s$]|^//", text) and re.search(r"/|\.(?:csv|jsonl?|txt|xml)$", text)
        if re.search(_QUOTING_SQL, text):
            yield from (match for match in self._known_in(_BRACKETS, text) if _around(match) == ("'", "'"))
            return
        for match in self._known_in(_BRACKETS, text):
            name, (before, after) = match["name"], _around(match)
            if re.search(rf"(?m)^ *\[{name}\]: +\S+://", text):
                # It is a link in Markdown.
                continue
            is_index = before.isalnum() or before in (")", ".")
            is_tag = len(name) == 1 or (not before and name in _LOG_LEVELS) or not self._is_spelt_so(name)
            if (is_path and "?" not in text[: match.start()]) or not (is_index or is_tag or after in set("+*{=")):
                yield match

    def _braces(self, text: str) -> Iterator[re.Match[str]]:
        if any(re.search(r"\.format\(\s*(?:\w+ *=|\*\*)", file) for file in self._loading.files.texts.values()):
            # The project fills them in by itself.
            return
        is_address = not re.search(r"\s", text)
        # Among other braces, `{name}` is most likely GraphQL or code.
        stands_alone = "{" not in re.sub(_BRACES, "", text) and not re.search(_GRAPHQL, text)
        for match in re.finditer(_BRACES, text):
            if (stands_alone or _around(match) == ('"', '"')) and (is_address or self._is_spelt_so(match["name"])):
                yield match
        if is_address:
            yield from re.finditer(_SEGMENT, text)

    def _known_in(self, pattern: str, text: str) -> Iterator[re.Match[str]]:
        return (match for match in re.finditer(pattern, text) if self._is_known(match["name"]))


def _around(match: re.Match[str]) -> tuple[str, str]:
    """The characters before and after the match."""
    return match.string[match.start() - 1 : match.start()], match.string[match.end() : match.end() + 1]


def _declares(text: str, name: str) -> bool:
    """Whether the text is in a language of its own, and gives `$name` a value there."""
    ways = [
        rf"(?:^|[\s;(]){name}=(?![\"']?\$\{{?{name}\b)",
        rf"\${name}\s*:?=(?!=)",
        rf"\b(?:for|read(?: -\w+)*)\s+{name}\s*(?:in\b|;)",
        rf"--arg\w*\s+{name}\b",
        rf"\bas\s+\${name}\s*[|()]",
        rf"\(\?P?<{name}>",
    ]
    if re.search(_GRAPHQL, text):
        ways.append(rf"\${name}\s*:")
    return bool(re.search("|".join(ways), text))


def _without(pattern: str, text: str) -> str:
    """The text with filler in place of each match, so that offsets stay the same."""
    return re.sub(pattern, lambda match: "~" * len(match[0]), text)


def _quoted(script: ScriptText) -> list[tuple[int, int]]:
    """Where each text in quotes starts and ends."""
    if not script.is_javascript:
        return lexer.quoted_spans(script.text)
    from engine.script.javascript.source import tokenize, without_tags

    tokens = tokenize(without_tags(script.text))
    return [(offset, offset + len(text)) for kind, text, offset in tokens if kind in ("text", "template")]
