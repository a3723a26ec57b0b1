"""The models of a project file and of its operations, scripts and connections."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, cast

from pydantic import Field, ValidationInfo, field_validator, model_validator

from engine.data.values import Value, to_json
from engine.errors import suggest
from engine.limits import Limits
from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.loading.hints import OPERATION_KEYS
from engine.project.loading.kinds import CONNECTIONS, ConnectionType, installed, load_kind
from engine.project.loading.settings import HOLDS, Duration, FieldType, Settings, known_keys
from engine.project.model.api import Api, Chat
from engine.project.model.code import Language, Script, compile_file, compile_text
from engine.project.model.inputs import Input, InputFault, bind_inputs, object_schema
from engine.project.model.names import GlobalName, InputName, OperationReference
from engine.project.model.schedule import Schedule
from engine.project.model.steps import Retry, Steps
from engine.project.model.variables import Environment, Variable
from engine.project.source.yaml_nodes import part_of
from engine.project.templates.template import Template, templates_in

FORMAT = 1


class Approval(Settings):
    notify: Annotated[str, OperationReference("notify")] | None = Field(
        None, description="An operation that tells a person. It runs once, with `$approval`: `run`, `id`, `question`."
    )
    expires: Duration | None = Field(
        None, description="How long the question stays open: seconds, or text such as `30m`, `12h` or `3d`."
    )

    @field_validator("notify")
    @classmethod
    def _sets_approval(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name and isinstance(info.context, Loading):
            info.context.facts.writes.append("approval")
        return name


class OperationApproval(Approval):
    editable: list[InputName] = Field([], description="The inputs that the approver may change.")


class Concurrency(Settings):
    shorthand = "limit"

    key: Template[str] | None = Field(None, description="Calls with the same key share a queue. By default all do.")
    limit: int = Field(1, ge=1, le=10_000, strict=True, description="How many of them run at once.")


class Operation(Settings):
    hints = OPERATION_KEYS

    description: str | None = Field(None, description="What it does. A model reads this when it is a tool.")
    inputs: dict[GlobalName, Input] = Field({}, description="Typed inputs, each a JSON Schema.")
    steps: Steps = Field(description="The steps, run in order.")
    result: Template[Any] | None = Field(None, description="The result. By default it is the last step's value.")
    on_success: Annotated[str, OperationReference("on_success")] | None = Field(
        None, description="The operation that runs next."
    )
    on_failure: Annotated[str, OperationReference("on_failure")] | None = Field(
        None, description="The operation that runs after a failure."
    )
    timeout: Duration | None = Field(None, description="Seconds for its steps, with all that they call.")
    approval: OperationApproval | None = Field(
        None, description="`true`, or `{notify, expires, editable}`: a person approves each call, seeing its inputs."
    )
    concurrency: Concurrency | None = Field(
        None, description="`{key, limit}`: further calls wait in order of arrival, across runs and machines."
    )
    entry: bool = Field(False, description="People start it by name, so `check` does not call it unreached.")
    api: Api | None = Field(None, description="`studiolo serve` starts it for this request.")
    chat: Chat | None = Field(None, description="`studiolo serve` offers it as a model to any OpenAI client.")
    schedule: Schedule | None = Field(None, description="`studiolo serve` starts it at these times.")
    mcp: bool = Field(False, description="`studiolo mcp` offers it as a tool.")

    @field_validator("inputs", mode="before")
    @classmethod
    def _are_named(cls, raw: Any) -> Any:
        if isinstance(raw, list):
            raise ValueError('should be a mapping from name to schema, as in "city: {type: string}", not a list')
        return raw

    @field_validator("approval", mode="before", json_schema_input_type=OperationApproval | bool)
    @classmethod
    def _true_is_enough(cls, raw: Any) -> Any:
        if not isinstance(raw, bool | dict | None):
            raise ValueError(f"should be true, false or {{notify, expires, editable}}, not {show(raw)}")
        return {} if raw is True else None if raw is False else raw

    @model_validator(mode="after")
    def _edits_own_inputs(self, info: ValidationInfo) -> Self:
        loading, declared = cast("Loading", info.context), {name.lower(): one for name, one in self.inputs.items()}
        for name in self.approval.editable if self.approval else ():
            if name.lower() not in declared:
                hint = suggest(name, self.inputs) or '; declare it under "inputs"'
                loading.error(loading.where(name), f'"{name}" is no input of this operation' + hint)
            elif declared[name.lower()].takes_files:
                loading.error(loading.where(name), f'"{name}" takes a file, which an approver cannot give')
        return self

    def input_schema(self, without: Collection[str] = ()) -> dict[str, Any]:
        """The JSON Schema of its inputs as one object."""
        return object_schema(self.inputs, without)

    def text_input(self, given: Collection[str] = ()) -> str | None:
        """The one that a chat's message goes to, if the inputs `given` have their values already."""
        taken = {key.lower() for key in given}
        inputs = {key: declared for key, declared in self.inputs.items() if key.lower() not in taken}
        required = [key for key, declared in inputs.items() if declared.required]
        return next(
            (str(key) for key in required or inputs if "string" in inputs[key].schema.get("type", "string")), None
        )

    def check_inputs(self, given: Mapping[str, Value]) -> tuple[dict[str, Value], list[InputFault]]:
        """A value for each input, and the faults of those missing or wrong. Other names are left out."""
        return bind_inputs(self.inputs, given)


