"""Refresh tokens, signing in through a browser and JWTs, against Authlib's authorization server."""

import json
from contextlib import closing
from threading import Thread
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlsplit
from urllib.request import urlopen

import pytest
from joserfc.jwk import ECKey, RSAKey

import engine
from tests.fakes.authorization import CLIENT_SECRET, FIRST_REFRESH_TOKEN, Authorization

PROJECT = """
    name: signed
    variables:
      host: {env: AUTH_URL}
      secret: {env: CLIENT_SECRET, secret: true}
      refresh: {env: REFRESH_TOKEN, secret: true}
      key: {env: JWT_KEY, secret: true, default: ""}
    connections:
      Api:
        type: http
        base_url: "{{ host }}"
        auth: {oauth2: {token_url: "{{ host }}/token", %s}}
    operations:
      Main: {steps: [http: {connection: Api, path: /me}]}
"""
CLIENT = 'client_id: sync, client_secret: "{{ secret }}"'
REFRESHING = PROJECT % (CLIENT + ', refresh_token: "{{ refresh }}"')
BROWSER = ', scope: read, authorize_url: "{{ host }}/authorize"'
KIM = {"user": "kim"}


@pytest.fixture
def server(monkeypatch):
    with closing(Authorization()) as opened:
        environment = {"AUTH_URL": opened.url, "CLIENT_SECRET": CLIENT_SECRET, "REFRESH_TOKEN": FIRST_REFRESH_TOKEN}
        for name, value in (environment | {"AUTHLIB_INSECURE_TRANSPORT": "1"}).items():
            monkeypatch.setenv(name, value)
        yield opened


def run_anew(workspace):
    """With another store object, so that no connection has a token in memory."""
    with closing(engine.Store(workspace.store_url or workspace.store_path)) as store:
        return engine.load(workspace.project, store).run()


def browse(address):
    Thread(target=lambda: urlopen(address).close(), daemon=True).start()


def test_a_rotated_token_is_kept_encrypted(workspace, either_store, server):
    workspace.write(REFRESHING)
    for _ in range(3):
        assert run_anew(workspace).result == KIM
        server.access_tokens.clear()
    assert server.grants == [("refresh_token", 200)] * 3
    stored = workspace.stored_bytes()
    assert [token for token in [*server.issued, FIRST_REFRESH_TOKEN] if token.encode() in stored] == []


def test_an_access_token_serves_later_processes(workspace, server):
    workspace.write(REFRESHING)
    assert [run_anew(workspace).result for _ in range(3)] == [KIM] * 3
    assert len(server.grants) == 1


def test_a_stored_token_that_is_refused_too_is_renewed(workspace, server):
    project = workspace.load(REFRESHING)
    for run in (project.run, lambda: run_anew(workspace), project.run):
        assert run().result == KIM
        server.access_tokens.clear()


def test_an_expired_token_is_renewed(workspace, server):
    server.lifetime = 1e-9
    project = workspace.load(REFRESHING)
    assert [project.run().result for _ in range(2)] == [KIM] * 2
    assert server.grants == [("refresh_token", 200)] * 2


def test_processes_never_spend_the_same_token(workspace, either_store, server):
    server.delay = 1.5
    workspace.write(REFRESHING)
    processes = [workspace.start("run", workspace.project, "--json") for _ in range(4)]
    assert [json.loads(process.communicate(timeout=90)[0])["result"] for process in processes] == [KIM] * 4
    assert server.grants == [("refresh_token", 200)]


@pytest.mark.cluster
def test_workers_go_on_with_the_rotated_token(pool, server):
    pool.worker(), pool.worker()
    project = pool.load(REFRESHING)
    for _ in range(3):
        assert project.run().result == KIM
        server.access_tokens.clear()
    assert server.grants == [("refresh_token", 200)] * 3


