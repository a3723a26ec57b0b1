"""Servers that drip, proxies, certificates, and the pool."""

import gzip
import multiprocessing
import os
import select
import signal
import socket
import ssl
import zlib
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import trustme

from operations.http import bodies, network, pool
from tests.fakes.raw import Raw, answering, dripping
from tests.fakes.service import Reply, eventually
from tests.harness import API

OK = b"HTTP/1.1 200 OK\r\n"
PROCESSING = dripping(b"", b"HTTP/1.1 102 Processing\r\n\r\n")
HEADERS = dripping(OK + b"X-Slow: ", b"a")
BODY = dripping(OK + b"Content-Length: 99999\r\n\r\n", b"a")
CHUNK_SIZE = dripping(OK + b"Transfer-Encoding: chunked\r\n\r\n1;", b"a")
HANDSHAKE = dripping(b"\x16\x03\x03\x3f\x00", b"\0")


@pytest.fixture(autouse=True)
def plain_machine(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    network._shared.cache_clear()
    yield
    network._shared.cache_clear()


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, whose authority is in SSL_CERT_FILE."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "127.0.0.2").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    return context


@pytest.mark.slow
@pytest.mark.parametrize("serve", [PROCESSING, HEADERS, BODY, CHUNK_SIZE])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_time_out_ends_a_response_that_drips(workspace, serve, method):
    with Raw(serve) as server:
        run = workspace.run_steps(f"- {{http: {{url: '{server.url}', method: {method}}}, timeout: 0.3}}")
    assert "timed out" in run.error["message"]
    assert ("outcome is unknown" in run.error["message"]) == (method == "POST")


@pytest.mark.slow
def test_a_time_out_ends_a_write_that_is_read_slowly(workspace):
    def sip(peer, server):
        while peer.recv(20_000) and not server.closed.wait(0.02):
            pass

    with Raw(sip) as server:
        step = f"- {{http: {{url: '{server.url}', method: POST, body: \"{{{{ 'a' * 8000000 }}}}\"}}, timeout: 2}}"
        message = workspace.run_steps(step).error["message"]
    assert "timed out" in message
    assert "outcome is unknown" in message


def test_a_handshake_that_drips_leaves_no_write_in_doubt(workspace, tls):
    with Raw(HANDSHAKE) as server:
        run = workspace.run_steps(f"- {{http: {{url: 'https://127.0.0.1:{server.port}', method: POST}}, timeout: 0.4}}")
    assert f"cannot connect to 127.0.0.1:{server.port}: timed out after" in run.error["message"]
    assert "unknown" not in run.error["message"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("connection", "step"),
    [
        ("type: openai", "agent: {connection: Slow, model: m, prompt: Hi}"),
        ("type: openai", "agent: {connection: Slow, model: m, prompt: Hi, stream: true}"),
        ("type: http", """script: 'ReadFile("<TAG>endpoint:Slow</TAG>", "a")'"""),
        ("type: http, auth: {oauth2: {token_url: URL, client_id: a, client_secret: b}}", "http: {connection: Slow}"),
    ],
)
def test_a_time_out_ends_every_kind_of_request(workspace, connection, step):
    with Raw(PROCESSING) as server:
        prelude = f"connections: {{Slow: {{base_url: URL, {connection}}}}}\n".replace("URL", f"'{server.url}'")
        assert "timed out" in workspace.run_steps(f"- {{{step}, timeout: 0.4}}", prelude).error["message"]


@pytest.mark.parametrize("serve", [PROCESSING, HEADERS])
def test_a_connections_time_out_covers_the_whole_head(workspace, serve):
    with Raw(serve) as server:
        prelude = f"connections: {{Slow: {{type: http, base_url: '{server.url}', timeout: 0.2}}}}\n"
        assert "the connection's timeout" in workspace.run_steps("- http: {connection: Slow}", prelude).error["message"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_cancel_ends_a_request_that_drips(workspace, monkeypatch, method):
    monkeypatch.setattr("operations.http.sockets._READ_GRACE_SECONDS", 0)
    monkeypatch.setattr("operations.http.sockets._WRITE_GRACE_SECONDS", 0)
    with ThreadPoolExecutor() as threads, Raw(HEADERS) as server:
        running = threads.submit(workspace.run_steps, f"- http: {{url: '{server.url}', method: {method}}}")
        eventually(lambda: server.heads)
        workspace.store.cancel("last")
        assert running.result(60).status == "cancelled"
    assert any("outcome is unknown" in text for text in workspace.messages()) == (method == "POST")


def test_sigterm_ends_a_read_that_drips(workspace):
    with Raw(PROCESSING) as server:
        project = workspace.write(f"operations: {{Main: {{steps: [http: {{url: '{server.url}'}}]}}}}")
        process = workspace.start("run", project)
        eventually(lambda: server.heads)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 130
        assert workspace.store.log("last")["status"] == "interrupted"


@pytest.mark.slow
def test_an_interrupted_run_waits_for_its_write(workspace, service, monkeypatch):
    monkeypatch.setattr("operations.http.sockets._WRITE_GRACE_SECONDS", 0)
    service.on("/a", Reply("made", delay=1.5))
    steps = f"[http: {{url: '{service.url}/a', method: POST}}, script: Source]"
    execution = workspace.load(f"operations: {{Main: {{steps: {steps}}}}}").start()
    with ThreadPoolExecutor() as threads:
        running = threads.submit(execution.run)
        eventually(lambda: service.hits)
        execution.interrupt()
        assert running.result(60).status == "interrupted"
    assert workspace.store.resume("last").result == "made"
    assert len(service.hits) == 1


@pytest.mark.parametrize("status", [200, 500])
def test_layers_count_against_the_limit(workspace, service, status):
    packed = gzip.compress(zlib.compress(bytes(5_000_000)))
    service.on("/a", Reply(packed, status, {"Content-Encoding": "deflate, gzip"}))
    run = workspace.run_steps("- http: {connection: Api, path: /a}", API + "limits: {response_bytes: 100000}\n")
    assert "limits.response_bytes" in run.error["message"]


def test_a_stream_is_unpacked_within_the_limit(workspace, service):
    packed = gzip.compress(gzip.compress(b": " + b"a" * 5_000_000))
    headers = {"Content-Encoding": "gzip, gzip", "Content-Type": "text/event-stream"}
    service.on("/chat/completions", Reply(packed, headers=headers))
    prelude = f"connections: {{M: {{type: openai, base_url: '{service.url}'}}}}\nlimits: {{response_bytes: 100000}}\n"
    run = workspace.run_steps("- agent: {connection: M, model: m, prompt: Hi, stream: true}", prelude)
    assert "limits.response_bytes" in run.error["message"]


@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_unpacking_gives_small_pieces_however_the_bytes_arrive(size):
    text = b"abc" * 2**16
    packed = zlib.compress(gzip.compress(text) + b"\0\0" + gzip.compress(b"end"), wbits=-15)
    chunks = [packed[at : at + size] for at in range(0, len(packed), size)]
    pieces = list(bodies.unpacked(chunks, "gzip, deflate", iter))
    assert b"".join(pieces) == text + b"end"
    assert max(map(len, pieces)) <= 2**16


def test_the_pool_closes_what_it_has_no_room_for(workspace, monkeypatch):
    monkeypatch.setattr(pool, "_MOST_IDLE", 3)
    monkeypatch.setattr(pool, "_IDLE_SECONDS", 600)
    with ExitStack() as stack:
        servers = [stack.enter_context(Raw(answering())) for _ in range(8)]
        assert workspace.run_steps("".join(f"- http: {one.url}\n" * 2 for one in servers)).error is None
        assert [len(one.peers) for one in servers] == [1] * 8
        eventually(lambda: [one.peers[0].fileno() >= 0 for one in servers] == [False] * 5 + [True] * 3)
        assert all(line.socket._socket.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE) for line in pool._expiry)


def test_a_connection_that_the_server_has_closed_is_not_used_again(workspace):
    with Raw(answering()) as server:
        step = f"- http: {{url: '{server.url}', method: POST}}"
        workspace.run_steps(step)
        server.peers[0].shutdown(socket.SHUT_RDWR)
        assert workspace.run_steps(step).result == "ok"


@pytest.mark.parametrize("after", ["farewell", "response"])
def test_a_connection_with_more_tls_than_its_response_is_not_used_again(workspace, tls, after):
    def serve(peer, server):
        server.head(peer)
        # Both records then arrive at once, and the socket stays open.
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        peer.sendall(OK + b"Content-Length: 2\r\n\r\nok")
        if after == "response":
            peer.sendall(OK + b"Content-Length: 5\r\n\r\nstray")
        else:
            peer.setblocking(False)
            with suppress(ssl.SSLWantReadError):
                peer.unwrap()
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
        server.closed.wait()

    if not hasattr(socket, "TCP_CORK"):
        pytest.skip("needs TCP_CORK")
    with Raw(serve, tls=tls) as server:
        run = workspace.run_steps(f"- http: {{url: '{server.url}', method: POST}}\n" * 2)
    assert (run.error, run.result) == (None, "ok")


@pytest.mark.parametrize(("framing", "result"), [(b"", "ok"), (b"Content-Length: 3\r\n", None)])
def test_tls_may_end_without_its_farewell_if_the_response_is_whole(workspace, tls, framing, result):
    with Raw(lambda peer, server: server.head(peer) and peer.sendall(OK + framing + b"\r\nok"), tls=tls) as server:
        assert workspace.run_steps(f"- http: {server.url}").result == result


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_shares_no_connection(workspace):
    with Raw(answering()) as server:
        workspace.run_steps(f"- http: {server.url}")
        child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(len(pool._expiry)))
        child.start()
        child.join()
        assert child.exitcode == 0
        assert (workspace.run_steps(f"- http: {server.url}").result, len(server.peers)) == ("ok", 1)


