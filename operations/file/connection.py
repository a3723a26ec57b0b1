"""The connection types `folder`, `sftp`, `ftp` and `s3`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from engine import ConnectionType, Duration, Settings, StepContext, StepError, Template, needs_extra
from operations.file.folders.base import Folder
from operations.file.folders.local import LocalFolder
from operations.file.text import DEFAULT_ENCODING, known_encoding

Encoding = Annotated[str, AfterValidator(known_encoding)]
Port = Annotated[int, Field(ge=1, le=65535)]
Text = Template[str] | None
_FTP_TLS_PORT = 990


class _Files(Settings):
    file: Template[str] = Field(Template(""), description="The name, or filter with `*` and `?`, if a call gives none.")
    encoding: Template[Encoding] = Field(Template(DEFAULT_ENCODING), description="The encoding of its text files.")
    overwrite: bool = Field(False, description="`WriteFile` and `ArchiveFile` replace a file that exists already.")
    append: bool = Field(False, description="`WriteFile` adds to a file that exists already.")

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if self.overwrite and self.append:
            raise ValueError('takes "overwrite" or "append", not both')
        return self


class FolderSettings(_Files):
    path: Template[str] = Field(description="The folder. It must be in the project, or in one of its `folders`.")


class _Remote(_Files):
    path: Template[str] = Field(Template(""), description="The folder on the server. Steps cannot leave it.")
    timeout: Duration = Field(60, description="Seconds for which the server may stay silent.")


class SftpSettings(_Remote):
    host: Template[str] = Field(description="The server's name.")
    port: Template[Port] = Field(Template(22), description="Its port.")
    username: Template[str] = Field(description="The account.")
    password: Text = Field(None, description="The account's password.")
    private_key: Text = Field(None, description="The text of the account's OpenSSH key.")
    passphrase: Text = Field(None, description="What unlocks that key.")
    host_key: Text = Field(
        None, description="The server's key, as `ssh-ed25519 AAAA…` or `SHA256:…`. By default `~/.ssh/known_hosts`."
    )

    @model_validator(mode="after")
    def _has_a_login(self) -> Self:
        if not self.password and not self.private_key:
            raise ValueError('needs "password" or "private_key"')
        return self


class FtpSettings(_Remote):
    host: Template[str] = Field(description="The server's name.")
    port: Template[Port] | None = Field(None, description="By default 21, or 990 with `security: tls`.")
    security: Template[Literal["starttls", "tls", "none"]] | None = Field(
        None, description="By default `tls` on port 990, else `starttls`, which only a server on this machine may lack."
    )
    ca_file: Text = Field(None, description="A PEM file of the authorities to trust, if not the usual.")
    username: Template[str] = Field(Template("anonymous"), description="The account.")
    password: Text = Field(None, description="The account's password.")


class S3Settings(_Remote):
    bucket: Template[str] = Field(description="The bucket's name.")
    endpoint_url: Text = Field(None, description="The address of another service than AWS's own.")
    region: Text = Field(None, description="By default what AWS's own tools would take.")
    access_key: Text = Field(None, description="Without it, credentials are found as AWS's own tools do.")
    secret_key: Text = Field(None, description="The secret of `access_key`.")
    session_token: Text = Field(None, description="For temporary credentials.")

    @model_validator(mode="after")
    def _has_whole_login(self) -> Self:
        if bool(self.access_key) != bool(self.secret_key):
            raise ValueError('takes "access_key" and "secret_key" together')
        return self


def _texts(step: StepContext, *settings: Text) -> list[str]:
    return [step.render(one) if one else "" for one in settings]


def _host(setting: Template[str], step: StepContext) -> str:
    host = step.render(setting).strip()
    if not host or "/" in host or host.count(":") == 1:
        advice = 'the port goes in "port", and a folder in "path"'
        raise StepError(
            f'"host" takes just the name of the server; {advice}', position=setting.position, retryable=False
        )
    return host


@contextmanager
def _importing(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise StepError(f"a connection of the type {name} {needs_extra('remote')}", retryable=False) from None


def open_folder(settings: FolderSettings, step: StepContext) -> Folder:
    """A folder on this machine, for `file` steps and functions such as `ReadFile`. They cannot leave it."""
    return LocalFolder(*_texts(step, settings.path, settings.file, settings.encoding))


def open_sftp(settings: SftpSettings, step: StepContext) -> Folder:
    """A folder on an SFTP server. An unknown or changed host key is refused. It needs the extra `remote`."""
    from operations.file.folders.remote import RemoteFolder

    with _importing("sftp"):
        from operations.file.folders.sftp import Sftp, SftpLogin

    texts = _texts(
        step, settings.username, settings.password, settings.private_key, settings.passphrase, settings.host_key
    )
    login = SftpLogin(_host(settings.host, step), step.render(settings.port), *texts)
    path, file, encoding = _texts(step, settings.path, settings.file, settings.encoding)
    return RemoteFolder(path, file, encoding, f"{login.host}:{login.port}", settings.timeout, partial(Sftp, login))


def open_ftp(settings: FtpSettings, step: StepContext) -> Folder:
    """A folder on an FTP server. Its certificate is always verified."""
    from operations.file.folders.ftp import Ftp, FtpLogin
    from operations.file.folders.remote import RemoteFolder

    security = step.render(settings.security) if settings.security else None
    port = step.render(settings.port) if settings.port else _FTP_TLS_PORT if security == "tls" else 21
    username, password, ca_file = _texts(step, settings.username, settings.password, settings.ca_file)
    security = security or ("tls" if port == _FTP_TLS_PORT else None)
    trusted = step.folder / ca_file if ca_file else None
    login = FtpLogin(_host(settings.host, step), port, username, password, security, trusted)
    path, file, encoding = _texts(step, settings.path, settings.file, settings.encoding)
    return RemoteFolder(path, file, encoding, f"{login.host}:{port}", settings.timeout, partial(Ftp, login))


def open_s3(settings: S3Settings, step: StepContext) -> Folder:
    """A bucket of S3, or of a service like it. `path` is the start of its keys. It needs the extra `remote`."""
    from operations.file.folders.remote import RemoteFolder

    with _importing("s3"):
        from operations.file.folders.s3 import S3, S3Login

    place = _texts(step, settings.bucket, settings.endpoint_url, settings.region)
    login = S3Login(*place, *_texts(step, settings.access_key, settings.secret_key, settings.session_token))
    path, file, encoding = _texts(step, settings.path, settings.file, settings.encoding)
    return RemoteFolder(path, file, encoding, f'of the bucket "{login.bucket}"', settings.timeout, partial(S3, login))


FOLDER = ConnectionType(FolderSettings, open_folder, serves=("folder",))
SFTP = ConnectionType(SftpSettings, open_sftp, serves=("folder",))
FTP = ConnectionType(FtpSettings, open_ftp, serves=("folder",))
S3_BUCKET = ConnectionType(S3Settings, open_s3, serves=("folder",))
