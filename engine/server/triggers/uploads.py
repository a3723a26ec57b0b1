"""The files of a request, on their way from its form into the store."""

import asyncio
import re
from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request

from engine import File, Project
from engine.api.project import definition_of, intake_of
from engine.data.charsets import media_type_of
from engine.data.stored import UNKNOWN_TYPE
from engine.server.triggers.bodies import body_chunks
from engine.server.triggers.multipart import Form, Part

_MEDIA_TYPE = re.compile(r"[\w.+-]{1,127}/[\w.+-]{1,127}", re.ASCII)


async def read_upload(request: Request, project: Project, form: Form, note: Callable[[bytes], None] | None) -> None:
    """Reads the body into the form. `note` gets each chunk too."""
    state, limit = request.app.state, definition_of(project).limits.stream_bytes
    async for chunk in body_chunks(request, state.max_upload_bytes or limit + state.max_body_bytes):
        await asyncio.to_thread(form.write, chunk)
        if note:
            note(chunk)
    form.finish()
    if any(part.size > limit for part in form.parts):
        raise HTTPException(413, f"a file is larger than {limit:,} bytes")


def keep_file(project: Project, form: Form, part: Part) -> File:
    kind = media_type_of(part.content_type)
    is_named = _MEDIA_TYPE.fullmatch(kind) and kind != UNKNOWN_TYPE
    return intake_of(project).file(part.file_name or part.name, form.chunks(part), kind if is_named else None)