def test_a_revoked_token_says_what_to_do_and_a_new_one_works(workspace, server, monkeypatch):
    workspace.write(REFRESHING)
    assert run_anew(workspace).result == KIM
    server.access_tokens.clear()
    server.refresh_tokens = {"made-up-second-token": "lee"}
    message = run_anew(workspace).error["message"]
    assert "invalid_grant" in message and message.endswith('give the connection a new "refresh_token"')
    monkeypatch.setenv("REFRESH_TOKEN", "made-up-second-token")
    assert run_anew(workspace).result == {"user": "lee"}


@pytest.mark.slow
@pytest.mark.parametrize("client", [CLIENT, CLIENT + ", send_as: basic", "client_id: public"])
def test_signing_in(workspace, server, client):
    project = workspace.load(PROJECT % (client + BROWSER))
    assert project.run().error["message"].endswith(f"sign in with: studiolo login {workspace.project} Api")
    project.login("Api", browse)
    assert project.run().result == KIM
    server.access_tokens.clear()
    assert run_anew(workspace).result == KIM
    assert server.grants == [("authorization_code", 200), ("refresh_token", 200)]
    assert not any(token.encode() in workspace.stored_bytes() for token in server.issued)


def test_signing_in_again_changes_the_user_of_a_running_process(workspace, server):
    project = workspace.load(PROJECT % (CLIENT + BROWSER))
    project.login("Api", browse)
    assert project.run().result == KIM
    server.user = "lee"
    project.login("Api", browse)
    assert project.run().result == {"user": "lee"}


def test_the_command(workspace, server):
    workspace.write(PROJECT % (CLIENT + BROWSER))
    process = workspace.start("login", workspace.project, "Api", "--no-browser")
    address = process.stdout.readline().strip()
    with pytest.raises(HTTPError, match="400"):
        urlopen(dict(parse_qsl(urlsplit(address).query))["redirect_uri"] + "?code=other&state=wrong")
    assert b"close this tab" in urlopen(address).read()
    assert 'Signed in to "Api"' in process.communicate(timeout=60)[1]
    assert workspace.json("run", workspace.project)["result"] == KIM
    assert 'did you mean "Api"' in workspace.cli("login", workspace.project, "Apo", exit=2).stderr


def test_a_person_may_refuse(workspace, server):
    server.user = None
    with pytest.raises(engine.UsageError, match=r"has not signed you in \(access_denied"):
        workspace.load(PROJECT % (CLIENT + BROWSER)).login("Api", browse)


def test_only_a_connection_with_an_authorize_url_signs_in(workspace, server):
    with pytest.raises(engine.UsageError, match='no "authorize_url"'):
        workspace.load(REFRESHING).login("Api", browse)


JWT = PROJECT % 'client_id: sync, private_key: "{{ key }}", subject: lee, scope: read'


@pytest.mark.slow
@pytest.mark.parametrize("make", [lambda: RSAKey.generate_key(2048), lambda: ECKey.generate_key("P-256")])
@pytest.mark.parametrize("line_break", ["\n", "\\n"])
def test_a_jwt(workspace, server, monkeypatch, make, line_break):
    server.keys.append(key := make())
    monkeypatch.setenv("JWT_KEY", key.as_pem(private=True).decode().replace("\n", line_break))
    assert workspace.run(JWT).result == {"user": "lee"}
    assert server.grants == [("jwt-bearer", 200)]


def test_a_key_that_is_none(workspace, server, monkeypatch):
    monkeypatch.setenv("JWT_KEY", "keys/service.pem")
    assert 'the "private_key" cannot be used' in workspace.run(JWT).error["message"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("client_id: a", 'needs "client_secret", or one of'),
        ("client_id: a, refresh_token: b, authorize_url: c", 'takes "refresh_token" or "authorize_url", not both'),
        (CLIENT + ", subject: b", 'takes "subject" only with "private_key"'),
    ],
)
def test_mistakes(workspace, keys, words):
    assert [problem for problem in workspace.problems(PROJECT % keys) if words in problem and ".yaml:11:" in problem]
