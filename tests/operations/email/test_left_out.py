"""Recipients that a server refuses, while it takes the others."""

import pytest

MANY = [f"p{number}@example.com" for number in range(7)]
STEP = {"email": {"connection": "Mail", "to": "{{ given }}"}}


def test_too_many_recipients_get_further_transactions(mailbox, run_with):
    mailbox.most_recipients = 3
    assert run_with(mailbox, STEP, MANY).status == "success"
    assert [envelope.rcpt_tos for envelope in mailbox.envelopes] == [MANY[:3], MANY[3:6], MANY[6:]]
    assert len({(mail["To"], mail["Message-ID"]) for mail in mailbox.mails}) == 1


def test_anyone_left_out_fails_the_step(mailbox, run_with):
    step = {"email": {"connection": "Mail", "to": "nobody@example.com", "bcc": "{{ given }}"}, "retry": 3}
    mailbox.most_recipients = 4
    message = run_with(mailbox, step, MANY).error["message"]
    assert message.startswith("the mail was sent, but not to nobody@example.com:")
    assert (message.endswith("550 no such user"), mailbox.delivered) == (True, MANY)


def test_resume_sends_only_to_those_left_out(mailbox, run_with, workspace):
    mailbox.refusals = {MANY[1]: 2, MANY[2]: 1}
    run = run_with(mailbox, STEP, MANY[:3])
    assert f"not to {MANY[1]}, {MANY[2]}:" in run.error["message"]
    assert f"not to {MANY[1]}:" in workspace.store.reopen(run.id).run().error["message"]
    assert workspace.store.reopen(run.id).run().status == "success"
    assert mailbox.delivered == [MANY[0], MANY[2], MANY[1]]


def test_a_retry_sends_only_to_those_left_out(mailbox, run_with):
    mailbox.refusals = {MANY[1]: 2, MANY[2]: 1}
    run = run_with(mailbox, STEP | {"retry": {"attempts": 3, "delay": 0}}, MANY[:3])
    assert (run.error, mailbox.delivered) == (None, [MANY[0], MANY[2], MANY[1]])


def test_a_script_is_told_who_was_left_out(mailbox, run_with):
    mailbox.most_recipients = 3
    run = run_with(
        mailbox, {"script": '$said = SendSystemEmail($given, "s", "t")'}, ", ".join([*MANY, "nobody@example.com"])
    )
    assert ("not to nobody@example.com:" in run.result, mailbox.delivered) == (True, MANY)


@pytest.mark.parametrize("call", ['SendSystemEmail($given, "s", "t")', 'SendEmailMessage("<TAG>email:Tell Ops</TAG>")'])
def test_a_failure_that_a_script_throws_away_fails_the_run(mailbox, run_with, workspace, call):
    mailbox.refusals = {"ops@example.com": 2}
    recipients = "ops@example.com, a@example.com"
    assert run_with(mailbox, {"script": f'If({call} != "", "seen")'}, recipients).result == "seen"
    mailbox.envelopes.clear()
    run = run_with(mailbox, {"script": f"{call}; 1"}, recipients)
    assert "ops@example.com: 450 greylisted" in run.error["message"]
    assert workspace.store.reopen(run.id).run().status == "success"
    assert mailbox.delivered == ["a@example.com"] * ("$given" in call) + ["ops@example.com"]


def test_a_recorded_test_fails_in_the_same_way(mailbox, run_with, workspace):
    run = run_with(mailbox, STEP, [MANY[0], "nobody@example.com"])
    workspace.cli("test", workspace.project, "--from", run.id)
    workspace.cli("test", workspace.project)
    assert (run.status, mailbox.delivered) == ("error", MANY[:1])