def test_plain_http_loads_no_certificates(workspace, service):
    assert workspace.run_steps("- http: {connection: Api}", API).error is None
    assert network._shared.cache_info().currsize == 0


def test_large_bodies_cross_tls_on_one_connection(workspace, tls):
    def echo(peer, server):
        while server.head(peer):
            peer.sendall(OK + b"Content-Length: 300000\r\n\r\n" + peer.makefile("rb").read(300_000))

    with Raw(echo, tls=tls) as server:
        step = f"- http: {{url: '{server.url}', method: POST, body: \"{{{{ 'abc' * 100000 }}}}\"}}\n"
        assert workspace.run_steps(step * 2).result == "abc" * 100_000
        assert len(server.peers) == 1


def test_the_systems_store_is_trusted_beside_certifi(workspace, tls, monkeypatch, tmp_path):
    monkeypatch.delenv("SSL_CERT_FILE")
    with Raw(answering(), tls=tls) as server:
        assert "CERTIFICATE_VERIFY_FAILED" in workspace.run_steps(f"- http: {server.url}").error["message"]
        network._shared.cache_clear()
        store = tmp_path / "authority.pem"
        monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", lambda self: self.load_verify_locations(store))
        assert workspace.run_steps(f"- http: {server.url}").result == "ok"
    assert network.tls_context().cert_store_stats()["x509_ca"] > 50


