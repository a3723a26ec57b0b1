"""Script functions that send mail. As in Jitterbit, they give a failure as text, which a script has to look at."""

from __future__ import annotations

import re
from dataclasses import replace

from engine import OperationName, StepContext, StepError, script_function
from operations.email.addresses import addresses_in
from operations.email.connection import MailServer
from operations.email.effect import send

_HOST_AND_PORT = re.compile(r"([^:]+):([0-9]{1,5})")


@script_function("SendEmail")
def send_email(
    host: StepContext,
    sender: str,
    to: str,
    subject: str,
    body: str,
    servers: str = "",
    account: str = "",
    password: str = "",
    cc: str = "",
    bcc: str = "",
    reply_to: str = "",
    use_ssl: bool = False,
) -> str:
    """Sends a mail. Gives "" if every recipient got it, and otherwise what went wrong, which fails the run if unused.

    Commas separate addresses. `servers` is the name of an `smtp` connection or a `host:port`, or several to try in
    turn, and by default the project's first `smtp` connection. An empty `sender` is that connection's `from`. A host
    is reached with TLS whatever `use_ssl` says, unless it is this machine.

    SendEmail("sync@example.com", "ops@example.com", "Sync done", "All orders are in.")  // ""
    """
    try:
        found = _servers(servers, host)
        if account:
            found = [replace(server, username=account, password=password) for server in found]
        if use_ssl:
            found = [_encrypted(server) for server in found]
        texts = {"from": sender or found[0].sender, "to": to, "cc": cc, "bcc": bcc, "reply_to": reply_to}
        addresses = {key: addresses_in(text, key, host) for key, text in texts.items()}
        send(found, {**addresses, "subject": subject, "body": body}, host)
    except StepError as error:
        host.log(f"SendEmail failed: {error.message}", "warning")
        host.give_failure(error)
        return error.message
    return ""


@script_function("SendSystemEmail")
def send_system_email(host: StepContext, to: str, subject: str, body: str) -> str:
    """`SendEmail` by the project's first `smtp` connection, with that connection's `from` as the sender.

    SendSystemEmail("ops@example.com", "Sync done", "All orders are in.")  // ""
    """
    return str(send_email.run(host, "", to, subject, body))


@script_function("SendEmailMessage")
def send_email_message(host: StepContext, notification: OperationName) -> str:
    """Sends a notification, which here is an operation with an `email` step. Gives "", or what went wrong.

    SendEmailMessage("<TAG>email:Tell Ops</TAG>")  // ""
    """
    error = host.call(notification).error
    if error:
        host.give_failure(error)
    return error.message if error else ""


def _servers(names: str, step: StepContext) -> list[MailServer]:
    connections = step.project.connections_for("smtp")
    wanted = [name.strip() for name in re.split("[,;]", names) if name.strip()] or connections[:1]
    if not wanted:
        raise StepError('the project has no mail server; add a connection with "type: smtp"', retryable=False)
    return [step.connection(name) if name in connections else _by_host(name) for name in wanted]


def _by_host(name: str) -> MailServer:
    written = _HOST_AND_PORT.fullmatch(name)
    if written and not 0 < int(written[2]) < 65536:
        raise StepError(f'the mail server "{name}" has no valid port', retryable=False)
    return MailServer(written[1], int(written[2])) if written else MailServer(name)


def _encrypted(server: MailServer) -> MailServer:
    return server if server.security == "tls" else replace(server, security="tls" if server.port == 465 else "starttls")
