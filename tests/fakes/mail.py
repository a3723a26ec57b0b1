"""A real SMTP server, as fixtures."""

import asyncio
import socket
import ssl
from email import message_from_bytes, policy

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

LOGIN = {"username": "sync", "password": "made-up-pässword"}


class Mailbox:
    """A real SMTP server. An address or a subject tells it how to misbehave."""

    def __init__(self, **options):
        self.envelopes = []
        self.was_encrypted = []
        self.most_recipients = 100
        # How many more times an address is told to try later.
        self.refusals = {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._controller = Controller(self, "127.0.0.1", self.port, ready_timeout=60, server_hostname="test", **options)
        self._controller.start()

    def stop(self):
        self._controller.stop()

    @property
    def mails(self):
        return [message_from_bytes(envelope.content, policy=policy.default) for envelope in self.envelopes]

    @property
    def delivered(self):
        return [address for envelope in self.envelopes for address in envelope.rcpt_tos]

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.startswith("cut@"):
            server.transport.close()
        elif address.startswith("slow@"):
            await asyncio.sleep(60)
        elif address.startswith(("nobody@", "busy@")):
            return "550 no such user" if address.startswith("nobody@") else "451 try later"
        elif len(envelope.rcpt_tos) >= self.most_recipients:
            return "452 too many recipients"
        elif self.refusals.get(address):
            self.refusals[address] -= 1
            return "450 greylisted"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if b"Subject: spam" in envelope.content:
            return "554 looks like spam"
        self.envelopes.append(envelope)
        self.was_encrypted.append(server.transport.get_extra_info("ssl_object") is not None)
        if b"Subject: cut" in envelope.content:
            server.transport.close()
        return "250 OK"


@pytest.fixture
def start_mailbox(workspace):
    """`security` is None, "starttls" or "tls". The project's folder gets the authority's certificate as ca.pem."""
    started = []

    def start(security=None, name="127.0.0.1", **options):
        if security:
            authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert(name).configure_cert(context)
            workspace.project.mkdir(exist_ok=True)
            authority.cert_pem.write_to_path(workspace.project / "ca.pem")
            options |= {"ssl_context" if security == "tls" else "tls_context": context}
        options |= {"authenticator": authenticate, "auth_require_tls": security == "starttls"}
        started.append(Mailbox(**options))
        return started[-1]

    yield start
    for mailbox in started:
        mailbox.stop()


def authenticate(server, session, envelope, mechanism, given):
    return AuthResult(success=[given.login.decode(), given.password.decode()] == list(LOGIN.values()), handled=False)


@pytest.fixture
def login():
    return LOGIN


@pytest.fixture
def mailbox(start_mailbox):
    return start_mailbox()
