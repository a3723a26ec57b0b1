"""S3, through boto3. A folder is the start of some keys, and so exists even if it is empty."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC
from hashlib import sha256
from typing import Any, NamedTuple

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from engine import StepError, type_by_name
from operations.file.folders.base import Entry
from operations.file.folders.remote import Client, Lost, Refused, Silent
from operations.file.streams import CHUNK_BYTES, as_stream

_ONE_PART_AT_A_TIME = TransferConfig(use_threads=False)
_MOVED_FROM = "studiolo-moved-from"
_NOT_FOUND = ("404", "NoSuchKey", "NotFound")


class S3Login(NamedTuple):
    bucket: str
    endpoint_url: str
    region: str
    access_key: str
    secret_key: str
    session_token: str


def _key(path: str) -> str:
    return "" if path == "." else path.lstrip("/")


class S3(Client):
    shows_uploads = False

    def __init__(self, login: S3Login) -> None:
        self._login, self._bucket = login, {"Bucket": login.bucket}
        self._s3: Any = None
        self._seconds = 0.0

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            status, fault = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response.get("Error", {})
            message = (
                f'the bucket "{self._login.bucket}" answered {status}: {fault.get("Message") or fault.get("Code")}'
            )
            raise StepError(message, status=status, retryable=status >= 500 or status == 429, kind="error") from None
        except exceptions.NoCredentialsError:
            advice = 'give the connection "access_key" and "secret_key", or set them up as for AWS\'s own tools'
            raise Refused(f"there are no credentials; {advice}") from None
        except (exceptions.ConnectTimeoutError, exceptions.ReadTimeoutError):
            raise Silent from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
            raise Lost(str(error)) from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise Refused(" ".join(str(error).split())) from None

    def ready(self, seconds: float) -> None:
        if self._s3 and seconds == self._seconds:
            return
        self.close()
        self._seconds, (_, endpoint, region, *credentials) = seconds, self._login
        config = Config(
            connect_timeout=seconds,
            read_timeout=seconds,
            # Trying again is left to the step's `retry`, which keeps to its time limit.
            retries={"total_max_attempts": 1},
            # Other services than AWS's own often lack its newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        session = boto3.session.Session(*(one or None for one in credentials), region_name=region or None)
        self._s3 = session.client("s3", endpoint_url=endpoint or None, config=config)

    def entries(self, folder: str) -> list[Entry]:
        prefix, found = f"{_key(folder)}/".lstrip("/"), []
        for page in self._s3.get_paginator("list_objects_v2").paginate(**self._bucket, Prefix=prefix, Delimiter="/"):
            for one in page.get("Contents", ()):
                modified = one["LastModified"].astimezone(UTC).replace(microsecond=0)
                found.append(Entry(one["Key"].removeprefix(prefix), one["Size"], modified))
            folders = (one["Prefix"].removeprefix(prefix).rstrip("/") for one in page.get("CommonPrefixes", ()))
            found += [Entry(name, 0, None, is_folder=True) for name in folders]
        return found

    def _head(self, path: str) -> Any:
        try:
            return self._s3.head_object(**self._bucket, Key=_key(path)) if _key(path) else None
        except exceptions.ClientError as error:
            if error.response.get("Error", {}).get("Code") not in _NOT_FOUND:
                raise
        return None

    def entry(self, path: str) -> Entry | None:
        name = path.rpartition("/")[2]
        if head := self._head(path):
            return Entry(name, head["ContentLength"], head["LastModified"].astimezone(UTC))
        try:
            # This also tells a missing bucket from a missing file.
            inside = self._s3.list_objects_v2(**self._bucket, Prefix=f"{_key(path)}/".lstrip("/"), MaxKeys=1)
        except exceptions.ClientError as error:
            if error.response.get("Error", {}).get("Code") != "AccessDenied":
                raise
            return None
        return Entry(name, 0, None, is_folder=True) if inside.get("Contents") else None

    def download(self, path: str) -> Iterator[bytes]:
        with closing(self._s3.get_object(**self._bucket, Key=_key(path))["Body"]) as body:
            yield from body.iter_chunks(CHUNK_BYTES)

    def upload(self, path: str, chunks: Iterable[bytes]) -> None:
        more = {"ContentType": type_by_name(path)}
        self._s3.upload_fileobj(
            as_stream(iter(chunks)), self._login.bucket, _key(path), more, None, _ONE_PART_AT_A_TIME
        )

    def _identity(self, path: str, head: Any) -> str:
        return sha256(f"{_key(path)} {head['ETag']} {head['LastModified']}".encode()).hexdigest()

    def rename(self, path: str, to: str, *, replaces: bool) -> None:
        """S3 can only copy and delete, so the copy notes its original."""
        head = self._head(path) or {}
        if not head:
            raise FileNotFoundError("it does not exist")
        more = {name: head[name] for name in ("ContentType", "ContentEncoding", "CacheControl") if name in head}
        more |= {
            "MetadataDirective": "REPLACE",
            "Metadata": head["Metadata"] | {_MOVED_FROM: self._identity(path, head)},
        }
        source = self._bucket | {"Key": _key(path)}
        self._s3.copy(source, self._login.bucket, _key(to), more, Config=_ONE_PART_AT_A_TIME)
        self.delete(path)

    def is_copy_of(self, path: str, original: str) -> bool:
        copy, head = self._head(path), self._head(original)
        return bool(copy and head and copy["Metadata"].get(_MOVED_FROM) == self._identity(original, head))

    def delete(self, path: str) -> None:
        self._s3.delete_object(**self._bucket, Key=_key(path))

    def close(self) -> None:
        s3, self._s3 = self._s3, None
        if s3:
            s3.close()
