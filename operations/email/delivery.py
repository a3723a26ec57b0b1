"""One conversation with a mail server. Until the message is on its way, a failure is known to have sent nothing."""

from __future__ import annotations

import smtplib
import socket
import ssl
import threading
from base64 import b64encode
from contextlib import suppress
from typing import Any

from engine import ErrorKind, StepContext, StepError
from operations.deadline import Worker
from operations.email.addresses import ascii_domain
from operations.email.connection import MailServer
from operations.hosts import is_ip, is_loopback

_TLS_PORT = 465
_PORTS = {"tls": _TLS_PORT, "none": 25}
_REPLY_CHARS = 300


class Delivery:
    def __init__(self, server: MailServer, step: StepContext) -> None:
        self._server = server
        self._step = step
        self._port = server.port or _PORTS.get(server.security or "", 587)
        self._security = server.security or ("tls" if self._port == _TLS_PORT else None)
        self._lock = threading.Lock()
        self._client: smtplib.SMTP | None = None
        self._is_greeted = False
        self._abandoned = False
        self._is_under_way = False

    def send(self, sender: str, recipients: list[str], message: bytes) -> dict[str, str]:
        """Gives the server's reason for each recipient that it refused. Call this inside an effect."""
        worker = Worker(lambda: self._converse(sender, recipients, message))
        try:
            if worker.ends_in_time(self._step, repeatable=self._step.idempotent):
                return worker.result()
        finally:
            self._hang_up()
        raise self._broken(self._step.waits.timed_out(), "timeout")

    def _hang_up(self) -> None:
        with self._lock:
            self._abandoned = True
        if self._client and (connection := self._client.sock):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _converse(self, sender: str, recipients: list[str], message: bytes) -> dict[str, str]:
        try:
            client = self._connect()
            self._log_in(client)
            refused = self._hand_over(client, sender, recipients, message)
        except ssl.SSLCertVerificationError as error:
            advice = 'if its authority is your own, name that one\'s certificate as "ca_file"'
            raise self._failure(f"its certificate is not trusted ({error.verify_message}); {advice}") from None
        except smtplib.SMTPResponseException as error:
            raise self._refusal("the mail", error.smtp_code, error.smtp_error) from None
        except (OSError, UnicodeError) as error:
            raise self._broken(self._explain(error), "timeout" if _is_silence(error) else "connection") from None
        else:
            # The mail is accepted, so nothing waits for the answer to this.
            with suppress(OSError):
                client.putcmd("quit")
            return refused
        finally:
            if self._client:
                self._client.close()

    def _connect(self) -> smtplib.SMTP:
        host, seconds = self._server.host, self._server.silence_seconds
        if not host or (":" in host and not is_ip(host)):
            raise self._failure('"host" takes just the name of the server; the port goes in "port"')
        try:
            host = ascii_domain(host)
        except UnicodeError:
            raise self._failure('"host" is not a valid name') from None
        # `__init__` waits for the greeting. The object is made first, so that `_hang_up` can end that wait.
        kind: Any = smtplib.SMTP_SSL if self._security == "tls" else smtplib.SMTP
        options: dict[str, Any] = {"context": self._trust()} if self._security == "tls" else {}
        client: smtplib.SMTP = kind.__new__(kind)
        self._client = client
        kind.__init__(client, host, self._port, timeout=seconds, **options)
        self._is_greeted = True
        client.ehlo_or_helo_if_needed()
        if self._security in ("tls", "none"):
            return client
        if client.has_extn("starttls"):
            client.starttls(context=self._trust())
            client.ehlo_or_helo_if_needed()
        elif self._security or not is_loopback(host):
            raise self._failure('it does not offer STARTTLS; to send without encryption, set "security: none"')
        return client

    def _trust(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._server.ca_file)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise self._failure(f'the "ca_file" {self._server.ca_file} cannot be used: {cause}') from None

    def _log_in(self, client: smtplib.SMTP) -> None:
        username, password = self._server.username, self._server.password
        if not username:
            return
        if not client.has_extn("auth"):
            raise self._failure('it offers no login; leave out "username" and "password", or check "security"')
        # smtplib's own login takes only ASCII, and tries a wrong password once for each method.
        methods = client.esmtp_features["auth"].upper().split()
        if "PLAIN" in methods:
            code, reply = client.docmd("AUTH PLAIN", _base64(f"\0{username}\0{password}"))
        else:
            code, reply = client.docmd("AUTH LOGIN")
            for answer in (username, password):
                code, reply = client.docmd(_base64(answer)) if code == 334 else (code, reply)
        if code != 235:
            raise self._refusal("the login", code, reply)

    def _hand_over(self, client: smtplib.SMTP, sender: str, recipients: list[str], message: bytes) -> dict[str, str]:
        options = [] if message.isascii() and "".join(recipients).isascii() else ["SMTPUTF8"]
        if options and not client.has_extn("smtputf8"):
            raise self._failure("it takes only addresses with ASCII before the @")
        code, reply = client.mail(sender, options)
        if code != 250:
            raise self._refusal(f"the sender {sender}", code, reply)
        replies = {recipient: client.rcpt(recipient) for recipient in recipients}
        refused = {recipient: answer for recipient, answer in replies.items() if answer[0] not in (250, 251)}
        if len(refused) == len(recipients):
            raise self.left_out({recipient: self._reply(*answer) for recipient, answer in refused.items()})
        with self._lock:
            if self._abandoned:
                raise self._failure("abandoned")
            self._is_under_way = True
        code, reply = client.data(message)
        if code != 250:
            raise self._refusal("the mail", code, reply)
        return {recipient: self._reply(*answer) for recipient, answer in refused.items()}

    def left_out(self, reasons: dict[str, str]) -> StepError:
        """The error for refused recipients. Each of the `reasons` is the server's reply, starting with its code."""
        by_reason: dict[str, list[str]] = {}
        for recipient, reason in reasons.items():
            by_reason.setdefault(reason, []).append(recipient)
        refused = "; ".join(f"{', '.join(recipients)}: {reason}" for reason, recipients in by_reason.items())
        may_pass = any(reason[0] == "4" for reason in by_reason)
        # A server that will not relay for us refuses each address too, with a code of the class 5.7 or with 530.
        is_wrong = not may_pass and not any(" 5.7." in reason or reason.startswith("53") for reason in by_reason)
        return self._failure(f"it refused {refused}", retryable=may_pass, kind="data" if is_wrong else None)

    def _explain(self, error: OSError | UnicodeError) -> str:
        if isinstance(error, ssl.SSLError):
            advice = '; if this port starts without TLS, set "security: starttls"' if self._security == "tls" else ""
            return f"TLS failed ({error.reason}){advice}"
        if _is_silence(error):
            advice = "" if self._is_greeted or self._security == "tls" else '; check "port" and "security"'
            return f'it was silent for {self._server.silence_seconds:g} s (the connection\'s "timeout"){advice}'
        cause = getattr(error, "strerror", None) or error
        return f"the connection broke: {cause}" if self._is_greeted else f"cannot connect: {cause}"

    def _reply(self, code: int, reply: bytes | str) -> str:
        text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
        text = self._step.output.mask(self._step.output.mask(text, self._server.password))
        return f"{code} {' '.join(self._step.cut(text, _REPLY_CHARS).split())}"

    def _refusal(self, what: str, code: int, reply: bytes | str) -> StepError:
        if not 400 <= code < 600:
            return self._broken(f"its answer is not SMTP: {self._reply(code, reply)}")
        return self._failure(f"it refused {what}: {self._reply(code, reply)}", retryable=code < 500)

    def _broken(self, cause: str, kind: ErrorKind = "connection") -> StepError:
        if self._is_under_way:
            cause += "; the mail was on its way, so the outcome is unknown"
        return self._failure(cause, retryable=True, unknown=self._is_under_way, kind=kind)

    def _failure(
        self, cause: str, *, retryable: bool = False, unknown: bool = False, kind: ErrorKind | None = None
    ) -> StepError:
        message = f"the mail server {self._server.host}:{self._port}: {cause}"
        return StepError(message, retryable=retryable, outcome_unknown=unknown, kind=kind)


def _is_silence(error: Exception) -> bool:
    return isinstance(error, TimeoutError) or isinstance(error.__context__, TimeoutError)


def _base64(text: str) -> str:
    return b64encode(text.encode(errors="surrogateescape")).decode()
