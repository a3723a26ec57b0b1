import json
import socket
from types import SimpleNamespace

import pytest

import engine
from operations.email.effect import SendMail
from tests.fakes.stalling import Stalling


def email(options=None, **settings):
    return {"email": {"connection": "Mail", "to": "ada@example.com", **settings}, **(options or {})}


@pytest.mark.slow
def test_a_mail_with_all_its_parts(mailbox, run_with):
    step = email(
        to='Zoë <zoe@example.com>; "King, Ada" <ada@bücher.example>',
        cc=["cc@example.com", "zoe@example.com"],
        bcc="hidden@example.com",
        reply_to="desk@example.com",
        subject="Grüße " * 30 + "end",
        body="Hi {{ given }}\n.\nGrüße " + "x" * 2000,
        html="<p>Hi {{ given }}</p>",
    )
    run = run_with(mailbox, step, "<b>&")
    (envelope,), (mail,) = mailbox.envelopes, mailbox.mails
    assert (run.result, envelope.mail_from) == (None, "sync@example.com")
    assert envelope.rcpt_tos == ["zoe@example.com", "ada@xn--bcher-kva.example", "cc@example.com", "hidden@example.com"]
    assert [address.display_name for address in mail["To"].addresses] == ["Zoë", "King, Ada"]
    assert (mail["Subject"], mail["Reply-To"]) == (step["email"]["subject"], "desk@example.com")
    assert mail.get_body("plain").get_content().splitlines() == ["Hi <b>&", ".", "Grüße " + "x" * 2000]
    assert mail.get_body("html").get_content().strip() == "<p>Hi &lt;b&gt;&amp;</p>"
    assert envelope.content.isascii()
    assert b"hidden" not in envelope.content


@pytest.mark.parametrize(
    "text",
    [
        "x\r\nBcc: other@example.com",
        "x\u2028Bcc: other@example.com",
        "=?utf-8?q?x=0D=0ABcc:_other@example.com?=",
        'x" <other@example.com>, "y',
        "other@example.com, x\\",
        "\0\ud800\r.\r",
    ],
)
def test_text_adds_no_header_and_no_recipient(mailbox, run_with, text):
    step = email(to="{{ given }} <ada@example.com>", subject="{{ given }}", body="{{ given }}")
    assert run_with(mailbox, step, text).error is None
    (envelope,), (mail,) = mailbox.envelopes, mailbox.mails
    assert envelope.rcpt_tos == ["ada@example.com"]
    assert [address.addr_spec for address in mail["To"].addresses] == ["ada@example.com"]
    assert "Bcc" not in mail
    assert "\n" not in mail["Subject"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("a@example.com, b@example.com", "give several as a list"),
        ("a@example.com\r\nRCPT TO:<b@example.com>", "not a mail address"),
        (["a@example.com", "b"], '"to" has "b", which is not a mail address'),
        ({"a": 1}, "not a dictionary"),
        (None, "no recipient"),
    ],
)
def test_a_value_is_one_address(mailbox, run_with, given, message):
    assert message in run_with(mailbox, email(to="{{ given }}"), given).error["message"]
    assert mailbox.envelopes == []


def test_a_list_that_was_split_from_typed_text(mailbox, run_with):
    run_with(mailbox, email(to="{{ given.split(',') }}"), "a@example.com, b@example.com, ")
    assert mailbox.envelopes[0].rcpt_tos == ["a@example.com", "b@example.com"]


def test_a_comma_in_the_name_of_the_connections_sender(mailbox, run_with):
    run_with(mailbox, email(), **{"from": "Shop, Inc. <shop@example.com>"})
    (sender,) = mailbox.mails[0]["From"].addresses
    assert (sender.display_name, sender.addr_spec) == ("Shop, Inc.", "shop@example.com")


