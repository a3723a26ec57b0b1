import runpy
import sqlite3
from contextlib import closing

import pytest

import engine
from tests.fakes.asgi import serving


@pytest.mark.slow
def test_each_run_goes_on_from_the_last(example, workspace, monkeypatch):
    folder = example("crm-sync")
    with serving(runpy.run_path(folder / "crm.py")["make_crm"]()) as url:
        monkeypatch.setenv("CRM_URL", url)
        monkeypatch.setenv("CRM_REFRESH_TOKEN", "first-token")
        project = engine.load(folder, workspace.store)
        assert project.run().result == {"changed": 250, "refused": [77]}
        assert project.run().result == {"changed": 0, "refused": []}
        project.run("Correct Contact", {"id": 77, "name": "Kim", "email": "Kim@example.com"})
        assert project.run().result == {"changed": 1, "refused": []}
    with closing(sqlite3.connect(folder / "contacts.db")) as database:
        assert database.execute("select count(*), max(email) from contacts").fetchone() == (250, "kim@example.com")
