"""Named users: what each role may do, whose name the log has, and when a token or a sign-in ends."""

import pytest

import engine
from engine.api.store import backend_of
from engine.errors import StoreError
from engine.server.viewer.access import Access
from engine.server.viewer.routes import route_table, viewer_routes
from engine.store.tables import actions, users
from tests.engine.server.serving import ADMIN, TOKEN, serving, start_serve
from tests.fakes.service import Reply, eventually
from tests.harness import API

PROJECT = """
    name: shop
    operations:
      Ask: {steps: [approval: Go on?]}
      Fetch: {steps: [http: {connection: Api, path: /fetch}]}
"""
OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}
# Cookies are bound to the host, which stays the same behind a proxy while servers come and go.
HOST = {"Host": "viewer.example.com"}
ROLES = ["viewer", "approver", "admin"]


def bearer(workspace, name, role="admin", **options):
    return {"Authorization": f"Bearer {workspace.store.add_user(name, role, **options)['token']}"}


def signed_in(client, headers):
    """The headers of a browser that has signed in with this bearer token."""
    answer = client.post("/", data={"token": headers["Authorization"].split()[1]}, headers=OWN_PAGE | HOST)
    assert answer.status_code == 303
    client.cookies.clear()
    return {"Cookie": answer.headers["set-cookie"].partition(";")[0]} | OWN_PAGE | HOST


def status(client, headers):
    return client.get("/runs", headers=headers).status_code


def reaches(workspace, run, wanted):
    eventually(lambda: workspace.store.describe(run)["status"] == wanted)


def least_role(method, path):
    """The manual's rule, which a new route has to follow too."""
    if method == "GET" or path == "/sign-out":
        return "viewer"
    return "approver" if path.endswith(("/approve", "/reject")) else "admin"


@pytest.mark.slow
@pytest.mark.parametrize("way", ["token", "cookie"])
@pytest.mark.parametrize("role", ROLES)
def test_every_route_with_every_role(serve, workspace, role, way):
    project, client, token = workspace.load(PROJECT, API), serve(PROJECT), bearer(workspace, "kim", role)
    table = route_table(project, None, Access(project, TOKEN))
    routes = [route for route in viewer_routes(project, None, TOKEN) if route.path != "/"]
    assert len(routes) == len(table) > 10
    for route in routes:
        (method,), run = route.methods - {"HEAD"}, project.run("Ask").id
        before, needed = workspace.store.runs(), least_role(method, route.path)
        path = route.path_format.format(run=run, row=2, name="app.js", sha256="0", operation="Ask")
        body = {"operation": "Ask"} if path == "/runs" else {}
        headers = token if way == "token" else signed_in(client, token)
        answer = client.request(method, path, headers=headers, json=body if method == "POST" else None)
        if ROLES.index(role) >= ROLES.index(needed):
            assert answer.status_code not in (401, 403) and answer.status_code < 500, (path, answer.text)
        else:
            assert answer.status_code == 403, path
            assert answer.json() == {"error": f'this needs the role "{needed}", and kim has the role "{role}"'}
            assert workspace.store.runs() == before
        eventually(lambda: not workspace.store.runs(status="running"))


def test_the_caller_learns_its_name_and_role(serve, workspace):
    client, kim = serve(PROJECT), bearer(workspace, "Zoë", "approver")
    assert client.get("/user", headers=kim).json() == {"name": "Zoë", "role": "approver"}
    assert client.get("/user", headers=signed_in(client, ADMIN)).json() == {"name": None, "role": "admin"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("caller", "typed", "logged"),
    [
        ("kim", "someone else", "kim"),
        (None, "kim", "kim in the viewer (unchecked name)"),
        (None, "kim\n\u202e" + " " * 500, "kim in the viewer (unchecked name)"),
        (None, "kim" + "." * 500, "kim" + "." * 61 + " in the viewer (unchecked name)"),
        (None, "", "someone in the viewer"),
    ],
)
def test_an_answer_is_logged_under_the_tokens_name(serve, workspace, caller, typed, logged):
    client, kim = serve(PROJECT), bearer(workspace, "kim", "approver")
    for verb, end, said in (("approve", "success", "Approved"), ("reject", "error", "Rejected")):
        run = workspace.run(PROJECT, API).id
        client.post(f"/runs/{run}/{verb}", json={"by": typed}, headers=kim if caller else ADMIN).raise_for_status()
        reaches(workspace, run, end)
        assert workspace.messages(run) == [f"{said} by {logged} (Go on?)"]


