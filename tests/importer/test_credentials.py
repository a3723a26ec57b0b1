"""No credential is copied, wherever the export has it."""

import pytest

from tests.importer.exports import SEALED, entity, operation, script, source, target, transformation, variable

KEY = "mAd3upK3y4711xyzQ"


@pytest.mark.parametrize(
    "parts",
    [
        [variable("region", KEY, hide_value=0)],
        [variable("host", KEY)],
        [variable("token", KEY, description=f"It is {KEY}"), script("Use", f'$url = "/a/{KEY}" // {KEY}')],
        [source("In", "FTP", locator="files.test", login="me", password=KEY, file_name="a"), target("Out")],
        [source("In", "FTP", locator=f"ftp://me:{KEY}@files.test", file_name="a"), target("Out")],
        [source("In"), target("Out", "HTTP", httpurl="https://a.test", http_request_headers=f"X-Shop: {KEY}")],
        [source("In"), target("Out", "HTTP", httpurl="https://a.test", http_request_headers=f"A: b\n\nsecret={KEY}")],
        [source("In"), target("Out", "HTTP", httpurl=f"https://a.test/?api_key={KEY}")],
        [source("In"), target("Out", "HTTP", httpurl=f"https://a.test/[id]?api_key={KEY}")],
        [source("In"), target("Out", "HTTP", httpurl=f"https://a.test/hooks/{KEY}{KEY}")],
        [source("In"), target("Out", "HTTP", httpurl="https://a.test", login="me", password=f"[secret{{{KEY}}}]")],
        [script("Use", f'$password = "{KEY}"')],
        [script("Use", f'Set("api_key", "{KEY}")')],
        [script("Use", f'$header = "Authorization: Bearer {KEY}"')],
        [script("Use", f"""$body = '{{"client_secret": "{KEY}"}}'""")],
        [script("Use", f'1 // $password = "{KEY}"')],
        [script("Use", f'$password = "{KEY}"; If(')],
        [script("Use", f'<javascript>var o = {{password: "{KEY}"}}</javascript>')],
        [transformation("Map", None, None, {"a": f'$password = "{KEY}"'})],
    ],
)
@pytest.mark.parametrize("is_used", [True, False])
def test_a_credential_is_in_no_file(imported, parts, is_used):
    steps = [one for one in parts if is_used and one.kind != "ProjectVariable"]
    project = imported(operation("Main", "1", *steps), *parts)
    assert [name for name, text in project.files.items() if KEY in text] == []
    assert KEY not in str(project.problems)


def test_a_credential_in_a_script_becomes_a_secret_to_fill_in(imported):
    project = imported(operation("Main", f'$header = "Bearer {KEY}"; Length($header)'))
    (name,) = project.variables
    assert "secret: true" in project.files["project.yaml"]
    assert project.run(**{name: "four"}).result == len("Bearer four")


def test_an_encrypted_value_becomes_a_variable(imported):
    mail = entity(
        "EmailMessage", "Alarm", smtp_servers="mail.test", send_to="a@b.test", account_password=SEALED, account="me"
    )
    share = source("Share", "FTP", locator=SEALED, login=SEALED, password=SEALED, port=22, file_name="a")
    project = imported(operation("Main", share, target("Out"), failure_message_id=mail))
    assert project.variables == ["share_host", "share_login", "share_password", "alarm_login", "alarm_password"]
    assert SEALED not in "".join(project.files.values())
    assert "type: sftp" in project.files["project.yaml"]
