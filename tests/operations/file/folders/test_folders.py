"""Each kind of folder behaves alike. The servers are real."""

import json
import random
from itertools import count

import pytest

from tests.fakes import folders
from tests.fakes.folders import OnDisk, Relay

NUMBERS = count()
DATA = random.Random(1).randbytes(700_000)
REMOTE = [pytest.param(kind, marks=pytest.mark.remote) for kind in ("sftp", "ftp", "ftps", "s3")]
everywhere = pytest.mark.parametrize("folder", ["local", *REMOTE], indirect=True)
on_servers = pytest.mark.parametrize("folder", REMOTE, indirect=True)


@pytest.fixture(scope="session")
def ftp_server(tmp_path_factory):
    with folders.ftp(tmp_path_factory.mktemp("ftp"), has_tls=False) as server:
        yield server


@pytest.fixture(scope="session")
def ftps_server(tmp_path_factory):
    with folders.ftp(tmp_path_factory.mktemp("ftps"), has_tls=True) as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    with folders.moto() as server:
        yield server


@pytest.fixture
def folder(request, workspace):
    if request.param != "local":
        return request.getfixturevalue(f"{request.param}_server").fresh(f"box{next(NUMBERS)}")
    workspace.project.mkdir()
    return OnDisk(workspace.project, {"type": "folder"}).fresh("box")


def there(**settings):
    return {"file": {"connection": "Box", **settings}}


def run(workspace, folder, *steps, limits=None, **settings):
    box = {key: value for key, value in (folder.settings | settings).items() if value is not None}
    project = {"connections": {"Box": box}, "limits": limits or {}, "operations": {"Main": {"steps": steps}}}
    return workspace.run(json.dumps(project), files={"big.bin": DATA})


def result(*arguments, **settings):
    ended = run(*arguments, **settings)
    assert ended.status == "success", ended.error
    return ended.result


BIG = {"file": {"read": "big.bin", "format": "binary"}}


@everywhere
def test_an_inbox_is_listed_read_and_emptied(workspace, folder):
    for name in ("b.csv", "Zoë a.csv", "c.txt", "deeper/d.csv"):
        folder.put(f"in/{name}", f"id\n{name}\n".encode())
    each = [there(read="{{ item.path }}"), there(append="out/all.csv", content="{{ Source }}")]
    each += [there(move="{{ item.path }}", to="done/2026/{{ item.name }}")]
    loop = {"for_each": {"items": "{{ found }}", "steps": each}}
    ended = run(workspace, folder, there(list="in/*.csv") | {"save": "found"}, loop, there(delete="in/c.txt"))
    assert ended.error is None
    found = ended.globals["found"]
    assert [(one["name"], one["path"], one["size"]) for one in found] == [
        ("Zoë a.csv", "in/Zoë a.csv", 14),
        ("b.csv", "in/b.csv", 9),
    ]
    assert all(one["modified"].tzinfo for one in found)
    files = folder.files()
    assert sorted(files) == ["done/2026/Zoë a.csv", "done/2026/b.csv", "in/deeper/d.csv", "out/all.csv"]
    assert files["out/all.csv"].decode().splitlines() == ["id", "Zoë a.csv", "b.csv"]


@everywhere
def test_bytes_go_there_and_back_unchanged_and_a_write_replaces(workspace, folder):
    folder.put("a.pdf", b"old")
    file = result(workspace, folder, BIG, there(write="a.pdf", content="{{ Source }}"), there(read="a.pdf"))
    assert (file.name, file.type, file.whole(), folder.files()) == ("a.pdf", "application/pdf", DATA, {"a.pdf": DATA})


@everywhere
def test_a_move_never_replaces_unasked_and_one_that_has_happened_succeeds(workspace, folder):
    folder.put("a", b"new")
    folder.put("b", b"older")
    assert "overwrite: true" in run(workspace, folder, there(move="a", to="b")).error["message"]
    assert folder.files() == {"a": b"new", "b": b"older"}
    result(workspace, folder, *[there(move="a", to="b", overwrite=True)] * 2, there(move="a", to="b"))
    assert folder.files() == {"b": b"new"}
    assert "cannot move" in run(workspace, folder, there(move="x", to="y")).error["message"]
    result(workspace, folder, *[there(delete="b")] * 2)
    assert folder.files() == {}


@everywhere
@pytest.mark.parametrize(
    "step", [{"read": "../x"}, {"write": "/tmp/x", "content": "x"}, {"move": "a", "to": "in/../../x"}]
)
def test_no_path_leaves_the_folder(workspace, folder, step):
    folder.put("a", b"a")
    assert "outside" in run(workspace, folder, there(**step)).error["message"]
    assert folder.files() == {"a": b"a"}


@everywhere
def test_a_missing_file_is_named_with_the_nearest(workspace, folder):
    folder.put("orders.csv", b"id\n1\n")
    assert 'did you mean "orders.csv"' in run(workspace, folder, there(read="order.csv")).error["message"]


@pytest.mark.slow
@everywhere
def test_a_write_that_fails_halfway_leaves_the_old_file(workspace, folder):
    folder.put("a.csv", b"old")
    rows = "{{ [{'n': 'x' * 20}] * 30000 + [{'n': 'a,b'}] }}"
    ended = run(workspace, folder, there(write="a.csv", content=rows, columns=["n"], quoting="none"))
    assert "would shift" in ended.error["message"]
    assert folder.files() == {"a.csv": b"old"}


