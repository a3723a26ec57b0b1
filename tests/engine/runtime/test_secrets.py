import json
import shutil
from contextlib import closing

import pytest

import engine
from engine.api.store import backend_of
from engine.runtime.runs.reload import reload
from engine.store.tables.runs import find_run
from tests.fakes.desk import Desk
from tests.fakes.providers import asks, call, says
from tests.fakes.service import Reply
from tests.harness import API, SECRET, Workspace

KEY = "unmarked-Zq81xT"
TOKEN = "issued-Hk29wQ/+="
SERVICE = "variables:\n  service: {env: SERVICE_URL}\n"
LOGIN = "- {http: {connection: Api, method: POST, path: /login}, save: login}\n"


def shown(workspace, run):
    return json.dumps([run.to_dict(), workspace.store.log(run.id, full=True)])


def assert_hidden(workspace, run, text="Zq81xT"):
    assert text not in shown(workspace, run)
    assert text.encode() not in workspace.stored_bytes()


def recorded(workspace):
    """The text of a test that is recorded from the last run, and passes."""
    path, notes = engine.record_test(workspace.project, "last", workspace.store)
    assert notes == []
    assert [verdict.failures for verdict in engine.run_tests(workspace.project)] == [[]]
    return path.read_text()


CONNECTIONS = [
    'type: http, base_url: "{{ service }}", auth: {bearer: "KEY"}',
    'type: http, base_url: "{{ service }}", auth: {basic: {username: "{{ user }}", password: "KEY"}}',
    'type: http, base_url: "{{ service }}", auth: {api_key: {query: k, value: "KEY"}}',
    'type: http, base_url: "{{ service }}", headers: {Authorization: "Bearer KEY", X-User: "{{ user }}"}',
    'type: http, base_url: "{{ service }}", headers: {X-Api-Key: "KEY"}',
    'type: http, base_url: "http://a", auth: {oauth2: {token_url: x, client_id: "{{ user }}", client_secret: "KEY"}}',
    'type: openai, api_key: "KEY"',
    'type: sql, url: "postgresql://{{ user }}:KEY@db.invalid/shop"',
    'type: sql, url: "postgresql://db.invalid/shop?user={{ user }}&password=KEY"',
    'type: sql, url: "postgresql://db.invalid/shop", password: "KEY"',
    'type: smtp, host: mail.invalid, username: "{{ user }}", password: "KEY"',
    'type: mcp, command: server, env: {GITHUB_TOKEN: "KEY", LOGIN: "{{ user }}"}',
    'type: mcp, command: "server --api-key KEY --user {{ user }}"',
    'type: mcp, url: "https://mcp.invalid/?token=KEY"',
]


@pytest.mark.slow
@pytest.mark.parametrize("written", ["{{ value }}", KEY])
@pytest.mark.parametrize("connection", CONNECTIONS)
def test_use_as_a_credential_makes_a_secret(workspace, service, monkeypatch, connection, written):
    monkeypatch.setenv("VALUE", KEY)
    prelude = SERVICE + "  value: {env: VALUE}\n  user: ada-lovelace\n"
    prelude += f"connections:\n  It: {{{connection.replace('KEY', written)}}}\n"
    workspace.run_steps("- log: '{{ user }} {{ value }}'\n- approval: Go\n- script: Length($value)", prelude)
    run = workspace.store.approve("last")
    assert (run.result, workspace.messages()[0]) == (len(KEY), "ada-lovelace ***")
    assert_hidden(workspace, run)


