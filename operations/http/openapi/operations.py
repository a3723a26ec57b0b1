"""Reads a document's operations into plain data that is the same for every version of OpenAPI, and stands alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, NotRequired, TypedDict

from operations.http.openapi.schemas import Json, Schemas, readable
from operations.http.openapi.source import Flaw, Part, Source

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
BODY = "body"
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_PLACES = ("path", "query", "header", "cookie", "querystring", "formData")
# OpenAPI says that parameters of these names do not count. The last two follow from the request.
_OWN_HEADERS = ("accept", "content-type", "authorization", "content-length", "host")
_COLLECTION_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
_SUMMARY_CHARS = 200


class Listed(TypedDict):
    name: str
    method: str
    path: str
    summary: str
    problem: NotRequired[str]


class Style(TypedDict):
    style: str
    explode: bool
    # The media type in which the value is written, in place of a style.
    type: NotRequired[str]
    allows_reserved: NotRequired[bool]


class Parameter(Style):
    # Its name in the request. In `with` it has another if two parameters share one.
    name: str
    place: str


class Body(TypedDict):
    type: str
    # For a form: how its fields are written.
    fields: dict[str, Style]


class ApiOperation(Listed):
    description: str
    # Its own, if it has another than the document.
    server: str
    accept: str
    parameters: dict[str, Parameter]
    body: Body | None
    # The JSON Schema of `with`.
    schema: Json


class _Found(NamedTuple):
    listed: Listed
    item: Part
    operation: Part


def is_json(media_type: str) -> bool:
    return bool(re.search(r"[/+]json\s*(;|$)", media_type.lower()))


class Document:
    def __init__(self, source: Source) -> None:
        self._source, self._root, self._schemas = source, source.root, Schemas(source)
        found = list(self._find())
        # An id that two operations have names neither.
        counts = Counter(one.listed["name"] for one in found)
        for one in found:
            if counts[one.listed["name"]] > 1:
                one.listed["name"] = address_of(one.listed)
        self._found = {one.listed["name"]: one for one in found}
        self.listed = [one.listed for one in found]
        self.server = self._swagger_server() if source.is_swagger else _server(self._root)

    def _find(self) -> Iterator[_Found]:
        for path, written in self._root["paths"].members().items():
            if path.startswith("x-"):
                continue
            try:
                item = self._source.followed(written)
            except Flaw as flaw:
                yield _Found(Listed(name=path, method="", path=path, summary="", problem=str(flaw)), written, written)
                continue
            operations = {method.upper(): one for method, one in item.members().items() if method in _METHODS}
            for method, operation in (operations | item["additionalOperations"].members()).items():
                summary = operation["summary"].text or operation["description"].text.strip().partition("\n")[0]
                listed = Listed(name="", method=method, path=path, summary=readable(summary, _SUMMARY_CHARS))
                listed["name"] = readable(operation["operationId"].text) or address_of(listed)
                yield _Found(listed, item, operation)

    def _swagger_server(self) -> str:
        root = self._root
        schemes = [scheme.text for scheme in root["schemes"].items()]
        start = f"{'http' if 'http' in schemes and 'https' not in schemes else 'https'}://{root['host'].text}"
        return (start if root["host"].text else "") + root["basePath"].text

    def operation(self, name: str) -> ApiOperation:
        """`name` is one of those listed. Raises Flaw."""
        listed, item, operation = self._found[name]
        if "problem" in listed:
            raise Flaw(listed["problem"])
        operation = self._source.followed(operation)
        if not isinstance(operation.value, dict) or not re.fullmatch(r"[A-Za-z][\w-]*", listed["method"], re.ASCII):
            raise operation.flaw("an operation should be a mapping under the name of its method")
        # Some documents tell operations on one path apart by what follows a "#", which is never sent.
        path = listed["path"].partition("#")[0]
        declared = self._declared(item, operation, re.findall(r"\{([^{}]+)\}", path))
        body, body_schema, needs_body = self._body(operation, declared)
        parameters, properties, required = dict[str, Parameter](), Json(), list[str]()
        for place in _PLACES:
            for (own, _), part in ((key, part) for key, part in declared.items() if key[1] == place):
                key = f"{place}_{own}" if own in parameters or (own == BODY and body_schema is not None) else own
                parameters[key], properties[key] = self._parameter(own, place, part)
                required += [key] * (place == "path" or part["required"].value is True)
        if body_schema is not None:
            properties[BODY], required = body_schema, required + [BODY] * needs_body
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        return ApiOperation(
            name=listed["name"],
            method=listed["method"],
            path=path,
            summary=listed["summary"],
            description=readable(operation["description"].text),
            server=_server(operation) or _server(item),
            accept=self._accept(operation),
            parameters=parameters,
            body=body,
            schema=self._schemas.standing_alone(schema),
        )

    def _declared(self, item: Part, operation: Part, in_path: list[str]) -> dict[tuple[str, str], Part]:
        """By name and place. The path decides which path parameters there are."""
        declared = {(name, "path"): Part({}, item.file) for name in in_path}
        for holder in (item["parameters"], operation["parameters"]):
            if not isinstance(holder.value, list | None):
                raise holder.flaw('"parameters" should be a list')
            for part in map(self._source.followed, holder.items()):
                name, place = part["name"].text, part["in"].text
                if not name or place not in (*_PLACES, BODY):
                    raise part.flaw(f'a parameter needs a "name", and as its "in" one of: {", ".join(_PLACES[:4])}')
                is_own_header = place == "header" and name.lower() in _OWN_HEADERS
                if not is_own_header and (place != "path" or name in in_path):
                    declared[name, place] = part
        return declared

    def _parameter(self, name: str, place: str, part: Part) -> tuple[Parameter, Json]:
        style, written = _style(part, "simple" if place in ("path", "header") else "form"), part["schema"]
        if content := part["content"].members():
            style["type"], media = next(iter(content.items()))
            written = self._source.followed(media)["schema"]
        elif written.value is None:
            # Swagger has the keywords of the schema beside the name.
            written, collection = part, part["collectionFormat"].text
            style["style"] = _COLLECTION_STYLES.get(collection, style["style"])
            style["explode"] = collection == "multi"
        description = readable(part["description"].text)
        schema = self._schemas.converted(written) | ({"description": description} if description else {})
        return Parameter(name=name, place=place, **style), schema

    def _body(self, operation: Part, declared: dict[tuple[str, str], Part]) -> tuple[Body | None, Json | None, bool]:
        """How it is sent, its schema if `with` has a `body`, and whether it is required."""
        consumes = [one.text for one in operation["consumes"].items() or self._root["consumes"].items()]
        if fields := [part for (_, place), part in declared.items() if place == "formData"]:
            has_file = any(part["type"].value == "file" for part in fields)
            is_multipart = has_file or (MULTIPART in consumes and FORM not in consumes)
            return Body(type=MULTIPART if is_multipart else FORM, fields={}), None, False
        if part := next((part for (_, place), part in declared.items() if place == BODY), None):
            chosen, media = _preferred(consumes or ["application/json"]), part
        else:
            part = self._source.followed(operation["requestBody"])
            if not (content := part["content"].members()):
                return None, None, False
            media = self._source.followed(content[chosen := _preferred(list(content))])
        styles = {name: _field_style(one) for name, one in media["encoding"].members().items()}
        schema = self._schemas.converted(media["schema"])
        if "*" in chosen:
            # A wildcard is no type that could be sent. Data is then JSON, and a file has its own type.
            chosen = "application/json" if "json" in chosen else ""
        elif not (is_json(chosen) or chosen.startswith((FORM, "multipart/"))):
            schema = {"type": "string", "format": "binary", "description": f"Text or a file of the type {chosen}."}
        description = readable(part["description"].text)
        schema |= {"description": description} if description and "description" not in schema else {}
        return Body(type=chosen, fields=styles), schema, part["required"].value is True

    def _accept(self, operation: Part) -> str:
        """A service that has several formats may not give JSON unless it is asked to."""
        offered = {one.text for one in operation["produces"].items() or self._root["produces"].items()}
        for status, response in operation["responses"].members().items():
            offered |= response["content"].members().keys() if status.startswith("2") else set()
        return "application/json" if "application/json" in offered and len(offered) > 1 else ""


def address_of(listed: Listed) -> str:
    return f"{listed['method']} {listed['path']}"


def _server(holder: Part) -> str:
    for server in holder["servers"].items()[:1]:
        variables = server["variables"]
        return re.sub(r"\{([^{}]+)\}", lambda name: variables[name[1]]["default"].text or name[0], server["url"].text)  # noqa: B023
    return ""


def _preferred(types: list[str]) -> str:
    def rank(name: str) -> tuple[bool, ...]:
        return name != "application/json", not is_json(name), "*" in name, FORM not in name, MULTIPART not in name

    return min(types, key=rank)


def _style(part: Part, usual: str) -> Style:
    name = part["style"].text or usual
    explode = part["explode"].value
    style = Style(style=name, explode=explode if isinstance(explode, bool) else name in ("form", "cookie"))
    if part["allowReserved"].value is True:
        style["allows_reserved"] = True
    return style


def _field_style(encoding: Part) -> Style:
    style = _style(encoding, "form")
    if is_json(encoding["contentType"].text) and not encoding["style"].text:
        style["type"] = "application/json"
    return style