@everywhere
def test_the_file_functions_take_the_connection(workspace, folder):
    box = '"<TAG>endpoint:Box</TAG>"'
    script = f'WriteFile({box}, "a", "x.txt"); WriteFile({box}, "b", "x.txt"); FlushAllFiles();'
    script += f'$read = {{ReadFile({box}, "x.txt"), FileList({box}, "", "*.txt")}}; DeleteFile({box}, "x.txt"); $read'
    assert result(workspace, folder, {"script": script}) == ["ab", ["x.txt"]]
    assert folder.files() == {}


@everywhere
def test_a_file_past_the_limit_is_refused(workspace, folder):
    folder.put("a.pdf", DATA)
    error = run(workspace, folder, there(read="a.pdf"), limits={"stream_bytes": 1000}).error
    assert "limits.stream_bytes" in error["message"] and error["kind"] == "limit"


def through(folder, budget):
    """A relay to the server, and the settings that lead through it."""
    if url := folder.settings.get("endpoint_url"):
        relay = Relay(int(url.rpartition(":")[2]), budget)
        return relay, {"endpoint_url": f"http://127.0.0.1:{relay.port}"}
    relay = Relay(folder.settings["port"], budget)
    return relay, {"port": relay.port}


@pytest.mark.remote
@pytest.mark.parametrize("folder", ["sftp", "s3"], indirect=True)
@pytest.mark.parametrize("action", ["write", "read"])
def test_a_connection_lost_halfway_leaves_no_half_file_and_a_resume_finishes(workspace, folder, action):
    before = b"old" if action == "write" else DATA
    folder.put("a.pdf", before)
    relay, settings = through(folder, len(DATA) // 2)
    steps = [BIG, there(write="a.pdf", content="{{ Source }}")] if action == "write" else [there(read="a.pdf")]
    ended = run(workspace, folder, *steps, **settings)
    assert ended.error["kind"] == "connection", ended.error
    assert {name: data for name, data in folder.files().items() if name[0] != "."} == {"a.pdf": before}
    relay.mend()
    resumed = workspace.store.resume(ended.id)
    relay.close()
    assert (resumed.status, folder.files()) == ("success", {"a.pdf": DATA})
    assert action == "write" or resumed.result.whole() == DATA


@pytest.mark.remote
@pytest.mark.parametrize("folder", ["ftp"], indirect=True)
def test_wherever_an_ftp_write_loses_its_connection_the_file_is_old_or_new(workspace, folder):
    seen = set()
    for budget in range(50, 1500, 40):
        folder.put("a.pdf", b"old")
        relay, settings = through(folder, budget)
        ended = run(workspace, folder, BIG, there(write="a.pdf", content="{{ Source }}"), **settings)
        relay.close()
        assert folder.files()["a.pdf"] in ((b"old", DATA) if ended.error else (DATA,))
        seen.add(ended.error and ended.error["kind"])
    assert seen == {"connection", None}


@on_servers
def test_a_server_that_is_down_is_an_outage_and_no_bad_record(workspace, folder, closed_port):
    is_s3 = "bucket" in folder.settings
    settings = {"endpoint_url": f"http://127.0.0.1:{closed_port}"} if is_s3 else {"port": closed_port}
    loop = {"for_each": {"items": [1], "rejects": "bad", "steps": [there(read="a.csv")]}}
    assert run(workspace, folder, loop, **settings).error["kind"] == "connection"


@on_servers
def test_no_credential_is_stored(workspace, folder):
    result(workspace, folder, there(write="a.txt", content="a"))
    credential = next(
        folder.settings[key] for key in ("private_key", "password", "secret_key") if key in folder.settings
    )
    assert max(credential.split("\n"), key=len).encode() not in workspace.stored_bytes()


@pytest.mark.remote
@pytest.mark.parametrize("folder", ["sftp"], indirect=True)
def test_an_unknown_or_changed_host_key_is_refused_and_shown(workspace, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    right, (private, other) = folder.settings["host_key"], folders.ssh_key(tmp_path / "other")
    for host_key, words in (
        (None, "is unknown"),
        (other, "not the expected one"),
        ("SHA256:abc", "not the expected one"),
    ):
        message = run(workspace, folder, there(list="*"), host_key=host_key).error["message"]
        assert words in message and right in message
    assert "refused the login" in run(workspace, folder, there(list="*"), private_key=private).error["message"]
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/known_hosts").write_text(f"[127.0.0.1]:{folder.settings['port']} {right}\n")
    assert result(workspace, folder, there(list="*"), host_key=None) == []


@pytest.mark.remote
def test_ftp_sends_no_password_to_a_server_that_it_cannot_trust(workspace, ftp_server, ftps_server):
    assert "not trusted" in run(workspace, ftps_server, there(list="*"), ca_file=None).error["message"]
    assert "does not offer TLS" in run(workspace, ftp_server, there(list="*"), security="starttls").error["message"]
    assert "refused the login" in run(workspace, ftps_server, there(list="*"), password="wrong-one").error["message"]
