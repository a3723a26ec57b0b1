"""The viewer's routes, as a program or a browser calls them."""

import threading

import pytest

from engine.server.viewer import access
from engine.server.viewer.routes import viewer_routes
from tests.engine.server.serving import ADMIN, CALLER, TOKEN, start_serve
from tests.fakes.service import Reply, eventually
from tests.harness import API, SECRET

PROJECT = """
    name: shop
    operations:
      Charge:
        description: Take the money.
        inputs:
          order: {type: integer}
          note: {type: string, default: none}
        steps:
          - approval: "Charge {{ order }}?"
          - http:
              connection: Api
              method: POST
              path: /charge
              json: {order: "{{ order }}", key: "{{ apiKey }}"}
        on_success: Thank
      Thank:
        steps: [log: thank you]
      Fetch:
        steps: [http: {connection: Api, path: /fetch}]
"""
OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}


@pytest.fixture
def client(serve):
    return serve(PROJECT)


def start(client, operation="Charge", until="waiting", **inputs):
    answer = client.post("/runs", json={"operation": operation, "inputs": inputs}, headers=ADMIN)
    assert answer.status_code == 202, answer.text
    return reaches(client, answer.json()["run"], until)["run"]


def reaches(client, run, status):
    eventually(lambda: client.get(f"/runs/{run}", headers=ADMIN).json()["status"] == status)
    return client.get(f"/runs/{run}", headers=ADMIN).json()


def sign_in(client, token=TOKEN):
    return client.post("/", data={"token": token}, headers=OWN_PAGE)


@pytest.mark.slow
@pytest.mark.parametrize("headers", [{}, CALLER, {"Authorization": "Bearer"}, {"Authorization": b"Bearer \xe9"}])
def test_no_route_answers_without_the_token(client, workspace, headers):
    run = start(client, order=1)
    for route in viewer_routes(workspace.load(PROJECT, API), None, TOKEN):
        path = route.path_format.format(run=run, row=1, name="app.js", sha256="0")
        for method in route.methods:
            answer = client.request(method, path, headers=headers | OWN_PAGE)
            assert answer.status_code == 401, (method, path)
            assert run not in answer.text and "shop" not in answer.text
    assert workspace.store.log(run)["status"] == "waiting"


def test_the_sign_in_page_needs_no_other_file_and_nothing_can_be_framed(client):
    page = client.get("/")
    assert page.status_code == 401 and 'type="password"' in page.text
    assert "src=" not in page.text and "stylesheet" not in page.text
    for answer in (page, client.get("/", headers=ADMIN), client.get("/runs", headers=ADMIN), client.get("/runs")):
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert answer.headers["cache-control"] == "no-store"


def test_signing_in_and_out(client):
    wrong = sign_in(client, "<b>wröng</b>")
    assert wrong.status_code == 401 and "not this server's token" in wrong.text and "<b>" not in wrong.text
    assert not client.cookies
    answer = sign_in(client, f" {TOKEN}\n")
    cookie = answer.headers["set-cookie"]
    assert answer.status_code == 303 and "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie
    assert client.get("/runs").status_code == 200
    assert client.post("/sign-out", headers=OWN_PAGE).status_code == 204
    assert client.get("/runs").status_code == 401


def test_a_cookie_is_good_for_one_server_and_until_it_expires(serve, monkeypatch):
    first, second = serve(PROJECT), serve(PROJECT)
    ((name, value),) = sign_in(first).cookies.items()
    ((other_name, _),) = sign_in(second).cookies.items()

    def status(server, cookie):
        return server.get("/runs", headers={"Cookie": cookie}).status_code

    assert name != other_name
    assert status(first, f"{name}={value}") == 200
    assert status(second, f"{other_name}={value}") == 401
    assert status(first, f"{name}={value[::-1]}") == 401
    assert status(first, f"{name}={TOKEN}") == 401
    monkeypatch.setattr(access, "SIGN_IN_SECONDS", -1)
    assert status(first, sign_in(first).headers["set-cookie"].partition(";")[0]) == 401


@pytest.mark.slow
@pytest.mark.parametrize(
    "headers",
    [{}, {"Sec-Fetch-Site": "same-site"}, {"Sec-Fetch-Site": "cross-site"}, {"Origin": "null"}, {"Origin": "{host}"}],
)
def test_the_cookie_acts_only_for_our_own_pages(client, headers):
    headers = {name: value.format(host="http://127.0.0.1") for name, value in headers.items()}
    sign_in(client)
    thank = {"operation": "Thank"}
    assert client.post("/runs", json=thank, headers=headers).status_code == 401
    assert client.post("/", data={"token": TOKEN}, headers=headers).status_code == 403
    assert client.post("/runs", json=thank, headers={"Origin": str(client.base_url).rstrip("/")}).status_code == 202


def test_only_the_viewers_own_files_are_served(client):
    assert client.get("/static/app.js", headers=ADMIN).headers["content-type"].startswith("text/javascript")
    for name in ("%2e%2e/access.py", "styles", "nothing.js"):
        assert client.get(f"/static/{name}", headers=ADMIN).status_code == 404


def test_runs_have_the_shapes_of_the_logs_command(client, workspace):
    run = start(client, "Fetch", "success")
    assert client.get("/runs", headers=ADMIN).json() == {"runs": workspace.store.runs()}
    for name in (run, run[:6], "last"):
        assert client.get(f"/runs/{name}", headers=ADMIN).json() == workspace.store.log(run)
    full = client.get(f"/runs/{run}?full=true", headers=ADMIN).json()
    assert full == workspace.store.log(run, full=True)
    (step,) = full["operations"][0]["steps"]
    assert client.get(f"/runs/{run}/effects/{step['id']}", headers=ADMIN).json() == {"effects": step["effects"]}


