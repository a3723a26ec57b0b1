"""A hash by which a run recognises a value that it has seen before."""

from hashlib import sha256

from engine.data.stored import Records
from engine.data.values import Value, to_json


def digest_of(value: Value) -> bytes:
    """The same for two values that differ at most in the order of their keys."""
    return sha256(to_json(_with_sorted_keys(value)).encode(errors="surrogatepass")).digest()


def _with_sorted_keys(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _with_sorted_keys(value[key]) for key in sorted(value, key=str)}
    if type(value) is Records:
        return {"$records": value.blob}
    return [_with_sorted_keys(item) for item in value] if isinstance(value, list | tuple) else value
