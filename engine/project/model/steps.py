"""A step: one kind key with that kind's settings, and the options that every step has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, field_validator

from engine.errors import Position, nearest, suggest
from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.loading.facts import STEP, Node, Use
from engine.project.loading.hints import STEP_KEYS, STEP_KINDS
from engine.project.loading.kinds import STEPS, Kind, installed, load_kind
from engine.project.loading.settings import Duration, FieldType, Settings, known_keys
from engine.project.model.code import Condition
from engine.project.model.names import GlobalName
from engine.project.source.yaml_nodes import YamlDict, part_of, place_of


class Step(NamedTuple):
    kind: Kind[Any]
    settings: Any
    options: StepOptions
    position: Position
    # The name and the details of its row in the log.
    name: str
    detail: dict[str, Any]
    owner: Node | None = None
    # What it does with globals, in order.
    uses: Sequence[Use] = ()
    # Its `retry`, if its kind applies that to each of its parts. `options` then has none.
    retry_of_parts: Retry | None = None


class Steps(FieldType):
    """Nested steps. `uses` is what they do with globals, in order."""

    json_schema: ClassVar[dict[str, Any]] = {"type": "array", "x-steps": True}

    def __init__(self, steps: list[Step], uses: list[Use]) -> None:
        self.steps = steps
        self.uses = uses

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        if not isinstance(raw, list):
            raise ValueError(f'should be a list of steps, each starting with "- ", not {show(raw)}')
        first = len(loading.facts.uses)
        steps = []
        for index, item in enumerate(raw):
            is_conditional = isinstance(item, dict) and "if" in item
            loading.facts.uses += [STEP, Use("if")] * is_conditional
            steps.append(_read_step(item, loading.place(raw, index), loading))
            loading.facts.uses += [STEP, Use("end if")] * is_conditional
        return cls([step for step in steps if step], loading.facts.uses[first:])

    @classmethod
    def _read_as(cls, edge: str, raw: Any, loading: Loading) -> Self:
        """The graph shows their calls as edges of this kind."""
        references, first = loading.facts.references, len(loading.facts.references)
        read = Steps.read(raw, loading)
        references[first:] = [one._replace(edge=edge) if one.edge == "call" else one for one in references[first:]]
        return cls(read.steps, read.uses)


class ErrorHandler(Steps):
    """`continue` is a handler with no steps."""

    json_schema: ClassVar[dict[str, Any]] = {"anyOf": [{"const": "continue"}, Steps.json_schema]}

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        if raw != "continue" and not isinstance(raw, list):
            raise ValueError(f'should be "continue" or a list of steps, not {show(raw)}')
        loading.facts.note_writes(["error"])
        return cls._read_as("on_error", [] if raw == "continue" else raw, loading)


class Undo(Steps):
    """Its uses are taken out of the facts, for `_read_step` to put them after those of the step."""

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        first_use, first_step = len(loading.facts.uses), len(loading.collection(Step))
        undo = cls._read_as("undo", raw, loading)
        del loading.facts.uses[first_use:]
        for inner in loading.collection(Step)[first_step:]:
            if inner.options.undo:
                loading.error(inner.position, 'an undo is never undone; remove the "undo" of this step')
        return undo


class Retry(Settings):
    shorthand = "attempts"

    attempts: int = Field(3, ge=1, le=1000, description="Attempts in all, the first included.")
    delay: float = Field(1, ge=0, description="Seconds before the second attempt. It doubles each time, with jitter.")
    statuses: list[Annotated[int, Field(ge=300, le=599)]] | None = Field(
        None,
        description="The HTTP statuses to try again, in place of 408, 429 and 5xx. Naming 504 or 524 repeats a write"
        " that may have happened.",
    )

    @field_validator("attempts", mode="before")
    @classmethod
    def _is_a_count(cls, raw: Any) -> Any:
        # As a number, true would be one attempt, and so no retry.
        if raw is True:
            raise ValueError('should be a number, not true; write "retry: 3"')
        return 1 if raw is False else raw


class StepOptions(Settings):
    name: str | None = Field(None, description="What the log calls this step.", coerce_numbers_to_str=True)
    if_: Condition | None = Field(None, alias="if", description="The step is skipped unless this holds.")
    save: GlobalName | None = Field(None, description="A global that receives the step's value.")
    retry: Retry | None = Field(None, description="Run the step again after a failure that may pass.")
    timeout: Duration | None = Field(None, description="Seconds for each attempt.")
    idempotent: bool = Field(False, description="Repeating this step's write is harmless.")
    on_error: ErrorHandler | None = Field(
        None, description="`continue`, or steps that handle a failure. `$error` holds `message`, `status` and `kind`."
    )
    undo: Undo | None = Field(
        None, description="Steps that take this one back, if it has succeeded and the run then fails or is cancelled."
    )


_OPTION_KEYS = [field.alias or name for name, field in StepOptions.model_fields.items()]
_NO_OPTIONS = StepOptions.model_construct()


def stand_in_step(name: str, position: Position) -> Step:
    """A step for work that an operation does outside its steps, so that it is journaled and logged alike."""
    return Step(Kind(Settings, lambda settings, step: None), None, _NO_OPTIONS, position, name, {})


def _read_step(raw: Any, position: Position, loading: Loading) -> Step | None:
    kinds = installed(STEPS)
    if not isinstance(raw, dict):
        loading.error(position, f'a step should be a kind with its settings, such as "log: Hello", not {show(raw)}')
        return None
    has_kind = any(key in kinds for key in raw)
    advice = "; if it is a setting of the step's kind, indent it further" if has_kind else ""
    keys = [key for key in kinds if key in raw or not has_kind] + _OPTION_KEYS
    problems, first_use = len(loading.problems), len(loading.facts.uses)
    loading.facts.uses.append(STEP)
    raw = _with_settings_moved_in(raw, [key for key in raw if key in kinds], loading)
    entries = known_keys(raw, keys, loading, advice, STEP_KEYS) if has_kind else _keys_without_kind(raw, keys, loading)
    names = [key for key in entries if key in kinds]
    options = loading.validate(StepOptions, part_of(raw, entries, without=names), position, "the step")
    if len(names) > 1:
        message = f'a step has one kind, but this has "{names[0]}" and "{names[1]}"; start the second with "- "'
        loading.error(loading.where(names[1]), message)
    elif not names and len(loading.problems) == problems:
        advice = 'if these keys belong to the step before or after, only its first key has a "- "; else add one of'
        loading.error(position, f"this step has no kind; {advice}: {', '.join(sorted(kinds))}")
    if len(names) != 1:
        return None
    name = str(names[0])
    try:
        kind: Kind[Any] = load_kind(STEPS, name)
    except ValueError as error:
        loading.error(position, f'the step kind "{name}" {error}')
        return None
    loading.facts.note_writes(kind.sets)
    outer, loading.value_is_saved = loading.value_is_saved, "save" in raw
    written = _without_options(entries[name], name, kind, loading)
    settings = loading.validate(kind.settings, written, place_of(raw, [name], position), f'"{name}"')
    loading.value_is_saved = outer
    if options is None or settings is None:
        return None
    if options.save:
        loading.facts.uses.append(Use("set", options.save))
    if options.undo:
        loading.facts.uses += [STEP, Use("if"), *options.undo.uses, STEP, Use("end if")]
    detail = {"kind": name, "file": position.file, "line": position.line}
    owner, uses = loading.facts.owner, loading.facts.uses[first_use:]
    retry = options.retry or loading.facts.retries.get(str(getattr(settings, "connection", "")))
    of_parts = retry if retry and kind.retries_parts and kind.retries_parts(settings) else None
    options = options.model_copy(update={"retry": None if of_parts else retry}) if retry else options
    step = Step(kind, settings, options, position, options.name or name, detail, owner, uses, of_parts)
    loading.collection(Step).append(step)
    return step


def _with_settings_moved_in(raw: Any, names: list[str], loading: Loading) -> Any:
    """Report the kind's settings once where they stand level with it, and read them as if they were indented."""
    strays = [key for key in raw if key not in _OPTION_KEYS and key not in names[:1]]
    if not (names and strays) or not isinstance(settings := raw[names[0]] or {}, dict):
        return raw
    try:
        fields = getattr(load_kind(STEPS, str(names[0])).settings, "model_fields", {})
    except ValueError:
        return raw
    own = {field.alias or name for name, field in fields.items()} - settings.keys()
    # Beside settings of its own, a second kind is more likely a step that lacks its dash.
    if not (moved := [key for key in strays if key in own and (not settings or key not in names)]):
        return raw
    others = ", and the settings after it," if len(moved) > 1 else ""
    message = f'"{moved[0]}" is a setting of "{names[0]}"; indent it{others} further than "{names[0]}"'
    loading.error(loading.where(moved[0]), message)
    inner = part_of(raw, settings | {key: raw[key] for key in moved}, without=())
    if isinstance(inner, YamlDict):
        inner.places |= getattr(settings, "places", {})
    return part_of(raw, raw | {names[0]: inner}, without=moved)


