"""What starts an operation from outside: an API request, a schedule or an MCP client."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, WrapValidator, field_validator, model_validator

from engine.errors import Problem, suggest
from engine.mistakes import Mistake
from engine.project.loading.context import Loading, Node, show
from engine.project.loading.settings import FieldType, Settings
from engine.project.model.cron import read_cron
from engine.project.model.names import tool_name
from engine.project.source.yaml_nodes import position_of
from engine.project.templates.template import Template

if TYPE_CHECKING:
    from engine.project.model.definition import Definition
    from engine.project.model.models import Operation

REQUEST = "jitterbit.api.request"
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_PARAMETER = re.compile(r"\{([^\s{}]+)\}")
_FIXED_SEGMENT = re.compile(r"(?!\.\.?$|:)[\w.~:@!$&'()+,;=-]+")
_SCHEMES = ("bearer", "hmac", "slack")
_CREDENTIAL = "auth(?!or$)|cookie|credential|hmac|jwt|passw|secret|signature|token|(?<!idempotency_)key"


def is_credential_header(name: str) -> bool:
    """Whether a run is kept from seeing this header of its request. `name` is in lower case, with "_" for "-"."""
    return re.search(_CREDENTIAL, name) is not None


def _header_name(name: str) -> str:
    if not HEADER_NAME.fullmatch(name):
        raise ValueError(f'should be the name of a header, such as "X-Signature", not {show(name)}')
    return name


class Hmac(Settings):
    shorthand = "secret"

    secret: Template[str] = Field(description="The key that the sender signs each body with.")
    header: Annotated[str, AfterValidator(_header_name)] = Field(
        "X-Hub-Signature-256", description="The header that holds the signature."
    )
    prefix: str | None = Field(
        None, description="Text before the signature. By default `sha256=` in GitHub's header, else none."
    )
    algorithm: Literal["sha1", "sha256", "sha512"] = Field("sha256", description="The hash function.")
    encoding: Literal["hex", "base64"] = Field("hex", description="How the signature is written.")

    @property
    def signature_prefix(self) -> str:
        if self.prefix is not None:
            return self.prefix
        return f"{self.algorithm}=" if self.header.lower().startswith("x-hub-signature") else ""


class Auth(Settings):
    bearer: Template[str] | None = Field(None, description="The token that callers send as `Authorization: Bearer`.")
    hmac: Hmac | None = Field(None, description="Callers sign the body. A lone key means GitHub's form.")
    slack: Template[str] | None = Field(None, description="The signing secret of a Slack app.")

    @model_validator(mode="after")
    def _has_one_scheme(self) -> Self:
        if sum(getattr(self, scheme) is not None for scheme in _SCHEMES) != 1:
            raise ValueError('takes exactly one of "bearer", "hmac" and "slack", with its key; or write "auth: none"')
        return self

    @property
    def key(self) -> Template[str]:
        return next(key for key in (self.bearer, self.slack, self.hmac.secret if self.hmac else None) if key)


class Route(FieldType):
    """A path whose segments are each fixed text or one `{input}`."""

    json_schema: ClassVar[dict[str, Any]] = {"type": "string", "pattern": "^/"}

    def __init__(self, text: str, loading: Loading) -> None:
        self.text = str(text)
        self.position = loading.where(text)
        self._segments = [(part, _PARAMETER.fullmatch(part)) for part in self.text.split("/") if part]
        self.parameters = [named[1] for _, named in self._segments if named]
        # Two routes of one shape match the same requests.
        self.shape = tuple(None if named else part for part, named in self._segments)

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        if not isinstance(raw, str) or not raw.startswith("/"):
            raise ValueError(f'should start with "/", as in "/orders" or "/orders/{{id}}", not {show(raw)}')
        route = cls(raw, loading)
        if "?" in raw:
            raise ValueError('cannot have a query; declare its fields under "inputs"')
        for part in route.shape:
            if part is not None and not _FIXED_SEGMENT.fullmatch(part):
                raise ValueError(f"has the segment {show(part)}; a segment is plain text, or one input such as {{id}}")
        if len({name.lower() for name in route.parameters}) < len(route.parameters):
            raise ValueError("names an input twice")
        return route

    def match(self, segments: list[str]) -> dict[str, str] | None:
        """The parameters in a request's decoded segments, or None if it is for another route."""
        pairs = list(zip(self.shape, segments, strict=False))
        if len(segments) != len(self.shape) or any(fixed not in (None, given) for fixed, given in pairs):
            return None
        return dict(zip(self.parameters, [given for fixed, given in pairs if fixed is None], strict=True))