def test_filters_and_paging(client):
    thank, fetch, charge = start(client, "Thank", "success"), start(client, "Fetch", "success"), start(client, order=1)

    def found(**query):
        return [run["run"] for run in client.get("/runs", params=query, headers=ADMIN).json()["runs"]]

    assert found(status="waiting") == [charge]
    assert found(operation="Fetch") == [fetch]
    assert found(text="THANK YOU") == [thank]
    assert found(limit=2) == [charge, fetch]
    assert found(before=fetch, status="") == [thank]
    for query in ("status=eror", "limit=0", "limit=1001", "limit=many", "before=nothing"):
        assert client.get(f"/runs?{query}", headers=ADMIN).status_code == 400


def test_another_projects_runs_are_out_of_reach(client, workspace):
    own = start(client, "Thank", "success")
    other = workspace.load(PROJECT.replace("name: shop", "name: other"), API).run("Charge", {"order": 1}).id
    assert [run["run"] for run in client.get("/runs", headers=ADMIN).json()["runs"]] == [own]
    assert client.get("/runs/last", headers=ADMIN).json()["run"] == own
    assert client.get("/questions", headers=ADMIN).json() == {"questions": []}
    for path in ("", "/effects/1"):
        assert client.get(f"/runs/{other}{path}", headers=ADMIN).status_code == 404
    for verb in ("approve", "reject", "resume", "cancel"):
        assert client.post(f"/runs/{other}/{verb}", headers=ADMIN).status_code == 404
    assert workspace.store.log(other)["status"] == "waiting"


def test_the_project_is_described_without_its_variables(client):
    answer = client.get("/project", headers=ADMIN)
    charge = answer.json()["operations"][0]
    assert charge["description"] == "Take the money."
    assert [(one["name"], one["required"]) for one in charge["inputs"]] == [("order", True), ("note", False)]
    assert [(edge["from"], edge["to"]) for edge in answer.json()["graph"]["edges"]] == [("Charge", "Thank")]
    assert SECRET not in answer.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"operation": "Chrage"}, 'did you mean "Charge"'),
        ({"operation": "Charge"}, "order: a value is required"),
        ({"operation": "Charge", "inputs": {"order": "many"}}, 'is not of type "integer"'),
        ({"operation": "Fetch", "inputs": {"service": "elsewhere"}}, '"service" is no input'),
        ({"operation": "Fetch", "inputs": []}, '"inputs" should be an object'),
        ({"operation": "Fetch", "input": {}}, 'did you mean "inputs"'),
        (["Fetch"], "should be a JSON object"),
    ],
)
def test_a_wrong_start_runs_nothing(client, workspace, body, said):
    answer = client.post("/runs", json=body, headers=ADMIN)
    assert answer.status_code == 422 and said in answer.json()["error"]
    assert not workspace.store.runs()


def test_an_approval_is_given_once_and_the_log_says_by_whom(client, service):
    run = start(client, order="9007199254740993123", note="0123")
    (question,) = client.get("/questions", headers=ADMIN).json()["questions"]
    answer = {"question": question["id"], "by": "the buyer"}
    assert client.post(f"/runs/{run}/approve", json=answer, headers=ADMIN).status_code == 202
    charge = reaches(client, run, "success")["operations"][0]
    assert charge["inputs"] == {"order": 9007199254740993123, "note": "0123"}
    assert charge["messages"][0].startswith("Approved by the buyer in the viewer")
    again = client.post(f"/runs/{run}/approve", json=answer, headers=ADMIN)
    assert again.status_code == 409 and "already approved by the buyer" in again.json()["error"]
    assert [hit.json["key"] for hit in service.hits["/charge"]] == [SECRET]
    assert SECRET not in client.get(f"/runs/{run}?full=true", headers=ADMIN).text


def test_reject_cancel_and_resume(client, service):
    rejected, cancelled = start(client, order=1), start(client, order=2)
    client.post(f"/runs/{rejected}/reject", json={"reason": "too dear"}, headers=ADMIN)
    assert "too dear" in reaches(client, rejected, "error")["error"]["message"]
    client.post(f"/runs/{cancelled}/cancel", headers=ADMIN)
    reaches(client, cancelled, "cancelled")
    assert not service.hits["/charge"]
    service.on("/fetch", Reply("down", 503))
    failed = start(client, "Fetch", "error")
    client.post(f"/runs/{failed}/resume", headers=ADMIN)
    reaches(client, failed, "success")


def test_a_write_in_doubt_can_be_marked_as_done(workspace, service):
    hold = threading.Event()
    service.on("/charge", Reply("late", hold=hold))
    workspace.write(
        "operations: {Pay: {steps: [{http: {connection: Api, method: POST, path: /charge}, save: paid}]}}", API
    )
    process = workspace.start("run", workspace.project)
    service.wait_for("/charge")
    process.kill()
    process.wait()
    hold.set()
    _, client = start_serve(workspace)
    with client:
        assert reaches(client, "last", "waiting")["waiting"][0]["kind"] == "in_doubt"
        assert client.post("/runs/last/approve", json={"already_done": True}, headers=ADMIN).status_code == 409
        client.post("/runs/last/approve", json={"already_done": True, "value": {"id": 7}}, headers=ADMIN)
        assert reaches(client, "last", "success")["result"] == {"id": 7}
    assert len(service.hits["/charge"]) == 1


def test_a_full_pool_refuses_a_start(serve, service):
    client, hold = serve(PROJECT, workers=1, queue=0), threading.Event()
    service.on("/fetch", Reply("late", hold=hold))
    start(client, "Fetch", "running")
    answer = client.post("/runs", json={"operation": "Thank"}, headers=ADMIN)
    hold.set()
    assert answer.status_code == 429
