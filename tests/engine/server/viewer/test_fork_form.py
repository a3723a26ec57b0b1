"""Forking a run from one of its steps, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.engine.server.viewer.browsing import button, open_row, region, row
from tests.harness import API

pytestmark = pytest.mark.browser

READS = """
    globals: {word: old}
    operations:
      Main:
        steps:
          - {name: order, http: {connection: Api, method: POST, path: /order}}
          - {name: read, http: {connection: Api, path: "/read/{{ word }}"}}
"""
WRITES = READS + "          - {name: pay, http: {connection: Api, method: POST, path: /pay}}\n"


@pytest.fixture
def form(page, visit, serve, workspace):
    """Runs a project and opens the form at its step "read". The server may have other files."""

    def open_form(text, served=None):
        run = workspace.run(text, API)
        visit(serve(served or text), f"runs/{run.id}")
        row(page, "read").click()
        expect(open_row(page)).to_contain_text("read")
        button(page, "Fork from here").click()
        return run

    return open_form


def assign(page, name, value):
    page.get_by_label("Variable", exact=True).first.fill(name)
    page.get_by_label("New value").first.fill(value)


def test_a_double_click_makes_one_fork_which_opens_and_links_to_its_parent(page, form, service, workspace):
    parent = form(READS)
    assign(page, "word", "new")
    button(page, "Fork").dblclick()
    origin = page.get_by_role("link", name=f"{parent.id}, row 3")
    expect(origin).to_be_visible()
    expect(region(page, "Result")).to_be_visible()
    fork, _ = workspace.store.runs()
    assert page.url.endswith(f"#/runs/{fork['run']}")
    assert [len(service.hits[path]) for path in ("/order", "/read/old", "/read/new")] == [1, 1, 1]
    origin.click()
    expect(open_row(page)).to_contain_text("read")
    assert page.url.endswith(f"#/runs/{parent.id}/3")


def test_a_fork_whose_answer_was_lost_is_not_made_twice(page, form, workspace):
    form(READS)
    page.route("**/fork", lambda route: (route.fetch(), route.abort("connectionreset")), times=1)
    button(page, "Fork").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    button(page, "Fork").click()
    expect(page.get_by_text("Forked from", exact=True)).to_be_visible()
    assert len(workspace.store.runs()) == 2


def test_only_a_refusal_that_lists_the_writes_offers_to_force(page, form, service, workspace):
    form(WRITES)
    force = button(page, "Fork all the same")
    expect(force).to_have_count(0)
    button(page, "Fork").dblclick()
    expect(page.get_by_role("alert").get_by_role("listitem")).to_have_text([f"row 4, payhttp: POST {service.url}/pay"])
    assert len(workspace.store.runs()) == 1
    assign(page, "word", "new")
    expect(force).to_have_count(0)
    button(page, "Fork").click()
    force.click()
    expect(page.get_by_text("Forked from", exact=True)).to_be_visible()
    service.wait_for("/pay", 2)
    assert [len(service.hits[path]) for path in ("/order", "/read/new")] == [1, 1]


def test_a_wrong_name_is_refused_and_current_files_are_used_on_request(page, form, service):
    form(READS, READS.replace("/read/", "/today/"))
    assign(page, "wort", "new")
    button(page, "Fork").click()
    expect(page.get_by_role("alert")).to_contain_text('did you mean "word"')
    expect(button(page, "Fork all the same")).to_have_count(0)
    assign(page, "word", "new")
    page.get_by_label("Use the project's current files").check()
    button(page, "Fork").click()
    service.wait_for("/today/new")