def test_a_certificate_for_another_host_is_refused(workspace, tls):
    with Raw(answering(), tls=tls) as server:
        assert "mismatch" in workspace.run_steps(f"- http: https://localhost:{server.port}").error["message"]
        assert not server.heads


def tunnel(peer, server):
    host, port = server.head(peer).split()[1].split(":")
    with socket.create_connection((host, int(port))) as far:
        peer.sendall(OK + b"\r\n")
        while data := (ready := select.select([peer, far], [], [])[0][0]).recv(65536):
            (far if ready is peer else peer).sendall(data)


@pytest.mark.parametrize("proxy_has_tls", [False, True])
def test_https_goes_through_a_proxy(workspace, tls, monkeypatch, proxy_has_tls):
    with Raw(answering(), "127.0.0.2", tls) as server, Raw(tunnel, tls=tls if proxy_has_tls else None) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:p%40ss@"))
        assert workspace.run_steps(f"- http: {server.url}\n" * 2).result == "ok"
    assert [b64encode(b"me:p@ss").decode() in head for head in proxy.heads + server.heads] == [True, False, False]


@pytest.mark.parametrize(("password", "result"), [("pw", "ok"), ("wrong", None)])
def test_a_write_goes_through_socks(workspace, monkeypatch, password, result):
    def serve(peer, server):
        for asked, answer in (
            (b"\5\1\2", b"\5\2"),
            (b"\1\2me\2pw", b"\1\0"),
            (b"\5\1\0\3\11shop.test\0P", b"\5\0\0\3\1a\0\0"),
        ):
            peer.sendall(answer if peer.recv(100) == asked else b"\1\1")
        answering()(peer, server)

    with Raw(serve) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://me:{password}@127.0.0.1:{proxy.port}")
        run = workspace.run_steps("- http: {url: http://shop.test/a, method: POST}")
    assert run.result == result
    assert result or run.error["message"].endswith("cannot connect to shop.test:80: the SOCKS proxy refused the login")


@pytest.fixture(params=["plain", "tls", "forwarded", "tunnel", "tunnel in tls"])
def reached(request, tls, monkeypatch):
    """Starts a server for `serve`, and gives its address, in each way that a request can travel."""
    way = request.param
    with ExitStack() as stack:

        def start(serve):
            server = stack.enter_context(Raw(serve, "127.0.0.2", None if way in ("plain", "forwarded") else tls))
            if way == "forwarded":
                monkeypatch.setenv("HTTP_PROXY", server.url)
            elif way.startswith("tunnel"):
                proxy = stack.enter_context(Raw(tunnel, tls=tls if way == "tunnel in tls" else None))
                monkeypatch.setenv("HTTPS_PROXY", proxy.url)
            return server.url

        yield start


