"""Checks the fields in the body of a request to the viewer."""

from starlette.exceptions import HTTPException

from engine.data.values import Json
from engine.errors import suggest

_TYPE_NAMES = {
    str: "text",
    bool: "true or false",
    dict: "an object",
    int: "a whole number, the id of a step in the log",
}


def check_fields(body: Json, **types: type) -> None:
    for name, value in body.items():
        if name not in types:
            raise HTTPException(422, f'the body has the unknown field "{name}"{suggest(name, types)}')
        if types[name] not in (object, type(value)):
            raise HTTPException(422, f'"{name}" should be {_TYPE_NAMES[types[name]]}')
