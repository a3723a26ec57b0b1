"""Uploads for the Start form, and downloads from a run."""

import asyncio
from contextlib import closing

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from engine import File, Project
from engine.api.files import replace_file_inputs, stored_file
from engine.api.project import definition_of, key_of
from engine.api.store import backend_of
from engine.api.users import User
from engine.data.stored import UNKNOWN_TYPE, disposition
from engine.data.values import Value, json_or_text
from engine.server.triggers.bodies import json_response
from engine.server.triggers.multipart import Form
from engine.server.triggers.uploads import keep_file, read_upload
from engine.server.viewer.own_runs import own_run

# A file's own name and type come from outside, so only its first bytes can show that it is a picture and no page.
_PICTURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


class Files:
    def __init__(self, project: Project) -> None:
        self._project = project

    async def upload(self, request: Request, user: User) -> Response:
        """Gives each file's members, which a start then names it by."""
        with closing(Form(request.headers.get("content-type", ""))) as form:
            await read_upload(request, self._project, form, None)
            files = await asyncio.to_thread(lambda: [keep_file(self._project, form, part) for part in form.parts])
        return json_response({"files": files}, 201)

    def uploaded(self, operation: str, values: dict[str, Value]) -> dict[str, Value]:
        """The inputs of a start, with each upload in place of its members."""

        def find(given: Value) -> Value:
            members = json_or_text(given) if isinstance(given, str) else given
            if not isinstance(members, dict) or not all(isinstance(members.get(key), str) for key in _NAMING):
                return given
            if file := self._find(*(members[key] for key in _NAMING), run=None):
                return file
            raise HTTPException(422, f'the file "{members["name"]}" is no longer on the server; choose it again')

        return replace_file_inputs(definition_of(self._project), operation, values, find)

    async def download(self, request: Request, user: User) -> Response:
        name, (run, sha256) = request.query_params.get("name", ""), request.path_params.values()
        return await asyncio.to_thread(self._download, run, sha256, name)

    def _download(self, run: str, sha256: str, name: str) -> Response:
        record = backend_of(self._project.store).find_run(own_run(self._project, run))
        if (file := self._find(name, UNKNOWN_TYPE, sha256, run=record.number)) is None:
            raise HTTPException(404, f"the run {record.id} has no such file")
        picture = _picture_type(file.open().read(12))
        headers = {"content-disposition": disposition(file.name, inline=bool(picture))}
        headers["content-security-policy"] = "sandbox; default-src 'none'; img-src 'self'; style-src 'unsafe-inline'"
        headers |= {"content-length": str(file.size)} if file.is_exact else {}
        return StreamingResponse(file.chunks(), media_type=picture or UNKNOWN_TYPE, headers=headers)

    def _find(self, name: str, type: str, sha256: str, *, run: int | None) -> File | None:
        database = backend_of(self._project.store).database
        return stored_file(database, name, type, sha256, run=run, project=key_of(self._project))


_NAMING = ("name", "type", "sha256")


def _picture_type(start: bytes) -> str | None:
    if start[:4] == b"RIFF" and start[8:] == b"WEBP":
        return "image/webp"
    return next((kind for mark, kind in _PICTURES.items() if start.startswith(mark)), None)
