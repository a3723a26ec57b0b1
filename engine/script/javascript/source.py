"""What can be told from a script's text without running it: its tokens, the globals it uses, its syntax errors."""

import re
from collections.abc import Iterator

from engine.script.lexer import Token
from engine.script.resolver import Analysis

_OPENING_TAG = re.compile(r"\A[\s\ufeff]*<javascript>", re.IGNORECASE)
_CLOSING_TAG = re.compile(r"</javascript>\s*\Z", re.IGNORECASE)
_TOKEN = re.compile(
    r"""(?P<skip>\s+|//.*|/\*[\s\S]*?(?:\*/|\Z))
      | (?P<word>[\w$]+)
      | (?P<text>"(?:[^"\\\n]|\\[\s\S])*+"?|'(?:[^'\\\n]|\\[\s\S])*+'?)
      | (?P<sign>\+\+|--|\.\.\.|=>|[=!]==?|(?:\*\*|<<|>>>?|&&|\|\||\?\?|[-+*/%&|^<>])=|.)""",
    re.VERBOSE,
)
_TEMPLATE_PART = re.compile(r"(?P<template>.(?:[^`\\$]|\\[\s\S]|\$(?!\{))*+(?:`|\$\{)?)")
_PATTERN = re.compile(r"(?P<pattern>/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\]?)++/?\w*)")
_BEFORE_AN_OPERAND = {"return", "typeof", "case", "in", "of", "else", "do", "throw", "void", "delete", "instanceof"}
_UPDATES = {"++", "--", *(f"{sign}=" for sign in ("+", "-", "*", "/", "%", "**", "&", "|", "^", "<<", ">>", ">>>"))}
_UPDATES |= {"&&=", "||=", "??="}
_CHANGING_METHODS = {"push", "unshift", "splice", "pop", "shift"}
_DECLARATIONS = {"var", "let", "const", "function", "class"}
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_FRAME = re.compile(r"^ +at (?:.* \()?<input>:(\d+):(\d+)", re.MULTILINE)

# Stack frames do not say whether they are the prelude's or the script's, so the script starts below all of it.
LINES_ABOVE_SCRIPT = 500
_CHECK_STACK_BYTES = 256 * 1024

_NO_TOKEN = Token("sign", ";", 0)


def without_tags(text: str) -> str:
    """The code, at the offsets that it has in the text."""
    text = _OPENING_TAG.sub(lambda tag: re.sub(r".", " ", tag[0]), text)
    return _CLOSING_TAG.sub("", text)


def tokenize(code: str) -> list[Token]:
    """Enough of JavaScript's tokens to tell code from comments, text and patterns."""
    tokens: list[Token] = []
    braces_end_in_template: list[bool] = []
    offset = 0
    while offset < len(code):
        first = code[offset]
        match = None
        if first == "`" or (first == "}" and braces_end_in_template and braces_end_in_template.pop()):
            match = _TEMPLATE_PART.match(code, offset)
        elif first == "/" and not code.startswith("/*", offset) and _expects_operand(tokens):
            match = _PATTERN.match(code, offset)
        match = match or _TOKEN.match(code, offset)
        assert match and match.lastgroup
        if match.lastgroup != "skip":
            tokens.append(Token(match.lastgroup, match[0], offset))
            if match.lastgroup in ("sign", "template") and match[0].endswith("{"):
                braces_end_in_template.append(match.lastgroup == "template")
        offset = match.end()
    return tokens


def _expects_operand(tokens: list[Token]) -> bool:
    kind, text, _ = tokens[-1] if tokens else _NO_TOKEN
    if kind == "sign":
        return text not in (")", "]", "++", "--")
    return text in _BEFORE_AN_OPERAND or (kind == "template" and text.endswith("{"))


def note_globals(tokens: list[Token], usage: Analysis) -> None:
    """Fills in which globals the script reads, needs, writes and changes."""
    # Globals that are changed inside, and for those that are replaced, where that first happens.
    edits: set[str] = set()
    replaced_at: dict[str, int] = {}
    padded = [_NO_TOKEN, *tokens, *[_NO_TOKEN] * 3]
    for index, (kind, text, offset) in enumerate(tokens, 1):
        if kind != "word":
            continue
        before, after = padded[index - 1].text, padded[index + 1].text
        if text in ("GetVar", "SetVar") and before == "." and padded[index - 2].text == "Jitterbit":
            argument, following = padded[index + 2 : index + 4]
            name = _literal_name(argument) if after == "(" and following.text in (",", ")") else None
            if name is None:
                usage.writes_any |= text == "SetVar"
            elif text == "SetVar":
                usage.writes.add(name)
                replaced_at.setdefault(name, _end_of_expression(tokens, index))
            else:
                usage.reads.setdefault(name, argument.offset)
        elif text == "DbExecute":
            usage.writes.update(_output_names(tokens, index))
        elif text[0] == "$" and text[1:] and before != "." and not (after == ":" and before in ("{", ",")):
            replaced = after == "=" or before in _DECLARATIONS
            if replaced or after in _UPDATES or before in ("++", "--"):
                usage.writes.add(text[1:])
            if not replaced:
                usage.reads.setdefault(text[1:], offset)
            elif text[1:] not in replaced_at:
                replaced_at[text[1:]] = _end_of_expression(tokens, index)
            if after in (".", "[") and (before in ("delete", "++", "--") or _changes_a_member(tokens, index)):
                edits.add(text[1:])
    usage.needs = {name for name, offset in usage.reads.items() if offset <= replaced_at.get(name, offset)}
    usage.changes = usage.writes | edits


