"""All that the stored runs reach: a web service, the four model providers and a mail server, which count requests.

The web service is the proxy for `http://service.invalid`, so the addresses in a journal are the same on any port.
"""

import json
import socket
import sys
from email import message_from_bytes, policy
from urllib.parse import urlsplit

from aiosmtpd.controller import Controller

from tests.fakes import mcp_server
from tests.fakes.providers import asks, call, says
from tests.fakes.providers.server import DIALECTS
from tests.fakes.service import Reply, Service
from tests.harness import SECRET


class Outside(Service):
    def __init__(self):
        super().__init__()
        self.begin("before")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            mail_port = probe.getsockname()[1]
        self._mail = Controller(self, "127.0.0.1", mail_port, ready_timeout=60, server_hostname="test")
        self._mail.start()
        self.environment = {
            "http_proxy": self.url,
            "no_proxy": "localhost",
            "SERVICE_KEY": SECRET,
            "LATE_KEY": "a-key-that-came-late",
            "MAIL_PORT": str(mail_port),
            "MCP_PYTHON": sys.executable,
            "MCP_SERVER": mcp_server.__file__,
        }

    def __exit__(self, *exception):
        self._mail.stop()
        super().__exit__(*exception)

    def begin(self, phase):
        """Each answer names the phase, so a result shows which answers came from the journal."""
        self.phase, self.seen = phase, []
        self._queued.clear()

    def answer(self, hit):
        address = urlsplit(hit.target)
        provider = address.path.split("/")[1]
        line = f"{hit.method} {address.path}" + (f"?{address.query}" if address.query else "")
        # The wording of a model request is free to change. The model's answer repeats the tool results in it.
        extras = () if provider in DIALECTS else (hit.text, hit.headers.get("idempotency-key"))
        self.seen.append(" ".join(filter(None, (line, *extras))))
        if self._queued[address.path]:
            return self._queued[address.path].popleft()
        if provider in DIALECTS:
            return self._as_model(DIALECTS[provider](), address.path, hit.json)
        return Reply({"path": address.path, "phase": self.phase})

    def _as_model(self, dialect, path, request):
        """The model's name is its script: `a+b.c` calls the tools a and b in one turn, then c, and then answers."""
        name = request.get("model") or path.rpartition("/")[2].partition(":")[0]
        results, made = dialect.results(request), 0
        reply = says(f"{self.phase}: {json.dumps(results)}")
        for turn in name.replace("%2B", "+").split(".") if name != "plain" else ():
            if made == len(results):
                reply = asks(
                    *(call(tool, ARGUMENTS.get(tool), f"call{made}{n}000") for n, tool in enumerate(turn.split("+")))
                )
                break
            made += len(turn.split("+"))
        dialect.tag = self.phase
        body = dialect.render(reply, request)
        if not (request.get("stream") or path.endswith(":streamGenerateContent")):
            return Reply(body)
        events = [event if isinstance(event, str) else json.dumps(event) for event in dialect.events(body, request)]
        return Reply("".join(f"data: {event}\n\n" for event in events), headers={"Content-Type": "text/event-stream"})

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.seen.append(f"MAIL {','.join(envelope.rcpt_tos)} {mail['Subject']}")
        return "250 OK"


ARGUMENTS = {
    "look_up": {"key": "a"},
    "refund": {"amount": 30},
    "read_file": {"path": "notes.txt"},
    "append_line": {"path": "notes.txt", "line": "added"},
}
