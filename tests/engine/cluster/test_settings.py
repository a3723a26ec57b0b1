"""Wrong settings, TLS and keys."""

import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from select import select

import pytest
import trustme

import engine
from tests.fakes.postgres import PASSWORD

pytestmark = pytest.mark.cluster

PROJECT = "operations: {Main: {steps: [script: '7']}}"
KEY = "made-up-key-Zq81xT"


@contextmanager
def listening(serve):
    """The address of a loopback server that gives each connection to a function."""

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True

        def finish_request(self, connection, address):
            with suppress(OSError):
                serve(connection)

    with Server(("127.0.0.1", 0), None) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def refuse_key(connection):
    """Enough of HTTP/2 to answer each call with gRPC's status 16, as a server that checks keys does."""

    def send(kind, flags, stream, data=b""):
        connection.sendall(len(data).to_bytes(3) + bytes([kind, flags]) + stream + data)

    fields = {":status": "200", "content-type": "application/grpc", "grpc-status": "16", "grpc-message": f"bad {KEY}"}
    answer = "".join(f"\0{len(name):c}{name}{len(value):c}{value}" for name, value in fields.items()).encode()
    frames = connection.makefile("rb")
    frames.read(24)
    send(4, 0, bytes(4))
    while head := frames.read(9):
        frames.read(int.from_bytes(head[:3]))
        if head[3:5] == b"\4\0":
            send(4, 1, bytes(4))
        elif head[3] == 1:
            send(1, 5, head[5:], answer)


def failure(pool, monkeypatch, **settings):
    """Why nothing is journaled with these settings."""
    with monkeypatch.context() as patched, pytest.raises(engine.StudioloError) as raised:
        for name, value in settings.items():
            patched.setenv(f"STUDIOLO_TEMPORAL_{name}".removesuffix("_ADDRESS"), str(value))
        with engine.Store(pool.store_url) as store:
            engine.load(pool.write(PROJECT), store).start()
    assert pool.store.runs() == [] and "Zq81xT" not in str(raised.value)
    return str(raised.value)


def test_wrong_settings_are_explained_and_nothing_runs(pool, monkeypatch):
    assert 'no namespace "sales"' in failure(pool, monkeypatch, NAMESPACE="sales")
    assert "HOST:PORT" in failure(pool, monkeypatch, ADDRESS=f"me:{KEY}@{pool.temporal.address}")
    for address in ("127.0.0.1:99999", "[1]:7233"):
        assert "HOST:PORT" in failure(pool, monkeypatch, ADDRESS=address)
    assert "true or false" in failure(pool, monkeypatch, TLS="maybe")
    assert "path of a PEM file" in failure(pool, monkeypatch, TLS_KEY=KEY)
    assert "connecting with TLS failed" in failure(pool, monkeypatch, API_KEY=KEY)
    with listening(refuse_key) as address:
        assert "refuses access" in failure(pool, monkeypatch, ADDRESS=address, API_KEY=KEY, TLS="false")


def test_commands_name_an_unreachable_server_or_a_wrong_password(pool, closed_port):
    nowhere = f"127.0.0.1:{closed_port}"
    for command in (["worker"], ["run", pool.write(PROJECT)], ["serve", pool.project, "--port", 0]):
        for env, words in [
            ({"STUDIOLO_TEMPORAL": nowhere}, f"Temporal at {nowhere}: the connection was refused"),
            ({"STUDIOLO_STORE": pool.store_url.replace(PASSWORD, KEY)}, "check the user and the password"),
        ]:
            said = pool.cli(*command, env=env, exit=2).stderr
            assert said.startswith("error: ") and words in said and KEY not in said and PASSWORD not in said


def test_a_client_certificate_opens_a_server_behind_tls(pool, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    ours = authority.issue_cert("worker.test")
    files = {name: tmp_path / name for name in ("TLS_CA", "TLS_CERT", "TLS_KEY")}
    pems = (authority.cert_pem, ours.cert_chain_pems[0], ours.private_key_pem)
    for pem, file in zip(pems, files.values(), strict=True):
        pem.write_to_path(file)

    def pass_on(connection):
        with (
            context.wrap_socket(connection, server_side=True) as outer,
            socket.create_connection(("127.0.0.1", pool.temporal.port)) as inner,
        ):
            while data := (source := select([outer, inner], [], [])[0][0]).recv(65536):
                (inner if source is outer else outer).sendall(data)

    with listening(pass_on) as address:
        assert "certificate is not trusted" in failure(pool, monkeypatch, ADDRESS=address, TLS="true")
        assert "_TLS settings" in failure(pool, monkeypatch, ADDRESS=address, TLS_CA=files["TLS_CA"])
        pool.worker("--temporal", address, env={f"STUDIOLO_TEMPORAL_{name}": str(file) for name, file in files.items()})
        assert pool.run(PROJECT).result == 7