def test_the_log_says_who_started_resumed_cancelled_and_forked(serve, workspace, service, either_store):
    client, kim, lee = serve(PROJECT), bearer(workspace, "kim"), bearer(workspace, "lee")
    service.on("/fetch", Reply("down", 503))

    def act(path, headers, until, **body):
        run = client.post(path, json=body, headers=headers).raise_for_status().json()["run"]
        reaches(workspace, run, until)
        return run

    def logged(run):
        return [(one["action"], one["by"]) for one in client.get(f"/runs/{run}", headers=kim).json()["actions"]]

    fetch = act("/runs", kim, "error", operation="Fetch")
    act(f"/runs/{fetch}/resume", lee, "success")
    assert client.post(f"/runs/{fetch}/cancel", headers=lee).status_code == 409
    ask = act("/runs", ADMIN, "waiting", operation="Ask")
    act(f"/runs/{ask}/cancel", lee, "cancelled")
    fork = act(f"/runs/{fetch}/fork", lee, "success", row=workspace.operations(fetch)[0]["steps"][0]["id"])
    assert logged(fetch) == [("started", "kim"), ("resumed", "lee")]
    assert logged(ask) == [("started", "someone in the viewer"), ("cancelled", "lee")]
    assert logged(fork) == [("forked", "lee")]
    workspace.store.prune(keep=0)
    assert not backend_of(workspace.store).database.query("SELECT * FROM actions")


def test_a_start_counts_even_if_its_name_cannot_be_stored(serve, workspace, monkeypatch, caplog):
    monkeypatch.setattr(actions, "record", full_disk)
    answer = serve(PROJECT).post("/runs", json={"operation": "Ask"}, headers=bearer(workspace, "kim"))
    assert f"The run {answer.json()['run']} was started by kim, which is not in its log" in caplog.text


def test_a_sign_in_that_cannot_be_stored_says_so(serve, monkeypatch):
    monkeypatch.setattr(users, "add_sign_in", full_disk)
    answer = serve(PROJECT).post("/", data={"token": TOKEN}, headers=OWN_PAGE)
    assert answer.status_code == 503 and "cannot use its store" in answer.text


def full_disk(*arguments):
    raise StoreError("the disk is full")


def test_removing_a_user_ends_all_on_every_server_for_good(serve, workspace, either_store):
    first, kim, lee = serve(PROJECT), bearer(workspace, "kim"), bearer(workspace, "lee")
    ways = [kim, signed_in(first, kim), lee, signed_in(first, lee)]
    secrets = [(way.get("Cookie") or way["Authorization"])[-40:].encode() for way in ways]
    assert not any(secret in workspace.stored_bytes() for secret in secrets)
    with (
        engine.Store(either_store or workspace.store_path) as store,
        serving(engine.load(workspace.project, store)) as second,
    ):
        assert [status(server, way) for server in (first, second) for way in ways] == [200] * 8
        workspace.store.remove_user("kim")
        bearer(workspace, "kim")
        assert [status(server, way) for server in (first, second) for way in ways] == [401, 401, 200, 200] * 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kim", None])
