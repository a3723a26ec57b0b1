import io
import shutil
import sqlite3
from contextlib import closing

import openpyxl
import pytest

import engine
from tests.harness import ROOT

PROJECT = ROOT / "projects" / "partner-inbox"


@pytest.mark.remote
def test_the_inbox_is_loaded_reported_and_emptied(workspace, sftp_server, mailbox, monkeypatch):
    shutil.copytree(PROJECT, workspace.project, ignore=shutil.ignore_patterns(".env", "*.db*", "invoices"))
    inbox, sent = sftp_server.fresh("partner"), {path.name: path.read_bytes() for path in PROJECT.glob("tests/files/*")}
    for name, data in sent.items():
        inbox.put(name, data)
    names = {
        "HOST": "host",
        "PORT": "port",
        "USER": "username",
        "KEY": "private_key",
        "HOST_KEY": "host_key",
        "FOLDER": "path",
    }
    for variable, key in names.items():
        monkeypatch.setenv(f"PARTNER_{variable}", str(inbox.settings[key]))
    monkeypatch.setenv("MAIL_PORT", str(mailbox.port))
    project = engine.load(workspace.project, workspace.store)
    run = project.run()
    assert (run.error, run.result) == (None, {"loaded": 2, "bad": 2, "invoices": 1})
    with closing(sqlite3.connect(workspace.project / "deliveries.db")) as database:
        assert database.execute("select * from deliveries").fetchall() == [
            (1, "Zoë Berg", 4, "2026-03-02"),
            (4, "Ana Lima", 12, "2026-03-20"),
        ]
    assert inbox.files() == {f"done/{name}": data for name, data in sent.items()}
    assert (workspace.project / "invoices/invoice-7.pdf").read_bytes() == sent["invoice-7.pdf"]
    (attached,) = mailbox.mails[0].iter_attachments()
    _, unreadable, refused = openpyxl.load_workbook(io.BytesIO(attached.get_content())).active.values
    assert '"n/a"' in unreadable[2] and "CHECK" in refused[2]
    assert engine.record_test(workspace.project, run.id, workspace.store).notes == []
    assert (project.run().result["loaded"], len(mailbox.mails)) == (0, 1)
