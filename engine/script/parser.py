"""Tokens to a syntax tree. After an error it goes on at the next top-level statement."""

from collections.abc import Callable
from typing import NoReturn

from engine.data.values import quoted
from engine.errors import Position, Problem, ScriptError, WithPlace
from engine.script import syntax
from engine.script.lexer import Token, tokenize
from engine.script.syntax import Node
from engine.script.values import number_in

_LOOSEST_FIRST = ("= += -=", "| ||", "& &&", "< > <= >= == !=", "+ -", "* /", "^")
_LEVELS = {operator: level for level, operators in enumerate(_LOOSEST_FIRST) for operator in operators.split()}
_ASSIGNMENT, _POWER = _LEVELS["="], _LEVELS["^"]
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BLOCK_ENDS = {",", ")", "]", "}", "</trans>", "end"}
_FOREIGN_KEYWORDS = {
    "return": "there is no return, and the last statement gives the value",
    "var": "a variable needs no declaration",
    "else": "write If(test, when_true, when_false)",
}
WORD_OPERATORS = {
    word: f'there is no "{word}", so write {operator}' for word, operator in (("and", "&&"), ("or", "||"), ("not", "!"))
}
_FOREIGN_PAIRS = {"<>": "!=", "===": "==", "!==": "!=", "=>": ">=", "=<": "<=", "**": "^"}
_MOST_ERRORS = 20


class _BadSyntax(Exception):
    """Its arguments are the offset and the message."""


def parse(text: str, locate: Callable[[int], Position], max_depth: int) -> tuple[syntax.Block, list[Problem]]:
    parser = _Parser(tokenize(text), locate, max_depth)
    return parser.script(), parser.problems


