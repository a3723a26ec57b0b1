"""Follows secrets and tokens through a replay: where they go, and what the run computes from them.

A stand-in is as good as its secret while the run only passes it on. Once the run computes with it, as for a hash, a
substring or a comparison, the replay needs the real one, and what comes of it is *derived* and must not be shown.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from engine.api.inspection.flows import CALL, ERROR, UNNAMED, Mention, Use, root_of
from engine.api.inspection.following import MISSING, Code, FollowedVariables, descend, find
from engine.data import stored
from engine.data.stored import replace_stored
from engine.data.values import Value, to_json
from engine.errors import StepError
from engine.limits import MIN_SECRET_LENGTH
from engine.runtime.interpreter.frames import Frame
from engine.runtime.interpreter.variables import Variables
from engine.runtime.runs.replay import EndOfReplay
from engine.script.host import Host
from engine.store.secrets.secrets import MASK, Secrets

# In place of a secret's name: a token, or derived text inside other text.
_TOKEN = ""
_LONGEST_SEARCHED = 10_000


class _Step:
    def __init__(self, row: int | None, *, has_met_secret: bool) -> None:
        self.row = row
        self.has_met_secret = has_met_secret


class _Running:
    """One run of a script, or one rendering of a template."""

    __slots__ = ("code", "derived", "holding", "holding_derived", "seen", "variables", "written")

    def __init__(self, code: Code, variables: Variables) -> None:
        self.code = code
        self.variables = variables
        self.written: set[str] = set()
        self.seen: set[str] = set()
        # Its mentions whose values held a secret, held a derived member, or gave something derived.
        self.holding: set[Mention] = set()
        self.holding_derived: set[Mention] = set()
        self.derived: set[Mention] = set()


class Tracker:
    """Only the *suspect* globals and values are searched, so that a long list is not searched on each pass."""

    def __init__(self, tokens: Secrets) -> None:
        """`tokens` has those of the whole journal, because a run may learn late that a value is one."""
        self._tokens = tokens
        self._secrets = Secrets({})
        # The secrets that the run has read outside connections, and those that it has computed with.
        self.used: set[str] = set()
        self.computed: set[str] = set()
        # Those that a connection computes with. That reaches no variable, and matters only if a request then differs.
        self.in_connections: set[str] = set()
        self._suspect_roots: set[str] = set()
        # By id. Each value is kept, so that its id stays its own.
        self._suspect_values: dict[int, Value] = {}
        self._derived: dict[int, Value] = {}
        self._derived_names: set[str] = set()
        self._has_derived_error = False
        self._stack: list[_Step | _Running] = [_Step(None, has_met_secret=True)]
        # The visitor's functions for when a global is written, and for when a script or template has ended.
        self.on_write: Callable[[FollowedVariables, str, bool], None] | None = None
        self.on_code_end: Callable[[], None] | None = None

    def begin(self, secrets: Secrets, variables: Variables) -> None:
        self._secrets, secrets.listener = secrets, self._receive
        self._suspect_roots = {root_of(name) for name, value in variables.all().items() if self._secrets_in(value)}

    @property
    def needed(self) -> set[str]:
        """The secrets whose stand-ins the run has computed with. From there on, the replay may be wrong."""
        return self.computed.intersection(self._secrets.stand_ins)

    @property
    def row(self) -> int | None:
        """That of the innermost step that has begun and not ended."""
        return self._step.row

    @property
    def code(self) -> Code | None:
        top = self._stack[-1]
        return top.code if isinstance(top, _Running) else None

    @property
    def _step(self) -> _Step:
        if isinstance(top := self._stack[-1], _Step):
            return top
        return next(one for one in reversed(self._stack) if isinstance(one, _Step))

    def mask(self, value: Value, name: str | None = None) -> Value:
        """The value as it may be shown. `name` is that of the global that it is, or is a member of."""
        if name is not None and name.lower() in map(str.lower, self._secrets.values):
            return MASK
        value = replace_stored(value, self._secrets.mask)
        is_suspect = name is None or root_of(name) in self._suspect_roots
        shown = self._without_derived(value) if is_suspect and (self._derived or self.computed) else value
        for secrets in (self._secrets, self._tokens):
            shown = shown if secrets.are_none else secrets.mask(shown)
        # A copy would lose the marks of XML and of rows, which scripts look at.
        return value if shown == value else shown

    def mask_name(self, name: str) -> str:
        """A script may make the name of a global from a secret."""
        return MASK if name.lower() in self._derived_names else name

    def mask_given(self, value: Value) -> Value:
        """As `mask`, for what a step gave. A small number is not derived just because an equal one is."""
        return self.mask(value, None if id(value) in self._suspect_values else "")

    def _without_derived(self, value: Value) -> Value:
        if id(value) in self._derived or (isinstance(value, str) and value and value in self._secrets.values.values()):
            return MASK
        if isinstance(value, dict):
            return {self._without_derived(key): self._without_derived(member) for key, member in value.items()}
        return list(map(self._without_derived, value)) if isinstance(value, list) else value

    def return_to(self, row: int | None) -> None:
        """Forget the steps inside this one. A signal unwinds a step without its `end_step`."""
        if isinstance(top := self._stack[-1], _Step) and top.row == row:
            return
        steps = (at for at, one in reversed(list(enumerate(self._stack))) if isinstance(one, _Step))
        inner = len(self._stack)
        for at in steps:
            if self._stack[at].row == row:  # type: ignore[union-attr]
                del self._stack[inner:]
                return
            inner = at

    def begin_step(self, frame: Frame, row: int | None) -> None:
        if isinstance(top := self._stack[-1], _Running):
            self._settle(top)
        suspects = self._suspect_values
        self._stack.append(_Step(row, has_met_secret=id(frame.source) in suspects or id(frame.value) in suspects))

    def end_step(self, frame: Frame) -> None:
        step, value = self._stack.pop(), frame.value
        if isinstance(step, _Step) and step.has_met_secret and self._is_suspect(value):
            self._suspect_values[id(value)] = value
            self._step.has_met_secret = True

    def _is_suspect(self, value: Value) -> bool:
        return id(value) in self._suspect_values or self._holds_derived(value) or bool(self._secrets_in(value))

    def _holds_derived(self, value: Value) -> bool:
        return bool(self._derived) and any(id(part) in self._derived for part in _parts(value))

    def _secrets_in(self, value: Value) -> set[str]:
        secrets, tokens = self._secrets, self._tokens
        if value is None or value == "" or (secrets.are_none and tokens.are_none):
            return set()
        text = value if isinstance(value, str) else to_json(stored.shown(value))
        names = {name for name, secret in secrets.values.items() if secret == text}
        if secrets.mask_text(text) != text or tokens.mask_text(text) != text:
            names.update((_TOKEN, *(piece[0] for piece in secrets.split(text) if isinstance(piece, tuple))))
        return names

    def read(self, variables: Variables, name: str, value: Value) -> None:
        running, root = self._stack[-1], root_of(name)
        if isinstance(running, _Step):
            running.has_met_secret |= root in self._suspect_roots
            return
        is_suspect = root in self._suspect_roots or (running.holding and root in running.written)
        if not is_suspect or name in running.seen:
            return
        running.seen.add(name)
        mentions = [one for one in running.code.flows.mentions if one.root == root]
        if running.code.is_of_connection:
            self.in_connections |= self._secrets_in(value) if any(one.use for one in mentions) else set()
            return
        for mention in mentions:
            self._look(running, mention, *find(variables, (root[1:], *mention.path)))
        # A script that only sets a member reads the global too.
        if not mentions and not any(target and target.root == root for target, _ in running.code.flows.targets):
            calls = [one for one in running.code.flows.mentions if one.root == CALL]
            for mention in calls or [UNNAMED]:
                self._look(running, mention, value)

    def write(self, variables: FollowedVariables, name: str, *, in_place: bool) -> None:
        top = self._stack[-1]
        if isinstance(top, _Running):
            top.written.add(root_of(name))
            if top.holding:
                top.seen.clear()
                if not top.holding.isdisjoint(top.code.flows.names) and name.lower() not in top.code.text.lower():
                    self._derived_names.add(name.lower())
        # A step changes a member after it has said so, which leaves nothing to search yet.
        elif top.has_met_secret and root_of(name) not in self._suspect_roots:
            self._suspect_roots.update([root_of(name)] if in_place or self._is_suspect(variables.peek(name)) else ())
        if self.on_write:
            self.on_write(variables, name, in_place)

    def run(self, code: Code, host: Host, given: Mapping[str, Value], work: Callable[[], Value]) -> Value:
        stack, outer, depth = self._stack, self._stack[-1], len(self._stack)
        if isinstance(outer, _Running):
            self._settle(outer)
        elif code.is_of_connection and not any(one.use for one in code.flows.mentions):
            # It only puts variables in place, and writes none.
            with_secret = outer.has_met_secret
            value, outer.has_met_secret = work(), with_secret
            return value
        running = _Running(code, host.globals)  # type: ignore[arg-type]
        if self._step.has_met_secret and not code.is_of_connection:
            self._look_at_locals(running, host, given)
        stack.append(running)
        self._suspect_errors(running)
        try:
            value = work()
            if running.holding:
                self._pass_on(running, code.flows.result, value)
                if isinstance(outer, _Running):
                    self._arrive(outer, value)
            return value
        except StepError as error:
            self._pass_error_on(running, error.message)
            raise
        finally:
            self._pass_error_on(running, host.last_error if running.holding else "")
            self._suspect_errors(outer)
            del stack[depth + 1 :]
            self._settle(running)
            if self.on_code_end:
                self.on_code_end()
            del stack[depth:]
            if self.computed and self.needed:
                raise EndOfReplay

    def _pass_error_on(self, running: _Running, text: str) -> None:
        if text and not (running.derived | running.holding_derived).isdisjoint(running.code.flows.errors):
            self._pass_on(running, running.code.flows.errors, text)
            self._suspect_roots.update(("$error", "$jitterbit"))
            self._has_derived_error = True

    def _suspect_errors(self, running: _Step | _Running) -> None:
        """Once an error has been made of something derived, so may be any that a script reads."""
        if self._has_derived_error and isinstance(running, _Running):
            mentions = {one for one in running.code.flows.mentions if one.root == ERROR}
            running.holding |= mentions
            running.derived |= mentions
            self._step.has_met_secret = True

    def _look_at_locals(self, running: _Running, host: Host, given: Mapping[str, Value]) -> None:
        values = {name.lower(): value for name, value in given.items()}
        with suppress(StepError):
            if id(host.source) in self._suspect_values:
                values.setdefault("source", host.source)
        for mention in running.code.flows.mentions if values else ():
            if mention.root in values:
                self._look(running, mention, *descend(values[mention.root], mention.path))

    def _receive(self, outcome: Value) -> None:
        if self._secrets_in(outcome):
            self._step.has_met_secret = True
            if isinstance(top := self._stack[-1], _Running):
                self._arrive(top, outcome)

    def _arrive(self, running: _Running, value: Value) -> None:
        for mention in running.code.flows.mentions:
            if mention.root == CALL:
                self._look(running, mention, value)

    def _look(self, running: _Running, mention: Mention, value: Value, keys_left: Sequence[str] = ()) -> None:
        is_text = isinstance(value, str | bytes)
        if value is MISSING or (mention.use is Use.MEASURES and isinstance(value, list | dict)):
            return
        names, holds_derived = self._secrets_in(value), self._holds_derived(value)
        if not names and not holds_derived:
            return
        self._step.has_met_secret = True
        self.used |= names - {_TOKEN}
        running.holding.add(mention)
        takes_apart = mention.use is Use.PARSES and self._secrets.mask(value) == MASK
        if mention.use >= Use.MEASURES or takes_apart or (is_text and keys_left):
            self.computed |= names - {_TOKEN}
            running.derived.add(mention)
        elif holds_derived:
            (running.derived if id(value) in self._derived else running.holding_derived).add(mention)

    def _settle(self, running: _Running) -> None:
        """Note what has gone into the globals that the script has written so far."""
        if not running.holding or not running.written:
            return
        flows = running.code.flows
        named = {target.root for target, _ in flows.targets if target}
        targets = [(Mention(root), flows.mentions) for root in running.written - named]
        for target, sources in flows.targets:
            targets += [(one, sources) for one in ([target] if target else map(Mention, running.written))]
        for (root, path, _), sources in targets:
            if root in running.written and not running.holding.isdisjoint({*sources, UNNAMED}):
                self._suspect_roots.add(root)
                dotted = [name for name in running.variables.names() if root_of(name) == root] if not path else ()
                for parts in [name.split(".") for name in dotted] or [[root[1:], *path]]:
                    self._pass_on(running, sources, find(running.variables, parts)[0])

    def _pass_on(self, running: _Running, sources: frozenset[Mention], value: Value) -> None:
        # A list or a dictionary keeps its derived members as they are, so they are masked one by one.
        is_made_of_derived = not isinstance(value, list | dict) and not running.holding_derived.isdisjoint(sources)
        if is_made_of_derived or not running.derived.isdisjoint({*sources, UNNAMED}):
            # True or false tells no more than the path that the run took.
            for part in _parts(value):
                if part is not None and part is not MISSING and type(part) is not bool and part != "":
                    self._derived[id(part)] = part
                    if isinstance(part, str) and MIN_SECRET_LENGTH <= len(part) <= _LONGEST_SEARCHED:
                        self._tokens.learn(part)

    def close(self) -> None:
        """The loaded project refers to this, and may stay in a cache."""
        self._suspect_values, self._derived, self._secrets = {}, {}, Secrets({})
        self.on_write = self.on_code_end = None
        del self._stack[1:]


def _parts(value: Value) -> Iterator[Value]:
    """The value and all that is inside it."""
    waiting = [value]
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, dict):
            waiting += [*part, *part.values()]
        elif isinstance(part, list):
            waiting += part
