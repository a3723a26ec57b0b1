"""A script from its text to its result."""

from collections.abc import Callable, Collection, Mapping, Sequence

from engine.data.values import Value
from engine.errors import Position, Problem, ScriptError
from engine.limits import Limits
from engine.mistakes import fatal
from engine.pace import PACE, Pace
from engine.script.compiler import Compiler
from engine.script.frame import Code, Frame, Site
from engine.script.host import Host
from engine.script.parser import parse
from engine.script.resolver import Resolver
from engine.script.tags import Kind, Reference

_DEFAULT_LIMITS = Limits()


class Script:
    """A compiled script and what is known about it. Any number of threads may run it at once."""

    def __init__(self, start: Site, code: Code | None, problems: list[Problem], names: Resolver) -> None:
        self.problems = problems
        self.references: list[Reference] = names.references
        # Globals, as the script spells them; each read with the offset of its first use.
        self.reads: dict[str, int] = names.reads
        self.writes: set[str] = names.writes
        # The globals whose earlier value it may use, and those that it sets or changes in place.
        self.needs: set[str] = names.needs
        self.changes: set[str] = names.writes
        # For each reference that it computes, the kind and how the name starts.
        self.computed: list[tuple[Kind, str]] = names.computed
        # Whether it also sets globals whose names it computes.
        self.writes_any: bool = names.writes_any
        # The known prefix and suffix of each such name.
        self.computed_writes: set[tuple[str, str]] = names.computed_writes
        # The globals that it tests for being unset.
        self.optional: set[str] = names.optional
        # The globals that it sets only inside a test, as in `If($ok = Call(), ...)`, each with an offset.
        self.kept_in_tests: dict[str, int] = names.kept_in_tests
        self._start = start
        self._code = code

    def run(self, host: Host, arguments: Sequence[Value] = (), bound: Mapping[str, Value] | None = None) -> Value:
        """The value of the last statement. Neither `arguments` nor `bound` is changed."""
        if self._code is None:
            first = fatal(self.problems)[0]
            raise ScriptError(first.message, position=first.position, retryable=False)
        outer = PACE.set(Pace(host))
        try:
            return self._code(Frame(host, arguments, bound))
        except (RecursionError, MemoryError) as error:
            raise self._start.failure(error) from None
        finally:
            PACE.reset(outer)


def compile_script(
    text: str,
    locate: Callable[[int], Position],
    *,
    limits: Limits = _DEFAULT_LIMITS,
    bound: Collection[str] = (),
    value_used: bool = False,
    is_condition: bool = False,
) -> Script:
    """Check and compile a script. Mistakes in it are listed in `problems`, never raised.

    `locate` gives the position of an offset in the text, `bound` names the locals that the caller will supply, and
    `value_used` says that the caller looks at the result, and `is_condition` that it takes it as true or false.
    """
    start = Site(locate, 0)
    resolver = Resolver(locate, bound)
    code = None
    try:
        tree, problems = parse(text, locate, limits.expression_depth)
        if is_condition:
            resolver.check_condition(tree, allows_calls=False)
        resolver.resolve(tree)
        problems = sorted(problems + resolver.problems, key=lambda problem: problem.position)
        if not fatal(problems):
            code = Compiler(locate, resolver.spellings, tree, value_used).compile(tree)
    except RecursionError as error:
        problems = [Problem("error", locate(0), start.failure(error).message)]
    return Script(start, code, problems, resolver)