class NamedScript(Script):
    """`{file}`, `{source, language}`, or the Jitterbit Script itself."""

    json_schema: ClassVar[dict[str, Any]] = {
        "type": ["object", "string"],
        HOLDS: "script",
        "additionalProperties": False,
        "properties": {
            "file": {"type": "string", "description": "A file with the script. `.js` is JavaScript."},
            "source": {"type": "string", "description": "The script itself.", HOLDS: "script"},
            "language": {"enum": ["jitterbit", "javascript"]},
        },
    }

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        entries = known_keys(raw, ("file", "source", "language"), loading) if isinstance(raw, dict) else {"source": raw}
        language: Language = entries.get("language", "jitterbit")
        if language not in ("jitterbit", "javascript"):
            raise ValueError(f'has the language {show(language)}; use "jitterbit" or "javascript"')
        if ("file" in entries) == ("source" in entries):
            raise ValueError('takes one of "file" and "source"')
        if "file" in entries:
            return cls(compile_file(entries["file"], loading, language, value_used=False))
        return cls(compile_text(entries["source"], loading, language, value_used=False))


class Connection(FieldType):
    """A `type`, and the settings of that type."""

    json_schema: ClassVar[dict[str, Any]] = {"type": "object", "x-connection": True}

    def __init__(self, type_name: str, connection_type: ConnectionType[Any], settings: Any, written: str) -> None:
        self.type_name = type_name
        self.type = connection_type
        self.settings = settings
        self.written = written
        self.templates = list(templates_in(settings))

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        types = installed(CONNECTIONS)
        if not isinstance(raw, dict) or not isinstance(name := raw.get("type"), str):
            raise ValueError(f'needs the key "type", with one of: {", ".join(sorted(types))}')
        if name not in types:
            raise ValueError(f'has the unknown type "{name}"' + suggest(name, types))
        connection_type = load_kind(CONNECTIONS, name)
        entries = part_of(raw, raw, without=["type"])
        position = loading.place(raw, "type")
        settings = loading.validate(connection_type.settings, entries, position, f'a connection of type "{name}"')
        if isinstance(retry := getattr(settings, "retry", None), Retry) and loading.facts.owner:
            loading.facts.retries[loading.facts.owner.name] = retry
        return cls(str(name), connection_type, settings, to_json(raw))


class Include(Settings):
    shorthand = "path"
    path: str = Field(min_length=1, description="The other project's folder or file.")
    variables: dict[InputName, Template[Any]] = Field(
        {}, description="Values for its variables, as templates over this project's."
    )


class ProjectFile(Settings):
    """The whole file, for editors and the reference. The loader reads each entry apart, to report on all of them."""

    format: Literal[1] = Field(1, description="The version of this file format.")
    name: str | None = Field(None, description="The project's name. By default it is the folder's.")
    description: str | None = Field(None, description="What the project is for.")
    variables: dict[str, Variable] = Field({}, description="Configuration. A run starts with these values.")
    environments: dict[str, Environment] = Field({}, description="Other values for the variables, chosen by `--env`.")
    include: dict[str, Include] = Field({}, description="Other projects, whose operations are `name.Operation` here.")
    globals: dict[str, Any] = Field({}, description="The starting values of a run's state.")
    connections: dict[str, Connection] = Field({}, description="Services and their credentials.")
    scripts: dict[str, NamedScript] = Field({}, description="Named scripts, for `RunScript` and `script: {name}`.")
    operations: dict[str, Operation] = Field({}, description="The operations. `run` starts the first by default.")
    folders: list[Template[str]] = Field([], description="Folders outside the project that its steps may use.")
    limits: Limits = Field(Limits(), description="What stops a runaway.")