@pytest.mark.slow
@pytest.mark.parametrize(
    "declared, steps",
    [
        (f"token: {KEY}", "headers: {Authorization: 'Bearer {{ token }}'}"),
        ("token: {file: token.txt}", "headers: {X-Auth-Token: '{{ token | trim }}'}"),
        (f"token: {{default: {{user: ada, password: {KEY}}}}}", "query: {password: '{{ token.password }}'}"),
        ("token: {env: VALUE, default: other-Zq81xT}", "method: POST, json: {client_secret: '{{ token }}'}"),
        ("token: {env: VALUE}", "headers: {Authorization: '{{ copy }}'}"),
        (f"token: {{default: {{acme: {KEY}}}}}\n  who: acme", "headers: {X-Api-Key: '{{ token[who] }}'}"),
        ("token: é", f"headers: {{Authorization: Bearer {KEY}}}"),
    ],
)
def test_a_steps_credential_is_sent_and_never_stored(workspace, service, monkeypatch, declared, steps):
    monkeypatch.setenv("VALUE", KEY)
    send = f"- http: {{url: '{{{{ service }}}}/a', {steps}}}\n"
    prelude = f"{SERVICE}  {declared}\n"
    workspace.run_steps(
        f"- set: {{copy: '{{{{ token }}}}'}}\n{send}- approval: Go\n{send}", prelude, {"token.txt": KEY + "\n"}
    )
    run = workspace.store.approve("last")
    assert run.status == "success"
    assert [KEY in f"{hit.target} {hit.text} {dict(hit.headers)}" for hit in service.hits["/a"]] == [True, True]
    assert_hidden(workspace, run)
    assert "Zq81xT" not in recorded(workspace)


def test_a_variable_is_a_secret_if_its_address_has_a_password(workspace, monkeypatch):
    prelude = "variables: {db: {env: DB}}\nconnections: {Db: {type: sql, url: '{{ db }}'}}\n"
    monkeypatch.setenv("DB", "postgresql://db.invalid/shop")
    assert workspace.run_steps("- script: $db", prelude).result == "postgresql://db.invalid/shop"
    monkeypatch.setenv("DB", "postgresql://ada:pass%2FZq81xT@db.invalid/shop")
    run = workspace.run_steps('- script: \'{$db, Replace(Mid($db, 17, 13), "%2F", "/")}\'', prelude)
    assert run.result == ["***", "***"]
    assert_hidden(workspace, run)


def test_what_chooses_a_credential_is_none(workspace, service):
    prelude = f"{SERVICE}  stage: production\n  live: {KEY}\n  demo: other-Zq81xT\n"
    header = "{{ live if stage == 'production' else demo }}"
    steps = f'- http: {{url: "{{{{ service }}}}/a", headers: {{Authorization: "{header}"}}}}\n- script: $stage'
    run = workspace.run_steps(steps, prelude)
    assert run.result == "production"
    assert_hidden(workspace, run)


def test_a_key_that_a_python_function_is_given_is_a_secret(workspace):
    step = "- python: {function: 'a.py:size', with: {api_key: '{{ mine }}'}}"
    run = workspace.run_steps(step, f"variables: {{mine: {KEY}}}\n", {"a.py": "def size(api_key): return len(api_key)"})
    assert run.result == len(KEY)
    assert_hidden(workspace, run)


def test_a_triggers_key_is_a_secret(workspace):
    run = workspace.run(f"operations: {{Main: {{api: {{path: /a, auth: {{hmac: {KEY}}}}}, steps: [log: a]}}}}")
    assert_hidden(workspace, run)


def test_a_null_credential_still_leaves_its_header_out(workspace, service):
    prelude = SERVICE + "  token: {env: NO_TOKEN, default: null}\n"
    workspace.run_steps(
        "- approval: Go\n- http: {url: '{{ service }}/a', headers: {Authorization: '{{ token }}'}}", prelude
    )
    assert workspace.store.approve("last").status == "success"
    assert "authorization" not in service.hits["/a"][0].headers


def test_an_input_that_is_used_as_a_credential_is_never_shown(workspace, service):
    text = """
        operations:
          Main:
            inputs: {mine: {type: string}}
            steps:
              - approval: Use {{ mine }}?
              - http: {url: "{{ service }}/a", headers: {Authorization: "Bearer {{ mine }}"}}
    """
    assert "Zq81xT" not in shown(workspace, workspace.run(text, SERVICE, mine=KEY))
    assert "Zq81xT" not in shown(workspace, workspace.store.approve("last"))
    assert service.hits["/a"][0].headers["authorization"] == f"Bearer {KEY}"
    assert "Zq81xT" not in recorded(workspace)


