import json

import pytest

from operations.email.functions import send_email, send_email_message, send_system_email
from tests.engine.script.reference import entry_for


@pytest.mark.parametrize("function", [send_email, send_email_message, send_system_email], ids=lambda one: one.name)
def test_the_examples_hold(mailbox, run_with, function):
    (example,) = entry_for(function).examples
    script, expected = example.split("  // ")
    assert run_with(mailbox, {"script": script}).result == json.loads(expected)
    assert [(one.mail_from, one.rcpt_tos) for one in mailbox.envelopes] == [("sync@example.com", ["ops@example.com"])]


def test_a_server_given_by_the_script_after_one_that_is_down(start_mailbox, run_with, login, workspace, closed_port):
    default, other = start_mailbox(), start_mailbox()
    servers = f"127.0.0.1:{closed_port}, 127.0.0.1:{other.port}"
    script = f'SendEmail("a@example.com", "b@example.com, c@example.com", "s", "t", "{servers}", "sync", $given,'
    script += ' "d@example.com", "e@example.com", "f@example.com")'
    run = run_with(default, {"script": script}, login["password"])
    assert (run.result, default.envelopes, other.mails[0]["Reply-To"]) == ("", [], "f@example.com")
    assert other.envelopes[0].rcpt_tos == [f"{name}@example.com" for name in "bcde"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('SendSystemEmail("nobody@example.com", "s", "t")', "550 no such user"),
        ('SendSystemEmail("a@example.com\\r\\nBcc: b@example.com", "s", "t")', "not a mail address"),
        ('SendEmail("", "a@example.com", "s", "t", "Mail", "", "", "", "", "", true)', "does not offer STARTTLS"),
    ],
)
def test_a_failure_is_text_and_a_warning(mailbox, run_with, workspace, script, message):
    assert message in run_with(mailbox, {"script": f"$said = {script}"}).result
    assert (workspace.statuses(), mailbox.envelopes) == ([("Main", "success_with_warning")], [])


def test_a_notification_reads_the_globals_and_gives_its_failure(mailbox, run_with):
    step = {"script": '$said = SendEmailMessage("<TAG>Email Messages/Tell Ops</TAG>")'}
    run_with(mailbox, step, "order 7")
    assert mailbox.mails[0]["Subject"] == "About order 7"
    assert "does not offer STARTTLS" in run_with(mailbox, step, security="starttls").result


def test_a_project_without_a_mail_server(workspace):
    assert (
        "type: smtp" in workspace.run_steps("""- script: $said = SendSystemEmail("a@example.com", "s", "t")""").result
    )
