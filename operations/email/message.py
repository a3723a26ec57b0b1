"""A mail as the bytes that are sent."""

import re
from email.header import Header
from email.message import MIMEPart
from email.policy import SMTP
from email.utils import formatdate

from engine import Value
from operations.email.addresses import parts_of

_ADDRESS_HEADERS = {"to": "To", "cc": "Cc", "reply_to": "Reply-To"}
_LONGEST_PLAIN_HEADER = 900


def compose(mail: dict[str, Value], key: str) -> bytes:
    """The headers are written here: EmailMessage decodes `=?...?=` in text, which can bring in a line break."""
    domain = parts_of(mail["from"])[1].rpartition("@")[2]
    headers = {"From": _address(mail["from"])}
    headers |= {name: ",\r\n ".join(map(_address, mail[key])) for key, name in _ADDRESS_HEADERS.items() if key in mail}
    headers |= {
        "Subject": mail["subject"] if _is_plain(mail["subject"]) else _encoded(mail["subject"]),
        "Date": formatdate(usegmt=True),
        "Message-ID": f"<{key}@{domain}>",
        "MIME-Version": "1.0",
    }
    content = MIMEPart(SMTP.clone(cte_type="7bit"))
    if "body" in mail or "html" not in mail:
        content.set_content(_whole(mail.get("body", "")))
    if "html" in mail:
        (content.add_alternative if "body" in mail else content.set_content)(_whole(mail["html"]), subtype="html")
    for file in mail.get("attachments", ()):
        # These two types would make the file's bytes part of the mail's own structure.
        is_plain = re.fullmatch(r"(?!message/|multipart/)[\w.+-]+/[\w.+-]+", file.type, re.ASCII)
        main, _, sub = (file.type if is_plain else "application/octet-stream").partition("/")
        content.add_attachment(file.whole(), main, sub, filename=_whole(file.name).replace("=?", "=_"))
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode() + content.as_bytes()


def _address(address: str) -> str:
    name, mailbox = parts_of(address)
    return address if _is_plain(name) else f"{_encoded(name)} <{mailbox}>"


def _is_plain(text: str) -> bool:
    return text.isascii() and "=?" not in text and len(text) <= _LONGEST_PLAIN_HEADER


def _encoded(text: str) -> str:
    return Header(_whole(text), "utf-8", header_name="Reply-To").encode(linesep="\r\n")


def _whole(text: str) -> str:
    """Mail can carry neither NUL nor half a surrogate pair."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")