@pytest.mark.parametrize(
    "default",
    [
        "dev-Zq81xT",
        "'Zq81xT'",
        "&key dev-Zq81xT",
        "|\n      é\n      Zq81xT",
        "a\n      Zq81xT",
        "881133",
        "{a: [Zq81xT], b: 881133}",
    ],
)
def test_an_overridden_default_is_neither_stored_nor_used(workspace, monkeypatch, default):
    monkeypatch.setenv("KEY", "the-real-value")
    prelude = f"# é\nvariables:\n  key:\n    default: {default}\n    env: KEY\n    secret: true\n"
    workspace.run_steps("- approval: Go\n- script: RaiseError(Length($key))", prelude)
    monkeypatch.delenv("KEY")
    with pytest.raises(engine.UsageError, match="set the environment variable KEY"):
        workspace.store.approve("last")
    run = workspace.store.approve("last", secrets={"key": "the-real-value"})
    assert (run.error["message"], run.error["line"]) == ("14", prelude.count("\n") + 5)
    assert_hidden(workspace, run)
    assert not any(part in workspace.stored_bytes() for part in (b"881133", b"Zq81xT"))


@pytest.mark.parametrize("short", ["Zq81xT7", "Zq8", "a/Zq8"])
def test_a_short_secret_is_hidden_where_the_project_put_it(workspace, service, monkeypatch, short):
    monkeypatch.setenv("SERVICE_KEY", short)
    steps = """
        - script: $copy = "it is " + $apiKey; WriteToOperationLog($copy + ".")
        - http: {connection: Api, method: POST, path: "/a", query: {q: "{{ apiKey }}"}, json: {list: ["{{ copy }}"]}}
        - state: {set: kept, value: "{{ copy }}"}
        - state: {get: kept}
        - python: {function: "say.py:say", with: {text: "{{ Source }}"}}
        - approval: "Send {{ apiKey }}?"
        - script: $apiKey
    """
    workspace.run_steps(steps, API, {"say.py": "def say(text): print(text)"})
    run = workspace.store.approve("last")
    assert (run.result, run.globals["copy"], workspace.messages()[0]) == ("***", "it is ***", "it is ***.")
    assert json.loads(service.hits["/a"][0].text) == {"list": [f"it is {short}"]}
    assert_hidden(workspace, run, "Zq8")
    assert "Zq8" not in recorded(workspace)


def test_a_short_secret_is_not_searched_for_in_other_text(workspace, service, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", "1234")
    order = {"id": "1234", "note": "Parcel 1234 weighs 51234 g"}
    service.on("/order", Reply(order))
    steps = """
        - log: Room 1234
        - {http: {connection: Api, path: /order, query: {pin: "{{ apiKey }}"}}, save: order}
        - http: {connection: Api, method: POST, path: /out, json: {order: "{{ order }}", pin: "{{ apiKey }}"}}
        - approval: Go
        - http: {connection: Api, method: POST, path: /out, json: {order: "{{ order }}", pin: "{{ apiKey }}"}}
        - script: $order
    """
    workspace.run_steps(steps, API)
    monkeypatch.setenv("SERVICE_KEY", "9876")
    assert workspace.store.approve("last").result == order
    assert [json.loads(hit.text) for hit in service.hits["/out"]] == [
        {"order": order, "pin": pin} for pin in ("1234", "9876")
    ]
    [operation] = workspace.operations(full=True)
    assert operation["messages"][0] == "Room 1234"
    assert json.loads(operation["steps"][2]["effects"][0]["request"]["body"]) == {"order": order, "pin": "***"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        *(
            f'log: "{{{{ apiKey | {name} }}}}"'
            for name in ("e", "forceescape", "trim", "upper", "lower", "pprint", "urlencode")
        ),
        "log: '{{ apiKey | tojson | tojson | tojson }}'",
        "log: '{{ {\"a\": apiKey} | xmlattr }}'",
        "http: {connection: Api, method: POST, path: /a, form: {a: '{{ apiKey | e }}', b: '{{ apiKey | tojson }}'}}",
        "log: '{{ apiKey | title }} {{ apiKey | capitalize }}'",
        "script: ToProper($apiKey)",
        "script: SQLEscape($apiKey)",
        "script: SQLEscape($apiKey, true)",
        "script: '{URLEncode($apiKey, 1), URLEncode($apiKey, 2), URLEncode($apiKey, 3)}'",
        'script: CreateNode("", "a", Attribute("b", $apiKey), $apiKey)',
        "python: {function: 'fail.py:fail', with: {key: '{{ apiKey }}'}}",
    ],
)
def test_what_our_own_functions_make_of_a_secret_is_masked(workspace, service, monkeypatch, step):
    monkeypatch.setenv("SERVICE_KEY", 'it\'s "<é>" \\ ?&Zq81xT ')
    run = workspace.run_steps(f"- {step}", API, {"fail.py": "def fail(key): raise KeyError(key, key.encode())"})
    assert "***" in shown(workspace, run)
    assert "zq81xt" not in (shown(workspace, run) + str(workspace.stored_bytes())).lower()


