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
from engine.script.resolver import Analysis, Resolver
from engine.script.syntax import Node

_DEFAULT_LIMITS = Limits()


class Script(Analysis):
    """A compiled script and what is known about it. Any number of threads may run it at once."""

    def __init__(self, start: Site) -> None:
        super().__init__()
        self._start = start
        self._code: Code | None = None
        # Only a script with a bound local keeps it, for `columns.py`.
        self.tree: Node | None = None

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
    script = Script(Site(locate, 0))
    resolver = Resolver(script, locate, bound)
    try:
        tree, script.problems = parse(text, locate, limits.expression_depth)
        if is_condition:
            resolver.check_condition(tree, allows_calls=False)
        resolver.resolve(tree)
        script.problems.sort(key=lambda problem: problem.position)
        if not fatal(script.problems):
            script._code = Compiler(locate, resolver.spellings, tree, value_used).compile(tree, keeps_stored=True)
            script.tree = tree if bound else None
    except RecursionError as error:
        script.problems = [Problem("error", locate(0), script._start.failure(error).message)]
    return script
