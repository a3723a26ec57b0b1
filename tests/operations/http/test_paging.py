"""`paginate`: all items, or an error."""

import json
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest

from operations.http.paging import next_link
from tests.fakes.service import Reply
from tests.harness import API

ALL = list(range(7))
CURSOR = "items: Page.data, cursor: Page.next, into: {query: after}"


def step(paginate, settings="", options=""):
    return f"- {{http: {{connection: Api, path: /c, paginate: {{{paginate}}}, {settings}}}, {options}}}"


def query_of(hit):
    return dict(parse_qsl(urlsplit(hit.target).query))


def pages(service, start_of, items=ALL, size=3):
    """Each page tells in every way where the next one starts."""

    def answer(hit):
        start = int(start_of(hit))
        following = start + size if start + size < len(items) else None
        link = {"Link": f'</c?after=0>; rel="first", </c?after={following}>; rel="next"'} if following else {}
        body = {"data": items[start : start + size], "next": following, "more": bool(following)}
        return Reply(body | {"url": following and f"?after={following}"}, headers=link)

    service.handlers["/c"] = answer


def after(hit):
    return query_of(hit).get("after", 0)


def afters(service):
    return [int(after(hit)) for hit in service.hits["/c"]]


@pytest.mark.parametrize(
    ("paginate", "start_of", "requests"),
    [
        ("link: true", after, 3),
        ("url: Page.url", after, 3),
        ("cursor: Page.next, into: {query: after}", after, 3),
        ("cursor: Page.next, into: {header: X-After}", lambda hit: hit.headers.get("x-after", 0), 3),
        ("page: p", lambda hit: 3 * int(query_of(hit)["p"]) - 3, 4),
        ("page: p, start: 0", lambda hit: 3 * int(query_of(hit)["p"]), 4),
        ("offset: after", after, 4),
        ("offset: after, while: Page.more", after, 3),
    ],
)
def test_each_style(workspace, service, paginate, start_of, requests):
    pages(service, start_of)
    assert workspace.run_steps(step(f"items: Page.data, {paginate}"), API).result == ALL
    assert len(service.hits["/c"]) == requests


def test_a_cursor_in_a_graphql_body(workspace, service):
    pages(service, lambda hit: hit.json["variables"].get("page", {}).get("after", 0))
    paginate = "items: Page.data, cursor: Page.next, into: {json: variables.page.after}"
    assert workspace.run_steps(step(paginate, "method: POST, json: {query: q, variables: {n: 3}}"), API).result == ALL
    assert service.hits["/c"][2].json == {"query": "q", "variables": {"n": 3, "page": {"after": 6}}}


def test_the_other_fields_of_the_query_stay(workspace, service):
    pages(service, after)
    workspace.run_steps(step(CURSOR, "query: {q: a b, after: 0}"), API)
    assert [hit.target for hit in service.hits["/c"]] == [f"/c?q=a%20b&after={start}" for start in (0, 3, 6)]


@pytest.mark.parametrize(("most", "requests"), [(2, 1), (3, 1), (4, 2), (99, 3)])
def test_max_items(workspace, service, most, requests):
    pages(service, after)
    assert workspace.run_steps(step(f"{CURSOR}, max_items: {most}"), API).result == ALL[:most]
    assert len(service.hits["/c"]) == requests


@pytest.mark.parametrize(
    ("cursor", "page"),
    [
        ("Page.nextPageToken", {"nextSyncToken": "s"}),
        ("Page.paging.next_cursor", {"prev_cursor": "p", "cursor": "c"}),
        ("'IfNull(Page.a.next, Null())'", {"next": "month"}),
    ],
)
def test_the_only_page_may_lack_its_cursor(workspace, service, cursor, page):
    service.on("/c", Reply(page | {"data": [1]}))
    assert workspace.run_steps(step(CURSOR.replace("Page.next", cursor)), API).result == [1]


def test_an_empty_page_with_a_cursor_is_not_the_end(workspace, service):
    service.on("/c", Reply({"data": [], "next": "x"}), Reply({"data": [1], "next": ""}))
    assert workspace.run_steps(step(CURSOR), API).result == [1]