@pytest.mark.parametrize("user", ["a", "ab", "abc", "a" * 39, "a" * 40, "a" * 41])
def test_base64_of_user_and_secret_is_masked_in_an_address(workspace, monkeypatch, user):
    monkeypatch.setenv("SERVICE_KEY", "???>>>???>>>~~~???")
    result = workspace.run_steps(f'- script: URLEncode(Base64Encode("{user}:" + $apiKey))', API).result
    assert len(result.replace("***", "")) < len(user) * 4 / 3 + 14


@pytest.mark.parametrize(
    "secret, expression",
    [
        ('{"user": "ada", "password": "a/Zq81xT\\u00e9"}', "(apiKey | fromjson).password"),
        ("-----BEGIN KEY-----\n" + "Zq81xT" * 6 + "\n" + "aZq81xT" * 5 + "\n-----END KEY-----", "apiKey | indent"),
        ("Tx18qZ-made-up", "apiKey | reverse"),
    ],
)
def test_the_telling_parts_of_a_secret_are_masked(workspace, service, monkeypatch, secret, expression):
    monkeypatch.setenv("SERVICE_KEY", secret)
    run = workspace.run_steps(
        f"- http: {{connection: Api, method: POST, path: /a, body: '{{{{ {expression} }}}}'}}", API
    )
    assert "Zq81xT" in service.hits["/a"][0].text
    assert_hidden(workspace, run)


def test_names_that_only_look_like_credentials_stay_plain(workspace, service):
    prelude = SERVICE + "  key: customer-17\n  session: morning-shift\n  pageToken: second-page\n"
    steps = """
        - http:
            url: "{{ service }}/a"
            method: POST
            query: {key: "{{ key }}", page_token: "{{ pageToken }}"}
            headers: {Idempotency-Key: "{{ key }}"}
            json: {session: "{{ session }}", authorization: approved}
        - script: '{$key, $session, $pageToken, "approved"}'
    """
    assert workspace.run_steps(steps, prelude).result == ["customer-17", "morning-shift", "second-page", "approved"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply, token",
    [
        (Reply({"access_token": TOKEN}), "login.access_token"),
        (Reply({"data": [{"refreshToken": TOKEN}]}), "login.data[0].refreshToken"),
        (Reply(f"id_token={TOKEN}&scope=all"), "login[9:25]"),
        (Reply(f"<a><client_secret>{TOKEN}</client_secret></a>"), "login[18:34]"),
        (
            Reply("ok", headers={"set-cookie": f"sid={TOKEN}; Path=/"}),
            "jitterbit.target.http.headers['set-cookie'][4:20]",
        ),
        (Reply({"jwt": TOKEN}), "login.jwt"),
    ],
)
def test_a_token_from_a_login_is_a_secret_of_the_run(workspace, service, reply, token):
    service.on("/login", reply)
    steps = f"""
        - set: {{mine: "{{{{ {token} }}}}"}}
        - approval: "Use {{{{ mine }}}}?"
        - log: "{{{{ mine }}}}"
        - http: {{connection: Api, path: "/me?t={{{{ mine }}}}", headers: {{Authorization: "{{{{ mine }}}}"}}}}
        - script: RaiseError($mine)
    """
    text = shown(workspace, workspace.run_steps(LOGIN + steps.replace("\n        ", "\n"), API))
    run = workspace.store.approve("last")
    assert (run.error["message"], service.hits["/me"][0].headers["authorization"]) == ("***", TOKEN)
    assert "Hk29wQ" not in text + shown(workspace, run) + recorded(workspace)
    for table in ("entries", "questions", "runs"):
        assert "Hk29wQ" not in str(backend_of(workspace.store).database.query(f"SELECT * FROM {table}"))


