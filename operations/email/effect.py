"""Sending a mail as an effect."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from engine import EffectKind, StepContext, StepError, Value
from operations.email.addresses import folded, one_line, parts_of
from operations.email.connection import MailServer

# The replies for too many recipients in one transaction. The second is the older one (RFC 5321, 4.5.3.1.10).
_TOO_MANY = ("452", "552")


class SendMail(EffectKind):
    """The request is the mail, perhaps for `only` some recipients. The outcome has why each was `left_out`."""

    example = "sent"

    def summary(self, request: Value) -> str:
        return f'the mail "{request["subject"]}" to {", ".join(_recipients(request))}'

    def target(self, request: Value) -> Value:
        """A stored run may have sent its mail to the other spelling of a domain, and must still be recognised."""
        return list(map(folded, _recipients(request)))

    def content(self, request: Value) -> Value:
        return request.get("body") or request.get("html")

    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The sender is left out, because it mostly comes from the environment."""
        return {key: value for key, value in request.items() if key != "from"}

    def to_answer(self, request: Value, outcome: Value) -> Value:
        return {"refused": outcome["left_out"]} if outcome.get("left_out") else "sent"

    def from_answer(self, request: Value, answer: Value) -> Value:
        if answer in (None, "sent", {}):
            return {"left_out": {}}
        if not isinstance(answer, dict) or list(answer) != ["refused"] or not isinstance(answer["refused"], dict):
            raise ValueError('should be "sent", or "refused" with a mapping of addresses to reasons')
        return {"left_out": answer["refused"]}


_SEND_MAIL = SendMail("email")


def _recipients(mail: dict[str, Value]) -> list[str]:
    if "only" in mail:
        return list(mail["only"])
    return list(dict.fromkeys(parts_of(address)[1] for key in ("to", "cc", "bcc") for address in mail.get(key, ())))


def send(servers: list[MailServer], parts: dict[str, Value], step: StepContext) -> None:
    """Sends by the first server that can be reached. It fails unless every recipient was accepted.

    `parts` has `subject`, `body`, `html` and `attachments`, and lists of addresses as
    `from`, `to`, `cc`, `bcc` and `reply_to`.
    """
    if len(parts["from"]) != 1:
        raise StepError('a mail needs one sender; give "from" here or on the connection', retryable=False)
    mail = {key: value for key, value in parts.items() if value}
    mail |= {"from": parts["from"][0], "subject": one_line(parts["subject"])}
    if not _recipients(mail):
        raise StepError('the mail has no recipient: "to" is empty', retryable=False)
    sending, request = _Sending(servers, mail, step.idempotency_key(mail), step), mail
    while left_out := sending.send(request):
        # An effect of its own, so that a retry or a resume repeats this one alone.
        request = mail | {"only": left_out}


@dataclass
class _Sending:
    """One mail, in as many transactions as its server needs."""

    servers: list[MailServer]
    mail: dict[str, Value]
    # A repeat has the same Message-ID, by which many mail programs show it only once.
    key: str
    step: StepContext
    # The server has just refused the remaining recipients, so their effect fails without asking it again.
    # A retry or a resume starts with None here, and does ask.
    fresh_refusal: StepError | None = None

    def send(self, request: dict[str, Value]) -> list[str]:
        """Gives the recipients that were left out."""
        perform = partial(self._perform, request)
        outcome = self.step.effect(_SEND_MAIL, request, perform, repeatable=self.step.idempotent)
        if not isinstance(outcome, dict):
            return []
        if refused := outcome.get("refused"):
            # Only a format 1 journal has this key. Its run went on from here with no further effect.
            self.step.log(f"the mail was sent, but not to {', '.join(refused)}", "warning")
        return list(outcome.get("left_out", ()))

    def _perform(self, request: dict[str, Value]) -> Value:
        try:
            if self.fresh_refusal:
                raise self.fresh_refusal
            return {"left_out": self._deliver(_recipients(request))}
        except StepError as error:
            if "only" in request and not error.outcome_unknown:
                error.message = f"the mail was sent, but not to {', '.join(request['only'])}: {error.message}"
            raise

    def _deliver(self, recipients: list[str]) -> dict[str, str]:
        from operations.email.delivery import Delivery
        from operations.email.message import compose

        message, servers = compose(self.mail, self.key), list(self.servers)
        while True:
            delivery = Delivery(servers.pop(0), self.step)
            try:
                reasons = delivery.send(parts_of(self.mail["from"])[1], recipients, message)
            except StepError as error:
                if error.outcome_unknown or not error.retryable or not servers:
                    raise
            else:
                if reasons and not any(reason.startswith(_TOO_MANY) for reason in reasons.values()):
                    self.fresh_refusal = delivery.left_out(reasons)
                return reasons
