"""The `api` of an operation: the request that starts it, and who may send that."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.loading.settings import FieldType, Settings
from engine.project.templates.template import Template

REQUEST = "jitterbit.api.request"
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_PARAMETER = r"\{([^\s{}]+)\}"
_FIXED_SEGMENT = r"(?!\.\.?$|:)[\w.~:@!$&'()+,;=-]+"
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
        if sum(scheme is not None for scheme in (self.bearer, self.hmac, self.slack)) != 1:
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
        segments = [(part, re.fullmatch(_PARAMETER, part)) for part in self.text.split("/") if part]
        self.parameters = [named[1] for _, named in segments if named]
        # Two routes of one shape match the same requests.
        self.shape = tuple(None if named else part for part, named in segments)

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        if not isinstance(raw, str) or not raw.startswith("/"):
            raise ValueError(f'should start with "/", as in "/orders" or "/orders/{{id}}", not {show(raw)}')
        route = cls(raw, loading)
        if "?" in raw:
            raise ValueError('cannot have a query; declare its fields under "inputs"')
        for part in route.shape:
            if part is not None and not re.fullmatch(_FIXED_SEGMENT, part):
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


def _origin(text: str) -> str:
    if text != "*" and not re.fullmatch(r"[a-zA-Z][\w+.-]*://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?/?", text, re.ASCII):
        raise ValueError(
            f'should be an origin without a path, such as "https://shop.example", or "*", not {show(text)}'
        )
    # A browser sends it in this form.
    text = text.lower().removesuffix("/")
    return text.removesuffix(":443" if text.startswith("https:") else ":80")


class Offer(Settings):
    """What an API trigger and a chat have in common."""

    enabled: Template[bool] = Field(Template(True), description="With `false` it is not offered, and needs no key.")
    cors: list[Annotated[str, AfterValidator(_origin)]] = Field([], description="The origins whose pages may call it.")
    auth: Auth | None = Field(description="Who may call: `{bearer}`, `{hmac}`, `{slack}`, or `none` for anyone.")

    @field_validator("auth", mode="before", json_schema_input_type=Auth | Literal["none"])
    @classmethod
    def _none_is_explicit(cls, raw: Any) -> Any:
        if raw != "none" and not isinstance(raw, dict):
            # The value is not shown, because it may be the key.
            raise ValueError("should be {bearer: KEY}, {hmac: KEY}, {slack: KEY}, or none for anyone")
        return None if raw == "none" else raw


class Api(Offer):
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = Field("POST", description="The HTTP method.")
    path: Route = Field(description="The path under `/api`. A segment such as `{id}` gives that input.")

    @model_validator(mode="before")
    @classmethod
    def _names_its_auth(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and "path" in raw and raw.keys() <= {"method", "path", "cors"}:
            raise ValueError('needs the key "auth": {bearer: KEY}, {hmac: KEY}, {slack: KEY}, or none for anyone')
        return raw

    @field_validator("method", mode="before")
    @classmethod
    def _in_any_case(cls, raw: Any) -> Any:
        return raw.upper() if isinstance(raw, str) else raw


class Chat(Offer):
    auth: Auth | None = Field(
        description="Who may call: `{bearer}`, which is a client's API key, or `none` for anyone."
    )
    name: str | None = Field(
        None, min_length=1, description="The model that clients ask for. By default the operation's name in snake_case."
    )
    into: str | None = Field(None, description="The input or global that gets each message. By default the text input.")

    @model_validator(mode="before")
    @classmethod
    def _has_a_bearer(cls, raw: Any) -> Any:
        auth = raw.get("auth") if isinstance(raw, dict) else None
        if auth != "none" and not (isinstance(auth, dict) and "bearer" in auth):
            raise ValueError('needs the key "auth", with {bearer: KEY}, or with none for anyone')
        return raw
