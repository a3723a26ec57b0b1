"""A stand-in for the shop and the mail server, so that the example runs without any account.

It has 250 invented orders, and gets another every ten seconds. Mail is printed.
"""

import argparse
import json
import secrets
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import parse_qsl, urlsplit

CLIENT = {"client_id": "order-sync", "client_secret": "stand-in-secret"}
NAMES = [("Ada", "Example"), ("Zoë", "O'Sample"), ("Lin", "Placeholder")]
FIRST_ORDER = datetime(2026, 1, 5, tzinfo=UTC)


def order(number):
    first, last = NAMES[number % len(NAMES)]
    return {
        "id": 1000 + number,
        "customer": {"first_name": first, "last_name": last, "email": f"Customer{number % len(NAMES)}@Example.com"},
        "status": "shipped" if number % 4 else "open",
        "total": f"{number * 7 % 200}.{number % 100:02}",
        "test": number % 50 == 25,
        "updated_at": f"{FIRST_ORDER + timedelta(minutes=number):%Y-%m-%dT%H:%M:%SZ}",
    }


class Shop(ThreadingHTTPServer):
    def __init__(self, port, seconds_per_order=10):
        super().__init__(("127.0.0.1", port), ShopHandler)
        self.token = secrets.token_hex(16)
        self._started = time.monotonic()
        self._seconds_per_order = seconds_per_order

    def orders(self):
        added = int((time.monotonic() - self._started) / self._seconds_per_order)
        return [order(number) for number in range(1, 251 + added)]


class ShopHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        if self.path != "/oauth/token" or not CLIENT.items() <= form.items():
            return self.answer(401, {"error": "invalid_client"})
        return self.answer(200, {"access_token": self.server.token, "token_type": "Bearer", "expires_in": 3600})

    def do_GET(self):
        if self.headers.get("Authorization") != f"Bearer {self.server.token}":
            return self.answer(401, {"error": "invalid_token"})
        query = dict(parse_qsl(urlsplit(self.path).query))
        changed = [one for one in self.server.orders() if one["updated_at"] >= query.get("updated_since", "")]
        start = int(query.get("cursor", 0))
        end = start + int(query.get("limit", 100))
        return self.answer(200, {"orders": changed[start:end], "next_cursor": str(end) if changed[end:] else None})

    def answer(self, status, data):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())


class Mailbox(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), MailHandler)


class MailHandler(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 stand-in\r\n")
        while (command := self.rfile.readline()[:4].upper()) not in (b"QUIT", b""):
            if command == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                lines = iter(lambda: self.rfile.readline() or b".\r\n", b".\r\n")
                mail = message_from_bytes(b"".join(lines), policy=policy.default)
                print(f"\nMail to {mail['To']}: {mail['Subject']}\n\n{mail.get_body().get_content()}", flush=True)
            self.wfile.write(b"250 OK\r\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8710, help="SHOP_URL must name it")
    parser.add_argument("--mail-port", type=int, default=8725, help="MAIL_PORT must name it")
    options = parser.parse_args()
    try:
        shop, mailbox = Shop(options.port), Mailbox(options.mail_port)
    except OSError as error:
        parser.error(f"cannot listen: {error.strerror}; choose other ports")
    threading.Thread(target=mailbox.serve_forever, daemon=True).start()
    print(f"The shop is at http://127.0.0.1:{options.port}, and mail goes to port {options.mail_port}.", flush=True)
    with suppress(KeyboardInterrupt):
        shop.serve_forever()
