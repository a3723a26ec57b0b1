"""A checked JavaScript script, ready to run any number of times from any thread."""

import re
from collections.abc import Callable, Mapping, Sequence

from engine.data.values import Value
from engine.errors import Position, Problem, ScriptError
from engine.limits import Limits
from engine.mistakes import Mistake, fatal
from engine.script.host import Host
from engine.script.javascript import source
from engine.script.resolver import ASSIGNING_CONDITION, Analysis

_GLOBAL = re.compile(r"(?<![\w$])\$([\w$]+)")
_FUNCTION = re.compile(r"\b(?:function|class) +\$([\w$]+)")
# Whatever can make a promise, also inside text that the script evaluates.
_PROMISES = re.compile(r"[aA]sync|Promise|\b(?:import|eval|Function)\b")
# Over a proxy, QuickJS's `for ... in` also visits what has been removed meanwhile. Such a script gets plain copies.
_FOR_IN = re.compile(r"\bfor\s*\([^;()]*\bin\b")
_REMOVAL = re.compile(r"\b(?:delete|deleteProperty|pop|shift|splice)\b|\blength\s*(?:-[-=]|=(?!=))|--\S*\.length\b")


class JavaScript(Analysis):
    def __init__(self, text: str, locate: Callable[[int], Position], limits: Limits) -> None:
        super().__init__()
        self._code = source.without_tags(text)
        self._locate = locate
        self._limits = limits
        tokens = source.tokenize(self._code)
        self._start = tokens[0].offset if tokens else 0
        self._throws = [token.offset for token in tokens if token.text == "throw"]
        self._program = source.as_program(self._code, tokens)
        self._has_promises = bool(_PROMISES.search(self._code))
        self._allows_proxies = not (_FOR_IN.search(self._code) and _REMOVAL.search(self._code))
        # From the raw text, to be sure of missing none: a global that is never touched costs nothing.
        functions = set(_FUNCTION.findall(self._code))
        self._globals = [name for name in dict.fromkeys(_GLOBAL.findall(self._code)) if name not in functions]

        source.note_globals(tokens, self)
        self._read_globals = [name for name in self._globals if name.lower() in map(str.lower, self.needs)]
        self.problems += [Mistake.at(locate(at), ASSIGNING_CONDITION) for at in source.assigning_conditions(tokens)]
        if error := source.find_syntax_error(self._code, tokens):
            self.problems.append(Problem("error", locate(error[0]), error[1]))

    def run(self, host: Host, arguments: Sequence[Value] = (), bound: Mapping[str, Value] | None = None) -> Value:
        """What the script gave `SetScriptResult`. It sees `arguments` as _1, _2, and `bound` under their names."""
        from engine.script.javascript.session import Session

        for problem in fatal(self.problems):
            raise ScriptError(problem.message, position=problem.position)
        local_values = {f"_{number}": value for number, value in enumerate(arguments, 1)} | dict(bound or {})
        session = Session(host, self._limits, local_values, self._place, allows_proxies=self._allows_proxies)
        return session.run(self._program, self._globals, self._read_globals, has_promises=self._has_promises)

    def _place(self, stack: str | None) -> Position:
        """The place of a failure: `stack` is empty for a thrown value that is no Error, and None if nothing threw."""
        if stack == "" and len(self._throws) == 1:
            return self._locate(self._throws[0])
        offset = source.offset_in(self._code, stack or "")
        return self._locate(self._start if offset is None else offset)


def compile_javascript(text: str, locate: Callable[[int], Position], *, limits: Limits = Limits()) -> JavaScript:  # noqa: B008
    """Check a script without running it. `locate` maps an offset in `text` to its place; mistakes go to `problems`."""
    return JavaScript(text, locate, limits)