def _without_options(raw: Any, name: str, kind: Kind[Any], loading: Loading) -> Any:
    """Report the step's own options where they are indented as if they were the kind's."""
    fields = getattr(kind.settings, "model_fields", None)
    if fields is None or not isinstance(raw, dict):
        return raw
    own = {*fields, *getattr(kind.settings, "hints", ())}
    misplaced = [key for key in raw if key in _OPTION_KEYS and own.isdisjoint((key, f"{key}_"))]
    for key in misplaced:
        message = f'"{key}" is an option of the step, not a setting of "{name}"; move it out, level with "{name}"'
        loading.error(loading.where(key), message)
    return part_of(raw, raw, without=misplaced) if misplaced else raw


def _keys_without_kind(raw: dict[str, Any], keys: list[str], loading: Loading) -> Any:
    """As `known_keys`, for a step that names no installed kind. A key that is no typo counts as an unknown kind."""
    for key in raw:
        if key not in keys and key not in STEP_KEYS and (key in STEP_KINDS or not nearest(key, keys)):
            hint = "; install the package that provides it" if "." in key else suggest(key, installed(STEPS))
            hint = f"; {STEP_KINDS[key]}" if key in STEP_KINDS else hint
            loading.error(loading.where(key), f'unknown step kind "{key}"' + hint)
            return {key: value for key, value in raw.items() if key in keys}
    return known_keys(raw, keys, loading, hints=STEP_KEYS)
