"""FTP, with or without TLS."""

from __future__ import annotations

import ftplib
import socket
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from operations.file.folders.base import Entry
from operations.file.folders.remote import Client, Lost, Refused, Silent
from operations.file.streams import CHUNK_BYTES
from operations.hosts import is_loopback

_UNKNOWN_COMMAND = ("500", "502", "504")
_CLOSING = ("421", "425", "426")


class FtpLogin(NamedTuple):
    host: str
    port: int
    username: str
    password: str
    security: str | None
    ca_file: Path | None


class _Control(ftplib.FTP_TLS):
    def connect_with_tls(self, host: str, port: int) -> None:
        """For a server whose port starts with TLS."""
        self.host, opened = host, socket.create_connection((host, port), self.timeout)
        self.af, self.sock = opened.family, self.context.wrap_socket(opened, server_hostname=host)
        self.file = self.sock.makefile("r", encoding=self.encoding)
        self.welcome = self.getresp()

    def ntransfercmd(self, cmd: str, rest: Any = None) -> tuple[socket.socket, int | None]:
        data, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        if isinstance(self.sock, ssl.SSLSocket):
            # Many servers take only a data connection that continues the session of the control connection.
            data = self.context.wrap_socket(data, server_hostname=self.host, session=self.sock.session)
        return data, size


class Ftp(Client):
    def __init__(self, login: FtpLogin) -> None:
        self._login = login
        self._ftp: Any = None
        self._is_signed_in = False

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            advice = 'if its authority is your own, name that one\'s certificate as "ca_file"'
            raise Refused(f"the server's certificate is not trusted ({error.verify_message}); {advice}") from None
        except TimeoutError:
            raise Silent from None
        except ftplib.Error as error:
            if str(error).startswith(_CLOSING) or isinstance(error, ftplib.error_proto):
                raise Lost(f"the connection broke: {error}") from None
            if isinstance(error, ftplib.error_perm) and not self._is_signed_in:
                raise Refused(f'the server refused the login of "{self._login.username}": {error}') from None
            raise OSError(f"the server answered: {error}") from None
        except UnicodeError:
            raise Refused("the server has a name that is not UTF-8") from None
        except (OSError, EOFError) as error:
            cause = getattr(error, "strerror", None) or str(error) or "it has closed the connection"
            raise Lost(f"{'the connection broke' if self._is_signed_in else 'cannot connect'}: {cause}") from None

    def ready(self, seconds: float) -> None:
        if self._is_signed_in:
            with suppress(*ftplib.all_errors):
                self._ftp.timeout = seconds
                self._ftp.sock.settimeout(seconds)
                self._ftp.voidcmd("NOOP")
                return
        self.close()
        host, port, username, password, security, ca_file = self._login
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise Refused(f'the connection\'s "ca_file" cannot be used: {error.strerror or error}') from None
        ftp = self._ftp = _Control(context=context, timeout=seconds)
        ftp.connect_with_tls(host, port) if security == "tls" else ftp.connect(host, port)
        if security in (None, "starttls"):
            try:
                ftp.auth()
            except ftplib.error_perm:
                if security or not is_loopback(host):
                    raise Refused('the server does not offer TLS; to do without, set "security: none"') from None
        ftp.login(username, password, secure=False)
        self._is_signed_in = True
        if isinstance(ftp.sock, ssl.SSLSocket):
            ftp.prot_p()

    def _is_folder(self, path: str) -> bool:
        home = self._ftp.pwd()
        try:
            self._ftp.cwd(path)
        except ftplib.error_perm:
            return False
        self._ftp.cwd(home)
        return True

    def entries(self, folder: str) -> list[Entry] | None:
        if not self._is_folder(folder):
            return None
        try:
            return [
                Entry(name, int(facts.get("size", 0)), _time(facts.get("modify", "")), kind == "dir")
                for name, facts in list(self._ftp.mlsd(folder))
                if (kind := facts.get("type", "").lower()) in ("file", "dir")
            ]
        except ftplib.error_perm as error:
            if not str(error).startswith(_UNKNOWN_COMMAND):
                raise
        names = [name.rpartition("/")[2] for name in self._ftp.nlst(folder)]
        return [entry for name in names if (entry := self.entry(f"{folder}/{name}"))]

    def entry(self, path: str) -> Entry | None:
        name, modified = path.rpartition("/")[2], None
        # A listing leaves the connection in the mode for text, in which servers give no size.
        self._ftp.voidcmd("TYPE I")
        try:
            size = self._ftp.size(path)
        except ftplib.error_perm:
            return Entry(name, 0, None, is_folder=True) if self._is_folder(path) else None
        with suppress(ftplib.error_perm):
            modified = _time(self._ftp.sendcmd(f"MDTM {path}")[4:])
        return Entry(name, size, modified)

    def download(self, path: str) -> Iterator[bytes]:
        self._ftp.voidcmd("TYPE I")
        with self._ftp.transfercmd(f"RETR {path}") as data:
            while chunk := data.recv(CHUNK_BYTES):
                yield chunk
            _end_tls(data)
        self._ftp.voidresp()

    def upload(self, path: str, chunks: Iterable[bytes]) -> None:
        self._ftp.voidcmd("TYPE I")
        with self._ftp.transfercmd(f"STOR {path}") as data:
            for chunk in chunks:
                data.sendall(chunk)
            _end_tls(data)
        self._ftp.voidresp()

    def rename(self, path: str, to: str, *, replaces: bool) -> None:
        try:
            self._ftp.rename(path, to)
        except ftplib.error_perm:
            if not replaces:
                raise
            # A server on Windows renames to no name that exists. The old file is put aside, in case that is not why.
            self._ftp.rename(to, aside := f"{path}.old")
            try:
                self._ftp.rename(path, to)
            except ftplib.error_perm:
                self._ftp.rename(aside, to)
                raise
            self._ftp.delete(aside)

    def make_folder(self, path: str) -> None:
        self._ftp.mkd(path)

    def delete(self, path: str) -> None:
        self._ftp.delete(path)

    def close(self) -> None:
        ftp, self._ftp, self._is_signed_in = self._ftp, None, False
        if ftp:
            with suppress(OSError):
                ftp.close()


def _end_tls(data: socket.socket) -> None:
    """The reply on the control connection and the file's size tell whether all has arrived."""
    if isinstance(data, ssl.SSLSocket):
        with suppress(OSError):
            data.unwrap()


def _time(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text.strip()[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    return None