def test_signing_out_ends_that_cookie_also_after_a_restart(workspace, service, name):
    project, token = workspace.load(PROJECT, API), bearer(workspace, name) if name else ADMIN
    with serving(project) as client:
        copied, other = signed_in(client, token), signed_in(client, token)
        assert client.post("/sign-out", headers=copied).status_code == 204
        assert (status(client, copied), status(client, other)) == (401, 200)
    with serving(project) as client:
        assert (status(client, copied), status(client, other), status(client, token)) == (401, 200, 200)
    for changed in ("another-made-up-token", ""):
        with serving(project, token=changed) as client:
            assert status(client, other) == (200 if name else 401)


@pytest.mark.slow
def test_a_user_is_of_the_whole_store_or_of_one_project(workspace, tmp_path):
    """The first two are both called "app", after their folders."""
    folders = [tmp_path / "a" / "app", tmp_path / "b" / "app", tmp_path / "c"]
    for folder, name in zip(folders, ["", "", "name: shop\n"], strict=True):
        folder.mkdir(parents=True)
        (folder / "project.yaml").write_text(name + "operations: {Main: {steps: [log: hello]}}")
    tokens = [bearer(workspace, "all"), bearer(workspace, "first", project=folders[0])]
    tokens += [bearer(workspace, "third", project=str(folders[2])), bearer(workspace, "named", project="shop")]
    expected = [[200, 200, 401, 401], [200, 401, 401, 401], [200, 401, 200, 200]]
    cookie = None
    for folder, statuses in zip(folders, expected, strict=True):
        with serving(engine.load(folder, workspace.store)) as client:
            cookie = cookie or signed_in(client, tokens[1])
            assert [status(client, token) for token in tokens] == statuses
            assert status(client, cookie) == statuses[1]
        assert len(workspace.store.users(project=folder)) == statuses.count(200)


def test_a_server_with_users_makes_up_no_token(workspace, service):
    workspace.write(PROJECT, API)
    kim = bearer(workspace, "kim", "viewer")
    process, client = start_serve(workspace, token="")
    with client:
        assert "only the tokens of `studiolo users`" in process.stderr.readline()
        assert [status(client, one) for one in (kim, {"Authorization": "Bearer"}, ADMIN)] == [200, 401, 401]
        assert client.post("/", data={"token": " "}, headers=OWN_PAGE).status_code == 401


@pytest.mark.parametrize(
    ("name", "role", "project", "said"),
    [
        ("KIM", "admin", None, 'there is a user "kim" already'),
        ("kim in the viewer", "admin", None, "cannot be the name of a user"),
        ("lee\n", "admin", None, "cannot be the name of a user"),
        ("", "admin", None, "cannot be the name of a user"),
        ("l" * 65, "admin", None, "up to 64 letters"),
        ("lee", "aprover", None, 'did you mean "approver"'),
        ("lee", "admin", "shpo", 'did you mean "shop"'),
        ("lee", "admin", "", 'knows no project ""'),
    ],
)
def test_a_wrong_user_is_not_added(workspace, service, name, role, project, said):
    workspace.run(PROJECT, API)
    workspace.store.add_user("kim", "viewer")
    with pytest.raises(engine.UsageError, match=said):
        workspace.store.add_user(name, role, project=project)
    assert [(user["name"], user["role"]) for user in workspace.store.users()] == [("kim", "viewer")]


def test_the_command_adds_lists_and_removes(workspace, service):
    workspace.write(PROJECT, API)
    added = workspace.cli("users", "--project", workspace.project, "add", "kim", "--role", "approver")
    assert added.stdout.startswith("studiolo_") and len(added.stdout.split()) == 1
    assert workspace.json("users", "add", "lee", "--role", "admin").keys() == {"name", "role", "token"}
    lines = [line.split()[:3] for line in workspace.cli("users").stdout.splitlines()]
    assert lines == [["NAME", "ROLE", "PROJECT"], ["kim", "approver", "shop"], ["lee", "admin", "(all)"]]
    assert 'did you mean "kim"' in workspace.cli("users", "remove", "Kim", exit=2).stderr
    assert workspace.json("users", "remove", "kim") == {"removed": "kim"}
    assert [user["name"] for user in workspace.store.users()] == ["lee"]
