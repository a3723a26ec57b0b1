"""Real SFTP, FTP and S3 servers on loopback, each with the settings of a connection to it."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import trustme

from tests.fakes.service import eventually

PASSWORD = "made-up-ftp-password"
_FTP = """
import sys
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler, TLS_FTPHandler
from pyftpdlib.servers import FTPServer
port, root, password, certificate = sys.argv[1:]
handler = TLS_FTPHandler if certificate else FTPHandler
handler.certfile, handler.tls_control_required, handler.tls_data_required = certificate, True, True
handler.auth_failed_timeout = 0
handler.authorizer = DummyAuthorizer()
handler.authorizer.add_user("me", password, root, perm="elradfmw")
FTPServer(("127.0.0.1", int(port)), handler).serve_forever()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running(command, port):
    def answers():
        assert process.poll() is None, f"{command[0]} has ended"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        eventually(answers)
        yield
    finally:
        process.kill()
        process.wait()


class OnDisk:
    """What a server holds in one folder."""

    def __init__(self, root, settings):
        self.root, self.settings = root, settings

    def fresh(self, name):
        (self.root / name).mkdir()
        path = str(self.root / name) if self.settings["type"] in ("sftp", "folder") else name
        return OnDisk(self.root / name, self.settings | {"path": path})

    def put(self, name, data):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(data)

    def files(self):
        return {str(path.relative_to(self.root)): path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


class InBucket:
    def __init__(self, client, settings):
        self._client, self.settings, self._prefix = client, settings, f"{settings.get('path')}/"

    def fresh(self, name):
        return InBucket(self._client, self.settings | {"path": name})

    def put(self, name, data):
        self._client.put_object(Bucket="exports", Key=self._prefix + name, Body=data)

    def files(self):
        keys = [
            one["Key"]
            for one in self._client.list_objects_v2(Bucket="exports", Prefix=self._prefix).get("Contents", ())
        ]
        return {
            key.removeprefix(self._prefix): self._client.get_object(Bucket="exports", Key=key)["Body"].read()
            for key in keys
        }


def ssh_key(path):
    """The private and the public text."""
    subprocess.run([_ssh_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.read_text(), " ".join(Path(f"{path}.pub").read_text().split()[:2])


def _ssh_program(name):
    if sshd := shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin"):
        return sshd if name == "sshd" else shutil.which(name)
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("OpenSSH's sshd is not on the PATH")


@contextmanager
def openssh(folder):
    port, host_key, (private_key, _) = free_port(), ssh_key(folder / "host")[1], ssh_key(folder / "user")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nPidFile none\n"
        "StrictModes no\nPasswordAuthentication no\nSubsystem sftp internal-sftp\nForceCommand internal-sftp\n"
    )
    with _running([_ssh_program("sshd"), "-D", "-e", "-f", folder / "config"], port):
        login = {"username": getpass.getuser(), "private_key": private_key, "host_key": host_key}
        yield OnDisk(folder, {"type": "sftp", "host": "127.0.0.1", "port": port} | login)


@contextmanager
def ftp(folder, *, has_tls):
    port, authority = free_port(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    with _running([sys.executable, "-c", _FTP, port, folder, PASSWORD, folder / "server.pem" if has_tls else ""], port):
        settings = {"type": "ftp", "host": "127.0.0.1", "port": port, "username": "me", "password": PASSWORD}
        yield OnDisk(folder, settings | ({"ca_file": str(folder / "ca.pem")} if has_tls else {}))


@contextmanager
def moto():
    import boto3

    port = free_port()
    login = {"endpoint_url": f"http://127.0.0.1:{port}", "access_key": "made-up-id", "secret_key": "made-up-s3-secret"}
    with _running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port):
        keys = {"aws_access_key_id": login["access_key"], "aws_secret_access_key": login["secret_key"]}
        client = boto3.client("s3", "us-east-1", endpoint_url=login["endpoint_url"], **keys)
        client.create_bucket(Bucket="exports")
        yield InBucket(client, {"type": "s3", "bucket": "exports", "region": "us-east-1"} | login)


class Relay:
    """Passes connections on to a port. Once `budget` bytes have gone either way, it cuts them all, until `mend`."""

    def __init__(self, port, budget):
        self.budget = budget
        self._target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def mend(self):
        self.budget = float("inf")

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while (data := source.recv(65536)) and self.budget > 0:
                self.budget -= len(data)
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()
