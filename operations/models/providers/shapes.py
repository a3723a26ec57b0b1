"""Reading JSON that a server wrote: a wrong type is a ProviderError, and null counts as absent."""

from typing import Any

from engine import from_json, to_json
from operations.models.providers.errors import ProviderError, excerpt
from operations.models.providers.messages import Json


def unreadable(problem: str, found: Any) -> ProviderError:
    return ProviderError("bad_response", f"{problem}: {excerpt(found, 300) or '(nothing)'}")


def parse(text: str) -> Any:
    try:
        value = from_json(text)
    except ValueError:
        raise unreadable("it is not JSON", text) from None
    return well_formed(value) if "\\ud" in text or "\\uD" in text else value


def json_or_none(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return None


def parsed_body(text: str) -> Json | str:
    """The object in a response, or else its text, which `Conversation.reading` then refuses with the reason."""
    try:
        value = parse(text)
    except ProviderError:
        return text
    return value if isinstance(value, dict) else text


def well_formed(value: Any) -> Any:
    """The value with split surrogate pairs joined and lone halves replaced, since UTF-8 cannot hold them."""
    text = to_json(value)
    mended = encodable(text)
    return value if mended is text else from_json(mended)


def encodable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def text_at(holder: Json, key: str) -> str:
    value = holder.get(key)
    if value is None or isinstance(value, str):
        return value or ""
    raise unreadable(f'"{key}" is not text', value)


def object_at(holder: Json, key: str) -> Json:
    value = holder.get(key)
    if value is None or isinstance(value, dict):
        return value or {}
    raise unreadable(f'"{key}" is not an object', value)


def objects_at(holder: Json, key: str) -> list[Json]:
    value = holder.get(key)
    if value is None or (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        return value or []
    raise unreadable(f'"{key}" is not a list of objects', value)


def index_at(holder: Json) -> int | None:
    value = holder.get("index")
    if value is None or isinstance(value, int):
        return value
    raise unreadable('"index" is not a whole number', value)


def count_tokens(usage: Any, *keys: str) -> int:
    """The sum of some counts. An odd count is no reason to lose a good reply, so it counts as none."""
    counts = [usage.get(key) for key in keys] if isinstance(usage, dict) else []
    return sum(int(count) for count in counts if isinstance(count, int | float) and 0 < count < 2**53)


def without(holder: Json, *keys: str) -> Json:
    return {key: value for key, value in holder.items() if key not in keys}


def merged(base: Json, extra: Json) -> Json:
    """`extra` laid over `base`, object by object. An object of another `type` replaces, and null removes."""
    result = dict(base)
    for key, value in extra.items():
        old = result.get(key)
        if value is None and old is not None:
            del result[key]
        elif isinstance(old, dict) and isinstance(value, dict) and value.get("type") in (None, old.get("type")):
            result[key] = merged(old, value)
        else:
            result[key] = value
    return result