def assigning_conditions(tokens: list[Token]) -> list[int]:
    """The offset of each `if ($a = 5)`. With a call on the right, it is a way to keep the result."""
    texts = [token.text for token in tokens] + [""] * 6
    return [
        token.offset
        for index, token in enumerate(tokens)
        if token.text == "="
        and index >= 3
        and texts[index - 3 : index - 1] in (["if", "("], ["while", "("])
        and texts[index + 2] in (")", "&&", "||", "&", "|")
    ]


def _end_of_expression(tokens: list[Token], start: int) -> int:
    """The offset of its last token. Where a semicolon is left out, a word follows an operand."""
    depth, last = 0, tokens[start - 1]
    for index in range(start, len(tokens)):
        token = tokens[index]
        is_next_statement = token.kind == "word" and not _expects_operand([last]) and last.text != "new"
        if depth == 0 and (token.text in (";", ",", ")", "]", "}") or is_next_statement):
            break
        depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))
        last = token
    return last.offset


def _changes_a_member(tokens: list[Token], start: int) -> bool:
    """Whether the members and indexes from `start` on end in an assignment, or in a method such as push."""
    depth = 0
    for index in range(start, len(tokens)):
        text, before = tokens[index].text, tokens[index - 1].text
        if depth or text == "[":
            depth += (text == "[") - (text == "]")
        elif "." not in (text, before):
            return text == "=" or text in _UPDATES or (text == "(" and before in _CHANGING_METHODS)
    return False


def _literal_name(token: Token) -> str | None:
    is_plain = token.kind in ("text", "template") and token.text[0] == token.text[-1] and "\\" not in token.text
    return (token.text[1:-1].removeprefix("$") or None) if is_plain else None


def _output_names(tokens: list[Token], start: int) -> Iterator[str]:
    """The "$name" arguments of the call whose bracket is at `start`."""
    depth = 0
    for index in range(start, len(tokens)):
        token = tokens[index]
        depth += (token.text == "(") - (token.text == ")")
        if depth <= 0:
            return
        if depth == 1 and token.text[1:2] == "$" and (name := _literal_name(token)):
            yield name


def _directive(tokens: list[Token]) -> str:
    return '"use strict";' if tokens and tokens[0].text in ('"use strict"', "'use strict'") else ""


def _below(opening: str, code: str) -> str:
    return opening + "\n" * LINES_ABOVE_SCRIPT + code


def as_program(code: str, tokens: list[Token]) -> str:
    """The script at the top level, where `var $name` reaches the global, handing whatever it throws to the prelude."""
    return _below(_directive(tokens) + "try {", code) + "\n} catch (thrown) { __fail(thrown) } void 0"


def offset_in(code: str, stack: str) -> int | None:
    """Where the innermost frame of the script points. QuickJS counts columns in bytes."""
    for frame in _FRAME.finditer(stack):
        line, column = int(frame[1]) - LINES_ABOVE_SCRIPT, int(frame[2])
        if line > 0:
            lines = code.split("\n")
            if line > len(lines):
                return len(code.rstrip())
            start = sum(len(earlier) + 1 for earlier in lines[: line - 1])
            offset = start + len(lines[line - 1].encode()[: column - 1].decode(errors="ignore"))
            return min(offset, len(code.rstrip()))
    return None


def find_syntax_error(code: str, tokens: list[Token]) -> tuple[int, str] | None:
    if unreadable := _UNREADABLE.search(code):
        return unreadable.start(), f"this character cannot be in a script; write it as \\u{ord(unreadable[0]):04x}"
    directive = _directive(tokens)
    # The script alone, so that it cannot close the program's block, and then as it will run.
    report = _parse(_below(directive + "throw 0;", code)) or _parse(directive + "throw 0;" + as_program(code, tokens))
    if report is None:
        return None
    offset = offset_in(code, report)
    if offset is None:
        # An invalid regular expression is reported without its place.
        patterns = (token for token in tokens if token.kind == "pattern")
        offset = next((token.offset for token in patterns if _parse("throw 0;" + token.text)), 0)
    message = report.partition("\n")[0].removeprefix("SyntaxError: ")
    if message.startswith("RangeError"):
        message = "the script nests too deeply"
    elif message == "return not in a function":
        message += "; give the script's value with SetScriptResult(value)"
    elif message.endswith("token in expression: ''"):
        message = "the script ends too early; is a bracket still open?"
    return offset, f"JavaScript syntax error: {message}"


def _parse(program: str) -> str | None:
    """QuickJS parses all of a program before it runs any, so one that starts with `throw 0` is only parsed."""
    import _quickjs

    context = _quickjs.Context()
    context.set_max_stack_size(_CHECK_STACK_BYTES)
    try:
        context.eval(program)
    except _quickjs.JSException as error:
        if not str(error).startswith("0\n"):
            return str(error)
    return None
