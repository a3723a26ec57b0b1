"""A checked syntax tree to nested closures."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial

from engine.data.values import Value
from engine.errors import Position
from engine.script import closures
from engine.script.access import Global, Local, Root, Variable
from engine.script.frame import Code, Frame, Site
from engine.script.functions import find_function
from engine.script.operators import UNARY
from engine.script.results import RUN_OTHER_CODE, Fate, Results, may_give_failure
from engine.script.signature import CONVERSIONS, VARIABLE_TYPES, Parameter, Place
from engine.script.syntax import (
    Array,
    Assignment,
    Block,
    Call,
    Chain,
    Constant,
    Element,
    Increment,
    Name,
    Node,
    Unary,
    keys_of,
    variable_of,
)

_ANY_GLOBAL = "$"
_TAKE_STORED = ("Length", "IsNull", "Count")


class Compiler:
    def __init__(
        self, locate: Callable[[int], Position], spellings: Mapping[str, str], script: Block, value_used: bool
    ) -> None:
        self._script = script
        self._value_used = value_used
        self._locate = locate
        self._spellings = spellings
        self._identity = object()
        # The variables that the expressions compiled so far may change in place.
        self._edited: list[str] = []

    @cached_property
    def _fates(self) -> Mapping[int, Fate]:
        return Results(self._script, self._value_used).fates

    def compile(self, node: Node, *, keeps_stored: bool = False) -> Code:
        """`Records` are read whole, unless they are only passed on, measured or indexed, as `keeps_stored` says."""
        site = Site(self._locate, node.offset)
        match node:
            case Constant(_, value):
                return lambda frame: value
            case Name():
                return closures.read(site, self._root(node), keeps_stored)
            case Element(_, Name() as variable, keys):
                return self._element(site, variable, keys, keeps_stored)
            case Element(_, base, keys):
                return closures.read_element(
                    site, self.compile(base, keeps_stored=True), self._each(keys), keeps_stored
                )
            case Array(_, elements):
                return closures.array(site, self._each(elements))
            case Unary(_, operator, operand):
                return closures.converted(site, self.compile(operand), UNARY[operator])
            case Chain():
                return self._chain(node)
            case Block(_, [*leading, last]):
                return closures.block(self._each(leading), self.compile(last, keeps_stored=keeps_stored))
            case Assignment():
                return self._assignment(site, node)
            case Increment(_, operator, target, gives_old_value):
                step = 1 if operator == "++" else -1
                return closures.increment(site, self._target(target), step, gives_old_value)
            case Call():
                return self._call(site, node)
        return lambda frame: None

    def _root(self, variable: Name, must_exist: bool = True) -> Root:
        if variable.is_global:
            return Global(variable.name)
        return Local(self._spellings.get(variable.name, variable.name), self._identity, must_exist=must_exist)

    def _each(self, nodes: list[Node]) -> list[Code]:
        return [self.compile(node) for node in nodes]

    def _element(self, site: Site, variable: Name, keys: list[Node], keeps_stored: bool) -> Code:
        mark = len(self._edited)
        root, codes = self._root(variable), self._each(keys)
        edited = self._edited[mark:]
        # Keys that change the variable run before it is read.
        if _family(variable) in edited or (variable.is_global and _ANY_GLOBAL in edited):
            return closures.converted(site, closures.place(root, codes), Variable.get)
        code = closures.read_element(site, root.get, codes, keeps_stored)
        match keys:
            case [Constant(_, str() as key)] if isinstance(root, Local):
                return closures.read_member(root.name, key, code)
        return code

    def _place(self, node: Node, edits: bool, must_exist: bool = True) -> Place:
        variable = variable_of(node)
        if edits:
            self._edited.append(_family(variable) if variable else _ANY_GLOBAL)
        if variable is None:
            return closures.named_place(self.compile(node))
        return closures.place(self._root(variable, must_exist), self._each(keys_of(node)))

    def _target(self, node: Node) -> Place:
        return self._place(node, edits=isinstance(node, Element))

    def _steps(self, chain: Chain, operands: list[Code]) -> list[closures.Step]:
        return [
            (closures.operator_for(operator.kind, chain.operands), operand, Site(self._locate, operator.offset))
            for operator, operand in zip(chain.operators, operands, strict=True)
        ]

    def _chain(self, chain: Chain) -> Code:
        symbol = chain.operators[0].kind[0]
        if symbol in "&|":
            return closures.logical(self._each(chain.operands), stop_at=symbol == "|")
        first, *rest = self._each(chain.operands)
        return closures.chain(first, self._steps(chain, rest))

    def _assignment(self, site: Site, node: Assignment) -> Code:
        _, operator, target, value = node
        if operator != "=":
            steps = [(closures.operator_for(operator[0], [target, value]), self.compile(value), site)]
        elif isinstance(value, Chain) and value.operators[0].kind == "+" and _is_same(value.operands[0], target):
            steps = self._steps(value, self._each(value.operands[1:]))
        elif isinstance(target, Name):
            return closures.assign(self._root(target), self.compile(value, keeps_stored=True))
        else:
            return closures.assign_element(site, self._target(target), self.compile(value))
        return closures.update(Site(self._locate, target.offset), self._target(target), steps)

    def _call(self, site: Site, call: Call) -> Code:
        function = find_function(call.name)
        parameters = function.parameters_for(len(call.arguments)) if function else None
        assert function is not None and parameters is not None
        arguments = list(map(partial(self._argument, function.name in _TAKE_STORED), call.arguments, parameters))
        if function.context == "site":
            form: Code = function.run(site, *arguments)
            return form
        code = closures.call(site, function, arguments)
        if function.name in RUN_OTHER_CODE:
            self._edited.append(_ANY_GLOBAL)
        if not may_give_failure(function):
            return code
        fate = self._fates[call.offset]
        return code if fate == "passed on" else _settled(code, is_used=fate == "used")

    def _argument(self, takes_stored: bool, node: Node, parameter: Parameter) -> Code:
        site = Site(self._locate, node.offset)
        if parameter.type == "InOut" and not variable_of(node):
            return closures.temporary_place(self.compile(node))
        if parameter.type in VARIABLE_TYPES:
            must_exist = parameter.type not in ("Variable", "InOut")
            return self._place(node, edits=parameter.type != "Place", must_exist=must_exist)
        code = self.compile(node, keeps_stored=takes_stored)
        if parameter.type == "Lazy":
            return lambda frame: partial(code, frame)
        convert = CONVERSIONS.get(parameter.type)
        if convert is None or (isinstance(node, Constant) and type(node.value).__name__ == parameter.type):
            return code
        if parameter.nullable:
            return closures.converted(site, code, lambda value: None if value is None else convert(value))
        return closures.converted(site, code, convert)


def _settled(call: Code, *, is_used: bool) -> Code:
    def run(frame: Frame) -> Value:
        result = call(frame)
        frame.host.settle_result(is_used=is_used)
        return result

    return run


def _is_same(left: Node, right: Node) -> bool:
    """Whether two expressions are the same variable, constant or element, so that one can stand for both."""
    if isinstance(left, Element) and isinstance(right, Element) and len(left.keys) == len(right.keys):
        return all(map(_is_same, (left.base, *left.keys), (right.base, *right.keys)))
    return isinstance(left, Name | Constant) and type(left) is type(right) and left[1:] == right[1:]


def _family(variable: Name) -> str:
    """The same for any two names that may reach one value: `$a.b` may be a member of `$a`."""
    return "$" * variable.is_global + variable.name.lower().partition(".")[0]
