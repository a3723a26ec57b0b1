"""Uploads and downloads in the viewer."""

import pytest
from playwright.sync_api import expect

from tests.engine.server.serving import ADMIN
from tests.engine.server.viewer.browsing import button, region

ECHO = """
    operations:
      Echo:
        inputs: {doc: {type: file}}
        steps: [log: "{{ doc.name }}"]
        result: "{{ doc }}"
"""


@pytest.mark.browser
def test_a_file_is_chosen_kept_through_a_reload_and_downloaded(page, visit, serve, tmp_path):
    (tmp_path / "Köln.pdf").write_bytes(b"\xff" * 300_000)
    visit(serve(ECHO), "start")
    page.get_by_label("doc").set_input_files(tmp_path / "Köln.pdf")
    expect(page.get_by_text("Köln.pdf (300,000 bytes)")).to_be_visible()
    page.reload()
    button(page, "Start").click()
    with page.expect_download() as download:
        region(page, "Result").get_by_role("link", name="Download Köln.pdf").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("Köln.pdf", b"\xff" * 300_000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "data", "kind", "how"),
    [
        ("a.html", b"\x89PNG\r\n\x1a\n", "image/png", "inline"),
        ("a.png", b"<script>", "application/octet-stream", "attachment"),
        ("a.svg", b"<svg/>", "application/octet-stream", "attachment"),
    ],
)
def test_only_a_raster_image_is_shown_and_only_from_its_own_run(serve, workspace, tmp_path, name, data, kind, how):
    client, project = serve(ECHO), workspace.load(ECHO)
    (tmp_path / name).write_bytes(data)
    run, other = (
        project.run(None, {"doc": tmp_path / name}),
        project.run(None, {"doc": workspace.project / "project.yaml"}),
    )
    path = f"/files/{run.result.sha256}?name={name}"
    answer = client.get(f"/runs/{run.id}{path}", headers=ADMIN)
    assert (answer.content, answer.headers["content-type"]) == (data, kind)
    assert answer.headers["content-disposition"] == f'{how}; filename="{name}"'
    assert client.get(f"/runs/{other.id}{path}", headers=ADMIN).status_code == 404


def test_the_form_never_reads_a_path_of_the_server(serve, workspace):
    answer = serve(ECHO).post("/runs", json={"operation": "Echo", "inputs": {"doc": __file__}}, headers=ADMIN)
    assert (answer.status_code, workspace.store.runs()) == (422, [])
