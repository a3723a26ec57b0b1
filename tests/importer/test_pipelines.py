"""Sources, targets and mails, against real servers."""

import gzip
import re

import pytest

from tests.fakes.folders import PASSWORD, ftp
from tests.fakes.service import Reply
from tests.importer.exports import SEALED, document, entity, operation, source, target, transformation, variable

DELETE = "/\\delete/\\"


def test_an_archive_copies_bytes_and_deletes_afterwards(imported):
    files = {"a.csv": b"\xff\r\n=1", "b.csv.gz": gzip.compress(b"a")}
    reading = source("In", file_name="*.csv*", renamefileto=DELETE)
    project = imported(operation("Main", reading, target("Out", locator="done", file_name="[file].[ext]")))
    for name, data in files.items():
        project.put(name, data)
    assert project.run().error is None
    assert project.temporary() == {f"done/{name}": data for name, data in files.items()}


@pytest.mark.parametrize("goes_on", [0, 1])
def test_without_a_file_the_success_link_is_skipped(imported, goes_on):
    after = operation("After", "$ran = true")
    copy = operation(
        "Copy",
        *(source("In", locator="never/made", file_name="*"), target("Out")),
        success_operation_id=after,
        run_success_op_if_no_source_files=goes_on,
    )
    project = imported(operation("Main", f"$ran = false; {{RunOperation({copy.ref}), $ran}}"), copy)
    assert project.run().result == [True, bool(goes_on)]


def test_several_files_never_replace_each_other(imported):
    project = imported(
        operation("Main", source("In", file_name="*.csv", renamefileto=DELETE), target("Out", file_name="o"))
    )
    project.put("a.csv", "a")
    project.put("b.csv", "b")
    assert "Several files match" in project.run().error["message"]
    assert set(project.temporary()) == {"a.csv", "b.csv"}


def test_an_operation_that_is_run_for_each_file_does_not_change_which_is_deleted(imported):
    inner = operation("Inner", source("Keep", file_name="keep.txt"), target("Copy", file_name="copy.txt"))
    rules = transformation("Map", document("a"), None, {"a": f"RunOperation({inner.ref})"})
    project = imported(operation("Main", source("In", file_name="*.csv", renamefileto=DELETE), rules), inner)
    for name in ("a.csv", "b.csv", "keep.txt"):
        project.put(name, "x")
    assert project.run().error is None
    assert set(project.temporary()) == {"keep.txt", "copy.txt"}


def test_a_target_that_appends_and_one_with_keywords(imported):
    log, stamped = target("Log", file_name="log", append_file=1), target("New", file_name="[date]_[unique].txt")
    project = imported(operation("Main", f'WriteFile({log.ref}, "a")', source("In", file_name="log"), stamped), log)
    assert [project.run().error for _ in "ab"] == [None, None]
    files = project.temporary()
    assert files.pop("log") == b"aa"
    assert sorted(files.values()) == [b"a", b"aa"]
    assert all(re.fullmatch(r"\d{4}-[A-Z][a-z]{2}-\d\d_[\w-]{36}\.txt", name) for name in files)


def test_from_a_local_folder_to_ftp(imported, tmp_path):
    for name in ("local", "ftp"):
        (tmp_path / name).mkdir()
    (tmp_path / "local/a.txt").write_text("one")
    with ftp(tmp_path / "ftp", has_tls=False) as server:
        out = target(
            "Out", "FTP", locator=SEALED, port=server.settings["port"], login=SEALED, password=SEALED, path="in"
        )
        project = imported(operation("Main", source("In", "LocalFile", locator=SEALED, file_name="*.txt"), out))
        values = {
            "in_folder": str(tmp_path / "local"),
            "out_host": "127.0.0.1",
            "out_login": "me",
            "out_password": PASSWORD,
        }
        assert sorted(project.variables) == sorted(values)
        assert project.run(**values).error is None
        assert server.files()["in/a.txt"] == b"one"
    assert "FTP without TLS" in project.notes


def test_an_http_target_sends_its_headers_and_passes_on_the_response(imported, service):
    service.on("/orders/7", Reply('{"id":  1.50}', headers={"Content-Type": "application/json"}))
    post = target(
        "Api",
        "HTTP",
        httpurl=f"{service.url}/orders/[order]?mode=fast",
        http_verb=2,
        httpContentType="application/json",
        http_request_headers="X-Key: made-up-header\r\nX-Trace: [order]",
        login="me",
        password=SEALED,
        use_basic_http_authentication=1,
        target_target_id=target("Answer", "GlobalData", locator="the answer: raw"),
    )
    start = """$order = 7; $body = '{"a":  "ü"}'"""
    project = imported(
        operation("Main", start, source("Body", "GlobalData", locator="body"), post, 'Get("the answer: raw")')
    )
    run = project.run(api_header_x_key="k", api_login="me", api_password="pw")
    assert (run.error, run.result) == (None, '{"id":  1.50}')
    (hit,) = service.hits["/orders/7"]
    assert (hit.method, hit.target, hit.text) == ("POST", "/orders/7?mode=fast", '{"a":  "ü"}')
    sent = [hit.headers[name] for name in ("x-key", "x-trace", "content-type", "authorization")]
    assert sent == ["k", "7", "application/json", "Basic bWU6cHc="]


def test_an_http_source_whose_url_is_filled_in(imported, service):
    service.on("/rates/", Reply("EUR,1\n"))
    project = imported(operation("Main", source("Rates", "HTTP", httpurl=SEALED), target("Out", file_name="rates")))
    assert project.run(rates_url=f"{service.url}/rates/?key=a%20b").error is None
    assert project.temporary() == {"rates": b"EUR,1\n"}
    assert [(hit.method, hit.target) for hit in service.hits["/rates/"]] == [("GET", "/rates/?key=a%20b")]


def test_a_failure_mail_names_the_operation_and_its_error(imported, mailbox):
    mail = entity(
        "EmailMessage",
        "Alarm",
        smtp_servers=f"127.0.0.1:{mailbox.port}",
        sent_from="robot@shop.test",
        send_to="[recipients]",
        subject="[jitterbit.operation.project_name]: [jitterbit.operation.name][not_set]",
        message_text="[jitterbit.operation.error] / [jitterbit.operation.last_error]",
    )
    tidy = operation("Tidy", "$saw = $jitterbit.operation.error")
    main = operation("Main", 'RaiseError("no stock")', failure_message_id=mail, failure_operation_id=tidy)
    run = imported(main, variable("recipients")).run(recipients="a@shop.test; b@shop.test")
    assert (run.status, run.globals["saw"]) == ("error", "no stock")
    assert mailbox.delivered == ["a@shop.test", "b@shop.test"]
    assert (mailbox.mails[0]["subject"], mailbox.mails[0].get_content().strip()) == (
        "Shop: Main",
        "no stock / no stock",
    )


@pytest.mark.parametrize(
    ("reading", "said"),
    [
        (source("In", file_name="a", uncompress_format="zip"), "unpacks its files"),
        (source("In", file_name="a", renamefileto="b"), "renames its files"),
        (source("In", "LDAP"), "has the type LDAP"),
    ],
)
def test_a_source_that_does_more_needs_work(imported, reading, said):
    assert said in imported(operation("Main", reading, target("Out"))).problems["Main"][0]
