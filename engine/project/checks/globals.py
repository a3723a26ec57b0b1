"""Mistakes in the use of globals, which show only when the whole project is known. They are looked for before a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from engine.errors import Position, did_you_mean, nearest
from engine.project.checks.system_names import SYSTEM_NAMES, is_settable, nearest_system_name
from engine.project.loading.context import Loading
from engine.project.loading.facts import Mention, Use, is_among, starts_of
from engine.project.model.definition import Definition
from engine.script.resolver import ASSIGNING_CONDITION

# `studiolo chat` sets this global.
_CHAT_SESSION = "studiolo.chat.session"


def check_globals(definition: Definition) -> None:
    loading = definition.loading
    _never_set(loading)
    _only_updated(loading)
    _misspelt_settings(definition)
    _set_in_conditions(loading)
    _named_source(loading)
    for node, uses in definition.facts.uses_by_node.items():
        for name, declared in definition.inputs_of(node).items():
            if "object" in declared.schema.get("type", "object"):
                check_hidden(name, loading.where(name), uses, definition)


def _never_set(loading: Loading) -> None:
    known = {*loading.facts.times_written, *SYSTEM_NAMES, _CHAT_SESSION}
    unknown = [read for read in loading.facts.reads if not (is_among(read.name, known) or _is_source(read))]
    if not unknown:
        return
    for script in loading.facts.scripts:
        if script.is_javascript:
            from engine.project.checks.javascript_writes import bound_names

            known.update(name.lower() for name in bound_names(script.text))
    # A project that asks whether a global is set expects that it may not be.
    optional = {name.lower() for name in loading.facts.optional_reads}
    own = [name for name in dict.fromkeys(loading.facts.writes) if not is_among(name, SYSTEM_NAMES)]
    spellings = _Spellings(own)
    for name, locate, _ in unknown:
        if is_among(name, known):
            continue
        known.add(name.lower())
        meant = spellings.meant_by(name) or nearest_system_name(name, 0.85)
        if meant or not (is_among(name, optional) or _may_be_computed(name, loading)):
            loading.mistake(locate(), f'the global "{name}" is read but set nowhere' + _advice(name, meant, own))


def _only_updated(loading: Loading) -> None:
    """A counter may start from nothing, but `$amuont += 1` beside `amount` is a typo."""
    times = Counter(read.name.lower() for read in loading.facts.updates)
    unset = {name for name in times if loading.facts.times_written[name] == times[name]}
    if not unset:
        return
    others = {name for name in loading.facts.times_written if name not in unset}
    spellings = _Spellings(name for name in dict.fromkeys(loading.facts.writes) if name.lower() in others)
    for name, locate, _ in loading.facts.updates:
        if name.lower() in unset and not is_among(name, others) and (meant := spellings.meant_by(name)):
            loading.mistake(locate(), f'the global "{name}" is changed but has no start' + _advice(name, meant, []))


def _is_source(read: Mention) -> bool:
    return read.in_template and read.name.partition(".")[0] == "Source"


def _may_be_computed(name: str, loading: Loading) -> bool:
    return any(
        part.startswith(start.lower()) and part.endswith(end.lower())
        for start, end in loading.facts.computed_writes
        for part in starts_of(name.lower())
    )


def _advice(name: str, meant: str | None, own: list[str]) -> str:
    if name.lower().partition(".")[0] == "source":
        return "; for the latest step's data, write Source, with a capital and without $"
    meant = meant or nearest_system_name(name, 0.6) or nearest(name, own)
    declare = 'declare it under "variables", "globals" or "inputs"'
    if meant is None:
        return f"; {declare}"
    # The name may go on with members.
    return did_you_mean(starts_of(name)[: meant.count(".") + 1][-1], meant) + f" If not, {declare}"


class _Spellings:
    """Finds the known name that is one typo away. Two such names are equal once each loses at most one letter."""

    def __init__(self, known: Iterable[str]) -> None:
        self._by_form: dict[str, list[str]] = {}
        for name in known:
            for form in _shortened(_folded(name)):
                self._by_form.setdefault(form, []).append(name)

    def meant_by(self, name: str) -> str | None:
        for part in map(_folded, starts_of(name)):
            for other in (other for form in _shortened(part) for other in self._by_form.get(form, ())):
                if _is_one_typo(part, _folded(other)):
                    return other
        return None


def _folded(name: str) -> str:
    return name.lower().replace("_", "")[:200]


def _shortened(name: str) -> list[str]:
    return [name[:index] + name[index + 1 :] for index in range(len(name) + 1)]


def _is_one_typo(one: str, other: str) -> bool:
    """Names that differ in a digit, a plural or their first letter are often both meant."""
    short, long = sorted((one, other), key=len)
    if len(long) < 4 or len(long) - len(short) > 1 or long == f"{short}s":
        return False
    at = next((index for index, letter in enumerate(short) if letter != long[index]), len(short))
    short, long = short[at:], long[at:]
    if short[:1].isdigit() or long[:1].isdigit():
        return False
    if len(short) < len(long):
        return short == long[1:]
    return (at > 0 and short[1:] == long[1:]) or short == long[1::-1] + long[2:]


def _misspelt_settings(definition: Definition) -> None:
    for name, locate, _ in definition.facts.dotted_writes:
        is_own = name.lower() in definition.global_places or name[0] not in "jJ" or is_settable(name)
        if not is_own and (meant := nearest_system_name(name, 0.85)):
            message = f'setting "{name}" has no effect of its own' + did_you_mean(name, meant)
            definition.loading.mistake(locate(), message + ' If not, declare it under "globals"')


def _set_in_conditions(loading: Loading) -> None:
    """`If($ok = Call(), ...)` keeps a result, unless `$ok` has a value from elsewhere to compare it with."""
    scripts = Counter(read.name.lower() for read in loading.facts.set_in_conditions)
    for name, locate, _ in loading.facts.set_in_conditions:
        if loading.facts.times_written[name.lower()] > scripts[name.lower()]:
            loading.mistake(locate(), ASSIGNING_CONDITION)


def _named_source(loading: Loading) -> None:
    for position in loading.facts.globals_named_source:
        if any(_is_source(read) for read in loading.facts.reads):
            loading.mistake(position, "templates read Source as the latest step's data; choose another name")


def check_hidden(bound: str, at: Position, uses: Iterable[Use], definition: Definition) -> None:
    """Report each declared global `bound.member` that `uses` read: they would get the bound value's member instead."""
    start = f"{bound.lower()}."
    hidden = [name for name in (*definition.variables, *definition.globals) if name.lower().startswith(start)]
    read = _names_read(uses, definition.loading) if hidden else ()
    for name in hidden:
        if name.lower() in read:
            message = f'"{name}" is hidden while "{bound}" is bound to a dictionary, whose member is read; rename one'
            definition.loading.mistake(at, message)


def _names_read(uses: Iterable[Use], loading: Loading) -> set[str]:
    """The globals that these uses read, or the operations and scripts that they call."""
    names: set[str] = set()
    pending, seen = list(uses), set()
    while pending:
        use = pending.pop()
        if use.kind == "read":
            names.update(starts_of(use.target.lower()))
        elif use.kind == "call" and use.target not in seen:
            seen.add(use.target)
            pending += loading.facts.uses_by_node.get(use.target, ())
    return names
