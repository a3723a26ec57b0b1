"""Images and PDFs in a request. Its journaled body names each file, and gets the Base64 only as it is sent."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple

from engine import File

PDF = "application/pdf"
# It stands for a file until the item is JSON, and then becomes an escape that `to_json` never writes. So no text of a
# user or a model can pass for a file.
_PENDING = os.urandom(16).hex()
_WRITTEN = "\\u0066ile-"
_REFERENCE = re.compile(r'(?<=[",])\\u0066ile-([0-9a-f]{64})')


class Media(NamedTuple):
    name: str
    type: str
    data: str

    @classmethod
    def of(cls, file: File) -> "Media":
        return cls(file.name, file.type, _PENDING + file.sha256)

    @property
    def url(self) -> str:
        return f"data:{self.type};base64,{self.data}"


def with_references(text: str) -> str:
    return text.replace(_PENDING, _WRITTEN)


def with_data(body: str, files: Mapping[str, File]) -> str:
    return _REFERENCE.sub(lambda found: b64encode(b"".join(files[found[1]].chunks())).decode(), body)
