"""`$jitterbit.api.request.*`, the globals in which a run sees its request, with the credentials masked."""

import re
from collections.abc import Iterable

from engine.data.values import Value
from engine.project.model.api import REQUEST, is_credential_header
from engine.store.secrets.secrets import MASK


def request_globals(method: str, body: str, groups: dict[str, dict[str, Value]]) -> dict[str, Value]:
    """Each member of a group is a global, and `enum.GROUP` lists their names."""
    values: dict[str, Value] = {f"{REQUEST}.method": method, f"{REQUEST}.body": body}
    for group, members in groups.items():
        named = {f"{REQUEST}.{group}.{name}": value for name, value in members.items()}
        values |= named | {f"{REQUEST}.enum.{group}": list(named)}
    return values


def masked_headers(lines: Iterable[tuple[str, str]], signature_header: str) -> dict[str, Value]:
    headers: dict[str, Value] = {}
    for written, value in lines:
        name = written.replace("-", "_")
        if is_credential_header(name) or written == signature_header.lower():
            headers[name] = MASK
        else:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def mask_field(body: str, field: str, value: str) -> str:
    """In the text of a form or of JSON."""
    return re.sub(rf'(\b{field}=|"{field}"\s*:\s*"){re.escape(value)}', rf"\1{MASK}", body)