class Api(Settings):
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = Field("POST", description="The HTTP method.")
    path: Route = Field(description="The path under `/api`. A segment such as `{id}` gives that input.")
    auth: Auth | None = Field(description="Who may call: `{bearer}`, `{hmac}`, `{slack}`, or `none` for anyone.")
    enabled: Template[bool] = Field(Template(True), description="With `false` it is not offered, and needs no key.")

    @model_validator(mode="before")
    @classmethod
    def _names_its_auth(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and "path" in raw and raw.keys() <= {"method", "path"}:
            raise ValueError('needs the key "auth": {bearer: KEY}, {hmac: KEY}, {slack: KEY}, or none for anyone')
        return raw

    @field_validator("method", mode="before")
    @classmethod
    def _in_any_case(cls, raw: Any) -> Any:
        return raw.upper() if isinstance(raw, str) else raw

    @field_validator("auth", mode="before", json_schema_input_type=Auth | Literal["none"])
    @classmethod
    def _open_only_on_request(cls, raw: Any) -> Any:
        if raw != "none" and not isinstance(raw, dict):
            # The value is not shown, because it may be the key.
            raise ValueError("should be {bearer: KEY}, {hmac: KEY}, {slack: KEY}, or none for anyone")
        return None if raw == "none" else raw


def _zone(name: str) -> str:
    from zoneinfo import ZoneInfo, available_timezones

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = available_timezones()
        city = next((zone for zone in sorted(zones) if zone.lower().endswith("/" + name.lower().replace(" ", "_"))), "")
        hint = suggest(city or name, zones) or '; use a name such as "Europe/Berlin" or "UTC"'
        raise ValueError(f"names the unknown zone {show(name)}{hint}") from None
    return str(name)


class Schedule(Settings):
    shorthand = "cron"

    cron: Annotated[str, WrapValidator(read_cron)] = Field(
        description="Minute, hour, day of month, month and day of week, such as `0 2 * * *`."
    )
    timezone: Annotated[str, AfterValidator(_zone)] = Field(
        "UTC", description="The zone of those times, such as `Europe/Berlin`."
    )
    catch_up: bool = Field(True, description="Whether the latest slot runs late, if it came while nothing was up.")

    def slots(self, after: datetime) -> Iterator[datetime]:
        """The times that are due after this one, in the schedule's zone."""
        from zoneinfo import ZoneInfo

        from cronsim import CronSim

        # Started inside an hour that the clocks repeat, cronsim gives times of that hour's first pass.
        due = CronSim(self.cron, (after.astimezone(UTC) - timedelta(hours=3)).astimezone(ZoneInfo(self.timezone)))
        latest = after.timestamp()
        for slot in due:
            if slot.timestamp() > latest:
                latest = slot.timestamp()
                yield slot


def check_triggers(definition: Definition) -> None:
    """What shows only with the operation's inputs, or with the other operations."""
    loading = definition.loading
    loading.problems += _tool_problems(definition)
    loading.problems += _hidden_header_problems(loading)
    taken: dict[object, tuple[str, Route]] = {}
    for name, operation in definition.operations.items():
        if api := operation.api:
            loading.problems += _api_problems(api, operation)
            first, route = taken.setdefault((api.method, api.path.shape), (name, api.path))
            if first != name:
                clash = f'{api.method} {route.text} already starts "{first}" ({route.position})'
                loading.error(api.path.position, f"{clash}; change the path or the method")
        for input_name, declared in operation.inputs.items() if operation.schedule else ():
            if declared.required and input_name.lower() not in definition.global_places:
                position = position_of(input_name, definition.nodes[Node("operation", name)])
                loading.error(position, f'a schedule cannot give the input "{input_name}"; give it a "default"')


def _hidden_header_problems(loading: Loading) -> Iterator[Problem]:
    """A header such as X-Partition-Key is masked for its name alone, and its reader would take the mask for data."""
    for read in loading.reads:
        header = read.name.lower().partition(f"{REQUEST}.headers.")[2].partition(".")[0]
        if header != "authorization" and is_credential_header(header):
            advice = (
                'check a key with the trigger\'s "auth", and have other values sent as inputs or under another name'
            )
            message = f'the header "{header}" is named like a credential, so a run sees only *** for it; {advice}'
            yield Mistake.at(read.locate(), message)


def _tool_problems(definition: Definition) -> Iterator[Problem]:
    taken: dict[str, str] = {}
    for name, operation in definition.operations.items():
        if not operation.mcp:
            continue
        at, tool = definition.nodes[Node("operation", name)], tool_name(name)
        if (first := taken.setdefault(tool, name)) != name:
            yield Problem("error", at, f'"{first}" and "{name}" would both be the tool "{tool}"; rename one of them')
        if not operation.description:
            yield Problem("warning", at, f'"{name}" is offered over MCP; give it a "description" for models to read')


def _api_problems(api: Api, operation: Operation) -> Iterator[Problem]:
    at, inputs = api.path.position, {name.lower() for name in operation.inputs}
    for name in api.path.parameters:
        if name.lower() not in inputs:
            hint = suggest(name, operation.inputs) or '; declare it under "inputs"'
            yield Problem("error", at, f'the path names "{name}", which is no input of this operation{hint}')
    if api.path.shape[:1] == ("api",):
        yield Problem("warning", at, f'this is served as /api{api.path.text}, because "/api" is added to every path')
    if api.auth is None:
        return
    if api.method == "GET" and api.auth.bearer is None:
        yield Problem("error", at, "a signature covers the body, and a GET has none; use POST, or a bearer token")
    if (key := api.auth.key).is_constant:
        advice = 'declare a variable such as "key: {env: API_KEY, secret: true}", and write "{{ key }}" here'
        if str(key.written).strip():
            yield Problem("warning", key.position or at, f"this key is written in the project; {advice}")
        else:
            yield Problem("error", key.position or at, f"this key is empty; {advice}")
