"""A request has the project's numbers as they were written, and each value encoded once."""

import json

import pytest

from tests.harness import API

GLOBALS = "globals: {q: a b/é%41, version: 2.10, fields: {k: [a b, 2], gone: null}}\n"
ONCE = "a%20b%2F%C3%A9%2541"


def test_a_number_is_sent_as_it_was_written_also_after_a_wait(workspace, service):
    text = """
        operations:
          Main:
            inputs: {given: {default: 1.50}}
            steps:
              - set: {kept: 3.0}
              - &send
                http:
                  connection: Api
                  method: POST
                  path: /v{{ version }}
                  query: {a: 2.10, b: [0.50, "{{ given }}"], c: "{{ version + 1 }}", d: 0.00000001}
                  headers: {X-Version: 2.10}
                  form: {a: 2.10, b: "{{ kept }}"}
              - approval: Again?
              - *send
              - script: $version * 2
    """
    assert workspace.store.approve(workspace.run(text, API + GLOBALS).id).result == 4.2
    expected = ("/v2.10?a=2.10&b=0.50&b=1.50&c=3.1&d=0.00000001", "2.10", "a=2.10&b=3.0")
    assert [(hit.target, hit.headers["x-version"], hit.text) for hit in service.hits["/v2.10"]] == [expected] * 2


@pytest.mark.parametrize(
    ("settings", "target"),
    [
        ({"path": "/a/{{ q | urlencode }}"}, f"/a/{ONCE}"),
        ({"path": "/a/{{ q | urlencode | replace('/', '%2F') }}"}, f"/a/{ONCE}"),
        ({"path": "/a?q={{ q | urlencode }}&{{ fields | urlencode }}"}, f"/a?q={ONCE}&k=a+b&k=2"),
        ({"path": "/a/{{ by_filter }}/{{ by_script }}"}, f"/a/{ONCE}/{ONCE}"),
        ({"url": "{{ service }}/a?q={{ q | urlencode }}"}, f"/a?q={ONCE}"),
        ({"url": "{{ service ~ '/a?q=' ~ ('a b' | urlencode) }}"}, "/a?q=a%20b"),
        ({"path": "/a", "query": {"q": "{{ q | urlencode }}", "r": ["{{ by_script }}"]}}, f"/a?q={ONCE}&r={ONCE}"),
        ({"path": "/a", "query": {"q": "%{{ q | urlencode }}"}}, f"/a?q=%25{ONCE}"),
        ({"path": "/a", "query": {"q": "{{ '=' + q | urlencode }}"}}, f"/a?q=%3D{ONCE}"),
        ({"path": "/a", "query": {"next": "/b?q={{ 'a b' | urlencode }}"}}, "/a?next=%2Fb%3Fq%3Da%2520b"),
        ({"path": "/a", "query": {"q": "{{ ' ' | urlencode | urlencode }}", "r": "%20"}}, "/a?q=%2520&r=%2520"),
    ],
)  # fmt: skip
def test_a_value_is_encoded_once(workspace, service, settings, target):
    steps = f"""
        - set: {{by_filter: "{{{{ q | urlencode }}}}"}}
        - script: $by_script = URLEncode($q)
        - http: {json.dumps({"connection": "Api", **settings})}
    """
    assert workspace.run_steps(steps, API + GLOBALS).error is None
    assert [hit.target for hits in service.hits.values() for hit in hits] == [target]


def test_an_encoded_value_stays_in_its_segment(workspace, service):
    run = workspace.run_steps("""- http: {connection: Api, path: "/a/{{ '..' | urlencode }}"}""", API)
    assert "would address something else" in run.error["message"]
