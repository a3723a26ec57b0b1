"""A real nginx of a test's own, which ends TLS on a free loopback port. Mark the test `proxy`."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
import trustme

from tests.fakes.service import eventually

_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path a; uwsgi_temp_path b; scgi_temp_path c;
    server {
        listen 127.0.0.1:%d ssl;
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        %s
    }
}
"""


def find_program():
    if program := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin"):
        return program
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the program `nginx` is not on the PATH")


@contextmanager
def https_proxy(folder, location):
    """Gives its URL, and the authority that signed its certificate. `location` is a block of nginx's settings."""
    command, authority = [find_program(), "-p", folder, "-c", "nginx.conf", "-e", "log"], trustme.CA()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    # Started by root, it looks for the group "nobody", which Debian does not have.
    account = "user root;" if os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(account + _CONFIG % (port, location))
    with subprocess.Popen(command) as process:
        try:
            # It writes this file once it listens.
            eventually(lambda: (folder / "nginx.pid").exists() or process.poll() is not None)
            assert process.poll() is None, (folder / "log").read_text()
            yield f"https://127.0.0.1:{port}", authority
        finally:
            process.kill()