def post(url, size):
    return f"- http: {{url: '{url}', method: POST, body: \"{{{{ 'a' * {size} }}}}\"}}"


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 200_000])
def test_a_write_whose_head_has_arrived_is_in_doubt(workspace, reached, size):
    url = reached(lambda peer, server: server.head(peer))
    assert "outcome is unknown" in workspace.run_steps(post(url, size)).error["message"]


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 200_000])
def test_a_write_of_which_no_byte_has_left_is_not_in_doubt(workspace, reached, monkeypatch, size):
    url = reached(answering())
    assert workspace.run_steps(f"- http: {url}").result == "ok"
    # The connection breaks just after the pool has found it sound.
    next(reversed(pool._expiry)).socket._socket.shutdown(socket.SHUT_RDWR)
    monkeypatch.setattr("operations.http.sockets.Socket.is_quiet", lambda self: True)
    message = workspace.run_steps(post(url, size)).error["message"]
    assert "cannot connect" in message
    assert "unknown" not in message


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 403 Forbidden\r\n\r\n", OK + b"\r\n"])
@pytest.mark.parametrize("proxy_has_tls", [False, True])
def test_a_tunnel_that_fails_leaves_no_write_in_doubt(workspace, tls, monkeypatch, answer, proxy_has_tls):
    with (
        Raw(answering(), "127.0.0.2", tls) as server,
        Raw(lambda peer, proxy: proxy.head(peer) and peer.sendall(answer), tls=tls if proxy_has_tls else None) as proxy,
    ):
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        message = workspace.run_steps(post(server.url, 1)).error["message"]
    assert "cannot connect" in message
    assert "unknown" not in message


def test_a_write_is_sent_even_if_its_answer_came_with_the_handshake(workspace, tls):
    # In TLS 1.2 the server ends the handshake, so its last record and an early answer can share a packet.
    tls.maximum_version = ssl.TLSVersion.TLSv1_2

    def serve(peer, server):
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        secure = tls.wrap_bio(incoming, outgoing, server_side=True)
        while not secure.version():
            peer.sendall(outgoing.read())
            incoming.write(peer.recv(65536))
            with suppress(ssl.SSLWantReadError):
                secure.do_handshake()
        secure.write(OK + b"Content-Length: 2\r\n\r\nok")
        peer.sendall(outgoing.read())
        incoming.write(peer.recv(65536))
        server.heads.append(secure.read())

    with Raw(serve) as server:
        assert workspace.run_steps(post(f"https://127.0.0.1:{server.port}", 1)).result == "ok"
        eventually(lambda: server.heads)
        assert server.heads[0].startswith(b"POST / ")


@pytest.mark.parametrize(("exceptions", "result"), [("10.0.0.0/8", "proxy"), ("a.test, 127.0.0.0/8", "ok")])
def test_http_goes_through_a_proxy_unless_it_is_excepted(workspace, monkeypatch, exceptions, result):
    with Raw(answering(), "127.0.0.2") as server, Raw(answering(b"proxy")) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", exceptions)
        assert workspace.run_steps(f"- http: {server.url}/a").result == result


def test_a_malformed_proxy_is_named(workspace, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://a..b:1")
    with Raw(answering(), "127.0.0.2") as server:
        assert "settings of this machine are unusable" in workspace.run_steps(f"- http: {server.url}").error["message"]


@pytest.mark.parametrize(
    ("entry", "covered", "other"),
    [
        ("a.test", "a.test", "aa.test"),
        (".A.test", "b.a.test", "a.test.org"),
        ("*.a.test", "b.a.test", "a.test"),
        ("a.test:80,b.test:443", "x.b.test", "a.test"),
        ("10.1.0.0/16", "10.1.200.3", "10.2.0.1"),
        ("10.1.2.3:443 2.4", "10.1.2.3", "10.1.2.4"),
        ("fd00::/8", "fd00::1", "10.0.0.1"),
        ("[fd00::1]:443,fd00::2:443", "fd00::1", "fd00::2"),
    ],
)
def test_no_proxy_entries(monkeypatch, entry, covered, other):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", entry)
    assert [network.proxy_for("https", host, 443) for host in (covered, other)] == [None, "http://127.0.0.1:1"]