def test_a_token_under_any_name_is_masked_once_it_is_used_as_one(workspace, service):
    service.on("/login", Reply({"value": TOKEN * 20, "id": "customer-17"}))
    run = workspace.run_steps(
        LOGIN + "- http: {connection: Api, path: /me, headers: {X-Api-Key: '{{ Source.value }}'}}", API
    )
    assert run.globals["login"] == {"value": "***", "id": "customer-17"}
    assert "Hk29wQ" not in shown(workspace, run) + recorded(workspace)


def test_a_short_token_and_a_plain_cookie_leave_other_text_alone(workspace, service):
    answer = {"access_token": "tok1", "text": "tok1 in the Netherlands, or send access_token=YOUR_TOKEN_HERE"}
    service.on("/login", Reply(answer, headers={"set-cookie": "country=Netherlands"}))
    assert workspace.run_steps(LOGIN, API).result == answer | {"access_token": "***"}


def test_cookies_that_are_settings_mask_nothing(workspace, service):
    answer = {"customer": "10023456", "zone": "Europe/Berlin", "next": "/items?page=2&lang=en"}
    service.on("/login", Reply(answer, headers={"set-cookie": "tz=Europe/Berlin, uid=10023456, lang=en"}))
    assert workspace.run_steps(LOGIN, API).result == answer


@pytest.mark.parametrize(
    ("reply", "token"),
    [
        (Reply({"access_token": "Hk29wQ7"}), "login.access_token"),
        (Reply({"access_token": {"value": TOKEN}}), "login.access_token.value"),
        (Reply(f"<a><access_token><![CDATA[{TOKEN}]]></access_token></a>"), "login[26:42]"),
        (Reply(headers={"set-cookie": "a=xHk29wQx"}), "jitterbit.target.http.headers['set-cookie'][2:]"),
    ],
)
def test_tokens_in_other_shapes_are_masked(workspace, service, reply, token):
    service.on("/login", reply)
    run = workspace.run_steps(f'{LOGIN}- log: "got {{{{ {token} }}}}"', API)
    assert (workspace.messages(), "Hk29wQ" in shown(workspace, run)) == (["got ***"], False)


@pytest.mark.parametrize(
    "connection",
    ["type: sql, url: 'postgresql://app:password@127.0.0.1/shop'", "type: openai, api_key: password"],
)
def test_a_placeholder_for_a_credential_is_not_searched_for(workspace, service, connection):
    answer = {"password_changed": True, "hint": "Reset your password", "passwords": "password-less"}
    service.on("/login", Reply(answer))
    assert workspace.run_steps(LOGIN, f"{API}  Other: {{{connection}}}\n").result == answer


def test_data_under_a_vague_name_or_as_part_of_a_password_stays_plain(workspace, service):
    steps = """
        - set: {tenant: acme-corporation, first: Christopher, year: 1990}
        - http:
            connection: Api
            method: POST
            headers: {X-Tenant-Key: "{{ tenant }}", X-Session: "{{ tenant }}"}
            json: {password: "{{ first }}{{ year }}"}
        - script: $first + " at " + $tenant
    """
    assert workspace.run_steps(steps, API).result == "Christopher at acme-corporation"


@pytest.mark.parametrize(("secret", "came", "kept"), [("admin", "admin", ""), ("postgres", "Postgres", " | lower")])
def test_a_rotated_secret_does_not_enter_text_made_from_data(workspace, service, monkeypatch, secret, came, kept):
    monkeypatch.setenv("SERVICE_KEY", secret)
    service.on("/login", Reply({"user": came}))
    login = "- {http: {connection: Api, method: POST, path: /login, json: {password: '{{ apiKey }}'}}, save: login}\n"
    workspace.run_steps(f"{login}- state: {{set: note, value: 'user {{{{ login.user{kept} }}}} failed'}}", API)
    monkeypatch.setenv("SERVICE_KEY", SECRET)
    run = workspace.run_steps("- state: {get: note}", API)
    assert run.result == "user admin failed" if secret == "admin" else '"apiKey"' in run.error["message"]


