"""The step `search`, and a `knowledge` connection as a tool."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import engine
from tests.fakes.desk import Desk
from tests.fakes.documents import pdf
from tests.fakes.providers import asks, call, says

PROJECT = """
    connections:
      Docs: {type: knowledge, files: ["docs/**/*"]}
    operations:
      Main:
        inputs: {query: {type: string}}
        steps: [search: {connection: Docs, query: "{{ query }}", limit: 50}]
"""


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("STUDIOLO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("operations.knowledge.index._SETTLED_NANOSECONDS", 0)
    return tmp_path / "cache/knowledge"


@pytest.fixture
def search(workspace):
    def run(query, files=None):
        run = workspace.run(PROJECT, files={f"docs/{name}": one for name, one in (files or {}).items()}, query=query)
        return (
            run.error["message"]
            if run.error
            else [{k: v for k, v in one.items() if k != "score"} for one in run.result]
        )

    return run


def sources(passages):
    return [passage["source"].removeprefix("docs/") for passage in passages]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Tickets are reimbursed", "reimbursement"),
        ("Die Straße zum Café", "STRASSE"),
        ("Cafe\u0301", "café"),
        ("Ur\u00adlaub", "urlaub"),
        ("ｖｐｎ", "VPN"),
        ("年假为三十天", "年假有几天"),
        ("我的猫很好", "猫"),
        ("リモートワークは週3日", "ﾘﾓｰﾄ"),
        ("휴가는 삼십일", "휴가를"),
        ("วันลาพักร้อน", "พักร้อน"),
        ("छुट्टी के नियम", "छुट्टी"),
        ("Правила отпуска", "ОТПУСКА"),
        ("الإِجَازَة", "الإجازة"),
        ("not near", '"NOT NEAR(* -x:y ^'),
        ("to be or to do", "to zzz"),
    ],
)
def test_words(search, text, query):
    assert sources(search(query, {"a.txt": text, "b.txt": "किताब टूटी 別的"})) == ["a.txt"]


@pytest.mark.parametrize("query", ["", '"', "*", "\0"])
def test_a_query_without_words_finds_nothing(search, query):
    assert search(query, {"a.txt": "words"}) == []


def test_fillers_do_not_outrank_a_telling_word(search):
    files = {
        "a.txt": "What do I do if I have to?",
        "b.txt": "Receipts go to finance, " + "and more " * 20,
        "c.txt": "x",
    }
    assert sources(search("What do I do if I have a receipt?", files)) == ["b.txt", "a.txt"]


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_markdown_is_split_at_its_headings(search, encode):
    text = "---\ntitle: Zoo\n---\nZoo\n===\n## Cats ##\nMeow.\n\n```\n# no heading\n```\n## Closed\n## C#\nSharp."
    assert sorted((one.get("heading", ""), one["text"]) for one in search("zoo", {"a.md": encode(text)})) == [
        ("", "title: Zoo"),
        ("C#", "Sharp."),
        ("Cats", "Meow.\n\n```\n# no heading\n```"),
        ("Closed", "Closed"),
    ]


def test_html_and_pdf(search):
    page = "<meta charset=windows-1252><style>fee</style><h2>Caf\xe9</h2><table><tr><td>f<b>ee</b><td>3 &euro;</table>"
    found = search("fee", {"a.html": page.encode("latin-1"), "deep/b.pdf": pdf("Nothing", "A fee")})
    assert sorted(found, key=str) == [
        {"source": "docs/a.html", "text": "fee 3 €", "heading": "Café"},
        {"source": "docs/deep/b.pdf", "text": "A fee", "page": 2},
    ]


def test_a_long_text_is_cut_between_sentences_and_loses_nothing(search):
    sentences = [f"Rule number {number} holds." for number in range(500)]
    texts = [one["text"] for one in search("rule", {"a.txt": " ".join(sentences)})]
    assert max(map(len, texts)) <= 2500 and sorted(f"{s}." for t in texts for s in t[:-1].split(". ")) == sorted(
        sentences
    )


def test_the_index_follows_the_files_and_reads_only_those_that_changed(search, workspace, monkeypatch):
    assert sources(search("old", {"a.txt": "old", "b.txt": "old", "c.txt": "old"})) == ["a.txt", "b.txt", "c.txt"]
    from operations.knowledge import index

    read, passages_of, changed = [], index.passages_of, workspace.project / "docs/a.txt"
    monkeypatch.setattr(index, "passages_of", lambda path, step: read.append(path.name) or passages_of(path, step))
    before = changed.stat()
    changed.write_text("new")
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    (workspace.project / "docs/b.txt").unlink()
    assert sources(search("old", {"d.txt": "old", ".hidden.txt": "old"})) == ["c.txt", "d.txt"]
    assert read == ["a.txt", "d.txt"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("bad.pdf", b"%PDF", "is damaged"),
        ("scan.pdf", pdf(""), "OCR"),
        ("old.md", b"\xe9", "save it as UTF-8"),
        ("wide.txt", "hi".encode("utf-16-le"), "save it as UTF-8"),
        ("a.docx", b"PK", 'leave it out of "files"'),
        ("deep.html", b"<div>" * 5000 + b"fine", "nest too deeply"),
    ],
)
def test_a_document_that_cannot_be_read_fails_by_name_until_it_is_gone(search, workspace, name, content, words):
    for message in (search("fine", {"fine.txt": "fine", name: content}), search("fine")):
        assert f'cannot read "docs/{name}"' in message and words in message
    (workspace.project / "docs" / name).unlink()
    assert sources(search("fine")) == ["fine.txt"]


@pytest.mark.parametrize(
    ("target", "words"), [("../../outside.txt", "outside the project"), ("../.env", "credentials")]
)
def test_a_link_leads_to_no_private_file(search, workspace, target, words):
    workspace.write("", files={".env": "A=b", "../outside.txt": "b", "docs/a.txt": "a"})
    (workspace.project / "docs/link.txt").symlink_to(target)
    assert words in search("b")


def test_no_files_is_an_error(search, workspace):
    assert "no file matches docs/**/*" in search("a")
    assert workspace.problems(PROJECT) == ['project.yaml:2:35: warning: no file matches "docs/**/*"']


def test_a_damaged_or_missing_cache_is_no_error(search, cache, monkeypatch, workspace):
    assert search("a", {"a.txt": "a"})
    next(cache.iterdir()).write_bytes(b"rubbish" * 100)
    assert sources(search("a")) == ["a.txt"]
    monkeypatch.setenv("STUDIOLO_CACHE", str(workspace.project / "docs/a.txt"))
    assert sources(engine.load(workspace.project, workspace.folder / "b.db").run(None, {"query": "a"}).result) == [
        "a.txt"
    ]


@pytest.mark.slow
def test_runs_build_one_index_side_by_side(workspace):
    project = workspace.load(PROJECT, files={f"docs/{number}.txt": f"word{number % 10}" for number in range(300)})
    with ThreadPoolExecutor(6) as threads:
        assert [len(run.result) for run in threads.map(lambda _: project.run(None, {"query": "word3"}), range(6))] == [
            30
        ] * 6


def test_a_search_is_journaled_and_recorded(workspace, either_store):
    text = PROJECT.replace("limit: 50}]", "limit: 50}, approval: Go on?, script: 'Source[0].text']")
    waiting = workspace.run(text.replace("Go on?", "'Go on?'"), files={"docs/a.txt": "thirty days"}, query="days")
    workspace.write(text.replace("Go on?", "'Go on?'"), files={"docs/a.txt": "forty days"})
    assert workspace.store.approve(waiting.id).result == "thirty days"
    assert engine.record_test(workspace.project, waiting.id, workspace.store).notes == []


def test_as_a_tool(workspace, service):
    with Desk(workspace) as desk:
        desk.connections += "  My Docs: {type: knowledge, files: '*.md', description: Rules for staff.}\n"
        workspace.write("", files={"a.md": "# Leave\nThirty days."})
        desk.model.script(
            asks(call("search_my_docs", {"query": "leave"}), call("search_my_docs", {"query": "x"})), says("30")
        )
        assert desk.run(tools="[search: My Docs]").result == "30"
        found, nothing = desk.model.results()
        assert (
            json.loads(found) == [{"source": "a.md", "text": "Thirty days.", "heading": "Leave"}]
            and "No passage" in nothing
        )
        assert "Rules for staff." in desk.model.requests[0]["tools"][0]["function"]["description"]
        assert "would both be" in str(workspace.problems(desk.text(tools="[Ping, {search: My Docs, name: ping}]")))