@pytest.mark.parametrize(
    ("html", "warning"),
    [("{{ given | safe }}", "safe has no effect"), ("{{ given|e }}", "e escapes twice"), ("{{ given }} | safe", None)],
)
def test_check_refuses_escaping_by_hand(workspace, html, warning):
    project = {
        "globals": {"given": ""},
        "connections": {"Mail": {"type": "smtp", "host": "127.0.0.1"}},
        "operations": {"Main": {"steps": [email(html=html)]}},
    }
    problems = workspace.problems(json.dumps(project))
    assert [warning in problem for problem in problems] == ([True] if warning else []), problems


def test_a_list_gives_several_addresses(mailbox, run_with):
    run_with(mailbox, email(to="{{ given }}", cc="{{ none }}"), ["a@example.com", "Zoë <zoë@example.com>"])
    assert mailbox.envelopes[0].rcpt_tos == ["a@example.com", "zoë@example.com"]


def test_check_finds_a_wrong_address(mailbox, run_with):
    with pytest.raises(engine.ProjectError, match='"to" has "ada", which is not a mail address'):
        run_with(mailbox, email(to="ada"))


@pytest.mark.parametrize(
    ("served", "asked", "excluded"),
    [("starttls", None, "LOGIN"), ("starttls", "starttls", "PLAIN"), ("tls", "tls", "")],
)
def test_encryption_and_login(start_mailbox, run_with, login, served, asked, excluded):
    mailbox = start_mailbox(served, auth_required=served == "starttls", auth_exclude_mechanism=[excluded])
    assert run_with(mailbox, email(), security=asked, ca_file="ca.pem", **login).error is None
    assert mailbox.was_encrypted == [True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("server", "settings", "message"),
    [
        ({"security": "starttls"}, {}, "its certificate is not trusted"),
        ({"security": "tls"}, {"security": "tls"}, "its certificate is not trusted"),
        ({"security": "starttls", "name": "other.example"}, {"ca_file": "ca.pem"}, "mismatch"),
        ({"security": "starttls"}, {"ca_file": "lost.pem"}, "lost.pem cannot be used: No such file"),
        ({"security": "starttls"}, {"ca_file": "project.yaml"}, "holds no PEM certificate"),
        ({}, {"security": "starttls"}, "does not offer STARTTLS"),
        ({}, {"security": "tls"}, 'set "security: starttls"'),
        ({"security": "tls"}, {"timeout": 0.2}, 'check "port" and "security"'),
        ({}, {"username": "sync", "password": "another-word"}, "it refused the login: 535"),
        ({}, {"host": "127.0.0.1:25"}, 'the port goes in "port"'),
    ],
)
def test_nothing_is_sent_when_the_setup_is_wrong(start_mailbox, run_with, server, settings, message):
    mailbox = start_mailbox(**server)
    assert message in run_with(mailbox, email(), **settings).error["message"]
    assert mailbox.envelopes == []


def test_another_machine_gets_plain_text_only_when_asked(mailbox, run_with, monkeypatch):
    monkeypatch.setattr("operations.email.delivery.is_loopback", lambda host: False)
    assert "does not offer STARTTLS" in run_with(mailbox, email()).error["message"]
    assert run_with(mailbox, email(), security="none").error is None


def test_a_closed_port(run_with, closed_port):
    run = run_with(SimpleNamespace(port=closed_port), email())
    assert "cannot connect: Connection refused" in run.error["message"]


@pytest.mark.parametrize(
    ("settings", "message", "attempts"),
    [
        ({"to": "nobody@example.com"}, "it refused nobody@example.com: 550 no such user", 1),
        ({"to": "busy@example.com"}, "451 try later", 2),
        ({"subject": "spam"}, "it refused the mail: 554 looks like spam", 1),
        ({"to": "cut@example.com"}, "the connection broke", 2),
    ],
)
def test_only_a_failure_that_may_pass_is_retried(mailbox, run_with, workspace, settings, message, attempts):
    run = run_with(mailbox, email({"retry": {"attempts": 2, "delay": 0}}, **settings))
    assert message in run.error["message"]
    assert ("attempt 1 of 2" in str(workspace.operations())) is (attempts == 2)
    assert mailbox.envelopes == []