def test_a_token_in_state_serves_later_runs_and_stays_hidden(workspace, service):
    service.on("/login", Reply({"access_token": TOKEN}))
    workspace.run_steps(LOGIN + "- state: {set: kept, value: '{{ login.access_token }}'}", API)
    steps = (
        "- state: {get: kept}\n- approval: Go\n- http: {connection: Api, path: /me, headers: {X-Mine: '{{ Source }}'}}"
    )
    text = shown(workspace, workspace.run_steps(steps, API))
    text += shown(workspace, workspace.store.approve("last")) + recorded(workspace)
    assert service.hits["/me"][0].headers["x-mine"] == TOKEN
    assert "Hk29wQ" not in text


def test_a_branch_does_not_go_by_the_tokens_of_its_siblings(workspace, service):
    service.on("/login", Reply({"access_token": TOKEN}))
    service.on("/echo", Reply(f"no {TOKEN}", 400))
    steps = """
        - for_each:
            items: [login, echo]
            as: page
            concurrency: 2
            steps:
              - script: If($page == "echo", Sleep(0.2))
              - http: {connection: Api, path: "/{{ page }}"}
                on_error: [http: {connection: Api, method: POST, path: /report, body: "{{ error.message }}"}]
        - approval: Go
    """
    workspace.run_steps(steps, API)
    run = workspace.store.approve("last")
    assert run.status == "success"
    assert [hit.text.endswith(TOKEN) for hit in service.hits["/report"]] == [True]
    assert "Hk29wQ" not in shown(workspace, run)


def test_respond_passes_a_token_on(workspace, service):
    class Caller:
        def respond(self, status, headers, body):
            self.body = body
            return True

    service.on("/login", Reply({"client_secret": TOKEN}))
    text = """
        operations:
          Main: {steps: [http: {connection: Api, path: /login}, respond: {body: "{{ [Source, apiKey] }}"}]}
    """
    run = workspace.load(text, API).start(handed_down={"caller": (caller := Caller())}).run()
    assert caller.body == [{"client_secret": TOKEN}, "***"]
    assert "Hk29wQ" not in shown(workspace, run)


NOTE = "- http: {connection: Api, path: /note}\n"
SEND = "- http: {connection: Api, method: POST, path: /out, body: '{{ Source }}', query: {k: '{{ apiKey }}'}}\n"


@pytest.fixture
def postgres_as_secret(service, monkeypatch):
    service.on("/note", Reply("Cannot connect to postgres"))
    monkeypatch.setenv("SERVICE_KEY", "postgres")


@pytest.mark.usefixtures("postgres_as_secret")
@pytest.mark.parametrize(
    "keep, read",
    [
        ("state: {set: note, value: '{{ Source }}'}", "state: {get: note}"),
        ('script: WriteCache("note", Source)', 'script: ReadCache("note")'),
    ],
)
def test_a_rotated_secret_does_not_enter_kept_data(workspace, service, monkeypatch, keep, read):
    workspace.run_steps(f"{NOTE}- {keep}\n{SEND}", API)
    assert workspace.run_steps(f"- {read}\n- script: Length($it = Source)", API).status == "success"
    monkeypatch.setenv("SERVICE_KEY", SECRET)
    assert 'the secret "apiKey", which has changed' in workspace.run_steps(f"- {read}\n{SEND}", API).error["message"]
    assert len(service.hits["/out"]) == 1
    assert b"postgres" not in workspace.stored_bytes()


@pytest.mark.usefixtures("postgres_as_secret")
@pytest.mark.parametrize(
    "first, values", [(NOTE, {}), ("- transform: {mapping: $note}\n", {"note": "Cannot connect to postgres"})]
)
def test_a_rotated_secret_does_not_enter_a_waiting_runs_data(workspace, service, monkeypatch, first, values):
    workspace.run_steps(f"{first}- approval: Go\n{SEND}", API + "globals: {note: ''}\n", **values)
    monkeypatch.setenv("SERVICE_KEY", SECRET)
    with pytest.raises(engine.StudioloError, match='the secret "apiKey", which has changed'):
        workspace.store.approve("last")
    assert not service.hits["/out"]
    assert workspace.store.approve("last", secrets={"apiKey": "postgres"}).status == "success"
    assert service.hits["/out"][0].text == "Cannot connect to postgres"