@pytest.mark.parametrize(
    ("paginate", "words"),
    [
        (f"{CURSOR}, max_pages: 2", "has more than 2 pages (max_pages)"),
        ("items: Page.data, cursor: 3, into: {query: after}", "the same as an earlier one"),
        ("items: Page.date, link: true", '"items" gave null, not a list. Its members are: data, next, more, url.'),
        ("link: true", 'Name the list, as in "items: Page.data"'),
        (f"{CURSOR}, while: Page.has_more", '"while" gave null'),
        (f"{CURSOR}, while: Page.url", '"while" gave'),
        ("items: Page.data, url: Page.link, while: Page.more", "there is more, but the page does not say where"),
        ("items: Page.data, url: '\"http://localhost:1/c\"'", "is on another host"),
        ("items: Page.data, cursor: Page.nxt, into: {query: after}", 'did you mean "Page.next"'),
        ("items: Page.data, url: Page.links.url", 'did you mean "Page.url"'),
        ("items: Page.data, page: ignored", "the same items as the page before"),
    ],
)
def test_a_list_that_may_be_short_is_an_error(workspace, service, paginate, words):
    pages(service, after)
    assert words in workspace.run_steps(step(paginate), API).error["message"]


def test_retry_repeats_one_page_and_each_has_its_own_attempts(workspace, service):
    pages(service, after)
    answer, failed = service.handlers["/c"], set()
    service.handlers["/c"] = lambda hit: (
        answer(hit) if after(hit) in failed else failed.add(after(hit)) or Reply("", 503)
    )
    assert workspace.run_steps(step(CURSOR, options="retry: {attempts: 2, delay: 0}"), API).result == ALL
    assert afters(service) == [0, 0, 3, 3, 6, 6]


def test_a_resume_goes_on_at_the_page_that_failed(workspace, either_store, service):
    pages(service, after)
    service.on("/c", Reply({"data": [0, 1, 2], "next": 3}), Reply({"error": "under maintenance"}))
    run = workspace.run_steps(step(CURSOR), API)
    assert "page 2 of GET" in run.error["message"]
    assert workspace.store.resume(run.id).result == ALL
    assert afters(service) == [0, 3, 3, 6]


def test_a_killed_run_goes_on_at_its_page(workspace, service):
    pages(service, after)
    service.on("/c", Reply({"data": [0, 1, 2], "next": 3}), Reply(hold=(hold := threading.Event())))
    process = workspace.start("run", workspace.write(f"operations:\n Main:\n  steps:\n   {step(CURSOR)}", API))
    service.wait_for("/c", 2)
    process.kill(), process.wait(), hold.set()
    assert workspace.json("resume", "last")["result"] == ALL
    assert afters(service) == [0, 3, 3, 6]


def test_a_long_list_lives_in_the_store(workspace, either_store, service, short_lists):
    pages(service, after, [{"id": number} for number in range(1000)], 70)
    rest = "\n  save: rows\n- approval: Go on?\n- script: $rows"
    run = workspace.run_steps(f"- http: {{connection: Api, path: /c, paginate: {{{CURSOR}}}}}{rest}", API)
    assert [row["id"] for row in workspace.store.approve(run.id).result] == list(range(1000))
    assert '"id": 500' not in json.dumps(workspace.store.inspect(run.id))
    assert len(service.hits["/c"]) == 15


def test_a_run_becomes_a_test(workspace, service):
    pages(service, after)
    workspace.run_steps(step(CURSOR), API)
    workspace.cli("test", workspace.project, "--from", "last")
    assert "1 test passed" in workspace.cli("test", workspace.project).stdout
    assert len(service.hits["/c"]) == 3


@pytest.mark.parametrize(
    ("header", "link"),
    [
        ("<a,b>; rel=next", "a,b"),
        ('<a>; title="x, rel=next"; rel="prev", <b>; REL="last Next"', "b"),
        ('<a>; rel="next-archive"', None),
    ],
)
def test_link_headers(header, link):
    assert next_link(header) == link


@pytest.mark.parametrize(
    ("paginate", "words"),
    [
        ("items: Page.data", "exactly one of"),
        ("link: true, page: p", "exactly one of"),
        ("cursor: Page.next", '"cursor" and "into" together'),
        ("link: true, start: 1", '"start" only with'),
        ("url: '{{ Page.next }}'", "not a template"),
        ("url: Source.next", 'start with "Page"'),
        ("url: $.next", 'start with "Page"'),
        ("url: meta.next", "never assigned"),
    ],
)
def test_mistakes(workspace, paginate, words):
    problems = workspace.problems(f"operations:\n Main:\n  steps:\n   {step(paginate)}", API)
    assert [problem for problem in problems if words in problem and "project.yaml:9:" in problem], problems
