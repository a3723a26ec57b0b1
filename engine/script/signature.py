"""`script_function`, which makes a function of the language out of a typed Python function."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, NewType, Protocol, TypeAlias

from engine.data.values import Value
from engine.script import values
from engine.script.access import Variable, global_name
from engine.script.frame import Code, Frame
from engine.script.tags import Kind, parse_reference

OperationName = NewType("OperationName", str)
ScriptName = NewType("ScriptName", str)
ConnectionName = NewType("ConnectionName", str)
# The name of a global that the function sets.
OutputGlobal: TypeAlias = str


class Lazy(Protocol):
    """An argument that is evaluated when, and each time that, it is called."""

    def __call__(self) -> Value: ...


# A variable that has to be set already, which `check` verifies.
ExistingVariable: TypeAlias = Variable
# A variable, or any other value. Text does not name a global here.
InOut: TypeAlias = Variable

# A built-in whose first parameter is `site` is a special form: it is called once, when the script is compiled, with the
# code of its arguments, and gives the code of the call. These are the types of its parameters.
Condition: TypeAlias = Callable[[Frame], bool]
Branch: TypeAlias = Code  # Its value is the value of the call.
Body: TypeAlias = Code  # Its value is thrown away.
Place: TypeAlias = Callable[[Frame], Variable]

REFERENCE_KINDS: dict[str, Kind] = {
    "OperationName": "operation",
    "ScriptName": "script",
    "ConnectionName": "connection",
}


CONVERSIONS: dict[str, Callable[[Value], Value]] = {
    "str": values.to_text,
    "int": values.to_int,
    "float": values.to_float,
    "Number": values.to_number,
    "bool": values.to_bool,
    "Condition": values.to_bool,
    "bytes": values.to_bytes,
    "datetime": values.to_date,
    "list": values.to_array,
    "dict": values.to_dictionary,
    "OutputGlobal": global_name,
    **{name: partial(parse_reference, kind=kind) for name, kind in REFERENCE_KINDS.items()},
}
VARIABLE_TYPES = frozenset({"Variable", "ExistingVariable", "InOut", "Place"})
_TYPES = {*CONVERSIONS, *VARIABLE_TYPES, "Value", "Any", "Lazy", "Code", "Branch", "Body"}
_CONTEXTS = ("host", "frame", "site")


class Parameter(NamedTuple):
    name: str
    type: str
    optional: bool
    nullable: bool
    repeats: bool


class ScriptFunction:
    def __init__(self, name: str, run: Callable[..., Value], aliases: Sequence[str], pairs: bool) -> None:
        self.name = name
        self.run = run
        self.aliases = aliases
        self._pairs = pairs
        self.context = next((name for name in _CONTEXTS if name in run.__code__.co_varnames[:1]), None)

    @cached_property
    def needs_project(self) -> bool:
        return self.context == "host" and "StepContext" in str(self.run.__annotations__.get("host"))

    @cached_property
    def _parameters(self) -> list[Parameter]:
        declared = list(inspect.signature(self.run).parameters.values())
        return [self._read(parameter) for parameter in declared[bool(self.context) :]]

    def _read(self, parameter: inspect.Parameter) -> Parameter:
        # Annotations are read as text, so their types need no import at run time.
        annotation = parameter.annotation
        text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
        first = re.split(r"[\[ ]", text.removeprefix("Optional["))[0].rstrip("]").rpartition(".")[2]
        if first not in _TYPES or parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            raise TypeError(f"{self.name}: {parameter.name} must be positional and have a type that scripts can pass")
        repeats = parameter.kind is parameter.VAR_POSITIONAL
        nullable = text.endswith("| None") or text.startswith("Optional[")
        return Parameter(parameter.name, first, repeats or parameter.default is not parameter.empty, nullable, repeats)

    def parameters_for(self, count: int) -> list[Parameter] | None:
        """The parameter that takes each of so many arguments, or None if the count is wrong."""
        declared = self._parameters
        if count < sum(not parameter.optional for parameter in declared):
            return None
        if self._pairs:
            return None if count % 2 else declared[:2] * (count // 2)
        if count <= len(declared):
            return declared[:count]
        return declared + declared[-1:] * (count - len(declared)) if declared and declared[-1].repeats else None

    @property
    def signature(self) -> str:
        """As the manual writes it: `Index(text, part[, occurrence])`."""
        required = ", ".join(parameter.name for parameter in self._parameters if not parameter.optional)
        optional = [parameter.name + "..." * parameter.repeats for parameter in self._parameters if parameter.optional]
        rest = f"[{', ' if required else ''}{', '.join(optional)}]" if optional else ""
        return f"{self.name}({required}{rest})"


def script_function(name: str, *aliases: str, pairs: bool = False) -> Callable[[Callable[..., Value]], ScriptFunction]:
    """Offer a Python function to scripts. Its docstring is its manual entry.

        @script_function("Greet")
        def greet(host: Host, name: str, times: int = 1) -> str: ...

    A first parameter called `host` gets the host. Defaults and `*rest` set the number of arguments. Each argument
    is converted to its parameter's type: `str`, `int`, `float`, `bool`, `bytes`, `datetime`, `list` or `dict`.
    `X | None` lets null through, and `Value` takes anything. `Lazy` defers an argument, `Variable` passes it by
    reference (other text names a global), and `ConnectionName` is the name in a `<TAG>` reference.

    With `host: StepContext` it can use effects and connections, and a script outside a project cannot call it.

    The function must not change its arguments, and fails by raising StepError. With `pairs`, the first two
    parameters repeat.
    """
    return lambda run: ScriptFunction(name, run, aliases, pairs)