@pytest.mark.usefixtures("postgres_as_secret")
def test_a_rotated_secret_does_not_enter_the_projects_text(workspace, service, monkeypatch):
    steps = f"- transform: {{mapping: '\"postgresql is down\"'}}\n- approval: Go\n{SEND}"
    first, second = workspace.run_steps(steps, API), workspace.run_steps(steps, API)
    monkeypatch.setenv("SERVICE_KEY", "newkey12345")
    workspace.store.approve(first.id)
    assert [(hit.target, hit.text) for hit in service.hits["/out"]] == [("/out?k=newkey12345", "postgresql is down")]
    shutil.rmtree(workspace.project)
    with pytest.raises(engine.UsageError, match='the secret "apiKey", which has changed'):
        workspace.store.approve(second.id)


@pytest.mark.usefixtures("postgres_as_secret")
def test_state_keeps_its_key_and_follows_the_rotation_of_what_the_project_put_there(workspace, service, monkeypatch):
    workspace.run_steps("- state: {set: '{{ apiKey }} login', value: 'Bearer {{ apiKey }}'}", API)
    assert b"postgres" not in workspace.stored_bytes()
    monkeypatch.setenv("SERVICE_KEY", SECRET)
    workspace.run_steps(f"- state: {{get: postgres login}}\n{SEND}", API)
    assert service.hits["/out"][0].text == f"Bearer {SECRET}"


def test_a_line_of_dotenv_may_use_an_earlier_one(workspace):
    dotenv = "DB_HOST=db\nA=${DB_HOST}/x\nB='${DB_HOST}'\nC=${NO_SUCH_NAME}\n"
    prelude = "variables: {a: {env: A}, b: {env: B}, c: {env: C}}\n"
    run = workspace.run_steps("- script: '{$a, $b, $c}'", prelude, {".env": dotenv})
    assert run.result == ["db/x", "${DB_HOST}", "${NO_SUCH_NAME}"]


def test_a_written_credential_follows_an_edit(workspace, service):
    prelude = SERVICE + "connections:\n  Api: {type: http, base_url: '{{ service }}', auth: {bearer: KEY}}\n"
    text = "operations: {Main: {steps: [approval: Go, http: {connection: Api, path: /a}]}}"
    workspace.run(text, prelude.replace("KEY", KEY))
    workspace.write(text, prelude.replace("KEY", "'new: \"one\"'"))
    workspace.store.approve("last")
    assert service.hits["/a"][0].headers["authorization"] == 'Bearer new: "one"'


def test_a_worker_finds_a_written_credential_in_the_projects_files(workspace):
    run = workspace.run_steps("- approval: Go", f"connections: {{Model: {{type: openai, api_key: {KEY}}}}}\n")
    database = backend_of(workspace.store).database
    loaded = reload(database, find_run(database, run.id), on_worker=True)
    assert loaded.definition.connections["Model"].settings.api_key.constant == KEY
    shutil.rmtree(workspace.project)
    with pytest.raises(engine.UsageError, match=r'no value for the secret "Model\.api_key"'):
        reload(database, find_run(database, run.id), on_worker=True)


def test_a_model_gets_no_token_and_no_rotated_secret(workspace, service, monkeypatch):
    service.on("/charge", Reply({"access_token": TOKEN}))
    with Desk(workspace) as desk:
        desk.model.script(asks(call("charge")), says("A key."))
        assert desk.load("session: s").run(None, {"question": f"What is {SECRET}?"}).status == "success"
        assert desk.model.results() == ['{"access_token":"***"}']
        monkeypatch.setenv("SERVICE_KEY", "newkey12345")
        assert 'the secret "apiKey", which has changed' in desk.load("session: s").run().error["message"]
        assert len(desk.model.requests) == 2


@pytest.mark.postgres
def test_tokens_and_hidden_keys_in_postgresql(tmp_path, store_url, service, monkeypatch):
    with closing(Workspace(tmp_path, store_url)) as workspace:
        test_a_token_under_any_name_is_masked_once_it_is_used_as_one(workspace, service)
        monkeypatch.setenv("SERVICE_KEY", "postgres")
        test_state_keeps_its_key_and_follows_the_rotation_of_what_the_project_put_there(workspace, service, monkeypatch)
