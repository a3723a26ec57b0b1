"""Sending a mail as an effect."""

from __future__ import annotations

from engine import EffectKind, StepContext, StepError, Value
from operations.email.addresses import one_line, parts_of
from operations.email.connection import MailServer


class SendMail(EffectKind):
    """The request is the mail. The outcome has the reason for each recipient that was `refused`."""

    example = "sent"

    def summary(self, request: Value) -> str:
        return f'the mail "{request["subject"]}" to {", ".join(_recipients(request))}'

    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The sender is left out, because it mostly comes from the environment."""
        return {key: value for key, value in request.items() if key != "from"}

    def to_answer(self, request: Value, outcome: Value) -> Value:
        return outcome if outcome["refused"] else "sent"

    def from_answer(self, request: Value, answer: Value) -> Value:
        if answer in (None, "sent", {}):
            return {"refused": {}}
        if not isinstance(answer, dict) or list(answer) != ["refused"] or not isinstance(answer["refused"], dict):
            raise ValueError('should be "sent", or "refused" with a mapping of addresses to reasons')
        return answer


_SEND_MAIL = SendMail("email")


def _recipients(mail: dict[str, Value]) -> list[str]:
    return list(dict.fromkeys(parts_of(address)[1] for key in ("to", "cc", "bcc") for address in mail.get(key, ())))


def send(servers: list[MailServer], parts: dict[str, Value], step: StepContext) -> str:
    """Sends by the first server that can be reached. Gives what it logged about refused recipients, if anything.

    `parts` has `subject`, `body`, `html`, and lists of addresses as `from`, `to`, `cc`, `bcc` and `reply_to`.
    """
    if len(parts["from"]) != 1:
        raise StepError('a mail needs one sender; give "from" here or on the connection', retryable=False)
    mail = {key: value for key, value in parts.items() if value}
    mail |= {"from": parts["from"][0], "subject": one_line(parts["subject"])}
    recipients = _recipients(mail)
    if not recipients:
        raise StepError('the mail has no recipient: "to" is empty', retryable=False)
    # A repeat has the same Message-ID, by which many mail programs show it only once.
    key = step.idempotency_key(mail)

    def perform() -> Value:
        from operations.email.delivery import Delivery
        from operations.email.message import compose

        envelope = (parts_of(mail["from"])[1], recipients, compose(mail, key))
        for server in servers[:-1]:
            try:
                return {"refused": Delivery(server, step).send(*envelope)}
            except StepError as error:
                if error.outcome_unknown or not error.retryable:
                    raise
        return {"refused": Delivery(servers[-1], step).send(*envelope)}

    outcome = step.effect(_SEND_MAIL, mail, perform, repeatable=step.idempotent)
    if not outcome or not outcome["refused"]:
        return ""
    # No failure, because a retry would send it to the others again.
    refused = ", ".join(f"{address} ({reason})" for address, reason in outcome["refused"].items())
    step.log(report := f"the mail was sent, but not to {refused}", "warning")
    return report
