"""SFTP, through paramiko."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from io import StringIO
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import Any, NamedTuple

import paramiko

from operations.file.folders.base import Entry
from operations.file.folders.remote import Client, Lost, Refused, Silent

# Without a handler, paramiko's own thread would print each lost connection with a traceback.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
_REQUEST_BYTES = 32 * 1024
# So many bytes are asked for at once, which hides the time that each request takes to travel.
_WINDOW_BYTES = 4 * 1024 * 1024


class SftpLogin(NamedTuple):
    host: str
    port: int
    username: str
    password: str
    private_key: str
    passphrase: str
    host_key: str


def _shown(key: paramiko.PKey) -> str:
    return f"{key.get_name()} {key.get_base64()} ({key.fingerprint})"


class _HostKeys(paramiko.MissingHostKeyPolicy):
    def __init__(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        if self._fingerprint and key.fingerprint != self._fingerprint.rstrip("="):
            raise _changed(key)
        if not self._fingerprint:
            advice = 'if its owner confirms that, give it as "host_key", or add it to known_hosts'
            raise Refused(f"the server's host key is unknown: {_shown(key)}; {advice}")


def _changed(key: paramiko.PKey) -> Refused:
    advice = "someone may be posing as it, so have its owner confirm the new key before you use that"
    return Refused(f"the server's host key is not the expected one, but {_shown(key)}; {advice}")


def _private_key(text: str, passphrase: str) -> paramiko.PKey:
    # In an environment variable, line breaks are often written as \n.
    text = text.strip().replace("\\n", "\n") + "\n"
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError, IndexError):
            return kind.from_private_key(StringIO(text), passphrase or None)
    advice = 'give the text of an OpenSSH key, not its path, with its "passphrase" if it has one'
    raise Refused(f'the connection\'s "private_key" cannot be read; {advice}')


class Sftp(Client):
    def __init__(self, login: SftpLogin) -> None:
        self._login = login
        self._ssh: paramiko.SSHClient | None = None
        self._sftp: Any = None

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except paramiko.BadHostKeyException as error:
            raise _changed(error.key) from None
        except paramiko.AuthenticationException:
            raise Refused(
                f'the server refused the login of "{self._login.username}"; check its password or key'
            ) from None
        except TimeoutError:
            raise Silent from None
        except (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError) as error:
            cause = getattr(error, "strerror", None) or str(error) or "it has closed the connection"
            if self._sftp is None:
                raise Lost(f"cannot connect: {cause}") from None
            if not isinstance(error, OSError) or self._sftp.sock.closed or not self._sftp.sock.transport.is_active():
                raise Lost(f"the connection broke: {cause}") from None
            raise OSError(f"the server answered: {cause}") from None

    def ready(self, seconds: float) -> None:
        if self._sftp:
            with suppress(OSError, EOFError, paramiko.SSHException):
                self._sftp.sock.settimeout(seconds)
                self._sftp.normalize(".")
                return
        self.close()
        login, self._ssh = self._login, paramiko.SSHClient()
        self._trust(self._ssh)
        self._ssh.connect(
            login.host,
            login.port,
            login.username,
            login.password or None,
            _private_key(login.private_key, login.passphrase) if login.private_key else None,
            allow_agent=False,
            look_for_keys=False,
            **dict.fromkeys(("timeout", "banner_timeout", "auth_timeout", "channel_timeout"), seconds),  # type: ignore[arg-type]
        )
        self._sftp = self._ssh.open_sftp()
        self._sftp.sock.settimeout(seconds)

    def _trust(self, ssh: paramiko.SSHClient) -> None:
        host, port, written = self._login.host, self._login.port, self._login.host_key.strip()
        is_fingerprint = written.startswith("SHA256:")
        ssh.set_missing_host_key_policy(_HostKeys(written if is_fingerprint else ""))
        if not written:
            with suppress(OSError):
                ssh.load_system_host_keys(os.path.expanduser("~/.ssh/known_hosts"))  # noqa: PTH111
        elif not is_fingerprint:
            # A line of ssh-keyscan starts with the host.
            words = written.split()
            words = words[1:] if not words[0].startswith(("ssh-", "ecdsa-")) else words
            entry = None
            with suppress(paramiko.hostkeys.InvalidHostKey, paramiko.SSHException, ValueError):
                entry = paramiko.hostkeys.HostKeyEntry.from_line(" ".join([host, *words[:2]]))
            if not entry or not entry.key:
                raise Refused('the connection\'s "host_key" should be like "ssh-ed25519 AAAA…", or "SHA256:…"')
            ssh.get_host_keys().add(host if port == 22 else f"[{host}]:{port}", entry.key.get_name(), entry.key)

    def entries(self, folder: str) -> list[Entry] | None:
        if not (own := self.entry(folder)) or not own.is_folder:
            return None
        found = (
            self.entry(f"{folder}/{one.filename}") if S_ISLNK(one.st_mode or 0) else _entry(one.filename, one)
            for one in self._sftp.listdir_attr(folder)
        )
        return [entry for entry in found if entry]

    def entry(self, path: str) -> Entry | None:
        try:
            return _entry(path.rpartition("/")[2], self._sftp.stat(path))
        except FileNotFoundError:
            return None

    def download(self, path: str) -> Iterator[bytes]:
        with self._sftp.open(path, "rb") as file:
            size = file.stat().st_size
            for start in range(0, size, _WINDOW_BYTES):
                offsets = range(start, min(start + _WINDOW_BYTES, size), _REQUEST_BYTES)
                yield from file.readv([(at, min(_REQUEST_BYTES, size - at)) for at in offsets])

    def upload(self, path: str, chunks: Iterable[bytes]) -> None:
        with self._sftp.open(path, "wb") as file:
            file.set_pipelined()
            for chunk in chunks:
                file.write(chunk)

    def rename(self, path: str, to: str, *, replaces: bool) -> None:
        if replaces:
            # Only servers such as OpenSSH can replace a file in one step.
            with suppress(OSError):
                self._sftp.posix_rename(path, to)
                return
            self._sftp.remove(to)
        self._sftp.rename(path, to)

    def make_folder(self, path: str) -> None:
        self._sftp.mkdir(path)

    def delete(self, path: str) -> None:
        self._sftp.remove(path)

    def close(self) -> None:
        ssh, self._ssh, self._sftp = self._ssh, None, None
        if ssh:
            ssh.close()


def _entry(name: str, status: Any) -> Entry | None:
    mode = status.st_mode or 0
    if mode and not (S_ISDIR(mode) or S_ISREG(mode)):
        return None
    modified = None if status.st_mtime is None else datetime.fromtimestamp(status.st_mtime, UTC)
    return Entry(name, status.st_size or 0, modified, S_ISDIR(mode))