class _Parser:
    def __init__(self, tokens: list[Token], locate: Callable[[int], Position], max_depth: int) -> None:
        self.problems: list[Problem] = []
        self._tokens = tokens
        self._locate = locate
        self._max_depth = max_depth
        self._index = 0
        self._open: list[Token] = []

    @property
    def _next(self) -> Token:
        return self._tokens[self._index]

    def _take(self) -> Token:
        self._index += 1
        return self._tokens[self._index - 1]

    def _accept(self, kind: str) -> bool:
        found = self._next.kind == kind
        self._index += found
        return found

    def script(self) -> syntax.Block:
        self._remove_tags()
        statements: list[Node] = []
        while self._next.kind != "end":
            if self._accept(";"):
                continue
            start = self._index
            try:
                statement = self._expression()
                if self._next.kind not in (";", "end"):
                    self._expected('an operator or ";"')
                statements.append(statement)
            except _BadSyntax as error:
                self._report(*error.args)
                statements.append(self._skip_statement(start))
        return syntax.Block(statements[0].offset if statements else 0, statements)

    def _remove_tags(self) -> None:
        opening, *rest = self._tokens
        if opening.kind != "<trans>":
            return
        self._tokens = rest
        kinds = [token.kind for token in rest]
        if "</trans>" in kinds:
            closing = kinds.index("</trans>")
            self._tokens = [*rest[:closing], Token("end", "", rest[closing].offset)]
            if kinds[closing + 1] != "end":
                self._report(rest[closing + 1].offset, "nothing may follow </trans>; move this before it")
        elif "invalid" not in kinds:
            self._report(opening.offset, "<trans> is never closed; end the script with </trans>")

    def _report(self, offset: int, message: str) -> None:
        if len(self.problems) < _MOST_ERRORS:
            self.problems.append(Problem("error", self._locate(offset), message))

    def _skip_statement(self, start: int) -> syntax.Unparsed:
        self._open.clear()
        self._index, depth = start, 0
        while self._next.kind != "end" and not (depth <= 0 and self._next.kind == ";"):
            kind = self._take().kind
            depth += (kind in _CLOSERS) - (kind in _CLOSERS.values())
        return syntax.Unparsed(self._tokens[start].offset, self._tokens[start : self._index])

    def _block(self) -> Node:
        """block = expression {";" [expression]}"""
        statements = [self._expression()]
        while self._accept(";"):
            if self._next.kind != ";" and self._next.kind not in _BLOCK_ENDS:
                statements.append(self._expression())
        return statements[0] if len(statements) == 1 else syntax.Block(statements[0].offset, statements)

    def _expression(self, loosest: int = _ASSIGNMENT) -> Node:
        """expression = operand {operator operand}, with operators no looser than the given level"""
        left = self._operand()
        while (level := _LEVELS.get(self._next.kind, -1)) >= loosest:
            if level == _ASSIGNMENT:
                operator = self._enter()
                target = self._target(left, operator)
                left = syntax.Assignment(operator.offset, operator.kind, target, self._expression())
                self._open.pop()
                continue
            left = syntax.Chain(left.offset, [left], [])
            while _LEVELS.get(self._next.kind) == level:
                left.operators.append(self._take())
                left.operands.append(self._expression(level + 1))
        return left

    def _operand(self) -> Node:
        """operand = ("-" | "!" | "++" | "--") operand | primary {"[" block "]" | "." name} ["++" | "--"]"""
        if self._next.kind in ("-", "!", "++", "--"):
            operator = self._enter()
            operand = self._expression(_POWER) if operator.kind == "!" else self._operand()
            self._open.pop()
            if operator.kind in ("-", "!"):
                return syntax.Unary(operator.offset, operator.kind, operand)
            return self._increment(operator, operand, gives_old_value=False)
        node = self._primary()
        keys: list[Node] = []
        while self._next.kind in ("[", "."):
            if not self._accept("."):
                keys.append(self._enclosed())
            elif self._next.kind == "name":
                member = self._take()
                keys.append(syntax.Constant(member.offset, member.text))
            else:
                self._expected('a member name after "."')
        if keys:
            node = syntax.Element(node.offset, node, keys)
        if self._next.kind in ("++", "--"):
            return self._increment(self._take(), node, gives_old_value=True)
        return node

    def _increment(self, operator: Token, operand: Node, *, gives_old_value: bool) -> Node:
        return syntax.Increment(operator.offset, operator.kind, self._target(operand, operator), gives_old_value)

    def _primary(self) -> Node:
        """primary = number | string | global | name ["(" blocks ")"] | "{" blocks "}" | "(" block ")" """
        kind, text, offset = self._next
        if kind == "(":
            return self._enclosed()
        if kind == "{":
            return syntax.Array(offset, self._listed())
        if kind not in ("number", "string", "global", "name"):
            self._expected("a value")
        self._take()
        if kind == "number":
            try:
                return syntax.Constant(offset, number_in(text))
            except ScriptError as error:
                raise _BadSyntax(offset, error.message) from None
        if kind == "string":
            return syntax.Constant(offset, syntax.Markup(text) if text.lstrip()[:1] in ("<", "@") else text)
        if kind == "global":
            return syntax.Name(offset, text[1:], is_global=True)
        if self._next.kind == "(":
            return syntax.Call(offset, text, self._listed())
        if text.lower() in ("true", "false"):
            return syntax.Constant(offset, text.lower() == "true")
        return syntax.Name(offset, text, is_global=False)

    def _enclosed(self) -> Node:
        closer = _CLOSERS[self._enter().kind]
        inner = self._block()
        self._leave(closer, f'"{closer}"')
        return inner

    def _listed(self) -> list[Node]:
        closer = _CLOSERS[self._enter().kind]
        items = [] if self._next.kind == closer else [self._block()]
        while self._accept(","):
            items.append(self._block())
        self._leave(closer, f'",", ";" or "{closer}"')
        return items

    def _enter(self) -> Token:
        if len(self._open) >= self._max_depth:
            message = f"this nests more than {self._max_depth} deep; split it up, or raise limits.expression_depth"
            raise _BadSyntax(self._next.offset, message)
        self._open.append(self._next)
        return self._take()

    def _leave(self, closer: str, wanted: str) -> None:
        if not self._accept(closer):
            self._expected(wanted)
        self._open.pop()

    def _target(self, node: Node, operator: Token) -> Node:
        if syntax.variable_of(node) is None:
            advice = '; to compare, write "=="' if operator.kind == "=" else ""
            raise _BadSyntax(operator.offset, f'"{operator.kind}" needs a variable or an element of one{advice}')
        return node

    def _expected(self, wanted: str) -> NoReturn:
        token = self._next
        if token.kind == "invalid":
            raise _BadSyntax(token.offset, token.text)
        found = {"end": "the end of the script", "string": f"the text {quoted(token.text)}"}.get(token.kind)
        message = f"expected {wanted} but found {found or quoted(token.text)}"
        bracket = next((opened for opened in reversed(self._open) if opened.kind in _CLOSERS), None)
        if advice := self._advice():
            message += f"; {advice}"
        elif bracket:
            place = self._locate(bracket.offset)
            start = f'{message}; the "{bracket.kind}"'
            message = WithPlace(f"{start} at line {place.line}, column {place.column} is still open")
            message.without_place = f"{start} is still open"
        raise _BadSyntax(token.offset, message)

    def _advice(self) -> str | None:
        """Help with the habits of other languages."""
        token, previous = self._next, self._tokens[self._index - 1]
        pair = previous.kind + token.kind
        if pair in ("*=", "/="):
            return f"there is no {pair}, so write x = x {previous.kind} y"
        if pair in _FOREIGN_PAIRS:
            return f"there is no {pair}, so write {_FOREIGN_PAIRS[pair]}"
        for word in (previous, token):
            if word.kind == "name" and word.text.lower() in WORD_OPERATORS:
                return WORD_OPERATORS[word.text.lower()]
        if pair == "){":
            return "a body is an argument, as in If(test, body) and While(test, body)"
        if pair == "nameglobal" and previous.offset + len(previous.text) == token.offset:
            return "read source data as Source.order.id"
        if token.kind in ("<trans>", "</trans>"):
            return "one pair of tags encloses the whole script, or leave both out"
        if previous.kind == "name" and previous.text in _FOREIGN_KEYWORDS:
            return _FOREIGN_KEYWORDS[previous.text]
        if token.kind == "(" and previous.kind == "name" and self._tokens[self._index - 2].kind == ".":
            return "values have no methods, so call a function, as in Length(x) or WriteToOperationLog(x)"
        starts_line = self._locate(token.offset).line > self._locate(previous.offset).line
        if not self._open and token.kind in ("name", "global") and starts_line:
            return 'end the line before with ";"'
        return None
