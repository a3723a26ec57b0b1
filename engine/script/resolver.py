"""What can be known about a script before it runs: its mistakes, and the names that it uses."""

from collections import Counter
from collections.abc import Callable, Collection

from engine.errors import Position, Problem, ScriptError, nearest, suggest
from engine.mistakes import Mistake
from engine.script.access import ARGUMENT_NAME
from engine.script.functions import explain_unknown, find_function
from engine.script.parser import WORD_OPERATORS
from engine.script.signature import REFERENCE_KINDS, Parameter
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
    Unparsed,
    keys_of,
    literal_text,
    variable_of,
)
from engine.script.tags import Kind, Reference, parse_reference, read_start, read_tag

ASSIGNING_CONDITION = (
    'this condition assigns a value with "="; to compare, write "==", and to keep the value, assign it before the test'
)
_TESTS_FOR_UNSET = ("IsNull", "IfNull", "IfEmpty")
_FOREIGN_NAMES = {
    "null": "write Null() for the null value",
    "none": "write Null() for the null value",
    "break": "there is no break, so end the loop through its condition",
    "continue": "there is no continue, so put the rest of the body in an If",
}


class Analysis:
    """What is known about a script before it runs. Globals are named as the script spells them."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.references: list[Reference] = []
        # For each reference that it computes, the kind and how the name starts.
        self.computed: list[tuple[Kind, str]] = []
        # Each global that it reads, with the offset of its first use.
        self.reads: dict[str, int] = {}
        # The globals whose earlier value it may use, and those that it sets or changes in place.
        self.needs: set[str] = set()
        self.writes: set[str] = set()
        self.changes = self.writes
        # Whether it also sets globals whose names it computes, and the known prefix and suffix of each such name.
        self.writes_any = False
        self.computed_writes: set[tuple[str, str]] = set()
        # The globals that it tests for being unset.
        self.optional: set[str] = set()
        # The globals that it sets only inside a test, as in `If($ok = Call(), ...)`, each with an offset.
        self.kept_in_tests: dict[str, int] = {}


class Resolver:
    def __init__(self, found: Analysis, locate: Callable[[int], Position], bound: Collection[str]) -> None:
        self._found = found
        # A local that is never assigned in its own spelling stands for one that differs in letter case.
        self.spellings: dict[str, str] = {}
        self._locate = locate
        self._assigned = dict.fromkeys(bound)
        self._local_reads: dict[str, int] = {}
        self._replaced: set[str] = set()
        self._passed_on: set[Kind] = set()
        self._kept: list[tuple[str, int]] = []
        self._times_written = Counter(name.lower() for name in bound)

    def resolve(self, script: Block) -> None:
        self._visit(script)
        self._check_kept()
        # A reference in a variable is most likely one that the script spells out elsewhere.
        spelt = {reference[0] for reference in (*self._found.references, *self._found.computed)}
        self._found.computed += [(kind, "") for kind in self._passed_on - spelt]
        by_folded = {name.lower(): name for name in ("Source", *self._assigned)}
        globals_ = {name.lower() for name in (*self._found.reads, *self._found.writes)}
        for name, offset in self._local_reads.items():
            if name in self._assigned or name == "Source" or ARGUMENT_NAME.fullmatch(name):
                continue
            if name.lower() in by_folded:
                self.spellings[name] = by_folded[name.lower()]
            else:
                advice = self._advice_on(name, is_global=name.lower() in globals_)
                self._report(offset, f'the local variable "{name}" is never assigned' + advice)

    def check_condition(self, test: Node, *, allows_calls: bool) -> None:
        """`If(ok = Call(), ...)` is a way to keep the result, which `allows_calls` accepts."""
        match test:
            case Block(_, [*_, last]) | Unary(_, "!", last):
                self.check_condition(last, allows_calls=allows_calls)
            case Chain(_, operands, operators) if operators[0].kind in ("&&", "&", "||", "|"):
                for operand in operands:
                    self.check_condition(operand, allows_calls=True)
            case Assignment(_, "=", _, Call(_, name)) if allows_calls and name.lower().endswith("runoperation"):
                pass
            case Assignment(offset, "=", Name() as target, Call() | Element()) if allows_calls:
                self._kept.append((_spelt(target), offset))
            case Assignment(offset, "="):
                self._found.problems.append(Mistake.at(self._locate(offset), ASSIGNING_CONDITION))

    def _check_kept(self) -> None:
        """A variable that gets a value elsewhere too was most likely meant to be compared."""
        times_kept = Counter(name.lower() for name, _ in self._kept)
        for name, offset in self._kept:
            if self._times_written[name.lower()] > times_kept[name.lower()]:
                self._found.problems.append(Mistake.at(self._locate(offset), ASSIGNING_CONDITION))
            elif name[0] == "$":
                self._found.kept_in_tests.setdefault(name[1:], offset)

    def _need(self, name: str) -> None:
        if name.lower() not in self._replaced:
            self._found.needs.add(name)

    def _advice_on(self, local: str, *, is_global: bool) -> str:
        if local.lower() in _FOREIGN_NAMES:
            return f"; {_FOREIGN_NAMES[local.lower()]}"
        known = ["Source", *self._assigned]
        if not is_global and nearest(local, known):
            return suggest(local, known)
        return f'; write ${local} for a global, or "{local}" for text'

    def _report(self, offset: int, message: str) -> None:
        self._found.problems.append(Problem("error", self._locate(offset), message))

    def _visit(self, node: Node) -> None:
        match node:
            case Constant(offset, str() as text):
                if tag := read_tag(text):
                    self._found.references.append(Reference(*tag, offset))
                elif opened := read_start(text):
                    self._found.computed.append(opened)
            case Name(offset, name, True):
                self._found.reads.setdefault(name, offset)
                self._need(name)
            case Name(offset, name):
                self._local_reads.setdefault(name, offset)
            case Array(_, children) | Chain(_, children) | Block(_, children):
                for child in children:
                    self._visit(child)
            case Element(_, base, keys):
                for child in (base, *keys):
                    self._visit(child)
            case Unary(_, _, operand):
                self._visit(operand)
            case Assignment(_, operator, target, value):
                self._write(target, creates=operator == "=" and isinstance(target, Name))
                self._visit(value)
                if isinstance(target, Name) and target.is_global:
                    self._replaced.add(target.name.lower())
            case Increment(_, _, target):
                self._write(target, creates=False)
            case Call():
                self._call(node)
            case Unparsed():
                self._salvage(node)

    def _write(self, target: Node, creates: bool) -> None:
        variable = variable_of(target)
        assert variable is not None
        self._times_written[_spelt(variable).lower()] += 1
        if variable.is_global:
            self._found.writes.add(variable.name)
        elif creates:
            self._assigned[variable.name] = None
        if not creates:
            self._visit(variable)
        for key in keys_of(target):
            self._visit(key)

    def _write_named(self, name: Node) -> None:
        if (text := literal_text(name)) is not None:
            self._found.writes.add(text.removeprefix("$"))
        else:
            if not isinstance(name, Array | Constant):
                self._found.writes_any = True
                self._found.computed_writes.add(_ends_of(name))
            self._visit(name)

    def _salvage(self, statement: Unparsed) -> None:
        """Assume the best of a statement with a syntax error, so that it causes no further findings."""
        for kind, text, offset in statement.tokens:
            if kind == "name":
                self._assigned[text] = None
            elif kind == "global":
                self._found.writes.add(text[1:])
            elif kind == "string":
                self._visit(Constant(offset, text))

    def _call(self, call: Call) -> None:
        function, count = find_function(call.name), len(call.arguments)
        if function is None:
            self._refuse(call, WORD_OPERATORS.get(call.name.lower()) or explain_unknown(call.name))
            return
        if (parameters := function.parameters_for(count)) is None:
            given = "1 argument" if count == 1 else f"{count} arguments"
            self._refuse(call, f"{function.name} cannot take {given}; write {function.signature}")
            return
        first = call.arguments[0] if count else call
        if function.name == "Get" and (name := literal_text(first)):
            self._found.reads.setdefault(name.removeprefix("$"), first.offset)
            self._need(name.removeprefix("$"))
        if function.name in _TESTS_FOR_UNSET and (tested := variable_of(first)) and tested.is_global:
            self._found.optional.add(tested.name)
        if function.name in ("AddToDict", "MapCache") or (function.name == "Set" and count > 2):
            variable = variable_of(first)
            if changed := variable.name if variable and variable.is_global else literal_text(first):
                self._need(changed.removeprefix("$"))
        for argument, parameter in zip(call.arguments, parameters, strict=True):
            if function.name == "Set" and count == 2 and argument is first:
                self._write_named(argument)
            else:
                self._argument(argument, parameter)
            if parameter.type == "Condition":
                self.check_condition(argument, allows_calls=True)
        if function.name == "Set" and count == 2 and (name := literal_text(first)):
            self._replaced.add(name.removeprefix("$").lower())

    def _refuse(self, call: Call, message: str) -> None:
        """A variable given to a call that is wrong may be one that the call was meant to set."""
        self._report(call.offset, message)
        for argument in call.arguments:
            if isinstance(argument, Name):
                self._write(argument, creates=True)
            else:
                self._visit(argument)

    def _argument(self, argument: Node, parameter: Parameter) -> None:
        if parameter.type in ("Variable", "ExistingVariable", "InOut") and variable_of(argument):
            self._write(argument, creates=parameter.type != "ExistingVariable")
        elif parameter.type in ("Variable", "ExistingVariable", "OutputGlobal"):
            self._write_named(argument)
        elif parameter.type in REFERENCE_KINDS and (text := literal_text(argument)) is not None:
            try:
                parse_reference(text, REFERENCE_KINDS[parameter.type])
            except ScriptError as error:
                self._report(argument.offset, error.message)
            else:
                self._visit(argument)
        else:
            if parameter.type in REFERENCE_KINDS:
                self._passed_on.add(REFERENCE_KINDS[parameter.type])
            self._visit(argument)


def _spelt(variable: Name) -> str:
    return f"${variable.name}" if variable.is_global else variable.name


def _ends_of(name: Node) -> tuple[str, str]:
    """The text that a computed name is known to start with, and to end with."""
    if isinstance(name, Chain) and all(operator.kind == "+" for operator in name.operators):
        return (literal_text(name.operands[0]) or "").removeprefix("$"), literal_text(name.operands[-1]) or ""
    return "", ""