@pytest.mark.slow
def test_a_timeout_before_the_message_has_sent_nothing(mailbox, run_with):
    run = run_with(mailbox, email({"timeout": 0.5}, to="slow@example.com"))
    assert run.error["message"].endswith("timed out after 0.5 s (the step's timeout)")


def test_a_break_after_the_message_is_in_doubt(mailbox, run_with, workspace):
    run = run_with(mailbox, email({"retry": 3}, subject="cut"))
    assert run.error["message"].endswith("the outcome is unknown")
    (question,) = workspace.store.reopen(run.id).run().waiting
    assert 'the mail "cut" to ada@example.com' in question["question"]
    assert len(mailbox.envelopes) == 1
    workspace.store.reopen(run.id, answer="approved").run()
    run_with(mailbox, email())
    first, repeat, other = (mail["Message-ID"] for mail in mailbox.mails)
    assert first == repeat != other


@pytest.mark.parametrize(
    ("domain", "sent"),
    [
        ("Straße.example", "xn--strae-oqa.example"),
        ("βόλος.example", "xn--nxasmm1c.example"),
        ("a.भारत", "a.xn--h2brj9c"),
    ],
)
def test_domains_follow_idna_2008(mailbox, run_with, domain, sent):
    assert run_with(mailbox, email(to=f"ada@{domain}", **{"from": f"Bo <bo@{domain}>"})).error is None
    (envelope,), (mail,) = mailbox.envelopes, mailbox.mails
    assert (envelope.mail_from, envelope.rcpt_tos) == (f"bo@{sent}", [f"ada@{sent}"])
    assert (mail["From"], mail["To"]) == (f"Bo <bo@{sent}>", f"ada@{sent}")


def test_the_host_follows_idna_2008(start_mailbox, run_with, monkeypatch):
    mailbox, asked, connect = start_mailbox("starttls", "xn--strae-oqa.example"), [], socket.create_connection

    def to_mailbox(address, *rest):
        asked.append(address[0])
        return connect(("127.0.0.1", mailbox.port), *rest)

    monkeypatch.setattr(socket, "create_connection", to_mailbox)
    run = run_with(mailbox, email(), host="straße.example", ca_file="ca.pem")
    assert (run.error, asked, mailbox.was_encrypted) == (None, ["xn--strae-oqa.example"], [True])


def test_a_stored_mail_to_the_older_spelling_is_recognised():
    target = SendMail("email").target
    assert target({"to": ["a@strasse.example"]}) == target({"to": ["a@xn--strae-oqa.example"]})


@pytest.mark.slow
@pytest.mark.parametrize("drip", [b"", b"2", b"220-wait\r\n"])
def test_a_server_that_never_ends_its_greeting_is_left_at_the_timeout(run_with, drip):
    with Stalling(drip) as server:
        assert "timed out after 0.5 s" in run_with(server, email({"timeout": 0.5})).error["message"]
        assert server.hung_up.wait(30)


def test_attachments_keep_their_bytes_and_names(mailbox, run_with, tmp_path):
    paths = [tmp_path / name for name in ("Köln 7.pdf", "a.csv", "b.eml")]
    for path in paths:
        path.write_bytes(b"\xff\n.\r\n")
    run = run_with(mailbox, email(body="Hi", html="<p>Hi</p>", attachments=["{{ given }}", None]), paths)
    (mail,) = mailbox.mails
    assert (run.error, mail.get_body("plain").get_content().strip()) == (None, "Hi")
    found = [
        (one.get_filename(), one.get_content_type(), one.get_payload(decode=True)) for one in mail.iter_attachments()
    ]
    kinds = ("application/pdf", "text/csv", "application/octet-stream")
    assert found == [(path.name, kind, b"\xff\n.\r\n") for path, kind in zip(paths, kinds, strict=True)]


def test_a_path_is_no_attachment(mailbox, run_with):
    assert "should be a file, not text" in run_with(mailbox, email(attachments=["project.yaml"])).error["message"]
    assert not mailbox.mails
