"""What the service needs from the operating system."""

import errno
import resource
import socket
from contextlib import suppress

from engine.errors import UsageError

_ADVICE = {
    errno.EADDRINUSE: "another program has that port; stop it, or choose another with --port",
    errno.EACCES: "this user may not use that port; choose one above 1023 with --port",
}


def listen(host: str, port: int) -> socket.socket:
    """Raises UsageError."""
    if not host:
        # To the system, no address means all of them.
        raise UsageError("--host is empty; leave it out, or give 0.0.0.0 to let other machines connect")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        advice = _ADVICE.get(getattr(error, "errno", 0), "--host should be an address of this machine")
        raise UsageError(f"cannot listen on {host}, port {port}: {advice}") from None
    # Connections inherit this. Without it, each response's body waits for the acknowledgement of its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def allow_open_files(runs: int) -> None:
    """Raise the limit, usually 256 or 1,024 files. Each run holds a lock, its caller's socket and its own."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * runs + 2048
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard >= 0 else wanted, hard))
