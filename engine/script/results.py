"""Finds whether a script uses the results of calls that report a failure by their result, as `RunOperation` does."""

from __future__ import annotations

from typing import Literal

from engine.script.functions import find_function
from engine.script.signature import ScriptFunction
from engine.script.syntax import Array, Assignment, Block, Call, Chain, Element, Increment, Name, Node, Unary

RUN_OTHER_CODE = ("RunOperation", "ReRunOperation", "RunScript")

# A result is "passed on" if it becomes the value of the script, which the script's caller may or may not use.
Fate = Literal["used", "thrown away", "passed on"]


def may_give_failure(function: ScriptFunction) -> bool:
    return function.name in RUN_OTHER_CODE or function.needs_project


class Results:
    """`fates` has the fate of each call whose result may tell of a failure, by its offset."""

    def __init__(self, script: Block, value_used: bool) -> None:
        self.fates: dict[int, Fate] = {}
        self._locals_read: set[str] = set()
        # The first pass finds the locals that are read, because keeping a result in any other is no use of it.
        for _ in range(2):
            self._visit(script, "used" if value_used else "passed on")

    def _visit(self, node: Node, fate: Fate) -> None:
        match node:
            case Name(_, name, False):
                self._locals_read.add(name.lower())
            case Block(_, statements):
                for statement in statements:
                    self._visit(statement, fate if statement is statements[-1] else "thrown away")
            case Assignment(_, "=", Name(_, name, False), value):
                self._visit(value, "used" if name.lower() in self._locals_read else fate)
            case Assignment(_, _, target, value):
                self._use(target, value)
            case Chain(_, [*leading, last], operators) if operators[0].kind[0] in "&|":
                self._use(*leading)
                self._visit(last, "thrown away" if fate == "passed on" else fate)
            case Array(_, children) | Chain(_, children):
                self._use(*children)
            case Element(_, base, keys):
                self._use(base, *keys)
            case Unary(_, _, operand) | Increment(_, _, operand):
                self._use(operand)
            case Call():
                self._call(node, fate)

    def _use(self, *nodes: Node) -> None:
        for node in nodes:
            self._visit(node, "used")

    def _call(self, call: Call, fate: Fate) -> None:
        function = find_function(call.name)
        parameters = function.parameters_for(len(call.arguments)) if function else None
        assert function is not None and parameters is not None
        if may_give_failure(function):
            self.fates[call.offset] = fate
        for argument, parameter in zip(call.arguments, parameters, strict=True):
            if parameter.type == "Branch" or function.name == "Eval":
                self._visit(argument, fate)
            else:
                # `IsValid` is true for a failed operation, which raises nothing.
                is_dropped = parameter.type == "Body" or function.name == "IsValid"
                self._visit(argument, "thrown away" if is_dropped else "used")
